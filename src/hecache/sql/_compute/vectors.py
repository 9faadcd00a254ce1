"""Vectors, which are exact numbers or an engine's values, and what works on any kind of them.

A NumericColumn is encrypted, or clear if it has no terms. The index of a Series means nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column import decryption, finishing, numeric
from hecache._column.error_bounds import is_approximate
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._keys.keys import SecretKey
from hecache._numbers import clear, number_type
from hecache._numbers.integers import Indices, Mask
from hecache.errors import CapacityError
from hecache.sql._compute import exact, sealed, series
from hecache.sql._compute.exact import Vector, labels, numbers
from hecache.sql._compute.ranks import codes, order

__all__ = [
    "Vector",
    "chosen",
    "codes",
    "concatenate",
    "constant",
    "holds",
    "labels",
    "lookup",
    "null_rows",
    "nulls",
    "numbers",
    "opened",
    "order",
    "take",
]


def take(vector: Vector, rows: Indices) -> Vector:
    """Row -1 is NULL."""
    if isinstance(vector, NumericColumn):
        return vector.select_or_null(np.ascontiguousarray(rows, dtype=np.int64))
    if (column := sealed.column_of(vector)) is not None:
        return sealed.take(column, rows)
    missing = series.or_none(rows < 0)
    if series.has_objects(vector):
        values = vector.to_numpy()
        padded = values if missing is None else np.append(values, np.array([None]))
        return series.of_objects(padded[rows])
    if isinstance(vector.dtype, pd.BooleanDtype):
        return pd.Series(vector.array.take(rows, allow_fill=True), copy=False)
    return series.of_arrow(series.encoded(vector).take(pa.array(rows, mask=missing)))


def null_rows(vector: Vector) -> Mask | None:
    """As `nulls`, but None if there are none."""
    if isinstance(vector, NumericColumn):
        if finishing.may_be_nan(vector):
            raise TypeError(
                "only the key holder can tell where a ratio of encrypted values is NULL; compute "
                "it in a query that has the secret key, or decrypt it and finish in pandas"
            )
        return series.or_none(vector.nulls)
    return series.null_rows(vector)


def nulls(vector: Vector) -> Mask:
    mask = null_rows(vector)
    return np.zeros(len(vector), dtype=bool) if mask is None else mask


def holds(vector: Vector) -> Mask:
    """The rows that are true, and so not NULL. A number is true unless it is 0."""
    if isinstance(vector, pd.Series) and _is_truth(vector):
        return np.asarray(vector.array.to_numpy(dtype=bool, na_value=False))
    return np.asarray(exact.numerators(exact.plain(vector)) != 0, dtype=bool)


def _is_truth(vector: Vector) -> bool:
    return isinstance(vector, pd.Series) and bool(vector.dtype.kind == "b")


def constant(value: Any, size: int) -> Vector:
    """NaN stands for NULL."""
    if isinstance(value, EncryptedNumber):
        return value._column.repeated(size)
    if clear.is_null(value):
        return numeric.nulls(size, number_type.INT)
    if isinstance(value, int | float | Decimal):
        return exact.repeated(value, size)
    return series.of_arrow(pa.repeat(value, size))


def concatenate(vectors: Sequence[Vector]) -> Vector:
    """Numbers and a Series of numbers give numbers. Labels of different types give objects."""
    if len(vectors) == 1:
        return vectors[0]
    if _any_sealed(vectors):
        return sealed.concatenate(vectors)
    if (columns := _as_columns(vectors)) is not None:
        return numeric.concatenate(columns)
    if any(map(exact.is_encrypted, vectors)):
        raise TypeError(
            "one result cannot hold both encrypted numbers and text, bytes or dates; give them "
            "columns of their own"
        )
    if all(isinstance(v, pd.Series) and isinstance(v.dtype, pd.BooleanDtype) for v in vectors):
        return pd.concat(vectors, ignore_index=True)
    pieces = [labels(each) for each in vectors]
    if not any(map(series.has_objects, pieces)):
        arrays = [series.arrow(each) for each in pieces]
        if (kind := _shared_type(arrays)) is not None:
            arrays = [
                pa.nulls(len(each), kind) if each.null_count == len(each) else each.cast(kind)
                for each in arrays
            ]
            return series.of_arrow(pa.concat_arrays(arrays))
    return series.of_objects(np.concatenate([series.objects(each) for each in pieces]))


def _any_sealed(vectors: Sequence[Vector]) -> bool:
    return any(sealed.column_of(each) is not None for each in vectors)


def _as_columns(vectors: Sequence[Vector]) -> list[NumericColumn] | None:
    """All as exact numbers, if they can be, and are not better left as the Series that they are."""
    typed = [each for each in vectors if not _is_bare_null(each)]
    others = [each for each in typed if isinstance(each, pd.Series)]
    are_alike = len({each.dtype for each in others}) == 1 or any(map(series.has_objects, others))
    if len(others) == len(typed) and are_alike:
        return None
    if not all(exact.is_numeric(each) or nulls(each).all() for each in others):
        return None
    columns = [
        replace(numbers(v), type=exact.BOOL) if _is_truth(v) else numbers(v) for v in vectors
    ]
    kind = next((each.type for each in columns if not _is_bare_null(each)), number_type.INT)
    return [replace(each, type=kind) if _is_bare_null(each) else each for each in columns]


def _is_bare_null(vector: Vector) -> bool:
    """Whether it is as `constant` makes a NULL, which takes the type of what is beside it."""
    if not isinstance(vector, NumericColumn) or vector.terms() or vector.nulls is None:
        return False
    return vector.type == number_type.INT and bool(vector.nulls.all())


def _shared_type(arrays: Sequence[Any]) -> Any:
    kinds = {each.type for each in arrays if each.null_count < len(each)}
    if len(kinds) <= 1:
        return kinds.pop() if kinds else arrays[0].type
    if all(map(series.is_text, kinds)):
        return pa.large_string()
    if kinds == {pa.date32(), pa.timestamp("us")}:
        return pa.timestamp("us")
    return pa.large_binary() if all(map(series.is_bytes, kinds)) else None


def chosen(options: Sequence[Vector], masks: Sequence[Mask]) -> Vector:
    """In each row, the option whose mask is set there. Exactly one is."""
    columns = None if _any_sealed(options) else _as_columns(options)
    if columns is not None and (blend := _blended(columns, masks)) is not None:
        return blend
    rows = [np.flatnonzero(mask) for mask in masks]
    pieces = [take(each, own) for each, own in zip(columns or options, rows, strict=True)]
    return take(concatenate(pieces), exact.inverse(np.concatenate(rows)))


def _blended(columns: Sequence[NumericColumn], masks: Sequence[Mask]) -> NumericColumn | None:
    """The sum of the options, each zeroed where it is not chosen, so that no row has to move.

    None if that would add ciphertexts, lose squares or multiply denominators row by row.
    """
    if sum(bool(each.terms()) for each in columns) > 1 or not all(
        each.squares is None and not each.is_finished and isinstance(each.values.denominator, int)
        for each in columns
    ):
        return None
    total, missing = Linear(len(masks[0])), None
    for column, mask in zip(columns, masks, strict=True):
        total = total.plus(column.values.zeroed(~mask))
        missing = series.either(missing, None if column.nulls is None else column.nulls & mask)
    kind = number_type.common(each.type for each in columns)
    return NumericColumn(total, kind, series.or_none(missing))


def opened(vector: Vector, key: SecretKey | None) -> Vector:
    """Decrypted, and with variances finished. An irrational root has at least 128 binary places."""
    if not isinstance(vector, NumericColumn):
        return vector
    if not vector.terms():
        return exact.plain(vector) if vector.is_finished else vector
    if key is None:
        return exact.plain(vector)
    decryption.require_key(vector, key._key, "the column")
    if any(map(is_approximate, vector.linears())):
        raise CapacityError(
            "floats under CKKS are approximate, so they cannot be compared or rounded exactly; "
            "finish the query in pandas, or encrypt them with decimals="
        )
    return exact.opened(vector, key._key)


def lookup(keys: Sequence[Vector], probes: Sequence[Vector]) -> Indices:
    """For each probe, the row of the distinct `keys` that equals it, or -1. NULL matches NULL."""
    count = len(keys[0])
    both = [concatenate(pair) for pair in zip(keys, probes, strict=True)]
    ids, firsts = codes(both, count + len(probes[0]))
    return np.where(firsts < count, firsts, -1).take(ids[count:])
