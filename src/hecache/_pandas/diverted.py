"""The methods in which pandas turns a column into floats without asking its array.

An extension array has no hook for these, so the public methods are wrapped. A call on clear data
goes straight on to pandas, with its arguments untouched.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import typing as kinds

from hecache._column import running
from hecache._pandas import compat, operands, statistics
from hecache._pandas.array import EncryptedArray, EncryptedDtype


def _is_encrypted(data: Any) -> bool:
    if isinstance(data, pd.DataFrame):
        return any(isinstance(each, EncryptedDtype) for each in compat.block_dtypes(data))
    return isinstance(data, pd.Series) and isinstance(data.dtype, EncryptedDtype)


def _divert(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    """`replacement` gets the name, the original method and the arguments by name.

    It may return NotImplemented to let the call go on.
    """
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def diverted(self: Any, *args: Any, **kwargs: Any) -> Any:
        other = args[0] if args else kwargs.get("other")
        if _is_encrypted(compat.data_of(self)) or _is_encrypted(other):
            call = signature.bind(self, *args, **kwargs)
            call.apply_defaults()
            if (result := replacement(name, original, dict(call.arguments))) is not NotImplemented:
                return result
        return original(self, *args, **kwargs)

    setattr(owner, name, diverted)


def _of_windows(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    """pandas lays the result out, and computes its clear columns, with zeros for the others."""
    window = call.pop("self")
    data = compat.data_of(window)
    if data.ndim == 1:
        encrypted, stand_in = [data], pd.Series(0.0, data.index, name=data.name)
    else:
        stand_in = data.copy(deep=False)
        places = [i for i, each in enumerate(data.dtypes) if isinstance(each, EncryptedDtype)]
        encrypted = [data.iloc[:, i] for i in places]
        for i in places:
            stand_in.isetitem(i, np.zeros(len(data)))
    result = original(compat.window_over(window, stand_in), **call)
    order, starts, ends, min_periods = compat.window_bounds(window)

    def windowed(series: pd.Series) -> EncryptedArray:
        column = operands.to_column(series)
        column = column if order is None else column.select(order)
        return EncryptedArray(running.windowed(column, name, starts, ends, min_periods))

    if result.ndim == 1:
        return pd.Series(windowed(data), result.index, name=result.name)
    labels = [each.name for each in encrypted]
    targets = [i for i, label in enumerate(result.columns) if label in labels]
    sources = (
        encrypted if data.ndim == 1 else [each for label, each in data.items() if label in labels]
    )
    for i, series in zip(targets, sources, strict=True):
        if _is_encrypted(series):
            result.isetitem(i, windowed(series))
    return result


def _round(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    """Given places by column, pandas rounds only the dtypes that it knows."""
    table, places = call["self"], call["decimals"]
    if not isinstance(places, dict | pd.Series):
        return NotImplemented
    result = original(table, places, *call["args"], **call["kwargs"])
    for i, (label, series) in enumerate(table.items()):
        if label in places and _is_encrypted(series):
            result.isetitem(i, series.array.round(places[label]))
    return result


def register() -> None:
    for name in ("cov", "corr"):
        _divert(pd.Series, name, statistics.of_series)
        _divert(pd.DataFrame, name, statistics.of_frame)
        _divert(kinds.SeriesGroupBy, name, statistics.of_series_groups)
        _divert(kinds.DataFrameGroupBy, name, statistics.of_frame_groups)
    for name in ("sum", "mean"):
        _divert(kinds.Rolling, name, _of_windows)
        _divert(kinds.Expanding, name, _of_windows)
    _divert(pd.DataFrame, "corrwith", statistics.of_two_frames)
    _divert(pd.DataFrame, "round", _round)
