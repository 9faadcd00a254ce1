"""The main jobs, each beside its rival and the hardware's limit."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hecache as he
from benchmarks import baselines, hardware, jobs, native, peers
from benchmarks.report import OURS, Bar, Row, duration, slowdown, speedup
from benchmarks.suites import storage
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, environment, in_new_process, measure, require
from hecache.reproduce._harness.tpch import from_cents

Rival = native.Lattigo | baselines.PeerColumn

_SMALL_ROWS = 600_000
_FEW_VALUES = 100
# Targets are against Lattigo.
_LEAST_ENCRYPT_SPEEDUP = {"avx512": 15, "avx2": 11}
_LEAST_DOT_SPEEDUP = 6
# A sum is short, so each of its turns is the median of this many runs after a first.
_SUM_REPEATS = 3


def run(workload: Workload) -> Iterator[Row]:
    if workload.rows > _SMALL_ROWS:
        for row in _against_peers(replace(workload, rows=_SMALL_ROWS)):
            yield replace(row, bar=None)
    for section in (_against_peers, _pool, storage.speeds, _few_values):
        yield from section(workload)


def _against_peers(workload: Workload) -> Iterator[Row]:
    yield Row(f"**{workload.rows:,} rows**")
    with ExitStack() as stack:
        rivals: list[Rival] = [
            *(stack.enter_context(closing(native.Lattigo(s, workload))) for s in native.SETUPS),
            *(baselines.PeerColumn(peer(), workload) for peer in peers.EXACT),
        ]
        yield from _encrypt(workload, rivals)
        yield from _sums(workload, rivals)
    yield _first_encryption(workload)


def _speedups(
    name: str, ours: Timing, theirs: dict[str, Timing], least: float | None, limit: str
) -> Iterator[Row]:
    for place, (rival, timing) in enumerate(theirs.items()):
        target = least if rival.startswith(native.NAME) else None
        yield speedup(name, ours, rival, timing, target, "" if place else limit)


def _bars(job: str, ours: Timing, theirs: dict[str, Timing]) -> Iterator[Row]:
    for library, timing in {OURS: ours, **theirs}.items():
        yield Row(f"{job}, {library}", timing, bar=Bar(job, library))


def _encrypt(workload: Workload, rivals: list[Rival]) -> Iterator[Row]:
    key, isa, blocks = he.keygen(), he.build_info()["isa"], jobs.blocks(workload)
    # A large column takes the peers seconds, so each turn is then a single run.
    turn = replace(workload, repeats=int(workload.rows <= _SMALL_ROWS))
    theirs = jobs.race(
        workload.repeats,
        {
            "public": partial(jobs.time_encrypt, turn, key, key.public),
            "secret": partial(jobs.time_encrypt, turn, key, key),
            **{rival.name: partial(rival.time_encrypt, turn.repeats) for rival in rivals},
        },
    )
    public, secret = theirs.pop("public"), theirs.pop("secret")
    yield from _bars("Encrypt", public, theirs)
    least, limit = _LEAST_ENCRYPT_SPEEDUP.get(isa), hardware.public_encryption(blocks)
    yield from _speedups(f"Encrypt, public key, {isa}", public, theirs, least, limit)
    if isa == "avx512":
        with environment(HECACHE_ISA="avx2"):
            avx2, limit = in_new_process(_on_avx2, workload)
        least = _LEAST_ENCRYPT_SPEEDUP["avx2"]
        yield from _speedups("Encrypt, public key, avx2", avx2, theirs, least, limit)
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


def _sums(workload: Workload, rivals: list[Rival]) -> Iterator[Row]:
    key, mask, prices = he.keygen(), workload.quarter, workload.prices
    column = prices.he.encrypt(key.public)
    clear = pd.DataFrame({"group": workload.labels(4), "price": prices})
    table = clear.assign(price=column)
    expected = float(workload.totals(4).get(0, 0))

    def encrypted(total: Callable[[], object]) -> Callable[[], Timing]:
        return partial(jobs.time_masked_sum, workload, key, total, _SUM_REPEATS)

    def plain(total: Callable[[], float]) -> Callable[[], Timing]:
        return lambda: measure(
            total, lambda answer: bool(np.isclose(answer, expected, rtol=1e-12)), _SUM_REPEATS
        )

    timings = jobs.race(
        workload.repeats,
        {
            "dot": encrypted(lambda: column.dot(mask)),
            **{rival.name: partial(rival.time_sum, _SUM_REPEATS) for rival in rivals},
            "index": encrypted(lambda: column[mask].sum()),
            "plain index": plain(lambda: prices[mask].sum()),
            "loc": encrypted(lambda: table.loc[table["group"] == 0, "price"].sum()),
            "plain loc": plain(lambda: clear.loc[clear["group"] == 0, "price"].sum()),
        },
    )
    dot, theirs = timings["dot"], {rival.name: timings[rival.name] for rival in rivals}
    limit = hardware.masked_sum(jobs.blocks(workload))
    yield from _bars("Sum a random quarter", dot, theirs)
    yield from _speedups("`column.dot(mask)`", dot, theirs, _LEAST_DOT_SPEEDUP, limit)
    for form, name, most in (
        ("index", "`column[mask].sum()`", 1.3),
        ("loc", "`table.loc[table.group == 0, name].sum()`", 1.5),
    ):
        yield slowdown(name, timings[form], "plain pandas", timings[f"plain {form}"], most)


def _first_encryption(workload: Workload) -> Row:
    """Each round starts one process that encrypts, and one that only touches as much memory."""
    runs, touches = [], []
    for _ in range(workload.repeats):
        runs.append(in_new_process(jobs.time_fresh_encrypt, replace(workload, repeats=3)))
        touches.append(in_new_process(hardware.time_first_touch, jobs.blocks(workload)).first)
    first = Timing(runs[0].first, statistics.median(each.first for each in runs))
    later = Timing(runs[0].median, statistics.median(each.median for each in runs))
    touch = statistics.median(touches)
    limit = f"{duration(touch)}: first touch of the memory, so {1 + touch / later.median:.2f} times"
    return slowdown("The first encryption in a process", first, "a later one", later, 1.5, limit)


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
