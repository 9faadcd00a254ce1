"""A Series as byte strings, a type and a note, and back again. No key is involved.

The note holds what the type leaves out: `N`, `A` or `T` if the nulls among objects were None,
pd.NA or NaT, and for categories `C`, or `O` if they are ordered, then their count, ends and bytes.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column.strings import Strings
from hecache._numbers.integers import Array, Indices, Mask
from hecache._pandas import label_bytes, label_types
from hecache.errors import CorruptDataError

_NULLS = {b"N": None, b"A": pd.NA, b"T": pd.NaT}
# Arrow converts these classes of objects without loss, and far sooner than a loop.
_ARROW_CLASSES = {
    str: pa.large_string(),
    bytes: pa.large_binary(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    dt.date: pa.date32(),
}


class Encoded(NamedTuple):
    """Row i is values[codes[i]], or null where the code is -1."""

    values: Any
    codes: Indices
    type: str
    note: bytes


def _present(series: pd.Series) -> tuple[Any, str]:
    """Values that are not null, in Arrow if it can hold them and otherwise as objects."""
    if series.dtype != object:
        name = label_types.name_of(series.dtype)
        array = pa.array(series.array if isinstance(series.dtype, pd.ArrowDtype) else series)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array, name
    objects = series.to_numpy()
    classes = {str} if label_types.is_all_text(series) else set(map(type, objects))
    kind = label_types.widest(map(label_types.kind_of_class, classes))
    name = label_types.name_of(series.dtype, kind)
    if len(classes) == 1 and (own := _ARROW_CLASSES.get(classes.pop())):
        with contextlib.suppress(OverflowError, UnicodeEncodeError):
            return pa.array(objects, own), name
    return objects, name


def _encoded(values: Any, canonical: bool) -> Any:
    encode = label_bytes.encode_objects if isinstance(values, np.ndarray) else label_bytes.encode
    return encode(values, canonical=canonical)


def _distinct(array: Any) -> tuple[Any, Indices]:
    found = array.dictionary_encode()
    return found.dictionary, found.indices.to_numpy().astype(np.int64)


def _through(table: Indices, codes: Array) -> Indices:
    found: Indices = np.append(table, -1)[codes]
    return found


def _encode_categories(series: pd.Series, canonical: bool) -> Encoded:
    categories = pd.Series(series.cat.categories)
    values, name = _present(categories)
    whole = label_bytes.to_strings(_encoded(values, False))
    ends = np.append(len(whole), whole.offsets[1:]).astype("<i8")
    note = (b"O" if series.cat.ordered else b"C") + ends.tobytes() + whole.data.tobytes()
    codes = series.cat.codes.to_numpy(np.int64)
    encoded = _encoded(values, canonical)
    if canonical:
        # Tokens in the order of the categories would show that order, and the unused ones.
        used = pd.unique(codes[codes >= 0])
        encoded, places = _distinct(encoded.take(used))
        table = np.full(len(categories), -1)
        table[used] = places
        codes = _through(table, codes)
    return Encoded(encoded, codes, f"category[{name}]", note)


def encode(series: pd.Series, *, canonical: bool) -> Encoded:
    """With `canonical`, the values are distinct. Raises TypeError for what cannot be encoded."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _encode_categories(series, canonical)
    is_text = label_types.is_all_text(series)
    nulls = np.zeros(len(series), bool) if is_text else series.isna().to_numpy()
    has_nulls, note = bool(nulls.any()), b""
    if has_nulls and series.dtype == object:
        first = series.iloc[int(nulls.argmax())]
        note = next((mark for mark, null in _NULLS.items() if null is first), b"")
    values, name = _present(series[~nulls] if has_nulls else series)
    if canonical and series.dtype == object and not len(values):
        name = label_types.BLANK
    if not canonical:
        encoded, places = _encoded(values, False), np.arange(len(values))
    elif isinstance(values, np.ndarray) or values.type in (pa.float16(), pa.null()):
        encoded, places = _distinct(_encoded(values, True))
    else:
        distinct, places = _distinct(values)
        encoded = _encoded(distinct, True)
        if pa.types.is_floating(values.type):
            # 0.0 and -0.0 are one number.
            encoded, merged = _distinct(encoded)
            places = merged[places]
    if not has_nulls:
        return Encoded(encoded, places, name, note)
    codes = np.full(len(series), -1)
    codes[~nulls] = places
    return Encoded(encoded, codes, name, note)


def _cast(array: Any, target: Any) -> Any:
    """The same values in another Arrow type, or None if it cannot hold them."""
    own = array.type
    if own == target:
        return array
    try:
        if pa.types.is_dictionary(target):
            values = _cast(array, target.value_type)
            return None if values is None else values.dictionary_encode().cast(target)
        if pa.types.is_timestamp(own) and bool(own.tz) != bool(getattr(target, "tz", None)):
            return None
        result = array.cast(target)
        # Arrow checks the other casts itself.
        may_round = pa.types.is_floating(own) or pa.types.is_floating(target)
        if may_round or pa.types.is_boolean(target) or pa.types.is_date(target):
            return result if result.cast(own).equals(array) else None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return result


def _as_kind(value: Any, kind: str, dtype: Any) -> Any:
    """The value in the class of its column, if that loses nothing."""
    if kind == "date" and type(value) is dt.datetime:
        return value.date() if value.tzinfo is None and value.time() == dt.time() else value
    if kind == "datetime" and type(value) is dt.date:
        return dt.datetime.combine(value, dt.time())
    if not isinstance(value, int | Decimal):
        return value
    number = Decimal(value)
    if kind == "float":
        own = (
            float if dtype == np.dtype(object) else label_types.arrow_type(dtype).to_pandas_dtype()
        )
        with np.errstate(over="ignore"):
            nearest = own(str(number))
        shortest = Decimal(np.format_float_scientific(nearest, unique=True))
        return (
            nearest if number in (shortest, Decimal(float(nearest))) or number.is_nan() else value
        )
    if kind in ("int", "bool") and number.is_finite() and number == number.to_integral_value():
        return bool(number) if kind == "bool" and number in (0, 1) else int(number)
    return number if kind == "decimal" else value


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, dtype=object, count=len(values))


def _in_bulk(strings: Strings, kind: str, dtype: Any) -> Any:
    """An Arrow array that suits the dtype, or None if the values must be read one at a time."""
    array = label_bytes.decode(strings)
    if array is None:
        return None
    is_decimal = strings.data[strings.offsets[0]] == ord("D")
    found = "decimal" if is_decimal else label_types.kind_of_arrow(array.type)
    if dtype == np.dtype(object):
        return (
            array
            if found == kind and array.type in _ARROW_CLASSES.values() and not is_decimal
            else None
        )
    stands_for = {"int": label_types.NUMBERS, "datetime": ("date",), "date": ("datetime",)}
    if kind != found and kind not in stands_for.get(found, ()):
        return None
    return _cast(array, label_types.arrow_type(dtype))


def _one_by_one(strings: Strings, kind: str, dtype: Any, canonical: bool) -> Any:
    """An Arrow array of the dtype if that holds the values, and otherwise objects."""
    values = [label_bytes.decode_object(each) for each in strings.tolist()]
    is_object = dtype == np.dtype(object)
    if canonical or not is_object:
        values = [_as_kind(value, kind, dtype) for value in values]
    if is_object:
        return _objects(values)
    target = label_types.arrow_type(dtype)
    if not values:
        return pa.array([], target)
    classes = set(map(type, values))
    if set(map(label_types.kind_of_class, classes)) == {kind} and kind != "datetime":
        with contextlib.suppress(ValueError, OverflowError):
            if kind == "float":
                array = pa.array(np.array(values))
            else:
                array = pa.array(values, target if pa.types.is_integer(target) else None)
            if (fitted := _cast(array, target)) is not None:
                return fitted
    return _objects(values)


def _values(strings: Strings, name: str, canonical: bool) -> Any:
    """A pandas or NumPy array, in the type that is named unless the values need a wider one."""
    kind, dtype = label_types.kind_of(name), label_types.dtype_of(name)
    array = _in_bulk(strings, kind, dtype)
    if array is None:
        array = _one_by_one(strings, kind, dtype, canonical)
    if isinstance(array, np.ndarray):
        return array if dtype == np.dtype(object) else pd.Series(array).infer_objects().array
    if dtype == np.dtype(object):
        return array.to_numpy(zero_copy_only=False).astype(object, copy=False)
    if isinstance(dtype, np.dtype):
        return array.to_numpy(zero_copy_only=False, writable=True)
    return dtype.__from_arrow__(array)


def _spread(values: Any, codes: Indices | None, notes: Sequence[bytes]) -> pd.Series:
    if type(values) is pd.arrays.NumpyExtensionArray and values.dtype.kind in "biufO":
        values = np.asarray(values)
    if codes is not None:
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and (codes < 0).any():
            # pandas gives integers a null by making them floats, which may not round them.
            fits = not len(values) or max(int(values.max()), -int(values.min())) <= 2**53
            values = values if fits else pd.array(values)
        values = pd.api.extensions.take(values, codes, allow_fill=True)
        if values.dtype == object:
            values[codes < 0] = next((_NULLS[n] for n in notes if n in _NULLS), math.nan)
    return pd.Series(values, dtype=values.dtype, copy=False)


def _noted_categories(note: bytes) -> Strings:
    count = int.from_bytes(note[1:9], "little")
    if len(note) >= 9 + 8 * count:
        offsets = np.append(0, np.frombuffer(note, "<i8", count, 9))
        data = np.frombuffer(note[9 + 8 * count :], np.uint8)
        if offsets[-1] == len(data) and (np.diff(offsets) > 0).all():
            return Strings(data, offsets)
    raise CorruptDataError("the column's categories are damaged; have it written again")


def _index(values: Any) -> pd.Index:
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


def _categorical(
    values: Any, codes: Indices | None, name: str, notes: Sequence[bytes]
) -> pd.Series:
    """Columns that were joined have the categories of all, with an order only if they agree."""
    noted = list(dict.fromkeys(note for note in notes if note[:1] in (b"C", b"O")))
    own = _index(values)
    known = [_index(_values(_noted_categories(note), name, False)) for note in noted] or [own[:0]]
    categories = known[0].append(known[1:]).unique()
    places = categories.get_indexer(own)
    is_ordered = len(noted) == 1 and noted[0][:1] == b"O"
    if (places < 0).any():
        categories, is_ordered = categories.append(own[places < 0].unique()), False
        places = categories.get_indexer(own)
    dtype = pd.CategoricalDtype(categories, is_ordered)
    rows = places if codes is None else _through(places, codes)
    return pd.Series(pd.Categorical.from_codes(rows, dtype=dtype))


def decode(
    strings: Strings, codes: Indices | None, name: str, notes: Sequence[bytes], *, canonical: bool
) -> pd.Series:
    """Row i is strings[codes[i]], or null where the code is -1. With no codes, it is strings[i]."""
    values = _values(strings, name, canonical)
    if label_types.categories_of(name):
        return _categorical(values, codes, name, notes)
    return _spread(values, codes, notes)


def without_nulls(strings: Strings, nulls: Mask) -> tuple[Strings, Indices | None]:
    """The rows that are present, and the codes that put them back. A null row must be empty."""
    if not nulls.any():
        return strings, None
    present = Strings(strings.data, strings.offsets[np.append(True, ~nulls)])
    return present, np.where(nulls, -1, np.cumsum(~nulls) - 1)
