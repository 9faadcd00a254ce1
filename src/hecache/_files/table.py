"""From a grid to a table: one pass decides every column's type, and the next converts."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hecache._files.amounts import EXACT, Amounts, shared_mark
from hecache._files.census import guess_amounts
from hecache._files.clear import Clear
from hecache._files.grid import (
    Block,
    Grid,
    Header,
    Sightings,
    filled,
    letters,
    matches,
    plain,
    shown,
)
from hecache._files.header import find_columns, find_header, numbered_header, tidy, unique_names
from hecache._files.records import Records
from hecache._files.source import CHANGED, FileError, ReadOptions, Source
from hecache._files.spelling import is_number, spelling

_TOTAL = (
    r"(?i)^\W*((grand |sub-? ?|sous-)?total[se]?( général| general)?|totaal|totalt|sum|summa|suma"
    r"|(gesamt|zwischen)?summe|(ins)?gesamt|gesamtergebnis|razem|celkem|итого|всего|合計|合计|总计)"
    r"[\s:.*]*$"
)
# With fewer rows, a record is often the sum of the others by chance.
_ROWS_PAST_CHANCE = 6


class _Survey:
    """What the first pass learns of every column, and of the rows that may be totals."""

    def __init__(
        self, header: Sequence[str], chosen: Sequence[int], options: ReadOptions, *, guessed: bool
    ) -> None:
        names, taken = unique_names(header), set(chosen)
        self.amounts = [Amounts(names[at], at, options, guessed=guessed) for at in chosen]
        self.clear = [
            Clear(name, at, header[at].endswith(" "))
            for at, name in enumerate(names)
            if at not in taken
        ]
        self.rows = 0
        self.labelled = Sightings()

    def add(self, block: Block) -> None:
        self.rows += block.size
        for amounts in self.amounts:
            amounts.survey(block.columns[amounts.position], block.numbers)
        for clear in self.clear:
            clear.survey(block.columns[clear.position], block.numbers)
        texts = [block.columns[clear.position] for clear in self.clear if not clear.numeric]
        # As one array, since Arrow compiles the pattern at each call.
        cells = pa.chunked_array(texts, pa.string()).combine_chunks()
        labelled = matches(cells, _TOTAL).reshape(-1, block.size).any(axis=0)
        self.labelled.add(block.numbers[labelled])

    def settle(self, delimiter: str | None, comma: bool) -> list[str]:
        mark = shared_mark(self.amounts)
        warnings = [
            text for column in self.amounts for text in column.settle(mark, delimiter, comma)
        ]
        mark = mark if delimiter else "."
        return warnings + [text for column in self.clear for text in column.settle(mark)]

    def sums(self, row: Sequence[str]) -> list[bool]:
        """For each amount in this row but zeros, whether it is the sum of the other rows'."""
        values = [(column.value(row[column.position]), column.total) for column in self.amounts]
        return [EXACT.multiply(value, 2) == total for value, total in values if value]

    def is_total(self, row: Sequence[str]) -> bool:
        """Whether a row labelled Total is one. A firm of that name has other text in its row."""
        cells = [row[column.position] for column in self.clear]
        texts = [cell for cell in cells if cell.strip() and not is_number(cell)]
        sums = self.sums(row)
        # Beside one other row, a record may equal it by chance.
        return self.rows > 2 and len(texts) == 1 and bool(sums) and all(sums)

    def unlabelled(self, row: Sequence[str]) -> bool:
        """Whether this row lacks a clear value that most rows have."""
        usual = [column for column in self.clear if 2 * column.filled >= self.rows]
        return not usual or any(not row[column.position].strip() for column in usual)

    def total_warning(self, block: Block) -> list[str]:
        number, row = int(block.numbers[0]), block.row(0)
        sums = self.sums(row)
        if number in self.labelled.first or self.rows < 3 or not sums:
            return []
        hinted = self.unlabelled(row) or any("total" in cell.lower() for cell in row)
        if any(sums) and (hinted or self.rows >= _ROWS_PAST_CHANCE):
            reason = "it holds the sum of the other rows"
        else:
            labels = [c for c in self.clear if c.filled == self.rows - 1 and not c.numeric]
            blank = all(c.numeric or not row[c.position].strip() for c in self.clear)
            if not (labels and blank):
                return []
            reason = "it alone has no label"
        return [
            f"row {number} looks like a total, as {reason}; it was kept, so sums include it: "
            f"leave it out with --skip-rows {number}"
        ]


def _header(grid: Grid, names: Sequence[str], options: ReadOptions) -> Header:
    top = find_header(grid.head, names, options)
    if options.no_header:
        return Header(numbered_header(grid.head, options), 0)
    return Header(grid.head[top], top + 1)


def _named(grid: Grid, top: Header, names: Sequence[str]) -> list[int]:
    flags = "--header-row, --no-header or " + ("--delimiter" if grid.delimiter else "--sheet")
    where = f" (row {top.row}; if that is wrong, pass {flags})" if top.row else ""
    return find_columns(top.cells, names, where)


def _guessed(
    grid: Grid, top: Header, labels: Collection[int], options: ReadOptions
) -> tuple[list[int], list[str]]:
    """The columns of amounts, and warnings about numbers in the others."""
    header = top.cells
    names, records = unique_names(header), Records(grid, top, (), options.skip_rows)
    free = [at for at in range(len(names)) if at not in labels]
    batches = ([block.columns[at] for at in free] for block in records)
    amounts, warnings = guess_amounts([names[at] for at in free], batches, options)
    chosen = list(map(names.index, amounts))
    # A year may well name a column.
    odd = [header[at] for at in chosen if not re.fullmatch(r"(19|20)\d\d", tidy(header[at]))]
    if odd and all(map(is_number, odd)) and not options.header_row:
        raise FileError(
            f"row {top.row} holds {shown(odd[0])} where a column's name belongs; add a header or "
            f"pass --no-header, or pass --header-row {top.row} if this is one"
        )
    return chosen, warnings


def _has_decimal_comma(grid: Grid, top: Header) -> bool:
    """Whether any of the first rows has a number that only a decimal comma reads."""
    cells = (cell for row in grid.head[top.row :] for cell in row if "," in cell)
    return any(spelling(cell, ",") and not spelling(cell, ".") for cell in cells)


def _title_warning(grid: Grid, top: Header, options: ReadOptions) -> list[str]:
    above = [at + 1 for at in range(top.row - 1) if any(map(tidy, grid.head[at]))]
    above = [number for number in above if number not in options.skip_rows]
    if not above or options.header_row:
        return []
    rows = Sightings()
    rows.add(above)
    title = shown(" ".join(filter(None, map(plain, grid.head[above[0] - 1]))))
    return [f"left out {rows}, above the header in row {top.row}: {title}"]


def _renaming(column: Amounts | Clear, cell: str) -> str:
    cause = f"repeats the name {tidy(cell)!r}" if tidy(cell) else "has no name"
    return f"column {letters(column.position)} {cause}, and is kept as {column.name!r}"


def read_grid(
    grid: Grid,
    names: Sequence[str] | None,
    labels: Sequence[str],
    options: ReadOptions,
    progress: Callable[[int], object],
) -> Source:
    top = _header(grid, [*(names or ()), *labels], options)
    header, skip = top.cells, options.skip_rows
    labelled = {label: _named(grid, top, [label])[0] for label in labels}
    if names is None:
        chosen, spared = _guessed(grid, top, set(labelled.values()), options)
    else:
        chosen, spared = _named(grid, top, names), []
    comma = _has_decimal_comma(grid, top)
    survey = _Survey(header, chosen, options, guessed=names is None)
    records = Records(grid, top, chosen, skip)
    # Notes may follow a total, so `lowest` is the last row with an amount.
    first = before = last = lowest = None
    for block in records:
        if before is not None:
            survey.add(before)
        first, before, last = first or block.part(0, 1), last, block
        # The last row nearly always has an amount, which spares a look at all the others.
        for some in block.part(-1), block:
            cells = pa.chunked_array([some.columns[at] for at in chosen], pa.string())
            sized = np.flatnonzero(filled(cells).reshape(-1, some.size).any(axis=0))
            if len(sized):
                lowest = some.part(int(sized[-1]), int(sized[-1]) + 1)
                break
        progress(block.size)
    without_last = survey
    if last is not None and matches(pa.array(last.row(0)), _TOTAL).any():
        if before is not None:
            survey.add(before)
        without_last = copy.deepcopy(survey)
        survey.add(last)
    elif last is not None:
        # Each call has a fixed cost for each column, which is most of the work on a wide table.
        survey.add(before.then(last) if before else last)
    settled, totals, end = survey.settle(grid.delimiter, comma), [], None
    if first is not None and last is not None:
        if survey.labelled.count > without_last.labelled.count and survey.is_total(last.row(0)):
            mark = shared_mark(survey.amounts)
            # The total may be the one cell that shows the decimal mark.
            for column, whole in zip(without_last.amounts, survey.amounts, strict=True):
                column.adopt(whole.evidence or mark)
            survey, end = without_last, int(last.numbers[0])
            settled = survey.settle(grid.delimiter, comma)
            totals = [f"left out row {end}, which is labelled as a total and is the others' sum"]
        else:
            totals = survey.total_warning(lowest or last) or survey.total_warning(first)
    if survey.labelled:
        totals.append(
            f"a total's label is in {survey.labelled}, kept, so sums may count amounts twice; "
            f"leave totals out with --skip-rows {','.join(map(str, survey.labelled.first))}"
        )

    kept = [c for c in survey.clear if c.filled or tidy(header[c.position])]
    columns: list[Amounts | Clear] = [*survey.amounts, *kept]
    columns.sort(key=lambda column: column.position)
    schema = pa.schema([(column.name, column.type) for column in columns])
    renamed = [
        _renaming(c, header[c.position]) for c in columns if c.name != tidy(header[c.position])
    ]

    def batches() -> Iterator[Any]:
        rows = 0
        for block in Records(grid, top, chosen, skip):
            if block.numbers[0] != end:
                rows += block.size
                arrays = [column.convert(block.columns[column.position]) for column in columns]
                yield pa.Table.from_arrays(arrays, schema=schema)
        if rows != survey.rows:
            raise FileError(CHANGED)

    warnings = grid.warnings + _title_warning(grid, top, options) + renamed
    return Source(
        schema,
        [column.name for column in survey.amounts],
        survey.rows,
        {column.name: column.bound for column in survey.amounts},
        warnings + records.warnings() + settled + totals + spared,
        batches,
        {label: unique_names(header)[at] for label, at in labelled.items()},
    )
