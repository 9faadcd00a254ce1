"""CKKS as a user meets it. test_ckks_error.py tests its error bound."""

import math
import pickle
import struct
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._column import serial


@pytest.fixture(scope="module")
def key():
    return he.CKKS().keygen()


def floats(size, seed=0):
    return pd.Series(np.random.default_rng(seed).normal(0, 50, size), name="x")


def assert_close(actual, expected):
    is_frame = isinstance(expected, pd.DataFrame)
    check = pd.testing.assert_frame_equal if is_frame else pd.testing.assert_series_equal
    check(actual, expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("size", [0, 1, 2, 4096, 4097])
@pytest.mark.parametrize("public", [True, False])
def test_round_trip_packs_4096_values_a_ciphertext(key, size, public):
    plain = floats(size)
    encrypted = plain.he.encrypt(key.public if public else key)
    assert_close(encrypted.he.decrypt(key), plain)
    info = encrypted.he.info()
    assert (info["scheme"], info["ciphertexts"]) == ("CKKS", math.ceil(size / 4096))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "Float64", "float[pyarrow]"])
def test_dtype_nulls_and_index_come_back(key, dtype):
    plain = pd.Series([1.5, None, 0.0, -3.25], index=list("abcd"), name="x", dtype=dtype)
    encrypted = plain.he.encrypt(key.public)
    pd.testing.assert_series_equal(encrypted.he.decrypt(key), plain, check_exact=True)
    assert key.decrypt(encrypted.sum()) == -1.75
    assert math.isnan(key.decrypt(encrypted[1:2].mean()))


def test_group_by(key):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"g": rng.integers(5, size=9000), "x": floats(9000).mask(lambda x: x > 90)}
    )
    encrypted = table.he.encrypt(key.public, columns="x", variance=True)

    def query(t):
        return (t.x * 1.1 - 3)[t.g != 2].groupby(t.g).agg(["sum", "mean", "var", "std", "count"])

    assert_close(query(encrypted).he.decrypt(key), query(table))


def test_a_sum_holds_one_number(key):
    total = floats(9000).he.encrypt(key.public)[5:].sum()
    # One half of a ciphertext, and a single coefficient of the other.
    assert 8192 * 25 < len(pickle.dumps(total)) < 8192 * 25 + 1000


def test_one_value_a_ciphertext(key):
    plain = floats(7)
    encrypted = plain.he.encrypt(key.public, packed=False)
    assert encrypted.he.info()["ciphertexts"] == 7
    assert_close(encrypted.he.decrypt(key), plain)
    assert key.decrypt((encrypted * plain).sum()) == pytest.approx(plain @ plain, rel=1e-13)


def test_pool_and_single_numbers(key):
    values = [math.pi, -1e-30, 1e300, 0.0, np.float64(0.1)]
    with he.Encryptor(key.public, he.caches.ZeroPool(capacity=8, refill=False)) as encryptor:
        encryptor.fill()
        numbers = [encryptor.encrypt(value) for value in values]
        column = floats(5000).he.encrypt(encryptor)
        assert (encryptor.stats.hits, encryptor.stats.misses) == (7, 0)
        assert math.isnan(encryptor.encrypt(math.nan))
    assert [key.decrypt(each) for each in numbers] == pytest.approx(values, rel=1e-12, abs=0)
    total = column.sum() + sum([numbers[0], numbers[4]] * 3) / 3
    assert key.decrypt(total) == pytest.approx(floats(5000).sum() + math.pi + 0.1, abs=1e-8)


@pytest.mark.parametrize(
    "values",
    [[2**63 - 1, -(2**63), 5], [True, False, True], [Decimal("19.99"), Decimal("-0.01")] * 2],
)
def test_integers_and_decimals_stay_exact(key, values):
    plain = pd.Series(values)
    encrypted = plain.he.encrypt(key.public)
    assert encrypted.he.info()["error_bound"] == 0
    pd.testing.assert_series_equal(encrypted.he.decrypt(key), plain, check_exact=True)
    assert key.decrypt(encrypted.sum(), exact=True) == sum(values)
    assert key.decrypt(key.encrypt(values[0]), exact=True) == values[0]


@pytest.mark.parametrize("scheme", [he.CKKS(), he.CKKS(prime_bits=(50, 50, 46), scale_bits=40)])
def test_integer_sums_are_exact_up_to_their_capacity(scheme):
    key, rng = scheme.keygen(), np.random.default_rng(2)
    values, weights = rng.integers(-(2**31), 2**31, size=(2, 5000))
    total = (pd.Series(values).he.encrypt(key.public) * weights).sum()
    expected = sum(map(int.__mul__, values.tolist(), weights.tolist()))
    assert key.decrypt(total) == expected

    def grow(total, expected):
        for _ in range(40):
            total = (pd.Series([total] * 2, dtype="encrypted[int64]") * np.array([2**20, 7])).sum()
            expected *= 2**20 + 7
            assert key.decrypt(total) == expected

    with pytest.raises(he.CapacityError, match="outgrown"):
        grow(total, expected)


def test_decimals_makes_floats_exact(key):
    encrypted = pd.Series([1.154, 0.29, 19.99]).he.encrypt(key, decimals=2)
    assert key.decrypt(encrypted.sum(), exact=True) == Decimal("21.43")


def test_approximate_values_are_never_called_exact(key):
    encrypted = pd.Series([1.0, 2.0]).he.encrypt(key, variance=True)
    whole = pd.Series([1, 2]).he.encrypt(key)
    repacked = encrypted.he.repack(key)
    for value in (encrypted, encrypted.sum(), encrypted.var(), whole + encrypted, repacked):
        with pytest.raises(he.CapacityError, match="approximate"):
            key.decrypt(value, exact=True)
    assert key.decrypt(pd.concat([whole, encrypted])[:2], exact=True).tolist() == [1, 2]
    assert key.decrypt(key.encrypt(Fraction(1, 3), decimals=2), exact=True) == Fraction(33, 100)


def test_metadata_moves_in_steps_of_32_bits(key):
    def visible(largest, **options):
        column = pd.Series([largest, 0.0]).he.encrypt(key.public, **options)
        return column.he.info().to_dict(), len(serial.to_bytes(column.array._column))

    assert visible(0.0) == visible(0.51) == visible(-7.0) == visible(2.0**31)
    assert visible(2.0**31) != visible(2.0**31 + 1) == visible(2.0**63)
    assert visible(0.51) != visible(0.5) == visible(1e-9)
    assert visible(1e-30, bound=1e12) == visible(1e12, bound=1e12)


def test_bad_values(key):
    with pytest.raises(he.CapacityError, match="row 1, is past bound=10"):
        pd.Series([10.0, -10.5]).he.encrypt(key, bound=10)
    with pytest.raises(ValueError, match="row 1, is infinite"):
        pd.Series([1.0, -math.inf]).he.encrypt(key)
    with pytest.raises(ValueError, match="infinite"):
        key.encrypt(math.inf)
    with pytest.raises(TypeError, match="astype"):
        key.encrypt(np.longdouble(1))
    assert key.decrypt(key.encrypt(np.float32(0.1), bound=0.1)) == np.float32(0.1)
    assert key.decrypt(key.encrypt(1e308, bound=10**400)) == 1e308


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"prime_bits": (50,) * 5}, ValueError, "128-bit security"),
        ({"ring_size": 4096}, ValueError, "128-bit security"),
        ({"ring_size": 5000}, ValueError, "power of two"),
        ({"prime_bits": (50,) * 3}, ValueError, "at least 170 bits"),
        ({"scale_bits": 39}, ValueError, "40 to 128"),
        ({"scale_bits": 2**70}, ValueError, "40 to 128"),
        ({"scale_bits": 50.0}, TypeError, "whole number"),
        ({"prime_bits": 50}, TypeError, "prime_bits"),
    ],
)
def test_bad_parameters(options, error, message):
    with pytest.raises(error, match=message):
        he.CKKS(**options)


def test_keys_and_results_can_be_stored(key, tmp_path):
    key.save(tmp_path / "key")
    loaded = he.load_key(tmp_path / "key")
    encrypted = floats(4097).he.encrypt(pickle.loads(pickle.dumps(key.public)))
    for column in (encrypted, floats(3).he.encrypt(key), encrypted.groupby(lambda i: i % 2).sum()):
        copy = pickle.loads(pickle.dumps(column))
        assert copy.he.info()["error_bound"] == column.he.info()["error_bound"]
        assert loaded.decrypt(copy).equals(key.decrypt(column))
        assert loaded.decrypt(copy[1:].sum()) == key.decrypt(column[1:].sum())
    with pytest.raises(he.WrongKeyError):
        he.keygen().decrypt(encrypted)


def test_stored_form_is_as_documented_and_is_checked(key):
    data = serial.to_bytes(floats(2).he.encrypt(key).array._column)
    parameters = struct.pack("<IB4QH", 8192, 4, *key._key.scheme.primes, 64)
    # Then come the counts of blocks, values and parts, a shift, and three bounds.
    bounds = data.index(parameters) + len(parameters) + 8 + 4 + 2 + 2
    form = bounds + 24
    assert struct.unpack_from("<BHB", data, form) == (0, 64, 1)
    assert len(data) == form + 4 + 8192 * 25 + 32 + 16

    def altered(at, new):
        body = data[:at] + new + data[at + len(new) : -16]
        return serial.from_bytes(body + _core.checksum(body))

    assert len(altered(form, b"\0")) == 2
    for at, new in [(form, b"\1"), (form, b"\2"), (form + 1, b"A"), (bounds - 18, b"\xff")]:
        with pytest.raises(he.CorruptDataError, match="malformed"):
            altered(at, new)
    column = altered(bounds, struct.pack("<3d", 1.0, 1e-300, 1e300))
    with pytest.raises(he.CorruptDataError, match="altered"):
        key.decrypt(he.EncryptedNumber(column))
