"""Checksums over every byte of a Parquet file. docs/formats/index.md specifies them.

They sit in gaps that Parquet readers skip: a mark after the first four bytes, and the manifest
before the footer. The mark keeps a damaged file from passing for one that never had a manifest.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hecache import _core
from hecache.errors import CorruptDataError, Error

# Of the manifest. Each piece of ciphertext has a version of its own.
VERSION = 1
# Of a file with hidden columns or tokens, which older releases would take for clear bytes.
_LABELS_VERSION = 2
MARK = b"\x89HECACHE"
_PARQUET = b"PAR1"
_HEAD = _PARQUET + MARK
# Where a column chunk ends, and its checksum.
_ENTRY = struct.Struct("<Q16s")
# The length of the entries, the format version and the mark. The seal follows.
_TRAILER = struct.Struct("<QH8s")
_SEAL_BYTES = 16
_ENVELOPE_HEADER = 36
# A dictionary page's header is a few numbers.
_MAX_PAGE_HEADER = 64


def damaged(problem: str) -> CorruptDataError:
    return CorruptDataError(f"the file {problem}; restore it from a good copy")


def read_span(descriptor: int, start: int, end: int) -> memoryview:
    data = np.empty(end - start, dtype=np.uint8).data
    done = 0
    while done < len(data):
        if not (count := os.preadv(descriptor, [data[done:]], start + done)):
            raise damaged("is truncated")
        done += count
    return data


def _footer(descriptor: int) -> tuple[int, bytes]:
    """Where the footer starts, and the bytes from there on."""
    size = os.fstat(descriptor).st_size
    if not _PARQUET.startswith(os.pread(descriptor, 4, 0)):
        raise CorruptDataError(
            "the file is not Parquet, or its first bytes are damaged; check that it is the right "
            "file, or restore it from a good copy"
        )
    last = os.pread(descriptor, 8, max(size - 8, 0))
    if size < 12 or last[4:] != _PARQUET:
        raise damaged("is truncated, or its last bytes are damaged")
    start = size - 8 - int.from_bytes(last[:4], "little")
    if start < len(_PARQUET):
        raise damaged("has a damaged footer")
    return start, bytes(read_span(descriptor, start, size))


def _metadata(footer: bytes) -> Any:
    return pq.read_metadata(pa.BufferReader(_PARQUET + footer))


class Writer:
    """Appends column chunks to a new file, and then their manifest and the footer."""

    def __init__(self, file: BinaryIO, *, has_labels: bool) -> None:
        self._file, self._version = file, _LABELS_VERSION if has_labels else VERSION
        self._entries = bytearray()
        self.position = file.write(_HEAD)

    def add(self, parts: Iterable[Any], checksum: bytes) -> None:
        self.position += sum(map(self._file.write, parts))
        self._entries += _ENTRY.pack(self.position, checksum)

    def finish(self, metadata: bytes) -> None:
        footer = metadata + len(metadata).to_bytes(4, "little") + _PARQUET
        manifest = self._entries + _TRAILER.pack(len(self._entries), self._version, MARK)
        self._file.write(manifest + _core.checksum(manifest + footer) + footer)


def checksum(parts: list[Any]) -> bytes:
    """Of a column chunk. Of three parts the second is a piece, whose checksum covers its body."""
    if len(parts) == 1:
        return _core.checksum(parts[0])
    before, piece, after = parts
    return _core.checksum(b"".join([before, piece[:_ENVELOPE_HEADER], piece[-_SEAL_BYTES:], after]))


@dataclass(frozen=True)
class Manifest:
    """A verified footer, and the means to verify each column chunk."""

    descriptor: int
    metadata: Any
    # Chunk i runs from bounds[i] to bounds[i + 1].
    bounds: list[int]
    checksums: list[bytes]

    def _read(self, group: int, leaf: int, has_piece: bool) -> tuple[int, list[memoryview]]:
        number = group * self.metadata.num_columns + leaf
        start, end = self.bounds[number : number + 2]
        data = read_span(self.descriptor, start, end)
        parts = [data]
        if has_piece:
            first = bytes(data[:_MAX_PAGE_HEADER]).find(MARK)
            # The envelope's header ends with the length of its body.
            body = first + _ENVELOPE_HEADER
            last = body + int.from_bytes(data[body - 8 : body], "little") + _SEAL_BYTES
            parts = [data[:first], data[first:last], data[last:]]
        if checksum(parts) != self.checksums[number]:
            raise damaged("fails its checksum, so it is damaged")
        return start, parts

    def chunk(self, group: int, leaf: int) -> tuple[int, memoryview]:
        """Where a column chunk starts, and its verified bytes."""
        start, [data] = self._read(group, leaf, has_piece=False)
        return start, data

    def piece(self, group: int, leaf: int) -> memoryview:
        """The envelope in a chunk. All is verified but its body, as opening it will do."""
        _, [_, piece, _] = self._read(group, leaf, has_piece=True)
        return piece

    def start_of_piece(self, group: int, leaf: int, size: int) -> bytes:
        """About so many of the first bytes of the envelope in a chunk. They are not verified."""
        head = os.pread(
            self.descriptor, size, self.bounds[group * self.metadata.num_columns + leaf]
        )
        return head[head.find(MARK) :]


def load(descriptor: int) -> Manifest | None:
    """None for a Parquet file that something else wrote."""
    footer_start, footer = _footer(descriptor)
    trailer_start = footer_start - _SEAL_BYTES - _TRAILER.size
    marked = os.pread(descriptor, len(_HEAD), 0) == _HEAD
    length, version, mark = 0, 0, b""
    if trailer_start >= len(_HEAD):
        length, version, mark = _TRAILER.unpack(os.pread(descriptor, _TRAILER.size, trailer_start))
    if not marked and mark != MARK:
        return None
    start = trailer_start - length
    if not marked or mark != MARK or start < len(_HEAD):
        raise damaged("has a damaged manifest")
    manifest = bytes(read_span(descriptor, start, footer_start))
    if _core.checksum(manifest[:-_SEAL_BYTES] + footer) != manifest[-_SEAL_BYTES:]:
        raise damaged("fails the checksum of its footer, so it is damaged")
    if version > _LABELS_VERSION:
        raise Error(
            f"the file is in format version {version}, which is newer than the version "
            f"{_LABELS_VERSION} that this release reads; upgrade hecache"
        )

    metadata = _metadata(footer)
    if not version or length != metadata.num_row_groups * metadata.num_columns * _ENTRY.size:
        raise damaged("has a malformed manifest")
    entries = list(_ENTRY.iter_unpack(manifest[:length]))
    bounds = [len(_HEAD), *(end for end, _ in entries)]
    if bounds != sorted(bounds) or bounds[-1] != start:
        raise damaged("has lost or gained bytes")
    return Manifest(descriptor, metadata, bounds, [tag for _, tag in entries])
