"""What needs the plaintext, would lose the values, or would mix plaintext in, says so."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from pandas.io.formats.excel import ExcelFormatter

from tests.support.twins import each_line, encrypted_table, run


@pytest.fixture
def table(key):
    return encrypted_table(key).drop(columns="day")


@each_line("""
    t.x == 1
    t.x != t.n
    t.w < t.x
    t.n.sum() > 0
    1 in t.n.array
    t.x.equals(t.x)
    t.equals(t.copy())
    t.compare(t)
    t.n.isin([1])
    t.h.isin(t.n)
    t.n.replace(1, 2)
    t.n.map({1: 2})
    t.x.nunique()
    t.x.unique()
    t.x.value_counts()
    t.drop_duplicates()
    t.x.is_unique
    t.x.mode()
    t.x.is_monotonic_increasing
    t.x.is_monotonic_decreasing
    t.sort_values("x")
    t.sort_values(["h", "x"])
    t.x.nlargest(2)
    t.nsmallest(2, "x")
    t.x.rank()
    t.x.min()
    t.max(numeric_only=True)
    t.x.idxmax()
    t.x.median()
    t.x.quantile(0.3)
    t.describe()
    t.x.between(1, 2)
    t.x.clip(0, 2)
    t.x.abs()
    t.x // 2
    t.x ** 4
    t.x.prod()
    t.x.any()
    t.x.cummax()
    t.x.corr(t.w, method="kendall")
    t.x.reset_index(drop=True).interpolate("cubic")
    t.set_index("n")
    t.groupby("x").w.sum()
    t.groupby(["h", "x"]).w.sum()
    t.merge(t, on="n")
    t.merge(t, on=["h", "n"])
    t.merge(t, left_on="h", right_on="n")
    t.groupby("g").x.min()
    t.groupby("g").x.median()
    t.groupby("g").x.quantile()
    t.groupby("g").x.nunique()
    t.groupby("g").x.rank()
    t.groupby("g").x.any()
    t.groupby("g").x.cummin()
    pd.cut(t.x, [0, 5])
    pd.util.hash_pandas_object(t)
    t.x.astype(float)
    t.x.astype("Float64")
    t.x.astype("category")
    t.x.astype("encrypted[int64]")
    t.x.astype("encrypted[float32]")
    t.x.to_numpy(float)
    np.sqrt(t.x)
    np.unique(t.n)
    t.iloc[t.n]
    float(t.x.sum())
    bool(t.x.sum())
    f"{t.x.sum():.2f}"
""")
def test_what_needs_the_plaintext(table, line):
    with pytest.raises(TypeError, match="decrypt"):
        run(line, table)


@each_line("""
    t.x.rolling(2).max()
    t.x.rolling(2).agg(["sum", "std"])
    t.x.rolling(2).apply(sum)
    t.x.rolling(2).cov(t.w)
    t.w.expanding().corr(t.x)
    t.expanding().var(numeric_only=True)
    t.groupby("h").x.rolling(2).median()
    t.x.ewm(span=2).mean()
    t[["w", "x"]].ewm(span=2).sum()
    t.groupby("h").x.ewm(span=2).std()
""")
def test_other_windows_name_the_cause_and_the_remedy(table, line):
    with pytest.raises(pd.errors.DataError, match=r"other than the sum, mean.*decrypt first"):
        run(line, table)


@each_line("""
    (t.n / t.n).replace(np.nan, 0)
    t.assign(r=t.n / t.n).replace({np.nan: 0, "n/a": None})
    (t.n / t.n).combine_first(t.x)
    t.assign(x=t.n / t.n).combine_first(t)
    t.x.add(t.n / t.n, fill_value=0)
    (t[["n"]] / t[["n"]]).add(t[["n"]], fill_value=0)
""")
def test_the_nulls_of_a_ratio_are_not_passed_over(table, line):
    with pytest.raises(TypeError, match="needs to know the nulls"):
        run(line, table)


@each_line("""
    t.insert(0, 1)
    t.putmask([True, False], 1)
    t.where([True, False], 1)
    t.insert(0, None).fillna(1)
""")
def test_an_index_of_tokens_takes_no_clear_value(key, line):
    with pytest.raises(TypeError, match="values that are not tokens"):
        run(line, pd.Index(key.token([1, 2], "id")))


@each_line("""
    np.nan_to_num(t.n / t.n)
    np.nan_to_num((1 / t.n).fillna(0))
    np.nan_to_num((1 / t.n).array, posinf=0)
""")
def test_nan_to_num_of_a_ratio_is_refused(table, line):
    with pytest.raises(TypeError, match="nan_to_num"):
        run(line, table)


@each_line("""
    t.n.astype(object).duplicated()
    t.n.astype(object).value_counts()
    t.h.isin(t.n.tolist())
    t.n.astype(object).isin([1])
    t.astype({"n": object}).drop_duplicates("n")
    1 in pd.Index(t.n.astype(object))
""")
def test_a_hash_table_that_drops_the_refusal_warns(table, line):
    with pytest.warns(RuntimeWarning, match="this result is wrong"):
        run(line, table)


@each_line("""
    pd.concat([t.x, t.w])
    pd.concat([t.h.astype("Int64"), t.x])
    pd.concat([t.x, t.g])
    pd.concat([t.x, t.w.astype(object)])
    pd.concat([t, pd.DataFrame({"x": [1.0]})])
    t.melt("g", ["x", "w"])
    t[["x", "w"]].stack(future_stack=True)
    t.w.astype(t.x.dtype)
    pd.Series([1.0], dtype=t.x.dtype)
""")
def test_plaintext_does_not_slip_into_an_encrypted_column(table, line):
    with pytest.raises(TypeError, match=r"encrypt the clear values first"):
        run(line, table)


@pytest.fixture(params=["t", "t.x", "t[['x', 'w']].sum()", "t[['x', 'w']].T"])
def data(request, table):
    """Encrypted columns, and encrypted numbers held as objects."""
    return run(request.param, table)


# pandas 2 blames the separator for any TypeError, and then tries another way.
@pytest.mark.filterwarnings("ignore:to_clipboard in excel mode")
@each_line("""
    t.to_csv()
    t.to_json()
    t.to_json(orient="split")
    t.to_json(orient="records")
    t.to_json(orient="values")
    t.to_json(orient="table")
    t.to_clipboard()
    t.to_clipboard(excel=False)
""")
def test_text_would_lose_the_values(data, line, monkeypatch):
    monkeypatch.setattr("pandas.io.clipboard.clipboard_set", pytest.fail)
    with pytest.raises(TypeError, match="to_parquet"):
        run(line, data)


def test_cells_would_lose_the_values(table):
    with pytest.raises(TypeError, match="to_parquet"):
        list(ExcelFormatter(table).get_formatted_cells())
    with pytest.raises(TypeError, match="to_parquet"):
        table.to_xml(parser="etree")
    with closing(sqlite3.connect(":memory:")) as db, pytest.raises(TypeError, match="to_parquet"):
        table.to_sql("t", db)


@pytest.mark.parametrize("line", ["t", "t.x"])
def test_a_refused_write_leaves_the_old_table(table, line):
    with closing(sqlite3.connect(":memory:")) as db:
        pd.DataFrame({"old": [7, 8]}).to_sql("pay", db, index=False)
        with pytest.raises(TypeError, match="to_parquet"):
            run(line, table).to_sql("pay", db, if_exists="replace")
        assert db.execute("SELECT * FROM pay").fetchall() == [(7,), (8,)]


@pytest.mark.parametrize(("method", "options"), [("to_json", {}), ("to_xml", {"parser": "etree"})])
def test_a_refused_write_leaves_the_old_file(table, tmp_path, method, options):
    (path := tmp_path / "old").write_text("kept")
    with pytest.raises(TypeError, match="to_parquet"):
        getattr(table, method)(path, **options)
    assert path.read_text() == "kept"


def test_a_placeholder_says_that_it_is_one(table):
    assert table.n.astype(str).iloc[0] == "<encrypted; text does not keep the value>"
