"""The row map: each row as a clear linear combination of encrypted slots.

Selecting rows and computing with clear numbers change only this map. Ciphertexts are touched when
rows are summed or decrypted.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hecache import _core
from hecache._column import origins
from hecache._numbers import decimals, integers
from hecache._numbers.integers import Indices, Integers, Mask
from hecache.errors import WrongKeyError

# A range of step 1, or a contiguous array in which -1 is no slot.
Slots: TypeAlias = range | Indices
# Positions that are all in range. An array is contiguous, and nobody changes it afterwards.
Rows: TypeAlias = slice | Indices
# A mask with eight rows to a byte, from the lowest bit.
Bits: TypeAlias = NDArray[np.uint8]

# Finding like terms takes a sort of every row, which a short expression is spared.
_FEW_TERMS = 4
# A chain of sums of single numbers is added up at this length, and must stay quick until then.
_FEW_TERMS_OF_ONE_ROW = 8
_PROBED_ROWS = 8


def pack_bits(mask: Mask) -> Bits:
    return np.packbits(mask, bitorder="little")


def slot_array(slots: Slots) -> Indices:
    return np.arange(slots.start, slots.stop) if isinstance(slots, range) else slots


def take_slots(slots: Slots, rows: Rows) -> Slots:
    if not isinstance(slots, range):
        return np.ascontiguousarray(slots[rows])
    if not isinstance(rows, slice):
        return rows + slots.start if slots.start else rows
    taken = slots[rows]
    if taken.step == 1:
        return range(taken.start, taken.start + len(taken))
    return np.arange(taken.start, taken.stop, taken.step)


def same_slots(a: Slots, b: Slots) -> bool:
    if isinstance(a, range) and isinstance(b, range):
        return a == b
    return a is b or np.array_equal(slot_array(a), slot_array(b))


# Nothing changes a Term, a Linear or a Column. They are not frozen, because that would cost as much
# as encrypting a number from a pool.
@dataclass(eq=False, slots=True)
class Term:
    """For each row, its weight times the number in its slot of the store."""

    store: _core.Store
    slots: Slots
    weights: Integers = 1

    def times(self, factors: Integers) -> Term:
        return Term(self.store, self.slots, integers.multiply(self.weights, factors))

    def compacted(self) -> Term:
        """Without the blocks that no row touches."""
        if isinstance(self.slots, range) and len(self.slots) == len(self.store):
            return self
        return Term(*_gather([(self.store, self.slots)]), self.weights)


class MaskedTerm(Term):
    """A run of slots under one weight and a mask, which the core can sum as it stands.

    If the mask `selects`, the other rows are gone; otherwise their weight is 0. The slots and the
    weights are listed only when something asks for them.
    """

    def __init__(
        self, store: _core.Store, run: range, weight: int, bits: Bits, *, selects: bool
    ) -> None:
        self.store, self.run, self.weight = store, run, weight
        self.bits, self.selects = bits, selects

    def _mask(self) -> Mask:
        return np.unpackbits(self.bits, count=len(self.run), bitorder="little").view(np.bool_)

    @functools.cached_property
    def slots(self) -> Slots:  # type: ignore[override]
        return take_slots(self.run, np.flatnonzero(self._mask())) if self.selects else self.run

    @functools.cached_property
    def weights(self) -> Integers:  # type: ignore[override]
        if self.selects:
            return self.weight
        return integers.multiply(self.weight, self._mask().astype(np.int64))

    def times(self, factors: Integers) -> Term:
        if not isinstance(factors, int) or factors == 0:
            return super().times(factors)
        weight = int(integers.multiply(self.weight, factors))
        return MaskedTerm(self.store, self.run, weight, self.bits, selects=self.selects)


def plain_run(term: Term) -> tuple[range, int] | None:
    """The slots and the weight, if they are a run and one number, and not of a factored sum."""
    if isinstance(term, MaskedTerm) or term.store.has_factored:
        return None
    if isinstance(term.slots, range) and isinstance(term.weights, int):
        return term.slots, term.weights
    return None


def _gather_runs(sources: list[tuple[_core.Store, Slots]]) -> tuple[_core.Store, range] | None:
    """The quick way, if runs join into one run: the first row in each block stands for the rest."""
    if sum(len(run) for _, run in sources) < 4096 * len(sources):
        return None
    probes, rows, size = [], [], 0
    for store, run in sources:
        if not isinstance(run, range) or not run:
            return None
        starts = store.block_starts()
        firsts = np.append(run.start, starts[(starts > run.start) & (starts < run.stop)])
        probes.append((store, firsts))
        rows.append(firsts + (size - run.start))
        size += len(run)
    store, slots = origins.gather(probes)
    first = int(slots[0])
    return (store, range(first, first + size)) if (slots - np.hstack(rows) == first).all() else None


def _gather(sources: list[tuple[_core.Store, Slots]]) -> tuple[_core.Store, Slots]:
    if joined := _gather_runs(sources):
        return joined
    store, slots = origins.gather(sources)
    if slots.size and slots[0] >= 0 and (np.diff(slots) == 1).all():
        return store, range(int(slots[0]), int(slots[-1]) + 1)
    return store, slots


def _has_full_row(terms: Sequence[Term], size: int) -> bool:
    """Whether one of a few rows has a different slot in every term, so that no term can go."""
    rows = np.linspace(0, size - 1, min(size, _PROBED_ROWS), dtype=np.int64)
    slots = _core.gather([(term.store, take_slots(term.slots, rows)) for term in terms])[1]
    return any(
        len(set(row) - {-1}) == len(terms) for row in slots.reshape(-1, len(rows)).T.tolist()
    )


def _merged(terms: Sequence[Term], size: int) -> Sequence[Term]:
    """As many terms as the row with the most different slots needs.

    Like terms are found row by row, since `where` and `concat` put one slot in different terms
    and stores. The weights of a slot are added, which is exact under any scheme.
    """
    if not size:
        return terms[:1]
    if all(isinstance(term, MaskedTerm) for term in terms) or _has_full_row(terms, size):
        return terms
    store, gathered = origins.gather([(term.store, term.slots) for term in terms])
    slots = gathered.reshape(len(terms), size)
    places = _places_in_rows(slots)
    count = max(int(places.max()) + 1, 1)
    if count == len(terms):
        return terms

    largest = integers.multiply(max(integers.magnitude(t.weights) for t in terms), len(terms))
    # Place -1 finds the spare term at the end.
    new_slots = np.full((count + 1, size), -1)
    weights = np.zeros((count + 1, size), np.int64 if largest < 2**63 else object)
    rows = np.arange(size)
    for term, own, place in zip(terms, slots, places, strict=True):
        new_slots[place, rows] = own
        weights[place, rows] += integers.narrowed(integers.as_array(term.weights, 1))
    return [_tidy_term(store, new_slots[k], weights[k]) for k in range(count)]


def _places_in_rows(slots: Indices) -> Indices:
    """Numbers the different slots in each column of this table from 0. No slot gets -1."""
    order = np.argsort(slots, axis=0)
    is_new = np.diff(np.take_along_axis(slots, order, axis=0), axis=0, prepend=-1) != 0
    places = np.empty_like(slots)
    np.put_along_axis(places, order, is_new.cumsum(axis=0) - 1, axis=0)
    return places


def _tidy_term(store: _core.Store, slots: Indices, weights: integers.Array) -> Term:
    """With a run of slots and one weight if it can, since sums are quickest then."""
    filled = np.where(slots < 0, weights[np.argmax(slots)], weights)
    return Term(*_gather([(store, slots)]), integers.collapsed(integers.narrowed(filled)))


@dataclass(eq=False, slots=True)
class Linear:
    """Row i is (the sum of the terms + offset) / denominator. Denominators are positive.

    With no term, the rows are clear numbers.
    """

    size: int
    terms: tuple[Term, ...] = ()
    offset: Integers = 0
    denominator: Integers = 1

    @property
    def key_id(self) -> str | None:
        return self.terms[0].store.key_id if self.terms else None

    def take(self, rows: Rows) -> Linear:
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        terms = tuple(
            Term(term.store, take_slots(term.slots, rows), integers.take(term.weights, rows))
            for term in self.terms
        )
        return Linear(
            size, terms, integers.take(self.offset, rows), integers.take(self.denominator, rows)
        )

    def masked(self, mask: Mask, *, selects: bool) -> Linear | None:
        """The rows that the mask `selects`, or else all rows times it, with no array of integers.

        None if this map does not allow that.
        """
        runs = [run for term in self.terms if (run := plain_run(term))]
        uniform = isinstance(self.offset, int) and isinstance(self.denominator, int)
        if not runs or len(runs) < len(self.terms) or not uniform:
            return None
        size = int(np.count_nonzero(mask)) if selects else self.size
        # A few positions take less memory than a bit for every row.
        if 64 * size < self.size or not (selects or integers.equals(self.offset, 0)):
            return None
        bits = pack_bits(mask)
        terms = tuple(
            MaskedTerm(term.store, *run, bits, selects=selects)
            for term, run in zip(self.terms, runs, strict=True)
        )
        return Linear(size, terms, self.offset, self.denominator)

    def zeroed(self, where: Mask) -> Linear:
        """These rows become a clear zero, with no tie to any slot."""
        terms = tuple(
            Term(term.store, np.where(where, -1, slot_array(term.slots)), term.weights)
            for term in self.terms
        )
        return Linear(self.size, terms, integers.replaced(self.offset, where, 0), self.denominator)

    def scaled(self, numerator: Integers, denominator: Integers = 1) -> Linear:
        return Linear(
            self.size,
            tuple(term.times(numerator) for term in self.terms),
            integers.multiply(self.offset, numerator),
            integers.multiply(self.denominator, denominator),
        )

    def plus(self, other: Linear) -> Linear:
        require_one_key([self, other])
        a, b = self, other
        if a.denominator is not b.denominator:
            shared = integers.gcd(a.denominator, b.denominator)
            for_a = integers.collapsed(integers.quotient(b.denominator, shared))
            for_b = integers.collapsed(integers.quotient(a.denominator, shared))
            a, b = a.scaled(for_a, for_a), b.scaled(for_b, for_b)
        terms = list(a.terms)
        for new in b.terms:
            for i, old in enumerate(terms):
                if old.store is new.store and same_slots(old.slots, new.slots):
                    terms[i] = Term(old.store, old.slots, integers.add(old.weights, new.weights))
                    break
            else:
                terms.append(new)
        few = _FEW_TERMS_OF_ONE_ROW if a.size == 1 else _FEW_TERMS
        if len(terms) > few and a.terms and b.terms:
            terms = list(_merged(terms, a.size))
        return Linear(a.size, tuple(terms), integers.add(a.offset, b.offset), a.denominator)

    def compacted(self) -> Linear:
        """Without the blocks and terms that no row uses. One term stays, to name the key."""
        terms = [term.compacted() for term in self.terms]
        used = [term for term in terms if len(term.store)] or terms[:1]
        return Linear(self.size, tuple(used), self.offset, self.denominator)


def require_one_key(pieces: Sequence[Linear]) -> None:
    ids = list(dict.fromkeys(piece.key_id for piece in pieces if piece.terms))
    if len(ids) > 1:
        raise WrongKeyError(
            f"values encrypted under keys {ids[0]:.8} and {ids[1]:.8} cannot be mixed; encrypt "
            "them all under one key"
        )


def concatenate(pieces: Sequence[Linear]) -> Linear:
    require_one_key(pieces)
    pieces = _on_one_scale(pieces)
    sizes = [piece.size for piece in pieces]
    terms = []
    for k in range(max(len(piece.terms) for piece in pieces)):
        some = next(piece.terms[k] for piece in pieces if k < len(piece.terms))
        filler = some.weights if isinstance(some.weights, int) else 0
        kth = [
            piece.terms[k]
            if k < len(piece.terms)
            else Term(some.store, np.full(piece.size, -1), filler)
            for piece in pieces
        ]
        store, slots = _gather([(term.store, term.slots) for term in kth])
        terms.append(Term(store, slots, integers.concatenate([t.weights for t in kth], sizes)))
    return Linear(
        sum(sizes),
        tuple(terms),
        integers.concatenate([piece.offset for piece in pieces], sizes),
        integers.concatenate([piece.denominator for piece in pieces], sizes),
    )


def _on_one_scale(pieces: Sequence[Linear]) -> Sequence[Linear]:
    """Brings decimal and binary scales together. Others, such as means', stay row by row."""
    scales = [piece.denominator for piece in pieces if isinstance(piece.denominator, int)]
    if len(scales) < len(pieces) or (common := decimals.common_scale(scales)) is None:
        return pieces
    return [
        piece if scale == common else piece.scaled(common // scale, common // scale)
        for piece, scale in zip(pieces, scales, strict=True)
    ]
