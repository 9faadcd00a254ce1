"""Rows as small integers that are equal, and ordered, as the rows are."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._numbers.integers import Array, Indices, Mask
from hecache.sql._compute import exact, series
from hecache.sql._compute.exact import Vector

# A vector, whether it descends, and whether its NULLs come first.
SortKey: TypeAlias = tuple[Vector, bool, bool]

_WIDEST = 2**62
_FLOAT_BITS = 1000
# Up to this many possible values for each row, a table of them all is quicker than hashing.
_SPARSEST = 8
_EARLY_SHARE = 16


class Ranks(NamedTuple):
    """The values are from 0 to below `span`, and may leave gaps."""

    values: Indices
    span: int

    def dense(self) -> Ranks:
        return _sorted_ranks(self.values)


def codes(vectors: Sequence[Vector], size: int) -> tuple[Indices, Indices]:
    """Each row's group, and each group's first row. Groups are numbered as they first appear."""
    keys = (_placed(*_ranks(each, ordered=False), False, False) for each in vectors)
    values, span = _hashed(_combined((_hashed(each, size) for each in keys), size), size)
    if span < size // _EARLY_SHARE:
        # If groups are few, the early rows usually show them all.
        ids, firsts = _numbered(values, span, size // _EARLY_SHARE)
        if ids.min() >= 0:
            return ids, firsts
    return _numbered(values, span, size)


def _hashed(own: Ranks, size: int) -> Ranks:
    """Without their gaps, if those are wide, and then in no order."""
    if own.span <= _SPARSEST * size:
        return own
    values, distinct = pd.factorize(own.values)
    return Ranks(values, len(distinct))


def _numbered(values: Indices, span: int, searched: int) -> tuple[Indices, Indices]:
    """As `codes`, with -1 for a group that is not among the first rows, which are `searched`."""
    table = np.full(span, searched)
    np.minimum.at(table, values[:searched], np.arange(searched))
    firsts = np.sort(table[table < searched])
    table.fill(-1)
    table[values[firsts]] = np.arange(len(firsts))
    return table.take(values), firsts


def ranks(keys: Sequence[SortKey], size: int) -> Ranks:
    """One row sorts before another if its rank is lower."""
    placed = (_placed(*_ranks(vector, ordered=True), *how) for vector, *how in keys)
    return _combined(placed, size)


def order(keys: Sequence[SortKey], size: int) -> Indices:
    """The rows in sorted order. Rows that tie stay as they were, and text sorts by code point."""
    return sorted_rows(ranks(keys, size))


def sorted_rows(own: Ranks) -> Indices:
    if own.span <= 2**16:
        # NumPy sorts these by radix.
        return np.argsort(own.values.astype(np.uint16), kind="stable")
    keys, bits = with_rows(own)
    keys.sort()
    return keys & ((1 << bits) - 1)


def with_rows(own: Ranks) -> tuple[Indices, int]:
    """Each rank with its row number in the low bits, which breaks ties, and how many bits."""
    size = len(own.values)
    bits = size.bit_length()
    values = own.values if own.span << bits <= _WIDEST else own.dense().values
    return values << bits | np.arange(size), bits


def _combined(keys: Iterable[Ranks], size: int) -> Ranks:
    total = None
    for key in keys:
        if total is None:
            total = key
            continue
        if total.span * key.span > _WIDEST:
            total = total.dense()
        minor = key.dense() if total.span * key.span > _WIDEST else key
        values = total.values * minor.span
        values += minor.values
        total = Ranks(values, total.span * minor.span)
    return Ranks(np.zeros(size, dtype=np.int64), 1) if total is None else total


def _placed(own: Ranks, nulls: Mask | None, descending: bool, nulls_first: bool) -> Ranks:
    values = own.span - 1 - own.values if descending else own.values
    if nulls is None:
        return Ranks(values, own.span)
    if nulls_first:
        return Ranks(np.where(nulls, 0, values + 1), own.span + 1)
    return Ranks(np.where(nulls, own.span, values), own.span + 1)


def _ranks(vector: Vector, *, ordered: bool) -> tuple[Ranks, Mask | None]:
    """The rank of a NULL means nothing. Unless they are `ordered`, ranks only tell rows apart."""
    if not len(vector):
        return Ranks(np.zeros(0, dtype=np.int64), 1), None
    if isinstance(vector, NumericColumn):
        return _of_numbers(exact.plain(vector))
    if (array := series.encoded(vector)) is None:
        return _of_objects(vector.to_numpy()), series.null_rows(vector)
    return _of_arrow(array, ordered)


def _of_arrow(array: Any, ordered: bool) -> tuple[Ranks, Mask | None]:
    kind, nulls = array.type, series.arrow_nulls(array)
    if array.null_count == len(array):
        return Ranks(np.zeros(len(array), dtype=np.int64), 1), nulls
    if pa.types.is_dictionary(kind):
        entries, missing = _of_arrow(series.without_views(array.dictionary), ordered)
        rows = array.indices.fill_null(0).to_numpy()
        nulls = series.either(nulls, None if missing is None else missing[rows])
        return Ranks(entries.values.take(rows), entries.span), nulls
    if pa.types.is_floating(kind):
        # NumPy puts NaN last, as DuckDB does.
        return _sorted_ranks(array.to_numpy(zero_copy_only=False)), nulls
    if series.is_number(kind):
        return _of_numbers(exact.from_arrow(array))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _of_integers(series.ticks(array)), nulls
    if (letters := _single_bytes(array)) is not None:
        low = letters.min()
        return Ranks((letters - low).astype(np.int64), int(letters.max() - low) + 1), nulls
    coded = array.dictionary_encode()
    values = coded.indices.fill_null(0).to_numpy().astype(np.int64)
    if ordered:
        # UTF-8 sorts by code point.
        places = pc.sort_indices(coded.dictionary).to_numpy().astype(np.int64)
        values = exact.inverse(places).take(values)
    return Ranks(values, len(coded.dictionary)), nulls


def _single_bytes(array: Any) -> Array | None:
    """The bytes of text that has one in each row. Flags are common keys, and need no hashing."""
    if not series.is_text(array.type):
        return None
    _, offsets, data = array.buffers()
    width = np.int32 if array.type == pa.string() else np.int64
    starts = np.frombuffer(offsets, width, array.offset + len(array) + 1)[array.offset :]
    if starts[-1] - starts[0] != len(array) or (starts[1:] == starts[:-1]).any():
        return None
    return np.frombuffer(data, np.uint8, len(array), int(starts[0]))


def _of_numbers(column: NumericColumn) -> tuple[Ranks, Mask | None]:
    values, bottoms = exact.numerators(column), integers.collapsed(column.values.denominator)
    if not isinstance(bottoms, int):
        # Fractions that differ do so by at least 1 / scale, so these quotients differ too.
        scale = integers.magnitude(bottoms) ** 2
        if max(integers.magnitude(values), 1) * scale >= _WIDEST:
            values, bottoms = integers.as_objects(values), integers.as_objects(bottoms)
        values = integers.narrowed(integers.in_steps(lambda n, d: n * scale // d, values, bottoms))
    return _of_integers(values), column.nulls


def _of_integers(values: Array) -> Ranks:
    if values.dtype == object:
        return _of_long_integers(values)
    low, high = int(values.min()), int(values.max())
    if high - low >= _WIDEST // 2:
        return _sorted_ranks(values)
    return Ranks(values - low if low else values, high - low + 1)


def _of_long_integers(values: Array) -> Ranks:
    """Floats put them nearly in order, which leaves about one comparison of objects for each."""
    excess = max(integers.magnitude(values).bit_length() - _FLOAT_BITS, 0)
    rows = np.argsort((values >> excess if excess else values).astype(np.float64))
    rows = rows[np.argsort(values[rows], kind="stable")]
    ascending = values[rows]
    places = np.append(0, np.cumsum(ascending[1:] != ascending[:-1]))
    return Ranks(places[exact.inverse(rows)], int(places[-1]) + 1)


def _sorted_ranks(values: Array) -> Ranks:
    distinct, places = np.unique(values, return_inverse=True)
    return Ranks(places, max(len(distinct), 1))


def _of_objects(values: Array) -> Ranks:
    keys = list(map(_object_key, values))
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return Ranks(np.fromiter(map(places.__getitem__, keys), np.int64, len(keys)), len(places))


def _object_key(value: Any) -> tuple[int, str, Any]:
    """Numbers sort before text, and text before bytes, as in SQLite."""
    if isinstance(value, float):
        return (0, "NaN", 0) if math.isnan(value) else (0, "", Decimal(float.__repr__(value)))
    if value is None or isinstance(value, int | Decimal):
        return 0, "", value or 0
    if isinstance(value, dt.datetime):
        return 1, "", value.replace(tzinfo=None) - (value.utcoffset() or dt.timedelta())
    if isinstance(value, dt.date):
        return 1, "", dt.datetime.combine(value, dt.time())
    return 3 if isinstance(value, bytes) else 2, type(value).__name__, value
