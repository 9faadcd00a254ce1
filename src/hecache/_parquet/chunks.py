"""Parquet's column chunks and footer. Field numbers and codes are those of parquet.thrift.

pyarrow encodes the clear columns. It would hash and copy each piece of ciphertext, and encode three
fields for each encrypted row, although they only count upwards. For six million rows that doubles
a write's CPU time, and makes the whole write 1.35 to 1.6 times as long, with pyarrow's statistics
and compression off and its best encodings on. So an encrypted column's chunks, and the footer, are
written here.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hecache._column.tokens import TokenColumn
from hecache._pandas import arrow, arrow_labels
from hecache._pandas.arrow_labels import LabelColumn
from hecache._parquet import thrift
from hecache._parquet.thrift import BINARY, I32, I64, LIST, STRUCT, Struct

_INT32, _BYTE_ARRAY = 1, 6
_PLAIN, _RLE, _DELTA_BINARY_PACKED, _RLE_DICTIONARY = 0, 3, 5, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED = 0
# pyarrow ends a page only between batches of rows, and a page holds under 2 GiB.
_BATCH_ROWS, _BATCH_BYTES = 2**13, 2**24
_DELTA_BLOCK, _MINIBLOCKS = 1024, 4
# Fields of ColumnMetaData.
_PATH, _PLAIN_SIZE, _STORED_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 3, 6, 7, 9, 11


@dataclass(frozen=True)
class Chunk:
    """Its bytes, in parts, and its ColumnMetaData with offsets from its own start."""

    parts: list[Any]
    metadata: Struct


def _moved(metadata: Struct, distance: int) -> Struct:
    offsets = metadata.keys() & {_DATA_OFFSET, _DICTIONARY_OFFSET}
    return metadata | {field: (I64, metadata[field][1] + distance) for field in offsets}


def _written(table: Any, **options: Any) -> tuple[memoryview, Struct]:
    """The file that pyarrow makes of one row group, and its FileMetaData."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, max(len(table), 1), write_page_index=False, **options)
    data = memoryview(sink.getvalue())
    return data, thrift.decode(data[-8 - int.from_bytes(data[-8:-4], "little") : -8])


def encoded(table: Any, batch_rows: int = _BATCH_ROWS, **options: Any) -> dict[str, list[Chunk]]:
    """The chunks of each column, by its name. A nested column has several."""
    chunks: dict[str, list[Chunk]] = {}
    if table.num_columns:
        data, file = _written(table, store_schema=False, write_batch_size=batch_rows, **options)
        _, (_, [group]) = file[4]
        _, (_, columns) = group[1]
        for column in columns:
            _, metadata = column[3]
            _, start = metadata.get(_DICTIONARY_OFFSET, metadata[_DATA_OFFSET])
            _, (_, path) = metadata[_PATH]
            chunk = Chunk([data[start:][: metadata[_STORED_SIZE][1]]], _moved(metadata, -start))
            chunks.setdefault(path[0].decode(), []).append(chunk)
    return chunks


def labels(name: str, column: LabelColumn) -> list[Chunk]:
    """Of hidden rows or tokens. Ciphertext does not compress, and its least value is of no use."""
    rows = arrow_labels.storage(column)
    options: dict[str, Any] = {"compression": "none", "write_statistics": False}
    is_tokens = isinstance(column, TokenColumn)
    if not is_tokens:
        longest = pc.max(pc.binary_length(rows.field("sealed"))).as_py() or 1
        options |= {
            "batch_rows": min(_BATCH_BYTES // longest + 1, _BATCH_ROWS),
            "use_dictionary": [f"{name}.record"],
            "column_encoding": {f"{name}.sealed": "DELTA_LENGTH_BYTE_ARRAY"},
        }
    schema = pa.schema([pa.field(name, rows.type, nullable=is_tokens)])
    return encoded(pa.table([rows], schema=schema), **options)[name]


def _page_header(kind: int, size: int, details: Struct) -> bytes:
    field = 5 if kind == _DATA_PAGE else 7
    return thrift.encode({1: (I32, kind), 2: (I32, size), 3: (I32, size), field: (STRUCT, details)})


def _data_page(rows: int, encoding: int, values: bytes) -> bytes:
    """No field is optional or repeated, so the page holds no levels."""
    details = {1: (I32, rows), 2: (I32, encoding), 3: (I32, _RLE), 4: (I32, _RLE)}
    return _page_header(_DATA_PAGE, len(values), details) + values


def _counting_page(first: int, rows: int) -> bytes:
    """In every block the least step is 1, and what each step adds to that takes no bits."""
    if not rows:
        return b""
    head = b"".join(map(thrift.varint, (_DELTA_BLOCK, _MINIBLOCKS, rows))) + thrift.zigzag(first)
    blocks = (thrift.zigzag(1) + bytes(_MINIBLOCKS)) * len(range(1, rows, _DELTA_BLOCK))
    return _data_page(rows, _DELTA_BINARY_PACKED, head + blocks)


def encrypted(name: str, piece: bytes, rows: int) -> list[Chunk]:
    """The `piece`, `row` and `check` of a column that is all the rows of one piece, in order."""

    def chunk(leaf: str, kind: int, encodings: list[int], parts: list[bytes]) -> Chunk:
        size = sum(map(len, parts))
        metadata: Struct = {
            1: (I32, kind),
            2: (LIST, (I32, encodings)),
            _PATH: (LIST, (BINARY, [name.encode(), leaf.encode()])),
            4: (I32, _UNCOMPRESSED),
            5: (I64, rows),
            _PLAIN_SIZE: (I64, size),
            _STORED_SIZE: (I64, size),
            _DATA_OFFSET: (I64, size - len(parts[-1])),
        }
        if _RLE_DICTIONARY in encodings:
            metadata[_DICTIONARY_OFFSET] = I64, 0
        return Chunk(parts, metadata)

    head = _page_header(_DICTIONARY_PAGE, 4 + len(piece), {1: (I32, 1), 2: (I32, _PLAIN)})
    head += len(piece).to_bytes(4, "little")
    # Indices of one bit, as a single run of zeros.
    indices = _data_page(rows, _RLE_DICTIONARY, b"\1" + thrift.varint(rows << 1) + b"\0")

    salt = arrow.salt(piece)
    leading = min(rows, arrow.CHECK_MODULUS - salt)
    cycles, trailing = divmod(rows - leading, arrow.CHECK_MODULUS)
    checks = _counting_page(salt, leading) + _counting_page(0, arrow.CHECK_MODULUS) * cycles
    checks += _counting_page(0, trailing)
    return [
        chunk("piece", _BYTE_ARRAY, [_PLAIN, _RLE, _RLE_DICTIONARY], [head, piece, indices]),
        chunk("row", _INT32, [_RLE, _DELTA_BINARY_PACKED], [_counting_page(0, rows)]),
        chunk("check", _INT32, [_RLE, _DELTA_BINARY_PACKED], [checks]),
    ]


class Footer:
    """pyarrow's footer for an empty table of this schema, with row groups added."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self._groups: list[Struct] = []
        self._rows = 0

    def add(self, rows: int, chunks: list[Chunk], start: int) -> None:
        """A row group whose chunks follow one another from the offset `start`."""
        sizes = [chunk.metadata[_STORED_SIZE][1] for chunk in chunks]
        columns = [
            {2: (I64, 0), 3: (STRUCT, _moved(chunk.metadata, offset))}
            for chunk, offset in zip(
                chunks, itertools.accumulate(sizes, initial=start), strict=False
            )
        ]
        self._groups.append(
            {
                1: (LIST, (STRUCT, columns)),
                2: (I64, sum(chunk.metadata[_PLAIN_SIZE][1] for chunk in chunks)),
                3: (I64, rows),
                5: (I64, start),
                6: (I64, sum(sizes)),
            }
        )
        self._rows += rows

    def encode(self) -> bytes:
        _, file = _written(pa.Table.from_batches([], self.schema))
        return thrift.encode(file | {3: (I64, self._rows), 4: (LIST, (STRUCT, self._groups))})
