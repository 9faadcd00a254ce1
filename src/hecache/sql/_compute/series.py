"""The Series that engines give, as Arrow arrays or as Python's objects, and truth values."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._numbers.integers import Array, Mask

_ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.large_string(),
    bytes: pa.large_binary(),
    dt.date: pa.date32(),
    dt.datetime: pa.timestamp("us"),
    dt.time: pa.time64("us"),
    dt.timedelta: pa.duration("us"),
}
# Arrow has few kernels for views.
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def of_arrow(array: Any) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(array), copy=False)


def of_objects(values: Array) -> pd.Series:
    return pd.Series(values, dtype=object, copy=False)


def of_truths(values: Mask, nulls: Mask | None) -> pd.Series:
    mask = np.zeros(len(values), dtype=bool) if nulls is None else nulls
    return pd.Series(pd.arrays.BooleanArray(values, mask), copy=False)


def has_objects(series: pd.Series) -> bool:
    return bool(series.dtype == object)


def classes(values: Array) -> set[type]:
    return set(map(type, values)) - {type(None)}


def encoded(series: pd.Series) -> Any:
    """One Arrow array, which may be a dictionary. None if no one Arrow type holds the objects."""
    if has_objects(series):
        return _from_objects(series.to_numpy())
    array = pa.array(series.array)
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return without_views(array)


def arrow(series: pd.Series) -> Any:
    """As `encoded`, but never a dictionary."""
    array = encoded(series)
    if isinstance(array, pa.DictionaryArray):
        return without_views(array.dictionary).take(array.indices)
    return array


def without_views(array: Any) -> Any:
    return array.cast(_WITHOUT_VIEWS[array.type]) if array.type in _WITHOUT_VIEWS else array


def _from_objects(values: Array) -> Any:
    found = classes(values)
    if not found:
        return pa.nulls(len(values))
    if len(found) > 1 or (kind := _ARROW_TYPES.get(found.pop())) is None:
        return None
    try:
        return pa.array(values, kind)
    except OverflowError:
        return None


def objects(series: pd.Series) -> Array:
    """With None for NULL."""
    if has_objects(series):
        return np.asarray(series.to_numpy())
    return np.fromiter(arrow(series).to_pylist(), dtype=object, count=len(series))


def arrow_nulls(array: Any) -> Mask | None:
    return array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None


def null_rows(series: pd.Series) -> Mask | None:
    """None if there are none. A NaN is a value, as it is in DuckDB."""
    if isinstance(series.dtype, pd.ArrowDtype):
        return arrow_nulls(arrow(series))
    return or_none(series.isna().to_numpy())


def or_none(mask: Mask | None) -> Mask | None:
    return mask if mask is not None and mask.any() else None


def either(a: Mask | None, b: Mask | None) -> Mask | None:
    if a is None or b is None:
        return b if a is None else a
    return a | b


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


def is_bytes(kind: Any) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or bool(pa.types.is_fixed_size_binary(kind))


def is_number(kind: Any) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(kind) for test in tests)


def ticks(array: Any) -> Array:
    """The integers in which Arrow holds dates and times, with 0 for NULL."""
    whole = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return np.asarray(whole.fill_null(0).to_numpy(), dtype=np.int64)
