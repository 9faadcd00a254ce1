"""CSV and TSV as a grid. Arrow parses a regular stretch of text, and Python's csv any other."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hecache._files.encoding import detect_encoding, undecodable_line
from hecache._files.grid import HEAD_ROWS, Block, Grid, matches
from hecache._files.header import find_header, key, naming_rows
from hecache._files.source import FileError, ReadOptions

BLOCK_CHARACTERS = 1 << 20
_MAX_CELL = 1 << 24
_DELIMITERS = (",", ";", "\t", "|")
# Stands for the delimiter of a file with one column.
_NONE = "\x1f"


class _Dialect(NamedTuple):
    delimiter: str
    # A space follows each delimiter.
    spaced: bool = False

    def quoting(self, padded: bool) -> str:
        """An RE2 pattern for text in which every quoted cell ends where its quote does."""
        between, pad = f"\\x{ord(self.delimiter):02x}\\r\\n", " *" * padded
        cell = f'({pad}"([^"]|"")*"{pad}|{pad}[^"{between}][^{between}]*|)'
        return f"^{cell}([{between}]{cell})*$"

    def split_line(self, line: str) -> list[str]:
        """Quotes that do not enclose a whole cell are its text, whereas csv would drop them."""
        end = re.escape(self.delimiter)
        cell = f'{" *" * self.spaced}(?:"((?:[^"]|"")*)" *|([^{end}]*)){end}'
        found = re.findall(cell, line.rstrip("\r\n") + self.delimiter)
        return [quoted.replace('""', '"') or bare for quoted, bare in found]

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced)


@contextlib.contextmanager
def _text(path: Path, encoding: str) -> Iterator[TextIO]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    try:
        with path.open(encoding=encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        raise FileError(
            f"line {undecodable_line(path, encoding)} is not valid {encoding}; name the file's "
            "encoding with --encoding"
        ) from None


def _head(lines: list[str], dialect: _Dialect) -> list[list[str]]:
    rows: list[list[str]] = []
    # Reading the blocks reports the fault, with its row.
    with contextlib.suppress(csv.Error):
        rows.extend(dialect.split(line.replace("\0", "\ufffd") for line in lines))
    return rows


def _detect(lines: list[str], names: Sequence[str]) -> str:
    present = [each for each in _DELIMITERS if any(each in line for line in lines)]
    # The columns that the user named outweigh any statistics.
    naming = []
    for each in present:
        head = _head(lines, _Dialect(each))
        if any(len(head[at]) > 1 for at in naming_rows(head, names)):
            naming.append(each)
    if not naming and naming_rows(_head(lines, _Dialect(_NONE)), names):
        return _NONE
    candidates = naming or present
    if len(candidates) < 2:
        return candidates[0] if candidates else _NONE
    import clevercsv

    sample = "".join(lines[:50])[: 1 << 15].replace("\0", "")
    with contextlib.suppress(clevercsv.Error):
        found = clevercsv.Detector().detect(sample, delimiters=candidates)
        if found is not None and found.delimiter in candidates:
            return str(found.delimiter)
    return max(candidates, key=lambda each: sum(each in line for line in lines))


def open_delimited(path: Path, names: Sequence[str], options: ReadOptions) -> Grid:
    encoding, warnings = detect_encoding(path, options.encoding)
    with _text(path, encoding) as file:
        lines = list(itertools.islice(file, HEAD_ROWS + (options.header_row or 0)))
    delimiter = "\t" if options.delimiter in ("tab", "\\t") else options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0' or delimiter > "~"):
        raise FileError(f"--delimiter takes one ASCII character or 'tab', not {delimiter!r}")
    declared = re.match(r'(?i)"?sep=([\t -!#-~])"?\1*\s*$', lines[0]) if lines else None
    dialect = _Dialect(delimiter or (declared[1] if declared else _detect(lines, names)))
    # The line keeps its number, so that rows count as an editor's lines do.
    skipped = 1 if declared else 0
    lines[:skipped] = ["\n"] * skipped
    head = _head(lines, dialect)
    header = head[find_header(head, names, options)]
    if any(map(key, header[1:])) and all(cell.startswith(" ") for cell in header[1:] if cell):
        dialect = dialect._replace(spaced=True)
        head = _head(lines, dialect)

    def blocks() -> Iterator[Block]:
        with _text(path, encoding) as file:
            if skipped:
                file.readline()
            row = 1 + skipped
            while text := file.read(BLOCK_CHARACTERS):
                text += file.readline()
                block = _regular(text, dialect, row) or _irregular(text, file, dialect, row)
                row += block.size
                yield block

    return Grid(head, blocks, dialect.delimiter, warnings)


def _regular(text: str, dialect: _Dialect, row: int) -> Block | None:
    """None unless each row has as many cells as the first, and each quote is in order."""
    if '"' in text and (dialect.spaced or not matches(pa.array([text]), dialect.quoting(False))[0]):
        return None
    data = text.encode()
    try:
        width = len(next(dialect.split(io.StringIO(text[: 1 << 16], newline=""))))
        names = [str(at) for at in range(max(width, 1))]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if dialect.spaced:
        columns = [pc.utf8_ltrim(column, " ") for column in columns]
    return Block(np.arange(row, row + len(table)), np.full(len(table), len(names)), columns)


def _irregular(text: str, rest: TextIO, dialect: _Dialect, row: int) -> Block:
    """Reads on in `rest` if the text ends inside a quoted cell."""
    lines = io.StringIO(text, newline="").readlines()
    rows: list[list[str]] = []
    record: list[str] = []
    taken = 0

    def feed() -> Iterator[str]:
        # The last line break shows up a quote that is still open at the end of the file.
        for line in itertools.chain(lines, iter(rest.readline, ""), ["\n"]):
            record.append(line)
            # Python 3.10 refuses a NUL.
            yield line.replace("\0", "\ufdd2")

    try:
        for cells in dialect.split(feed()):
            if len(record) > 1:
                if not matches(pa.array(["".join(record)]), dialect.quoting(True))[0]:
                    raise csv.Error
            elif '"' in record[0]:
                cells = dialect.split_line(record[0])
            rows.append(cells or [""])
            taken += len(record)
            record.clear()
            if taken >= len(lines):
                break
    except csv.Error:
        raise FileError(
            f'row {row + len(rows)} opens a quote that is not closed; close it, or write it as ""'
            " inside a quoted cell"
        ) from None
    block = Block.of(range(row, row + len(rows)), rows)
    return block._replace(columns=[pc.replace_substring(c, "\ufdd2", "\0") for c in block.columns])
