"""Clear values as exact numbers, and exact numbers as clear values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache import _core
from hecache._base.job import Job
from hecache._column import decryption, numeric
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import decimals, integers
from hecache._numbers.clear import Clear
from hecache._numbers.floats import as_floats
from hecache._numbers.integers import Array, Indices, Integers, Mask
from hecache._numbers.number_type import DECIMAL, FLOAT, INT, NumberType
from hecache._pandas import convert
from hecache.errors import CapacityError
from hecache.sql._compute import series

Vector: TypeAlias = NumericColumn | pd.Series

BOOL = NumberType("bool", "numpy")
# A limit on the work that 1e999999999 could ask for.
_MOST_DIGITS = 4000
# Every decimal of up to 15 digits has a double of its own.
_SHORT = 1e15
# Every number of this many digits fits in an int64.
_WORD_DIGITS = 18


def column_of(
    numerators: Integers, denominator: Integers, size: int, kind: NumberType, nulls: Mask | None
) -> NumericColumn:
    return NumericColumn(Linear(size, (), numerators, denominator), kind, series.or_none(nulls))


def whole(values: Array, nulls: Mask | None = None) -> NumericColumn:
    return column_of(values, 1, len(values), INT, nulls)


def is_encrypted(vector: Vector) -> bool:
    return isinstance(vector, NumericColumn) and bool(vector.terms())


def is_numeric(vector: Vector) -> bool:
    """Whether it holds only numbers, truths and NULLs."""
    if isinstance(vector, NumericColumn):
        return True
    if series.has_objects(vector):
        found = series.classes(vector.to_numpy())
        return all(issubclass(each, int | float | Decimal) for each in found)
    return series.is_number(series.arrow(vector.iloc[:0]).type)


def numbers(vector: Vector) -> NumericColumn:
    """A float stands for its shortest decimal, and a truth for 1 or 0."""
    if isinstance(vector, NumericColumn):
        return vector
    if (array := series.arrow(vector)) is None:
        return _from_objects(vector.to_numpy())
    if array.null_count == len(array) and not series.is_number(array.type):
        return numeric.nulls(len(array), INT)
    return from_arrow(array)


def from_arrow(array: Any) -> NumericColumn:
    size, kind = len(array), array.type
    if pa.types.is_null(kind):
        return numeric.nulls(size, INT)
    if not series.is_number(kind):
        _refuse_value()
    if size and pa.types.is_decimal128(kind) and kind.precision <= _WORD_DIGITS:
        # The low word of each is the whole number, so the high ones need not be read.
        words = np.frombuffer(array.buffers()[1], np.int64, 2 * (array.offset + size))
        values, nulls = words[2 * array.offset :: 2], series.arrow_nulls(array)
    else:
        clear = convert.to_clear(pd.arrays.ArrowExtensionArray(array))
        values, nulls = clear.values, clear.nulls
    values = np.ascontiguousarray(values) if nulls is None else np.where(nulls, 0, values)
    if pa.types.is_floating(kind):
        return from_floats(values, nulls)
    if not pa.types.is_decimal(kind):
        return whole(integers.narrowed(values), nulls)
    digits = values if kind.precision <= _WORD_DIGITS else integers.narrowed(values)
    padded = integers.multiply(_integral(digits), 10 ** max(-kind.scale, 0))
    return column_of(padded, 10 ** max(kind.scale, 0), size, DECIMAL, nulls)


def _refuse_value() -> NoReturn:
    raise TypeError(
        "a clear value that is computed with an encrypted one is not a finite number; CAST "
        "it, or leave such rows out with WHERE"
    )


def from_floats(values: Array, nulls: Mask | None) -> NumericColumn:
    """Each as the shortest decimal that gives it back in its own precision."""
    size = len(values)
    if not np.isfinite(values).all():
        _refuse_value()
    if values.dtype == np.float64:
        with Job("Reading numbers") as job:
            aligned_values = np.require(values, requirements=["C", "A"])
            places, _, largest = _core.profile_floats(aligned_values, job)
        if places is not None and largest * 10.0**places < _SHORT:
            digits = np.rint(values * 10.0**places).astype(np.int64)
            return column_of(digits, 10**places, size, FLOAT, nulls)
    # Both print the shortest digits that give a float back. Arrow is quicker, in the sizes it has.
    is_quick = values.dtype in (np.float32, np.float64)
    text = pa.array(values).cast(pa.string()) if is_quick else pa.array(values.astype(str))
    return NumericColumn(_from_printed(text), FLOAT, nulls)


def _from_printed(text: Any) -> Linear:
    """Numbers such as -1.25 and 3e+20, on the scale of the one with the most places."""
    halves = pc.split_pattern(text, "e")
    starts, pieces = halves.offsets.to_numpy(), halves.flatten()
    mantissas = pieces.take(starts[:-1])
    points = pc.find_substring(mantissas, ".").to_numpy().astype(np.int64)
    lengths = pc.binary_length(mantissas).to_numpy()
    places = np.where(points < 0, 0, lengths - points - 1)
    scaled = np.flatnonzero(np.diff(starts) > 1)
    exponents = pc.ascii_ltrim(pieces.take(starts[scaled] + 1), "+")
    places[scaled] -= exponents.cast(pa.int64()).to_numpy()
    _require_few_digits(max(integers.magnitude(places), integers.magnitude(lengths)))

    digits = pc.replace_substring(mantissas, ".", "")
    if (pc.max(pc.binary_length(pc.ascii_ltrim(digits, "-0"))).as_py() or 0) <= _WORD_DIGITS:
        values = digits.cast(pa.int64()).to_numpy()
    else:
        values = np.array(list(map(int, digits.to_pylist())), dtype=object)
    most = int(places.max(initial=0))
    return Linear(len(text), (), integers.multiply(values, powers_of_ten(most - places)), 10**most)


def _require_few_digits(count: int) -> None:
    if count > _MOST_DIGITS:
        raise CapacityError("a clear number has too many digits; keep it within 4,000")


def repeated(value: int | float | Decimal, size: int) -> NumericColumn:
    """One number in every row."""
    if isinstance(value, int):
        return column_of(int(value), 1, size, BOOL if isinstance(value, bool) else INT, None)
    number, kind = Decimal(value), DECIMAL
    if isinstance(value, float):
        number, kind = Decimal(float.__repr__(value).removesuffix(".0")), FLOAT
    if not isinstance(exponent := number.as_tuple().exponent, int):
        _refuse_value()
    _require_few_digits(abs(number.adjusted()))
    top, bottom = number.as_integer_ratio()
    scale = 10 ** max(-exponent, 0)
    return column_of(top * (scale // bottom), scale, size, kind, None)


def powers_of_ten(exponents: Integers) -> Integers:
    """The exponents are not negative."""
    exponents = integers.collapsed(exponents)
    if isinstance(exponents, int):
        return int(10**exponents)
    powers = [10**n for n in range(integers.magnitude(exponents) + 1)]
    return integers.narrowed(np.array(powers, dtype=object))[exponents]


def _from_decimals(values: list[Decimal]) -> NumericColumn:
    if not all(map(Decimal.is_finite, values)):
        _refuse_value()
    text = pc.ascii_lower(pa.array(list(map(str, values)), pa.large_string()))
    return NumericColumn(_from_printed(text), DECIMAL)


def _from_objects(values: Array) -> NumericColumn:
    pieces, rows = [], []
    for kind in (type(None), int, float, Decimal):
        found = np.fromiter(map(isinstance, values, itertools.repeat(kind)), bool, len(values))
        if not len(own := values[found]):
            continue
        rows.append(np.flatnonzero(found))
        if kind is int:
            pieces.append(whole(integers.narrowed(own)))
        elif kind is float:
            pieces.append(from_floats(own.astype(np.float64), None))
        elif kind is Decimal:
            pieces.append(_from_decimals(own.tolist()))
        else:
            pieces.append(numeric.nulls(len(own), INT))
    if sum(map(len, rows)) < len(values):
        _refuse_value()
    return scattered(pieces, rows)


def scattered(pieces: Sequence[NumericColumn], rows: Sequence[Indices]) -> NumericColumn:
    """One column from pieces of it. `rows` has the ascending positions of each."""
    if len(pieces) == 1:
        return pieces[0]
    return numeric.concatenate(pieces).select(inverse(np.concatenate(rows)))


def inverse(permutation: Indices) -> Indices:
    places = np.empty_like(permutation)
    places[permutation] = np.arange(len(permutation))
    return places


def plain(vector: Vector) -> NumericColumn:
    """Clear numbers whose arrays hold integers, with 0 in the rows that are NULL."""
    column = numbers(vector)
    if column.terms():
        raise TypeError(
            "this needs the plaintext of an encrypted value; give the secret key, or leave this "
            "out of the query, decrypt its result with .he.decrypt(key) and finish in pandas"
        )
    if column.is_finished:
        return opened(column, None)
    nulls, own = series.or_none(column.nulls), column.values
    tops = own.offset if nulls is None else integers.replaced(own.offset, nulls, 0)
    return column_of(_integral(tops), _integral(own.denominator), own.size, column.type, nulls)


def _integral(values: Integers) -> Integers:
    if isinstance(values, int) or values.dtype == np.int64:
        return values
    return integers.narrowed(values)


def numerators(column: NumericColumn) -> Array:
    return integers.as_array(column.values.offset, len(column))


def paddings(a: Linear, b: Linear) -> tuple[Integers, Integers]:
    """What the rows of each are multiplied by, above and below, to have one denominator."""
    if isinstance(a.denominator, int) and isinstance(b.denominator, int):
        shared = math.gcd(a.denominator, b.denominator)
        return b.denominator // shared, a.denominator // shared
    return b.denominator, a.denominator


def opened(column: NumericColumn, key: _core.SecretKey | None) -> NumericColumn:
    """Decrypted and finished, as a `plain` column. NaN is NULL."""
    with Job("Decrypting") as job:
        rows = decryption.finished(column, key, job)
    nulls, bottoms = column.nulls, rows.bottoms
    if np.any(bottoms == 0):
        unbounded = rows.unbounded()
        if rows.tops[unbounded].any():
            raise CapacityError(
                "a ratio is infinite, and SQL computes only with exact numbers; decrypt the "
                "column with .he.decrypt(key), and finish in pandas"
            )
        nulls, bottoms = series.either(nulls, unbounded), integers.replaced(bottoms, unbounded, 1)
    return plain(column_of(rows.tops, bottoms, len(column), column.type, nulls))


def floats(column: NumericColumn, base: str = "float64") -> Array:
    """The nearest float to each row of a `plain` column."""
    return as_floats(numerators(column), column.values.denominator, base)


def labels(vector: Vector) -> pd.Series:
    """Python's or Arrow's values. Exact numbers become integers, decimals or floats."""
    if not isinstance(vector, NumericColumn):
        is_truth = isinstance(vector.dtype, pd.BooleanDtype)
        return series.of_arrow(series.arrow(vector)) if is_truth else vector
    column = plain(vector)
    family, denominator = column.type.family, column.values.denominator
    places = None
    if family != "float":
        distinct = np.unique(integers.as_array(denominator, 1)).tolist()
        places = decimals.places_of(math.lcm(*distinct))
    if places is None or (places and family != "decimal"):
        return series.of_arrow(pa.array(floats(column), mask=column.nulls))
    scaled = integers.multiply(column.values.offset, integers.quotient(10**places, denominator))
    digits = integers.narrowed(integers.as_array(scaled, len(column)))
    if family == "bool":
        return series.of_arrow(pa.array(digits != 0, mask=column.nulls))
    if family == "int" and digits.dtype == object:
        return series.of_objects(np.where(column.null_mask(), np.array(None), digits))
    kind = NumberType("int64" if family == "int" else "decimal", "arrow")
    with Job("Writing numbers") as job:
        array = convert.from_clear(Clear(digits, kind, column.nulls, places), job)
    return pd.Series(array, dtype=array.dtype, copy=False)
