"""Exact quotients as floats, each rounded once."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hecache._numbers import integers
from hecache._numbers.integers import Array, Integers
from hecache.errors import CapacityError

# NumPy declares as_integer_ratio for each of these, and not for their base.
AnyFloat = float | np.float16 | np.float32 | np.longdouble


def _exactly_as(values: Integers, dtype: Any) -> Any:
    """`values` as floats, or None if that would round them."""
    if isinstance(values, int):
        fits = values.bit_length() < np.finfo(dtype).maxexp and int(dtype(values)) == values
        return dtype(values) if fits else None
    if values.dtype == object:
        return None
    if values.dtype.kind == "f":
        return values.astype(np.result_type(values, dtype), copy=False)
    largest = integers.magnitude(values)
    if largest <= 2**53:
        return values
    fits = largest < 2**62 and np.array_equal(values.astype(dtype).astype(np.int64), values)
    return values if fits else None


def as_floats(numerators: Array, denominator: Integers, base: str) -> Array:
    """Each quotient, correctly rounded."""
    # On Apple silicon a long double is a double, whose overflow is caught below.
    if base == "longdouble" and np.dtype(base).itemsize > 8:
        wide = np.frompyfunc(np.longdouble, 1, 1)
        pair = (integers.as_array(each, 1) for each in (numerators, denominator))
        top, bottom = (wide(integers.as_objects(each)).astype(np.longdouble) for each in pair)
        return np.asarray(top / bottom)

    top, bottom = _exactly_as(numerators, np.float64), _exactly_as(denominator, np.float64)
    try:
        with np.errstate(over="raise"):
            if top is None or bottom is None:
                if not isinstance(denominator, int):
                    denominator = integers.as_objects(denominator)
                ratios = integers.in_steps(
                    operator.truediv, integers.as_objects(numerators), denominator
                )
            else:
                ratios = top / bottom
            floats: Array = ratios.astype(np.float64, copy=False)
            return floats if base == "float" else floats.astype(base, copy=False)
    except (OverflowError, FloatingPointError):
        raise CapacityError(
            "a result is too large for a float; divide it first, or decrypt with exact=True"
        ) from None
