"""What the layouts have in common: the warning, the way in, and predicates."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hecache._base.job import Job
from hecache._column import encryption
from hecache._column.row_map import Linear, Term
from hecache._keys.encryptor import Encryptor
from hecache._numbers import integers
from hecache._numbers.clear import Clear
from hecache._numbers.fixed_point import FixedPoint
from hecache._numbers.integers import Array, Indices, Mask
from hecache._pandas import columnwise
from hecache.errors import InsecureSchemeWarning


def warn(leak: str) -> None:
    warnings.warn(leak, InsecureSchemeWarning, stacklevel=3)


def require_consent(unsafe_as_published: object, leak: str) -> None:
    if unsafe_as_published is not True:
        raise ValueError(
            f"{leak}; use series.he.encrypt(key), which does not, or pass unsafe_as_published=True"
        )
    warnings.warn(leak, InsecureSchemeWarning, stacklevel=3)


def reading(series: pd.Series) -> contextlib.AbstractContextManager[Clear]:
    if not isinstance(series, pd.Series):
        raise TypeError(f"expected a Series, not {type(series).__name__}; pass one column")
    return columnwise.reading(series)


def to_fixed_point(clear: Clear, decimals: int | None) -> tuple[FixedPoint, Mask]:
    """As `Series.he.encrypt` encodes it, with the rows that are not null."""
    with Job("Reading numbers") as job:
        fixed = encryption.encode(clear, encryption.Options(decimals), job)
    return fixed, np.ones(len(fixed.values), bool) if fixed.nulls is None else ~fixed.nulls


def encrypt_whole(values: Array, encryptor: Encryptor, largest: int | None = None) -> Linear:
    """Integers, as wide as the `largest` needs."""
    digits = integers.digit_count(integers.magnitude(values) if largest is None else largest)
    encryption._require_room(encryptor._encrypter, len(values), digits, packed=True)
    with Job("Encrypting", encryptor._threads) as job:
        store = encryption.encrypt_integers(values, digits, encryptor._encrypter, True, job)
    return Linear(len(values), (Term(store, range(len(values))),))


def selection(where: Any, index: pd.Index) -> Mask:
    """A predicate as a bit for each row. As in SQL, a null does not select."""
    if where is None:
        return np.ones(len(index), dtype=bool)
    if isinstance(where, pd.Series) and not where.index.equals(index):
        raise ValueError("where= has another index than the column; reindex it, or pass an array")
    if np.ndim(where) != 1 or len(where) != len(index):
        raise ValueError(f"where= needs one boolean for each of the {len(index):,} rows")
    bits = pd.Series(where)
    if len(bits) and pd.api.types.infer_dtype(bits) != "boolean":
        raise TypeError(f"where= must hold clear booleans, such as t.age > 35, not {bits.dtype}")
    return np.asarray(bits.astype("boolean").to_numpy(dtype=bool, na_value=False))


def pack_bits(bits: Mask) -> bytes:
    return np.packbits(bits, bitorder="little").tobytes()


def unpack_bits(data: bytes, count: int) -> Mask:
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little").view(bool)


def pack_integers(values: Indices) -> bytes:
    return values.astype("<i8").tobytes()


def unpack_integers(data: bytes) -> Indices:
    return np.frombuffer(data, "<i8").astype(np.int64)


class Sealed:
    """Pickles inside an envelope, so that the clear maps are checksummed like the ciphertexts.

    docs/formats/index.md specifies each kind's members. No other name of ours is stored.
    """

    _KIND: ClassVar[str]
    _MEMBERS: ClassVar[tuple[str, ...]]

    def _stored(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, members: dict[str, Any]) -> None:
        """Takes the place of `__init__`."""
        raise NotImplementedError
