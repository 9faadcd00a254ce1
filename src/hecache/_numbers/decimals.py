"""Fractions as decimals: whether their digits end, after how many places, and rounding them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from hecache._numbers import integers
from hecache._numbers.integers import Array, Integers

# A quotient that never ends is written with this many places, and as many significant digits.
QUOTIENT_DIGITS = 12


def places_of(denominator: int) -> int | None:
    """How many decimal places a fraction over this needs, or None if they never end."""
    twos = (denominator & -denominator).bit_length() - 1
    fives = round(math.log(denominator >> twos, 5))
    return max(twos, fives) if 5**fives << twos == denominator else None


def fits_places(denominator: int, places: int) -> bool:
    """Whether every fraction over this is written exactly with that many places."""
    needed = places_of(denominator)
    return needed is not None and needed <= places


def common_scale(denominators: Iterable[int]) -> int | None:
    """The least multiple of decimal and binary scales, or None if any is neither."""
    distinct = set(denominators)
    return None if any(places_of(each) is None for each in distinct) else math.lcm(*distinct)


def trailing_zeros(number: int) -> int:
    """Of a positive number in decimal."""
    digits = str(number)
    return len(digits) - len(digits.rstrip("0"))


def exponent_of(denominator: Integers) -> int | None:
    """The n for which every row's denominator is 10^n, if there is one."""
    if not isinstance(denominator, int):
        return None
    count = trailing_zeros(denominator)
    return count if denominator == 10**count else None


def places_to_write(value: Fraction) -> int:
    """All of its places if they end, and otherwise enough for QUOTIENT_DIGITS."""
    if (places := places_of(value.denominator)) is not None:
        return places
    return QUOTIENT_DIGITS + len(str(value.denominator // abs(value.numerator))) - 1


def rounded(numerators: Array, denominator: Integers, places: int) -> Array:
    """Each quotient in units of its last place, with halves going to the even digit."""
    shared = integers.gcd(10**places, denominator)
    tops = integers.multiply(numerators, integers.quotient(10**places, shared))
    step = integers.quotient(denominator, shared)
    whole = integers.quotient(tops, step)
    if not integers.equals(step, 1):
        rest = integers.add(tops, integers.multiply(integers.multiply(whole, step), -1))
        excess = integers.add(integers.multiply(rest, 2), integers.multiply(step, -1))
        up = np.asarray((excess > 0) | ((excess == 0) & (whole % 2 == 1)), bool)
        whole = integers.add(whole, up.astype(np.int64))
    return integers.narrowed(integers.as_array(whole, len(numerators)))
