"""Reductions of columns, tables, groups, pivots and periods, against plain pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.support.twins import assert_same, clear_table, each_line, encrypted_table, run


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "sem"])
@each_line("""
    t.x.{}()
    t.m.{}()
    t.x.{}(skipna=False)
    t.x.iloc[:0].{}()
    t.x.iloc[:1].{}()
    (t.x * t.w - 3).fillna(1).{}()
    t[["x", "n"]].{}()
    t[["x", "n"]].{}(axis=1)
    t[["x", "n", "w"]].iloc[:2].{}(axis=1)
    t[["w", "x", "h"]].{}(axis=1)
    t.groupby("g").x.{}()
    t.groupby("g", dropna=False, sort=False)[["x", "n", "m", "w"]].{}()
    t.groupby(["g", "h"], as_index=False).x.{}()
    t.groupby("c", observed=False)[["x", "n"]].{}()
    t.groupby(["c", "h"], observed=False).x.{}()
    t.iloc[:0].groupby("g").x.{}()
    t.iloc[-1:].groupby("g").x.{}()
    t.groupby("g")[["x", "w"]].transform("{}")
    t.pivot_table("x", "g", "h", aggfunc="{}")
    t.pivot_table("x", "g", "h", aggfunc="{}", margins=True)
    t.resample("2D", on="day")[["x", "n"]].{}()
""")
def test_every_reduction(key, line, name):
    assert_same(line.format(name), key)


@each_line("""
    t.x.sum(min_count=7)
    t.x.var(ddof=0)
    np.sum(t.x)
    np.std(t.x, ddof=1)
    np.average(t.n, weights=t.w)
    sum(t.n)
    t[["h", "n"]].mean(axis=None)
    t[["x", "w"]].sum(axis=1, skipna=False)
    t.n.dot(t.w)
    t.w.dot(t.n.iloc[::-1])
    t.x.dot(t.w)
    t.w.to_numpy() @ t.n
    np.dot(t.w, t.n)
    t.n.dot(t[["w", "h"]])
    t[["w", "h"]].T.dot(t.n)
    t.groupby("g").sum(numeric_only=True)
    t.groupby("g").x.sum(min_count=2)
    t.groupby("g").first()
    t.groupby("g").last()
    t.groupby("g").x.diff()
    t.groupby("g").x.ffill()
    t.groupby("g").agg(a=("x", "sum"), b=("n", "mean"), c=("x", "count"), d=("w", "max"))
    t.groupby(["c", "h"], observed=False).x.agg(["sum", "count", "std"])
    t.groupby("g").x.agg(lambda s: s.sum())
    t.groupby("g").x.transform(lambda s: s - s.mean())
    t.groupby("g")[["x", "n"]].transform(lambda s: s - s.mean())
    t.groupby("g").x.apply(lambda s: s * 2)
    t.groupby("g").filter(lambda rows: len(rows) > 1)
    t.merge(t, on="h").groupby("g_x").x_y.sum()
    t.pivot_table("n", "g", "h", aggfunc="sum", fill_value=0, margins=True)
    t.pivot_table("x", ["g", "h"], "c", aggfunc=["sum", "mean"], margins=True, observed=True)
    pd.crosstab(t.g, t.h, t.x, aggfunc="sum", margins=True)
    t.groupby(["g", "h"]).x.sum().unstack()
    t.groupby(["g", "h"]).n.sum().unstack(fill_value=0)
    t.groupby(["g", "h"]).x.sum().unstack().stack(future_stack=True)
    t.melt("g", ["x", "n"])
    t.set_index("day").x.resample("2D").agg(["sum", "var"])
    t.set_index("day").x.resample("2D").transform("sum")
    t.groupby(pd.Grouper(key="day", freq="W")).x.sum()
""")
def test_reductions(key, line):
    assert_same(line, key)


@each_line("""
    t.groupby(["g", "h"]).x.sum().groupby("g").sum().sum()
    t.groupby("g").x.mean().mean()
    t[["x", "w"]].sum().sum()
    t.x.sum() * 2 - t.n.mean()
    t.pivot_table("x", "g", "h").sum(axis=1)
    pd.concat([t.iloc[:4].groupby("h").x.sum(), t.groupby("h").n.mean()]).groupby("h").sum()
    t.groupby("g").x.apply(lambda s: s.sum()).astype(t.x.dtype).mean()
""")
def test_results_add_up_again(key, line):
    assert_same(line, key)


# pandas 2 gathers margins in a float Series, and warns when it has to widen that.
@pytest.mark.filterwarnings("ignore:Setting an item of incompatible dtype")
@each_line("""
    t.mean(numeric_only=True)
    t.x.agg(["sum", "mean", "count"])
    t[["x", "w"]].agg(["sum", "mean", "count"])
    t.agg({"x": "sum", "w": "max"})
    t[["x", "n"]].dot([1, 2])
    t.apply(lambda row: row.x * row.w, axis=1)
    t.groupby("g")[["x", "w"]].apply(lambda rows: (rows.x * rows.w).sum() / rows.w.sum())
    t.groupby("g")[["x", "w"]].apply(lambda rows: rows.sum())
    t.pivot_table(["x", "n"], "g", aggfunc="mean", margins=True)
    t.pivot_table(["x", "w"], "g", "h", aggfunc="sum", margins=True)
    t[["x", "n"]].stack(future_stack=True)
""")
def test_results_that_pandas_holds_as_objects(key, line):
    assert_same(line, key, objects=True)


@each_line("""
    t.count()
    t[["x", "n"]].count(axis=1)
    t.groupby("g").x.count()
    t.resample("2D", on="day").x.count()
    t.pivot_table("x", "g", "h", aggfunc="count", margins=True)
""")
def test_counts_are_clear(key, line):
    assert run(line, encrypted_table(key)).equals(run(line, clear_table()))


def test_variance_names_what_it_needs(key):
    with pytest.raises(TypeError, match="variance=True"):
        pd.Series([1, 2]).he.encrypt(key).var()
    with pytest.raises(TypeError, match="decrypt it first"):
        encrypted_table(key).groupby("g").x.var().sum()


@pytest.fixture(scope="module")
def large(key):
    rows = np.arange(100_001)
    clear = pd.DataFrame({"g": rows % 3, "h": rows % 2, "x": np.where(rows % 7, rows / 4, np.nan)})
    return clear, clear.he.encrypt(key, columns="x")


@each_line("""
    t[["x", "g"]].sum(axis=1).sum()
    t.h.where(t.g > 0, t.x).sum()
    t.x.fillna(t.h).ffill().dot(t.g)
    t.h.dot(t.x.fillna(0))
    pd.concat([t, t[["g"]]]).merge(pd.DataFrame({"g": [0, 0, 7]}), how="outer").x.sum()
    t.groupby("g").x.transform("sum").mean()
    t.pivot_table("x", "g", "h", aggfunc="sum", margins=True).iloc[-1, -1]
    t.melt("g", "x").value.sum()
    pd.DataFrame({"x": t.x.array}, columns=["x"]).x.sum()
    t.loc[t.g > 0, "x"] *= 2; repr(t); t._repr_html_(); t.x.sum()
    t.loc[len(t)] = t.iloc[1]; t.x.sum()
""")
def test_large_tables_are_not_taken_row_by_row(key, large, line):
    # A loop over this many rows warns, and a warning fails the test.
    expected, result = (run(line, table.copy()) for table in large)
    assert key.decrypt(result) == pytest.approx(expected, rel=1e-14)


def test_row_sums_take_no_ciphertext_of_their_own(large):
    table = large[1]
    sums = table[["x", "g"]].sum(axis=1)
    assert sums.he.info()["ciphertexts"] == table.x.he.info()["ciphertexts"]


def test_a_loop_over_many_rows_warns(large):
    with pytest.warns(pd.errors.PerformanceWarning, match="whole columns") as caught:
        large[1].to_numpy()
    assert caught[0].filename == __file__
