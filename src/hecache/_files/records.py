"""Which rows under the header are records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.grid import (
    STORED,
    UNSAVED,
    Block,
    Grid,
    Header,
    Sightings,
    counted,
    filled,
    letters,
    matches,
    shown,
)
from hecache._files.header import key, tidy
from hecache._files.source import FileError
from hecache._files.spelling import is_number

# The most rows of notes under a table.
_FOOTER_ROWS = 20
# Nothing, a ruled line, or the end-of-file mark of DOS.
_NOTHING = r"^[\s\pZ\x1a]*([-=_*]{3,}[-=_*+ ]*)?$"


class Records:
    """One pass over a grid. The last block is the last record alone, since it may be a total."""

    def __init__(
        self, grid: Grid, header: Header, amounts: Sequence[int], skip: Sequence[int]
    ) -> None:
        self._grid, self._top, self._amounts, self._skip = grid, header.row, amounts, skip
        self._header = header.cells
        self._named = max(at for at, cell in enumerate(self._header) if tidy(cell)) + 1
        # Some programs end each record, but not the header, with a delimiter.
        widths = [len(row) for row in grid.head[header.row :] if any(row)]
        self._usual = min((w for w in widths if w >= len(self._header)), default=len(self._header))
        self._repeated, self._short, self._long = Sightings(), Sightings(), Sightings()
        # With one column, an empty row between two values may be a missing value.
        self._gaps, self._last = Sightings(), 0
        self._notes: list[str] = []

    def __iter__(self) -> Iterator[Block]:
        held, rows = None, 0
        for block in self._grid.blocks():
            rows = int(block.numbers[-1])
            block = block.where((block.numbers > self._top) & ~np.isin(block.numbers, self._skip))
            if not block.size:
                continue
            block = self._without_furniture(self._fitted(block))
            block = held.then(block) if held else block
            cut = max(block.size - _FOOTER_ROWS - 1, 0)
            held = block.part(cut)
            if cut:
                yield self._checked(block.part(0, cut))
        if max(self._skip, default=0) > rows:
            raise FileError(f"--skip-rows names row {max(self._skip)}, but the last row is {rows}")
        if held and held.size:
            held = self._checked(self._without_footer(held))
            if held.size > 1:
                yield held.part(0, -1)
            yield held.part(-1)

    def _ragged(self, block: Block, at: int, remedy: str) -> FileError:
        row = block.numbers[at]
        usual = f"the header in row {self._top} has" if self._top else "most rows have"
        return FileError(
            f"row {row} has {counted(int(block.widths[at]), 'cell')}, but {usual} "
            f"{len(self._header)}; {remedy}, or leave the row out with --skip-rows {row}"
        )

    def _fitted(self, block: Block) -> Block:
        """With exactly the header's columns."""
        width, delimiter = len(self._header), self._grid.delimiter
        columns = block.columns + [pa.repeat("", block.size)] * (width - len(block.columns))
        if len(columns) > width:
            spilled = np.logical_or.reduce([filled(column) for column in columns[width:]])
            long = block.widths > self._usual
            # In "ann,1,200," the empty cell at the end may have been pushed out by "1,200".
            for at in self._amounts if delimiter == "," and long.any() else ():
                spilled |= (
                    long & matches(columns[at], "[0-9]$") & matches(columns[at + 1], "^[0-9]")
                )
            if spilled.any():
                remedy = f"put quotes around a cell that holds {delimiter!r}"
                raise self._ragged(block, int(spilled.argmax()), remedy)
            # If every amount is split like that, every record is too long and none stands out.
            for at in self._amounts if delimiter == "," else ():
                split = matches(columns[at], r"^\D*\d{1,3}$") & matches(
                    columns[at + 1], r"^\d{3}\b"
                )
                if split.any() and (split == matches(columns[at], r"\d")).all():
                    long |= split & (block.widths > width)
            self._long.add(
                block.numbers[
                    long
                    & np.logical_or.reduce([filled(c) for c in columns[self._named - 1 : width]])
                ]
            )
        return block._replace(columns=columns[:width])

    def _without_furniture(self, block: Block) -> Block:
        """Without empty rows, ruled lines and repeats of the header."""
        probe = self._amounts[0] if self._amounts else self._named - 1
        cells, name = block.columns[probe], self._header[probe]
        # Nearly every amount starts with a digit, which is far quicker to test than a pattern.
        suspect = np.asarray(pc.or_(pc.less(cells, "0"), pc.greater_equal(cells, ":")), dtype=bool)
        suspect[suspect] = ~matches(cells.filter(pa.array(suspect)), "[0-9]")
        if any(map(str.isdigit, name)):
            texts = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
            suspect |= np.asarray(pc.equal(texts, name.strip().lower()), dtype=bool)
        if not suspect.any():
            return block
        some = block.where(suspect)
        drop = np.logical_and.reduce([matches(column, _NOTHING) for column in some.columns])
        repeated = np.ones(some.size, bool)
        for at in dict.fromkeys([probe, *range(len(self._header))]):
            if not repeated.any():
                break
            column, wanted = some.columns[at], key(self._header[at])
            texts = column.filter(pa.array(repeated)).unique().to_pylist()
            alike = pa.array([text for text in texts if key(text) == wanted], pa.string())
            repeated &= np.asarray(pc.is_in(column, alike), dtype=bool)
        self._repeated.add(some.numbers[repeated])
        suspect[suspect] = drop | repeated
        return block.where(~suspect)

    def _without_footer(self, block: Block) -> Block:
        """A note is text in the first column alone, after an empty row or with no delimiter."""
        first = next(at for at, cell in enumerate(self._header) if tidy(cell))
        start = end = block.size
        while start > 1 and self._named - first > 1:
            row = block.row(start - 1)
            if any(map(str.strip, row[first + 1 :])) or is_number(row[first]):
                break
            start -= 1
            gap = range(block.numbers[start - 1] + 1, block.numbers[start])
            lone = self._grid.delimiter is not None and block.widths[start] == 1
            if lone or any(number not in self._skip for number in gap):
                end = start
        if end < block.size:
            rows = Sightings()
            rows.add(block.numbers[end:])
            self._notes.append(
                f"left out {rows}, a note under the table: {shown(block.row(end)[first])}"
            )
        return block.part(0, end)

    def _checked(self, block: Block) -> Block:
        if len(self._header) == 1:
            span = np.arange(self._last + 1 if self._last else block.numbers[0], block.numbers[-1])
            self._gaps.add(np.setdiff1d(span, np.append(block.numbers, self._skip)))
            self._last = int(block.numbers[-1])
        if self._grid.delimiter is not None:
            lacking = block.widths <= max(self._amounts, default=0)
            if lacking.any():
                raise self._ragged(block, int(lacking.argmax()), "add the missing cells")
            self._short.add(block.numbers[block.widths < self._named])
            return block
        columns = list(block.columns)
        for at, column in enumerate(columns):
            if (unsaved := pc.index(column, UNSAVED).as_py()) >= 0:
                raise FileError(
                    f"cell {letters(at)}{block.numbers[unsaved]} is a formula with no saved value; "
                    "open the workbook in a spreadsheet program and save it"
                )
            if at not in self._amounts:
                columns[at] = pc.replace_substring_regex(column, f"^.*{STORED}", "")
        return block._replace(columns=columns)

    def warnings(self) -> list[str]:
        """Once the pass is over."""
        shifted = "; check that no value is in the wrong column"
        found = [
            (self._gaps, f"left out the empty {self._gaps}"),
            (self._repeated, f"left out the header's repeat in {self._repeated}"),
            (
                self._short,
                f"cells are missing in {self._short}, taken as empty at the end{shifted}",
            ),
            (self._long, f"there are extra empty cells at the end of {self._long}{shifted}"),
        ]
        return [message for rows, message in found if rows] + self._notes
