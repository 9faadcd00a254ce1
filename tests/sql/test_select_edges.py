"""Forms that the client works out in an engine's place, at the edges of their meaning."""

import datetime as dt
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import hecache as he

pytestmark = pytest.mark.once

FRAME = pd.DataFrame(
    {
        "n": [2, 3, 5],
        "x": [100, -52, 77],
        "rank": [1, 200, 3 * 10**9],
        "text": ["1.5", "4", "7"],
        "day": [dt.date(2024, 1, each) for each in (2, 10, 20)],
        "seen": pd.to_datetime(["2024-03-31 10:30"] * 3, utc=True),
    }
)
HIDDEN = ["rank", "text", "day", "seen"]


@pytest.fixture(scope="module")
def column(key):
    tables = {"t": FRAME.he.encrypt(key, columns=["x"], hide=HIDDEN)}

    def column(sql, params=None):
        values = he.sql.query(sql, tables, key, params).iloc[:, 0]
        return [None if pd.isna(each) else each for each in values]

    return column


def test_the_count_of_an_interval_may_be_computed(url, key):
    with he.sql.connect(url, key) as db:
        db.write("t", FRAME[["n", "day"]].assign(clear=FRAME.day), encrypt=[], hide=["day"])
        for count in ("2 * 7", "1 + 13", "(15 - 1)", ":weeks * 7"):
            for name in ("day", "clear"):
                sql = f"SELECT n FROM t WHERE {name} < DATE '2024-01-01' + INTERVAL {count} DAY"
                assert sorted(db.query(sql, {"weeks": 2}).n) == [2, 3], sql


def test_days_are_added_in_utc(column):
    # Berlin's clocks went forward that night, so noon on the next day was 10:00 UTC.
    noon = dt.datetime(2024, 3, 30, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    assert column("SELECT COUNT(*) FROM t WHERE seen < ? + INTERVAL 1 DAY", [noon]) == [3]


def test_a_date_past_the_year_9999_is_left_to_the_engine(column):
    assert column("SELECT COUNT(*) FROM t WHERE day < DATE '9999-12-31' + INTERVAL 1 DAY") == [3]


def test_integer_division_takes_only_whole_numbers(column):
    assert column("SELECT x // (n - 2) FROM t ORDER BY n") == [None, -52, 25]
    assert column("SELECT x // n FROM t ORDER BY n") == [50, -17, 15]
    for quotient in ("x // SQRT(n)", "SUM(x * LN(n)) // 2", "CAST(text AS DOUBLE) // 2"):
        with pytest.raises(TypeError, match="only whole numbers"):
            column(f"SELECT {quotient} FROM t")


def test_try_cast_never_passes_a_value_that_is_out_of_range(column):
    assert column("SELECT TRY_CAST(rank AS INT) FROM t ORDER BY n") == [1, 200, None]
    with pytest.raises(TypeError, match="TRY_CAST on encrypted column 'x'"):
        column("SELECT TRY_CAST(x AS INT) FROM t")


def test_count_if_of_no_values_is_null(column):
    assert column("SELECT COUNT_IF(x > 0) FROM t") == [2]
    assert column("SELECT COUNT_IF(x > 500) FROM t") == [0]
    assert column("SELECT COUNT_IF(n > 0) FROM t WHERE x > 500") == [None]
    assert column("SELECT COUNT_IF(NULLIF(x, x) > 0) FROM t") == [None]
