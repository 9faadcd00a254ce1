"""Clear columns keep their types in DuckDB, or are refused."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from tests.support.duckdb_engine import opened, read, whole

TIMES = pd.to_datetime(["2024-03-31 00:30:00.000001", None, "1960-01-01 00:00:00.000000"])
COLUMNS = {
    "int8": pd.Series([1, -2, 3], dtype="int8"),
    "uint64": pd.Series([2**64 - 1, 0, 3], dtype="uint64"),
    "masked": pd.Series([2**60 + 1, None, 3], dtype="Int64"),
    "arrow": pd.Series([1, None, 3], dtype="int16[pyarrow]"),
    "bool": pd.Series([True, False, True]),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "float16": pd.Series([0.1, np.nan, 3], dtype="float16"),
    "float32": pd.Series([0.1, np.nan, np.inf], dtype="float32"),
    "Float64": pd.Series([0.1, None, 3], dtype="Float64"),
    "text": pd.Series(["a", None, ""]),
    "objects": pd.Series([None, "b", "c"], dtype=object),
    "string": pd.Series(["a", None, ""], dtype="string"),
    "utf8": pd.Series(["a", None, ""], dtype=pd.ArrowDtype(pa.string())),
    "bytes": pd.Series([b"\0", None, b""]),
    "decimal": pd.Series([Decimal("1.50"), None, Decimal("-123456789012345678901.25")]),
    "money": pd.Series([Decimal("1.50"), None, 2], dtype=pd.ArrowDtype(pa.decimal128(15, 2))),
    "date": pd.Series([datetime.date(2024, 2, 29), None, datetime.date(1, 1, 1)]),
    "seconds": pd.Series(TIMES.floor("s").as_unit("s")),
    "nanoseconds": pd.Series(TIMES.as_unit("ns") + pd.Timedelta(1)),
    "zoned": pd.Series(TIMES.as_unit("ns").tz_localize("Europe/Paris")),
    "duration": pd.Series(pd.to_timedelta(["36h", None, "-1s"]).as_unit("us")),
    "time": pd.Series([datetime.time(1, 2, 3), None, datetime.time(0)]),
    "category": pd.Series(pd.Categorical(["lo", None, "hi"], ["lo", "mid", "hi"], ordered=True)),
    "codes": pd.Series(pd.Categorical([3, None, 1], [3, 2, 1])),
}


@pytest.mark.parametrize("in_file", [False, True])
def test_clear_columns_come_back_as_they_were(key, tmp_path, in_file):
    clear = pd.DataFrame(COLUMNS | {"pay": [1, 2, 3]})
    given = clear.he.encrypt(key, columns=["pay"])
    if in_file:
        given.he.to_parquet(given := tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(whole(given, key), clear, check_exact=True)
    with opened(given) as (engine, table):
        assert table.columns["zoned"].zone == "Europe/Paris"
        assert table.columns["category"].has_own_order
        assert table.columns["money"].places == 2
        assert table.columns["time"] is None
        for name in COLUMNS.keys() - {"duration"}:
            [none] = read(engine, f'SELECT "{name}" FROM t WHERE false')
            assert engine.result(none, table.columns[name]).dtype == clear[name].dtype


def test_a_file_gives_what_its_frame_does(key, tmp_path):
    waits = pd.Categorical(pd.to_timedelta([1, 2], "D"))
    floats = pd.arrays.ArrowExtensionArray(pa.array([np.nan, 2.0]))
    table = pd.DataFrame({"wait": waits, "x": floats, "pay": 1}).he.encrypt(key, columns=["pay"])
    table.he.to_parquet(tmp_path / "t.parquet")
    for given in table, tmp_path:
        with opened(given) as (engine, _):
            [found] = read(engine, "SELECT wait FROM t WHERE x <> 2 AND x > 1")
            assert engine.result(found, None).tolist() == [pd.Timedelta(days=1)]


def test_the_order_of_categories_is_read_from_a_file_of_pandas(tmp_path):
    clear = pd.DataFrame({"size": COLUMNS["category"]})
    clear.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(whole(tmp_path), clear)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([Decimal(10) ** 40], he.CapacityError, "41 digits"),
        (pd.period_range("2024-01", periods=1, freq="M"), TypeError, "periods"),
        (pd.to_datetime([1], utc=True), ValueError, "nanoseconds"),
        (pd.to_timedelta([1]), ValueError, "nanoseconds"),
        (pd.Categorical([0.5], [1.5, 0.5], ordered=True), TypeError, "order of its categories"),
    ],
)
def test_what_duckdb_would_change_is_refused_if_it_is_used(key, tmp_path, values, error, message):
    table = pd.DataFrame({"odd": values, "id": 1, "pay": 2}).he.encrypt(key, columns=["pay"])
    table.he.to_parquet(tmp_path / "t.parquet")
    for given in table, tmp_path:
        with pytest.raises(error, match=f"'odd'.*{message}"):
            whole(given, key)
        with opened(given, {"id"}) as (engine, _):
            assert read(engine, "SELECT id FROM t")[0].tolist() == [1]
