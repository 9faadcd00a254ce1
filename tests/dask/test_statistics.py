"""Statistics over partitions, beside plain pandas on the whole table."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.twins import clear_table, each_line, run

dd = pytest.importorskip("dask.dataframe")
dask = pytest.importorskip("dask")
pytest.importorskip("hecache.dask")

pytestmark = pytest.mark.once
PLAIN = clear_table().drop(columns=["c", "day", "m"]).reset_index(drop=True)


@pytest.fixture(scope="module")
def table(key):
    with dask.config.set(scheduler="synchronous"):
        yield dd.from_pandas(PLAIN, 3).he.encrypt(key, columns=["x", "n"], products=True).persist()


@each_line("""
    t.x.sum() / t.n.sum()
    t.x / t.x.sum()
    t.x / (t.n - t.x)
    t.groupby("h").x.sum() / t.groupby("h").n.sum()
    t.x.round(1)
    t.x.cumsum()
    t[["x", "n", "w"]].cumsum()
    t.groupby("h").n.cumsum()
    t.x.rolling(2, min_periods=1).mean()
    t.x.cov(t.n)
    t.w.corr(t.x)
    t.x.corr(t.x)
    t[t.h == 2].n.cov(t[t.h == 2].w, min_periods=4)
    t[["x", "n", "w"]].cov()
    t[t.w > 1.7].corr(numeric_only=True)
    t.groupby("h")[["n", "w"]].cov(ddof=0)
    t[["x", "n"]].groupby(t.h).corr()
    t[t.h == 1].groupby(["h", "g"])[["x", "n"]].cov()
    t.he.regress("x", ["n", "w"])
""")
def test_as_in_pandas(table, key, line):
    result, expected = key.decrypt(run(line, table)), run(line, PLAIN)
    if "regress" in line:
        expected = key.decrypt(expected)
    assert pd.DataFrame([result] if np.ndim(result) == 0 else result).to_numpy() == pytest.approx(
        pd.DataFrame([expected] if np.ndim(expected) == 0 else expected).to_numpy(), nan_ok=True
    )
    assert np.ndim(result) == 0 or list(result.index) == list(expected.index)


def test_sums_move_between_workers(table, key, monkeypatch):
    from hecache.dask import _statistics

    added = _statistics._added
    monkeypatch.setattr(
        _statistics, "_added", lambda parts: added(pickle.loads(pickle.dumps(parts)))
    )
    result = key.decrypt(table[["x", "n", "w"]].corr(split_every=2))
    pd.testing.assert_frame_equal(result, PLAIN[["x", "n", "w"]].corr())
