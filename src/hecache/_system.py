"""Files that appear whole or not at all, threads, and the memory that is left."""

from __future__ import annotations

import collections
import contextlib
import errno
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, TypeVar

from hecache._job import default_threads
from hecache.errors import CapacityError

StrPath = str | os.PathLike[str]
_T = TypeVar("_T")
_R = TypeVar("_R")


def local_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must name a local file; it cannot be a {type(path).__name__}")
    if isinstance(path, str) and re.match(r"\w+://", path):
        raise ValueError(f"{path!r} is not a local file; copy the file to or from there yourself")
    return Path(path).expanduser()


@contextlib.contextmanager
def atomic_file(path: Path, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there only once it is complete and on disk.

    Without `overwrite`, an existing file raises FileExistsError, even in a race.
    """
    old_mode = None
    if overwrite:
        path = Path(os.path.realpath(path))
        if (old_mode := _mode_to_keep(path)) is not None:
            mode = old_mode
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(8)}.tmp")
    try:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with open(descriptor, "r+b") as file:
            if old_mode is not None:
                # The umask applies only to new files. Some file systems have no modes.
                with contextlib.suppress(OSError):
                    os.fchmod(descriptor, old_mode)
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


def _mode_to_keep(path: Path) -> int | None:
    """The permissions of the file to be replaced. A rename would replace a pipe or a device too."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        code = errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL
        raise OSError(code, "this is not a regular file; give the name of one", str(path))
    return mode & 0o777


def _publish_new(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        # No hard links here, so claim the name first.
        path.touch(exist_ok=False)
        os.replace(draft, path)


def threaded_map(function: Callable[[_T], _R], items: Sequence[_T]) -> Iterator[_R]:
    """Like `map`, on threads that keep at most one result each ahead of the caller."""
    threads = min(default_threads(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    pending: collections.deque[Future[_R]] = collections.deque()
    with ThreadPoolExecutor(threads, "hecache") as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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
