"""CSV and TSV as a grid. chardet names the encoding, CleverCSV the delimiter, and Arrow parses."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hecache._files.grid import HEAD_ROWS, Block, Grid, matches, shown
from hecache._files.header import find_header, key, naming_rows
from hecache._files.source import MAX_CELL, MAX_COLUMNS, FileError, ReadOptions

BLOCK_CHARACTERS = 1 << 20
# Short rows are filled up to the longest in their block.
_MAX_BLOCK_CELLS = 1 << 26
_DELIMITERS = (",", ";", "\t", "|")
# Stands for the delimiter of a file with one column.
_NONE = "\x1f"
# These are proved by a byte-order mark, or by decoding without an error.
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
# The code pages are those of Windows. The Baltic one is left out, since it often wins on short
# Western European files.
_GUESSED = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "gb18030", "big5"]
_GUESSED += [f"cp{number}" for number in (874, 932, 949, *range(1250, 1257))]
# A few Western European words fit several code pages about equally, and this is the commonest.
# chardet takes no prior, and alone it reads a short file with "Hélène" or "£5" as cp1250.
_PRIOR: dict[str | None, float] = {"cp1252": 1.5}
_SAMPLE_LINES = 1000


def _line(file: TextIO) -> str:
    if len(line := file.readline(MAX_CELL + 1)) > MAX_CELL:
        raise FileError(f"a line is past the limit of {MAX_CELL:,} characters; shorten its cells")
    return line


def _sample(path: Path) -> tuple[bytes, bool]:
    """The first line and lines that are not ASCII, however late, and whether some are UTF-8."""
    # Latin-1 maps each byte to itself, and text mode knows every kind of line break.
    with path.open(encoding="latin-1", newline="") as file:
        start = file.read(1 << 14)
        # UTF-16 and UTF-32 cannot be cut into lines as bytes, so their sample is the start.
        if start.startswith(("\xff\xfe", "\xfe\xff")) or 10 * start.count("\0") > len(start):
            return start.encode("latin-1"), False
        file.seek(0)
        sample, has_utf8 = start.encode("latin-1").splitlines()[:1], False
        while text := file.read(1 << 16) + _line(file):
            if not text.isascii():
                lines = itertools.filterfalse(bytes.isascii, text.encode("latin-1").splitlines())
                some = list(itertools.islice(lines, max(_SAMPLE_LINES - len(sample), 20)))
                # A line in a code page is valid UTF-8 only by a rare chance.
                valid = sum(line.decode(errors="ignore").encode() == line for line in some)
                has_utf8 |= 4 * valid >= len(some)
                sample += some if len(sample) < _SAMPLE_LINES else []
    # A few stray control characters would make the text look like binary data.
    return re.sub(rb"[\0-\x08\x0e-\x1f]", b"", b"\n".join([*sample, b""])), has_utf8


def _encoding(path: Path) -> tuple[str, list[str]]:
    """Python's name for the file's encoding, and a warning if that is a guess."""
    sample, has_utf8 = _sample(path)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=[*_CERTAIN, *_GUESSED], compat_names=False
    )
    name = max(guesses, key=lambda g: g["confidence"] * _PRIOR.get(g["encoding"], 1))["encoding"]
    if name is None:
        raise FileError("this is not a CSV, TSV, xlsx or Parquet file; save it as one")
    if name in _CERTAIN:
        return name.replace("ascii", "utf-8"), []
    if has_utf8:
        raise _undecodable(path, "UTF-8", ", though other lines are")
    # Code pages share many letters, so only a word for each letter can show up a wrong guess.
    words = re.findall(r'[^\s,;|"]+', sample.decode(name, "replace"))
    by_letter = {letter: word for word in words[::-1] for letter in word if not letter.isascii()}
    examples = list(dict.fromkeys(by_letter.values()))[::-1] or words[:1]
    return name, [
        f"the file is not UTF-8, and was read as {name}; if {', '.join(map(shown, examples[:12]))} "
        f"is misspelt, pass --encoding, such as {'cp1250' if name == 'cp1252' else 'cp1252'}"
    ]


def _undecodable(path: Path, encoding: str, remark: str = "") -> FileError:
    line = 1
    with contextlib.suppress(UnicodeError), path.open(encoding=encoding, errors="replace") as file:
        line = next((at for at, text in enumerate(file, 1) if "\ufffd" in text), line)
    return FileError(
        f"line {line} is not {encoding}{remark}; correct it, or name the encoding with --encoding"
    )


@contextlib.contextmanager
def _text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        file = path.open(encoding=encoding, newline="")
    except LookupError:
        raise FileError(
            f"--encoding {encoding!r} is unknown; use a name such as utf-8, utf-16 or cp1252"
        ) from None
    try:
        with file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        raise _undecodable(path, encoding) from None


class _Dialect(NamedTuple):
    delimiter: str
    # A space follows each delimiter.
    spaced: bool = False

    def standard(self, text: str) -> tuple[str, str]:
        """The text with the quoting of RFC 4180, up to a quote that is not closed, and the rest.

        Arrow never objects to a quote. It would drop those of `"Big" Joe`, and let one that is not
        closed swallow the rows after it.
        """
        ends = f"\\x{ord(self.delimiter):02x}\\r\\n"
        quoted = '"[^"]*(?:""[^"]*)*"'
        cell = f'(?:{quoted}|[^"{ends}][^{ends}]*|)'
        if not self.spaced and (
            '"' not in text or matches(pa.array([text]), f"^{cell}(?:[{ends}]{cell})*$")[0]
        ):
            return text, ""
        closed_in_line = r'(?="[^"\r\n]*(?:""[^"\r\n]*)*"(?!"))'
        forms = f'({quoted}) *(?![^{ends}])|{closed_in_line}([^{ends}]*)|(")'
        pattern = f"(?<![^{ends}])" + (f"(?: *(?:{forms})| +)" if self.spaced else f"(?:{forms})")
        parts, done = [], 0
        for found in re.finditer(pattern, text):
            whole, bare, unclosed = found.groups("")
            parts.append(text[done : found.start()])
            if unclosed:
                return "".join(parts), text[found.start(3) :]
            parts.append('"' + bare.replace('"', '""') + '"' if bare else whole)
            done = found.end()
        return "".join(parts) + text[done:], ""

    def parse(self, text: str, row: int, width: int) -> Block:
        """Of standard text that starts at this row. It is quickest if most rows have this width."""
        # Arrow reads one width at a time, and hands back the rows that have another.
        others: dict[int, dict[int, str]] = {}

        def set_aside(other: Any) -> str:
            others.setdefault(other.actual_columns, {})[other.number - 1] = other.text + "\n"
            return "skip"

        def read(text: str, width: int) -> Any:
            data, names = text.encode(), list(map(str, range(width)))
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )

        table = read(text, width)
        widths = np.full(len(table) + sum(map(len, others.values())), width)
        if others:
            most = max(others)
            if most > MAX_COLUMNS or most * len(widths) > _MAX_BLOCK_CELLS:
                limit = min(MAX_COLUMNS, _MAX_BLOCK_CELLS // len(widths))
                raise FileError(
                    f"row {row + min(others[most])} has {most:,} cells, past the limit of "
                    f"{limit:,}{' among rows this short' * (limit < MAX_COLUMNS)}; shorten it"
                )
            tables = {width: table}
            for count, rows in others.items():
                widths[list(rows)] = count
                tables[count] = read("".join(rows.values()), count)
            by_width = [tables[count] for count in sorted(tables)]
            table = pa.concat_tables(by_width, promote_options="default")
            table = table.take(widths.argsort(kind="stable").argsort())
        columns = [column.combine_chunks() for column in table.columns[: widths.max()]]
        columns = [column.fill_null("") if column.null_count else column for column in columns]
        return Block(np.arange(row, row + len(widths)), widths, columns)

    def head(self, lines: list[str]) -> list[list[str]]:
        """Stops at a quote that is not closed, which reading the blocks reports with its row."""
        block = self.parse(self.standard("".join(lines))[0] or "\n", 1, 1)
        rows = zip(*(column.to_pylist() for column in block.columns), strict=True)
        return [list(row[:width]) for row, width in zip(rows, block.widths, strict=True)]

    def blocks(self, file: TextIO, row: int, width: int) -> Iterator[Block]:
        while text := file.read(BLOCK_CHARACTERS) + _line(file):
            text, rest = self.standard(text)
            # The block may end inside a quoted cell.
            while rest:
                more = file.read(len(rest)) + _line(file)
                closed, still = self.standard(rest + more)
                if not closed and (not more or len(rest) > MAX_CELL):
                    row += self.parse(text + '""', row, width).size - 1
                    raise FileError(
                        f'row {row} opens a quote that is not closed; close it, or write it as "" '
                        "inside a quoted cell"
                    )
                text, rest = text + closed, still
            block = self.parse(text or "\n", row, width)
            row, width = row + block.size, int(np.bincount(block.widths).argmax())
            yield block


def _delimiter(lines: list[str], names: Sequence[str]) -> str:
    counts = {each: sum(each in line for line in lines) for each in _DELIMITERS}
    present = list(filter(counts.get, counts))
    # The columns that the user named outweigh any statistics.
    naming = []
    for each in present:
        head = _Dialect(each).head(lines)
        if any(len(head[at]) > 1 for at in naming_rows(head, names)):
            naming.append(each)
    if not naming and naming_rows(_Dialect(_NONE).head(lines), names):
        return _NONE
    candidates = naming or present
    if len(candidates) > 1:
        import clevercsv

        sample = "".join(lines[:50])[: 1 << 15].replace("\0", "")
        with contextlib.suppress(clevercsv.Error):
            found = clevercsv.Detector().detect(sample, delimiters=candidates)
            if found is not None and found.delimiter in candidates:
                return str(found.delimiter)
    return max(candidates, key=counts.__getitem__, default=_NONE)


def open_delimited(path: Path, names: Sequence[str], options: ReadOptions) -> Grid:
    encoding, warnings = _encoding(path) if options.encoding is None else (options.encoding, [])
    with _text(path, encoding) as file:
        lines = list(
            itertools.islice(iter(lambda: _line(file), ""), HEAD_ROWS + (options.header_row or 0))
        )
    delimiter = "\t" if options.delimiter in ("tab", "\\t") else options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0' or delimiter > "~"):
        raise FileError(f"--delimiter takes one ASCII character or 'tab', not {delimiter!r}")
    declared = re.match(r'(?i)"?sep=([\t -!#-~])"?\1*\s*$', lines[0]) if lines else None
    dialect = _Dialect(delimiter or (declared[1] if declared else _delimiter(lines, names)))
    if declared:
        # The line keeps its number, so that rows count as an editor's lines do.
        lines[0] = "\n"
    head = dialect.head(lines)
    if not any(map(any, head)) and dialect.standard("".join(lines))[1]:
        raise FileError(f"row {len(head)} opens a quote that is not closed; close it")
    header = head[find_header(head, names, options)]
    if any(map(key, header[1:])) and all(cell.startswith(" ") for cell in header[1:] if cell):
        dialect = dialect._replace(spaced=True)
        head = dialect.head(lines)
    width = int(np.bincount(list(map(len, head))).argmax())

    def blocks() -> Iterator[Block]:
        with _text(path, encoding) as file:
            if declared:
                file.readline()
            yield from dialect.blocks(file, 2 if declared else 1, width)

    return Grid(head, blocks, dialect.delimiter, warnings)
