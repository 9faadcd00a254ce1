"""Sums, means and variances down whole columns.

Dask's own would cast to floats, square a sum, or divide by a count of zero. Here each partition
gives its count, its sum and its sum of squares, and those are only added.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr._reductions import Reduction

from hecache._column import formula, reductions
from hecache._column.formula import Formula
from hecache._column.number import box
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._pandas import compat, operands
from hecache._pandas.array import EncryptedArray
from hecache.dask._dispatch import divert

VARIANCES = ("var", "std", "sem")


def sums_and_squares(variances: NumericColumn) -> tuple[EncryptedArray, EncryptedArray]:
    """The two sums that each row of an unfinished variance is made of."""

    def operand(k: int) -> EncryptedArray:
        def replaced(part: Formula, operands: list[Linear]) -> Linear:
            if part.step == "variance":
                return operands[k]
            return formula.taken(operands, part.arrays[0], part.starts)

        values = formula.fold(variances.values, lambda each: each, replaced)
        return EncryptedArray(NumericColumn(values, variances.type))

    return operand(0), operand(1)


def finish(name: str, ddof: int, counts: Any, sums: Any, squares: Any = None) -> NumericColumn:
    """A mean or one of VARIANCES for each row of these Series."""
    return reductions.from_sums(
        name,
        operands.to_column(sums),
        None if squares is None else operands.to_column(squares).values,
        counts.to_numpy(np.int64, na_value=0),
        ddof,
    )


def _total(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(
        {label: each.array._reduce("sum", keepdims=True) for label, each in table.items()}
    )


class _Reduce(Reduction):  # type: ignore[misc]
    """One encrypted Series to one number."""

    _parameters = ["frame", "how", "skipna", "min_count", "ddof", "split_every"]  # noqa: RUF012

    @property
    def chunk_kwargs(self) -> dict[str, Any]:
        return {"how": self.how}

    @property
    def aggregate_kwargs(self) -> dict[str, Any]:
        return {name: self.operand(name) for name in ("how", "skipna", "min_count", "ddof")}

    @classmethod
    def chunk(cls, series: pd.Series, how: str) -> pd.DataFrame:
        column = operands.to_column(series)
        if how in VARIANCES:
            sums, squares = sums_and_squares(reductions.reduce(column, "var"))
            totals = {"sums": sums, "squares": squares}
        else:
            totals = {"sums": EncryptedArray(reductions.reduce(column, "sum"))}
        return pd.DataFrame({"rows": [len(series)], "counts": [series.count()], **totals})

    @classmethod
    def combine(cls, inputs: list[pd.DataFrame]) -> pd.DataFrame:
        return _total(inputs)

    @classmethod
    def aggregate(
        cls, inputs: list[pd.DataFrame], how: str, skipna: bool, min_count: int, ddof: int
    ) -> Any:
        total = _total(inputs)
        rows, count = total["rows"].item(), total["counts"].item()
        if count < min_count or (count < rows and not skipna):
            return np.nan
        if how == "sum":
            return total["sums"].iloc[0]
        return box(finish(how, ddof, total["counts"], total["sums"], total.get("squares")))

    @functools.cached_property
    def _meta(self) -> Any:
        plain = self.frame._meta.dtype._plain.widened("int" if self.how == "sum" else "float")
        if self.how in VARIANCES:
            reductions.require_ddof(self.ddof)
        return box(NumericColumn(Linear(1, (), 1), plain))

    def _simplify_up(self, parent: Any, dependents: Any) -> None:
        return None


class _Collect(Blockwise):  # type: ignore[misc]
    """A number for each column, as a Series. The numbers are the further operands."""

    _parameters = ["labels", "levels"]  # noqa: RUF012

    @staticmethod
    def operation(labels: list[Any], levels: list[Any], *numbers: Any) -> pd.Series:
        column = operands.from_scalars(numbers, allow_clear=True)
        array = EncryptedArray(replace(column, type=column.type.widened()))
        return pd.Series(array, index=pd.Index(labels).set_names(levels))

    @functools.cached_property
    def _meta(self) -> pd.Series:
        numbers = (each._meta for each in self.dependencies())
        return self.operation(self.labels, self.levels, *numbers).iloc[:0]


def _reduce(name: str, original: Any, call: dict[str, Any]) -> Any:
    data = call["self"]
    if call["axis"] in (1, "columns"):
        return NotImplemented
    data._validate_axis(call["axis"])
    if data.ndim == 1:
        settings = call["skipna"], call.get("min_count", 0), call.get("ddof", 1)
        return new_collection(_Reduce(data.expr, name, *settings, call["split_every"]))

    if call["axis"] is None and name != "sem":
        raise TypeError(f"{name} with axis=None is not supported on encrypted columns; use axis=0")
    labels = compat.numeric_columns(data._meta).columns
    if not call["numeric_only"] and len(others := data.columns.difference(labels)):
        raise TypeError(
            f"column {others[0]!r} is not numeric; leave it out, or pass numeric_only=True"
        )
    options = {k: call[k] for k in ("skipna", "min_count", "ddof", "split_every") if k in call}
    numbers = [getattr(data[label], name)(**options).expr for label in labels]
    return new_collection(_Collect(list(labels), list(labels.names), *numbers))


for _owner in (dd.Series, dd.DataFrame):
    for _name in reductions.NAMES:
        divert(_owner, _name, functools.partial(_reduce, _name))
