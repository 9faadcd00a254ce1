"""pandas and Arrow arrays to clear numbers, and back."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job
from hecache._column.decryption import as_decimals
from hecache._numbers import clear as clear_numbers
from hecache._numbers import integers
from hecache._numbers.clear import Clear
from hecache._numbers.integers import Array, Mask
from hecache._numbers.number_type import NumberType

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def is_numeric(dtype: Any) -> bool:
    """Whether the values are numbers, even if in a form that `to_clear` refuses."""
    if isinstance(dtype, pd.CategoricalDtype):
        return is_numeric(dtype.categories.dtype)
    if isinstance(dtype, pd.ArrowDtype):
        kind = dtype.pyarrow_dtype
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        tests = (
            pa.types.is_integer,
            pa.types.is_floating,
            pa.types.is_boolean,
            pa.types.is_decimal,
        )
        return any(test(kind) for test in tests)
    return bool(pd.api.types.is_numeric_dtype(dtype))


def to_clear(array: Any) -> Clear:
    """Raises TypeError, or RowError, unless the array holds numbers. It may share their memory."""
    if isinstance(array, _MASKED):
        values = array.to_numpy(dtype=array.dtype.numpy_dtype, na_value=0)
        return clear_numbers.from_array(values, _or_none(array.isna()), "masked")
    if isinstance(array.dtype, pd.ArrowDtype) and is_numeric(array.dtype):
        chunks = array.__arrow_array__()
        if not pa.types.is_dictionary(chunks.type):
            return _from_arrow(chunks.combine_chunks())
    if type(array) is pd.arrays.NumpyExtensionArray:
        array = np.asarray(array)
    if isinstance(array, np.ma.MaskedArray):
        return clear_numbers.from_array(array.filled(0), _or_none(np.ma.getmaskarray(array)))
    if isinstance(array, np.ndarray) and array.dtype.kind in "biufO":
        return clear_numbers.from_array(array)
    raise TypeError(
        f"has dtype {array.dtype}, and only integers, booleans, floats and decimals can be "
        "encrypted or computed with; convert it first, as with pd.to_numeric or astype"
    )


def _or_none(nulls: Mask) -> Mask | None:
    return nulls if nulls.any() else None


def _from_arrow(array: Any) -> Clear:
    nulls = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if pa.types.is_boolean(array.type):
        values = array.fill_null(False).to_numpy(zero_copy_only=False)
        return clear_numbers.from_array(values, nulls, "arrow")

    width = array.type.bit_width // 8
    raw = np.frombuffer(
        array.buffers()[1] or b"", np.uint8, len(array) * width, array.offset * width
    )
    if not pa.types.is_decimal(array.type):
        return clear_numbers.from_array(raw.view(array.type.to_pandas_dtype()), nulls, "arrow")

    # Two's complement, lowest word first.
    words = raw.view(f"<i{min(width, 8)}").reshape(len(array), max(width // 8, 1))
    if nulls is not None:
        words = np.where(nulls[:, None], 0, words)
    values = words[:, 0]
    if (words[:, 1:] != (values >> 63)[:, None]).any():
        values = words[:, -1].astype(object)
        for word in words.T[-2::-1]:
            values = (values << 64) + word.astype(np.uint64).astype(object)
    return Clear(values, NumberType(str(array.type), "arrow"), nulls, array.type.scale)


def from_clear(clear: Clear, job: Job) -> Any:
    """An array for a Series. It takes over the memory of `clear`."""
    values, kind, nulls = clear.values, clear.type, clear.nulls
    if kind.family == "decimal":
        if kind.backend == "arrow" and (array := _to_arrow_decimals(clear)) is not None:
            return pd.arrays.ArrowExtensionArray(array)
        values = as_decimals(clear, job)
    elif kind.backend == "arrow":
        return pd.arrays.ArrowExtensionArray(pa.array(values, mask=nulls))
    elif kind.backend == "masked":
        return _masked(values, np.zeros(len(values), bool) if nulls is None else nulls)
    elif kind.backend == "object":
        values = values.astype(object)
    if nulls is None:
        return values
    if values.dtype.kind in "iu" and integers.magnitude(values) <= 2**53:
        values = values.astype(np.float64)  # as pandas does when integers gain a null
    if values.dtype.kind in "biu":
        return _masked(values, nulls)
    values[nulls] = None if values.dtype == object else math.nan
    return values


def _masked(values: Array, nulls: Mask) -> Any:
    integer, floating, boolean = _MASKED
    return {"f": floating, "b": boolean}.get(values.dtype.kind, integer)(values, nulls.copy())


def _to_arrow_decimals(clear: Clear) -> Any:
    """In the declared type if the values fit it, or else the first wider one that they fit."""
    candidates = [(128, 38, clear.places), (256, 76, clear.places)]
    if declared := re.fullmatch(r"decimal(\d+)\((\d+), (-?\d+)\)", clear.type.base):
        candidates.insert(0, (int(declared[1]), int(declared[2]), int(declared[3])))
    for bits, precision, scale in candidates:
        step = 10 ** max(clear.places - scale, 0)
        scaled = integers.multiply(clear.values, 10 ** max(scale - clear.places, 0))
        digits = integers.as_array(integers.quotient(scaled, step), len(clear.values))
        if (
            integers.magnitude(digits) >= 10**precision
            or (step > 1 and np.any(integers.multiply(digits, step) != scaled))
            or (scale > precision and not declared)
        ):
            continue
        valid = None if clear.nulls is None else np.packbits(~clear.nulls, bitorder="little")
        buffers = [valid if valid is None else pa.py_buffer(valid), _words(digits, bits)]
        kind = getattr(pa, f"decimal{bits}")(precision, scale)
        return pa.Array.from_buffers(kind, len(digits), buffers)
    return None


def _words(digits: Array, bits: int) -> Any:
    if digits.dtype == object:
        return pa.py_buffer(b"".join(n.to_bytes(bits // 8, "little", signed=True) for n in digits))
    words = np.empty((len(digits), max(bits // 64, 1)), dtype=f"<i{min(bits, 64) // 8}")
    words[:, 0] = digits
    words[:, 1:] = (digits >> 63)[:, None]
    return pa.py_buffer(words)
