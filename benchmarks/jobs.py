"""hecache's timings that several suites share."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace

import hecache as he
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure, require_full_pool
from hecache.reproduce._harness.tpch import from_cents


def in_turns(rounds: int, *jobs: Callable[[], Timing]) -> list[Timing]:
    """Each job's median over the rounds. Cores drift in speed, so rivals must take turns."""
    turns = [[job() for job in jobs] for _ in range(rounds)]
    return [
        Timing(own[0].first, statistics.median(each.median for each in own), own[0].origin)
        for own in zip(*turns, strict=True)
    ]


def race(rounds: int, jobs: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """Named jobs in turns, after one round that counts only as their first run."""
    firsts = [job().first for job in jobs.values()]
    timings = zip(jobs, firsts, in_turns(rounds, *jobs.values()), strict=True)
    return {name: replace(timing, first=first) for name, first, timing in timings}


def blocks(workload: Workload) -> int:
    return math.ceil(workload.rows / he.BGV().ring_size)


def pooled(key: he.SecretKey, capacity: int) -> he.Encryptor:
    # A refill would be a second thread.
    pool = he.caches.ZeroPool(capacity=capacity, refill=False)
    return he.Encryptor(key.public, cache=pool, threads=1)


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


def time_pooled_encrypt(workload: Workload) -> Timing:
    key = he.keygen()
    with pooled(key, blocks(workload)) as encryptor:
        timing = time_encrypt(workload, key, encryptor, prepare=encryptor.fill)
        require_full_pool(encryptor)
    return timing


def time_numbers(
    key: he.SecretKey, encryptor: he.Encryptor, values: list[int], repeats: int
) -> Timing:
    return measure(
        lambda: [encryptor.encrypt(value) for value in values],
        lambda results: [key.decrypt(result) for result in results] == values,
        repeats,
        prepare=encryptor.fill,
    ).scaled(1 / len(values))


def time_masked_sum(
    workload: Workload, key: he.SecretKey, total: Callable[[], object], repeats: int
) -> Timing:
    """Time `total`, which sums the workload's random quarter, and the decryption of its answer."""
    expected = from_cents(int(workload.cents[workload.quarter].sum()))
    return measure(
        lambda: key.decrypt(total(), exact=True), lambda answer: bool(answer == expected), repeats
    )
