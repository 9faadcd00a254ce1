"""The tables of a statement: what its names mean, and its clear expressions as the server's SQL."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from sqlglot import exp

from hecache.sql import _constants, _flow, _linear
from hecache.sql._old_parse import (
    EXTREMES,
    SPREADS,
    Node,
    bare,
    call_name,
    describe,
    has_aggregate,
    is_aggregate,
    only,
    refuse,
    value_of,
)
from hecache.sql._render import COMPARISONS, Renderer, chain, check_operands
from hecache.sql._storage import catalog as _catalog
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, EncryptedColumn, Table
from hecache.sql._storage.session import Session
from hecache.sql._types import ClearType, as_stored, require_zone, timestamp

_LINEAR = (exp.Paren, exp.Pos, exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div)


@dataclass(frozen=True)
class Field:
    """An encrypted column of one table in a statement. `source` is that table's name, as SQL."""

    source: str
    column: EncryptedColumn
    table: Table = field(compare=False)

    @property
    def block(self) -> str:
        return f"{self.source}.{self.column.block}"

    @property
    def slot(self) -> str:
        return f"{self.source}.{self.column.slot}"


def table_name(node: Node) -> str:
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        refuse(describe(node) + " as a table")
    only(node, "this", "alias")
    return node.name


class Scope(Renderer):
    """`sql` rewrites what the database can tell about an encrypted column, and refuses the rest.

    For one table: `scope.add(node)`, then `scope.bind(f"... WHERE {scope.sql(condition)}")`.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session.backend.dialect)
        self.session = session
        self.tables: dict[str, Table] = {}
        # The (table, column) pairs that USING has merged into an earlier one.
        self.merged: set[tuple[str, str]] = set()

    def add(self, node: Node) -> str:
        """Brings a table in, and returns the name that it goes by."""
        stored = table_name(node)
        if alias := node.args.get("alias"):
            only(alias, "this")
        name = node.alias_or_name
        _catalog.check_name(name, "table")
        if name.lower() in map(str.lower, self.tables):
            raise ValueError(f"the statement names {name!r} twice; give one an alias")
        self.tables[name] = self.session.table(stored)
        return name

    def sources(self, qualifier: str) -> list[str]:
        """The tables that a name with this qualifier, or with none, may belong to."""
        found = [name for name in self.tables if qualifier.lower() in ("", name.lower())]
        if qualifier and not found:
            raise ValueError(f"the statement has no table {qualifier!r}, only {list(self.tables)}")
        return found

    def candidates(self, node: exp.Column) -> list[tuple[str, AnyColumn]]:
        return [
            (source, column)
            for source in self.sources(node.table)
            if (column := self.tables[source].find(node.name))
            and (node.table or (source, column.name) not in self.merged)
        ]

    def resolve(self, node: exp.Column) -> tuple[str, AnyColumn]:
        only(node, "this", "table")
        if not isinstance(node.this, exp.Identifier):
            refuse("* in an expression")
        _catalog.check_name(node.name, "column")
        found = self.candidates(node)
        if len(found) > 1:
            raise ValueError(f"column {node.name!r} is in several tables; put one's name before it")
        if not found:
            known = [c.name for name in self.sources(node.table) for c in self.tables[name].columns]
            raise ValueError(f"there is no column {node.name!r}; the columns are {known}")
        return found[0]

    def encrypted(self, node: Node) -> Field | None:
        """If the node is just an encrypted column."""
        if isinstance(node := bare(node), exp.Column):
            source, column = self.resolve(node)
            if isinstance(column, EncryptedColumn):
                return Field(self.quote(source), column, self.tables[source])
        return None

    def clear_type(self, node: Node) -> ClearType | None:
        """If the node is a clear column, or the least or greatest of one."""
        node = bare(node)
        if call_name(node) in ("MIN", "MAX") and len(node.expressions) == 1:
            return self.clear_type(node.expressions[0])
        column = self.resolve(node)[1] if isinstance(node, exp.Column) else None
        return column.type if isinstance(column, ClearColumn) else None

    def secrets(self, node: Node) -> list[Node]:
        """The parts that keep the database from giving the node's value."""
        if self.encrypted(node):
            return [node]
        if call_name(node) == "COUNT" or (_is_test(node) and not has_aggregate(node)):
            return []
        if isinstance(node, exp.Subquery | exp.Window):
            refuse(describe(node))
        parts = _operands(node)
        found = [secret for part in parts for secret in self.secrets(part)]
        # SQLite has no variance, so the client finishes that of a clear column too.
        return found or ([node] if self.dialect == "sqlite" and call_name(node) in SPREADS else [])

    def is_secret(self, node: Node) -> bool:
        return bool(self.secrets(node))

    def fields(self, node: Node) -> list[Field]:
        """The encrypted columns that the node's value is made of."""
        return [found for each in self.secrets(node) if (found := self.encrypted(each))]

    def require_clear(self, node: Node, action: str) -> None:
        if fields := self.fields(node):
            _needs_plaintext(action, fields[0])

    def require_number(self, node: Node) -> None:
        if (kind := self.clear_type(node)) and kind.kind not in ("bool", "int", "float", "decimal"):
            raise TypeError(
                f"column {_name(node)!r} holds {kind.kind}, so it cannot be computed with an "
                "encrypted value; CAST it to a number"
            )

    def column(self, node: exp.Column) -> str:
        if found := self.encrypted(node):
            user = node.parent
            while isinstance(user, _LINEAR):
                user = user.parent
            if isinstance(user, exp.If):
                user = user.parent
            _needs_plaintext(describe(user) if user else "this use", found)
        source, column = self.resolve(node)
        return f"{self.quote(source)}.{self.quote(column.name)}"

    def sql(self, node: Node) -> str:
        check_operands(node)
        if is_aggregate(node) and any(map(has_aggregate, node.expressions)):
            refuse("an aggregate of an aggregate")
        if isinstance(node, _flow.ORDERING) or call_name(node) in EXTREMES:
            for operand in node.iter_expressions():
                self.require_value_order(operand)
        if respelled := self._as_stored(node):
            return respelled
        if isinstance(node, exp.Case) and node.this and self.encrypted(node.this):
            conditions, results = _linear.branches(node) or ([], [])
            ifs = [exp.If(this=c, true=r.copy()) for c, r in zip(conditions, results, strict=False)]
            return self.sql(exp.Case(ifs=ifs, default=results[-1].copy()))
        is_call = isinstance(node, exp.Anonymous)
        if (is_call or _is_test(node)) and (
            hidden := [each for each in _operands(node) if self.fields(each)]
        ):
            return self._call_on(node, hidden[0]) if is_call else self._test(node, hidden[0])
        return super().sql(node)

    def require_value_order(self, node: Node) -> None:
        for origin in _flow.origins(node):
            if (kind := self.clear_type(origin)) and kind.has_own_order:
                raise TypeError(
                    f"column {_name(origin)!r} has categories in an order of their own, which SQL "
                    "does not follow; use IN or CASE, or write its .cat.codes"
                )

    def _as_stored(self, node: Node) -> str | None:
        """A float or a time in the form of the column that it meets, if that is another."""
        value = value_of(node) if isinstance(node, exp.Placeholder) else None
        is_computed = isinstance(node, exp.Anonymous | exp.Add | exp.Sub)
        if not (is_computed or isinstance(value, float | str | datetime.date)):
            return None
        meets_time = False
        for other in _flow.companions(node):
            if (kind := self.clear_type(other)) is None:
                meets_time |= _constants.moment(other) is not None
            elif isinstance(value, float) and kind.short_float:
                return self.value(float(as_stored(np.array(value), kind)))
            elif kind.kind in ("date", "datetime"):
                meets_time = True
                for each in _constants.times(node) if is_computed else [value]:
                    require_zone(each, kind, _name(other))
        return self._timestamp(node, value) if meets_time else None

    def _timestamp(self, node: Node, value: Any) -> str | None:
        """SQLite compares timestamps as text, and MariaDB would drop an offset."""
        moment = timestamp(value) if isinstance(value, str) else None
        if moment and (self.dialect == "sqlite" or moment.tzinfo):
            return self.value(moment)
        if self.dialect == "sqlite" and call_name(node) == "DATETIME":
            return f"REPLACE({self._call(node)}, ' 00:00:00', '')"
        return None

    def _present(self, node: Node) -> str:
        return _linear.all_of(_linear.expand(node, self).present)

    def _call_on(self, node: Node, hidden: Node) -> str:
        if isinstance(hidden, exp.Distinct):
            _needs_plaintext(f"{node.name}(DISTINCT)", self.fields(hidden)[0])
        if node.name in ("MIN", "MAX") and (found := self.encrypted(hidden)):
            name, way = found.column.name, " DESC" if node.name == "MAX" else " NULLS LAST"
            raise TypeError(
                f"{node.name} of encrypted column {name!r} is not supported; select the column "
                f"with ORDER BY {name}{way} LIMIT 1, or finish in pandas"
            )
        if node.name != "COUNT" or len(node.expressions) != 1:
            _needs_plaintext(node.name, self.fields(hidden)[0])
        return f"COUNT(CASE WHEN {self._present(hidden)} THEN 1 END)"

    def _test(self, node: Node, hidden: Node) -> str:
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            only(node, "this", "expression", "negate")
            return f"({'' if node.args.get('negate') else 'NOT '}{self._present(hidden)})"
        found, others = self.encrypted(hidden), [n for n in _operands(node) if n is not hidden]
        is_range = isinstance(node, exp.Between | exp.In) and hidden is node.this
        if any(isinstance(each, exp.Subquery) for each in others):
            refuse("a subquery")
        if not (type(node) in COMPARISONS or is_range):
            _needs_plaintext(describe(node), self.fields(hidden)[0])
        if found is None or not all(map(_constants.is_constant, others)):
            raise TypeError(
                f"comparing or joining on encrypted column {self.fields(hidden)[0].column.name!r} "
                "needs the plaintext; with an order index, the column alone can be compared with "
                "constants, which may use +, - and * but no division or call"
            )
        only(node, "this", "expression", "expressions", "low", "high")
        if not found.column.order_index:
            raise TypeError(
                f"comparing encrypted column {found.column.name!r} needs an order index, which "
                "shows the database the order of its values, which are equal, and their leading "
                f"digits; write the table with order_index=[{found.column.name!r}], or select the "
                "column and filter it in pandas"
            )

        def code(each: Node) -> str:
            if each is hidden:
                return f"{found.source}.{found.column.order}"
            value = _constants.number(each)
            cipher = self.session.order_cipher(found.table, found.column)
            return "NULL" if value is None else self.value(cipher.constant(value))

        if isinstance(node, exp.Between):
            return (
                f"({code(hidden)} BETWEEN {code(node.args['low'])} AND {code(node.args['high'])})"
            )
        if isinstance(node, exp.In):
            return f"({code(hidden)} IN ({', '.join(map(code, others))}))"
        return f"({code(node.this)} {COMPARISONS[type(node)]} {code(node.expression)})"


def _name(node: Node) -> str:
    """Of the first column in the node."""
    return next(node.find_all(exp.Column)).name


def _is_test(node: Node) -> bool:
    return isinstance(node, exp.Predicate)


def _operands(node: Node) -> list[Node]:
    if isinstance(node, exp.And | exp.Or):
        return chain(node)
    if isinstance(node, exp.Case) and node.this and (cases := _linear.branches(node)):
        return [*cases[0], *cases[1]]
    return list(node.iter_expressions())


def _needs_plaintext(action: str, found: Field) -> NoReturn:
    raise TypeError(
        f"{action} on encrypted column {found.column.name!r} is not supported, since it needs the "
        "plaintext; select the column and finish in pandas, or use a clear column"
    )
