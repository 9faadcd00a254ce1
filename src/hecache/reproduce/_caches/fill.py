"""The time and the memory of filling a cache, by threads."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

import hecache as he
from hecache.reproduce._caches.bases import make_keys
from hecache.reproduce._caches.costs import agree, make_cache
from hecache.reproduce._caches.experiment import POOL, REPAIRED
from hecache.reproduce._caches.report import in_order
from hecache.reproduce._harness.machine import cores, thread_counts
from hecache.reproduce._harness.measure import (
    in_new_process,
    peak_memory,
    require,
    reset_peak_memory,
)
from hecache.reproduce._harness.mode import mode, pick
from hecache.reproduce._harness.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What the Streche paper caches, by its section 6.3.
_CIPHERTEXTS = {"CKKS": 200_000, "BGV": 50_000}
_THREADS = (1, 2, 4, 8, 16, 32, 64, 96)
_COLUMNS = ["scheme", "base", "method", "threads", "seconds", "gigabytes", "origin"]
_PACKED = "Packed ZeroPool"

_Caches = tuple[tuple[str, str], ...]


def _cache_of(name: str) -> Any:
    """A repaired cache, with about as many ciphertexts whichever it is."""
    count = pick(quick=20, full=240)
    settings: dict[str, dict[str, Any]] = {
        "Silca": {"buffer_length": -(-count // 31)},
        "SilcaZ": {"buffer_length": -(-count // 47)},
        "FStreche": {"buffer_length": -(-count // 20)},
        "AStreche": {"zeros": count, "pivots": 8, "copies": 1},
        "ZeroPool": {"capacity": count},
    }
    return make_cache(name, **settings[name])


def _fill(encryptor: he.Encryptor) -> tuple[float, float]:
    """Seconds and gigabytes for each ciphertext."""
    resident, start = reset_peak_memory(), time.perf_counter()
    encryptor.fill()
    seconds, made = time.perf_counter() - start, encryptor.stats.available
    return seconds / made, (peak_memory() - resident) / 1e9 / made


def _check(key: he.SecretKey, encryptor: he.Encryptor, rows: int) -> None:
    values = pd.Series(range(rows)) % 200 + 17
    is_right = agree(key.decrypt(values.he.encrypt(encryptor)), values)
    require(is_right and encryptor.stats.hits > 0, "a filled cache gave a wrong result")


def _fill_all(caches: _Caches) -> tuple[list[tuple[Any, ...]], list[str]]:
    """Runs in a new process and keeps every cache, so that no fill gets freed memory to reuse."""
    records: list[tuple[Any, ...]] = []
    left_out, filled = [], []
    for scheme, name in caches:
        keys, missing = make_keys(scheme)
        left_out += missing
        target = _CIPHERTEXTS[scheme]
        for (base, key), threads in product(keys.items(), thread_counts(_THREADS)):
            for kind in (name, POOL):
                encryptor = he.Encryptor(key.public, _cache_of(kind), threads)
                seconds, size = _fill(encryptor)
                counts = {POOL if kind == POOL else f"{name}, {REPAIRED}": target}
                slots = key._key.slots if kind == POOL else 1
                if slots > 1:
                    counts[_PACKED] = -(-target // slots)
                filled.append((key, encryptor, slots))
                records += [
                    (scheme, base, method, threads, seconds * count, size * count, "scaled")
                    for method, count in counts.items()
                ]
    for each in filled:
        _check(*each)
    return records, left_out


@cache
def _measured(caches: _Caches, mode: str) -> tuple[list[tuple[Any, ...]], list[str]]:
    """One run in each mode serves both the figure of time and the figure of memory."""
    return in_new_process(_fill_all, caches)


def _draw(title: str, table: pd.DataFrame, values: Sequence[str]) -> Figure:
    from hecache.reproduce._harness import plot

    rows, bases = list(product(values, _CIPHERTEXTS)), list(table["base"].unique())
    page, axes = plot.figure(title, len(bases), len(rows), height=1.2 + 2 * len(rows), sharey="row")
    for panel, ((column, scheme), base) in zip(axes, product(rows, bases), strict=True):
        part = table[(table["scheme"] == scheme) & (table["base"] == base)]
        label = f"{column} for\n{_CIPHERTEXTS[scheme]:,} ciphertexts" if base == bases[0] else ""
        plot.lines(panel, part, "threads", column, label=label, xlabel="threads", logx=True)
        panel.set_title(f"{scheme}: " + ("the paper, on HElib" if label else f"{base}'s base"))
    return plot.legend(page, columns=4)


def filling(
    title: str, caches: Mapping[str, str], theirs: pd.DataFrame, values: Sequence[str], note: str
) -> Result:
    """`caches` names one for each scheme, and `values` are "seconds", "gigabytes" or both."""
    records, left_out = _measured(tuple(caches.items()), mode())
    ours = pd.DataFrame(records, columns=_COLUMNS)
    table = pd.concat([theirs.assign(base="HElib"), ours], ignore_index=True)[_COLUMNS]
    if cores() < _THREADS[-1]:
        left_out = [*left_out, f"our runs on more threads than this machine's {cores()}"]
    shown = {
        column: in_order(
            table.dropna(subset=column).sort_values("scheme", ascending=False, kind="stable"),
            ["scheme", "base", "method"],
            "threads",
            column,
        ).sort_index(axis=1)
        for column in values
    }
    notes = [
        note,
        "Ours are scaled to 200,000 ciphertexts under CKKS and 50,000 under BGV. A packed pool "
        "serves that many values with a few dozen. Memory is the growth of the resident set.",
    ]
    return Result(
        title,
        table,
        shown=pd.concat(shown).fillna(""),
        draw=lambda: _draw(title, table, values),
        notes=notes,
        left_out=left_out,
    )
