"""SQLite's column types, and the limits of their values."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hecache.errors import CapacityError
from hecache.sql._types import ClearType

KEY, BLOB, TEXT = "INTEGER", "BLOB", "TEXT"
_NAMES = {"bool": "INTEGER", "int": "INTEGER", "float": "REAL", "decimal": "REAL", "bytes": BLOB}


def column_type(kind: ClearType) -> str:
    return _NAMES.get(kind.kind, TEXT)


def storable(array: Any, kind: ClearType, name: Any) -> Any:
    if kind.kind == "decimal":
        return _as_reals(array.cast(pa.string()), name)
    if array.type == pa.uint64() and (pc.max(array).as_py() or 0) >> 63:
        raise CapacityError(
            f"column {name!r} holds an integer past 2^63, which SQLite cannot store; make it text, "
            "or encrypt it"
        )
    return array


def _as_reals(texts: Any, name: Any) -> Any:
    """SQLite has no decimals. A float stands for its shortest decimal, as it does in a weight."""
    for text in texts.filter(pc.greater(pc.binary_length(texts), 15)).to_pylist():
        if Decimal(repr(float(text))) != Decimal(text):
            raise CapacityError(
                f"column {name!r} holds {text}, and SQLite keeps 15 digits of a clear decimal; "
                "round it, make it text, encrypt it, or use MySQL"
            )
    return texts.cast(pa.float64())
