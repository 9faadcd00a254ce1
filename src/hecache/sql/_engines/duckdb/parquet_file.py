"""One Parquet file of a table: its columns, and the means to notice that it has changed."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job
from hecache._column import tokens
from hecache._column.tokens import TokenColumn
from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices
from hecache._parquet import dtypes
from hecache._parquet.reader import Reader
from hecache.errors import CorruptDataError, Error, WrongKeyError
from hecache.sql._engines.duckdb import clear_types
from hecache.sql._engines.duckdb.source import require_usable
from hecache.sql._types import ClearType

# DuckDB takes these for a pattern or a separator, and cannot take bytes that are not UTF-8.
_UNSAFE = re.compile(r"[*?\[\\\ud800-\udfff]")


def _stamp(info: os.stat_result) -> tuple[int, ...]:
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


class ParquetFile:
    """It is open only while it is read, since a process may not open all of a folder at once."""

    def __init__(self, path: Path, cleanup: contextlib.ExitStack) -> None:
        self._path = path.resolve()
        self.place = f"file {str(path)!r}"
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError(f"{str(path)!r} is not a regular file; give a Parquet file")
        # What DuckDB opens.
        self.address = str(self._path)
        if _UNSAFE.search(self.address):
            self.address = f"/dev/fd/{cleanup.enter_context(self._path.open('rb')).fileno()}"
        with open(self.address, "rb") as file:
            self._stamp = _stamp(os.fstat(file.fileno()))
            self._reader = reader = Reader(file, str(path), None, None)
        self.encrypted = reader.plain
        self.sizes: list[int] = [reader.metadata.row_group(n).num_rows for n in range(len(reader))]
        self.rows = sum(self.sizes)
        self.fields: list[str] = reader.schema.names

        if not self.fields:
            raise ValueError(f"{self.place} has no columns; leave it out")
        # DuckDB reads these old timestamps as microseconds.
        leaves = [] if reader.has_manifest else reader.metadata.schema
        self._int96 = {leaf.path for leaf in leaves if leaf.physical_type == "INT96"}

        described = reader.schema.pandas_metadata or {}
        self._entries = {entry.get("field_name"): entry for entry in described.get("columns", [])}
        # The field of each column, or the values of an index that is only described.
        self.columns: dict[str, str | range] = {}
        found = self._columns(described.get("index_columns", []))
        require_usable((name for name, _ in found), self.place)
        self.columns.update(found)
        # By the names of the columns, which for an index may not be those of the fields.
        self.labels = {name: reader.labels[at] for name, at in found if at in reader.labels}

    def _columns(self, index: list[Any]) -> list[tuple[str, str | range]]:
        """A named index comes first, unless a column has its name, as after `drop=False`."""
        fields = self.fields
        columns = [name for name in fields if name not in index]
        levels: list[tuple[Any, str | range]] = []
        for level in index:
            if isinstance(level, dict):
                values = range(level["start"], level["stop"], level["step"])
                levels += [(level["name"], values)] if len(values) == self.rows else []
            elif level in fields:
                levels.append((self._entries.get(level, {}).get("name"), level))
        named = [(str(name), at) for name, at in levels if name is not None]
        return [each for each in named if each[0] not in columns] + [(n, n) for n in columns]

    def require_unchanged(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if _stamp(self._path.stat()) == self._stamp:
                return
        raise Error(f"{self.place} was changed while the query ran; run the query again") from None

    @contextlib.contextmanager
    def opened(self) -> Iterator[Reader]:
        try:
            with self._path.open("rb") as file:
                yield self._reader.reopened(file)
        finally:
            self.require_unchanged()

    def protection(self, name: str) -> str:
        if name not in self.labels:
            return "encrypted" if name in self.encrypted else "clear"
        domain = getattr(self.labels[name], "domain", None)
        return "hidden" if domain is None else f"tokenized in the domain {domain!r}"

    def position(self, field: str) -> int:
        return int(self._reader.schema.get_field_index(field))

    def arrow_type(self, name: str) -> Any:
        field = self.columns[name]
        if isinstance(field, range):
            return pa.int64()
        kind = self._reader.schema.field(field).type
        if kind == pa.int64() and self._reader.described:
            # Categories of durations come back from Parquet as bare counts.
            kind = clear_types.values_type(self._reader.described.written(field)[0])
        return kind

    def holds_only_nulls(self, name: str) -> bool:
        field = self.columns[name]
        if isinstance(field, range):
            return False
        with self.opened() as reader:
            return reader.holds_only_nulls(field)

    def categories(self, name: str) -> pd.CategoricalDtype | None:
        """Of a categorical column, as its rows spell them. They are None if they are not listed."""
        field = self.columns[name]
        if isinstance(field, range):
            return None
        if self._reader.described:
            _, entry = self._reader.described.written(field)
            if entry["kind"] != "category":
                return None
            if not entry.get("unlisted"):
                listed = entry.get("texts") or dtypes.restore_labels(entry["categories"])
                return pd.CategoricalDtype(listed, entry["ordered"])
        if not pa.types.is_dictionary(kind := self.arrow_type(name)):
            return None
        if not kind.ordered or not self.rows:
            return pd.CategoricalDtype(None, kind.ordered)
        # Each row group has the whole dictionary, in its order.
        with self.opened() as reader:
            first = reader.column(next(n for n, size in enumerate(self.sizes) if size), field)
        return pd.CategoricalDtype(first.unify_dictionaries().chunk(0).dictionary.to_pylist(), True)

    def clear_type(self, name: str) -> ClearType | None:
        field, kind = self.columns[name], self.arrow_type(name)
        if self._reader.described and isinstance(field, str):
            kind, ours = self._reader.described.written(field)
            if ours["kind"] == "arrow":
                return clear_types.describe(kind, str(pd.ArrowDtype(kind)), self.categories(name))
        entry, dtype = self._entries.get(field, {}), clear_types.default_dtype(kind)
        # For categories, pandas records the dtype of their codes.
        if entry.get("pandas_type", "categorical") != "categorical":
            dtype = str(entry.get("numpy_type", dtype))
        return clear_types.describe(kind, dtype, self.categories(name))

    def verify(self, group: int, names: list[str], key: SecretKey | None) -> None:
        """Checks clear columns and tokens of one row group, before DuckDB reads them."""
        with self.opened() as reader:
            for name in names:
                if isinstance(field := self.columns[name], range):
                    continue
                if name in self.labels and not reader.has_manifest:
                    self._require_authentic(name, reader.column(group, field), key)
                elif (
                    clear_types.may_lose_nanoseconds(self.arrow_type(name)) or field in self._int96
                ):
                    place = f"{self.place}, column {name!r},"
                    clear_types.require_microseconds(reader.column(group, field), place)
                else:
                    reader.verify(group, field)

    def _require_authentic(self, name: str, column: TokenColumn, key: SecretKey | None) -> None:
        """A damaged token would match no other. With no checksum, only the key can tell."""
        if key is None or key.id != column.key_id:
            return
        try:
            with Job("Checking tokens", threads=1) as job:
                tokens.reveal(column, key._key, job)
        except CorruptDataError as error:
            raise CorruptDataError(f"{self.place}, column {name!r}: {error}") from None

    def find_damage(self, names: list[str]) -> None:
        """Without checksums, damage shows only when the values are decoded."""
        fields = [field for name in names if isinstance(field := self.columns[name], str)]
        with self.opened() as reader:
            for group in range(0 if reader.has_manifest else len(reader)):
                for field in fields:
                    reader.column(group, field)


class RowGroups:
    """The row groups of a table's files, without the empty ones, numbered from 0."""

    def __init__(self, files: Sequence[ParquetFile]) -> None:
        # The file of each, and its number there.
        self.places = [(file, n) for file in files for n, size in enumerate(file.sizes) if size]
        # The first row of each, and then the number of rows.
        self.starts = np.cumsum([0, *(file.sizes[n] for file, n in self.places)])

    def of(self, rows: Indices) -> Indices:
        return np.searchsorted(self.starts, rows, "right") - 1

    def load(self, name: str, at: int) -> Any:
        file, number = self.places[at]
        with file.opened() as reader:
            return reader.column(number, str(file.columns[name]))


def two_keys(name: str, *found: tuple[str | None, ParquetFile]) -> WrongKeyError:
    both = " and ".join(f"under key {key_id:.8} in {file.place}" for key_id, file in found)
    return WrongKeyError(
        f"column {name!r} is {both}; encrypt them all under one key, or query them apart"
    )
