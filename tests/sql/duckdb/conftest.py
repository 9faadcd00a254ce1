"""A small table, in the clear, encrypted, and as a folder of files."""

import numpy as np
import pandas as pd
import pytest

from hecache._parquet.writer import write_batches
from tests.support.duckdb_engine import ROWS


@pytest.fixture(scope="module")
def clear():
    rows = np.arange(ROWS)
    return pd.DataFrame({"id": rows, "dept": np.array(list("abc"))[rows % 3], "pay": rows * 7 - 50})


@pytest.fixture(scope="module")
def table(clear, key):
    return clear.he.encrypt(key, columns=["pay"])


@pytest.fixture
def folder(table, tmp_path):
    """Row groups of 128 rows, in files of 300, none and 700 rows."""
    path = tmp_path / "pay"
    path.mkdir()
    for name, rows in ("a", slice(300)), ("b", slice(0)), ("c", slice(300, None)):
        part = table[rows]
        groups = [part[at : at + 128] for at in range(0, len(part) or 1, 128)]
        write_batches(path / f"{name}.parquet", groups, index=False)
    return path
