"""What files and DataFrames have in common as the tables of a query."""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterable

import duckdb

from hecache.sql._plan.engine import Table

# The number of a row in its table, which points to its value in every encrypted column.
POINTER = "_he_row"


class Source(abc.ABC):
    table: Table

    def paths(self) -> list[str]:
        """What DuckDB has to read."""
        return []

    @abc.abstractmethod
    def attach(self, connection: duckdb.DuckDBPyConnection, used: Collection[str]) -> None:
        """Checks these columns, and gives DuckDB a view of the clear ones and the pointer."""

    def start_statement(self) -> None:  # noqa: B027
        """Called before each statement that is read."""

    def find_damage(self) -> None:  # noqa: B027
        """Raises CorruptDataError if a column that `attach` could not verify cannot be read."""

    def require_unchanged(self) -> None:  # noqa: B027
        """Raises if what DuckDB has read so far may not be what was opened."""


def require_usable(names: Iterable[str], place: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if name.lower().startswith("_he_") or "\0" in name or not name:
            raise ValueError(
                f"{place} has a column {name!r}, and a name cannot be empty, hold a NUL character "
                "or start with _he_; rename it"
            )
        if name.lower() in seen:
            raise ValueError(
                f"{place} has columns {seen[name.lower()]!r} and {name!r}, which are one name in "
                "SQL; rename one of them"
            )
        seen[name.lower()] = name
