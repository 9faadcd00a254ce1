"""The samples of format version 1."""

import pickle

import pandas as pd
import pytest

import hecache as he
from tests.support.paths import FROZEN

FOLDER = FROZEN / "v1"
READERS = pytest.mark.parametrize("read", [he.read_parquet, pd.read_parquet], ids=["he", "pd"])


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
