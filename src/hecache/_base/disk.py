"""Files that appear whole or not at all."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNSUPPORTED = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)
if sys.platform == "darwin":
    # From fcntl.h and stdio.h, where the flags are RENAME_EXCL and RENAME_SWAP.
    _RENAME, _AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCHANGE = "renameatx_np", -2, 4, 2
else:
    # From Linux's fcntl.h and fs.h.
    _RENAME, _AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCHANGE = "renameat2", -100, 1, 2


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
    # File systems count a name's bytes, and a character may take four.
    draft = path.with_name(f".{path.name[:24]}.{secrets.token_hex(8)}.tmp")
    with _blaming(path, draft), contextlib.ExitStack() as stack:
        stack.callback(_discard, draft)
        unnamed = _open_unnamed(draft, mode)
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
        descriptor = os.open(draft, flags, mode) if unnamed is None else unnamed
        with open(descriptor, "r+b") as file:
            if old_mode is not None:
                # The umask applies only to new files. Some file systems have no modes.
                with contextlib.suppress(OSError):
                    os.fchmod(descriptor, old_mode)
            yield file
            file.flush()
            _sync(descriptor)
            if unnamed is not None:
                _give_name(descriptor, draft if overwrite else path)
        if overwrite:
            os.replace(draft, path)
        elif unnamed is None:
            _publish_new(draft, path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put its names on disk, if the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        # There fsync stops at the drive's cache. Not every file system can go further.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


@contextlib.contextmanager
def _blaming(path: Path, draft: Path) -> Iterator[None]:
    """A failed write names no file, and a failed rename one that the user has never heard of."""
    try:
        yield
    except OSError as error:
        names = {str(name) for name in (error.filename, error.filename2) if name is not None}
        is_full = error.errno in _NO_ROOM
        if not (names & {str(path), str(draft)} if names else is_full):
            raise
        remedy = ", so nothing was written; make room, or write to another disk" if is_full else ""
        raise OSError(error.errno, f"{error.strerror}{remedy}", str(path)) from None


def _discard(draft: Path) -> None:
    """A failure here must not hide the one that led to it."""
    with contextlib.suppress(OSError):
        draft.unlink()


def _give_name(descriptor: int, path: Path) -> None:
    # The absolute source ignores src_dir_fd, without which Python would link to the link in /proc.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _open_unnamed(draft: Path, mode: int) -> int | None:
    """A file beside `draft` that vanishes if the process is killed. None if it cannot be had.

    A named draft would stay behind, hidden, with a secret key or plaintext in it.
    """
    if not hasattr(os, "O_TMPFILE"):
        return None
    try:
        # Whether such a file can be named must be known before the work is done.
        trial = os.open(draft.parent, os.O_RDWR | os.O_TMPFILE, mode)
        try:
            _give_name(trial, draft)
        finally:
            os.close(trial)
        draft.unlink()
        return os.open(draft.parent, os.O_RDWR | os.O_TMPFILE, mode)
    except OSError:
        return None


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
    """Not every file system has hard links, nor every one a rename that refuses to replace."""
    for publish in (os.link, _rename_to_new):
        try:
            return publish(draft, path)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    # The last resort, since others can see the empty file that claims the name.
    path.touch(exist_ok=False)
    try:
        os.replace(draft, path)
    except OSError:
        _discard(path)
        raise


def _rename_to_new(draft: Path, path: Path) -> None:
    _rename(draft, path, _RENAME_NOREPLACE)


def exchange(draft: Path, path: Path) -> None:
    """Swap two files or folders in one step."""
    _rename(draft, path, _RENAME_EXCHANGE)


def _rename(draft: Path, path: Path, flags: int) -> None:
    rename = getattr(ctypes.CDLL(None, use_errno=True), _RENAME, None)
    if not rename or rename(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(path), flags):
        code = ctypes.get_errno() if rename else errno.ENOSYS
        raise OSError(code, os.strerror(code), str(path))
