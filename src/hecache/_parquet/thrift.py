"""Thrift's compact protocol, in which Parquet writes its footer and its page headers.

pyarrow has no way to add a column chunk to a footer, or to show a page's header. Decoding takes
memory only in proportion to the bytes, and may raise any error for malformed ones.
"""

from __future__ import annotations

import io
from typing import Any

_TRUE, _FALSE, _BYTE, I16, I32, I64, _DOUBLE, BINARY, LIST, _SET, _MAP, STRUCT = range(1, 13)
# Booleans stand here for the elements of a list. A field holds its boolean in its type.
_FIXED_BYTES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}

# The type and the value of each field, by its number. A list is its elements' type and its items.
Struct = dict[int, tuple[int, Any]]


def varint(number: int) -> bytes:
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    data.append(number)
    return bytes(data)


def zigzag(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)


def _encode_value(kind: int, value: Any) -> bytes:
    if kind in (I16, I32, I64):
        return zigzag(value)
    if kind == STRUCT:
        return encode(value)
    if kind == LIST:
        inner, items = value
        size = bytes([min(len(items), 15) << 4 | inner])
        size += varint(len(items)) if len(items) >= 15 else b""
        return size + b"".join([_encode_value(inner, item) for item in items])
    return (varint(len(value)) if kind == BINARY else b"") + bytes(value)


def encode(fields: Struct) -> bytes:
    parts, last = [], 0
    for number, (kind, value) in sorted(fields.items()):
        step, last = number - last, number
        parts.append(bytes([step << 4 | kind]) if step < 16 else bytes([kind]) + zigzag(number))
        parts.append(_encode_value(kind, value))
    return b"".join(parts) + b"\0"


class Decoder(io.BytesIO):
    def varint(self) -> int:
        number = shift = 0
        while (byte := self.read(1)[0]) > 127:
            number |= (byte & 127) << shift
            shift += 7
            if shift > 63:
                raise ValueError("a number is too long")
        return number | byte << shift

    def value(self, kind: int) -> Any:
        if kind in (I16, I32, I64):
            number = self.varint()
            return number >> 1 ^ -(number & 1)
        if kind == STRUCT:
            return self.struct()
        if kind == LIST:
            size, inner = divmod(self.read(1)[0], 16)
            return inner, [self.value(inner) for _ in range(size if size < 15 else self.varint())]
        size = self.varint() if kind == BINARY else _FIXED_BYTES[kind]
        if len(data := self.read(size)) < size:
            raise ValueError("a value is cut short")
        return data

    def struct(self) -> Struct:
        fields, number = {}, 0
        while head := self.read(1)[0]:
            step, kind = divmod(head, 16)
            number = number + step if step else self.value(I16)
            fields[number] = kind, b"" if kind in (_TRUE, _FALSE) else self.value(kind)
        return fields


def decode(data: Any) -> Struct:
    return Decoder(data).struct()
