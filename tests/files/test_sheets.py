"""Reading workbooks, and writing CSV and xlsx."""

import csv
import datetime
import io
import os
import signal
import subprocess
import tempfile
import zipfile
from decimal import Decimal as D

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from hecache._files import FileError, ReadOptions, open_table, sheet_writer, write_csv, write_xlsx
from tests.support.processes import python_command

pytestmark = pytest.mark.once


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def read(book, edit=(b"", b""), **options):
        saved, path = io.BytesIO(), tmp_path / "book.xlsx"
        book.save(saved)
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(*edit))
        source = open_table(path, ["pay"], ReadOptions(**options))
        return pa.concat_tables(source.batches()).to_pydict(), "\n".join(source.warnings)

    return read


def test_cells_of_each_kind(read):
    rows = [
        ["Payroll"],
        [],
        [None, "zip", "hired", "on", "Pay"],
        [None, 501, datetime.date(2024, 1, 31), True, 1.234],
        [None, "02134", datetime.datetime(2024, 1, 31, 9, 30), False, "1.000,50"],
        [None, 90210, None, None, "#N/A"],
    ]
    book = workbook(staff=rows)
    book.active["B4"].number_format = "00000"
    book.active.row_dimensions[5].hidden = True
    book.active.merge_cells("D5:D6")
    table, warnings = read(book)
    assert table == {
        "zip": ["00501", "02134", "90210"],
        "hired": ["2024-01-31", "2024-01-31 09:30:00", ""],
        "on": ["TRUE", "FALSE", ""],
        "Pay": [D("1.234"), D("1000.5"), None],
    }
    assert all(part in warnings for part in ("hides row 5", "D5:D6", "null: row 6"))


@pytest.mark.parametrize(
    ("stored", "value", "warned"),
    [
        ("7.0000000000000007E-2", "0.07", False),
        ("1234.5599999999999", "1234.56", False),
        ("0.30000000000000004", "0.3", True),
        ("33.333333333333336", "33.333333333333336", False),
        ("9007199254740993", "9007199254740993", False),
        ("12345678901234567.89", "12345678901234567.89", False),
        ("1E+20", "100000000000000000000", False),
    ],
)
def test_stored_numbers(read, stored, value, warned):
    table, warnings = read(workbook(a=[["pay"], [77]]), (b">77<", f">{stored}<".encode()))
    assert (table["pay"], bool(warnings)) == ([D(value)], warned)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("=1+1", "A3 is a formula with no saved value"),
        ("#DIV/0!", "A3 .*#DIV/0!"),
        (datetime.date(2024, 1, 2), "A3 .*2024-01-02"),
        (True, "A3 .*TRUE"),
    ],
)
def test_cells_that_are_no_amount(read, cell, message):
    book = workbook(a=[["pay"], [1], [cell]])
    with pytest.raises(FileError, match=message):
        read(book)
    assert read(book, skip_rows=(3,))[0] == {"pay": [1]}


def test_a_formula_gives_its_saved_value(read):
    book = workbook(a=[["pay"], ["=1+1"]])
    assert read(book, (b"</f><v", b"</f><v>2</v><v"))[0] == {"pay": [2]}
    with pytest.raises(FileError, match="no saved value"):
        read(book, (b"</f><v", b"</f><v>0</v><v"))
    book.calculation.fullCalcOnLoad = None
    assert read(book, (b"</f><v", b"</f><v>0</v><v"))[0] == {"pay": [0]}


def test_currency_formats(read):
    book = workbook(a=[["pay"], [1], [2]])
    book.active["A2"].number_format = '_("$"* #,##0.00_)'
    book.active["A3"].number_format = "[$$-409]#,##0.00"
    assert read(book) == ({"pay": [1, 2]}, "")
    book.active["A3"].number_format = "#,##0.00\\ [$€-407]"
    with pytest.raises(FileError, match=r"A3 .*€2.*\$1"):
        read(book)


def test_several_sheets(read):
    table, warnings = read(workbook(notes=[["Read me"]], may=[["pay"], [5]]))
    assert table == {"pay": [5]} and "'notes'" in warnings
    book = workbook(may=[["pay"], [5]], june=[["pay"], [6]])
    with pytest.raises(FileError, match=r"'may', 'june'.*--sheet"):
        read(book)
    assert read(book, sheet="June") == read(book, sheet="2") == ({"pay": [6]}, "")
    with pytest.raises(FileError, match="no sheet 'july'"):
        read(book, sheet="july")


def test_text_in_runs_durations_and_cells_with_no_address(read):
    book = workbook(a=[["name", "took", "pay"], ["ab", datetime.timedelta(hours=30), 1]])
    book.active["A2"] = CellRichText("a", TextBlock(InlineFont(b=True), "b"))
    expected = {"name": ["ab"], "took": ["1 day, 6:00:00"], "pay": [1]}
    assert read(book)[0] == read(book, (b' r="B2"', b""))[0] == expected


def as_csv(*batches, delimiter=","):
    file = io.BytesIO()
    warnings = write_csv(batches, file, delimiter)
    text = io.StringIO(file.getvalue().decode(), newline="")
    return list(csv.reader(text, delimiter=delimiter)), warnings


def as_xlsx(*batches):
    file = io.BytesIO()
    warnings = write_xlsx(batches, file)
    return list(openpyxl.load_workbook(file).active.rows), warnings


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]


def test_text_never_becomes_a_formula():
    frame = pa.table({"=name": [*FORMULAS, "-5"], "n": [-1] * 7})
    rows, warnings = as_csv(frame)
    assert rows == [["'=name", "n"], *(["'" + text, "-1"] for text in FORMULAS), ["-5", "-1"]]
    assert "7 cells" in warnings[0]
    rows, _ = as_xlsx(frame, pa.table({"=name": ["#N/A"], "n": [-1]}))
    assert [row[0].value for row in rows] == ["=name", *FORMULAS, "-5", "#N/A"]
    assert {row[0].data_type for row in rows} == {"s"}
    assert {row[1].value for row in rows[1:]} == {-1}


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_csv_is_exact(delimiter):
    frame = pa.table(
        {
            "text": ['a,"b"\r\n\tc', None],
            "big": [D(-(10**30)), None],
            "scaled": pa.array([D("1E+3"), None], pa.decimal128(5, -3)),
            "cents": [D("0.01"), D("-0.10")],
            "arrow": pa.array([D("1e-9"), D(0)], pa.decimal128(38, 9)),
            "float": [0.1 + 0.2, float("nan")],
            "when": pd.to_datetime(["2024-01-31 09:30", None]),
            "kind": pd.Categorical(["x", "y"]),
        }
    )
    rows, warnings = as_csv(frame[:0], frame[:1], frame[1:], delimiter=delimiter)
    assert not warnings
    assert {name: cells for name, *cells in zip(*rows, strict=True)} == {
        "text": ['a,"b"\r\n\tc', ""],
        "big": [str(-(10**30)), ""],
        "scaled": ["1000", ""],
        "cents": ["0.01", "-0.10"],
        "arrow": ["0.000000001", "0.000000000"],
        "float": ["0.30000000000000004", ""],
        "when": ["2024-01-31 09:30:00", ""],
        "kind": ["x", "y"],
    }


def test_a_lone_null_keeps_its_row():
    assert as_csv(pa.table({"a": [1, None]}))[0] == [["a"], ["1"], [""]]


def test_xlsx_never_rounds():
    values = [D("9999999999999.99"), D("99999999999999.99"), 2**63, 10**20, 0.1 + 0.2, None]
    cells = [D(each) if isinstance(each, int) else each for each in values]
    rows, warnings = as_xlsx(*(pa.table({"a": [each], "b": [1]}) for each in cells))
    expected = [9999999999999.99, "99999999999999.99", str(2**63), 10**20, 0.1 + 0.2, None]
    assert [row[0].value for row in rows[1:]] == expected
    assert "2 numbers as text, from cell A3" in warnings[0]


def test_xlsx_has_dates_truth_values_and_formats():
    row = [datetime.date(2024, 2, 29), datetime.datetime(2024, 1, 2, 3, 4, 5), True, D("1.50")]
    row += [" a<b>&c ", datetime.date(1, 1, 1)]
    (_, cells), _ = as_xlsx(pa.table({str(at): [each] for at, each in enumerate(row)}))
    expected = [datetime.datetime(2024, 2, 29), row[1], True, 1.5, row[4], "0001-01-01"]
    assert [cell.value for cell in cells] == expected and cells[3].number_format == "0.00"


KILLED = """
import os, signal, sys
from pathlib import Path
import pyarrow as pa
from hecache._files import targets

def tables():
    yield pa.table({"pay": range(3000)})
    os.kill(os.getpid(), signal.SIGKILL)

targets.write_plain(Path(sys.argv[1], "pay.xlsx"), tables(), force=False)
"""


def test_a_kill_while_writing_a_workbook_leaves_no_file(tmp_path):
    done = subprocess.run(python_command(KILLED, tmp_path), env=os.environ | {"TMPDIR": tmp_path})
    assert done.returncode == -signal.SIGKILL and not list(tmp_path.iterdir())


def test_what_a_sheet_cannot_hold(monkeypatch, tmp_path):
    monkeypatch.setattr(sheet_writer, "MAX_ROWS", 4)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    three = pa.table({"a": [1, 2, 3]})
    assert len(as_xlsx(three)[0]) == 4
    for batches in (
        [three, three[:1]],
        [pa.table({"a": ["\0"]})],
        [pa.table({"a": ["x" * 32768]})],
    ):
        with pytest.raises(FileError, match="write CSV or Parquet"):
            as_xlsx(*batches)
    assert not list(tmp_path.iterdir())
