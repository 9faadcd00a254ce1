"""Means and variances by group, as aggregations that only add. Dask's own sums need no help."""

from __future__ import annotations

import functools
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._groupby import GroupBy

from hecache._column import reductions
from hecache._pandas import compat, operands
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache.dask._dispatch import any_encrypted, divert, is_encrypted
from hecache.dask._reductions import finish, sums_and_squares

_NAMES = ("mean", "var", "std")


def _chunk(name: str, groups: Any) -> tuple[pd.Series, ...]:
    counts = groups.count()
    if name == "mean":
        return counts, groups.sum()
    sums = sums_and_squares(operands.to_column(groups.var()))
    return counts, *(pd.Series(each, index=counts.index) for each in sums)


def _add(*partials: Any) -> tuple[pd.Series, ...]:
    return tuple(groups.sum() for groups in partials)


def _finish(name: str, ddof: int, counts: pd.Series, *sums: pd.Series) -> pd.Series:
    return pd.Series(EncryptedArray(finish(name, ddof, counts, *sums)), index=counts.index)


def _aggregation(name: str, ddof: int = 1) -> Any:
    reductions.require_ddof(ddof)
    chunk, last = functools.partial(_chunk, name), functools.partial(_finish, name, ddof)
    return dd.Aggregation(name, chunk, _add, last)


def _for_encrypted(spec: Any) -> Any:
    """What is asked of one encrypted column, in any of Dask's forms, with our aggregations."""
    if isinstance(spec, dict):
        return {label: _for_encrypted(each) for label, each in spec.items()}
    if isinstance(spec, list | tuple):
        return list(map(_for_encrypted, spec))
    function, options = spec, {}
    if isinstance(spec, functools.partial) and not spec.args and spec.keywords.keys() <= {"ddof"}:
        function, options = spec.func, spec.keywords
    for name in _NAMES:
        if function == name or function is getattr(np, name):
            return _aggregation(name, **options)
    return spec


def _value_columns(groups: Any) -> pd.DataFrame:
    """With no rows, the columns of a table's groups that are not its keys."""
    return groups._meta.obj[groups._meta.count().columns]


def _aggregate(original: Any, call: dict[str, Any]) -> Any:
    groups, spec, named = call.pop("self"), call.pop("arg"), call.pop("kwargs")
    table = groups._meta.obj
    if not any_encrypted(table) or (isinstance(spec, str) and spec == "size"):
        return NotImplemented

    def for_column(label: Any, wanted: Any) -> Any:
        return _for_encrypted(wanted) if is_encrypted(table.dtypes.get(label)) else wanted

    if table.ndim == 1 and spec is None and named:
        # Names take only what pandas takes, which an Aggregation is not.
        result = original(groups, _for_encrypted(list(named.values())), **call)
        result.columns = list(named)
        return result
    if table.ndim == 1:
        spec = _for_encrypted(spec)
    elif spec is None:
        pairs = {
            name: (each.column, each.aggfunc) if isinstance(each, pd.NamedAgg) else each
            for name, each in named.items()
        }
        if not all(isinstance(each, tuple) and len(each) == 2 for each in pairs.values()):
            return NotImplemented
        named = {name: (label, for_column(label, how)) for name, (label, how) in pairs.items()}
    else:
        if not isinstance(spec, dict):
            spec = dict.fromkeys(_value_columns(groups), spec)
        spec = {label: for_column(label, wanted) for label, wanted in spec.items()}
    return original(groups, spec, **call, **named)


def _method(name: str, original: Any, call: dict[str, Any]) -> Any:
    groups, numeric_only = call.pop("self"), call.pop("numeric_only")
    if not any_encrypted(groups._meta.obj):
        return NotImplemented
    ddof = call.pop("ddof", 1)
    options = call.pop("kwargs", {}) | call
    options["split_every"] = options.get("split_every") or 8
    ours = _aggregation(name, ddof)
    if groups._meta.obj.ndim == 1:
        return groups.aggregate(ours, **options)
    table = _value_columns(groups)
    dtypes = (compat.numeric_columns(table) if numeric_only else table).dtypes
    theirs = name if name == "mean" else functools.partial(getattr(np, name), ddof=ddof)
    spec = {label: ours if is_encrypted(dtype) else theirs for label, dtype in dtypes.items()}
    return groups.aggregate(spec, **options)


def _pivot_table(original: Any, call: dict[str, Any]) -> Any:
    """Dask's own declares floats, and divides an empty cell by its count of zero."""
    table, values, how = call["self"], call["values"], call["aggfunc"]
    if how == "count":
        return NotImplemented
    cells = original(**call | {"aggfunc": "sum" if how == "mean" else how})
    if not any_encrypted(table._meta[values]):
        return NotImplemented
    if not pd.api.types.is_scalar(values):
        raise TypeError("pivot_table takes one encrypted column at a time; give values= one name")
    plain = table.dtypes[values]._plain
    dtype = EncryptedDtype(plain.widened() if how in ("sum", "mean") else plain)
    cells = cells.map_partitions(pd.DataFrame.astype, dtype, meta=cells._meta.astype(dtype))
    if how != "mean":
        return cells
    counts = original(**call | {"aggfunc": "count"})
    return cells / counts.where(counts > 0)


divert(dd.DataFrame, "pivot_table", _pivot_table)
divert(GroupBy, "aggregate", _aggregate)
for _name in _NAMES:
    divert(GroupBy, _name, functools.partial(_method, _name))
