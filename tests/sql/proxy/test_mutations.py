"""Damaged packets and statements get a refusal, and never an error of the proxy's own."""

import logging
import random
import socket
import struct

import pytest
from pymysql.constants import CLIENT, COMMAND
from pymysql.constants import FIELD_TYPE as T

from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._parse import ddl
from tests.support.proxy import failure, rows

pytestmark = pytest.mark.once

DEFINITIONS = [
    "CREATE TABLE IF NOT EXISTS `t` ( id INT UNSIGNED AUTO_INCREMENT , s VARCHAR ( 9 ) DEFAULT "
    "'a''b' , k DATE TOKENIZED ( \"d\" ) NOT NULL , e DECIMAL ( 8 , 2 ) ENCRYPTED , CONSTRAINT c "
    "PRIMARY KEY ( id ) , KEY [i] ( s ( 3 ) DESC ) ) ENGINE = InnoDB AUTO_INCREMENT = 5 ;",
    "ALTER TABLE t ADD COLUMN IF NOT EXISTS b BLOB DEFAULT ( x'00' ) , ADD ( n TEXT HIDDEN )",
    "CREATE UNIQUE INDEX IF NOT EXISTS i USING BTREE ON t ( a , b ) -- done",
    "DROP INDEX IF EXISTS i ON t /* done */",
]
STATEMENTS = [
    b"SET @@session.autocommit = 1, NAMES 'utf8mb4' COLLATE utf8mb4_bin",
    b"SHOW VARIABLES LIKE 'a\\_%'",
    b"--SET",
    b"START TRANSACTION READ ONLY",
    b"SELECT _binary 0xF, 'a\0\\'', NOW(3), @@version FROM DUAL FOR SHARE",
]
PARAMETERS = {
    T.SHORT: b"\1\0",
    T.DOUBLE: struct.pack("<d", 0.5),
    T.NEWDECIMAL: b"\x031.5",
    T.STRING: b"\xfc\2\0ab",
    T.DATETIME: b"\x0b" + struct.pack("<H5BI", 2024, 1, 2, 3, 4, 5, 6),
    T.TIME: b"\x0c" + struct.pack("<BI3BI", 0, 1, 2, 3, 4, 5),
}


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


def packet(number, payload):
    return len(payload).to_bytes(3, "little") + bytes([number]) + payload


def finish(own, data):
    """All that the proxy sends before it hangs up."""
    own.sendall(data)
    own.shutdown(socket.SHUT_WR)
    with own.makefile("rb") as file:
        return file.read()


def test_packets(local, caplog):
    chance, spares = random.Random(1), [*range(256), *b"\0\xfe\xff'`(?" * 20]
    flags = CLIENT.PROTOCOL_41 | CLIENT.SECURE_CONNECTION | CLIENT.CONNECT_WITH_DB
    login = struct.pack("<IIB23x", flags, 0, 45) + b"hecache\0\x14" + bytes(20) + b"payroll\0"
    for _ in range(50):
        with socket.socket(socket.AF_UNIX) as own:
            own.settimeout(60)
            own.connect(local.address)
            own.recv(4096)
            assert finish(own, packet(1, bytes(mutated(chance, login, spares))))[4] in b"\xfe\xff"

    first, types = struct.pack("<I", 1), b"".join(bytes([each, 0]) for each in PARAMETERS)
    execute = first + b"\1" + first + b"\0\1" + types + b"".join(PARAMETERS.values())
    samples = [(COMMAND.COM_QUERY, each) for each in STATEMENTS]
    samples += [(COMMAND.COM_STMT_EXECUTE, execute)] * 4
    samples += [(COMMAND.COM_STMT_FETCH, first * 2), (COMMAND.COM_FIELD_LIST, b"staff\0")]
    samples += [(COMMAND.COM_STMT_SEND_LONG_DATA, first + b"\3\0ab")]
    commands = [(COMMAND.COM_STMT_PREPARE, b"SELECT ?, ?, ?, ?, ?, ?"), *samples]
    commands += [
        (command, bytes(mutated(chance, data, spares)))
        for command, data in chance.choices(samples, k=400)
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
