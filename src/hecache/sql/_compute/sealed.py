"""Vectors of hidden values and of tokens. Each is a Series of the array that a user would get."""

from __future__ import annotations

import contextlib
import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job
from hecache._column.tokens import TokenColumn
from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices
from hecache._pandas import label_bytes, label_scalars, label_types, labels
from hecache._pandas.labels import LabelColumn
from hecache.sql._compute import series
from hecache.sql._types import own_order_error, widened

# For values that are all NULL, whose objects have no type.
_ARROW_TYPES = {
    "text": pa.large_string(),
    "bytes": pa.large_binary(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.decimal128(18, 0),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "time": pa.time64("us"),
    "duration": pa.duration("us"),
}


def of_column(column: LabelColumn) -> pd.Series:
    return pd.Series(labels.as_array(column), copy=False)


def column_of(vector: Any) -> LabelColumn | None:
    return labels.column_of(vector) if isinstance(vector, pd.Series) else None


def take(column: LabelColumn, rows: Indices) -> pd.Series:
    return of_column(column.select_or_null(np.ascontiguousarray(rows, dtype=np.int64)))


def concatenate(vectors: Sequence[Any]) -> pd.Series:
    """The planner has seen to it that any other kind of vector among these is all NULL."""
    columns: list[Any] = list(map(column_of, vectors))
    known = [each for each in columns if each is not None]
    first, *others = (
        known[0].select_or_null(np.full(len(vector), -1)) if column is None else column
        for vector, column in zip(vectors, columns, strict=True)
    )
    return of_column(replace(first.followed_by(others), type=label_scalars.joined_type(known)))


def token_bytes(vector: Any) -> pd.Series:
    if not isinstance(column := column_of(vector), TokenColumn):
        return series.of_arrow(pa.nulls(len(vector), pa.large_binary()))
    rows = pa.array(column.codes, mask=column.codes < 0)
    return series.of_arrow(label_bytes.from_strings(column.tokens).take(rows))


def decrypted(column: LabelColumn, key: SecretKey) -> pd.Series:
    """In the dtype that it was written from."""
    with Job("Decrypting") as job:
        return labels.revealed(column, key._key, job)


def opened(column: LabelColumn, key: SecretKey, ranked_name: str | None) -> pd.Series:
    """As an engine would give it. A name says that it is to be sorted or compared by size."""
    values = decrypted(column, key)
    if isinstance(dtype := values.dtype, pd.CategoricalDtype):
        if ranked_name and dtype.ordered and not dtype.categories.is_monotonic_increasing:
            raise own_order_error(ranked_name)
        values = values.astype(object)
    missing = column.null_mask()
    if missing.all():
        return series.of_arrow(
            pa.nulls(len(values), _ARROW_TYPES[label_types.kind_of(column.type)])
        )
    if values.dtype == object:
        objects = np.where(missing, np.array(None), values.to_numpy())
        if series.classes(objects) == {dt.date, dt.datetime}:
            objects[:] = [
                dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in objects
            ]
        array = series.arrow(own := series.of_objects(objects))
        return own if array is None else series.of_arrow(array)
    return series.of_arrow(
        _usual(series.arrow(series.of_arrow(pa.array(values, from_pandas=True))))
    )


def _usual(array: Any) -> Any:
    """Short floats as the doubles of their shortest decimals, and times in SQL's unit."""
    kind = array.type
    if pa.types.is_floating(kind) and kind != pa.float64():
        return pa.array(widened(array.to_numpy(zero_copy_only=False)), from_pandas=True)
    if pa.types.is_temporal(kind) and not pa.types.is_date(kind):
        usual = _ARROW_TYPES[label_types.kind_of_arrow(kind)]
        # Nanoseconds stay as they are.
        with contextlib.suppress(pa.ArrowInvalid):
            return array.cast(pa.timestamp("us", kind.tz) if usual == pa.timestamp("us") else usual)
    return array
