"""Weighted rows of one column that are added one at a time, and worked out together.

`np.average`, `sum(series)` and a sum of objects take a step for each row. Noting a step is far
quicker than computing it, so a number notes such steps until something asks for its ciphertexts.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from hecache._column import arithmetic, reductions
from hecache._column.numeric import NumericColumn, from_clear
from hecache._numbers import clear, fixed_point
from hecache._numbers.integers import Indices

# (column, row, weight, before, length) stands for `before + column[row] * weight`. `before` is a
# chain over the same column, a column of one row, or None. A weight of None multiplies nothing.
Chain: TypeAlias = tuple[NumericColumn, int, Any, Any, int]

# A longer chain is worked out, so that it takes a few megabytes at most.
MAX_LENGTH = 2**16
# A number made of more terms than this is added up, so that a long chain of sums stays small.
_MAX_TERMS = 8


def is_weight(value: Any) -> bool:
    """Whether this is a number that is sure to be accepted when the chain is worked out."""
    kind = type(value)
    if kind is float:
        return bool(1e-30 < abs(value) < 1e30 or value == 0)
    if kind is Decimal:
        return bool(value.is_finite() and value.as_tuple().exponent > -30 and value.adjusted() < 30)
    return (kind is int or kind is bool) and abs(value) < 2**62


def kept_small(number: NumericColumn) -> NumericColumn:
    is_long = not number.is_finished and len(number.values.terms) > _MAX_TERMS
    return reductions.folded(number) if is_long else number


def worked_out(chain: Chain) -> NumericColumn:
    """One row, with the value and the type that taking each step at once would have given."""
    column, rows, weights = chain[0], [], []
    link: Any = chain
    while type(link) is tuple:
        _, row, weight, link, _ = link
        rows.append(row)
        weights.append(weight)
    addends = _one_by_one if len(rows) <= _MAX_TERMS else _together
    parts = [*([] if link is None else [link]), *addends(column, rows[::-1], weights[::-1])]
    return functools.reduce(lambda total, part: kept_small(arithmetic.add(total, part)), parts)


def _one_by_one(
    column: NumericColumn, rows: list[int], weights: list[Any]
) -> Iterator[NumericColumn]:
    for row, weight in zip(rows, weights, strict=True):
        number = column.select(slice(row, row + 1))
        if weight is not None:
            number = kept_small(arithmetic.multiply(number, from_clear(clear.from_number(weight))))
        yield number


def _together(
    column: NumericColumn, rows: list[int], weights: list[Any]
) -> Iterator[NumericColumn]:
    def total(chosen: Indices, factors: Any) -> NumericColumn:
        numbers = column.select(chosen)
        if factors is not None:
            numbers = arithmetic.multiply(numbers, from_clear(clear.from_array(factors)))
        return reductions.reduce(numbers, "sum", skipna=False)

    by_type = defaultdict(list)
    for position, weight in enumerate(weights):
        by_type[type(weight)].append(position)
    every_row, every_weight = np.array(rows, dtype=np.int64), np.array(weights, dtype=object)
    for kind, positions in by_type.items():
        chosen, factors = every_row[positions], every_weight[positions]
        if kind is float:
            # Alone, a short decimal is read as that decimal, whatever the other floats are.
            factors = factors.astype(np.float64)
            short = fixed_point.are_short(factors)
            yield from (total(chosen[m], factors[m]) for m in (short, ~short) if m.any())
        else:
            yield total(chosen, None if kind is type(None) else factors.astype(kind))
