"""A column as self-contained, checksummed bytes. docs/formats/index.md specifies the layout."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from hecache import _core
from hecache._base.arguments import require
from hecache._column import answers, formula, formula_layout, products, reductions, stored_products
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Slots, Term
from hecache._numbers import integers, number_type
from hecache._numbers.integers import Array, Integers
from hecache.errors import CorruptDataError

_CHECKSUM_BYTES = 16
_WIDTHS = (1, 2, 4, 8)
_MAX_DIGITS = integers.digit_count(2**integers.MAX_BITS)
_CONSTANT = re.compile(rf"-?0x[0-9a-f]{{1,{integers.MAX_BITS // 4}}}")


class _Writer:
    """The JSON that describes a column, and the arrays and stores that follow it, in order."""

    def __init__(self) -> None:
        self.arrays: list[bytes] = []
        self.stores: list[_core.Store] = []

    def array(self, values: Array) -> Any:
        digits = integers.digit_count(peak := integers.magnitude(values))
        if digits > 1:
            values = integers.split(values, digits)
            peak = integers.magnitude(values)
        width = next(each for each in _WIDTHS if peak < 2 ** (8 * each - 1))
        self.arrays.append(values.astype(f"<i{width}").tobytes())
        return {"digits": digits, "width": width}

    def integers(self, values: Integers) -> Any:
        values = integers.collapsed(values)
        return hex(values) if isinstance(values, int) else self.array(values)

    def term(self, term: Term) -> Any:
        self.stores.append(term.store)
        slots = term.slots.start if isinstance(term.slots, range) else self.array(term.slots)
        return {"slots": slots, "weights": self.integers(term.weights)}

    def linear(self, linear: Linear) -> Any:
        return {
            "terms": [self.term(term) for term in linear.terms],
            "offset": self.integers(linear.offset),
            "denominator": self.integers(linear.denominator),
        }


def to_bytes(column: NumericColumn) -> bytes:
    """Holds the rows and, as far as the scheme allows, nothing else."""
    return piece_to_bytes(answers.settled(column))


def number_to_bytes(number: NumericColumn) -> bytes:
    """A single number is an answer, even if it is a row of a column, so it carries no product."""
    number = reductions.folded(number)
    return to_bytes(replace(number, values=products.dropped(number.values)))


def piece_to_bytes(column: NumericColumn, label: int | None = None) -> bytes:
    """For some rows of a settled column. A `label` only makes equal pieces differ."""
    return _write(answers.trimmed(column), list(stored_products.entries(column)), label)


def fingerprint(column: NumericColumn) -> bytes:
    """A checksum of the ciphertexts and the row map. No sum is worked out for it."""
    entries = list(stored_products.entries(column))
    return _write(answers.in_form(column, lambda store: store), entries)[-_CHECKSUM_BYTES:]


def _write(
    column: NumericColumn, entries: list[stored_products.Entry], label: int | None = None
) -> bytes:
    writer = _Writer()
    fields: dict[str, Any] = {"rows": len(column), "type": column.type.name}
    if column.is_finished:
        fields["values"] = formula_layout.described(column.values, writer.linear, writer.integers)
    else:
        fields["values"] = writer.linear(column.values)
    if column.squares is not None:
        fields["squares"] = writer.linear(column.squares)
    # Every row takes up some of the data, so that a reader can refuse a made-up row count.
    if column.is_finished or not column.values.terms or column.null_mask().any():
        fields["nulls"] = True
        writer.arrays.append(np.packbits(column.null_mask(), bitorder="little").tobytes())
    if entries:
        fields["products"] = [entry.fields for entry in entries]
        writer.stores += [store for entry in entries for store in entry.stores.values()]
    if label is not None:
        fields["label"] = label
    header = json.dumps(fields, separators=(",", ":")).encode()
    version = 2 if "products" in fields or column.is_finished else 1
    data = _core.write_column(b"".join([header, b"\n", *writer.arrays]), writer.stores, version)
    if column.is_finished:
        formula_layout.require_room(column.values, len(data))
    return data


def _count(value: Any, limit: int) -> int:
    require(type(value) is int and 0 <= value <= limit, "a count is out of range")
    return int(value)


def _members(field: Any, *names: str) -> list[Any]:
    """An unknown member might change what the others mean, so none is skipped."""
    require(
        isinstance(field, dict) and field.keys() == set(names), f"expected just {', '.join(names)}"
    )
    return [field[name] for name in names]


class _Reader:
    """Uses each byte once, so that what it builds is in proportion to the data."""

    def __init__(self, rows: int, arrays: memoryview, stores: list[_core.Store]) -> None:
        self.rows, self.arrays, self.stores = rows, arrays, stores[::-1]

    def take(self, size: int) -> memoryview:
        require(size <= len(self.arrays), "an array runs past the end")
        taken, self.arrays = self.arrays[:size], self.arrays[size:]
        return taken

    def array(self, field: Any) -> Array:
        digits, width = _members(field, "digits", "width")
        require(_count(digits, _MAX_DIGITS) and _count(width, 8) in _WIDTHS, "an unknown array")
        planes = np.frombuffer(self.take(digits * self.rows * width), f"<i{width}")
        require(width < 8 or integers.magnitude(planes) <= 2**31, "a digit is too large")
        return integers.narrowed(integers.join(planes.astype(np.int64).reshape(digits, self.rows)))

    def integers(self, field: Any) -> Integers:
        if not isinstance(field, str):
            return self.array(field)
        require(_CONSTANT.fullmatch(field), "a constant is too long, or not hexadecimal")
        return int(field, 16)

    def bounded(self, field: Any, low: int, high: int) -> Array:
        values = self.array(field)
        require(not self.rows or low <= values.min() <= values.max() <= high, "a row is invalid")
        return values

    def term(self, field: Any) -> Term:
        where, weights = _members(field, "slots", "weights")
        require(self.stores, "a term has no store")
        store = self.stores.pop()
        slots: Slots
        if isinstance(where, dict):
            slots = self.array(where)
            inside = not self.rows or -1 <= int(slots.min()) <= int(slots.max()) < len(store)
        else:
            slots = range(first := _count(where, 2**62), first + self.rows)
            inside = slots.stop <= len(store)
        require(inside, "a row's map points outside its blocks")
        return Term(store, slots, self.integers(weights))

    def linear(self, field: Any) -> Linear:
        terms, offset, denominator = _members(field, "terms", "offset", "denominator")
        require(isinstance(terms, list), "the terms are not a list")
        terms = tuple(map(self.term, terms))
        offset, denominator = self.integers(offset), self.integers(denominator)
        require(np.all(denominator > 0), "a denominator is not positive")
        return Linear(self.rows, terms, offset, denominator)

    def of_size(self, rows: int) -> _Reader:
        """The steps of a formula differ in their rows."""
        self.rows = rows
        return self

    def spread(self, field: Any, sums: Linear, squares: Linear | None) -> Linear:
        """The first release's form of variances, which may lie among ordinary rows."""
        require(isinstance(field, list) and len(field) == 3, "a variance is incomplete")
        counts, divisors = (self.bounded(each, 0, 2**62) for each in field[:2])
        require((divisors[counts > 0] > 0).all(), "a variance has no divisor")
        kinds = (counts > 0) * (1 + self.bounded(field[2], 0, 1))
        if squares is None:
            raise ValueError("a variance has no squares")
        own = formula.variances(sums, squares, np.maximum(counts, 1), np.maximum(divisors, 1))
        every = formula.concatenate([sums, own, formula.roots(own)])
        return every.take(np.arange(self.rows) + self.rows * kinds)


def _parse(layout: bytes, stores: list[_core.Store], size: int) -> NumericColumn:
    end = layout.find(b"\n")
    require(end >= 0, "the layout has no description")
    fields = json.loads(layout[:end].decode("ascii"))
    optional = [
        name for name in ("squares", "spread", "nulls", "products", "label") if name in fields
    ]
    rows, kind, values, *_ = _members(fields, "rows", "type", "values", *optional)
    reader = _Reader(_count(rows, 2**62), memoryview(layout)[end + 1 :], stores)

    if is_finished := isinstance(values, list):
        require(set(optional) <= {"nulls", "label"}, "a formula has more than its rows")
        values = formula_layout.parsed(
            values,
            size,
            lambda field, count: reader.of_size(count).linear(field),
            lambda field, count: reader.of_size(count).integers(field),
        )
        require(values.size == rows, "a formula has the wrong number of rows")
    else:
        values = reader.linear(values)
    squares = reader.linear(fields["squares"]) if "squares" in fields else None
    spread = reader.spread(fields["spread"], values, squares) if "spread" in fields else None
    nulls = None
    if "nulls" in fields or is_finished or not values.terms:
        require(fields.get("nulls") is True, "the nulls are missing")
        packed = np.frombuffer(reader.take((rows + 7) // 8), np.uint8)
        if packed.any():
            nulls = np.unpackbits(packed, count=rows, bitorder="little").view(bool)
    if "products" in fields:
        stored_products.restore(fields["products"], values, nulls, reader.stores)
    require(not reader.stores and not reader.arrays, "a store or an array belongs to nothing")
    require(isinstance(kind, str) and len(kind) < 64, "the type has no name")
    column = NumericColumn(values, number_type.parse(kind), nulls, squares)
    answers.require_slots(column)
    return column if spread is None else NumericColumn(spread, column.type, nulls)


def from_bytes(data: Any) -> NumericColumn:
    """`data` is any buffer. Raises CorruptDataError unless it is whole and consistent."""
    layout, stores = _core.read_column(data)
    try:
        return _parse(layout, stores, memoryview(data).nbytes)
    except (ValueError, TypeError, RecursionError) as problem:
        raise CorruptDataError(
            f"the data is malformed ({problem}); restore it from a good copy"
        ) from None
