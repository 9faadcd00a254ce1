"""Moving a database to another key."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from tests.support.sql_labels import PROTECTED, people, stored_blobs
from tests.support.sql_tables import contents, plain_sql, rows_of

pytestmark = pytest.mark.once

# The child dies in the second table, once it has sent some of that table's new values.
KILLED = """
import os, signal, sys
import hecache as he

db = he.sql.connect(sys.argv[1], he.load_key(sys.argv[2]))
update, tables = db._backend.update, []

def dying(table, *rest):
    update(table, *rest)
    tables.append(table)
    if len(tables) - tables.count(tables[0]) == 4:
        os.kill(os.getpid(), signal.SIGKILL)

db._backend.update = dying
db.rekey(he.load_key(sys.argv[3]))
"""


@pytest.fixture(scope="module")
def new():
    return he.keygen()


def settings(url, table):
    """The catalog, without what has to change with the key."""
    ((version, text),) = plain_sql(url, f"SELECT * FROM _he_catalog_{table}")
    changing = {"key", "signature", "notes"}
    return version, json.loads(
        text, object_hook=lambda own: own | dict.fromkeys(own.keys() & changing)
    )


def opens(url, key, table):
    with he.sql.connect(url, key) as db:
        try:
            return contents(db, table) == rows_of(people())
        except he.WrongKeyError:
            return False


def test_a_second_run_finishes_after_a_kill(url, key, new, tmp_path):
    tables = "one", "two"
    with he.sql.connect(url, key) as db:
        for name in tables:
            db.write(name, people(), **PROTECTED, decimals=2, bound=10**4, variance=True)
            db.execute(f"CREATE UNIQUE INDEX by_emp ON {name} (emp)")
    old_blobs, old_settings = stored_blobs(url), {name: settings(url, name) for name in tables}
    key.save(tmp_path / "old.key")
    new.save(tmp_path / "new.key")
    command = [sys.executable, "-c", KILLED, url, tmp_path / "old.key", tmp_path / "new.key"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr
    states = [(opens(url, key, name), opens(url, new, name)) for name in tables]
    assert sorted(states) == [(False, True), (True, False)]

    with he.sql.connect(url, key) as db:
        db.rekey(new)
        for name in tables:
            pd.testing.assert_frame_equal(db.query(f"SELECT * FROM {name} ORDER BY id"), people())
            assert settings(url, name) == old_settings[name]
        assert not stored_blobs(url) & old_blobs
        if url.startswith("sqlite"):
            stored = Path(db._backend._path).read_bytes()
            assert not any(blob[:200] in stored for blob in old_blobs)
        joined = (
            "SELECT COUNT(*) FROM one JOIN two ON one.emp = two.emp WHERE one.dept = 'logistics'"
        )
        assert db.query(joined).iloc[0, 0] == 2
        where = "salary > 6000 AND born > '1985-01-01' AND hired = '2021-06-01'"
        assert db.execute(f"DELETE FROM two WHERE {where}") == 1
        variance = db.query("SELECT VAR_SAMP(salary) FROM one").iloc[0, 0]
        assert variance == pytest.approx(people().salary.var())
        with pytest.raises(he.Error, match="same key"):
            db.execute("INSERT INTO two (emp) VALUES (700101)")


def test_many_batches_and_a_table_that_is_refused(tmp_path, key, new, monkeypatch):
    monkeypatch.setattr("hecache.sql._storage.vacuum._LABEL_ROWS", 2)
    with he.sql.connect(url := f"sqlite:///{tmp_path}/t.db", key) as db:
        for name in ("one", "two"):
            db.write(name, people(), **PROTECTED)
        plain_sql(
            url, "UPDATE _he_catalog_two SET definition = REPLACE(definition, '\"id', '\"no')"
        )
        with pytest.raises(he.CorruptDataError, match="were signed"):
            db.rekey(new)
        assert opens(url, key, "one")
        db.execute("DROP TABLE two")
        db.rekey(new)
        assert db.execute("UPDATE one SET id = 4 WHERE born = '1984-02-29' AND emp = 700104") == 1
    assert opens(url, new, "one")


def test_other_schemes_other_keys_and_unsigned_tables(tmp_path, key, new):
    url, third, ckks = f"sqlite:///{tmp_path}/t.db", he.Paillier().keygen(), he.CKKS().keygen()
    frame = people()[["id", "name", "salary"]]
    with he.sql.connect(url, key.public) as db:
        db.write("unsigned_", frame, encrypt="salary", hide="name")
        db.write("floats", frame[["id", "salary"]].he.encrypt(ckks, columns=["salary"]))
    theirs, before = plain_sql(url, "SELECT * FROM _he_blocks_floats"), settings(url, "unsigned_")
    with he.sql.connect(url, key) as db:
        with pytest.raises(ValueError, match="exact key"):
            db.rekey(ckks)
        db.rekey(third)
        assert contents(db, "unsigned_") == rows_of(frame)
    assert settings(url, "unsigned_") == before
    assert plain_sql(url, "SELECT * FROM _he_blocks_floats") == theirs
    with he.sql.connect(url, ckks) as db:
        db.rekey(he.CKKS().keygen())
        assert db.query("SELECT SUM(salary) FROM floats").iloc[0, 0] == pytest.approx(18301.5)

    with he.sql.connect(url, key) as db:
        with pytest.raises(he.WrongKeyError, match="no table is under"):
            db.rekey(new)
        with pytest.raises(TypeError, match="both secret keys"):
            db.rekey(new.public)
        with pytest.raises(ValueError, match="that key already"):
            db.rekey(key)
        with db.transaction(), pytest.raises(ValueError, match="open transaction"):
            db.rekey(new)
