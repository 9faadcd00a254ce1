"""Regressions and correlations against Fractions, to the last digit."""

import decimal
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest


def root(value):
    with decimal.localcontext() as context:
        context.prec = 80
        return float((decimal.Decimal(value.numerator) / value.denominator).sqrt())


def exact_fit(table, y, x):
    """By Gram-Schmidt on the rows themselves, with no normal equations."""
    rows = table[[*x, y]].dropna().astype(object).map(Fraction).to_numpy()
    columns, count = np.c_[[Fraction(1)] * len(rows), rows].T.copy(), len(x) + 1
    mixes = np.eye(count + 1, dtype=int).astype(object)
    for k in range(count):
        for later in range(k + 1, count + 1):
            share = columns[later] @ columns[k] / (columns[k] @ columns[k])
            columns[later] -= share * columns[k]
            mixes[later] -= share * mixes[k]
    noise = columns[-1] @ columns[-1] / (len(rows) - count)
    inverse = sum(mixes[k, :count] ** 2 / (columns[k] @ columns[k]) for k in range(count))
    return list(-mixes[-1, :count]), [root(noise * each) for each in inverse]


def polynomial():
    x = np.arange(100, 130).astype(object)
    table = pd.DataFrame({f"x{k}": x**k for k in range(1, 11)})
    return table.assign(y=table.sum(axis=1) + np.random.default_rng(1).integers(-99, 99, 30))


def collinear():
    """Like Longley's data: large trends that differ by little."""
    rng, year = np.random.default_rng(2), np.arange(1947, 1963)
    columns = {name: year * 10**k + rng.integers(0, 4, 16) for k, name in enumerate("abcy", 4)}
    return pd.DataFrame({"year": year, **columns})


@pytest.mark.parametrize("design", [polynomial, collinear])
def test_an_ill_conditioned_design_is_right_to_the_last_digit(key, design):
    plain = design()
    x = list(plain.columns[:-1])
    coefficients, errors = exact_fit(plain, "y", x)
    t = plain.he.encrypt(key, columns=[*x[1:3], "y"], products=True)
    fit = pickle.loads(pickle.dumps(t.he.regress("y", x)))
    assert key.decrypt(fit.coef, exact=True).tolist() == coefficients
    expected = pd.DataFrame({"coef": map(float, coefficients), "std_err": errors}, ["const", *x])
    pd.testing.assert_frame_equal(key.decrypt(fit), expected, check_exact=True)

    floats = plain.to_numpy(float)
    rough = np.linalg.lstsq(np.c_[np.ones(len(plain)), floats[:, :-1]], floats[:, -1], rcond=None)
    assert not np.allclose(rough[0], expected.coef, rtol=1e-8, atol=0)


def test_nulls_and_clear_floats_on_every_scheme(exact_key, encrypting_key):
    rng = np.random.default_rng(3)
    plain = pd.DataFrame({"x": rng.integers(-99, 99, 9) / 8, "y": rng.integers(0, 2**40, 9)})
    plain["w"] = rng.normal(size=9)
    plain.loc[2, "x"] = plain.loc[5, "w"] = np.nan
    t = plain.he.encrypt(encrypting_key, columns=["x", "y"], products=True)
    coefficients, errors = exact_fit(plain, "y", ["x", "w"])
    fit = exact_key.decrypt(t.he.regress("y", ["x", "w"]))
    assert (fit.coef.tolist(), fit.std_err.tolist()) == (list(map(float, coefficients)), errors)


def test_a_correlation_of_large_values_that_differ_by_little(key):
    plain = pd.DataFrame({"a": [1, 2, 4, 9], "b": [7, 1, 3, 2]})
    t = (plain + 2**60).he.encrypt(key, products=True)
    a, b = (
        np.array([Fraction(x) - Fraction(sum(c), 4) for x in c]) for c in plain.T.values.tolist()
    )
    assert key.decrypt(t.a.cov(t.b), exact=True) == a @ b / 3
    assert key.decrypt(t.a.corr(t.b)) == -root((a @ b) ** 2 / (a @ a) / (b @ b))


@pytest.fixture(scope="module")
def table(key):
    plain = pd.DataFrame({"a": [1, 2, 4, 8, 3], "b": [5, 3, 9, 1, 1], "c": [2, 7, 1, 8, 2]})
    plain = plain.assign(y=[3, 1, 4, 1, 5], d=2 * plain.a - plain.c, one=7, zero=0, text="x")
    return plain.he.encrypt(key, columns=["a", "d", "y"], products=True)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["a", "b", "c", "d"], "'d' is a linear combination of 'a', 'c' in"),
        (["a", "one"], "'one' is a linear combination of 'const' in"),
        ("zero", "'zero' is zero"),
    ],
)
def test_a_singular_design_names_its_columns(table, key, x, message):
    with pytest.raises(ValueError, match=message):
        key.decrypt(table.he.regress("y", x))


def test_too_few_rows(table, key):
    fit = key.decrypt(table[:2].he.regress("y", "a"))
    assert fit.coef.tolist() == [5, -2]
    assert fit.std_err.isna().all()
    with pytest.raises(ValueError, match="no single solution"):
        key.decrypt(table[:0].he.regress("y", "a"))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ("e", KeyError, "no column 'e'"),
        (["a", "y"], ValueError, "'y' comes twice"),
        ("text", TypeError, "column 'text'"),
    ],
)
def test_bad_columns(table, x, error, message):
    with pytest.raises(error, match=message):
        table.he.regress("y", x)


def test_too_many_columns(table):
    wide = pd.concat([table, pd.DataFrame(np.ones((5, 64)))], axis=1)
    with pytest.raises(ValueError, match="at most 63 columns"):
        wide.he.regress("y", range(64))
