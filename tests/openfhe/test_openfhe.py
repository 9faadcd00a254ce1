"""Against OpenFHE's own wheel: each side computes on and decrypts what the other encrypts."""

import functools

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import from_ciphertexts, import_key, serialize, to_ciphertexts
from tests.support.openfhe_party import MODULUS, Party, make_context, openfhe

SCHEMES = ["BGV", "CKKS"]
SETTINGS = {
    **{f"depth {depth}": {"MultiplicativeDepth": depth} for depth in range(1, 6)},
    **{
        name: {"MultiplicativeDepth": 2, "ScalingTechnique": getattr(openfhe, name)}
        for name in ("FIXEDMANUAL", "FIXEDAUTO", "FLEXIBLEAUTO")
    },
    "BV": {"KeySwitchTechnique": openfhe.BV, "DigitSize": 10},
}
usual = functools.cache(Party)


@pytest.fixture(autouse=True)
def free_evaluation_keys():
    yield
    openfhe.ClearEvalMultKeys()
    usual("BGV").context.ClearEvalAutomorphismKeys()


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_openfhe_computes_on_our_ciphertexts(scheme, settings):
    party = Party(scheme, **settings)
    context = party.context
    context.EvalMultKeyGen(party.pair.secretKey)
    context.EvalRotateKeyGen(party.pair.secretKey, [1])
    x, y, z, w = (party.values(party.slots) for _ in range(4))
    [fresh], [symmetric] = party.ours(x), party.ours(y, party.secret)
    with he.Encryptor(party.public, cache=he.caches.ZeroPool(capacity=1, refill=False)) as pool:
        pool.fill()
        [pooled] = party.ours(z, pool)
    theirs = party.theirs(w)

    party.check(fresh, x)
    party.check(theirs, w)
    party.check(
        functools.reduce(context.EvalAdd, [fresh, symmetric, pooled, theirs]), x + y + z + w
    )
    # BGV's slots are two rows, which rotate apart.
    rotated = np.roll(z.reshape(2 if party.exact else 1, -1), -1, axis=1).ravel()
    party.check(context.EvalRotate(pooled, 1), rotated)

    # To the context's whole depth.
    product, expected = fresh, x
    for _ in range(settings.get("MultiplicativeDepth", 1)):
        product, expected = context.EvalMult(product, symmetric), expected * y
        if settings.get("ScalingTechnique") == openfhe.FIXEDMANUAL:
            product = context.ModReduce(product)
    if party.exact:
        expected = (expected + MODULUS // 2) % MODULUS - MODULUS // 2
    party.check(product, expected)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_results_go_back_to_openfhe(scheme):
    """Also one that has lost primes, and one that is not relinearised."""
    party = Party(scheme, MultiplicativeDepth=2)
    context, x = party.context, party.values(10, largest=20)
    context.EvalMultKeyGen(party.pair.secretKey)
    [own] = party.ours(x)
    square = context.EvalMult(own, own)
    results = [(context.EvalMult(square, own), x**3), (context.EvalMultNoRelin(own, own), x**2)]
    for result, expected in results:
        [again] = to_ciphertexts(from_ciphertexts(result, party.public, rows=10), context)
        party.check(context.EvalAdd(again, result), 2 * expected)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_ciphertexts_are_in_row_order(scheme):
    for party in (usual(scheme), Party(scheme, BatchSize=8)):
        values = party.values(2 * party.slots + 3)
        ciphertexts = party.ours(values)
        assert len(ciphertexts) == 3
        for ciphertext, row in zip(
            ciphertexts, np.pad(values, (0, party.slots - 3)).reshape(3, -1), strict=True
        ):
            party.check(ciphertext, row)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_our_bytes_are_what_openfhe_would_write(scheme):
    party = Party(scheme, openfhe.ADVANCEDSHE)
    theirs = openfhe.Serialize(party.theirs([1, 2]), openfhe.BINARY)
    [ours] = serialize(pd.Series([1, 2]).he.encrypt(party.public))
    assert (len(ours), ours[:680], ours[-64:]) == (len(theirs), theirs[:680], theirs[-64:])
    assert serialize(from_ciphertexts(theirs, party.public, rows=2)) == [theirs]


def test_enabling_features_does_not_change_a_key():
    party = Party("CKKS", ScalingModSize=47)
    party.context.Enable(openfhe.ADVANCEDSHE)
    party.context.Enable(openfhe.FHE)
    assert import_key(party.context, party.pair.publicKey) == party.public
    party.check(*party.ours([0.25]), [0.25])


@pytest.mark.parametrize("scaling", ["FLEXIBLEAUTOEXT", "FIXEDAUTO", "FIXEDMANUAL"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_result_past_the_depth_is_an_error(scheme, scaling):
    party = Party(scheme, MultiplicativeDepth=2, ScalingTechnique=getattr(openfhe, scaling))
    party.context.EvalMultKeyGen(party.pair.secretKey)
    [power] = party.ours([1, 2, 3])
    for _ in range(3):
        power = party.context.EvalMult(power, power)
    with pytest.raises(he.CapacityError, match="MultiplicativeDepth"):
        from_ciphertexts(power, party.public, rows=3).he.decrypt(party.secret)


def test_prices_under_a_default_ckks_context():
    party = usual("CKKS", MultiplicativeDepth=2)
    prices = [19.99, 104949.5, -9999999.99]
    party.check(*party.ours(prices), prices)
    cents = pd.Series(prices).he.encrypt(party.public, decimals=2)
    assert cents.he.decrypt(party.secret).tolist() == prices
    with pytest.raises(he.CapacityError, match="needs bound="):
        pd.Series([1e9]).he.encrypt(party.public)
    large = pd.Series([1e9]).he.encrypt(party.public, bound=1e9)
    assert abs(large.he.decrypt(party.secret)[0] - 1e9) <= large.he.info()["error_bound"] < 0.01
    assert large.he.repack(party.secret).he.decrypt(party.secret)[0] == pytest.approx(1e9, abs=0.01)
    with pytest.raises(he.CapacityError, match="context holds"):
        pd.Series([1e12]).he.encrypt(party.public, bound=1e12)


def test_values_that_do_not_fit():
    bgv, edge = usual("BGV"), MODULUS // 2
    bgv.check(*bgv.ours([edge, -edge]), [edge, -edge])
    for value in (edge + 1, -edge - 1, 2**32, 2**70, 400.01):
        with pytest.raises(he.CapacityError):
            pd.Series([0, value]).he.encrypt(bgv.public)
        with pytest.raises(he.CapacityError):
            bgv.public.encrypt(value)
    for value in (1e40, -1e300):
        with pytest.raises(he.CapacityError):
            pd.Series([0, value]).he.encrypt(usual("CKKS").public)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_another_key_or_context(scheme):
    party, other = usual(scheme), Party(scheme)
    column = pd.Series([1]).he.encrypt(party.public)
    with pytest.raises(he.WrongKeyError, match=other.pair.publicKey.GetKeyTag()):
        from_ciphertexts(other.theirs([1]), party.public, rows=1)
    with pytest.raises(he.WrongKeyError):
        column.he.decrypt(other.secret)
    deeper = make_context(scheme, MultiplicativeDepth=2)
    with pytest.raises(he.WrongKeyError, match="context"):
        to_ciphertexts(column, deeper)
    with pytest.raises(he.WrongKeyError, match="context"):
        import_key(deeper, party.pair.publicKey)


UNCHECKED = {"SecurityLevel": openfhe.HEStd_NotSet}
REFUSED = [
    ("BFV", {}, "BFV"),
    ("BGV", {"SecretKeyDist": openfhe.GAUSSIAN}, "SecretKeyDist"),
    ("CKKS", {"SecretKeyDist": openfhe.SPARSE_TERNARY}, "SecretKeyDist"),
    ("BGV", {"StandardDeviation": 4.0}, "StandardDeviation"),
    ("BGV", {"MultipartyMode": openfhe.NOISE_FLOODING_MULTIPARTY}, "multiparty"),
    ("BGV", {"ThresholdNumOfParties": 3}, "multiparty"),
    ("BGV", {"PREMode": openfhe.INDCPA}, "re-encryption"),
    ("CKKS", {"ExecutionMode": openfhe.EXEC_NOISE_ESTIMATION}, "EXEC_NOISE_ESTIMATION"),
    (
        "CKKS",
        {"DecryptionNoiseMode": openfhe.NOISE_FLOODING_DECRYPT, "NoiseEstimate": 5},
        "noise flooding",
    ),
    ("CKKS", {"CKKSDataType": openfhe.COMPLEX}, "COMPLEX"),
    ("CKKS", {"ScalingTechnique": openfhe.COMPOSITESCALINGAUTO, "RegisterWordSize": 32}, "COMPOS"),
    ("CKKS", {**UNCHECKED, "RingDim": 1024}, "secur"),
    # Only key switching's primes take this one past the limit.
    ("BGV", {**UNCHECKED, "RingDim": 4096}, "secur"),
]


@pytest.mark.parametrize(("scheme", "settings", "name"), REFUSED)
def test_contexts_are_refused_by_name(scheme, settings, name):
    context = make_context(scheme, **settings)
    with pytest.raises(ValueError, match=name):
        import_key(context, context.KeyGen().publicKey)


def test_other_refusals():
    party = usual("BGV")
    context, public = party.context, party.pair.publicKey
    with pytest.raises(ValueError, match="JSON"):
        import_key(openfhe.Serialize(context, openfhe.JSON).encode(), public)
    with pytest.raises(TypeError, match="BINARY"):
        import_key(openfhe.Serialize(context, openfhe.JSON), public)
    with pytest.raises(TypeError, match="publicKey"):
        import_key(context, party.pair)
    coefficients = context.Encrypt(public, context.MakeCoefPackedPlaintext([1]))
    with pytest.raises(ValueError, match="coefficient"):
        from_ciphertexts(coefficients, party.public, rows=1)
    shared = make_context("CKKS", openfhe.MULTIPARTY, ScalingModSize=46)
    with pytest.raises(ValueError, match="MULTIPARTY"):
        import_key(shared, shared.KeyGen().publicKey)
