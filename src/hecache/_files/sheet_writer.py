"""Writes tables as xlsx: numbers exactly, and text never as a formula.

openpyxl writes the workbook and its styles. The cells are streamed into the archive from here,
since openpyxl would first put them in a named temporary file, which a kill leaves behind.
"""

from __future__ import annotations

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

from hecache._files.grid import counted, letters
from hecache._files.source import MAX_COLUMNS, FileError
from hecache._files.writer import as_text, slices

# Excel's limits.
MAX_ROWS, _MAX_CHARACTERS, _MAX_DIGITS = 1 << 20, 32767, 15
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# XML would drop a carriage return, and Excel reads _x0020_ as a space.
_ESCAPED = re.compile(r"\r|_(?=x[0-9A-Fa-f]{4}_)")
_PART = "xl/worksheets/sheet1.xml"


class _Sheet:
    def __init__(self) -> None:
        import openpyxl
        from openpyxl.utils.datetime import to_excel

        self.book, self._to_excel = openpyxl.Workbook(), to_excel
        self.book.active.title = "Sheet1"
        self._styles: dict[tuple[str, bool], int] = {}
        # Of the numbers that have too many digits for a cell: their count, and the first's place.
        self.long_count, self.first_long = 0, ""

    def _style(self, form: str = "General", *, quoted: bool = False) -> int:
        from openpyxl.cell import Cell

        if (form, quoted) not in self._styles:
            cell = Cell(self.book.active)
            cell.number_format, cell.quotePrefix = form, quoted
            self._styles[form, quoted] = cell.style_id
        return self._styles[form, quoted]

    def _number(self, value: object, place: str, form: str) -> str:
        return f'<c r="{place}" s="{self._style(form)}"><v>{value}</v></c>'

    def _cell(self, value: Any, place: str) -> str:
        if value is None:
            return ""
        if isinstance(value, bool):
            return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
        if isinstance(value, int | float | Decimal):
            number = Decimal(repr(value) if isinstance(value, float) else value)
            if number.is_nan():
                return ""
            if number.is_finite():
                digits = len("".join(map(str, number.as_tuple().digits)).strip("0"))
                # A cell is a double, so it holds any float.
                if isinstance(value, float) or (
                    digits <= _MAX_DIGITS and abs(number.adjusted()) < 300
                ):
                    return self._number(number, place, _form(number, isinstance(value, Decimal)))
                self.long_count += 1
                self.first_long = self.first_long or place
        elif isinstance(value, datetime.date) and _fits_as_date(value):
            form = "yyyy-mm-dd" + " h:mm:ss" * isinstance(value, datetime.datetime)
            return self._number(self._to_excel(value), place, form)
        text = as_text(value)
        if len(text) > _MAX_CHARACTERS or _NOT_XML.search(text):
            raise FileError(
                f"cell {place} would hold a control character or over {_MAX_CHARACTERS:,} "
                "characters, which xlsx cannot; write CSV or Parquet"
            )
        style = self._style(quoted=text.startswith(("=", "+", "-", "@")))
        text = escape(_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        inline = f'<is><t xml:space="preserve">{text}</t></is>' if text else ""
        return f'<c r="{place}" s="{style}" t="inlineStr">{inline}</c>'

    def xml(self, tables: Iterable[Any]) -> Iterator[str]:
        from openpyxl.xml.constants import SHEET_MAIN_NS

        yield f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>'
        row = 0
        for names, columns in slices(tables):
            rows = [] if row else [tuple(names)]
            rows += zip(
                *(c if isinstance(c, list) else c.to_pylist() for c in columns), strict=True
            )
            if row + len(rows) > MAX_ROWS or len(names) > MAX_COLUMNS:
                raise FileError(
                    f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and this table "
                    "has more; write CSV or Parquet"
                )
            heads = list(map(letters, range(len(names))))
            for values in rows:
                row += 1
                cells = map(self._cell, values, (f"{head}{row}" for head in heads))
                yield f'<row r="{row}">{"".join(cells)}</row>'
        yield "</sheetData></worksheet>"


def _form(number: Decimal, fixed: bool) -> str:
    places = -int(number.as_tuple().exponent)
    if fixed and 0 < places <= 30:
        return "0." + "0" * places
    return "0" if places == 0 and number.adjusted() > 10 else "General"


def _fits_as_date(value: datetime.date) -> bool:
    """Excel has no zones, no early years, and nothing finer than a millisecond."""
    finer = getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0)
    return value.year > 1900 and getattr(value, "tzinfo", None) is None and not finer


def write_xlsx(tables: Iterable[Any], file: BinaryIO) -> list[str]:
    """Write Arrow tables, at least one, as one sheet. Returns warnings."""
    sheet, size = _Sheet(), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(_PART, "w") as part:
            for data in map(str.encode, sheet.xml(tables)):
                if (size := size + len(data)) > zipfile.ZIP64_LIMIT:
                    raise FileError("the sheet would take over 2 GB; write CSV or Parquet")
                part.write(data)
        sheet.book.save(empty := io.BytesIO())
        with zipfile.ZipFile(empty) as rest:
            for name in rest.namelist():
                if name != _PART:
                    archive.writestr(name, rest.read(name))
    warning = (
        f"wrote {counted(sheet.long_count, 'number')} as text, from cell {sheet.first_long}, since "
        f"a spreadsheet would round past {_MAX_DIGITS} digits"
    )
    return [warning] if sheet.long_count else []
