"""Damaged packets and statements get a refusal, and never an error of the proxy's own."""

import logging
import random
import socket

import pytest
from pymysql.constants import COMMAND

from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._parse import ddl
from tests.support.mutations import COMMANDS, DEFINITIONS, LOGIN, PREPARE, packet
from tests.support.proxy import failure, rows

pytestmark = pytest.mark.once


def mutated(chance, sample, spares):
    own = list(sample)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(own) + 1)
        own[at : at + chance.choice([0, 1, 1, 2, 999])] = chance.choices(
            spares, k=chance.randrange(2)
        )
    return own


@pytest.mark.parametrize("dialect", [MySQLDialect(), SQLiteDialect()], ids=["mysql", "sqlite"])
def test_definitions(dialect):
    chance, outcomes = random.Random(1), set()
    spares = [*" ".join(DEFINITIONS).split(), *"'\"`[\\", "/*", "-1", "9" * 30, "é"]
    for _ in range(1000):
        sql = " ".join(mutated(chance, chance.choice(DEFINITIONS).split(), spares))
        try:
            outcome = ddl.parse(sql, None, dialect)
        except (ValueError, TypeError) as error:
            outcome = error
        outcomes.add(type(outcome).__name__)
    assert outcomes >= {"NewTable", "Additions", "DropIndex", "ValueError"}


def finish(own, data):
    """All that the proxy sends before it hangs up."""
    own.sendall(data)
    own.shutdown(socket.SHUT_WR)
    with own.makefile("rb") as file:
        return file.read()


def test_packets(local, caplog):
    chance, spares = random.Random(1), [*range(256), *b"\0\xfe\xff'`(?" * 20]
    for _ in range(50):
        with socket.socket(socket.AF_UNIX) as own:
            own.settimeout(60)
            own.connect(local.address)
            own.recv(4096)
            assert finish(own, packet(1, bytes(mutated(chance, LOGIN, spares))))[4] in b"\xfe\xff"

    commands = [PREPARE, *COMMANDS]
    commands += [
        (command, bytes(mutated(chance, data, spares)))
        for command, data in chance.choices(COMMANDS, k=400)
    ]
    commands += [(COMMAND.COM_QUERY, b"SELECT 'still serving'")]
    with local.connect() as client:
        client._sock.settimeout(60)
        sent = b"".join(packet(0, bytes([command]) + data) for command, data in commands)
        assert b"\x0dstill serving" in finish(client._sock, sent)[-30:]
    assert [each.message for each in caplog.records if each.levelno >= logging.ERROR] == []


def test_long_runs_are_scanned_once(local):
    """A pattern that tried each way to split one of these would outlast the client's timeout."""
    with local.connect() as client:
        assert rows(client, f"SELECT ABS({' ' * 300_000}-1)") == [(1,)]
        assert failure(client, f"SET autocommit = {'1' * 300_000}x")[0] == 1231
        assert failure(client, f"SELECT 1 + '{'1' * 300_000}x'")[0] == 1235
