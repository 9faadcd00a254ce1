"""DuckDB's values as Series: first as they are read, and then as a pandas user expects them."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._parquet import dtypes
from hecache.sql._engines.duckdb import clear_types
from hecache.sql._types import ClearType

_PROBLEMS = (pa.ArrowException, ValueError, TypeError, OverflowError)
_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])
# Fewer than 64 bits of microseconds hold.
_MAX_DAYS = 10**8


def _integers(array: Any, *, signed: bool) -> pd.Series:
    """128-bit integers, which DuckDB labels as decimals of 38 digits though they may have 39."""
    words = np.frombuffer(array.buffers()[1] or b"", np.int64, 2 * len(array), 16 * array.offset)
    low, high, missing = words[::2], words[1::2], np.asarray(array.is_null())
    if ((high == low >> 63) & (signed or high == 0) | missing).all():
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(low.copy(), mask=missing)))
    high = high if signed else high.view(np.uint64)
    values = high.astype(object) * 2**64 + low.view(np.uint64).astype(object)
    return pd.Series(np.where(missing, None, values), dtype=object)


def _durations(array: Any) -> Any:
    """Arrow can sort these, and not intervals. A month has no fixed length, so it stays."""
    parts = np.frombuffer(array.buffers()[1] or b"", _INTERVAL, len(array), 16 * array.offset)
    missing = np.asarray(array.is_null())
    if ((parts["months"] != 0) | (np.abs(parts["days"]) > _MAX_DAYS))[~missing].any():
        return array
    counts = parts["days"].astype(np.int64) * 86_400 * 10**6 + parts["nanoseconds"] // 1000
    return pa.array(counts, pa.duration("us"), mask=missing)


def as_read(array: Any, sql_type: str) -> pd.Series:
    """Of an ArrowDtype, but Python's integers for those past 64 bits."""
    if sql_type in ("HUGEINT", "UHUGEINT"):
        return _integers(array, signed=sql_type == "HUGEINT")
    if pa.types.is_interval(array.type):
        array = _durations(array)
    kind = dtypes.without_views(array.type)
    if pa.types.is_decimal32(kind):
        kind = pa.decimal64(kind.precision, kind.scale)
    return pd.Series(pd.arrays.ArrowExtensionArray(dtypes.cast(array, kind)), copy=False)


def _to_arrow(values: pd.Series) -> Any:
    if values.dtype != object:
        return pa.array(values.array)
    return pa.array([None if each is pd.NA or each is pd.NaT else each for each in values])


def as_held(values: pd.Series) -> tuple[Any, str | None]:
    """The reverse of `as_read`: an Arrow array, and the type that DuckDB is to cast it to."""
    if values.dtype == object and set(map(type, values.dropna())) == {int}:
        return pa.array([None if pd.isna(each) else str(each) for each in values]), "HUGEINT"
    return _to_arrow(values), None


def _objects(array: Any) -> pd.Series:
    return pd.Series(np.fromiter(array.to_pylist(), object, len(array)), dtype=object)


def _plain(array: Any) -> pd.Series:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _plain(array.cast(kind.value_type))
    if pa.types.is_decimal(kind) or kind.num_fields:
        return _objects(array)
    if array.null_count and pa.types.is_boolean(kind):
        return pd.Series(pd.BooleanDtype().__from_arrow__(array))
    if array.null_count and pa.types.is_integer(kind):
        name = str(kind).title().replace("Ui", "UI")
        return pd.Series(pd.api.types.pandas_dtype(name).__from_arrow__(array))
    if pa.types.is_timestamp(kind) and kind.tz == "Etc/UTC":
        array = array.cast(pa.timestamp(kind.unit, "UTC"))
    # The copy is writable, as Arrow's own memory is not.
    return array.to_pandas().copy()


def _categorical(array: Any, kind: ClearType) -> pd.Series:
    values = _plain(array)
    known = kind.categories or []
    every = [*known, *sorted(set(values.dropna().unique().tolist()).difference(known))]
    return pd.Series(pd.Categorical(values, every, ordered=kind.ordered))


def _typed(array: Any, kind: ClearType) -> pd.Series:
    """Raises one of _PROBLEMS unless the dtype holds the values."""
    if kind.dtype == "category":
        return _categorical(array, kind)
    if kind.kind == "datetime" and (
        match := re.fullmatch(r"datetime64\[(\w+)(?:, (.+))?]", kind.dtype)
    ):
        return _plain(array.cast(pa.timestamp(match[1], match[2])))
    dtype = kind.pandas_dtype()
    if isinstance(dtype, pd.ArrowDtype):
        return pd.Series(pd.arrays.ArrowExtensionArray(_narrowed(array, dtype.pyarrow_dtype)))
    if isinstance(dtype, pd.StringDtype):
        return pd.Series(dtype.__from_arrow__(array.cast(pa.large_string())))
    own = getattr(dtype, "numpy_dtype", dtype)
    if own.kind == "O":
        return _objects(array)
    array = _narrowed(array, pa.from_numpy_dtype(own))
    return _plain(array) if isinstance(dtype, np.dtype) else pd.Series(dtype.__from_arrow__(array))


def _narrowed(array: Any, kind: Any) -> Any:
    """Arrow's cast refuses to change a value, unless it is a float."""
    narrow = array.cast(kind)
    if pa.types.is_floating(kind) and not np.array_equal(narrow, array, equal_nan=True):
        raise ValueError("the values have outgrown their dtype")
    return narrow


def _is_of_kind(array: Any, kind: ClearType) -> bool:
    return array.null_count == len(array) or clear_types.family(array.type) == kind.kind


def for_user(values: pd.Series, kind: ClearType | None) -> pd.Series:
    """In the dtype that their column was written from, if that is known and holds them."""
    if values.dtype == object and len(set(map(type, values.dropna()))) > 1:
        return values.reset_index(drop=True)
    try:
        array = _to_arrow(values)
    except _PROBLEMS:
        return values.reset_index(drop=True)
    is_typed = kind is not None and kind.kind == "decimal" and kind.dtype != "object"
    if values.dtype == object and pa.types.is_decimal(array.type) and not is_typed:
        # Arrow would give them all one scale.
        return values.where(values.notna(), None).reset_index(drop=True)
    if kind is not None and _is_of_kind(array, kind):
        with contextlib.suppress(*_PROBLEMS):
            return _typed(array, kind)
    return _plain(array)
