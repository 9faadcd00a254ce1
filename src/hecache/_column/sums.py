"""Sums of rows by group, and the choice between their factored and their explicit form."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column import products
from hecache._column.row_map import (
    Bits,
    Linear,
    MaskedTerm,
    Slots,
    Term,
    concatenate,
    pack_bits,
    plain_run,
    slot_array,
)
from hecache._numbers import integers
from hecache._numbers.integers import Indices, Integers, Mask

# A store, its slots, their weights, and the power of two that all of them are multiplied by.
Piece: TypeAlias = tuple[_core.Store, Slots, Indices, int]
Form: TypeAlias = Callable[[_core.Store], _core.Store]

# Working out this many sums takes a few times as long as plain pandas does.
_FEW_GROUPS = 8
# A map in which the group changes this often is about as large as one ciphertext.
_CHANGES_FOR_A_CIPHERTEXT = 2**18
_MOST_COLLECTED_BYTES = 2**27
# Past this, columns that do not line up are not given a ciphertext for each row.
_MOST_ROW_SUM_BYTES = 2**30
_LONGEST_ROW_SUM = 2**24
# The total of this many consecutive slots is quicker from bits than from a list of them.
_LONG_RUN = 2**16
# Sums of sums nest at most 64 deep.
_DEEPEST = 48


@dataclass(frozen=True, eq=False)
class Groups:
    """`ids` gives each row's group, or -1 for none. Without it, every row is in group 0."""

    rows: int
    count: int = 1
    ids: Indices | None = None
    # Whether their sums are decrypted at once, so that only their speed counts and not their size.
    is_brief: bool = False

    def row_ids(self) -> Indices:
        return np.zeros(self.rows, dtype=np.int64) if self.ids is None else self.ids

    @functools.cached_property
    def sizes(self) -> Indices:
        if self.ids is None:
            return np.array([self.rows])
        if self.count == 1:
            return np.array([np.count_nonzero(self.ids >= 0)])
        return np.bincount(self.ids + 1, minlength=self.count + 1)[1:]

    def without(self, dropped: Mask | None) -> Groups:
        if dropped is None:
            return self
        if self.ids is None:
            return replace(self, ids=np.multiply(dropped, -1, dtype=np.int64))
        return replace(self, ids=np.where(dropped, -1, self.ids))


def sum_rows(linear: Linear, groups: Groups) -> Linear:
    """One row for each group. Its ciphertexts hold the sums and nothing of any row."""
    if _are_stacked_columns(linear, groups):
        return _add_across(linear, groups)
    denominator = integers.collapsed(linear.denominator)
    if not isinstance(denominator, int):
        denominator = _group_denominators(denominator, groups)
        wanted = integers.take(denominator, groups.row_ids()) if groups.count else 1
        linear = linear.scaled(integers.quotient(wanted, linear.denominator))
    offset: Integers = 0
    if not integers.equals(linear.offset, 0):
        offset = integers.collapsed(
            integers.group_sums(linear.offset, groups.row_ids(), groups.sizes)
        )
    terms: tuple[Term, ...] = ()
    if linear.terms:
        may_work_out = groups.count <= 1 or not groups.is_brief
        terms = (_sum_terms(linear.terms, groups, may_work_out=may_work_out),)
    return Linear(groups.count, terms, offset, denominator)


def _are_stacked_columns(linear: Linear, groups: Groups) -> bool:
    """Whether the rows are a few long columns, end to end, that are better added like `a + b`.

    That is how pandas sums across a table. Any group-by of this shape gets the same numbers.
    """
    ids, count = groups.ids, groups.count
    if ids is None or not linear.terms or not 0 < groups.rows < count**2 or groups.rows % count:
        return False
    store = linear.terms[0].store
    starts = store.block_starts()
    if store.has_factored or len(starts) > len(store):
        return False
    # The first rows settle the usual case.
    for stripes in (ids[None, : min(count, 64)], ids.reshape(-1, count)):
        if not ((stripes == np.arange(stripes.shape[1])) | (stripes < 0)).all():
            return False
    if not _core.can_factor(store.scheme) and count * store.scheme.sum_memory > _MOST_ROW_SUM_BYTES:
        return True
    slots = slot_array(linear.terms[0].slots).reshape(-1, count)
    within = np.where(slots < 0, -1, slots - starts[np.searchsorted(starts, slots, "right") - 1])
    return bool(((within == within.max(axis=0)) | (within < 0)).all())


def _add_across(linear: Linear, groups: Groups) -> Linear:
    """As `a + b` does it, in the row map: true sums would take a ciphertext for each row."""
    kept = linear.zeroed(groups.row_ids() < 0)
    total = Linear(groups.count)
    for start in range(0, groups.rows, groups.count):
        total = total.plus(kept.take(slice(start, start + groups.count)))
    return products.dropped(total.compacted())


def _group_denominators(denominators: integers.Array, groups: Groups) -> Integers:
    """The least common multiple within each group."""
    distinct, codes = np.unique(denominators, return_inverse=True)
    ids = groups.row_ids()
    multiples = [1] * groups.count
    for pair in np.unique((ids * len(distinct) + codes)[ids >= 0]).tolist():
        group, code = divmod(pair, len(distinct))
        value = int(distinct[code])
        missing = value // math.gcd(multiples[group], value)
        multiples[group] = int(integers.multiply(multiples[group], missing))
    return integers.collapsed(integers.narrowed(np.array(multiples, dtype=object)))


def _common_factor(terms: tuple[Term, ...]) -> int:
    """A divisor of every weight. It stays in the clear, where it adds no noise."""
    factor = 0
    for term in terms:
        sample = [term.weights] if isinstance(term.weights, int) else term.weights[:64]
        factor = math.gcd(factor, *map(int, sample))
    if factor <= 1:
        return 1
    divides = all(
        isinstance(term.weights, int)
        or (term.weights.dtype == np.int64 and factor < 2**63 and not (term.weights % factor).any())
        for term in terms
    )
    return factor if divides else 1


def pieces(terms: tuple[Term, ...]) -> tuple[int, list[Piece]]:
    """The terms as the core takes them, with weights of one digit, and a factor to put back."""
    factor = _common_factor(terms)
    found: list[Piece] = []
    for term in terms:
        weights = integers.as_array(integers.quotient(term.weights, factor), 1)
        digits = integers.digit_count(integers.magnitude(weights))
        if digits == 1 and weights.dtype == np.int64:
            found.append((term.store, term.slots, np.ascontiguousarray(weights), 0))
            continue
        for k, plane in enumerate(integers.split(weights, digits)):
            if k == 0 or plane.any():
                found.append((term.store, term.slots, plane, k * integers.DIGIT_BITS))
    return factor, found


def row_sums(linear: Linear, nulls: Mask | None) -> Term:
    """The terms of each row added up. Under BGV the result is factored, however few the rows."""
    if linear.size > _LONGEST_ROW_SUM:
        # A factored block cannot be cut into the row groups of a file.
        step = _LONGEST_ROW_SUM // 4
        runs = [slice(start, start + step) for start in range(0, linear.size, step)]
        terms = [row_sums(linear.take(run), None if nulls is None else nulls[run]) for run in runs]
        return concatenate([Linear(len(term.slots), (term,)) for term in terms]).terms[0]
    groups = Groups(linear.size, linear.size, np.arange(linear.size)).without(nulls)
    return _sum_terms(linear.terms, groups, may_work_out=False)


def _all_bits(count: int) -> Bits:
    bits = np.full(count // 8 + 1, 255, np.uint8)
    bits[-1] = (1 << count % 8) - 1
    return bits


def _sum_masked(terms: tuple[Term, ...], ids: Indices | None) -> Term | None:
    """The sum of one group, if each term is a mask over a run, and all weights have one size."""
    kept = None if ids is None else pack_bits(ids >= 0)
    found: list[tuple[_core.Store, int, Bits, int]] = []
    for term in terms:
        if isinstance(term, MaskedTerm) and (kept is None or not term.selects):
            bits = term.bits if kept is None else term.bits & kept
            found.append((term.store, term.run.start, bits, term.weight))
        elif kept is not None and (run := plain_run(term)):
            found.append((term.store, run[0].start, kept, run[1]))
        elif len(terms) == 1 and (run := plain_run(term)) and len(run[0]) >= _LONG_RUN:
            found.append((term.store, run[0].start, _all_bits(len(run[0])), run[1]))
        else:
            return None
    factor, *others = {abs(weight) for *_, weight in found}
    if others or not factor:
        return None
    with Job("Summing") as job:
        store = _core.masked_sum([(*each[:3], each[3] < 0) for each in found], job)
    return Term(store, range(1), factor)


def _sum_terms(terms: tuple[Term, ...], groups: Groups, *, may_work_out: bool = True) -> Term:
    if groups.count == 1 and (total := _sum_masked(terms, groups.ids)):
        return total
    factor, parts = pieces(terms)
    of_sums = any(term.store.has_factored for term in terms)
    factoring = _core.can_factor(terms[0].store.scheme) and (
        of_sums or not (groups.count <= 1 or (may_work_out and _are_few_and_scattered(groups)))
    )
    if not factoring and groups.count > 256:
        _require_room(parts, groups)
    with Job("Summing") as job:
        add = _core.factored_sums if factoring else _core.weighted_sums
        store = add(parts, groups.ids, groups.count, job)
    if factoring and may_work_out and _is_better_explicit(store, of_sums):
        store = explicit_store(store)
    return Term(store, range(groups.count), factor)


def _are_few_and_scattered(groups: Groups) -> bool:
    """Whether the map alone would outweigh explicit sums, so that building it is wasted time."""
    ids = groups.ids
    if ids is None or groups.count > _FEW_GROUPS:
        return False
    return int(np.count_nonzero(ids[1:] != ids[:-1])) >= groups.count * _CHANGES_FOR_A_CIPHERTEXT


def _require_room(parts: list[Piece], groups: Groups) -> None:
    """At the least, each group that has a row takes a ciphertext for each digit."""
    store = parts[0][0]
    digits = store.summarize().widest_shift // integers.DIGIT_BITS + 1
    each = store.scheme.sum_memory * digits * len({part[3] for part in parts})
    occupied = int(np.count_nonzero(groups.sizes))
    require_memory(occupied * each, f"the sums of {occupied:,} groups", "use fewer groups")


def _is_better_explicit(store: _core.Store, of_sums: bool) -> bool:
    """A factored sum is quick, but keeps the blocks of its rows in memory."""
    if len(store) <= 1 or (of_sums and store.summarize().depth >= _DEEPEST):
        return True
    if len(store) > _FEW_GROUPS and not of_sums:
        return False
    factored, worked_out = _core.form_sizes(store)
    if len(store) <= _FEW_GROUPS:
        return worked_out <= factored
    # Adding up the sums of one batch after another, as Dask does, must not collect every batch.
    return factored > _MOST_COLLECTED_BYTES and 4 * worked_out <= factored


def explicit_store(store: _core.Store) -> _core.Store:
    """The same slots, with a ciphertext for each number of a factored sum."""
    stored = _core.form_sizes(store)[1]
    what = f"a ciphertext for each of {len(store):,} sums"
    require_memory(stored * 4 // 3, what, "use fewer groups, or pack them with .he.compact")
    with Job("Working out sums") as job:
        return _core.explicit_form(store, job)
