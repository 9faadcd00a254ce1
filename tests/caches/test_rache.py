"""Rache and AStreche: the papers' operation counts, their leaks, and the repairs."""

import os
import random
import statistics
from fractions import Fraction

import pandas as pd
import pytest

import hecache as he
from hecache.caches import AStreche, Rache
from hecache.reproduce._leaks import caches as leaks
from hecache.reproduce._leaks.stored import column_bytes

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore:.* as published:hecache.InsecureSchemeWarning"),
]
both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])
both_caches = pytest.mark.parametrize("kind", [Rache, AStreche])


@pytest.fixture(scope="module")
def ckks_key():
    return he.CKKS().keygen()


def encryptor(key, kind, published, **settings):
    cache = kind(**{"zeros": 0, "refill": False, **settings}, unsafe_as_published=published)
    return he.Encryptor(key.public, cache).fill()


def cost(cached, value):
    """Online additions, multiplications and encryptions."""
    before = cached.stats
    cached.encrypt(value)
    names = ("additions", "multiplications", "encryptions")
    return tuple(getattr(cached.stats, name) - getattr(before, name) for name in names)


@both_forms
@pytest.mark.parametrize(
    ("kind", "settings", "rank"),
    [(Rache, {"pivots": 32}, 32), (AStreche, {"pivots": 6, "copies": 4}, 6 * 4 + 1)],
)
def test_known_values_give_away_the_rest_only_as_published(published, kind, settings, rank):
    limit = min(2 ** settings["pivots"], 2**31)
    steps = leaks.span(kind, published, known=300, hidden=30, width=48, limit=limit, **settings)
    assert steps.iloc[-1].tolist() == ([300, rank, 30] if published else [300, 48, 0])


@both_forms
def test_rache_repeats_paillier_ciphertexts_only_as_published(published):
    seen = leaks.fingerprints(Rache, published, he.Paillier(bits=2048), [37] * 40, pivots=6)
    # There are five coins.
    assert 1 < seen.nunique() <= 2**5 if published else seen.nunique() == 40


@both_forms
def test_astreche_has_one_ciphertext_for_zero_only_as_published(published):
    seen = leaks.fingerprints(AStreche, published, he.BGV(), [0] * 10)
    assert seen.nunique() == (1 if published else 10)


@both_forms
@pytest.mark.parametrize(("radix", "value", "digit_sum"), [(2, 0b1011, 3), (6, -(5 * 36 + 2), 7)])
def test_rache_spends_radix_plus_one_additions_on_half_its_pivots(
    key, published, radix, value, digit_sum
):
    pivots, runs = 12, 200
    with encryptor(key, Rache, published, radix=radix, pivots=pivots, zeros=runs) as cached:
        assert cached.stats.offline_encryptions == pivots + (0 if published else runs)
        costs = [cost(cached, value) for _ in range(runs)]
    heads = [(each[0] - (digit_sum - 1) - (not published)) / (radix + 1) for each in costs]
    assert set(heads) <= set(range(pivots))
    # Eleven fair coins; the margins are six standard errors.
    assert statistics.mean(heads) == pytest.approx(5.5, abs=0.71)
    assert statistics.variance(heads) == pytest.approx(2.75, abs=1.6)
    assert {each[1:] for each in costs} <= {(0, 0), (1, 0)}


@pytest.mark.parametrize(
    ("radix", "value", "as_published", "repaired"),
    [(2, 0, 0, 16), (2, 0b1001, 6, 14), (2, 255, 8, 8), (10, -705, 14, 24)],
)
def test_astreche_spends_a_digit_or_else_two_additions(key, radix, value, as_published, repaired):
    for published, additions in ((True, as_published), (False, repaired)):
        settings = {"radix": radix, "pivots": 8, "copies": 3, "zeros": 1}
        with encryptor(key, AStreche, published, **settings) as cached:
            assert cached.stats.offline_encryptions == 8 * 3 + 1
            assert cost(cached, value)[::2] == (additions, 0)


@both_caches
def test_a_drained_cache_encrypts_its_zero_afresh(key, kind):
    with encryptor(key, kind, False, zeros=1) as cached:
        assert [cost(cached, 9)[2] for _ in range(3)] == [0, 1, 1]
        assert (cached.stats.hits, cached.stats.misses) == (1, 2)


@both_caches
@both_forms
@pytest.mark.parametrize(("radix", "pivots"), [(2, 1), (3, 3), (10, 2)])
def test_every_value_of_a_small_range(key, kind, published, radix, pivots):
    limit = radix**pivots
    values = pd.Series(range(1 - limit, limit))
    with encryptor(key, kind, published, radix=radix, pivots=pivots) as cached:
        assert values.he.encrypt(cached).he.decrypt(key).tolist() == values.tolist()
        with pytest.raises(he.CapacityError, match=f"ends at {limit - 1} "):
            cached.encrypt(limit)


@both_caches
@both_forms
@pytest.mark.parametrize(("radix", "places"), [(2, 0), (2, 8), (10, 2), (3, 20), (10, 15)])
def test_floats_are_rounded_to_the_finest_pivot(ckks_key, kind, published, radix, places):
    generator = random.Random(places)
    values = pd.Series([0.0, 0.5, 1 - 2**-53, -(2.0**31) + 0.25, generator.uniform(-9, 9)])
    settings = {"radix": radix, "fraction_pivots": places}
    if kind is AStreche:
        settings["copies"] = 2
    with encryptor(ckks_key, kind, published, **settings) as cached:
        column = values.he.encrypt(cached)
    bound = column.he.info()["error_bound"]
    assert 0.5 / radix**places <= bound <= 0.5 / radix**places + 1e-9
    for found, value in zip(column.he.decrypt(ckks_key), values, strict=True):
        # The bound is that before the rounding to a float.
        assert abs(Fraction(found) - Fraction(value)) <= bound + abs(value) * 2**-53


@both_caches
def test_a_key_with_no_room_for_the_noise_is_refused(kind):
    key = he.BGV(prime_bits=(42, 41)).keygen()
    assert key.decrypt(key.public.encrypt(5)) == 5
    with pytest.raises(he.CapacityError, match="too little room"):
        he.Encryptor(key.public, kind())


@both_caches
def test_wide_values_and_variances(key, kind):
    values = pd.Series([2**62, -(2**31), 3])
    with encryptor(key, kind, False) as cached:
        column = values.he.encrypt(cached, variance=True)
    assert column.he.decrypt(key).tolist() == values.tolist()
    assert key.decrypt(column.var()) == pytest.approx(values.var())


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"radix": 1}, ValueError),
        ({"radix": 2.0}, TypeError),
        ({"pivots": 0}, ValueError),
        ({"pivots": 55}, ValueError),
        ({"fraction_pivots": 53}, ValueError),
        ({"copies": 0}, ValueError),
        ({"zeros": -1}, ValueError),
        ({"refill": 1}, TypeError),
    ],
)
def test_bad_settings_are_named(settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        AStreche(**settings)


def test_a_table_beyond_memory_is_refused(key):
    with pytest.raises(he.CapacityError, match="copies"):
        he.Encryptor(key.public, AStreche(copies=2**20))


@both_caches
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_keeps_the_pivots_but_not_the_zeros(key, kind, tmp_path):
    # With one pivot and one copy, the zero is all that can tell two ciphertexts apart.
    settings = {"pivots": 1, "zeros": 2} | ({"copies": 1} if kind is AStreche else {})
    with encryptor(key, kind, False, **settings) as cached:
        if (child := os.fork()) == 0:
            try:
                if cached.stats.available == 1:
                    (tmp_path / "child").write_bytes(column_bytes(cached.encrypt(1)))
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert (tmp_path / "child").read_bytes() not in {
            column_bytes(cached.encrypt(1)) for _ in "ab"
        }
        assert cached.stats.hits == 2
