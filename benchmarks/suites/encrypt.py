"""Encryption on two threads, and decryption."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import hecache as he
from benchmarks.jobs import in_turns, time_encrypt
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import measure


def run(workload: Workload) -> Iterator[Row]:
    key, prices, once = he.keygen(), workload.prices, replace(workload, repeats=1)
    encrypted = prices.he.encrypt(key.public)
    one, two, decrypt = in_turns(
        4 * workload.repeats,
        *(partial(time_encrypt, once, key, he.Encryptor(key.public, threads=n)) for n in (1, 2)),
        lambda: measure(lambda: encrypted.he.decrypt(key), prices.equals, 1),
    )
    yield speedup("Encrypt, two threads", two, "one thread", one, 1.6)
    yield speedup("Decrypt", decrypt, "encrypting", one, 1)
