"""Several sums of the same encrypted column for the price of one, with the secret key.

An encrypted value is c * x + d, where c and d depend on the plaintext of its row. In a cell of n
rows that agree in all of that, its total is its value at the sum of x, plus n - 1 times its value
at 0. So SUM(price), SUM(price * (1 - discount)) and the like need one sum of prices for each cell.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hecache._column import arithmetic
from hecache._column.error_bounds import is_approximate
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups
from hecache.sql._compute import aggregates, exact, vectors
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan.values import DECRYPT, Call, Constant, Value
from hecache.sql._run.frames import Frame

# With fewer rows in a cell, this saves nothing.
_ROWS_IN_A_CELL = 8


def _inputs(value: Value) -> Iterator[Value]:
    if isinstance(value, Call) and value.name != DECRYPT:
        yield from (each for arg in value.args for each in _inputs(arg))
    elif value.type.is_encrypted or not isinstance(value, Constant):
        yield value


def sums(frame: Frame, values: Sequence[Value], groups: Groups) -> dict[Value, list[Vector]]:
    """The parts of SUM for each of these encrypted values, or nothing if cells would not help."""
    inputs = list(dict.fromkeys(each for value in values for each in _inputs(value)))
    plain = [each for each in inputs if not each.type.is_encrypted]
    if not frame.context.key or len(inputs) - len(plain) >= len(values):
        return {}
    hidden = {each: vectors.numbers(frame[each]) for each in inputs if each.type.is_encrypted}
    if any(is_approximate(each.values) for each in hidden.values()):
        return {}
    marks = [groups.ids, *map(vectors.null_rows, hidden.values())]
    keys = [exact.whole(each.astype(np.int64, copy=False)) for each in marks if each is not None]
    ids, firsts = vectors.codes([*keys, *frame.all(plain)], frame.size)
    if not 0 < len(firsts) * _ROWS_IN_A_CELL <= frame.size:
        return {}

    cells, size = Groups(frame.size, len(firsts), ids, is_brief=True), len(firsts)
    at_sum, at_zero = (frame.take(firsts).keeping(plain) for _ in range(2))
    for value, column in hidden.items():
        total = vectors.numbers(frame.context.opened(aggregates.aggregate("SUM", [column], cells)))
        at_sum.known[value] = total
        at_zero.known[value] = replace(total, values=Linear(size))
    others = exact.whole(cells.sizes - 1)
    merged = Groups(size, groups.count, None if groups.ids is None else groups.ids[firsts])

    def parts(value: Value) -> list[Vector]:
        rest = arithmetic.multiply(vectors.numbers(at_zero[value]), others)
        own: NumericColumn = arithmetic.add(vectors.numbers(at_sum[value]), rest)
        counts = exact.whole(np.where(own.null_mask(), 0, cells.sizes))
        return [aggregates.partial("SUM", [each], merged)[0] for each in (own, counts)]

    return {value: parts(value) for value in values}
