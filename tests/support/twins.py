"""Runs a line of pandas on a clear table and on its encrypted twin, and compares the results."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he


def clear_table():
    """x, n and m are the columns to encrypt."""
    columns = {
        "g": [*"abacbab", None],
        "h": [1, 2, 1, 2, 1, 2, 1, 1],
        "c": pd.Categorical(list("xyxyxyxx"), categories=list("xyz")),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 0, 1, 1, 4, 4, 5, 9], "D"),
        "w": [1.5, 2, 0.25, 4, -1, 3, 2, 8],
        "x": [1.25, np.nan, 3.5, -4, 5.75, 6, np.nan, 8.5],
        "n": [1, -2, 3, 4, 5, 6, 7, 80],
        "m": pd.array([1, None, 3, 4, None, 6, 7, 8], "Int64"),
    }
    return pd.DataFrame(columns, index=list("pqrstuvw"))


def encrypted_table(key):
    return clear_table().he.encrypt(key, columns=["x", "n", "m"], variance=True)


def each_line(text):
    """Runs a test once for each line of `text`."""
    return pytest.mark.parametrize("line", [line.strip() for line in text.strip().splitlines()])


def run(line, table):
    """The value of the last of the statements in `line`, where `t` is the table."""
    names = {"t": table, "np": np, "pd": pd, "pa": pa, "io": io, "Decimal": Decimal}
    statements, _, result = line.rpartition("; ")
    exec(statements, names)
    return eval(result, names)


def is_encrypted(values):
    return str(values.dtype).startswith("encrypted")


def assert_same(line, key, *, objects=False):
    """With `objects`, pandas may hold the encrypted results as objects, and dtypes may differ."""
    expected, result = run(line, clear_table()), run(line, encrypted_table(key))
    if not isinstance(expected, pd.Series | pd.DataFrame):
        assert isinstance(result, he.EncryptedNumber) or pd.isna(expected)
        assert key.decrypt(result) == pytest.approx(expected, rel=1e-14, nan_ok=True)
        return
    frame = pd.DataFrame(result)
    assert objects or any(is_encrypted(column) for _, column in frame.items())
    check = pd.testing.assert_frame_equal if expected.ndim == 2 else pd.testing.assert_series_equal
    check(key.decrypt(result), expected, check_dtype=not objects, rtol=1e-14, atol=0)
