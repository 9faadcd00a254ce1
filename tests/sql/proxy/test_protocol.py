"""Logging in, the limits, TLS, character sets and prepared statements."""

import contextlib
import ctypes
import datetime as dt
import ipaddress
import logging
import os
import socket
import ssl
import stat
import struct
import time
from unittest import mock

import pymysql
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pymysql.constants import CLIENT, COMMAND
from pymysql.constants import FIELD_TYPE as T

from hecache.sql._proxy import server
from tests.support.proxy import CClient, failure, moment, rows, serving

pytestmark = pytest.mark.once

# The start of a login, up to the user's name.
LOGIN = struct.pack("<IIB23x", CLIENT.PROTOCOL_41 | CLIENT.SECURE_CONNECTION, 2**24, 45)


@pytest.fixture
def file_url(tmp_path):
    return f"sqlite:///{tmp_path}/shop.db"


def packet(number, payload):
    return len(payload).to_bytes(3, "little") + bytes([number]) + payload


@contextlib.contextmanager
def greeted(proxy):
    with socket.socket(socket.AF_UNIX) as own:
        own.settimeout(60)
        own.connect(proxy.address)
        assert b"-hecache" in own.recv(4096)
        yield own


def last_error(own):
    """The number in the next packet, after which the proxy must hang up."""
    reply = own.recv(4096)
    with contextlib.suppress(ConnectionResetError):
        assert own.recv(1) == b""
    assert reply[4] == 0xFF
    return int.from_bytes(reply[5:7], "little")


def refused_login(proxy, **options):
    with pytest.raises(pymysql.OperationalError) as caught:
        proxy.connect(**options)
    return caught.value.args[0]


def test_only_the_right_login_is_served(local):
    wrong = [
        {"password": "wrong"},
        {"password": ""},
        {"user": "root"},
        {"user": "root", "password": ""},
    ]
    assert [refused_login(local, **each) for each in wrong] == [1045] * 4
    assert refused_login(local, database="elsewhere") == 1049
    assert refused_login(local, charset="gbk") == 1115
    with local.connect(database="payroll") as client:
        assert rows(client, "SELECT DATABASE(), CURRENT_USER") == [("payroll", "hecache@%")]


@pytest.mark.parametrize(
    ("sent", "number"),
    [
        (packet(1, LOGIN + b"hecache\0\0") + packet(0, b"\x03SELECT 1"), 1045),
        (packet(1, LOGIN + b"hecache"), 1835),
        (packet(1, LOGIN + b"hecache\0\x14short"), 1835),
        (packet(1, b""), 1835),
        (packet(7, LOGIN), 1835),
        (packet(1, bytes(40)), 1043),
        (packet(1, bytes(4097))[:4], 1153),
    ],
    ids=["wrong", "no end", "short proof", "empty", "out of order", "old", "large"],
)
def test_a_bad_login_ends_the_connection(local, sent, number):
    with greeted(local) as own:
        own.sendall(sent)
        assert last_error(own) == number


def test_a_login_has_one_deadline_and_a_session_none(file_url, key):
    with serving(file_url, key, login_seconds=0.5) as proxy, proxy.connect() as client:
        with greeted(proxy) as own, pytest.raises(ConnectionError):
            for byte in packet(1, bytes(1000)):
                own.sendall(bytes([byte]))
                time.sleep(0.05)
        assert rows(client, "SELECT 1") == [(1,)]


def test_connections_and_packets_are_limited(file_url, key):
    with serving(file_url, key, connections=2, packet=1024) as proxy, proxy.connect() as client:
        with greeted(proxy) as own:
            assert refused_login(proxy) == 1040
            own.shutdown(socket.SHUT_WR)
            assert own.recv(1) == b""
        with contextlib.closing(CClient(proxy.address)) as c, c.prepared("SELECT ?") as statement:
            _ = c.bind(statement, [(T.STRING, b"")])
            for expected, pieces in ((1153, 3), ([(b"x" * 800,)], 2)):
                for _piece in range(pieces):
                    c.call("stmt_send_long_data", statement, 0, b"x" * 400, ctypes.c_ulong(400))
                assert c.execute(statement) == expected
        longest = "SELECT @@max_allowed_packet".ljust(1023)
        assert rows(client, longest) == [(1024,)]
        # Only the header, so that the client is not still writing when the proxy hangs up.
        client._sock.sendall(packet(0, bytes(1025))[:4])
        assert last_error(client._sock) == 1153


def test_a_row_may_span_packets(local):
    with local.connect(max_allowed_packet=2**26) as client:
        ((a, b),) = rows(client, "SELECT LPAD('', 9000000, 'a'), LPAD('', 7777207, 'b')")
        assert (a.count("a"), b.count("b")) == (9000000, 7777207)
        assert rows(client, "SELECT 1") == [(1,)]


def test_the_socket_is_private_from_the_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, modes, bind = type(tmp_path)("own.sock"), [], socket.socket.bind

    def watched(own, address):
        bind(own, address)
        modes.append(stat.S_IMODE(os.stat(address).st_mode))

    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    monkeypatch.setattr(socket.socket, "bind", watched)
    with server.on_socket(path), pytest.raises(FileExistsError), server.on_socket(path):
        pass
    assert modes == [0o600] and not path.exists()
    path.write_text("kept")
    with pytest.raises(FileExistsError), server.on_socket(path):
        pass
    assert path.read_text() == "kept"


def test_only_loopback_does_without_tls():
    # With the module a mock, nothing can be bound whatever the outcome.
    with mock.patch.object(server, "socket") as sockets:
        for host in ("0.0.0.0", "::", "192.0.2.1", "example.invalid", ""):
            with pytest.raises(ValueError, match=r"--tls-cert|IP address"):
                server.on_port(host, 0, None)
        assert sockets.mock_calls == []
        server.on_port("192.0.2.1", 0, mock.sentinel.tls)
        server.on_port("localhost", 0, None)
        bound = [each.args[0][0] for each in sockets.create_server.call_args_list]
    assert bound == ["192.0.2.1", "127.0.0.1"]


def certificate(path):
    """One for 127.0.0.1 that signs itself, with its key."""
    private, now = ec.generate_private_key(ec.SECP256R1()), dt.datetime.now(dt.timezone.utc)
    name, day = x509.Name.from_rfc4514_string("CN=proxy"), dt.timedelta(1)
    builder = x509.CertificateBuilder(name, name, private.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = builder.add_extension(address, critical=False).sign(private, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = private.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    return path


def test_tls_is_required_once_it_is_offered(file_url, key, tmp_path):
    path = certificate(tmp_path / "proxy.pem")
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.load_verify_locations(path)
    with serving(file_url, key, tcp=True, tls=server.tls_context(path, None)) as proxy:
        assert refused_login(proxy) == 3159
        assert refused_login(proxy, ssl=trusting, password="wrong") == 1045
        client = proxy.connect(ssl=trusting)
        assert client._sock.version() == "TLSv1.3" and rows(client, "SELECT 1") == [(1,)]
    # Stopping the proxy has ended the connection.
    assert failure(client, "SELECT 1")[0] in (2006, 2013)
    with pytest.raises(ValueError, match="--tls-cert"):
        server.tls_context(tmp_path / "missing.pem", None)


def test_strings_and_character_sets(local):
    with local.connect() as client, client.cursor() as cursor:
        cursor.execute(
            b"SELECT 'a''b\\%\\q', \"it's\", N'\xc3\xa9', _utf8mb4'@@x', "
            b"'a\0b', '\xff\\'', _binary'\\n', "
            b"_binary 0xF00, -- ' ?\n 1--1, LENGTH(VERSION()) # ?"
        )
        values = "a'b\\%q", "it's", "é", "@@x", "a\0b", b"\xff'", b"\n", b"\x0f\0", 2, 14
        assert cursor.fetchall() == (values,)
        assert cursor.description[-1][0] == "LENGTH(VERSION())"
    with local.connect(charset="latin1") as client:
        assert rows(client, "SELECT 'é€', LENGTH('é€')") == [("é€", 5)]
        assert failure(client, "SELECT UPPER('µ')")[0] == 1366


def test_settings_last_until_a_reset(local):
    with local.connect() as client:
        rows(
            client,
            "SET @@session.autocommit = OFF, character_set_results = NULL, time_zone = 'UTC'",
        )
        rows(client, "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        assert failure(client, "SET autocommit = 1, sql_safe_updates = 1")[0] == 1231
        both = "SELECT @@autocommit, @@SESSION.tx_isolation"
        assert rows(client, both) == [(0, "SERIALIZABLE")]
        assert rows(client, r"SHOW VARIABLES LIKE 'time\_z%'") == [("time_zone", "+00:00")]
        client._execute_command(0x1F, b"")
        client._read_ok_packet()
        assert rows(client, both) == [(1, "READ-COMMITTED")]
        client._execute_command(COMMAND.COM_SHUTDOWN, b"")
        with pytest.raises(pymysql.OperationalError, match="1047"):
            client._read_ok_packet()
        client.ping()


def test_prepared_statements_take_values_and_never_text(local):
    text = b"'); DROP TABLE bound; -- \\1 ? \0\xc3\xa9"
    columns = [
        ("TEXT HIDDEN", T.STRING, text, text),
        ("BLOB", T.BLOB, b"ab", b"ab"),
        ("BIGINT UNSIGNED HIDDEN", -T.LONGLONG, b"\xff" * 8, b"18446744073709551615"),
        ("INT ENCRYPTED", T.TINY, b"\xff", b"-1"),
        ("DECIMAL(30, 2) ENCRYPTED", T.NEWDECIMAL, b"1" * 28 + b".5", b"1" * 28 + b".50"),
        ("DOUBLE", T.FLOAT, struct.pack("f", 0.1), b"0.1"),
        ("DATE TOKENIZED", T.DATE, moment(2024, 2, 29), b"2024-02-29"),
        ("DATETIME", T.DATETIME, moment(2024, 1, 2, 3, 4, 5, 6), b"2024-01-02 03:04:05.000006"),
        ("TIME HIDDEN", T.TIME, moment(0, 0, 0, 3, 4, 5), b"03:04:05"),
        ("INT", T.NULL, b"", None),
    ]
    with local.connect() as client:
        rows(
            client,
            f"CREATE TABLE bound ({', '.join(f'c{i} {c[0]}' for i, c in enumerate(columns))})",
        )
    with contextlib.closing(CClient(local.address)) as c:
        with c.prepared(f"INSERT /* ? */ INTO bound VALUES (?{', ?' * 9})") as insert:
            buffers = c.bind(insert, [each[1:3] for each in columns])
            # After the first time, the library leaves the types out.
            assert [c.execute(insert) for _ in range(3)] == [[]] * 3
            assert c.call("stmt_affected_rows", insert) == 1
        with c.prepared("SELECT *, '?' FROM bound WHERE c0 = ? LIMIT ?") as select:
            buffers += c.bind(select, [(T.STRING, text), (T.SHORT, b"\3\0")])
            expected = [(*(each[3] for each in columns), b"?")] * 3
            assert c.execute(select) == expected
            # STMT_ATTR_CURSOR_TYPE, with which the rows are fetched one at a time.
            c.call("stmt_attr_set", select, 1, ctypes.byref(ctypes.c_ulong(1)))
            assert c.execute(select) == expected
        with c.prepared("SELECT ?") as select:
            buffers += c.bind(select, [(T.DOUBLE, struct.pack("d", float("nan")))])
            assert c.execute(select) == 1366
            for digits, number in ((b"one", 1366), (b"1e-999999999", 1105)):
                buffers += c.bind(select, [(T.NEWDECIMAL, digits)])
                assert c.execute(select) == number


def test_no_value_is_logged(local, caplog, capfd, monkeypatch):
    caplog.set_level(logging.DEBUG)
    with local.connect() as client:
        rows(client, "SELECT 'secret'")
        for sql in (
            "SELECT 1 'secret' secret",
            "DROP secret 'secret'",
            "SET a = 'secret'",
            "secret",
        ):
            failure(client, sql)
        monkeypatch.setattr("hecache.sql._proxy.tables.Tables.select", lambda *_: {}["secret"])
        assert failure(client, "SELECT 1")[0] == 1105
    assert refused_login(local, user="secret", password="secret") == 1045
    for name in ("sqlglot", "mysql_mimic.connection"):
        logging.getLogger(name).critical("secret")
    assert "KeyError" in caplog.text and "error 1045" in caplog.text
    assert "secret" not in caplog.text + "".join(capfd.readouterr())
