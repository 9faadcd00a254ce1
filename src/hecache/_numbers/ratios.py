"""Exact arithmetic on one fraction for each row, with the infinities and the NaN of floats.

Denominators are never negative. Over a denominator of 0, a numerator of 0 is NaN, and any other is
an infinity of its sign. Fractions are not reduced unless they grow long.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hecache._numbers import integers
from hecache._numbers.integers import Array, Indices, Integers, Mask
from hecache.errors import CapacityError

# An irrational root has at least this many significant bits, and as many binary places.
ROOT_BITS = 128
# Past integers.MAX_BITS, as in the solution of a regression, only a few rows may be this long.
MOST_BITS = 2**17
_MOST_BITS_OF_ALL_ROWS = 2**26
_REDUCED_FROM_BITS = 1024


class Ratios(NamedTuple):
    tops: Array
    bottoms: Integers
    # Whether an irrational root went into some row.
    is_rounded: bool = False

    def take(self, rows: Any) -> Ratios:
        return Ratios(self.tops[rows], integers.take(self.bottoms, rows), self.is_rounded)

    def unbounded(self) -> Mask:
        """The rows that are infinite or NaN."""
        return np.broadcast_to(np.asarray(self.bottoms == 0, bool), len(self.tops))

    def long_bits(self) -> int:
        """The length of the longest number that is held as a Python integer, or else 0."""
        fields = (x for x in (self.tops, self.bottoms) if isinstance(x, int) or x.dtype != np.int64)
        return max(map(_bits, fields), default=0)


def _bits(values: Integers) -> int:
    return integers.magnitude(values).bit_length()


def require_length(bits: int, rows: int) -> None:
    if bits > MOST_BITS or bits * rows > _MOST_BITS_OF_ALL_ROWS:
        raise CapacityError(
            f"finishing this result exactly needs numbers of {bits:,} bits; decrypt its operands "
            "and compute with those, or encrypt them with fewer decimals="
        )


def _long(operation: Callable[..., Any], a: Integers, b: Integers, bits: int) -> Any:
    require_length(bits, max(np.size(a), np.size(b)))
    return operation(*(x if isinstance(x, int) else integers.as_objects(x) for x in (a, b)))


def _times(a: Integers, b: Integers) -> Any:
    bits = _bits(a) + _bits(b)
    return integers.multiply(a, b) if bits < integers.MAX_BITS else _long(operator.mul, a, b, bits)


def _plus(a: Integers, b: Integers) -> Any:
    bits = max(_bits(a), _bits(b)) + 1
    return integers.add(a, b) if bits < integers.MAX_BITS else _long(operator.add, a, b, bits)


def _signs(values: Integers) -> Integers:
    """Zero counts as positive."""
    if isinstance(values, int):
        return -1 if values < 0 else 1
    return integers.collapsed(np.where(values < 0, -1, 1))


def _pairs(ratios: Ratios) -> tuple[Array, Array]:
    bottoms = integers.as_array(ratios.bottoms, len(ratios.tops))
    return integers.as_objects(ratios.tops), integers.as_objects(bottoms)


def _result(tops: Integers, bottoms: Integers, *operands: Ratios) -> Ratios:
    is_rounded = any(each.is_rounded for each in operands)
    result = Ratios(integers.as_array(tops, len(operands[0].tops)), bottoms, is_rounded)
    if _bits(bottoms) < _REDUCED_FROM_BITS:
        return result
    tops, bottoms = _pairs(result)
    shared = np.maximum(np.gcd(tops, bottoms), 1)
    return Ratios(tops // shared, bottoms // shared, is_rounded)


def add(a: Ratios, b: Ratios) -> Ratios:
    for_a, for_b = b.bottoms, a.bottoms
    if isinstance(for_a, int) and isinstance(for_b, int) and for_a and for_b:
        shared = math.gcd(for_a, for_b)
        for_a, for_b = for_a // shared, for_b // shared
    tops = _plus(_times(a.tops, for_a), _times(b.tops, for_b))
    if (both := a.unbounded() & b.unbounded()).any():
        alike = both & np.asarray(np.sign(a.tops) == np.sign(b.tops), bool)
        tops = np.where(alike, np.sign(integers.narrowed(a.tops)), tops)
    return _result(tops, _times(a.bottoms, for_a), a, b)


def subtract(a: Ratios, b: Ratios) -> Ratios:
    return add(a, b._replace(tops=-b.tops))


def multiply(a: Ratios, b: Ratios) -> Ratios:
    return _result(_times(a.tops, b.tops), _times(a.bottoms, b.bottoms), a, b)


def divide(a: Ratios, b: Ratios) -> Ratios:
    signs = _signs(b.tops)
    tops = integers.as_array(_times(b.bottoms, signs), len(b.tops))
    return multiply(a, Ratios(tops, _times(b.tops, signs), b.is_rounded))


def _root(top: int, bottom: int) -> tuple[int, int, bool]:
    """Exactly, or over a power of two, so that many roots have a small common denominator."""
    if top < 0 or not bottom:
        return int(top > 0), 0, False
    shared = math.gcd(top, bottom)
    top, bottom = top // shared, bottom // shared
    if (whole := math.isqrt(top * bottom)) ** 2 == top * bottom:
        return whole, bottom, False
    places = ROOT_BITS + max(bottom.bit_length() - top.bit_length(), 0) // 2
    # Rounded to odd, so that the nearest float is also the nearest to the true root.
    return math.isqrt((top << 2 * places) // bottom) | 1, 1 << places, True


def root(a: Ratios) -> Ratios:
    each: Any = np.frompyfunc(_root, 2, 3)
    tops, bottoms, irrational = each(*_pairs(a))
    return Ratios(tops, bottoms, a.is_rounded or bool(irrational.any()))


def rounded(a: Ratios, places: int, *, away: bool = False) -> Ratios:
    """Halves go to the even digit, or else `away` from zero."""
    unit, step = 10 ** max(places, 0), 10 ** max(-places, 0)
    unbounded = a.unbounded()
    bottoms = integers.replaced(a.bottoms, unbounded, 1) if unbounded.any() else a.bottoms
    bottoms = integers.narrowed(integers.as_array(_times(bottoms, step), len(a.tops)))
    # The floor of x + 1/2 is one too many where that is whole, and odd or not positive.
    doubled = integers.narrowed(_plus(_times(a.tops, 2 * unit), bottoms))
    divisors = _times(bottoms, 2)
    whole = doubled // divisors
    is_over = np.asarray(doubled % divisors == 0, bool) & np.asarray(
        whole <= 0 if away else whole % 2 == 1, bool
    )
    tops = _times(whole - is_over.astype(np.int64), step)
    if not unbounded.any():
        return Ratios(tops, unit)
    signs = np.sign(integers.narrowed(a.tops))
    return Ratios(np.where(unbounded, signs, tops), integers.replaced(unit, unbounded, 0))


def joined(pieces: list[Ratios]) -> Ratios:
    if len(pieces) == 1:
        return pieces[0]
    sizes = [len(each.tops) for each in pieces]
    tops = integers.concatenate([each.tops for each in pieces], sizes)
    bottoms = integers.concatenate([each.bottoms for each in pieces], sizes)
    is_rounded = any(each.is_rounded for each in pieces)
    return Ratios(integers.as_array(tops, sum(sizes)), bottoms, is_rounded)


def taken(pieces: list[Ratios], rows: Indices) -> Ratios:
    """Rows of the pieces, end to end. Row -1 is a zero."""
    if not pieces or rows.min(initial=0) < 0:
        scale = pieces[0].bottoms if pieces else 1
        zero = Ratios(np.zeros(1, np.int64), scale if isinstance(scale, int) and scale else 1)
        pieces = [*pieces, zero]
    return joined(pieces).take(rows)


def filled(a: Ratios, b: Ratios) -> Ratios:
    """`a`, with `b` in place of NaN."""
    missing = a.unbounded() & np.asarray(a.tops == 0, bool)
    return joined([a, b]).take(np.arange(len(missing)) + len(missing) * missing)


def variance(sums: Ratios, squares: Ratios, counts: Indices, divisors: Indices) -> Ratios:
    excess = multiply(multiply(sums, sums), Ratios(np.full_like(counts, -1), counts))
    result = multiply(add(squares, excess), Ratios(np.ones_like(divisors), divisors))
    # Only approximate squares can make it negative.
    return result._replace(tops=np.maximum(result.tops, 0))


def common_denominator(denominators: Integers) -> int:
    common = 1
    for each in map(int, np.unique(integers.as_array(denominators, 1))):
        common = int(integers.multiply(common, each // math.gcd(common, each)))
    return common


def window_sums(a: Ratios, starts: Indices, ends: Indices) -> Ratios:
    """The sum of the rows from each start to before its end. All rows must be finite."""
    scale = common_denominator(a.bottoms)
    tops = integers.narrowed(_times(a.tops, integers.quotient(scale, a.bottoms)))
    if integers.magnitude(tops) * len(tops) >= 2**63:
        tops = integers.as_objects(tops)
    totals = np.zeros(len(tops) + 1, tops.dtype)
    np.cumsum(tops, out=totals[1:])
    return Ratios(totals[ends] - totals[starts], scale)
