"""The Python peers' times for each job."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.peers import RING_SIZE, ExactPeer, HeuPaillier, Mask, OpenFheCkks, PhePaillier
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure

_SINGLE_VALUES = 50


@dataclass(frozen=True)
class Baseline:
    name: str
    timing: Timing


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


class PeerColumn:
    """The workload's prices under an exact peer, with the same timings as `native.Lattigo`."""

    def __init__(self, peer: ExactPeer, workload: Workload) -> None:
        self.name = peer.name
        self._peer, self._workload = peer, workload
        self._prices = workload.prices.to_numpy()
        self._rows = [slice(row, row + RING_SIZE) for row in range(0, workload.rows, RING_SIZE)]

    def time_encrypt(self, repeats: int) -> Timing:
        def is_right(blocks: list[Any]) -> bool:
            values = np.concatenate([self._peer.decrypt(block) for block in blocks])
            return np.array_equal(values[: self._workload.rows], self._workload.cents)

        return measure(self._encrypt, is_right, repeats)

    def time_sum(self, repeats: int) -> Timing:
        """The decrypted total of the workload's random quarter."""
        return self.time_sums([self._workload.quarter], repeats)

    def time_sums(self, masks: list[Mask], repeats: int) -> Timing:
        """The decrypted total of the rows that each mask chooses."""
        blocks, expected = self._blocks, [int(self._workload.cents[mask].sum()) for mask in masks]
        return measure(
            lambda: [self._sum(blocks, mask) for mask in masks], expected.__eq__, repeats
        )

    @cached_property
    def _blocks(self) -> list[Any]:
        return self._encrypt()

    def _encrypt(self) -> list[Any]:
        cents = (np.rint(self._prices[rows] * 100).astype(np.int64) for rows in self._rows)
        return [self._peer.encrypt(each) for each in cents]

    def _sum(self, blocks: list[Any], mask: Mask) -> int:
        peer, answer = self._peer, 0
        # SEAL refuses a product with zero.
        terms = [(b, mask[r]) for b, r in zip(blocks, self._rows, strict=True) if mask[r].any()]
        for first in range(0, len(terms), peer.blocks_per_sum):
            total = peer.select(*terms[first])
            for term in terms[first + 1 : first + peer.blocks_per_sum]:
                peer.add_to(total, peer.select(*term))
            answer += peer.decrypt_total(total)
        return answer
