"""Encryption with no cache on each kernel set and on two threads, and decryption."""

from collections.abc import Iterator

import hecache as he
from benchmarks import baselines
from benchmarks.jobs import time_encrypt, time_fresh_encrypt
from benchmarks.measure import Timing, environment, in_new_process, measure, require
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload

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

    with environment(HECACHE_THREADS="2"):
        parallel = time_encrypt(workload, key, key.public)
    yield speedup("Encrypt, two threads", parallel, "one thread", fresh, 1.6)

    seeded = time_encrypt(workload, key, key)
    yield speedup("Encrypt, secret key", seeded, "the public key", fresh, None)

    encrypted = prices.he.encrypt(key.public)
    decrypt = measure(lambda: encrypted.he.decrypt(key), prices.equals, workload.repeats)
    yield speedup("Decrypt", decrypt, "encrypting", fresh, 1)


def _time_on_avx2(workload: Workload) -> Timing:
    require(he.build_info()["isa"] == "avx2", "HECACHE_ISA=avx2 had no effect")
    return time_fresh_encrypt(workload)
