"""What the client needs from a database, whichever it is."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Literal

from hecache.errors import Error

Row = tuple[Any, ...]
# Arrow arrays of one length, by unquoted name.
Columns = Mapping[str, Any]

# How long a statement waits for another connection's lock.
LOCK_SECONDS = 300


class Conflict(Error):
    """Another connection got in the way. The same transaction may succeed if it is run again."""


class TooLong(Error):
    """Text does not fit a VARCHAR on MySQL."""

    def is_about(self, column: str) -> bool:
        return f"'{column}'" in str(self)


class Backend(abc.ABC):
    """One connection. Statements use `?` for parameters, and text is never %-formatted.

    A parameter is None, or a bool, int, float, Decimal, str, bytes, date or datetime. The driver's
    errors come out as hecache's.
    """

    # As sqlglot names it. MariaDB is "mysql".
    dialect: Literal["sqlite", "mysql"]
    # Ends a CREATE TABLE.
    table_options = ""
    # Ends a SELECT whose rows nobody else may change until the transaction ends.
    for_update = ""

    @abc.abstractmethod
    def quote(self, name: str) -> str:
        """An identifier, as SQL."""

    @abc.abstractmethod
    def identify(self, table: str) -> str:
        """The same text for all the spellings that mean this table."""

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
    def drop(self, tables: Sequence[str]) -> None:
        """Those that exist. MySQL does this outside a transaction."""

    @abc.abstractmethod
    def reclaim(self, tables: Sequence[str]) -> None:
        """Outside a transaction: give the free space of these tables back."""

    @abc.abstractmethod
    def close(self) -> None: ...
