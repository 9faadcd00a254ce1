"""Hidden and tokenized columns in tables: writing, changing, and who decides their kind."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pytest

import hecache as he
from tests.support.sql_labels import PROTECTED, people, stored_blobs
from tests.support.sql_tables import contents, plain_sql, rows_of

pytestmark = pytest.mark.once


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as db:
        db.write("staff", people(), **PROTECTED)
        yield db


@pytest.fixture
def path(tmp_path, key):
    with he.sql.connect(url := f"sqlite:///{tmp_path}/t.db", key) as db:
        db.write("staff", people(), **PROTECTED)
    return url


def column(db, name, where="TRUE"):
    return [
        row[0] for row in rows_of(db.query(f"SELECT {name} FROM staff WHERE {where} ORDER BY id"))
    ]


def test_a_round_trip_with_an_append_and_a_replacement(db):
    pd.testing.assert_frame_equal(db.query("SELECT * FROM staff ORDER BY id"), people())
    more = people().assign(id=[5, 6, 7, 8])
    db.write("staff", more, if_exists="append")
    both = pd.concat([people(), more], ignore_index=True)
    pd.testing.assert_frame_equal(db.query("SELECT * FROM staff ORDER BY id"), both)
    assert column(db, "id", "emp = 700102") == [2, 6]
    db.write("staff", people()[["id", "dept"]][:0], tokenize="dept", if_exists="replace")
    pd.testing.assert_series_equal(db.query("SELECT dept FROM staff").dept, people().dept[:0])


def test_changes_send_no_value(db, monkeypatch):
    sent = []
    for name in ("run", "stream", "change", "insert", "update"):
        original = getattr(db._backend, name)

        def noting(*arguments, original=original):
            own = (each.values() if isinstance(each, dict) else [each] for each in arguments)
            sent.extend(repr(getattr(x, "to_pylist", lambda x=x: x)()) for xs in own for x in xs)
            return original(*arguments)

        monkeypatch.setattr(db._backend, name, noting)
    db.execute(
        "INSERT INTO staff VALUES (5, 700105, 'Yarrow', ?, '2001-09-09', '2024-03-01 09:00', 1, 9)",
        ["canteen"],
    )
    assert db.execute("UPDATE staff SET name = 'Umber', dept = 'canteen' WHERE emp = 700101") == 1
    assert db.execute("UPDATE staff SET born = NULL, rate = 0.5 WHERE born < '1970-01-01'") == 1
    assert db.execute("DELETE FROM staff WHERE dept IN ('research', 'nobody')") == 1
    assert db.execute("UPDATE staff SET hired = '2030-01-01' WHERE hired > DATE '2024-03-01'") == 1
    assert column(db, "id", "dept = 'canteen'") == [1, 5]
    assert column(db, "id", "hired >= '2030-01-01'") == [5]
    assert column(db, "name") == ["Umber", None, "Wexford", "Yarrow"]
    assert column(db, "born") == [None, None, dt.date(1984, 2, 29), dt.date(2001, 9, 9)]
    assert column(db, "rate") == [Decimal("0.5"), None, Decimal("0.25"), 1]
    log = "\n".join(sent)
    assert "_he_token_1" in log
    for value in ("70010", "Yarrow", "Umber", "canteen", "research", "2001-", "1970-", "2030-"):
        assert value not in log


def test_order_codes_sort_as_times_do(url, key):
    times = pd.to_datetime([-(2**62), -1, 0, 1, 10**9, 2**62], utc=True).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"id": range(6), "at": times})[::-1]
    with he.sql.connect(url, key) as db:
        db.write("staff", frame, hide="at", order_index="at")
        assert plain_sql(url, "SELECT id FROM staff ORDER BY _he_order_1") == [
            (n,) for n in range(6)
        ]
        assert db.execute("DELETE FROM staff WHERE at > '1970-01-01 01:00+01:00'") == 3
        with pytest.raises(ValueError, match="time zone"):
            db.execute("INSERT INTO staff VALUES (9, '2024-01-01 00:00')")


def test_a_long_token_widens_its_column(db):
    db.execute("CREATE INDEX by_dept ON staff (dept)")
    db.execute("UPDATE staff SET dept = ? WHERE id = 1", ["x" * 2000])
    assert column(db, "id", f"dept = '{'x' * 2000}'") == [1]
    db.write("notes", pd.DataFrame({"text": ["a"]}), tokenize="text")
    db.write("notes", pd.DataFrame({"text": ["b" * 300]}), if_exists="append")
    assert sorted(db.query("SELECT text FROM notes").text) == ["a", "b" * 300]


def test_a_public_key_hides_and_a_vacuum_merges_its_records(db, url, key):
    with he.sql.connect(url, key.public) as writer:
        for number in (5, 6):
            writer.execute("INSERT INTO staff (id, name) VALUES (?, ?)", [number, f"n{number}"])
        for name, value in ("dept", "'x'"), ("born", "'2000-01-01'"):
            with pytest.raises(TypeError, match="secret key"):
                writer.execute(f"INSERT INTO staff (id, {name}) VALUES (7, {value})")
    db.execute("UPDATE staff SET name = 'same' WHERE id < 3")
    assert len(set(plain_sql(url, "SELECT _he_value_2 FROM staff WHERE id < 3"))) == 2
    before = contents(db)
    db.vacuum()
    assert contents(db) == before
    assert column(db, "name") == ["same", "same", None, "Wexford", "n5", "n6"]
    assert list(db.query("SELECT dept FROM staff").dept.cat.categories)[-1] == "spare"
    ((size,),) = plain_sql(url, "SELECT LENGTH(data) FROM _he_blocks_staff WHERE position = 2")
    assert size < 300


def test_columns_that_come_protected_need_no_key(tmp_path, key):
    url, frame = f"sqlite:///{tmp_path}/t.db", people()[["id", "name", "dept"]]
    sealed = frame.he.encrypt(key, columns=[], hide=["name"], tokenize=["dept"])
    with he.sql.connect(url) as server, he.sql.connect(url, key) as owner:
        server.write("staff", sealed[:2])
        server.write("staff", sealed[2:], if_exists="append")
        pd.testing.assert_frame_equal(owner.query("SELECT * FROM staff ORDER BY id"), frame)
        with pytest.warns(UserWarning, match="is not signed"):
            assert column(owner, "id", "dept = 'research'") == [2]
        with pytest.raises(ValueError, match="stored with hide="):
            owner.sign("staff", hide=["name", "dept"])
        with pytest.raises(ValueError, match="stored with tokenize="):
            owner.sign("staff", hide="name", tokenize={"dept": "other"})
        owner.sign("staff", hide="name", tokenize="dept")
        assert column(owner, "id", "dept = 'research'") == [2]

        token = key.token("spare", "dept")
        server.execute(
            "INSERT INTO staff (id, name, dept) VALUES (5, ?, ?)", [sealed.name[0], token]
        )
        server.execute("UPDATE staff SET dept = ? WHERE id = 4", [token])
        assert column(owner, "name", "dept = 'spare'") == ["Wexford", "Zoë Quill"]
        with pytest.raises(TypeError):
            owner.execute("INSERT INTO staff (dept) VALUES (?), ('clear')", [token])

        elsewhere = frame.he.encrypt(key, columns=[], tokenize={"dept": "other"})
        for other in (sealed[["name"]].set_axis(["id"], axis=1), elsewhere[["dept"]]):
            with pytest.raises(TypeError, match="decrypt them"):
                server.write("staff", other, if_exists="append")
        with pytest.raises(he.WrongKeyError):
            stranger = frame.he.encrypt(he.keygen(), columns=[], tokenize=["dept"])
            server.write("staff", stranger[["dept"]], if_exists="append")


def test_copying_columns_and_converting_constants(path, key):
    with he.sql.connect(path, key) as db:
        db.execute("ALTER TABLE staff ADD boss INT TOKENIZED(person), ADD alias TEXT HIDDEN")
        db.execute("UPDATE staff SET boss = emp, alias = name, emp = id")
        assert column(db, "boss") == people().emp.tolist()
        assert column(db, "alias") == people().name.tolist()
        db.execute("UPDATE staff SET boss = 7.0, born = '2000-01-01 00:00' WHERE emp = 2.0")
        assert column(db, "born", "boss = 7") == [dt.date(2000, 1, 1)]


@pytest.mark.parametrize("how", ["hide", "tokenize"])
def test_constants_keep_the_dtypes(key, how):
    def frame(number):
        values = {
            "short": pd.Series([number / 10], dtype="float32"),
            "huge": pd.Series([2**63 + number], dtype="uint64"),
            "flag": [number == 1],
            "clock": [dt.time(number, 30)],
            "span": pd.to_timedelta([number], unit="h"),
            "utc": pd.to_datetime([f"2024-01-0{number}"], utc=True),
            "rank": pd.Categorical([number], [3, 2, 1], ordered=True),
        }
        return pd.DataFrame(values)

    with he.sql.connect("sqlite://", key) as db:
        db.write("t", frame(1), **{how: frame(1).columns})
        db.execute(f"INSERT INTO t VALUES (0.3, {2**63 + 3}, 0, '3:30', '03:00', '2024-01-03', 3)")
        expected = pd.concat([frame(1), frame(3)], ignore_index=True)
        pd.testing.assert_frame_equal(db.query("SELECT * FROM t"), expected, check_exact=True)


def test_what_is_refused(path, key):
    statements = {
        "INSERT INTO staff (emp) VALUES ('7')": "stores int, not text",
        "INSERT INTO staff (emp) VALUES (1.5)": "would change a value",
        "INSERT INTO staff (name) VALUES (5)": "stores text, not int",
        "INSERT INTO staff (born) VALUES ('soon')": "spells none",
        "INSERT INTO staff (born) VALUES ('2000-01-01 10:00')": "would change a value",
        "INSERT INTO staff (name) VALUES (UPPER('a'))": "parameter",
        "UPDATE staff SET name = UPPER(name)": "parameters",
        "UPDATE staff SET dept = name": "which is hidden",
        "UPDATE staff SET id = emp": "would show the database",
        "UPDATE staff SET salary = emp": "plaintext",
        "UPDATE staff SET id = 0 WHERE name = 'Wexford'": "plaintext",
        "DELETE FROM staff WHERE dept LIKE 'l%'": "plaintext",
    }
    arguments = {
        "two of": {"hide": "name", "tokenize": "name"},
        "dates and timestamps": {"hide": "name", "order_index": "name"},
        "not among": {"hide": "nam"},
        "a domain is": {"tokenize": {"name": ""}},
        "is tokenized:dept, and an append": {"hide": "dept", "if_exists": "append"},
        "is hidden, and an append": {"tokenize": "name", "if_exists": "append"},
        "is clear, and an append": {"hide": "id", "if_exists": "append"},
    }
    before = stored_blobs(path)
    with he.sql.connect(path, key) as db:
        for statement, message in statements.items():
            with pytest.raises((TypeError, ValueError), match=message):
                db.execute(statement)
        for message, own in arguments.items():
            with pytest.raises((TypeError, ValueError, KeyError), match=message):
                db.write("staff", people(), **{"if_exists": "replace"} | own)
    assert stored_blobs(path) == before


EDITS = {
    "hidden to tokenized": (
        '"name":"name","hidden":{',
        '"name":"name","tokenized":{"domain":"name","notes":[],',
        "name",
    ),
    "another domain": ('"domain":"dept"', '"domain":"person"', "dept"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_database_does_not_decide_what_leaks(path, key, edit):
    old, new, name = EDITS[edit]
    stated = {"staff": {"name": "hidden", "dept": "tokenized"}}
    ordered = {"staff": PROTECTED["order_index"]}
    with (
        he.sql.connect(path, key) as seen,
        he.sql.connect(path, key) as fresh,
        he.sql.connect(path, key, encrypted=stated, order_index=ordered) as told,
    ):
        assert len(contents(seen)) == 4
        change = f"UPDATE _he_catalog_staff SET definition = REPLACE(definition, '{old}', '{new}')"
        plain_sql(path, change)
        for db, message in (seen, "and is now"), (fresh, "were signed"), (told, "was told"):
            with pytest.raises(he.Error, match=message):
                db.execute(f"INSERT INTO staff ({name}) VALUES ('x')")
            with pytest.raises(he.Error, match=message):
                db.query(f"SELECT id FROM staff WHERE {name} = 'x'")
        with pytest.raises(he.CorruptDataError, match="were signed"):
            fresh.rekey(he.keygen())


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE staff SET _he_value_2 = ZEROBLOB(52) WHERE id = 1",
        "UPDATE staff SET _he_token_3 = ZEROBLOB(48) WHERE id = 1",
        "UPDATE staff SET _he_token_3 = 'text' WHERE id = 1",
        "UPDATE staff SET _he_block_2 = NULL",
        "DELETE FROM _he_blocks_staff WHERE position = 2",
        "UPDATE _he_catalog_staff SET definition = REPLACE(definition, 'date[object]', 'what')",
    ],
)
def test_damage_is_noticed(path, key, damage):
    plain_sql(path, damage)
    with he.sql.connect(path, key) as db, pytest.raises(he.CorruptDataError):
        contents(db)


def test_hidden_nulls_keep_their_dtype(url, key):
    grades = pd.Categorical(["a", None], ["z", "a"], ordered=True)
    frame = pd.DataFrame({"n": [1, 2], "g": grades, "o": pd.Series([b"a", None], dtype=object)})
    with he.sql.connect(url, key) as db:
        db.write("t", frame, hide=["g", "o"])
        for n in (2, 3):
            found = db.query("SELECT * FROM t WHERE n = ?", [n])
            pd.testing.assert_frame_equal(found, frame[frame.n == n].reset_index(drop=True))
            db.vacuum()
