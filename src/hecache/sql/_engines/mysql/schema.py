"""Defining and altering tables on MySQL, where each such statement commits."""

from __future__ import annotations

import contextlib
import hashlib
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from hecache.errors import Error
from hecache.sql._engines.mysql import types
from hecache.sql._engines.url import MySQLURL
from hecache.sql._parse.declared import PRIMARY
from hecache.sql._storage import catalog
from hecache.sql._storage.backend import (
    LOCK_SECONDS,
    Backend,
    Conflict,
    StoredIndex,
    TooLong,
    Transact,
    retrying,
)
from hecache.sql._storage.catalog import PREFIX, ROW, physical_tables
from hecache.sql._types import ClearType

_STAGE = re.compile(rf"(?:{PREFIX}(?:blocks|catalog)_)?({PREFIX}stage_[0-9a-f]{{24}})(?:_old)?")

# The real primary key is that of the row numbers.
_USERS_PRIMARY = f"{PREFIX}primary"


class Schema(Backend):
    """The part of MySQL's backend that defines tables. It needs SQL only, and not the driver."""

    key_type, blob_type, text_type = types.KEY, types.BLOB, types.TEXT
    text_length = "CHAR_LENGTH"
    ddl_commits = True
    _url: MySQLURL

    def check_names(self, names: Iterable[str]) -> None:
        if odd := [name for name in names if name.endswith(" ")]:
            raise ValueError(f"a name on MySQL cannot end with a space, as {odd[0]!r} does")

    def column_type(self, kind: ClearType, series: pd.Series, earlier: Iterable[str]) -> str:
        return types.column_type(kind, series, earlier)

    def limited_type(self, kind: ClearType, length: int, earlier: Iterable[str]) -> str:
        return types.limited_type(kind, length, earlier)

    def token_type(self, longest: int, earlier: Iterable[str]) -> str:
        return types.token_type(longest, earlier)

    def storable(self, array: Any, kind: ClearType, name: Any) -> Any:
        return types.storable(array, kind, name)

    def is_long_text(self, series: pd.Series) -> bool:
        return types.is_long_text(series)

    def column_types(self, table: str) -> dict[str, str]:
        rows = self.select_if_exists(f"SHOW COLUMNS FROM {self.quote(table)}") or []
        return {row[0]: row[1].upper() for row in rows}

    def _short_texts(self, table: str) -> list[str]:
        found, short = self.column_types(table), (types.SHORT_TEXT, types.SHORT_TOKEN)
        return [each for each in found if ROW in found and found[each] in short]

    def require_room(self, table: str, column: str, texts: Any) -> None:
        # MySQL refuses other text that is too long, but cuts off spaces without an error.
        is_long = (pc.max(pc.utf8_length(texts)).as_py() or 0) > types.SHORT_LENGTH
        if is_long and column in self._short_texts(table):
            raise TooLong(
                f"the text is too long for column '{column}'; store it outside a transaction, "
                "which widens the column"
            )

    def widen_text(self, table: str, needs_room: Callable[[str], bool], transact: Transact) -> bool:
        def cramped() -> list[str]:
            return list(filter(needs_room, self._short_texts(table)))

        def widen() -> None:
            wide = {
                each: types.BLOB if each.startswith(PREFIX) else types.TEXT for each in cramped()
            }
            self.alter(table, [f"MODIFY {self.quote(each)} {wide[each]}" for each in wide])

        if not transact(cramped):
            return False
        with self.redefining(table):
            transact(widen)
        return True

    def _lock_metadata(self, tables: list[str], ending: str = "") -> bool:
        """False if one is missing.

        The locks are taken at once and in the order that RENAME takes them. Taken as they are
        needed, they would deadlock with a vacuum or a replacement.
        """
        names = ", ".join(map(self.quote, sorted(tables)))
        return self.select_if_exists(f"SELECT 1 FROM {names} WHERE 1 = 0{ending}") is not None

    def hold(self, tables: Sequence[str]) -> None:
        """A reader holds all its tables before it reads any.

        A rebuild discards the old versions of rows, and MariaDB lets a snapshot that opened
        meanwhile read on without them, and without an error.
        """
        others = [name for name in tables if not self._lock_metadata(physical_tables(name))]
        # Last and together, since planning a view can read a row, and so open the snapshot.
        if others and not self._lock_metadata(others):
            absent = (name for name in others if not catalog.exists(self, name))
            raise catalog.missing(next(absent, others[0]))

    def lock(self, table: str) -> None:
        self._lock_metadata(physical_tables(table), self.for_update)

    def create(self, table: str, build: Callable[[str], None], *, replace: bool) -> bool:
        """Builds the table under another name, and then switches."""
        final = physical_tables(table)

        def switch() -> bool:
            present = [self.column_names(each) is not None for each in final]
            if any(present) and not replace:
                return False
            old = zip(final, physical_tables(f"{stage}_old"), present, strict=True)
            away = [(now, then) for now, then, there in old if there]
            self._rename([*away, *zip(physical_tables(stage), final, strict=True)])
            return True

        with self._staging() as stage:
            build(stage)
            with self.redefining(table):
                return retrying(switch)

    def create_index(self, table: str, column: str, label: str, length: int) -> None:
        self.run(f"CREATE INDEX {self.quote(column)} ON {self.quote(table)} ({column}({length}))")

    def indexes(self, table: str) -> list[StoredIndex]:
        found: dict[str, StoredIndex] = {}
        for _, repeats, stored, _, column, *_ in self.run(f"SHOW INDEX FROM {self.quote(table)}"):
            name = PRIMARY if stored == _USERS_PRIMARY else stored
            if stored != PRIMARY and not name.startswith(PREFIX):
                own = found.setdefault(stored, StoredIndex(name, stored, [], not int(repeats)))
                own.columns.append(column)
        return list(found.values())

    def add_index(self, table: str, name: str, columns: Sequence[str], *, unique: bool) -> None:
        known = self.column_types(table)
        parts = [self.quote(c) + types.index_prefix(c, known[c], unique=unique) for c in columns]
        index = self.quote(_USERS_PRIMARY if name == PRIMARY else name)
        self.alter(table, [f"ADD {'UNIQUE ' if unique else ''}INDEX {index} ({', '.join(parts)})"])

    def drop_index(self, table: str, index: StoredIndex) -> None:
        self.alter(table, [f"DROP INDEX {self.quote(index.stored_name)}"])

    def alter(self, table: str, changes: Sequence[str]) -> None:
        if changes:
            sql = f"ALTER TABLE {self.quote(table)} {', '.join(changes)}, LOCK = SHARED"
            retrying(lambda: self.run(sql))

    def _drop_leftovers(self) -> None:
        """A stage's lock lasts as long as its connection, so a free one marks a dead writer."""
        for name in self.table_names():
            stage = _STAGE.fullmatch(name)
            if stage and self.run("SELECT IS_FREE_LOCK(?)", [stage[1]])[0][0]:
                self.drop([name])

    @contextlib.contextmanager
    def _staging(self) -> Iterator[str]:
        """A name to build a table under. It and `<name>_old` are dropped afterwards."""
        self._drop_leftovers()
        name = f"{PREFIX}stage_{secrets.token_hex(12)}"
        self.run("SELECT GET_LOCK(?, 0)", [name])
        try:
            yield name
        finally:
            # What cannot be dropped now is dropped by the next writer.
            with contextlib.suppress(Error):
                self.run("SELECT RELEASE_LOCK(?)", [name])
                self._drop_leftovers()

    @contextlib.contextmanager
    def redefining(self, table: str) -> Iterator[None]:
        # The names of locks are short, and shared by all databases.
        digest = hashlib.sha256(f"{self._url.database}\0{table}".lower().encode()).hexdigest()
        name = f"{PREFIX}table_{digest[:32]}"
        if not self.run("SELECT GET_LOCK(?, ?)", [name, LOCK_SECONDS])[0][0]:
            raise Error(f"another connection is still altering table {table!r}; try again later")
        try:
            yield
        finally:
            # A lost connection has released it.
            with contextlib.suppress(Error):
                self.run("SELECT RELEASE_LOCK(?)", [name])

    def _rename(self, pairs: Sequence[tuple[str, str]]) -> None:
        """All or none."""
        moves = ", ".join(f"{self.quote(old)} TO {self.quote(new)}" for old, new in pairs)
        if self.select_if_exists(f"RENAME TABLE {moves}") is None:
            raise Conflict("another connection dropped the table meanwhile; write it again")

    def drop(self, tables: Sequence[str]) -> None:
        self.run(f"DROP TABLE IF EXISTS {', '.join(map(self.quote, tables))}")

    def reclaim(self, tables: Sequence[str]) -> None:
        self._drop_leftovers()
        for table in tables:
            # On MariaDB, a write during a rebuild can vanish from other clients' snapshots.
            self.run(f"ALTER TABLE {self.quote(table)} FORCE, LOCK = SHARED")
