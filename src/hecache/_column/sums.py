"""Sums of rows by group, in one call into the core."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from hecache import _core
from hecache._column import integers
from hecache._column.integers import Indices, Integers, Mask
from hecache._column.linear import Linear, Term
from hecache._job import Job
from hecache._memory import require_memory


@dataclass(frozen=True, eq=False)
class Groups:
    """`ids` gives each row's group, or -1 for none. Without it, every row is in group 0.

    `stacked` says that the rows are columns of `count` rows, end to end, to be added across.
    """

    rows: int
    count: int = 1
    ids: Indices | None = None
    stacked: bool = False

    def row_ids(self) -> Indices:
        return np.zeros(self.rows, dtype=np.int64) if self.ids is None else self.ids

    @functools.cached_property
    def sizes(self) -> Indices:
        if self.ids is None:
            return np.array([self.rows])
        return np.bincount(self.ids + 1, minlength=self.count + 1)[1:]

    def without(self, dropped: Mask | None) -> Groups:
        if dropped is None:
            return self
        return replace(self, ids=np.where(dropped, -1, self.row_ids()))


def sum_rows(linear: Linear, groups: Groups) -> Linear:
    """One row for each group. Its ciphertexts hold the sums and nothing of any row."""
    if groups.stacked:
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
    terms = (_sum_terms(linear.terms, groups),) if linear.terms else ()
    return Linear(groups.count, terms, offset, denominator)


def _add_across(linear: Linear, groups: Groups) -> Linear:
    """As `a + b` does it, in the row map: true sums would take a ciphertext for each row."""
    kept = linear.zeroed(groups.row_ids() < 0)
    total = Linear(groups.count)
    for start in range(0, groups.rows, groups.count):
        total = total.plus(kept.take(slice(start, start + groups.count)))
    return total.compacted()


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


def _sum_terms(terms: tuple[Term, ...], groups: Groups) -> Term:
    factor = _common_factor(terms)
    pieces = []
    for term in terms:
        weights = integers.as_array(integers.quotient(term.weights, factor), 1)
        digits = integers.digit_count(integers.magnitude(weights))
        if digits == 1 and weights.dtype == np.int64:
            pieces.append((term.store, term.slots, np.ascontiguousarray(weights), 0))
            continue
        for k, plane in enumerate(integers.split(weights, digits)):
            if k == 0 or plane.any():
                pieces.append((term.store, term.slots, plane, k * integers.DIGIT_BITS))

    if groups.count > 256:
        # At the least, each group that has a row takes a ciphertext for each digit.
        store = terms[0].store
        digits = store.summarize().widest_shift // integers.DIGIT_BITS + 1
        each = store.scheme.sum_memory * digits * len({piece[3] for piece in pieces})
        occupied = int(np.count_nonzero(groups.sizes))
        require_memory(occupied * each, f"the sums of {occupied:,} groups", "use fewer groups")
    with Job("Summing") as job:
        store = _core.weighted_sums(pieces, groups.ids, groups.count, job)
    return Term(store, range(groups.count), factor)
