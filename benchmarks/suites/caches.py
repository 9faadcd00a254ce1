"""The papers' caches in both forms, beside fresh encryption and ZeroPool under the same key."""

from collections.abc import Iterator
from typing import Any

import hecache as he
from benchmarks.report import HEADER, Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._caches.bases import OPENFHE, OURS, SCHEMES
from hecache.reproduce._caches.costs import Costs, costs, make_cache, time_each
from hecache.reproduce._harness.measure import Timing, environment

_VALUES = 16
# FStreche spends up to 33 ciphertexts on a value.
_FSTRECHE_VALUES = 2
# A smaller difference is within the noise of the timings.
_MARGIN = 1.1

_BASES: dict[str, tuple[Any, str]] = {
    "BGV": (SCHEMES[OURS, "BGV"], "Rache AStreche SilcaZ Smuche"),
    "CKKS": (SCHEMES[OURS, "CKKS"], "Rache AStreche FStreche Silca Smuche"),
    "Paillier": (he.Paillier(), "Rache AStreche"),
    "OpenFHE BGV": (SCHEMES[OPENFHE, "BGV"], "Rache AStreche SilcaZ"),
    "OpenFHE CKKS": (SCHEMES[OPENFHE, "CKKS"], "Rache AStreche FStreche Silca"),
}
# Buffers are chosen at random, and at these lengths under one run in a million empties one.
_SIZES = {
    "Rache": {"zeros": _VALUES},
    "AStreche": {"zeros": _VALUES},
    "FStreche": {"buffer_length": 24},
    "Silca": {"buffer_length": 8},
    "SilcaZ": {"buffer_length": 8},
    "Smuche": {"zeros": _VALUES},
}
_TABLE = """
Times are in us a value, but the first fill is in ms. Offline is the refill that a value needs.
Each cell is repaired / as published, and bold is slower than fresh encryption.

| Base | Cache | First fill | Online | Offline | Drained | Loses online to |
|---|---|--:|--:|--:|--:|---|"""


def run(workload: Workload) -> Iterator[Row | str]:
    prices = workload.prices.head(_VALUES).tolist()
    batches = [prices] * (1 + workload.repeats)
    with environment(OMP_NUM_THREADS="1"):
        keys = {base: scheme.keygen() for base, (scheme, _) in _BASES.items()}
    fresh: dict[str, Timing] = {}
    for base, key in keys.items():
        fresh[base] = time_each(key, he.Encryptor(key.public), batches)
        yield Row(f"One value afresh, {base}", fresh[base])

    yield _TABLE
    results: dict[tuple[str, str], list[Costs]] = {}
    for base, key in keys.items():
        pool = costs(key, make_cache("ZeroPool", capacity=_VALUES), batches)
        yield _line(base, "ZeroPool", [pool], fresh[base], pool)
        for name in _BASES[base][1].split():
            values = prices[:_FSTRECHE_VALUES] if name == "FStreche" else prices
            forms = [costs(key, cache, [values] * len(batches)) for cache in _forms(name)]
            results[base, name] = forms
            yield _line(base, name, forms, fresh[base], pool)

    yield f"\n{HEADER}"
    for base, name, scheme in (
        ("CKKS", "Silca", he.openfhe.CKKS()),
        ("BGV", "SilcaZ", he.openfhe.BGV()),
    ):
        # At depth 1, which is OpenFHE's quickest.
        key = scheme.keygen()
        peer = time_each(key, he.Encryptor(key.public), batches)
        for form, figures in zip(("repaired", "as published"), results[base, name], strict=True):
            yield speedup(f"{name} online, {form}", figures.online, f"OpenFHE {base}", peer, 30)


def _forms(name: str) -> list[Any]:
    return [make_cache(name, published=published, **_SIZES[name]) for published in (False, True)]


def _line(base: str, name: str, forms: list[Costs], fresh: Timing, pool: Costs) -> str:
    def against_fresh(seconds: float) -> str:
        text = f"{seconds * 1e6:,.0f}"
        return f"**{text}**" if seconds > _MARGIN * fresh.median else text

    def loses_to(seconds: float) -> str:
        if seconds > _MARGIN * fresh.median:
            return "fresh"
        return "ZeroPool" if seconds > _MARGIN * pool.online.median else "neither"

    columns = (
        [f"{each.first_fill * 1e3:,.1f}" for each in forms],
        [against_fresh(each.online.median) for each in forms],
        [f"{each.offline * 1e6:,.0f}" for each in forms],
        [against_fresh(each.drained) for each in forms],
        [loses_to(each.online.median) for each in forms],
    )
    return f"| {base} | {name} | {' | '.join(' / '.join(cells) for cells in columns)} |"
