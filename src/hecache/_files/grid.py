"""Cells as text, before any row is known to be a header: what CSV and xlsx have in common."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Unicode reserves these for a program's own use. In a workbook's cell, the first stands between a
# stored number's currency and its digits, and the second is a formula that has no saved value.
STORED, UNSAVED = "\ufdd0", "\ufdd1"
# How far down a header is looked for.
HEAD_ROWS = 200


class Block(NamedTuple):
    # Of each row, from 1.
    numbers: NDArray[np.int64]
    # How many cells the file gave each row; the others are "".
    widths: NDArray[np.int64]
    # Arrow strings, with no nulls.
    columns: list[Any]

    @classmethod
    def of(cls, numbers: Sequence[int], rows: Sequence[Sequence[str]]) -> Block:
        columns = [pa.array(c, pa.string()) for c in itertools.zip_longest(*rows, fillvalue="")]
        return cls(np.array(numbers, np.int64), np.array(list(map(len, rows)), np.int64), columns)

    @property
    def size(self) -> int:
        return len(self.numbers)

    def part(self, start: int, stop: int | None = None) -> Block:
        rows = slice(start, stop)
        return Block(self.numbers[rows], self.widths[rows], [c[rows] for c in self.columns])

    def where(self, mask: NDArray[np.bool_]) -> Block:
        if mask.all():
            return self
        keep = pa.array(mask)
        return Block(self.numbers[mask], self.widths[mask], [c.filter(keep) for c in self.columns])

    def then(self, other: Block) -> Block:
        return Block(
            np.concatenate([self.numbers, other.numbers]),
            np.concatenate([self.widths, other.widths]),
            [pa.concat_arrays(pair) for pair in zip(self.columns, other.columns, strict=True)],
        )

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]


class Grid(NamedTuple):
    # The first rows, from row 1.
    head: list[list[str]]
    # Every row, each time that it is called.
    blocks: Callable[[], Iterator[Block]]
    # None for a workbook.
    delimiter: str | None
    warnings: list[str]


class Header(NamedTuple):
    cells: list[str]
    # From 1. It is 0 if the file has none, and the cells are names made up for it.
    row: int


class Sightings:
    """Counts the rows that a warning is about, and remembers the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[int] = []

    def add(self, numbers: Any) -> None:
        self.count += len(numbers)
        self.first += [int(number) for number in numbers[: 5 - len(self.first)]]

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = self.count - len(self.first)
        listed = ", ".join(map(str, self.first)) + (f" and {more:,} more" if more else "")
        return f"row {listed}" if self.count == 1 else f"rows {listed}"


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def filled(cells: Any) -> NDArray[np.bool_]:
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(cells))) > 0


def blanks_as_nulls(cells: Any) -> Any:
    blank = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


def letters(position: int) -> str:
    """A spreadsheet's name for the column at this position from 0."""
    return (letters(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)


def plain(cell: str) -> str:
    return cell.rpartition(STORED)[2]


def shown(cell: str) -> str:
    cell = cell.replace(STORED, "").strip()
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def listed(names: Iterable[object]) -> str:
    return ", ".join(repr(str(name)) for name in names) or "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
