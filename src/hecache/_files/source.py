"""What a reader takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

CHANGED = "the file changed while it was read; try again"
# As many columns as a spreadsheet has, and the characters of a cell or a line.
MAX_COLUMNS, MAX_CELL = 1 << 14, 1 << 24


class FileError(ValueError):
    """A file cannot be read or written as asked. One line, with the place and the remedy."""


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name, which messages cite. None means to detect it."""

    # "." or ",".
    decimal: str | None = None
    # One character, or "tab".
    delimiter: str | None = None
    encoding: str | None = None
    # A name, or a position from 1.
    sheet: str | None = None
    # Rows count from 1, as a spreadsheet shows them.
    header_row: int | None = None
    skip_rows: tuple[int, ...] = ()
    # More texts that stand for a missing amount.
    null: tuple[str, ...] = ()
    no_header: bool = False


@dataclass(frozen=True)
class Source:
    """A table that has been checked from end to end."""

    # An Arrow schema. Amounts read from text are int64 or decimals; Parquet keeps its numbers.
    schema: Any
    # The columns asked for, as the schema spells them.
    amounts: list[str]
    rows: int
    # The largest magnitude in each amount column.
    bounds: dict[str, Decimal]
    # One line each, for the user.
    warnings: list[str]
    # Reads the file again, as Arrow tables of the schema, of a few megabytes each.
    batches: Callable[[], Iterator[Any]]
    # For each name of a column to hide or to tokenize, the schema's spelling.
    labels: dict[str, str]
