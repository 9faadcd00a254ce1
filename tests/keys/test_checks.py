"""Keys that are not what they seem, passphrases, and arguments or work of an absurd size."""

import os
import pickle
import unicodedata
from decimal import Decimal

import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache.openfhe import import_key
from tests.support import paths
from tests.support.processes import run_python

pytestmark = pytest.mark.once


def sample(scheme, kind):
    return (paths.FROZEN / "openfhe-1.6" / f"{scheme}-{kind}.bin").read_bytes()


def imported(scheme, kind):
    return import_key(sample(scheme, "context"), sample(scheme, kind))


def body(key):
    return _core.write_key(key._key, None)[:-16]


def assert_refused(data, path):
    path.write_bytes(data + _core.checksum(data))
    with pytest.raises(he.CorruptDataError, match="does not match"):
        he.load_key(path)


def test_the_secret_of_another_pair(exact_key, other_exact_key, tmp_path):
    # Under FAHE the header's id is all there is of the public half.
    public = 36 if "FAHE" in repr(exact_key) else len(body(exact_key.public))
    assert_refused(body(exact_key)[:public] + body(other_exact_key)[public:], tmp_path / "key")


@pytest.mark.parametrize(
    "make",
    [
        he.keygen,
        he.BGV(ring_size=2048, prime_bits=(53,), plaintext_modulus=2**32 + 15).keygen,
        he.CKKS().keygen,
        lambda: imported("bgv", "secret"),
        lambda: imported("ckks", "secret"),
    ],
)
def test_one_wrong_coefficient_of_a_secret(make, tmp_path):
    key = make()
    key.save(tmp_path / "good")
    assert he.load_key(tmp_path / "good").public == key.public
    data = body(key)
    data[-7] = 0 if data[-7] else 1
    assert_refused(data, tmp_path / "bad")


@pytest.mark.parametrize("scheme", ["bgv", "ckks"])
def test_two_keys_from_openfhe_with_one_tag(scheme):
    public, secret = imported(scheme, "public"), imported(scheme, "secret")
    data = body(public)
    data[-100] ^= 1
    other = he._unpickle.public_key(bytes(data + _core.checksum(data)))

    assert other.id == public.id == secret.id
    assert other != public and other.fingerprint != public.fingerprint
    assert other != secret.public and secret.public != other
    assert public == secret.public and imported(scheme, "secret").public == public
    assert pickle.dumps(secret.public) == pickle.dumps(pickle.loads(pickle.dumps(secret.public)))
    for copy in (imported(scheme, "public"), pickle.loads(pickle.dumps(public))):
        assert (copy, copy.fingerprint) == (public, public.fingerprint)


def test_the_id_of_our_own_key_is_its_fingerprint(exact_key):
    assert exact_key.public.fingerprint == exact_key.id


def test_a_passphrase_for_an_unlocked_key_warns(key, tmp_path):
    key.save(tmp_path / "open.key")
    key.public.save(tmp_path / "open.pub")
    with pytest.warns(UserWarning, match=r"open\.key' is not locked") as caught:
        assert he.load_key(tmp_path / "open.key", passphrase="hunter2").id == key.id
    assert caught[0].filename == __file__ and "hunter2" not in str(caught[0].message)
    assert he.load_key(tmp_path / "open.pub", passphrase="hunter2") == key.public


COMPOSED = "Zo\u00eb \u00c5s"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)
MIXED = "Zo\u00eb A\u030as"


def test_a_passphrase_opens_however_its_accents_are_typed(key, tmp_path):
    key.save(path := tmp_path / "key", passphrase=MIXED)
    for typed in (COMPOSED, DECOMPOSED.encode()):
        assert he.load_key(path, passphrase=typed).id == key.id


@pytest.mark.parametrize(
    ("locked", "typed"),
    [(DECOMPOSED.encode(), COMPOSED), (MIXED.encode(), MIXED), (b"\xff\xe9", b"\xff\xe9")],
)
def test_a_key_locked_under_any_bytes_opens(key, tmp_path, locked, typed):
    (path := tmp_path / "key").write_bytes(_core.write_key(key._key, locked))
    assert he.load_key(path, passphrase=typed).id == key.id


@pytest.mark.parametrize("letter", ["k", "\u85aa", "\U0001f511"])
def test_the_longest_file_names(key, tmp_path, letter):
    name = letter * (os.pathconf(tmp_path, "PC_NAME_MAX") // len(letter.encode()))
    key.save(tmp_path / name)
    assert he.load_key(tmp_path / name).id == key.id
    pd.DataFrame({"x": [4]}).he.encrypt(key).he.to_parquet(path := tmp_path / f"t{name[1:]}")
    assert key.decrypt(he.read_parquet(path)["x"].sum()) == 4


@pytest.mark.parametrize(
    "text", ["1e999999999", "3e-999999999", pytest.param("7" * 10**6, id="a million digits")]
)
def test_absurd_decimals_are_refused(key, text):
    number, x = Decimal(text), pd.Series([1, 2]).he.encrypt(key)
    for attempt in (
        lambda: key.encrypt(0, bound=number),
        lambda: pd.Series([0.0]).he.encrypt(key, bound=number),
        lambda: key.encrypt(number),
        lambda: key.encrypt(number, decimals=2),
        lambda: pd.Series([0.5, number]).he.encrypt(key, decimals=2),
        lambda: x * number,
        lambda: x / number,
        lambda: x.sum() + number,
        lambda: x.where(pd.Series([True, False]), number),
    ):
        with pytest.raises(ValueError, match=r"exponent|places from the point"):
            attempt()


def test_work_past_an_address_space_limit():
    code = """
        import pickle, resource
        from pathlib import Path
        import numpy as np, pandas as pd, pytest
        import hecache as he

        key, ones = he.keygen(), pd.Series(np.ones(8_000_000, np.int64))
        small = ones[:3].he.encrypt(key)
        large = ones.he.encrypt(key.public)
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 40 * 2**20,) * 2)
        for work in (
            lambda: large.he.decrypt(key),
            lambda: pickle.dumps(large),
            lambda: ones[:2000].he.encrypt(key.public, packed=False),
        ):
            with pytest.raises(he.CapacityError, match="not enough memory.*batches") as caught:
                work()
            assert isinstance(caught.value, MemoryError)
        assert key.decrypt(small.sum()) == 3
    """
    run_python(code, env={"HECACHE_THREADS": "1"})
