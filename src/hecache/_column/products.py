"""The product of two encrypted columns, from products that the owner encrypted beforehand.

A row is a weighted sum of slots, so the product of two rows is a weighted sum of products of slots.
Each of those is looked up by the slots' origins. Monomi (Tu and others, VLDB 2013) calls this
per-row precomputation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hecache import _core
from hecache._column import origins
from hecache._column.origins import Origin
from hecache._column.row_map import Linear, Slots, Term, require_one_key, same_slots, slot_array
from hecache._numbers import integers
from hecache._numbers.integers import Indices, Integers, Mask

_NOT_STORED = (
    "their product was not stored. Encrypt the columns together, as in df.he.encrypt(key, "
    'products=[("a", "b")]) or products=True, or one column with variance=True for its square; '
    "or leave one of them clear. A sum or a mean has no products (see docs/reference/products.md). "
    "Under OpenFHE's keys, hand the columns over with he.openfhe"
)
_NOT_PAIRED = (
    "some rows pair values that were not encrypted in one row of one table, as after a shift, a "
    "join of different rows or an assignment. Multiply before that step, or line the values up "
    "in the clear and encrypt them together, with products="
)


class NoProductError(TypeError):
    """The product of two encrypted values cannot be had without the key."""


def _refusal(cause: str) -> NoProductError:
    return NoProductError(f"two encrypted values cannot be multiplied here: {cause}")


class _Found(NamedTuple):
    """Some slots: which origin each has, its row in the lot, and its slot in the products."""

    origins: list[Origin | None]
    which: Indices
    rows: Indices
    places: Indices


def _found(store: _core.Store, slots: Indices) -> _Found:
    if (labels := origins.labels_of(store)) is None:
        raise _refusal(_NOT_STORED)
    starts = store.block_starts()
    blocks = origins.blocks_of(starts, slots)
    within = slots - starts[blocks]
    known, which = labels.numbered()
    return _Found(
        known, which[blocks], labels.rows[blocks] + within, labels.places[blocks] + within
    )


def _looked_up(a: _Found, b: _Found) -> tuple[_core.Store, Indices]:
    """The slot of each pair's product. There must be a pair."""
    sources, positions = [], []
    for pair, rows in origins.rows_by_number(a.which * len(b.origins) + b.which):
        first, second = a.origins[pair // len(b.origins)], b.origins[pair % len(b.origins)]
        if (
            not first
            or not second
            or first.lot != second.lot
            or (a.rows[rows] != b.rows[rows]).any()
        ):
            raise _refusal(_NOT_PAIRED)
        factors = tuple(sorted(first.factors + second.factors))
        holder, own = (first, a) if factors in first.products else (second, b)
        if factors not in holder.products:
            raise _refusal(_NOT_STORED)
        sources.append((holder.products[factors], own.places[rows]))
        positions.append(rows)
    store, gathered = origins.gather(sources)
    if len(sources) == 1:
        return store, gathered
    slots = np.empty_like(gathered)
    slots[np.hstack(positions)] = gathered  # type: ignore[arg-type]
    return store, slots


def _block_by_block(a: Term, b: Term) -> _core.Store | None:
    """The quick way, if whole blocks pair up: a store of products that has the slots of both."""
    starts = a.store.block_starts()
    if not 1 < len(starts) <= len(a.slots) + 1 or not np.array_equal(
        starts, b.store.block_starts()
    ):
        return None
    try:
        found = _looked_up(_found(a.store, starts[:-1]), _found(b.store, starts[:-1]))
    except NoProductError:
        return None
    store, _ = origins.gather([found])
    return store if np.array_equal(store.block_starts(), starts) else None


def _needed(slots: list[Slots], weights: Integers, nulls: Mask | None) -> Mask:
    """The rows that have a value, a weight and all of these slots."""
    rows: Mask = np.ones(len(slots[0]), bool) if nulls is None else ~nulls
    rows &= np.asarray(weights != 0, bool)
    for each in slots:
        if not isinstance(each, range):
            rows &= each >= 0
    return rows


def _product_term(a: Term, b: Term, weights: Integers, nulls: Mask | None) -> Term | None:
    """`weights` times the product of the two slots. None if no row needs it."""
    if same_slots(a.slots, b.slots) and (store := _block_by_block(a, b)) is not None:
        return Term(store, a.slots, weights)
    rows = np.flatnonzero(_needed([a.slots, b.slots], weights, nulls))
    if not len(rows):
        return None
    slots = np.full(len(a.slots), -1)
    store, slots[rows] = _looked_up(*(_found(t.store, slot_array(t.slots)[rows]) for t in (a, b)))
    return Term(store, slots, weights)


def _pairs(a: Linear, b: Linear) -> Iterator[tuple[Term, Term, Integers]]:
    """Each pair of terms once, with its weights, so that (x + y) * (x - y) needs no x * y."""
    terms = [*a.terms, *b.terms]
    firsts = [
        next(
            i
            for i, t in enumerate(terms)
            if t.store is own.store and same_slots(t.slots, own.slots)
        )
        for own in terms
    ]
    totals: dict[tuple[int, int], Integers] = {}
    for left, i in zip(a.terms, firsts, strict=False):
        for right, j in zip(b.terms, firsts[len(a.terms) :], strict=True):
            pair = min(i, j), max(i, j)
            weights = integers.multiply(left.weights, right.weights)
            totals[pair] = integers.add(totals.get(pair, 0), weights)
    return ((terms[i], terms[j], w) for (i, j), w in totals.items() if not integers.equals(w, 0))


def multiply(a: Linear, b: Linear, nulls: Mask | None = None) -> Linear:
    """Row by row, apart from the `nulls`. `a` must have a term. Raises NoProductError."""
    require_one_key([a, b])
    terms = [term for pair in _pairs(a, b) if (term := _product_term(*pair, nulls))]
    for own, other in (a, b), (b, a):
        if not integers.equals(other.offset, 0):
            terms += [term.times(other.offset) for term in own.terms]
    # One term stays in any case, to name the key.
    terms = terms or [Term(a.terms[0].store, np.full(a.size, -1))]
    total = functools.reduce(Linear.plus, (Linear(a.size, (term,)) for term in terms))
    return Linear(
        a.size,
        total.terms,
        integers.multiply(a.offset, b.offset),
        integers.multiply(a.denominator, b.denominator),
    )


def by_squares(x: Linear, squares: Linear, y: Linear, nulls: Mask | None) -> Linear | None:
    """x * y from the squares of x, if each row of y is a clear multiple of x plus a clear number.

    `variance=True` keeps squares in this form, as the first release and SQL's tables do.
    """
    if len(x.terms) != 1 or len(y.terms) != 1:
        return None
    require_one_key([x, y])
    (own,), (other,) = x.terms, y.terms
    w, v = own.weights, other.weights
    rows = _needed([other.slots], v, nulls)
    if own.store is not other.store or not same_slots(own.slots, other.slots):
        first, second = _core.gather([(t.store, t.slots) for t in (own, other)])[1].reshape(2, -1)
        if (rows & (first != second)).any():
            return None
        v = integers.replaced(v, ~rows, 0)
    if np.any(is_zero := np.asarray(w == 0, bool)):
        if (rows & is_zero).any():
            return None
        where = np.broadcast_to(is_zero, x.size)
        w, v = integers.replaced(w, where, 1), integers.replaced(v, where, 0)

    # With x = (w s + o) / d and y = (v s + p) / e for a slot s, y = (v d x + p w - v o) / (w e).
    rest = integers.add(integers.multiply(y.offset, w), integers.multiply(-v, x.offset))
    bottom = integers.multiply(w, y.denominator)
    product = _times_ratio(squares, integers.multiply(v, x.denominator), bottom)
    return product.plus(_times_ratio(x, rest, bottom)) if np.any(rest != 0) else product


def _times_ratio(linear: Linear, top: Integers, bottom: Integers) -> Linear:
    """In lowest terms, and with a positive denominator."""
    sign = (1 if bottom > 0 else -1) if isinstance(bottom, int) else np.where(bottom > 0, 1, -1)
    shared = integers.multiply(integers.gcd(top, bottom), sign)
    return linear.scaled(*(integers.collapsed(integers.quotient(n, shared)) for n in (top, bottom)))


def original_term(linear: Linear) -> Term | None:
    """The term, if no row combines encrypted values. Only such rows are stored with products."""
    if type(linear) is not Linear or len(linear.terms) != 1 or linear.terms[0].store.has_factored:
        return None
    return linear.terms[0] if origins.labels_of(linear.terms[0].store) else None


def relabelled(linear: Linear, change: Callable[[Origin], Origin | None]) -> Linear:
    """The same rows, with `change` applied to their origins."""
    if type(linear) is not Linear:
        # What the key holder finishes is stored without products in any case.
        return linear
    pairs = [(term, origins.relabelled(term.store, change)) for term in linear.terms]
    terms = (t if store is t.store else Term(store, t.slots, t.weights) for t, store in pairs)
    return replace(linear, terms=tuple(terms))


def dropped(linear: Linear) -> Linear:
    """The same rows with no origin, so that they carry no product."""
    return relabelled(linear, lambda _: None)
