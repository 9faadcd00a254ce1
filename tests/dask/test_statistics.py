"""Statistics over partitions, beside plain pandas on the whole table."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from hecache.dask import _statistics
from tests.support.dask_tables import assert_same
from tests.support.twins import clear_table, each_line, run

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
""")
def test_as_in_pandas(table, key, line):
    assert_same(key.decrypt(run(line, table)), run(line, PLAIN))


def test_regression(table, key):
    rows = PLAIN.dropna(subset="x")
    expected = np.linalg.lstsq(np.c_[np.ones(len(rows)), rows.n, rows.w], rows.x, rcond=None)[0]
    fit = table.he.regress("x", ["n", "w"]).he.decrypt(key)
    assert fit.coef.to_dict() == pytest.approx(
        dict(zip(["const", "n", "w"], expected, strict=True))
    )


def test_sums_move_between_workers(table, key, monkeypatch):
    added = _statistics._added
    monkeypatch.setattr(
        _statistics, "_added", lambda parts: added(pickle.loads(pickle.dumps(parts)))
    )
    result = key.decrypt(table[["x", "n", "w"]].corr(split_every=2))
    pd.testing.assert_frame_equal(result, PLAIN[["x", "n", "w"]].corr())
