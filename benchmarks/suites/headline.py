"""The main jobs, each beside its rival and the hardware's limit."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hecache as he
from benchmarks import baselines, hardware, jobs, peers
from benchmarks.report import Row, slowdown, speedup
from benchmarks.suites import storage
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, environment, in_new_process, measure, require
from hecache.reproduce._harness.tpch import from_cents

_LEAST_SPEEDUP = {"avx512": 30, "avx2": 12}
_FEW_VALUES = 100


def run(workload: Workload) -> Iterator[Row]:
    for section in (_encrypt, _pool, _filtered_sum, storage.speeds, _few_values):
        yield from section(workload)


def _against_peers(
    workload: Workload,
    theirs: Callable[[peers.ExactPeer, Workload], baselines.Baseline],
    *ours: Callable[[Workload], Timing],
) -> tuple[list[baselines.Baseline], list[Timing]]:
    once, rivals = replace(workload, repeats=1), baselines.exact_peers()
    timings = jobs.in_turns(
        workload.repeats,
        *(partial(lambda peer: theirs(peer, once).timing, peer) for peer in rivals),
        *(partial(job, replace(workload, repeats=3)) for job in ours),
    )
    named = zip(rivals, timings, strict=False)
    return [baselines.Baseline(peer.name, t) for peer, t in named], timings[len(rivals) :]


def _peer_rows(job: str, rivals: list[baselines.Baseline]) -> Iterator[Row]:
    for rival in rivals:
        yield Row(f"{job}, {rival.name} ({rival.timing.origin})", rival.timing)


def _encrypt(workload: Workload) -> Iterator[Row]:
    key, isa, blocks = he.keygen(), he.build_info()["isa"], jobs.blocks(workload)
    rivals, (public, secret) = _against_peers(
        workload,
        baselines.time_encrypt,
        jobs.time_fresh_encrypt,
        lambda each: jobs.time_encrypt(each, key, key),
    )
    yield from _peer_rows("Encrypt", rivals)
    best, limit = baselines.best(rivals), hardware.public_encryption(blocks)
    least = _LEAST_SPEEDUP.get(isa)
    yield speedup(f"Encrypt, public key, {isa}", public, best.name, best.timing, least, limit)
    if isa == "avx512":
        with environment(HECACHE_ISA="avx2"):
            avx2, limit = in_new_process(_on_avx2, workload)
        least = _LEAST_SPEEDUP["avx2"]
        yield speedup("Encrypt, public key, avx2", avx2, best.name, best.timing, least, limit)
    limit = hardware.secret_encryption(blocks)
    yield speedup("Encrypt, secret key", secret, "the public key", public, 1.4, limit)


def _on_avx2(workload: Workload) -> tuple[Timing, str]:
    require(he.build_info()["isa"] == "avx2", "HECACHE_ISA=avx2 had no effect")
    return jobs.time_fresh_encrypt(workload), hardware.public_encryption(jobs.blocks(workload))


def _pool(workload: Workload) -> Iterator[Row]:
    blocks, online = jobs.blocks(workload), jobs.time_pooled_encrypt(workload)
    copy = hardware.time_copy(blocks, workload.repeats)
    # The values are read, and added to half of each ciphertext.
    limit = hardware.one_pass(3 * 8 * workload.rows, "the values and half of the pool")
    yield slowdown("Encrypt from a full pool", online, "memcpy", copy, 2, limit)


def _filtered_sum(workload: Workload) -> Iterator[Row]:
    rivals, (ours, plain) = _against_peers(
        workload,
        partial(baselines.time_sums, groups=4, wanted=1),
        jobs.time_filtered_sum,
        _time_plain_sum,
    )
    name, best = "Sum of a random quarter", baselines.best(rivals)
    limit = hardware.masked_sum(jobs.blocks(workload))
    yield from _peer_rows(name, rivals)
    yield speedup(name, ours, best.name, best.timing, 20, limit)
    yield slowdown(name, ours, "plain pandas", plain, 1.5, limit)


def _time_plain_sum(workload: Workload) -> Timing:
    table = pd.DataFrame({"group": workload.labels(4), "price": workload.prices})
    expected = float(workload.totals(4).get(0, 0))
    return measure(
        lambda: table.loc[table["group"] == 0, "price"].sum(),
        lambda total: bool(np.isclose(total, expected, rtol=1e-12)),
        workload.repeats,
    )


def _few_values(workload: Workload) -> Iterator[Row]:
    prices = workload.prices.head(_FEW_VALUES)
    expected = float(from_cents(int(workload.cents[:_FEW_VALUES].sum())))
    with tempfile.TemporaryDirectory() as folder, environment(HECACHE_KEY=f"{folder}/key"):
        key = he.keygen()
        key.save(Path(folder, "key"))
        ours, theirs = jobs.in_turns(
            workload.repeats,
            lambda: measure(lambda: key.decrypt(prices.he.encrypt().sum()), expected.__eq__, 50),
            lambda: baselines.time_one_value(replace(workload, repeats=1)).timing,
        )
    name, rival = f"{len(prices)} values: encrypt, sum, decrypt", "one encryption by OpenFHE"
    yield speedup(name, ours, rival, theirs, 1, hardware.round_trip())
