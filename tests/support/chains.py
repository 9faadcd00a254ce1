"""The numbers that random chains draw, and their exact arithmetic."""

import operator
from decimal import Decimal
from fractions import Fraction

import pandas as pd
from hypothesis import strategies as st


def near_powers(*exponents):
    """Integers at the edges of digits, floats and machine words."""
    return st.builds(
        lambda sign, exponent, step: sign * 2**exponent + step,
        st.sampled_from([1, -1]),
        st.sampled_from(exponents),
        st.integers(-1, 1),
    )


INTEGERS = st.integers(-9, 9) | near_powers(31, 32, 53, 62, 63, 64, 100)
DECIMALS = st.builds(lambda n, places: Decimal(f"{n}e-{places}"), INTEGERS, st.integers(0, 4))
# Eighths are the same as short decimals and in binary.
FLOATS = st.integers(-(10**9), 10**9).map(lambda n: n / 8)
KINDS = [INTEGERS, DECIMALS, FLOATS]
OPERANDS = [*KINDS, near_powers(200, 1500, 2100), st.fractions(-9, 9, max_denominator=50)]
MOMENTS = [lambda x, y: x, lambda x, y: y, operator.mul]


def exact(value):
    return None if pd.isna(value) else Fraction(value)


def combined(operation, left, right):
    pairs = zip(left, right, strict=True)
    return [None if a is None or b is None else operation(a, b) for a, b in pairs]


def series(values):
    return pd.Series(values, dtype=float if float in map(type, values) else object)


def is_factored(hidden):
    return any(store.has_factored for store in hidden.array._column.stores())
