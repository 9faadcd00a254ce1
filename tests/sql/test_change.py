import datetime as dt
import math
import statistics
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import hecache as he
from tests.support.sql_tables import contents, plain_sql, rows_of, staff

MONEY = ["salary", "bonus"]
# Every kind of connection can run these, and each set adds to the one before.
KEYLESS = [
    "UPDATE staff SET salary = salary + 100 WHERE dept = 'ops'",
    "UPDATE staff SET salary = salary * 1.1 WHERE age > 30",
    "UPDATE staff SET salary = salary + bonus WHERE id <> 2",
    "UPDATE staff SET salary = NULL WHERE id = 4",
    "UPDATE staff SET bonus = -bonus * age - 0.5, dept = 'x' WHERE dept = 'hr'",
    "UPDATE staff SET salary = salary + 1 WHERE id > 99",
    "UPDATE staff SET age = age + 1, dept = UPPER(dept) WHERE salary IS NULL",
    "DELETE FROM staff WHERE bonus IS NULL",
    "INSERT INTO staff (id, dept) VALUES (20, LOWER('NEW'))",
]
PUBLIC = [
    "UPDATE staff SET salary = 5000 WHERE id IN (1, 4)",
    "INSERT INTO staff VALUES (9, 'ops', 33, 123.456, -7), (10, NULL, NULL, NULL, 2 * 4)",
    "UPDATE staff SET salary = COALESCE(salary, 0) + bonus / 4.0 + age",
    "UPDATE staff SET salary = CASE WHEN age > 40 THEN 77 ELSE salary - 3 END",
    "UPDATE staff SET bonus = age * 10 WHERE id < 4",
]
SECRET = [
    "UPDATE staff SET salary = salary + 9000, age = 0 WHERE salary < 1000",
    "DELETE FROM staff WHERE bonus BETWEEN 250 AND 260",
    "UPDATE staff SET bonus = salary WHERE id > 5",
]


def agree(got, expected):
    """The clear table computes in floats."""
    assert len(got) == len(expected)
    for ours, theirs in zip(got, expected, strict=True):
        assert ours[:3] == theirs[:3]
        assert list(ours[3:]) == [x and pytest.approx(x, rel=1e-12) for x in theirs[3:]]


@pytest.mark.parametrize("holds", ["secret", "public", "nothing"])
def test_statements_do_what_they_do_to_a_clear_table(url, key, holds):
    own = {"secret": key, "public": key.public, "nothing": None}[holds]
    statements = KEYLESS + (PUBLIC if own else []) + (SECRET if own is key else [])
    extras = {"variance": True, "order_index": MONEY} if own is key else {}
    with he.sql.connect(url, key) as owner, he.sql.connect(url, own) as db:
        owner.write("staff", staff(), encrypt=MONEY, **extras)
        owner.write("twin", staff().astype({"bonus": float}), encrypt=[])
        plain_sql(url, "CREATE TABLE clear AS SELECT id, dept, age, salary, bonus FROM twin")
        for statement in statements:
            db.execute(statement)
            twin = statement.replace("staff", "clear")
            expected = plain_sql(url, twin, "SELECT * FROM clear ORDER BY id")
            agree(got := contents(owner), expected)
            if extras:
                above = [Fraction(row[4]) for row in got if row[4] is not None and row[4] > 0.25]
                found = db.query("SELECT VAR_POP(bonus) FROM staff WHERE bonus > 0.25", exact=True)
                assert found.iloc[0, 0] == statistics.pvariance(above), statement
        owner.vacuum("staff")
        assert contents(owner) == got


@pytest.fixture
def path(tmp_path):
    return f"sqlite:///{tmp_path}/t.db"


@pytest.fixture
def db(path, key):
    with he.sql.connect(path, key) as database:
        database.write("staff", staff(), encrypt=MONEY)
        yield database


def test_parameters_counts_and_exactness(db, key):
    assert db.execute("UPDATE staff SET salary = salary * ? WHERE dept = ?", [1.1, "ops"]) == 3
    assert db.execute("UPDATE staff SET bonus = bonus / :n WHERE id = :n", {"n": 7 - 4}) == 1
    assert db.execute("UPDATE staff AS s SET bonus = s.bonus / 7 WHERE id = 1") == 1
    assert db.execute("UPDATE staff SET salary = ? WHERE id = 2", [key.encrypt(0.1)]) == 1
    assert db.execute("DELETE FROM staff WHERE id > ?", [2]) == 6
    new = [key.encrypt(3), 0.1 + 0.2]
    assert db.execute("INSERT INTO staff (id, salary) VALUES (3, ?), (4, ?)", new) == 2
    assert [row[3:] for row in contents(db)[:3]] == [
        (Fraction("5500.275"), Fraction(100, 7)),
        (Fraction("0.1"), None),
        (3, None),
    ]
    assert db.query("SELECT salary FROM staff WHERE id = 4").salary[0] == 0.1 + 0.2


def test_a_parameter_past_a_float(db):
    with pytest.raises(he.CapacityError, match="too large for SQLite"):
        db.execute("DELETE FROM staff WHERE id < ?", [10**400])


def test_constants_take_the_type_of_their_column(url, key):
    with he.sql.connect(url, key) as db:
        frame = pd.DataFrame({"id": [1], "real": 0.5, "price": Decimal("0.25"), "flag": True})
        db.write("staff", frame, encrypt=[])
        db.execute("INSERT INTO staff VALUES (2.0, 1e300, ?, 0), (3, 7, 2, TRUE)", [0.07])
        db.execute("UPDATE staff SET `real` = 1e-300 WHERE id = 1")
        assert contents(db) == [
            (1, Fraction("1e-300"), 0.25, True),
            (2, 10**300, Fraction("0.07"), False),
            (3, 7, 2, True),
        ]


@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        (pd.Series([True]), "1 - x", pd.Series([False])),
        (pd.Series([100], dtype="int8"), "x * 100", pd.Series([10_000])),
        (pd.Series([7]), "x / 2", pd.Series([3.5])),
        (pd.Series([7]), "x / 0", pd.Series([float("nan")])),
        (pd.Series([2**64 - 1]), "x - 1", pd.Series([2**64 - 2])),
        (pd.Series([1 / 3, 1e-9 / 7]), "x * 2", pd.Series([2 / 3, 2e-9 / 7])),
        (pd.Series([Decimal("1.10")]), "x * 1.1", pd.Series([Decimal("1.21")])),
        (pd.Series([Decimal(1)]), "x / 3", pd.Series([1 / 3])),
        (pd.Series([0.1], dtype="float32"), "x * 3", pd.Series([0.3], dtype="float32")),
        (pd.Series([1], dtype="float32"), "x + 16777216", pd.Series([16777217.0])),
        (pd.Series([100], dtype="float16"), "x * 1000", pd.Series([100_000.0])),
    ],
)
def test_a_type_widens_only_when_it_must(key, old, value, new):
    with he.sql.connect("sqlite://", key) as db:
        db.write("t", old.to_frame("x"), encrypt="x", variance=True, order_index="x")
        db.execute(f"UPDATE t SET x = {value}")
        db.vacuum()
        pd.testing.assert_frame_equal(
            db.query("SELECT x FROM t"), new.to_frame("x"), check_exact=True
        )


def test_dates_are_stored_one_way(url, key):
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"at": pd.to_datetime(["2020-01-01"]), "x": 1}), encrypt="x")
        db.execute("INSERT INTO t VALUES (?, 2), ('2020-01-01 00:00:00', 4)", [dt.date(2020, 1, 1)])
        db.execute("UPDATE t SET at = '2020-01-01T00:00:00' WHERE x IS NOT NULL")
        assert db.execute("DELETE FROM t WHERE at = ?", [dt.datetime(2020, 1, 1)]) == 3


@pytest.mark.parametrize("public", [False, True])
def test_updates_across_batches_and_shared_slots(path, key, monkeypatch, public):
    monkeypatch.setattr("hecache.sql._change.update._BATCH_ROWS", 1)
    values = pd.Series(range(4500)).repeat(2).reset_index(drop=True)
    hidden = pd.Series(range(4500)).he.encrypt(key).iloc[values].reset_index(drop=True)
    with he.sql.connect(path, key) as owner, he.sql.connect(path, key.public) as writer:
        owner.write("t", pd.DataFrame({"id": range(9000), "x": hidden}))
        for _ in range(2):
            (writer if public else owner).execute("UPDATE t SET x = x + id WHERE id % 7 > 0")
        ids = values.index.to_series()
        expected = values + 2 * ids.where(ids % 7 > 0, 0)
        assert owner.query("SELECT x FROM t ORDER BY id").x.tolist() == expected.tolist()


def test_repeated_updates_without_the_secret_key_do_not_pile_up(db, path, key):
    size = "SELECT SUM(LENGTH(data)) FROM _he_blocks_staff"
    with he.sql.connect(path, key.public) as writer:
        sizes = []
        for _ in range(6):
            writer.execute("UPDATE staff SET bonus = bonus + 1")
            sizes.append(plain_sql(path, size)[0][0])
    assert sizes[-1] < 1.1 * sizes[0]
    assert contents(db)[0][4] == 106


def test_squares_scale_without_a_key(path, key):
    with he.sql.connect(path, key) as owner, he.sql.connect(path) as server:
        owner.write("t", pd.DataFrame({"id": [1, 2], "x": [10, 40]}), encrypt="x", variance=True)
        server.execute("UPDATE t SET x = x * 1.5 WHERE id = 2")
        assert owner.query("SELECT VAR_POP(x) FROM t").iloc[0, 0] == 625


def test_squares_stay_with_their_rows_when_blocks_have_addends(path, key):
    parts = [pd.Series(x).he.encrypt(key, variance=True) for x in ([1, 20, 300], [4000, 50000])]
    frame = pd.DataFrame({"id": range(5), "x": pd.concat(parts, ignore_index=True) + 1})
    with he.sql.connect(path) as server, he.sql.connect(path, key.public) as writer:
        server.write("t", frame)
        server.execute("UPDATE t SET x = x * 2 WHERE id < 3")
        writer.execute("UPDATE t SET x = x * 2")
    with he.sql.connect(path, key) as owner:
        found = owner.query("SELECT VAR_POP(x) FROM t WHERE id < 2").iloc[0, 0]
    assert found == statistics.pvariance([8, 84])


def test_a_clear_value_reads_the_row_as_it_was(db):
    db.execute("UPDATE staff SET salary = NULL, age = CASE WHEN salary IS NULL THEN 1 ELSE 0 END")
    assert [row[2] for row in contents(db)] == staff().salary.isna().astype(int).tolist()


def test_adding_zero_gives_new_ciphertexts(db, path, key):
    blocks = "SELECT data FROM _he_blocks_staff WHERE position = 4"
    with he.sql.connect(path, key.public) as writer:
        writer.execute("UPDATE staff SET bonus = bonus + 0")
        before = plain_sql(path, blocks)
        writer.execute("UPDATE staff SET bonus = bonus + 0")
    assert set(plain_sql(path, blocks)).isdisjoint(before)
    assert contents(db) == rows_of(staff())


def test_later_rows_do_not_narrow_a_widened_type(path, key):
    frame = pd.DataFrame({"id": [0, 1], "x": pd.Series([1, 2**70], dtype=object)})
    with he.sql.connect(path, key) as owner, he.sql.connect(path, key.public) as writer:
        owner.write("t", frame, encrypt="x")
        writer.execute("UPDATE t SET x = CASE WHEN id = 1 THEN 0.5 ELSE x / 3 END")
        assert owner.query("SELECT x FROM t ORDER BY id").x.tolist() == [1 / 3, 0.5]


def test_vacuum_takes_values_that_no_one_scale_holds(db):
    for number, value in enumerate([5e-324, 1e308], 9):
        db.execute("INSERT INTO staff (id, salary) VALUES (?, ?)", [number, value])
    before = contents(db)
    db.vacuum()
    assert contents(db) == before


@pytest.mark.parametrize("factor", [None, "1", "1.1", "1/7"])
def test_a_new_scale_does_not_show_the_exponent_of_a_float(path, key, factor):
    values = [math.ldexp(2**52 + 1, -bit) for bit in range(42, 48)]
    scales = set()
    with he.sql.connect(path, key) as db:
        for value in values:
            db.write("t", pd.DataFrame({"x": [value]}), encrypt="x", if_exists="replace")
            if factor:
                db.execute(f"UPDATE t SET x = x * {factor}")
            db.vacuum()
            ((blob,),) = plain_sql(path, "SELECT data FROM _he_blocks_t")
            number = he.sql.from_blob(blob)
            assert key.decrypt(number, exact=True) == Fraction(value) * Fraction(factor or 1)
            scales.add(pd.Series([number]).he.info()["scale"])
    assert len(scales) == 1


def test_an_order_index_follows_a_widened_type(path, key):
    with he.sql.connect(path, key) as db:
        single = pd.DataFrame({"x": pd.Series([0.1, 1 / 3], dtype="float32")})
        db.write("t", single, encrypt="x", order_index="x")
        db.write("t", pd.DataFrame({"x": [0.7]}), if_exists="append")
        for value in db.query("SELECT x FROM t").x:
            assert db.execute("DELETE FROM t WHERE x = ?", [value]) == 1


@pytest.mark.parametrize(
    ("public", "options", "statement", "message"),
    [
        (False, {}, "UPDATE t SET salary = 5000", "needs a key"),
        (False, {}, "UPDATE t SET salary = salary * 0 + 5000", "needs a key"),
        (False, {}, "UPDATE t SET salary = COALESCE(salary, 1)", "needs a key"),
        (False, {}, "INSERT INTO t (salary) VALUES (5000)", "needs a key"),
        (True, {"variance": True}, "UPDATE t SET salary = salary + 1", "secret key.*squares"),
        (True, {"decimals": 2}, "UPDATE t SET salary = salary * 1.1", "secret key.*round"),
        (True, {"order_index": "salary"}, "UPDATE t SET salary = salary * 2", "secret key.*order"),
        (True, {"order_index": "salary"}, "INSERT INTO t (salary) VALUES (1)", "order.*secret key"),
    ],
)
def test_what_a_key_does_not_allow(path, key, public, options, statement, message):
    with he.sql.connect(path, key) as owner:
        owner.write("t", staff(), encrypt=MONEY, **options)
        with he.sql.connect(path, key.public if public else None) as db:
            with pytest.raises(TypeError, match=message):
                db.execute(statement)
            with pytest.raises(TypeError, match="secret key"):
                db.vacuum()
        assert contents(owner, "t") == rows_of(staff())


def test_refusals_name_the_cause_and_change_nothing(db, path):
    plain_sql(path, "CREATE TABLE other (x INTEGER)")
    refused = {
        "UPDATE staff SET age = salary": "would show the database",
        "UPDATE staff SET age = 1 + bonus * 2": "would show the database",
        "UPDATE staff SET salary = salary * bonus": "product of two",
        "UPDATE staff SET salary = ABS(salary)": "ABS",
        "UPDATE staff SET salary = 60000 / 12": "would see it",
        "UPDATE staff SET salary = salary + ROUND(age * 1.5)": "would see it",
        "UPDATE staff SET salary = 'high'": "expected a number",
        "UPDATE staff SET salary = SUM(salary)": "aggregate",
        "UPDATE staff SET salary = (SELECT 1)": "subquery",
        "UPDATE staff SET salary = 1, SALARY = 2": "twice",
        "UPDATE staff SET salary = 1 WHERE salary > 5": "order index",
        "UPDATE staff SET salary = 1 LIMIT 1": "LIMIT",
        "UPDATE staff SET age = 1 FROM other": "FROM",
        "UPDATE staff SET age = 'old'": "stores int",
        "UPDATE staff SET _he_slot_3 = 0": "hecache's own",
        "UPDATE other SET x = 1": "did not write",
        "DELETE FROM _he_blocks_staff": "hecache's own",
        "DELETE FROM staff RETURNING id": "RETURNING",
        "DELETE FROM staff; DELETE FROM staff": "more than one",
        "DELETE FROM nowhere": "no table 'nowhere'",
        "INSERT INTO staff SELECT * FROM staff": "without VALUES",
        "INSERT INTO staff (id) VALUES (1, 2)": "2 values",
        "INSERT INTO staff (id, id) VALUES (1, 2)": "once",
        "INSERT INTO staff (salary) VALUES ('1')": "holds numbers",
        "INSERT INTO staff (salary) VALUES (ABS(-1))": "parameter",
        "INSERT INTO staff (id) VALUES (1) ON CONFLICT DO NOTHING": "CONFLICT",
        "INSERT OR REPLACE INTO staff (id) VALUES (1)": "not supported",
        "ALTER TABLE staff DROP age": "ALTER",
        "DROP VIEW staff": "DROP VIEW",
        "COMMIT": "db.transaction",
        "SELECT 1": "use query",
    }
    for statement, message in refused.items():
        with pytest.raises((TypeError, ValueError), match=message):
            db.execute(statement)
    assert contents(db) == rows_of(staff())


def test_mysql_reads_no_column_that_it_has_just_set(server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("staff", staff(), encrypt=MONEY)
        with pytest.raises(ValueError, match="after setting it"):
            db.execute("UPDATE staff SET age = 1, salary = salary + age")


def odd_names_and_values_stay_text(url, key):
    odd = "a'b\"c`d %s %(x)s ? :n \\"
    texts = [odd, "'); DROP TABLE t; --", "\\'", "%", "?", "\\0\n"]
    table, clear, hidden = odd + "t", odd + "c", odd + "h"
    t, c, h = ("`" + name.replace("`", "``") + "`" for name in (table, clear, hidden))
    with he.sql.connect(url, key) as db:
        db.write(table, pd.DataFrame({clear: texts, hidden: 1}), encrypt=hidden, order_index=hidden)
        for text in texts:
            db.execute(f"INSERT INTO {t} ({c}, {h}) VALUES (?, ?)", [text, 2])
            change = f"UPDATE {t} SET {h} = {h} + 1, {c} = :new WHERE {c} = :old"
            assert db.execute(change, {"old": text, "new": text + "\\"}) == 2
        db.vacuum()
        found = rows_of(db.query(f"SELECT {c}, {h} FROM {t}"))
        assert sorted(found) == sorted((text + "\\", n) for text in texts for n in (2, 3))
        db.execute(f"DROP TABLE {t}")


def test_quotes_on_sqlite(path, key):
    odd_names_and_values_stay_text(path, key)


@pytest.mark.parametrize("mode", ["", "ANSI,NO_BACKSLASH_ESCAPES"])
def test_quotes_in_any_sql_mode(server, server_url, key, mode):
    server.run("SET GLOBAL sql_mode = %s", [mode])
    try:
        odd_names_and_values_stay_text(server_url, key)
    finally:
        server.run("SET GLOBAL sql_mode = DEFAULT")
