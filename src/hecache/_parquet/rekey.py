"""Changing the key of a Parquet file, or of a folder that is one table.

The new table is written in a hidden folder beside the old one, and takes its place in one step.
That folder's name follows from the table's, so the next run finds what a killed one left.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hecache import _core
from hecache._base import disk
from hecache._base.job import Job
from hecache._column import lots, numeric
from hecache._column.rekey import rekeyed, together
from hecache._parquet import description, dtypes, folder
from hecache._parquet.reader import Reader, open_reader
from hecache._parquet.schema import Encrypted
from hecache._parquet.writer import write_parts
from hecache.errors import Error, WrongKeyError

Advance = Callable[[int], object]


def _entries(table: Path) -> list[Path]:
    return sorted(table.rglob("*")) if table.is_dir() else [table]


def _parts(table: Path) -> list[Path]:
    """A folder is replaced as a whole, so it may hold nothing else but marks such as _SUCCESS."""
    if not table.is_dir():
        return [table]
    parts = []
    for path in _entries(table):
        if path.is_file() and path.suffix == ".parquet" and path.name[0] not in "._":
            parts.append(path)
            is_own = True
        else:
            is_own = "=" in path.name if path.is_dir() else path.name[0] in "._"
        if path.is_symlink() or not is_own:
            raise ValueError(
                f"folder {str(table)!r} holds {str(path.relative_to(table))!r}, which is a link or "
                "is no part of a table; move that away, or name the files one by one"
            )
    if not parts or any(path.parent == table for path in parts):
        # It raises if the folder has no file, or if a data set has a missing or a stray part.
        folder.files(table)
    return parts


def _stamp(table: Path) -> list[Any]:
    found = [(path, path.stat()) for path in _entries(table)]
    return [(path, each.st_ino, each.st_size, each.st_mtime_ns) for path, each in found]


def _key_of(reader: Reader, name: str) -> str | None:
    """That of the first row group that has one."""
    if name in reader.labels and reader.labels[name].key_id:
        return reader.labels[name].key_id
    return next(filter(None, (reader.column(n, name).key_id for n in range(len(reader)))), None)


class Rekeying:
    """Of one table. A column that is under the new key already stays as it is."""

    def __init__(self, path: Path, old: _core.SecretKey, new: _core.Key) -> None:
        self._table, self._old, self._new = path.resolve(strict=True), old, new
        self._stamp = _stamp(self._table)
        self._parts = _parts(self._table)
        self.rows, self.is_done, is_encrypted = 0, True, False
        for part in self._parts:
            with open_reader(part) as reader:
                self.rows += reader.metadata.num_rows
                for name in (*reader.plain, *reader.labels):
                    is_encrypted = True
                    self.is_done &= not self._is_old(_key_of(reader, name), part, name)
        if not is_encrypted:
            raise ValueError(f"{path} has no encrypted column, so it has no key to change")

    def _is_old(self, key_id: str | None, part: Path, name: str) -> bool:
        if key_id not in (None, self._old.key_id, self._new.key_id):
            raise WrongKeyError(
                f"file {str(part)!r}: column {name!r} is under key {key_id:.8}, which is neither "
                f"the old key {self._old.key_id:.8} nor the new key {self._new.key_id:.8}; load "
                "the key that encrypted it"
            )
        return key_id == self._old.key_id

    def _rekeyed(self, columns: dict[int, Any]) -> dict[int, Any]:
        numbers = {at: c for at, c in columns.items() if isinstance(c, numeric.NumericColumn)}
        with Job("Changing the key") as job:
            done = together(lots.factors_among(numbers), self._old, self._new, job)
            rest = ((at, column) for at, column in columns.items() if at not in done)
            return done | {at: rekeyed(column, self._old, self._new, job) for at, column in rest}

    def _groups(
        self, part: Path, reader: Reader, advance: Advance
    ) -> Iterator[tuple[Any, dict[int, Encrypted]]]:
        """Clear columns stay in Arrow, so that the file's description of them still holds."""
        metadata = dict(reader.schema.metadata or {})
        if not reader.described:
            metadata.pop(description.KEY, None)
        empty = {
            name: numeric.nulls(0, kind) for name, kind in reader.plain.items()
        } | reader.labels
        sizes = (reader.metadata.row_group(number).num_rows for number in range(len(reader)))
        for number, size in [each for each in enumerate(sizes) if each[1]] or [(0, 0)]:
            arrays, encrypted, old = [], {}, {}
            for position, field in enumerate(reader.schema):
                name = field.name
                if name in empty:
                    column: Any = reader.column(number, name) if size else empty[name]
                    encrypted[position] = column
                    if self._is_old(column.key_id, part, name):
                        old[position] = column
                    arrays.append(pa.nulls(size))
                    continue
                kind = reader.described.written(name)[0] if reader.described else field.type
                values = reader.column(number, name) if size else pa.nulls(0, kind)
                arrays.append(dtypes.cast(values, kind))
            encrypted |= self._rekeyed(old)
            yield pa.Table.from_arrays(arrays, reader.schema.names, metadata=metadata), encrypted
            advance(size)

    def _write_part(self, part: Path, target: Path, advance: Advance) -> None:
        with open_reader(part) as reader:
            write_parts(target, self._groups(part, reader, advance), overwrite=False)
        shutil.copymode(part, target)

    def _write(self, draft: Path, advance: Advance) -> None:
        if not self._table.is_dir():
            self._write_part(self._table, draft, advance)
            return
        parts, write_id = set(self._parts), secrets.token_hex(8)
        folders = {self._table: draft}
        draft.mkdir()
        for path in _entries(self._table):
            target = draft / path.relative_to(self._table)
            if path.is_dir():
                folders[path] = target
                target.mkdir()
            elif path not in parts:
                shutil.copy(path, target)
            elif named := folder.PART.fullmatch(path.name):
                # With a new id, a part from before is noticed if it is ever copied back.
                name = path.name.replace(named[2], write_id)
                self._write_part(path, target.with_name(name), advance)
            else:
                self._write_part(path, target, advance)
        for path, target in folders.items():
            shutil.copymode(path, target)
            disk.sync_folder(target)

    def copy_to(self, target: Path, advance: Advance) -> None:
        """Leaves the table as it is."""
        target = target.resolve()
        if target.is_relative_to(self._table):
            raise ValueError(f"{target} is the table, or is inside it; choose another name")
        with _workshop(target) as workshop:
            self._write(workshop / "table", advance)
            if os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, "it exists; choose another name", str(target))
            (workshop / "table").rename(target)

    def replace(self, advance: Advance) -> None:
        with _workshop(self._table) as workshop:
            if self.is_done:
                return
            is_folder = self._table.is_dir()
            if is_folder:
                _require_exchange(workshop)
            self._write(workshop / "table", advance)
            if _stamp(self._table) != self._stamp:
                raise Error(
                    f"{self._table} was changed meanwhile, so it keeps its key; run this again "
                    "when nothing else writes to it"
                )
            (disk.exchange if is_folder else os.replace)(workshop / "table", self._table)


def _require_exchange(workshop: Path) -> None:
    one, other = workshop / "one", workshop / "other"
    one.mkdir()
    other.mkdir()
    try:
        disk.exchange(one, other)
    except OSError as error:
        reason = "this file system cannot replace a folder in one step; write a copy, with -o"
        raise OSError(error.errno, reason, str(workshop.parent)) from None


@contextlib.contextmanager
def _workshop(table: Path) -> Iterator[Path]:
    """An empty folder that only this process uses, and that is removed afterwards."""
    digest = hashlib.sha256(os.fsencode(table.name)).hexdigest()
    workshop = table.with_name(f".{table.name[:24]}.{digest[:16]}.rekey")
    workshop.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(workshop, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_ino != workshop.stat().st_ino:
                raise BlockingIOError
        except BlockingIOError:
            raise Error(f"another run is changing the key of {table}; wait for it to end") from None
        try:
            for left in workshop.iterdir():
                (shutil.rmtree if left.is_dir() else os.unlink)(left)
            yield workshop
            # The old table may go only once the new one's name is on disk.
            disk.sync_folder(table.parent)
        finally:
            shutil.rmtree(workshop)
    finally:
        os.close(descriptor)
