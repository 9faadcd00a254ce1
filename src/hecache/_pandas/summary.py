"""What `.he.info()` reports. All of it can be read without a key."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hecache import _core
from hecache._column import integers
from hecache._column.column import Column
from hecache._column.error_bounds import error_bound
from hecache._column.linear import Term, slot_array


def _unused_slots(term: Term) -> int:
    term = term.compacted()
    used = np.zeros(len(term.store) + 1, dtype=bool)
    used[slot_array(term.slots)] = True
    return len(term.store) - int(used[:-1].sum()) + _neighbouring_slots(term.store)


def _neighbouring_slots(store: _core.Store) -> int:
    """A packed Paillier sum also holds totals of the slots beside the one that it stands for."""
    if store.scheme.name != "Paillier":
        return 0
    starts = store.block_starts()
    singles = starts[:-1][np.diff(starts) == 1].tolist()
    sums = sum(_core.paillier_bare_parts(store, slot) is None for slot in singles)
    return sums * (store.scheme.slots - 1)


def _shares_slots(term: Term) -> bool:
    if isinstance(term.slots, range):
        return False
    return bool(np.bincount(term.slots + 1)[1:].max(initial=0) > 1)


def summarize(column: Column) -> dict[str, Any]:
    stores = column.stores()
    summaries = [store.summarize() for store in stores]
    values = column.values
    load = max((each.load for each in summaries), default=0.0)
    shifts = [term.store.summarize().widest_shift for term in values.terms]

    # Under a key from OpenFHE, a slot is as wide as its context makes it.
    in_digits = all(store.scheme.slot_limit is None for store in stores)
    width = (max(shifts, default=0) // integers.DIGIT_BITS + 1) * integers.DIGIT_BITS

    visible = ["row count", "null positions", "dtype", "scale", "width"]
    if not all(isinstance(term.slots, range) for term in values.terms):
        visible.append("which rows were selected")
    if any(map(_shares_slots, values.terms)):
        visible.append("which rows share a value")
    if not all(integers.equals(term.weights, 1) for term in values.terms):
        visible.append("clear multipliers")
    if not integers.equals(values.offset, 0):
        visible.append("clear values that were added or assigned")
    if column.spread is not None or not isinstance(values.denominator, int):
        visible.append("group sizes or clear divisors")

    return {
        "key_id": column.key_id,
        "scheme": stores[0].scheme.name if stores else None,
        "dtype": column.type.name,
        "rows": len(column),
        "nulls": int(column.null_mask().sum()),
        "bytes": column.memory(),
        "ciphertexts": sum(each.ciphertexts for each in summaries),
        "scale": values.denominator if isinstance(values.denominator, int) else "by row",
        "width_bits": width if in_digits else None,
        "spare_bits": math.floor(-math.log2(load)) if load else None,
        "error_bound": error_bound(column),
        "variance": column.squares is not None,
        "carried_rows": sum(map(_unused_slots, values.terms)),
        "visible": ", ".join(visible),
    }
