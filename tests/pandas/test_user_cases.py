"""Faults that users have met in other libraries, each on every exact scheme that it applies to."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core, _unpickle
from hecache._base.job import Job
from hecache._column import serial
from hecache._numbers import integers


@pytest.fixture
def encrypt(encrypting_key):
    return lambda values, **options: pd.Series(values, **options).he.encrypt(encrypting_key)


@pytest.fixture
def exact(exact_key):
    return lambda value: exact_key.decrypt(value, exact=True)


def in_bare_process(code, data):
    command = [sys.executable, "-c", f"import pickle, sys\n{code}"]
    return subprocess.run(command, input=data, capture_output=True, timeout=120)


@pytest.mark.parametrize("value", [400_000, 2**62])
def test_sums_do_not_wrap(encrypt, exact, value):
    assert exact(encrypt([value, value]).sum()) == 2 * value


def test_negative_weights(encrypt, exact):
    assert exact(encrypt([-3, 5]).dot([-3, -2])) == -1


def test_large_negatives(encrypt, exact):
    assert exact(encrypt([-(2**62), -1])).tolist() == [-(2**62), -1]


@pytest.mark.parametrize(("blocks", "extra"), [(1, -1), (1, 0), (1, 1), (2, 1)])
def test_block_edges(exact_key, encrypt, exact, capfd, blocks, extra):
    rows = blocks * exact_key._key.slots + extra
    assert exact(encrypt(np.ones(rows, dtype=int)).sum()) == rows
    assert capfd.readouterr() == ("", "")


def test_mixed_signs_and_scales(encrypt, exact):
    assert exact(encrypt([1.5, -2.5]).dot([1.5, 2.5])) == -4


def test_cents_are_not_truncated(exact_key, encrypt, exact):
    prices = encrypt([1.15, 0.29, 19.99])
    assert exact_key.decrypt(prices).tolist() == [1.15, 0.29, 19.99]
    assert exact_key.decrypt(prices.sum()) == 21.43
    assert exact(prices.sum()) == Decimal("21.43")


def test_nan_leaves_its_neighbours_alone(encrypt, exact):
    values = encrypt([1, np.nan, 3])
    assert (exact(values.sum()), values.count(), exact(values.mean())) == (4, 2, 2)


def test_infinity_is_refused_by_column_and_row(encrypt):
    with pytest.raises(ValueError, match=r"column 'pay', row 'b', is infinite"):
        encrypt([1, np.inf], index=["a", "b"], name="pay")


def test_narrow_numpy_types(encrypt, exact):
    assert exact((encrypt([127, 127], dtype="int8") * np.int64(3)).sum()) == 762


def test_text_is_refused_by_column(encrypt):
    with pytest.raises(TypeError, match="column 'day'"):
        encrypt(["2024-01-01"], name="day")


def test_results_that_are_zero(encrypt, exact):
    values = encrypt([5, 7])
    for zeros in (values * 0, values - values):
        assert exact(zeros).tolist() == [0, 0]
        assert exact(zeros.sum()) == 0


def test_zeros_are_not_recognisable(encrypt):
    assert pickle.dumps(encrypt([0, 0])) != pickle.dumps(encrypt([0, 0]))


def test_size(key):
    assert len(pickle.dumps(pd.Series(np.arange(5609) * 1.25).he.encrypt(key.public))) < 1e6


def test_the_data_holds_no_secret_key(exact_key):
    data = pickle.dumps(pd.Series([42]).he.encrypt(exact_key))
    code = """
import gc, hecache
column = pickle.load(sys.stdin.buffer)
print(len(column), any(isinstance(each, hecache.SecretKey) for each in gc.get_objects()))
column.he.decrypt()
"""
    child = in_bare_process(code, data)
    assert child.stdout.split() == [b"1", b"False"]
    assert child.returncode == 1
    assert b"key" in child.stderr.splitlines()[-1]
    secret = bytes(_core.write_key(exact_key._key, None))
    middle = len(secret) // 2
    assert secret[middle : middle + 16] not in data


def test_a_wrong_key_is_refused(encrypt, other_exact_key):
    for value in (encrypt([1]), encrypt([1]).sum()):
        with pytest.raises(he.WrongKeyError, match="load the key that encrypted it"):
            other_exact_key.decrypt(value)


def test_two_keys_in_one_process(encrypt, exact, other_exact_key):
    a, b = encrypt([1, 2]), pd.Series([10, 20]).he.encrypt(other_exact_key)
    assert (exact(a.sum()), other_exact_key.decrypt(b.sum())) == (3, 30)
    for mix in (lambda: a + b, lambda: a.sum() + b.sum(), lambda: pd.concat([a, b])):
        with pytest.raises(he.WrongKeyError, match="cannot be mixed"):
            mix()


def test_one_flipped_bit_is_noticed(encrypt):
    load, stored = _unpickle.array, serial.to_bytes(encrypt([42]).array._column)
    size = len(stored)
    ends = [*range(min(size, 256)), *range(max(size - 64, 0), size)]
    for position in [*ends, *range(0, size, size // 500 + 1)]:
        damaged = bytearray(stored)
        damaged[position] ^= 1 << position % 8
        with pytest.raises(he.CorruptDataError):
            load(damaged)


def encrypt_and_sum(key_file, values):
    column = pd.Series(values).he.encrypt(he.load_key(key_file))
    return column.sum(), serial.to_bytes(column.array._column)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:FAHE. is experimental")
@pytest.mark.once
def test_process_pools(encrypting_key, exact, tmp_path, method):
    task = (tmp_path / "owner.key", [1, 2, 3])
    encrypting_key.save(task[0])
    # The parent has used its threads and its generator before it forks, and does so again after.
    results = [encrypt_and_sum(*task)]
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        futures = [pool.submit(encrypt_and_sum, *task) for _ in range(4)]
        results += [future.result(timeout=120) for future in futures]
    results.append(encrypt_and_sum(*task))
    assert [exact(total) for total, _ in results] == [6] * 6
    assert len({stored for _, stored in results}) == 6


def test_unpickling_needs_no_set_up(encrypt, exact):
    code = "pickle.dump(pickle.load(sys.stdin.buffer).sum(), sys.stdout.buffer)"
    child = in_bare_process(code, pickle.dumps(encrypt([1.25, 2.50])))
    assert exact(pickle.loads(child.stdout)) == Decimal("3.75")


def test_packing_does_not_break_groups(encrypt, exact):
    assert exact(encrypt([10, 20, 30]).groupby(list("aba")).sum()).to_dict() == {"a": 40, "b": 20}


def test_a_mean_stays_encrypted(encrypt, exact):
    mean = np.mean(encrypt([1, 2, 4]))
    assert isinstance(mean, he.EncryptedNumber)
    assert exact(mean) == Fraction(7, 3)
    with pytest.raises(TypeError, match="decrypt first"):
        float(mean)


def test_a_sum_holds_only_aggregates(key):
    values = pd.Series(np.arange(10_000))
    sums = values.he.encrypt(key.public).groupby(values % 2).sum()
    (store,) = pickle.loads(pickle.dumps(sums)).array._column.stores()
    with Job("Decrypting") as job:
        slots = integers.join(_core.decrypt_planes(key._key, store, job))
    assert slots.tolist() == [24_995_000, 25_000_000]
    assert store.summarize().ciphertexts == 2


def test_equality_does_not_lie(encrypt):
    table = encrypt([7, 7, 7], name="x").to_frame()
    for lie in (table.x.nunique, lambda: table.merge(table, on="x")):
        with pytest.raises(TypeError, match="decrypt first"):
            lie()


def test_keepdims_and_dropped_keys(encrypt, exact):
    values = encrypt([1, 2, 4], name="x")
    assert exact(values.to_frame().sum()).to_dict() == {"x": 7}
    assert exact(values.groupby(np.array(["a", None, "a"])).sum()).to_dict() == {"a": 5}


def test_a_refused_group_reduction_is_not_retried_group_by_group(encrypt):
    # With one row in each group, the retry would find each least value and succeed.
    with pytest.raises(TypeError, match="decrypt first"):
        encrypt([1, 2]).groupby([0, 1]).min()


def test_clear_rows_and_csv_are_refused(encrypt):
    with pytest.raises(TypeError, match="plaintext"):
        pd.concat([encrypt([1]), pd.Series([2])])
    with pytest.raises(TypeError, match="would be lost"):
        encrypt([1]).to_csv()


def test_a_cached_accessor_sees_changes(encrypt, exact_key):
    values = encrypt([1, 2])
    assert values.he.decrypt(exact_key).tolist() == [1, 2]
    values.iloc[0] = values.iloc[1]
    values *= 3
    assert values.he.decrypt(exact_key).tolist() == [6, 6]
