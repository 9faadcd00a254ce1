"""MySQL and MariaDB, through PyMySQL."""

from __future__ import annotations

import contextlib
import datetime
import math
import re
from collections.abc import Generator, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hecache.errors import CapacityError, Error
from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.mysql.schema import Schema
from hecache.sql._engines.sqlite.as_mysql import SQLiteAsMySQL
from hecache.sql._engines.url import NO_DRIVER, MySQLURL
from hecache.sql._storage import functions
from hecache.sql._storage.backend import (
    LOCK_SECONDS,
    Columns,
    Conflict,
    Duplicate,
    Row,
    TooLong,
    backticked,
)
from hecache.sql._types import timestamp_text

try:
    import pymysql
    from pymysql.constants import CLIENT, ER
except ImportError as missing:
    raise ImportError(NO_DRIVER) from missing

# Quoting depends on the mode, so the server's own is never used.
_SQL_MODE = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_ZERO_DATE,NO_ZERO_IN_DATE"
# Servers sort by only this much of a text, which by default is as few as 256 characters.
_SORT_BYTES = 2**14
# The most that servers allow. With their 4, salary * (1 / 12) would be out by 0.04%.
_QUOTIENT_PLACES = 30
# InnoDB's answer to a write under READ COMMITTED with binlog_format=STATEMENT.
_STATEMENT_LOGGING = 1665
# Deprecated syntax, twice, and a list too long for the range optimiser.
_HARMLESS_WARNINGS = (1287, 1681, 3170)
_STATEMENT_BYTES = 2**20
_QUOTED_OR_MARK = re.compile(r"""'(?:[^'\\]+|\\.)*'|"(?:[^"\\]+|\\.)*"|`[^`]*`|\?""", re.DOTALL)
_ER_TABLE_DEF_CHANGED, _ER_CONCURRENT_DDL = 1412, 1684
_CONFLICTS = (ER.LOCK_DEADLOCK, ER.TABLE_EXISTS_ERROR, _ER_TABLE_DEF_CHANGED, _ER_CONCURRENT_DDL)
# The second is what a user without grants gets for an unknown function.
_NO_FUNCTION = (ER.SP_DOES_NOT_EXIST, ER.PROCACCESS_DENIED_ERROR)
_INSTALL = "on the server's machine, run: hecache mysql install URL"
_ESCAPES = (("\\", "\\\\"), ("'", "''"), ("\0", "\\0"))


def _literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise ValueError(f"MySQL has no {value}; use a finite number or None")
        if isinstance(value, Decimal):
            return f"{value:f}"
        return text if "e" in (text := float.__repr__(value)) else text + "e0"
    if isinstance(value, bytes | bytearray | memoryview):
        return f"X'{value.hex()}'"
    if isinstance(value, datetime.datetime):
        text = timestamp_text(value)
        return f"TIMESTAMP '{text if ' ' in text else text + ' 00:00:00'}'"
    if isinstance(value, datetime.date):
        return f"DATE '{value.isoformat()}'"
    if not isinstance(value, str):
        raise TypeError(f"a {type(value).__name__} cannot be a parameter")
    for old, new in _ESCAPES:
        value = value.replace(old, new)
    return f"'{value}'"


def _bound(sql: str, parameters: Sequence[Any]) -> str:
    if not parameters:
        return sql
    literals = map(_literal, parameters)
    return _QUOTED_OR_MARK.sub(lambda m: next(literals) if m[0] == "?" else m[0], sql)


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())


def _literals(array: Any) -> Any:
    """`_literal` for a whole array."""
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        return pa.array(map(_literal, array.to_pylist()), pa.large_string())
    texts = array.cast(pa.large_string())
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        for old, new in _ESCAPES:
            texts = pc.replace_substring(texts, old, new)
        texts = pc.binary_join_element_wise(_text("'"), texts, _text("'"), _text(""))
    elif pa.types.is_decimal(array.type):
        # Arrow writes a small decimal with an exponent, and bare that would be a double.
        texts = pc.binary_join_element_wise(_text("'"), texts, _text("'"), _text(""))
    return texts.fill_null("NULL")


def _code(error: Error) -> Any:
    return error.__cause__ and error.__cause__.args[0]


def _translated(problem: pymysql.MySQLError) -> Exception:
    code, message = problem.args if len(problem.args) == 2 else (0, str(problem))
    if code in _CONFLICTS:
        return Conflict(f"another connection got in the way ({message}); run the transaction again")
    if code == ER.DATA_TOO_LONG:
        return TooLong(f"{message}; store it outside a transaction, which widens the column")
    if code == ER.DUP_ENTRY:
        key = message.rpartition(" for key ")[2]
        return Duplicate(f"two rows would have the same key {key}; change or delete one of them")
    if code == ER.BLOB_KEY_WITHOUT_LENGTH:
        return Error(f"{message}; to store long text, index only a prefix, as in `name`(255)")
    if code == _STATEMENT_LOGGING:
        return Error("the server logs statements; set its binlog_format to ROW or MIXED")
    if known := functions.translate(message):
        return known
    return Error(f"MySQL error {code}: {message or 'the connection is closed'}")


class MySQL(Schema):
    dialect = MySQLDialect
    for_update = " FOR UPDATE"
    locks_all_tables = False

    def __init__(self, url: MySQLURL) -> None:
        if url.database is None:
            raise ValueError("the URL names no database; write mysql://user@host/database")
        self._url = url
        self._packet = _STATEMENT_BYTES
        self._is_strict = False
        self._connect()

    def in_memory(self) -> type[SQLiteAsMySQL]:
        return SQLiteAsMySQL

    def _connect(self) -> None:
        with self._translating():
            self._connection = self._url.connect(autocommit=True, client_flag=CLIENT.FOUND_ROWS)
        self._has_functions = False
        self._isolation = ""
        try:
            ((version, self._packet, self._ignores_case),) = self.run(
                "SELECT VERSION(), @@max_allowed_packet, @@lower_case_table_names"
            )
            # Text compares by code point, with no padding, as in pandas and SQLite.
            collation = "utf8mb4_nopad_bin" if "MariaDB" in version else "utf8mb4_0900_bin"
            self.table_options = f" ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE {collation}"
            self.run(
                f"SET NAMES utf8mb4 COLLATE {collation}, SESSION sql_mode = '{_SQL_MODE}', "
                "time_zone = '+00:00', sql_safe_updates = 0, sql_big_selects = 1, "
                f"sql_select_limit = {2**64 - 1}, completion_type = 0, "
                f"max_sort_length = {_SORT_BYTES}, div_precision_increment = {_QUOTIENT_PLACES}, "
                f"sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, {2**21}) AS UNSIGNED), "
                f"innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS}"
            )
            if "MariaDB" in version:
                # The cache opens a snapshot before a query holds all its tables.
                self.run("SET SESSION query_cache_type = OFF")
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except pymysql.MySQLError as problem:
            if self._has_functions and re.search(r"FUNCTION \S+\.he_\w+ does not", str(problem)):
                self._has_functions = False
                self.require_functions()
            raise _translated(problem) from problem

    def _send(self, cursor: Any, statement: str | bytes) -> int:
        data = statement.encode() if isinstance(statement, str) else statement
        # The server would drop the connection.
        if len(data) + 2 > self._packet:
            raise CapacityError(
                f"a statement of {len(data):,} bytes is past the server's max_allowed_packet of "
                f"{self._packet:,}; raise that setting"
            )
        return int(cursor.execute(data))

    def quote(self, name: str) -> str:
        # MySQL would read each as a ?, and so take one table for another.
        if max(name, default="") > "\uffff":
            raise ValueError(
                f"a name on MySQL holds no emoji or other character past U+FFFF: {name!r}"
            )
        return backticked(name)

    def identify(self, table: str) -> str:
        return table.lower() if self._ignores_case else table

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._translating(), self._connection.cursor() as cursor:
            self._send(cursor, _bound(sql, parameters))
            rows = list(cursor.fetchall())
            self._check_warnings(cursor)
            return rows

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Generator[Row, None, None]:
        with self._translating(), self._connection.cursor(pymysql.cursors.SSCursor) as cursor:
            self._send(cursor, _bound(sql, parameters))
            yield from iter(cursor.fetchone, None)
            self._check_warnings(cursor)

    @contextlib.contextmanager
    def strictly(self) -> Iterator[None]:
        self._is_strict = True
        try:
            yield
        finally:
            self._is_strict = False

    def _check_warnings(self, cursor: Any) -> None:
        if self._is_strict and cursor.warning_count:
            cursor.execute("SHOW WARNINGS")
            for level, code, message in cursor.fetchall():
                if level != "Note" and code not in _HARMLESS_WARNINGS:
                    raise Error(f"MySQL error {code}: {message}")

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        with self._translating(), self._connection.cursor() as cursor:
            return self._send(cursor, _bound(sql, parameters))

    def insert(self, table: str, columns: Columns, ending: str = "") -> None:
        names = ", ".join(map(self.quote, columns))
        head = f"INSERT INTO {self.quote(table)} ({names}) VALUES (".encode()
        tail = f"){ending}".encode()
        rows = pc.binary_join_element_wise(*map(_literals, columns.values()), _text(","))
        ends = np.cumsum(pc.binary_length(rows).to_numpy() + len("),("))
        room = min(_STATEMENT_BYTES, self._packet - len(head) - len(tail) - 2)
        start = 0
        with self._translating(), self._connection.cursor() as cursor:
            while start < len(rows):
                used = ends[start - 1] if start else 0
                stop = max(int(np.searchsorted(ends, used + room, "right")), start + 1)
                batch = pa.LargeListArray.from_arrays([start, stop], rows)
                body = pc.binary_join(batch, _text("),("))[0].as_buffer()
                self._send(cursor, b"".join([head, body, tail]))
                start = stop

    def update(self, table: str, key: str, columns: Columns) -> None:
        names = [self.quote(name) for name in columns if name != key]
        changes = ", ".join(f"{name} = VALUES({name})" for name in names)
        self.insert(table, columns, f" ON DUPLICATE KEY UPDATE {changes}")

    def column_names(self, table: str) -> list[str] | None:
        rows = self.select_if_exists(f"SHOW COLUMNS FROM {self.quote(table)}")
        return None if rows is None else [row[0] for row in rows]

    def select_if_exists(self, sql: str) -> list[Row] | None:
        try:
            return self.run(sql)
        except Error as error:
            # A name that is too long for a table is missing too.
            absent = (ER.NO_SUCH_TABLE, ER.WRONG_TABLE_NAME, ER.TOO_LONG_IDENT)
            if _code(error) in absent:
                return None
            raise

    def has_snapshots(self, table: str) -> bool:
        where = "table_schema = DATABASE() AND table_name = ?"
        engines = self.run(f"SELECT engine FROM information_schema.tables WHERE {where}", [table])
        return set(engines) == {("InnoDB",)}

    def _start(self, *, write: bool) -> None:
        # In a snapshot, a writer would see the latest pointers of the rows that it has changed,
        # and not the blocks that they point to.
        isolation = "READ COMMITTED" if write else "REPEATABLE READ"
        if isolation != self._isolation:
            self.run(f"SET SESSION TRANSACTION ISOLATION LEVEL {isolation}")
            self._isolation = isolation
        # For a writer this opens no snapshot, but it does start InnoDB's part. Undoing a savepoint
        # from before that start would release the locks.
        self.run("START TRANSACTION" + (" WITH CONSISTENT SNAPSHOT" if write else ""))

    def begin(self, *, write: bool) -> None:
        try:
            self._start(write=write)
        except Error:
            if self._connection.open:
                raise
            # It has timed out, or Ctrl-C closed it. Nothing was under way.
            self._connect()
            self._start(write=write)

    def rollback(self) -> None:
        try:
            self.run("ROLLBACK")
        except Error:
            self.close()

    def require_functions(self) -> None:
        if self._has_functions:
            return
        try:
            # Every release will do, since a sum asks whether the server has the newer functions.
            self.run("SELECT he_version()")
        except Error as error:
            if _code(error) not in _NO_FUNCTION:
                raise
            raise Error(f"the server lacks hecache's functions; {_INSTALL}") from None
        self._has_functions = True

    def table_names(self) -> list[str]:
        return [row[0] for row in self.run("SHOW TABLES")]

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()
