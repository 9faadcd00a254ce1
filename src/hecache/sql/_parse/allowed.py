"""The allow-list of expressions: what has no entry here is refused."""

from __future__ import annotations

import re

from sqlglot import exp

from hecache.sql._parse import constants
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    CASTS,
    COMPARISONS,
    PAIRED,
    WINDOW_FUNCTIONS,
    Node,
    aggregates_rows,
    call_name,
    describe,
    has_aggregate,
    has_window,
    is_windowed,
    only,
    refuse,
)
from hecache.sql._parse.tokens import CAST_TYPE, NUMBER

_BINARY = ("this", "expression", "typed", "safe", "negate")
_TESTS = (*COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is, exp.Like)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.BitwiseAnd, exp.BitwiseOr)
# The parts that each kind of node may have.
_PARTS: dict[type[Node], tuple[str, ...]] = {
    **dict.fromkeys((*_TESTS, *_ARITHMETIC, exp.And, exp.Or, exp.Escape, exp.Extract), _BINARY),
    **dict.fromkeys((exp.Paren, exp.Pos, exp.Neg, exp.Not, exp.Exists), ("this",)),
    **dict.fromkeys((exp.Placeholder, exp.Boolean, exp.Var), ("this",)),
    **dict.fromkeys((exp.Null, exp.Star), ()),
    **dict.fromkeys((exp.Distinct, exp.Order), ("expressions",)),
    exp.Literal: ("this", "is_string"),
    exp.Column: ("this", "table"),
    exp.Between: ("this", "low", "high"),
    exp.In: ("this", "expressions", "query"),
    exp.Case: ("this", "ifs", "default"),
    exp.If: ("this", "true"),
    exp.Interval: ("this", "unit", "fraction_in_string"),
    exp.Anonymous: ("this", "expressions"),
    exp.Window: ("this", "partition_by", "order", "spec"),
    exp.WindowSpec: ("kind", "start", "start_side", "end", "end_side"),
    exp.Ordered: ("this", "desc", "nulls_first"),
}
_PREFIX = "_he_"


def check_name(name: str, what: str) -> str:
    if not name:
        raise ValueError(f"the name of a {what} must not be empty")
    if name.lower().startswith(_PREFIX):
        raise ValueError(
            f"names that start with {_PREFIX} are hecache's own, so {name!r} is refused"
        )
    return name


def check(node: Node, dialect: Dialect) -> None:
    """For an expression that reads no table, as in the VALUES of an INSERT."""
    for each in node.dfs():
        if isinstance(each, exp.Query):
            refuse("a subquery")
        if isinstance(each, exp.Column):
            refuse(f"the column {each.name!r} in this place", "write a constant")
        if isinstance(each, exp.Window):
            refuse(f"{describe(each)} in VALUES")
        check_node(each, dialect)
    if has_aggregate(node):
        refuse("an aggregate in VALUES")


def check_node(node: Node, dialect: Dialect) -> None:
    """Checks one node of an expression and its place, but not the nodes below it."""
    parts = _BINARY if type(node) in dialect.operators else _PARTS.get(type(node))
    if parts is None:
        refuse(describe(node))
    only(node, *parts)
    if isinstance(node, exp.Anonymous):
        _check_call(node)
    elif isinstance(node, exp.Predicate | exp.Binary):
        _check_operands(node)
    elif not _is_in_place(node):
        refuse("* in an expression" if isinstance(node, exp.Star) else f"{describe(node)} here")
    if isinstance(node, exp.Collate):
        _check_word(node.expression)
    elif isinstance(node, exp.Extract):
        _check_word(node.this)
    elif isinstance(node, exp.Interval) and node.args.get("unit"):
        _check_word(node.args["unit"])
    dialect.check_node(node)


def _is_in_place(node: Node) -> bool:
    user = node.parent
    match node:
        case exp.Star():
            return user is not None and call_name(user) == "COUNT" and len(user.expressions) == 1
        case exp.Distinct():
            return user is not None and aggregates_rows(user) and node.index == 0
        case exp.If():
            return isinstance(user, exp.Case) and node.arg_key == "ifs"
        case exp.Order() | exp.WindowSpec():
            return isinstance(user, exp.Window) and node.arg_key in ("order", "spec")
        case exp.Var():
            is_cast = user is not None and call_name(user) in CASTS and node.index == 1
            if isinstance(user, exp.Collate | exp.Extract | exp.Interval):
                words = {"collate": "expression", "extract": "this", "interval": "unit"}
                return node.arg_key == words[user.key]
            return is_cast and bool(CAST_TYPE.fullmatch(node.name))
        case exp.Literal() if node.is_string:
            return isinstance(user, exp.Interval)
        case exp.Literal():
            return bool(NUMBER.fullmatch(node.name))
        case exp.Interval():
            return node.this is not None
        case exp.Case():
            return bool(node.args.get("ifs"))
    return True


def _check_word(node: Node) -> None:
    """A unit or a collation, which cannot be a parameter."""
    if not isinstance(node, exp.Var):
        refuse(f"{describe(node)} as a unit or a collation", "write its name without quotes")
    if not re.fullmatch(r"\w+", node.name, re.ASCII):
        refuse(f"the word {node.name!r}")


def _check_operands(node: Node) -> None:
    """The dialects read `a = b < c` and `a IS NULL + 1` differently."""
    if isinstance(node, exp.And | exp.Or | exp.Escape):
        return
    for part in map(node.args.get, ("this", "expression", "low", "high")):
        is_test = isinstance(part, exp.Predicate | exp.Not | exp.Escape)
        if is_test and not isinstance(part, exp.SubqueryPredicate):
            refuse("a bare comparison as an operand", "put it in parentheses")


def _check_call(node: exp.Anonymous) -> None:
    name, arguments = node.name, node.expressions
    if name in CASTS and not (len(arguments) == 2 and isinstance(arguments[1], exp.Var)):
        refuse("this form of CAST", "write CAST(value AS type)")
    if any(isinstance(each, exp.Select | exp.SetOperation) for each in arguments):
        refuse(f"a bare query as an argument of {name}", "put it in parentheses")
    counts: tuple[int, ...]
    if name in WINDOW_FUNCTIONS:
        if not is_windowed(node):
            raise ValueError(f"{name} is a window function; write OVER (...) after it")
        counts = WINDOW_FUNCTIONS[name]
    elif name in PAIRED:
        counts = (2,)
    elif aggregates_rows(node):
        counts = (2,) if name.startswith("QUANTILE") else (1,)
    else:
        return
    if arguments and isinstance(arguments[0], exp.Distinct) and name != "COUNT":
        arguments = [*arguments[0].expressions, *arguments[1:]]
    if len(arguments) not in counts:
        wanted = " or ".join(map(str, counts))
        noun = "argument" if wanted == "1" else "arguments"
        raise ValueError(f"{name} takes {wanted} {noun}, not {len(arguments)}")
    if name.startswith("QUANTILE"):
        share = constants.constant(arguments[1]) if constants.is_constant(arguments[1]) else None
        if not isinstance(share, constants.Number) or not 0 <= share <= 1:
            raise ValueError(f"the second argument of {name} must be a constant from 0 to 1")


def check_nesting(node: Node) -> None:
    """Checks what is inside an aggregate or a window function, once aliases are replaced."""
    parts = list(node.iter_expressions())
    if any(map(has_window, parts)):
        where = "another" if isinstance(node, exp.Window) else "an aggregate"
        refuse(f"a window function inside {where}", "compute it in a subquery")
    if not isinstance(node, exp.Window) and any(map(has_aggregate, parts)):
        refuse("an aggregate of an aggregate")
