"""Plain DuckDB's answers, and how ours must agree with them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

# DuckDB computes quotients and averages in doubles.
_DOUBLE_TOLERANCE = 1e-12


def connect(files: Mapping[str, Path]) -> duckdb.DuckDBPyConnection:
    """Return DuckDB on one thread, with a view of each clear file, whose footer it keeps."""
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.execute("SET parquet_metadata_cache = true")
    for name, path in files.items():
        connection.read_parquet(str(path)).create_view(name)
    return connection


def difference(ours: pd.DataFrame, clear: pa.Table) -> str | None:
    """Describe the first cell that differs. Only DuckDB's doubles are compared approximately."""
    if ours.shape != clear.shape:
        return f"the shape is {ours.shape}, not {clear.shape}"
    for position, name in enumerate(clear.column_names):
        pairs = zip(ours.iloc[:, position].tolist(), clear[position].to_pylist(), strict=True)
        for row, (value, expected) in enumerate(pairs):
            if not _agrees(value, expected):
                return f"{name} in row {row} is {value!r}, not {expected!r}"
    return None


def _agrees(value: Any, expected: Any) -> bool:
    if expected is None or pd.isna(value):
        return expected is None and bool(pd.isna(value))
    if not isinstance(expected, int | float | Decimal):
        return bool(value == expected)
    if isinstance(value, str):
        return False
    if isinstance(expected, float):
        return math.isclose(value, expected, rel_tol=_DOUBLE_TOLERANCE)
    # A float stands for its shortest decimal, as SQLite's clear decimals do.
    return Fraction(str(value)) == Fraction(expected)
