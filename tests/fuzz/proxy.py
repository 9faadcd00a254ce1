"""What a client sends to the proxy, which runs in this thread and on no real socket."""

import contextlib
import io
import logging
import tempfile
from pathlib import Path

from pymysql.constants import COMMAND

import hecache as he
from hecache.sql._proxy import client, connection, login, refusals, settings, tables, wire
from tests.support.frozen import FOLDER
from tests.support.mutations import COMMANDS, LOGIN, PREPARE, QUERIES, packet

REFUSALS = (refusals.Refusal,)
KEY, LIMIT = he.load_key(FOLDER / "secret.key"), 2**12
IMAGE = (FOLDER.parent / "v2" / "whole-tables.sqlite").read_bytes()
SCRATCH = tempfile.TemporaryDirectory()
FILE = Path(SCRATCH.name, "payroll.db")
SEPARATOR = b"\n|\n"
OWN = [
    b"SHOW CREATE TABLE visits",
    b"SHOW FULL COLUMNS FROM staff LIKE 'n%'",
    b"SHOW INDEX FROM visits",
    b"BEGIN; SAVEPOINT a; DELETE FROM visits; ROLLBACK TO a; COMMIT; USE payroll",
    b"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET NAMES latin1; SHOW TABLES",
]


class Socket(io.BytesIO):
    recv = io.BytesIO.read

    def dup(self):
        return self

    def sendall(self, data):
        pass


def fail_on_error(record):
    """The proxy answers every exception, and logs one that is no refusal."""
    assert record.levelno < logging.ERROR, record.getMessage()


def log_in(data):
    """No password has this digest, so even the sample is refused."""
    with contextlib.suppress(ConnectionResetError, refusals.Refusal):
        login.log_in(wire.Wire(Socket(data)), 1, "00" * 20, None)


def serve(data):
    FILE.write_bytes(IMAGE)
    sent = b"".join(packet(0, each) for each in data.split(SEPARATOR))
    own = client.Client(
        tables.Source(f"sqlite:///{FILE}", KEY), settings.Settings("payroll", 1, LIMIT)
    )
    with contextlib.closing(own), contextlib.suppress(ConnectionResetError):
        connection.Connection(wire.Wire(Socket(sent)), own, LIMIT).serve()


def session(*commands):
    return SEPARATOR.join(bytes([command]) + data for command, data in commands), serve


refusals.log.addFilter(fail_on_error)
CASES = [(packet(1, LOGIN), log_in)]
CASES += [session(PREPARE, each) for each in dict.fromkeys(COMMANDS)]
CASES += [session(PREPARE, *COMMANDS[::-1], *COMMANDS[-4:])]
CASES += [
    session(*((COMMAND.COM_QUERY, part) for part in each.split(b"; ")))
    for each in [*OWN, *map(str.encode, QUERIES)]
]
