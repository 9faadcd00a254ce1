"""Nested expressions, against the database's own answer on a clear table."""

import pandas as pd
import pytest

import hecache as he
from tests.support.sql_tables import plain_sql, rows_of

FRAME = pd.DataFrame(
    {"g": [1, 1, 2, 3], "x": [4, None, -9, None], "y": [None, 2, 3, None]}, dtype="Int64"
)
CHOICE = "CASE WHEN SUM(x) > 0 THEN 9 ELSE -5 END"


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as database:
        database.write("t", FRAME, encrypt=["x", "y"])
        database.write("plain", FRAME, encrypt=[])
        yield database


def assert_as_clear(db, url, sql):
    expected = pd.DataFrame(plain_sql(url, sql.format("plain")), dtype=object)
    assert rows_of(db.query(sql.format("t"))) == rows_of(expected), sql


def test_a_quotient_of_clear_values_that_a_secret_chooses(db, url):
    values = [
        f"{CHOICE} / 2",
        f"{CHOICE} / 2.0",
        f"{CHOICE} / 0",
        f"-({CHOICE} + g) / 4 * 4",
        f"ABS({CHOICE}) / 2 / 2",
        f"COALESCE(NULLIF({CHOICE}, 9), 3) / 2",
        "CASE WHEN SUM(x) > 0 THEN 9 ELSE 0.5 END / 2",
        "9 / CASE WHEN SUM(x) > 0 THEN 2 ELSE 4 END",
        "(SUM(x) > 0) / 2",
        "SUM(y) + CASE WHEN SUM(x) > 0 THEN COUNT(*) + 1 ELSE 7 END / 2",
        f"CASE WHEN {CHOICE} / 2 = 4 THEN 1 ELSE 0 END",
    ]
    for value in values:
        assert_as_clear(db, url, f"SELECT {value} FROM {{}} GROUP BY g ORDER BY g")


def test_nested_coalesce(db, url):
    value = "x"
    for _ in range(14):
        value = f"COALESCE({value} + y, x)"
    assert_as_clear(db, url, f"SELECT SUM({value}), COUNT({value}) FROM {{}} GROUP BY g ORDER BY g")
    assert_as_clear(db, url, f"SELECT {value} FROM {{}} ORDER BY g, x IS NULL")


def test_the_limit_on_nesting_is_named(key):
    with he.sql.connect("sqlite://", key) as db:
        db.write("t", FRAME, encrypt="x")
        assert db.query(f"SELECT SUM({'(' * 30}x{')' * 30}) FROM t").iloc[0, 0] == -5
        for sql in (f"{'(' * 200}x{')' * 200}", "x" + " + x" * 3000):
            with pytest.raises(ValueError, match=r"recursion limit .* levels"):
                db.query(f"SELECT {sql} FROM t")
            with pytest.raises(ValueError, match=r"recursion limit .* levels"):
                db.execute(f"UPDATE t SET x = {sql}")
