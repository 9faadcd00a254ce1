"""Grouped sums, written as ordinary pandas."""

from collections.abc import Iterator

from benchmarks import baselines
from benchmarks.jobs import time_filtered_sum, time_group_sums
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, in_new_process, peak_memory


def run(workload: Workload) -> Iterator[Row]:
    filtered = time_filtered_sum(workload)
    few = time_group_sums(workload, 4)
    ratio = few.median / filtered.median
    yield Row("Sums of 4 groups", few, ratio, "times as long as the filtered sum", ("at most", 5))

    many, peak = in_new_process(_many_groups, workload)
    peer = baselines.best(baselines.sums(workload, groups=20, wanted=20))
    yield speedup("Sums of 1,000 groups", many, f"20 groups on {peer.name}", peer.timing, 1)
    yield Row("Peak with 1,000 groups", None, peak / 1e9, "GB, the whole process", ("under", 2))


def _many_groups(workload: Workload) -> tuple[Timing, int]:
    timing = time_group_sums(workload, 1000)
    return timing, peak_memory()
