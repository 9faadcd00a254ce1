"""What the client needs from a database, whichever it is."""

from __future__ import annotations

import abc
import contextlib
import random
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from hecache.errors import Error
from hecache.sql._parse.dialect import Dialect
from hecache.sql._types import ClearType

_T = TypeVar("_T")
Row = tuple[Any, ...]
# Arrow arrays of one length, by unquoted name.
Columns = Mapping[str, Any]
# Runs an action in a writer's transaction, and returns its result.
Transact = Callable[[Callable[..., Any]], Any]

# How long a statement waits for another connection's lock.
LOCK_SECONDS = 300
_ATTEMPTS = 10


class Conflict(Error):
    """Another connection got in the way. The same transaction may succeed if it is run again."""


class TooLong(Error):
    """Text does not fit its column, which `Backend.widen_text` may be able to widen."""

    def is_about(self, column: str) -> bool:
        return f"'{column}'" in str(self)


class Duplicate(Error):
    """Two rows would have the same values in a primary key or a unique index."""


class StoredIndex(NamedTuple):
    """An index that a user asked for."""

    # As the user knows it. That of a primary key is PRIMARY.
    name: str
    stored_name: str
    # The physical columns.
    columns: list[str]
    unique: bool


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def retrying(action: Callable[[], _T]) -> _T:
    for attempt in range(_ATTEMPTS - 1):
        with contextlib.suppress(Conflict):
            return action()
        time.sleep(random.uniform(0, 0.002 * 2**attempt))
    return action()


class Backend(abc.ABC):
    """One connection. Statements use `?` for parameters, and text is never %-formatted.

    A parameter is None, or a bool, int, float, Decimal, str, bytes, date or datetime. The driver's
    errors come out as hecache's.
    """

    # Each query takes a new instance.
    dialect: type[Dialect]
    # Ends a CREATE TABLE.
    table_options = ""
    # Ends a SELECT whose rows nobody else may change until the transaction ends.
    for_update = ""
    # The function that counts a text's characters.
    text_length = "LENGTH"
    # The SQL types of hecache's own columns.
    key_type: str
    blob_type: str
    text_type: str
    # Whether creating or dropping a table commits the open transaction.
    ddl_commits: bool
    # Whether a writer keeps other writers out of every table, even of those that it only reads.
    locks_all_tables: bool

    @abc.abstractmethod
    def in_memory(self) -> type[Backend]:
        """One that takes no arguments, stores nothing, and computes expressions as this does."""

    @abc.abstractmethod
    def quote(self, name: str) -> str:
        """An identifier, as SQL."""

    @abc.abstractmethod
    def identify(self, table: str) -> str:
        """The same text for all the spellings that mean this table."""

    def check_names(self, names: Iterable[str]) -> None:  # noqa: B027
        """Raises unless a new table and its columns may have these names."""

    @abc.abstractmethod
    def column_type(self, kind: ClearType, series: pd.Series, earlier: Iterable[str]) -> str:
        """The SQL type for a new clear column of these values, after columns of `earlier` types."""

    def limited_type(self, kind: ClearType, length: int, earlier: Iterable[str]) -> str:
        """The same for text or bytes that are never longer than this."""
        return self.text_type if kind.kind == "text" else self.blob_type

    def token_type(self, longest: int, earlier: Iterable[str]) -> str:
        """The same for tokens of up to this many bytes so far. `widen_text` also serves those."""
        return self.blob_type

    @abc.abstractmethod
    def storable(self, array: Any, kind: ClearType, name: Any) -> Any:
        """An array from `clear_types.to_stored` as this engine keeps it, unchanged or an error."""

    def is_long_text(self, series: pd.Series) -> bool:
        """Whether these clear values may need `widen_text`."""
        return False

    def require_room(self, table: str, column: str, texts: Any) -> None:  # noqa: B027
        """Raises TooLong if the column needs `widen_text` for this Arrow array."""

    def widen_text(self, table: str, needs_room: Callable[[str], bool], transact: Transact) -> bool:
        """Outside a transaction: lifts the limit of those columns. False if none has a limit."""
        return False

    @abc.abstractmethod
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """All the rows of a statement."""

    @abc.abstractmethod
    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Generator[Row, None, None]:
        """Rows as they arrive. Exhaust or close the iterator before the next statement."""

    @abc.abstractmethod
    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """The number of rows that a statement matched."""

    @abc.abstractmethod
    def insert(self, table: str, columns: Columns) -> None:
        """Any number of rows, in statements that the server will accept."""

    @abc.abstractmethod
    def update(self, table: str, key: str, columns: Columns) -> None:
        """Sets the other columns in rows that were read `for_update`. `key` is the primary key."""

    @abc.abstractmethod
    def table_names(self) -> list[str]: ...

    @abc.abstractmethod
    def column_names(self, table: str) -> list[str] | None:
        """None if there is no such table or view."""

    @abc.abstractmethod
    def select_if_exists(self, sql: str) -> list[Row] | None:
        """None if the table is missing."""

    @abc.abstractmethod
    def has_snapshots(self, table: str) -> bool:
        """False for a view, which may depend on the time, on chance or on any kind of table."""

    @abc.abstractmethod
    def begin(self, *, write: bool) -> None:
        """A reader gets one snapshot. A writer sees the latest of the tables that it has locked."""

    def hold(self, tables: Sequence[str]) -> None:  # noqa: B027
        """Keeps these tables from being rebuilt or replaced until a reader's transaction ends."""

    def lock(self, table: str) -> None:  # noqa: B027
        """The same for a writer, before it reads the table's catalog `for_update`."""

    def strictly(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile a SELECT fails as an UPDATE would, as on text that is no number."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def rollback(self) -> None:
        """Does nothing if no transaction is open or the connection is lost."""

    @abc.abstractmethod
    def require_functions(self) -> None:
        """Raises an error that names the install command unless the he_ functions are current."""

    @abc.abstractmethod
    def create(self, table: str, build: Callable[[str], None], *, replace: bool) -> bool:
        """All or nothing of a table, which `build` creates and fills under the name it is given.

        This runs outside a transaction if `ddl_commits`, and otherwise in the one that found the
        name free. False if another connection has taken the name meanwhile.
        """

    @abc.abstractmethod
    def create_index(self, table: str, column: str, label: str, length: int) -> None:
        """On at least the first `length` bytes of a blob. No other index has this `label`."""

    @abc.abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """Of the physical columns, in capitals."""

    @abc.abstractmethod
    def indexes(self, table: str) -> list[StoredIndex]:
        """Without those of the row numbers and the order indexes."""

    @abc.abstractmethod
    def add_index(self, table: str, name: str, columns: Sequence[str], *, unique: bool) -> None:
        """On physical columns. The table has no index of this name."""

    @abc.abstractmethod
    def drop_index(self, table: str, index: StoredIndex) -> None: ...

    def redefining(self, table: str) -> contextlib.AbstractContextManager[None]:
        """The sole right to look at a table's columns, and then alter it.

        This is taken outside a transaction if `ddl_commits`, and otherwise inside a writer's.
        """
        return contextlib.nullcontext()

    @abc.abstractmethod
    def alter(self, table: str, changes: Sequence[str]) -> None:
        """Runs clauses of ALTER TABLE, such as ADD COLUMN."""

    @abc.abstractmethod
    def drop(self, tables: Sequence[str]) -> None:
        """Those that exist."""

    @abc.abstractmethod
    def reclaim(self, tables: Sequence[str]) -> None:
        """Outside a transaction: give the free space of these tables back."""

    @abc.abstractmethod
    def close(self) -> None: ...
