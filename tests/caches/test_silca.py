"""Silca and SilcaZ: their operation counts, their flaws as published, and their buffers."""

import functools
import math
import pickle
import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pandas as pd
import pytest

import hecache as he
from hecache.caches import Silca, SilcaZ
from hecache.reproduce._leaks import caches as leaks
from tests.support.optional import require_openfhe
from tests.support.processes import run_python

pytestmark = pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
both_kinds = pytest.mark.parametrize("kind", [Silca, SilcaZ])
both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])


@functools.cache
def key_of(scheme):
    if isinstance(scheme, he.openfhe.BGV | he.openfhe.CKKS):
        require_openfhe()
    return scheme.keygen()


def start(kind, published=False, scheme=None, refill=False, **settings):
    cache = kind(refill=refill, unsafe_as_published=published, **settings)
    key = key_of(scheme or cache.scheme())
    return key, he.Encryptor(key.public, cache)


@pytest.mark.parametrize(
    ("kind", "settings", "buffers"),
    [(Silca, {"range": 1023}, 9), (Silca, {"range": 1024}, 10), (SilcaZ, {}, 52)],
)
@both_forms
def test_counts_match_the_paper(kind, settings, buffers, published):
    """L * floor(log N) encryptions offline, and then one mask and one operation for a value."""
    _, encryptor = start(kind, published, buffer_length=3, **settings)
    assert encryptor.fill().stats.offline_encryptions == encryptor.stats.available == 3 * buffers
    for value in (0, -1000, 7):
        encryptor.encrypt(value)
    stats = encryptor.stats
    assert (stats.hits, stats.encryptions, stats.available) == (3, 0, 3 * buffers - 3)
    assert (stats.multiplications, stats.additions) == ((3, 0) if published else (0, 3))


@both_kinds
@both_forms
def test_only_the_published_form_shows_which_values_are_zero(kind, published):
    values = [0, 5, 0, -1, 10**7]
    assert leaks.blanks(kind, published, values) == [published and each == 0 for each in values]


@both_forms
def test_only_the_published_error_grows_with_the_multiplier(published):
    errors = leaks.silca_errors(published, [2**30 + k / 7 for k in range(1, 7)])
    assert (errors["error"] <= errors["bound"]).all()
    assert (errors["error"].max() > 1e-4) == published


@pytest.mark.parametrize(("published", "reuse"), [(True, True), (True, False), (False, False)])
def test_only_a_reused_mask_gives_the_values_away(published, reuse):
    assert leaks.mask_ratios(published, 12, reuse=reuse) == (12 if reuse else 0)


def test_a_refill_by_linear_combination_would_give_the_values_away():
    sizes = {"known": 40, "hidden": 10, "width": 12, "limit": 10**7}
    # One dimension for each mask, and one for the value.
    assert leaks.linear_refill(masks=4, **sizes).iloc[-1].tolist() == [40, 5, 10]
    assert leaks.span(SilcaZ, False, **sizes).iloc[-1].tolist() == [40, 12, 0]


@pytest.mark.parametrize("scheme", [he.CKKS(), he.openfhe.CKKS(depth=2)], ids=["own", "openfhe"])
@pytest.mark.parametrize("limit", [2, 10**7, 2**31])
@both_forms
def test_reals_keep_within_their_bound(scheme, limit, published):
    key, encryptor = start(Silca, published, scheme, range=limit)
    draw = random.Random(limit)
    values = pd.Series([2.0**31, -(2.0**31), 1e-9, *(draw.uniform(-1e4, 1e4) for _ in range(3))])
    column = values.he.encrypt(encryptor)
    assert (column.he.decrypt(key) - values).abs().max() <= column.he.info()["error_bound"] < 0.01
    for mixed in (column + values.he.encrypt(key), values.he.encrypt(key) + column):
        assert key.decrypt(mixed.sum()) == pytest.approx(2 * math.fsum(values), abs=0.1)


def test_repaired_silca_is_as_precise_as_fresh_encryption():
    key, encryptor = start(Silca)
    values = pd.Series([1.0, 1e-3, math.pi])
    cached, fresh = (values.he.encrypt(each, packed=False) for each in (encryptor, key.public))
    assert cached.he.info()["error_bound"] < 1.1 * fresh.he.info()["error_bound"]
    assert (cached.he.decrypt(key) - values).abs().max() <= cached.he.info()["error_bound"]


@pytest.mark.parametrize("modulus", [2**32 + 15, 2**53 - 111, 2**60 - 93])
@both_forms
def test_silcaz_is_exact_at_any_prime(modulus, published):
    scheme = he.BGV(ring_size=8192, prime_bits=(50, 50, 50), plaintext_modulus=modulus)
    key, encryptor = start(SilcaZ, published, scheme)
    draw = random.Random(modulus)
    values = pd.Series([2**31, -(2**31), *(draw.randrange(-(2**31), 2**31) for _ in range(20))])
    column = values.he.encrypt(encryptor)
    assert pickle.loads(pickle.dumps(column)).he.decrypt(key).equals(values)
    assert key.decrypt((column * (2**40 + 1)).sum()) == int(values.sum()) * (2**40 + 1)


@both_kinds
@both_forms
def test_stored_bounds_show_neither_the_value_nor_the_mask(kind, published):
    _, encryptor = start(kind, published)
    seen = set()
    for value in (1, 1, 1, -9, 10**7, 2**31 - 1):
        data = pickle.dumps(encryptor.encrypt(value))
        # A block of one value in one unshifted part, whose three bounds follow.
        at = data.index(struct.pack("<QIHH", 1, 1, 1, 0)) + 16
        seen.add((len(data), *struct.unpack_from("<3d", data, at)))
    ((_, value_bound, noise, _),) = seen
    assert value_bound >= 2**31
    assert noise > 0


@pytest.mark.parametrize("modulus", [2**62, 2**32 + 1])
def test_silcaz_needs_a_prime(modulus):
    with pytest.raises(ValueError, match=r"prime plaintext modulus.*scheme"):
        start(SilcaZ, scheme=he.BGV(plaintext_modulus=modulus))


def test_only_published_silca_needs_depth_on_openfhe():
    key, encryptor = start(Silca, scheme=he.openfhe.CKKS())
    assert key.decrypt(encryptor.encrypt(-19.99)) == pytest.approx(-19.99, abs=1e-5)
    with pytest.raises(he.CapacityError, match="depth=2"):
        start(Silca, True, he.openfhe.CKKS())


@pytest.mark.parametrize(("values", "speedup"), [(200_000, 100), (341, 2.5), (10**6, 30)])
def test_the_sizing_rule_gives_the_least_length_that_lasts(values, speedup):
    def lasts(length):
        return values >= (values - length * 23) * Fraction(speedup)

    length = Silca.buffer_length_for(values, speedup=speedup, range=10**7)
    assert lasts(length)
    assert not lasts(length - 1)


def test_bad_settings_are_refused():
    for settings in ({"range": 1}, {"range": 2**31 + 1}, {"buffer_length": 0}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            Silca(**settings)
    with pytest.raises(ValueError, match="speedup"):
        Silca.buffer_length_for(10, speedup=0.5)
    with pytest.raises(he.CapacityError, match="lower buffer_length"):
        start(Silca, buffer_length=2**32)


def test_threads_never_share_a_mask_and_empty_buffers_encrypt_afresh():
    key, encryptor = start(Silca, range=4, buffer_length=4)
    with ThreadPoolExecutor(4) as threads:
        numbers = list(threads.map(encryptor.fill().encrypt, [3] * 80))
    assert len({pickle.dumps(number) for number in numbers}) == 80
    assert {key.decrypt(number) for number in numbers} == {3}
    stats = encryptor.stats
    assert (stats.hits, stats.misses, stats.encryptions, stats.available) == (8, 72, 72, 0)


def test_buffers_refill_in_the_background():
    _, encryptor = start(Silca, refill=True, range=16, buffer_length=2)
    with encryptor:
        assert encryptor.fill().stats.available == 8
        for _ in range(10):
            encryptor.encrypt(1)
        deadline = time.monotonic() + 60
        while encryptor.stats.available < 8:
            assert time.monotonic() < deadline
            time.sleep(0.002)
        assert encryptor.stats.offline_encryptions == 8 + encryptor.stats.hits


def test_a_forked_child_starts_empty_and_exit_is_clean():
    run_python("""
        import os
        import hecache as he

        key = he.CKKS().keygen()
        idle = he.Encryptor(key.public, he.caches.Silca(range=16, refill=False)).fill()
        busy = he.Encryptor(key.public, he.caches.Silca(buffer_length=64))
        if os.fork() == 0:
            right = idle.stats.available == 0 and key.decrypt(busy.encrypt(-3)) == -3
            os._exit(0 if right else 1)
        assert os.wait()[1] == 0
        assert idle.stats.available == 32
    """)
