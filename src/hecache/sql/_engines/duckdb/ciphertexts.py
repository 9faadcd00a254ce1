"""Encrypted columns whose pointer is the number of the row."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hecache._base.job import threaded_map
from hecache._column import arithmetic, numeric
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._numbers.integers import Indices, Mask
from hecache._parquet.reader import Glance
from hecache.sql._engines.duckdb.parquet_file import ParquetFile, RowGroups, two_keys
from hecache.sql._engines.duckdb.source import POINTER
from hecache.sql._plan.engine import Batch, Ciphertexts


class _Numbered(Ciphertexts):
    pointer = (POINTER,)
    shows_nulls = False

    def sample(self) -> NumericColumn:
        """Some rows, which are the same for each column of a table."""
        raise NotImplementedError

    @functools.cached_property
    def _products(self) -> dict[Ciphertexts, Ciphertexts | None]:
        return {}

    def times(self, other: Ciphertexts) -> Ciphertexts | None:
        assert isinstance(other, _Numbered)
        if other not in self._products:
            try:
                self._products[other] = _Product(self, other)
            except TypeError:
                self._products[other] = None
        return self._products[other]

    def _covering(self, rows: Indices, *, ascending: bool) -> tuple[NumericColumn, Indices | int]:
        """A column that holds these rows, and by how much their numbers are lower in it."""
        raise NotImplementedError

    def take(self, pointer: Batch, *, squares: bool) -> NumericColumn:
        array = pa.array(pointer[0].array, pa.int64())
        if array.null_count == len(array):
            return numeric.nulls(len(array), self.type)
        missing: Mask | None = np.asarray(array.is_null()) if array.null_count else None
        rows = np.asarray(array.drop_null() if array.null_count else array)
        rising = bool((rows[1:] > rows[:-1]).all())
        column, shift = self._covering(rows, ascending=rising)
        if not squares:
            column = replace(column, squares=None)
        if missing is not None:
            positions = np.full(len(array), -1)
            positions[~missing] = rows - shift
            return column.select_or_null(positions)
        if rising and isinstance(shift, int) and rows[-1] - rows[0] == len(rows) - 1:
            return column.select(slice(int(rows[0]) - shift, int(rows[-1]) - shift + 1))
        return column.select(rows - shift)


class _Product(_Numbered):
    """A sample shows that it is stored. Each row's pairing is checked when that row is taken."""

    has_squares = False

    def __init__(self, a: _Numbered, b: _Numbered) -> None:
        self._factors, self._sample = (a, b), arithmetic.multiply(a.sample(), b.sample())
        self.name, self.type = f"{a.name} * {b.name}", self._sample.type

    def sample(self) -> NumericColumn:
        return self._sample

    def take(self, pointer: Batch, *, squares: bool) -> NumericColumn:
        return arithmetic.multiply(*(each.take(pointer, squares=True) for each in self._factors))


class InMemory(_Numbered):
    def __init__(self, name: str, column: NumericColumn) -> None:
        self.name, self.type, self._column = name, column.type, column
        self.has_squares = column.known_squares() is not None

    def sample(self) -> NumericColumn:
        return self._column

    def _covering(self, rows: Indices, *, ascending: bool) -> tuple[NumericColumn, Indices | int]:
        return self._column, 0


class InFiles(_Numbered):
    """Holds the row groups of the last call, and those that one statement has needed twice.

    So a scan keeps few of them, and the build side of a join reads each at most twice.
    """

    def __init__(self, name: str, files: Sequence[ParquetFile]) -> None:
        self.name = name
        typed = [file for file in files if file.rows] or files
        self.type = number_type.common(file.encrypted[name] for file in typed)
        self._groups = RowGroups(files)
        self._held: dict[int, NumericColumn] = {}
        self._loaded: set[int] = set()
        self._kept: set[int] = set()
        self._joined: tuple[list[int], NumericColumn] | None = None
        self._glances: list[Glance] | None = None
        self._key: tuple[str, ParquetFile] | None = None

    @functools.cached_property
    def has_squares(self) -> bool:  # type: ignore[override]
        return all(each.has_squares for each in self.survey())

    def sample(self) -> NumericColumn:
        return self._join([0]) if self._groups.places else numeric.nulls(0, self.type)

    def survey(self) -> list[Glance]:
        """Glances at each file, so that a second key is refused before a scan has reached it."""
        if self._glances is None:
            firsts = {file: at for at, (file, _) in reversed(list(enumerate(self._groups.places)))}
            glances = {at: self._glance(at) for at in sorted(firsts.values())}
            keys = {each.key_id: at for at, each in reversed(glances.items()) if each.key_id}
            # Reading them tells damage from another key.
            for at in sorted(keys.values()) if len(keys) > 1 else ():
                self._note_key(at, self._load(at))
            self._glances = list(glances.values())
        return self._glances

    def start_statement(self) -> None:
        self._loaded = set()

    def _glance(self, at: int) -> Glance:
        file, number = self._groups.places[at]
        with file.opened() as reader:
            return reader.glance(number, self.name)

    def _load(self, at: int) -> NumericColumn:
        column: NumericColumn = self._groups.load(self.name, at)
        return column

    def _note_key(self, at: int, column: NumericColumn) -> None:
        if column.key_id is None:
            return
        file, _ = self._groups.places[at]
        self._key = self._key or (column.key_id, file)
        if self._key[0] != column.key_id:
            raise two_keys(self.name, self._key, (column.key_id, file))

    def _touched(self, rows: Indices, *, ascending: bool) -> list[int]:
        if ascending:
            return np.flatnonzero(np.diff(np.searchsorted(rows, self._groups.starts))).tolist()
        first, last = self._groups.of(np.array([rows.min(), rows.max()])).tolist()
        # Finding the group of every row is slow, and pointless if nothing lies unread between.
        if all(at in self._held for at in range(first + 1, last)):
            return list(range(first, last + 1))
        return np.flatnonzero(np.bincount(self._groups.of(rows))).tolist()

    def _join(self, touched: list[int]) -> NumericColumn:
        if self._joined and self._joined[0] == touched:
            return self._joined[1]
        self._joined = None
        wanted = self._kept.union(touched)
        self._held = {at: column for at, column in self._held.items() if at in wanted}
        lacking = [at for at in touched if at not in self._held]
        for at, column in zip(lacking, threaded_map(self._load, lacking), strict=True):
            self._note_key(at, column)
            self._held[at] = column
            (self._kept if at in self._loaded else self._loaded).add(at)
        # Whole row groups are joined block by block, with no pass over their rows.
        joined = replace(numeric.concatenate([self._held[at] for at in touched]), type=self.type)
        self._joined = touched, joined
        return joined

    def _covering(self, rows: Indices, *, ascending: bool) -> tuple[NumericColumn, Indices | int]:
        touched = self._touched(rows, ascending=ascending)
        column = self._join(touched)
        if touched[-1] - touched[0] == len(touched) - 1:
            return column, int(self._groups.starts[touched[0]])
        skipped = np.diff(self._groups.starts)
        skipped[touched] = 0
        return column, np.cumsum(skipped)[self._groups.of(rows)]
