"""Uneven partitions, and queries that read alike in pandas and in Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

SECRET = ["pay", "units"]
RATES = pd.DataFrame({"age": np.arange(20, 55), "rate": np.arange(35) / 4})


def parts():
    """They differ in scale and width. One is empty, one all null, and one group has no pay."""
    rng = np.random.default_rng(9)

    def part(start, depts, pay, units):
        size = len(pay)
        columns = {
            "dept": pd.array(np.resize(depts, size), dtype="string[pyarrow]"),
            "age": rng.integers(20, 60, size),
            "pay": np.array(pay, dtype=float),
            "units": rng.integers(-units, units, size),
        }
        return pd.DataFrame(columns).set_axis(pd.RangeIndex(start, start + size))

    return [
        part(0, ["lab", "ops"], rng.integers(-(10**6), 10**6, 40) / 100, 100),
        part(100, ["lab"], [], 100),
        part(200, ["ops", "unpaid"], [np.nan] * 6, 2**40),
        part(300, ["ops", "hq", "lab"], rng.integers(0, 10**13, 30) / 10**5, 5),
        part(400, ["alone", "hq", "hq"], [3, np.nan, 8], 100),
    ]


def partitioned(frames):
    return dd.from_map(pd.DataFrame.copy, frames, meta=frames[0][:0])


def assert_same(actual, expected):
    """pandas rounds at each step, and Dask keeps groups in no order."""
    if not isinstance(expected, pd.Series | pd.DataFrame):
        assert actual == pytest.approx(expected, rel=1e-12, nan_ok=True)
        return
    check = pd.testing.assert_frame_equal if expected.ndim == 2 else pd.testing.assert_series_equal
    loose = {"check_dtype": False, "check_index_type": False}
    check(actual.sort_index(), expected.sort_index(), rtol=1e-12, **loose)


QUERIES = {
    "sum": lambda t: t.pay.sum(),
    "filtered mean": lambda t: t[t.age > 35].pay.mean(),
    "sum of none": lambda t: t[t.age > 99].pay.sum(),
    "mean of none": lambda t: t[t.age > 99].pay.mean(),
    "skipna": lambda t: t.pay.sum(skipna=False),
    "min_count": lambda t: t.pay.sum(min_count=73),
    "min_count met": lambda t: t.pay.sum(min_count=72),
    "arithmetic": lambda t: (t.pay.fillna(0) * t.age + t.units / 4 - 1).sum(),
    "centred": lambda t: t.pay - t.pay.mean(),
    "numbers": lambda t: t.pay.sum() * 2 + t.units.sum(),
    "std": lambda t: (t.pay * 3 + t.age).std(ddof=0),
    "sem": lambda t: t.units.sem(),
    "table sum": lambda t: t.sum(numeric_only=True),
    "table mean": lambda t: t[t.dept == "unpaid"][SECRET].mean(),
    "table var": lambda t: t[["age", *SECRET]].var(),
    "one of a table's": lambda t: t[SECRET].sum()["pay"],
    "across": lambda t: t[SECRET].sum(axis=1),
    "group sum": lambda t: t.groupby("dept").sum(),
    "group min_count": lambda t: t.groupby("dept").pay.sum(min_count=2),
    "group mean": lambda t: t.groupby("dept").mean(),
    "group var": lambda t: t.groupby("dept").var(ddof=0),
    "group std": lambda t: t.groupby("dept").pay.std(),
    "group first": lambda t: t.groupby("dept").pay.first(),
    "no groups": lambda t: t[t.age > 99].groupby("dept").pay.var(),
    "two keys": lambda t: t.groupby(["dept", "age"])[SECRET].mean(),
    "series groups": lambda t: t.pay.groupby(t.age // 10).agg(["mean", "var", "count"]),
    "list": lambda t: t.groupby("dept").agg(["sum", "mean"]),
    "named": lambda t: t.groupby("dept").agg(
        avg=pd.NamedAgg("pay", "mean"), top=("age", "max"), sd=("pay", "std"), n=("units", "sum")
    ),
    "named series": lambda t: t.groupby("dept").pay.agg(avg="mean", total="sum"),
    "merge": lambda t: (m := t.merge(RATES, on="age")).pay.mul(m.rate).groupby(m.dept).sum(),
    "self join": lambda t: t.merge(t[["age", "units"]], on="age", how="left").units_y.sum(),
    "sorted": lambda t: t.sort_values("age").pay,
    "indexed": lambda t: t.set_index("age").pay.groupby("age").sum(),
}


LABELS = {"columns": SECRET, "hide": ["name"], "tokenize": ["dept", "age"]}


def labelled_parts():
    def names(part):
        return pd.array(
            [f"name {row}" if row != 301 else None for row in part.index], part.dept.dtype
        )

    return [part.assign(name=names(part)) for part in parts()]


# Each takes a table, and a function that makes a token.
LABEL_QUERIES = {
    "equal": lambda t, token: t[t.dept == token("ops", "dept")].name,
    "isin": lambda t, token: t[t.dept.isin([token("hq", "dept"), token("lab", "dept")])].pay.sum(),
    "group sum": lambda t, _: t.groupby("dept").pay.sum(),
    "two keys": lambda t, _: t.groupby(["dept", "age"])[SECRET].mean(),
    "agg": lambda t, _: t.groupby("dept").agg({"name": "count", "units": "mean"}),
    "first": lambda t, _: t.groupby("dept").name.first(),
    "counts": lambda t, _: t.dept.value_counts(),
    "distinct": lambda t, _: t.age.nunique(),
    "distinct by group": lambda t, _: t.groupby("dept").age.nunique(),
    "left join": lambda t, _: (
        t.merge(t[t.pay.isna()][["age", "dept"]], on="age", how="left")
        .groupby("dept_y")
        .units.sum()
    ),
    "join with sums": lambda t, _: t.merge(
        t.groupby("dept").units.sum().to_frame("all"), left_on="dept", right_index=True
    )["all"].sum(),
}
