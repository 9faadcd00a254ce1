"""One clear column, or one list of labels, as Arrow values and a JSON entry that says the rest.

docs/formats/parquet-description.md specifies the entries.
"""

from __future__ import annotations

import base64
import contextlib
import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._parquet import objects

Entry = dict[str, Any]

# More categories of text than this are left to Parquet's dictionary, which keeps them too.
_MAX_LISTED_TEXTS = 2**12


def register_pandas_types() -> None:
    """Until pandas first converts a period, Arrow reads periods and intervals as bare numbers."""
    pa.array(pd.array([], "period[D]"))


def without_views(kind: Any) -> Any:
    """The type with ordinary text and bytes for Arrow's views, whose rows pandas cannot select."""

    def inner(field: Any) -> Any:
        return field.with_type(without_views(field.type))

    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if "_view" not in str(kind):
        return kind
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    return kind


def cast(array: Any, kind: Any) -> Any:
    """Parquet has no seconds, and dictionaries only of text, so it gives back other types."""
    if array.type == kind:
        return array
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(array.type):
        array = array.cast(kind.value_type).dictionary_encode()
    return array.cast(kind)


def _is_mixed(index: pd.Index) -> bool:
    kinds = set(map(type, index)) if index.dtype == object else set()
    return len(kinds) > 1 or tuple in kinds


def has_text_categories(dtype: Any) -> bool:
    """Whether these are categories that Parquet cannot hold, so that the rows hold their text."""
    if not isinstance(dtype, pd.CategoricalDtype):
        return False
    categories = dtype.categories
    return isinstance(categories, pd.IntervalIndex | pd.PeriodIndex) or _is_mixed(categories)


def storable(values: Any) -> Any:
    """The Series or Index for pyarrow. It is the same one, unless Parquet needs another."""
    dtype = values.dtype
    if has_text_categories(dtype):
        array = values.array.rename_categories(list(map(str, dtype.categories)))
    elif isinstance(dtype, pd.ArrowDtype) and (
        (kind := without_views(dtype.pyarrow_dtype)) != dtype.pyarrow_dtype
    ):
        array = pd.arrays.ArrowExtensionArray(pa.array(values.array).cast(kind))
    else:
        return values
    if isinstance(values, pd.Index):
        return pd.Index(array, name=values.name)
    return pd.Series(array, values.index)


def describe(values: Any, array: Any) -> Entry:
    """`array` is what pyarrow made of `storable(values)`."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _describe_categories(dtype, len(array))
    if isinstance(dtype, pd.ArrowDtype):
        return {"kind": "arrow"}
    if isinstance(dtype, pd.StringDtype):
        return {"kind": "string", "storage": dtype.storage, "nan": dtype.na_value is not pd.NA}
    if pd.api.types.is_object_dtype(dtype):
        return objects.describe(values.to_numpy(), array)
    zone = getattr(dtype, "tz", None)
    if isinstance(zone, datetime.timezone) and (offset := zone.utcoffset(None)):
        # With pandas 2, pyarrow would give a zone of pytz's, which makes another dtype.
        return {"kind": "offset", "seconds": int(offset.total_seconds())}
    if type(zone).__name__ == "tzfile":
        return {"kind": "dateutil"}
    if isinstance(dtype, np.dtype | pd.DatetimeTZDtype):
        return {"kind": "numpy"}
    return {"kind": "extension", "name": str(dtype)}


def _describe_categories(dtype: pd.CategoricalDtype, rows: int) -> Entry:
    categories = dtype.categories
    entry: Entry = {"kind": "category", "ordered": bool(dtype.ordered)}
    if has_text_categories(dtype):
        entry["texts"] = list(map(str, categories))
    elif rows and len(categories) > _MAX_LISTED_TEXTS and categories.inferred_type == "string":
        return entry | {"categories": describe_labels(categories[:0]), "unlisted": True}
    return entry | {"categories": describe_labels(categories)}


def _restore_categories(array: Any, entry: Entry) -> pd.Categorical:
    categories = restore_labels(entry["categories"])
    if entry.get("unlisted"):
        found = array.to_pandas().array
        return found.rename_categories(found.categories.astype(categories.dtype))
    codes = [np.zeros(0, np.int32)]
    keys = pa.array(entry.get("texts", categories))
    for chunk in array.chunks if isinstance(array, pa.ChunkedArray) else [array]:
        if chunk.null_count == len(chunk):
            codes.append(np.full(len(chunk), -1, np.int32))
            continue
        if pa.types.is_dictionary(chunk.type):
            found = pc.index_in(chunk.dictionary.cast(keys.type), keys).take(chunk.indices)
        else:
            found = pc.index_in(chunk.cast(keys.type), keys)
        if found.null_count != chunk.null_count:
            raise ValueError("a value is not among its categories")
        codes.append(np.asarray(found.fill_null(-1)))
    dtype = pd.CategoricalDtype(categories, entry["ordered"])
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype)


def _string_dtype(entry: Entry) -> Any:
    if not entry["nan"]:
        return pd.StringDtype(entry["storage"])
    try:
        return pd.StringDtype(entry["storage"].removesuffix("_numpy"), na_value=np.nan)
    except TypeError:  # pandas 2.2
        return pd.StringDtype("pyarrow_numpy") if entry["storage"] == "pyarrow_numpy" else None


def restore(array: Any, kind: Any, entry: Entry) -> pd.Series:
    """`kind` is the Arrow type that `array` had when it was described."""
    if entry["kind"] == "category":
        return pd.Series(_restore_categories(array, entry), copy=False)
    array = cast(array, kind)
    if entry["kind"] == "object":
        return pd.Series(objects.restore(array, entry), dtype=object, copy=False)
    if entry["kind"] == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(array), copy=False)
    if entry["kind"] == "offset":
        zone = datetime.timezone(datetime.timedelta(seconds=entry["seconds"]))
        return array.to_pandas().dt.tz_convert(zone)
    if entry["kind"] == "dateutil":
        return array.to_pandas().dt.tz_convert(f"dateutil/{kind.tz}")
    if entry["kind"] == "extension" and pa.types.is_floating(kind):
        # pandas 3 would take NaN as missing too.
        return pd.Series(pd.arrays.FloatingArray(np.array(array), np.array(array.is_null())))
    dtype = None
    if entry["kind"] == "string":
        dtype = _string_dtype(entry)
    elif entry["kind"] == "extension":
        dtype = pd.api.types.pandas_dtype(entry["name"])
    if dtype is None:
        return array.to_pandas()
    return pd.Series(dtype.__from_arrow__(array), copy=False)


def as_index(values: pd.Series) -> pd.Index:
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False).rename(None)


def describe_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.bool_ | np.integer | np.str_) else label
    if label is None or isinstance(label, str | int):
        return label
    if isinstance(label, tuple):
        return list(map(describe_label, label))
    is_pandas = isinstance(label, pd.Period | pd.Interval | pd.Timestamp | pd.Timedelta)
    return describe_labels(pd.Index([label], dtype=None if is_pandas else object))


def restore_label(entry: Any) -> Any:
    if isinstance(entry, list):
        return tuple(map(restore_label, entry))
    return restore_labels(entry)[0] if isinstance(entry, dict) else entry


def describe_frequency(index: pd.Index) -> str | None:
    """None also for one that its name does not tell, as with a calendar of holidays."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
        with contextlib.suppress(ValueError):
            if pd.tseries.frequencies.to_offset(index.freqstr) == index.freq:
                return str(index.freqstr)
    return None


def with_frequency(index: pd.Index, frequency: str | None) -> pd.Index:
    """Filtered rows may no longer have it."""
    if frequency:
        with contextlib.suppress(ValueError):
            return type(index)(index, freq=frequency)
    return index


def describe_labels(index: pd.Index) -> Entry:
    """All of an Index but its names, with its values."""
    if isinstance(index, pd.MultiIndex):
        # The names of columns that were dropped are not for the file.
        index = index.remove_unused_levels()
        codes = [each.tolist() for each in index.codes]
        return {"levels": list(map(describe_labels, index.levels)), "codes": codes}
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step]}
    if _is_mixed(index):
        return {"items": list(map(describe_label, index))}
    array = pa.array(storable(index), from_pandas=True)
    table, sink = pa.table({"": array}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd" if len(index) > 1000 else None)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    return {
        "values": base64.b64encode(sink.getvalue()).decode(),
        "dtype": describe(index, array),
        "frequency": describe_frequency(index),
    }


def restore_labels(entry: Entry) -> pd.Index:
    if "levels" in entry:
        return pd.MultiIndex(list(map(restore_labels, entry["levels"])), entry["codes"])
    if "range" in entry:
        return pd.RangeIndex(*entry["range"])
    if "items" in entry:
        items = list(map(restore_label, entry["items"]))
        return pd.Index(items, dtype=object, tupleize_cols=False)
    array = pa.ipc.open_stream(base64.b64decode(entry["values"])).read_all().column(0)
    array.validate(full=True)
    return with_frequency(as_index(restore(array, array.type, entry["dtype"])), entry["frequency"])
