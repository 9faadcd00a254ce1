"""The peers' times for each job.

The exact peers' work is linear in the blocks, so they run on a tenth of them and are scaled. Their
sums stop short of the final fold across slots, which favours them.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers import (
    SLOTS,
    ExactPeer,
    HeuPaillier,
    OpenFheBfv,
    OpenFheCkks,
    PhePaillier,
    TenSealBfv,
)
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import Timing, measure

_SINGLE_VALUES = 50


@dataclass(frozen=True)
class Baseline:
    name: str
    timing: Timing


def best(baselines: list[Baseline]) -> Baseline:
    return min(baselines, key=lambda baseline: baseline.timing.median)


def sums(workload: Workload, groups: int, wanted: int) -> list[Baseline]:
    """Each exact peer's time to total the first `wanted` of `groups` random groups."""
    return [time_sums(peer, workload, groups, wanted) for peer in exact_peers()]


def time_one_value(workload: Workload) -> Baseline:
    """OpenFHE's time to encode and encrypt one value at N = 4096."""
    peer = OpenFheCkks()
    values = workload.prices.head(_SINGLE_VALUES).tolist()
    timing = measure(
        lambda: [peer.encrypt(value) for value in values],
        lambda results: [round(peer.decrypt(result), 2) for result in results] == values,
        workload.repeats,
    )
    return Baseline(peer.name, timing.scaled(1 / len(values)))


def time_paillier(peer: HeuPaillier | PhePaillier, values: list[int], repeats: int) -> Timing:
    """The time for one value."""
    return measure(
        lambda: [peer.encrypt(value) for value in values],
        lambda results: [peer.decrypt(result) for result in results] == values,
        repeats,
    ).scaled(1 / len(values))


def exact_peers() -> list[ExactPeer]:
    return [OpenFheBfv(), TenSealBfv()]


def _sample(workload: Workload) -> Workload:
    blocks = math.ceil(workload.rows / SLOTS / 10)
    return Workload(min(blocks * SLOTS, workload.rows), workload.repeats)


def _scaled(peer: ExactPeer, timing: Timing, sample: Workload, whole: Workload) -> Baseline:
    factor = math.ceil(whole.rows / SLOTS) / math.ceil(sample.rows / SLOTS)
    return Baseline(peer.name + (" (scaled)" if factor > 1 else ""), timing.scaled(factor))


def _split(values: tpch.Integers) -> list[tpch.Integers]:
    return [values[start : start + SLOTS] for start in range(0, len(values), SLOTS)]


def _encrypt(peer: ExactPeer, sample: Workload) -> list[Any]:
    cents = np.rint(sample.prices.to_numpy() * 100).astype(np.int64)
    return [peer.encrypt(part.tolist()) for part in _split(cents)]


def time_encrypt(peer: ExactPeer, workload: Workload) -> Baseline:
    sample = _sample(workload)

    def is_right(blocks: list[Any]) -> bool:
        slots = np.concatenate([peer.decrypt(block) for block in blocks])
        return np.array_equal(slots[: sample.rows], sample.cents)

    timing = measure(
        lambda: _encrypt(peer, sample), is_right, sample.repeats, lambda: sample.prices
    )
    return _scaled(peer, timing, sample, workload)


def time_sums(peer: ExactPeer, workload: Workload, groups: int, wanted: int) -> Baseline:
    sample = _sample(workload)
    blocks, labels = _encrypt(peer, sample), _split(sample.labels(groups))
    expected = {group: total for group, total in sample.totals(groups).items() if group < wanted}

    def run() -> dict[int, Any]:
        totals: dict[int, Any] = {}
        for block, block_labels in zip(blocks, labels, strict=True):
            operand = peer.for_products(block)
            for group in range(wanted):
                mask = block_labels == group
                if not mask.any():
                    continue
                product = peer.multiply(operand, mask.astype(np.int64).tolist())
                if group in totals:
                    peer.add_to(totals[group], product)
                else:
                    totals[group] = product
        return totals

    def is_right(totals: dict[int, Any]) -> bool:
        return {g: tpch.from_cents(sum(peer.decrypt(t))) for g, t in totals.items()} == expected

    return _scaled(peer, measure(run, is_right, sample.repeats), sample, workload)
