"""The sources of one SELECT, and the columns that its names may mean."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from hecache.sql._parse.allowed import check_name
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import Node, call, column, only, refuse


@dataclass(eq=False)
class Field:
    """A column as a user knows it."""

    label: str
    # A source's alias and a column's name. Where a FULL JOIN merges columns, there are several.
    places: tuple[tuple[str, str], ...]

    def node(self) -> Node:
        columns = [column(name, table) for table, name in self.places]
        for each in columns:
            each.meta["label"] = self.label
        return columns[0] if len(columns) == 1 else call("COALESCE", *columns)


@dataclass
class Scope:
    outer: Scope | None
    # Whether the edge of a WITH's table, which no name may cross, lies before the outer scope.
    is_closed: bool = False
    windows: dict[str, Node] = field(default_factory=dict)
    # By the name that the statement uses, which a derived table may lack.
    sources: list[tuple[str, list[Field]]] = field(default_factory=list)
    # What `*` stands for. USING has merged its columns here.
    visible: list[Field] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)

    def add(self, name: str, alias: str, fields: list[Field]) -> None:
        if name and self.source(name) is not None:
            raise ValueError(f"the statement names {name!r} twice; give one an alias")
        self.sources.append((name, fields))
        self.visible += fields
        self.aliases.add(alias)

    def source(self, name: str) -> list[Field] | None:
        return next((own for known, own in self.sources if known.lower() == name.lower()), None)

    def fields(self, qualifier: str) -> list[Field]:
        """Those of this scope that a name with this qualifier, or with none, may mean."""
        found = self.source(qualifier) if qualifier else self.visible
        if found is None:
            known = [name for name, _ in self.sources if name]
            raise ValueError(f"the statement has no table {qualifier!r}, only {known}")
        return found

    def candidates(self, node: exp.Column) -> list[Field]:
        """In this scope alone."""
        return named(self.source(node.table) or [] if node.table else self.visible, node.name)

    def find(self, node: exp.Column) -> Field:
        """In the innermost scope that has it."""
        scope: Scope | None = self
        is_outside = False
        while scope and not (found := scope.candidates(node)):
            is_outside |= scope.is_closed
            scope = scope.outer
        if scope is None:
            scope = self
            while node.table and scope.outer and scope.source(node.table) is None:
                scope = scope.outer
            is_known = scope.source(node.table) is not None
            return the([], node.name, (scope if is_known else self).fields(node.table))
        if is_outside:
            refuse(
                f"a table of WITH that reads the outer query's column {node.name!r}",
                "write it as a subquery",
            )
        return the(found, node.name, found)

    def merge(
        self, left: list[Field], right: list[Field], names: list[str], side: str, dialect: Dialect
    ) -> list[Node]:
        """Makes one column of each pair that USING names, and returns the join's conditions."""
        if len({name.lower() for name in names}) < len(names):
            raise ValueError("USING must name each column once")
        earlier = self.visible[: len(self.visible) - len(right)]
        merged: dict[Field, Field] = {}
        tests: list[Node] = []
        for name in names:
            a = the(named(left, name) or named(earlier, name), name, earlier)
            b = the(named(right, name), name, right)
            places = {"RIGHT": b.places, "FULL": a.places + b.places}.get(side, a.places)
            merged[a] = merged[b] = Field(a.label, places)
            tests.append(exp.EQ(this=a.node(), expression=b.node()))
        order = self.visible
        if dialect.using_columns_lead:
            order = right + earlier if side == "RIGHT" else order
            order = sorted(order, key=lambda each: each not in merged)
        self.visible = list(dict.fromkeys(merged.get(each, each) for each in order))
        return tests


def named(fields: list[Field], name: str) -> list[Field]:
    name = name.lower()
    return [each for each in fields if each.label.lower() == name]


def the(found: list[Field], name: str, known: list[Field]) -> Field:
    if len({each.places[0][0] for each in found}) > 1:
        raise ValueError(f"column {name!r} is in several tables; put one's name before it")
    if len(found) > 1:
        raise ValueError(f"several results are named {name!r}; give each its own alias")
    if not found:
        labels = [each.label for each in known]
        raise ValueError(f"there is no column {name!r}; the columns are {labels}")
    return found[0]


def check_column(node: exp.Column) -> None:
    only(node, "this", "table")
    if isinstance(node.this, exp.Star):
        refuse("* in an expression")
    name_of(node.this, "column")
    if table := node.args.get("table"):
        name_of(table, "table")


def name_of(node: Node, what: str) -> str:
    if not isinstance(node, exp.Identifier):
        refuse(f"a string or a parameter as the name of a {what}", "write the name without it")
    return check_name(node.name, what)
