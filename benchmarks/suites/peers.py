"""Every peer's own times; the other suites compare with the fastest."""

from collections.abc import Iterator

from benchmarks import baselines
from benchmarks.report import Row
from benchmarks.workload import Workload


def run(workload: Workload) -> Iterator[Row]:
    for peer in baselines.encrypt(workload):
        yield Row(f"{peer.name}: encrypt", peer.timing)
    for peer in baselines.sums(workload, groups=4, wanted=1):
        yield Row(f"{peer.name}: sum of a random quarter", peer.timing)
    for peer in baselines.sums(workload, groups=20, wanted=20):
        yield Row(f"{peer.name}: sums of 20 groups", peer.timing)
    peer = baselines.one_value(workload)
    yield Row(f"{peer.name}: encrypt one value", peer.timing)
