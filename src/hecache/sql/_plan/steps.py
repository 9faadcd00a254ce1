"""A plan: statements that are fixed in advance, and what the client does with each one's rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from sqlglot import exp

from hecache.sql._parse.nodes import Node, refuse
from hecache.sql._plan import syntax
from hecache.sql._plan.engine import Product, Table
from hecache.sql._plan.linear import Form, Term
from hecache.sql._plan.values import Aggregate, Clear, Lookup, Value, walk


@dataclass(frozen=True)
class Filter:
    """Keeps the rows for which all the tests hold."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Regroup:
    """Keeps the first row of each group, with the aggregates of all its rows."""

    # The keys, and then the aggregates.
    values: tuple[Value, ...]
    keys: int


@dataclass(frozen=True)
class Compute:
    """Works out windows while all their rows are still there."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Sort:
    values: tuple[Value, ...]
    directions: tuple[tuple[bool, bool], ...]


@dataclass(frozen=True)
class Limit:
    """Among each set of rows that agree in the values."""

    values: tuple[Value, ...]
    offset: int
    count: int | None


Stage = Filter | Regroup | Compute | Sort | Limit


@dataclass(eq=False)
class Shared:
    """Clear rows that several statements read, under the step's name."""

    name: str
    statement: exp.Query
    # Whether an embedded engine should compute them once.
    is_held: bool = False
    is_recursive: bool = False

    def values(self) -> list[Value]:
        return []


@dataclass(eq=False)
class Fetch:
    """A statement with a result for each leaf. A row counts only if all the masks hold."""

    name: str
    statement: exp.Query
    leaves: list[Clear]
    masks: list[Value]
    # By which a Lookup finds the step's results.
    keys: list[Value]


@dataclass(eq=False)
class Scan(Fetch):
    stages: list[Stage]
    results: list[Value]

    def values(self) -> list[Value]:
        staged = (each for stage in self.stages for each in stage.values)
        return [*self.masks, *self.keys, *staged, *self.results]


@dataclass(frozen=True)
class ServerSums:
    """How a server sums all the aggregates of a step. The strings name results of `rows`."""

    rows: exp.Query
    keys: list[str]
    # For each aggregate: the form of its argument, and for a variance that of its square.
    forms: list[list[Form]]
    # For the conditions of each term, the result that is NULL where they fail.
    counted: dict[tuple[Node, ...], str]
    products: dict[Term, Product]
    # Clear values that the client multiplies or divides by. The server also groups by these, and
    # `cells` gives the rank of each such cell, that of its group, and the values.
    inputs: list[Clear]
    cells: exp.Query | None


@dataclass(eq=False)
class Grouping(Fetch):
    """Aggregates of groups with clear keys. Their clear side is the table of the step's name.

    That has the keys k0, k1 and so on, the engine's own aggregates a0, a1 and so on, each group's
    number of rows n, and its number id.
    """

    aggregates: list[Aggregate] = field(default_factory=list)
    # The step's keys, and then what only the engine has of each group, if there is anything.
    clear_side: exp.Query | None = None
    sums: ServerSums | None = None

    def values(self) -> list[Value]:
        return [*self.masks, *self.keys, *self.aggregates]


Step = Shared | Scan | Grouping


class Plan:
    """Each step uses only earlier ones, and the last gives the answer."""

    def __init__(self) -> None:
        # The columns that the statements name.
        self.used: dict[Table, set[str]] = {}
        self.steps: list[Step] = []
        self.labels: list[str] = []
        # Whether the client may get each row of one source with each row of another.
        self.has_pairs = False
        self._shared: dict[str, Shared] = {}
        # The tables that each of those names.
        self._reads: dict[str, set[str]] = {}
        self._count = 0

    def new_name(self, kind: str) -> str:
        self._count += 1
        return f"_he_{kind}{self._count}"

    def add(self, step: Step) -> None:
        if syntax.free_columns(step.statement):
            refuse_outer_reference()
        self.steps.append(step)
        if isinstance(step, Shared):
            self._shared[step.name], self._reads[step.name] = step, _tables(step.statement)

    def _reached(self, statement: Node, held: Iterable[str] = ()) -> set[str]:
        """The tables that a statement reads, however indirectly, apart from those held."""
        found, pending = set(held), _tables(statement)
        while pending := pending - found:
            found |= pending
            pending = set().union(*(self._reads.get(name, ()) for name in pending))
        return found - set(held)

    def complete(self, statement: exp.Query, held: Iterable[str] = ()) -> exp.Query:
        """With a WITH for the shared rows that it needs."""
        names = self._reached(statement, held)
        if not (tables := [each for name, each in self._shared.items() if name in names]):
            return statement
        clause = exp.With(
            expressions=[syntax.named(each.name, each.statement) for each in tables],
            recursive=any(each.is_recursive for each in tables),
        )
        return type(statement)(**statement.args | {"with_": clause})

    def reads_tables(self, statement: Node) -> bool:
        """Whether it reads any of the user's."""
        return bool(self._reached(statement) - self._shared.keys())

    def prune(self) -> None:
        """Drops the steps that the answer does not need."""
        needed, kept = {self.steps[-1].name}, []
        for step in reversed(self.steps):
            if step.name in needed:
                kept.append(step)
                needed |= self._reached(step.statement)
                needed |= {v.step for v in walk(step.values()) if isinstance(v, Lookup)}
        self.steps = kept[::-1]


def _tables(statement: Node) -> set[str]:
    return {each.name for each in statement.find_all(exp.Table)}


def refuse_outer_reference() -> NoReturn:
    refuse(
        "a subquery on encrypted values that names a column of the outer query inside its own "
        "FROM or UNION",
        "move that condition to the subquery's WHERE",
    )
