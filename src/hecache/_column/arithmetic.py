"""Row-by-row arithmetic. Operands have one length, and a clear one is a column with no term."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hecache._column import formula, products
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import decimals, integers, number_type
from hecache._numbers.integers import Integers, Mask
from hecache._numbers.number_type import Family, NumberType

# A reciprocal that ends within this many places keeps the result a decimal.
_RECIPROCAL_PLACES = 22


def require_linear(column: NumericColumn) -> None:
    if column.is_finished:
        formula.refuse()


def _result(
    a: NumericColumn, b: NumericColumn, family: Family = "int"
) -> tuple[NumberType, Mask | None]:
    require_linear(a)
    require_linear(b)
    kind = number_type.common([a.type, b.type]).widened(family)
    if a.nulls is None or b.nulls is None:
        return kind, b.nulls if a.nulls is None else a.nulls
    return kind, a.nulls | b.nulls


def _beside(hidden: NumericColumn, clear: NumericColumn) -> NumericColumn:
    """A row that a clear null makes null gives up its slot, which is then known to be carried."""
    if clear.values.terms or clear.nulls is None or not (clear.nulls & ~hidden.null_mask()).any():
        return hidden
    squares = hidden.squares and hidden.squares.zeroed(clear.nulls)
    return replace(hidden, values=hidden.values.zeroed(clear.nulls), squares=squares)


def _scaled(
    column: NumericColumn,
    numerator: Integers,
    denominator: Integers,
    kind: NumberType,
    nulls: Mask | None,
) -> NumericColumn:
    squares = column.squares and column.squares.scaled(numerator, denominator).scaled(
        numerator, denominator
    )
    return NumericColumn(column.values.scaled(numerator, denominator), kind, nulls, squares)


def negate(column: NumericColumn) -> NumericColumn:
    require_linear(column)
    return replace(column, values=column.values.scaled(-1), type=column.type.widened())


def add(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    kind, nulls = _result(a, b)
    hidden, clear = (a, b) if a.values.terms else (b, a)
    hidden = _beside(hidden, clear)
    squares: Linear | None = None
    if hidden.squares and not clear.values.terms:
        # (x + c)^2 = x^2 + (2x + c) * c
        c = clear.values
        squares = hidden.squares.plus(
            hidden.values.scaled(2).plus(c).scaled(c.offset, c.denominator)
        )
    total = hidden.values.plus(clear.values)
    if nulls is not None and clear.values.terms and len(total.terms) == 1:
        # Like terms merged. The slot of a null row would now pass for an encrypted zero.
        were_single = len(a.values.terms) == len(b.values.terms) == 1
        if (valued := a.null_mask() ^ b.null_mask() if were_single else nulls).any():
            total = total.zeroed(valued)
    return NumericColumn(total, kind, nulls, squares)


def subtract(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    return add(a, negate(b))


def multiply(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    """Null where either is. If both are encrypted, their products must have been stored for
    these very rows, or else this raises `products.NoProductError`, which is a TypeError."""
    hidden, clear = (a, b) if a.values.terms else (b, a)
    if clear.values.terms:
        return _stored_product(a, b)
    return _scaled(hidden, clear.values.offset, clear.values.denominator, *_result(a, b))


def _stored_product(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    kind, nulls = _result(a, b)
    ready = (
        products.by_squares(x.values, x.squares, y.values, nulls)
        for x, y in ((a, b), (b, a))
        if x.squares
    )
    values = next(filter(None, ready), None) or products.multiply(a.values, b.values, nulls)
    is_bare = all(len(x.terms) == 1 and integers.equals(x.offset, 0) for x in (a.values, b.values))
    if nulls is not None and not is_bare and (valued := a.null_mask() ^ b.null_mask()).any():
        # A null row would otherwise keep the slot of the factor that has a value.
        values = values.zeroed(valued)
    return NumericColumn(values, kind, nulls)


def power(base: NumericColumn, exponent: NumericColumn) -> NumericColumn:
    """As repeated multiplication, so the exponent is one clear whole number from 1 to 3."""
    own = exponent.values
    top, bottom = integers.collapsed(own.offset), integers.collapsed(own.denominator)
    is_plain = not own.terms and not exponent.null_mask().any()
    counts = [n for n in (1, 2, 3) if is_plain and np.all(top == integers.multiply(bottom, n))]
    if not counts:
        raise TypeError(
            "this power of an encrypted value needs the plaintext; decrypt first, or use the "
            "exponent 2 or 3 on a column that was encrypted with variance=True or products="
        )
    result = functools.reduce(multiply, [base] * counts[0])
    return replace(result, type=_result(result, exponent)[0])


def multiply_by_mask(column: NumericColumn, mask: Mask) -> NumericColumn | None:
    """What `multiply` gives, if the mask can stay as bits."""
    if (masked := column.masked(mask, selects=False)) is None:
        return None
    kind = number_type.common([column.type, NumberType("bool", "numpy")]).widened("int")
    return replace(masked, type=kind)


def divide(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    if b.values.terms:
        raise TypeError(
            "an encrypted value cannot be a divisor; decrypt both sides, and then divide"
        )
    kind, nulls = _result(a, b, "float")
    divisor = b.values.offset
    if nulls is not None and nulls.any():
        divisor = integers.replaced(divisor, nulls, 1)
    divisor = integers.collapsed(divisor) if len(a) else 1
    if np.any(zero := divisor == 0):
        raise ZeroDivisionError(
            f"the divisor is zero at position {int(np.argmax(zero))}, and an encrypted value "
            "cannot be infinite; drop such rows or make them null"
        )
    sign: Integers = (
        (1 if divisor > 0 else -1) if isinstance(divisor, int) else np.where(divisor > 0, 1, -1)
    )
    numerator = integers.multiply(b.values.denominator, integers.collapsed(sign))
    denominator = integers.multiply(divisor, integers.collapsed(sign))
    if isinstance(numerator, int) and isinstance(denominator, int):
        places = decimals.places_of(denominator // math.gcd(numerator, denominator))
        if places is not None and places <= _RECIPROCAL_PLACES:
            numerator, denominator = numerator * 10**places // denominator, 10**places
    return _scaled(_beside(a, b), numerator, denominator, kind, nulls)


Operation = Callable[[NumericColumn, NumericColumn], NumericColumn]
