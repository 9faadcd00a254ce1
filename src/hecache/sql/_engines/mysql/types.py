"""MySQL's column types, and the limits of their values."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from hecache.sql._storage import clear_types
from hecache.sql._storage.catalog import PREFIX
from hecache.sql._types import ClearType

KEY, BLOB, TEXT = "BIGINT", "LONGBLOB", "LONGTEXT"
# MySQL groups and joins on VARCHAR faster than on LONGTEXT, but a row has room for few of them.
SHORT_LENGTH = 255
SHORT_TEXT, SHORT_TOKEN = f"VARCHAR({SHORT_LENGTH})", f"VARBINARY({SHORT_LENGTH})"
# A character may take 4 bytes.
_ROW_BYTES, _KEY_BYTES = 32 * 4 * SHORT_LENGTH, 3072
# Indexing less than a short column holds lets it be widened. Four texts then fit in one index.
_TEXT_PREFIX = 191
# A token starts with a MAC of its whole value, so this much of one is as unique as all of it.
# That is also why max_sort_length cannot make two long tokens fall into one group.
_TOKEN_PREFIX = 32


def _bytes(sql_type: str) -> int:
    """The most that a column takes of the row's limit."""
    found = re.fullmatch(r"VAR(CHAR|BINARY)\((\d+)\)", sql_type)
    return int(found[2]) * (4 if found[1] == "CHAR" else 1) if found else 0


def _has_room(sql_type: str, earlier: Iterable[str]) -> bool:
    return sum(map(_bytes, earlier)) + _bytes(sql_type) <= _ROW_BYTES


def limited_type(kind: ClearType, length: int, earlier: Iterable[str]) -> str:
    own, long = ("VARCHAR", TEXT) if kind.kind == "text" else ("VARBINARY", BLOB)
    short = f"{own}({max(length, 1)})"
    return short if _bytes(short) <= _KEY_BYTES and _has_room(short, earlier) else long


def token_type(longest: int, earlier: Iterable[str]) -> str:
    return SHORT_TOKEN if longest <= SHORT_LENGTH and _has_room(SHORT_TOKEN, earlier) else BLOB


def index_prefix(column: str, sql_type: str, *, unique: bool) -> str:
    """What follows the column's name in an index."""
    if column.startswith(PREFIX):
        return f"({_TOKEN_PREFIX})"
    if unique and sql_type in (TEXT, BLOB):
        raise ValueError(
            f"MySQL cannot keep column {column!r} unique, since its values may be too long for an "
            "index; declare it as VARCHAR(n) or VARBINARY(n) with n up to 768, or tokenize it"
        )
    is_long = sql_type in (TEXT, BLOB) or _bytes(sql_type) > 4 * _TEXT_PREFIX
    return f"({_TEXT_PREFIX})" if is_long and not unique else ""


def column_type(kind: ClearType, series: pd.Series, earlier: Iterable[str]) -> str:
    if kind.kind == "text":
        is_short = clear_types.text_length(series) <= SHORT_LENGTH
        return SHORT_TEXT if is_short and _has_room(SHORT_TEXT, earlier) else TEXT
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
