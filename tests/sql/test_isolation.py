"""Other clients, and the clock, at the worst moment for a query or a change."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.url import parse_url
from tests.support.sql_tables import plain_sql

FRAME = pd.DataFrame({"id": [1, 2], "x": [30, 12], "note": ["a", "b"]})
LONG = "y" * 300
BY_NAME = "SELECT name, SUM(x) AS x FROM t JOIN {} USING (id) GROUP BY name ORDER BY name"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(3) as threads:
        yield threads


@pytest.fixture
def clients(server_url, key, pool):
    """Two of hecache's, on a table t, and two plain ones, whose transactions stay open."""
    connect = parse_url(server_url).connect
    with (
        he.sql.connect(server_url, key) as db,
        he.sql.connect(server_url, key) as other,
        connect(autocommit=False) as gate,
        connect(autocommit=False) as writer,
    ):
        db.write("t", FRAME, encrypt="x")
        yield db, other, gate, writer


def until_waiting(server, count):
    sql = "SELECT 1 FROM information_schema.processlist WHERE state IN (%s, %s)"
    deadline = time.monotonic() + 60
    while len(server.run(sql, ["Waiting for table metadata lock", "User lock"])) != count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_locked(url, table):
    try:
        plain_sql(url, f"SELECT 1 FROM {table} FOR UPDATE NOWAIT")
    except Exception as error:
        assert error.args[0] in (1205, 3572)
        return True
    return False


@pytest.fixture
def query_cache(server):
    """MariaDB's, for new connections."""
    if not server.run("SHOW VARIABLES LIKE 'query_cache_type'"):
        yield
        return
    server.run("SET GLOBAL query_cache_size = 1048576, GLOBAL query_cache_type = ON")
    yield
    server.run("SET GLOBAL query_cache_type = OFF")


@pytest.mark.usefixtures("query_cache")
@pytest.mark.parametrize(
    ("joined", "rebuilt"), [("u", "t"), ("u", "u"), ("clear", "clear"), ("a_view", "t")]
)
def test_a_query_during_a_rebuild_sees_every_row(
    server, server_url, clients, pool, joined, rebuilt
):
    """The query starts while one table's rebuild waits for an update that began during it."""
    db, _, gate, writer = clients
    db.write("u", FRAME, encrypt="x")
    plain_sql(
        server_url,
        "CREATE TABLE clear (PRIMARY KEY (id)) AS SELECT id, note FROM t",
        "CREATE VIEW a_view AS SELECT id FROM clear, (SELECT MIN(id) AS low FROM clear) AS m",
    )
    gate.query(f"SELECT 1 FROM {rebuilt}")
    rebuild = pool.submit(plain_sql, server_url, f"ALTER TABLE {rebuilt} FORCE")
    until_waiting(server, 1)
    update = pool.submit(writer.query, f"UPDATE {rebuilt} SET note = 'c' WHERE id = 1")
    until_waiting(server, 2)
    gate.commit()
    update.result()
    until_waiting(server, 1)
    total = pool.submit(db.query, f"SELECT SUM(t.x) FROM t JOIN {joined} USING (id)")
    until_waiting(server, 2)
    writer.commit()
    rebuild.result()
    assert total.result().iloc[0, 0] == 42


def test_vacuum_lets_no_write_in_while_it_rebuilds(server, clients, pool):
    """Such a write would put other clients' snapshots at risk, a backup's for one."""
    db, _, gate, writer = clients
    gate.query("SELECT 1 FROM t")
    vacuum = pool.submit(db.vacuum)
    until_waiting(server, 1)
    update = pool.submit(writer.query, "UPDATE t SET id = 0 WHERE id = 1")
    until_waiting(server, 2)
    gate.commit()
    assert update.result() == 1
    # Had the update got in, the rebuild would wait for its commit.
    vacuum.result(timeout=60)


def test_rows_cannot_be_deleted_between_being_read_and_rewritten(server_url, clients, monkeypatch):
    db, locked = clients[0], []
    update = db._backend.update

    def spy(*arguments):
        locked.append(is_locked(server_url, "t"))
        update(*arguments)

    monkeypatch.setattr(db._backend, "update", spy)
    db.execute("UPDATE t SET x = x + 1")
    db.vacuum()
    assert locked == [True, True]


def test_undoing_a_nested_block_keeps_its_locks(server_url, clients):
    db = clients[0]
    with db.transaction():
        with suppress(KeyError), db.transaction():
            db.query("SELECT x FROM t")
            raise KeyError
        assert is_locked(server_url, "_he_catalog_t")
    assert not is_locked(server_url, "_he_catalog_t")


def test_widening_text_leaves_a_replacement_alone(server, clients, pool):
    db, other, gate, _ = clients
    gate.query("SELECT 1 FROM t")
    numbers = FRAME.assign(note=[9, 10])
    replacement = pool.submit(other.write, "t", numbers, encrypt="x", if_exists="replace")
    until_waiting(server, 1)
    append = pool.submit(db.write, "t", FRAME.assign(note=LONG), if_exists="append")
    until_waiting(server, 2)
    gate.commit()
    replacement.result()
    assert "note" in str(append.exception())
    assert db.query("SELECT MAX(note) FROM t").iloc[0, 0] == 10


def test_two_clients_may_widen_one_column(clients, monkeypatch):
    db, other, *_ = clients
    widen = db._widen_text

    def late(*arguments):
        other.execute("INSERT INTO t VALUES (3, 0, ?)", [LONG])
        return widen(*arguments)

    monkeypatch.setattr(db, "_widen_text", late)
    db.execute("INSERT INTO t VALUES (4, 0, ?)", [LONG])
    assert db.query("SELECT note FROM t WHERE id > 2").note.tolist() == [LONG, LONG]


def test_several_statements_refuse_a_view(url, key):
    with he.sql.connect(url, key) as db:
        db.write("t", FRAME, encrypt="x")
        plain_sql(url, "CREATE VIEW names AS SELECT id, note AS name FROM t")
        for sql in BY_NAME, "SELECT AVG(x / id) FROM t JOIN {} USING (id)":
            with pytest.raises(ValueError, match="'names' is a view"):
                db.query(sql.format("names"))
        assert db.query("SELECT SUM(x) FROM t JOIN names USING (id)").iloc[0, 0] == 42
        assert sorted(db.query("SELECT x FROM t JOIN names USING (id)").x) == [12, 30]


def test_several_statements_refuse_a_table_that_could_change(server_url, clients):
    db, names = clients[0], "SELECT id, note AS name FROM t"
    for engine in "InnoDB", "MyISAM":
        plain_sql(server_url, f"CREATE TABLE {engine.lower()}s ENGINE = {engine} AS {names}")
    db.write("own", db.query(names), encrypt=[])
    assert db.query(BY_NAME.format("innodbs")).x.tolist() == [30, 12]
    with pytest.raises(ValueError, match="has no snapshots"):
        db.query(BY_NAME.format("myisams"))
    with db.transaction():
        with pytest.raises(ValueError, match="outside the transaction"):
            db.query(BY_NAME.format("innodbs"))
        assert db.query(BY_NAME.format("own")).x.tolist() == [30, 12]


@pytest.mark.parametrize(
    "now", ["JULIANDAY(IFNULL(NULL, 'NOW'))", "JULIANDAY(:now)", "JULIANDAY()"]
)
def test_sqlite_reads_the_clock_once_for_a_query(key, monkeypatch, now):
    with he.sql.connect("sqlite://", key) as db:
        db.write("t", FRAME, encrypt="x")
        stream = db._backend.stream
        monkeypatch.setattr(db._backend, "stream", lambda *a: time.sleep(0.01) or stream(*a))
        milliseconds = f"CAST(({now} - 2440587.5) * 86400000 AS INTEGER)"
        sql = f"SELECT MAX({milliseconds}) AS clear, SUM(x * {milliseconds}) / 42 AS hidden FROM t"
        before = time.time()
        clear, hidden = db.query(sql, {"now": "now"} if ":" in now else None).iloc[0]
        assert hidden == clear
        assert before - 0.01 < clear / 1000 < time.time() + 0.01


def test_vacuum_waits_for_the_readers_of_a_write_ahead_log(key, tmp_path):
    path = tmp_path / "wal.db"
    with (
        closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as reader,
        he.sql.connect(f"sqlite:///{path}", key) as db,
    ):
        reader.execute("PRAGMA journal_mode = WAL")
        db.write("t", FRAME.assign(note=["forget me", "keep me"]), encrypt="x")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM t").fetchall()
        db.execute("DELETE FROM t WHERE id = 1")
        (timer := threading.Timer(0.6, reader.rollback)).start()
        db.vacuum()
        timer.join()
        stored = b"".join(map(Path.read_bytes, tmp_path.iterdir()))
        assert b"keep me" in stored
        assert b"forget me" not in stored
