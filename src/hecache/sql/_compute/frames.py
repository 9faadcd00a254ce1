"""Sums and extremes over a range of rows for each row, in O(n log n) at most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hecache._column import row_map
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers import integers
from hecache._numbers.integers import Array, Indices, Mask


class Ranges(NamedTuple):
    """From each start up to its stop, which is left out and is never before the start."""

    starts: Indices
    stops: Indices

    @property
    def widths(self) -> Indices:
        return self.stops - self.starts


def totals(values: Array, ranges: Ranges) -> Array:
    """Of integers."""
    if integers.magnitude(values) * len(values) >= 2**63:
        values = integers.as_objects(values)
    before = np.zeros(len(values) + 1, dtype=values.dtype)
    np.cumsum(values, out=before[1:])
    return integers.narrowed(before[ranges.stops] - before[ranges.starts])


def sums(linear: Linear, nulls: Mask | None, ranges: Ranges) -> Linear:
    """Of encrypted or clear rows, without those that are NULL."""
    denominator = integers.collapsed(linear.denominator)
    if linear.terms or not isinstance(denominator, int):
        return _dyadic_sums(linear, nulls, ranges)
    values = linear.offset if nulls is None else integers.replaced(linear.offset, nulls, 0)
    own = totals(integers.narrowed(integers.as_array(values, linear.size)), ranges)
    return Linear(len(own), (), own, denominator)


def _dyadic_sums(linear: Linear, nulls: Mask | None, ranges: Ranges) -> Linear:
    """Each range is cut into aligned blocks of 2^k rows, at most two of each size.

    Unlike a difference of running totals, such a sum has the noise and the denominators of its own
    rows alone.
    """
    size, count = linear.size, len(ranges.starts)
    owners = np.flatnonzero(ranges.widths)
    starts, stops = ranges.starts[owners], ranges.stops[owners]
    pieces, ids, level = [], [], 0
    while len(owners):
        left, right = starts & 1 == 1, stops & 1 == 1
        blocks = np.concatenate([starts[left], stops[right] - 1])
        if len(blocks):
            pieces.append(_block_sums(linear, nulls, blocks, level, size))
            ids += [owners[left], owners[right]]
        starts, stops, level = (starts + 1) >> 1, stops >> 1, level + 1
        remain = starts < stops
        owners, starts, stops = owners[remain], starts[remain], stops[remain]
    if not pieces:
        return Linear(count)
    whole = row_map.concatenate(pieces)
    return sum_rows(whole, Groups(whole.size, count, np.concatenate(ids)))


def _block_sums(
    linear: Linear, nulls: Mask | None, blocks: Indices, level: int, size: int
) -> Linear:
    """The sum of each of these blocks of 2^level rows. One that is repeated is summed once."""
    if not level:
        rows = linear.take(blocks)
        return rows if nulls is None else rows.zeroed(nulls[blocks])
    used = np.zeros((size >> level) + 1, dtype=bool)
    used[blocks] = True
    places = np.where(used, np.cumsum(used) - 1, -1)
    groups = Groups(size, int(used.sum()), places[np.arange(size) >> level])
    return sum_rows(linear, groups.without(nulls)).take(places[blocks])


def least(keys: Indices, ranges: Ranges) -> Indices:
    """The least key of each range, or -1 if it is empty. Two runs of 2^k rows cover a range."""
    best = np.full(len(ranges.starts), -1)
    levels = np.frexp(ranges.widths)[1] - 1
    for level in range(int(levels.max(initial=-1)) + 1):
        width = 1 << level
        if level:
            keys = np.minimum(keys[: -(width // 2)], keys[width // 2 :])
        own = np.flatnonzero(levels == level)
        best[own] = np.minimum(keys[ranges.starts[own]], keys[ranges.stops[own] - width])
    return best
