"""Writes tables as CSV and xlsx: numbers exactly, and text never as a formula."""

from __future__ import annotations

import contextlib
import datetime
import functools
import re
import zipfile
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.grid import counted, letters, matches
from hecache._files.source import FileError

_FORMULA = r"^[\s\pZ]*[-=+@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|^[\t\r]"
_HARMLESS = r"^ *[-+]?[0-9.,]*([0-9][eE][-+]?[0-9]+)?%? *$"
# Excel's limits.
MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_DIGITS = 1 << 20, 1 << 14, 32767, 15
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# XML would drop a carriage return, and Excel reads _x0020_ as a space.
_ESCAPED = re.compile(r"\r|_(?=x[0-9A-Fa-f]{4}_)")
_SLICE_ROWS = 1 << 16


def _slices(tables: Iterable[Any]) -> Iterable[tuple[list[str], list[Any]]]:
    """Names and columns. A column of a type that Arrow would print badly is a list of objects."""
    for table in tables:
        for start in range(0, max(len(table), 1), _SLICE_ROWS):
            yield table.column_names, list(map(_flat, table.slice(start, _SLICE_ROWS).columns))


def _flat(array: Any) -> Any:
    array = array.combine_chunks()
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    kind = array.type
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return array.cast(pa.string())
    tests = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_date32, pa.types.is_timestamp)
    if kind in (pa.float32(), pa.float64()) or any(test(kind) for test in tests):
        return array
    return array.to_pylist()


def _text(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)


def _texts(column: Any) -> Any:
    if isinstance(column, list):
        return pa.array(map(_text, column), pa.string())
    texts = column.cast(pa.string()).fill_null("")
    if pa.types.is_decimal(column.type) and matches(texts, "E").any():
        return _texts(column.to_pylist())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(texts, r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_floating(column.type):
        return pc.replace_substring_regex(texts, "^nan$", "")
    return texts


def _csv_cells(column: Any, delimiter: str, alone: bool) -> tuple[Any, int]:
    """And how many were kept from being formulas."""
    texts, guarded = _texts(column), 0
    if isinstance(column, list) or column.type == pa.string():
        risky = matches(texts, _FORMULA)
        if risky.any():
            risky = risky & ~matches(texts, _HARMLESS)
            texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
            guarded = int(risky.sum())
    elif not alone:
        return texts, 0
    # A spreadsheet may split at a semicolon too. An empty line would be no row at all.
    special = matches(texts, f'["\\r\\n\\t;\\x{ord(delimiter):02x}]' + "|^$" * alone)
    if special.any():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(special, quoted, texts)
    return texts, guarded


def write_csv(tables: Iterable[Any], file: BinaryIO, delimiter: str = ",") -> list[str]:
    """Write Arrow tables, at least one, as UTF-8. Returns warnings."""
    guarded = 0
    for at, (names, columns) in enumerate(_slices(tables)):
        for part in [columns] if at else [[[name] for name in names], columns]:
            if not part or not len(part[0]):
                continue
            cells, counts = zip(
                *(_csv_cells(c, delimiter, len(part) == 1) for c in part), strict=True
            )
            guarded += sum(counts)
            lines = pc.binary_join_element_wise(*cells, delimiter)
            whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.write(whole[0].as_buffer().to_pybytes() + b"\n")
    warning = (
        f"put a ' before {counted(guarded, 'cell')} of text that a spreadsheet would run as a "
        "formula; xlsx and Parquet keep such text as it is"
    )
    return [warning] if guarded else []


class _Cells:
    def __init__(self, sheet: Any) -> None:
        from openpyxl.cell import WriteOnlyCell

        self._new = functools.partial(WriteOnlyCell, sheet)
        self.long: list[str] = []
        self.long_count = 0

    def cell(self, value: Any, row: int, column: int) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float | Decimal):
            number = Decimal(repr(value) if isinstance(value, float) else value)
            if number.is_nan():
                return None
            if number.is_finite():
                digits = len("".join(map(str, number.as_tuple().digits)).strip("0"))
                # A cell is a double, so it holds any float.
                if isinstance(value, float) or (
                    digits <= _MAX_DIGITS and abs(number.adjusted()) < 300
                ):
                    return self._number(number, isinstance(value, Decimal))
                self.long_count += 1
                self.long = self.long or [f"{letters(column)}{row}"]
        elif isinstance(value, datetime.date) and _fits_as_date(value):
            return value
        text = _text(value)
        if len(text) > _MAX_CHARACTERS or _NOT_XML.search(text):
            raise FileError(
                f"cell {letters(column)}{row} would hold a control character or over "
                f"{_MAX_CHARACTERS:,} characters, which xlsx cannot; write CSV or Parquet"
            )
        cell = self._new(_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type, cell.quotePrefix = "s", text.startswith(("=", "+", "-", "@"))
        return cell

    def _number(self, number: Decimal, fixed: bool) -> Any:
        # Given a number, openpyxl would print it through a float.
        cell = self._new(str(number))
        cell.data_type = "n"
        places = -int(number.as_tuple().exponent)
        if fixed and 0 < places <= 30:
            cell.number_format = "0." + "0" * places
        elif places == 0 and number.adjusted() > 10:
            cell.number_format = "0"
        return cell


def _fits_as_date(value: datetime.date) -> bool:
    """Excel has no zones, no early years, and nothing finer than a millisecond."""
    finer = getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0)
    return value.year > 1900 and getattr(value, "tzinfo", None) is None and not finer


def _discard(sheet: Any) -> None:
    """The rows so far are in a temporary file of openpyxl's. On a full disk, any step may fail."""
    for owner, step in (sheet._rows, "close"), (sheet._writer, "close"), (sheet._writer, "cleanup"):
        if owner is not None:
            with contextlib.suppress(Exception):
                getattr(owner, step)()


def write_xlsx(tables: Iterable[Any], file: BinaryIO) -> list[str]:
    """As write_csv."""
    import openpyxl
    from openpyxl.writer.excel import ExcelWriter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    cells, row = _Cells(sheet), 0
    try:
        for names, columns in _slices(tables):
            rows = [] if row else [tuple(names)]
            rows += zip(
                *(c if isinstance(c, list) else c.to_pylist() for c in columns), strict=True
            )
            if row + len(rows) > MAX_ROWS or len(names) > _MAX_COLUMNS:
                raise FileError(
                    f"a sheet holds {MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, and this table "
                    "has more; write CSV or Parquet"
                )
            for values in rows:
                row += 1
                sheet.append([cells.cell(value, row, at) for at, value in enumerate(values)])
        # book.save would leave its archive open after a failure.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).save()
    except BaseException:
        _discard(sheet)
        raise
    return [
        f"wrote {counted(cells.long_count, 'number')} as text, from cell {first}, since a "
        f"spreadsheet would round past {_MAX_DIGITS} digits"
        for first in cells.long
    ]
