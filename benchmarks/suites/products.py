"""Price times quantity from a stored product, against Lattigo's product of ciphertexts."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from benchmarks import native
from benchmarks.report import Row, slowdown, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import Timing, measure

_PAIR = [("a", "b")]
# Lattigo's tuned set-up relies on these limits too.
_BOUNDS = {"a": 105_000, "b": 50}
# The wide table has 35 ciphertexts for each block of rows, so it gets fewer rows.
_WIDE_ROWS = 1_000_000


def run(workload: Workload) -> Iterator[Row]:
    # TPC-H draws its quantities uniformly from this range.
    quantities = np.random.default_rng(0).integers(1, 51, size=workload.rows)
    clear = pd.DataFrame({"a": workload.prices, "b": quantities})
    total, key = tpch.from_cents(int(workload.cents @ quantities)), he.keygen()

    def revenue(table: pd.DataFrame) -> Any:
        return key.decrypt((table.a * table.b).sum(), exact=True)

    def summing(bound: Any) -> Timing:
        table = clear.he.encrypt(key.public, products=_PAIR, bound=bound)
        return measure(lambda: revenue(table), lambda found: found == total, workload.repeats)

    ours = {"with `bound=`": summing(_BOUNDS), "by default": summing(None)}
    for setup in native.SETUPS:
        with closing(native.Lattigo(f"products-{setup}", workload, quantities)) as rival:
            theirs = rival.time_sum(workload.repeats)
        for how, own in ours.items():
            yield speedup(f"`(t.a * t.b).sum()`, {how}", own, f"{native.NAME}, {setup}", theirs, 10)

    def encrypting(products: Any) -> Timing:
        return measure(
            lambda: clear.he.encrypt(key.public, products=products),
            lambda t: revenue(t) == total if products else t.he.decrypt(key).equals(clear),
            workload.repeats,
        )

    both, alone = encrypting(_PAIR), encrypting(False)
    unit = "times as long as without it"
    yield Row("Encrypt two columns and their product", both, both.median / alone.median, unit)
    yield from _sizes(clear, key)
    yield _selection(workload, key)


def _sizes(clear: pd.DataFrame, key: he.SecretKey) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        for name, products in ("two columns", False), ("two columns and their product", _PAIR):
            clear.he.encrypt(key.public, products=products).he.to_parquet(path)
            yield Row(f"Parquet, {name}", None, path.stat().st_size / len(clear), "bytes a row")


def _selection(workload: Workload, key: he.SecretKey) -> Row:
    prices, mask = workload.prices[:_WIDE_ROWS], workload.quarter[:_WIDE_ROWS]
    clear = pd.DataFrame(dict.fromkeys("abcde", prices))

    def selecting(products: bool) -> Timing:
        table = clear.he.encrypt(key, products=products)
        return measure(
            lambda: table[mask],
            lambda t: t.e.he.decrypt(key).equals(clear.e[mask]),
            workload.repeats,
        )

    name = f"Select a quarter of {len(clear):,} rows, of 5 columns with 15 products"
    return slowdown(name, selecting(True), "with none", selecting(False), 1.5)
