"""Each way to encrypt, as a method for `sampling.interleave`. All run on one thread."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from hecache.reproduce._caches.bases import OPENFHE, BareOpenFhe
from hecache.reproduce._caches.checks import agree, decrypts_to
from hecache.reproduce._harness.measure import require
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.sampling import Observation, clocked, warmed

# What a turn observed: "online", "offline" and "drained" seconds, and "bytes" of the cache.
Turns = Iterator[dict[str, Observation]]


def named(name: object, turns: Turns) -> Iterator[dict[tuple[Any, str], Observation]]:
    return ({(name, cost): seen for cost, seen in turn.items()} for turn in turns)


def _one_by_one(key: he.SecretKey, encryptor: he.Encryptor, values: list[float]) -> Observation:
    return clocked(
        lambda batch: [encryptor.encrypt(value) for value in batch],
        values,
        lambda numbers, batch: decrypts_to(key, numbers, batch),
    )


def _never_drained(observations: Iterable[Observation]) -> Turns:
    """With nothing to use up, one measurement serves as both costs."""
    return warmed({"online": seen, "drained": seen} for seen in observations)


def fresh(key: he.SecretKey, batches: Iterable[list[float]]) -> Turns:
    encryptor = he.Encryptor(key.public, threads=1)
    return _never_drained(_one_by_one(key, encryptor, values) for values in batches)


def cached(key: he.SecretKey, cache: Any, batches: Iterable[list[float]]) -> Turns:
    """Encrypt a batch from a full cache, refill that, and encrypt the batch from an empty one.

    The cache must last for one batch. Its reused pivots are made while it warms up.
    """
    name = type(cache).__name__

    def turns() -> Turns:
        with (
            he.Encryptor(key.public, cache, threads=1) as full,
            he.Encryptor(key.public, cache, threads=1) as empty,
        ):
            held = full.fill().stats.cache_bytes
            for values in batches:
                online, count = _one_by_one(key, full, values), len(values)
                used = full.stats
                require(used.misses == 0, f"a full {name} ran out")
                offline, drained = 0.0, online
                if used.hits:
                    start = time.process_time()
                    full.fill()
                    offline = time.process_time() - start
                    drained = _one_by_one(key, empty, values)
                    require(empty.stats.hits == 0, f"a drained {name} was not empty")
                yield {
                    "online": online,
                    "offline": (offline, count),
                    "drained": drained,
                    "bytes": (held - used.cache_bytes, count),
                }

    return warmed(turns())


def packed(base: str, scheme: str, key: he.SecretKey, column: pd.Series) -> Turns:
    """A turn takes one of several equal parts of the column, which on OpenFHE is one ciphertext."""
    encrypt: Callable[[pd.Series], Any]
    decrypt: Callable[[Any], Any]
    if base == OPENFHE:
        bare = BareOpenFhe(scheme, packed=True)
        most, encrypt, decrypt = bare.slots, lambda part: bare.encrypt(part.tolist()), bare.decrypt
    else:
        encryptor = he.Encryptor(key.public, threads=1)
        # Long enough to hide the cost of a call, and over before a progress bar would appear.
        most = pick(quick=2**14, full=2**18)
        encrypt, decrypt = lambda part: part.he.encrypt(encryptor), key.decrypt

    def is_right(encrypted: Any, part: pd.Series) -> bool:
        return agree(np.asarray(decrypt(encrypted), float)[: len(part)], part)

    count = -(-len(column) // most)
    parts = (
        column.iloc[at * len(column) // count : (at + 1) * len(column) // count]
        for at in cycle(range(count))
    )
    return _never_drained(clocked(encrypt, part, is_right) for part in parts)
