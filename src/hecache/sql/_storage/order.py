"""The order index: codes that sort like numbers. docs/reference/sql-queries.md has its leak."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from hecache import _core
from hecache._keys.keys import SecretKey
from hecache._numbers.clear import Clear
from hecache.errors import Error, WrongKeyError
from hecache.sql._parse.constants import Number, as_decimal
from hecache.sql._storage.catalog import Protected

_VERSION = 1
SQL_TYPE = "BLOB"
# The length of a code of up to 19 significant digits, and so the prefix that MySQL indexes.
CODE_BYTES = 81


def settings() -> dict[str, Any]:
    """For a new column. Its label keeps its codes from being compared with another's."""
    return {"version": _VERSION, "label": secrets.token_hex(16)}


class OrderCipher:
    def __init__(self, key: SecretKey | None, column: Protected) -> None:
        assert column.order_index is not None
        if column.order_index.get("version") != _VERSION:
            raise Error(f"column {column.name!r} has a newer order index; upgrade hecache")
        if key is None:
            raise TypeError(
                f"the order index of column {column.name!r} needs the secret key; connect with it"
            )
        if key.id != column.key_id:
            raise WrongKeyError(
                f"column {column.name!r} was encrypted under key {column.key_id:.8}, not "
                f"{key.id:.8}; load the key that encrypted it"
            )
        self._cipher = _core.OrderCipher(key._key, bytes.fromhex(column.order_index["label"]))

    def constant(self, number: Number) -> bytes:
        return self.constants([number])[0]

    def constants(self, numbers: Iterable[Number]) -> list[bytes]:
        return self._cipher.encrypt([str(as_decimal(each)) for each in numbers])

    def column(self, clear: Clear) -> list[bytes | None]:
        """A code for each row, and None for a null. A float stands for its shortest decimal.

        `clear` holds the values as they will decrypt, so after any rounding.
        """
        values = clear.values.astype(np.uint8) if clear.values.dtype == bool else clear.values
        known = np.ones(len(values), bool) if clear.nulls is None else ~clear.nulls
        if values.dtype.kind == "f":
            known &= ~np.isnan(values)
        distinct, positions = np.unique(values[known], return_inverse=True)
        # NumPy prints a short float with its own shortest digits, and Python is quicker.
        is_native = values.dtype.kind != "f" or values.dtype == np.float64
        items = distinct.tolist() if is_native else distinct
        texts = [str(int(each) if isinstance(each, bool) else each) for each in items]
        if clear.places:
            texts = [f"{Decimal(text):f}e{-clear.places}" for text in texts]
        codes = np.full(len(values), None, dtype=object)
        codes[known] = np.array(self._cipher.encrypt(texts), dtype=object)[positions]
        result: list[bytes | None] = codes.tolist()
        return result
