"""File objects, where a path would do too."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO

_STEP = 2**20


def is_file(target: Any) -> bool:
    """Whether this is a file object and no path. Raises TypeError for one that holds text."""
    if isinstance(target, io.TextIOBase):
        raise TypeError('the file is open for text; open it with "rb" or "wb", or use io.BytesIO')
    is_path = isinstance(target, str | os.PathLike)
    return not is_path and (hasattr(target, "read") or hasattr(target, "write"))


def name_of(file: Any) -> str:
    return str(getattr(file, "name", f"<{type(file).__name__}>"))


def write_all(file: Any, data: bytes | bytearray) -> None:
    """A file with no buffer may take only a part at a time."""
    while (count := file.write(data)) is not None and count < len(data):
        data = data[count:]


def read_up_to(file: Any, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size and (piece := file.read(min(size - len(data), _STEP))):
        data += piece
    return data


@contextlib.contextmanager
def scratch(source: Any = None) -> Iterator[BinaryIO]:
    """A file with a descriptor and no name. It holds the rest of `source`."""
    with tempfile.TemporaryFile() as file:
        if source is not None:
            shutil.copyfileobj(source, file, _STEP)
            file.flush()
        yield file


@contextlib.contextmanager
def once_complete(target: Any) -> Iterator[BinaryIO]:
    """What is written reaches the file object `target` only if nothing fails before."""
    with scratch() as draft:
        yield draft
        draft.seek(0)
        while piece := draft.read(_STEP):
            write_all(target, piece)
