"""A database's tables and statements, as the planner sees an engine."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from hecache._column.numeric import NumericColumn
from hecache._column.origins import Factors
from hecache._column.row_map import Linear
from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices
from hecache.errors import CorruptDataError
from hecache.sql._parse.constants import Number
from hecache.sql._plan import syntax
from hecache.sql._plan.engine import Batch, Ciphertexts, Evaluation, Product, Server, Sums, Table
from hecache.sql._plan.labels import Labels
from hecache.sql._storage import (
    blocks,
    catalog,
    clear_results,
    conversions,
    label_constants,
    labels,
    local,
    sums,
)
from hecache.sql._storage.session import Session
from hecache.sql._types import ClearType


class BlockColumn(Ciphertexts):
    """Each block is fetched once, however many steps and aliases use it."""

    shows_nulls = True

    def __init__(
        self,
        session: Session,
        table: catalog.Table,
        column: catalog.EncryptedColumn,
        products: Mapping[Factors, BlockColumn],
    ) -> None:
        """`products` is shared by the columns of one table."""
        self._session, self.table, self.column, self._products = session, table, column, products
        self.factors: Factors = (column.position,)
        if isinstance(column, catalog.ProductColumn):
            self.factors = column.factors
        self.name, self.type, self.has_squares = column.name, column.type, column.variance
        self.pointer = column.block, column.slot
        self.order = column.order if column.order_index else None
        self._wanted: set[int] = set()
        self._squares = False
        self._blocks = blocks.Blocks(column, np.zeros(0, np.int64), [])

    def order_code(self, number: Number) -> bytes:
        return self._session.order_cipher(self.table, self.column).constant(number)

    def pointers(self, named: Collection[str]) -> tuple[str, ...]:
        usable = (
            each
            for each in self.table.products_of([self.column])
            if all(self.table.columns[at].name in named for at in each.factors)
        )
        return (*self.pointer, *(name for each in usable for name in (each.block, each.slot)))

    def times(self, other: Ciphertexts) -> Ciphertexts | None:
        if not isinstance(other, BlockColumn) or other.table is not self.table:
            return None
        return self._products.get(tuple(sorted(self.factors + other.factors)))

    def want(self, pointer: Batch, *, squares: bool) -> None:
        self._wanted.update(pointer[0].dropna().unique().tolist())
        self._squares |= squares and self.has_squares

    def load(self) -> None:
        ids = np.array(sorted(self._wanted), np.int64)
        self._blocks = blocks.fetch(self._session, self.table, self.column, ids, self._squares)
        self._wanted.clear()

    def take(self, pointer: Batch, *, squares: bool) -> NumericColumn:
        ids, slots = map(blocks.as_indices, pointer)
        if ((ids < 0) != (slots < 0)).any():
            raise CorruptDataError(
                f"a row of table {self.table.name!r} has half a pointer in column {self.name!r}; "
                "restore the table from a good copy"
            )
        own = self._blocks.numbers(ids, slots)
        return own if squares else replace(own, squares=None)


class Squares(BlockColumn):
    """They lie in the blocks of their column, and so have its pointer."""

    def __init__(self, base: BlockColumn) -> None:
        super().__init__(base._session, base.table, base.column, base._products)
        self._base, self.factors, self.has_squares, self.order = base, base.factors * 2, False, None
        self.name, self.type = f"{base.name} * {base.name}", base.type.widened()

    def want(self, pointer: Batch, *, squares: bool) -> None:
        self._base.want(pointer, squares=True)

    def take(self, pointer: Batch, *, squares: bool) -> NumericColumn:
        own = self._base.take(pointer, squares=True)
        # Rows that are all NULL have no blocks, and so no squares.
        return NumericColumn(own.known_squares() or Linear(len(own)), self.type, own.nulls)


class LabelColumn(Labels):
    """Its rows hold the tokens or the hidden values. Only key records and notes are in blocks."""

    def __init__(self, session: Session, table: catalog.Table, column: catalog.LabelColumn) -> None:
        self._session, self._table, self._column = session, table, column
        self.name, self.type, self.key_id = column.name, column.type, column.key_id
        self.domain, self.pointer = column.domain, column.pointer
        self.order = column.order if column.order_index else None
        self._wanted: set[int] | None = None

    def constant(self, value: Any) -> Any:
        return label_constants.comparable(self._column, value)

    def tokens(self, values: Sequence[Any], key: SecretKey) -> list[bytes]:
        return labels.constant_tokens(self._session, self._table, self._column, values)

    def order_code(self, value: Any) -> bytes:
        return labels.order_code(self._session, self._table, self._column, value)

    def want(self, pointer: Sequence[pd.Series]) -> None:
        ids = {each for own in pointer[1:] for each in own.tolist()} - {None}
        self._wanted = ids.union(self._wanted or ())

    def load(self) -> None:
        if self._wanted is not None:
            self._records = labels.fetch(self._session, self._table, self._column, self._wanted)

    def take(self, pointer: Sequence[pd.Series]) -> labels.Labels:
        return self._records.values([each.to_numpy() for each in pointer])


class Reader(Server):
    """The session's transaction gives all the statements one snapshot."""

    def __init__(self, session: Session) -> None:
        self._session, self._backend = session, session.backend
        self.dialect = session.backend.dialect()
        self._columns: list[BlockColumn | LabelColumn] = []

    def open(self, names: Sequence[str]) -> list[Table]:
        self._session.hold(names)
        return [self._table(self._session.table(name)) for name in names]

    def respell(self, tree: exp.Expr) -> None:
        if self._session.as_mysql:
            assert self.dialect.kinds is not None
            conversions.unquote_operands(tree, self.dialect.kinds)

    def _table(self, table: catalog.Table) -> Table:
        columns: dict[str, Ciphertexts | Labels | ClearType | None] = {}
        products: dict[Factors, BlockColumn] = {}
        for product in table.products:
            products[product.factors] = BlockColumn(self._session, table, product, products)
        self._columns += products.values()
        for each in table.columns:
            if isinstance(each, catalog.ClearColumn):
                columns[each.name] = each.type
                continue
            if isinstance(each, catalog.LabelColumn):
                self._columns.append(LabelColumn(self._session, table, each))
            else:
                self._columns.append(own := BlockColumn(self._session, table, each, products))
                if each.variance:
                    products[own.factors * 2] = Squares(own)
            columns[each.name] = self._columns[-1]
        return Table(table.name, columns)

    def prepare(self, used: Mapping[Table, set[str]], statements: int) -> None:
        self._session.warn_of_doubts()
        if statements > 1:
            self._session.require_steady()

    def read(self, statement: exp.Query) -> list[Batch]:
        rows = self._backend.run(*self.dialect.render(statement))
        columns = list(zip(*rows, strict=True)) or [()] * len(statement.selects)
        return [[pd.Series(np.fromiter(own, object, len(rows)), dtype=object) for own in columns]]

    def estimate(self, statement: exp.Query) -> int:
        counting = syntax.select({"n": syntax.row_count()}, syntax.derived(statement, "x"))
        return int(self.read(counting)[0][0][0])

    def result(self, values: pd.Series, kind: ClearType | None) -> pd.Series:
        own = [None if each is pd.NA else each for each in values.tolist()]
        # These engines have no booleans.
        return clear_results.from_values([int(v) if type(v) is bool else v for v in own], kind)

    def local(self, node: exp.Expr) -> Evaluation:
        return local.evaluation(self._backend, self.dialect, node)

    def sums(
        self,
        rows: exp.Query,
        keys: Sequence[str],
        counted: Sequence[str],
        products: Sequence[Product],
        wanted: Indices | None,
    ) -> Sums:
        sql, params = self.dialect.render(rows)
        return sums.fetch(self._backend, sql, params, keys, counted, _stored(products), wanted)

    def statements(self, products: Sequence[Product]) -> int:
        return sums.statements(_stored(products))

    def moved_bytes(self, products: Sequence[Product], rows: int, groups: int) -> int:
        return sums.moved_bytes(_stored(products), rows, groups)

    def load(self) -> None:
        for column in self._columns:
            column.load()


def _stored(products: Sequence[Product]) -> list[sums.Product]:
    found = []
    for each in products:
        assert isinstance(each.column, BlockColumn)
        block, slot = each.pointer
        table, column = each.column.table, each.column.column
        squared = isinstance(each.column, Squares)
        found.append(sums.Product(table, column, block, slot, each.factors, squared))
    return found
