"""Key generation, encryption, decryption and addition, under FAHE and its rivals."""

from __future__ import annotations

import pickle
import statistics
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from hecache.reproduce._harness.measure import (
    Timing,
    environment,
    knowingly_insecure,
    measure,
    require_full_pool,
)
from hecache.reproduce._harness.mode import pick

POOLED = ("Paillier", "FAHE1", "FAHE2", "BGV")
_SCHEMES = (
    "Paillier",
    "FAHE1",
    "FAHE1 as published",
    "FAHE2",
    "FAHE2 as published",
    "BGV",
    "BGV, packed",
)
METHODS = [
    method
    for name in _SCHEMES
    for method in (name, *([f"{name} + ZeroPool"] if name in POOLED else []))
]

Row = dict[str, Any]


def scheme(name: str) -> he.Paillier | he.FAHE1 | he.FAHE2 | he.BGV:
    if name == "Paillier":
        return he.Paillier(bits=2048)
    if name.startswith("BGV"):
        return he.BGV()
    variant = he.FAHE1 if name.startswith("FAHE1") else he.FAHE2
    with knowingly_insecure():
        return variant(unsafe_as_published=name.endswith("as published"))


def random_values(count: int) -> pd.Series:
    """Uniform, as in the paper, and small enough for one 32-bit digit."""
    return pd.Series(np.random.default_rng(0).integers(0, 2**30, count))


@cache
def _key(name: str) -> he.SecretKey:
    return scheme(name).keygen()


def _values(name: str) -> pd.Series:
    """Enough that the fixed cost of a call through pandas is a small part of the time."""
    if name.endswith("packed"):
        return random_values(pick(quick=2**15, full=2**20))
    if name.startswith("FAHE"):
        return random_values(pick(quick=200, full=2000))
    return random_values(pick(quick=20, full=200))


def _encrypt(name: str, values: pd.Series, key: he.SecretKey | he.Encryptor) -> pd.Series:
    return values.he.encrypt(key, packed=name.endswith("packed"))


def _repeats() -> int:
    return pick(quick=1, full=5)


def _row(method: str, timing: Timing, count: int) -> Row:
    return {"method": method, "µs": timing.median * 1e6 / count, "origin": timing.origin}


def _key_generation(name: str) -> list[Row]:
    if name.endswith("packed"):
        return []
    # The search for a prime takes a random time, so this needs more runs than the rest.
    timing = measure(
        scheme(name).keygen, lambda new: new.decrypt(new.encrypt(-7)) == -7, 3 * _repeats() - 2
    )
    return [_row(name, timing, 1)]


def _encryption(name: str) -> list[Row]:
    key, values = _key(name), _values(name)

    def timed(encryptor: he.Encryptor, prepare: Any = lambda: None) -> Timing:
        return measure(
            lambda: _encrypt(name, values, encryptor),
            lambda result: key.decrypt(result).equals(values),
            _repeats(),
            prepare,
        )

    size = {"bytes": len(pickle.dumps(_encrypt(name, values, key))) / len(values)}
    found = [_row(name, timed(he.Encryptor(key)), len(values)) | size]
    if name in POOLED:
        with he.Encryptor(key, he.caches.ZeroPool(len(values), refill=False)) as encryptor:
            totals = [0.0]
            online = timed(encryptor, lambda: totals.append(encryptor.fill().stats.offline_seconds))
            require_full_pool(encryptor)
            drained = timed(encryptor)
        seconds = {"offline µs": statistics.median(np.diff(totals)), "drained µs": drained.median}
        costs = {label: total * 1e6 / len(values) for label, total in seconds.items()}
        found.append(_row(f"{name} + ZeroPool", online, len(values)) | size | costs)
    return found


def _decryption(name: str) -> list[Row]:
    key, values = _key(name), _values(name)
    column = _encrypt(name, values, key)
    return [
        _row(name, measure(lambda: key.decrypt(column), values.equals, _repeats()), len(values))
    ]


def _addition(name: str) -> list[Row]:
    key, values = _key(name), _values(name)
    column = _encrypt(name, values, key)
    # `a + b` changes only the row map, so additions are timed inside a sum.
    timing = measure(column.sum, lambda total: key.decrypt(total) == values.sum(), _repeats())
    return [_row(name, timing, len(values))]


OPERATIONS = {
    "Key generation": _key_generation,
    "Encryption": _encryption,
    "Decryption": _decryption,
    "Addition": _addition,
}


@cache
def rows(operation: str, mode: str) -> list[Row]:
    """Measured once for each mode, so that the table and the figures show the same run."""
    with environment(HECACHE_THREADS="1"):
        return [row for name in _SCHEMES for row in OPERATIONS[operation](name)]
