"""Adding up tensors as they come, so that a sum of many takes the memory of a few."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import answers, sums
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term, plain_run
from hecache._numbers.integers import Mask
from hecache.errors import CapacityError

# A short expression stays in the row map, where it uses up no room for noise.
_FEW_TERMS = 3
# Weights are taken whole if they fit, and otherwise in digits, each with a ciphertext of its own.
_WHOLE_BITS, _DIGIT_BITS = 33, 8


def kept_small(column: NumericColumn) -> NumericColumn:
    """With few terms, if their rows line up."""
    terms = column.values.terms
    if len(terms) <= _FEW_TERMS:
        return column
    # Once a total is full, the terms after it start another.
    for start in (0, len(terms) - _FEW_TERMS):
        for bits in (_WHOLE_BITS, _DIGIT_BITS):
            if term := _added(Linear(len(column), terms[start:]), column.nulls, bits):
                return replace(column, values=replace(column.values, terms=(*terms[:start], term)))
    return column


def total(column: NumericColumn) -> NumericColumn | None:
    """As one term that holds only the sum. None if the rows do not line up, or do not fit."""
    linear = column.values
    if len(linear.terms) <= 1:
        return column
    if not linear.size:
        return replace(column, values=linear.compacted())
    if not answers.has_short_weights(linear):
        return None
    term = _added(linear, column.nulls, _WHOLE_BITS)
    return None if term is None else replace(column, values=replace(linear, terms=(term,)))


def _added(linear: Linear, nulls: Mask | None, digit_bits: int) -> Term | None:
    store = linear.terms[0].store
    if store.scheme.slot_limit is not None or not linear.size:
        return None
    try:
        if nulls is None and store.scheme.slots > 1 and _are_whole_stores(linear):
            return _added_by_block(linear, digit_bits)
        return answers.lined_up_sum(linear, nulls, digit_bits)
    except MemoryError:
        raise
    except CapacityError:
        return None


def _are_whole_stores(linear: Linear) -> bool:
    starts = linear.terms[0].store.block_starts()
    return all(
        (run := plain_run(term)) is not None
        and run[0] == range(len(term.store))
        and np.array_equal(term.store.block_starts(), starts)
        for term in linear.terms
    )


def _added_by_block(linear: Linear, digit_bits: int) -> Term | None:
    """The first row of each block stands for the rest, so no other row is looked at."""
    firsts = linear.terms[0].store.block_starts()[:-1]
    factor, pieces = sums.pieces(linear.take(firsts).terms)
    with Job("Adding tensors") as job:
        added = _core.add_lined_up(pieces, None, digit_bits, job)
    if added is None or not np.array_equal(added[1], firsts):
        return answers.lined_up_sum(linear, None, digit_bits)
    return Term(added[0], range(linear.size), factor)
