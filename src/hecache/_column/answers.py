"""What a column holds once it leaves the process: its own values and, where that can be, no more.

In memory, `a + b` and `a[mask]` only change the row map, so they still hold both operands and
whole blocks. Here the operands are really added and the other rows are dropped, with no key.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import sums
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Slots, Term, slot_array
from hecache._numbers.integers import Indices, Mask
from hecache.errors import CapacityError

# Adding uses up room for noise. A stored column must leave enough of it to be summed, which may
# take 4,096 parts.
_MOST_PARTS_OF_TOTAL = 1024
# Weights are taken whole if they fit, and otherwise in digits of these sizes.
_DIGIT_BITS = (33, 16, 8)

# Each is shown a column that is about to be stored. A layer that can point at the user's own line
# lists its warnings here.
STORAGE_GUARDS: list[Callable[[NumericColumn], None]] = []


def settled(column: NumericColumn) -> NumericColumn:
    """With its operands added, and its sums in their smaller form.

    This needs the whole column. Any of its rows can then be `trimmed`.
    """
    for guard in STORAGE_GUARDS:
        guard(column)
    return smaller(with_operands_added(column))


def smaller(column: NumericColumn) -> NumericColumn:
    """With its factored sums worked out where that takes less room."""
    return in_form(column, _in_smaller_form, factored_only=True)


def with_operands_added(column: NumericColumn, *, factoring: bool = True) -> NumericColumn:
    """As far as they can be. The terms of the squares show only what the values do."""
    if len(column.values.terms) <= 1:
        return column
    return replace(column, values=_added(column.values, column.nulls, factoring))


def trimmed(column: NumericColumn) -> NumericColumn:
    """With no slot that its rows do not use, if the scheme can drop one, and with no such block."""
    return in_form(column, _in_smaller_form)


def explicit(column: NumericColumn) -> NumericColumn:
    """With a ciphertext for each number of a factored sum."""
    return in_form(column, sums.explicit_store, factored_only=True)


def for_blobs(column: NumericColumn) -> NumericColumn:
    """Settled and trimmed for SQL, which has no factored sums and adds only lined-up operands."""
    column = with_operands_added(column, factoring=False)
    return in_form(column, sums.explicit_store)


def clear_rows(column: NumericColumn) -> Mask:
    """The rows that have a value and no ciphertext, so that anyone can read them."""
    rows = ~column.null_mask()
    for term in column.values.terms:
        unlinked = not isinstance(term.slots, range) and term.slots < 0
        rows &= unlinked | np.asarray(term.weights == 0, bool)
    return rows


def carried_rows(column: NumericColumn) -> int:
    """How many values other than its rows the key holder could read once it is stored."""
    return held_beside_rows(in_form(with_operands_added(column), lambda store: store))


def held_beside_rows(column: NumericColumn) -> int:
    """The same for the column's ciphertexts just as they are."""
    carried, distinct = 0, []
    operands = np.zeros(len(column), np.int64)
    for term in column.values.compacted().terms:
        slots = slot_array(term.slots)
        if (ignored := _ignored(term, column.nulls)) is not None:
            slots = np.where(ignored, -1, slots)
        used = np.zeros(len(term.store) + 1, dtype=bool)
        used[slots] = True
        distinct.append(int(used[:-1].sum()))
        operands += slots >= 0
        numbers, partial_sums = _core.contents_of(term.store)
        carried += numbers - distinct[-1] + partial_sums + _neighbouring_slots(term.store)
    # Whole squares show no more than their values do, but their partial sums may.
    for term in column.squares.compacted().terms if column.squares else ():
        carried += _core.contents_of(term.store)[1]
    # A row of three operands shows two values more than its own, unless others show them too.
    surplus = int(np.maximum(operands - 1, 0).sum())
    return carried + min(surplus, sum(distinct) - max(distinct, default=0))


def _neighbouring_slots(store: _core.Store) -> int:
    """A packed Paillier sum also holds totals of the slots beside the one that it stands for."""
    if store.scheme.name != "Paillier":
        return 0
    starts = store.block_starts()
    singles = starts[:-1][np.diff(starts) == 1].tolist()
    packed = sum(_core.paillier_bare_parts(store, slot) is None for slot in singles)
    return packed * (store.scheme.slots - 1)


def _in_smaller_form(store: _core.Store) -> _core.Store:
    factored, worked_out = _core.form_sizes(store)
    if worked_out > factored:
        return store
    try:
        return sums.explicit_store(store)
    except CapacityError:
        return store


def in_form(
    column: NumericColumn, form: sums.Form, *, factored_only: bool = False
) -> NumericColumn:
    """Trimmed, with `form` applied to each store of factored sums."""

    def changed(linear: Linear) -> Linear:
        if factored_only and not any(term.store.has_factored for term in linear.terms):
            return linear
        linear = _own_rows(linear, column.nulls)
        terms = (
            replace(t, store=form(t.store)) if t.store.has_factored else t for t in linear.terms
        )
        return replace(linear, terms=tuple(terms))

    squares = column.squares and changed(column.squares)
    return replace(column, values=changed(column.values), squares=squares)


def _ignored(term: Term, nulls: Mask | None) -> Mask | None:
    """The rows that do not need their slots.

    Where a slot cannot be dropped without its block, a null row keeps the zero that was encrypted
    for it. A row that became null later has no slot.
    """
    store = term.store
    if not _core.can_factor(store.scheme) and len(store.block_starts()) <= len(store):
        nulls = None
    return unneeded_rows(term, nulls)


def unneeded_rows(term: Term, nulls: Mask | None) -> Mask | None:
    """The rows that are null, or whose weight is 0."""
    if isinstance(term.weights, int):
        rows = nulls if term.weights else np.ones(len(term.slots), bool)
    else:
        rows = np.asarray(term.weights == 0, bool)
        rows = rows if nulls is None else rows | nulls
    return np.ascontiguousarray(rows) if rows is not None and rows.any() else None


def _own_rows(linear: Linear, nulls: Mask | None) -> Linear:
    """One term stays in any case, to name the key."""
    terms = [_own_slots(term, _ignored(term, nulls)) for term in linear.terms]
    return replace(linear, terms=tuple([term for term in terms if len(term.store)] or terms[:1]))


def _own_slots(term: Term, ignored: Mask | None) -> Term:
    if ignored is None and isinstance(term.slots, range):
        term = term.compacted()
        if len(term.slots) == len(term.store) and not term.store.has_factored:
            return term
    with Job("Dropping other rows") as job:
        store, slots = _core.own_slots(term.store, term.slots, ignored, job)
    # An ignored row may point to a dropped slot, but not to one that could be taken for its own.
    may_point = ignored if _core.can_factor(store.scheme) else None
    return Term(store, _as_run(slots, may_point, len(store)), term.weights)


def _as_run(slots: Indices, free: Mask | None, size: int) -> Slots:
    """A range if there is one that gives every row its slot, apart from the `free` rows."""
    if not len(slots):
        return slots
    row = 0 if free is None else int(np.argmin(free))
    first = int(slots[row]) - row
    if first < 0 or first + len(slots) > size:
        return slots
    right = slots == np.arange(first, first + len(slots))
    return (
        range(first, first + len(slots))
        if (right if free is None else right | free).all()
        else slots
    )


def _added(linear: Linear, nulls: Mask | None, factoring: bool) -> Linear:
    """One term, unless that would hide nothing or leave too little room for a sum."""
    linear = linear.compacted()
    scheme = linear.terms[0].store.scheme
    if len(linear.terms) == 1 or scheme.slot_limit is not None:
        return linear
    operand_parts = sum(_parts_of_a_block(term.store) for term in linear.terms)
    short = has_short_weights(linear)
    for bits in _DIGIT_BITS if short else _DIGIT_BITS[1:]:
        try:
            term = lined_up_sum(linear, nulls, bits)
            is_last = term is None or scheme.slots == 1
            if term is None and short and factoring and _core.can_factor(scheme):
                term = sums.row_sums(linear, nulls)
        except MemoryError:
            # Leaving the operands apart would show them, for no reason that the user could see.
            raise
        except CapacityError:
            continue
        if term is not None and _core.parts_of_total(term.store) <= _MOST_PARTS_OF_TOTAL:
            # Digits of the weights show some of the operands, but fewer than they all would.
            is_whole = short and _core.contents_of(term.store)[1] == 0
            if is_whole or (not is_last and _parts_of_a_block(term.store) < operand_parts):
                return replace(linear, terms=(term,))
        if is_last:
            break
    return linear


def has_short_weights(linear: Linear) -> bool:
    """Whether each term's weights are one digit, so that a sum has no part for each digit."""
    digits = [weights for _, _, weights, _ in sums.pieces(linear.terms)[1] if weights.any()]
    return len(digits) <= len(linear.terms)


def _parts_of_a_block(store: _core.Store) -> int:
    return math.ceil(store.summarize().ciphertexts / max(len(store.block_starts()) - 1, 1))


def lined_up_sum(linear: Linear, nulls: Mask | None, digit_bits: int = 33) -> Term | None:
    """The terms as one, if their rows line up. Raises CapacityError if the sum does not fit."""
    if linear.terms[0].store.scheme.slots == 1:
        return sums.row_sums(linear, nulls)
    factor, pieces = sums.pieces(linear.terms)
    ignored = None if nulls is None else np.ascontiguousarray(nulls)
    with Job("Adding columns") as job:
        added = _core.add_lined_up(pieces, ignored, digit_bits, job)
    if added is None:
        return None
    store, slots = added
    term = Term(store, _as_run(slots, None, len(store)), factor)
    return _own_slots(term, ignored) if ignored is not None and ignored.any() else term


def require_slots(column: NumericColumn) -> None:
    """Raises ValueError if a row that counts points to a slot that was dropped."""
    for term in column.terms():
        if not _core.holds_rows(term.store, term.slots, unneeded_rows(term, column.nulls)):
            raise ValueError("a row's map points outside its blocks, to a slot that was dropped")
