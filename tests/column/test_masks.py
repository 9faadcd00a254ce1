"""Boolean masks, which stay as bits until something other than a sum needs their rows."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._base.job import Job
from hecache._column.row_map import MaskedTerm

BLOCK = 4096
ROWS = 3 * BLOCK + 77

MASKS = {
    "empty": lambda size: np.zeros(size, dtype=bool),
    "full": lambda size: np.ones(size, dtype=bool),
    "quarter": lambda size: np.random.default_rng(size).random(size) < 0.25,
    "strided": lambda size: (np.random.default_rng(size).random(2 * size) < 0.5)[::2],
    "block_starts": lambda size: np.arange(size) % BLOCK == 0,
    "last": lambda size: np.arange(size) == size - 1,
    "across_blocks": lambda size: abs(np.arange(size) - size // 2) < size // 3,
}
every_mask = pytest.mark.parametrize("make_mask", MASKS.values(), ids=MASKS)


def numbers(size, bits=31):
    return pd.Series(np.random.default_rng(bits).integers(-(2**bits), 2**bits, size))


def exact_sum(values):
    return sum(map(int, values.dropna()))


def assert_sums(key, column, plain, mask):
    for total in column[mask].sum(), column.dot(mask), (column * mask).sum(), (mask * column).sum():
        assert key.decrypt(total) == exact_sum(plain[mask])


def term_of(column):
    return column.array._column.values.terms[0]


@pytest.fixture(scope="module")
def plain():
    return numbers(ROWS)


@pytest.fixture(scope="module")
def column(plain, key):
    return plain.he.encrypt(key.public)


@every_mask
@pytest.mark.parametrize(
    "rows", [slice(None), slice(1, None), slice(61, -80), slice(BLOCK + 64, None), slice(9, 11)]
)
def test_sums_of_slices(key, column, plain, make_mask, rows):
    assert_sums(key, column[rows], plain[rows], make_mask(len(plain[rows])))


@every_mask
def test_every_exact_scheme(exact_key, encrypting_key, make_mask):
    plain = numbers(150, bits=20)
    column = plain.he.encrypt(encrypting_key)
    assert_sums(exact_key, column[3:], plain[3:], make_mask(147))


def test_ckks():
    key, plain, mask = he.CKKS().keygen(), numbers(5000, 10) / 7, MASKS["quarter"](5000)
    column = plain.he.encrypt(key.public)
    for total in column[mask].sum(), column.dot(mask):
        assert key.decrypt(total) == pytest.approx(plain[mask].sum(), abs=1e-3)


@pytest.mark.parametrize(
    "scheme",
    [
        he.BGV(),
        he.BGV(plaintext_modulus=2**32 + 1),  # full after one row
        he.BGV(plaintext_modulus=2**43),  # full after a block or two
        he.BGV(ring_size=8192, prime_bits=(60, 40, 50)),
    ],
    ids=["default", "tiny", "small", "three_primes"],
)
@pytest.mark.parametrize("public", [True, False])
def test_bounds_are_those_of_listed_rows(scheme, public, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "1")
    key = scheme.keygen()
    plain = numbers(40 if scheme.plaintext_modulus < 2**40 else ROWS, bits=30)
    column, mask = plain.he.encrypt(key.public if public else key), MASKS["quarter"](len(plain))
    assert_sums(key, column, plain, mask)
    listed = pd.Series([column.iloc[np.flatnonzero(mask)].sum()], dtype=column.dtype)
    for total in column[mask].sum(), column.dot(mask):
        masked = pd.Series([total], dtype=column.dtype)
        ours, theirs = (term_of(each).store.summarize() for each in (masked, listed))
        assert (ours.load, ours.ciphertexts) == (theirs.load, theirs.ciphertexts)


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_wide_numbers_on_threads(key, threads, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", threads)
    plain = numbers(11 * BLOCK + 5, bits=49)
    assert_sums(key, plain.he.encrypt(key.public), plain, MASKS["quarter"](len(plain)))


@pytest.mark.parametrize(
    "change",
    [
        lambda x: -x,
        lambda x: x * 0,
        lambda x: x * 1000,
        lambda x: x + 5,
        lambda x: x * np.arange(len(x)),
        lambda x: x[1:].reset_index(drop=True) - x[:-1],
        lambda x: x[1:].reset_index(drop=True) + 3 * x[:-1],
        lambda x: x[::-1],
        lambda x: x[MASKS["across_blocks"](len(x))],
        lambda x: x * MASKS["across_blocks"](len(x)) * -3,
        lambda x: pd.concat([x[:100], x[5000:]]),
    ],
)
def test_arithmetic_before_and_after(key, column, plain, change):
    assert_sums(key, change(column), change(plain), MASKS["quarter"](len(change(plain))))
    mask = MASKS["quarter"](ROWS)
    for masked in lambda x: x[mask].reset_index(drop=True), lambda x: x * mask:
        assert key.decrypt(change(masked(column)).sum()) == exact_sum(change(masked(plain)))


@every_mask
def test_nulls(key, plain, make_mask):
    plain = plain.astype("Int64").mask(plain % 5 == 0)
    column, mask = plain.he.encrypt(key.public), make_mask(ROWS)
    assert key.decrypt(column.sum()) == exact_sum(plain)
    assert key.decrypt(column.mean()) == pytest.approx(plain.mean())
    for total in column[mask].sum(), (column * mask).sum(), column.where(mask).sum():
        assert key.decrypt(total) == exact_sum(plain[mask])
    assert pd.isna(column.dot(mask))


def test_a_mask_with_nulls_gives_nulls(key, column):
    mask = np.ma.MaskedArray(MASKS["full"](ROWS), MASKS["last"](ROWS))
    assert (column.array * mask).isna().sum() == 1


def test_rows_and_statistics(key, plain):
    plain = plain % 1000
    column, mask = plain.he.encrypt(key.public, variance=True), MASKS["quarter"](ROWS)
    for masked in lambda x: x[mask], lambda x: x * mask:
        ours, theirs = masked(column), masked(plain)
        assert key.decrypt(ours.mean()) == pytest.approx(theirs.mean())
        assert key.decrypt(ours.var()) == pytest.approx(theirs.var())
        pd.testing.assert_series_equal(ours.he.decrypt(key), theirs)
        pd.testing.assert_series_equal(
            ours.groupby(theirs % 3).sum().he.decrypt(key), theirs.groupby(theirs % 3).sum()
        )


def test_stored_selections_have_dropped_slots(key, column, plain):
    mask = MASKS["across_blocks"](ROWS)
    stored = pickle.loads(pickle.dumps(column[mask]))
    assert stored.he.info()["carried_rows"] == 0
    assert_sums(key, stored, plain[mask], MASKS["quarter"](len(stored)))
    product = pickle.loads(pickle.dumps(column * mask))
    assert_sums(key, product, plain * mask, MASKS["quarter"](ROWS))


def test_later_changes_to_the_mask_change_nothing(key, column, plain):
    mask = MASKS["quarter"](ROWS)
    expected, results = exact_sum(plain[mask]), [column[mask], column * mask]
    mask[:] = True
    for result in results:
        assert key.decrypt(result.sum()) == expected == exact_sum(result.he.decrypt(key))


def test_a_sum_lists_no_rows(column):
    mask = MASKS["quarter"](ROWS)
    for masked in column[mask], column * mask:
        masked.sum()
        assert isinstance(term_of(masked), MaskedTerm)
        assert not {"slots", "weights"} & vars(term_of(masked)).keys()


def test_the_core_refuses_slots_that_the_store_lacks(column):
    store, bits = term_of(column).store, np.array([2], dtype=np.uint8)
    for first in ROWS - 1, ROWS, 2**64 - 1:
        with pytest.raises(ValueError, match="out of range"):
            _core.masked_sum([(store, first, bits, False)], Job("Summing"))
