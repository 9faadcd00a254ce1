"""Least squares from sums of products, solved in integers so that no digit is lost."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hecache._numbers import integers, ratios
from hecache._numbers.integers import Array
from hecache._numbers.ratios import Ratios

# The work grows with the fourth power of this, or faster.
MOST_COEFFICIENTS = 64
# Names serve only the error of a singular design.
LONGEST_NAME = 100


def sum_count(coefficients: int) -> int:
    return (coefficients + 1) * (coefficients + 2) // 2


def solve(sums: Ratios, names: Sequence[str]) -> Ratios:
    """The coefficients, and then their variances.

    `sums` is the upper triangle of Z'Z, row by row. Z has the columns that `names` lists, of which
    the first is all ones, and then the response.
    """
    count = len(names)
    scale = ratios.common_denominator(sums.bottoms)
    whole = integers.multiply(sums.tops, integers.quotient(scale, sums.bottoms))
    ratios.require_length(2 * (count + 1) * integers.magnitude(whole).bit_length(), 2 * count)
    products = np.zeros((count + 1, count + 1), dtype=object)
    upper = np.triu_indices(count + 1)
    products[upper] = products.T[upper] = integers.as_objects(integers.as_array(whole, 1))
    freedom = max(products[0, 0] // scale - count, 0)

    # Gauss-Jordan elimination without fractions (Bareiss, 1968), in place as a sweep. Each division
    # is exact. The matrix is positive semidefinite, so a zero pivot means a dependent column.
    previous = 1
    for k in range(count):
        pivot, column = products[k, k], products[:, k].copy()
        if pivot <= 0:
            raise _singular(names, k, column)
        products = (products * pivot - np.outer(column, column)) // previous
        products[k, :] = products[:, k] = column
        products[k, k], previous = -previous, pivot

    # Over `previous`, these are the coefficients, the residual sum of squares and the diagonal of
    # the inverse. The scales of the last two cancel.
    residual = products[count, count] if freedom else 0
    tops = np.append(products[:count, count], -products.diagonal()[:count] * residual)
    bottoms = np.array([previous, previous**2 * freedom], dtype=object)
    return Ratios(tops, np.repeat(bottoms, count))


def _singular(names: Sequence[str], k: int, column: Array) -> ValueError:
    others = [repr(names[i]) for i in range(k) if column[i]]
    cause = f"a linear combination of {', '.join(others)}" if others else "zero"
    return ValueError(
        f"the regression has no single solution, because {names[k]!r} is {cause} in the rows that "
        "have no null; leave one of these columns out, or use more rows"
    )
