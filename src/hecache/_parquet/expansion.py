"""What a stranger's Parquet file would expand to, worked out before pyarrow decodes any of it.

A few bytes of Parquet or Arrow can stand for gigabytes: by compression, by runs, by a dictionary,
or by a type. Only what `.he.to_parquet` writes for flat columns is let through, and is paid for.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from hecache._arrays.wire import Budget
from hecache._base.arguments import require
from hecache._parquet import description, thrift

# A value as Arrow holds it, and then as a Python object.
_CELL_BYTES = 64
# Even with no rows, each column of each row group becomes a few objects.
_CHUNK_BYTES = 2**10
_MAX_NESTING = 4
_WIDEST_DECIMAL = 32
# From parquet.thrift, as are the numbers of fields below.
_UNCOMPRESSED, _SNAPPY = 0, 1
# For each kind of page, the fields of its details and of their encoding.
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_FIELDS = {_DATA_PAGE: (5, 2), _DICTIONARY_PAGE: (7, 2), _DATA_PAGE_V2: (8, 4)}
# DELTA_BYTE_ARRAY is missing, since each of its values may repeat all of the one before.
_PLAIN, _RLE, _DELTAS, _DELTA_LENGTHS, _DICTIONARY = 0, 3, 5, 6, 8
_ENCODINGS = (_PLAIN, _RLE, _DELTAS, _DELTA_LENGTHS, _DICTIONARY)
# In Arrow's streams, a compressed buffer is its length and then a frame of Zstandard or LZ4, or
# one that both skip.
_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|[\x50-\x5f]\x2a\x4d\x18")
# A schema, a dictionary and a batch, whose few buffers may all be the same frame.
_MOST_MESSAGES, _MOST_BUFFERS = 3, 16
# dateutil would open any other name as a path.
_ZONE = re.compile(r"[\w+:-]+(/[\w+-]+)*")


class Chunk(NamedTuple):
    start: int
    end: int
    rows: int
    codec: int
    # Whether it has no statistics or the like.
    is_bare: bool


def _field(fields: thrift.Struct, number: int, kind: int) -> Any:
    require(fields[number][0] == kind, "a field of the footer has the wrong type")
    return fields[number][1]


def _structs(fields: thrift.Struct, number: int) -> list[thrift.Struct]:
    kind, items = _field(fields, number, thrift.LIST)
    require(kind == thrift.STRUCT, "a list in the footer has the wrong type")
    return list(items)


def _chunk(column: thrift.Struct, rows: int) -> Chunk:
    require(column.keys() == {2, 3}, "a column is stored elsewhere, or is locked")
    fields = _field(column, 3, thrift.STRUCT)
    start = min(_field(fields, at, thrift.I64) or 2**63 for at in fields.keys() & {9, 11})
    codec = _number(fields, 4)
    require(codec in (_UNCOMPRESSED, _SNAPPY), "a column's codec is unknown")
    require(_field(fields, 5, thrift.I64) == rows, "a column has the wrong length")
    return Chunk(start, start + _field(fields, 7, thrift.I64), rows, codec, max(fields) <= 11)


def chunks_of(file: memoryview, budget: Budget) -> list[list[Chunk]]:
    """By row group. pyarrow would end the process if it were asked this of a malformed footer."""
    footer = file[-8 - int.from_bytes(file[-8:-4], "little") : -8]
    budget.spend(len(footer) * _CELL_BYTES)
    fields = thrift.decode(footer)
    # With only one way to write it, pyarrow reads what is read here.
    require(thrift.encode(fields) == footer and max(fields) <= 7, "a footer is not in its one form")
    leaves = 0
    for element in _structs(fields, 2):
        _field(element, 4, thrift.BINARY)
        require(2 not in element or _number(element, 2) <= _WIDEST_DECIMAL, "a type is too wide")
        leaves += 5 not in element
    groups = []
    for group in _structs(fields, 4):
        columns = _structs(group, 1)
        require(len(columns) == leaves > 0 and max(group) <= 6, "a row group lacks a column")
        budget.spend(leaves * _CHUNK_BYTES)
        groups.append([_chunk(each, _field(group, 3, thrift.I64)) for each in columns])
    return groups


def _require_flat(kind: Any, depth: int = 0) -> None:
    types = pa.types
    require(depth <= _MAX_NESTING, "a type is nested too deeply")
    if isinstance(kind, pa.BaseExtensionType):
        _require_flat(kind.storage_type, depth + 1)
    elif types.is_dictionary(kind):
        _require_flat(kind.value_type, depth + 1)
    elif types.is_struct(kind):
        for field in kind:
            _require_flat(field.type, depth + 1)
    else:
        texts = pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.null()
        is_flat = kind in texts or types.is_primitive(kind) or types.is_decimal(kind)
        require(is_flat, f"a column has the type {kind!s:.80}")
        require(_ZONE.fullmatch(getattr(kind, "tz", None) or "UTC"), "a time zone has no name")


def _leaves(kind: Any) -> int:
    inner = getattr(kind, "storage_type", getattr(kind, "value_type", kind))
    if inner is not kind:
        return _leaves(inner)
    return 1 + sum(_leaves(kind.field(at).type) for at in range(kind.num_fields))


def _spend_on_labels(stream: bytes, budget: Budget) -> None:
    [field] = pa.ipc.open_stream(stream).schema
    _require_flat(field.type)
    messages = sum(1 for _ in pa.ipc.MessageReader.open_stream(stream))
    require(messages <= _MOST_MESSAGES and _leaves(field.type) <= 3, "labels are not one array")
    for frame in _FRAME.finditer(stream):
        length = int.from_bytes(stream[max(frame.start() - 8, 0) : frame.start()], "little")
        budget.spend(length * _MOST_BUFFERS)
    labels = pa.ipc.open_stream(stream).read_all().column(0)
    shared = labels.nbytes if "dictionary" in str(field.type) else 0
    budget.spend(len(labels) * (_CELL_BYTES + shared))


def _spend_on_entries(entry: Any, budget: Budget) -> None:
    """On every list of labels, wherever it is in a description."""
    if isinstance(entry, dict):
        require("dateutil/" not in str(entry.get("name")), "a time zone has no name")
        if "range" in entry:
            budget.spend(len(range(*entry["range"])) * _CELL_BYTES)
        if "values" in entry:
            _spend_on_labels(base64.b64decode(entry["values"]), budget)
        entry = list(entry.values())
    for each in entry if isinstance(entry, list) else ():
        _spend_on_entries(each, budget)


def spend_on_description(metadata: Any, budget: Budget) -> None:
    """On the types, the labels and the categories."""
    notes = metadata.metadata
    for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes[b"ARROW:schema"]))):
        _require_flat(field.type)
    for field in metadata.schema.to_arrow_schema():
        _require_flat(field.type)
    _spend_on_entries(json.loads(notes[description.KEY]), budget)


def _number(fields: thrift.Struct, field: int) -> int:
    """pyarrow would skip a field of another type, and cut a long number or field number short."""
    kind, value = fields[field]
    is_plain = kind == thrift.I32 and 0 <= value < 2**31 and 0 < min(fields) <= max(fields) < 2**15
    require(is_plain, "a number is out of range")
    return int(value)


def _pages(chunk: memoryview) -> Iterator[tuple[int, int, int, int, memoryview]]:
    """The kind of each page, its decompressed size, its count, its encoding and its bytes."""
    decoder = thrift.Decoder(chunk)
    while decoder.tell() < len(chunk):
        header = decoder.struct()
        kind, size, stored = (_number(header, field) for field in (1, 2, 3))
        require(kind in _FIELDS, "a page is of an unknown kind")
        details, start = header[_FIELDS[kind][0]][1], decoder.tell()
        page = chunk[start : decoder.seek(start + stored)]
        yield kind, size, _number(details, 1), _number(details, _FIELDS[kind][1]), page


def _longest(dictionary: Any) -> int:
    """Of the texts in a dictionary page, each of which follows its length."""
    longest = start = 0
    while start < len(dictionary):
        length = int.from_bytes(dictionary[start : start + 4], "little")
        longest, start = max(longest, length), start + 4 + length
    return min(longest, len(dictionary))


def spend_on_chunk(data: memoryview, chunk: Chunk, copies_text: bool, budget: Budget) -> None:
    """If it `copies_text`, each row gets a copy of its entry in the dictionary."""
    values = longest = 0
    for kind, size, count, encoding, page in _pages(data):
        require(encoding in _ENCODINGS, "a page's encoding is unknown")
        budget.spend(size)
        if kind != _DICTIONARY_PAGE:
            values += count
            budget.spend(count * (_CELL_BYTES + (longest if encoding == _DICTIONARY else 0)))
            continue
        budget.spend(count * _CELL_BYTES)
        if copies_text:
            if chunk.codec == _SNAPPY:
                page = pa.decompress(page, size, "snappy", asbytes=True)
            longest = max(longest, _longest(page))
    require(values == chunk.rows, "a column's pages do not hold its rows")
