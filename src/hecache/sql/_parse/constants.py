"""Constant expressions, worked out exactly on the client."""

from __future__ import annotations

import contextlib
import datetime as dt
import decimal
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pandas as pd
from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache.sql._parse.nodes import Node, bare, value_of
from hecache.sql._types import timestamp

# Wider than any encrypted number, and a limit on the work that 1e999999999 could ask for.
_EXACT = decimal.Context(prec=4000, Emax=4000, Emin=-4000, traps=[decimal.Inexact])
_TOO_LONG = "a constant has too many digits; keep it within 4,000"
_OPERATIONS: dict[type[Node], Callable[[Decimal, Decimal], Decimal]] = {
    exp.Add: _EXACT.add,
    exp.Sub: _EXACT.subtract,
    exp.Mul: _EXACT.multiply,
}
_UNITS = ("YEAR", "MONTH", "WEEK", "DAY")
NUMERAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)

Number = int | float | Decimal


def is_constant(node: Node) -> bool:
    """Whether it has only literals and parameters, with signs, +, - and *."""
    leaves = exp.Literal | exp.Placeholder | exp.Null | exp.Boolean
    inner = exp.Paren | exp.Pos | exp.Neg | exp.Add | exp.Sub | exp.Mul
    return all(isinstance(each, leaves | inner) for each in node.walk())


def as_decimal(number: Number | str) -> Decimal:
    """A float stands for its shortest decimal, so 0.07 is seven hundredths."""
    try:
        return _EXACT.create_decimal(repr(number) if isinstance(number, float) else number)
    except decimal.Inexact:
        raise ValueError(_TOO_LONG) from None


def as_fraction(number: Number) -> Fraction:
    return Fraction(as_decimal(number))


def shortest(number: Any) -> Any:
    """Without a Decimal's last zeros, so that `x * 1.10` has the places of `x * 1.1`."""
    return number.normalize(_EXACT) if isinstance(number, Decimal) else number


def constant(node: Node) -> Any:
    """The value of a node that `is_constant`. A literal with a point is a Decimal."""
    node = bare(node)
    if isinstance(node, exp.Placeholder):
        return value_of(node)
    if isinstance(node, exp.Null):
        return None
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if isinstance(node, exp.Literal):
        return int(node.name) if node.name.isdigit() else as_decimal(node.name)
    if isinstance(node, exp.Neg):
        operation, a, b = _OPERATIONS[exp.Sub], 0, number(node.this)
    else:
        operation, a, b = _OPERATIONS[type(node)], number(node.this), number(node.expression)
    if a is None or b is None:
        return None
    try:
        result = operation(as_decimal(a), as_decimal(b))
    except decimal.Inexact:
        raise ValueError(_TOO_LONG) from None
    return int(result) if isinstance(a, int) and isinstance(b, int) else result


def number(node: Node) -> Any:
    """As `constant`, where only a number or NULL will do."""
    value = constant(node)
    if isinstance(value, EncryptedNumber):
        raise TypeError(
            "an encrypted parameter is not supported inside an aggregate or a condition on rows; "
            "decrypt it first"
        )
    if value is not None and not isinstance(value, Number):
        raise TypeError(
            f"expected a number, not a {type(value).__name__}, to compute, compare or sort with an "
            "encrypted value; write a number without quotes, or finish in pandas"
        )
    return value


def moment(node: Node) -> dt.date | None:
    """The value of a constant date or time, plus or minus whole days, months or years.

    None for anything else, and for a result outside the years 1 to 9999.
    """
    node = bare(node)
    if isinstance(node, exp.Placeholder):
        value = value_of(node)
        return value if isinstance(value, dt.date) else None
    if not isinstance(node, exp.Add | exp.Sub) or not isinstance(node.expression, exp.Interval):
        return None
    start, steps = moment(node.this), _steps(node.expression.this)
    if (
        start is None
        or steps is None
        or (unit := node.expression.text("unit").upper()) not in _UNITS
    ):
        return None
    offset: dict[str, Any] = {f"{unit.lower()}s": steps if isinstance(node, exp.Add) else -steps}
    with contextlib.suppress(OverflowError, ValueError):
        # The engines count days and months in UTC.
        own = pd.Timestamp(start)
        own = own.tz_convert("UTC") if own.tzinfo else own
        end: dt.datetime = (own + pd.DateOffset(**offset)).to_pydatetime()
        return end if isinstance(start, dt.datetime) else end.date()
    return None


def _steps(count: Node | None) -> int | None:
    """The count of an INTERVAL, if that is a constant whole number."""
    if count is None or not is_constant(count):
        return None
    with contextlib.suppress(TypeError):
        # Arithmetic on text is left to the engine.
        text = count.name if isinstance(count, exp.Literal) else str(constant(count))
        return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else None
    return None


def times(node: Node) -> list[dt.date]:
    """The constant dates and times anywhere in a node, unless it has a column too."""
    values = [] if node.find(exp.Column) else map(value_of, node.find_all(exp.Placeholder))
    found = (timestamp(value) if isinstance(value, str) else value for value in values)
    return [each for each in found if isinstance(each, dt.date)]
