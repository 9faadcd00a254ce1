"""Queries and changes through PyMySQL and SQLAlchemy, on each engine."""

import contextlib
import datetime as dt
import sqlite3
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
import sqlalchemy.orm
from pymysql.constants import FIELD_TYPE as T

import hecache as he
from hecache.reproduce._fahe.operations import random_values
from tests.support.proxy import PASSWORD, failure, rows, serving

pytestmark = pytest.mark.once

# The SQL type, a value, and the protocol's type.
VALUES = [
    ("BIGINT", -(2**63), T.LONGLONG),
    ("DECIMAL(12, 3)", Decimal("-0.100"), T.NEWDECIMAL),
    ("DOUBLE", 0.1, T.DOUBLE),
    ("BOOLEAN", 1, T.TINY),
    ("TEXT", 'it\'s "a" \\ \0 \n \x1a 100% _ ? -- /* é 🙂', T.VAR_STRING),
    ("BLOB", bytes(range(256)), T.BLOB),
    ("DATE", dt.date(2024, 2, 29), T.DATE),
    ("DATETIME", dt.datetime(2024, 2, 29), T.DATETIME),
    ("DATETIME(6)", dt.datetime(1999, 12, 31, 23, 59, 59, 5), T.DATETIME),
    ("TIME", dt.timedelta(hours=7, seconds=1), T.TIME),
]


def described(connection, sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return [each[1] for each in cursor.description], repr(list(cursor.fetchall()))


@pytest.mark.parametrize(
    ("mark", "count"), [("", 9), ("ENCRYPTED", 4), ("HIDDEN", 10), ("TOKENIZED", 10)]
)
def test_values_and_types_come_back_even_with_no_rows(proxy, mark, count):
    kinds, values, types = zip(*VALUES[:count], strict=True)
    columns = ", ".join(f"c{at} {kind} {mark}" for at, kind in enumerate(kinds))
    nulls, insert = (None,) * count, f"INSERT INTO kinds VALUES ({', '.join(['%s'] * count)})"
    with proxy.connect() as client:
        rows(client, "DROP TABLE IF EXISTS kinds")
        rows(client, f"CREATE TABLE kinds ({columns})")
        assert described(client, "SELECT * FROM kinds") == (list(types), "[]")
        rows(client, insert, nulls)
        assert described(client, "SELECT * FROM kinds") == (list(types), repr([nulls]))
        rows(client, insert, values)
        assert described(client, "SELECT * FROM kinds") == (list(types), repr([nulls, values]))


def test_computed_results_are_exact_and_typed(client):
    items = "COUNT(*), SUM(salary), AVG(salary), SUM(salary) / 3, "
    items += "MAX(hired), MIN(name), SQRT(SUM(salary) * 0)"
    types = [T.LONGLONG, *[T.NEWDECIMAL] * 3, T.DATE, T.VAR_STRING, T.DOUBLE]
    sql = f"SELECT {items} FROM staff WHERE dept = '%s' GROUP BY dept"
    sums = map(Decimal, ["111000.10", "55500.05", "37000.0" + "3" * 29])
    expected = [(2, *sums, dt.date(2020, 1, 31), "Ada", 0.0)]
    assert described(client, sql % "ops") == (types, repr(expected))
    assert described(client, sql % "none") == (types, "[]")


def test_changes_report_their_rows_and_ids(client):
    cursor = client.cursor()
    assert cursor.executemany("INSERT INTO staff (name) VALUES (%s)", [["Cy"], ["Di"]]) == 2
    assert cursor.lastrowid == 4
    assert (
        cursor.execute("UPDATE staff SET salary = salary + %s WHERE dept = %s", (0.5, "ops")) == 2
    )
    assert cursor.lastrowid == 0
    assert rows(client, "SELECT ROW_COUNT(), LAST_INSERT_ID()") == [(2, 4)]
    assert cursor.execute("DELETE FROM staff WHERE id >= LAST_INSERT_ID()") == 2
    assert rows(client, "SELECT name, salary FROM staff WHERE name LIKE 'A%'") == [
        ("Ada", Decimal("50000.60"))
    ]


def test_tables_are_shown_as_declared(proxy, client):
    rows(client, "ALTER TABLE staff ADD COLUMN grade INT NOT NULL DEFAULT 3")
    rows(client, f"CREATE INDEX by_dept ON {proxy.name}.staff (dept)")
    assert rows(client, "SHOW TABLES LIKE 'st_f%'") == [("staff",)]
    assert not [name for (name,) in rows(client, "SHOW TABLES") if name.startswith("_he_")]
    expected = [
        ("id", "bigint", "NO", "PRI", None, "auto_increment"),
        ("name", "varchar(40)", "YES", "", None, "HIDDEN"),
        ("dept", "varchar(10)", "YES", "MUL", None, "TOKENIZED"),
        ("hired", "date", "YES", "", None, ""),
        ("salary", "decimal(12,2)", "YES", "", None, "ENCRYPTED"),
        ("grade", "bigint", "NO", "", "3", ""),
    ]
    assert rows(client, "DESCRIBE staff") == expected
    assert [each[2:] for each in rows(client, "SHOW INDEX FROM staff") if each[1]] == [
        ("by_dept", 1, "dept")
    ]
    ((_, creation),) = rows(client, f"SHOW CREATE TABLE `{proxy.name}`.staff")
    rows(client, "DROP TABLE staff")
    rows(client, creation)
    assert rows(client, "SHOW COLUMNS FROM staff") == expected


def test_errors_have_mysqls_numbers(client):
    numbers = {
        "SELEC 1": 1064,
        "SELECT 1 +": 1064,
        "SELECT 'a": 1064,
        "SELECT ?": 1064,
        "/* */": 1065,
        "SELECT * FROM nowhere": 1146,
        "DESCRIBE nowhere": 1146,
        "SELECT nothing FROM staff": 1054,
        "CREATE TABLE staff (a INT)": 1050,
        "ALTER TABLE staff ADD name TEXT": 1060,
        "INSERT INTO staff (id) VALUES (1)": 1062,
        "INSERT INTO staff (id) VALUES (8, 9)": 1136,
        "INSERT INTO staff (salary) VALUES ('much')": 1366,
        "INSERT INTO staff (salary) VALUES (1e12)": 1264,
        "UPDATE staff SET id = NULL": 1048,
        "UPDATE staff SET dept = 'a long department'": 1406,
        "DELETE FROM staff WHERE salary > 5": 1235,
        "SELECT 1; DELETE FROM staff": 1235,
        "SELECT * FROM elsewhere.staff": 1235,
        "LOAD DATA INFILE 'a' INTO TABLE staff": 1235,
        "SHOW INDEX": 1064,
        "USE elsewhere": 1049,
        "SELECT @@nothing": 1193,
        "SET sql_mode = 'ANSI_QUOTES'": 1231,
        "SET time_zone = '+02:00'": 1231,
        "SET NAMES gbk": 1115,
        "ROLLBACK TO nowhere": 1305,
    }
    assert {sql: failure(client, sql)[0] for sql in numbers} == numbers
    remedies = {
        "DELETE FROM staff WHERE salary > 5": "CREATE ORDER INDEX",
        "INSERT INTO staff SELECT * FROM staff": "INSERT their values",
        "ALTER TABLE staff DROP name": "INSERT the rows",
        "CREATE TABLE other AS SELECT 1": "INSERT the rows",
    }
    for sql, remedy in remedies.items():
        assert remedy in (message := failure(client, sql)[1]) and "db." not in message
    assert rows(client, "SELECT COUNT(*) FROM staff") == [(3,)]


def test_pandas_through_sqlalchemy(proxy, client):
    url = f"mysql+pymysql://hecache:{PASSWORD}@localhost/{proxy.name}?unix_socket={proxy.address}"
    engine = sqlalchemy.create_engine(url, connect_args={"ssl_disabled": True})
    frame = pd.DataFrame({"n": [1, 2], "x": [0.1, None], "s": ["a'b", "c\\"], "b": [True, False]})
    frame["t"] = pd.to_datetime(["2024-01-01 00:00", "2024-06-01 12:30"])
    try:
        for _ in range(2):
            assert frame.to_sql("plain", engine, if_exists="replace") == 2
        back = pd.read_sql_table("plain", engine, index_col="index").rename_axis(None)
        pd.testing.assert_frame_equal(
            back.astype({"t": frame.t.dtype, "b": bool}), frame, check_index_type=False
        )
        hires = pd.DataFrame({"name": ["Cy"], "dept": ["dev"], "salary": [70000.25]})
        hires.to_sql("staff", engine, if_exists="append", index=False)
        query = sqlalchemy.text("SELECT SUM(salary) AS total FROM staff WHERE dept = :dept")
        assert pd.read_sql(query, engine, params={"dept": "dev"}).total.tolist() == [70000.25]
        staff = pd.read_sql_table("staff", engine)
        assert staff.name.dropna().tolist() == ["Ada", "Bo", "Cy"]
        assert staff.salary.dropna().tolist() == [50000.1, 61000, 70000.25]
    finally:
        engine.dispose()


def test_an_orm_creates_what_is_missing(proxy, client):
    class Base(sqlalchemy.orm.DeclarativeBase):
        id = sqlalchemy.Column(sqlalchemy.Integer, primary_key=True)

    class Ticket(Base):
        __tablename__ = "tickets"

    class Person(Base):
        __tablename__ = "staff"
        name = sqlalchemy.Column(sqlalchemy.String(40))
        salary = sqlalchemy.Column(sqlalchemy.Numeric(12, 2))

    engine = sqlalchemy.create_engine(
        "mysql+pymysql://", creator=lambda: proxy.connect(autocommit=False)
    )
    try:
        Base.metadata.create_all(engine)
        with sqlalchemy.orm.Session(engine) as session:
            session.add_all([ticket := Ticket(), person := Person(name="Cy", salary=0.25)])
            session.flush()
            person.salary = Person.salary * Decimal("0.5")
            session.commit()
            assert (ticket.id, person.id, person.salary) == (1, 4, Decimal("0.13"))
    finally:
        engine.dispose()
    assert rows(client, "DESCRIBE staff")[1][-1] == "HIDDEN"


def test_the_insert_update_and_sum_of_the_fahe_paper(exact_key, tmp_path):
    amounts, url = random_values(12).tolist(), f"sqlite:///{tmp_path}/shop.db"
    with serving(url, exact_key) as proxy, proxy.connect() as client:
        cursor = client.cursor()
        cursor.execute("CREATE TABLE payments (id INT, amount BIGINT ENCRYPTED)")
        for row in enumerate(amounts):
            assert cursor.execute("INSERT INTO payments VALUES (%s, %s)", row) == 1
        assert cursor.execute("UPDATE payments SET amount = amount + 100 WHERE id = %s", [3]) == 1
        amounts[3] += 100
        assert rows(client, "SELECT id, amount FROM payments") == list(enumerate(amounts))
        assert rows(client, "SELECT SUM(amount) FROM payments") == [(sum(amounts),)]
    with he.sql.connect(url) as keyless:
        assert (
            keyless.query("SELECT amount FROM payments").he.decrypt(exact_key).amount.tolist()
            == amounts
        )


def test_a_new_client_is_not_shown_a_column_that_has_turned_clear(key, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    with serving(url, key) as proxy, he.sql.connect(url) as other:
        with proxy.connect() as client:
            rows(client, "CREATE TABLE t (x INT ENCRYPTED)")
        other.write("t", pd.DataFrame({"x": [1]}), encrypt=[], if_exists="replace")
        with proxy.connect() as client:
            assert "restart the proxy" in failure(client, "INSERT INTO t VALUES (2)")[1]
        assert other.query("SELECT x FROM t").x.tolist() == [1]


def test_tables_from_python_and_from_other_programs(key, tmp_path):
    times = pd.to_datetime(["2024-01-01 00:00"]).tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"at": times, "f": np.float32([0.1]), "d": [Decimal("1.5")]})
    frame["span"] = pd.to_timedelta(["-36h"])
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as own:
        own.executescript("CREATE TABLE own (n INTEGER); INSERT INTO own VALUES (3)")
    with he.sql.connect(url := f"sqlite:///{tmp_path}/shop.db", key) as db:
        db.write("t", frame, encrypt="d", hide=["span"])
    with serving(url, key) as proxy, proxy.connect() as client:
        expected = dt.datetime(2023, 12, 31, 23), 0.1, Decimal("1.5"), dt.timedelta(hours=-36), 1.5
        assert rows(client, "SELECT t.*, n / 2 FROM t, own") == [expected]
        types = [each[1] for name in ("t", "own") for each in rows(client, f"DESCRIBE {name}")]
        assert types == ["datetime(6)", "double", "decimal(65,30)", "time(6)", "integer"]


def test_floats_under_ckks(tmp_path):
    key, url = he.CKKS().keygen(), f"sqlite:///{tmp_path}/shop.db"
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"x": [1.5, 2.25]}).he.encrypt(key))
    with serving(url, key) as proxy, proxy.connect() as client:
        assert rows(client, "SELECT SUM(x), COUNT(x) FROM t") == [(pytest.approx(3.75), 2)]


def test_required_columns_hold_against_what_happened_before(key, tmp_path):
    url, frame = f"sqlite:///{tmp_path}/shop.db", pd.DataFrame({"n": [1], "s": ["a"]})
    with he.sql.connect(url, key) as db, he.sql.connect(url, key.public) as clerk:
        db.write("weaker", frame, tokenize="s")
        db.write("signed", frame, hide="s")
        clerk.write("swapped", frame[["s", "n"]], hide="s")
    require = {name: {"s": "hidden"} for name in ("weaker", "signed", "swapped", "later")}
    with serving(url, key, require=require) as proxy, proxy.connect() as client:
        for sql in ("SELECT n FROM weaker WHERE s = 'b'", "CREATE TABLE later (s TEXT)"):
            message = failure(client, sql)[1]
            assert message.startswith("--require") and message.endswith("the proxy's options")
        assert "name the columns" in failure(client, "INSERT INTO swapped VALUES (2, 3)")[1]
        rows(client, "INSERT INTO swapped (n, s) VALUES (2, 'b')")
        rows(client, "INSERT INTO signed VALUES (2, 'b')")
