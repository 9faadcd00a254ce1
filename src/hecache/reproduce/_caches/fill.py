"""The time and the memory of filling a cache, by threads."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

import hecache as he
from hecache.reproduce._caches.bases import make_cache, make_keys
from hecache.reproduce._caches.checks import agree
from hecache.reproduce._caches.experiment import POOL, REPAIRED
from hecache.reproduce._caches.report import in_order, interval_notes, whose
from hecache.reproduce._harness.machine import cores, thread_counts
from hecache.reproduce._harness.measure import (
    in_new_process,
    peak_memory,
    require,
    reset_peak_memory,
)
from hecache.reproduce._harness.mode import mode, pick
from hecache.reproduce._harness.result import Result
from hecache.reproduce._harness.sampling import Observation, interleave

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What the Streche paper caches, by its section 6.3.
_CIPHERTEXTS = {"CKKS": 200_000, "BGV": 50_000}
_THREADS = (1, 2, 4, 8, 16, 32, 64, 96)
_NAMES = ["scheme", "base", "method", "threads"]
_COLUMNS = [*_NAMES, "seconds", "interval", "gigabytes", "memory_interval", "sample", "origin"]
_PACKED = "Packed ZeroPool"

_Caches = tuple[tuple[str, str], ...]
_Round = dict[tuple[Any, ...], Observation]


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


def _fill(encryptor: he.Encryptor) -> dict[str, Observation]:
    resident, start = reset_peak_memory(), time.perf_counter()
    encryptor.fill()
    seconds, made = time.perf_counter() - start, encryptor.stats.available
    return {"seconds": (seconds, made), "gigabytes": ((peak_memory() - resident) / 1e9, made)}


def _check(key: he.SecretKey, encryptor: he.Encryptor, rows: int) -> None:
    values = pd.Series(range(rows)) % 200 + 17
    is_right = agree(key.decrypt(values.he.encrypt(encryptor)), values)
    require(is_right and encryptor.stats.hits > 0, "a filled cache gave a wrong result")


def _fill_all(caches: _Caches) -> tuple[_Round, list[str]]:
    """Runs in a new process and keeps every cache, so that no fill gets freed memory to reuse.

    A name ends with the number of ciphertexts that the paper's number of values takes.
    """
    left_out, runs = [], []
    for scheme, name in caches:
        keys, missing = make_keys(scheme)
        left_out += missing
        runs += list(product([scheme], keys.items(), (name, POOL), thread_counts(_THREADS)))
    found: _Round = {}
    filled = []
    for at in random.sample(range(len(runs)), len(runs)):
        scheme, (base, key), kind, threads = runs[at]
        encryptor = he.Encryptor(key.public, _cache_of(kind), threads)
        target, slots = _CIPHERTEXTS[scheme], key._key.slots if kind == POOL else 1
        counts = {POOL if kind == POOL else f"{kind}, {REPAIRED}": target}
        if slots > 1:
            counts[_PACKED] = -(-target // slots)
        for (method, count), (unit, seen) in product(counts.items(), _fill(encryptor).items()):
            found[at, scheme, base, method, threads, count, unit] = seen
        filled.append((key, encryptor, slots))
    for each in filled:
        _check(*each)
    return found, left_out


@cache
def _measured(caches: _Caches, mode: str) -> tuple[list[tuple[Any, ...]], list[str]]:
    """One run in each mode serves both the figure of time and the figure of memory."""
    left_out: list[str] = []

    def rounds() -> Iterator[_Round]:
        while True:
            found, left_out[:] = in_new_process(_fill_all, caches)
            yield found

    found = interleave([rounds()], least=pick(quick=1, full=5), most=20)
    records = []
    for at, *names, count in sorted({name[:-1] for name in found}, key=lambda n: (n[0], -n[-1])):
        spent, size = (found[(at, *names, count, unit)] for unit in ("seconds", "gigabytes"))
        figures = spent.mean * count, spent.interval, size.mean * count, size.interval
        records.append((*names, *figures, spent.sample, "scaled"))
    return records, left_out


def _draw(title: str, table: pd.DataFrame, values: Sequence[str]) -> Figure:
    """The paper's cache alone: its gain from threads, or its memory."""
    from hecache.reproduce._harness import plot

    table = table[~table["method"].str.contains(POOL)].assign(whose=whose)
    first = table.groupby(["scheme", "base"])["seconds"].transform("first")
    table = table.assign(seconds=first / table["seconds"])
    page, axes = plot.figure(title, 2, len(values), height=1.1 + 2.6 * len(values))
    for panel, (column, scheme) in zip(axes, product(values, _CIPHERTEXTS), strict=True):
        rows, is_time = table[table["scheme"] == scheme], column == "seconds"
        label = "times as fast as one thread" if is_time else column
        options: dict[str, Any] = {"xlabel": "threads", "log": is_time, "logx": True}
        plot.lines(panel, rows, "threads", column, "whose", label=label, **options)
        if is_time:
            panel.set_yticks(_THREADS[:7], [str(gain) for gain in _THREADS[:7]])
            panel.set_yticks([], minor=True)
        else:
            panel.set_ylim(0, 1.1 * rows[column].max())
        panel.set_title(f"{_CIPHERTEXTS[scheme]:,} ciphertexts under {scheme}")
    return plot.legend(page)


def filling(
    title: str, caches: Mapping[str, str], theirs: pd.DataFrame, values: Sequence[str], note: str
) -> Result:
    """`caches` names one for each scheme, and `values` are "seconds", "gigabytes" or both."""
    records, left_out = _measured(tuple(caches.items()), mode())
    ours = pd.DataFrame(records, columns=_COLUMNS)
    table = pd.concat([theirs.assign(base="HElib"), ours], ignore_index=True)[_COLUMNS]
    if cores() < _THREADS[-1]:
        left_out = [*left_out, f"our runs on more threads than this machine's {cores()}"]
    rows = table.sort_values("scheme", ascending=False, kind="stable")
    units = {"seconds": rows, "gigabytes": rows.assign(interval=rows["memory_interval"])}
    shown = {
        unit: in_order(units[unit].dropna(subset=unit), _NAMES[:3], "threads", unit)
        for unit in values
    }
    notes = [
        note,
        f"Each of ours is scaled from {ours['sample'].min():,} to {ours['sample'].max():,} "
        "ciphertexts, to 200,000 under CKKS and 50,000 under BGV. A packed pool serves that many "
        "values with a few dozen. Memory is the growth of the resident set.",
        *interval_notes(pd.concat(units[unit] for unit in values)),
    ]
    return Result(
        title,
        table,
        shown=pd.concat(shown).sort_index(axis=1).fillna(""),
        draw=lambda: _draw(title, table, values),
        notes=notes,
        left_out=left_out,
    )
