"""SQLite, with the he_ functions running inside this process."""

from __future__ import annotations

import contextlib
import datetime
import re
import secrets
import sqlite3
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import pandas as pd

from hecache.errors import CapacityError, CorruptDataError, Error
from hecache.sql._engines.sqlite import functions, types
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._parse.dialect import Dialect
from hecache.sql._storage import catalog
from hecache.sql._storage.backend import (
    LOCK_SECONDS,
    Backend,
    Columns,
    Duplicate,
    Row,
    StoredIndex,
    backticked,
)
from hecache.sql._types import ClearType, timestamp_text

# SQLite's own wait cannot be interrupted, so it is short and repeated.
_WAIT_SECONDS = 0.2
_BUSY = "database is locked"
# The names of indexes are shared by all tables, so a user's name for one gets a random prefix.
_INDEX_PREFIX = re.compile(rf"^{catalog.PREFIX}index_[0-9a-f]{{16}}_")


def _adapt(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return timestamp_text(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 and abs(value) < 2**63 else float(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        if abs(value) > sys.float_info.max:
            raise CapacityError("a clear number is too large for SQLite, whose floats end at 1e308")
        return float(value)
    return value


def _objects(array: Any) -> Any:
    if array.null_count:
        return array.to_pylist()
    return array.to_numpy(zero_copy_only=False).tolist()


class SQLite(Backend):
    dialect: type[Dialect] = SQLiteDialect
    key_type, blob_type, text_type = types.KEY, types.BLOB, types.TEXT
    ddl_commits = False
    locks_all_tables = True

    def __init__(self, path: str | None = None) -> None:
        self._path = path or ":memory:"
        self._failures = functions.Failures()
        with self._translating():
            self._connection = sqlite3.connect(
                self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self.run("PRAGMA secure_delete = ON")
            self.run("SELECT COUNT(*) FROM sqlite_master")
        except BaseException:
            self.close()
            raise
        self._failures = functions.register(self._connection)

    def _busy(self) -> Error:
        return Error(
            f"another connection has kept {self._path} locked for {LOCK_SECONDS} seconds; end its "
            "transaction, and try again"
        )

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            with self._failures:
                yield
        except sqlite3.Error as problem:
            if str(problem) == _BUSY:
                raise self._busy() from None
            if str(problem).startswith("UNIQUE constraint failed"):
                raise Duplicate(
                    f"two rows would have the same key ({problem}); change or delete one of them"
                ) from problem
            kind = CorruptDataError if type(problem) is sqlite3.DatabaseError else Error
            raise kind(f"SQLite, on {self._path}: {problem}") from problem

    def _execute(self, sql: str, parameters: Sequence[Any]) -> sqlite3.Cursor:
        adapted, deadline = list(map(_adapt, parameters)), time.monotonic() + LOCK_SECONDS
        while True:
            try:
                return self._connection.execute(sql, adapted)
            except sqlite3.OperationalError as problem:
                if str(problem) != _BUSY or time.monotonic() > deadline:
                    raise

    def in_memory(self) -> type[Backend]:
        return type(self)

    def quote(self, name: str) -> str:
        # SQLite would take an unknown name in double quotes for a string.
        return backticked(name)

    def identify(self, table: str) -> str:
        return "".join(each.lower() if each.isascii() else each for each in table)

    def column_type(self, kind: ClearType, series: pd.Series, earlier: Iterable[str]) -> str:
        return types.column_type(kind)

    def storable(self, array: Any, kind: ClearType, name: Any) -> Any:
        return types.storable(array, kind, name)

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._translating():
            return self._execute(sql, parameters).fetchall()

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Generator[Row, None, None]:
        with self._translating(), contextlib.closing(self._execute(sql, parameters)) as cursor:
            yield from cursor

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        with self._translating():
            return self._execute(sql, parameters).rowcount

    def _for_each_row(self, sql: str, arrays: Sequence[Any]) -> None:
        with self._translating():
            self._connection.executemany(sql, zip(*map(_objects, arrays), strict=True))

    def insert(self, table: str, columns: Columns) -> None:
        names, marks = ", ".join(map(self.quote, columns)), ", ".join("?" * len(columns))
        sql = f"INSERT INTO {self.quote(table)} ({names}) VALUES ({marks})"
        self._for_each_row(sql, list(columns.values()))

    def update(self, table: str, key: str, columns: Columns) -> None:
        names = [name for name in columns if name != key]
        changes = ", ".join(f"{self.quote(name)} = ?" for name in names)
        sql = f"UPDATE {self.quote(table)} SET {changes} WHERE {self.quote(key)} = ?"
        self._for_each_row(sql, [columns[name] for name in (*names, key)])

    def column_names(self, table: str) -> list[str] | None:
        return [
            name for (name,) in self.run("SELECT name FROM pragma_table_info(?)", [table])
        ] or None

    def select_if_exists(self, sql: str) -> list[Row] | None:
        with self._translating():
            try:
                return self._execute(sql, ()).fetchall()
            except sqlite3.OperationalError as problem:
                if str(problem).startswith("no such table"):
                    return None
                raise

    def has_snapshots(self, table: str) -> bool:
        sql = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
        return not self.run(sql, [table])

    def begin(self, *, write: bool) -> None:
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")

    def rollback(self) -> None:
        self._connection.rollback()

    def require_functions(self) -> None:
        """They were registered on connecting."""

    def create(self, table: str, build: Callable[[str], None], *, replace: bool) -> bool:
        self.drop(catalog.physical_tables(table))
        build(table)
        return True

    def create_index(self, table: str, column: str, label: str, length: int) -> None:
        # The names of indexes are shared by all tables, and outlast a RENAME.
        index = self.quote(f"{column}_{label}")
        self.run(f"CREATE INDEX {index} ON {self.quote(table)} ({column})")

    def column_types(self, table: str) -> dict[str, str]:
        return dict(self.run("SELECT name, upper(type) FROM pragma_table_info(?)", [table]))

    def indexes(self, table: str) -> list[StoredIndex]:
        listing = "SELECT name, `unique` FROM pragma_index_list(?) ORDER BY seq DESC"
        parts = "SELECT name FROM pragma_index_info(?) ORDER BY seqno"
        found = []
        for stored, unique in self.run(listing, [table]):
            if not (name := _INDEX_PREFIX.sub("", stored)).startswith(catalog.PREFIX):
                columns = [column for (column,) in self.run(parts, [stored])]
                found.append(StoredIndex(name, stored, columns, bool(unique)))
        return found

    def add_index(self, table: str, name: str, columns: Sequence[str], *, unique: bool) -> None:
        index = self.quote(f"{catalog.PREFIX}index_{secrets.token_hex(8)}_{name}")
        kind, parts = "UNIQUE INDEX" if unique else "INDEX", ", ".join(map(self.quote, columns))
        self.run(f"CREATE {kind} {index} ON {self.quote(table)} ({parts})")

    def drop_index(self, table: str, index: StoredIndex) -> None:
        self.run(f"DROP INDEX {self.quote(index.stored_name)}")

    def alter(self, table: str, changes: Sequence[str]) -> None:
        for change in changes:
            self.run(f"ALTER TABLE {self.quote(table)} {change}")

    def drop(self, tables: Sequence[str]) -> None:
        for table in tables:
            self.run(f"DROP TABLE IF EXISTS {self.quote(table)}")

    def reclaim(self, tables: Sequence[str]) -> None:
        self.run("VACUUM")
        # In case somebody has switched the file to a write-ahead log. A reader keeps old pages.
        deadline = time.monotonic() + LOCK_SECONDS
        while self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise self._busy()

    def table_names(self) -> list[str]:
        return [name for (name,) in self.run("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def close(self) -> None:
        self._connection.close()
