"""Columns as exact numbers, and what the key holder computes with those."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from sqlglot import exp

from hecache._base.job import Job
from hecache._column import decryption
from hecache._column.error_bounds import is_approximate
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._keys.keys import SecretKey
from hecache._numbers import integers, number_type
from hecache._numbers.decimals import places_of
from hecache._numbers.integers import Integers
from hecache.errors import CapacityError
from hecache.sql._linear import exact
from hecache.sql._old_parse import Node

# None is NULL.
Numbers = list[Fraction | None]
Truths = list[bool | None]

COMPARE: dict[type[Node], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
_MAX_ROUNDING = 1000


def _rounded(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as in SQL."""
    unit = Fraction(10) ** -max(-_MAX_ROUNDING, min(int(places), _MAX_ROUNDING))
    return math.floor(abs(value) / unit + Fraction(1, 2)) * (unit if value > 0 else -unit)


# With the fewest and the most arguments. Any NULL among them gives NULL.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, float]] = {
    "ABS": (abs, 1, 1),
    "ROUND": (_rounded, 1, 2),
    "FLOOR": (math.floor, 1, 1),
    "CEIL": (math.ceil, 1, 1),
    "CEILING": (math.ceil, 1, 1),
    "GREATEST": (max, 2, math.inf),
    "LEAST": (min, 2, math.inf),
    "MAX": (max, 2, math.inf),
    "MIN": (min, 2, math.inf),
}


def apply(function: Callable[..., Any], *operands: Sequence[Any]) -> list[Any]:
    return [
        None if any(each is None for each in row) else function(*row)
        for row in zip(*operands, strict=True)
    ]


def connect(decisive: bool, operands: Sequence[Truths]) -> Truths:
    """OR if True is decisive, and otherwise AND, in SQL's three values."""
    return [
        decisive if decisive in row else None if None in row else not decisive
        for row in zip(*operands, strict=True)
    ]


def packed(values: Sequence[int]) -> Integers:
    return integers.collapsed(integers.narrowed(np.array(values, dtype=object))) if values else 1


def as_linear(values: Sequence[Fraction]) -> Linear:
    """Decimals are put on one scale, so that they come back as decimals."""
    denominators = [each.denominator for each in values]
    if (places := places_of(math.lcm(*set(denominators)))) is not None:
        scale = 10**places
        numerators = [each.numerator * (scale // each.denominator) for each in values]
        return Linear(len(values), (), packed(numerators), scale)
    return Linear(len(values), (), packed([v.numerator for v in values]), packed(denominators))


def as_column(values: Sequence[Any]) -> NumericColumn:
    """Clear numbers, from the database or from `as_numbers`."""
    codes: dict[Any, int] = {None: 0}
    rows = np.array([codes.setdefault(each, len(codes)) for each in values], dtype=np.int64)
    distinct = [each if isinstance(each, Fraction) else exact(each or 0) for each in codes]
    own = as_linear(distinct).take(rows)
    kind = number_type.INT if integers.equals(own.denominator, 1) else number_type.FLOAT
    return NumericColumn(own, kind, rows == 0 if (rows == 0).any() else None)


def _ratios(own: Linear, key: SecretKey | None) -> list[Fraction]:
    pair = own.offset, own.denominator
    if own.terms:
        assert key is not None
        with Job("Decrypting") as job:
            pair = decryption.decrypt_ratios(own, key._key, job)
    tops, bottoms = (integers.as_array(each, own.size).tolist() for each in pair)
    return [Fraction(int(n), int(d)) for n, d in zip(tops, bottoms, strict=True)]


def as_numbers(column: NumericColumn, key: SecretKey | None) -> Numbers:
    """An irrational standard deviation has 128 binary places."""
    if key is not None:
        decryption.require_key(column, key._key, "the column")
    if any(map(is_approximate, column.linears())):
        raise CapacityError(
            "floats under CKKS are approximate, so they cannot be compared or rounded exactly; "
            "finish the query in pandas, or encrypt them with decimals="
        )
    values = _ratios(column.values, key)
    if column.variances is not None and column.squares is not None:
        values = decryption.finished_variances(
            column, values, _ratios(column.squares, key), exact=False
        )
    return [None if null else each for each, null in zip(values, column.null_mask(), strict=True)]
