"""Dask on two worker processes, which are never told to import hecache.dask."""

import os
import pickle
import signal
import subprocess
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import hecache as he
import hecache.dask
from tests.support.dask_tables import (
    LABELS,
    QUERIES,
    SECRET,
    assert_same,
    labelled_parts,
    partitioned,
    parts,
)

pytestmark = pytest.mark.once

PLAIN = pd.concat(parts())


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        assert not any(client.run(lambda: "hecache" in sys.modules).values())
        yield client


@pytest.fixture
def table(client, key):
    return partitioned(parts()).he.encrypt(key, columns=SECRET, variance=True)


def test_workers_that_know_nothing_of_hecache(client, key):
    """Past 15 partitions, both sides are shuffled, by two methods, and must still be aligned."""
    frame = dd.from_pandas(PLAIN.he.encrypt(key, columns=SECRET), 16).groupby("age")
    expected = PLAIN.groupby("age").units.sum() * PLAIN.groupby("age").dept.count()
    assert_same((frame.units.sum() * frame.dept.count()).he.decrypt(key), expected)


def test_tokens_cross_a_peer_to_peer_shuffle(client, key):
    """Some partitions of the right side are empty, or hold only nulls under no key."""
    plain = pd.concat(labelled_parts())
    table = partitioned(labelled_parts()).he.encrypt(key, **LABELS)

    def query(t, **options):
        few = t[t.pay.isna()][["age", "dept", "name"]]
        joined = t[["age", "units"]].merge(few, on="age", how="left", **options)
        return joined.merge(t[["dept"]].drop_duplicates(), on="dept", **options).groupby("dept")

    groups, expected = query(table, broadcast=False, shuffle_method="p2p"), query(plain)
    sums = groups.units.sum(split_out=2, shuffle_method="p2p")
    assert_same(sums.he.decrypt(key), expected.units.sum())
    assert_same(groups.name.count().he.decrypt(key), expected.name.count())


def test_a_scheduler_that_knows_nothing_of_hecache(key):
    """LocalCluster's is in this process. Another would unpickle the plan, and optimise it."""
    plan = dd.from_pandas(PLAIN.he.encrypt(key, columns=SECRET), 2).groupby("dept").pay.sum().expr
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).optimize()._meta.dtype)"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(plan))
    assert output == b"encrypted[float64]\n"


@pytest.mark.parametrize("name", ["filtered mean", "named", "sorted"])
def test_queries(key, table, name):
    assert_same(QUERIES[name](table).he.decrypt(key), QUERIES[name](PLAIN))


def test_peer_to_peer_shuffles(key, table):
    wanted = {"pay": ["sum", "mean", "var"], "units": "sum"}
    spread = table.groupby("dept").agg(wanted, split_out=3, shuffle_method="p2p")
    assert_same(spread.he.decrypt(key), PLAIN.groupby("dept").agg(wanted))

    joined = table.merge(table[["age", "units"]], on="age", shuffle_method="p2p", broadcast=False)
    expected = PLAIN.merge(PLAIN[["age", "units"]], on="age").groupby("dept").sum()
    assert_same(joined.groupby("dept").sum().he.decrypt(key), expected)


def test_a_secret_key_cannot_be_sent(key, table):
    with pytest.raises(Exception, match=r"serialize|pickled|hashed"):
        table.map_partitions(lambda part: part.he.decrypt(key), meta=PLAIN[:0]).compute()


def test_a_killed_worker_changes_nothing_and_no_randomness_repeats(client, key, tmp_path):
    """Every partition holds the same rows, so only randomness tells their ciphertexts apart."""
    rows = pd.DataFrame({"group": np.arange(5000) % 3, "x": np.arange(5000) / 100})
    log, release, count = tmp_path / "log", tmp_path / "release", 8
    log.mkdir()

    def hold_last(part, partition_info=None):
        data, number = pickle.dumps(part.x.array), partition_info["number"]
        (log / f"{number}-{os.getpid()}-{time.time_ns()}").write_bytes(data[5000:5032])
        deadline = time.monotonic() + 60
        while number == count - 1 and not release.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return part

    with he.Encryptor(key, he.caches.ZeroPool(capacity=8)).fill() as encryptor:
        frame = partitioned([rows] * count).he.encrypt(encryptor, columns="x")
    frame = frame.map_partitions(hold_last, meta=frame._meta).persist()

    deadline = time.monotonic() + 60
    while not (held := list(log.glob(f"{count - 1}-*"))) or not held[0].stat().st_size:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    victim = int(held[0].name.split("-")[1])
    assert victim in client.run(os.getpid).values()
    os.kill(victim, signal.SIGKILL)
    release.touch()

    frame.he.to_parquet(tmp_path / "set")
    expected = pd.concat([rows] * count).groupby("group").x.sum()
    for source in (frame, he.dask.read_parquet(tmp_path / "set")):
        assert_same(source.groupby("group").x.sum().he.decrypt(key), expected)

    assert len(list(log.glob(f"{count - 1}-*"))) > 1
    samples = [data for file in log.iterdir() if (data := file.read_bytes())]
    assert len(set(samples)) == len(samples) > count
