"""The experiment of all three cache papers: encrypt columns, one value a ciphertext, in each way.

A cache is fitted to each column, as the papers' timings show that theirs were: it has just the
pivots or digits that the largest value needs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

import hecache as he
from hecache.reproduce import datasets
from hecache.reproduce._caches.bases import OPENFHE, BareOpenFhe, make_keys, time_packed
from hecache.reproduce._caches.costs import FRACTION_BITS, Batches, costs, make_cache, time_each
from hecache.reproduce._harness.measure import sample
from hecache.reproduce._harness.mode import pick

FRESH, POOL, PACKED = "Fresh", "ZeroPool", "Packed"
PUBLISHED, REPAIRED = "as published", "repaired"
COSTS = ("online", "offline", "drained")
COLUMNS = ["dataset", "rows", "base", "method", "cost", "seconds", "pool_gigabytes", "origin"]
NO_SMUCHE = "Smuche on OpenFHE's base, which does not expose the polynomials that it works on"


@dataclass(frozen=True)
class Column:
    """Values, with the digits that hold them."""

    name: Any
    values: pd.Series
    bits: int
    places: int = 0
    fraction_bits: int = 0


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
    """Enough for any one batch, whichever buffers it draws on."""
    radix = {"pivots": column.bits, "fraction_pivots": column.fraction_bits, "zeros": batch}
    digits = len(str(int(column.values.max())))
    return {
        "Rache": radix,
        "AStreche": {**radix, "copies": pick(quick=2, full=4)},
        "Silca": {"range": 2**column.bits, "buffer_length": batch},
        "SilcaZ": {"buffer_length": batch},
        "Smuche": {"radix": 2, "precision": column.fraction_bits, "zeros": batch},
        "FStreche": {
            "digits": digits,
            "fraction_digits": column.places,
            "buffer_length": batch * (2 * max(digits, column.places) + 1),
        },
    }[name]


def _batches(column: Column, size: int) -> Batches:
    """Batches that each span the column. A column of that size is simply repeated."""
    count = pick(quick=2, full=4)
    if size * count > len(column.values):
        return [sample(column.values, size).tolist()] * count
    values = sample(column.values, size * count).tolist()
    return [values[start::count] for start in range(count)]


def _cached(
    key: he.SecretKey, label: str, column: Column, batch: int
) -> Iterator[tuple[str, str, float, float]]:
    """The method, the cost, and the seconds and bytes for the whole column."""
    name, rows = label.removesuffix("+"), len(column.values)
    if name == POOL:
        caches = {POOL: make_cache(POOL, capacity=batch)}
    else:
        settings = _settings(name, column, batch)
        caches = {
            f"{label}, {form}": make_cache(name, published=form == PUBLISHED, **settings)
            for form in (PUBLISHED, REPAIRED)
        }
    for method, cache in caches.items():
        each = costs(key, cache, _batches(column, batch))
        yield method, "online", each.online.median * rows, each.pool_bytes * rows
        yield method, "offline", each.pivots + each.offline * rows, 0.0
        yield method, "drained", each.pivots + each.drained * rows, 0.0


def compare(
    scheme: str, caches: Sequence[str], columns: Sequence[Column], *, whole: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Time fresh encryption, both forms of `caches`, ZeroPool and packing, on both bases.

    With `whole`, hecache's base takes every value instead of a sample. Returns a table with
    COLUMNS, and what was left out.
    """
    keys, left_out = make_keys(scheme)
    records = []
    for base, key in keys.items():
        usable = [name for name in caches if (base, name) != (OPENFHE, "Smuche")]
        bare = BareOpenFhe(scheme, packed=True) if base == OPENFHE else None
        for column in columns:
            rows = len(column.values)
            size = pick(quick=1, full=4) if bare else rows if whole else pick(quick=4, full=16)
            where = column.name, rows, base
            origin = "measured" if size == rows else "scaled"
            fresh = time_each(key, he.Encryptor(key.public), _batches(column, size)).median * rows
            # With no cache to drain, the two costs are one.
            records += [(*where, FRESH, cost, fresh, 0.0, origin) for cost in COSTS[::2]]
            for name in (*usable, POOL):
                # FStreche spends a dozen ciphertexts or two on a value.
                batch = max(size // 4, 1) if name == "FStreche" else size
                origin = "measured" if batch == rows else "scaled"
                records += [
                    (*where, method, cost, seconds, pool / 1e9, origin)
                    for method, cost, seconds, pool in _cached(key, name, column, batch)
                ]
            packed = bare.time_packed(column.values) if bare else time_packed(key, column.values)
            records += [(*where, PACKED, c, packed.median, 0.0, packed.origin) for c in COSTS[::2]]
    if "Smuche" in caches:
        left_out.append(NO_SMUCHE)
    return pd.DataFrame(records, columns=COLUMNS), left_out
