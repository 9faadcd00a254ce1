"""Clear columns of Python objects. Arrow gives all of a column one type, which may change some."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_MISSING = {"None": None, "nan": np.nan, "NA": pd.NA, "NaT": pd.NaT}
_MISSING_NAMES = {type(value): name for name, value in _MISSING.items()}
# Arrow gives these back as lists, datetimes and timedeltas.
_CELLS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "Timestamp": pd.Timestamp,
    "Timedelta": pd.Timedelta,
}
# A column of just one of these is converted exactly or not at all.
_EXACT = (bool, int, float, str, bytes, Decimal, datetime.date)


def same(left: Any, right: Any) -> bool:
    """Equality, under which an array is a list and all missing values are one."""
    if isinstance(left, list | np.ndarray) and isinstance(right, list | np.ndarray):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, tuple) and isinstance(right, tuple):
        return same(list(left), list(right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if pd.api.types.is_list_like(left) or pd.api.types.is_list_like(right):
        return type(left) is type(right) and bool(left == right)
    if pd.isna(left) or pd.isna(right):
        return bool(pd.isna(left) and pd.isna(right))
    return bool(left == right)


def _require_same(values: Any, back: Any) -> None:
    try:
        if values.tolist() == back.tolist():
            return
    except (TypeError, ValueError):
        pass  # Arrays and pd.NA have no truth value.
    for before, after in zip(values, back, strict=True):
        if not same(before, after):
            raise ValueError(f"{before!r:.80} would come back as {after!r:.80}")


def describe(values: Any, array: Any) -> dict[str, Any]:
    """`array` is what Arrow made of the NumPy array `values`. Raises ValueError if that differs."""
    entry = {"kind": "object", "missing": "None"}
    nulls = np.asarray(array.is_null()) if array.null_count else None
    if nulls is not None and len(missing := set(map(type, values[nulls]))) == 1:
        entry["missing"] = _MISSING_NAMES.get(missing.pop(), "None")
    if array.type in (pa.string(), pa.null()):
        return entry
    present = values if nulls is None else values[~nulls]
    kinds = set(map(type, present))
    if kinds == {list}:
        items = set(map(type, itertools.chain.from_iterable(present))) - {type(None)}
        if len(items) == 1 and items.pop() in _EXACT:
            return entry
    if len(kinds) == 1:
        if (kind := kinds.pop()) in _EXACT:
            return entry
        if kind.__name__ in (*_CELLS, "ndarray"):
            entry["cells"] = kind.__name__
    _require_same(values, restore(array, entry))
    return entry


def restore(array: Any, entry: dict[str, Any]) -> Any:
    """A NumPy array of objects."""
    kind, cells = array.type, entry.get("cells")
    is_time = pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
    if pa.types.is_integer(kind):
        values = np.asarray(array.fill_null(0)).astype(object)
    elif cells != "ndarray" and (is_time or kind.num_fields or hasattr(kind, "storage_type")):
        items = array.to_pylist()
        if cells:
            items = [item if item is None else _CELLS[cells](item) for item in items]
        values = np.fromiter(items, object, len(items))
    else:
        values = array.to_pandas().to_numpy(object, copy=True)
    if array.null_count:
        values[np.asarray(array.is_null())] = _MISSING[entry["missing"]]
    return values
