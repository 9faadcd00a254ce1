"""Clear values that a database would take differently from pandas."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as database:
        yield database


def test_a_short_float_finds_its_row(url, key):
    values = np.float32([0.1, 0.7])
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"f": values, "x": values}), encrypt="x", order_index="x")
        result = db.query("SELECT SUM(f = :v), SUM(x = :v) FROM t", {"v": values[0]})
        assert result.iloc[0].tolist() == [1, 1]


@pytest.mark.parametrize("dtype", ["float32", "float16", "Float32", "float[pyarrow]"])
def test_a_short_float_stands_for_its_shortest_decimal(url, key, dtype):
    frame = pd.DataFrame({"rate": pd.Series([0.1, 0.07, 32768], dtype=dtype), "x": [100, 1000, 1]})
    with he.sql.connect(url, key) as db:
        db.write("t", frame, encrypt="x")
        pd.testing.assert_frame_equal(db.query("SELECT * FROM t"), frame, check_exact=True)
        assert db.query("SELECT SUM(x * rate) FROM t", exact=True).iloc[0, 0] == 80 + 32768
        assert db.query("SELECT SUM(x) FROM t WHERE rate <= 0.1").iloc[0, 0] == 1100
        double = float(frame.rate[0])
        db.execute("INSERT INTO t VALUES (?, 1)", [double])
        assert db.query("SELECT SUM(x) FROM t WHERE rate IN (?)", [double]).iloc[0, 0] == 101


def test_categories_are_not_put_in_the_order_of_their_text(db):
    grades = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"own": grades, "text": grades.set_categories(sorted(grades)), "x": 1})
    db.write("grades", frame, encrypt="x")
    for sql, expected in {
        "SELECT SUM(x) FROM grades WHERE {} >= 'mid'": 1,
        "SELECT SUM(x) FROM grades WHERE ({}) BETWEEN 'high' AND 'low'": 2,
        "SELECT MAX({}) FROM grades": "mid",
        "SELECT MAX(DISTINCT CASE WHEN 1 = 1 THEN {} END) FROM grades": "mid",
        "SELECT own FROM grades ORDER BY COALESCE({}, 'low')": "high",
        "SELECT {} AS g, SUM(x) FROM grades GROUP BY 1 ORDER BY g": "high",
        "SELECT {} FROM grades ORDER BY 1": "high",
    }.items():
        assert db.query(sql.format("text")).iloc[0, 0] == expected
        with pytest.raises(TypeError, match="'own' has categories in an order of their own"):
            db.query(sql.format("own"))
    assert db.query("SELECT SUM(x) FROM grades WHERE own IN ('mid', 'high')").iloc[0, 0] == 2


@pytest.mark.parametrize("dtype", ["datetime64[us, {}]", "timestamp[us, tz={}][pyarrow]"])
def test_a_time_that_goes_with_a_zoned_column_needs_a_zone(url, key, dtype):
    times = pd.Series(
        pd.to_datetime(["2023-12-31 22:30Z", "2023-12-31 23:30Z", "2024-01-01 11:00Z"])
    )
    berlin, utc = (times.astype(dtype.format(zone)) for zone in ("Europe/Berlin", "UTC"))
    midnight = pd.Timestamp("2024-01-01", tz="Europe/Berlin")
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"t": berlin, "utc": utc, "x": [1, 10, 100]}), encrypt="x")
        for aware in midnight, "2024-01-01 00:00+01:00", "2024-01-01 00:00:00 +0100":
            assert db.query("SELECT SUM(x) FROM t WHERE t >= ?", [aware]).iloc[0, 0] == 110
        assert db.query("SELECT SUM(x) FROM t WHERE utc >= '2024-01-01'").iloc[0, 0] == 100
        case = "SELECT SUM(CASE utc WHEN '2024-01-01T12:00+01' THEN x END) FROM t"
        assert db.query(case).iloc[0, 0] == 100
        for naive in "2024-01-01", midnight.date(), midnight.tz_localize(None):
            with pytest.raises(ValueError, match="time zone Europe/Berlin"):
                db.query("SELECT SUM(x) FROM t WHERE t >= ?", [naive])
            for change in "INSERT INTO t (t) VALUES (?)", "UPDATE t SET t = ?":
                with pytest.raises(ValueError, match="time zone Europe/Berlin"):
                    db.execute(change, [naive])
        db.execute("UPDATE t SET t = '2024-01-01 00:00+01:00'")
        assert db.query("SELECT t FROM t").t.tolist() == [midnight] * 3


def test_text_and_computed_times_go_into_a_zoned_column(db):
    noon = pd.Timestamp("2024-06-01 12:00", tz="Europe/Berlin")
    db.write("t", pd.DataFrame({"t": [noon, None], "x": 1}), encrypt="x")
    for naive in "2024-06-01 12:00", dt.date(2024, 6, 1):
        with pytest.raises(ValueError, match="time zone Europe/Berlin"):
            db.write("t", pd.DataFrame({"t": [naive]}), if_exists="append")
    for sql in (
        "UPDATE t SET t = COALESCE(t, '2024-06-01 12:00')",
        "DELETE FROM t WHERE COALESCE(t, t) >= '2024-01-01'",
        "DELETE FROM t WHERE t >= DATE('2024-01-01')",
        "INSERT INTO t (t) VALUES (DATE('2024-01-01'))",
    ):
        with pytest.raises(ValueError, match="time zone Europe/Berlin"):
            db.execute(sql)
    db.execute("UPDATE t SET t = COALESCE(t, '2024-06-01 12:00+02:00')")
    db.write("t", pd.DataFrame({"t": ["2024-06-01 12:00+02:00"]}), if_exists="append")
    db.execute("INSERT INTO t (t) VALUES (? + INTERVAL 1 DAY)", [noon - pd.Timedelta(days=1)])
    assert db.query("SELECT t FROM t").t.tolist() == [noon] * 4


def test_a_time_through_coalesce_is_the_same_time(db):
    day = dt.datetime(2024, 1, 31)
    db.write("t", pd.DataFrame({"t": [day, None], "x": [1, 10]}), encrypt="x")
    until = "SELECT SUM(x) FROM t WHERE COALESCE(t, DATE '9999-12-31') <= DATE '2024-01-31'"
    assert db.query(until).iloc[0, 0] == 1
    assert db.query("SELECT SUM(x) AS x FROM t GROUP BY COALESCE(t, ?)", [day]).x.tolist() == [11]
    db.execute("UPDATE t SET t = CASE WHEN t IS NULL THEN '2024-01-31 00:00:00' ELSE t END")
    assert db.query("SELECT SUM(x) AS x FROM t GROUP BY t").x.tolist() == [11]


def test_an_appended_category_takes_its_place_among_ascending_ones(db):
    for values in ["a", "c"], ["b"]:
        frame = pd.DataFrame({"c": pd.Categorical(values, ordered=True), "x": 1})
        db.write("t", frame, encrypt="x", if_exists="append")
    assert db.query("SELECT c FROM t").c.max() == "c"


def test_infinity_is_no_decimal(db):
    db.write("t", pd.DataFrame({"d": [Decimal("1.5")], "x": 1}), encrypt="x")
    with pytest.raises(ValueError, match="a decimal is finite"):
        db.write("t", pd.DataFrame({"d": [np.inf]}), if_exists="append")


def test_a_servers_quotient_keeps_its_digits(server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("t", pd.DataFrame({"months": [1, 1, 2], "pay": 120000}), encrypt="pay")
        result = db.query("SELECT SUM(pay * (months / 12)), SUM(pay) / AVG(months) FROM t")
        assert result.iloc[0].tolist() == [40000, 270000]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE t SET pay = 0 WHERE code = 0",
        "UPDATE t SET pay = CAST(code AS DECIMAL(10, 2))",
        "INSERT INTO t (code) VALUES (DATE('2024-02-30'))",
    ],
)
def test_a_change_is_as_strict_as_on_a_clear_table(server_url, key, sql):
    frame = pd.DataFrame({"code": ["A1", "0", "1,200"], "pay": [1, 2, 3]})
    with he.sql.connect(server_url, key) as db:
        db.write("t", frame, encrypt="pay")
        with pytest.raises(he.Error, match=r"[Ii]ncorrect"):
            db.execute(sql)
        pd.testing.assert_frame_equal(db.query("SELECT * FROM t"), frame)


def test_text_and_bytes_held_as_views(url, key):
    texts, blobs = ["é", None, "long " * 60] * 200, [b"\0", b"b" * 40, None] * 200
    columns = {
        "text": pa.chunked_array([texts[:7], texts[7:]], pa.string_view()),
        "data": pa.array(blobs, pa.binary_view()),
        "n": range(600),
    }
    frame = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    with he.sql.connect(url, key) as db:
        db.write("t", frame, encrypt="n")
        db.write("t", frame, if_exists="append")
        found = pa.table(db.query("SELECT * FROM t")).to_pydict()
    assert found == {"text": texts * 2, "data": blobs * 2, "n": [*range(600)] * 2}
    assert frame["text"].dtype == pd.ArrowDtype(pa.string_view())
