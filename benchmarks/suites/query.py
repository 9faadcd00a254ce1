"""A few grouped sums beside a filtered sum. The suite `groups` has many groups."""

from collections.abc import Iterator

from benchmarks.jobs import time_filtered_sum, time_group_sums
from benchmarks.report import Row
from benchmarks.workload import Workload


def run(workload: Workload) -> Iterator[Row]:
    filtered = time_filtered_sum(workload)
    few = time_group_sums(workload, 4)
    ratio = few.median / filtered.median
    yield Row("Sums of 4 groups", few, ratio, "times as long as the filtered sum", ("at most", 5))
