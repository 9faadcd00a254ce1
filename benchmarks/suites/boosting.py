"""A round of federated boosting: histograms of gradients and hessians, with the bins hidden.

A round encrypts, sends, sums by bins, sends back and decrypts. Keys are made beforehand. The peer
is HEU's Okamoto-Uchiyama scheme, which is timed once, since a round takes it so long.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import hecache as he
from benchmarks.peers import PAILLIER_BITS, HeuHistograms
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure
from hecache.reproduce._harness.tpch import Integers

_ROWS = 100_000
_FEATURES = 30
_DECIMALS = 6
# For each number of bins, how many times as fast as HEU hecache should be.
_TARGETS = {32: 5, 256: 1}
# It gives 112 bits of security, where hecache and PAILLIER_BITS give 128.
_HEU_DEFAULT_BITS = 2048


def run(workload: Workload) -> Iterator[Row]:
    rows, key = min(workload.rows, _ROWS), he.BGV.roomy().keygen()
    for count, least in _TARGETS.items():
        pairs, bins, expected = problem(rows, count)
        name = f"Histograms of {rows:,} rows, {_FEATURES} features and {count} bins"
        ours, size = time_ours(key, pairs, bins, expected, min(workload.repeats, 2))
        for bits, target in (PAILLIER_BITS, least), (_HEU_DEFAULT_BITS, None):
            peer = time_heu(HeuHistograms(bits), pairs, bins, expected)
            yield speedup(name, ours, f"HEU OU at {bits} bits", peer, target)
        yield Row(f"{name}, sent back", None, size / 1e6, "MB", ("under", 1))


def problem(rows: int, count: int) -> tuple[Integers, Integers, Integers]:
    """Logistic loss's gradient and hessian in millionths, each row's bins, and the histograms."""
    generator = np.random.default_rng(count)
    p = generator.random(rows)
    exact = np.column_stack([p - generator.integers(2, size=rows), p * (1 - p)])
    pairs = np.rint(exact * 10**_DECIMALS).astype(np.int64)
    bins = generator.integers(count, size=(rows, _FEATURES))
    expected = np.zeros((_FEATURES, count, 2), np.int64)
    for histogram, feature in zip(expected, bins.T, strict=True):
        np.add.at(histogram, feature, pairs)
    return pairs, bins, expected


def time_ours(
    key: he.SecretKey, pairs: Integers, bins: Integers, expected: Integers, repeats: int
) -> tuple[Timing, int]:
    """The time of a round, and the bytes sent back."""
    evaluation, every_bin = key.evaluation_key(), range(expected.shape[1])
    frame = pd.DataFrame(pairs / 10**_DECIMALS, columns=["g", "h"])
    sizes = []

    def one_round() -> pd.DataFrame:
        table = he.loads(he.dumps(frame.he.encrypt(key, decimals=_DECIMALS)))
        sums = [table.groupby(each).sum().reindex(every_bin, fill_value=0) for each in bins.T]
        back = he.dumps(pd.concat(sums, ignore_index=True).he.compact(evaluation, hide_query=True))
        sizes.append(len(back))
        return he.loads(back).he.decrypt(key)

    right = expected.reshape(-1, 2) / 10**_DECIMALS
    return measure(one_round, lambda result: np.array_equal(result, right), repeats), max(sizes)


def time_heu(peer: HeuHistograms, pairs: Integers, bins: Integers, expected: Integers) -> Timing:
    return measure(
        lambda: peer.decrypt(peer.histograms(peer.encrypt(pairs), bins, expected.shape[1])),
        lambda result: np.array_equal(result, expected.reshape(-1, 2)),
        0,
    )
