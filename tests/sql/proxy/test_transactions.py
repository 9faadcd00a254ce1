"""Each client has its own transaction, and none holds up the others without need."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pymysql.constants import SERVER_STATUS

from hecache.sql._storage.reading import Reader
from tests.support.proxy import failure, rows, serving

pytestmark = pytest.mark.once

RAISE = "UPDATE staff SET salary = salary + 1 WHERE id = 2"


def salary(connection):
    return rows(connection, "SELECT salary - 61000 FROM staff WHERE id = 2")[0][0]


def test_changes_are_private_until_committed(proxy, client):
    with proxy.connect(autocommit=False) as other:
        assert client.get_autocommit() and not other.get_autocommit()
        # A client that has only read holds no lock.
        assert salary(other) == 0
        rows(client, RAISE)
        rows(other, RAISE)
        assert other.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        assert (salary(client), salary(other)) == (1, 2)
        other.rollback()
        assert not other.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        rows(other, RAISE)
        assert failure(other, "INSERT INTO staff (id) VALUES (9), (1)")[0] == 1062
        assert failure(other, "COMMIT AND CHAIN")[0] == 1235
        assert salary(client) == 1
        other.commit()
        assert rows(client, "SELECT COUNT(*) FROM staff") == [(3,)]
        for count, ending in enumerate(
            ["BEGIN", "CREATE INDEX i ON staff (hired)", "SET autocommit = 1"]
        ):
            rows(other, RAISE)
            rows(other, ending)
            assert salary(client) == 3 + count


def test_savepoints_and_read_only(client):
    steps = ["BEGIN", "SAVEPOINT a", RAISE, "SAVEPOINT b", RAISE, "SAVEPOINT c", "ROLLBACK TO b"]
    for sql in [*steps, RAISE, "ROLLBACK TO SAVEPOINT B", "RELEASE SAVEPOINT a"]:
        rows(client, sql)
    assert failure(client, "ROLLBACK TO b")[0] == 1305
    rows(client, "START TRANSACTION READ ONLY")
    assert failure(client, RAISE)[0] == 1792
    client.rollback()
    rows(client, "SET TRANSACTION READ ONLY")
    assert failure(client, RAISE)[0] == 1792
    assert salary(client) == 1
    rows(client, RAISE)


def test_a_client_that_drops_has_its_transaction_undone(proxy, client):
    with proxy.connect(autocommit=False) as other:
        rows(other, "UPDATE staff SET salary = 0")
        other._sock.shutdown(socket.SHUT_RDWR)
        # This waits for the other's lock.
        rows(client, RAISE)
    assert salary(client) == 1


def test_eight_clients_lose_no_update(proxy, client):
    together = threading.Barrier(8)

    def work(number):
        with proxy.connect(autocommit=False) as own:
            together.wait(60)
            if number % 2:
                rows(own, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            ending = "" if number % 2 else "FOR UPDATE"
            ((old,),) = rows(own, f"SELECT salary FROM staff WHERE id = 2 {ending}")
            rows(own, "UPDATE staff SET salary = %s WHERE id = 2", [old + Decimal("0.01")])
            rows(own, "INSERT INTO staff (name) VALUES (%s)", [str(number)])
            own.commit()
            return rows(own, "SELECT name FROM staff WHERE id = LAST_INSERT_ID()")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[(str(each),)] for each in range(8)]
    assert salary(client) == Decimal("0.08")


def test_a_slow_query_blocks_no_other(proxy, client, monkeypatch):
    started, released, load = threading.Event(), threading.Event(), Reader.load

    def slow(reader):
        """The first query stops here, with its snapshot open."""
        if not started.is_set():
            started.set()
            assert released.wait(60)
        load(reader)

    monkeypatch.setattr(Reader, "load", slow)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(salary, client)
        assert started.wait(60)
        with proxy.connect() as other:
            rows(other, RAISE)
            assert salary(other) == 1
        released.set()
        assert answer.result() == 0


def test_a_transaction_that_the_database_ends_is_reported(key, server, server_url):
    with serving(server_url, key) as proxy, proxy.connect(autocommit=False) as client:
        rows(client, "CREATE TABLE t (x INT ENCRYPTED)")
        rows(client, "SAVEPOINT a")
        rows(client, "INSERT INTO t VALUES (1)")
        ((own,),) = server.run(
            "SELECT MAX(id) FROM information_schema.processlist WHERE db = %s", [proxy.name]
        )
        server.run(f"KILL {own}")
        assert failure(client, "INSERT INTO t VALUES (2)")[0] == 1213
        rows(client, "INSERT INTO t VALUES (3)")
        client.commit()
        assert rows(client, "SELECT x FROM t") == [(3,)]
