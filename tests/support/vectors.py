"""Vectors of the SQL client, made from Python's values and read back as them."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import integers
from hecache._numbers.number_type import FLOAT
from hecache.sql._compute import vectors


def arrow(values, kind=None):
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, kind)
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def objects(values):
    return pd.Series(values, dtype=object)


def ratios(values):
    """With a denominator for each row, and with a number under each NULL that must not show."""
    filled = [Fraction(77, 3) if each is None else Fraction(each) for each in values]
    tops, bottoms = (
        integers.narrowed(np.array([getattr(each, part) for each in filled], dtype=object))
        for part in ("numerator", "denominator")
    )
    nulls = np.array([each is None for each in values], dtype=bool)
    return NumericColumn(Linear(len(values), (), tops, bottoms), FLOAT, nulls)


def encrypted(values, key, **options):
    return objects(values).he.encrypt(key, **options).array._column


def exactly(value):
    """A number as a Fraction. A float stands for its shortest decimal."""
    if isinstance(value, float):
        return Fraction(repr(value))
    return Fraction(value) if isinstance(value, int | Decimal) else value


def read(vector, key=None):
    """Numbers and truths as Fractions, and NULL as None."""
    vector = vectors.opened(vector, key)
    if isinstance(vector, pd.Series):
        return [None if each is pd.NA else exactly(each) for each in vector.tolist()]
    own = vector.values
    tops, bottoms = (integers.as_array(each, own.size) for each in (own.offset, own.denominator))
    rows = zip(tops, bottoms, vector.null_mask(), strict=True)
    return [None if null else Fraction(int(n), int(d)) for n, d, null in rows]


def with_nulls(rng, values, share=0.2):
    return [None if rng.random() < share else each for each in values]


def cents(rng, size, largest=500):
    """Decimals of two places, and some NULLs."""
    values = [Decimal(rng.randint(-largest, largest)).scaleb(-2) for _ in range(size)]
    return with_nulls(rng, values)


def random_numbers(rng, size):
    """A vector in one of the forms that numbers take, and its exact values."""

    def drawn(draw):
        return with_nulls(rng, [draw() for _ in range(size)], rng.choice([0, 0.2]))

    def small():
        return rng.randint(-4, 4)

    def huge():
        return rng.choice([-1, 1]) * (rng.choice([2**62, 2**63, 2**64, 10**45]) + small())

    def real():
        return rng.choice([small() / 10, rng.random(), rng.uniform(-1, 1) * 10.0 ** (6 * small())])

    def decimal():
        return Decimal(rng.randint(-400, 400)).scaleb(-2)

    def mixed():
        return rng.choice([small, huge, real, decimal])()

    draw, make = rng.choice(
        [
            (small, lambda v: arrow(v, pa.int8())),
            (lambda: rng.choice([-(2**63), 2**63 - 1, 1]), lambda v: arrow(v, pa.int64())),
            (lambda: 2**64 - 5 + small(), lambda v: arrow(v, pa.uint64())),
            (decimal, lambda v: arrow(v, pa.decimal128(15, 2))),
            (lambda: Decimal(huge()), lambda v: arrow(v, pa.decimal256(60, 3))),
            (lambda: small() / 4, lambda v: arrow(v, pa.float64())),
            (real, lambda v: arrow(v, pa.float64())),
            (lambda: small() > 0, lambda v: pd.Series(v, dtype="boolean")),
            (small, objects),
            (mixed, objects),
            (lambda: Fraction(small(), rng.randint(1, 6)), ratios),
            (lambda: Fraction(huge(), abs(huge())), ratios),
            (None, None),
        ]
    )
    if draw is None:
        value = rng.choice([None, 0, small(), mixed()])
        return vectors.constant(value, size), [exactly(value)] * size
    values = drawn(draw)
    return make(values), list(map(exactly, values))
