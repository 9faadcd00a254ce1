"""Encryption with no cache on each kernel set and on two threads, and decryption."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

import hecache as he
from benchmarks import baselines
from benchmarks.jobs import time_encrypt, time_fresh_encrypt
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, environment, in_new_process, measure, require

_LEAST_SPEEDUP = {"avx512": 15, "avx2": 6}


def run(workload: Workload) -> Iterator[Row]:
    key, isa, prices = he.keygen(), he.build_info()["isa"], workload.prices
    fresh = time_encrypt(workload, key, key.public)
    peer = baselines.best(baselines.encrypt(workload))
    yield speedup(f"Encrypt, {isa}", fresh, peer.name, peer.timing, _LEAST_SPEEDUP.get(isa))

    if isa == "avx512":
        with environment(HECACHE_ISA="avx2"):
            avx2 = in_new_process(_time_on_avx2, workload)
        yield speedup("Encrypt, avx2", avx2, peer.name, peer.timing, _LEAST_SPEEDUP["avx2"])

    one, two = _time_threads(workload, key)
    yield speedup("Encrypt, two threads", two, "one thread", one, 1.6)

    seeded = time_encrypt(workload, key, key)
    yield speedup("Encrypt, secret key", seeded, "the public key", fresh, None)

    encrypted = prices.he.encrypt(key.public)
    decrypt = measure(lambda: encrypted.he.decrypt(key), prices.equals, workload.repeats)
    yield speedup("Decrypt", decrypt, "encrypting", fresh, 1)


def _time_threads(workload: Workload, key: he.SecretKey) -> tuple[Timing, Timing]:
    """In turns, and more often, because the speed of a shared machine's cores drifts."""
    once = replace(workload, repeats=1)
    turns = [
        [time_encrypt(once, key, he.Encryptor(key.public, threads=count)) for count in (1, 2)]
        for _ in range(4 * workload.repeats)
    ]
    one, two = (
        Timing(side[0].first, statistics.median(each.median for each in side))
        for side in zip(*turns, strict=True)
    )
    return one, two


def _time_on_avx2(workload: Workload) -> Timing:
    require(he.build_info()["isa"] == "avx2", "HECACHE_ISA=avx2 had no effect")
    return time_fresh_encrypt(workload)
