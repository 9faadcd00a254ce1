"""Operations on hidden and tokenized values: the engine's on tokens, or else the key holder's."""

from __future__ import annotations

import datetime as dt
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from hecache._pandas.label_types import NUMBERS
from hecache.sql._compute import comparisons
from hecache.sql._parse import constants, flow
from hecache.sql._parse.nodes import (
    CASTS,
    COMPARISONS,
    Node,
    bare,
    call_name,
    describe,
    placeholder,
    rebuilt,
    value_of,
    words,
)
from hecache.sql._plan import syntax, tokens
from hecache.sql._plan.calls import Calls
from hecache.sql._plan.labels import Labels
from hecache.sql._plan.values import (
    TRUTH,
    Clear,
    Constant,
    Local,
    Sealed,
    Type,
    Value,
    combined,
    constant,
    either,
    nodes_of,
)
from hecache.sql._types import ClearType, as_stored, timestamp

MATCHES = (exp.Like, exp.ILike, exp.Glob, exp.Escape)
# Whatever their arguments, these give numbers.
_COUNTS = words(
    """
    LENGTH CHAR_LENGTH LEN STRLEN INSTR STRPOS ASCII UNICODE LEVENSHTEIN JULIANDAY YEAR QUARTER
    MONTH WEEK DAY DAYOFWEEK WEEKDAY DAYOFMONTH DAYOFYEAR HOUR MINUTE SECOND DATEDIFF DATE_DIFF
    """
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)", re.ASCII)
_NUMBER_TYPE = re.compile(r"\w*INT(EGER)?|(UN)?SIGNED.*|REAL|DOUBLE|FLOAT|(DECIMAL|NUMERIC).*")
_SIGNS = (exp.Paren, exp.Pos, exp.Neg)
_INLINE = (exp.Literal, exp.Placeholder, exp.Null, exp.Boolean, exp.Var, *_SIGNS)
_VARYING = object()


def constant_of(value: Value) -> Any:
    """Of a clear value that needs no engine."""
    if isinstance(value, Constant) and not (value.type.is_encrypted or value.type.is_null):
        return value.value
    if not isinstance(value, Clear):
        return _VARYING
    node = bare(value.node)
    # Arithmetic on text or on dates is the engine's, as in DATE '2024-01-31' + 1.
    given = (value_of(each) for each in node.find_all(exp.Placeholder) if each is not node)
    if constants.is_constant(node) and all(isinstance(v, constants.Number | None) for v in given):
        return constants.constant(node)
    return constants.moment(node) or _VARYING


def is_constant(value: Value) -> bool:
    return constant_of(value) is not _VARYING


def decided(node: Node, parts: Sequence[Value]) -> Value | None:
    """A test of constants alone, so that `:d IS NULL OR dept = :d` does not send its value."""
    if type(node) not in (exp.Is, *COMPARISONS):
        return None
    if not any(isinstance(bare(each), exp.Placeholder) for each in nodes_of(parts)):
        return None
    a, b = values = list(map(constant_of, parts))
    if _VARYING in values or (isinstance(node, exp.Is) and b is not None):
        return None
    if isinstance(node, exp.Is):
        holds = (a is None) != bool(node.args.get("negate"))
    elif all(isinstance(each, str) for each in values):
        # Each engine compares constants by code point.
        holds = comparisons.TESTS[COMPARISONS[type(node)]](a, b)
    elif all(isinstance(each, constants.Number) for each in values):
        holds = comparisons.TESTS[COMPARISONS[type(node)]](*map(constants.as_decimal, values))
    else:
        return None
    test = syntax.binary(exp.EQ, syntax.number(1), syntax.number(int(holds)))
    return Clear(exp.Paren(this=test), type=TRUTH)


def gives_number(node: Node) -> bool:
    if call_name(node) in CASTS:
        return bool(_NUMBER_TYPE.fullmatch(node.expressions[1].name))
    return isinstance(node, exp.Extract) or call_name(node) in _COUNTS


def _as_number(value: Any) -> Any:
    return (
        constants.as_decimal(value)
        if isinstance(value, str) and _NUMBER.fullmatch(value)
        else value
    )


def _in_type(column: Labels, value: Any) -> Any:
    """As an engine would read a constant beside a clear column of that type."""
    value = column.constant(_as_number(value) if column.kind in NUMBERS else value)
    if column.kind == "float" and not isinstance(value, int):
        kind, value = ClearType("float", column.type), float(value)
        return float(as_stored(np.array(value), kind)) if kind.short_float else value
    is_day = column.kind == "date" and isinstance(value, dt.datetime) and value.time() == dt.time()
    return value.date() if is_day else value


def typed(parts: Sequence[Value]) -> list[Value]:
    """The operands of a comparison, with its constants in the type of the others."""
    others = [each.type for each in parts if not is_constant(each)]
    read: Callable[[Any], Any]
    if column := either(others).sealed:
        read = functools.partial(_in_type, column)
    elif others and all(each.is_private and not each.is_text for each in others):
        read = _as_number
    else:
        return list(parts)
    return [
        part if value is _VARYING or value is None else constant(read(value))
        for part, value in zip(parts, map(constant_of, parts), strict=True)
    ]


def dated(options: Sequence[Value]) -> list[Value]:
    """The options of a choice. Beside a column of dates, text that spells a date is one."""
    kinds = {each.type.sealed.kind for each in options if each.type.sealed}

    def read(option: Value) -> Value:
        if not (isinstance(text := constant_of(option), str) and (moment := timestamp(text))):
            return option
        is_day = kinds == {"date"} and text == moment.date().isoformat()
        return constant(moment.date() if is_day else moment)

    return list(map(read, options) if kinds and kinds <= {"date", "datetime"} else options)


def by_engine(calls: Calls, node: Node, parts: Sequence[Value]) -> Value | None:
    """The operation on tokens or on order codes, if those can serve it."""
    if call_name(node) in ("COALESCE", "IFNULL", "IF", "IIF"):
        tests = parts[: call_name(node) in ("IF", "IIF")]
        if len(nodes_of(tests)) < len(tests) or not tokens.shared(parts[len(tests) :]):
            return None
        return tokens.lifted(Clear(rebuilt(node, tokens.nodes(parts))), parts[len(tests) :])
    is_same = isinstance(node, exp.Is) and not isinstance(node.expression, exp.Null | exp.Boolean)
    is_equality = isinstance(node, flow.EQUALITIES) or is_same
    sealed = [each for each in parts if not is_constant(each)]
    operands = _tokens(calls, sealed, parts) if is_equality else None
    if operands is None and (type(node) in COMPARISONS or isinstance(node, exp.Between | exp.In)):
        operands = _order_codes(sealed, parts) if calls.key else None
    return Clear(exp.Paren(this=rebuilt(node, operands)), type=TRUTH) if operands else None


def _tokens(calls: Calls, sealed: list[Value], parts: Sequence[Value]) -> list[Node] | None:
    if (column := tokens.shared(sealed)) is None:
        return None
    values = list(map(constant_of, parts))
    known = [_in_type(column, each) for each in values if each is not _VARYING and each is not None]
    if known and calls.key is None:
        raise TypeError(
            f"comparing {column.title} with a clear value needs the secret key; run the query with "
            f"it, or pass key.token(value, {column.domain!r}) as a parameter"
        )
    # Objects may be timestamps with a zone or without, whose tokens differ.
    if known and "datetime[object]" in column.type:
        return None
    made = iter(column.tokens(known, calls.key) if known and calls.key else ())
    return [
        tokens.nodes([part])[0] if value is _VARYING or value is None else tokens.sent(next(made))
        for part, value in zip(parts, values, strict=True)
    ]


def _order_codes(sealed: list[Value], parts: Sequence[Value]) -> list[Node] | None:
    own, *others = sealed
    if others or not (isinstance(own, Sealed) and own.order):
        return None

    def code(part: Value) -> Node:
        if (value := constant_of(part)) is _VARYING or value is None:
            return nodes_of([own.args[-1] if part is own else part])[0]
        return placeholder(own.column.order_code(_in_type(own.column, value)))

    return list(map(code, parts))


def listed(calls: Calls, node: Node, parts: Sequence[Value]) -> Value | None:
    """An IN of constants alone as one operation, in place of a comparison for each."""
    if not isinstance(node, exp.In) or parts[0].type.sources or parts[0].type.is_collated:
        return None
    own, *others = (calls.label(each) for each in parts)
    values = [v.value for v in others if isinstance(v, Constant) and not v.type.is_encrypted]
    kinds = {isinstance(v, constants.Number) or type(v) for v in values if v is not None}
    if len(values) < len(others) or len(kinds) > 1:
        return None
    own = calls.comparable(own, "IN")
    written = rebuilt(node, [syntax.column("c0"), *map(placeholder, values)])
    kind = Type(name=own.type.name, is_truth=True, is_private=True)
    return Local(written, lambda own, _: comparisons.among(own[0], values), args=(own,), type=kind)


def local(calls: Calls, node: Node, parts: Sequence[Value]) -> Value:
    """A function or an operator that the key holder leaves to an engine in its own memory."""
    kind = combined(each.type for each in parts)
    kind.withhold()
    if isinstance(node, exp.Collate):
        raise TypeError(
            "COLLATE is not supported with hidden or tokenized values, which compare by code "
            "point; use LOWER on both sides"
        )
    args: list[Value] = []

    def slot(value: Value) -> Node:
        args.append(calls.plain(value, describe(node)))
        return syntax.column(f"c{len(args) - 1}")

    def operand(part: Value) -> Node:
        if isinstance(part, Local) and isinstance(part.node, (exp.Interval, *MATCHES)):
            # These are no values on their own, but parts of the operation around them.
            return part.node.transform(
                lambda n: slot(part.args[int(n.name[1:])]) if isinstance(n, exp.Column) else n
            )
        if isinstance(part, Clear) and all(isinstance(n, _INLINE) for n in part.node.walk()):
            return part.node
        if isinstance(part, Constant) and not part.type.is_encrypted:
            return placeholder(part.value)
        return slot(part)

    own = rebuilt(node, list(map(operand, parts)))
    is_truth = isinstance(node, MATCHES)
    result = Type(
        name=kind.name,
        is_label=not is_truth,
        is_truth=is_truth,
        is_text=not (is_truth or gives_number(node)),
        is_private=True,
    )
    run = None if isinstance(node, exp.Interval) else calls.local(own)
    return Local(own, run, args=tuple(args), type=result)
