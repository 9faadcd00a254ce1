"""hecache's timings that several suites share."""

from collections.abc import Callable

import hecache as he
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, measure


def time_encrypt(
    workload: Workload,
    key: he.SecretKey,
    under: object,
    prepare: Callable[[], object] = lambda: None,
) -> Timing:
    """Time the prices' encryption under a key or an Encryptor; `key` checks the results."""
    prices = workload.prices
    return measure(
        lambda: prices.he.encrypt(under),
        lambda encrypted: encrypted.he.decrypt(key).equals(prices),
        workload.repeats,
        prepare,
    )


def time_fresh_encrypt(workload: Workload) -> Timing:
    """Time the prices' encryption under a public key with no cache."""
    key = he.keygen()
    return time_encrypt(workload, key, key.public)
