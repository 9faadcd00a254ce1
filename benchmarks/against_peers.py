"""Comparisons with the Python peers, for the notebook "Against the peers"."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import pandas as pd

import hecache as he
from benchmarks import baselines, jobs, peers
from benchmarks.chart import Observation, comparison
from benchmarks.report import OURS
from benchmarks.workload import Workload
from hecache.reproduce import Result
from hecache.reproduce._harness.measure import Timing, environment, measure
from hecache.reproduce._harness.mode import pick

_GROUPS = 20


def exact_columns() -> Result:
    """Encrypt, filter and sum, and group, against BGV in SEAL and OpenFHE."""
    workload = _workload(pick(quick=50_000, full=600_000), pick(quick=1, full=3))
    encrypt, filtered, grouped = "Encrypt", "Sum a random quarter", f"Sum {_GROUPS} groups"
    key, mask, repeats = he.keygen(), workload.quarter, workload.repeats
    with environment(HECACHE_THREADS="1"):
        rows: list[Observation] = [(encrypt, OURS, jobs.time_fresh_encrypt(workload))]
        column = workload.prices.he.encrypt(key.public)
        rows += [
            (
                filtered,
                OURS,
                jobs.time_masked_sum(workload, key, lambda: column.dot(mask), repeats),
            ),
            (grouped, OURS, _time_groups(workload, key, column)),
        ]
    labels = workload.labels(_GROUPS)
    masks = [labels == group for group in range(_GROUPS)]
    found, left_out = _installed(peers.EXACT)
    for peer in found:
        theirs = baselines.PeerColumn(peer, workload)
        rows += [
            (encrypt, peer.name, theirs.time_encrypt(repeats)),
            (filtered, peer.name, theirs.time_sum(repeats)),
            (grouped, peer.name, theirs.time_sums(masks, repeats)),
        ]
    return comparison(f"{workload.rows:,} TPC-H prices, exact results, one thread", rows, left_out)


def _time_groups(workload: Workload, key: he.SecretKey, column: pd.Series) -> Timing:
    labels, expected = workload.labels(_GROUPS), workload.totals(_GROUPS)
    return measure(
        lambda: column.groupby(labels).sum().he.decrypt(key, exact=True),
        lambda totals: totals.to_dict() == expected,
        workload.repeats,
    )


def paillier() -> Result:
    """One ciphertext and a column, against HEU and python-paillier."""
    column = _workload(pick(quick=2_000, full=20_000), 1)
    values, repeats = column.cents[: pick(quick=5, full=20)].tolist(), pick(quick=1, full=3)
    one, many = "Encrypt one value", f"Encrypt {column.rows:,} prices"
    key = he.Paillier(peers.PAILLIER_BITS).keygen()
    with environment(HECACHE_THREADS="1"):
        rows = [
            (one, OURS, jobs.time_numbers(key, he.Encryptor(key.public), values, repeats)),
            (many, OURS, jobs.time_encrypt(column, key, key.public)),
        ]
    found, left_out = _installed([peers.HeuPaillier, peers.PhePaillier])
    for peer in found:
        timing = baselines.time_paillier(peer, values, repeats)
        rows += [(one, peer.name, timing), (many, peer.name, timing.scaled(column.rows))]
    return comparison(f"Paillier at {peers.PAILLIER_BITS} bits, on one thread", rows, left_out)


@cache
def _workload(rows: int, repeats: int) -> Workload:
    return Workload(rows, repeats)


def _installed(kinds: Iterable[Any]) -> tuple[list[Any], list[str]]:
    found, left_out = [], []
    for kind in kinds:
        try:
            found.append(kind())
        except ImportError as error:
            left_out.append(f"{kind.name}: {error}; `make notebooks` installs the peers.")
    return found, left_out
