"""Small files that stand for huge tables are read or refused under a cap on memory."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.processes import run_python

pytestmark = pytest.mark.once

# The cap counts from what the imports have mapped, which differs from one machine to another.
CAPPED = """
import resource, sys
from pathlib import Path
from hecache._files import FileError, ReadOptions, open_table, workbook

cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(open_table(Path(path), ["pay"], ReadOptions()).rows, "rows")
    except FileError as error:
        print(error)
"""


def check(cases):
    lines = run_python(CAPPED, *cases).stdout.splitlines()
    for line, expected in zip(lines, cases.values(), strict=True):
        assert expected in line


def test_workbooks(tmp_path):
    saved, book = io.BytesIO(), openpyxl.Workbook()
    book.active.append(["pay"])
    book.active.append([1])
    book.save(saved)

    def with_rows(*pieces, shared=b""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.xlsx"
        with (
            zipfile.ZipFile(saved) as old,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
        ):
            for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
                before, end, after = old.read(name).partition(b"</sheetData>")
                with new.open(name, "w") as part:
                    part.write(before.replace(b"</Types>", SHARED_TYPE + b"</Types>"))
                    part.writelines([*pieces, end, after] if end else [])
            new.writestr("xl/sharedStrings.xml", SHARED % shared)
        return path

    def with_cell(row, column, megabytes=0):
        start = f'<row r="{row}"><c r="{column}{row}" t="str"><v>5'.encode()
        return with_rows(start, *[b"0" * 2**20] * megabytes, b"</v></c></row>")

    one = b"<c><v>1</v></c>"
    check(
        {
            with_cell(2**20, "A"): "2 rows",
            with_cell(2**20, "XFD"): "cell XFD1048576 lies past the limit of 1,000 empty columns",
            with_cell(2_000_000_000, "A"): "row 2,000,000,000, past the limit of 1,048,576",
            with_cell(3, "A", 1024): "unpacks to over 100 times its size",
            with_cell(4, "A", 3): "a cell holds over 1 MB",
            with_rows(b"<a>" * 2**22, b"</a>" * 2**22): "nested past the limit",
            with_rows(b"<row>", b"<c/>" * 2**21, b"</row>"): "XML elements in a row",
            with_rows(b"<row>", one * 16_385, b"</row>"): "limit of 16,384 columns",
            with_rows(b"<row>%b</row>" % (one * 16_000), b"<row>%b</row>" % one * 16_000): "empty",
            with_rows(
                b'<row><c t="s"><v>1</v></c></row>' * 9999, shared=b"a" * 10**6
            ): "characters",
        }
    )


SHARED_TYPE = (
    b'<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-'
    b'officedocument.spreadsheetml.sharedStrings+xml"/>'
)
SHARED = (
    b'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    b"<si><t>pay</t></si><si><t>%b</t></si></sst>"
)


def test_text_and_parquet_files(tmp_path):
    def file(content):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        if isinstance(content, str):
            path.write_text(content)
        else:
            table = pa.table({"pay": [1], **content})
            pq.write_table(table, path, compression="zstd", store_schema=False)
        return path

    def nested(depth):
        return {"a": nested(depth - 1)} if depth else 1

    check(
        {
            file("pay" + ",a" * 1999 + "\n1" + ",b" * 1999): "1 rows",
            file("pay" + "," * 10**6 + "\n1\n"): "row 1 has 1,000,001 cells, past the limit of 16,",
            file("pay,a\n" + "1,\n" * 200_000 + "," * 16_000): "among rows this short",
            file("pay,a\n1," + "b" * 2**25): "a line is past the limit",
            file({"a": [nested(32)]}): "1 rows",
            file({"a": [nested(33)]}): "column 'a' is nested past the limit of 32",
            file({"a": ["b" * 2**25]}): "past the limit of 16,777,216",
            file({str(at): [1] for at in range(2**14)}): "16,385 columns, past the limit",
        }
    )
