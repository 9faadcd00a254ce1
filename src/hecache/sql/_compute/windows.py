"""SQL's window functions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from hecache._column import arithmetic
from hecache._column.numeric import NumericColumn
from hecache._column.sums import Groups
from hecache._numbers import integers
from hecache._numbers.integers import Indices, Integers, Mask
from hecache._numbers.number_type import FLOAT
from hecache.sql._compute import aggregates, exact, frames, functions, ranks, series, vectors
from hecache.sql._compute.frames import Ranges
from hecache.sql._compute.ranks import SortKey
from hecache.sql._compute.vectors import Vector


class Frame(NamedTuple):
    """Offsets from the current row: negative is PRECEDING, and None is UNBOUNDED."""

    unit: Literal["ROWS", "RANGE"]
    start: int | None
    end: int | None


_DEFAULT = Frame("RANGE", None, 0)
_RANKINGS = frozenset({"ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST"})
_AGGREGATES = aggregates.MERGEABLE | aggregates.QUANTILES


def needs_plaintext(name: str) -> bool:
    """Whether the first argument must be opened. Sums are linear over any frame."""
    return name in ("MIN", "MAX", "NTILE") or name in aggregates.QUANTILES


def window(
    name: str,
    arguments: Sequence[Vector],
    partition: Sequence[Vector],
    order: Sequence[SortKey],
    frame: Frame | None,
    size: int,
) -> Vector:
    """The result for each row, in the rows' own order. No frame means SQL's default one."""
    frame = frame or _DEFAULT
    ids, firsts = vectors.codes(partition, size)
    if name in _AGGREGATES and _is_whole_partition(frame, bool(order)):
        groups = Groups(size, len(firsts), ids) if partition else Groups(size)
        return vectors.take(aggregates.aggregate(name, arguments, groups), ids)
    if name in aggregates.QUANTILES:
        raise ValueError(
            f"{name} works only over a whole partition; leave ORDER BY and the frame out of OVER"
        )
    layout = _Layout(ids, order)
    if name in _RANKINGS:
        return _ranking(name, layout)
    if name == "NTILE":
        return _tiles(arguments[0], layout)
    if name in ("LAG", "LEAD"):
        return _shifted(-1 if name == "LAG" else 1, layout, *arguments)
    ranges = layout.ranges(frame)
    if name in _AGGREGATES:
        return _aggregate(name, arguments, layout, ranges)
    places = ranges.stops - 1 if name == "LAST_VALUE" else ranges.starts
    if name == "NTH_VALUE":
        # A NULL position is 0 here, and so is outside the frame.
        places = places + functions.clamped(exact.plain(arguments[1]), size + 1) - 1
    return vectors.take(arguments[0], layout.rows_at(places, ranges))


def _is_whole_partition(frame: Frame, is_ordered: bool) -> bool:
    # With no order, all the rows of a partition are peers.
    ends = (None, 0) if frame.unit == "RANGE" and not is_ordered else (None,)
    return frame.start in ends and frame.end in ends


class _Layout:
    """Where each row stands once all are sorted by partition and order.

    `rows` has the row at each place. The other arrays have an entry for each row, as it was given.
    """

    def __init__(self, ids: Indices, order: Sequence[SortKey]) -> None:
        self.size, self._ids, self._order = len(ids), ids, order
        self._ranks = ranks.ranks([(exact.whole(ids), False, False), *order], self.size)
        self.rows = ranks.sorted_rows(self._ranks)

    @functools.cached_property
    def places(self) -> Indices:
        return exact.inverse(self.rows)

    @functools.cached_property
    def partitions(self) -> Ranges:
        sizes = np.bincount(self._ids)
        stops = np.cumsum(sizes)
        return Ranges((stops - sizes)[self._ids], stops[self._ids])

    @functools.cached_property
    def _are_first_peers(self) -> Mask:
        return np.asarray(np.diff(self._ranks.values[self.rows], prepend=-1) != 0)

    @functools.cached_property
    def runs(self) -> Indices:
        """For each place, which run of peers it is in."""
        return np.cumsum(self._are_first_peers) - 1

    @functools.cached_property
    def peers(self) -> Ranges:
        edges = np.append(np.flatnonzero(self._are_first_peers), self.size)
        runs = self.runs[self.places]
        return Ranges(edges[runs], edges[runs + 1])

    def rows_at(self, places: Indices, within: Ranges) -> Indices:
        """With -1 for a place that is outside its range."""
        inside = (places >= within.starts) & (places < within.stops)
        return np.where(inside, self.rows.take(places, mode="clip"), -1)

    def ranges(self, frame: Frame) -> Ranges:
        starts, stops = self._edge(frame, frame.start, 0), self._edge(frame, frame.end, 1)
        return Ranges(starts, np.maximum(starts, stops))

    def _edge(self, frame: Frame, offset: int | None, side: int) -> Indices:
        """The starts of the frames if `side` is 0, and their stops if it is 1."""
        if offset is None:
            return self.partitions[side]
        if frame.unit == "ROWS":
            step = max(-self.size, min(offset, self.size)) + side
            return np.clip(self.places + step, *self.partitions)
        if offset == 0:
            return self.peers[side]
        if len(self._order) != 1 or not exact.is_numeric(self._order[0][0]):
            raise ValueError(
                "RANGE with an offset needs ORDER BY of exactly one number; order by one, or "
                "use ROWS"
            )
        key, descending, nulls_first = self._order[0]
        values = exact.plain(key)
        shift = exact.numbers(vectors.constant(-offset if descending else offset, self.size))
        # The bounds are ranked among the values. That of a NULL is NULL, and so finds its peers.
        both = vectors.concatenate([values, arithmetic.add(values, shift)])
        keys = [(exact.whole(np.tile(self._ids, 2)), False, False), (both, descending, nulls_first)]
        own, bounds = ranks.ranks(keys, 2 * self.size).values.reshape(2, self.size)[:, self.rows]
        edges: Indices = np.searchsorted(own, bounds, "right" if side else "left")
        return edges[self.places]


def _ranking(name: str, layout: _Layout) -> Vector:
    partitions = layout.partitions
    if name == "ROW_NUMBER":
        return exact.whole(layout.places - partitions.starts + 1)
    if name == "DENSE_RANK":
        return exact.whole(layout.runs[layout.places] - layout.runs[partitions.starts] + 1)
    if name == "RANK":
        return exact.whole(layout.peers.starts - partitions.starts + 1)
    if name == "CUME_DIST":
        top, bottom = layout.peers.stops - partitions.starts, partitions.widths
    else:
        top, bottom = layout.peers.starts - partitions.starts, np.maximum(partitions.widths - 1, 1)
    return exact.column_of(top, integers.collapsed(bottom), layout.size, FLOAT, None)


def _tiles(argument: Vector, layout: _Layout) -> Vector:
    """The first tiles have one row more than the others."""
    wanted = exact.plain(argument)
    counts = integers.as_array(functions.clamped(wanted, layout.size), layout.size)
    if ((counts < 1) & ~wanted.null_mask()).any():
        raise ValueError("NTILE needs a number of tiles that is at least 1")
    short, longer = np.divmod(layout.partitions.widths, np.maximum(counts, 1))
    places = layout.places - layout.partitions.starts
    tiles = np.where(
        places < longer * (short + 1),
        places // (short + 1),
        (places - longer) // np.maximum(short, 1),
    )
    return exact.whole(tiles + 1, wanted.nulls)


def _shifted(
    direction: int,
    layout: _Layout,
    values: Vector,
    distance: Vector | None = None,
    default: Vector | None = None,
) -> Vector:
    steps: Integers = 1
    unknown = np.zeros(layout.size, dtype=bool)
    if distance is not None:
        wanted = exact.plain(distance)
        steps, unknown = functions.clamped(wanted, layout.size), wanted.null_mask()
    rows = layout.rows_at(layout.places + direction * steps, layout.partitions)
    found = vectors.take(values, np.where(unknown, -1, rows))
    return found if default is None else vectors.chosen([found, default], [rows >= 0, rows < 0])


def _aggregate(name: str, arguments: Sequence[Vector], layout: _Layout, ranges: Ranges) -> Vector:
    nulls: Mask | None = None
    for each in arguments:
        nulls = series.either(nulls, vectors.null_rows(each))
    nulls = None if nulls is None else nulls[layout.rows]
    if name in ("MIN", "MAX"):
        return vectors.take(arguments[0], _best_rows(name, arguments[-1], nulls, layout, ranges))
    counts = ranges.widths if nulls is None else frames.totals((~nulls).astype(np.int64), ranges)
    if name == "COUNT":
        return exact.whole(counts)
    total, *squares = (
        NumericColumn(frames.sums(each.values.take(layout.rows), nulls, ranges), each.type)
        for each in aggregates.summands(name, exact.numbers(arguments[0]))
    )
    return aggregates.finished(name, [total, exact.whole(counts), *squares])


def _best_rows(
    name: str, key: Vector, skipped: Mask | None, layout: _Layout, ranges: Ranges
) -> Indices:
    own = ranks.ranks([(key, name == "MAX", False)], layout.size)
    keys, bits = ranks.with_rows(own._replace(values=own.values[layout.rows]))
    none = np.iinfo(np.int64).max
    best = frames.least(keys if skipped is None else np.where(skipped, none, keys), ranges)
    return layout.rows_at(
        np.where((best < 0) | (best == none), -1, best & ((1 << bits) - 1)), ranges
    )
