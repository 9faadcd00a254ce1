"""The frozen results that the key holder finishes still open."""

import math
import pickle

import pytest

import hecache as he
from tests.support.paths import FROZEN
from tests.support.specification import open_envelope, unpickled

FOLDER = FROZEN / "v2" / "formulas"


@pytest.fixture(scope="module")
def frozen_key():
    return he.load_key(FROZEN / "v1" / "secret.key")


def test_parquet(frozen_key):
    rows = frozen_key.decrypt(he.read_parquet(FOLDER / "rows.parquet")).x.tolist()
    expected = [0.67, 9, math.inf, -2, 1 / 3, math.nan, math.inf, 0.5, 1, 1, 8, 12]
    assert rows == pytest.approx(expected, rel=0, abs=0, nan_ok=True)


@pytest.mark.parametrize(("name", "expected"), [("fit", [1, 3]), ("deviation", [3])])
def test_pickle(frozen_key, name, expected):
    data = (FOLDER / f"{name}.pickle").read_bytes()
    open_envelope(unpickled(data)[1], 4, (2,))
    assert frozen_key.decrypt(pickle.loads(data), exact=True).tolist() == expected
