"""How far each row may decrypt from its true value. This needs no key, and is 0 for exact rows.

Each ciphertext carries its own bound. The row map is exact, so it only scales and adds them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hecache._column import formula
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, slot_array
from hecache._numbers import integers
from hecache._numbers.integers import Array, Integers

# More than the floats here can lose to rounding, and to underflow.
_MARGIN = 1 + 2.0**-40
_TINY = math.ulp(0.0)
# The columns of Store.block_bounds.
_ERROR, _LARGEST = 0, 1


def is_approximate(linear: Linear) -> bool:
    return any(
        not term.store.scheme.is_exact and term.compacted().store.summarize().error > 0
        for term in linear.terms
    )


def row_errors(linear: Linear) -> Array:
    return _total(linear, _ERROR)


def error_bound(column: NumericColumn) -> float:
    """The largest over the rows, before the rounding to the column's dtype."""
    if not any(map(is_approximate, column.linears())):
        return 0.0
    with np.errstate(over="ignore"):
        errors, _ = formula.fold(column.values, _errors_and_sizes, _after_step)
    return float(errors[~column.null_mask()].max(initial=0.0))


def _errors_and_sizes(linear: Linear) -> Array:
    sizes = _total(linear, _LARGEST) + _scaled(np.ones(1), linear.offset, linear.denominator)
    return np.stack([row_errors(linear), sizes])


def _after_step(part: Formula, operands: list[Array]) -> Array:
    """Only variances are built from approximate numbers, and only sums need their sizes."""
    if part.step == "take":
        # Row -1 finds the zero at the end.
        return np.hstack([*operands, np.zeros((2, 1))])[:, part.arrays[0]]
    bounds = np.full((2, part.size), math.inf)
    if not any(each[0].any() for each in operands):
        bounds[0] = 0
    elif part.step == "variance":
        ((errors, sizes), (of_squares, _)), (counts, divisors) = operands, part.arrays
        # The squares of two numbers differ by their difference times their sum.
        bounds[0] = _raised((of_squares + _product(errors, 2 * sizes) / counts) / divisors)
    elif part.step == "root":
        # Roots differ by at most the root of the difference.
        bounds[0] = _raised(operands[0][0] ** 0.5)
    return bounds


def _total(linear: Linear, field: int) -> Array:
    total: Array = np.zeros(linear.size)
    with np.errstate(over="ignore"):
        for term in linear.terms:
            # Slot -1 finds the zero at the end.
            by_block = np.append(term.store.block_bounds()[:, field], 0.0)
            blocks = np.searchsorted(term.store.block_starts(), slot_array(term.slots), "right") - 1
            total += _scaled(by_block[blocks], term.weights, linear.denominator)
    return total


def _raised(values: Array) -> Array:
    raised: Array = values * _MARGIN + _TINY
    return raised


def _product(a: Array, b: Array) -> Array:
    """Rounded up. Zero times anything, even a bound that overflowed, is zero."""
    with np.errstate(invalid="ignore"):
        return np.where((a == 0) | (b == 0), 0.0, _raised(a * b))


def _scaled(values: Array, top: Integers, bottom: Integers) -> Array:
    """values * |top| / bottom, rounded up. The ratio alone may be past the range of floats."""
    tops, bottoms = np.abs(integers.as_array(top, 1)), integers.as_array(bottom, 1)
    if tops.dtype != object and bottoms.dtype != object:
        return _product(values, tops / bottoms)
    divide: Any = np.frompyfunc(_divide, 2, 2)
    ratios, exponents = divide(integers.as_objects(tops), integers.as_objects(bottoms))
    products = _product(values, ratios.astype(np.float64))
    raised = np.ldexp(products, exponents.astype(np.int32)) + _TINY
    scaled: Array = np.where(products == 0, 0.0, raised)
    return scaled


def _divide(top: int, bottom: int) -> tuple[float, int]:
    exponent = top.bit_length() - bottom.bit_length()
    return (top << max(-exponent, 0)) / (bottom << max(exponent, 0)), exponent
