"""MySQL's column types, and the limits of their values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from hecache.sql._storage import clear_types
from hecache.sql._types import ClearType

KEY, BLOB, TEXT = "BIGINT", "LONGBLOB", "LONGTEXT"
# MySQL groups and joins on VARCHAR faster than on LONGTEXT, but a row has room for few of them.
SHORT_LENGTH, _MAX_SHORT_TEXTS = 255, 32
SHORT_TEXT = f"VARCHAR({SHORT_LENGTH})"


def column_type(kind: ClearType, series: pd.Series, earlier: Iterable[str]) -> str:
    if kind.kind == "text":
        is_short = clear_types.text_length(series) <= SHORT_LENGTH
        has_room = list(earlier).count(SHORT_TEXT) < _MAX_SHORT_TEXTS
        return SHORT_TEXT if is_short and has_room else TEXT
    return {
        "bool": "BOOLEAN",
        "int": "BIGINT UNSIGNED" if kind.dtype.lower().startswith("uint64") else "BIGINT",
        "float": "DOUBLE",
        "decimal": f"DECIMAL({clear_types.digits(kind)}, {kind.places})",
        "bytes": BLOB,
        "date": "DATE",
        "datetime": "DATETIME(6)",
    }[kind.kind]


def is_long_text(series: pd.Series) -> bool:
    is_text = clear_types.describe(series).kind == "text"
    return is_text and clear_types.text_length(series) > SHORT_LENGTH


def storable(array: Any, kind: ClearType, name: Any) -> Any:
    if kind.kind == "float" and pc.any(pc.is_inf(array)).as_py():
        raise ValueError(f"column {name!r} holds infinity, which MySQL lacks; make it null")
    return array
