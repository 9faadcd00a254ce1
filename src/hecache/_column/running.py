"""Sums over windows of rows, and values between rows."""

from __future__ import annotations

import numpy as np

from hecache._column import arithmetic, finishing
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import integers, ratios
from hecache._numbers.integers import Array, Indices, Mask
from hecache._numbers.number_type import FLOAT


def _window_sums(column: NumericColumn, starts: Indices, ends: Indices) -> tuple[Formula, Indices]:
    """The sums, and how many rows of each window are not null."""
    finishing.require_exact(column)
    source = column.values
    # Denominators with too large a multiple are refused now, and not on decryption.
    ratios.common_denominator(source.denominator)
    if column.nulls is not None:
        before = np.append(0, np.cumsum(~column.nulls))
        source, starts, ends = (
            source.take(np.flatnonzero(~column.nulls)),
            before[starts],
            before[ends],
        )
    return Formula("windows", len(starts), [source], [starts, ends]), ends - starts


def _or_none(nulls: Mask) -> Mask | None:
    return nulls if nulls.any() else None


def cumulative(column: NumericColumn, ids: Indices | None, skipna: bool) -> NumericColumn:
    """The running total, within each group if there are `ids`. A row with the id -1 is null."""
    nulls, ends = column.null_mask(), np.arange(1, len(column) + 1)
    starts = np.zeros_like(ends)
    if ids is not None:
        # NumPy sorts keys of 16 bits in linear time.
        order = np.lexsort([(ids + 1 >> shift).astype(np.uint16) for shift in (0, 16, 32)])
        ends[order] = ends.copy()
        starts = np.append(0, np.cumsum(np.bincount(ids + 1)))[ids + 1]
        column, nulls = column.select(order), nulls | (ids < 0)
    sums, counts = _window_sums(column, starts, ends)
    if not skipna:
        nulls = nulls | (counts < ends - starts)
    return NumericColumn(sums, column.type.widened(), _or_none(nulls))


def windowed(
    column: NumericColumn, name: str, starts: Indices, ends: Indices, min_periods: int
) -> NumericColumn:
    """The "sum" or the "mean" of each window. As in pandas, both are floats."""
    sums, counts = _window_sums(column, starts, ends)
    if name == "sum":
        return NumericColumn(sums, FLOAT, _or_none(counts < min_periods))
    sums = Formula("divide", sums.size, [sums, Linear(sums.size, (), np.maximum(counts, 1))])
    return NumericColumn(sums, FLOAT, _or_none(counts < max(min_periods, 1)))


def interpolated(column: NumericColumn, places: Array, gaps: Indices) -> NumericColumn:
    """With each of the null rows `gaps` on the line between its neighbours, as in `np.interp`.

    `places` holds an integer for each row. The weights are clear, so the result can be summed.
    """
    known = np.flatnonzero(~column.null_mask())
    known = known[np.argsort(places[known], kind="stable")]
    after = np.searchsorted(places[known], places[gaps], "right")
    left, right = known[np.maximum(after - 1, 0)], known[np.minimum(after, len(known) - 1)]

    def distance(rows: Indices) -> Array:
        return integers.as_array(integers.add(places[rows], -places[left]), len(gaps))

    outside = left == right
    part, span = np.where(outside, 0, distance(gaps)), np.where(outside, 1, distance(right))
    shared = integers.gcd(part, span)
    part, span = (integers.as_array(integers.quotient(x, shared), len(gaps)) for x in (part, span))

    def weighted(rows: Indices, weights: Array) -> NumericColumn:
        shares = NumericColumn(Linear(len(gaps), (), weights, span), FLOAT)
        return finishing.apply(arithmetic.multiply, column.select(rows), shares)

    between = finishing.apply(arithmetic.add, weighted(left, span - part), weighted(right, part))
    return column.assigned(gaps, between)
