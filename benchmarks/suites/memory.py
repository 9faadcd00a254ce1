"""The memory of an encrypted column, and the peak while encrypting it."""

from collections.abc import Iterator

import hecache as he
from benchmarks.report import Row
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import (
    in_new_process,
    peak_memory,
    require,
    reset_peak_memory,
)


def run(workload: Workload) -> Iterator[Row]:
    size, peak = in_new_process(_size_and_peak, workload)
    yield Row("Column in memory", None, size / workload.rows, "bytes a value", ("at most", 40))
    yield Row("Peak on top of the input", None, peak / size, "times the result", ("under", 1.5))


def _size_and_peak(workload: Workload) -> tuple[int, int]:
    key, prices = he.keygen(), workload.prices
    before = reset_peak_memory()
    encrypted = prices.he.encrypt(key.public)
    peak = peak_memory() - before
    require(encrypted.he.decrypt(key).equals(prices), "the column did not round-trip")
    return encrypted.array.nbytes, peak
