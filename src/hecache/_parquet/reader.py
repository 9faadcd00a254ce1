"""Reading a Parquet file by row groups. With a manifest, only verified bytes are parsed.

Nothing here or in its callers may ask pyarrow for `metadata.row_group(i).column(j)`. If the footer
is malformed, that ends the process, whereas reading the column raises an error.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hecache._base import streams
from hecache._base.disk import StrPath, local_path
from hecache._base.job import Job, threaded_map
from hecache._column import numeric, serial
from hecache._column.numeric import NumericColumn
from hecache._column.tokens import TokenColumn
from hecache._numbers.number_type import NumberType
from hecache._pandas import arrow, arrow_labels
from hecache._pandas.arrow_labels import LabelColumn, LabelType
from hecache._parquet import description, dtypes
from hecache._parquet import filters as parquet_filters
from hecache._parquet import manifest as parquet_manifest
from hecache._parquet import schema as parquet_schema
from hecache._parquet.description import Description
from hecache._parquet.manifest import Manifest, damaged
from hecache._parquet.schema import Encrypted
from hecache.errors import CorruptDataError, Error

# Where a column's envelope has these. docs/formats/index.md specifies it.
_KEY_ID, _LAYOUT_START = slice(12, 28), 44
# The line that describes a column is shorter than this, unless it has huge constants.
_GLANCE_BYTES = 4096


class Glance(NamedTuple):
    key_id: str | None
    has_squares: bool


def is_stripped(kind: Any) -> bool:
    return arrow.is_stripped(kind) or arrow_labels.is_stripped(kind)


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    """Says where an error is, and turns pyarrow's complaints about the bytes into ours."""
    try:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as problem:
            if isinstance(problem, MemoryError) or getattr(problem, "errno", None):
                raise
            raise damaged(f"is damaged ({str(problem).strip()})") from None
    except Error as error:
        raise type(error)(f"{place}: {error}") from None


@contextlib.contextmanager
def _applying_notes() -> Iterator[None]:
    """pandas and pyarrow have errors of every class for a description that they cannot follow."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as problem:
        raise CorruptDataError(
            f"the description of the table is malformed ({type(problem).__name__}: "
            f"{problem!s:.200}); restore the file from a good copy, or if a dtype is from another "
            "package, import that"
        ) from None


class _Cursor(io.RawIOBase):
    """A file for pyarrow, with a position of its own. With `verified` chunks, it has only those."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._size, self._position = descriptor, os.fstat(descriptor).st_size, 0
        self.verified: list[tuple[int, memoryview]] | None = None

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        chunks = self.verified
        if chunks is None:
            start, end = min(self._position, self._size), min(self._position + size, self._size)
            chunks = [(start, parquet_manifest.read_span(self._descriptor, start, end))]
        for start, data in chunks:
            if 0 <= (offset := self._position - start) < len(data):
                self._position += min(size, len(data) - offset)
                return data[offset : offset + size]
        return b""


class _RowGroup:
    """The fields of one row group, each given by its leaf columns. For one thread."""

    def __init__(
        self, descriptor: int, manifest: Manifest | None, metadata: Any, number: int
    ) -> None:
        self._manifest, self.number = manifest, number
        self.size: int = metadata.row_group(number).num_rows
        self._cursor = _Cursor(descriptor)
        self._metadata = metadata

    def _open(self, **options: Any) -> Any:
        options |= {"pre_buffer": False, "page_checksum_verification": True}
        return pq.ParquetFile(self._cursor, metadata=self._metadata, **options)

    @functools.cached_property
    def _file(self) -> Any:
        return self._open()

    def _read(self, file: Any, leaves: list[int]) -> Any:
        if self._manifest:
            self._cursor.verified = [self._manifest.chunk(self.number, leaf) for leaf in leaves]
        return file.reader.read_row_group(self.number, leaves, use_threads=False).column(0)

    def array(self, leaves: list[int]) -> Any:
        array = self._read(self._file, leaves)
        if self._metadata.schema.column(leaves[0]).physical_type == "INT96":
            self._require_near_dates(leaves)
        return dtypes.cast(array, dtypes.without_views(array.type))

    def tokens(self, leaves: list[int]) -> Any:
        """As the dictionary that they are stored as, so that no row's bytes are copied."""
        return self._read(self._open(read_dictionary=leaves), leaves)

    def _require_near_dates(self, leaves: list[int]) -> None:
        """pyarrow reads INT96 as nanoseconds, which wrap around outside these years."""
        times = self._read(self._open(coerce_int96_timestamp_unit="ms"), leaves)
        try:
            if pa.types.is_timestamp(times.type):
                times.cast(pa.timestamp("ns", times.type.tz))
        except pa.ArrowInvalid:
            raise Error(
                "a time that is stored as INT96 lies outside the years 1677 to 2262; write the "
                "file again without use_deprecated_int96_timestamps"
            ) from None

    def encrypted(self, leaves: list[int], plain: NumberType) -> NumericColumn:
        if not self._manifest:
            return arrow.from_arrow(self.array(leaves), plain)
        # Here the rows are just those of the one piece, so no pointer need be decoded.
        for leaf in leaves[1:]:
            self._manifest.chunk(self.number, leaf)
        piece = self._manifest.piece(self.number, leaves[0])
        try:
            return serial.from_bytes(piece)
        except Error:
            raise
        except ValueError as problem:
            raise damaged(f"has a malformed column ({problem})") from None


@dataclass(frozen=True)
class _Batch:
    table: Any
    encrypted: dict[str, Encrypted]


class Reader:
    """The chosen columns and rows of an open file. Several threads may read from it."""

    def __init__(self, opened: BinaryIO, name: str, wanted: Any, filters: Any) -> None:
        self._place = f"file {name!r}"
        self._descriptor = opened.fileno()
        dtypes.register_pandas_types()
        with _blaming(self._place):
            self._manifest = parquet_manifest.load(self._descriptor)
            file = pq.ParquetFile(
                _Cursor(self._descriptor), metadata=self._manifest and self._manifest.metadata
            )
            self.metadata, stored = file.metadata, file.schema_arrow
            fields = [field.with_type(dtypes.without_views(field.type)) for field in stored]
            self.schema = pa.schema(fields, stored.metadata)
            # Another program may have kept the description, and changed the table.
            is_described = self._manifest and description.KEY in (stored.metadata or {})
            with _applying_notes():
                self.described = Description(self.metadata.metadata) if is_described else None
                self._index = parquet_schema.index_fields(self.schema)
            self._leaves: dict[str, list[int]] = {}
            for leaf, path in enumerate(file.reader.column_paths):
                self._leaves.setdefault(path[0], []).append(leaf)
            self.plain = {
                field.name: field.type.to_pandas_dtype()._plain
                for field in self.schema
                if isinstance(field.type, arrow.EncryptedType)
            }
            # Each hidden column and column of tokens, with no rows.
            self.labels: dict[str, LabelColumn] = {
                field.name: field.type.empty()
                for field in self.schema
                if isinstance(field.type, LabelType)
            }
        parquet_schema.require_distinct(self.schema.names)
        self._names = self._chosen(wanted)
        stripped = [] if self._manifest else [f.name for f in fields if is_stripped(f.type)]
        if lost := [name for name in self._names if name in stripped]:
            raise CorruptDataError(
                f"{self._place}: column {lost[0]!r} is encrypted, but another program, such as "
                "DuckDB or Polars, wrote it again without its type; read the original file, and "
                "choose its rows with filters= or with hecache query"
            )
        opaque = [*self.plain, *stripped]
        self._filter = parquet_filters.parse(filters, self.schema, opaque, self.labels)

    def _chosen(self, wanted: Any) -> list[str]:
        known, index = self.schema.names, self._index
        if encrypted := self.plain.keys() & index:
            raise TypeError(f"the index {min(encrypted)!r} is encrypted; use pd.read_parquet")
        if wanted is None:
            return list(known)
        if not pd.api.types.is_list_like(wanted):
            raise TypeError(f"columns must be a list of names, such as [{wanted!r}]")
        fields = self.described.names() if self.described else {}
        names = [fields.get(label) or parquet_filters.field_name(label, known) for label in wanted]
        return list(dict.fromkeys(names + index))

    def __len__(self) -> int:
        """The number of row groups."""
        return int(self.metadata.num_row_groups)

    def _read_column(self, group: _RowGroup, name: str) -> Any:
        """A Column if it is encrypted, and otherwise an Arrow array."""
        with _blaming(f"{self._place}, column {name!r}, row group {group.number}"):
            leaves, plain = self._leaves[name], self.plain.get(name)
            if (like := self.labels.get(name)) is not None:
                read = group.tokens if isinstance(like, TokenColumn) else group.array
                values = arrow_labels.from_arrow(read(leaves), like)
            else:
                values = group.encrypted(leaves, plain) if plain else group.array(leaves)
            if len(values) != group.size:
                raise damaged("has a row group of the wrong length")
            return values

    @property
    def has_manifest(self) -> bool:
        return self._manifest is not None

    def reopened(self, opened: BinaryIO) -> Reader:
        """For the same file, which the caller knows to be unchanged. No footer is parsed again."""
        other = copy.copy(self)
        other._descriptor = opened.fileno()
        other._manifest = self._manifest and replace(self._manifest, descriptor=opened.fileno())
        return other

    def column(self, number: int, name: str) -> Any:
        """One column of one row group, whatever the filters are."""
        group = _RowGroup(self._descriptor, self._manifest, self.metadata, number)
        return self._read_column(group, name)

    def verify(self, number: int, name: str) -> None:
        """Checks clear values or tokens of one row group against the manifest, if there is one."""
        if self._manifest:
            with _blaming(f"{self._place}, column {name!r}, row group {number}"):
                for leaf in self._leaves[name]:
                    self._manifest.chunk(number, leaf)

    def glance(self, number: int, name: str) -> Glance:
        """At one row group of an encrypted column. Damage may show only when it is read."""
        if self._manifest:
            head = self._manifest.start_of_piece(number, self._leaves[name][0], _GLANCE_BYTES)
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                layout = json.loads(head[_LAYOUT_START:].partition(b"\n")[0])
                if layout["values"]["terms"] and "products" not in layout:
                    return Glance(head[_KEY_ID].hex(), "squares" in layout)
        column = self.column(number, name)
        return Glance(column.key_id, column.known_squares() is not None)

    def holds_only_nulls(self, name: str) -> bool:
        """Of a clear column that is not nested. It is read up to the first group with a value."""
        groups = (self.column(number, name) for number in range(len(self)))
        is_flat = not self.schema.field(name).type.num_fields
        return is_flat and all(each.null_count == len(each) for each in groups)

    def _batch(self, size: int, values: dict[str, Any]) -> _Batch:
        encrypted = {n: values[n] for n in self._names if n in self.plain or n in self.labels}
        # The first column is dropped again, and leaves its length to a table with no other.
        arrays = [pa.nulls(size)] + [
            pa.nulls(size) if name in encrypted else values[name] for name in self._names
        ]
        table = pa.Table.from_arrays(arrays, ["", *self._names], metadata=self.schema.metadata)
        return _Batch(table.select(range(1, len(arrays))), encrypted)

    def _empty(self) -> _Batch:
        values = {
            name: numeric.nulls(0, self.plain[name])
            if name in self.plain
            else pa.nulls(0, self.schema.field(name).type)
            for name in self._names
            if name not in self.labels
        }
        return self._batch(0, values | self.labels)

    def _read_group(self, number: int) -> _Batch | None:
        """None if no row passes the filter. Then only the filter's columns are read."""
        group = _RowGroup(self._descriptor, self._manifest, self.metadata, number)
        size, rows, values = group.size, None, {}
        if size and self._filter:
            values = {name: self._read_column(group, name) for name in self._filter.names}
            passed = self._filter.rows(values, size)
            if len(passed) < size:
                size, rows = len(passed), passed
        if not size:
            return None
        for name in self._names:
            whole = values[name] if name in values else self._read_column(group, name)
            if rows is not None and name in self.labels:
                # Arrow's form has only the chosen rows, so the others leave memory.
                kept = arrow_labels.storage(whole.select(rows))
                whole = arrow_labels.from_arrow(kept, self.labels[name])
            elif rows is not None:
                whole = whole.select(rows).compacted() if name in self.plain else whole.take(rows)
            values[name] = whole
        return self._batch(size, values)

    def read(self, groups: Sequence[int]) -> pd.DataFrame:
        """These row groups as one table. With none, just the columns and their dtypes."""
        batches = []
        with Job(f"Reading {self._place}") as job:
            for done, batch in enumerate(threaded_map(self._read_group, groups)):
                job(done / len(groups))
                batches += [batch] if batch else []
        batches = batches or [self._empty()]
        encrypted = {}
        for name in batches[0].encrypted:
            pieces: list[Any] = [each.encrypted[name] for each in batches]
            with _blaming(f"{self._place}, column {name!r}"):
                encrypted[name] = pieces[0].followed_by(pieces[1:])
        table = pa.Table.from_batches(
            [part for each in batches for part in each.table.to_batches()], batches[0].table.schema
        )
        return self._frame(table, encrypted)

    def _frame(self, table: Any, encrypted: dict[str, Encrypted]) -> pd.DataFrame:
        if not self.described:
            return parquet_schema.join(table, encrypted, None)
        with _blaming(self._place), _applying_notes():
            return parquet_schema.join(table, encrypted, self.described)

    def batches(self) -> Iterator[pd.DataFrame]:
        """A table for each row group that has a chosen row. A RangeIndex starts anew in each."""
        for batch in threaded_map(self._read_group, range(len(self))):
            if batch:
                yield self._frame(batch.table, batch.encrypted)


@contextlib.contextmanager
def open_reader(path: Any, columns: Any = None, filters: Any = None) -> Iterator[Reader]:
    if streams.is_file(path):
        with streams.scratch(path) as copied:
            yield Reader(copied, streams.name_of(path), columns, filters)
        return
    target = local_path(path)
    if target.is_dir():
        raise IsADirectoryError(
            f"{str(target)!r} is a folder; use he.dask.read_parquet, or read each file and use "
            "pd.concat"
        )
    with target.open("rb") as file:
        yield Reader(file, str(target), columns, filters)


def read_parquet(
    path: StrPath | BinaryIO, *, columns: Any = None, filters: Any = None
) -> pd.DataFrame:
    """Read a table that `.he.to_parquet`, or pandas' own `to_parquet`, wrote. It needs no key.

    Args:
        path: A local file, or a binary file object, which is read to its end.
        columns: The names of the columns to read; by default, all.
        filters: Conditions on clear columns, as for `pd.read_parquet`: [("age", ">", 35)], a list
            of such lists of which one must hold, or a pyarrow expression. In lists, a column of
            tokens can be compared with `key.token`, by "==", "!=", "in" and "not in".

    Raises:
        CorruptDataError: The file is truncated, a part that was read is damaged, or another
            program wrote an encrypted column again without its type.
        Error: The file is from a newer release.
        WrongKeyError: A column holds values under more than one key.
    """
    with open_reader(path, columns, filters) as reader:
        return reader.read(range(len(reader)))
