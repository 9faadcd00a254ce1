"""Clear columns: their types, and what a database stores for pandas' values."""

from __future__ import annotations

import datetime
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._pandas.label_types import NUMBERS
from hecache._parquet import dtypes
from hecache.errors import CapacityError
from hecache.sql._types import (
    ClearType,
    as_stored,
    require_zone,
    timestamp,
    timestamp_text,
    widened,
)

_BATCH_ROWS = 2**16
# MySQL's limits hold on every engine.
_MAX_DIGITS, _MAX_PLACES = 65, 30
_TESTS = {
    "bool": (pa.types.is_boolean,),
    "int": (pa.types.is_integer,),
    "float": (pa.types.is_floating,),
    "decimal": (pa.types.is_decimal,),
    "text": (pa.types.is_string, pa.types.is_large_string, pa.types.is_null),
    "bytes": (pa.types.is_binary, pa.types.is_large_binary),
    "date": (pa.types.is_date,),
    "datetime": (pa.types.is_timestamp,),
}


def without_views(frame: pd.DataFrame) -> pd.DataFrame:
    """Few of Arrow's and pandas' operations take text or bytes that are held as views."""
    frame = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        own = dtype.pyarrow_dtype if isinstance(dtype, pd.ArrowDtype) else None
        if own is not None and (kind := dtypes.without_views(own)) != own:
            frame[name] = pd.arrays.ArrowExtensionArray(pa.array(frame[name].array).cast(kind))
    return frame


def to_arrow(series: pd.Series) -> Any:
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError) as problem:
        raise TypeError(
            f"column {series.name!r} holds values that no one SQL type stores ({problem}); convert "
            "them with astype"
        ) from None
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if series.dtype == object and (loss := _inferred_loss(series, array.type)):
        raise TypeError(f"column {series.name!r} {loss}; convert or round its values first")
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _inferred_loss(series: pd.Series, inferred: Any) -> str | None:
    """Arrow gives Python objects one type, and changes those that do not fit without an error."""
    if pa.types.is_binary(inferred) and any(isinstance(each, str) for each in series):
        return "mixes text and bytes"
    if not (pa.types.is_date(inferred) or pa.types.is_timestamp(inferred)):
        return None
    values = series.dropna().tolist()
    if any(getattr(each, "nanosecond", 0) for each in values):
        return "holds nanoseconds, which SQL lacks"
    forms = {
        (
            isinstance(each, datetime.date),
            isinstance(each, datetime.datetime),
            getattr(each, "tzinfo", None) is None,
        )
        for each in values
    }
    return "mixes dates, timestamps with a zone, or those without" if len(forms) > 1 else None


def _kind(array: Any, name: Any) -> str:
    for kind, tests in _TESTS.items():
        if any(test(array.type) for test in tests):
            return kind
    raise TypeError(
        f"column {name!r} holds {array.type}, and a clear column stores numbers, booleans, text, "
        "bytes, dates or timestamps; convert it with astype"
    )


def describe(series: pd.Series) -> ClearType:
    array = to_arrow(series if series.dtype == object else series.iloc[:1])
    kind, dtype = _kind(array, series.name), series.dtype
    places = max(array.type.scale, 0) if kind == "decimal" else 0
    if places > _MAX_PLACES:
        raise CapacityError(
            f"column {series.name!r} has {places} decimal places, and a clear column stores "
            f"{_MAX_PLACES}; round it, or encrypt it"
        )
    if kind == "datetime" and array.type.tz and not isinstance(dtype, pd.ArrowDtype):
        # By Arrow's name for the zone, since pandas cannot read all of its own.
        return ClearType(kind, f"datetime64[{array.type.unit}, {array.type.tz}]")
    if isinstance(dtype, pd.CategoricalDtype):
        listed = dtype.categories.tolist() if kind in ("text", "int") else None
        if listed is None and dtype.ordered and not dtype.categories.is_monotonic_increasing:
            raise TypeError(
                f"column {series.name!r} would lose the order of its categories, which is kept "
                "only for text and integers; convert it with astype"
            )
        return ClearType(kind, "category", places, listed, bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and kind == "text":
        return ClearType(
            kind, "large_string[pyarrow]" if "large" in str(dtype) else "utf8[pyarrow]"
        )
    return ClearType(kind, str(dtype), places)


def text_length(series: pd.Series) -> int:
    """Of the longest value, in characters."""
    starts = range(0, len(series), _BATCH_ROWS)
    parts = (to_arrow(series.iloc[i : i + _BATCH_ROWS]) for i in starts)
    lengths = (pc.max(pc.utf8_length(part.cast(pa.large_string()))).as_py() for part in parts)
    return max(filter(None, lengths), default=0)


def digits(kind: ClearType) -> int:
    declared = re.search(r"\((\d+), \d+\)", kind.dtype)
    return max(min(int(declared[1]), _MAX_DIGITS), kind.places) if declared else _MAX_DIGITS


def from_constants(values: list[Any], kind: ClearType, name: str) -> pd.Series:
    """A statement's literals and parameters for one column, which may be of several types."""
    mixed = len(set(map(type, values)) - {type(None)}) > 1
    # Arrow reads Python's integers only up to 63 bits.
    mixed |= any(type(value) is int and abs(value) >= 2**63 for value in values)

    def alike(value: Any) -> Any:
        if isinstance(value, datetime.datetime) and value.tzinfo and kind.is_zoned:
            return value.astimezone(datetime.timezone.utc).isoformat()
        if isinstance(value, datetime.datetime):
            return timestamp_text(value)
        if isinstance(value, datetime.date):
            return value.isoformat()
        if kind.kind == "float":
            return float(value) if isinstance(value, Decimal) else value
        if mixed and isinstance(value, float | int):
            return Decimal(repr(value) if isinstance(value, float) else value)
        return value

    return pd.Series(np.fromiter(map(alike, values), object, len(values)), name=name, dtype=object)


def _target(kind: ClearType) -> Any:
    if kind.kind == "decimal":
        return pa.decimal256(digits(kind), kind.places)
    return {
        "bool": pa.bool_(),
        "int": pa.uint64() if kind.dtype.lower().startswith("uint64") else pa.int64(),
        "float": pa.float64(),
        "text": pa.large_string(),
        "bytes": pa.large_binary(),
        "date": pa.date32(),
        "datetime": pa.timestamp("us"),
    }[kind.kind]


def widened_array(array: Any) -> Any:
    if array.type not in (pa.float16(), pa.float32()):
        return array
    return pa.array(widened(array.to_numpy(zero_copy_only=False)), from_pandas=True)


def _in_utc(array: Any, kind: ClearType, name: Any) -> Any:
    """Text or dates for a column with a zone, as text with none."""

    def converted(value: Any) -> Any:
        require_zone(value, kind, name)
        moment = timestamp(value) if value else None
        return timestamp_text(moment) if moment else value

    return pa.array(map(converted, array.cast(pa.large_string()).to_pylist()), pa.large_string())


def _cast(array: Any, kind: ClearType, name: Any) -> Any:
    """Without loss. Text may spell a date, as it does in SQL."""
    if array.null_count == len(array):
        return pa.nulls(len(array), _target(kind))
    is_double, array = array.type == pa.float64(), widened_array(array)
    own, times = _kind(array, name), ("date", "datetime")
    if own == "datetime" and bool(array.type.tz) != kind.is_zoned:
        raise ValueError("only one of them has a time zone")
    if own == kind.kind:
        if kind.short_float and is_double:
            doubles = array.to_numpy(zero_copy_only=False)
            array = pa.array(as_stored(doubles, kind), from_pandas=True)
    elif own in NUMBERS and kind.kind in NUMBERS:
        array = array.cast(pa.int8()) if own == "bool" else array
        if kind.kind == "bool":
            if set(array.to_pylist()) - {0, 1, None}:
                raise ValueError("a boolean is 0 or 1")
            array = array.cast(pa.int8())
        elif own == "float" and kind.kind == "decimal":
            if pc.any(pc.is_inf(array)).as_py():
                raise ValueError("a decimal is finite")
            return pa.array([v if v is None else Decimal(repr(v)) for v in array.to_pylist()]).cast(
                _target(kind)
            )
        elif kind.kind == "decimal":
            # Arrow would refuse any decimal type that cannot hold every integer of 64 bits.
            array = array.cast(pa.decimal256(_MAX_DIGITS, 0))
        elif own == "decimal" and kind.kind == "float":
            array = array.cast(pa.string())
    elif own in (*times, "text") and kind.kind in times:
        array = array.cast(pa.timestamp("us"))
        if kind.kind == "date" and not array.cast(pa.date32()).cast(array.type).equals(array):
            raise ValueError("a date has no time of day")
    else:
        raise TypeError(f"column {name!r} stores {kind.kind}, not {own}; convert the values first")
    return array.cast(_target(kind))


def to_stored(series: pd.Series, kind: ClearType) -> Any:
    """An Arrow array for `Backend.storable`: exactly these values, or else this raises."""
    name, array = series.name, to_arrow(series)
    if kind.is_zoned and _kind(array, name) in ("text", "date"):
        array = _in_utc(array, kind, name)
    try:
        array = _cast(array, kind, name)
    except (pa.ArrowException, ValueError) as problem:
        raise ValueError(
            f"column {name!r} stores {kind.kind} ({kind.dtype}), which would change a value "
            f"({problem}); round or convert it first"
        ) from None
    if kind.kind in ("date", "datetime"):
        years = pc.min_max(pc.year(array)).as_py()
        if array.null_count < len(array) and not 1 <= years["min"] <= years["max"] <= 9999:
            raise ValueError(f"column {name!r} holds a year outside SQL's 1 to 9999; make it null")
    if kind.kind in ("date", "bool"):
        return array.cast(pa.string() if kind.kind == "date" else pa.int8())
    if kind.kind == "datetime":
        return pc.replace_substring_regex(array.cast(pa.string()), r"( 00:00:00)?\.0{6}$", "")
    return array
