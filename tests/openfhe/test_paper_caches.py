"""The papers' caches under imported keys, with OpenFHE's wheel multiplying and decrypting."""

import functools
import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import from_ciphertexts, serialize, to_ciphertexts
from tests.support.openfhe_party import MODULUS, Party, openfhe

# Settings that keep the tests quick.
SETTINGS = {
    "Rache": {"zeros": 1},
    "AStreche": {"zeros": 1, "copies": 2},
    "FStreche": {"buffer_length": 1, "fraction_digits": 4},
    "Silca": {"buffer_length": 1},
    "SilcaZ": {"buffer_length": 1},
    "Smuche": {"zeros": 1, "precision": 3},
}
ON_BGV = ["Rache", "AStreche", "SilcaZ", "Smuche"]
ON_CKKS = ["Rache", "AStreche", "FStreche", "Silca", "Smuche"]
WIDE, WIDER = 536903681, 4296540161  # plaintext moduli of 30 and 33 bits
OTHER_SCALINGS = ["FIXEDMANUAL", "FIXEDAUTO", "FLEXIBLEAUTO"]

both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])


@functools.cache
def party_of(scheme, depth, scaling="FLEXIBLEAUTOEXT", **settings):
    technique = getattr(openfhe, scaling)
    party = Party(scheme, MultiplicativeDepth=depth, ScalingTechnique=technique, **settings)
    party.manual = scaling == "FIXEDMANUAL"
    return party


@pytest.fixture(autouse=True)
def free_evaluation_keys():
    yield
    openfhe.ClearEvalMultKeys()


def encryptor(key, name, published=False, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        settings = {**SETTINGS[name], **settings}
        cache = getattr(he.caches, name)(**settings, refill=False, unsafe_as_published=published)
    return he.Encryptor(key, cache)


def opened(party, ciphertext):
    """Every slot, as OpenFHE decrypts it."""
    plain = party.context.Decrypt(party.pair.secretKey, ciphertext)
    return np.array(plain.GetPackedValue() if party.exact else plain.GetRealPackedValue())


def products(party, column, pairs):
    """OpenFHE's products of pairs of rows."""
    context = party.context
    context.EvalMultKeyGen(party.pair.secretKey)
    rows = to_ciphertexts(column, context, packed=False)
    if party.manual:
        rows = [context.Rescale(each) if each.GetNoiseScaleDeg() > 1 else each for each in rows]
    return [opened(party, context.EvalMult(rows[i], rows[j])) for i, j in pairs]


def check_bgv(party, cached, modulus):
    edge = min(modulus // 2, 2**31)
    values = [edge, -edge, 0, 181, -97]
    column = pd.Series(values).he.encrypt(cached)
    assert column.he.decrypt(party.secret).tolist() == values
    pairs = [(0, 0), (0, 1), (1, 2), (3, 4)]
    for (i, j), slots in zip(pairs, products(party, column, pairs), strict=True):
        assert slots[0] == (values[i] * values[j] + modulus // 2) % modulus - modulus // 2
        assert not slots[1:].any()


@pytest.mark.parametrize("name", ON_BGV)
@both_forms
def test_openfhe_multiplies_under_bgv(name, published):
    """At the least depth that the docs give."""
    noisy = name == "Smuche" or (name == "SilcaZ" and published)
    if noisy:
        with pytest.raises(he.CapacityError, match=r"too little room.*MultiplicativeDepth"):
            encryptor(party_of("BGV", 1, PlaintextModulus=WIDE).public, name, published)
    party = party_of("BGV", 2 if noisy else 1, PlaintextModulus=WIDE)
    with encryptor(party.public, name, published) as cached:
        check_bgv(party, cached, WIDE)


@pytest.mark.parametrize(
    ("scaling", "modulus"),
    [("FIXEDMANUAL", MODULUS), ("FLEXIBLEAUTO", WIDER), ("FLEXIBLEAUTOEXT", MODULUS)],
)
@pytest.mark.parametrize("name", ["Rache", "SilcaZ", "Smuche"])
def test_the_shallowest_bgv_context_that_is_accepted_has_room(name, scaling, modulus):
    for depth in range(1, 5):
        party = party_of("BGV", depth, scaling, PlaintextModulus=modulus)
        try:
            cached = encryptor(party.public, name, published=True)
        except he.CapacityError:
            continue
        with cached:
            return check_bgv(party, cached, modulus)
    return pytest.fail("no depth was accepted")


def test_how_many_squarings_survive_at_depth_4():
    party = party_of("BGV", 4, PlaintextModulus=WIDE)
    party.context.EvalMultKeyGen(party.pair.secretKey)
    value = WIDE // 2 - 3
    for name, squarings in ("Rache", 4), ("SilcaZ", 4), ("Smuche", 2):
        with encryptor(party.public, name) as cached:
            [power] = to_ciphertexts(cached.encrypt(value), party.context)
        for _ in range(squarings):
            power = party.context.EvalSquare(power)
        assert opened(party, power)[0] % WIDE == pow(value, 2**squarings, WIDE)
    drowned = from_ciphertexts(party.context.EvalSquare(power), party.public, rows=1)
    with pytest.raises(he.CapacityError, match="too much noise"):
        drowned.he.decrypt(party.secret)


@pytest.mark.parametrize("name", ON_CKKS)
@both_forms
def test_openfhe_multiplies_under_ckks(name, published):
    spends = name == "FStreche" or (name == "Silca" and published)
    if spends:
        with pytest.raises(he.CapacityError, match=r"spends a level.*MultiplicativeDepth"):
            encryptor(party_of("CKKS", 1).public, name, published)
    party = party_of("CKKS", 2 if spends else 1)
    largest = 10**7 if name == "Smuche" else 2**27
    values = pd.Series([19.99, -5.25, 0.0, 1 / 3 - largest])
    with encryptor(party.public, name, published) as cached:
        column = values.he.encrypt(cached, bound=largest)
        exact = pd.Series([Decimal("-9999999.99")]).he.encrypt(cached, bound=largest)
        whole = cached.encrypt(-(2**27))
    bound = column.he.info()["error_bound"]
    assert (column.he.decrypt(party.secret) - values).abs().max() <= bound < 2e-3
    assert exact.he.decrypt(party.secret).tolist() == [Decimal("-9999999.99")]
    assert party.secret.decrypt(whole, exact=True) == -(2**27)

    pairs = [(0, 1), (1, 1), (0, 2)]
    for (i, j), slots in zip(pairs, products(party, column, pairs), strict=True):
        assert slots[0] == pytest.approx(values[i] * values[j], abs=1e-4)
        assert np.abs(slots[1:]).max() < 1e-4


@pytest.mark.parametrize("scaling", OTHER_SCALINGS)
@pytest.mark.parametrize("name", ["Rache", "FStreche", "Silca", "Smuche"])
def test_other_scalings_under_ckks(name, scaling):
    party = party_of("CKKS", 2, scaling)
    values = pd.Series([19.99, -5.25])
    with encryptor(party.public, name, published=True) as cached:
        column = values.he.encrypt(cached, bound=20)
    bound = column.he.info()["error_bound"]
    assert (column.he.decrypt(party.secret) - values).abs().max() <= bound < 0.01
    [slots] = products(party, column, [(0, 1)])
    assert slots[0] == pytest.approx(19.99 * -5.25, abs=1e-2)


@pytest.mark.parametrize("scaling", ["FLEXIBLEAUTOEXT", *OTHER_SCALINGS])
def test_a_spent_level_has_the_form_of_openfhes_own_product(scaling):
    party = party_of("CKKS", 2, scaling)
    with encryptor(party.secret, "Silca", published=True) as cached:
        column = pd.Series([-2.5]).he.encrypt(cached)
    again = pickle.loads(pickle.dumps(column))
    assert serialize(again) == serialize(column)
    assert dict(again.he.info()) == dict(column.he.info())

    [ours] = to_ciphertexts(again, party.context)
    theirs = party.context.EvalMult(party.theirs([2.0]), 3.0)
    for field in ("GetLevel", "GetNoiseScaleDeg", "GetScalingFactor"):
        assert getattr(ours, field)() == getattr(theirs, field)()
    assert opened(party, party.context.EvalAdd(ours, theirs))[0] == pytest.approx(3.5, abs=1e-4)


@pytest.mark.parametrize(
    ("scheme", "name"), [*(("BGV", n) for n in ON_BGV), *(("CKKS", n) for n in ON_CKKS)]
)
def test_a_repaired_result_shows_nothing_in_its_bounds_and_is_never_repeated(scheme, name):
    party = party_of(scheme, 2)
    with encryptor(party.secret, name) as cached:
        columns = [pd.Series([value]).he.encrypt(cached) for value in (0, 0, -32768)]
    assert len({repr(each.he.info()) for each in columns}) == 1
    first, second = (np.frombuffer(serialize(each)[0], np.uint8) for each in columns[:2])
    assert (first != second).mean() > 0.5
    assert columns[2].he.decrypt(party.secret).tolist() == [-32768]


@pytest.mark.parametrize(
    ("scheme", "name", "reason"),
    [("BGV", "FStreche", "fractions"), ("BGV", "Silca", "a real"), ("CKKS", "SilcaZ", "modulo")],
)
def test_the_other_scheme_is_refused_with_the_reason(scheme, name, reason):
    with pytest.raises(ValueError, match=f"{name} cannot run under .*{scheme}, since it.*{reason}"):
        encryptor(party_of(scheme, 2).public, name)


def test_what_a_context_has_no_room_for_is_refused():
    bgv, ckks = party_of("BGV", 1), party_of("CKKS", 1)
    with pytest.raises(he.CapacityError, match="largest pivot"):
        encryptor(bgv.public, "Rache", pivots=17)
    with encryptor(bgv.public, "Rache") as cached, pytest.raises(he.CapacityError, match="past"):
        cached.encrypt(MODULUS // 2 + 1)
    with pytest.raises(he.CapacityError, match=r"too little room.*ScalingModSize"):
        encryptor(party_of("CKKS", 1, "FIXEDAUTO", ScalingModSize=25).public, "Rache")

    with encryptor(ckks.public, "Smuche", precision=6) as cached:
        with pytest.raises(he.CapacityError, match="drown"):
            cached.encrypt(19.99)
        assert ckks.secret.decrypt(cached.encrypt(19.99, bound=20)) == pytest.approx(
            19.99, abs=1e-6
        )
    with encryptor(ckks.public, "Rache", fraction_pivots=0) as cached:
        assert ckks.secret.decrypt(cached.encrypt(-7), exact=True) == -7
        with pytest.raises(he.CapacityError, match="more places"):
            cached.encrypt(Decimal("19.99"))


def test_a_wide_slot_is_limited_by_the_cache():
    wide = [party_of("BGV", 1, PlaintextModulus=WIDER), party_of("CKKS", 2, "FIXEDAUTO")]
    for party in wide:
        with encryptor(party.public, "SilcaZ" if party.exact else "Silca") as cached:
            assert party.secret.decrypt(cached.encrypt(2**31, bound=2**40)) == 2**31
            with pytest.raises(he.CapacityError, match="a paper's cache takes"):
                cached.encrypt(2**31 + 1, bound=2**40)
