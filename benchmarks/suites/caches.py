"""The papers' caches in both forms, beside fresh encryption and ZeroPool under the same key."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import hecache as he
from benchmarks.report import HEADER, Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, environment, measure, require

_VALUES = 16
# FStreche spends up to 33 ciphertexts on a value.
_FSTRECHE_VALUES = 2
_CKKS_TOLERANCE = 1e-4
# A smaller difference is within the noise of the timings.
_MARGIN = 1.1

# One key of each base has room for all its caches. Every ring has 8,192 coefficients.
_BASES: dict[str, tuple[Any, str]] = {
    "BGV": (he.caches.SilcaZ().scheme(), "Rache AStreche SilcaZ Smuche"),
    "CKKS": (he.caches.Smuche().scheme(), "Rache AStreche FStreche Silca Smuche"),
    "Paillier": (he.Paillier(), "Rache AStreche"),
    "OpenFHE BGV": (he.openfhe.BGV(), "Rache AStreche SilcaZ"),
    "OpenFHE CKKS": (he.openfhe.CKKS(depth=2), "Rache AStreche FStreche Silca"),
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


@dataclass(frozen=True)
class _Figures:
    first_fill: float
    online: Timing
    offline: float
    drained: float


def run(workload: Workload) -> Iterator[Row | str]:
    prices = workload.prices.head(_VALUES).tolist()
    with environment(OMP_NUM_THREADS="1"):
        keys = {base: scheme.keygen() for base, (scheme, _) in _BASES.items()}
    fresh: dict[str, Timing] = {}
    for base, key in keys.items():
        fresh[base] = _time(key, he.Encryptor(key.public), prices, workload.repeats)
        yield Row(f"One value afresh, {base}", fresh[base])

    yield _TABLE
    results: dict[tuple[str, str], list[_Figures]] = {}
    for base, key in keys.items():
        zeros = he.caches.ZeroPool(capacity=_VALUES, refill=False)
        pool = _figures(key, zeros, prices, workload.repeats)
        yield _line(base, "ZeroPool", [pool], fresh[base], pool)
        for name in _BASES[base][1].split():
            values = prices[:_FSTRECHE_VALUES] if name == "FStreche" else prices
            forms = [_figures(key, cache, values, workload.repeats) for cache in _forms(name)]
            results[base, name] = forms
            yield _line(base, name, forms, fresh[base], pool)

    yield f"\n{HEADER}"
    for base, name, scheme in (
        ("CKKS", "Silca", he.openfhe.CKKS()),
        ("BGV", "SilcaZ", he.openfhe.BGV()),
    ):
        # At depth 1, which is OpenFHE's quickest.
        key = scheme.keygen()
        peer = _time(key, he.Encryptor(key.public), prices, workload.repeats)
        for form, figures in zip(("repaired", "as published"), results[base, name], strict=True):
            yield speedup(f"{name} online, {form}", figures.online, f"OpenFHE {base}", peer, 30)


def _forms(name: str) -> list[Any]:
    # A refill would be a second thread.
    make = partial(getattr(he.caches, name), refill=False, **_SIZES[name])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        return [make(), make(unsafe_as_published=True)]


def _time(
    key: he.SecretKey,
    encryptor: he.Encryptor,
    values: list[float],
    repeats: int,
    prepare: Callable[[], object] = lambda: None,
) -> Timing:
    """The time for one value."""
    tolerance = 0 if key._key.is_exact else _CKKS_TOLERANCE

    def is_right(numbers: list[Any]) -> bool:
        pairs = zip(numbers, values, strict=True)
        return all(abs(key.decrypt(number) - value) <= tolerance for number, value in pairs)

    timing = measure(lambda: [encryptor.encrypt(v) for v in values], is_right, repeats, prepare)
    return timing.scaled(1 / len(values))


def _figures(key: he.SecretKey, cache: Any, values: list[float], repeats: int) -> _Figures:
    fills = []
    with he.Encryptor(key.public, cache, threads=1) as encryptor:

        def fill() -> None:
            start = time.perf_counter()
            encryptor.fill()
            fills.append(time.perf_counter() - start)

        online = _time(key, encryptor, values, repeats, fill)
        require(encryptor.stats.misses == 0, f"a full {type(cache).__name__} ran out")
    # Never filled, so it has only the reused pivots that its first run makes.
    with he.Encryptor(key.public, cache, threads=1) as encryptor:
        drained = _time(key, encryptor, values, repeats)
        require(encryptor.stats.hits == 0, f"a drained {type(cache).__name__} was not empty")
    return _Figures(fills[0], online, statistics.median(fills[1:]) / len(values), drained.median)


def _line(base: str, name: str, forms: list[_Figures], fresh: Timing, pool: _Figures) -> str:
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
