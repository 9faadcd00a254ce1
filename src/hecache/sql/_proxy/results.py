"""A query's answer as MySQL's typed columns, and its rows in the text or the binary protocol."""

from __future__ import annotations

import datetime as dt
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from mysql_mimic import packets
from mysql_mimic.charset import CharacterSet
from mysql_mimic.results import ResultColumn
from mysql_mimic.types import ColumnDefinition, ColumnType

from hecache._numbers.decimals import places_of
from hecache.errors import CapacityError
from hecache.sql._proxy.refusals import Code, Refusal
from hecache.sql._types import timestamp, widened

# The protocol's type and the usual length of each kind.
_TYPES = {
    "null": (ColumnType.NULL, 0),
    "bool": (ColumnType.TINY, 1),
    "int": (ColumnType.LONGLONG, 20),
    "decimal": (ColumnType.NEWDECIMAL, 67),
    "float": (ColumnType.DOUBLE, 22),
    "date": (ColumnType.DATE, 10),
    "datetime": (ColumnType.DATETIME, 26),
    "time": (ColumnType.TIME, 17),
    "text": (ColumnType.VAR_STRING, 2**16 - 4),
    "bytes": (ColumnType.BLOB, 2**32 - 1),
}
_KINDS = {bool: "bool", int: "int", Decimal: "decimal", Fraction: "decimal", float: "float"}
_KINDS |= {str: "text", bytes: "bytes", dt.date: "date", dt.datetime: "datetime"}
_KINDS |= {pd.Timestamp: "datetime", dt.time: "time", dt.timedelta: "time", pd.Timedelta: "time"}
_NUMBERS = ("bool", "int", "decimal", "float")
# In the protocol, 31 places mean that their number varies. A DECIMAL has up to 30.
_ANY_PLACES, _MAX_PLACES = 31, 30
_SETS = {"utf-8": CharacterSet.utf8mb4, "cp1252": CharacterSet.latin1, "ascii": CharacterSet.ascii}


class Done(NamedTuple):
    rows: int = 0
    # The first number that AUTO_INCREMENT gave.
    serial: int = 0


class Column(NamedTuple):
    name: str
    # A key of _TYPES.
    kind: str
    # Of a decimal, or of the seconds of a time.
    places: int = 0
    # Each of the kind's own class, or None. A decimal is its digits, and a time a timedelta.
    values: Sequence[Any] = ()


class Rows(NamedTuple):
    columns: list[Column]


def listing(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Rows:
    """An answer that the proxy gives by itself, as to SHOW."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return Rows([column(*own, "text") for own in zip(names, columns, strict=True)])


def objects(series: pd.Series) -> list[Any]:
    """As Python's values, with None for every sort of null."""
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)
    if dtype in (np.float16, np.float32):
        series = pd.Series(widened(series.to_numpy(dtype, na_value=np.nan)))
    return [None if each is pd.NA or each != each else each for each in series.tolist()]


def column(name: str, values: Sequence[Any], planned: str | None, places: int = 0) -> Column:
    """In the kind that was planned, unless that would change a value."""
    found = {_KINDS[each] for each in set(map(type, values)) - {type(None)}}
    if planned in ("date", "datetime") and found == {"text"}:
        moments = [each and timestamp(each) for each in values]
        if moments.count(None) == list(values).count(None):
            values, found = moments, {"datetime"}
    if found <= set(_NUMBERS) and (found or planned in _NUMBERS):
        return _numbers(name, values, found, planned, places)
    if found and found <= {"date", "datetime"}:
        return _moments(name, values, is_date=planned == "date" or "datetime" not in found)
    if found == {"time"}:
        spans = _each(_span, values)
        return Column(name, "time", 6 * any(each and each.microseconds for each in spans), spans)
    if not found:
        return Column(name, planned if planned in _TYPES else "text", 0, values)
    if "bytes" in found:
        return Column(
            name, "bytes", 0, _each(lambda v: v if type(v) is bytes else str(v).encode(), values)
        )
    return Column(name, "text", 0, values if found == {"text"} else _each(str, values))


def _each(convert: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
    return [None if each is None else convert(each) for each in values]


def _numbers(
    name: str, values: Sequence[Any], found: set[str], planned: str | None, places: int
) -> Column:
    present = [each for each in values if each is not None]
    # SQLite gives a decimal as a float.
    if planned == "float" or ("float" in found and planned != "decimal"):
        if not all(map(math.isfinite, present)):
            raise CapacityError(f"result {name!r} is infinite, which MySQL lacks; filter it out")
        return Column(name, "float", _ANY_PLACES, _each(float, values))
    if planned == "bool" and set(present) <= {0, 1}:
        return Column(name, "bool", 0, _each(int, values))
    is_whole = "decimal" not in found or planned in ("int", "bool")
    if (
        planned != "decimal"
        and is_whole
        and all(-(2**63) <= v < 2**63 and v == int(v) for v in present)
    ):
        return Column(name, "int", 0, _each(int, values))
    parts = _each(lambda each: _digits(each).partition("."), values)
    places = max([min(places, _MAX_PLACES), *(len(each[2].rstrip("0")) for each in parts if each)])
    point = "." if places else ""
    padded = _each(lambda each: each[0] + point + each[2].ljust(places, "0")[:places], parts)
    return Column(name, "decimal", places, padded)


def _digits(number: int | float | Decimal | Fraction) -> str:
    """With no exponent. A fraction whose places have no end is rounded."""
    if type(number) is Fraction:
        places = places_of(number.denominator) or _MAX_PLACES
        number = Decimal(f"{round(number * 10**places)}e-{places}")
    own: Any = repr(number) if type(number) is float else number
    return f"{Decimal(own):f}" if number else "0"


def _require_microseconds(nanoseconds: int) -> None:
    if nanoseconds:
        raise CapacityError("a result has nanoseconds, which MySQL lacks; read it with db.query")


def _moments(name: str, values: Sequence[Any], *, is_date: bool) -> Column:
    def in_utc(value: Any) -> dt.datetime:
        if not isinstance(value, dt.datetime):
            return dt.datetime.combine(value, dt.time())
        _require_microseconds(getattr(value, "nanosecond", 0))
        own = value.astimezone(dt.timezone.utc) if value.tzinfo else value
        return dt.datetime.combine(own.date(), own.time())

    moments = _each(in_utc, values)
    if is_date and all(each.time() == dt.time() for each in moments if each):
        return Column(name, "date", 0, _each(dt.datetime.date, moments))
    return Column(name, "datetime", 6 * any(each and each.microsecond for each in moments), moments)


def _span(value: Any) -> dt.timedelta:
    if isinstance(value, dt.time):
        return dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    _require_microseconds(getattr(value, "nanoseconds", 0))
    return dt.timedelta(value.days, value.seconds, value.microseconds)


def _clock(span: dt.timedelta, *, binary: bool) -> bytes:
    """mysql-mimic gets negative times wrong, and those of a day or more."""
    is_negative, own = span < dt.timedelta(), abs(span)
    hours, minutes, seconds = own.seconds // 3600, own.seconds // 60 % 60, own.seconds % 60
    if binary:
        return struct.pack(
            "<BI3BI", is_negative, own.days, hours, minutes, seconds, own.microseconds
        )
    text = f"{'-' * is_negative}{24 * own.days + hours:02}:{minutes:02}:{seconds:02}"
    return (f"{text}.{own.microseconds:06}" if own.microseconds else text).encode()


def definition(own: Column, codec: str) -> bytes:
    (kind, length), is_text = _TYPES[own.kind], own.kind == "text"
    flags = ColumnDefinition(0) if is_text else ColumnDefinition.BINARY_FLAG
    return packets.make_column_definition_41(
        # This passes the bytes of the name through.
        CharacterSet.latin1,
        name=own.name.encode(codec, "replace").decode("latin-1"),
        character_set=_SETS[codec] if is_text else CharacterSet.binary,
        column_length=length,
        column_type=kind,
        flags=flags | ColumnDefinition.BLOB_FLAG if own.kind == "bytes" else flags,
        decimals=min(own.places, _MAX_PLACES) if own.kind == "decimal" else own.places,
    )


def _sent(own: Column, codec: str, *, binary: bool) -> Sequence[Any]:
    """The values as mysql-mimic's encoder for the column's type should get them."""
    if own.kind == "text":
        try:
            return _each(lambda each: each.encode(codec), own.values)
        except UnicodeEncodeError:
            raise Refusal(
                Code.WRONG_VALUE,
                f"result {own.name!r} has a character that the connection's character set lacks; "
                "connect with utf8mb4",
            ) from None
    if own.kind == "time":
        return _each(lambda each: _clock(each, binary=binary), own.values)
    if own.kind == "float" and not binary:
        return _each(lambda each: repr(each).removesuffix(".0").replace("e+", "e"), own.values)
    return own.values


def encoded(rows: Rows, codec: str, *, binary: bool) -> Iterator[bytes]:
    """A packet for each row. This raises, if at all, before it returns."""
    kinds = ("bytes" if each.kind == "time" else each.kind for each in rows.columns)
    columns = [ResultColumn("", _TYPES[kind][0]) for kind in kinds]
    values = [_sent(each, codec, binary=binary) for each in rows.columns]
    packet = packets.make_binary_resultrow if binary else packets.make_text_resultset_row
    return (packet(row, columns) for row in zip(*values, strict=True))
