"""Ratios, rounding, windows, covariances and correlations, beside plain pandas."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.twins import clear_table, each_line, run


@pytest.fixture(scope="module")
def table(key):
    return clear_table().he.encrypt(key, columns=["x", "n", "m"], products=True)


def assert_same(result, expected, key):
    for form in (result, pickle.loads(pickle.dumps(result))):
        if not isinstance(expected, pd.Series | pd.DataFrame):
            assert isinstance(form, he.EncryptedNumber) or pd.isna(expected)
            assert key.decrypt(form) == pytest.approx(expected, rel=1e-13, nan_ok=True)
            continue
        assert any(str(each).startswith("encrypted") for each in pd.DataFrame(form).dtypes)
        check = getattr(pd.testing, f"assert_{'frame' if expected.ndim == 2 else 'series'}_equal")
        check(key.decrypt(form), expected, rtol=1e-13, atol=1e-14)


# Statistics of clear columns alone are clear rows of the result.
@pytest.mark.filterwarnings("ignore:an encrypted column is being stored with a clear value")
@each_line("""
    t.x.sum() / t.n.sum()
    t.x.sum() * t.n.mean() - 3
    (t.x * t.n).sum() / t.n.sum()
    t.x / t.x.sum()
    t.x * t.n.sum()
    t.w / t.n
    1 / t.x
    -(t.x / t.n)
    t.x / t.groupby("g").x.transform("sum")
    t.groupby("g").x.sum() / t.groupby("g").n.sum()
    t.groupby("g").n.sum() * t.groupby("g").n.sum()
    (t.x - t.x.mean()) / t.x.std()
    t.x.mean() + 1.96 * t.x.sem()
    t.x.var() ** 0.5 + t.n.sum() ** 2
    t.n.pct_change()
    t.groupby("h").n.pct_change()
    t.n / (t.n - 3)
    r = (t.n - 3) / (t.n - 3); r
    r = t.n / (t.n - 3); r + r
    r = t.n / (t.n - 3); r - r
    r = t.n / (3 - t.n); 5 / r + (r / -2).round(1)
    ((t.n - 3) / (t.n - 3) * t.x).fillna(7)
    ((t.n - 3) / (t.n - 3)).fillna(t.x)
    (t.x / t.n).where(t.h == 1, t.x).iloc[::-1].shift(1)
    t.x.rolling(2).mean().ffill()
    r = (t.n / (t.n - 3)).fillna(0); (r - r).fillna(5)
    pd.concat([t.x / t.n, t.x, t.x.cumsum(), (t.x / t.n)[2:4]]).iloc[5:-1]
    pd.concat([t.x / t.n, t.x]).iloc[8:].sum()
    t.x.round(1)
    t.x.round()
    (t.n * 5).round(-1)
    t.x.round(2).sum()
    t[["x", "w", "n"]].round({"x": 1, "w": 0})
    t.groupby("h").x.std().round(3)
    round(t.x.mean(), 2)
    round(t.x.mean())
    t[["x", "n", "m", "w"]].cumsum()
    t.x.cumsum(skipna=False)
    (t.x + 1).cumsum().iloc[[7, 2, 3]]
    t.x.cumsum().iloc[-1]
    t.x.cumsum() / t.x.sum()
    t.x.iloc[:0].cumsum()
    t.groupby("h")[["x", "n"]].cumsum()
    t.groupby("g").x.cumsum().iloc[3:]
    t.groupby("h").x.mean().cumsum()
    t.x.rolling(3).sum()
    t.m.rolling(3, min_periods=1, center=True).mean()
    t.x.rolling(1, min_periods=0).sum()
    t.n.rolling(2, step=3, closed="left").sum()
    t.x.iloc[:0].rolling(2).mean()
    t.x.expanding(2).mean()
    t[["w", "x"]].expanding().sum()
    t[["day", "x", "w"]].rolling("3D", on="day").sum()
    t.rolling(2).mean(numeric_only=True)
    t.rolling(2)["n"].agg(["sum", "mean", "count"])
    t.groupby("g").x.rolling(2, min_periods=1).mean()
    t.groupby("h")[["n", "w"]].expanding().sum()
    t.groupby("h").rolling("2D", on="day").n.sum()
    t.groupby("h", as_index=False)[["n", "w"]].rolling(2).sum()
    t.n.rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=2)).sum()
    t.x.interpolate()
    t.x.interpolate().sum()
    t.x.where(t.h == 2).interpolate(limit=1, limit_direction="both")
    t[["x", "w"]].shift(1).interpolate(limit_area="inside")
    t.set_index("day").x.iloc[[1, 2, 5, 6, 7]].interpolate("time")
    t.set_index("w").x.iloc[2:].interpolate("index")
    np.average(t.w, weights=t.n)
    np.average(t.w, weights=t.n.array)
    np.average(t.n.array, weights=t.n)
    np.average(t.n, weights=t.n)
    t.x.cov(t.m)
    t.x.cov(t.n, ddof=0)
    t.x.cov(t.n, min_periods=7)
    t.x.cov(t.w)
    t.w.corr(t.x)
    t.x.corr(t.n.iloc[::-1].iloc[:6])
    (2 * t.x + 1).corr(t.x - t.n)
    t[["x", "n", "m", "w"]].cov(ddof=0)
    t[["n", "w"]].cov(ddof=0)
    t.corr(numeric_only=True, min_periods=6)
    t.groupby("h").x.corr(t.n)
    t.groupby("h").w.cov(t.n.iloc[1:])
    t.groupby("h", as_index=False).x.cov(t.n)
    t.groupby("h")[["x", "n", "w"]].corr()
    t.groupby(["h", "c"], observed=True, sort=False)[["n", "w"]].cov(ddof=0)
    t.groupby("g")[["x", "n"]].corr()
    t.iloc[:0].groupby("h")[["x", "w"]].corr()
""")
def test_as_in_pandas(table, key, line):
    assert_same(run(line, table), run(line, clear_table()), key)


@each_line("""
    (t.x / t.n).sum()
    t.x.cumsum().mean()
    t.x.round().cumsum()
    (t.x / t.n).rolling(2).sum()
    (t.x / t.n).corr(t.x)
    (t.x / t.n).fillna(0, limit=1)
    (t.x / t.n).interpolate()
    (t.x / t.n).ffill()
    (t.x / t.n).groupby(t.h).first()
    t.x.interpolate("nearest")
    t.x.corr(t.n, method="spearman")
    t.x.cumprod()
""")
def test_what_is_refused(table, line):
    with pytest.raises(TypeError, match="decrypt"):
        run(line, table)


def test_a_product_of_rows_must_have_been_stored(exact_key):
    t = pd.DataFrame({"a": [1, 2, 4], "b": [3, 5, 9]}).he.encrypt(exact_key)
    for line in ("t.a * t.b", "t.a.cov(t.b)", "t.corr()", "t.he.regress('a', 'b')"):
        with pytest.raises(TypeError, match="products="):
            run(line, t)
    sums = pickle.loads(pickle.dumps(t.groupby(np.array([0, 0, 1])).sum()))
    assert exact_key.decrypt(sums.a * sums.b).tolist() == [24, 36]


def test_every_exact_scheme(exact_key, encrypting_key, tmp_path):
    plain = pd.DataFrame({"a": [1.5, -2, None, 4, 7], "b": [3, 5, 0, -9, 2]})

    def answers(t):
        rows = {"ratio": t.a / t.b, "total": t.a.cumsum(), "mean": t.b.rolling(2).mean()}
        both = t.a.corr(t.b) + t.a.cov(t.b)
        return pd.DataFrame({**rows, "line": t.a.interpolate(), "both": t.b * both}).iloc[[1, 4]]

    answers(plain.he.encrypt(encrypting_key, products=True)).he.to_parquet(tmp_path / "a")
    assert_same(he.read_parquet(tmp_path / "a"), answers(plain), exact_key)


def test_approximate_floats_have_no_ratio():
    key = he.CKKS().keygen()
    x = pd.Series([1.0, 2.0, 4.0]).he.encrypt(key, variance=True)
    for line in ("t / t.sum()", "t.cumsum()", "t.round()", "t.var() + 1", "t.cov(t)"):
        with pytest.raises(TypeError, match="decimals="):
            run(line, x)
    whole = pd.Series([1, 3]).he.encrypt(key)
    assert key.decrypt(whole / whole.sum()).tolist() == [0.25, 0.75]


def test_decimals_round_exactly_to_the_even_digit(key):
    values = [Decimal(each) for each in ("2.675", "2.665", "-0.005", "-0.015", "1e30")]
    rounded = key.decrypt(pd.Series(values).he.encrypt(key).round(2))
    assert rounded.tolist() == [Decimal(each) for each in ("2.68", "2.66", "0", "-0.02", "1e30")]


def test_a_root_is_exact_or_an_error(table, key):
    assert key.decrypt(table.n.corr(3 - 2 * table.n), exact=True) == -1
    with pytest.raises(he.CapacityError, match="irrational"):
        key.decrypt(table.n.std() + 1, exact=True)
    assert key.decrypt(round(table.n.std(), 2), exact=True) == Decimal(
        f"{clear_table().n.std():.2f}"
    )


def test_clear_data_is_left_to_pandas():
    plain = clear_table()
    assert plain.x.corr(plain.n) == pd.Series.corr.__wrapped__(plain.x, plain.n)
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'other'"):
        plain.x.corr()


def test_booleans_are_not_rounded(key):
    flags = pd.Series([True, False])
    assert key.decrypt(flags.he.encrypt(key).round(-1)).equals(flags.round(-1))


@pytest.mark.once
@pytest.mark.parametrize("rows", [17 * 4096, 17 * 4096 + 3])
@pytest.mark.parametrize("is_public", [False, True])
def test_sums_of_many_whole_blocks_are_exact(key, rows, is_public):
    plain = pd.DataFrame(np.random.default_rng(0).integers(-9, 9, (rows, 3)), columns=[*"abw"])
    t = plain.he.encrypt(key.public if is_public else key, columns=[*"ab"], products=[("a", "b")])
    for total in (lambda x: (x.a * x.b).sum()), (lambda x: (x.a * x.w)[5000:].sum()):
        assert key.decrypt(total(t)) == total(plain)
