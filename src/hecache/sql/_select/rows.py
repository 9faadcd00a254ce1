"""Rows of encrypted columns: their pointers first, and then each block that they use, once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hecache._column.numeric import NumericColumn
from hecache.errors import CorruptDataError
from hecache.sql._old_parse import Node, has_aggregate, refuse
from hecache.sql._scope import Field, Scope
from hecache.sql._select.clauses import Query, SortKey
from hecache.sql._select.evaluate import Evaluator, Step, Values
from hecache.sql._storage import blobs as _blobs
from hecache.sql._storage.catalog import BLOCK_ID, DATA, SQUARES

_IDS_AT_ONCE = 10_000


class Rows(Evaluator):
    """Also serves a grouped query in which the database can compute everything."""

    def __init__(self, scope: Scope, *, squares: bool = False) -> None:
        super().__init__(scope)
        self._squares = squares
        self._fields: dict[Field, None] = {}
        self._columns: dict[Field, NumericColumn] = {}

    def leaf(self, node: Node) -> Step | None:
        if (field := self.scope.encrypted(node)) is None:
            return None
        self._fields[field] = None
        self.fetch(field.block)
        self.fetch(field.slot)
        return lambda: self._columns[field]

    def rank(self, key: SortKey) -> Values:
        """Each row's place by a clear key, under the server's collation."""
        assert key.sql is not None
        return self.fetch(f"DENSE_RANK() OVER (ORDER BY {key.clause(key.sql)})")

    def run(self, query: Query) -> None:
        tail = query.source
        if query.keys:
            tail += f" GROUP BY {', '.join(query.keys)}"
        if query.clear_tests:
            tail += f" HAVING {self._having(query)}"
        if query.order and query.server_sorts:
            tail += " ORDER BY " + ", ".join(key.clause(key.sql or "") for key in query.order)
        self.select(tail + query.limit_clause(), distinct=query.is_distinct)

    def _having(self, query: Query) -> str:
        test = " AND ".join(query.clear_tests)
        if self.scope.dialect == "sqlite":
            return test
        # MySQL's HAVING sees only the columns that are selected or grouped by as they stand.
        self.fetch(sql := f"CASE WHEN {test} THEN 1 ELSE 0 END")
        return f"_he_c{list(self.fetched).index(sql)}"

    def select(self, tail: str, *, distinct: bool = False) -> None:
        items = ", ".join(f"{sql} AS _he_c{i}" for i, sql in enumerate(self.fetched)) or "1"
        statement = f"SELECT {'DISTINCT ' if distinct else ''}{items} {tail}"
        rows = self.scope.session.backend.run(*self.scope.bind(statement))
        self.size = len(rows)
        for position, sql in enumerate(self.fetched):
            self.fetched[sql] = [row[position] for row in rows]
        # A table that is joined to itself shares its blocks.
        alike = defaultdict(list)
        for field in self._fields:
            alike[field.table.name, field.column].append(field)
        for fields in alike.values():
            self._load(fields)

    def _load(self, fields: list[Field]) -> None:
        table, column = fields[0].table, fields[0].column
        ids = sorted({each for field in fields for each in self.fetched[field.block]} - {None})
        kinds = [DATA, SQUARES] if self._squares and column.variance else [DATA]
        found = []
        for start in range(0, len(ids), _IDS_AT_ONCE):
            listed = ", ".join(str(int(each)) for each in ids[start : start + _IDS_AT_ONCE])
            found += self.scope.session.backend.run(
                f"SELECT {BLOCK_ID}, {', '.join(kinds)} FROM {self.scope.quote(table.blocks)} "
                f"WHERE {BLOCK_ID} IN ({listed})"
            )
        if len(found) != len(ids) or any(None in row for row in found):
            raise CorruptDataError(
                f"table {table.name!r} has lost blocks of column {column.name!r}; restore it from "
                "a good copy"
            )
        positions = {None: -1} | {row[0]: position for position, row in enumerate(found)}
        blocks = np.array([positions[b] for f in fields for b in self.fetched[f.block]], np.int64)
        slots = np.array(
            [-1 if s is None else s for f in fields for s in self.fetched[f.slot]], np.int64
        )
        if ((blocks < 0) != (slots < 0)).any():
            raise CorruptDataError(
                f"a row of table {table.name!r} has half a pointer in column {column.name!r}; "
                "restore the table from a good copy"
            )
        whole = _blobs.join([row[1] for row in found], blocks, slots, column.type)
        if SQUARES in kinds:
            squares = _blobs.join([row[2] for row in found], blocks, slots)
            whole = replace(whole, squares=squares.values)
        for i, field in enumerate(fields):
            self._columns[field] = whole.select(slice(i * self.size, (i + 1) * self.size))


def numbers(
    scope: Scope, nodes: Sequence[Node], tail: str, extra: Sequence[str] = ()
) -> tuple[list[NumericColumn], list[Sequence[Any]]]:
    """The exact value of each node, and of some clear SQL, in the rows of `FROM ... WHERE ...`."""
    if any(map(has_aggregate, nodes)):
        refuse("an aggregate outside SELECT")
    rows = Rows(scope)
    steps, others = [rows.result(node) for node in nodes], [rows.fetch(sql) for sql in extra]
    rows.select(tail)
    return [step() for step in steps], [each() for each in others]
