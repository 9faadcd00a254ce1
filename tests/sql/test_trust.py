"""The database does not decide what is encrypted, or what leaks."""

import json
import warnings

import pandas as pd
import pytest

import hecache as he
from tests.support.frozen import FOLDER
from tests.support.sql_tables import plain_sql, table_names

INDEX = {"version": 1, "label": "5a" * 16}
ROWS = [[1, 310, 5], [2, 120, 6]]


def pay():
    return pd.DataFrame(ROWS, columns=["id", "wage", "tip"])


def rows(db, name="pay"):
    return db.query(f"SELECT * FROM {name} ORDER BY id").to_numpy().tolist()


def stored(url, name="pay"):
    return plain_sql(url, f"SELECT * FROM {name}"), plain_sql(
        url, f"SELECT * FROM _he_blocks_{name}"
    )


def edit(url, *, strip=False, **settings):
    """Changes the settings of `wage`. With `strip`, the table looks as if it was never signed."""
    ((version, text),) = plain_sql(url, "SELECT format, definition FROM _he_catalog_pay")
    columns = json.loads(text)
    columns[1]["encrypted"].update(settings)
    for column in columns if strip else ():
        column.get("encrypted", {}).pop("signature", None)
    version = 1 if strip else version
    plain_sql(
        url, f"UPDATE _he_catalog_pay SET format = {version}, definition = '{json.dumps(columns)}'"
    )


def switch_index_on(url, *, strip=False):
    plain_sql(url, "ALTER TABLE pay ADD COLUMN _he_order_1 BLOB")
    edit(url, strip=strip, order_index=INDEX)


def replace(url, key, frame=None, **settings):
    with he.sql.connect(url, key) as other:
        other.write("pay", pay() if frame is None else frame, if_exists="replace", **settings)


CHANGES = [
    lambda db: db.execute("INSERT INTO pay VALUES (3, 4242, 1)"),
    lambda db: db.execute("INSERT INTO pay (id, WAGE) VALUES (3, 4242)"),
    lambda db: db.execute("UPDATE pay SET wage = wage + 4242"),
    lambda db: db.execute("DELETE FROM pay WHERE wage > 200"),
    lambda db: db.write("pay", pay(), if_exists="append"),
    lambda db: db.query("SELECT id FROM pay WHERE wage > 4242"),
]


def assert_refused(db, url, message, error=he.Error):
    before = stored(url)
    for change in CHANGES:
        with pytest.raises(error, match=message):
            change(db)
    assert stored(url) == before


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as database:
        database.write("pay", pay(), encrypt=["wage", "tip"], bound=10**6)
        yield database


@pytest.fixture
def file(tmp_path):
    return f"sqlite:///{tmp_path}/pay.db"


def test_a_column_that_turns_clear_is_refused(db, url, key):
    with he.sql.connect(url, key.public) as clerk:
        clerk.query("SELECT COUNT(*) FROM pay")
        replace(url, key, encrypt=["tip"])
        for each in (db, clerk):
            assert_refused(each, url, "'wage' of table 'pay' was encrypted, and is now clear")
    with he.sql.connect(url, key) as again:
        assert rows(again) == ROWS


def test_an_ordinary_table_in_its_place_is_not_sent_constants(db, url):
    plain_sql(url, "DROP TABLE pay", "DROP TABLE _he_catalog_pay", "CREATE TABLE pay (Wage INT)")
    with pytest.raises(he.Error, match="now clear"):
        db.query("SELECT COUNT(*) FROM pay WHERE wage = 4242")


def test_a_renamed_column_takes_no_values_by_position(db, url, key):
    replace(url, key, pay().rename(columns={"wage": "other"}), encrypt=["tip"])
    with pytest.raises(he.Error, match="name the columns"):
        db.execute("INSERT INTO pay VALUES (3, 4242, 1)")
    db.execute("INSERT INTO pay (id, other) VALUES (3, 9)")
    assert plain_sql(url, "SELECT MAX(other), COUNT(*) FROM pay") == [(310, 3)]


def test_an_append_does_not_recreate_a_dropped_table_with_clear_columns(db, url):
    with he.sql.connect(url) as other:
        other.execute("DROP TABLE pay")
    with pytest.raises(he.Error, match=r"'wage'.* now clear"):
        db.write("pay", pay(), encrypt=["tip"], if_exists="append")
    assert table_names(url) == set()


def test_a_connection_may_redefine_its_own_table(db):
    for settings in ({"encrypt": "wage", "order_index": "wage"}, {"encrypt": []}):
        db.write("pay", pay(), if_exists="replace", **settings)
        db.execute("INSERT INTO pay VALUES (3, 4242, 1)")
        assert db.query("SELECT id FROM pay WHERE wage > 300")["id"].sum() == 4
    db.write("pay", pay(), encrypt="tip", if_exists="replace")
    db.execute("DROP TABLE pay")
    db.write("pay", pay(), encrypt=[], if_exists="append")
    assert rows(db) == ROWS


def test_a_replacement_that_is_undone_is_forgotten(file, key):
    with he.sql.connect(file, key) as db:
        db.write("pay", pay(), encrypt="wage")
        with pytest.raises(InterruptedError), db.transaction():
            db.write("pay", pay(), encrypt="id", if_exists="replace")
            db.write("pay", pay(), encrypt="tip", if_exists="replace")
            raise InterruptedError
        assert rows(db) == ROWS
        replace(file, key, encrypt="tip")
        with pytest.raises(he.Error, match="now clear"):
            db.execute("INSERT INTO PAY VALUES (3, 4242, 1)")


def test_an_index_that_is_switched_on_fails_the_signature(db, url, key):
    switch_index_on(url)
    with he.sql.connect(url, key) as fresh:
        for each in (db, fresh):
            assert_refused(each, url, "not those that were signed", he.CorruptDataError)
        with pytest.raises(he.CorruptDataError, match="signed"):
            fresh.vacuum()
        with pytest.raises(ValueError, match=r"stored with order_index=\['wage'\]"):
            fresh.sign("pay", encrypt=["wage", "tip"])
        with pytest.warns(UserWarning, match="not those that were signed"):
            assert rows(fresh) == ROWS


@pytest.mark.parametrize(
    "settings", [{"bound": None}, {"decimals": 0}, {"variance": True}, {"key": "0" * 32}], ids=str
)
def test_every_setting_is_signed(file, key, settings):
    replace(file, key, encrypt=["wage", "tip"], bound=10**6)
    edit(file, **settings)
    with he.sql.connect(file, key) as db, pytest.raises(he.CorruptDataError, match="signed"):
        db.execute("UPDATE pay SET tip = 1")


@pytest.mark.parametrize(
    "settings",
    [
        *({"signature": each} for each in (None, "", "é" * 64, 7)),
        *({"order_index": each} for each in ("on", {}, {"version": 1})),
        {"bound": "1e999999999"},
        {"variance": "no"},
    ],
)
def test_a_malformed_setting(file, key, settings):
    replace(file, key, encrypt="wage")
    edit(file, **settings)
    with he.sql.connect(file, key) as db, pytest.raises(he.CorruptDataError, match="malformed"):
        rows(db)


def test_stripping_the_signature(db, url, key):
    switch_index_on(url, strip=True)
    assert_refused(db, url, "had no order index, and now has one")
    for stated in ({"order_index": {}}, {"encrypted": {"pay": "wage"}}):
        with he.sql.connect(url, key, **stated) as strict:
            assert_refused(strict, url, "not told to allow")
    with he.sql.connect(url, key) as fresh, warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_refused(fresh, url, "'pay' is not signed", UserWarning)


def test_an_index_that_was_signed_stays_so(file, key):
    with he.sql.connect(file, key) as db:
        db.write("pay", pay(), encrypt="wage", order_index="wage")
        edit(file, strip=True, order_index=INDEX)
        assert_refused(db, file, "lost its signature")


def test_an_older_table_with_a_valid_signature_does_not_bring_its_index_back(db, url, key):
    replace(url, key, encrypt=["wage", "tip"], order_index="wage")
    assert_refused(db, url, "had no order index")


def test_a_renamed_table_is_signed_again(db, url):
    parts = ("", "_he_blocks_", "_he_catalog_")
    plain_sql(url, *(f"ALTER TABLE {part}pay RENAME TO {part}old" for part in parts))
    with pytest.raises(he.CorruptDataError, match=r"db\.sign"):
        db.execute("INSERT INTO old VALUES (3, 4242, 1)")
    db.sign("old", encrypt=["tip", "WAGE"])
    db.execute("INSERT INTO old VALUES (3, 4242, 1)")
    assert rows(db, "old") == [*ROWS, [3, 4242, 1]]


def test_public_writers_keep_a_signature_and_the_owner_adds_one(url, key):
    replace(url, key.public, encrypt="wage")
    with he.sql.connect(url, key) as db, he.sql.connect(url, key.public) as clerk:
        assert plain_sql(url, "SELECT format FROM _he_catalog_pay") == [(1,)]
        db.sign("pay", encrypt="wage")
        # This widens the type in the catalog.
        clerk.execute("INSERT INTO pay VALUES (3, 0.5, 1)")
        db.execute("UPDATE pay SET wage = wage * 2")
        assert db.query("SELECT SUM(wage) FROM pay").iloc[0, 0] == 861
        assert plain_sql(url, "SELECT format FROM _he_catalog_pay") == [(2,)]


@pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
def test_each_key_signs_its_own_columns(file, exact_key, other_exact_key, tmp_path):
    replace(file, exact_key, pay().he.encrypt(other_exact_key, columns=["tip"]), encrypt="wage")
    with he.sql.connect(file, other_exact_key) as db:
        db.sign("pay", encrypt=["wage", "tip"])
    exact_key.save(tmp_path / "key")
    keys = {"wage": he.load_key(tmp_path / "key"), "tip": other_exact_key}
    for name, key in keys.items():
        with he.sql.connect(file, key) as db:
            assert db.execute(f"UPDATE pay SET {name} = 1") == 2
    edit(file, decimals=3)
    for name, key in keys.items():
        with he.sql.connect(file, key) as db, pytest.raises(he.CorruptDataError, match="signed"):
            db.execute(f"UPDATE pay SET {name} = 1")


def test_what_cannot_be_signed(file, key):
    replace(file, key, encrypt="wage")
    with he.sql.connect(file, key.public) as db, pytest.raises(TypeError, match="secret key"):
        db.sign("pay", encrypt="wage")
    with he.sql.connect(file, he.keygen()) as db:
        with pytest.raises(he.WrongKeyError, match="no column"):
            db.sign("pay", encrypt="wage")
        with pytest.raises(ValueError, match=r"stored with encrypt=\['wage'\]"):
            db.sign("pay", encrypt=["wage", "tip"])
        with pytest.raises(ValueError, match="no table"):
            db.sign("absent", encrypt="wage")
        db.write("open", pay(), encrypt=[])
        with pytest.raises(ValueError, match="needs no signing"):
            db.sign("open", encrypt=[])


@pytest.mark.parametrize("holds", ["secret", "public", "nothing"])
def test_stated_columns_must_be_encrypted(url, key, holds):
    own = {"secret": key, "public": key.public, "nothing": None}[holds]
    replace(url, key, encrypt="tip")
    with he.sql.connect(url, own, encrypted={"Pay": ["Wage"]}) as db:
        assert_refused(db, url, "'wage' of table 'pay' is encrypted, and it is clear")
        with pytest.raises(he.Error, match="it is clear"):
            db.write("pay", pay(), encrypt=[], if_exists="replace")
        replace(url, key, pay().drop(columns="wage"), encrypt="tip")
        assert_refused(db, url, "it is missing")
        replace(url, key, encrypt="wage")
        assert db.execute("UPDATE pay SET wage = NULL") == 2


def test_stated_indexes_are_allowed(file, key):
    with he.sql.connect(file, key, order_index={"pay": ["wage"]}) as db:
        db.write("pay", pay(), encrypt=["wage", "tip"], order_index="wage")
        assert db.query("SELECT id FROM pay WHERE wage < 200")["id"].tolist() == [2]
        with pytest.raises(he.Error, match="not told to allow"):
            db.write("other", pay(), encrypt="wage", order_index="wage")
        with pytest.raises(he.Error, match="it is clear"):
            db.write("pay", pay(), encrypt="tip", if_exists="replace")


@pytest.mark.parametrize("stated", [["wage"], "wage", {"pay": None}, {"pay": [1]}, {1: "wage"}])
@pytest.mark.parametrize("argument", ["encrypted", "order_index"])
def test_bad_statements_open_nothing(tmp_path, argument, stated):
    with pytest.raises(TypeError, match="must"):
        he.sql.connect(f"sqlite:///{tmp_path}/new.db", **{argument: stated})
    assert not (tmp_path / "new.db").exists()


def test_an_approximate_key_signs_too(file):
    key = he.load_key(FOLDER / "ckks" / "secret.key")
    replace(file, key, pay().he.encrypt(key, columns=["wage"]))
    with he.sql.connect(file, key) as db:
        assert db.execute("DELETE FROM pay WHERE id = 1") == 1
        edit(file, decimals=1)
        with pytest.raises(he.CorruptDataError, match="signed"):
            db.execute("DELETE FROM pay")


def test_altering_a_table_forgets_no_protected_column(file, key):
    replace(file, key, encrypt=["wage", "tip"])
    with he.sql.connect(file, key) as db:
        db.query("SELECT COUNT(*) FROM pay")
        replace(file, key, pay().drop(columns="wage"), encrypt=["tip"])
        db.execute("ALTER TABLE pay ADD note TEXT HIDDEN")
        replace(file, key, encrypt=["tip"])
        assert_refused(db, file, "'wage' of table 'pay' was encrypted, and is now clear")
