"""What a file says of its table, so that the dtypes, the index and the labels come back unchanged.

pandas' own metadata is written too, for other readers, but it loses some of each.
docs/formats/parquet-description.md specifies ours.
"""

from __future__ import annotations

import base64
import contextlib
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hecache._parquet import dtypes, objects
from hecache._parquet.dtypes import Entry
from hecache.errors import Error

KEY = b"hecache"
_VERSION = 1
# Parquet's readers refuse a footer with a string of 100 MB, and the schema is stored in base 64.
_MAX_BYTES = 2**26
_TRIAL_ROWS = 16
PROBLEMS = (pa.ArrowException, TypeError, ValueError, OverflowError, NotImplementedError, OSError)


@contextlib.contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except PROBLEMS as problem:
        raise TypeError(
            f"Parquet cannot hold {what} unchanged ({problem}); convert the values to one plain "
            "type, as with .astype(str), or use to_pickle"
        ) from None


def _is_plain(kind: Any) -> bool:
    """Whether Parquet is known to keep every value of this type."""
    if pa.types.is_timestamp(kind):
        return bool(kind.unit != "s" and kind.tz in (None, "UTC"))
    if pa.types.is_decimal128(kind):
        return bool(0 <= kind.scale <= kind.precision)
    texts = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()
    others = pa.float32(), pa.float64(), pa.bool_(), pa.date32(), pa.null()
    return pa.types.is_integer(kind) or kind in texts or kind in others


def _try_out(array: Any, entry: Entry) -> None:
    """Write and read a few rows, with a null if there is one. Raises unless they are unchanged."""
    null = int(np.asarray(array.is_null()).argmax()) if array.null_count else 0
    chunks = array[:_TRIAL_ROWS].chunks + array[null : null + 1].chunks
    sample, sink = pa.chunked_array(chunks, array.type), pa.BufferOutputStream()
    pq.write_table(pa.table({"values": sample}), sink)
    stored = pq.ParquetFile(pa.BufferReader(sink.getvalue())).read(use_threads=False).column(0)
    before, after = (dtypes.restore(each, array.type, entry) for each in (sample, stored))
    if entry["kind"] != "category":
        # Seconds become milliseconds, which may overflow.
        dtypes.cast(array, stored.type)
    if entry["kind"] == "arrow" and not pa.types.is_temporal(array.type):
        # To Arrow, NaN is unequal to itself, and a dictionary to one in another order.
        is_same = objects.same(sample.to_pylist(), pa.array(after.array).to_pylist())
    else:
        is_same = entry["kind"] == "object" or before.equals(after)
    if not is_same:
        raise ValueError(f"its type {array.type} would come back with other values")


def _describe_field(values: Any, array: Any) -> Entry:
    entry = dtypes.describe(values, array)
    if not _is_plain(array.type) and not entry.get("unlisted"):
        _try_out(array, entry)
    elif entry["kind"] == "extension":
        dtypes.restore(array[:0], array.type, entry)
    return entry


def _describe_names(index: pd.Index) -> list[Any]:
    return list(map(dtypes.describe_label, index.names))


def distinct_levels(index: pd.Index) -> list[pd.Index]:
    return list(index.levels) if isinstance(index, pd.MultiIndex) else [index]


def levels_of(index: pd.Index) -> list[pd.Index]:
    """By position, which `get_level_values` takes a number for only if no level has it as name."""
    unnamed = index.set_names([None] * index.nlevels)
    return [unnamed.get_level_values(at) for at in range(index.nlevels)]


def describe(
    frame: pd.DataFrame, index: pd.Index | None, table: Any, skip: Collection[int]
) -> bytes:
    """`table` is what pyarrow made of the frame, with `index` in the place of the frame's own."""
    fields: list[Entry | None] = []
    for at, (label, series) in enumerate(frame.items()):
        with refusing(f"column {label!r}"):
            fields.append(None if at in skip else _describe_field(series, table.column(at)))
    with refusing("the labels of the columns"):
        columns = {"labels": dtypes.describe_labels(frame.columns)}
        if not objects.same(list(dtypes.restore_labels(columns["labels"])), list(frame.columns)):
            raise ValueError("they would come back as other values")
        described = {
            "version": _VERSION,
            "columns": columns | {"names": _describe_names(frame.columns)},
        }
    if index is not None:
        with refusing("the index"):
            own: Entry = {"names": _describe_names(index)}
            if table.num_columns == len(fields):
                own["range"] = [index.start, index.stop, index.step]
            else:
                arrays = table.columns[len(fields) :]
                # Only of objects does the entry depend on more than the dtype.
                has_objects = any(level.dtype == object for level in distinct_levels(index))
                levels = zip(levels_of(index if has_objects else index[:0]), arrays, strict=True)
                fields += [
                    None if at in skip else _describe_field(level, array)
                    for at, (level, array) in enumerate(levels, len(fields))
                ]
                own["frequencies"] = list(map(dtypes.describe_frequency, distinct_levels(index)))
            if isinstance(index, pd.MultiIndex):
                own["levels"] = [
                    str(level.dtype) if isinstance(level.dtype, np.dtype) else None
                    for level in frame.index.levels
                ]
        described["index"] = own
    encoded = json.dumps(described | {"fields": fields}).encode()
    if len(encoded) > _MAX_BYTES:
        raise TypeError(
            f"the categories and labels take {len(encoded) >> 20} MiB, and a file holds "
            f"{_MAX_BYTES >> 20}; give the columns with the most categories a plain dtype"
        )
    return encoded


def categories(schema: Any) -> list[Entry]:
    """The entries that hold only for the rows that were described."""
    described = (schema.metadata or {}).get(KEY)
    fields = json.loads(described)["fields"] if described else []
    return [entry for entry in fields if entry and entry["kind"] == "category"]


class Description:
    """That of an open file, from the keys and values in its footer."""

    def __init__(self, metadata: Mapping[bytes, bytes]) -> None:
        described = json.loads(metadata[KEY])
        if described["version"] > _VERSION:
            raise Error(
                f"the table is described in version {described['version']}, which is newer than "
                f"the version {_VERSION} that this release reads; upgrade hecache"
            )
        # The types as they were before Parquet changed any.
        self._schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
        names = self._schema.names
        self._fields = dict(zip(names, described["fields"], strict=True))
        self._labels = _named(
            dtypes.restore_labels(described["columns"]["labels"]), described["columns"]
        )
        self._positions = {name: at for at, name in enumerate(names[: len(self._labels)])}
        self._index, self._levels = described.get("index"), names[len(self._labels) :]

    def written(self, name: str) -> tuple[Any, Entry]:
        """The Arrow type that a clear field had before Parquet changed it, and its entry."""
        return self._schema.field(name).type, self._fields[name]

    def _restore(self, table: Any, name: str) -> pd.Series:
        return dtypes.restore(table[name], self._schema.field(name).type, self._fields[name])

    def _restore_index(self, table: Any, encrypted: Mapping[str, Any]) -> pd.Index:
        if self._index is None:
            return pd.RangeIndex(len(table))
        if "range" in self._index:
            whole = pd.RangeIndex(*self._index["range"])
            if len(whole) != len(table):
                return pd.RangeIndex(len(table))
            return _named(whole, self._index)
        values = [
            dtypes.as_index(encrypted[name] if name in encrypted else self._restore(table, name))
            for name in self._levels
        ]
        frequencies = self._index["frequencies"]
        if "levels" not in self._index:
            return _named(dtypes.with_frequency(values[0], frequencies[0]), self._index)
        index = pd.MultiIndex.from_arrays(values)
        levels = [
            dtypes.with_frequency(level.astype(dtype or each.dtype), frequency)
            for level, each, dtype, frequency in zip(
                index.levels, values, self._index["levels"], frequencies, strict=True
            )
        ]
        return _named(index.set_levels(levels, verify_integrity=False), self._index)

    def names(self) -> dict[Any, str]:
        """The field of each label. Equal labels, such as 1 and 1.0, may differ as text."""
        return dict(zip(self._labels, self._positions, strict=True))

    def frame(self, table: Any, encrypted: Mapping[str, Any]) -> pd.DataFrame:
        """Of some of the file's rows and columns. `encrypted` has pandas' arrays, by name."""
        names = [name for name in table.schema.names if name in self._positions]
        # pyarrow joins NumPy's columns into blocks, as pandas likes them. The rest follow.
        joined = {
            name: dtypes.cast(table[name], self._schema.field(name).type)
            for name in names
            if name not in encrypted and self._fields[name]["kind"] == "numpy"
        }
        nulls = pa.nulls(len(table))
        frame = pa.table({name: joined.get(name, nulls) for name in names}).to_pandas(
            types_mapper={pa.null(): pd.ArrowDtype(pa.null())}.get
        )
        if not names:
            frame = pd.DataFrame(index=pd.RangeIndex(len(table)))
        for at, name in enumerate(names):
            if name not in joined:
                frame.isetitem(
                    at, encrypted[name] if name in encrypted else self._restore(table, name)
                )
        chosen = [self._positions[name] for name in names]
        is_whole = chosen == list(range(len(self._labels)))
        frame.columns = self._labels.copy() if is_whole else self._labels.take(chosen)
        frame.index = self._restore_index(table, encrypted)
        return frame


def _named(index: pd.Index, entry: Entry) -> pd.Index:
    return index.set_names(list(map(dtypes.restore_label, entry["names"])))
