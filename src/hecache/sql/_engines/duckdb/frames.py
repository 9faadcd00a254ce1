"""A pandas DataFrame as a table. Only the columns that a query uses are converted to Arrow."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._pandas import arrow_labels
from hecache._pandas.labels import column_of
from hecache._parquet import description, dtypes
from hecache._parquet import schema as parquet_schema
from hecache.sql._engines.duckdb import clear_types, labels
from hecache.sql._engines.duckdb.ciphertexts import InMemory
from hecache.sql._engines.duckdb.connection import copy_in
from hecache.sql._engines.duckdb.source import POINTER, Source, require_usable
from hecache.sql._plan.engine import Ciphertexts, Table
from hecache.sql._plan.labels import Labels
from hecache.sql._storage.clear_types import to_arrow
from hecache.sql._types import ClearType


def _as_scanned(array: Any) -> Any:
    """In an Arrow type that DuckDB scans, and whose filters pyarrow can evaluate for it."""
    kind = array.type
    if pa.types.is_null(kind):
        return array.cast(pa.string())
    # DuckDB 1 has a fatal error when it filters a dictionary of bytes.
    is_coded = pa.types.is_dictionary(kind) and kind.value_type in (pa.binary(), pa.large_binary())
    if is_coded and duckdb.__version__.startswith("1."):
        return array.cast(pa.dictionary(kind.index_type, pa.large_binary())).cast(pa.large_binary())
    if pa.types.is_float16(kind):
        return array.cast(pa.float64())
    if pa.types.is_decimal(kind):
        scale = max(kind.scale, 0)
        return array.cast(pa.decimal128(max(kind.precision - kind.scale, 0) + scale, scale))
    if clear_types.may_lose_nanoseconds(kind):
        is_duration = pa.types.is_duration(kind)
        return array.cast(pa.duration("us") if is_duration else pa.timestamp("us", kind.tz))
    return array


def _has_nan(array: Any) -> bool:
    return pa.types.is_floating(array.type) and bool(pc.any(pc.is_nan(array)).as_py())


def _columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """A named index comes first, unless a column has its name, as after `drop=False`."""
    columns = [(parquet_schema.text(label), series) for label, series in frame.items()]
    if all(name is None for name in frame.index.names):
        return columns
    levels = [
        (parquet_schema.text(name), pd.Series(level, name=name))
        for name, level in zip(frame.index.names, description.levels_of(frame.index), strict=True)
        if name is not None
    ]
    return [each for each in levels if each[0] not in dict(columns)] + columns


class Frame(Source):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        named = _columns(frame)
        require_usable((column for column, _ in named), f"table {name!r}")
        self._rows = len(frame)
        self._clear: dict[str, pd.Series] = {}
        self._arrays: dict[str, Any] = {}
        columns: dict[str, Ciphertexts | Labels | ClearType | None] = {}
        for column, series in named:
            if (protected := column_of(series)) is not None:
                columns[column] = labels.in_memory(column, protected)
            elif (encrypted := parquet_schema.encrypted_column(series)) is not None:
                columns[column] = InMemory(column, encrypted)
            else:
                self._clear[column] = dtypes.storable(series).rename(column)
                columns[column] = self._kind(column)
        self.table = Table(name, columns)

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            self._arrays[name] = to_arrow(self._clear[name])
        return self._arrays[name]

    def _kind(self, name: str) -> ClearType | None:
        series = self._clear[name]
        # The first value settles the type, except among objects other than text.
        sample = series.iloc[:1]
        is_settled = series.dtype != object or any(isinstance(each, str) for each in sample)
        try:
            kind = (to_arrow(sample) if is_settled else self._array(name)).type
        except TypeError:
            # This is an error only if the query uses the column.
            return None
        categories = series.dtype if isinstance(series.dtype, pd.CategoricalDtype) else None
        return clear_types.describe(kind, str(series.dtype), categories)

    def attach(self, connection: duckdb.DuckDBPyConnection, used: Collection[str]) -> None:
        arrays = {name: self._array(name) for name in self._clear if name in used}
        for name, array in arrays.items():
            place = f"column {name!r} of table {self.table.name!r}"
            clear_types.require_exact(array.type, place)
            clear_types.require_order_kept(self._clear[name].dtype, place)
            if clear_types.may_lose_nanoseconds(array.type):
                clear_types.require_microseconds(array, place)
            arrays[name] = _as_scanned(array)
        for name, column in self.table.columns.items():
            if isinstance(column, labels.Tokens) and name in used:
                arrays[name] = _as_scanned(arrow_labels.storage(column.column))
        table = pa.table(arrays | {POINTER: np.arange(self._rows)})
        # DuckDB leaves filters to pyarrow, which does not take NaN for the largest float.
        if any(map(_has_nan, table.columns)):
            copy_in(connection, self.table.name, table)
        else:
            connection.register(self.table.name, table)
