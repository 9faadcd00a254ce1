"""Opens a file of any format that is read."""

from __future__ import annotations

import dataclasses
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hecache._files.delimited import open_delimited
from hecache._files.parquet import read_parquet
from hecache._files.parquet_checks import refuse_locked
from hecache._files.source import CHANGED, FileError, ReadOptions, Source
from hecache._files.table import read_grid

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old .xls or has a password; save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"%PDF-": "a PDF; export the table as CSV or xlsx",
}


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _refuse_flags(options: ReadOptions, kind: str, *fields: str) -> None:
    for field in fields:
        if getattr(options, field) not in (None, False):
            raise FileError(f"--{field.replace('_', '-')} does not apply to {kind}; leave it out")


def open_table(
    path: Path,
    amounts: Sequence[str] | None,
    options: ReadOptions,
    progress: Callable[[int], object] = lambda rows: None,
    labels: Sequence[str] = (),
) -> Source:
    """Check the whole file, calling `progress` with the count of rows in each batch checked.

    `amounts` names the columns that must be numbers, in any letter case and spacing. None takes
    every column that holds mostly numbers, except those that `labels` names likewise. These are
    read as clear columns are. Raises FileError, or OSError.
    """
    if any(row is not None and row < 1 for row in (options.header_row, *options.skip_rows)):
        raise FileError("--header-row and --skip-rows count rows from 1")
    if options.no_header:
        _refuse_flags(options, "a file with --no-header", "header_row")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise FileError(
            "this is a folder or a pipe; the table is read twice, so save it as one file"
        )
    with path.open("rb") as file:
        start = file.read(8)
    for magic, problem in _UNREAD.items():
        if start.startswith(magic):
            raise FileError(f"the file is {problem}")
    refuse_locked(path)
    known = [*(amounts or ()), *labels]
    # The content decides, since a file's name is often wrong.
    if start.startswith(b"PAR1") and not start[4:].decode("latin-1").isprintable():
        _refuse_flags(
            options, "Parquet", "delimiter", "encoding", "sheet", "header_row", "no_header"
        )
        source = read_parquet(path, amounts, labels, options, progress)
    elif start.startswith(b"PK\x03\x04"):
        from hecache._files.workbook import open_workbook

        _refuse_flags(options, "a workbook", "delimiter", "encoding")
        source = read_grid(open_workbook(path, known, options), amounts, labels, options, progress)
    else:
        _refuse_flags(options, "a text file", "sheet")
        source = read_grid(open_delimited(path, known, options), amounts, labels, options, progress)

    def check_unchanged() -> None:
        if _version(path.stat()) != _version(status):
            raise FileError(CHANGED)

    def batches() -> Iterator[Any]:
        check_unchanged()
        yield from source.batches()
        check_unchanged()

    return dataclasses.replace(source, batches=batches)
