"""Atomicity, concurrency, and what a database gets to see."""

import itertools
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.sqlite import functions as _functions
from hecache.sql._engines.url import parse_url
from hecache.sql._storage import blobs as _blobs
from tests.support.sql_tables import contents, plain_sql, rows_of, staff, table_names

MONEY = ["salary", "bonus"]


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as database:
        database.write("staff", staff(), encrypt=MONEY, bound=10**6)
        yield database


def test_a_transaction_keeps_all_or_nothing(db, url, key):
    with pytest.raises(KeyboardInterrupt), db.transaction():
        db.execute("DELETE FROM staff WHERE id > 1")
        db.write("staff", staff(), if_exists="append")
        assert len(contents(db)) == 9
        with he.sql.connect(url, key) as other:
            assert contents(other) == rows_of(staff())
        raise KeyboardInterrupt
    assert contents(db) == rows_of(staff())

    with db.transaction():
        db.execute("DELETE FROM staff WHERE id > 1")
        with pytest.raises(he.CapacityError):
            db.execute("UPDATE staff SET bonus = 1, salary = 1e9")
        with pytest.raises(ValueError, match="open transaction"), db.transaction():
            db.execute("DELETE FROM staff")
            db.vacuum()
    assert contents(db) == rows_of(staff())[:1]


def test_mysql_does_not_commit_a_transaction_to_change_tables(server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("staff", staff(), encrypt=MONEY)
        with pytest.raises(ValueError, match="open transaction"), db.transaction():
            db.execute("DELETE FROM staff")
            with pytest.raises(ValueError, match="open transaction"):
                db.execute("DROP TABLE staff")
            db.write("other", staff(), encrypt=MONEY)
        assert contents(db) == rows_of(staff())


def test_a_lost_transaction_is_not_continued(server, server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("staff", staff(), encrypt=MONEY)
        with pytest.raises(he.Error, match="rolled this transaction back"), db.transaction():
            db.execute("DELETE FROM staff WHERE id = 1")
            server.run(f"KILL {db._backend.run('SELECT CONNECTION_ID()')[0][0]}")
            for _ in range(2):
                with pytest.raises(he.Error):
                    db.execute("DELETE FROM staff")
        assert contents(db) == rows_of(staff())


def test_a_deadlock_undoes_one_transaction_and_keeps_the_other(server_url, key):
    both_locked = threading.Barrier(2, timeout=60)

    def work(order):
        with he.sql.connect(server_url, key) as db, db.transaction():
            db.execute(f"UPDATE {order[0]} SET x = x + 1")
            both_locked.wait()
            db.execute(f"UPDATE {order[1]} SET x = x + 1")

    with he.sql.connect(server_url, key) as db:
        for name in "ab":
            db.write(name, pd.DataFrame({"x": [0]}), encrypt="x")
        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(work, order) for order in ("ab", "ba")]
        (failure,) = filter(None, (job.exception() for job in jobs))
        assert "run the transaction again" in str(failure)
        assert [db.query(f"SELECT x FROM {name}").x[0] for name in "ab"] == [1, 1]


def test_eight_connections_lose_nothing(url, key):
    rounds = 5

    def work(number):
        with he.sql.connect(url, key.public if number == 1 else key) as db:
            for _ in range(rounds):
                if number < 3:
                    with db.transaction():
                        db.execute("UPDATE t SET x = x - 7 WHERE id = 0")
                        db.execute("UPDATE t SET x = x + 7 WHERE id = ?", [number + 1])
                elif number < 5:
                    db.execute("UPDATE t SET x = x + 1 - 2 * (id - 8) WHERE id >= 8")
                    db.write("log", pd.DataFrame({"x": [1]}), encrypt="x", if_exists="append")
                elif number == 5:
                    db.vacuum("t")
                else:
                    assert db.query("SELECT SUM(x) FROM t").iloc[0, 0] == 1000
                    assert db.query("SELECT x FROM t").x.sum() == 1000

    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"id": range(10), "x": 100}), encrypt="x")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        found = db.query("SELECT x - 100 AS x FROM t ORDER BY id").x
        assert found.tolist() == [rounds * each for each in (-21, 7, 7, 7, 0, 0, 0, 0, 2, -2)]
        assert db.query("SELECT SUM(x) FROM log").iloc[0, 0] == 2 * rounds


def test_replacing_a_table_that_is_in_use(url, key):
    def work(number):
        with he.sql.connect(url, key) as db:
            for turn in range(6):
                if number < 2:
                    # Each version has the same total, and its encrypted column in another place.
                    frame = pd.DataFrame({"x": [turn, 100 - turn], "id": [0, 1]})
                    db.write(
                        "t", frame.iloc[:, :: 1 - 2 * number], encrypt="x", if_exists="replace"
                    )
                elif number == 2:
                    with db.transaction():
                        db.execute("UPDATE t SET x = x + 1 WHERE id = 0")
                        db.execute("UPDATE t SET x = x - 1 WHERE id = 1")
                assert db.query("SELECT SUM(x) FROM t").iloc[0, 0] == 100

    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"x": [100, 0], "id": [0, 1]}), encrypt="x")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert table_names(url) == {"t", "_he_blocks_t", "_he_catalog_t"}


# One interpreter forks a writer for each case. Each is killed once it has sent some of its rows.
KILLED = """
import os, signal, sys
import pandas as pd
import hecache as he
from hecache.sql._engines.mysql import backend as _mysql
from hecache.sql._engines.sqlite import backend as _sqlite

def dying(insert):
    def wrapper(self, table, *rest):
        insert(self, table, *rest)
        if not table.startswith("_he_blocks"):
            os.kill(os.getpid(), signal.SIGKILL)
    return wrapper

for backend in _mysql.MySQL, _sqlite.SQLite:
    backend.insert = dying(backend.insert)
for name, mode in ("new", "fail"), ("staff", "append"), ("staff", "replace"):
    if not os.fork():
        db = he.sql.connect(sys.argv[1], he.load_key(sys.argv[2]))
        if isinstance(db._backend, _sqlite.SQLite):
            db._backend.run("PRAGMA cache_size = 1")
        db.write(name, pd.DataFrame({"salary": range(5000)}), encrypt="salary", if_exists=mode)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_a_killed_writer_leaves_the_table_as_it_was(db, url, key, tmp_path):
    key.public.save(tmp_path / "k.pub")
    before = table_names(url)
    command = [sys.executable, "-c", KILLED, url, tmp_path / "k.pub"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.split() == [str(-signal.SIGKILL.value)] * 3, done.stderr
    assert contents(db) == rows_of(staff())
    assert "new" not in table_names(url)
    # A server takes a moment to notice that a client has gone.
    deadline = time.monotonic() + 30
    while table_names(url) != before:
        assert time.monotonic() < deadline
        db.vacuum()


def test_vacuum_takes_old_values_out_of_the_blocks(db, url, key):
    def in_blocks():
        blobs = [blob for (blob,) in plain_sql(url, "SELECT data FROM _he_blocks_staff")]
        slots = [(blob, n) for blob in blobs for n in range(_blobs.slot_count(blob))]
        each = (_blobs.join([b], np.zeros(1, int), np.array([n])) for b, n in slots)
        return blobs, {key.decrypt(he.EncryptedNumber(column)) for column in each}

    db.execute("DELETE FROM staff WHERE id = 4")
    db.execute("UPDATE staff SET salary = 1 WHERE id = 2")
    rows, (old_blobs, old) = contents(db), in_blocks()
    db.vacuum()
    assert old - in_blocks()[1] == {7200.75, 400, 6100.5}
    assert contents(db) == rows
    if url.startswith("sqlite"):
        stored = Path(parse_url(url).path).read_bytes()
        assert in_blocks()[0][0][-40:] in stored or in_blocks()[0][0][-80:-40] in stored
        assert not any(blob[-40:] in stored or blob[-80:-40] in stored for blob in old_blobs)


def spellings(number):
    """As text, and as SQLite, InnoDB and a blob would store it, also in a statement's hex."""
    packed = [number.to_bytes(6, "big"), number.to_bytes(6, "little"), str(number).encode()]
    packed += [struct.pack(order + "d", number) for order in "<>"]
    return packed + [each.hex().encode() for each in packed]


def test_no_plaintext_reaches_the_database(url, key, engine, running):
    first, inserted, assigned, added, public, limit, control = (
        73_519_846_201_357 + 1_111_111_111_117 * n for n in range(7)
    )
    server = engine != "sqlite" and running(engine)
    if server:
        server.run("SET GLOBAL general_log = ON")
    try:
        with he.sql.connect(url, key) as db, he.sql.connect(url, key.public) as writer:
            frame = pd.DataFrame({"id": [1, control], "x": first, "y": first})
            db.write("t", frame, encrypt=["x", "y"], variance=["x"], order_index="x")
            db.execute(f"INSERT INTO t VALUES (2, {inserted}, ?)", [inserted])
            db.execute(f"UPDATE t SET x = {assigned} WHERE id = 1")
            db.execute(f"UPDATE t SET x = x + ? WHERE x < {limit}", [added])
            db.vacuum()
            writer.execute(f"UPDATE t SET y = y + {public}")
            writer.execute("UPDATE t SET y = ? WHERE id = 1", [assigned])
            assert (
                db.query("SELECT SUM(y) FROM t").iloc[0, 0]
                == first + inserted + 2 * public + assigned
            )
    finally:
        if server:
            server.run("SET GLOBAL general_log = OFF")
    if server:
        # This writes the tables' pages to their files.
        plain_sql(url, "FLUSH TABLES t, _he_blocks_t, _he_catalog_t FOR EXPORT", "UNLOCK TABLES")
        places = [[server.general_log], (server.data_dir / parse_url(url).database).iterdir()]
    else:
        places = [Path(parse_url(url).path).parent.iterdir()]
    hidden = [first, inserted, assigned, added, public, limit, assigned + added, first + public]
    for files in places:
        data = b"".join(path.read_bytes() for path in files)
        found = [n for n in [*hidden, control] if any(each in data for each in spellings(n))]
        assert found == [control]


def test_old_functions_serve_and_missing_ones_name_the_remedy(server, server_url, key, monkeypatch):
    with he.sql.connect(server_url, key) as db:
        db.write("staff", staff(), encrypt=MONEY)
        with monkeypatch.context() as patch:
            patch.setattr("hecache._core.__version__", "999.0.0")
            assert db.query("SELECT SUM(bonus) FROM staff").iloc[0, 0] == 1700
        ((file,),) = server.run("SELECT dl FROM mysql.func WHERE name = 'he_version'")
        server.run("DROP FUNCTION he_version")
        try:
            with he.sql.connect(server_url) as new, pytest.raises(he.Error, match="mysql install"):
                new.query("SELECT SUM(bonus) FROM staff")
        finally:
            server.run("CREATE FUNCTION he_version RETURNS STRING SONAME %s", [file])


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit])
def test_an_interrupt_anywhere_in_a_function_of_sqlite_comes_through(key, kind):
    """A signal's handler may run as any Python function is entered, outside its own `try`."""
    sql = "SELECT dept, SUM(salary) FROM staff GROUP BY dept ORDER BY dept"
    with he.sql.connect("sqlite://", key) as db:
        db.write("staff", staff(), encrypt="salary")
        expected = db.query(sql)

        def interrupted(nth):
            entered = itertools.count()

            def strike(frame, event, _):
                is_callback = event == "call" and frame.f_code.co_filename == _functions.__file__
                if is_callback and next(entered) == nth:
                    raise kind

            sys.setprofile(strike)
            try:
                db.query(sql)
            except kind:
                return True
            finally:
                sys.setprofile(None)
            assert next(entered) <= nth
            return False

        assert len(list(itertools.takewhile(interrupted, itertools.count()))) > 2
        pd.testing.assert_frame_equal(db.query(sql), expected)
