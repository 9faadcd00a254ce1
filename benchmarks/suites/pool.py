"""Encryption from a full ZeroPool, its offline cost, and its rate once drained."""

from collections.abc import Iterator

import hecache as he
from benchmarks import baselines, jobs
from benchmarks.jobs import time_encrypt, time_fresh_encrypt
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import measure, require

_SINGLE_VALUES = 500


def run(workload: Workload) -> Iterator[Row]:
    yield from _column(workload)
    yield _one_value(workload)


def _column(workload: Workload) -> Iterator[Row]:
    key, blocks = he.keygen(), jobs.blocks(workload)
    fresh = time_fresh_encrypt(workload)
    with jobs.pooled(key, blocks) as encryptor:
        pool_bytes = 0

        def drain() -> None:
            nonlocal pool_bytes
            pool_bytes = max(pool_bytes, encryptor.stats.cache_bytes)
            if encryptor.stats.available:
                workload.prices.he.encrypt(encryptor)

        offline = measure(
            encryptor.fill, lambda _: encryptor.stats.available == blocks, workload.repeats, drain
        )
        yield Row("Fill the pool, offline", offline, pool_bytes / 1e6, "MB of pool")

        online = time_encrypt(workload, key, encryptor, prepare=encryptor.fill)
        require(encryptor.stats.misses == 0, "a full pool ran out")
        yield speedup("Encrypt from a full pool", online, "no cache", fresh, 3)

        require(encryptor.stats.available == 0, "the pool was not drained")
        drained = time_encrypt(workload, key, encryptor)
        yield speedup("Encrypt from a drained pool", drained, "no cache", fresh, None)


def _one_value(workload: Workload) -> Row:
    key, values = he.keygen(), workload.prices.head(_SINGLE_VALUES).tolist()
    with jobs.pooled(key, len(values)) as encryptor:
        timing = measure(
            lambda: [encryptor.encrypt(value) for value in values],
            lambda results: [key.decrypt(result) for result in results] == values,
            workload.repeats,
            prepare=encryptor.fill,
        ).scaled(1 / len(values))
        require(encryptor.stats.misses == 0, "a full pool ran out")
    peer = baselines.time_one_value(workload)
    return speedup("One value from a full pool", timing, peer.name, peer.timing, 100)
