"""Floats as the real slots of an approximate scheme.

A slot holds a magnitude of up to 2^31, as a digit does. Floats are brought into that range by a
public power of two, which stays in the row map. docs/reference/ckks.md gives the rules.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column.row_map import Linear, Term
from hecache._numbers import integers
from hecache._numbers.clear import Clear, infinite_at
from hecache._numbers.integers import DIGIT_BITS, Array, Mask

_NO_REALS = np.empty(0)
_NO_PLANES = np.empty(0, dtype=np.int64)
# A wide number keeps two digits of its fraction, which are then rounded to one float.
_FRACTION_DIGITS = 2
_WIDE_ROUNDING = 2.0**-52
# This suits every float. With a larger one, the largest would be rounded up to infinity.
_LARGEST_UNIT = 1024 - (DIGIT_BITS - 1)


def finite_floats(clear: Clear) -> tuple[Array, Mask | None]:
    """The values as float64, with 0 for each null, and the nulls. They may be `clear`'s own."""
    if clear.values.dtype.itemsize > 8:
        raise TypeError(
            "CKKS keeps less than a longdouble holds; convert it with astype('float64'), or use a "
            "key from he.keygen()"
        )
    values = clear.values.astype(np.float64, copy=False)
    if clear.nulls is None and np.isfinite(values).all():
        return values, None
    nulls = np.isnan(values) if clear.nulls is None else np.isnan(values) | clear.nulls
    has_nulls = nulls.any()
    if has_nulls:
        values = np.where(nulls, 0.0, values)
    if (infinite := np.isinf(values)).any():
        raise infinite_at(int(infinite.argmax()))
    return values, nulls if has_nulls else None


def nearest(bound: Fraction, dtype: np.dtype[np.floating]) -> float:
    """`bound` as a value of the column, so that a float32 of 0.1 is within bound=0.1."""
    return float(dtype.type(min(bound, Fraction(float(np.finfo(dtype).max)))))


def unit_exponent(largest: float, *, public: bool) -> int:
    """The e that brings largest / 2^e within 2^31: the least, or else the least multiple of 32."""
    fraction, bits = math.frexp(largest or 1.0)
    least = bits - (fraction == 0.5) - (DIGIT_BITS - 1)
    return least if public else min(-(-least // DIGIT_BITS) * DIGIT_BITS, _LARGEST_UNIT)


def in_units(store: _core.Store, exponent: int) -> Linear:
    """The numbers of a store, times 2^exponent."""
    term = Term(store, range(len(store)), 1 << max(exponent, 0))
    return Linear(len(store), (term,), 0, 1 << max(-exponent, 0))


def encrypt(slots: Array, encrypter: _core.Encrypter, packed: bool, job: Job) -> _core.Store:
    return _core.encrypt_reals(encrypter, slots, _NO_PLANES, _NO_REALS, _NO_REALS, packed, job)


def encrypt_squares(
    slots: Array, encrypter: _core.Encrypter, packed: bool, job: Job
) -> _core.Store:
    """In two digits, and unrounded, since a variance is a small difference of large squares."""
    squares = slots * slots
    # Dekker's product: halves of 26 bits multiply exactly.
    spread = slots * (2.0**27 + 1)
    high = spread - (spread - slots)
    low = slots - high
    remainders = ((high * high - squares) + 2 * high * low) + low * low
    lowest, planes = _split(squares, 2)
    return _core.encrypt_reals(encrypter, lowest, planes, remainders, _NO_REALS, packed, job)


def encrypt_again(
    numerators: Array,
    places: int,
    errors: Array,
    digits: int,
    key: _core.Key,
    job: Job,
    packed: bool = True,
) -> _core.Store:
    """numerators / 2^places, which are already off by `errors`, in `digits` digits or more."""
    largest = integers.magnitude(numerators)
    digits = max(digits, integers.digit_count(-(-largest >> places)))
    if numerators.dtype != object and (numerators.dtype.kind == "f" or largest <= 2**53):
        lowest, planes = _split(np.ldexp(numerators.astype(np.float64), -places), digits)
        remainders = _NO_REALS
    else:
        fixed = (integers.as_objects(numerators) << _FRACTION_DIGITS * DIGIT_BITS) >> places
        finest, fine, whole, *higher = integers.split(fixed, _FRACTION_DIGITS + digits)
        lowest, planes = whole.astype(np.float64), np.array(higher, dtype=np.int64)
        remainders = np.ldexp(fine + np.ldexp(finest, -DIGIT_BITS), -DIGIT_BITS)
    errors = errors + _WIDE_ROUNDING
    return _core.encrypt_reals(key, lowest, planes, remainders, errors, packed, job)


def _split(values: Array, digits: int) -> tuple[Array, integers.Indices]:
    """A real lowest digit, and the integer digits above it. Nothing is rounded."""
    planes = np.empty((digits - 1, len(values)), dtype=np.int64)
    for k in range(digits - 1, 0, -1):
        digit = np.rint(np.ldexp(values, -DIGIT_BITS * k))
        planes[k - 1] = digit
        values = values - np.ldexp(digit, DIGIT_BITS * k)
    return values, planes
