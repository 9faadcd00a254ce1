import datetime as dt
import pickle
import shutil
from decimal import Decimal
from fractions import Fraction

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from hecache import _core
from hecache.sql._storage import write as _write
from tests.support import paths
from tests.support.sql_tables import contents, plain_sql, rows_of, staff, table_names

FROZEN = paths.FROZEN / "v1"
MONEY = ["salary", "bonus"]
OWN = {"staff", "_he_blocks_staff", "_he_catalog_staff"}


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as database:
        yield database


@pytest.fixture
def memory(key):
    with he.sql.connect("sqlite://", key) as database:
        yield database


def test_clear_dtypes_come_back(db):
    stamps = pd.to_datetime(["2024-02-29", None, "1969-12-31 23:59:59.000001"], format="ISO8601")
    prices = [Decimal("19.90"), None, Decimal("-0.07")]
    frame = pd.DataFrame(
        {
            "id": np.array([1, 2, 3], np.int8),
            "big": [-(2**63), 0, 2**63 - 1],
            "unsigned": np.array([0, 1, 2**63 - 1], np.uint64),
            "masked": pd.array([2**62 + 1, None, -1], dtype="Int64"),
            "real": [0.1 + 0.2, np.nan, -1.5e300],
            "single": np.array([0.1, 2, np.nan], np.float32),
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], dtype="boolean"),
            "text": ["a ", None, "é😀\0"],
            "long": ["x" * 70_000, "", None],
            "grade": pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], ordered=True),
            "rate": pd.Categorical([Decimal("1.5"), None, Decimal("2.5")]),
            "raw": [b"\0'\\\xff", None, b""],
            "day": [dt.date(1998, 9, 2), None, dt.date(1, 1, 1)],
            "stamp": stamps,
            "arrow_stamp": stamps.astype("datetime64[us]")
            .to_series(range(3))
            .astype("timestamp[us][pyarrow]"),
            "zoned": stamps.tz_localize("Asia/Tokyo"),
            "offset": stamps.tz_localize(dt.timezone(dt.timedelta(hours=5.5))),
            "price": prices,
            "tiny": [Decimal("1e-20"), Decimal("0e-20"), None],
            "arrow_price": pd.array(prices, dtype=pd.ArrowDtype(pa.decimal128(15, 2))),
            "arrow_day": pd.array([dt.date(2000, 1, 1), None, None], dtype="date32[pyarrow]"),
            "arrow_text": pd.array(["a", None, ""], dtype=pd.ArrowDtype(pa.string())),
            "arrow_int": pd.array([1, None, 3], dtype="int32[pyarrow]"),
            "nothing": [None, None, None],
            "secret": prices,
        }
    )
    db.write("t", frame, encrypt="secret")
    pd.testing.assert_frame_equal(db.query("SELECT * FROM t ORDER BY id"), frame, check_exact=True)


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ([1, "a"], TypeError),
        ([[1], [2]], TypeError),
        (["a", b"b"], TypeError),
        ([dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5)], TypeError),
        ([dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc)], TypeError),
        (pd.Series([pd.Timestamp(1)], dtype=object), TypeError),
        (pd.Categorical([1.5, 2.5], [2.5, 1.5], ordered=True), TypeError),
        (np.array(["12000-01-01"], "M8[s]"), ValueError),
        (pd.to_timedelta([1, 2]), TypeError),
        (pd.to_datetime([0, 1], unit="ns"), ValueError),
        ([Decimal("1234567890.123456789"), None], he.CapacityError),
        (np.array([0, 2**63], np.uint64), he.CapacityError),
    ],
)
def test_a_clear_value_is_never_changed(memory, values, error):
    with pytest.raises(error, match="column 'c'"):
        memory.write("t", pd.DataFrame({"c": values}), encrypt=[])
    assert memory._backend.table_names() == []


@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_a_timestamp_keeps_its_zone(memory, dtype):
    stamp = pd.Timestamp("2020-01-01 01:00", tz=dateutil.tz.tzoffset(None, 3600))
    memory.write("t", pd.DataFrame({"c": pd.Series([stamp], dtype=dtype)}), encrypt=[])
    with pytest.raises(ValueError, match="time zone"):
        memory.write("t", pd.DataFrame({"c": [stamp.tz_localize(None)]}), if_exists="append")
    assert [each.isoformat() for each in memory.query("SELECT c FROM t").c] == [stamp.isoformat()]


def test_every_scheme(exact_key, encrypting_key, tmp_path):
    url = f"sqlite:///{tmp_path}/t.db"
    with he.sql.connect(url, encrypting_key) as writer, he.sql.connect(url, exact_key) as owner:
        writer.write("staff", staff(), encrypt=MONEY, variance=["bonus"])
        pd.testing.assert_frame_equal(owner.query("SELECT * FROM staff ORDER BY id"), staff())
        writer.execute("UPDATE staff SET salary = salary * 2 + bonus + 0.5 WHERE id = 1")
        writer.execute("DELETE FROM staff WHERE id > 2")
        owner.vacuum()
        assert [row[3] for row in contents(owner)] == [10101, Fraction("6100.5")]


def test_fail_append_replace_and_drop(db, url):
    db.write("staff", staff(), encrypt=MONEY)
    with pytest.raises(ValueError, match="if_exists='replace'"):
        db.write("staff", staff(), encrypt=MONEY)
    more = pd.DataFrame({"BONUS": [0.125], "id": [9], "dept": ["d" * 300], "salary": [2**70]})
    db.write("staff", more, if_exists="append")
    assert contents(db) == [*rows_of(staff()), (9, "d" * 300, None, 2**70, Fraction(1, 8))]
    db.write("staff", staff()[["id", "age"]][:0], encrypt="age", if_exists="replace")
    assert list(db.query("SELECT * FROM staff").columns) == ["id", "age"]
    assert table_names(url) == OWN
    db.execute("DROP TABLE staff")
    db.execute("DROP TABLE IF EXISTS staff")
    assert table_names(url) == set()
    with pytest.raises(ValueError, match="no table 'staff'"):
        db.execute("DROP TABLE staff")


@pytest.mark.parametrize("if_exists", ["append", "replace"])
def test_a_write_that_fails_late_changes_nothing(db, url, if_exists, monkeypatch):
    monkeypatch.setattr(_write, "_BATCH_ROWS", 1)
    frame = pd.DataFrame({"id": range(5000), "at": np.zeros(5000, "M8[ns]"), "x": 1})
    db.write("staff", frame[:2], encrypt="x")
    before = contents(db)
    frame.loc[4999, "at"] += pd.Timedelta(1, "ns")
    with pytest.raises(ValueError, match="column 'at'"):
        db.write("staff", frame, encrypt="x", if_exists=if_exists)
    assert contents(db) == before
    assert table_names(url) == OWN
    assert plain_sql(url, "SELECT COUNT(*) FROM _he_blocks_staff") == [(1,)]


def test_a_statement_may_bring_longer_text(db):
    db.write("staff", staff(), encrypt=MONEY)
    db.execute("UPDATE staff SET salary = salary + 1, dept = ? WHERE id = 1", ["d" * 300])
    assert contents(db)[0][:4] == (1, "d" * 300, 25, 5001.25)


@pytest.mark.parametrize("statement", ["INSERT INTO t VALUES (?)", "UPDATE t SET s = ?"])
def test_trailing_spaces_are_not_cut_off(db, statement):
    db.write("t", pd.DataFrame({"s": ["a"]}), encrypt=[])
    db.execute(statement, [text := "b" + " " * 300])
    assert text in db.query("SELECT s FROM t").s.tolist()


def test_names_that_mysql_would_change(server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("?", staff(), encrypt=MONEY)
        for name, message in {"😀": "FFFF", "t ": "space"}.items():
            with pytest.raises(ValueError, match=message):
                db.write(name, staff()[:1], encrypt=MONEY, if_exists="replace")
        assert contents(db, "`?`") == rows_of(staff())


def test_a_renamed_table_keeps_its_blocks(db, url):
    db.write("staff", staff(), encrypt=MONEY, order_index="bonus")
    plain_sql(url, "ALTER TABLE staff RENAME TO old")
    with pytest.raises(he.Error, match="rename all three"), db.transaction():
        db.write("staff", staff()[:1], encrypt=MONEY)
    plain_sql(url, *(f"ALTER TABLE {n} RENAME TO {n[:-5]}old" for n in OWN - {"staff"}))
    db.write("staff", staff()[:1], encrypt=MONEY, order_index="bonus")
    with pytest.warns(UserWarning, match="if you renamed or copied it"):
        assert contents(db, "old") == rows_of(staff())


def test_variance_takes_any_list_of_names(memory):
    memory.write("staff", staff(), encrypt=MONEY, variance=iter(["bonus"]))
    sql = "SELECT DISTINCT position FROM _he_blocks_staff WHERE squares IS NOT NULL"
    assert memory._backend.run(sql) == [(4,)]


@pytest.mark.parametrize("public", [False, True])
def test_rows_that_were_set_in_the_clear_are_encrypted(key, tmp_path, public):
    url = f"sqlite:///{tmp_path}/t.db"
    frame = staff().he.encrypt(key, columns=MONEY, variance=True)
    frame.loc[0, "salary"] = 5555.5
    frame["bonus"] = frame.bonus.fillna(777)
    with he.sql.connect(url) as server, pytest.raises(TypeError, match=r"assigned.*needs a key"):
        server.write("staff", frame)
    with he.sql.connect(url, key.public if public else key) as db:
        db.write("staff", frame)
    blobs = [b for row in plain_sql(url, "SELECT data, squares FROM _he_blocks_staff") for b in row]
    assert {offset for _, _, _, offset, _ in _core.read_blobs(blobs)[0]} == {0}
    expected = staff().fillna({"bonus": 777})
    expected.loc[0, "salary"] = 5555.5
    with he.sql.connect(url, key) as owner:
        assert contents(owner) == rows_of(expected)
        spread = owner.query("SELECT VAR_SAMP(bonus) FROM staff").iloc[0, 0]
    assert spread == pytest.approx(expected.bonus.var())


def test_a_column_of_only_filled_rows(key):
    frame = pd.DataFrame({"x": [1, None, None]}).he.encrypt(key)[1:].fillna(7)
    with he.sql.connect("sqlite://", key.public) as db:
        db.write("t", frame)
        assert db.query("SELECT x FROM t").x.he.decrypt(key).tolist() == [7, 7]


def test_statements_stay_within_the_packet_limit(server, server_url, key):
    ((usual,),) = server.run("SELECT @@GLOBAL.max_allowed_packet")
    server.run(f"SET GLOBAL max_allowed_packet = {2**18}")
    try:
        db = he.sql.connect(server_url, key)
    finally:
        server.run(f"SET GLOBAL max_allowed_packet = {usual}")
    with db:
        db.write("t", pd.DataFrame({"x": range(20_000), "note": "é" * 20}), encrypt="x")
        with pytest.raises(he.CapacityError, match="max_allowed_packet"):
            db.execute("INSERT INTO t VALUES (1, ?)", ["x" * 2**18])
        assert db.query("SELECT SUM(x) FROM t").iloc[0, 0] == sum(range(20_000))


def test_encrypted_columns_need_no_key(url, db, key, tmp_path):
    def computed(frame):
        frame = pd.concat([frame, frame[::-2]], ignore_index=True)
        return frame.assign(id=range(len(frame)), salary=frame.salary * 2 + 1)

    with he.sql.connect(url) as server:
        server.write("staff", computed(staff().he.encrypt(key, columns=MONEY, variance=True)))
        assert str(server.query("SELECT salary FROM staff").salary.dtype).startswith("encrypted")
        with pytest.raises(TypeError, match="needs a key"):
            server.write("other", staff(), encrypt=MONEY)
    assert not (tmp_path / "config").exists()
    expected = computed(staff())
    assert contents(db) == rows_of(expected)
    assert db.query("SELECT VAR_SAMP(salary) FROM staff").iloc[0, 0] == pytest.approx(
        expected.salary.var()
    )


def test_the_owner_adds_what_ciphertexts_lack(memory, key):
    frame = staff().he.encrypt(key, columns=MONEY)
    memory.write("staff", frame, order_index="bonus", variance=["bonus"], decimals={"salary": 0})
    found = memory.query("SELECT SUM(salary), VAR_POP(bonus) FROM staff WHERE bonus >= 700")
    assert found.iloc[0].tolist() == [13300, 2500]


def test_settings_hold_for_later_changes(memory):
    memory.write("staff", staff(), encrypt=MONEY, decimals=1, bound={"salary": 9000})
    memory.execute("UPDATE staff SET salary = salary / 3 WHERE id = 2")
    memory.execute("INSERT INTO staff (id, salary) VALUES (9, 0.25)")
    salaries = memory.query("SELECT salary FROM staff WHERE id IN (1, 2, 9) ORDER BY id").salary
    assert salaries.tolist() == [5000.2, 2033.5, 0.2]
    with pytest.raises(he.CapacityError, match="past bound"):
        memory.execute("UPDATE staff SET salary = salary * 2")
    with pytest.raises(he.CapacityError, match="past bound"):
        memory.write("staff", pd.DataFrame({"salary": [9001]}), if_exists="append")


@pytest.mark.parametrize(
    ("name", "change", "options", "error", "message"),
    [
        ("t", None, {}, TypeError, "say which columns"),
        ("t", None, {"encrypt": ["pay"]}, KeyError, "'pay'"),
        ("t", None, {"encrypt": True}, TypeError, "list of column names"),
        ("t", None, {"encrypt": ["dept"]}, TypeError, "column 'dept'"),
        ("t", None, {"encrypt": MONEY, "order_index": ["age"]}, KeyError, "order_index"),
        ("t", None, {"encrypt": MONEY, "decimals": {"age": 2}}, KeyError, "decimals"),
        ("t", None, {"encrypt": MONEY, "if_exists": "merge"}, ValueError, "if_exists"),
        ("t" * 53, None, {"encrypt": MONEY}, ValueError, "52 characters"),
        ("_he_t", None, {"encrypt": MONEY}, ValueError, "hecache's own"),
        ("t", lambda f: f.set_index("id"), {"encrypt": MONEY}, ValueError, "reset_index"),
        ("t", lambda f: f.assign(ID=1), {"encrypt": MONEY}, ValueError, "more than case"),
        ("t", lambda f: f.salary, {"encrypt": MONEY}, TypeError, "DataFrame"),
        ("staff", None, {"encrypt": ["age"]}, ValueError, "cannot encrypt"),
        ("staff", None, {"variance": True}, ValueError, "another variance="),
        ("staff", lambda f: f.assign(extra=1), {}, ValueError, "no column 'extra'"),
        ("staff", lambda f: f.assign(age=0.5), {}, ValueError, "column 'age'"),
    ],
)
def test_refused_writes(memory, name, change, options, error, message):
    memory.write("staff", staff(), encrypt=MONEY)
    with pytest.raises(error, match=message):
        memory.write(name, (change or pd.DataFrame)(staff()), **{"if_exists": "append", **options})
    assert set(memory._backend.table_names()) == OWN
    assert contents(memory) == rows_of(staff())


def test_another_key_changes_nothing(key, tmp_path):
    url, other = f"sqlite:///{tmp_path}/t.db", he.keygen()
    with he.sql.connect(url, key) as db, he.sql.connect(url, other) as stranger:
        db.write("staff", staff(), encrypt=MONEY)
        for action in (
            lambda: stranger.write("staff", staff(), if_exists="append"),
            lambda: db.write("staff", staff().he.encrypt(other, columns=MONEY), if_exists="append"),
            lambda: db.execute("UPDATE staff SET salary = ?", [other.encrypt(1)]),
            lambda: stranger.execute("UPDATE staff SET salary = salary + 1"),
            lambda: stranger.execute("INSERT INTO staff (salary) VALUES (1)"),
            lambda: stranger.vacuum("staff"),
        ):
            with pytest.raises(he.WrongKeyError):
                action()
        assert contents(db) == rows_of(staff())


def test_an_encryptor_spends_its_pool(key):
    with he.Encryptor(key, he.caches.ZeroPool(capacity=4, refill=False)).fill() as encryptor:
        with he.sql.connect("sqlite://", encryptor) as db:
            db.write("staff", staff(), encrypt=MONEY)
            assert contents(db) == rows_of(staff())
        assert encryptor.stats.hits == 2


def test_bad_connections(key, tmp_path):
    with pytest.raises(TypeError, match="expected a key"):
        he.sql.connect("sqlite://", "owner.key")
    (tmp_path / "notes").write_text("not a database" * 100)
    with pytest.raises(he.CorruptDataError, match="notes"):
        he.sql.connect(f"sqlite:///{tmp_path}/notes")
    with he.sql.connect("sqlite://", key) as db, pytest.raises(TypeError, match="connect again"):
        pickle.dumps(db)
    with pytest.raises(ValueError, match="closed"):
        db.query("SELECT 1")


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        ("UPDATE _he_catalog_staff SET format = 4", he.Error, "upgrade hecache"),
        ("UPDATE _he_catalog_staff SET definition = '[{}]'", he.CorruptDataError, "malformed"),
        ("DELETE FROM _he_blocks_staff", he.CorruptDataError, "missing"),
        ("DROP TABLE _he_catalog_staff", he.Error, "three tables"),
    ],
)
def test_damaged_tables(key, tmp_path, monkeypatch, damage, error, message):
    monkeypatch.setattr("hecache.sql._storage.backend._ATTEMPTS", 2)
    url = f"sqlite:///{tmp_path}/t.db"
    with he.sql.connect(url, key) as db:
        db.write("staff", staff(), encrypt=MONEY)
        plain_sql(url, damage)
        with pytest.raises(error, match=message):
            db.vacuum("staff")
        db.execute("DROP TABLE staff")
    assert table_names(url) == set()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_frozen_table_stays_readable_and_writable(tmp_path, version):
    shutil.copy(paths.FROZEN / version / "tables.sqlite", tmp_path / "t.db")
    with he.sql.connect(f"sqlite:///{tmp_path}/t.db", he.load_key(FROZEN / "secret.key")) as db:
        noon = pd.Timestamp("2024-02-29 12:00:00.5")
        assert contents(db) == [
            (1, "ops", dt.date(2020, 1, 31), noon, Fraction("0.8"), True, Fraction("5100.25"), 7),
            (3, None, None, None, None, False, None, -(2**40)),
            (4, "new", None, pd.Timestamp("2025-01-01"), 1, True, Fraction("-0.5"), None),
        ]
        if version == "v1":
            with pytest.warns(UserWarning, match="'staff' is not signed") as caught:
                assert db.execute("UPDATE staff SET salary = salary WHERE salary < 0") == 1
            assert [each.filename for each in caught] == [__file__]
            db.sign("staff", encrypt=MONEY, order_index="salary")
        db.execute("UPDATE staff SET salary = salary + 1 WHERE salary < 0")
        db.vacuum()
        found = db.query("SELECT VAR_POP(salary) FROM staff WHERE salary > 0", exact=True)
        assert found.iloc[0, 0] == Fraction("2549.875") ** 2
