"""The rows of a SELECT: the engine finds those that clear conditions leave, and masks do the rest.

Which rows a statement reads therefore never depends on an encrypted value.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import Node
from hecache.sql._plan import syntax, tokens
from hecache.sql._plan.steps import Plan, Scan, Shared, Stage, refuse_outer_reference
from hecache.sql._plan.values import Clear, Value, are_clear, leaves, nodes_of


@dataclass
class Outer:
    """The columns that a subquery takes from the queries around it.

    Unless the engine can run the subquery alone, it is detached: it is joined to a table of all
    their distinct values, and computed once for each.
    """

    plan: Plan
    dialect: Dialect
    parent: Rows
    columns: list[Node]
    # The name of that table, once there is one. It has the columns as c0, c1 and so on, and an id.
    table: str | None = None

    def detach(self) -> None:
        if self.table:
            return
        self.parent.detach()
        self.plan.has_pairs = True
        own = syntax.numbered(self.columns, "c")
        marks = syntax.numbered(map(self.dialect.fingerprint, self.columns), "f")
        distinct = self.parent.select(own | marks, group=syntax.group_by(2 * len(own)))
        results: dict[str, Node] = {name: syntax.column(name) for name in own | marks}
        results["id"] = syntax.rank([results[name] for name in marks])
        self.table = self.plan.new_name("outer")
        statement = syntax.select(results, syntax.derived(distinct, "x"))
        self.plan.add(Shared(self.table, statement, is_held=True))

    def probes(self) -> list[Value]:
        """What the outer query looks its results up by."""
        return [Clear(self.dialect.fingerprint(each)) for each in self.columns]

    def keys(self) -> list[Value]:
        """The same, inside the subquery."""
        return [Clear(syntax.column(f"f{i}", self.table)) for i in range(len(self.columns))]


@dataclass
class Rows:
    outer: Outer | None = None
    # The first gives FROM.
    joins: list[exp.Join] = field(default_factory=list)
    tests: list[Node] = field(default_factory=list)
    masks: list[Value] = field(default_factory=list)

    def copy(self) -> Rows:
        return Rows(self.outer, [*self.joins], [*self.tests], [*self.masks])

    def detach(self) -> None:
        if self.outer:
            self.outer.detach()

    def partition(self) -> list[Value]:
        """What tells apart the runs of a detached subquery."""
        table = self.outer and self.outer.table
        return [Clear(syntax.column("id", table))] if table else []

    def select(self, results: dict[str, Node], **clauses: Any) -> exp.Select:
        outer, joins = self.outer, self.joins
        if outer and outer.table:
            joins = self._joined_to(outer.table, outer.columns)
        where = exp.Where(this=syntax.all_of(self.tests)) if self.tests else None
        first = joins[0].this if joins else None
        statement = syntax.select(results, first, joins=joins[1:], where=where, **clauses)
        if not (outer and outer.table):
            return statement
        own = {each: syntax.column(f"c{i}", outer.table) for i, each in enumerate(outer.columns)}
        placed = statement.transform(lambda n: own.get(n, n) if isinstance(n, exp.Column) else n)
        return placed.assert_is(exp.Select)

    def _joined_to(self, table: str, columns: list[Node]) -> list[exp.Join]:
        # An unmatched row of a right join would not be paired with each of the table's rows.
        is_last = any(join.side in ("RIGHT", "FULL") for join in self.joins)
        for join in self.joins:
            if set(columns) & set(syntax.free_columns(join if is_last else join.this)):
                refuse_outer_reference()
        own = exp.Join(this=syntax.table(table, table))
        return [*self.joins, own] if is_last else [own, *self.joins]


@dataclass
class Relation:
    rows: Rows
    columns: list[Value]
    # The engine's clauses after WHERE, by sqlglot's names.
    clauses: dict[str, Any] = field(default_factory=dict)
    # What the client then does with the rows that pass the masks.
    stages: list[Stage] = field(default_factory=list)
    # In place of the rows, a set operation that the engine runs alone.
    whole: exp.Query | None = None

    @property
    def is_clear(self) -> bool:
        is_detached = bool(self.rows.partition())
        return are_clear(self.columns) and not (self.rows.masks or self.stages or is_detached)

    def lowered(self) -> Relation:
        """With each token as its bytes, which may make it clear."""
        return replace(self, columns=tokens.lowered(self.columns))

    def query(self) -> exp.Query:
        """Of a relation that is clear."""
        results = syntax.numbered(nodes_of(self.columns), "c")
        return self.whole or self.rows.select(results, **self.clauses)

    def scan(self, name: str, keys: list[Value], results: list[Value] | None = None) -> Scan:
        results = self.columns if results is None else results
        step = Scan(name, exp.Select(), [], self.rows.masks, keys, self.stages, results)
        own = leaves(step.values())
        statement = self.rows.select(syntax.numbered(nodes_of(own), "c"), **self.clauses)
        return replace(step, statement=statement, leaves=own)
