"""Parquet files as one table, which DuckDB scans in place."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from hecache._base.disk import StrPath, local_path
from hecache._base.job import threaded_map
from hecache._keys.keys import SecretKey
from hecache._parquet import folder
from hecache.sql._engines.duckdb import clear_types, labels, text_columns
from hecache.sql._engines.duckdb.ciphertexts import InFiles
from hecache.sql._engines.duckdb.connection import literal, quoted
from hecache.sql._engines.duckdb.parquet_file import ParquetFile
from hecache.sql._engines.duckdb.source import POINTER, Source
from hecache.sql._engines.duckdb.text_columns import Reading
from hecache.sql._plan.engine import Ciphertexts, Table
from hecache.sql._plan.labels import Labels
from hecache.sql._types import ClearType

# Parquet has no durations, so they are stored as counts of their unit.
_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def _by_file(numbers: Iterable[int]) -> str:
    """An expression that has one of these numbers for each file of a scan."""
    listed = list(map(str, numbers))
    if len(set(listed)) == 1:
        return f"({listed[0]})"
    return f"([{', '.join(listed)}]::BIGINT[])[file_index::BIGINT + 1]"


def _union(scans: Sequence[str]) -> str:
    """In halves, since DuckDB limits the depth of a statement."""
    if len(scans) == 1:
        return scans[0]
    half = len(scans) // 2
    return f"({_union(scans[:half])}) UNION ALL ({_union(scans[half:])})"


def _files(path: StrPath) -> list[Path]:
    target = local_path(path)
    if part := next((each for each in target.glob("*=*") if each.is_dir()), None):
        raise ValueError(
            f"folder {str(target)!r} is partitioned, as by {part.name!r}, and its files lack that "
            "column; read it with pd.read_parquet, and query the DataFrame"
        )
    return folder.files(target)


def _require_alike(first: ParquetFile, other: ParquetFile) -> None:
    for one, another in (first, other), (other, first):
        if lacking := [name for name in one.columns if name not in another.columns]:
            raise ValueError(
                f"column {lacking[0]!r} is in {one.place} and not in {another.place}; give the "
                "files of a table the same columns, or query them as separate tables"
            )
        for name in (*one.encrypted, *one.labels):
            if (here := one.protection(name)) != (there := another.protection(name)):
                raise TypeError(
                    f"column {name!r} is {here} in {one.place} and {there} in {another.place}; "
                    "encrypt it alike in all the files, or query them as separate tables"
                )


class _ClearColumn:
    """One type for a column whose files may differ."""

    def __init__(self, name: str, files: Sequence[ParquetFile]) -> None:
        self._name = name
        self._typed = typed = list(files)
        if len({file.arrow_type(name) for file in files}) > 1:
            # A file with no value in the column has whatever type pandas fell back on.
            self._typed = typed = [f for f in files if not f.holds_only_nulls(name)] or typed[:1]
        self._blank = set(files).difference(typed)
        examples: dict[Any, ParquetFile] = {}
        for file in typed:
            examples.setdefault(file.arrow_type(name), file)
        common = clear_types.common_type(list(examples))
        if common is None:
            pairs = itertools.combinations(examples, 2)
            one, other = next(pair for pair in pairs if not clear_types.common_type(pair))
            raise TypeError(
                f"column {name!r} holds {one} in {examples[one].place} and {other} in "
                f"{examples[other].place}; give it one type, or query the files as separate tables"
            )
        self._common, self._cast = common
        self.reading: Reading | None = None
        self.kind = self._kind([file.clear_type(name) for file in typed])

    def _kind(self, kinds: list[ClearType | None]) -> ClearType | None:
        first = kinds[0]
        if all(kind == first for kind in kinds):
            return first
        known = [kind for kind in kinds if kind and kind.dtype == "category"]
        if len(known) == len(kinds) and first and not any(kind.ordered for kind in known):
            every = [each for kind in known for each in kind.categories or []]
            return first._replace(categories=list(dict.fromkeys(every)) or None)
        if ordered := [kind for kind in known if kind.has_own_order]:
            return self._widest_order(ordered, kinds)
        return clear_types.describe(self._common, clear_types.default_dtype(self._common), None)

    def _widest_order(self, ordered: list[ClearType], kinds: list[ClearType | None]) -> ClearType:
        """The categories of one file, if they hold those of every other in the same order."""
        widest = max(ordered, key=lambda kind: len(kind.categories or []))
        for file, kind in zip(self._typed, kinds, strict=True):
            rest = iter(widest.categories or [])
            if not (kind and kind.ordered and all(each in rest for each in kind.categories or [])):
                raise TypeError(
                    f"column {self._name!r} has ordered categories in "
                    f"{self._typed[kinds.index(widest)].place}, and no such order in {file.place}; "
                    "give it one dtype in all the files"
                )
        return widest

    def require_readable(self) -> None:
        for file in self._typed:
            place = f"{file.place}, column {self._name!r},"
            clear_types.require_exact(file.arrow_type(self._name), place)
            if self.kind and self.kind.ordered:
                clear_types.require_order_kept(file.categories(self._name), place)

    def batches(self) -> Iterator[Any]:
        for file in self._typed:
            for number in range(len(file.sizes)):
                with file.opened() as reader:
                    array = reader.column(number, str(file.columns[self._name]))
                yield array

    def form(self, file: ParquetFile) -> Any:
        """Files in which this is equal have one expression."""
        field = file.columns[self._name]
        where = None if isinstance(field, range) else file.position(field)
        return where, file.arrow_type(self._name), file in self._blank

    def expression(self, files: Sequence[ParquetFile]) -> str:
        where, kind, is_blank = self.form(files[0])
        value = "NULL" if is_blank else f"c{where}"
        if where is None:
            ranges: list[Any] = [file.columns[self._name] for file in files]
            starts, steps = (_by_file(getattr(r, end) for r in ranges) for end in ("start", "step"))
            value = f"{starts} + {steps} * file_row_number"
        elif pa.types.is_duration(kind) and not is_blank:
            value = f"to_microseconds({value} {_MICROSECONDS[kind.unit]})"
        elif pa.types.is_null(self._common):
            # pandas leaves no type to objects that are all missing, and most objects are text.
            value = "NULL::VARCHAR"
        elif pa.types.is_float16(kind):
            value = f"CAST({value} AS DOUBLE)"
        if self.reading:
            return text_columns.expression(f"CAST({value} AS VARCHAR)", self.reading)
        return f"CAST({value} AS {self._cast})" if self._cast else value


class _TokenColumn:
    """To DuckDB, tokens are a column of bytes."""

    def __init__(self, name: str) -> None:
        self._name = name

    def form(self, file: ParquetFile) -> Any:
        return file.position(str(file.columns[self._name]))

    def expression(self, files: Sequence[ParquetFile]) -> str:
        return f"c{self.form(files[0])}"


class Files(Source):
    def __init__(
        self,
        name: str,
        paths: Sequence[StrPath],
        cleanup: contextlib.ExitStack,
        key: SecretKey | None,
    ) -> None:
        if not paths:
            raise ValueError(f"table {name!r} is an empty list; give at least one file")
        found = [ParquetFile(each, cleanup) for path in paths for each in _files(path)]
        for file in found[1:]:
            _require_alike(found[0], file)
        # A file with no rows may not know the types of its objects.
        self._files = files = [file for file in found if file.rows] or found[:1]
        self._key = key
        self._used: list[str] = []
        self._clear: dict[str, _ClearColumn] = {}
        self._encrypted: dict[str, InFiles] = {}
        columns: dict[str, Ciphertexts | Labels | ClearType | None] = {}
        for column in files[0].columns:
            if column in files[0].encrypted:
                columns[column] = self._encrypted[column] = InFiles(column, files)
            elif column in files[0].labels:
                columns[column] = labels.in_files(column, files)
            else:
                self._clear[column] = _ClearColumn(column, files)
                columns[column] = self._clear[column].kind
        self.table = Table(name, columns)

    def batches(self, name: str) -> Iterator[Any]:
        """The values of a column of text, as Arrow arrays."""
        return self._clear[name].batches()

    def read_as(self, name: str, reading: Reading) -> None:
        """Gives a column of text the type that its values stand for."""
        self._clear[name].reading = reading
        kind = clear_types.describe(reading.kind, clear_types.default_dtype(reading.kind), None)
        self.table = Table(self.table.name, {**self.table.columns, name: kind})

    def paths(self) -> list[str]:
        return [file.address for file in self._files]

    def attach(self, connection: duckdb.DuckDBPyConnection, used: Collection[str]) -> None:
        clear: dict[str, _ClearColumn | _TokenColumn] = {}
        for name in (each for each in self.table.columns if each in used):
            if name in self._clear:
                self._clear[name].require_readable()
                clear[name] = self._clear[name]
            elif isinstance(self.table.columns[name], labels.Tokens):
                clear[name] = _TokenColumn(name)
        self._used = list(clear)
        for name in self._encrypted.keys() & used:
            self._encrypted[name].survey()
        groups = [(file, n) for file in self._files for n in range(len(file.sizes)) if clear]
        for _ in threaded_map(lambda each: each[0].verify(each[1], self._used, self._key), groups):
            pass

        def layout(file: ParquetFile) -> Any:
            return file.fields, [column.form(file) for column in clear.values()]

        scans, start = [], 0
        for _, run in itertools.groupby(self._files, layout):
            files = list(run)
            *starts, start = itertools.accumulate((file.rows for file in files), initial=start)
            values = [f"{each.expression(files)} AS {quoted(name)}" for name, each in clear.items()]
            shift = f" + {_by_file(starts)}" if any(starts) else ""
            # Columns are renamed by position, so that none of the user's hides file_row_number.
            scans.append(
                f"SELECT {', '.join([*values, f'file_row_number{shift} AS {POINTER}'])} "
                f"FROM read_parquet([{', '.join(literal(file.address) for file in files)}], "
                # Parquet's statistics leave out NaN, which DuckDB takes for the largest float.
                "hive_partitioning = false, can_have_nan = true) "
                f"AS file({', '.join(f'c{at}' for at in range(len(files[0].fields)))})"
            )
        connection.execute(f"CREATE TEMP VIEW {quoted(self.table.name)} AS {_union(scans)}")

    def start_statement(self) -> None:
        for column in self._encrypted.values():
            column.start_statement()

    def find_damage(self) -> None:
        for file in self._files:
            file.find_damage(self._used)

    def require_unchanged(self) -> None:
        for file in self._files:
            file.require_unchanged()
