"""Schemes, key files and the default key."""

import copy
import dataclasses
import os
import pickle
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache import _core

pytestmark = pytest.mark.once


@pytest.fixture
def default_path(tmp_path):
    return tmp_path / "config" / "hecache" / "default.key"


@pytest.mark.filterwarnings("ignore:FAHE. is experimental")
def test_save_and_load(exact_key, encrypting_key, tmp_path):
    exact_key.save(tmp_path / "owner.key")
    exact_key.public.save(str(tmp_path / "owner.pub"))
    secret, public = he.load_key(tmp_path / "owner.key"), he.load_key(tmp_path / "owner.pub")

    assert stat.S_IMODE((tmp_path / "owner.key").stat().st_mode) == 0o600
    assert sorted(os.listdir(tmp_path)) == ["owner.key", "owner.pub"]
    assert (type(secret), type(public)) == (he.SecretKey, he.PublicKey)
    assert public == secret.public == exact_key.public
    assert secret.decrypt(encrypting_key.encrypt(-42)) == -42
    assert exact_key.decrypt(secret.encrypt(7)) == 7


def test_a_key_never_overwrites(key, tmp_path):
    path = tmp_path / "owner.key"
    path.write_text("precious")
    for each in (key, key.public):
        with pytest.raises(FileExistsError, match="never overwrites"):
            each.save(path)
    assert path.read_text() == "precious"
    assert os.listdir(tmp_path) == ["owner.key"]


def test_a_missing_folder_is_named(key, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/owner\.key'"):
        key.save(tmp_path / "nowhere" / "owner.key")


def test_passphrase(key, tmp_path):
    plain, locked = tmp_path / "plain.key", tmp_path / "locked.key"
    key.save(plain)
    key.save(locked, passphrase="pâté horse")

    assert he.load_key(locked, passphrase="pâté horse").decrypt(key.encrypt(5)) == 5
    assert plain.read_bytes()[-1000:-900] not in locked.read_bytes()
    with pytest.raises(he.WrongKeyError, match=r"locked\.key.*pass its passphrase"):
        he.load_key(locked)
    with pytest.raises(he.WrongKeyError, match="passphrase is wrong"):
        he.load_key(locked, passphrase="pate horse")
    with pytest.raises(ValueError, match="passphrase is empty"):
        key.save(tmp_path / "empty.key", passphrase="")


def test_no_error_holds_a_passphrase(key, tmp_path):
    # As os.environ gives a variable whose bytes are not UTF-8.
    with pytest.raises(ValueError, match="pass it as bytes") as caught:
        key.save(tmp_path / "owner.key", passphrase="hunter2\udc80")
    assert "hunter2" not in repr(caught.value)
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    ("at", "change", "error", "message"),
    [
        (11, 3, he.CorruptDataError, "not the one that its header names"),  # the scheme
        (12, 1, he.CorruptDataError, "not the one that its header names"),  # the key id
        (36, 17 ^ 1, he.WrongKeyError, "passphrase is wrong"),  # scrypt's least cost
    ],
)
def test_a_locked_key_with_another_header(key, tmp_path, at, change, error, message):
    path = tmp_path / "locked.key"
    key.save(path, passphrase="horse")
    data = bytearray(path.read_bytes()[:-16])
    data[at] ^= change
    path.write_bytes(data + _core.checksum(data))
    with pytest.raises(error, match=message):
        he.load_key(path, passphrase="horse")


def test_damaged_key_files(key, tmp_path):
    path = tmp_path / "owner.key"
    key.save(path)
    good = path.read_bytes()
    damaged = {b"": "truncated", good[:30]: "truncated", good[:-1]: "truncated"}
    damaged |= {good + b"\n": "longer", b"name,salary\n" * 9: "not written by hecache"}
    for at in [*range(70), *range(70, len(good), 4999), len(good) - 1]:
        damaged[good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]] = ""
    for content, reason in damaged.items():
        path.write_bytes(content)
        with pytest.raises(he.CorruptDataError, match=rf"owner\.key.*{reason}"):
            he.load_key(path)


def test_a_key_can_come_through_a_pipe(key, tmp_path):
    key.save(tmp_path / "owner.key")
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, (tmp_path / "owner.key").read_bytes())
        assert he.load_key(pipe).id == key.id


def test_a_secret_key_stays_put(exact_key):
    assert len(repr(exact_key)) < 60
    assert exact_key.id[:8] in repr(exact_key)
    assert copy.deepcopy(exact_key) is exact_key
    for holder in (exact_key, exact_key._key, he.Encryptor(exact_key)):
        with pytest.raises(TypeError, match="pickle"):
            pickle.dumps(holder)
    assert pickle.loads(pickle.dumps(exact_key.public)) == exact_key.public


def test_new_keys_differ():
    assert len({he.keygen().id for _ in range(20)}) == 20


def test_encrypt_creates_the_default_key_and_says_so_once(default_path, capsys):
    first = pd.Series([1, 2]).he.encrypt()
    second = pd.DataFrame({"a": [3]}).he.encrypt()

    assert capsys.readouterr().err.count(str(default_path)) == 1
    assert stat.S_IMODE(default_path.stat().st_mode) == 0o600
    assert first.he.decrypt().tolist() == [1, 2]
    assert he.load_key(default_path).decrypt(second["a"].sum()) == 3


def test_decrypt_never_creates_a_key(key, default_path):
    with pytest.raises(FileNotFoundError, match="no default key"):
        pd.Series([1]).he.encrypt(key).he.decrypt()
    assert not default_path.parent.exists()


def test_racing_first_uses_agree_on_one_key(default_path):
    with ThreadPoolExecutor(8) as pool:
        columns = list(pool.map(lambda n: pd.Series([n]).he.encrypt(), range(8)))
    assert pd.concat(columns).he.decrypt().tolist() == list(range(8))
    assert os.listdir(default_path.parent) == ["default.key"]


def test_hecache_key_names_the_file(key, tmp_path, default_path, monkeypatch):
    path = Path(tmp_path, "team.key")
    monkeypatch.setenv("HECACHE_KEY", str(path))
    with pytest.raises(FileNotFoundError, match="HECACHE_KEY names no file"):
        pd.Series([1]).he.encrypt()

    key.public.save(path)
    encrypted = pd.Series([1]).he.encrypt()
    with pytest.raises(TypeError, match="public key cannot decrypt"):
        encrypted.he.decrypt()
    path.unlink()
    key.save(path)
    assert encrypted.he.decrypt().tolist() == [1]
    assert not default_path.exists()


def test_a_locked_default_key(key, tmp_path, monkeypatch):
    key.save(tmp_path / "locked.key", passphrase="secret")
    monkeypatch.setenv("HECACHE_KEY", str(tmp_path / "locked.key"))
    with pytest.raises(he.WrongKeyError, match=r"is locked; open it with he\.load_key"):
        pd.Series([1]).he.encrypt()


def test_a_damaged_default_key_is_not_replaced(default_path):
    default_path.parent.mkdir(parents=True)
    default_path.write_bytes(b"damaged")
    with pytest.raises(he.CorruptDataError, match=r"default\.key"):
        pd.Series([1]).he.encrypt()
    assert default_path.read_bytes() == b"damaged"


def test_schemes_are_immutable_values():
    assert he.BGV() == he.BGV(prime_bits=[50, 50]) == pickle.loads(pickle.dumps(he.BGV()))
    with pytest.raises(dataclasses.FrozenInstanceError):
        he.BGV().ring_size = 1024


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"prime_bits": (54, 53)}, ValueError, "below 128-bit security.*106 bits"),
        ({"ring_size": 2048}, ValueError, "below 128-bit security.*53 bits"),
        ({"ring_size": 5000}, ValueError, "power of two"),
        ({"ring_size": 2**70}, ValueError, "power of two"),
        ({"ring_size": 4096.0}, TypeError, "whole number"),
        ({"prime_bits": (35, 35)}, ValueError, "no room for noise"),
        ({"prime_bits": (61,)}, ValueError, "17 to 60 bits"),
        ({"prime_bits": 100}, TypeError, "prime_bits"),
        ({"plaintext_modulus": 65537}, ValueError, "at least 4294967297"),
        ({"plaintext_modulus": 2**64}, ValueError, "plaintext modulus"),
    ],
)
def test_bad_parameters(parameters, error, message):
    with pytest.raises(error, match=message):
        he.BGV(**parameters)


@pytest.mark.parametrize(
    "parameters",
    [
        {"ring_size": 2048, "prime_bits": (53,), "plaintext_modulus": 2**32 + 15},
        {"ring_size": 32768, "prime_bits": (60,) * 14, "plaintext_modulus": 2**59 - 55},
    ],
)
def test_other_parameters(parameters, tmp_path):
    he.BGV(**parameters).keygen().save(tmp_path / "key")
    key = he.load_key(tmp_path / "key")
    assert key.decrypt(pd.Series([2**31, -5, 2**31]).he.encrypt(key.public).sum()) == 2**32 - 5
