"""The papers' caches in both forms, beside fresh encryption and ZeroPool under the same key."""

import math
import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

import hecache as he
from benchmarks.report import HEADER, Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._caches import turns
from hecache.reproduce._caches.bases import OPENFHE, OURS, SCHEMES, make_cache
from hecache.reproduce._harness.measure import Timing, environment
from hecache.reproduce._harness.sampling import Estimate, batches, interleave

_VALUES = 8
# FStreche spends up to 33 ciphertexts on a value.
_FSTRECHE_VALUES = 2
# A smaller difference is within the timings' intervals.
_MARGIN = 1.2

_BASES: dict[str, tuple[Any, str]] = {
    "BGV": (SCHEMES[OURS, "BGV"], "Rache AStreche SilcaZ Smuche"),
    "CKKS": (SCHEMES[OURS, "CKKS"], "Rache AStreche FStreche Silca Smuche"),
    "Paillier": (he.Paillier(), "Rache AStreche"),
    "OpenFHE BGV": (SCHEMES[OPENFHE, "BGV"], "Rache AStreche SilcaZ"),
    "OpenFHE CKKS": (SCHEMES[OPENFHE, "CKKS"], "Rache AStreche FStreche Silca"),
}
# Buffers are chosen at random, and at these lengths under one run in a million empties one.
_SIZES = {
    "ZeroPool": {"capacity": _VALUES},
    "Rache": {"zeros": _VALUES},
    "AStreche": {"zeros": _VALUES},
    "FStreche": {"buffer_length": 24},
    "Silca": {"buffer_length": 8},
    "SilcaZ": {"buffer_length": 8},
    "Smuche": {"zeros": _VALUES},
}
# At depth 1, which is OpenFHE's quickest.
_PEERS: dict[str, tuple[str, Any]] = {
    "CKKS": ("Silca", he.openfhe.CKKS()),
    "BGV": ("SilcaZ", he.openfhe.BGV()),
}
_INTERVAL = "per cent is the widest interval on this base; times are means"
_TABLE = """
Times are in us a value, but the first fill is in ms. Offline is the refill that a value needs.
Each cell is repaired / as published, and bold is slower than fresh encryption.

| Base | Cache | First fill | Online | Offline | Drained | Loses online to |
|---|---|--:|--:|--:|--:|---|"""

_Found = dict[tuple[Any, str], Estimate]


def run(workload: Workload) -> Iterator[Row | str]:
    with environment(OMP_NUM_THREADS="1"):
        keys = {base: scheme.keygen() for base, (scheme, _) in _BASES.items()}
    lines: list[str] = []
    speedups: list[Row] = []
    for base, key in keys.items():
        caches = {name: _forms(name) for name in ["ZeroPool", *_BASES[base][1].split()]}
        found = _in_turns(base, key, caches, workload.prices)
        widest = max(each.interval for each in found.values())
        yield Row(f"One value afresh, {base}", _online(found, "fresh"), 100 * widest, _INTERVAL)
        lines += [_line(base, key, name, forms, found) for name, forms in caches.items()]
        if base in _PEERS:
            name, peer = _PEERS[base][0], _online(found, "peer")
            for at, form in enumerate(("repaired", "as published")):
                ours = _online(found, (name, at))
                speedups.append(
                    speedup(f"{name} online, {form}", ours, f"OpenFHE {base}", peer, 30)
                )
    yield "\n".join([_TABLE, *lines, "", HEADER])
    yield from speedups


def _forms(name: str) -> list[Any]:
    forms = [False] if name == "ZeroPool" else [False, True]
    return [make_cache(name, published=published, **_SIZES[name]) for published in forms]


def _in_turns(
    base: str, key: he.SecretKey, caches: dict[str, list[Any]], prices: pd.Series
) -> _Found:
    prices = prices.head(2**12)
    methods: dict[object, turns.Turns] = {"fresh": turns.fresh(key, batches(prices, _VALUES))}
    if base in _PEERS:
        methods["peer"] = turns.fresh(_PEERS[base][1].keygen(), batches(prices, _VALUES))
    for name, forms in caches.items():
        size = _FSTRECHE_VALUES if name == "FStreche" else _VALUES
        for at, cache in enumerate(forms):
            methods[name, at] = turns.cached(key, cache, batches(prices, size))
    return interleave(turns.named(name, each) for name, each in methods.items())


def _online(found: _Found, method: object) -> Timing:
    return Timing(math.nan, found[method, "online"].mean)


def _first_fill(key: he.SecretKey, cache: Any) -> float:
    with he.Encryptor(key.public, cache, threads=1) as encryptor:
        start = time.process_time()
        encryptor.fill()
        return time.process_time() - start


def _line(base: str, key: he.SecretKey, name: str, forms: list[Any], found: _Found) -> str:
    fresh, pool = found["fresh", "online"].mean, found[("ZeroPool", 0), "online"].mean

    def times(cost: str) -> list[float]:
        return [found[(name, at), cost].mean for at in range(len(forms))]

    def against_fresh(seconds: float) -> str:
        text = f"{seconds * 1e6:,.0f}"
        return f"**{text}**" if seconds > _MARGIN * fresh else text

    def loses_to(seconds: float) -> str:
        if seconds > _MARGIN * fresh:
            return "fresh"
        return "ZeroPool" if seconds > _MARGIN * pool else "neither"

    columns = (
        [f"{_first_fill(key, cache) * 1e3:,.0f}" for cache in forms],
        [against_fresh(seconds) for seconds in times("online")],
        [f"{seconds * 1e6:,.0f}" for seconds in times("offline")],
        [against_fresh(seconds) for seconds in times("drained")],
        [loses_to(seconds) for seconds in times("online")],
    )
    return f"| {base} | {name} | {' | '.join(' / '.join(cells) for cells in columns)} |"
