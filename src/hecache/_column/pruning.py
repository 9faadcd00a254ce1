"""A formula cut down to what its rows need, before it is decrypted or leaves the process."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Concatenate, ParamSpec

import numpy as np

from hecache._column import formula, row_map
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers.integers import Indices, Mask

Options = ParamSpec("Options")


def for_each_operand(
    change: Callable[Concatenate[NumericColumn, Options], NumericColumn],
) -> Callable[Concatenate[NumericColumn, Options], NumericColumn]:
    """Extends a function that changes how a column is held, but not its values, to formulas."""

    @functools.wraps(change)
    def extended(
        column: NumericColumn, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> NumericColumn:
        if not column.is_finished:
            return change(column, *args, **kwargs)
        values = formula.mapped(
            pruned(column.values, column.nulls),
            lambda each: change(NumericColumn(each, column.type), *args, **kwargs).values,
        )
        return replace(column, values=values)

    return extended


class _Needed:
    """The distinct rows that are needed of one part, in order."""

    def __init__(self, size: int, wanted: list[Indices | None]) -> None:
        """None stands for every row. So it does in `rows`."""
        self.rows: Indices | None = None
        self._size = size
        arrays = [each for each in wanted if each is not None]
        if len(arrays) < len(wanted):
            return
        if 16 * sum(map(len, arrays)) < size:
            self.rows = np.unique(np.concatenate(arrays))
            return
        mask = np.zeros(size, bool)
        for each in arrays:
            mask[each] = True
        self.rows = None if mask.all() else np.flatnonzero(mask)

    def __len__(self) -> int:
        return self._size if self.rows is None else len(self.rows)

    def of(self, array: Indices) -> Indices:
        return array if self.rows is None else array[self.rows]

    def places(self, rows: Indices) -> Indices:
        """Where these rows, which are all needed, lie once the others are gone."""
        if self.rows is None:
            return rows
        if 16 * len(rows) < self._size:
            return np.searchsorted(self.rows, rows)
        places = np.empty(self._size, np.int64)
        places[self.rows] = np.arange(len(self.rows))
        return places[rows]


def pruned(values: Linear, nulls: Mask | None, *, summing: bool = True) -> Linear:
    """With no row of an operand that only null rows, or no rows, depend on.

    With `summing`, rows that no window tells apart are added up, so that they cannot be read.
    """
    if nulls is not None and nulls.any():
        values = values.zeroed(nulls)
    wanted: dict[Linear, list[Indices | None]] = defaultdict(list, {values: [None]})
    needed: dict[Linear, _Needed] = {}
    for part in reversed(formula.ordered(values)):
        if part not in wanted:
            continue
        own = needed[part] = _Needed(part.size, [None] if _is_whole(part) else wanted[part])
        if isinstance(part, Formula) and part.step == "take":
            for operand, _, rows in _by_operand(part, own):
                wanted[operand].append(rows)
        elif isinstance(part, Formula) and part.step != "windows":
            for operand in part.operands:
                wanted[operand].append(own.rows)

    new: dict[Linear, Linear] = {}
    for part, own in reversed(needed.items()):
        if not isinstance(part, Formula):
            new[part] = part if own.rows is None else part.take(own.rows)
        elif part.step == "windows":
            new[part] = _windows(part, own, summing)
        elif part.step == "take":
            operands, rows, start = [], np.full(len(own), -1), 0
            for operand, where, old in _by_operand(part, own):
                rows[where] = needed[operand].places(old) + start
                operands.append(new[operand])
                start += new[operand].size
            new[part] = Formula("take", len(own), operands, [rows])
        else:
            # Another step may need more rows of an operand than this one does.
            operands = [
                new[each]
                if own.rows is None or len(needed[each]) == len(own)
                else Formula("take", len(own), [new[each]], [needed[each].places(own.rows)])
                for each in part.operands
            ]
            arrays = list(map(own.of, part.arrays))
            new[part] = Formula(part.step, len(own), operands, arrays, part.setting)
    return new[values]


def _is_whole(part: Linear) -> bool:
    """Each row of a solution needs every row of its operand."""
    return isinstance(part, Formula) and part.step == "solve"


def _by_operand(part: Formula, own: _Needed) -> Iterator[tuple[Linear, Indices, Indices]]:
    """Each operand that is taken from, with the places that it fills and its rows for them."""
    rows = own.of(part.arrays[0])
    places = np.flatnonzero(rows >= 0)
    if not len(places):
        return
    if len(part.operands) == 1:
        yield part.operands[0], places, rows[places]
        return
    owners = formula.owners(rows[places], part.starts)
    order = np.argsort(owners, kind="stable")
    for run in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        k = owners[run[0]]
        yield part.operands[k], places[run], rows[places[run]] - part.starts[k]


def _windows(part: Formula, own: _Needed, summing: bool) -> Formula:
    (source,), (starts, ends) = part.operands, map(own.of, part.arrays)
    first, last = (int(starts.min()), int(ends.max())) if len(own) else (0, 0)
    if last - first < source.size:
        source, starts, ends = source.take(slice(first, last)), starts - first, ends - first
    if summing and source.size:
        source, starts, ends = _between_edges(source, starts, ends)
    return Formula("windows", len(own), [source], [starts, ends])


def _between_edges(
    source: Linear, starts: Indices, ends: Indices
) -> tuple[Linear, Indices, Indices]:
    """The same windows, over the sums of the runs of rows in which no window starts or ends."""
    has_rows = starts < ends
    opened, closed = (np.bincount(x[has_rows], minlength=source.size + 1) for x in (starts, ends))
    covered = np.cumsum(opened - closed)[:-1] > 0
    begins = covered & (opened + closed > 0)[:-1]
    if begins.all():
        return source, starts, ends
    runs = np.append(0, np.cumsum(begins))
    firsts, members = np.flatnonzero(begins), runs[1:][covered] - 1
    is_long = np.bincount(members, minlength=len(firsts)) > 1
    if not is_long.any():
        return source.take(firsts), runs[starts], runs[ends]
    numbers, count = np.cumsum(is_long) - 1, int(is_long.sum())
    ids = np.full(source.size, -1)
    ids[covered] = np.where(is_long, numbers, -1)[members]
    pieces = [sum_rows(source, Groups(source.size, count, ids)), source.take(firsts[~is_long])]
    order = np.where(is_long, numbers, count + np.cumsum(~is_long) - 1)
    return row_map.concatenate(pieces).take(order), runs[starts], runs[ends]
