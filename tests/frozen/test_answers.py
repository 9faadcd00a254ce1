"""The frozen columns of format version 2 open in hecache, and by docs/formats/index.md alone."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.sql._storage import blobs as _blobs
from tests.support.paths import FROZEN
from tests.support.specification import decrypt_column, read_secret, unpickled

FOLDER = FROZEN / "v2" / "answers"
A = [i**3 - 2**40 for i in range(600)]
B = [5 * i - 7 for i in range(600)]
SPREAD = [sum(B[i % 30 :: 30]) for i in range(600)]
EXPECTED = {
    "few-dropped": A[1:],
    "many-dropped": B[::50],
    "seeds": [3 * b + 2 * (i % 3) for i, b in enumerate(B)],
    "factored": [sum(A[k::30]) for k in range(30)],
    "weighted": [
        sum(B[i] * (i * 7919 + 2**40) for i in range(k, k + 20)) for k in range(0, 600, 20)
    ],
    "nested": [Fraction(sum(SPREAD[k::17]), len(SPREAD[k::17])) for k in range(17)],
    "shifted": [None] + [5] * 599,
    "correlated": [i % 3 * 2**17 + (i + 1) % 3 * (2**17 + 1) for i in range(0, 600, 2)],
}


@pytest.fixture(scope="module")
def frozen_key():
    return he.load_key(FROZEN / "v1" / "secret.key")


@pytest.mark.parametrize("name", EXPECTED)
def test_pickle(frozen_key, name):
    column = pd.Series(pickle.loads((FOLDER / f"{name}.pickle").read_bytes()))
    values = frozen_key.decrypt(column, exact=True)
    assert [None if pd.isna(each) else each for each in values] == EXPECTED[name]
    assert frozen_key.decrypt(column.sum(), exact=True) == sum(filter(None, EXPECTED[name]))


@pytest.mark.once
@pytest.mark.parametrize("name", EXPECTED)
def test_specification(name):
    _, data = unpickled((FOLDER / f"{name}.pickle").read_bytes())
    secret = read_secret(FROZEN / "v1" / "secret.key")
    assert decrypt_column(data, secret, versions=(2,)) == EXPECTED[name]


def test_parquet(frozen_key):
    table = he.read_parquet(FOLDER / "factored.parquet")
    assert frozen_key.decrypt(table).x.tolist() == EXPECTED["factored"]


def test_blob(frozen_key):
    blob = (FOLDER / "dropped.blob").read_bytes()
    column = _blobs.join([blob], np.zeros(3, int), np.array([0, 1, 50]))
    assert [frozen_key.decrypt(he.EncryptedNumber(column, row)) for row in range(3)] == [-7, 0, 243]
