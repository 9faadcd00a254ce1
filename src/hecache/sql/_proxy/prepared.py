"""Prepared statements, whose parameters go from their binary form to Python's values."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mysql_mimic.types import ColumnType as C

from hecache.sql._parse.constants import as_decimal
from hecache.sql._proxy.refusals import Code, Refusal
from hecache.sql._proxy.wire import Fields, malformed

_INTEGERS = {C.TINY: 1, C.SHORT: 2, C.YEAR: 2, C.LONG: 4, C.INT24: 4, C.LONGLONG: 8}
_BLOBS = (C.TINY_BLOB, C.BLOB, C.MEDIUM_BLOB, C.LONG_BLOB)
_TEXTS = (C.VARCHAR, C.VAR_STRING, C.STRING, C.ENUM, C.SET, C.JSON)
_UNSIGNED = 0x80


@dataclass
class Prepared:
    sql: str
    count: int
    # Two bytes for each parameter. A client sends them only when they change.
    types: bytes = b""
    # The parameters that have come in pieces, their bytes in all, and what was wrong with them.
    pieces: dict[int, bytearray] = field(default_factory=dict)
    size: int = 0
    failure: Refusal | None = None
    # The rows that an open cursor has yet to send.
    cursor: Iterator[bytes] | None = None

    def reset(self) -> None:
        self.pieces, self.size, self.failure, self.cursor = {}, 0, None, None

    def values(self, fields: Fields, codec: str) -> list[Any]:
        """From the rest of a COM_STMT_EXECUTE."""
        pieces, failure = self.pieces, self.failure
        self.reset()
        nulls = fields.take((self.count + 7) // 8)
        if self.count and fields.number(1):
            self.types = fields.take(2 * self.count)
        if failure or len(self.types) != 2 * self.count:
            raise failure or malformed()
        values: list[Any] = []
        for at, (kind, flags) in enumerate(struct.iter_unpack("BB", self.types)):
            if at in pieces:
                values.append(_string(bytes(pieces[at]), kind, codec))
            elif nulls[at // 8] >> at % 8 & 1 or kind == C.NULL:
                values.append(None)
            else:
                values.append(_value(fields, kind, codec, signed=not flags & _UNSIGNED))
        return values


def _string(data: bytes, kind: int, codec: str) -> str | bytes:
    """Some clients send bytes under a type of text."""
    try:
        return data if kind in _BLOBS else data.decode(codec)
    except UnicodeDecodeError:
        return data


def _value(fields: Fields, kind: Any, codec: str, *, signed: bool) -> Any:
    if kind in _INTEGERS:
        return fields.number(_INTEGERS[kind], signed=signed)
    if kind in (C.FLOAT, C.DOUBLE):
        data = fields.take(4) if kind == C.FLOAT else fields.take(8)
        return _finite(np.frombuffer(data, f"<f{len(data)}")[0])
    if kind in (*_BLOBS, *_TEXTS):
        return _string(fields.counted(), kind, codec)
    if kind in (C.DECIMAL, C.NEWDECIMAL):
        return _finite(as_decimal(fields.counted().decode("latin-1")))
    if kind in (C.DATE, C.DATETIME, C.TIMESTAMP):
        # Trailing fields that are zero are left out.
        parts = struct.unpack("<H5BI", fields.counted().ljust(11, b"\0")[:11])
        try:
            return dt.date(*parts[:3]) if kind == C.DATE else dt.datetime(*parts)
        except (ValueError, OverflowError):
            raise Refusal(Code.WRONG_VALUE, "a parameter is no valid date; pass NULL") from None
    if kind == C.TIME:
        sign, days, hours, *rest = struct.unpack("<BI3BI", fields.counted().ljust(12, b"\0")[:12])
        text = "{}{:02}:{:02}:{:02}".format("-" * bool(sign), 24 * days + hours, *rest[:2])
        return f"{text}.{rest[2]:06}" if rest[2] else text
    raise Refusal(Code.UNSUPPORTED, f"a parameter of type {kind} is not supported; send it as text")


def _finite(number: Any) -> Any:
    """The library would take NaN for NULL."""
    if number != number:
        raise Refusal(Code.WRONG_VALUE, "a parameter is not a number; pass a number or NULL")
    return number
