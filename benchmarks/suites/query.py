"""Filtered and grouped sums, written as ordinary pandas."""

from collections.abc import Iterator

import pandas as pd

import hecache as he
from benchmarks import baselines
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, in_new_process, measure, peak_memory


def run(workload: Workload) -> Iterator[Row]:
    filtered = _time_filtered_sum(workload)
    peer = baselines.best(baselines.sums(workload, groups=4, wanted=1))
    yield speedup("Sum of a random quarter", filtered, peer.name, peer.timing, 12)

    few = _time_group_sums(workload, 4)
    ratio = few.median / filtered.median
    yield Row("Sums of 4 groups", few, ratio, "times as long as the filtered sum", ("at most", 5))

    many, peak = in_new_process(_many_groups, workload)
    peer = baselines.best(baselines.sums(workload, groups=20, wanted=20))
    yield speedup("Sums of 1,000 groups", many, f"20 groups on {peer.name}", peer.timing, 1)
    yield Row("Peak with 1,000 groups", None, peak / 1e9, "GB, the whole process", ("under", 2))


def _table(workload: Workload, key: he.SecretKey, groups: int) -> pd.DataFrame:
    encrypted = workload.prices.he.encrypt(key.public)
    return pd.DataFrame({"group": workload.labels(groups), "price": encrypted})


def _time_filtered_sum(workload: Workload) -> Timing:
    key = he.keygen()
    table, expected = _table(workload, key, 4), workload.totals(4).get(0, 0)
    return measure(
        lambda: table.loc[table["group"] == 0, "price"].sum(),
        lambda total: bool(key.decrypt(total, exact=True) == expected),
        workload.repeats,
    )


def _time_group_sums(workload: Workload, groups: int) -> Timing:
    key = he.keygen()
    table, expected = _table(workload, key, groups), workload.totals(groups)
    return measure(
        lambda: table.groupby("group")["price"].sum(),
        lambda totals: totals.he.decrypt(key, exact=True).to_dict() == expected,
        workload.repeats,
    )


def _many_groups(workload: Workload) -> tuple[Timing, int]:
    timing = _time_group_sums(workload, 1000)
    return timing, peak_memory()
