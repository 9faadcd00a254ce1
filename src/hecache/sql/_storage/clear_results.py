"""A database's clear values, back in the dtypes that they were written from."""

from __future__ import annotations

import contextlib
import datetime
import decimal
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache.sql._storage.clear_types import to_arrow, widened_array
from hecache.sql._types import ClearType

_EXACT = decimal.Context(prec=decimal.MAX_PREC)


def _decimal(value: Any, places: int) -> Decimal:
    number = Decimal(repr(value) if isinstance(value, float) else value)
    padded = _EXACT.quantize(number, Decimal(1).scaleb(-places))
    return padded if padded == number else number


def _plain(values: Sequence[Any], kind: ClearType) -> Any:
    """Python's own objects, or a Series of timestamps."""
    if kind.kind == "datetime":
        stamps = pa.array(values, from_pandas=True).cast(pa.timestamp("us"))
        return pd.Series(stamps.to_numpy(zero_copy_only=False))
    if kind.kind == "decimal":
        return [v if v is None else _decimal(v, kind.places) for v in values]
    if kind.kind == "date":
        return [datetime.date.fromisoformat(v) if isinstance(v, str) else v for v in values]
    if kind.kind == "bool":
        return [bool(v) if v in (0, 1) else v for v in values]
    return list(values)


def from_values(values: Sequence[Any], kind: ClearType | None) -> pd.Series:
    """A database's values in the dtype that they were written from, or a wider one if need be."""
    if kind is not None:
        # An UPDATE can leave values that the first dtype does not hold.
        with contextlib.suppress(ValueError, TypeError, ArithmeticError):
            return _typed(_plain(values, kind), kind)
    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        return pd.Series(pd.array(values))
    return pd.Series(list(values), dtype=None if kinds else object)


def _typed(plain: Any, kind: ClearType) -> pd.Series:
    if kind.dtype == "category":
        known = kind.categories or []
        added = sorted(set(pd.Series(plain, dtype=object).dropna()) - set(known))
        every = [*known, *added]
        if kind.ordered and not kind.has_own_order:
            every.sort()
        return pd.Series(pd.Categorical(plain, every, ordered=kind.ordered))
    dtype = kind.pandas_dtype()
    if kind.kind == "datetime":
        if zone := getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None):
            plain = plain.dt.tz_localize("UTC").dt.tz_convert(zone)
        typed, exact = plain.astype(dtype), to_arrow(plain)
        return typed if to_arrow(typed).cast(exact.type).equals(exact) else plain
    own = getattr(dtype, "numpy_dtype", dtype)
    if kind.kind in ("bool", "int", "float") and own.kind != "O":
        array = pa.array(plain, pa.uint64() if own == np.uint64 and _whole(plain) else None)
        narrow = array.cast(pa.from_numpy_dtype(own))
        if array.null_count < len(array) and not widened_array(narrow).cast(array.type).equals(
            array
        ):
            raise ValueError("the values have outgrown their dtype")
        if not isinstance(dtype, np.dtype):
            return pd.Series(dtype.__from_arrow__(narrow))
        if not array.null_count or kind.kind == "float":
            return pd.Series(narrow.to_numpy(zero_copy_only=False, writable=True))
        dtype = "boolean" if kind.kind == "bool" else own.name.title().replace("Ui", "UI")
    return pd.Series(plain, dtype=dtype)


def _whole(values: Sequence[Any]) -> bool:
    return set(map(type, values)) <= {int, type(None)}
