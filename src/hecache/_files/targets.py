"""What -o may name, and writing it whole or not at all."""

from __future__ import annotations

import errno
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from hecache._base import disk
from hecache._files.sheet_writer import write_xlsx
from hecache._files.writer import write_csv
from hecache._keys.keys import holds_key
from hecache._parquet.writer import write_batches

_PLAIN = (".csv", ".tsv", ".xlsx", ".parquet")


def check(target: Path, inputs: Iterable[Path], *, force: bool) -> None:
    if not os.path.lexists(target):
        if not target.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "no such folder; create it", str(target.parent))
        return
    if target.exists() and not target.is_file():
        raise ValueError(f"{target} is not a regular file; give -o the name of one")
    # A key whose first bytes are damaged may still be repaired.
    if target.suffix.lower() in (".key", ".pub") or holds_key(target):
        raise FileExistsError(
            f"{target} is a key file, which not even --force replaces, since data under a lost key "
            "is lost too; give -o another name"
        )
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise FileExistsError(
            f"{target} is also the input, which not even --force replaces; give -o another name"
        )
    if not force:
        raise FileExistsError(
            f"{target} exists; add --force to replace it, or give -o another name"
        )


def require_parquet(target: Path) -> None:
    if target.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".json", ".key", ".pub"):
        raise ValueError(
            f"encrypted columns are stored as Parquet; use -o {target.with_suffix('.parquet')}"
        )


def require_plain(target: Path) -> None:
    if target.suffix.lower() not in _PLAIN:
        raise ValueError(
            f"the name {target} shows no format; end it with one of {', '.join(_PLAIN)}, or leave "
            "-o out to print CSV"
        )


def write_encrypted(target: Path, batches: Iterable[pd.DataFrame], *, force: bool) -> None:
    # A file may have taken the name since `check`.
    write_batches(target, batches, index=False, overwrite=force)


def write_plain(target: Path | None, tables: Iterator[Any], *, force: bool) -> list[str]:
    """Arrow tables, at least one, to a file or as CSV to standard output. Returns warnings."""
    if target is None:
        return write_csv(tables, sys.stdout.buffer)
    suffix = target.suffix.lower()
    # Plaintext is for its owner alone, as the key is.
    with disk.atomic_file(target, overwrite=force, mode=0o600) as file:
        if suffix == ".xlsx":
            return write_xlsx(tables, file)
        if suffix != ".parquet":
            return write_csv(tables, file, "\t" if suffix == ".tsv" else ",")
        first = next(tables)
        with pq.ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
        return []
