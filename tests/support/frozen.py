"""The stored samples."""

import pickle
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from tests.support.paths import FROZEN

FOLDER = FROZEN / "v1"
READERS = pytest.mark.parametrize("read", [he.read_parquet, pd.read_parquet], ids=["he", "pd"])


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def described_table():
    """The plaintext of v2/described.parquet."""
    table = pd.DataFrame(
        {
            "x": [5, -7],
            2024: pd.Series([2**60 + 1, None], dtype=object),
            False: pd.Categorical([1, 3], [3, 2, 1], ordered=True),
            ("a", 1): pd.cut([5, 70], [0, 18, 100]),
            2.5: pd.array([Decimal("1.50"), None], pd.ArrowDtype(pa.decimal128(15, 2))),
            "text": pd.array(["a", None], "string[python]"),
            "time": pd.to_datetime([0, 1], unit="s", utc=True).as_unit("s"),
        }
    )
    months = pd.period_range("2024-01", periods=2, freq="M")
    table.index = pd.MultiIndex.from_arrays([months, [2**60 + 1, None]], names=[7, None])
    return table
