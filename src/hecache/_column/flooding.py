"""`compact(hide_query=True)`: the rows of a column, with no trace of how they were computed."""

from __future__ import annotations

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._column.sums import Piece
from hecache._numbers import decimals, integers
from hecache._numbers.integers import Indices, Integers
from hecache.errors import CapacityError

# The most that the core takes. Either is past what a slot can hold.
_LARGEST_WEIGHT = 2**32
_LARGEST_OFFSET = 2**62


def flooded(column: NumericColumn, key: _core.EvaluationKey | _core.Key) -> NumericColumn:
    """Of the row map, only the length and the scale stay in the clear. The squares are dropped."""
    linear = _checked(column).compacted()
    scale = integers.collapsed(linear.denominator) if linear.size else 1
    if decimals.exponent_of(scale) is None:
        raise ValueError(
            "the divisor of these values would show, as a mean's shows the size of its group; hide "
            "the sums and divide after decryption, and encrypt floats with decimals="
        )
    terms: list[Piece] = [
        (term.store, term.slots, _words(term.weights, 1, _LARGEST_WEIGHT), 0)
        for term in linear.terms
    ]
    offsets = _words(linear.offset, linear.size, _LARGEST_OFFSET)
    if isinstance(key, _core.Key):
        what = f"a ciphertext for each of {linear.size:,} values"
        require_memory(linear.size * key.scheme.sum_memory, what, "use an evaluation key")
    with Job("Hiding the query") as job:
        store = _core.flood(terms, offsets, key, job)
    values = Linear(linear.size, (Term(store, range(linear.size)),), 0, scale)
    return NumericColumn(values, column.type)


def _checked(column: NumericColumn) -> Linear:
    if column.is_finished:
        raise ValueError(
            "the key holder finishes this result from its sums and counts, which would show; hide "
            "the sums that it is made of instead"
        )
    if column.null_mask().any():
        raise ValueError(
            "nulls are stored in the clear, and would show which rows or groups are empty; "
            "replace them first, with .fillna(0)"
        )
    return column.values


def _words(values: Integers, size: int, largest: int) -> Indices:
    if integers.magnitude(values) > largest:
        raise CapacityError(
            "a hidden query's values must each fit one slot, and their clear multipliers or "
            "addends are too long for that; round those to a few decimal places"
        )
    return np.ascontiguousarray(integers.as_array(values, size), np.int64)
