"""What can be read of a column without a key: `.he.info()`, and the warning on storing it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hecache._column import answers, disclosure, formula, origins, stored_products
from hecache._column.error_bounds import error_bound
from hecache._column.numeric import NumericColumn
from hecache._column.pruning import pruned
from hecache._column.row_map import Term
from hecache._numbers import integers
from hecache._pandas import compat


def _warn_of_clear_rows(column: NumericColumn) -> None:
    """Not of zeros, which masks, empty groups and `fillna(0)` leave in many an answer."""
    offset = formula.fold(column.values, lambda each: each.offset, disclosure.offsets)
    if integers.equals(offset, 0):
        return
    if count := np.count_nonzero(answers.clear_rows(column) & np.asarray(offset != 0, bool)):
        compat.warn(
            f"an encrypted column is being stored with a clear value in {count:,} of its rows, "
            "which anyone can read; assign or fill in key.encrypt(value) instead, or call "
            ".he.repack(key) first. .he.info() counts such rows as clear_rows",
            UserWarning,
        )


answers.STORAGE_GUARDS += [_warn_of_clear_rows]


def _shares_slots(term: Term) -> bool:
    if isinstance(term.slots, range):
        return False
    return bool(np.bincount(term.slots + 1)[1:].max(initial=0) > 1)


def summarize(column: NumericColumn, *, as_read: bool = False) -> dict[str, Any]:
    """`as_read` counts what the ciphertexts carry now, rather than once they are stored."""
    if column.is_finished:
        column = replace(column, values=pruned(column.values, column.nulls, summing=not as_read))
    stores = column.stores()
    summaries = [store.summarize() for store in stores]
    linears = formula.linears(column.values)
    terms = [term for each in linears for term in each.terms]
    scale = None if column.is_finished else column.values.denominator
    load = max((each.load for each in summaries), default=0.0)
    shifts = [term.store.summarize().widest_shift for term in terms]

    # Under a key from OpenFHE, a slot is as wide as its context makes it.
    in_digits = all(store.scheme.slot_limit is None for store in stores)
    width = (max(shifts, default=0) // integers.DIGIT_BITS + 1) * integers.DIGIT_BITS

    visible = ["row count", "null positions", "dtype", "scale", "width"]
    if not all(isinstance(term.slots, range) for term in terms):
        visible.append("which rows were selected")
    if any(store.has_factored for store in stores):
        visible.append("which rows went into each sum, and their multipliers")
    if any(map(_shares_slots, terms)):
        visible.append("which rows share a value")
    if not all(integers.equals(term.weights, 1) for term in terms):
        visible.append("clear multipliers")
    if not all(integers.equals(each.offset, 0) for each in linears):
        visible.append("clear values that were added or assigned")
    if not isinstance(scale, int):
        visible.append("group sizes or clear divisors")
    if column.is_finished:
        visible.append("the steps that the key holder takes")

    labels = [each for store in stores if (each := origins.labels_of(store))]
    lots = [origin for each in labels for origin in each.numbered()[0] if origin]
    lots = [] if column.is_finished else lots
    if lots:
        visible.append("which products are stored, and each row's number when it was encrypted")
    carried = (answers.held_beside_rows if as_read else answers.carried_rows)(column)
    if lots and not as_read:
        carried += stored_products.carried(answers.with_operands_added(column))

    return {
        "key_id": column.key_id,
        "scheme": stores[0].scheme.name if stores else None,
        "dtype": column.type.name,
        "rows": len(column),
        "nulls": int(column.null_mask().sum()),
        "bytes": column.memory(),
        "ciphertexts": sum(each.ciphertexts for each in summaries),
        "scale": scale if isinstance(scale, int) else "by row",
        "width_bits": width if in_digits else None,
        "spare_bits": math.floor(-math.log2(load)) if load else None,
        "error_bound": error_bound(column),
        "variance": (column.known_squares() if lots else column.squares) is not None,
        "products": max((len(origin.products) for origin in lots), default=0),
        "product_bytes": sum(map(origins.product_memory, stores)),
        "carried_rows": carried,
        "key_holder_sees": "; ".join(["the values", *disclosure.shown(column.values)]),
        "clear_rows": int(answers.clear_rows(column).sum()),
        "visible": ", ".join(visible),
    }
