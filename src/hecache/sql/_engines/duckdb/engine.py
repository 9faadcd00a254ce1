"""DuckDB as the engine of one query over files and DataFrames."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from sqlglot import exp

from hecache._keys.keys import SecretKey
from hecache.sql._engines.duckdb import frames, results
from hecache.sql._engines.duckdb.connection import (
    MaybeDamageError,
    connect,
    copy_in,
    quoted,
    translating_errors,
)
from hecache.sql._engines.duckdb.dialect import DuckDBDialect
from hecache.sql._engines.duckdb.files import Files
from hecache.sql._engines.duckdb.source import POINTER, Source
from hecache.sql._plan.engine import Batch, Embedded, Evaluation, Table
from hecache.sql._types import ClearType

_BATCH_ROWS = 2**19
# The rows of a table that one batch of a scan may span, since their ciphertexts are held at once.
_SPAN_ROWS = 2**21


def _pieces(batch: Any, pointers: list[int]) -> list[Any]:
    """A batch that a selective filter has drawn from far apart, cut into nearer rows."""
    cuts = {0, len(batch)}
    for array in map(batch.column, pointers):
        if len(array) and not array.null_count:
            rows = np.asarray(array)
            if rows[-1] - rows[0] > _SPAN_ROWS and (rows[1:] >= rows[:-1]).all():
                cuts.update(np.searchsorted(rows, np.arange(0, rows[-1], _SPAN_ROWS)).tolist())
    return [batch[start:end] for start, end in itertools.pairwise(sorted(cuts))] or [batch]


def _copy_in(
    connection: duckdb.DuckDBPyConnection, name: str, columns: Mapping[str, pd.Series]
) -> None:
    arrays, values = {}, []
    for column, series in columns.items():
        arrays[column], cast = results.as_held(series)
        value = f"CAST({quoted(column)} AS {cast})" if cast else quoted(column)
        values.append(f"{value} AS {quoted(column)}")
    copy_in(connection, name, pa.table(arrays), ", ".join(values))


class DuckDB(Embedded):
    """A context manager that serves one query, on one thread.

    A table is the path of a Parquet file or of a folder of them, a list of such paths, or a
    DataFrame of pandas or Dask. The key verifies the tokens of files that have no checksums.
    """

    _connection: duckdb.DuckDBPyConnection

    def __init__(self, tables: Mapping[str, Any], key: SecretKey | None = None) -> None:
        if not isinstance(tables, Mapping) or not all(isinstance(name, str) for name in tables):
            raise TypeError(
                'tables must map names to paths or DataFrames, as in {"pay": "pay.parquet"}'
            )
        self.dialect = DuckDBDialect()
        self._tables, self._key = tables, key
        self._sources: dict[str, Source] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> DuckDB:
        return self

    def __exit__(self, *details: object) -> None:
        self._sources.clear()
        self._cleanup.close()

    def _find(self, name: str) -> str:
        found = [each for each in self._tables if each.lower() == name.lower()]
        if len(found) > 1:
            raise ValueError(
                f"tables {found[0]!r} and {found[1]!r} are one name in SQL; rename one of them"
            )
        if not found:
            known = ", ".join(map(repr, self._tables)) or "none"
            raise ValueError(f"there is no table {name!r}; the tables that were given are {known}")
        return found[0]

    def _source(self, name: str) -> Source:
        given = self._tables[name]
        # Whoever has a Dask DataFrame has imported Dask, which takes too long to do for others.
        if (dask := sys.modules.get("dask.dataframe")) and isinstance(given, dask.DataFrame):
            given = given.compute()
        if isinstance(given, pd.DataFrame):
            return frames.Frame(name, given)
        paths = given if isinstance(given, list | tuple) else [given]
        if odd := [each for each in paths if not isinstance(each, str | os.PathLike)]:
            raise TypeError(
                f"table {name!r} must be a DataFrame, the path of a Parquet file or folder, or a "
                f"list of paths, not {type(odd[0]).__name__}"
            )
        return Files(name, paths, self._cleanup, self._key)

    def open(self, names: Sequence[str]) -> list[Table]:
        found = list(map(self._find, names))
        for name in found:
            if name not in self._sources:
                self._sources[name] = self._source(name)
        return [self._sources[name].table for name in found]

    def files(self) -> list[Files]:
        """Those of the open tables that are files."""
        return [each for each in self._sources.values() if isinstance(each, Files)]

    def _require_unchanged(self) -> None:
        for source in self._sources.values():
            source.require_unchanged()

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """A changed file is the cause of whatever DuckDB made of it, be that rows or an error."""
        try:
            with translating_errors():
                yield
        except MaybeDamageError as problem:
            for source in self._sources.values():
                source.find_damage()
            raise ValueError(*problem.args) from None
        finally:
            self._require_unchanged()

    def prepare(self, used: Mapping[Table, set[str]], statements: int) -> None:
        paths = [path for source in self._sources.values() for path in source.paths()]
        with self._running():
            self._connection = self._cleanup.enter_context(connect(paths))
            for source in self._sources.values():
                source.attach(self._connection, used.get(source.table, ()))

    def read(self, statement: exp.Query) -> Iterator[Batch]:
        text, parameters = self.dialect.render(statement)
        items = [each.unalias() for each in statement.selects]
        pointers = [
            at for at, e in enumerate(items) if isinstance(e, exp.Column) and e.name == POINTER
        ]
        for source in self._sources.values():
            source.start_statement()
        with self._running():
            relation = self._connection.sql(text, params=parameters)
            types = list(map(str, relation.types))
            reader = relation.to_arrow_reader(_BATCH_ROWS)
            batch = next(reader, None)
        if batch is None:
            batch = pa.record_batch([pa.nulls(0, f.type) for f in reader.schema], reader.schema)
        while batch is not None:
            for piece in _pieces(batch, pointers):
                yield list(map(results.as_read, piece.columns, types))
            with self._running():
                batch = next(reader, None)

    def estimate(self, statement: exp.Query) -> int:
        """Counted, since DuckDB takes any filter to pass a fifth of the rows."""
        text, parameters = self.dialect.render(statement)
        with self._running():
            counting = f"SELECT count(*) FROM ({text})"
            [(count,)] = self._connection.execute(counting, parameters).fetchall()
        return int(count)

    def hold(self, name: str, columns: Mapping[str, pd.Series]) -> None:
        """As a copy, of which DuckDB has statistics and filters the rows itself."""
        with self._running():
            _copy_in(self._connection, name, columns)

    def local(self, node: exp.Expr) -> Evaluation:
        """On a connection of its own, since the query's may still be streaming rows."""
        text, _ = self.dialect.render(node)

        def run(columns: Sequence[pd.Series], size: int) -> pd.Series:
            named = {f"c{i}": each for i, each in enumerate(columns)}
            with translating_errors(), connect([]) as connection:
                _copy_in(connection, "_he_values", named or {"c0": pd.Series(np.arange(size))})
                relation = connection.sql(f"SELECT {text} FROM _he_values")
                array = relation.to_arrow_table().column(0).combine_chunks()
                return results.as_read(array, str(relation.types[0]))

        return run

    def result(self, values: pd.Series, kind: ClearType | None) -> pd.Series:
        return results.for_user(values, kind)
