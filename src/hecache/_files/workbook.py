"""A sheet of an xlsx workbook as a grid, with each number as the text that is stored.

openpyxl reads the list of sheets, the shared strings, the styles and the dates. The cells come from
ElementTree, since openpyxl and calamine give a number only as a float, which loses long decimals,
and neither tells of hidden rows or of unsaved formulas while it streams.
"""

from __future__ import annotations

import datetime
import itertools
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import MAX_ROW, SHEET_MAIN_NS

from hecache._files.grid import HEAD_ROWS, STORED, UNSAVED, Block, Grid, Sightings, letters, listed
from hecache._files.header import key, naming_rows
from hecache._files.source import MAX_COLUMNS, FileError, ReadOptions
from hecache._files.spelling import currency

_BLOCK_ROWS = 1 << 14
# Spreadsheets' own files unpack to about ten times their size.
_MAX_RATIO, _ALWAYS_UNPACKED = 100, 1 << 25
_MAX_EMPTY_COLUMNS = 1000
# What a sheet may take in memory, however small its file. A shared string counts at each use.
_ALWAYS_CELLS, _CELLS_PER_VALUE, _ALWAYS_CHARACTERS = 1 << 26, 20, 1 << 28
_MAX_DEPTH, _MAX_ROW_ELEMENTS = 10_000, 1 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError)
_ROW, _MERGED, _VALUE, _FORMULA, _INLINE, _RUN, _TEXT = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "mergeCell", "v", "f", "is", "r", "t")
)


def _number(stored: str) -> tuple[str, bool]:
    """The decimal that was meant, and whether that drops the error of a binary calculation."""
    number, noisy = Decimal(stored), False
    if len(stored) > 15 and not stored.lstrip("-").isdigit():
        binary = float(stored)
        # Spreadsheets print a double with 16 or 17 digits, so 0.07 is 7.0000000000000007E-2.
        if number in (Decimal(f"{binary:.17g}"), Decimal(f"{binary:.16g}"), Decimal(repr(binary))):
            short = float(f"{binary:.12g}")
            noisy = 0 < abs(short - binary) <= 4 * math.ulp(binary) and abs(binary) < 1e11
            number = Decimal(repr(short if noisy else binary).removesuffix(".0"))
    return (f"{number:f}" if abs(number.adjusted()) < 400 else stored), noisy


def _require_modest_size(archive: zipfile.ZipFile, size: int) -> None:
    """An XML parser holds a whole cell in memory. zipfile unpacks no more than a part declares."""
    if sum(part.file_size for part in archive.infolist()) > _ALWAYS_UNPACKED + _MAX_RATIO * size:
        raise FileError(
            f"the workbook unpacks to over {_MAX_RATIO} times its size, which is the limit; save "
            "the sheet as CSV"
        )
    for name in archive.namelist():
        depth = 0
        with archive.open(name) as part:
            # Reading a part to its end also verifies its checksum.
            while name.endswith((".xml", ".rels")) and (chunk := part.read(1 << 20)):
                if len(chunk) == 1 << 20 and b"<" not in chunk:
                    raise FileError("a cell holds over 1 MB, which is the limit; shorten it")
                depth += chunk.count(b"<") - 2 * chunk.count(b"</") - chunk.count(b"/>")
                if depth > _MAX_DEPTH:
                    raise FileError(
                        f"the workbook's XML is nested past the limit of {_MAX_DEPTH:,} levels; "
                        "save the sheet as CSV"
                    )


class _Sheet:
    def __init__(self, reader: Any, title: str, part: str) -> None:
        packed = sum(each.compress_size for each in reader.archive.infolist())
        self._most_characters = _ALWAYS_CHARACTERS + _MAX_RATIO * packed
        self._reader, self.title, self._part = reader, title, part
        self.is_visible = reader.wb[title].sheet_state == "visible"
        # A program that cannot calculate saves 0 for each formula, and asks for a calculation.
        # openpyxl reports that setting as on where the file lacks it.
        settings = reader.archive.read(reader.parser.workbook_part_name)
        self._uncalculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
        self._formats: dict[str | None, tuple[str, int, str]] = {}

    def _format(self, style: str | None) -> tuple[str, int, str]:
        """The currency that a style shows, the width to which it pads, and its format of dates."""
        if style not in self._formats:
            cell = ReadOnlyCell(self._reader.wb[self.title], 1, 1, None, style_id=int(style or 0))
            code = cell.number_format.split(";")[0]
            # [$€-407] is a currency and a locale, and _x is a space as wide as x.
            bare = re.sub(r"\[\$([^]-]*)[^]]*\]|\[[^]]*\]|[_*].|\\", r"\1", code)
            sign = next(filter(None, map(currency, re.findall(r'[^-+#0?.,() "]+', bare))), "")
            width = len(code) if set(code) == {"0"} else 0
            self._formats[style] = sign, width, code if is_date_format(code) else ""
        return self._formats[style]

    def _text(self, cell: Element, row: int) -> str:
        kind, saved = cell.get("t", "n"), cell.findtext(_VALUE)
        if cell.find(_FORMULA) is not None and (
            saved is None or (not saved and kind != "str") or (saved == "0" and self._uncalculated)
        ):
            return UNSAVED
        value: Any = saved
        if kind == "inlineStr":
            runs = [*cell.iterfind(_INLINE), *cell.iterfind(f"{_INLINE}/{_RUN}")]
            value = "".join(run.findtext(_TEXT, "") for run in runs)
        elif not saved:
            return ""
        elif kind == "s":
            value = self._reader.shared_strings[int(saved)]
        elif kind == "b":
            value = "TRUE" if int(saved) else "FALSE"
        elif kind == "d":
            value = from_ISO8601(saved)
        elif kind == "n":
            sign, width, date = self._format(cell.get("s"))
            if not date:
                text, noisy = _number(saved.strip())
                if noisy:
                    self._noisy.add([row])
                return sign + STORED + (text.zfill(width) if text.isdigit() else text)
            try:
                value = from_excel(float(saved), self._reader.wb.epoch, is_timedelta_format(date))
            except (OverflowError, ValueError):
                value = "#VALUE!"
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        return re.sub("_x00([01][0-9A-F]|5F)_", lambda code: unescape(code[0]), str(value))

    def _rows(self) -> Iterator[tuple[int, dict[int, str]]]:
        """The number of each row that the file lists, and its texts by their position from 0."""
        self._noisy, self._hidden, self._tall = Sightings(), Sightings(), ""
        number = characters = elements = 0
        with self._reader.archive.open(self._part) as source:
            for _, element in iterparse(source):
                if (elements := elements + 1) > _MAX_ROW_ELEMENTS:
                    raise _past(f"after row {number}", _MAX_ROW_ELEMENTS, "XML elements in a row")
                if element.tag == _MERGED and not self._tall:
                    _, top, _, bottom = range_boundaries(element.attrib["ref"])
                    self._tall = element.attrib["ref"] if top != bottom else ""
                elif element.tag == _ROW:
                    number, at, texts = max(int(float(element.get("r", 0))), number + 1), -1, {}
                    if len(element) > MAX_COLUMNS:
                        raise _past(f"in row {number}", MAX_COLUMNS, "columns")
                    for cell in element:
                        at = coordinate_to_tuple(name)[1] - 1 if (name := cell.get("r")) else at + 1
                        if text := self._text(cell, number):
                            texts[at] = text
                            if (characters := characters + len(text)) > self._most_characters:
                                raise _past(f"in row {number}", self._most_characters, "characters")
                    if texts and element.get("hidden") in ("1", "true"):
                        self._hidden.add([number])
                    element.clear()
                    elements = 0
                    yield number, texts

    def head(self, options: ReadOptions) -> list[list[str]]:
        count = HEAD_ROWS + (options.header_row or 0)
        rows = dict(itertools.takewhile(lambda row: row[0] <= count, self._rows()))
        return [_dense(rows.get(at + 1, {})) for at in range(min(max(rows, default=0), MAX_ROW))]

    def blocks(self) -> Iterator[Block]:
        """Rows that the file does not list take no room, but empty columns do."""
        rows, used, height, values = self._rows(), set[int](), 0, 0
        while some := dict(itertools.islice(rows, _BLOCK_ROWS)):
            if max(some) > MAX_ROW:
                raise FileError(
                    f"the sheet has a row {max(some):,}, past the limit of {MAX_ROW:,}; delete it"
                )
            used.update(*some.values())
            if (last := max(used, default=0)) - len(used) >= _MAX_EMPTY_COLUMNS:
                row = next(number for number, texts in some.items() if last in texts)
                raise FileError(
                    f"cell {letters(last)}{row} lies past the limit of {_MAX_EMPTY_COLUMNS:,} "
                    "empty columns; delete it, or move it next to the table"
                )
            end = max(some)
            some = {number: texts for number, texts in some.items() if texts or number == end}
            height, values = height + len(some), values + sum(map(len, some.values()))
            if height * (last + 1) > (most := _ALWAYS_CELLS + _CELLS_PER_VALUE * values):
                raise _past(f"in row {end}", most, "cells, nearly all of them empty")
            yield Block.of(list(some), list(map(_dense, some.values())))

    def warnings(self) -> list[str]:
        """Once the blocks are read."""
        hidden, noisy, tall = self._hidden, self._noisy, self._tall
        found = {
            f"the sheet hides {hidden}, read too; --skip-rows leaves rows out": hidden,
            "a calculation's binary error, as in 0.30000000000000004, is dropped in "
            f"{noisy}": noisy,
            f"merged cells, such as {tall}, give their value to their first row only; unmerge and "
            "fill them if it belongs to every row": tall,
        }
        return [message for message, seen in found.items() if seen]


def _past(place: str, limit: int, things: str) -> FileError:
    return FileError(f"{place}, the sheet passes the limit of {limit:,} {things}; save it as CSV")


def _dense(texts: dict[int, str]) -> list[str]:
    return [texts.get(at, "") for at in range(max(texts, default=-1) + 1)]


def _choose(reader: Any, names: Sequence[str], options: ReadOptions) -> tuple[_Sheet, list[str]]:
    parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    sheets = [_Sheet(reader, each.title, parts[each.title]) for each in reader.wb.worksheets]
    if (wanted := options.sheet) is not None:
        found = [sheet for sheet in sheets if sheet.title == wanted]
        found += [sheet for sheet in sheets if key(sheet.title) == key(wanted)]
        found += [sheet for at, sheet in enumerate(sheets, 1) if str(at) == wanted]
        if not found:
            raise FileError(f"there is no sheet {wanted!r}; give --sheet one of {_titles(sheets)}")
        return found[0], []
    heads = {sheet: sheet.head(options) for sheet in sheets}
    used = [sheet for sheet in sheets if any(heads[sheet])]
    if not used:
        raise FileError("the workbook is empty; it needs a header and rows")
    fitting = [sheet for sheet in used if all(naming_rows(heads[sheet], [n]) for n in names)]
    fitting = fitting or [sheet for sheet in used if naming_rows(heads[sheet], names)] or used
    fitting = [sheet for sheet in fitting if sheet.is_visible] or fitting
    if len(fitting) > 1:
        raise FileError(f"the workbook has the sheets {_titles(fitting)}; choose one with --sheet")
    others = _titles([sheet for sheet in used if sheet is not fitting[0]])
    warning = f"read the sheet {fitting[0].title!r}, and not {others}; --sheet chooses another"
    return fitting[0], [warning] if len(used) > 1 else []


def _titles(sheets: Sequence[_Sheet]) -> str:
    return listed(sheet.title for sheet in sheets)


def open_workbook(path: Path, names: Sequence[str], options: ReadOptions) -> Grid:
    """Holds the sheet in memory: it has at most 2^20 rows, and parsing XML twice is slow."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # These are about styles and extensions that openpyxl would lose on saving.
            warnings.simplefilter("ignore", UserWarning)
            reader = ExcelReader(file, read_only=True, keep_links=False)
            _require_modest_size(reader.archive, path.stat().st_size)
            reader.read()
            sheet, notes = _choose(reader, names, options)
            head, blocks = sheet.head(options), list(sheet.blocks())
    except FileError:
        raise
    except (*_DAMAGE, ValueError, ArithmeticError, OSError) as problem:
        raise FileError(
            f"this is not an xlsx workbook, or it is damaged ({problem}); save it as xlsx or CSV"
        ) from None
    width = max((len(block.columns) for block in blocks), default=0)
    head = [row + [""] * (width - len(row)) for row in head]
    return Grid(head, lambda: iter(blocks), None, notes + sheet.warnings())
