"""The error bound of CKKS, against Fractions: it is always kept, and it is not far too large."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hecache as he
from hecache._base.job import Job
from hecache._column.decryption import decrypt_numerators

pytestmark = pytest.mark.once

SCHEMES = {
    "default": he.CKKS(),
    "least": he.CKKS(prime_bits=(50, 50, 46), scale_bits=40),
    "roomy": he.CKKS(ring_size=16384, prime_bits=(60,) * 5, scale_bits=128),
}


@pytest.fixture(scope="module")
def key():
    return he.CKKS().keygen()


def fractions(values):
    return pd.Series([Fraction(each) for each in values], dtype=object)


def single(number):
    return pd.Series(pd.array([number], dtype="encrypted[float64]"))


def check(key, encrypted, expected):
    """Returns the largest error before the rounding to floats, and its bound."""
    if isinstance(encrypted, he.EncryptedNumber):
        encrypted, expected = single(encrypted), [expected]
    bound = encrypted.he.info()["error_bound"]
    linear = encrypted.array._column.values
    numerators, places = decrypt_numerators(linear, key._key, Job("Decrypting"))
    denominators = np.broadcast_to(np.array(linear.denominator, dtype=object), len(numerators))
    rows = [Fraction(int(n), d << places) for n, d in zip(numerators, denominators, strict=True)]
    worst = max(abs(row - true) for row, true in zip(rows, expected, strict=True))
    assert worst <= bound < math.inf
    assert encrypted.he.decrypt(key).tolist() == [float(row) for row in rows]
    return float(worst), bound


@pytest.mark.parametrize("size", [1e-298, 1e-9, 0.6, 1.0, 3e9, 1e300])
def test_a_column_of_any_size_keeps_twelve_digits(key, size):
    plain = pd.Series(np.random.default_rng(0).uniform(-size, size, 2000))
    worst, bound = check(key, plain.he.encrypt(key.public), fractions(plain))
    assert bound / 8 < worst
    assert bound < 1.1e-12 * size


@pytest.mark.parametrize("values", [[sys.float_info.max, -1.0], [5e-324, -2e-320], [1e200, 1e-200]])
def test_the_ends_of_the_floats(key, values):
    encrypted = pd.Series(values).he.encrypt(key.public)
    check(key, encrypted, fractions(values))
    check(key, encrypted.he.repack(key), fractions(values))
    assert encrypted.he.decrypt(key)[0] == values[0]


def test_a_bound_makes_the_error_smaller(key):
    plain = pd.Series(np.random.default_rng(1).uniform(-1, 1, 500))
    encrypted = plain.he.encrypt(key.public, bound=1)
    assert check(key, encrypted, fractions(plain))[1] < 3e-22
    assert encrypted.he.decrypt(key).equals(plain)


@pytest.mark.parametrize("name", SCHEMES)
@pytest.mark.parametrize("public", [True, False])
def test_sums_of_the_largest_values(name, public):
    key, rng = SCHEMES[name].keygen(), np.random.default_rng(2)
    plain = pd.Series(rng.choice([-1, 1], 9000) * (2.0**31 - rng.random(9000)))
    plain[::3] = rng.random(3000) / 1e9
    exact, encrypted = fractions(plain), plain.he.encrypt(key.public if public else key)
    check(key, encrypted[:300], exact[:300])
    check(key, encrypted.sum(), exact.sum())
    for weights in (rng.integers(2, size=9000), rng.integers(2**31, size=9000), rng.random(9000)):
        check(key, (encrypted * weights).sum(), (exact * fractions(weights.tolist())).sum())
    check(key, encrypted.take([3] * 5000).sum(), exact[3] * 5000)


def test_the_bound_on_sums_is_tight_and_below_that_of_their_rows(key):
    plain = pd.Series(np.random.default_rng(3).random(8000) / 1e6)
    encrypted, labels = plain.he.encrypt(key.public), np.arange(8000) % 20
    sums = encrypted.groupby(labels).sum()
    worst, bound = check(key, sums, fractions(plain).groupby(labels).sum())
    assert bound / 10 < worst
    assert bound < 400 * encrypted.he.info()["error_bound"] / 8


def test_small_rows_keep_their_digits_beside_a_batch_of_large_ones(key):
    batches = [pd.Series([1e-9, 3e-9]), pd.Series([1e15, 2.5]), pd.Series([7, 8])]
    joined = pd.concat([each.he.encrypt(key.public) for each in batches], ignore_index=True)
    exact = fractions(value for each in batches for value in each.tolist())
    check(key, joined, exact)
    check(key, joined.sum(), exact.sum())
    assert check(key, joined[:2], exact[:2])[1] < 1e-21
    assert check(key, joined[:2].sum(), exact[:2].sum())[1] < 1e-20
    assert check(key, joined[4:], exact[4:]) == (0, 0)


def test_repacking_keeps_the_error_that_it_inherits(key):
    # Every row is rounded the same way, so these errors add up rather than cancel.
    plain = pd.Series([1.0] + [2.0**-42.1] * 3999)
    encrypted = plain.he.encrypt(key.public)
    before = encrypted.he.info()["error_bound"]
    repacked = encrypted.he.repack(key).he.repack(key)
    assert before < check(key, repacked, fractions(plain))[1] < 1.01 * before
    worst, bound = check(key, repacked.sum(), fractions(plain).sum())
    assert bound / 4 < worst


@pytest.mark.parametrize(
    ("mean", "bound", "most"), [(1, None, 1e-3), (1, 8, 1e-20), (2e9, None, 1e-3)]
)
def test_variance(key, mean, bound, most):
    plain = pd.Series(np.random.default_rng(4).normal(mean, 1, 500))
    exact = fractions(plain)
    variance = ((exact - exact.sum() / 500) ** 2).sum() / 499
    encrypted = plain.he.encrypt(key.public, variance=True, bound=bound)
    for result in (single(encrypted.var()), single(encrypted.he.repack(key).var()).he.repack(key)):
        stated = result.he.info()["error_bound"]
        assert abs(Fraction(key.decrypt(result)[0]) - variance) <= stated + 2**-53
    assert 0 < single(encrypted.var()).he.info()["error_bound"] < most
    stated = single(encrypted.std()).he.info()["error_bound"]
    assert abs(key.decrypt(encrypted.std()) - math.sqrt(variance)) <= stated + 2**-52


SIZE = 6
reals = st.floats(-1e40, 1e40).filter(lambda x: x == 0 or abs(x) > 1e-40)
columns = st.lists(reals, min_size=SIZE, max_size=SIZE)
wholes = st.lists(st.integers(-(2**40), 2**40), min_size=SIZE, max_size=SIZE)
rows = st.lists(st.integers(0, SIZE - 1), min_size=SIZE, max_size=SIZE)
steps = st.one_of(
    st.tuples(st.sampled_from(["add", "concat"]), columns | wholes),
    st.tuples(st.sampled_from(["times", "plus"]), wholes),
    st.tuples(st.just("divide"), st.integers(1, 1000)),
    st.tuples(st.sampled_from(["take", "group", "repack"]), rows),
)


@given(columns, st.lists(steps, min_size=1, max_size=5), st.booleans())
def test_chains_of_operations(key, start, chain, packed):
    encrypted, exact = pd.Series(start).he.encrypt(key.public, packed=packed), fractions(start)

    def apply(own, other, name, argument):
        if name == "concat":
            return pd.concat([own[::2], other[1::2]], ignore_index=True)
        if name == "take":
            return own.take(argument).reset_index(drop=True)
        if name == "group":
            return own.groupby(np.array(argument)).sum()[argument].reset_index(drop=True)
        if name == "repack":
            return own if own.dtype == object else own.he.repack(key)
        if name == "divide":
            return own / argument
        if name == "add":
            return own + other
        clear = pd.Series(argument, dtype=object)
        return own * clear if name == "times" else own + clear

    for name, argument in chain:
        paired = name in ("add", "concat")
        encrypted = apply(encrypted, paired and pd.Series(argument).he.encrypt(key), name, argument)
        exact = apply(exact, paired and fractions(argument), name, argument)
        check(key, encrypted, exact)
    check(key, encrypted.mean(), exact.sum() / SIZE)
