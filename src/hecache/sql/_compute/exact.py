"""Clear values as exact numbers, and exact numbers as clear values."""

from __future__ import annotations

import decimal
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache import _core
from hecache._base.job import Job
from hecache._column import numeric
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
_NO_ROUNDING = decimal.Context(prec=decimal.MAX_PREC)
# A limit on the work that 1e999999999 could ask for.
_MOST_DIGITS = 4000
# Every decimal of up to 15 digits has a double of its own.
_SHORT = 1e15
_ROOT_BITS = 128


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
    clear = convert.to_clear(pd.arrays.ArrowExtensionArray(array))
    values = clear.values if clear.nulls is None else np.where(clear.nulls, 0, clear.values)
    if pa.types.is_floating(kind):
        return from_floats(values, clear.nulls)
    numerators = integers.narrowed(np.ascontiguousarray(values))
    return column_of(
        integers.multiply(numerators, 10 ** max(-clear.places, 0)),
        10 ** max(clear.places, 0),
        size,
        DECIMAL if pa.types.is_decimal(kind) else INT,
        clear.nulls,
    )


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
    if values.dtype not in (np.float32, np.float64):
        printed = _from_decimals([Decimal(each) for each in values.astype(str).tolist()])
        return replace(printed, type=FLOAT, nulls=nulls)
    # Arrow prints the shortest digits that give a float back, and there are at most 17.
    pattern = r"(?P<whole>-?\d+)\.?(?P<fraction>\d*)e?\+?(?P<power>-?\d*)"
    before, after, power = pc.extract_regex(pa.array(values).cast(pa.string()), pattern).flatten()
    digits = pc.binary_join_element_wise(before, after, "").cast(pa.int64()).to_numpy()
    exponents = pc.utf8_lpad(power, 1, "0").cast(pa.int64()).to_numpy()
    own_places = pc.binary_length(after).to_numpy() - exponents
    most = int(own_places.max(initial=0))
    padded = integers.multiply(digits, powers_of_ten(most - own_places))
    return column_of(padded, 10**most, size, FLOAT, nulls)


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
    places = max(0, -min((int(each.as_tuple().exponent) for each in values), default=0))
    if max(places, max(map(Decimal.adjusted, values), default=0)) > _MOST_DIGITS:
        raise CapacityError("a clear number has too many digits; keep it within 4,000")
    digits = np.array([int(_NO_ROUNDING.scaleb(each, places)) for each in values], dtype=object)
    return column_of(integers.narrowed(digits), 10**places, len(values), DECIMAL, None)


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
    if column.variances is not None:
        return _finished_variances(column)
    nulls, own = series.or_none(column.nulls), column.values
    tops = own.offset if nulls is None else integers.replaced(own.offset, nulls, 0)
    return column_of(_integral(tops), _integral(own.denominator), own.size, column.type, nulls)


def _integral(values: Integers) -> Integers:
    if isinstance(values, int) or values.dtype == np.int64:
        return values
    return integers.narrowed(values)


def numerators(column: NumericColumn) -> Array:
    return integers.as_array(column.values.offset, len(column))


def aligned(a: Linear, b: Linear) -> tuple[Integers, Integers, Integers]:
    """The numerators of clear rows over a common denominator, and that denominator."""
    shared: Integers = 1
    if isinstance(a.denominator, int) and isinstance(b.denominator, int):
        shared = math.gcd(a.denominator, b.denominator)
    for_a = integers.quotient(b.denominator, shared)
    for_b = integers.quotient(a.denominator, shared)
    return (
        integers.multiply(a.offset, for_a),
        integers.multiply(b.offset, for_b),
        integers.multiply(a.denominator, for_a),
    )


def _finished_variances(column: NumericColumn) -> NumericColumn:
    assert column.variances is not None
    assert column.squares is not None
    counts, divisors, roots = column.variances.T
    own = plain(NumericColumn(column.values, column.type, column.nulls))
    is_variance = (counts > 0) & ~own.null_mask()
    if not is_variance.any():
        return own
    rows = np.flatnonzero(is_variance)
    sums = own.values.take(rows)
    excess = sums.scaled(sums.offset, sums.denominator).scaled(-1, counts[rows])
    variances = column.squares.take(rows).plus(excess).scaled(1, divisors[rows])
    results = plain(NumericColumn(variances, column.type))
    if (rooted := np.flatnonzero(roots[rows])).size:
        results = results.assigned(rooted, _square_roots(results.select(rooted)))
    return plain(own.assigned(rows, results))


def _square_roots(column: NumericColumn) -> NumericColumn:
    bottoms = integers.as_array(column.values.denominator, len(column))
    pairs = np.array(
        list(map(_square_root, numerators(column).tolist(), bottoms.tolist())), dtype=object
    )
    return column_of(pairs[:, 0], pairs[:, 1], len(column), column.type, None)


def _square_root(top: int, bottom: int) -> tuple[int, int]:
    """Exactly, or over a power of two, so that many roots have a small common denominator."""
    shared = math.gcd(top, bottom)
    top, bottom = top // shared, bottom // shared
    if (root := math.isqrt(top * bottom)) ** 2 == top * bottom:
        return root, bottom
    places = _ROOT_BITS + max(bottom.bit_length() - top.bit_length(), 0) // 2
    return math.isqrt((top << 2 * places) // bottom), 1 << places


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
