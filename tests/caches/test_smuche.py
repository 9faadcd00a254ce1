"""Smuche: its bounds, its operation counts, and the leak of its published randomiser."""

import functools
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.reproduce._leaks import caches as leaks
from hecache.reproduce._leaks.stored import Ring
from tests.support.optional import require_openfhe

BGV = he.BGV(ring_size=8192, prime_bits=(50, 50, 50))
CKKS = he.caches.Smuche().scheme()

both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])
both_bases = pytest.mark.parametrize("scheme", [BGV, CKKS], ids=["bgv", "ckks"])


@functools.cache
def key_of(scheme):
    return scheme.keygen()


def smuche(published=False, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        settings = {"zeros": 4, "refill": False, **settings}
        return he.caches.Smuche(**settings, unsafe_as_published=published)


@both_bases
@both_forms
@pytest.mark.parametrize("secret", [False, True])
def test_integers_and_decimals_are_exact(scheme, published, secret):
    key = key_of(scheme)
    values = [0, 1, -1, 10**7, -(10**7), 2**31 - 1, -(2**31), 2**31, -(3**50)]
    with he.Encryptor(key if secret else key.public, smuche(published)) as encryptor:
        numbers = list(encryptor.stream(values))
        prices = pd.Series([19.99, -9_999_999.99, 0.0]).he.encrypt(encryptor, decimals=2)
    assert [key.decrypt(pickle.loads(pickle.dumps(each))) for each in numbers] == values
    assert key.decrypt(sum(numbers)) == sum(values)
    assert key.decrypt((1000 * prices).sum()) == -9_999_980_000


@both_forms
@pytest.mark.parametrize(
    ("radix", "precision"), [(10, 6), (10, 0), (10, 9), (2, 7), (2, 23), (2, 31), (3, 14)]
)
def test_floats_are_within_a_bound_of_a_few_steps(published, radix, precision):
    cache = smuche(published, radix=radix, precision=precision)
    key, step = key_of(cache.scheme()), Fraction(1, radix**precision)
    edges = [0.0, 1.02, -19.99, 2.0**31, -(2.0**31) + 1 / 3, float(step / 2), 5e-324]
    values = [*edges, *np.random.default_rng(0).uniform(-1e7, 1e7, 8)]
    encrypted = pd.Series(values).he.encrypt(he.Encryptor(key.public, cache))
    bound = encrypted.he.info().error_bound
    found = encrypted.he.decrypt(key)
    worst = max(abs(Fraction(a) - Fraction(b)) for a, b in zip(found, values, strict=True))
    assert step / 4 < worst <= bound < 4 * step + 2**-21  # a float near 2^31 has 22 binary places


def test_rounding_of_one_sign_stays_within_the_bound_of_a_sum():
    key = key_of(CKKS)
    total = pd.Series([1.49] * 20).he.encrypt(he.Encryptor(key, smuche(precision=0)))
    total = pd.Series([total.sum()], dtype=total.dtype)
    assert 9.7 < 29.8 - total.he.decrypt(key)[0] <= total.he.info().error_bound < 10.1


@both_bases
@both_forms
def test_stored_bounds_do_not_depend_on_the_value(scheme, published):
    encryptor = he.Encryptor(key_of(scheme).public, smuche(published))
    options = {"bound": 10**7, "decimals": 2 if scheme == BGV else None}
    numbers = encryptor.stream([0.0, 1.0, 0.5, -0.07, 9_999_999.99], **options)
    assert len(set(map(Ring(key_of(scheme).public).clear_part, numbers))) == 1


@both_forms
@pytest.mark.parametrize(("scheme", "pivots"), [(BGV, 1), (CKKS, 7)], ids=["bgv", "ckks"])
def test_one_product_and_one_addition_whatever_the_value(scheme, pivots, published):
    values = [0, 1, -(10**7), 19.99]
    with he.Encryptor(key_of(scheme).public, smuche(published)).fill() as encryptor:
        assert encryptor.stats.offline_encryptions == pivots + (0 if published else 4)
        list(encryptor.stream(values))
        stats = encryptor.stats
        assert (stats.multiplications, stats.additions, stats.encryptions) == (4, 4, 0)
        encryptor.encrypt(5)
        assert encryptor.stats.encryptions == (0 if published else 1)


@both_bases
@both_forms
def test_only_the_published_form_gives_its_values_away(scheme, published):
    assert leaks.smuche_prices(published, scheme, 20) == (20 if published else 0)


def test_the_coarsest_pivot_is_chosen():
    """Two results are in the ratio of their values only if they came from one pivot."""
    left, q = leaks.without_the_randomiser(True, CKKS, [1.0, 3.0, 1.1, 3.3, 1.01])
    one, three, tenths, more_tenths, hundredths = left
    assert three == 3 * one % q
    assert more_tenths == 3 * tenths % q
    assert 10 * tenths % q != 11 * one % q
    assert 110 * hundredths % q != 101 * tenths % q


@pytest.mark.parametrize(
    ("scheme", "precision"), [(he.BGV(), 6), (he.CKKS(), 6), (he.CKKS(), 4), (CKKS, 8)]
)
def test_a_key_with_too_little_room_is_refused(scheme, precision):
    with pytest.raises(he.CapacityError, match=r"too little room.*\.scheme\(\)"):
        he.Encryptor(key_of(scheme).public, smuche(precision=precision))


@pytest.mark.parametrize("name", ["BGV", "CKKS"])
def test_the_openfhe_backend_is_refused_by_name(name):
    require_openfhe()
    with pytest.raises(ValueError, match=f"Smuche runs on CKKS, BGV, not on OpenFHE {name}"):
        he.Encryptor(getattr(he.openfhe, name)().keygen(), smuche())


@pytest.mark.parametrize(
    "settings", [{"radix": 1}, {"precision": -1}, {"precision": 10}, {"zeros": -1}]
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        he.caches.Smuche(**settings)
