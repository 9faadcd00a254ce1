"""What a SELECT does with each column, which decides how a column of text is read.

Columns of different tables are told apart by name alone, in lower case.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from hecache._files.grid import listed
from hecache.sql._parse import constants, names, statement
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.flow import EQUALITIES, ORDERING, origins
from hecache.sql._parse.nodes import (
    EXTREMES,
    SPREADS,
    Node,
    bare,
    call_name,
    too_deep,
    value_of,
    words,
)

_Follow = Callable[[Node], list[Node]]

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg)
_ON_NUMBERS = SPREADS | words(
    """
    SUM AVG MEDIAN QUANTILE_CONT COUNT_IF BOOL_AND BOOL_OR ABS SIGN ROUND ROUND_EVEN TRUNC FLOOR
    CEIL CEILING MOD POW POWER SQRT CBRT EXP LN LOG LOG2 LOG10
    """
)
_COUNTING = words("COUNT LENGTH ROW_NUMBER RANK DENSE_RANK NTILE")
_ON_DATES = words(
    """
    DATE TIME DATETIME JULIANDAY STRFTIME YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND DAYOFWEEK
    DAYOFMONTH DAYOFYEAR WEEKDAY WEEKOFYEAR ISODOW ISOYEAR YEARWEEK DAYNAME MONTHNAME LAST_DAY EPOCH
    DATE_ADD DATE_SUB DATE_DIFF DATEDIFF DATE_PART DATEPART DATE_TRUNC DATETRUNC TIME_BUCKET
    """
)
_TRIMMING = words("TRIM LTRIM RTRIM LOWER UPPER")
_TIDYING = _TRIMMING | words("REPLACE CAST")
# These give text, whatever they are given.
_TO_TEXT = _TRIMMING | words(
    "REPLACE SUBSTR SUBSTRING CONCAT CONCAT_WS HEX STRFTIME DATE TIME DATETIME"
)
# These see how a value is written.
_ON_TEXT = words("REPLACE SUBSTR SUBSTRING LENGTH INSTR CONCAT CONCAT_WS HEX NULLIF")
# So do these of DuckDB's, which take nothing but text.
_ON_TEXT_ALONE = words(
    """
    LEFT RIGHT LPAD RPAD CONTAINS STARTS_WITH ENDS_WITH STRPOS SPLIT_PART STRPTIME TRY_STRPTIME
    REGEXP_MATCHES REGEXP_FULL_MATCH REGEXP_REPLACE REGEXP_EXTRACT
    """
)


@dataclass
class Usage:
    # Whether the engine has types, as DuckDB does. SQLite takes any text for a number or a date.
    is_typed: bool
    names: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)
    # Made numbers of by SQLite itself.
    coerced: set[str] = field(default_factory=set)
    ordered: set[str] = field(default_factory=set)
    dated: set[str] = field(default_factory=set)
    # Those whose order decides more than that of the answer's rows.
    ranked: set[str] = field(default_factory=set)
    # Ordered after TRIM or the like, which gives text even for a number.
    trimmed: set[str] = field(default_factory=set)
    # Cut, searched or matched with another column, so that its spelling matters.
    textual: set[str] = field(default_factory=set)
    # The quoted texts that each is compared with.
    literals: dict[str, set[str]] = field(default_factory=dict)
    # The columns whose letter case a function changes.
    recased: set[str] = field(default_factory=set)
    # Compared with constants, as an order index can.
    compared: set[str] = field(default_factory=set)

    def orders(self, name: str) -> bool:
        return name in self.ordered | self.trimmed


def _operands(node: Node) -> list[Node]:
    return list(node.iter_expressions())


def _tidied(node: Node, calls: frozenset[str] = _TIDYING) -> list[Node]:
    """As origins, but also through functions that leave most of a text as it is."""
    return [
        inner
        for value in origins(node)
        for inner in (
            _tidied(value.expressions[0], calls)
            if call_name(value) in calls and value.expressions
            else [value]
        )
    ]


def _trimmed(node: Node) -> list[Node]:
    """Through the functions that leave a date or a number as it is."""
    return _tidied(node, _TRIMMING)


def _casts_to_number(node: Node) -> bool:
    """By SQLite's rules of affinity."""
    if call_name(node) != "CAST":
        return False
    kind = node.expressions[-1].name.upper()
    return not any(word in kind for word in ("CHAR", "CLOB", "TEXT", "BLOB"))


def _is_number(node: Node) -> bool:
    if isinstance(node, exp.Literal | exp.Boolean):
        return isinstance(node, exp.Boolean) or node.is_number
    if isinstance(node, _ARITHMETIC):
        return not node.find(exp.Interval)
    return call_name(node) in _ON_NUMBERS | _COUNTING


def _quoted(node: Node) -> str | None:
    value = value_of(node) if isinstance(node, exp.Placeholder) else constants.moment(node)
    return str(value) if isinstance(value, str | datetime.date) else None


def _results(query: Node) -> list[tuple[Node, ...]]:
    """For each column of a query, its expression in every SELECT that gives it rows."""
    selects, rest = [], [query]
    while rest:
        if isinstance(each := rest.pop(), exp.SetOperation):
            rest += [each.this, each.expression]
        else:
            selects.append(each.expressions)
    return list(zip(*selects, strict=True))


def _conditions(node: Node) -> list[Node]:
    """Its operands that are taken as true or false."""
    if isinstance(node, exp.Where | exp.Having | exp.Qualify | exp.And | exp.Or | exp.Not):
        return _operands(node)
    if isinstance(node, exp.Case) and not node.this:
        return [each.this for each in node.args["ifs"]]
    if isinstance(node, exp.Join) and node.args.get("on"):
        return [node.args["on"]]
    return node.expressions[:1] if call_name(node) in ("IF", "IIF") else []


class _Reader:
    """Of a tree whose names are resolved."""

    def __init__(self, tree: Node, *, is_typed: bool) -> None:
        self.usage = Usage(is_typed)
        common = {each.alias: each.this for each in tree.find_all(exp.CTE)}
        queries = {each.alias: each.this for each in tree.find_all(exp.Subquery) if each.alias}
        queries |= {t.alias: common[t.name] for t in tree.find_all(exp.Table) if t.name in common}
        self._derived = {
            (alias, f"c{position}"): items
            for alias, query in queries.items()
            for position, items in enumerate(_results(query))
        }

    def _values(self, nodes: Iterable[Node], follow: _Follow = origins) -> list[Node]:
        """With what stands behind a column of a subquery in the place of that column."""
        found, rest, seen = [], list(nodes), set()
        while rest:
            for value in follow(rest.pop()):
                place = (value.table, value.name) if isinstance(value, exp.Column) else None
                if place not in self._derived:
                    found.append(value)
                elif place not in seen:
                    seen.add(place)
                    rest += self._derived[place]
        return found

    def _columns(self, nodes: Iterable[Node], follow: _Follow = origins) -> set[str]:
        return {v.name.lower() for v in self._values(nodes, follow) if isinstance(v, exp.Column)}

    def _coerces(self, nodes: list[Node]) -> None:
        if not self.usage.is_typed:
            self.usage.coerced |= self._columns(nodes, _tidied)

    def _computes(self, nodes: list[Node]) -> None:
        self.usage.computed |= self._columns(nodes)
        self._coerces(nodes)

    def _orders(self, nodes: list[Node], *, ranks: bool) -> None:
        self.usage.ordered |= self._columns(nodes)
        self.usage.trimmed |= self._columns(nodes, _trimmed) - self._columns(nodes)
        if ranks:
            self.usage.ranked |= self._columns(nodes, _trimmed)

    def _compares(self, sides: list[Node], *, orders: bool) -> None:
        varying = [bare(side) for side in sides if not constants.is_constant(side)]
        if len(varying) == 1 and isinstance(varying[0], exp.Column):
            self.usage.compared |= self._columns(varying)
        if numbers := [side for side in sides if any(map(_is_number, self._values([side])))]:
            for side in sides:
                if not self.usage.is_typed and any(number is not side for number in numbers):
                    self._refuse_text(side)
            self._computes(sides)
            return
        if orders:
            self._orders(sides, ranks=True)
        columns, values = self._columns(sides, _trimmed), self._values(sides)
        texts = {text for value in values if (text := _quoted(value)) is not None}
        for name in columns if texts else ():
            self.usage.literals.setdefault(name, set()).update(texts)
        if self.usage.is_typed and any(map(constants.moment, values)):
            self.usage.dated |= self._columns(sides)
        if not orders and sum(bool(self._columns([side], _trimmed)) for side in sides) > 1:
            self.usage.textual |= columns

    def _refuse_text(self, side: Node) -> None:
        """To SQLite, the text that a function gives is greater than every number."""
        for value in self._values([side]):
            is_text = call_name(value) in _TO_TEXT or isinstance(value, exp.DPipe)
            if is_text and (column := value.find(exp.Column)):
                raise ValueError(
                    f"the query compares a number with the text that {call_name(value) or '||'} "
                    f"makes of column {listed([column.meta['label']])}, and SQLite takes all text "
                    "as greater; put CAST(... AS REAL) around the text"
                )

    def _is_on_text(self, node: Node) -> bool:
        if isinstance(node, exp.Like | exp.ILike | exp.Glob | exp.DPipe):
            return True
        name = call_name(node)
        return name in _ON_TEXT or (self.usage.is_typed and name in _ON_TEXT_ALONE)

    def note(self, node: Node) -> None:
        usage, call = self.usage, call_name(node)
        self._computes(_conditions(node))
        if isinstance(node, exp.Column) and (node.table, node.name) not in self._derived:
            usage.names.add(node.name.lower())
        elif isinstance(node, _ARITHMETIC) or call in _ON_NUMBERS:
            if not node.find(exp.Interval):
                self._computes(_operands(node))
            elif usage.is_typed:
                usage.dated |= self._columns(_operands(node))
        elif call in _ON_DATES or isinstance(node, exp.Extract):
            usage.dated |= self._columns(_operands(node), origins if usage.is_typed else _trimmed)
        elif _casts_to_number(node):
            self._coerces([node])
        elif self._is_on_text(node):
            usage.textual |= self._columns(_operands(node), _tidied)
        elif call in ("LOWER", "UPPER") or isinstance(node, exp.Collate):
            usage.recased |= self._columns(_operands(node), _tidied)
        elif call in (*EXTREMES, "QUANTILE_DISC"):
            self._orders(node.expressions, ranks=True)
        elif isinstance(node, exp.Order):
            user = node.parent
            only_sorts = isinstance(user, exp.Select) and not user.args.get("limit")
            self._orders(node.expressions, ranks=not only_sorts)
        elif isinstance(node, EQUALITIES + ORDERING):
            self._compares(_operands(node), orders=isinstance(node, ORDERING))
        elif isinstance(node, exp.Is) and not isinstance(node.expression, exp.Null):
            self._compares(_operands(node), orders=False)
        elif isinstance(node, exp.Case) and node.this:
            self._compares([node.this, *(each.this for each in node.args["ifs"])], orders=False)
        elif isinstance(node, exp.SetOperation) and node.args["distinct"]:
            # The rows of the two sides are matched with each other.
            usage.textual |= self._columns(item for items in _results(node) for item in items)


def read(sql: str, dialect: Dialect, open_tables: names.OpenTables) -> Usage:
    tree = statement.parse(sql, None, dialect)
    if not isinstance(tree, exp.Query):
        raise ValueError("the statement is not a SELECT, and this command changes no file")
    tree = names.resolve(tree, dialect, open_tables)
    reader = _Reader(tree, is_typed=not dialect.times_are_text)
    try:
        for node in tree.walk():
            reader.note(node)
    except RecursionError:
        raise too_deep() from None
    return reader.usage
