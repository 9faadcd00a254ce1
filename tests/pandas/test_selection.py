"""Selecting, assigning and concatenating rows, against plain pandas."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.support.twins import assert_same, each_line, encrypted_table


@each_line("""
    t[t.h > 1]
    t[(t.h > 1).to_numpy()]
    t[[True, False] * 4]
    t[pd.array([True, None] * 4)]
    t[t.h > 9]
    t.iloc[::-2]
    t.iloc[5:2]
    t.loc["q":"t", ["x", "m"]]
    t.take([1, 1, -1])
    t.sort_values(["h", "w"])
    t.sort_index(ascending=False)
    t.sample(12, random_state=1, replace=True)
    t.nlargest(3, "w")
    t.query("h > 1")
    t.drop_duplicates("g")
    t.merge(t, on="g")
    t.merge(pd.DataFrame({"g": ["a", "a", "z"], "k": [1, 2, 3]}), how="outer")
    t.iloc[:0].merge(pd.DataFrame({"g": ["a", "z"], "k": [1, 2]}), how="outer")
    t[["g", "x"]].join(t[["m", "n"]].iloc[:3])
    pd.merge_asof(t[["day", "x"]], t[["day", "n"]].iloc[2:], on="day")
    t.reindex(list("pzq"))
    t[["x", "n"]].reindex(list("pzq"), fill_value=0)
    t.shift(2)
    t.x.repeat(2)
    t.dropna()
    t.dropna(axis=1)
    t.replace("a", "k")
""")
def test_selection(key, line):
    assert_same(line, key)


@each_line("""
    t.n.where(t.h > 1)
    t.n.where(t.h > 1, 0)
    t.n.where(t.h > 1, 0.0)
    t.n.where(t.h > 1, 0.5)
    t.n.where(t.h > 1, t.x)
    t.x.mask(t.h > 1, t.w)
    t.w.where(t.h > 1, t.x)
    t[["x", "n"]].where(t.h > 1, 0)
    t.x.case_when([(t.h > 1, t.n)])
    t.x.fillna(0)
    t.m.fillna(0.0)
    t.x.fillna(0, limit=1)
    t.x.fillna(t.x.mean())
    t.x.fillna(t.n)
    t.x.fillna(t.w)
    t.fillna({"x": 1, "m": 2})
    t.x.fillna(t.groupby("h").x.transform("mean"))
    t.x.combine_first(t.n)
    t.x.combine_first(t.w)
    t[["x", "m"]].ffill()
    t.x.shift(2).bfill(limit=1)
    t.x.iloc[:7].ffill(limit_area="inside")
    s = t.x.copy(); s.ffill(inplace=True); s
""")
def test_filling(key, line):
    assert_same(line, key)


@each_line("""
    t.loc["p", "x"] = 3.25; t
    t.loc["p", "n"] = t.n.sum(); t
    t.loc["p", "n"] = np.nan; t
    t.loc[t.h > 1, "x"] = t.n; t
    t.loc[t.h > 1, "new"] = t.x; t
    t.loc[t.h > 1, "x"] *= 2; t
    t.loc[t.h > 1, ["x", "n"]] = 0; t
    t.loc[t.h > 1, ["x", "n"]] = t[["x", "n"]] * 2; t
    t.iloc[1:3, 5] = [1, 2]; t
    t.iloc[0] = t.iloc[1]; t
    t.at["p", "x"] = t.at["r", "x"]; t
    t.x += t.w; t
    t.w += t.x; t
    s = t.n.copy(); s /= 2; s
    u = t.copy(); u.loc["p", "x"] = 0; t
    t.update(t[["x"]].iloc[:3] * 2); t
    s = t.x.copy(); s.loc["total"] = s.sum(); s
    s = t.x.copy(); s.loc["z"] = 5; s
    s = t.x.copy(); s.loc["z"] = np.nan; s
    u = t[["x", "w"]].copy(); u.loc["total"] = u.sum(); u
    t.loc["z"] = t.loc["p"]; t
""")
def test_assignment(key, line):
    assert_same(line, key)


@pytest.mark.filterwarnings("ignore:Setting an item of incompatible dtype")
def test_a_new_row_may_widen_a_column(key):
    table = encrypted_table(key)[["x", "n"]].copy()
    table.loc["total"] = table.sum()
    assert key.decrypt(table).loc["total"].tolist() == [21, 104]


@each_line("""
    pd.concat([t, t])
    pd.concat([t.x, t.n])
    pd.concat([t[["x"]], t[["n"]]])
    pd.concat([t.x, t.w * np.nan])
    pd.concat([pd.DataFrame(), t])
    pd.concat([t.x, t.n.iloc[:3]], axis=1)
""")
def test_concat(key, line):
    assert_same(line, key)


def test_concat_of_batches_whose_scales_and_widths_differ(key):
    batches = [[1, -2], [2**100], [Decimal("0.001")], [Decimal("-7.5"), None]]
    joined = pd.concat([pd.Series(each).he.encrypt(key) for each in batches], ignore_index=True)
    values = [value for each in batches for value in each]
    assert key.decrypt(joined, exact=True).tolist() == values
    assert key.decrypt((joined * 1000).sum(), exact=True) == 2**100 * 1000 - 8499


def test_a_short_float_column_widens_to_hold_an_encrypted_double(key):
    short = pd.Series([1, 2], dtype="float32").he.encrypt(key)
    short.iloc[0] = key.encrypt(16777217.0)
    assert key.decrypt(short).tolist() == [16777217, 2]


def test_repacking_moves_the_multipliers_inside(key):
    chosen = pd.Series(np.arange(10_000)).he.encrypt(key).iloc[[5, 9_000]] * [2, 3]
    repacked = chosen.he.repack(key)
    assert "clear multipliers" in chosen.he.info()["visible"]
    assert "clear multipliers" not in repacked.he.info()["visible"]
    assert len(pickle.dumps(repacked)) < len(pickle.dumps(chosen))
    assert key.decrypt(repacked).to_dict() == {5: 10, 9_000: 27_000}


def test_info_has_a_row_for_each_encrypted_column(key):
    info = encrypted_table(key).he.info()
    assert info["nulls"].to_dict() == {"x": 2, "n": 0, "m": 2}
    assert info["scale"].tolist() == [100, 1, 1]
    assert set(info["key_id"]) == {key.id}


def test_what_is_shown(key):
    table, summary = encrypted_table(key), io.StringIO()
    table.info(buf=summary, memory_usage="deep")
    assert "6 non-null      encrypted[float64]" in summary.getvalue()
    assert repr(table.x).split()[:4] == ["p", "<encrypted>", "q", "NaN"]
    assert table.to_string().count("<encrypted>") == 20
    assert table._repr_html_().count("&lt;encrypted&gt;") == 20
    assert repr(table.n.sum()) == f"<encrypted int64 under key {key.id[:8]}>"
    assert "<encrypted" in repr(table.iloc[0])
