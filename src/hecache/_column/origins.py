"""Where the numbers in a store came from, which is what proves that two of them share a row.

One call of `encrypt` with `products=` is a *lot*. Each of its blocks is labelled with the lot's
random id, the columns that were multiplied, and the number of its first row. The labels belong to
the ciphertexts and not to the row map, so selecting rows costs nothing more and cannot make them
wrong. A store that is made in any other way than by `gather` has none, and so has no products.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hecache import _core
from hecache._numbers.integers import Array, Indices

# The columns of a lot that were multiplied, by their ascending numbers. A column itself has one.
Factors: TypeAlias = tuple[int, ...]
MAX_FACTORS = 3
LOT_BYTES = 16


@dataclass(frozen=True, eq=False)
class Origin:
    """A column or a product of one lot. Each product is held by its first factor alone."""

    lot: str
    factors: Factors
    # Slot for slot, these hold products of the integers in the factors' slots.
    products: Mapping[Factors, _core.Store]

    @functools.cached_property
    def bytes_per_row(self) -> float:
        return sum(each.summarize().memory / max(len(each), 1) for each in self.products.values())


@dataclass(frozen=True, eq=False)
class Labels:
    """For each block: its Origin or None, its first row in the lot, and that row's slot in the
    origin's products."""

    origins: Array
    rows: Indices
    places: Indices

    @classmethod
    def blank(cls, blocks: int) -> Labels:
        return cls(np.full(blocks, None), np.zeros(blocks, np.int64), np.zeros(blocks, np.int64))

    def numbered(self) -> tuple[list[Origin | None], Indices]:
        """The different origins, and which of them each block has."""
        if len(known := list(dict.fromkeys(self.origins.tolist()))) == 1:
            return known, np.zeros(len(self.origins), np.int64)
        numbers = {each: k for k, each in enumerate(known)}
        return known, np.array([numbers[each] for each in self.origins], dtype=np.int64)


_LABELS: weakref.WeakKeyDictionary[_core.Store, Labels] = weakref.WeakKeyDictionary()


def labels_of(store: _core.Store) -> Labels | None:
    return _LABELS.get(store)


def set_labels(store: _core.Store, labels: Labels) -> None:
    """Only for a store that nothing else refers to yet."""
    _LABELS[store] = labels


def label(store: _core.Store, origin: Origin, first_rows: Indices) -> None:
    """For a new store whose blocks all have one origin, and lie as its products do."""
    set_labels(
        store, Labels(np.full(len(first_rows), origin), first_rows, store.block_starts()[:-1])
    )


def new_origin(
    lot: str, factor: int, products: Mapping[Factors, _core.Store], first_rows: Indices
) -> Origin:
    """That of a column. Its products are labelled too, so that a pair leads on to its triples."""
    triples = {factors: store for factors, store in products.items() if len(factors) > 2}
    for factors, store in products.items():
        label(store, Origin(lot, factors, {} if factors in triples else triples), first_rows)
    return Origin(lot, (factor,), products)


def blocks_of(starts: Indices, slots: range | Indices) -> Indices:
    """The block of each slot, given a store's `block_starts`. No slot gives -1."""
    listed = np.arange(slots.start, slots.stop) if isinstance(slots, range) else slots
    return np.searchsorted(starts, listed, "right") - 1


def rows_by_number(numbers: Indices) -> Iterator[tuple[int, slice | Indices]]:
    """Each different number, with the positions that have it."""
    if len(numbers) and (numbers == numbers[0]).all():
        yield int(numbers[0]), slice(None)
    elif len(numbers):
        order = np.argsort(numbers, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield int(numbers[rows[0]]), rows


def gather(sources: Sequence[tuple[_core.Store, range | Indices]]) -> tuple[_core.Store, Indices]:
    """`_core.gather`, after which each block still has its label."""
    store, slots = _core.gather(sources)
    labelled = [(own, rows, labels) for own, rows in sources if (labels := labels_of(own))]
    if not labelled:
        return store, slots

    starts = store.block_starts()[:-1]
    probes, chosen = [(store, starts)], []
    for own, rows, labels in labelled:
        firsts = own.block_starts()
        blocks = np.arange(len(firsts) - 1) if len(rows) >= len(firsts) else blocks_of(firsts, rows)
        blocks = blocks[blocks >= 0]
        probes.append((own, firsts[blocks]))
        chosen.append((labels.origins[blocks], labels.rows[blocks], labels.places[blocks]))
    # The core knows a block when it meets it again, so this finds where each one went.
    found = _core.gather(probes)[1][len(starts) :]
    kept = found < len(store)
    new, blocks = Labels.blank(len(starts)), np.searchsorted(starts, found[kept])
    for field, parts in zip(
        (new.origins, new.rows, new.places), zip(*chosen, strict=True), strict=True
    ):
        field[blocks] = np.concatenate(parts)[kept]
    set_labels(store, new)
    return store, slots


def relabelled(store: _core.Store, change: Callable[[Origin], Origin | None]) -> _core.Store:
    """The same slots, with `change` applied to each origin."""
    if (labels := labels_of(store)) is None:
        return store
    origins, which = labels.numbered()
    changed = [each and change(each) for each in origins]
    if changed == origins:
        return store
    copy = _core.gather([(store, store.block_starts()[:-1])])[0]
    if any(changed):
        set_labels(copy, Labels(np.array(changed, dtype=object)[which], labels.rows, labels.places))
    return copy


def product_memory(store: _core.Store) -> int:
    """The bytes of the products that come with these blocks."""
    if (labels := labels_of(store)) is None:
        return 0
    sizes = np.array([each.bytes_per_row if each else 0.0 for each in labels.origins])
    return round(float(sizes @ np.diff(store.block_starts())))
