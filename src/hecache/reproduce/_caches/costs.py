"""What one value costs through a cache: online, offline and drained, each on one thread."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import hecache as he
from hecache.reproduce._harness.measure import Timing, knowingly_insecure, measure, require

Batches = Sequence[Sequence[float]]

# A tenth of a unit in the third place, which is the finest of any data set.
TOLERANCE = 1e-4
# Its rounding, of at most 2^-15, is well within the tolerance.
FRACTION_BITS = 14


@dataclass(frozen=True)
class Costs:
    """Seconds. All but the first are for one value."""

    first_fill: float
    online: Timing
    offline: float
    drained: float


def make_cache(name: str, *, published: bool = False, **settings: Any) -> Any:
    """One of `he.caches`, without the warning, and without a refill, which is a second thread."""
    if published:
        settings["unsafe_as_published"] = True
    with knowingly_insecure():
        return getattr(he.caches, name)(refill=False, **settings)


def agree(found: Any, expected: Any) -> bool:
    """Whether decryptions are the values, to their last decimal place."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return found.shape == expected.shape and bool(np.all(abs(found - expected) <= TOLERANCE))


def decrypts_to(key: he.SecretKey, numbers: Sequence[Any], values: Sequence[float]) -> bool:
    found = [key.decrypt(number) for number in numbers]
    return found == list(values) if key._key.is_exact else agree(found, values)


def time_each(
    key: he.SecretKey,
    encryptor: he.Encryptor,
    batches: Batches,
    prepare: Callable[[], object] = lambda: None,
) -> Timing:
    """The time for one value, over batches of one length. The first only warms up."""
    waiting = iter(batches)

    def encrypt() -> tuple[list[Any], Sequence[float]]:
        values = next(waiting)
        return [encryptor.encrypt(value) for value in values], values

    timing = measure(encrypt, lambda result: decrypts_to(key, *result), len(batches) - 1, prepare)
    return timing.scaled(1 / len(batches[0]))


def costs(key: he.SecretKey, cache: Any, batches: Batches) -> Costs:
    """The cache must last for one batch. Zeros must last no longer, so that it ends drained."""
    fills = []
    size = len(batches[0])
    with he.Encryptor(key.public, cache, threads=1) as encryptor:

        def fill() -> None:
            start = time.perf_counter()
            encryptor.fill()
            fills.append(time.perf_counter() - start)

        online = time_each(key, encryptor, batches, fill)
        used = encryptor.stats
        require(used.misses == 0, f"a full {type(cache).__name__} ran out")
        # Buffers drain unevenly, so these start again from nothing. They have no pivots to lose.
        is_buffered = hasattr(cache, "buffer_length")
        with he.Encryptor(key.public, cache, threads=1) if is_buffered else encryptor as empty:
            before = empty.stats
            drained = time_each(key, empty, batches)
            require(
                empty.stats.hits == before.hits, f"a drained {type(cache).__name__} was not empty"
            )
    first_fill, *refills = fills
    offline = statistics.median(refills) / size if used.hits else 0.0
    return Costs(first_fill, online, offline, drained.median)
