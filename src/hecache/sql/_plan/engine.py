"""What the planner needs from an engine, whichever it is."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import pandas as pd
from sqlglot import exp

from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import NumberType
from hecache.sql._parse.constants import Number
from hecache.sql._parse.dialect import Dialect
from hecache.sql._plan.labels import Labels
from hecache.sql._types import ClearType

# Some rows of a statement: a Series for each result, of Arrow's types or of Python's objects.
Batch: TypeAlias = list[pd.Series]
# From the columns c0, c1 and so on, and their number of rows, to a value for each row.
Evaluation: TypeAlias = Callable[[Sequence[pd.Series], int], pd.Series]


class Ciphertexts(abc.ABC):
    """An encrypted column. In its place the engine's table has columns that point to its values."""

    name: str
    type: NumberType
    has_squares: bool
    # The names of those columns. They are NULL in a row that an outer join has added.
    pointer: tuple[str, ...]
    # Whether they are also NULL wherever the value is.
    shows_nulls: bool
    # The column of the order index, if there is one.
    order: str | None = None

    def order_code(self, number: Number) -> bytes:
        """What the order index holds for a number."""
        raise NotImplementedError

    def pointers(self, named: Collection[str]) -> tuple[str, ...]:
        """Its pointer, and then those of its products with the other columns that are named."""
        return self.pointer

    @abc.abstractmethod
    def times(self, other: Ciphertexts) -> Ciphertexts | None:
        """The product of the two in each row, if it is stored. It is the same object each time."""

    def want(self, pointer: Batch, *, squares: bool) -> None:  # noqa: B027
        """Notes rows that `take` will be asked for, so that `Server.load` can fetch them."""

    @abc.abstractmethod
    def take(self, pointer: Batch, *, squares: bool) -> NumericColumn:
        """The rows that these point to, with their squares if those are asked for and stored."""


@dataclass(frozen=True, eq=False)
class Table:
    # What the engine's statements call it.
    name: str
    # In their order. None stands for a clear column of an unknown type.
    columns: Mapping[str, Ciphertexts | Labels | ClearType | None]


class Engine(abc.ABC):
    """Runs the clear statements of one query."""

    dialect: Dialect

    @abc.abstractmethod
    def open(self, names: Sequence[str]) -> list[Table]:
        """All the tables of the query, as it spells them. One may be named twice."""

    def respell(self, tree: exp.Expr) -> None:  # noqa: B027
        """May change the constants of a statement whose names are resolved."""

    @abc.abstractmethod
    def prepare(self, used: Mapping[Table, set[str]], statements: int) -> None:
        """Called before the first statement, with the columns that the query names."""

    @abc.abstractmethod
    def read(self, statement: exp.Query) -> Iterable[Batch]:
        """At least one batch, even of no rows. Finish with it before the next statement."""

    @abc.abstractmethod
    def estimate(self, statement: exp.Query) -> int:
        """About how many rows a statement gives."""

    @abc.abstractmethod
    def result(self, values: pd.Series, kind: ClearType | None) -> pd.Series:
        """Values that were read, in the dtype that a user gets. `kind` is that of their column."""

    @abc.abstractmethod
    def local(self, node: exp.Expr) -> Evaluation:
        """One operation as the engine would compute it, but in this process's memory alone."""


class Embedded(Engine):
    """An engine inside the client's process. Its rows are streamed to the core."""

    @abc.abstractmethod
    def hold(self, name: str, columns: Mapping[str, pd.Series]) -> None:
        """Makes values that were read, and Arrow integers, a table for the later statements."""


@dataclass(frozen=True)
class Product:
    """An encrypted column times clear factors. The strings name results."""

    column: Ciphertexts
    pointer: tuple[str, ...]
    factors: tuple[str, ...]


class Sums(Protocol):
    """A row for each group."""

    @property
    def groups(self) -> Indices:
        """Their dense ranks by the keys."""

    @property
    def sizes(self) -> Indices: ...

    @property
    def counts(self) -> list[Indices]: ...

    @property
    def totals(self) -> list[Linear]: ...


class Server(Engine):
    """An engine that holds the ciphertexts and adds them up, and must learn nothing from a query.

    All its statements are sent before anything is decrypted.
    """

    @abc.abstractmethod
    def sums(
        self,
        rows: exp.Query,
        keys: Sequence[str],
        counted: Sequence[str],
        products: Sequence[Product],
        wanted: Indices | None,
    ) -> Sums:
        """Groups the rows, counts values and sums products. It may leave out groups not wanted."""

    @abc.abstractmethod
    def statements(self, products: Sequence[Product]) -> int:
        """How many times `sums` reads the rows."""

    @abc.abstractmethod
    def moved_bytes(self, products: Sequence[Product], rows: int, groups: int) -> int:
        """About how large the answer of `sums` is."""

    @abc.abstractmethod
    def load(self) -> None:
        """Fetches the ciphertexts of the rows that are wanted. This is the last statement."""
