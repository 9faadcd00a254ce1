"""Floats in groups by exponent (section 5 of the paper)."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
import pandas as pd

from hecache._column import serial
from hecache._column.number import box
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._keys.encryptor import _for_encryption
from hecache._numbers import number_type
from hecache._numbers.clear import infinite_at
from hecache._numbers.integers import Indices
from hecache._pandas.accessors import AnyKey
from hecache._pandas.array import EncryptedArray
from hecache._pandas.columnwise import column_name
from hecache.paillier import _shared

# Exponents in a group. IEEE 754 biases are 7 modulo 8, so groups start at 1 modulo 8.
_SPAN = 8


class ExponentGroups(_shared.Sealed):
    """Floats, encrypted as significands in groups of eight exponents.

    It shows which rows are zero, and the magnitude of every other to within a factor of 256.

    Args:
        series: Floats of 16, 32 or 64 bits. Each counts at its exact binary value.
        key: As for `Series.he.encrypt`, under any scheme.
        unsafe_as_published: Must be True.
    """

    _KIND = "ExponentGroups"
    _MEMBERS = ("index", "present", "fraction_bits", "exponents", "groups", "significands")

    def __init__(
        self, series: pd.Series, key: AnyKey = None, *, unsafe_as_published: bool = False
    ) -> None:
        _shared.require_consent(
            unsafe_as_published,
            "exponent groups show which rows are zero, and the magnitude of every other to within "
            "a factor of 256",
        )
        with _shared.reading(series) as clear:
            if clear.values.dtype.kind != "f" or clear.values.dtype.itemsize > 8:
                raise TypeError(
                    f"{column_name(series)} has dtype {series.dtype}, and exponent groups hold "
                    "floats of up to 64 bits; convert it with astype, or use series.he.encrypt(key)"
                )
            self._present = ~np.isnan(clear.values)
            if clear.nulls is not None:
                self._present &= ~clear.nulls
            values = np.where(self._present, clear.values, 0).astype(np.float64)
            if (infinite := np.isinf(values)).any():
                raise infinite_at(int(infinite.argmax()))

        self._index = series.index
        self._fraction_bits = bits = int(np.finfo(clear.values.dtype).nmant)
        exponents = np.frexp(values)[1].astype(np.int64) - 1
        nonzero = values != 0
        # The paper's bitmaps M, as the first exponent of each row's own group.
        self._own: Indices = np.where(nonzero, exponents - (exponents - 1) % _SPAN, 0)
        # Its bitmaps T: a group also holds smaller numbers, while one of their bits is left.
        self._members: dict[int, Indices] = {
            first: np.flatnonzero(nonzero & (exponents >= first - bits) & (self._own <= first))
            for first in np.unique(self._own[nonzero])[::-1].tolist()
        }
        shifted = [np.ldexp(values[rows], bits - first) for first, rows in self._members.items()]
        significands = np.concatenate([np.zeros(0), *shifted]).astype(np.int64)
        stored = _shared.encrypt_whole(significands, _for_encryption(key), 2 ** (bits + _SPAN) - 1)
        self._significands = EncryptedArray(NumericColumn(stored, number_type.INT))

    def _stored(self) -> dict[str, Any]:
        return {
            "index": self._index,
            "present": _shared.pack_bits(self._present),
            "fraction_bits": self._fraction_bits,
            "exponents": _shared.pack_integers(self._own),
            "groups": [(e, _shared.pack_integers(rows)) for e, rows in self._members.items()],
            "significands": serial.to_bytes(self._significands._column),
        }

    def _restore(self, members: dict[str, Any]) -> None:
        self._index, self._fraction_bits = members["index"], members["fraction_bits"]
        self._present = _shared.unpack_bits(members["present"], len(self._index))
        self._own = _shared.unpack_integers(members["exponents"])
        self._members = {e: _shared.unpack_integers(rows) for e, rows in members["groups"]}
        self._significands = EncryptedArray(serial.from_bytes(members["significands"]))

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        return f"<hecache.paillier.ExponentGroups: {len(self):,} rows, {len(self._members)} groups>"

    @property
    def exponents(self) -> pd.Series:
        """What shows without the key: e, where 2^e <= |row| < 2^(e+8). NA for zeros and nulls."""
        return pd.Series(pd.arrays.IntegerArray(self._own.copy(), self._own == 0), self._index)

    def _total(self, where: Any, truncate: bool) -> tuple[Any, int]:
        chosen = _shared.selection(where, self._index) & self._present
        firsts = list(self._members)
        own = self._own[chosen & (self._own != 0)]
        # BinaryFindGroup: the first group whose cumulative bitmap S meets the predicate.
        top = bisect.bisect_left(firsts, True, key=lambda first: bool((own >= first).any()))

        ids = [np.zeros(0, dtype=np.int64)]
        for group, (first, rows) in enumerate(self._members.items()):
            counted = group == top if truncate else self._own[rows] == first
            ids.append(np.where(chosen[rows] & counted, group, -1))
        groups = Groups(len(self._significands), max(len(firsts), 1), np.concatenate(ids))
        sums = sum_rows(self._significands._column.values, groups)

        # A term of no weight names the key, even if no row is chosen.
        total: Linear = sums.take(slice(0, 1)).scaled(0)
        for group in np.flatnonzero(groups.sizes).tolist():
            unit = firsts[group] - self._fraction_bits
            part = sums.take(slice(group, group + 1))
            total = total.plus(part.scaled(2 ** max(unit, 0), 2 ** max(-unit, 0)))
        return box(NumericColumn(total.compacted(), number_type.FLOAT)), int(chosen.sum())

    def sum(self, where: Any = None, *, truncate: bool = False) -> Any:
        """The EncryptedNumber that is the sum of the rows where `where` is true, or of all.

        It is exact, since each row is read from its own group. With `truncate` it is the paper's
        sum, from the group of the largest row alone. Every row is then cut towards zero, to a
        multiple of 2^(e-f), for that group's exponent e and f bits of fraction: 23 in float32.
        """
        return self._total(where, truncate)[0]

    def mean(self, where: Any = None, *, truncate: bool = False) -> Any:
        """As `sum`. The mean of no rows is NaN."""
        total, count = self._total(where, truncate)
        return total / count if count else np.nan
