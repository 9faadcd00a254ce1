"""Evaluation keys, their files, and the core's packing of explicit sums."""

import copy
import os
import pickle
import random
import struct
import threading

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._base.job import Job
from hecache._keys import keys
from tests.support.paths import FROZEN
from tests.support.stores import numbers, pack, sums_of


@pytest.fixture(scope="module")
def evaluation(key):
    return key.evaluation_key()


@pytest.fixture(scope="module")
def stored(evaluation):
    return _core.write_evaluation_key(evaluation._key)


def drawn(count, bits=31):
    generator = random.Random(count)
    return [generator.randrange(1 - 2**bits, 2**bits) for _ in range(count)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 3, 10, 16, 17, 100])
def test_sums_keep_their_order(key, evaluation, count, threads):
    values = drawn(count)
    packed = pack(sums_of(key.public, values), evaluation, threads)
    assert packed.summarize().ciphertexts == 1
    assert numbers(key, packed) == values


def test_four_thousand_totals_take_one_ciphertext_and_can_be_summed(key, evaluation):
    values = drawn(4000)
    data = _core.write_column(b"", [pack(sums_of(key, values), evaluation)])
    assert len(data) < 102_000
    (packed,) = _core.read_column(data)[1]
    assert numbers(key, packed) == values
    weights = drawn(4000, 20)
    total = _core.weighted_sums([(packed, range(4000), np.array(weights), 0)], None, 1, Job(""))
    assert numbers(key, total) == [sum(x * w for x, w in zip(values, weights, strict=True))]


def test_wide_sums_and_empty_groups(key, evaluation):
    values, weights = drawn(60), drawn(60, 32)
    ids = [i % 7 * 2 for i in range(60)]
    expected = [0] * 13
    for group, value, weight in zip(ids, values, weights, strict=True):
        expected[group] += value * weight
    packed = pack(sums_of(key.public, values, ids, weights), evaluation)
    assert packed.summarize().ciphertexts > 1 and len(packed.block_starts()) == 2
    assert numbers(key, packed) == expected


@pytest.mark.parametrize(
    ("ring_size", "prime_bits", "modulus"),
    [
        (2048, (53,), 2**32 + 1),
        (4096, (60,), 2**33),
        (4096, (60, 46), 2**59 - 55),
        (4096, (17, 20, 30, 39), 2**40),
        (8192, (60, 60, 60), 2**62),
        (16384, (50, 50), 2**62),
        (32768, (60, 60), 3**37),
    ],
)
def test_other_parameters(ring_size, prime_bits, modulus):
    key = he.BGV(ring_size=ring_size, prime_bits=prime_bits, plaintext_modulus=modulus).keygen()
    values = drawn(11)
    packed = pack(sums_of(key.public, values), pickle.loads(pickle.dumps(key.evaluation_key())))
    assert len(packed.block_starts()) == 2 and packed.summarize().load <= 1
    assert numbers(key, packed) == values


def test_parameters_that_do_not_suit():
    tight = he.BGV(ring_size=2048, prime_bits=(53,), plaintext_modulus=2**35).keygen()
    with pytest.raises(he.CapacityError, match=r"no room for the noise.*more prime_bits"):
        tight.evaluation_key()
    vast = he.BGV(ring_size=32768, prime_bits=(27,) * 32).keygen()
    with pytest.raises(he.CapacityError, match=r"1 GiB.*fewer primes"):
        vast.evaluation_key()


@pytest.mark.parametrize("name", ["ckks/secret", "paillier/secret", "openfhe/bgv-secret"])
def test_other_schemes_have_none(name):
    other = he.load_key(FROZEN / "v1" / f"{name}.key")
    with pytest.raises(TypeError, match=r"only keys of he\.BGV.*he\.keygen"):
        other.evaluation_key()
    with pytest.raises(ValueError, match="only hecache's own BGV"):
        _core.EvaluationKey(other._key, Job(""))


def test_packing_refuses_another_key_and_whole_blocks(key, evaluation):
    other = he.keygen()
    with pytest.raises(he.WrongKeyError, match=f"evaluation key .*{key.id:.8}.*{other.id:.8}"):
        pack(sums_of(other, [1, 2]), evaluation)
    with pytest.raises(ValueError, match="only blocks of one number"):
        pack(_core.encrypt_integers(key._key, np.array([1, 2]), 1, True, Job("")), evaluation)


@pytest.mark.parametrize("threads", [1, 2])
def test_packing_can_be_interrupted(key, evaluation, threads):
    class Interrupted(Job):
        def __call__(self, fraction):
            raise KeyboardInterrupt(fraction)

    one = sums_of(key, [1])
    wide = [(one, np.zeros(200, np.int64), np.array([1]), 64 * k) for k in range(20)]
    many = _core.weighted_sums(wide, np.arange(200), 200, Job(""))
    with pytest.raises(KeyboardInterrupt) as stop:
        _core.pack(many, evaluation._key, Interrupted("", threads))
    assert 0 <= stop.value.args[0] < 1


def test_files_and_pickles(key, evaluation, stored, tmp_path):
    path = tmp_path / "server.key"
    evaluation.save(path)
    assert path.read_bytes() == stored and len(stored) == 3_688_786
    with pytest.raises(FileExistsError, match="never overwrites"):
        evaluation.save(path)
    pickled = pickle.dumps(evaluation)
    assert b"hecache._unpickle" in pickled and copy.deepcopy(evaluation) is evaluation
    for loaded in (he.load_key(path), pickle.loads(pickled)):
        assert isinstance(loaded, he.EvaluationKey) and loaded.id == key.id
        assert repr(loaded) == f"<hecache.EvaluationKey {key.id:.8} (BGV)>"
        assert numbers(key, pack(sums_of(key, [4, -9, 0]), loaded)) == [4, -9, 0]
    with pytest.raises(TypeError, match=r"comes from key\.evaluation_key"):
        he.EvaluationKey(key)


def test_only_an_evaluation_key_may_pass_the_size_of_other_keys(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_MAX_FILE_BYTES", 1000)
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=(stored,))
    writer.start()
    assert isinstance(he.load_key(pipe), he.EvaluationKey)
    writer.join()
    monkeypatch.setattr(keys, "_MAX_EVALUATION_BYTES", 1000)
    (tmp_path / "long").write_bytes(stored)
    with pytest.raises(he.CorruptDataError, match="truncated"):
        he.load_key(tmp_path / "long")


def resealed(data, offset=0, new=b""):
    content = bytearray(data[:-16])
    content[offset : offset + len(new)] = new
    content[28:36] = struct.pack("<Q", len(content) - 36)
    return bytes(content) + _core.checksum(content)


DIGIT_BITS = 36 + 29
DAMAGE = {
    "is truncated": lambda data: data[:-1],
    "longer than its header": lambda data: data + b"\0",
    "fails its checksum": lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:],
    "version 1 has no evaluation keys": lambda data: resealed(data, 8, b"\1"),
    "digit size is out of range": lambda data: resealed(data, DIGIT_BITS, b"\0"),
    "no room for noise": lambda data: resealed(data, DIGIT_BITS, b"\x19"),
    "a length runs past the end": lambda data: resealed(data, DIGIT_BITS, b"\1"),
    "left over": lambda data: resealed(data + b"\0"),
    "a residue is past its prime": lambda data: resealed(data, DIGIT_BITS + 1, b"\xff" * 7),
    "its scheme has no evaluation keys": lambda _: resealed(
        (FROZEN / "v1" / "paillier" / "public.key").read_bytes(), 8, b"\2\0\7"
    ),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_damage(stored, problem, tmp_path):
    (path := tmp_path / "server.key").write_bytes(DAMAGE[problem](stored))
    with pytest.raises(he.CorruptDataError, match=f"server.key.*evaluation key cannot.*{problem}"):
        he.load_key(path)


def test_one_kind_of_key_is_not_read_as_another(key, stored):
    with pytest.raises(ValueError, match="holds an evaluation key"):
        _core.read_key(stored, None)
    with pytest.raises(ValueError, match="is no evaluation key"):
        _core.read_evaluation_key(_core.write_key(key.public._key, None))


def test_it_neither_encrypts_nor_decrypts(key, evaluation, tmp_path, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    plain = pd.Series([1, 2])
    encrypted = plain.he.encrypt(key)
    assert he.dask
    for use in (
        plain.he.encrypt,
        encrypted.he.decrypt,
        encrypted.he.repack,
        he.Encryptor,
        lambda given: he.sql.connect(f"sqlite:///{tmp_path}/t.db", given),
        dd.from_pandas(plain).he.encrypt,
        dd.from_pandas(encrypted).he.decrypt,
    ):
        with pytest.raises(TypeError, match="an evaluation key only packs sums"):
            use(evaluation)
    evaluation.save(tmp_path / "server")
    monkeypatch.setenv("HECACHE_KEY", str(tmp_path / "server"))
    for use in (plain.he.encrypt, encrypted.he.decrypt):
        with pytest.raises(he.WrongKeyError, match=r"default key .* is an evaluation key"):
            use()


def test_a_table_never_replaces_its_file(key, evaluation, stored, tmp_path):
    evaluation.save(path := tmp_path / "server")
    with pytest.raises(FileExistsError, match="key"):
        pd.DataFrame({"x": [1]}).he.encrypt(key).he.to_parquet(path)
    assert path.read_bytes() == stored
