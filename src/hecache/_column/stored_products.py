"""The origins and products in a stored column, which docs/formats/products.md specifies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hecache import _core
from hecache._base.arguments import require
from hecache._base.job import Job
from hecache._column import answers, origins, products
from hecache._column.numeric import NumericColumn
from hecache._column.origins import Factors, Labels
from hecache._column.row_map import Linear, Term, slot_array
from hecache._numbers.integers import Indices, Mask

_LOT = re.compile(f"[0-9a-f]{{{2 * origins.LOT_BYTES}}}")
_MEMBERS = {"lot", "column", "blocks", "rows", "products"}
_LARGEST = 2**62


class Entry(NamedTuple):
    """The blocks that have one origin, as the layout describes them, and their products."""

    fields: dict[str, Any]
    stores: dict[Factors, _core.Store]


def _rows_in_use(term: Term, ignored: Mask | None) -> tuple[Indices, Indices]:
    """For each row that needs its slot, the block and the slot within it."""
    slots, starts = slot_array(term.slots), term.store.block_starts()
    slots = slots[slots >= 0 if ignored is None else (slots >= 0) & ~ignored]
    blocks = origins.blocks_of(starts, slots)
    return blocks, slots - starts[blocks]


def entries(column: NumericColumn) -> Iterator[Entry]:
    """For `answers.trimmed(column)`, whose store has the blocks in use, in their order.

    The products lose the same slots as the values.
    """
    term = products.original_term(column.values)
    if not term or not (labels := origins.labels_of(term.store)):
        return
    blocks, within = _rows_in_use(term, answers.ignored_rows(term, column.nulls))
    numbers = np.cumsum(np.bincount(blocks, minlength=len(labels.rows)) > 0) - 1
    known, which = labels.numbered()
    for number, rows in origins.rows_by_number(which[blocks]):
        if (origin := known[number]) is None or len(origin.factors) > 1:
            continue
        own = np.unique(blocks[rows])
        own = own[np.argsort(labels.places[own])]
        places = labels.places[blocks[rows]] + within[rows]
        with Job("Dropping other rows") as job:
            stores = {
                factors: _core.own_slots(store, places, None, job)[0]
                for factors, store in origin.products.items()
            }
        fields = {
            "lot": origin.lot,
            "column": origin.factors[0],
            "blocks": numbers[own].tolist(),
            "rows": labels.rows[own].tolist(),
            "products": list(stores),
        }
        yield Entry(fields, stores)


def carried(column: NumericColumn) -> int:
    """How many products with other columns the key holder could read once it is stored."""
    return sum(
        _core.contents_of(store)[0]
        for entry in entries(column)
        for factors, store in entry.stores.items()
        if len(set(factors)) > 1
    )


def _numbers(field: Any, limit: int = _LARGEST) -> list[int]:
    is_valid = isinstance(field, list) and all(type(n) is int and 0 <= n < limit for n in field)
    require(is_valid, "a number in the products is out of range")
    return list(field)


def _factors(field: Any, column: int) -> Factors:
    factors = _numbers(field)
    is_valid = 1 < len(factors) <= origins.MAX_FACTORS and factors == sorted(factors)
    require(is_valid and factors[0] == column, "a product has the wrong factors")
    return tuple(factors)


def restore(field: Any, values: Linear, nulls: Mask | None, stores: list[_core.Store]) -> None:
    """Labels the store of `values`, with products from the end of `stores`. Raises ValueError."""
    require(isinstance(field, list) and field, "the products are not a list")
    require(len(values.terms) == 1, "a sum of columns has products")
    (term,) = values.terms
    require(not term.store.has_factored, "a sum of rows has products")
    counts = np.diff(term.store.block_starts())
    labels = Labels.blank(len(counts))
    for entry in field:
        require(isinstance(entry, dict) and entry.keys() == _MEMBERS, "a product is incomplete")
        require(isinstance(entry["lot"], str) and _LOT.fullmatch(entry["lot"]), "a lot has no id")
        (column,), blocks = _numbers([entry["column"]]), _numbers(entry["blocks"], len(counts))
        first_rows = np.array(_numbers(entry["rows"]), dtype=np.int64)
        is_new = len(set(blocks)) == len(blocks) and not any(labels.origins[blocks])
        require(is_new and len(blocks) == len(first_rows) > 0, "a block has no single origin")
        listed = entry["products"]
        require(isinstance(listed, list) and len(listed) <= len(stores), "a product has no store")
        held = {_factors(factors, column): stores.pop() for factors in listed}
        require(len(held) == len(listed), "a product is listed twice")
        starts = np.append(0, np.cumsum(counts[blocks]))
        for store in held.values():
            is_alike = np.array_equal(store.block_starts(), starts) and not store.has_factored
            require(is_alike, "a product does not have the blocks of its column")
        labels.origins[blocks] = origins.new_origin(entry["lot"], column, held, first_rows)
        labels.rows[blocks], labels.places[blocks] = first_rows, starts[:-1]
    _require_slots(term, answers.unneeded_rows(term, nulls), labels)
    origins.set_labels(term.store, labels)


def _require_slots(term: Term, ignored: Mask | None, labels: Labels) -> None:
    """A slot that was dropped would decrypt as 0."""
    known, which = labels.numbered()
    stores = [store for each in known if each for store in each.products.values()]
    if all(_core.holds_rows(store, range(len(store)), None) for store in stores):
        return
    blocks, within = _rows_in_use(term, ignored)
    for number, rows in origins.rows_by_number(which[blocks]):
        places = labels.places[blocks[rows]] + within[rows]
        for store in origin.products.values() if (origin := known[number]) else ():
            require(_core.holds_rows(store, places, None), "a row's product was dropped")
