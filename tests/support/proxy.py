"""A proxy in a thread of the test's own process, and clients of it."""

import contextlib
import ctypes
import ctypes.util
import struct
import tempfile
import threading
from pathlib import Path

import pymysql
import pytest

from hecache.sql._proxy import server, tables

PASSWORD = "correct horse"


class Served:
    def __init__(self, listener, name):
        self.name, self.address = name, listener.getsockname()

    def connect(self, **options):
        if isinstance(self.address, str):
            place = {"unix_socket": self.address}
        else:
            place = {"host": self.address[0], "port": self.address[1]}
        usual = {"user": "hecache", "password": PASSWORD, "autocommit": True, "read_timeout": 60}
        if "ssl" not in options:
            usual["ssl_disabled"] = True
        return pymysql.connect(**place | usual | options)


@contextlib.contextmanager
def serving(url, key, *, tcp=False, tls=None, require=None, **limits):
    with contextlib.ExitStack() as stack:
        # A path of pytest's may be too long for a socket.
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "proxy.sock")
        listening = server.on_port("127.0.0.1", 0, tls) if tcp else server.on_socket(path)
        listener, source = stack.enter_context(listening), tables.Source(url, key, require)
        proxy, ended = server.Proxy(source, PASSWORD, server.Limits(**limits), tls), []
        thread = threading.Thread(target=lambda: ended.append(proxy.serve(listener)))
        thread.start()
        try:
            yield Served(listener, source.name)
        finally:
            proxy.stop()
            thread.join()
        assert ended == [True]


def rows(connection, sql, params=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def failure(connection, sql, params=None):
    """The error's number and message."""
    try:
        found = rows(connection, sql, params)
    except pymysql.MySQLError as error:
        return error.args
    pytest.fail(f"{sql} gave {found}")


class _Bind(ctypes.Structure):
    """MYSQL_BIND, from mariadb_stmt.h."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("length", "is_null", "buffer")),
        ("private", ctypes.c_void_p * 5),
        ("buffer_length", ctypes.c_ulong),
        ("offsets", ctypes.c_ulong * 2),
        ("flags", ctypes.c_uint * 2),
        ("buffer_type", ctypes.c_int),
        ("error_value", ctypes.c_char),
        ("is_unsigned", ctypes.c_bool),
        ("extension", ctypes.c_void_p),
    )


def moment(*parts):
    """MYSQL_TIME, from the year to the microsecond."""
    return struct.pack("6IL?i", *parts, *[0] * (9 - len(parts)))


class CClient:
    """MariaDB's C library, since PyMySQL has no prepared statements."""

    def __init__(self, path):
        self._library = ctypes.CDLL(ctypes.util.find_library("mariadb") or "libmariadb.so.3")
        for name in ("init", "real_connect", "stmt_init"):
            getattr(self._library, f"mysql_{name}").restype = ctypes.c_void_p
        self.handle = ctypes.c_void_p(self.call("init", None))
        login = b"localhost", b"hecache", PASSWORD.encode(), None, 0, path.encode()
        assert self.call("real_connect", self.handle, *login, ctypes.c_ulong(0))
        assert self.call("set_character_set", self.handle, b"utf8mb4") == 0

    def call(self, name, *arguments):
        return getattr(self._library, f"mysql_{name}")(*arguments)

    def close(self):
        self.call("close", self.handle)

    @contextlib.contextmanager
    def prepared(self, sql):
        statement = ctypes.c_void_p(self.call("stmt_init", self.handle))
        text = sql.encode()
        assert self.call("stmt_prepare", statement, text, ctypes.c_ulong(len(text))) == 0
        try:
            yield statement
        finally:
            self.call("stmt_close", statement)

    def bind(self, statement, parameters):
        """Each is the number of a type and its bytes. Keep the buffers that this returns."""
        binds = (_Bind * len(parameters))()
        buffers = [ctypes.create_string_buffer(data) for _, data in parameters]
        for bind, buffer, (kind, data) in zip(binds, buffers, parameters, strict=True):
            bind.buffer, bind.buffer_length = ctypes.addressof(buffer), len(data)
            bind.buffer_type, bind.is_unsigned = abs(kind), kind < 0
        assert not self.call("stmt_bind_param", statement, binds) & 0xFF
        return buffers

    def execute(self, statement):
        """The rows, as the library spells them, or the number of an error."""
        if self.call("stmt_execute", statement):
            return self.call("stmt_errno", statement)
        if not (count := self.call("stmt_field_count", statement)):
            return []
        binds = (_Bind * count)()
        cells = [
            (ctypes.create_string_buffer(999), ctypes.c_ulong(), ctypes.c_bool()) for _ in binds
        ]
        for bind, cell in zip(binds, cells, strict=True):
            bind.buffer, bind.length, bind.is_null = map(ctypes.addressof, cell)
            bind.buffer_type, bind.buffer_length = pymysql.constants.FIELD_TYPE.STRING, 999
        assert not self.call("stmt_bind_result", statement, binds) & 0xFF
        found = []
        while self.call("stmt_fetch", statement) == 0:
            found.append(tuple(None if null else own.raw[: n.value] for own, n, null in cells))
        return found
