"""Row-by-row arithmetic, against plain pandas and exact numbers."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.twins import assert_same, each_line, encrypted_table


@each_line("""
    t.x + t.n
    t.x - t.m
    -t.x
    t.x + t.n.iloc[::-1]
    t.x.iloc[:5] - t.n.iloc[3:]
    t.x.add(t.n.iloc[3:], fill_value=0)
    t.w.add(t.x.iloc[3:], fill_value=0)
    t.x.mul(t.w.iloc[3:], fill_value=1)
    t.x.diff()
    t.x - t.x.mean()
    t.w - t.x.mean()
    sum([t.x, t.n])
    t[["x", "n"]] + t[["x"]].iloc[3:]
    t[["x", "n"]].add(t[["x"]].iloc[3:], fill_value=0)
    t[["x", "n"]] * [2, 3]
    t[["x", "n"]] * np.ones((8, 2))
    t[["x", "n"]].mul(t.w, axis=0)
    t[["w", "h"]].mul(t.x, axis=0)
    t[["x", "n"]] - t[["x", "n"]].mean()
    np.add(t.x, t.w)
    np.multiply(t.w, t.x)
    t.eval("x * w + n")
    t.x.map(lambda value: value * 2)
    t.x * np.nan
    t.n * (t.h > 1)
""")
def test_arithmetic(key, line):
    assert_same(line, key)


@pytest.mark.parametrize("form", ["t.n + {}", "{} - t.n", "t.n * {}", "{} * t.n", "t.n / {}"])
@each_line("""
    3
    -0.25
    np.int8(3)
    np.float64(2)
    t.w
    t.w.iloc[:3]
    t.w.to_numpy()
    t.w.tolist()
    pd.Index(t.w)
    t.w.astype("Float64").shift()
    t.h.astype("Int64").shift()
    t.w.astype("float64[pyarrow]").shift()
    t.h.astype("int64[pyarrow]").shift()
""")
def test_clear_operands_on_either_side(key, form, line):
    assert_same(form.format(line), key)


CENTS = [Decimal("0.07"), Decimal("-1.25")]


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.decimal128(5, 2))])
def test_decimal_scales_are_exact(key, dtype):
    clear = pd.Series(CENTS, dtype=dtype)
    hidden = clear.he.encrypt(key)
    for product in (hidden * clear, clear * hidden):
        assert list(map(str, key.decrypt(product))) == ["0.0049", "1.5625"]
    assert list(map(str, key.decrypt(Decimal("0.001") - hidden))) == ["-0.069", "1.251"]
    assert key.decrypt(hidden / 3, exact=True).tolist() == [Fraction(7, 300), Fraction(-5, 12)]


def test_how_clear_floats_are_read(key):
    def product(factor):
        return key.decrypt((pd.Series([100]).he.encrypt(key) * factor).sum(), exact=True)

    assert product(0.93) == product(round(1 - 0.07, 2)) == 93
    assert product(1 - 0.07) == 100 * Fraction(1 - 0.07) != 93


@pytest.mark.parametrize(
    ("operation", "error", "message"),
    [
        (lambda t: t.x * t.n, TypeError, "leave one of them clear"),
        (lambda t: (1 / t.x).sum(), TypeError, "finished only on decryption"),
        (lambda t: t.n / (t.h - 1), ZeroDivisionError, "position 0"),
        (lambda t: t.x * np.inf, ValueError, "infinite"),
        (lambda t: t.x * "a", TypeError, "expected a number"),
        (lambda t: t.x + t.day, TypeError, "convert it first"),
        (lambda t: t.x.array + np.ones(3), ValueError, "Lengths must match"),
    ],
)
def test_bad_operands(key, operation, error, message):
    with pytest.raises(error, match=message):
        operation(encrypted_table(key))
