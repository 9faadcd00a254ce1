"""One contract for the papers' caches, in both forms and on every base."""

import dataclasses
import functools
import os
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.optional import require_openfhe

BASES = {
    "bgv": he.BGV,
    "ckks": he.CKKS,
    "paillier": lambda: he.Paillier(bits=2048),
    "openfhe-bgv": he.openfhe.BGV,
    "openfhe-ckks": he.openfhe.CKKS,
    "openfhe-deep-ckks": lambda: he.openfhe.CKKS(depth=2),
}
EVERY_BASE = "own ckks paillier openfhe-bgv openfhe-ckks"
TIGHT_BGV = he.BGV(plaintext_modulus=2**32 + 1)


@dataclasses.dataclass
class Case:
    """`bases` are keys of BASES, or "own" for the cache's .scheme()."""

    name: str
    bases: str
    settings: dict = dataclasses.field(default_factory=dict)  # that keep the tests quick
    narrow: dict | None = None  # settings under which ten million is out of range
    tight: object = None  # a supported scheme with too little room
    largest: int = 2**31 - 1

    def cache(self, published=False, **settings):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", he.InsecureSchemeWarning)
            kind = getattr(he.caches, self.name)
            return kind(**{**self.settings, **settings}, unsafe_as_published=published)


# A cache joins the contract by a line here.
CASES = [
    Case("FStreche", "own openfhe-deep-ckks", {"buffer_length": 1}, {"digits": 7}),
    Case(
        "Silca",
        "own openfhe-deep-ckks",
        {"buffer_length": 1},
        {"range": 1000},
        he.CKKS(scale_bits=40),
    ),
    Case(
        "SilcaZ",
        "own openfhe-bgv",
        {"buffer_length": 1},
        tight=he.BGV(plaintext_modulus=2**53 - 111),
    ),
    Case("Rache", EVERY_BASE, {"zeros": 4}, narrow={"pivots": 8}, tight=TIGHT_BGV),
    Case("AStreche", EVERY_BASE, {"zeros": 4, "copies": 2}, narrow={"pivots": 8}, tight=TIGHT_BGV),
    Case("Smuche", "own", {"zeros": 8}, tight=he.BGV()),
]


def cases(wanted=lambda case: True):
    chosen = [pytest.param(case, id=case.name) for case in CASES if wanted(case)]
    return pytest.mark.parametrize("case", chosen)


both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])
every_base = pytest.mark.parametrize(
    ("case", "base"),
    [pytest.param(c, base, id=f"{c.name}-{base}") for c in CASES for base in c.bases.split()],
)


@functools.cache
def key_of(scheme):
    return scheme.keygen()


def key_for(case, base="own"):
    if base.startswith("openfhe"):
        require_openfhe()
    return key_of(case.cache().scheme() if base == "own" else BASES[base]())


def assert_column(key, encrypted, values):
    bound = Fraction(encrypted.he.info()["error_bound"] or 0)
    assert bound < 1e-3
    for found, value in zip(encrypted.he.decrypt(key), values, strict=True):
        assert abs(Fraction(found) - Fraction(value)) <= bound


@every_base
@both_forms
def test_numbers(case, base, published):
    key = key_for(case, base)
    with he.Encryptor(key.public, case.cache(published)) as encryptor:
        for value in (0, 1, -1, 10**7, -(10**7), case.largest, -case.largest):
            assert key.decrypt(encryptor.encrypt(value)) == value
        for value in (0.0, 19.99, -0.07):
            assert key.decrypt(encryptor.encrypt(value)) == pytest.approx(value, abs=1e-4)


@every_base
@both_forms
def test_columns_sum_and_mix_with_ordinary_ones(case, base, published):
    key = key_for(case, base)
    whole = pd.Series([0, -7, 10**7])
    prices = pd.Series([0.0, 19.99, -9_999_999.99, 1e7])
    with he.Encryptor(key.public, case.cache(published)).fill() as encryptor:
        counts, money = whole.he.encrypt(encryptor), prices.he.encrypt(encryptor)
    assert key.decrypt((3 * counts + whole.he.encrypt(key)).sum()) == 4 * whole.sum()
    assert_column(key, money, prices)
    assert key.decrypt(money.sum()) == pytest.approx(20.0, abs=1e-3)
    if not base.startswith("openfhe"):
        assert_column(key, pickle.loads(pickle.dumps(money)), prices)
        assert pickle.loads(pickle.dumps(counts)).he.decrypt(key).tolist() == whole.tolist()


@cases()
def test_defaults_work_with_a_key_from_the_scheme(case):
    cache = getattr(he.caches, case.name)()
    key = key_of(cache.scheme())
    with he.Encryptor(key, cache) as encryptor:
        assert key.decrypt(encryptor.encrypt(-(10**7))) == -(10**7)


@every_base
def test_repaired_bounds_and_sizes_do_not_depend_on_the_value(case, base):
    with he.Encryptor(key_for(case, base).public, case.cache()) as encryptor:
        for values in ([0, 1, -(10**7)], [0.0, 1.5, -999_999.5]):
            seen = set()
            for value in values:
                column = pd.Series([value]).he.encrypt(encryptor, bound=10**7, **places(encryptor))
                info = column.he.info()
                stored = 0 if base.startswith("openfhe") else len(pickle.dumps(column))
                seen.add((repr(info), stored))
            assert len(seen) == 1


def places(encryptor):
    return {"decimals": 1} if encryptor._encrypter.is_exact else {}


@cases()
def test_only_the_published_form_warns(case):
    kind = getattr(he.caches, case.name)
    with pytest.warns(he.InsecureSchemeWarning, match=f"{case.name} as published") as caught:
        kind(unsafe_as_published=True)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kind()
    with pytest.raises(TypeError, match="True or False"):
        kind(unsafe_as_published="no")


@cases(lambda case: case.narrow)
@both_forms
def test_a_value_outside_the_range_is_refused(case, published):
    key = key_for(case)
    with he.Encryptor(key.public, case.cache(published, **case.narrow)) as encryptor:
        for value in (10**7, -(10**7)):
            with pytest.raises(he.CapacityError, match="range"):
                encryptor.encrypt(value)
        assert key.decrypt(encryptor.encrypt(5)) == 5


@cases()
def test_unsupported_bases_are_refused(case):
    with pytest.warns(he.InsecureSchemeWarning):
        keys = [key_of(he.FAHE1())]
    if "paillier" not in case.bases:
        keys.append(key_for(case, "paillier"))
    for key in keys:
        with pytest.raises(ValueError, match=f"{case.name} runs on .*scheme"):
            he.Encryptor(key, case.cache())


@cases(lambda case: case.tight)
def test_a_key_with_too_little_room_is_refused(case):
    with pytest.raises(he.CapacityError, match="too little room"):
        he.Encryptor(key_of(case.tight).public, case.cache(published=True))


@cases()
@both_forms
def test_stats_and_closing(case, published):
    with he.Encryptor(key_for(case).public, case.cache(published)).fill() as encryptor:
        filled = encryptor.stats
        assert min(filled.available, filled.cache_bytes, filled.offline_encryptions) > 0
        assert filled.offline_seconds > 0
        assert filled.additions == filled.multiplications == filled.encryptions == 0
        encryptor.encrypt(1234)
        assert encryptor.stats.additions + encryptor.stats.multiplications > 0
    assert encryptor.stats.available == encryptor.stats.cache_bytes == 0


@cases()
def test_a_pickle_carries_the_settings_alone(case):
    key = key_for(case)
    with he.Encryptor(key.public, case.cache()).fill() as encryptor:
        encryptor.encrypt(1)
        data = pickle.dumps(encryptor)
        assert len(data) < len(pickle.dumps(key.public)) + 1000
        with pickle.loads(data) as copy:
            assert repr(copy) == repr(encryptor)
            assert copy.stats.additions == copy.stats.hits == 0
            assert key.decrypt(copy.encrypt(-42)) == -42


@cases()
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_shares_no_randomness(case, tmp_path):
    key = key_for(case)
    with he.Encryptor(key.public, case.cache()).fill() as encryptor:
        if (child := os.fork()) == 0:
            try:
                numbers = [encryptor.encrypt(7) for _ in range(3)]
                (tmp_path / "child").write_bytes(pickle.dumps(numbers))
            finally:
                os._exit(0)
        numbers = [encryptor.encrypt(7) for _ in range(3)]
    os.waitpid(child, 0)
    numbers += pickle.loads((tmp_path / "child").read_bytes())
    assert [key.decrypt(number) for number in numbers] == [7] * 6
    # The middle of a stored number lies in its mask, which shared randomness would repeat.
    stored = [np.frombuffer(pickle.dumps(number), np.uint8) for number in numbers]
    assert len({data[len(data) // 2 :][:64].tobytes() for data in stored}) == 6


@cases()
@both_forms
def test_the_memory_guard_counts_expanded_ciphertexts(case, published, monkeypatch):
    key = key_for(case)
    with he.Encryptor(key, case.cache(published)) as encryptor:
        each = pd.Series([12345]).he.encrypt(encryptor).array.nbytes
        assert encryptor._encrypter.ciphertext_memory(1) > 0.99 * each
        monkeypatch.setattr(he._base.memory, "available_memory", lambda: 2**28)
        with pytest.raises(he.CapacityError, match="pack"):
            pd.Series(range(10_000)).he.encrypt(encryptor)


@cases()
def test_an_unpickled_unsafe_cache_warns(case):
    stored = pickle.dumps(case.cache(published=True))
    with pytest.warns(he.InsecureSchemeWarning, match="as published"):
        pickle.loads(stored)
