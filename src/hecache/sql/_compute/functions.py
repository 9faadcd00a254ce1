"""SQL's numeric functions on plaintext. A NULL operand gives NULL."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hecache._column import arithmetic
from hecache._column.numeric import NumericColumn
from hecache._numbers import decimals, integers, number_type
from hecache._numbers.integers import Array, Integers, Mask
from hecache._numbers.number_type import FLOAT, INT
from hecache.errors import CapacityError
from hecache.sql._compute import exact, series
from hecache.sql._compute.exact import Vector

# POWER is exact for whole exponents up to this size, and is worked out in doubles otherwise.
_MOST_EXACT_EXPONENT = 32
_MOST_PLACES = 1000


def _signs(values: Integers) -> Integers:
    if isinstance(values, int):
        return (values > 0) - (values < 0)
    return np.asarray(np.sign(values), dtype=np.int64)


def _sizes(values: Integers) -> Integers:
    return abs(values) if isinstance(values, int) else np.abs(values)


def _toward_zero(top: Integers, bottom: Integers) -> Integers:
    """The quotient by a positive number."""
    if integers.equals(bottom, 1):
        return top
    return integers.multiply(integers.quotient(_sizes(top), bottom), _signs(top))


def clamped(column: NumericColumn, limit: int) -> Integers:
    """The whole part of each `plain` row, brought within a limit on either side of 0."""
    values = integers.collapsed(_toward_zero(column.values.offset, column.values.denominator))
    if isinstance(values, int):
        return max(-limit, min(values, limit))
    return np.asarray(np.clip(values, -limit, limit), dtype=np.int64)


def divide(a: Vector, b: Vector) -> NumericColumn:
    """The dividend may be encrypted. Division by zero gives NULL."""
    top, bottom = exact.numbers(a), exact.numbers(b)
    if not bottom.terms():
        bottom = exact.plain(bottom)
        zero = np.asarray(exact.numerators(bottom) == 0, dtype=bool)
        bottom = replace(bottom, nulls=series.or_none(zero))
    if bottom.nulls is None:
        # The dividend's NULLs would otherwise give a constant divisor a denominator for each row.
        return replace(arithmetic.divide(replace(top, nulls=None), bottom), nulls=top.nulls)
    return arithmetic.divide(top, bottom)


def absolute(vector: Vector) -> NumericColumn:
    x = exact.plain(vector)
    return replace(
        x, values=replace(x.values, offset=_sizes(x.values.offset)), type=x.type.widened()
    )


def sign(vector: Vector) -> NumericColumn:
    x = exact.plain(vector)
    return exact.column_of(_signs(x.values.offset), 1, len(x), INT, x.nulls)


def floor(vector: Vector) -> NumericColumn:
    x = exact.plain(vector)
    below = integers.quotient(x.values.offset, x.values.denominator)
    return exact.column_of(below, 1, len(x), INT, x.nulls)


def ceiling(vector: Vector) -> NumericColumn:
    return arithmetic.negate(floor(arithmetic.negate(exact.plain(vector))))


def to_places(rounds: bool, vector: Vector, places: Vector | None = None) -> NumericColumn:
    """ROUND, with halves going away from zero, or else TRUNCATE. Places may be negative."""
    x = exact.plain(vector)
    own, nulls, kind = x.values, x.nulls, x.type.widened()
    count: Integers = 0
    if places is not None:
        wanted = exact.plain(places)
        count, nulls = clamped(wanted, _MOST_PLACES), series.either(nulls, wanted.nulls)
    if kind.family == "int":
        count = (count - _sizes(count)) // 2
    if (
        isinstance(count, int)
        and isinstance(own.denominator, int)
        and decimals.fits_places(own.denominator, count)
    ):
        return NumericColumn(own, kind, nulls)
    up = exact.powers_of_ten((_sizes(count) + count) // 2)
    down = exact.powers_of_ten((_sizes(count) - count) // 2)
    shared = integers.gcd(up, own.denominator)
    top = integers.multiply(own.offset, integers.quotient(up, shared))
    bottom = integers.multiply(integers.quotient(own.denominator, shared), down)
    if rounds:
        top = integers.add(top, integers.multiply(_signs(top), integers.quotient(bottom, 2)))
    return exact.column_of(
        integers.multiply(_toward_zero(top, bottom), down), up, len(x), kind, nulls
    )


def modulo(a: Vector, b: Vector) -> NumericColumn:
    """With the sign of the dividend."""
    x, y = exact.plain(a), exact.plain(b)
    for_x, for_y = exact.paddings(x.values, y.values)
    top, bottom = (
        integers.multiply(x.values.offset, for_x),
        integers.multiply(y.values.offset, for_y),
    )
    denominator = integers.multiply(x.values.denominator, for_x)
    zero = series.or_none(np.asarray(exact.numerators(y) == 0, dtype=bool))
    step = _sizes(bottom)
    step = max(step, 1) if isinstance(step, int) else np.maximum(step, 1)
    rest = integers.add(top, integers.multiply(_toward_zero(top, step), -step))
    kind = number_type.common([x.type, y.type]).widened()
    return exact.column_of(rest, denominator, len(x), kind, series.either(x.nulls, zero))


def whole_quotient(a: Vector, b: Vector) -> NumericColumn:
    """The planner takes a call such as SQRT(n) for an integer, so the values are checked here."""
    x, y = exact.plain(a), exact.plain(b)
    if not (_are_whole(x).all() and _are_whole(y).all()):
        raise TypeError(
            "integer division (// or DIV) of a protected value takes only whole numbers; write "
            "a / b, and ROUND or FLOOR the result"
        )
    return floor(to_places(False, divide(x, y)))


def power(a: Vector, b: Vector) -> NumericColumn:
    x, y = exact.plain(a), exact.plain(b)
    if not len(x):
        return replace(x, type=FLOAT)
    inexact = _MOST_EXACT_EXPONENT + 1
    exponents = integers.as_array(clamped(y, inexact), len(y))
    exponents = np.where(_are_whole(y) & (abs(exponents) < inexact), exponents, inexact)
    pieces, places = [], []
    for exponent in np.unique(exponents).tolist():
        rows = np.flatnonzero(exponents == exponent)
        base = x.select(rows)
        places.append(rows)
        if exponent == inexact:
            pieces.append(_power_in_doubles(base, y.select(rows)))
        else:
            pieces.append(_whole_power(base, exponent))
    result = exact.scattered(pieces, places)
    return NumericColumn(result.values, FLOAT, series.either(result.nulls, y.nulls))


def _are_whole(column: NumericColumn) -> Mask:
    own = column.values
    below = integers.multiply(integers.quotient(own.offset, own.denominator), own.denominator)
    return np.asarray(integers.as_array(below, own.size) == exact.numerators(column), dtype=bool)


def _whole_power(base: NumericColumn, exponent: int) -> NumericColumn:
    one = result = exact.column_of(1, 1, len(base), FLOAT, base.nulls)
    for _ in range(abs(exponent)):
        result = arithmetic.multiply(result, base)
    return divide(one, result) if exponent < 0 else result


def _power_in_doubles(x: NumericColumn, y: NumericColumn) -> NumericColumn:
    bases, exponents = exact.numerators(x), exact.numerators(y)
    undefined = ((bases < 0) & ~_are_whole(y)) | ((bases == 0) & (exponents < 0))
    # A double cannot tell whether a very large exponent is odd.
    odd = exact.numerators(floor(y)) % 2 == 1
    with np.errstate(all="ignore"):
        sizes = np.power(np.abs(exact.floats(x)), exact.floats(y))
    values = np.where((bases < 0) & odd, -sizes, sizes)
    return _from_doubles(values, series.either(x.nulls, series.or_none(undefined)))


def in_doubles(
    function: Callable[[Array], Array], least_sign: int, vector: Vector
) -> NumericColumn:
    """NULL where the sign of the operand is below `least_sign`, which is outside the domain."""
    x = exact.plain(vector)
    outside = integers.as_array(_signs(x.values.offset), len(x)) < least_sign
    with np.errstate(all="ignore"):
        values = function(exact.floats(x))
    return _from_doubles(values, series.either(x.nulls, series.or_none(outside)))


def _from_doubles(values: Array, nulls: Mask | None) -> NumericColumn:
    values = values if nulls is None else np.where(nulls, 0.0, values)
    if not np.isfinite(values).all():
        raise CapacityError("a result is too large for a float; scale its operands first")
    return exact.from_floats(values, nulls)


def as_float(vector: Vector) -> Vector:
    """If it decrypts to floats, the shortest decimals of those floats."""
    if not isinstance(vector, NumericColumn) or vector.type.family != "float":
        return vector
    x = exact.plain(vector)
    base = "float64" if x.type.base == "float" else x.type.base
    limits, places = np.finfo(base), decimals.exponent_of(x.values.denominator)
    # A decimal of so few digits is the shortest of its float, unless that float is subnormal.
    if (
        places is not None
        and places <= -limits.minexp * 3 // 10
        and integers.magnitude(x.values.offset) < 10 ** int(limits.precision)
    ):
        return x
    return replace(exact.from_floats(exact.floats(x, base), x.nulls), type=x.type)
