"""The schemes that run on OpenFHE's own calls, against the real wheel."""

import collections
import dataclasses
import os
import pickle
import platform
import re
import subprocess
import sys
import textwrap
import time
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import _backend, _wheel
from tests.support import paths

BGV, CKKS = he.openfhe.BGV, he.openfhe.CKKS


@pytest.fixture(scope="module")
def openfhe():
    try:
        return _wheel.load()
    except ImportError as problem:
        supported = sys.version_info[:2] == (3, 10) and platform.machine() == "x86_64"
        if supported and os.environ.get("CI"):
            raise
        pytest.skip(str(problem))


@pytest.fixture(scope="module", params=[BGV, CKKS])
def key(request, openfhe):
    return request.param().keygen()


@pytest.fixture
def calls(openfhe, monkeypatch):
    """Counts the calls of OpenFHE's methods, which still run."""
    counts = collections.Counter()

    def count(name):
        real = getattr(openfhe.CryptoContext, name)

        def counted(*arguments):
            counts[name] += 1
            return real(*arguments)

        monkeypatch.setattr(openfhe.CryptoContext, name, counted)

    for name in ("Encrypt", "Decrypt", "EvalMultNoCheck"):
        count(name)
    for name in ("Add", "Sub", "Negate"):
        count(f"Eval{name}InPlace")
    return counts


def run(program):
    """In a process of its own, where a deadlock is a timeout. Two OpenMP threads make a team."""
    header = "import gc, os, threading, time, openfhe, pandas as pd, hecache as he\n"
    done = subprocess.run(
        [sys.executable, "-c", header + textwrap.dedent(program)],
        env={**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
        timeout=90,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize(
    ("scheme", "settings", "message"),
    [
        (BGV, {"ring_size": 4096}, "ring_size must be"),
        (BGV, {"depth": 0}, "at least 1"),
        (BGV, {"depth": 3}, "below 128-bit security"),
        (BGV, {"plaintext_modulus": 65537}, "at least"),
        (BGV, {"plaintext_modulus": 2**32 + 15}, "1 modulo 16384"),
        (BGV, {"plaintext_modulus": 2**32 + 1}, "must be a prime"),
        (BGV, {"plaintext_modulus": 2**64 - 2**32 + 1}, r"below 2\^45"),
        (CKKS, {"scale_bits": 60}, "from 30 to 59"),
        (CKKS, {"depth": 3, "scale_bits": 52}, "below 128-bit security"),
    ],
)
def test_bad_parameters(scheme, settings, message):
    with pytest.raises(ValueError, match=message):
        scheme(**settings)


def test_schemes_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        BGV().depth = 2


def test_primality_agrees_with_trial_division():
    # The last is a strong pseudoprime to every base up to 13.
    for odd in [*range(2**32 + 1, 2**32 + 400, 2), BGV.plaintext_modulus, 3474749660383]:
        assert _backend._is_prime(odd) == (odd % np.arange(3, int(odd**0.5) + 1, 2)).all()


def test_keygen_without_the_wheel_names_the_pythons(monkeypatch):
    monkeypatch.setitem(sys.modules, "openfhe", None)
    with pytest.raises(ImportError, match=r"Python 3\.10"):
        CKKS().keygen()


@pytest.mark.parametrize("value", [0, -1, 2**31 - 1, -(2**31), 10**30, -(10**30)])
def test_integers_are_exact(key, value):
    assert key.decrypt(key.encrypt(value)) == key.decrypt(key.public.encrypt(value)) == value


@pytest.mark.parametrize(
    "scheme",
    [
        BGV(depth=2, plaintext_modulus=17179672577),
        BGV(ring_size=32768, depth=3),
        CKKS(scale_bits=30, depth=3),
        CKKS(ring_size=16384),
    ],
    ids=repr,
)
def test_other_parameters(openfhe, scheme):
    key = scheme.keygen()
    column = pd.Series([2**31 - 1, -5, 2**31 - 1]).he.encrypt(key.public)
    assert key.decrypt((column * [-1001, 3, 7]).sum()) == -994 * (2**31 - 1) - 15


def test_queries_agree_with_pandas(key):
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"cents": rng.integers(-(10**9), 10**9, 30), "shop": np.arange(30) % 3})
    encrypted = table.he.encrypt(he.Encryptor(key.public, threads=3), columns=["cents"])
    pd.testing.assert_frame_equal(encrypted.he.decrypt(key), table)
    pd.testing.assert_frame_equal(
        encrypted.groupby("shop").sum().he.decrypt(key), table.groupby("shop").sum()
    )
    weights = rng.integers(-(2**40), 2**40, 30)
    expected = sum(int(a) * int(b) for a, b in zip(table["cents"], weights, strict=True))
    assert key.decrypt((encrypted["cents"] * weights).sum()) == expected


def test_a_sum_past_one_ciphertext_is_exact(key):
    column = pd.Series([2**31 - 1]).he.encrypt(key.public)
    assert key.decrypt(column.take([0] * 200_000).sum()) == 200_000 * (2**31 - 1)


@pytest.mark.parametrize("scale_bits", [30, 59])
def test_floats_keep_the_stated_bound(openfhe, scale_bits):
    key = CKKS(scale_bits=scale_bits).keygen()
    values = pd.Series([19.99, -1e9 / 7, 0.0, 1e-30, -1 / 3, 2.0**31 - 0.3])
    weights = [3, -1, 1, 9, -70, 1]
    with he.Encryptor(key.public, cache=he.caches.ZeroPool(capacity=6, refill=False)) as pooled:
        for column in (values.he.encrypt(key), values.he.encrypt(pooled.fill())):
            bound = column.he.info()["error_bound"]
            assert 0 < bound < (2e-6 if scale_bits == 59 else 2e-3)
            assert (column.he.decrypt(key) - values).abs().max() <= bound
            total = (column * weights).groupby([0] * 6).sum()
            exact = sum(Fraction(v) * w for v, w in zip(values, weights, strict=True))
            error = abs(Fraction(total.he.decrypt(key)[0]) - exact)
            assert error <= total.he.info()["error_bound"] <= 86 * bound


def test_a_public_bound_tightens_the_error(openfhe):
    column = pd.Series([19.99]).he.encrypt(CKKS().keygen(), bound=128)
    assert column.he.info()["error_bound"] < 128e-15


def test_each_step_is_a_call_of_openfhe(key, calls):
    one_thread = he.Encryptor(key.public, threads=1)
    column = pd.Series([5, 6, 7]).he.encrypt(one_thread)
    assert calls == {"Encrypt": 3}
    calls.clear()
    assert key.decrypt((column * [1, -4, 9]).sum()) == 44
    assert calls == {
        "EvalMultNoCheck": 2,
        "EvalNegateInPlace": 1,
        "EvalAddInPlace": 2,
        "Decrypt": 1,
    }


def test_the_pool_uses_each_zero_once_and_wipes_the_rest(key, calls):
    pool = he.caches.ZeroPool(capacity=2, refill=False)
    with he.Encryptor(key.public, cache=pool, threads=1) as encryptor:
        encryptor.fill()
        assert calls == {"Encrypt": 2}
        numbers = [encryptor.encrypt(value) for value in (4, -9)]
        assert calls == {"Encrypt": 2, "EvalAddInPlace": 2}
        numbers.append(encryptor.encrypt(1))
        assert (calls["Encrypt"], encryptor.stats.hits, encryptor.stats.misses) == (3, 2, 1)
        encryptor.fill()
    assert calls["EvalSubInPlace"] == 2
    assert [key.decrypt(number) for number in numbers] == [4, -9, 1]


def test_the_pool_refills_in_the_background(key):
    with he.Encryptor(key, cache=he.caches.ZeroPool(capacity=3)) as encryptor:
        assert key.decrypt(pd.Series(range(10)).he.encrypt(encryptor).sum()) == 45
        deadline = time.monotonic() + 60
        while encryptor.stats.available < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        assert encryptor.stats.available == 3


def test_a_failure_in_openfhe_is_an_error(key, openfhe, monkeypatch):
    monkeypatch.setattr(openfhe.CryptoContext, "Encrypt", lambda *_: 1 / 0)
    with pytest.raises(he.Error, match="OpenFHE failed: ZeroDivisionError"):
        pd.Series([1, 2, 3]).he.encrypt(key)


def test_another_key_is_refused(key):
    with pytest.raises(he.WrongKeyError):
        BGV().keygen().decrypt(key.encrypt(1))


def test_nothing_is_stored(key, tmp_path):
    column = pd.Series([1], name="x").he.encrypt(key)
    for store in (
        lambda: key.save(tmp_path / "secret"),
        lambda: key.public.save(tmp_path / "public"),
        lambda: pickle.dumps(key.public),
        lambda: pickle.dumps(column),
        lambda: column.he.to_parquet(tmp_path / "table"),
    ):
        with pytest.raises(TypeError, match=r"cannot be saved or pickled; use .* he\.keygen"):
            store()
    assert list(tmp_path.iterdir()) == []


def test_a_forked_child_has_its_own_randomness(openfhe):
    lines = run("""
        import hashlib
        key = he.openfhe.BGV().keygen()
        pool = he.Encryptor(key.public, cache=he.caches.ZeroPool(capacity=2, refill=False)).fill()
        real = openfhe.CryptoContext.Decrypt
        def shown(context, secret, ciphertext):
            digest = hashlib.sha256(openfhe.Serialize(ciphertext, openfhe.BINARY)).hexdigest()
            os.write(1, f"{digest} ".encode())
            return real(context, secret, ciphertext)
        openfhe.CryptoContext.Decrypt = shown
        key.public.encrypt(7)
        for _ in range(2):
            if (child := os.fork()) == 0:
                break
            assert os.waitpid(child, 0)[1] == 0
        assert [key.decrypt(each.encrypt(7)) for each in (key.public, key, pool)] == [7, 7, 7]
        assert pool.stats.hits == (child != 0)
    """)
    assert len(set(lines)) == len(lines) == 9


def test_busy_threads_stop_neither_a_fork_nor_a_free_nor_the_exit(openfhe):
    lines = run("""
        key = he.openfhe.CKKS().keygen()
        def busy():
            return he.Encryptor(key.public, cache=he.caches.ZeroPool(capacity=300))
        def work():
            try:
                while True:
                    pd.Series(range(8)).he.encrypt(key).sum()
            except he.Error:
                pass
        for _ in range(10):
            dropped, cycle = busy(), [busy()]
            cycle.append(cycle)
            time.sleep(0.002)
        del cycle
        gc.collect()
        threading.Thread(target=work, daemon=True).start()
        for _ in range(5):
            kept = busy()
            if (child := os.fork()) == 0:
                os._exit(key.decrypt(kept.encrypt(3)))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        other = he.openfhe.BGV().keygen()
        print(other.decrypt(other.encrypt(4)))
    """)
    assert lines == ["3"] * 5 + ["4"]


def test_the_manual(openfhe):
    page = (paths.DOCS / "papers" / "openfhe-backend.md").read_text()
    (example,) = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    exec(example, {})
