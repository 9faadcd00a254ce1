"""A sheet of an xlsx workbook as a grid, with each number as the text that is stored."""

from __future__ import annotations

import datetime
import itertools
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Generator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from hecache._files.grid import HEAD_ROWS, STORED, UNSAVED, Block, Grid, Sightings
from hecache._files.header import key, naming_rows
from hecache._files.source import FileError, ReadOptions
from hecache._files.spelling import currency

_BLOCK_ROWS = 1 << 14
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError)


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


def _asks_for_calculation(archive: zipfile.ZipFile) -> bool:
    # openpyxl reports this setting as on where the file lacks it.
    parts = (name for name in archive.namelist() if name.endswith("/workbook.xml"))
    return any(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name)) for name in parts)


class _Sheet(WorkSheetParser):  # type: ignore[misc]
    def __init__(self, sheet: Any) -> None:
        book = sheet.parent
        super().__init__(
            sheet._get_source(),
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        self._sheet = sheet
        # A program that cannot calculate saves 0 for each formula, and asks for a calculation.
        self._uncalculated = _asks_for_calculation(book._archive)
        self._formats: dict[int, tuple[str, int]] = {}
        self.noisy, self.hidden = Sightings(), Sightings()

    def _format(self, style: int) -> tuple[str, int]:
        """The currency that a style shows, and the width to which it pads with zeros."""
        if style not in self._formats:
            code = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style).number_format
            code = code.split(";")[0]
            # [$€-407] is a currency and a locale, and _x is a space as wide as x.
            bare = re.sub(r"\[\$([^]-]*)[^]]*\]|\[[^]]*\]|[_*].|\\", r"\1", code)
            signs = filter(None, map(currency, re.findall(r'[^-+#0?.,() "]+', bare)))
            self._formats[style] = next(signs, ""), len(code) if set(code) == {"0"} else 0
        return self._formats[style]

    def _unsaved(self, formula: Any) -> bool:
        saved = formula.findtext(VALUE_TAG)
        if saved == "":
            return bool(formula.get("t") != "str")
        return saved is None or (saved == "0" and self._uncalculated)

    def parse_cell(self, element: Any) -> tuple[int, str]:
        cell = super().parse_cell(element)
        value, text = cell["value"], ""
        if element.find(FORMULA_TAG) is not None and self._unsaved(element):
            text = UNSAVED
        elif value is None:
            pass
        elif cell["data_type"] == "n":
            text, noisy = _number(element.findtext(VALUE_TAG).strip())
            if noisy:
                self.noisy.add([cell["row"]])
            sign, width = self._format(cell["style_id"] or 0)
            text = sign + STORED + (text.zfill(width) if text.isdigit() else text)
        elif isinstance(value, bool):
            text = str(value).upper()
        elif isinstance(value, datetime.datetime):
            text = value.isoformat(" ").removesuffix(" 00:00:00")
        else:
            text = re.sub("_x00([01][0-9A-F]|5F)_", lambda code: unescape(code[0]), str(value))
        return cell["column"] - 1, text

    def rows(self) -> Generator[list[str], None, None]:
        """Every row from row 1, without the empty cells at its end."""
        last = 0
        with self.source:
            for number, cells in self.parse():
                yield from ([] for _ in range(number - last - 1))
                last = number
                texts = {at: text for at, text in cells if text}
                hidden = self.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true")
                if hidden and texts:
                    self.hidden.add([number])
                yield [texts.get(at, "") for at in range(max(texts, default=-1) + 1)]


def _head(sheet: Any, options: ReadOptions) -> list[list[str]]:
    with closing(_Sheet(sheet).rows()) as rows:
        return list(itertools.islice(rows, HEAD_ROWS + (options.header_row or 0)))


def _choose(book: Any, names: Sequence[str], options: ReadOptions) -> tuple[Any, list[str]]:
    sheets = book.worksheets
    if (wanted := options.sheet) is not None:
        found = [sheet for sheet in sheets if sheet.title == wanted]
        found += [sheet for sheet in sheets if key(sheet.title) == key(wanted)]
        found += [sheet for at, sheet in enumerate(sheets, 1) if str(at) == wanted]
        if not found:
            raise FileError(f"there is no sheet {wanted!r}; give --sheet one of {_titles(sheets)}")
        return found[0], []
    heads = {sheet: _head(sheet, options) for sheet in sheets}
    used = [sheet for sheet in sheets if any(heads[sheet])]
    if not used:
        raise FileError("the workbook is empty; it needs a header and rows")
    fitting = [sheet for sheet in used if all(naming_rows(heads[sheet], [n]) for n in names)]
    fitting = fitting or [sheet for sheet in used if naming_rows(heads[sheet], names)] or used
    fitting = [sheet for sheet in fitting if sheet.sheet_state == "visible"] or fitting
    if len(fitting) > 1:
        raise FileError(f"the workbook has the sheets {_titles(fitting)}; choose one with --sheet")
    others = _titles([sheet for sheet in used if sheet is not fitting[0]])
    warning = f"read the sheet {fitting[0].title!r}, and not {others}; --sheet chooses another"
    return fitting[0], [warning] if others else []


def _titles(sheets: Sequence[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def open_workbook(path: Path, names: Sequence[str], options: ReadOptions) -> Grid:
    """Holds the sheet in memory: it has at most 2^20 rows, and parsing XML twice is slow."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # These are about styles and extensions that openpyxl would lose on saving.
            warnings.simplefilter("ignore", UserWarning)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheet, notes = _choose(book, names, options)
            head, parser = _head(sheet, options), _Sheet(sheet)
            rows, blocks, start = parser.rows(), [], 1
            while some := list(itertools.islice(rows, _BLOCK_ROWS)):
                blocks.append(Block.of(range(start, start + len(some)), some))
                start += len(some)
    except FileError:
        raise
    except (*_DAMAGE, ValueError, ArithmeticError, OSError) as problem:
        raise FileError(
            f"this is not an xlsx workbook, or it is damaged ({problem}); save it as xlsx or CSV"
        ) from None
    if parser.hidden:
        notes.append(f"the sheet hides {parser.hidden}, read too; --skip-rows leaves rows out")
    if parser.noisy:
        notes.append(
            f"a calculation's binary error, as in 0.30000000000000004, is dropped in {parser.noisy}"
        )
    merged = parser.merged_cells.mergeCell if parser.merged_cells else ()
    if tall := [cells.coord for cells in merged if cells.max_row > cells.min_row]:
        notes.append(
            f"merged cells, such as {tall[0]}, give their value to their first row only; unmerge "
            "and fill them if it belongs to every row"
        )
    width = max((len(block.columns) for block in blocks), default=0)
    head = [row + [""] * (width - len(row)) for row in head]
    return Grid(head, lambda: iter(blocks), None, notes)
