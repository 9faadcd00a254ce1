"""Where to cut columns. Each part carries whole blocks, so a careless cut stores them twice."""

from __future__ import annotations

import functools
import math

import numpy as np

from hecache._column.numeric import NumericColumn
from hecache._column.origins import product_memory
from hecache._column.row_map import Rows, Term
from hecache._numbers.integers import Array

# pyarrow cuts a row group at this many rows.
MAX_GROUP_ROWS = 2**26
# pyarrow's statistics copy a piece for every 1,024 rows that refer to it.
_PIECE_BYTES = 2**19
_MAX_SCATTERED_PIECES = 64
TOLERATED_GROWTH = 1.1


class _Blocks:
    """The blocks that the rows of one term touch."""

    def __init__(self, term: Term) -> None:
        self._slots = term.slots
        self._starts = term.store.block_starts()
        self.count = len(self._starts) - 1
        memory = term.store.summarize().memory + product_memory(term.store)
        self.average_bytes = memory / max(self.count, 1)

    @functools.cached_property
    def of_rows(self) -> Array:
        """The block of each row, counted from 1. A row with no slot has 0."""
        numbers = np.arange(1, self.count + 2, dtype=np.int32)
        numbers[-1] = 0
        of_slots = np.repeat(numbers, np.append(np.diff(self._starts), 1))
        slots = self._slots
        return of_slots[slice(slots.start, slots.stop) if isinstance(slots, range) else slots]

    def size(self, rows: Rows) -> float:
        if isinstance(self._slots, range) and isinstance(rows, slice):
            run = self._slots[rows]
            first, last = np.searchsorted(self._starts, [run.start, run.stop - 1], "right")
            return int(last - first + 1) * self.average_bytes if run else 0
        touched = np.zeros(self.count + 1, dtype=bool)
        touched[self.of_rows[rows]] = True
        return int(np.count_nonzero(touched[1:])) * self.average_bytes


class Footprint:
    """About how many bytes of ciphertext any rows of a column carry."""

    def __init__(self, column: NumericColumn) -> None:
        self.terms = [] if column.is_finished else [_Blocks(term) for term in column.terms()]
        # Any row of a formula may need all of its operands, as the last of a running total does.
        self._shared = column.memory() if column.is_finished else 0
        self.whole = self.size(slice(None))

    def size(self, rows: Rows) -> float:
        return self._shared + sum(term.size(rows) for term in self.terms)


def runs(rows: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def rows_of_pieces(column: NumericColumn) -> list[Rows]:
    """Sets of rows, each ascending, that share few blocks. The column must be compacted."""
    footprint = Footprint(column)
    if column.is_finished or footprint.whole < 2 * _PIECE_BYTES:
        return [slice(0, len(column))]
    main = max(footprint.terms, key=lambda term: term.count * term.average_bytes)
    # A row with no slot goes with the one before it, so that a run stays a run.
    blocks = main.of_rows
    if not blocks.all():
        blocks = np.maximum(blocks, 1)[np.maximum.accumulate(np.arange(len(blocks)) * (blocks > 0))]
    in_order = bool((blocks[1:] >= blocks[:-1]).all())
    order = None if in_order else np.argsort(blocks)
    ordered = blocks if order is None else blocks[order]

    count = int(footprint.whole / _PIECE_BYTES)
    step = math.ceil(main.count / (count if in_order else min(count, _MAX_SCATTERED_PIECES)))
    while step < main.count:
        firsts = np.arange(1, main.count + 1, step, dtype=np.int32)
        cuts = np.unique(np.append(np.searchsorted(ordered, firsts), len(column))).tolist()
        parts: list[Rows] = [
            run if order is None else np.sort(order[run]) for run in map(slice, cuts, cuts[1:])
        ]
        if sum(map(footprint.size, parts)) <= footprint.whole * TOLERATED_GROWTH:
            return parts
        step *= 4
    return [slice(0, len(column))]
