"""Columns under a key from OpenFHE, where a slot holds one whole value. No wheel is needed."""

import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import hecache as he
from tests.support import paths

FOLDER = paths.FROZEN / "openfhe-1.6"
# Of the sample contexts: t = 40961, and a 52-bit prime over a 36-bit scale.
BGV_LIMIT, CKKS_LIMIT = 20480, 32735


def imported(scheme):
    files = (FOLDER / f"{scheme}-{kind}.bin" for kind in ("context", "secret"))
    return he.openfhe.import_key(*(each.read_bytes() for each in files))


@pytest.fixture(scope="module")
def bgv():
    return imported("bgv")


@pytest.fixture(scope="module")
def ckks():
    return imported("ckks")


@pytest.fixture(scope="module", params=["bgv", "ckks"])
def secret(request):
    return imported(request.param)


def test_exact_types_come_back_from_parquet(secret, tmp_path):
    frame = pd.DataFrame(
        {
            "count": np.array([BGV_LIMIT, -BGV_LIMIT, 0], dtype=np.int16),
            "flag": [True, False, True],
            "gaps": pd.array([1, None, -3], dtype="Int64"),
            "price": [Decimal("19.99"), Decimal("-0.01"), Decimal("5.00")],
        }
    )
    encrypted = frame.he.encrypt(secret.public, columns=list(frame))
    assert encrypted["price"].he.info()["error_bound"] == 0
    assert encrypted["price"].he.info()["width_bits"] is None
    encrypted.he.to_parquet(tmp_path / "table.parquet")
    secret.save(tmp_path / "key")
    loaded = he.read_parquet(tmp_path / "table.parquet")
    assert_frame_equal(loaded.he.decrypt(he.load_key(tmp_path / "key")), frame, check_exact=True)


@pytest.mark.parametrize("packed", [True, False])
def test_rekey_keeps_values_and_packing(bgv, ckks, packed):
    prices, counts = [Decimal("19.99"), None, Decimal("-0.01")], [BGV_LIMIT, 0, -1]
    frame = pd.DataFrame({"price": prices, "count": counts, "id": [7, 8, 7], "name": list("aéc")})
    table = frame.he.encrypt(bgv, packed=packed, hide="name", tokenize="id")
    for old, new in (bgv, ckks), (ckks, bgv):
        table = table.he.rekey(old, new)
        assert_frame_equal(table.he.decrypt(new), frame, check_exact=True)
        assert table["count"].he.info()["ciphertexts"] == (1 if packed else 3)


def test_rekey_refuses_what_the_new_key_cannot_hold(bgv, ckks, key):
    with pytest.raises(he.CapacityError, match="larger PlaintextModulus"):
        pd.Series([BGV_LIMIT + 1]).he.encrypt(ckks).he.rekey(ckks, bgv)
    with pytest.raises(TypeError, match="approximate"):
        pd.Series([math.pi]).he.encrypt(ckks).he.rekey(ckks, bgv)
    with pytest.raises(TypeError, match="both keys"):
        pd.Series([1]).he.encrypt(bgv).he.rekey(bgv, key)


def test_single_numbers(secret):
    with he.Encryptor(secret.public, cache=he.caches.ZeroPool(capacity=2, refill=False)) as pool:
        pool.fill()
        assert secret.decrypt(pool.encrypt(-7), exact=True) == -7
        assert secret.decrypt(pool.encrypt(2.5)) == pytest.approx(2.5, abs=1e-4)
    with pytest.raises(he.CapacityError, match="the value is past"):
        secret.encrypt(2**40)


def test_scales_mix_in_arithmetic_and_repack(secret):
    cents = pd.Series([Decimal("1.25"), Decimal("-3.10")])
    tenths = pd.Series([Decimal("0.5"), Decimal("7.0")])
    whole = pd.Series([2, -9])
    a, b, c = (each.he.encrypt(secret) for each in (cents, tenths, whole))
    mixed = pd.concat([a * 2 + b - 1, b, c, a], ignore_index=True)[::-1]
    expected = pd.concat([cents * 2 + tenths - 1, tenths, whole, cents]).tolist()[::-1]
    assert mixed.he.decrypt(secret, exact=True).tolist() == expected
    assert mixed.he.repack(secret).he.decrypt(secret, exact=True).tolist() == expected


@pytest.mark.parametrize("value", [BGV_LIMIT + 1, -BGV_LIMIT - 1, 2**70, 204.81, 1 / 3, 2.0**300])
def test_past_the_plaintext_modulus(bgv, value):
    frame = pd.DataFrame({"pay": [0 * value, value]}, index=["ann", "bo"])
    with pytest.raises(he.CapacityError, match=r"'pay'.*'bo'|'bo'.*'pay'") as caught:
        frame.he.encrypt(bgv, columns=["pay"])
    assert "PlaintextModulus" in str(caught.value)


@pytest.mark.parametrize("value", [CKKS_LIMIT + 2, -CKKS_LIMIT - 1.5, 1e300, Decimal("4e4")])
def test_past_the_ciphertext_modulus(ckks, value):
    frame = pd.DataFrame({"pay": [0 * value, value]}, index=["ann", "bo"])
    with pytest.raises(he.CapacityError, match=r"'pay'.*'bo'|'bo'.*'pay'") as caught:
        frame.he.encrypt(ckks, columns=["pay"])
    assert "FirstModSize" in str(caught.value)


def test_repack_refuses_what_has_outgrown_a_slot(secret):
    grown = pd.Series([1, 20000]).he.encrypt(secret) * 2
    assert grown.he.decrypt(secret).tolist() == [2, 40000]
    with pytest.raises(he.CapacityError, match="position 1"):
        grown.he.repack(secret)


@pytest.mark.parametrize("public", [False, True])
def test_floats_keep_their_error_bound(ckks, public):
    random = np.random.default_rng(3)
    values = pd.Series(np.append(np.full(1024, CKKS_LIMIT), random.uniform(-1, 1, 2000)))
    encrypted = values.he.encrypt(ckks.public if public else ckks)
    bound = encrypted.he.info()["error_bound"]
    error = (encrypted.he.decrypt(ckks) - values).abs().max()
    assert bound / 1000 < error <= bound

    again = (encrypted / 2).he.repack(ckks)
    assert bound / 2 < again.he.info()["error_bound"] < math.inf
    assert (again.he.decrypt(ckks) - values / 2).abs().max() <= again.he.info()["error_bound"]
    with pytest.raises(he.CapacityError, match="approximate"):
        encrypted.he.decrypt(ckks, exact=True)


def test_decimals_finer_than_the_noise_are_refused(ckks):
    for places in (8, 40):
        with pytest.raises(he.CapacityError, match="fewer decimals"):
            pd.Series([0.5]).he.encrypt(ckks.public, decimals=places)


def test_no_error_bound_is_claimed_for_results_from_openfhe(ckks):
    data = (FOLDER / "ckks-ciphertext.bin").read_bytes()
    column = he.openfhe.from_ciphertexts(data, ckks, rows=3)
    for each in (column, pickle.loads(pickle.dumps(column)), column.he.repack(ckks)):
        assert each.he.info()["error_bound"] == math.inf
        assert_series_equal(each.he.decrypt(ckks), pd.Series([0.5, -1.25, 100.0]), atol=1e-5)


def test_metadata_does_not_follow_the_values(secret):
    small, large = (pd.Series(each).he.encrypt(secret) for each in ([0, 0], [-20000, 7]))
    assert dict(small.he.info()) == dict(large.he.info())


def test_sums_point_to_openfhe(secret):
    frame = pd.DataFrame({"group": ["a", "b", "a"], "pay": [1, 2, 3]})
    encrypted = frame.he.encrypt(secret)
    pay, groups = encrypted["pay"], encrypted.groupby("group")["pay"]
    for reduce in (pay.sum, pay.mean, groups.sum, groups.mean):
        with pytest.raises(he.Error, match="EvalSum"):
            reduce()
    with pytest.raises(ValueError, match="EvalSum"):
        frame.he.encrypt(secret, variance=True)
