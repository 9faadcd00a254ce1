"""FAHE1 and FAHE2, against Python integers and the stored form that docs/formats/fahe.md gives."""

import math
import pickle
import struct
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given, settings
from hypothesis import strategies as st

import hecache as he
from hecache import _core, _unpickle
from hecache._column import serial
from hecache.reproduce._leaks import fahe as leaks
from hecache.reproduce._leaks.stored import (
    FaheKey,
    column_bytes,
    fahe_parameters_at,
    fahe_parts,
    key_bytes,
)
from tests.support import paths

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore:FAHE. is experimental")]

FROZEN = paths.FROZEN / "v1" / "fahe"
SCHEMES = pytest.mark.parametrize("scheme", [he.FAHE1, he.FAHE2])

# The pairs and sums of Figures 22 and 23 in Gladston et al., DOI 10.4018/IJBDCN.341589.
FIGURES = {
    he.FAHE1: [
        (3715638163, 2643563059, 6359201222),
        (4200402871, 3868403856, 8068806727),
        (2934094909, 2465450754, 5399545663),
        (3084162231, 2224994688, 5309156919),
        (2860651306, 3860279363, 6720930669),
        (3901668190, 2996035533, 6897703723),
        (3199470151, 2276898545, 5476368696),
        (4109223095, 2692350669, 6801573764),
        (3218401790, 3864583167, 7082984957),
        (3488264704, 3296966355, 6785231059),
    ],
    he.FAHE2: [
        (3185285922, 2172423895, 5357709817),
        (2199897100, 2262401858, 4462298958),
        (2525800712, 3438490420, 5964291132),
        (3873630501, 2857440887, 6731071388),
        (2217798555, 4191946444, 6409744999),
        (3196944837, 3728889578, 6925834415),
        (4036616333, 2320082030, 6356698363),
        (2945166868, 2386974527, 5332141395),
        (2982660908, 2626029812, 5608690720),
        (3739089952, 3841931338, 7581021290),
    ],
}


@pytest.fixture(scope="module", params=[he.FAHE1, he.FAHE2])
def key(request):
    return request.param().keygen()


def altered(data, at, replacement):
    """With a right checksum."""
    data = data[:at] + replacement + data[at + len(replacement) : -16]
    return data + AESGCM(bytes(32)).encrypt(bytes(12), b"", data)


@SCHEMES
@pytest.mark.parametrize("published", [False, True])
def test_the_papers_sums(scheme, published):
    key = scheme(unsafe_as_published=published).keygen()
    for a, b, total in FIGURES[scheme]:
        assert key.decrypt(key.encrypt(a) + key.encrypt(b)) == total
        assert key.decrypt(pd.Series([a, b]).he.encrypt(key).sum()) == total


@SCHEMES
def test_warnings(scheme):
    with pytest.warns(he.InsecureSchemeWarning, match="experimental") as default:
        scheme()
    with pytest.warns(he.InsecureSchemeWarning, match="experimental.*gamma.*lattice") as published:
        scheme(unsafe_as_published=True)
    assert "gamma" not in str(default[0].message)
    assert [each.filename for each in (*default, *published)] == [__file__] * 2


@pytest.mark.parametrize(
    ("scheme", "lambda_", "bits", "alpha"),
    [(he.FAHE1, 128, 32, 6), (he.FAHE1, 256, 64, 33), (he.FAHE2, 128, 64, 29)],
)
def test_gamma(scheme, lambda_, bits, alpha):
    rho = lambda_ if scheme is he.FAHE1 else lambda_ + alpha + bits
    gamma = math.ceil(rho / math.log2(rho) * (lambda_ + 2 * alpha + bits - rho) ** 2)
    options = {"lambda_": lambda_, "message_bits": bits, "alpha": alpha}
    assert scheme(**options, unsafe_as_published=True).gamma == gamma
    assert scheme(**options).gamma == 3 * gamma


def test_gamma_has_a_floor():
    assert he.FAHE2(unsafe_as_published=True).gamma == (128 + 12 + 44) + 800 * 12


@SCHEMES
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lambda_": 127}, ValueError, "unsafe_as_published=True"),
        ({"lambda_": 31, "unsafe_as_published": True}, ValueError, "32 to 512"),
        ({"lambda_": 2**70}, ValueError, "to 512"),
        ({"message_bits": 31}, ValueError, "message_bits must be from"),
        ({"alpha": 1}, ValueError, "2 to 64"),
        ({"alpha": 6.0}, TypeError, "whole number"),
        ({"unsafe_as_published": "no"}, TypeError, "True or False"),
    ],
)
def test_bad_parameters(scheme, options, error, message):
    with pytest.raises(error, match=message):
        scheme(**options)


def test_the_public_key_cannot_encrypt(key, tmp_path):
    key.public.save(tmp_path / "owner.pub")
    loaded = he.load_key(tmp_path / "owner.pub")
    assert loaded.id == key.id
    for public in (key.public, loaded, pickle.loads(pickle.dumps(loaded))):
        for attempt in (
            lambda k: k.encrypt(1),
            he.Encryptor,
            lambda k: he.Encryptor(k, he.caches.ZeroPool()),
            pd.Series([1]).he.encrypt,
            pd.DataFrame({"x": [1]}).he.encrypt,
        ):
            with pytest.raises(TypeError, match=r"cannot encrypt; encrypt with the secret key"):
                attempt(public)


@pytest.mark.parametrize("pooled", [False, True])
def test_ciphertexts_have_the_papers_form(key, pooled):
    model, values = FaheKey(key), [2**31, -(2**31), 0, -1] * 50
    with he.Encryptor(key, he.caches.ZeroPool(150, refill=False) if pooled else None) as encryptor:
        parts = fahe_parts(pd.Series(values).he.encrypt(encryptor.fill()))
        assert (encryptor.stats.hits, encryptor.stats.misses) == ((150, 50) if pooled else (0, 0))
    assert [model.value(part) for part in parts] == values
    assert model.p.bit_length() == model.lambda_ + 2 * model.alpha + model.bits
    assert pow(2, model.p - 1, model.p) == 1

    quotients = {part.number // model.p for part in parts}
    limit = 2**model.gamma // model.p
    assert len(quotients) == len(values)
    assert 0 < min(quotients) < limit // 5 < limit * 4 // 5 < max(quotients) < limit

    # Each bit of noise is sometimes set and sometimes clear, and no other bit is ever set.
    ever, always = 0, -1
    for part, value in zip(parts, values, strict=True):
        noise = part.number % model.p - (value + 2**31 << model.pos + model.alpha)
        ever, always = ever | noise, always & noise
    upper = 2 ** (model.lambda_ - model.pos) - 1 << model.pos + model.alpha + model.bits
    assert (ever, always) == (upper + 2**model.pos - 1, 0)


def test_every_position_is_drawn_and_works():
    scheme = he.FAHE2(lambda_=32, alpha=3, unsafe_as_published=True)
    keys = {FaheKey(key).pos: key for key in (scheme.keygen() for _ in range(1000))}
    assert sorted(keys) == list(range(33))
    for key in keys.values():
        assert key.decrypt(pd.Series([2**31] * 9).he.encrypt(key).sum()) == 9 * 2**31


def test_metadata_does_not_follow_the_values(key):
    def public_form(values):
        column = pd.Series(values).he.encrypt(key)
        results = (column, column.sum(), column.dot([3, -5, 1]))
        return [(len(column_bytes(r)), [part[:-1] for part in fahe_parts(r)]) for r in results]

    assert public_form([7, 2**31, 1]) == public_form([-7, -(2**31), -1]) == public_form([0, 0, 0])


@SCHEMES
@pytest.mark.parametrize("value", [2**31, -(2**31)])
def test_long_sums_are_split_at_the_limit(scheme, value, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "1")
    key = scheme(alpha=4, message_bits=40).keygen()
    column = pd.Series([value] * 40).he.encrypt(key)
    for rows in (7, 8, 9, 40):
        total = column[:rows].sum()
        assert key.decrypt(total) == rows * value
        assert len(fahe_parts(total)) == math.ceil(rows / 8)
    assert key.decrypt(column.take([0] * 1000).sum()) == 1000 * value


@SCHEMES
@pytest.mark.parametrize("published", [False, True])
def test_only_uncounted_terms_go_wrong_past_the_limit(scheme, published):
    assert leaks.wrong_sums(scheme, published, 4, [8, 128], 5) == [0, 5 if published else 0]


def test_fahe2_does_not_wrap_at_its_message_bits():
    key = he.FAHE2(message_bits=34).keygen()
    assert key.decrypt(pd.Series([2**31] * 50).he.encrypt(key).sum()) == 50 * 2**31


def test_a_sum_past_every_limit_is_refused():
    key = he.FAHE2(alpha=2).keygen()
    column = pd.Series([1] * (2 * 4096 + 1)).he.encrypt(key)
    with pytest.raises(he.CapacityError, match="outgrown"):
        column.sum()
    assert key.decrypt(column[:8000].sum()) == 8000


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.integers(-(2**70), 2**70)] * 2), min_size=1, max_size=6))
def test_signed_weights_and_sums_of_sums(key, rows):
    values, weights = (pd.Series(each, dtype=object) for each in zip(*rows, strict=True))
    groups = np.arange(len(rows)) % 2
    sums = (values.he.encrypt(key) * weights).groupby(groups).sum()
    total = sums.dot([-3, 2][: len(sums)])
    expected = sum(v * w * [-3, 2][g] for (v, w), g in zip(rows, groups, strict=True))
    assert key.decrypt(total, exact=True) == expected


def test_filters_groups_and_nulls(key):
    rng = np.random.default_rng(0)
    clear = pd.DataFrame({"g": rng.integers(20, size=300), "w": rng.integers(-9, 9, 300)})
    clear["x"] = pd.Series(rng.integers(-(10**6), 10**6, 300) / 4).mask(clear.index % 7 == 0)

    def query(t):
        t = t.assign(y=t.x * t.w)[t.w != 3]
        return t.groupby("g").agg(total=("y", "sum"), mean=("x", "mean"), var=("x", "var"))

    table = clear.he.encrypt(key, columns=["x"], variance=True)
    for each in (table, table.he.repack(key)):
        pd.testing.assert_frame_equal(query(each).he.decrypt(key), query(clear), rtol=1e-13)


def test_malformed_columns(key):
    data = column_bytes(key.encrypt(5))
    at = fahe_parameters_at(data)
    ciphertext = at + 12 + 8 + 6 + 26
    for place, replacement, problem in [
        (at, b"\3", "variant"),
        (at + 1, b"\2", "flag"),
        (at + 2, b"\xff\xff", "lambda_"),
        (at + 4, b"\xff\xff", "message_bits"),
        (at + 6, b"\xff\xff", "alpha"),
        (at + 8, b"\xff" * 4, "gamma"),
        (ciphertext - 16, struct.pack("<d", 2049), "limits"),
        (ciphertext, b"\2", "flag"),
        (ciphertext + 1, b"\xff" * 8, "bias"),
        (len(data) - 17, b"\xff", "larger than any sum"),
    ]:
        with pytest.raises(he.CorruptDataError, match=problem):
            _core.read_column(altered(data, place, replacement))


def test_a_value_outside_its_bounds_is_noticed(key):
    load, data = _unpickle.array, serial.to_bytes(pd.Series([5]).he.encrypt(key).array._column)
    bias = fahe_parameters_at(data) + 12 + 8 + 6 + 26 + 1
    for wrong in (1, 2**32):
        with pytest.raises(he.CorruptDataError, match="outside its own bounds"):
            key.decrypt(pd.Series(load(altered(bytes(data), bias, struct.pack("<Q", wrong)))))


def test_malformed_keys(key, tmp_path):
    data, path = key_bytes(key), tmp_path / "owner.key"
    for at, replacement, problem in [
        (48, bytes(32), "does not match its id"),
        (80, b"\x81", "position"),
        (88, b"\2", "not a prime"),
        (88, bytes(24), "not a prime"),
    ]:
        path.write_bytes(altered(data, at, replacement))
        with pytest.raises(he.CorruptDataError, match=problem):
            he.load_key(path)


@pytest.mark.parametrize("name", ["fahe1", "fahe2"])
def test_frozen_samples(name):
    with pytest.warns(he.InsecureSchemeWarning, match="experimental"):
        key = he.load_key(FROZEN / f"{name}-secret.key")
    assert he.load_key(FROZEN / f"{name}-public.key") == key.public
    prices = he.read_parquet(FROZEN / f"{name}-prices.parquet")[0]
    pd.testing.assert_series_equal(key.decrypt(prices), pd.Series([1.15, None, -19.99], name=0))
    total = pickle.loads((FROZEN / f"{name}-total.pickle").read_bytes())
    assert sum(map(FaheKey(key).value, fahe_parts(total))) == 4343
    assert key.decrypt(total + prices.sum() + key.encrypt(1), exact=True) == Decimal("25.59")
