"""Covariances, correlations and regressions. Each partition gives sums, which are only added."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Expr
from dask.dataframe.dask_expr._groupby import GroupBy
from dask.dataframe.dask_expr._reductions import Reduction

from hecache._column import numeric
from hecache._column.number import box
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.statistics import Pairwise, counts_of
from hecache._column.sums import Groups, sum_rows
from hecache._numbers.number_type import FLOAT
from hecache._pandas import compat, statistics
from hecache._pandas.array import EncryptedArray
from hecache.dask._dispatch import any_encrypted, divert


class _Sums:
    """Columns with a row for each key, or with one row if there are no keys."""

    def __init__(self, columns: list[NumericColumn], keys: pd.Index | None = None) -> None:
        self.keys = keys
        # Ciphertexts are pickled as arrays. Pickle also keeps a sum that is used twice shared.
        arrays = {each: EncryptedArray(each) if each.key_id else each for each in columns}
        self._held = [arrays[each] for each in columns]

    def columns(self) -> list[NumericColumn]:
        return [getattr(each, "_column", each) for each in self._held]


def _groups(grouped: Any) -> tuple[Groups, pd.Index]:
    ids, keys = grouped.ngroup().to_numpy(np.int64, na_value=-1), grouped.size().index
    return Groups(len(ids), len(keys), np.ascontiguousarray(ids)), keys


def _added(parts: list[_Sums]) -> _Sums:
    groups, keys = Groups(len(parts)), parts[0].keys
    if keys is not None:
        rows = pd.Series(0, keys.append([each.keys for each in parts[1:]]))
        levels = list(range(keys.nlevels))
        groups, keys = _groups(rows.groupby(level=levels, observed=True, dropna=False))

    @functools.cache
    def total(*pieces: NumericColumn) -> NumericColumn:
        return NumericColumn(sum_rows(numeric.concatenate(pieces).values, groups), FLOAT)

    return _Sums(list(map(total, *(each.columns() for each in parts))), keys)


class _FromSums(Reduction):  # type: ignore[misc]
    """`sums` takes a partition, and `finish` takes the total of what that gives."""

    _parameters = ["frame", "sums", "finish", "sample", "split_every"]  # noqa: RUF012

    @property
    def chunk_kwargs(self) -> dict[str, Any]:
        return {"sums": self.operand("sums")}

    @property
    def aggregate_kwargs(self) -> dict[str, Any]:
        return {"finish": self.operand("finish")}

    @classmethod
    def chunk(cls, table: pd.DataFrame, sums: Callable[[pd.DataFrame], _Sums]) -> _Sums:
        return sums(table)

    @classmethod
    def combine(cls, inputs: list[_Sums]) -> _Sums:
        return _added(inputs)

    @classmethod
    def aggregate(cls, inputs: list[_Sums], finish: Callable[[_Sums], Any]) -> Any:
        return finish(_added(inputs))

    @functools.cached_property
    def _meta(self) -> Any:
        return self.operand("sample")

    def _divisions(self) -> tuple[None, None]:
        return None, None

    def _simplify_up(self, parent: Any, dependents: Any) -> None:
        return None


def _reduced(table: Any, sums: Any, finish: Any, split_every: Any, is_number: bool = False) -> Any:
    # Trying it on no rows also checks the columns before any task runs.
    sample = finish(sums(table._meta))
    sample = box(NumericColumn(Linear(1, (), 1), FLOAT)) if is_number else sample.iloc[:0]
    return new_collection(_FromSums(table.expr, sums, finish, sample, split_every or 8))


def _pair_sums(
    plan: Pairwise, labels: list[Any] | None, by: list[Any], dropna: bool, table: pd.DataFrame
) -> _Sums:
    groups, keys = Groups(len(table)), None
    if by:
        groups, keys = _groups(table.groupby(by, observed=True, dropna=dropna))
    columns = statistics.columns_of(table if labels is None else table[labels])
    sizes = NumericColumn(Linear(groups.count, (), groups.sizes), FLOAT)
    return _Sums([sizes, *plan.sums(columns, groups)], keys)


def _number(plan: Pairwise, total: _Sums) -> Any:
    return box(plan.finished(total.columns()[1:])[0])


def _matrices(plan: Pairwise, labels: pd.Index, names: list[Any], total: _Sums) -> pd.DataFrame:
    sizes, *sums = total.columns()
    index = labels
    if total.keys is not None:
        keys = total.keys.repeat(len(labels))
        own = labels[np.tile(np.arange(len(labels)), len(total.keys))]
        levels = [*map(keys.get_level_values, range(keys.nlevels)), own]
        index = pd.MultiIndex.from_arrays(levels, names=[*names, labels.name])
    return statistics.table_of(statistics.matrices(plan, sums, counts_of(sizes)), index, labels)


def _of_table(name: str, original: Any, call: dict[str, Any]) -> Any:
    """Dask's Series lead here too, as a table of two columns and with `scalar`."""
    table = call["self"]
    if call["numeric_only"] and not call["scalar"]:
        table = table[list(compat.numeric_columns(table._meta).columns)]
    plan = statistics.pairwise(name, list(table.columns), call, is_pair=call["scalar"])
    finish: Any = functools.partial(_matrices, plan, table.columns, [])
    if call["scalar"]:
        finish = functools.partial(_number, plan)
    sums = functools.partial(_pair_sums, plan, None, [], True)
    return _reduced(table, sums, finish, call["split_every"], call["scalar"])


def _of_groups(name: str, original: Any, call: dict[str, Any]) -> Any:
    groups = call["self"]
    values = compat.data_of(groups._meta)
    if not any_encrypted(values):
        return NotImplemented
    labels = (compat.numeric_columns(values) if call["numeric_only"] else values).columns
    table, by, names = groups.obj, list(groups.by), list(groups._meta.size().index.names)
    for i, key in enumerate(by):
        if isinstance(key, Expr | dd.Series):
            by[i], names[i] = f"hecache key {i}", key._meta.name
            table = table.assign(**{by[i]: new_collection(getattr(key, "expr", key))})
    plan = statistics.pairwise(name, list(labels), {"min_periods": None, **call})
    sums = functools.partial(_pair_sums, plan, list(labels), by, groups.dropna is not False)
    finish = functools.partial(_matrices, plan, labels, names)
    return _reduced(table, sums, finish, call["split_every"])


def _regression_sums(table: pd.DataFrame) -> _Sums:
    return _Sums(statistics.regression_sums(table))


def _regression(labels: list[Hashable], total: _Sums) -> pd.DataFrame:
    return statistics.regression(labels, total.columns())


def regress(table: Any, y: Hashable, x: Any) -> Any:
    labels = statistics.regression_labels(table, y, x)
    return _reduced(table[labels], _regression_sums, functools.partial(_regression, labels), None)


for _name in ("cov", "corr"):
    divert(dd.DataFrame, f"_{_name}", functools.partial(_of_table, _name))
    divert(GroupBy, _name, functools.partial(_of_groups, _name))
