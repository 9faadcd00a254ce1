"""The experiment of all three cache papers: encrypt columns, one value a ciphertext, in each way.

A cache is fitted to each column, as the papers' timings show that theirs were: it has just the
pivots or digits that the largest value needs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

import hecache as he
from hecache.reproduce import datasets
from hecache.reproduce._caches import turns
from hecache.reproduce._caches.bases import OURS, SCHEMES, make_cache, make_keys
from hecache.reproduce._caches.checks import FRACTION_BITS
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.sampling import batches, interleave

FRESH, POOL, PACKED = "Fresh", "ZeroPool", "Packed"
PUBLISHED, REPAIRED = "as published", "repaired"
COSTS = ("online", "offline", "drained")
COLUMNS = [
    *("dataset", "rows", "base", "method", "cost"),
    *("seconds", "interval", "sample", "pool_gigabytes", "origin"),
]
NO_SMUCHE = "OpenFHE's base, which does not expose the polynomials that Smuche works on"
# A full run takes every value of a column up to this long, which Covid19 and Bitcoin are.
WHOLE = 2_000


@dataclass(frozen=True)
class Column:
    """Values, with the digits that hold them, and the number that a full run takes in a turn."""

    name: Any
    values: pd.Series
    bits: int
    places: int = 0
    fraction_bits: int = 0
    batch: int = 8


def load_columns(
    names: Sequence[str] = datasets.NAMES, *, truncated: bool = False
) -> tuple[list[Column], list[str]]:
    """The data sets that are within reach, and what was left out."""
    # TPC-H is generated, and so within reach wherever the notebooks are tested.
    one = "P_RetailPrice" if "P_RetailPrice" in names else names[0]
    chosen = pick(quick=[one], full=list(names))
    found, left_out = datasets._available(chosen)
    if skipped := [name for name in names if name not in chosen]:
        left_out.append(f"{', '.join(skipped)}, in quick mode")
    columns = []
    for name, values in found.items():
        places = 0 if truncated else datasets._MANIFEST[name]["recipe"]["places"]
        bits = int(values.max()).bit_length()
        typed = values if places else values.astype("int64")
        columns.append(Column(name, typed, bits, places, FRACTION_BITS if places else 0))
    return columns, left_out


def _settings(name: str, column: Column, batch: int) -> dict[str, int]:
    """Enough for one batch."""
    radix = {"pivots": column.bits, "fraction_pivots": column.fraction_bits, "zeros": batch}
    digits = len(str(int(column.values.max())))
    # No buffer of FStreche's is drawn on more than 0.3 times a digit on average, besides once for
    # the leading zero. Seven standard deviations more outlast any run.
    draws = 0.3 * batch * max(digits, column.places)
    return {
        "Rache": radix,
        "AStreche": {**radix, "copies": pick(quick=2, full=4)},
        "Silca": {"range": 2**column.bits, "buffer_length": batch},
        "SilcaZ": {"buffer_length": batch},
        "Smuche": {"radix": 2, "precision": column.fraction_bits, "zeros": batch},
        "FStreche": {
            "digits": digits,
            "fraction_digits": column.places,
            "buffer_length": batch + math.ceil(draws + 7 * math.sqrt(draws)),
        },
    }[name]


def _methods(
    base: str, scheme: str, key: he.SecretKey, caches: Sequence[str], column: Column
) -> Iterator[tuple[str, turns.Turns]]:
    batch = pick(quick=1, full=column.batch)
    yield FRESH, turns.fresh(key, batches(column.values, batch))
    for label in caches:
        name = label.removesuffix("+")
        for form in (PUBLISHED, REPAIRED):
            cache = make_cache(name, published=form == PUBLISHED, **_settings(name, column, batch))
            yield f"{label}, {form}", turns.cached(key, cache, batches(column.values, batch))
    yield POOL, turns.cached(key, make_cache(POOL, capacity=batch), batches(column.values, batch))
    yield PACKED, turns.packed(base, scheme, key, column.values)


def _records(
    base: str, scheme: str, key: he.SecretKey, caches: Sequence[str], columns: Sequence[Column]
) -> Iterator[tuple[Any, ...]]:
    """One interleaved run of every method on all of `columns`."""
    whole = [-(-len(each.values) // each.batch) for each in columns if len(each.values) <= WHOLE]
    found = interleave(
        (
            turns.named((column.name, len(column.values), method), each)
            for column in columns
            for method, each in _methods(base, scheme, key, caches, column)
        ),
        least=pick(quick=2, full=max([16, *whole])),
    )
    for ((name, rows, method), cost), each in found.items():
        if cost in COSTS:
            pool = found.get(((name, rows, method), "bytes")) if cost == "online" else None
            gigabytes = pool.mean * rows / 1e9 if pool else 0.0
            origin = "measured" if each.sample >= rows else "scaled"
            figures = each.mean * rows, each.interval, each.sample, gigabytes
            yield name, rows, base, method, cost, *figures, origin


def compare(
    scheme: str, caches: Sequence[str], columns: Sequence[Column], *, together: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Time fresh encryption, both forms of `caches`, ZeroPool and packing, on each base.

    The methods take turns on a column. With `together`, the columns take turns as well. Returns a
    table with COLUMNS, and what was left out.
    """
    if "Smuche" in caches:
        keys, left_out = {OURS: SCHEMES[OURS, scheme].keygen()}, [NO_SMUCHE]
    else:
        keys, left_out = make_keys(scheme)
    records = [
        record
        for base, key in keys.items()
        for run in ([columns] if together else [[column] for column in columns])
        for record in _records(base, scheme, key, caches, run)
    ]
    return pd.DataFrame(records, columns=COLUMNS), left_out
