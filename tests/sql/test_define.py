"""CREATE TABLE, CREATE INDEX and ALTER TABLE through `execute`."""

import datetime as dt
from decimal import Decimal

import pytest

import hecache as he
from tests.support.sql_tables import contents, plain_sql, rows_of, table_names

pytestmark = pytest.mark.once

STAFF = """
    CREATE TABLE IF NOT EXISTS `staff` (
      id INT(11) UNSIGNED NOT NULL AUTO_INCREMENT,  -- a comment
      ssn CHAR(11) TOKENIZED(person) UNIQUE,
      name VARCHAR(5) CHARACTER SET utf8mb4 HIDDEN NOT NULL,
      grade VARCHAR(3) NOT NULL DEFAULT 'new',
      rate DECIMAL(3, 2) HIDDEN DEFAULT NULL,
      salary DECIMAL(6, 2) ENCRYPTED,
      PRIMARY KEY (`id`), KEY by_both (grade, ssn)
    ) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=utf8mb4;
"""
ROWS = [
    (10, "a", "Ann", "new", Decimal("0.5"), Decimal("10.13")),
    (11, "b", "Bo", "new", None, None),
]


def filled(db):
    db.execute(STAFF)
    db.execute(
        "INSERT INTO staff (ssn, name, rate, salary, grade) "
        "VALUES ('a', 'Ann', 0.5, 10.126, DEFAULT), ('b', 'Bo', NULL, NULL, 'new')"
    )
    return db


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as db:
        yield filled(db)


def indexes(db):
    return {name: (columns, unique) for name, columns, unique in db._describe("staff")[1]}


def test_every_constraint_is_kept(db):
    db.execute(STAFF)
    assert db._tables() == ["staff"]
    assert indexes(db) == {
        "PRIMARY": (["id"], True),
        "ssn": (["ssn"], True),
        "by_both": (["grade", "ssn"], False),
    }
    broken = {
        "INSERT INTO staff (id, name) VALUES (10, 'x')": "same key",
        "INSERT INTO staff (ssn, name) VALUES ('a', 'x')": "same key",
        "UPDATE staff SET ssn = 'a' WHERE id = 11": "same key",
        "INSERT INTO staff (ssn) VALUES ('c')": "'name' is NOT NULL",
        "UPDATE staff SET name = NULL": "'name' is NOT NULL",
        "UPDATE staff SET grade = NULL": "'grade' is NOT NULL",
        "UPDATE staff SET grade = NULLIF(grade, 'new')": "'grade' is NOT NULL",
        "UPDATE staff SET name = 'Annika'": "at most 5",
        "UPDATE staff SET grade = 'long'": "at most 3",
        "UPDATE staff SET grade = REPLACE(grade, 'e', 'ee')": "at most 3",
        "UPDATE staff SET id = id - 20": "UNSIGNED",
        "INSERT INTO staff (id, name) VALUES (-1, 'x')": "would change a value",
        "UPDATE staff SET rate = 10": "would change a value",
        "UPDATE staff SET rate = 0.125": "would change a value",
        "UPDATE staff SET salary = 10000": "bound",
    }
    for statement, message in broken.items():
        with pytest.raises((he.Error, ValueError), match=message):
            db.execute(statement)
    assert contents(db) == ROWS
    db.execute("DELETE FROM staff WHERE ssn = 'b'")
    db.execute("INSERT INTO staff (name, grade) VALUES ('ééééé', 'ééé')")
    assert (db._last_serial, contents(db)[-1][:4]) == (12, (12, None, "ééééé", "ééé"))


def test_adding_columns_and_indexes(db, url):
    db.execute(
        "ALTER TABLE staff ADD COLUMN born DATE HIDDEN, ADD active BOOL NOT NULL DEFAULT TRUE, "
        "ADD bonus INT ENCRYPTED, ADD dept TEXT TOKENIZED, ADD INDEX (dept)"
    )
    db.execute("UPDATE staff SET born = '1990-01-01', bonus = 5, dept = 'ops' WHERE id = 10")
    db.execute("CREATE ORDER INDEX ON staff (born, salary)")
    assert db.execute("UPDATE staff SET active = 0 WHERE born < '2000-01-01' AND salary > 10") == 1
    added = [(dt.date(1990, 1, 1), False, 5, "ops"), (None, True, None, None)]
    expected = [old + new for old, new in zip(ROWS, added, strict=True)]

    before = indexes(db), len(plain_sql(url, "SELECT * FROM staff")[0])
    failing = {
        "ADD x INT HIDDEN NOT NULL": "cannot be NOT NULL",
        "ADD x INT DEFAULT 1 UNIQUE": "same key",
        "ADD x INT, ADD INDEX (x), ADD UNIQUE (grade)": "same key",
    }
    for change, message in failing.items():
        with pytest.raises(he.Error, match=message):
            db.execute(f"ALTER TABLE staff {change}")
    assert (indexes(db), len(plain_sql(url, "SELECT * FROM staff")[0])) == before
    assert contents(db) == expected
    db.execute("DROP INDEX dept ON staff")
    assert before[0].keys() - indexes(db).keys() == {"dept"}

    # This is what a client leaves that dies before it has saved the catalog.
    plain_sql(url, "ALTER TABLE staff ADD COLUMN x BLOB")
    db.execute("ALTER TABLE staff ADD x INT DEFAULT -3")
    assert db.query("SELECT SUM(x) FROM staff").iloc[0, 0] == -6


def test_an_added_serial_column_gives_no_number_twice(url, key):
    with he.sql.connect(url, key) as db:
        db.execute("CREATE TABLE t (x INT ENCRYPTED)")
        db.execute("INSERT INTO t VALUES (10), (20)")
        db.execute("ALTER TABLE t ADD id INT AUTO_INCREMENT")
        db.execute("DELETE FROM t WHERE id = 2")
        db.execute("INSERT INTO t (x) VALUES (30)")
        assert rows_of(db.query("SELECT id, x FROM t ORDER BY id")) == [(1, 10), (3, 30)]


def test_the_types_that_pandas_and_sqlalchemy_send(url, key):
    types = {
        "BIGINT": 2**62,
        "FLOAT(53)": 0.1,
        "BOOL": True,
        "TEXT": "x" * 300,
        "DATETIME": dt.datetime(2024, 2, 29, 1, 2, 3, 4),
        "TIMESTAMP NULL": dt.datetime(2024, 1, 1),
        "DATE": dt.date(2024, 2, 29),
        "NUMERIC(10, 2)": Decimal("-1.50"),
        "BLOB": b"\0\xff",
    }
    with he.sql.connect(url, key) as db:
        for how in ("", "HIDDEN", "TOKENIZED"):
            columns = ", \n\t".join(f"c{n} {each} {how}" for n, each in enumerate(types))
            db.execute(f"\nCREATE TABLE t{how} (\n\t`index` BIGINT, \n\t{columns}\n)\n\n")
            db.execute(f"CREATE INDEX `ix_t{how}_index` ON t{how} (`index`)")
            with db.transaction():
                db.execute(f"INSERT INTO t{how} VALUES (0{', ?' * len(types)})", [*types.values()])
                db.execute(f"INSERT INTO t{how} (`index`) VALUES (1)")
            first, second = rows_of(db.query(f"SELECT * FROM t{how} ORDER BY 1"))
            assert first == (0, 2**62, Decimal("0.1"), *list(types.values())[2:])
            assert second == (1, *[None] * len(types))


def test_what_is_refused(tmp_path, key):
    columns = {
        "a INT CHECK (a > 0)": "CHECK",
        "a INT REFERENCES staff (id)": "REFERENCES",
        "a INT, FOREIGN KEY (a) REFERENCES staff (id)": "FOREIGN KEY",
        "a TEXT COLLATE utf8mb4_general_ci": "COLLATE",
        "a TIMESTAMP ON UPDATE CURRENT_TIMESTAMP": "ON UPDATE",
        "a DATETIME DEFAULT (CURRENT_DATE)": "has a time of day",
        "a INT HIDEN": "HIDEN",
        "a INT /*!80000 NOT NULL */": "comment",
        "a INT HIDDEN TOKENIZED": "only one of",
        "a TEXT ENCRYPTED": "is for numbers",
        "a INT UNSIGNED ENCRYPTED": "UNSIGNED",
        "a TEXT HIDDEN DEFAULT 'x'": "DEFAULT",
        "a INT TOKENIZED AUTO_INCREMENT": "AUTO_INCREMENT",
        "a INT HIDDEN PRIMARY KEY": "on hidden column 'a'",
        "a INT DEFAULT 'x'": "not of its type",
        "a CHAR(1) DEFAULT 'xy'": "at most 1",
        "a INT, A INT": "already has a column",
        "a INT PRIMARY KEY, b INT PRIMARY KEY": "already has an index",
        "_he_row INT": "hecache's own",
    }
    refused = {f"CREATE TABLE t ({own})": message for own, message in columns.items()} | {
        "CREATE TABLE staff (a INT)": "exists",
        "CREATE TABLE IF NOT EXISTS staff (grade TEXT HIDDEN)": "is clear, not hidden",
        "ALTER TABLE staff ADD IF NOT EXISTS ssn TEXT HIDDEN": "not hidden",
        "CREATE TABLE t AS SELECT * FROM staff": "AS in",
        "CREATE VIEW v AS SELECT 1": "CREATE VIEW",
        "CREATE INDEX i ON staff (salary)": "on encrypted column 'salary'",
        "CREATE ORDER INDEX ON staff (name)": "dates and timestamps",
        "CREATE ORDER INDEX ON staff (id)": "is clear",
        "ALTER TABLE nowhere ADD a INT": "no table",
        "DROP INDEX i": "no index",
    }
    with he.sql.connect(url := f"sqlite:///{tmp_path}/t.db", key) as db:
        filled(db)
        for statement, message in refused.items():
            with pytest.raises((TypeError, ValueError, he.Error), match=message):
                db.execute(statement)
        assert contents(db) == ROWS
    with he.sql.connect(url, key.public) as db, pytest.raises(TypeError, match="is signed"):
        db.execute("ALTER TABLE staff ADD a INT")
    with he.sql.connect(url, key, order_index={}) as db, pytest.raises(he.Error, match="to allow"):
        db.execute("CREATE ORDER INDEX ON staff (salary)")
    assert table_names(url) == {"staff", "_he_blocks_staff", "_he_catalog_staff"}


def test_integers_go_into_clear_columns_that_hold_them(url, key):
    with he.sql.connect(url, key) as db:
        db.execute("CREATE TABLE t (short DECIMAL(4, 2) DEFAULT 1, long_ DECIMAL(30, 0))")
        db.execute(f"INSERT INTO t (long_) VALUES (2), ({10**25})")
        assert db.execute("UPDATE t SET short = 99 WHERE long_ = 2") == 1
        with pytest.raises(ValueError, match="would change a value"):
            db.execute("INSERT INTO t (short) VALUES (100)")
        assert db.query("SELECT * FROM t ORDER BY 1").to_numpy().tolist() == [[1, 10**25], [99, 2]]
