"""The files of a folder that is one table.

In a data set that Dask wrote, each name says which of how many parts it is, and of which write. So
a lost or a stray part is noticed with no file of metadata.
"""

from __future__ import annotations

import errno
import os
import re
from pathlib import Path

from hecache._base.disk import StrPath, local_path
from hecache.errors import CorruptDataError

PART = re.compile(r"part-\d{6,}-of-(\d{6,9})-([0-9a-f]{16})\.parquet")


def part_name(number: int, count: int, write_id: str) -> str:
    return f"part-{number:06}-of-{count:06}-{write_id}.parquet"


def require_parts(folder: Path, found: list[str], expected: list[str]) -> None:
    if missing := set(expected).difference(found):
        raise CorruptDataError(
            f"data set {str(folder)!r} lacks {min(missing)}; restore it from a good copy"
        )
    if stray := set(found).difference(expected):
        raise CorruptDataError(
            f"data set {str(folder)!r} holds {min(stray)}, which was not written with it; move "
            "that away, and join data sets with dd.concat"
        )


def files(path: StrPath) -> list[Path]:
    target = local_path(path).resolve()
    if not target.is_dir():
        return [target]
    names = sorted(n for n in os.listdir(target) if n.endswith(".parquet") and n[0] not in "._")
    if not names:
        raise FileNotFoundError(errno.ENOENT, "the folder has no .parquet file", str(target))
    if part := next(filter(None, map(PART.fullmatch, names)), None):
        count = int(part[1])
        expected = [part_name(n, count, part[2]) for n in range(min(count, len(names) + 1))]
        require_parts(target, names, expected)
        names = expected
    return [target / name for name in names]
