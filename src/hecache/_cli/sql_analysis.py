"""What a SELECT does with each column, which decides what is loaded and how.

Columns are matched by name alone, in lower case. At worst, that loads one too many.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from hecache.sql import _constants, _parse
from hecache.sql._flow import EQUALITIES, ORDERING, origins
from hecache.sql._parse import EXTREMES, TIME_ARGUMENT, Node, bare, call_name

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
_ON_NUMBERS = _parse.SPREADS | _parse._names(
    "SUM AVG ABS SIGN ROUND FLOOR CEIL CEILING MOD POW POWER SQRT EXP LN LOG LOG2 LOG10"
)
_TIDYING = ("TRIM", "LTRIM", "RTRIM", "REPLACE", "LOWER", "UPPER", "CAST")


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


def _operands(node: Node) -> list[Node]:
    return list(node.iter_expressions())


def _tidied(node: Node) -> list[Node]:
    """As origins, but also through functions that leave most of a text as it is."""
    return [
        inner
        for value in origins(node)
        for inner in (
            _tidied(value.expressions[0])
            if call_name(value) in _TIDYING and value.expressions
            else [value]
        )
    ]


def _casts_to_number(node: Node) -> bool:
    """By SQLite's rules of affinity."""
    if call_name(node) != "CAST":
        return False
    kind = node.expressions[-1].name.upper()
    return not any(word in kind for word in ("CHAR", "CLOB", "TEXT", "BLOB"))


def _is_number(node: Node) -> bool:
    if isinstance(node, exp.Literal):
        return node.is_number
    if isinstance(node, _ARITHMETIC):
        return _constants.moment(node) is None
    return call_name(node) in _ON_NUMBERS or call_name(node) in ("COUNT", "LENGTH")


def read(sql: str) -> Usage:
    tree = _parse.parse(sql, None, "sqlite")
    if not isinstance(tree, exp.Query):
        raise ValueError("the statement is not a SELECT; `hecache query` changes no file")
    items = tree.expressions
    aliases = {each.alias.lower(): each.this for each in items if isinstance(each, exp.Alias)}
    usage = Usage(has_star=any(each.is_star for each in items))

    def columns(nodes: list[Node]) -> set[str]:
        found = [value for node in nodes for value in origins(node)]
        names = {each.name.lower() for each in found if isinstance(each, exp.Column)}
        behind = [value for name in names & aliases.keys() for value in origins(aliases[name])]
        return names | {each.name.lower() for each in behind if isinstance(each, exp.Column)}

    def computes(nodes: list[Node]) -> None:
        usage.computed |= columns(nodes)
        usage.coerced |= columns([inner for node in nodes for inner in _tidied(node)])

    for node in tree.walk():
        if isinstance(node, exp.Table):
            usage.tables.add(node.name.lower())
        elif isinstance(node, exp.Join):
            usage.names |= {each.name.lower() for each in node.args.get("using") or []}
        elif isinstance(node, exp.Column) and not node.is_star:
            usage.names.add(node.name.lower())
            if node.name.lower() not in aliases:
                usage.required.append(node.name)
        elif isinstance(node, _ARITHMETIC) or call_name(node) in _ON_NUMBERS:
            if not node.find(exp.Interval):
                computes(_operands(node))
        elif call_name(node) in TIME_ARGUMENT:
            usage.dated |= columns(node.expressions)
        elif _casts_to_number(node):
            usage.coerced |= columns(_tidied(node))
        elif isinstance(node, exp.Where | exp.And | exp.Or | exp.Not):
            computes(_operands(node))
        elif call_name(node) in EXTREMES:
            usage.ordered |= columns(node.expressions)
        elif isinstance(node, exp.Ordered):
            key = bare(node.this)
            if isinstance(key, exp.Literal) and key.is_int:
                usage.orders_star |= usage.has_star
                usage.ordered |= columns(items[int(key.name) - 1 : int(key.name)])
            else:
                usage.ordered |= columns([key])
        elif isinstance(node, EQUALITIES + ORDERING):
            sides = _operands(node)
            values = [value for side in sides for value in origins(side)]
            if any(map(_is_number, values)):
                computes(sides)
            elif isinstance(node, ORDERING):
                usage.ordered |= columns(sides)
            if not node.find_ancestor(exp.Having):
                usage.compared |= columns(sides)
        elif isinstance(node, exp.Case) and node.this:
            usage.compared |= columns([node.this])
            if any(_is_number(bare(each.this)) for each in node.args["ifs"]):
                usage.computed |= columns([node.this])
    return usage
