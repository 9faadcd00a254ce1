"""What is Paillier's own. The contract tests cover the rest."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.processes import run_python

pytestmark = pytest.mark.once

TOY = [5, 8, 6, 1, 9, 2, 3, 11, 4, 5, 1, 10]
FORCED = [(0, 0), (2, 0), (3, 0), (3, 2), (3, 7), (3, 12)]


@pytest.fixture(scope="module")
def key():
    return he.Paillier(bits=2048).keygen()


@pytest.fixture(scope="module")
def toy(key):
    """The paper's three blocks of four values."""
    blocks = [pd.Series(TOY[i : i + 4]).he.encrypt(key.public) for i in (0, 4, 8)]
    return pd.concat(blocks, ignore_index=True)


@contextlib.contextmanager
def experiment(algorithm=0, segment=0):
    forced = he.paillier.experiment(algorithm or None, segment=segment or None)
    with pytest.MonkeyPatch.context() as patch, forced as running:
        patch.setenv("HECACHE_THREADS", "1")
        yield running


def dot(values, weights):
    return sum(int(v) * int(w) for v, w in zip(values, weights, strict=True))


def test_parameters():
    assert he.Paillier() == he.Paillier(bits=3072, s=1)
    for options in ({"bits": 2047}, {"bits": 8193}, {"bits": 2**70}, {"s": 0}, {"s": 17}):
        with pytest.raises(ValueError, match="must be"):
            he.Paillier(**options)
    with pytest.raises(TypeError):
        he.Paillier(bits=2048.5)


@pytest.mark.parametrize(("bits", "s", "slots"), [(3072, 1, 48), (2049, 2, 64), (2048, 3, 95)])
def test_full_blocks_of_extremes(bits, s, slots):
    key = he.Paillier(bits, s).keygen()
    assert key._key.slots == slots
    for extreme in (-(2**31), 2**31 - 1):
        values = pd.Series([extreme] * slots + [1])
        encrypted = values.he.encrypt(key.public)
        assert key.decrypt(encrypted).equals(values)
        weights = [0] * (slots - 1) + [2**29 - 1, 1]
        assert key.decrypt(encrypted.dot(weights)) == dot(values, weights)


def test_toy_sum_by_algorithm_1(key, toy):
    with experiment(1) as counted:
        assert key.decrypt(toy.sum()) == 65
        assert counted.multiplications == 2
        with pytest.raises(ValueError, match="Algorithm 1 needs one weight"):
            toy.iloc[1:].sum()


@pytest.mark.parametrize("forced", FORCED, ids=str)
def test_toy_examples(key, toy, forced):
    predicate = [bit == "1" for bit in "100101101000"]
    with experiment(*forced):
        assert key.decrypt(toy.sum()) == 65
        assert key.decrypt(toy.dot([2, 1, 1, 6, 0, 3, 2, 0, 1, 0, 5, 1])) == 61
        assert key.decrypt(toy[predicate].sum()) == 15


@pytest.mark.parametrize("forced", FORCED, ids=str)
def test_a_neighbouring_slot_does_not_carry(key, forced):
    """With the paper's 32-bit slots, this comes out one too high."""
    with experiment(*forced):
        assert key.decrypt(pd.Series([1, 2**31]).he.encrypt(key).dot([2, 1])) == 2147483650


def test_the_bound_of_algorithm_3():
    key = he.Paillier(bits=2049, s=2).keygen()
    assert key._key.slots == 64
    rng = np.random.default_rng(3)
    values = pd.Series(rng.integers(-1000, 1000, 64 * 7 * 24))
    encrypted, mask = values.he.encrypt(key), rng.random(len(values)) < 0.5
    counts = {}
    for forced in [(0, 0), (2, 0), (3, 7)]:
        with experiment(*forced) as counted:
            total = encrypted[mask].sum()
        assert key.decrypt(total) == values[mask].sum()
        counts[forced] = counted.multiplications
    assert counts[2, 0] == mask.sum() - 64
    # Each slot takes a multiplication for nearly every segment, whatever is shared.
    assert 1 / 7 < counts[3, 7] / len(values) <= 0.27
    assert counts[0, 0] / len(values) <= 0.27


@pytest.mark.parametrize("share", [0.01, 0.2, 0.9])
def test_the_choice_costs_no_more_than_any_forced_algorithm(key, share):
    encrypted = pd.Series(np.arange(32 * 60)).he.encrypt(key)
    mask = np.random.default_rng(5).random(len(encrypted)) < share
    counts = []
    for forced in [(0, 0), (2, 0), (3, 3), (3, 5), (3, 10)]:
        with experiment(*forced) as counted:
            encrypted[mask].sum()
        counts.append(counted.multiplications)
    assert counts[0] == min(counts)


@pytest.mark.parametrize("forced", FORCED, ids=str)
def test_signed_weights_over_several_batches(key, forced):
    rng = np.random.default_rng(7)
    values = rng.integers(-(2**31), 2**31, 32 * 65 + 5)
    weights = rng.integers(-500, 500, len(values))
    with experiment(*forced):
        total = pd.Series(values).he.encrypt(key).dot(weights)
    assert key.decrypt(total) == dot(values, weights)


def test_sums_of_sums_stay_exact(key):
    """Slots that are not selected grow too, and here they are the largest."""
    values = [2**31 - 1, 1, -(2**31), 2**31 - 1]
    encrypted, weights = pd.Series(values).he.encrypt(key), [1, 2**28 - 1, 0, -3]
    column = pd.concat([encrypted, encrypted, encrypted.head(1).he.repack(key)], ignore_index=True)
    sums = (column * [*weights, 1, 1, 1, 1, -5]).groupby([0] * 4 + [1] * 4 + [2]).sum()
    expected = [dot(values, weights), sum(values), -5 * values[0]]
    mixes = [[2**31 - 1, -1, 7], [1, 1, 1], [-3, 2**20, 0]]
    for _ in range(2):
        assert key.decrypt(sums + sums).tolist() == [2 * each for each in expected]
        weighted = sums.take([0, 1, 2] * 3) * np.ravel(mixes)
        sums = pickle.loads(pickle.dumps(weighted.groupby(np.repeat([0, 1, 2], 3)).sum()))
        expected = [dot(expected, mix) for mix in mixes]
    assert key.decrypt(sums).tolist() == expected


@pytest.mark.parametrize("threads", ["1", "3"])
def test_an_unfiltered_sum_is_one_ciphertext(key, monkeypatch, threads):
    monkeypatch.setenv("HECACHE_THREADS", threads)
    total = pd.Series(range(1000)).he.encrypt(key).sum()
    assert key.decrypt(total) == 499_500
    assert len(pickle.dumps(total)) < len(pickle.dumps(key.encrypt(0))) + 256


def test_experiments_are_checked():
    for algorithm, segment in [(4, None), (2, 5), (3, 13)]:
        with pytest.raises(ValueError, match="lgorithm"):
            he.paillier.experiment(algorithm, segment=segment)
    with he.paillier.experiment(), pytest.raises(ValueError, match="is running"):
        he.paillier.experiment().__enter__()


def test_zero_pool(key):
    values = pd.Series(range(-50, 50))
    with he.Encryptor(key.public, he.caches.ZeroPool(capacity=3, refill=False)) as encryptor:
        assert key.decrypt(values.he.encrypt(encryptor.fill())).equals(values)
        assert (encryptor.stats.hits, encryptor.stats.misses) == (3, 1)


def test_encryption_is_randomised(key):
    assert len({pickle.dumps(key.encrypt(0)) for _ in range(200)}) == 200


def test_a_fork_while_the_table_is_built():
    run_python(
        """
        import os, signal, threading, time
        import hecache as he

        key = he.Paillier(bits=2048, s=2).keygen()
        builder = threading.Thread(target=key.encrypt, args=[1])
        builder.start()
        time.sleep(0.02)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(key.decrypt(key.encrypt(5)) != 5)
        builder.join()
        assert os.wait()[1] == 0
        """
    )


def test_info_admits_the_rows_that_a_packed_sum_carries(key):
    def carried(**options):
        column = pd.Series([111, 222, 333, 444]).he.encrypt(key, **options)
        return column[:1].groupby([0]).sum().he.info()["carried_rows"]

    assert carried() >= 3
    assert carried(packed=False) == 0
