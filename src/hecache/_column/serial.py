"""A column as self-contained, checksummed bytes. docs/formats.md specifies the layout."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from hecache import _core
from hecache._column import integers, number_type
from hecache._column.column import Column
from hecache._column.integers import Array, Integers
from hecache._column.linear import Linear, Slots, Term
from hecache.errors import CorruptDataError

_ARRAY_TYPES = ("<i1", "<i2", "<i4", "<i8")
_MAX_ROWS = 2**40


class _Writer:
    """The JSON that describes a column, and the arrays and stores that it points to."""

    def __init__(self) -> None:
        self.arrays = bytearray()
        self.stores: list[_core.Store] = []

    def raw(self, data: Array) -> int:
        start = len(self.arrays)
        self.arrays += data.tobytes()
        return start

    def integers(self, values: Integers) -> Any:
        values = integers.collapsed(values)
        if isinstance(values, int):
            return hex(values)
        largest = integers.magnitude(values)
        planes = integers.split(values, integers.digit_count(largest))
        peak = integers.magnitude(planes)
        kind = next(each for each in _ARRAY_TYPES if peak <= np.iinfo(each).max)
        return {"at": self.raw(planes.astype(kind)), "type": kind, "digits": len(planes)}

    def slots(self, slots: Slots) -> Any:
        return {"first": slots.start} if isinstance(slots, range) else self.integers(slots)

    def linear(self, linear: Linear) -> Any:
        self.stores += [term.store for term in linear.terms]
        return {
            "terms": [
                {"slots": self.slots(term.slots), "weights": self.integers(term.weights)}
                for term in linear.terms
            ],
            "offset": self.integers(linear.offset),
            "denominator": self.integers(linear.denominator),
        }


def to_bytes(column: Column) -> bytes:
    """Holds only the blocks that the rows touch."""
    column = column.compacted()
    writer = _Writer()
    fields = {"rows": len(column), "type": column.type.name, "values": writer.linear(column.values)}
    if column.squares is not None:
        fields["squares"] = writer.linear(column.squares)
    if column.nulls is not None and column.nulls.any():
        fields["nulls"] = writer.raw(np.packbits(column.nulls, bitorder="little"))
    if column.spread is not None:
        fields["spread"] = [writer.integers(each) for each in column.spread.T]
    header = json.dumps(fields, separators=(",", ":")).encode()
    return _core.write_column(header + b"\n" + writer.arrays, writer.stores)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _count(value: Any, limit: int) -> int:
    _require(type(value) is int and 0 <= value <= limit, "a count is out of range")
    return int(value)


class _Reader:
    def __init__(self, rows: int, arrays: bytes, stores: list[_core.Store]) -> None:
        self.rows, self.arrays, self.stores = rows, arrays, stores

    def raw(self, start: Any, kind: str, count: int) -> Array:
        return np.frombuffer(self.arrays, kind, count, _count(start, len(self.arrays)))

    def integers(self, field: Any) -> Integers:
        if isinstance(field, str):
            _require(len(field) <= integers.MAX_BITS // 4 + 3, "a number is too long")
            return int(field, 16)
        digits = _count(field["digits"], integers.digit_count(2**integers.MAX_BITS))
        _require(digits and field["type"] in _ARRAY_TYPES, "an array has an unknown type")
        planes = self.raw(field["at"], field["type"], digits * self.rows).astype(np.int64)
        _require(integers.magnitude(planes) <= 2**31, "a digit is too large")
        return integers.narrowed(integers.join(planes.reshape(digits, self.rows)))

    def bounded(self, field: Any, low: int, high: int) -> Array:
        values = integers.as_array(self.integers(field), self.rows)
        _require(((low <= values) & (values <= high)).all(), "a row is out of range")
        return values

    def term(self, field: Any) -> Term:
        store = self.stores.pop(0)
        slots: Slots
        if isinstance(field["slots"], dict) and "first" in field["slots"]:
            first = _count(field["slots"]["first"], len(store) - self.rows)
            slots = range(first, first + self.rows)
        else:
            slots = self.bounded(field["slots"], -1, len(store) - 1)
        return Term(store, slots, self.integers(field["weights"]))

    def linear(self, field: Any) -> Linear:
        terms = tuple(map(self.term, field["terms"]))
        denominator = self.integers(field["denominator"])
        _require(np.all(denominator > 0), "a denominator is not positive")
        return Linear(self.rows, terms, self.integers(field["offset"]), denominator)


def from_bytes(data: Any) -> Column:
    """`data` is any buffer. Raises CorruptDataError unless it is whole and consistent."""
    layout, stores = _core.read_column(data)
    header, _, arrays = layout.partition(b"\n")
    try:
        fields = json.loads(header)
        rows = _count(fields["rows"], _MAX_ROWS)
        reader = _Reader(rows, arrays, stores)
        values = reader.linear(fields["values"])
        squares = reader.linear(fields["squares"]) if "squares" in fields else None
        _require(not stores, "a store belongs to no term")
        nulls = spread = None
        if "nulls" in fields:
            packed = reader.raw(fields["nulls"], "u1", (rows + 7) // 8)
            nulls = np.unpackbits(packed, count=rows, bitorder="little").view(bool)
        if "spread" in fields:
            counts, divisors, roots = (reader.bounded(each, 0, 2**62) for each in fields["spread"])
            _require(squares and (divisors[counts > 0] > 0).all(), "a variance is incomplete")
            spread = np.column_stack([counts, divisors, roots])
        return Column(values, number_type.parse(fields["type"]), nulls, squares, spread)
    except (ValueError, TypeError, LookupError, RecursionError) as problem:
        raise CorruptDataError(
            f"the data is malformed ({problem}); restore it from a good copy"
        ) from None
