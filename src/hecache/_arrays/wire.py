"""`he.dumps` and `he.loads`. docs/formats/values.md specifies the bytes.

Each encrypted part is an envelope of its own, so its bytes are checksummed once. An index at the
end says what they make up.
"""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hecache import _core
from hecache._arrays.tensor import EncryptedTensor, as_stored
from hecache._base.arguments import check_count, require
from hecache._column import arithmetic, serial
from hecache._column.number import EncryptedNumber, box
from hecache._column.numeric import NumericColumn
from hecache._keys import keys
from hecache._numbers import integers
from hecache.errors import CapacityError, CorruptDataError, Error

_KIND, _VERSION, _NO_KEY = 30, 2, bytes(16)
# From the envelope in docs/formats/index.md.
_KIND_AT, _LENGTH_AT, _FRAME_BYTES, _CHECKSUM_BYTES = 10, slice(28, 36), 52, 16
_PUBLIC, _EVALUATION = 1, 7

_MAX_DEPTH = 32
_MAX_INDEX_BYTES = 2**22
# NumPy 1 allows no more.
_MAX_AXES = 32
# Of an empty tensor, whose bytes do not bound its other axes.
_MAX_EMPTY_SPAN = 2**31
_BASE_MEMORY, _MEMORY_FOR_A_BYTE = 2**26, 64
# A ring keeps each root of unity and its inverse, both with a precomputed quotient.
_RING_BYTES_OF_A_RESIDUE = 32
# The core reuses the tables of only this many rings.
_SHARED_RINGS = 8


class Budget:
    """The memory that one `loads` may still take for what is larger than its bytes."""

    def __init__(self, limit: float) -> None:
        self._limit = self._left = limit
        self._rings: set[tuple[int, ...]] = set()

    def spend(self, size: int) -> None:
        require(size >= 0, "a size is negative")
        self._left -= size
        if self._left < 0:
            raise CapacityError(
                f"the data would take more than {self._limit:,} bytes of memory; if you trust its "
                "sender, pass a larger max_memory="
            )

    def spend_on_scheme(self, scheme: _core.Scheme) -> None:
        """A few bytes can name a ring whose tables take megabytes."""
        if isinstance(scheme, _core.RingScheme):
            ring = (scheme.ring_size, *scheme.primes)
            if ring not in self._rings or len(self._rings) > _SHARED_RINGS:
                self._rings.add(ring)
                self.spend(scheme.ring_size * len(scheme.primes) * _RING_BYTES_OF_A_RESIDUE)
        elif scheme.slot_limit is not None:
            self.spend(scheme.sum_memory)

    def spend_on_column(self, column: NumericColumn) -> NumericColumn:
        for store in column.stores()[:1]:
            self.spend_on_scheme(store.scheme)
        return column


def envelope(kind: int, body: Any) -> bytes:
    return _core.write_envelope(kind, _VERSION, _NO_KEY, [np.frombuffer(body, np.uint8)])


def body_of(data: memoryview, kind: int) -> memoryview | None:
    """None if the envelope is intact, and of another kind."""
    found, version, scheme, key_id, start, end = _core.open_envelope(data)
    if found != kind:
        return None
    require((version, scheme, key_id) == (_VERSION, 0, _NO_KEY), "a header is not of its kind")
    return data[start:end]


@functools.singledispatch
def write_part(value: Any) -> tuple[str, Any, bytes]:
    """The name of a kind of value, its details in JSON, and its envelope."""
    raise TypeError(
        f"he.dumps takes encrypted tensors, numbers and tables, public and evaluation keys, plain "
        f"numbers and text, and lists and dicts of those, not {type(value).__name__}; encrypt an "
        "array first, and keep a secret key or a share in the file that its .save(path) writes"
    )


@write_part.register(EncryptedTensor)
def _write_tensor(tensor: EncryptedTensor) -> tuple[str, Any, bytes]:
    _require_shape(list(tensor.shape), tensor.size)
    return "tensor", tensor.shape, serial.to_bytes(as_stored(tensor))


@write_part.register(EncryptedNumber)
def _write_number(number: EncryptedNumber) -> tuple[str, Any, bytes]:
    return "number", None, serial.number_to_bytes(number._column)


@write_part.register(keys.PublicKey)
def _write_public_key(key: keys.PublicKey) -> tuple[str, Any, bytes]:
    return "key", None, bytes(_core.write_key(key._key, None))


@write_part.register(keys.EvaluationKey)
def _write_evaluation_key(key: keys.EvaluationKey) -> tuple[str, Any, bytes]:
    return "key", None, _core.write_evaluation_key(key._key)


def _require_shape(shape: Any, size: int) -> None:
    require(isinstance(shape, list) and len(shape) <= _MAX_AXES, f"over {_MAX_AXES} axes")
    require(all(type(each) is int and 0 <= each < 2**63 for each in shape), "an axis is no length")
    require(math.prod(shape) == size, "a shape does not fit its elements")
    require(size or math.prod(filter(None, shape)) <= _MAX_EMPTY_SPAN, "an axis is too long")


def _read_tensor(shape: Any, part: memoryview, budget: Budget) -> EncryptedTensor:
    column = budget.spend_on_column(serial.from_bytes(part))
    _require_shape(shape, len(column))
    arithmetic.require_linear(column)
    return EncryptedTensor(column, tuple(shape))


def _read_number(details: Any, part: memoryview, budget: Budget) -> Any:
    column = budget.spend_on_column(serial.from_bytes(part))
    require(details is None and len(column) == 1, "a number is not one row")
    return box(column)


def _read_key(details: Any, part: memoryview, budget: Budget) -> Any:
    require(details is None and part[_KIND_AT] in (_PUBLIC, _EVALUATION), "a key is not public")
    key: keys.PublicKey | keys.EvaluationKey
    if part[_KIND_AT] == _PUBLIC:
        key = keys.from_core(_core.read_key(part, None))
    else:
        key = keys.EvaluationKey(_core.read_evaluation_key(part))
    budget.spend_on_scheme(key._key.scheme)
    return key


# By the name that `write_part` gives. The layer of tables adds its own to both.
READERS: dict[str, Callable[[Any, memoryview, Budget], Any]] = {
    "tensor": _read_tensor,
    "number": _read_number,
    "key": _read_key,
}


def _node(value: Any, parts: list[bytes], depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError(f"lists and dicts may be nested {_MAX_DEPTH} deep; flatten the value")
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        if value.bit_length() > integers.MAX_BITS:
            raise CapacityError(f"a plain integer may have {integers.MAX_BITS} bits; make it text")
        return {"int": hex(value)}
    if isinstance(value, float):
        return {"float": value.hex()}
    if isinstance(value, list | tuple):
        items = [_node(each, parts, depth + 1) for each in value]
        return {"list" if isinstance(value, list) else "tuple": items}
    if isinstance(value, dict):
        if not all(isinstance(name, str) for name in value):
            raise TypeError("the keys of a dict must be text; convert them with str")
        return {"dict": {name: _node(each, parts, depth + 1) for name, each in value.items()}}
    name, details, part = write_part(value)
    parts.append(part)
    return {name: [details, part[-_CHECKSUM_BYTES:].hex()]}


def dumps(value: Any) -> bytes:
    """A value as checksummed bytes, for `he.loads`.

    It may be an encrypted tensor, number, Series or DataFrame, a public or an evaluation key, or
    a list, tuple or dict of those. Plain numbers, text and None may stand beside them, and stay
    readable. Anything else, such as a secret key or a clear array, raises TypeError.
    """
    parts: list[bytes] = []
    index = json.dumps(_node(value, parts, 0), separators=(",", ":")).encode()
    if len(index) > _MAX_INDEX_BYTES:
        raise CapacityError(
            f"the lists, dicts and text take more than {_MAX_INDEX_BYTES >> 20} MiB; put many "
            "numbers in one tensor, or dump the value in pieces"
        )
    tail = envelope(_KIND, index)
    # Copying a large tensor would take as long as writing it.
    return _core.pop_and_extend(parts, tail) if len(parts) == 1 else b"".join([*parts, tail])


def _envelopes(data: memoryview) -> list[memoryview]:
    """Their checksums are checked as they are opened."""
    found: list[memoryview] = []
    while data or not found:
        size = _FRAME_BYTES + int.from_bytes(data[_LENGTH_AT], "little")
        if size > len(data) or data[: len(keys._MAGIC)] != keys._MAGIC:
            # This raises, with the reason.
            _core.open_envelope(data)
        found.append(data[:size])
        data = data[size:]
    return found


class _Parser:
    def __init__(self, parts: list[memoryview], budget: Budget, readers: dict[str, Any]) -> None:
        self.unused, self._budget, self._readers = parts[::-1], budget, readers

    def value(self, node: Any, depth: int) -> Any:
        require(depth <= _MAX_DEPTH, "it is nested too deeply")
        if node is None or isinstance(node, bool | str):
            return node
        require(isinstance(node, dict) and len(node) == 1, "an item has no kind")
        [(name, content)] = node.items()
        if name in ("int", "float"):
            require(isinstance(content, str), "a number is not text")
            require(len(content) <= integers.MAX_BITS // 4 + 3, "a number is too long")
            return int(content, 16) if name == "int" else float.fromhex(content)
        require(isinstance(content, dict if name == "dict" else list), "an item is not of its kind")
        if name == "dict":
            return {label: self.value(each, depth + 1) for label, each in content.items()}
        if name in ("list", "tuple"):
            items = [self.value(each, depth + 1) for each in content]
            return items if name == "list" else tuple(items)
        require(name in self._readers, f"it holds a {name!r:.40}, which is not read here")
        details, checksum = content
        require(self.unused, "a part is missing")
        part = self.unused.pop()
        require(part[-_CHECKSUM_BYTES:].hex() == checksum, "a part is damaged, or is another's")
        return self._readers[name](details, part, self._budget)


def read(data: Any, max_memory: int | None, readers: dict[str, Any]) -> Any:
    """`loads`, for only these kinds of part."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"he.loads takes the bytes from he.dumps, not {type(data).__name__}")
    # A buffer that others can write to could change once it has been checked.
    view = memoryview(data if isinstance(data, bytes) else bytes(data))
    if max_memory is None:
        max_memory = _BASE_MEMORY + _MEMORY_FOR_A_BYTE * len(view)
    budget = Budget(check_count("max_memory", max_memory))
    budget.spend(len(view))
    *parts, last = _envelopes(view)
    parser = _Parser(parts, budget, readers)
    try:
        if (index := body_of(last, _KIND)) is None:
            raise CorruptDataError(
                "the data is truncated, or is not from he.dumps; have it sent again, or if it is "
                "a key file, read it with he.load_key(path)"
            )
        require(len(index) <= _MAX_INDEX_BYTES, "its index is too long")
        budget.spend(len(index) * _MEMORY_FOR_A_BYTE)
        value = parser.value(json.loads(str(index, "ascii")), 0)
        require(not parser.unused, "a part belongs to nothing")
    except Error:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError) as problem:
        raise CorruptDataError(
            f"the data is malformed ({problem}); have it sent again, or restore a good copy"
        ) from None
    return value


def loads(data: bytes | bytearray | memoryview, *, max_memory: int | None = None) -> Any:
    """The value that `he.dumps` wrote. This needs no key, and runs no code from the data.

    Args:
        data: The bytes, which may come from a stranger.
        max_memory: About the most bytes that the data and what it expands to may take. By
            default 64 MiB, plus 64 times the length of the data.

    Raises:
        CorruptDataError: The data is damaged, malformed or not from `he.dumps`.
        CapacityError: It would pass `max_memory`.
        Error: It is from a newer release.
    """
    return read(data, max_memory, READERS)
