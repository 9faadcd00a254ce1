"""What a SELECT does with each column, which decides what is loaded and how.

Columns are matched by name alone, in lower case. At worst, that loads one too many.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from hecache._files.grid import listed
from hecache.sql import _constants
from hecache.sql import _old_parse as _parse
from hecache.sql._flow import EQUALITIES, ORDERING, origins
from hecache.sql._old_parse import EXTREMES, TIME_ARGUMENT, Node, bare, call_name

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
_ON_NUMBERS = _parse.SPREADS | _parse._names(
    "SUM AVG ABS SIGN ROUND FLOOR CEIL CEILING MOD POW POWER SQRT EXP LN LOG LOG2 LOG10"
)
_TIDYING = ("TRIM", "LTRIM", "RTRIM", "REPLACE", "LOWER", "UPPER", "CAST")
# These give text, whatever they are given.
_TO_TEXT = _parse._names(
    "TRIM LTRIM RTRIM REPLACE LOWER UPPER SUBSTR SUBSTRING CONCAT CONCAT_WS HEX STRFTIME DATE TIME "
    "DATETIME"
)
# These see how a value is written.
_ON_TEXT = _parse._names("REPLACE SUBSTR SUBSTRING LENGTH INSTR CONCAT CONCAT_WS HEX NULLIF")


@dataclass
class Usage:
    tables: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    has_star: bool = False
    # Names that can only be columns, as they were written.
    required: list[str] = field(default_factory=list)
    computed: set[str] = field(default_factory=set)
    # Made numbers of by SQLite itself, which reads any text as one.
    coerced: set[str] = field(default_factory=set)
    ordered: set[str] = field(default_factory=set)
    dated: set[str] = field(default_factory=set)
    # Compared row by row, which takes an order index if the column is encrypted.
    compared: set[str] = field(default_factory=set)
    # The positions in ORDER BY that only the columns behind a star can explain.
    orders_star: bool = False
    has_limit: bool = False
    # Those of `ordered` whose order decides more than that of the answer's rows.
    ranked: set[str] = field(default_factory=set)
    # Ordered after TRIM or the like, which gives text even for a number.
    trimmed: set[str] = field(default_factory=set)
    # Cut, searched or matched with another column, so that its spelling matters.
    textual: set[str] = field(default_factory=set)
    # The quoted texts that each is compared with.
    literals: dict[str, set[str]] = field(default_factory=dict)
    # The columns whose letter case a function changes.
    recased: set[str] = field(default_factory=set)

    def orders(self, name: str) -> bool:
        return self.orders_star or name in self.ordered | self.trimmed

    def ranks(self, name: str) -> bool:
        return name in self.ranked or (self.has_limit and name in self.ordered | self.trimmed)


def _operands(node: Node) -> list[Node]:
    return list(node.iter_expressions())


def _tidied(node: Node, calls: tuple[str, ...] = _TIDYING) -> list[Node]:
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
    return _tidied(node, ("TRIM", "LTRIM", "RTRIM", "LOWER", "UPPER"))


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
        return _constants.moment(node) is None
    return call_name(node) in _ON_NUMBERS or call_name(node) in ("COUNT", "LENGTH")


def _quoted(node: Node) -> str | None:
    value = _parse.value_of(node) if isinstance(node, exp.Placeholder) else _constants.moment(node)
    return str(value) if isinstance(value, str | datetime.date) else None


class _Reader:
    def __init__(self, tree: Node) -> None:
        self._items = items = tree.expressions
        self._aliases = {e.alias.lower(): e.this for e in items if isinstance(e, exp.Alias)}
        self.usage = Usage(
            has_star=any(each.is_star for each in items), has_limit=bool(tree.args.get("limit"))
        )

    def _values(
        self, nodes: list[Node], follow: Callable[[Node], list[Node]] = origins
    ) -> list[Node]:
        """With what stands behind each alias among them."""
        found = [value for node in nodes for value in follow(node)]
        names = {each.name.lower() for each in found if isinstance(each, exp.Column)}
        return found + [v for n in names & self._aliases.keys() for v in follow(self._aliases[n])]

    def _columns(
        self, nodes: list[Node], follow: Callable[[Node], list[Node]] = origins
    ) -> set[str]:
        return {v.name.lower() for v in self._values(nodes, follow) if isinstance(v, exp.Column)}

    def _computes(self, nodes: list[Node]) -> None:
        self.usage.computed |= self._columns(nodes)
        self.usage.coerced |= self._columns(nodes, _tidied)

    def _orders(self, nodes: list[Node], *, ranks: bool) -> None:
        self.usage.ordered |= self._columns(nodes)
        self.usage.trimmed |= self._columns(nodes, _trimmed) - self._columns(nodes)
        if ranks:
            self.usage.ranked |= self._columns(nodes, _trimmed)

    def _compares(self, sides: list[Node], *, orders: bool) -> None:
        if numbers := [side for side in sides if any(map(_is_number, origins(side)))]:
            for side in sides:
                if any(number is not side for number in numbers):
                    self._refuse_text(side)
            self._computes(sides)
            return
        if orders:
            self._orders(sides, ranks=True)
        names = self._columns(sides, _trimmed)
        texts = {text for value in self._values(sides) if (text := _quoted(value)) is not None}
        for name in names if texts else ():
            self.usage.literals.setdefault(name, set()).update(texts)
        if not orders and sum(bool(self._columns([side], _trimmed)) for side in sides) > 1:
            self.usage.textual |= names

    def _refuse_text(self, side: Node) -> None:
        """To SQLite, the text that a function gives is greater than every number."""
        side = bare(side)
        if isinstance(side, exp.Column):
            alias = self._aliases.get(side.name.lower(), side)
            # An alias with the name of a column that it uses does not hide that column.
            if side.name.lower() not in {c.name.lower() for c in alias.find_all(exp.Column)}:
                side = alias
        for value in origins(side):
            is_text = call_name(value) in _TO_TEXT or isinstance(value, exp.DPipe)
            if is_text and (names := [each.name for each in value.find_all(exp.Column)]):
                raise ValueError(
                    f"the query compares a number with the text that {call_name(value) or '||'} "
                    f"makes of column {listed(names[:1])}, and SQLite takes all text as greater; "
                    "put CAST(... AS REAL) around the text"
                )

    def note_names(self, node: Node) -> None:
        usage = self.usage
        if isinstance(node, exp.Table):
            usage.tables.add(node.name.lower())
        elif isinstance(node, exp.Join):
            shared = {each.name.lower() for each in node.args.get("using") or []}
            usage.names |= shared
            usage.textual |= shared
        elif isinstance(node, exp.Column) and not node.is_star:
            usage.names.add(node.name.lower())
            if node.name.lower() not in self._aliases:
                usage.required.append(node.name)

    def note_use(self, node: Node) -> None:
        usage, call = self.usage, call_name(node)
        self._computes(_conditions(node))
        if isinstance(node, _ARITHMETIC) or call in _ON_NUMBERS:
            if not node.find(exp.Interval):
                self._computes(_operands(node))
        elif call in TIME_ARGUMENT:
            usage.dated |= self._columns(node.expressions, _trimmed)
        elif _casts_to_number(node):
            usage.coerced |= self._columns([node], _tidied)
        elif call in _ON_TEXT or isinstance(node, exp.Like | exp.Glob | exp.DPipe):
            usage.textual |= self._columns(_operands(node), _tidied)
        elif call in ("LOWER", "UPPER") or isinstance(node, exp.Collate):
            usage.recased |= self._columns(_operands(node), _tidied)
        elif call in EXTREMES:
            self._orders(node.expressions, ranks=True)
        elif isinstance(node, exp.Ordered):
            key = bare(node.this)
            if isinstance(key, exp.Literal) and key.is_int:
                usage.orders_star |= usage.has_star
                self._orders(self._items[int(key.name) - 1 : int(key.name)], ranks=False)
            else:
                self._orders([key], ranks=False)
        elif isinstance(node, EQUALITIES + ORDERING):
            self._compares(_operands(node), orders=isinstance(node, ORDERING))
            if not node.find_ancestor(exp.Having):
                usage.compared |= self._columns(_operands(node))
        elif isinstance(node, exp.Is) and not isinstance(node.expression, exp.Null):
            self._compares(_operands(node), orders=False)
        elif isinstance(node, exp.Case) and node.this:
            usage.compared |= self._columns([node.this])
            self._compares([node.this, *(each.this for each in node.args["ifs"])], orders=False)


def _conditions(node: Node) -> list[Node]:
    """Its operands that are taken as true or false."""
    if isinstance(node, exp.Where | exp.Having | exp.And | exp.Or | exp.Not):
        return _operands(node)
    if isinstance(node, exp.Case) and not node.this:
        return [each.this for each in node.args["ifs"]]
    if isinstance(node, exp.Join) and node.args.get("on"):
        return [node.args["on"]]
    return node.expressions[:1] if call_name(node) in ("IF", "IIF") else []


def read(sql: str) -> Usage:
    tree = _parse.parse(sql, None, "sqlite")
    if not isinstance(tree, exp.Query):
        raise ValueError("the statement is not a SELECT; `hecache query` changes no file")
    reader = _Reader(tree)
    for node in tree.walk():
        reader.note_names(node)
        reader.note_use(node)
    return reader.usage
