"""Writes tables as CSV: numbers exactly, and text never as a formula."""

from __future__ import annotations

import json
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.grid import counted, matches

_FORMULA = r"^[\s\pZ]*[-=+@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|^[\t\r]"
_HARMLESS = r"^ *[-+]?[0-9.,]*([0-9][eE][-+]?[0-9]+)?%? *$"
_SLICE_ROWS = 1 << 16


def slices(tables: Iterable[Any]) -> Iterable[tuple[list[str], list[Any]]]:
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


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)


def _texts(column: Any) -> Any:
    if isinstance(column, list):
        return pa.array(map(as_text, column), pa.string())
    texts = column.cast(pa.string()).fill_null("")
    if pa.types.is_decimal(column.type) and matches(texts, "E").any():
        return _texts(column.to_pylist())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(texts, r"\.0+($|[-+Z])", r"\1")
    if pa.types.is_floating(column.type):
        return pc.replace_substring_regex(texts, "^nan$", "")
    return texts


def column_text(array: Any) -> Any:
    """The cells that CSV has for an Arrow array, before any quoting."""
    return _texts(_flat(pa.chunked_array([array])))


def _csv_cells(column: Any, delimiter: str, alone: bool) -> tuple[Any, int]:
    """The quoted cells, and how many of them gained a ' so as not to be formulas."""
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
    for at, (names, columns) in enumerate(slices(tables)):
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
