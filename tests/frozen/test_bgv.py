"""Samples of format version 1, which every later release must open."""

import pickle
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import hecache as he
from tests.support.frozen import FOLDER, READERS, unpickle


@pytest.fixture(scope="module")
def key():
    return he.load_key(FOLDER / "secret.key")


def test_keys(key):
    locked = he.load_key(FOLDER / "locked.key", passphrase="frozen sample")
    for public in (he.load_key(FOLDER / "public.key"), unpickle("public")):
        assert public == key.public
        assert locked.decrypt(public.encrypt(42)) == 42


def test_pickles(key):
    assert key.decrypt(unpickle("number"), exact=True) == Decimal("-18.55")
    values = pd.Series(unpickle("array")).he.decrypt(key)
    pd.testing.assert_series_equal(values, pd.Series([None, 0.5, 1.0, 1.75]))


@READERS
def test_sealed_file(key, read):
    table = read(FOLDER / "sealed.parquet")
    expected = pd.DataFrame(
        {
            "dept": list("abab"),
            "price": [1.15, None, -19.99, 0.29],
            "wide": [2**70, -1, 0, 7],
            "weighted": [4, -2, 2**42 + 3, 4],
        },
        pd.Index([10, 20, 30, 40], name="id"),
    )
    pd.testing.assert_frame_equal(table.he.decrypt(key), expected, check_exact=True)
    assert key.decrypt(table.price.sum() + key.encrypt(1)) == -17.55
    assert key.decrypt(table.weighted[[True, True, False, True]].var()) == 12


@READERS
def test_file_that_pandas_wrote(key, read):
    table = read(FOLDER / "pandas.parquet", filters=[("dept", "==", "a")]).he.decrypt(key)
    assert table.to_dict("index") == {
        10: {"dept": "a", "wide": 2**70, "weighted": 4},
        30: {"dept": "a", "wide": 0, "weighted": 2**42 + 3},
    }


@READERS
def test_results(key, read):
    results = read(FOLDER / "results.parquet").he.decrypt(key, exact=True)
    assert results.to_dict("index") == {"all": {"mean": 4, "var": Fraction(38, 3)}}


def test_paillier_layouts_and_imported_numbers():
    key = he.load_key(FOLDER / "paillier" / "secret.key")
    for name in ("deltas", "exponents"):
        assert key.decrypt(unpickle(f"paillier/{name}").sum([True, True, False])) == 3.75
    assert unpickle("paillier/overflow").decrypt(key).tolist() == [1.5, 2.25, 1000]
    assert unpickle("paillier/overflow-sum").decrypt(key) == 1001.5
    phe_key = he.phe.load_key(FOLDER / "paillier" / "phe-key.json")
    assert phe_key.decrypt(unpickle("paillier/phe")) == -42


@pytest.mark.parametrize("name", ["deltas", "exponents", "overflow", "overflow-sum", "phe"])
def test_a_layouts_clear_maps_are_checksummed(name):
    stored = (FOLDER / "paillier" / f"{name}.pickle").read_bytes()
    for at in range(120, len(stored) - 30, 97):
        with pytest.raises(he.CorruptDataError):
            pickle.loads(stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :])
