"""Checksums over every byte of a Parquet file. docs/formats.md specifies them.

They sit in gaps that Parquet readers skip: a mark after the first four bytes, and the manifest
before the footer. The mark keeps a damaged file from passing for one that never had a manifest.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hecache import _core
from hecache._system import threaded_map
from hecache.errors import CorruptDataError, Error

MARK = b"\x89HECACHE"
_PARQUET = b"PAR1"
_HEAD = _PARQUET + MARK
# Where a column chunk ends, and its checksum.
_ENTRY = struct.Struct("<Q16s")
# The length of the entries, the format version and the mark. The seal follows.
_TRAILER = struct.Struct("<QH8s")
_SEAL_BYTES = 16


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


def seal(descriptor: int) -> None:
    """Put the manifest into a complete Parquet file that has the mark."""
    footer_start, footer = _footer(descriptor)
    metadata = _metadata(footer)
    chunks = [
        metadata.row_group(group).column(leaf)
        for group in range(metadata.num_row_groups)
        for leaf in range(metadata.num_columns)
    ]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]

    def entry(span: tuple[int, int]) -> bytes:
        return _ENTRY.pack(span[1], _core.checksum(read_span(descriptor, *span)))

    def entries(group: int) -> bytes:
        return b"".join(map(entry, spans[group * width : (group + 1) * width]))

    spans = list(zip(starts, [*starts[1:], footer_start], strict=False))
    width = metadata.num_columns
    body = b"".join(threaded_map(entries, range(metadata.num_row_groups)))
    manifest = body + _TRAILER.pack(len(body), _core.FORMAT_VERSION, MARK)
    with open(descriptor, "r+b", closefd=False) as file:
        file.seek(footer_start)
        file.write(manifest + _core.checksum(manifest + footer) + footer)


@dataclass(frozen=True)
class Manifest:
    """A verified footer, and the means to verify each column chunk."""

    descriptor: int
    metadata: Any
    # Chunk i runs from bounds[i] to bounds[i + 1].
    bounds: list[int]
    checksums: list[bytes]

    def chunk(self, group: int, leaf: int) -> tuple[int, memoryview]:
        """Where a column chunk starts, and its verified bytes."""
        number = group * self.metadata.num_columns + leaf
        start, end = self.bounds[number : number + 2]
        data = read_span(self.descriptor, start, end)
        if _core.checksum(data) != self.checksums[number]:
            raise damaged(f"fails its checksum in row group {group}, so it is damaged")
        return start, data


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
    if version > _core.FORMAT_VERSION:
        raise Error(
            f"the file is in format version {version}, which is newer than the version "
            f"{_core.FORMAT_VERSION} that this release reads; upgrade hecache"
        )

    metadata = _metadata(footer)
    if not version or length != metadata.num_row_groups * metadata.num_columns * _ENTRY.size:
        raise damaged("has a malformed manifest")
    entries = list(_ENTRY.iter_unpack(manifest[:length]))
    bounds = [len(_HEAD), *(end for end, _ in entries)]
    if bounds != sorted(bounds) or bounds[-1] != start:
        raise damaged("has lost or gained bytes")
    return Manifest(descriptor, metadata, bounds, [checksum for _, checksum in entries])
