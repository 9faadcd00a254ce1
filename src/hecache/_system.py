"""Files that appear whole or not at all, and the memory that is left."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hecache.errors import CapacityError

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_file(path: Path, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there only once it is complete and on disk.

    Without `overwrite`, an existing file raises FileExistsError, even in a race.
    """
    if overwrite:
        path = Path(os.path.realpath(path))
        with contextlib.suppress(FileNotFoundError):
            mode = path.stat().st_mode & 0o777
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(8)}.tmp")
    try:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with open(descriptor, "r+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        if overwrite:
            os.replace(draft, path)
        else:
            _publish_new(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    # Some file systems cannot sync a folder; the file itself is safe by now.
    with contextlib.suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _publish_new(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        # No hard links here, so claim the name first.
        path.touch(exist_ok=False)
        os.replace(draft, path)


def available_memory() -> int:
    """Bytes that this process could still use, by the machine's limit and its container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError, IndexError):
        info = Path("/proc/meminfo").read_text()
        limits.append(int(info.split("MemAvailable:")[1].split()[0]) * 1024)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse work before it starts if its result could not be held."""
    if size > 2**28 and size > (available := available_memory()):
        raise CapacityError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory is "
            f"available; {remedy}"
        )
