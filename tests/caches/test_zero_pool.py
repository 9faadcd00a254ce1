"""A pool entry is used once, whatever happens to the pool."""

import copy
import multiprocessing
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.caches import ZeroPool
from tests.support.processes import run_python

pytestmark = pytest.mark.once


def fingerprints(encryptor, count):
    """Encryptions of one value are equal only if they share a pool entry."""
    return [pickle.dumps(encryptor.encrypt(1)) for _ in range(count)]


def wait_until_available(encryptor, count):
    deadline = time.monotonic() + 60
    while encryptor.stats.available < count:
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def warm(key):
    with he.Encryptor(key.public, ZeroPool(16, refill=False)) as encryptor:
        yield encryptor.fill()


def test_fingerprints_would_show_a_repeat(warm):
    number = warm.encrypt(1)
    assert pickle.dumps(number) == pickle.dumps(pickle.loads(pickle.dumps(number)))


def test_stats_follow_a_fill_and_a_drain(key, warm):
    full = warm.stats
    assert (full.available, full.hits, full.misses) == (16, 0, 0)
    assert 16 * 2**17 <= full.cache_bytes < 17 * 2**17
    assert full.offline_seconds > 0

    values = pd.Series(np.arange(20 * 4096) / 4)
    assert values.he.encrypt(warm).he.decrypt(key).equals(values)
    empty = warm.stats
    assert (empty.available, empty.cache_bytes, empty.hits, empty.misses) == (0, 0, 16, 4)


def test_without_a_cache(key):
    encryptor = he.Encryptor(key, threads=1).fill()
    assert key.decrypt(encryptor.encrypt(19.994, decimals=2, bound=20)) == 19.99
    assert np.isnan(encryptor.encrypt(None))
    assert encryptor.stats.hits == encryptor.stats.available == 0


def test_background_refill(key):
    with he.Encryptor(key, ZeroPool(8)) as encryptor:
        wait_until_available(encryptor, 8)
        assert key.decrypt(sum(encryptor.encrypt(n) for n in range(8))) == 28
        wait_until_available(encryptor, 8)
        assert encryptor.stats.hits == 8
    assert encryptor.stats.available == 0
    with pytest.raises(ValueError, match="closed"):
        encryptor.encrypt(1)


def test_single_use_across_threads(key):
    with he.Encryptor(key.public, ZeroPool(100)).fill() as encryptor, ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(fingerprints, [encryptor] * 8, [40] * 8))
        assert encryptor.stats.hits >= 100
    assert len({each for batch in batches for each in batch}) == 320


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_a_copy_starts_empty(key, warm, duplicate):
    twin = duplicate(warm)
    assert (twin.stats.available, warm.stats.available) == (0, 16)
    assert len({*fingerprints(twin.fill(), 16), *fingerprints(warm, 16)}) == 32
    assert twin.stats.hits == warm.stats.hits == 16


def test_a_pickle_holds_no_entry(key, warm):
    assert len(pickle.dumps(warm)) < len(pickle.dumps(key.public)) + 300


def test_one_description_makes_separate_pools(key):
    pool = ZeroPool(4, refill=False)
    first, second = (he.Encryptor(key.public, pool).fill() for _ in range(2))
    assert len({*fingerprints(first, 4), *fingerprints(second, 4)}) == 8


def test_single_use_across_spawn(warm):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        theirs = pool.starmap(fingerprints, [(warm, 8), (warm, 8)])
    assert len({*theirs[0], *theirs[1], *fingerprints(warm, 16)}) == 32
    assert warm.stats.hits == 16


@pytest.mark.parametrize("refill", [False, True])
def test_single_use_across_fork(refill):
    code = """
        import hashlib, os, pickle, sys, time
        import hecache as he

        refill = sys.argv[1] == "True"
        key = he.keygen()
        encryptor = he.Encryptor(key.public, he.caches.ZeroPool(64, refill=refill)).fill()

        def report():
            for _ in range(4):
                number = encryptor.encrypt(1)
                assert key.decrypt(number) == 1
                os.write(1, hashlib.sha256(pickle.dumps(number)).hexdigest().encode() + b"\\n")

        for _ in range(12):
            report()  # with refill, the fork then lands in the middle of one
            if (child := os.fork()) == 0:
                assert encryptor.stats.available == 0
                report()
                while refill and encryptor.stats.available < 8:
                    time.sleep(0.001)
                encryptor.close()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        assert encryptor.stats.hits == 48
    """
    lines = run_python(code, refill).stdout.split()
    assert len(lines) == len(set(lines)) == 96


def test_exit_during_a_refill_and_a_daemon_threads_call():
    code = """
        import ctypes, os, sys, threading, time
        import numpy as np, pandas as pd, hecache as he

        key = he.keygen()
        kept, leaked = (he.Encryptor(key.public, he.caches.ZeroPool(4000)) for _ in range(2))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(leaked))
        if (child := os.fork()) == 0:
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0

        def encrypt_for_ever(values=pd.Series(np.arange(200_000))):
            while True:
                values.he.encrypt(key.public)

        threading.Thread(target=encrypt_for_ever, daemon=True).start()
        time.sleep(0.02)
    """
    assert run_python(code, env={"PYTHONWARNINGS": "ignore::DeprecationWarning"}).stderr == ""


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda key: ZeroPool(0), ValueError, "capacity must be at least 1"),
        (lambda key: ZeroPool(1.5), TypeError, "capacity must be a whole number"),
        (lambda key: he.Encryptor(key, ZeroPool(10**9)), he.CapacityError, "lower the capacity"),
        (lambda key: he.Encryptor(key, ZeroPool), TypeError, r"like he\.caches\.ZeroPool\(\)"),
        (lambda key: he.Encryptor(key, threads=0), ValueError, "threads must be at least 1"),
        (lambda key: he.Encryptor(key).encrypt("1"), TypeError, "expected a number, not str"),
        (lambda key: he.Encryptor(key).encrypt(np.inf), ValueError, "the value is infinite"),
    ],
)
def test_misuse(key, make, error, message):
    with pytest.raises(error, match=message):
        make(key)
