"""Encrypting to Parquet and summing by group on two Dask workers, at one size and ten times it."""

import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from shutil import rmtree

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import hecache as he
from benchmarks.report import Row
from benchmarks.workload import Workload
from hecache.dask import read_parquet
from hecache.reproduce._harness.measure import Timing, measure, peak_memory

_GROUPS = 25
_PARTITIONS = 6
_GROWTH = 10
# A run at full size writes 1.5 GB.
_MOST_REPEATS = 3


def run(workload: Workload) -> Iterator[Row]:
    size = -(-workload.rows // _PARTITIONS)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        # With no limit, nothing is spilled to disk to lower the peak.
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        repeats = min(workload.repeats, _MOST_REPEATS)
        small = _time(_PARTITIONS, size, repeats)
        yield Row(f"Dask: {_PARTITIONS * size:,} rows to Parquet, summed by group", small)
        large = _time(_GROWTH * _PARTITIONS, size, repeats)
        name = f"Dask: {_GROWTH * _PARTITIONS * size:,} rows"
        yield Row(name, large, large.median / small.median, "times as long", ("at most", 12))
        peak = max(client.run(peak_memory).values())
        yield Row("Dask: the larger peak of two workers", None, peak / 1e9, "GB", ("under", 2))


def _cents(number: int, size: int) -> pd.DataFrame:
    """Over the range of TPC-H's prices."""
    rng = np.random.default_rng(number)
    return pd.DataFrame(
        {"group": rng.integers(_GROUPS, size=size), "price": rng.integers(90_000, 10**7, size)}
    )


def _prices(number: int, size: int) -> pd.DataFrame:
    table = _cents(number, size)
    return table.assign(price=table["price"] / 100)


def _time(partitions: int, size: int, repeats: int) -> Timing:
    key = he.keygen()
    sums = pd.concat(_cents(n, size).groupby("group")["price"].sum() for n in range(partitions))
    expected = {group: Decimal(cents) / 100 for group, cents in sums.groupby("group").sum().items()}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "prices")

        def store_and_sum() -> pd.Series:
            table = dd.from_map(_prices, range(partitions), args=[size], meta=_prices(0, 0))
            table.he.encrypt(key.public, columns="price").he.to_parquet(folder)
            totals = read_parquet(folder).groupby("group")["price"].sum()
            return key.decrypt(totals, exact=True)

        return measure(
            store_and_sum,
            lambda totals: bool(totals.to_dict() == expected),
            repeats,
            prepare=lambda: rmtree(folder, ignore_errors=True),
        )
