"""Time and memory at ten times the rows, for encrypting, a filtered sum and decrypting."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import hecache as he
from benchmarks.report import Row, slowdown
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import (
    Timing,
    in_new_process,
    measure,
    peak_memory,
    reset_peak_memory,
)

_GROWTH = 10


def run(workload: Workload) -> Iterator[Row]:
    small, small_peak = in_new_process(_job, workload, 1)
    large, large_peak = in_new_process(_job, workload, _GROWTH)
    name, other = f"{_GROWTH * workload.rows:,} rows", f"{workload.rows:,} rows"
    yield slowdown(f"{name}: encrypt, filter, sum, decrypt", large, other, small, 11)
    # Later runs favour the smaller size, whose ciphertexts fit the freed memory that is kept.
    firsts = [Timing(each.first, each.first) for each in (large, small)]
    yield slowdown(f"{name}: the same, into new memory", firsts[0], other, firsts[1], 11)
    unit = f"times as much as {other}, {small_peak / 1e6:.0f} MB"
    yield Row(
        f"{name}: peak on top of the input", None, large_peak / small_peak, unit, ("at most", 11)
    )


def _job(workload: Workload, copies: int) -> tuple[Timing, int]:
    columns = {"group": workload.labels(4), "price": workload.cents / 100}
    table = pd.DataFrame({name: np.tile(values, copies) for name, values in columns.items()})
    key, expected = he.keygen(), copies * workload.totals(4).get(0, 0)

    def job() -> object:
        encrypted = table.he.encrypt(key.public, columns="price")
        return key.decrypt(encrypted.loc[encrypted["group"] == 0, "price"].sum(), exact=True)

    before = reset_peak_memory()
    timing = measure(job, lambda total: total == expected, workload.repeats)
    return timing, peak_memory() - before
