"""Hidden and tokenized columns. DuckDB has the tokens, and the row numbers of hidden values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job, threaded_map
from hecache._column import strings
from hecache._column.hidden import HiddenColumn
from hecache._column.tokens import TokenColumn
from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices
from hecache._pandas import label_types, labels
from hecache._pandas.labels import LabelColumn
from hecache.sql._engines.duckdb.parquet_file import ParquetFile, RowGroups, two_keys
from hecache.sql._engines.duckdb.source import POINTER
from hecache.sql._plan.labels import Labels, is_zoned, like
from hecache.sql._storage import catalog, label_constants


class _Column(Labels):
    def __init__(self, name: str, column: LabelColumn) -> None:
        self.name, self.type, self.key_id = name, column.type, column.key_id
        self.domain = column.domain if isinstance(column, TokenColumn) else None
        # Constants are read as for a column of a database.
        self._described = catalog.LabelColumn(name, 0, self.type, key_id="", domain=self.domain)

    def constant(self, value: Any) -> Any:
        return label_constants.comparable(self._described, value)


class Tokens(_Column):
    """The view has them under the column's own name."""

    def __init__(self, name: str, column: TokenColumn) -> None:
        super().__init__(name, column)
        self.pointer, self.column = (name,), column

    def tokens(self, values: Sequence[Any], key: SecretKey) -> list[bytes]:
        strings.require_key(self.key_id, key._key)
        own = label_constants.series(values, self._described)
        with Job("Making tokens", threads=1) as job:
            made = labels.tokenized(own, self.column.domain, key._key, job)
        return made.tokens.take(made.codes).tolist()

    def take(self, pointer: Sequence[pd.Series]) -> TokenColumn:
        return like(self.column, pointer[0])


class Hidden(_Column):
    pointer = (POINTER,)
    shows_nulls = False

    def __init__(self, name: str, column: HiddenColumn) -> None:
        super().__init__(name, column)
        self._column = column

    def take(self, pointer: Sequence[pd.Series]) -> HiddenColumn:
        rows = pa.array(pointer[0].array).cast(pa.int64()).fill_null(-1)
        return self._rows(np.ascontiguousarray(rows))

    def _rows(self, rows: Indices) -> HiddenColumn:
        return self._column.select_or_null(rows)


class HiddenInFiles(Hidden):
    """Holds the row groups of the last call, and those that it has had to read twice."""

    def __init__(self, name: str, column: HiddenColumn, files: Sequence[ParquetFile]) -> None:
        super().__init__(name, column)
        self._groups = RowGroups(files)
        self._held: dict[int, HiddenColumn] = {}
        self._reads = np.zeros(len(self._groups.places), int)

    def _rows(self, rows: Indices) -> HiddenColumn:
        groups, starts = self._groups.of(rows), self._groups.starts
        order = np.argsort(groups, kind="stable")
        nulls, *parts = np.split(order, np.cumsum(np.bincount(groups + 1, minlength=1))[:-1])
        wanted = {at: part for at, part in enumerate(parts) if len(part)}
        # A column with no value keeps its dtype in its key record.
        wanted = wanted or dict.fromkeys(range(len(self._groups.places))[:1], nulls[:0])
        self._held = {at: c for at, c in self._held.items() if at in wanted or self._reads[at] > 1}
        lacking = [at for at in wanted if at not in self._held]
        load = functools.partial(self._groups.load, self.name)
        self._held.update(zip(lacking, threaded_map(load, lacking), strict=True))
        self._reads[lacking] += 1
        first, *others = [
            self._held[at].select(rows[part] - starts[at]) for at, part in wanted.items()
        ] or [self._column]
        places = np.full(len(rows), -1)
        places[order[len(nulls) :]] = np.arange(len(rows) - len(nulls))
        return replace(first.followed_by(others), type=self.type).select_or_null(places)


def in_memory(name: str, column: LabelColumn) -> Tokens | Hidden:
    return Tokens(name, column) if isinstance(column, TokenColumn) else Hidden(name, column)


def _has_values(file: ParquetFile, name: str) -> bool:
    with file.opened() as reader:
        groups = (reader.column(n, str(file.columns[name])) for n in range(len(file.sizes)))
        return not all(each.null_mask().all() for each in groups)


def in_files(name: str, files: Sequence[ParquetFile]) -> Tokens | Hidden:
    """The files must agree on how the column is protected."""
    columns: list[Any] = [file.labels[name] for file in files]
    first = next((each for each in columns if each.key_id), columns[0])
    keyed = first.key_id, files[columns.index(first)]
    for file, own in zip(files, columns, strict=True):
        if own.key_id not in (None, first.key_id):
            raise two_keys(name, keyed, (own.key_id, file))
    examples = {own.type: file for file, own in zip(files, columns, strict=True)}
    if len(examples) > 1:
        # A file with no value in the column has whatever type pandas fell back on.
        pairs = zip(files, columns, strict=True)
        examples = {own.type: file for file, own in pairs if _has_values(file, name)} or examples
    if len({is_zoned(each) for each in examples if not each.endswith("[object]")}) > 1:
        zoned, naive = max(examples, key=is_zoned), min(examples, key=is_zoned)
        raise TypeError(
            f"column {name!r} holds {zoned} in {examples[zoned].place} and {naive} in "
            f"{examples[naive].place}; give it one type, or query the files as separate tables"
        )
    try:
        kind = label_types.common(sorted(examples))
    except TypeError as error:
        raise TypeError(f"column {name!r} differs between the files: {error}") from None
    if isinstance(first, TokenColumn):
        return Tokens(name, replace(first.followed_by(columns), type=kind))
    return HiddenInFiles(name, replace(first, type=kind), files)
