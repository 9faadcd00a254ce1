"""Opens a Parquet file of another program's, with the checks that its format offers."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hecache._files.source import MAX_CELL, MAX_COLUMNS, FileError

_MAX_NESTING = 32
_LOCKED = (
    "the file is Parquet that is encrypted with Parquet's own modular encryption, which is not "
    "read; decrypt it with the program that wrote it"
)


def refuse_locked(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) == b"PARE":
            file.seek(-4, os.SEEK_END)
            # A CSV file's first column may be PARENT.
            if file.read(4) == b"PARE" and file.tell() > 12:
                raise FileError(_LOCKED)


@contextlib.contextmanager
def opened(path: Path, int96_unit: str = "ns") -> Iterator[Any]:
    try:
        with pq.ParquetFile(
            path,
            # Without these two options, a whole row group is read at once.
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        ) as file:
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as problem:
        cause = " ".join(str(problem).split())
        if "crypt" in cause.replace(str(path), ""):
            raise FileError(_LOCKED) from None
        if "too deeply" in cause:
            raise _too_deep("a column") from None
        raise FileError(
            f"the Parquet file is damaged or cut short ({cause}); copy or write it again"
        ) from None


def _too_deep(what: str) -> FileError:
    return FileError(
        f"{what} is nested past the limit of {_MAX_NESTING} levels; flatten it, or drop it"
    )


def require_modest_size(file: Any) -> int:
    """Returns the most bytes that the rows of any row group take on average."""
    if len(schema := file.schema_arrow) > MAX_COLUMNS:
        raise FileError(
            f"the file has {len(schema):,} columns, past the limit of {MAX_COLUMNS:,}; split it"
        )
    for field in schema:
        kinds = [field.type]
        for _ in range(_MAX_NESTING + 1):
            kinds = [kind.field(at).type for kind in kinds for at in range(kind.num_fields)]
        if kinds:
            raise _too_deep(f"column {field.name!r}")
    widest = 1
    for group in map(file.metadata.row_group, range(file.metadata.num_row_groups)):
        widest = max(widest, group.total_byte_size // max(group.num_rows, 1))
    if widest > MAX_CELL:
        raise FileError(f"rows take {widest:,} bytes, past the limit of {MAX_CELL:,}; shorten them")
    return widest


def _times(array: Any) -> Iterator[Any]:
    """Each array of timestamps in it, however deep."""
    if pa.types.is_timestamp(array.type):
        yield array
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _times(field)
    elif pa.types.is_nested(array.type):
        yield from _times(array.values)


def int96_unit(path: Path) -> str:
    """The unit that holds all the file's INT96 timestamps, as Spark and Hive write them.

    In nanoseconds, Arrow wraps those before 1677 or after 2262. In microseconds, it cuts digits.
    """
    far = fine = None
    with opened(path) as file, opened(path, "us") as coarse:
        pairs = zip(file.schema_arrow, coarse.schema_arrow, strict=True)
        for name in [one.name for one, other in pairs if one.type != other.type]:
            batches = (each.iter_batches(columns=[name]) for each in (file, coarse))
            for both in zip(*batches, strict=True):
                for one, other in zip(*(_times(batch[0]) for batch in both), strict=True):
                    if one.type != other.type:
                        nanos, micros = (
                            np.asarray(each.drop_null().cast(pa.int64())) for each in (one, other)
                        )
                        far = name if (nanos // 1000 != micros).any() else far
                        # Both sides wrap alike.
                        fine = name if (nanos != micros * 1000).any() else fine
    if far is not None and fine is not None:
        raise FileError(
            f"column {far!r} has a time before 1677 or after 2262, and column {fine!r} has "
            "nanoseconds, and no one type holds both; write the file with times in microseconds"
        )
    return "ns" if far is None else "us"
