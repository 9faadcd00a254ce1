"""Exact arithmetic on one integer for each row.

`Integers` is a Python int, which stands for every row, or an array. An array is int64 with
magnitudes below 2^63, or floats that are whole numbers, or Python ints as objects. Nothing here
wraps or rounds, and no array is changed once it is made.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hecache.errors import CapacityError

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = int | Array

DIGIT_BITS = 32
MAX_BITS = 4096
_WORD = 2**63
_STEP = 2**18


def magnitude(values: Integers) -> int:
    if isinstance(values, int):
        return abs(values)
    return max(int(values.max()), -int(values.min())) if values.size else 0


def equals(values: Integers, constant: int) -> bool:
    """Whether `values` is that plain int. An array is never taken to be constant."""
    return isinstance(values, int) and values == constant


def in_steps(function: Callable[..., Any], *operands: Integers) -> Any:
    """function(*operands) on arrays of objects, in pieces: NumPy alone would hold off Ctrl-C."""
    size = max((len(each) for each in operands if not isinstance(each, int)), default=0)
    if size <= _STEP:
        return function(*operands)
    out = np.empty(size, dtype=object)
    for start in range(0, size, _STEP):
        rows = slice(start, start + _STEP)
        out[rows] = function(*(take(each, rows) for each in operands))
    return out


def as_objects(values: Array) -> Array:
    if values.dtype == object:
        return values
    to_ints = np.frompyfunc(int, 1, 1) if values.dtype.kind == "f" else lambda a: a.astype(object)
    objects: Array = in_steps(to_ints, values)
    return objects


def as_array(values: Integers, size: int) -> Array:
    if isinstance(values, int):
        return np.full(size, values, dtype=np.int64 if abs(values) < _WORD else object)
    return values


def narrowed(values: Array) -> Array:
    """Any array of whole numbers as int64, or as objects if they do not fit."""
    if values.dtype.kind in "biu" and values.dtype.itemsize < 8:
        return values.astype(np.int64)
    return values.astype(np.int64, copy=False) if magnitude(values) < _WORD else as_objects(values)


def collapsed(values: Integers) -> Integers:
    """One int in place of an array whose rows are all equal."""
    if isinstance(values, int) or not values.size or (values != values[0]).any():
        return values
    return int(values[0])


def _apply(operation: Any, a: Integers, b: Integers, largest: int) -> Integers:
    """operation(a, b), given that no operand or result has a magnitude above `largest`."""
    if largest.bit_length() > MAX_BITS:
        raise CapacityError(
            f"the exact result needs numbers of more than {MAX_BITS} bits; round the clear "
            "operands first, and write x * (1 / y).round(n) for x / y"
        )

    def prepared(values: Integers) -> Integers:
        if isinstance(values, int):
            return values
        return values.astype(np.int64, copy=False) if largest < _WORD else as_objects(values)

    a, b = prepared(a), prepared(b)
    result: Integers = operation(a, b) if largest < _WORD else in_steps(operation, a, b)
    return result


def add(a: Integers, b: Integers) -> Integers:
    if equals(a, 0) or equals(b, 0):
        return b if equals(a, 0) else a
    return _apply(lambda x, y: x + y, a, b, magnitude(a) + magnitude(b))


def multiply(a: Integers, b: Integers) -> Integers:
    if equals(a, 1) or equals(b, 0):
        return b
    if equals(b, 1) or equals(a, 0):
        return a
    return _apply(lambda x, y: x * y, a, b, max(magnitude(a), 1) * max(magnitude(b), 1))


def quotient(a: Integers, b: Integers) -> Integers:
    """Rounded down."""
    if equals(b, 1):
        return a
    return _apply(lambda x, y: x // y, a, b, max(magnitude(a), magnitude(b)))


def gcd(a: Integers, b: Integers) -> Integers:
    if isinstance(a, int) and isinstance(b, int):
        return math.gcd(a, b)
    size = len(b if isinstance(a, int) else a)  # type: ignore[arg-type]
    return _apply(np.gcd, as_array(a, size), as_array(b, size), max(magnitude(a), magnitude(b)))


def take(values: Integers, rows: Any) -> Integers:
    return values if isinstance(values, int) else values[rows]


def replaced(values: Integers, where: Mask, constant: int) -> Integers:
    if equals(values, constant):
        return values
    return np.where(where, constant, as_array(values, len(where)))


def concatenate(pieces: Sequence[Integers], sizes: Sequence[int]) -> Integers:
    first = pieces[0]
    if isinstance(first, int) and all(equals(piece, first) for piece in pieces):
        return first
    arrays = [as_array(piece, size) for piece, size in zip(pieces, sizes, strict=True)]
    if len({array.dtype for array in arrays}) > 1:
        arrays = [as_objects(array) for array in arrays]
    return np.concatenate(arrays)


def digit_count(largest: int) -> int:
    """How many digits hold magnitudes up to `largest`: k digits reach 2^(32k - 1)."""
    return max(largest - 1, 0).bit_length() // DIGIT_BITS + 1


def split_number(value: int, digits: int) -> list[int]:
    """Balanced digits, lowest first, each of magnitude at most 2^31."""
    out = []
    for _ in range(digits - 1):
        rest = (value + 2**31) >> DIGIT_BITS
        out.append(value - (rest << DIGIT_BITS))
        value = rest
    return [*out, value]


def split(values: Array, digits: int) -> Indices:
    """`split_number` on an array, with one row for each digit."""
    planes = np.empty((digits, len(values)), dtype=np.int64)
    if values.dtype.kind == "f":
        # From the top, so that each remainder is exact.
        for k in range(digits - 1, 0, -1):
            digit = np.rint(np.ldexp(values, -DIGIT_BITS * k))
            planes[k] = digit
            values = values - np.ldexp(digit, DIGIT_BITS * k)
        planes[0] = values
        return planes
    for k in range(digits - 1):
        planes[k] = (values & 0xFFFFFFFF).astype(np.uint32).view(np.int32)
        values = (values >> DIGIT_BITS) + (planes[k] < 0).astype(values.dtype)
    planes[-1] = values
    return planes


def join(planes: Indices) -> Array:
    """The sum of row k times 2^(32k). Entries may pass 32 bits."""
    total: Integers = planes[-1]
    if len(planes) > 1 and (floats := _join_as_floats(planes)) is not None:
        return floats
    for plane in planes[-2::-1]:
        total = add(multiply(total, 2**DIGIT_BITS), plane)
    return as_array(total, planes.shape[1])


def _join_as_floats(planes: Indices) -> Array | None:
    """The quick way, which works if no step rounds, as when the numbers began as floats."""
    if len(planes) > 24 or magnitude(planes) > 2**DIGIT_BITS:
        return None
    total: Array = planes[-1].astype(np.float64)
    for plane in planes[-2::-1]:
        high = total * 2.0**DIGIT_BITS
        total = high + plane
        # `high` is zero or the larger term, so this difference is itself exact (Dekker).
        if (total - high != plane).any():
            return None
    return total


def group_sums(values: Integers, ids: Indices, counts: Indices) -> Integers:
    """The total of each group, whose sizes are `counts`. A row with id -1 is left out."""
    if isinstance(values, int):
        return multiply(values, counts)
    fits = magnitude(values) * len(values) < _WORD
    if not fits and values.dtype == np.int64 and len(values) < 2**31:
        # The totals of each half do fit, which spares an object for every row.
        high = group_sums(values >> DIGIT_BITS, ids, counts)
        return add(multiply(high, 2**DIGIT_BITS), group_sums(values & 0xFFFFFFFF, ids, counts))
    values = values.astype(np.int64, copy=False) if fits else as_objects(values)
    totals = np.zeros(len(counts) + 1, dtype=values.dtype)
    np.add.at(totals, ids, values)
    return totals[:-1]
