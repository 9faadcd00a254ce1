"""`cov`, `corr` and `.he.regress`, on tables that have an encrypted column."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hecache._column import numeric, statistics
from hecache._column.number import box, refuse
from hecache._column.numeric import NumericColumn
from hecache._column.statistics import Pairwise
from hecache._column.sums import Groups
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import FLOAT
from hecache._pandas import compat, operands
from hecache._pandas.array import EncryptedArray
from hecache._pandas.rows import is_scalar


def columns_of(table: pd.DataFrame) -> list[NumericColumn]:
    """Clear columns become public rows."""
    columns = []
    for label, series in table.items():
        try:
            columns.append(operands.to_column(series))
        except (TypeError, ValueError) as error:
            raise type(error)(f"column {label!r}: {error}; or leave it out") from None
    return columns


def pairwise(
    name: str, labels: Sequence[Any], call: dict[str, Any], *, is_pair: bool = False
) -> Pairwise:
    """What a call asks for: one pair, or else a triangle of the matrix."""
    if call.get("method", "pearson") != "pearson":
        refuse(f"a correlation by the method {call['method']!r}, and not 'pearson',")
    every = range(len(labels))
    pairs = [(0, 1)] if is_pair else [(i, j) for i in every for j in every[i:]]
    ddof = call.get("ddof")
    names = list(map(str, labels))
    return Pairwise(name, names, pairs, call["min_periods"] or 0, 1 if ddof is None else ddof)


def matrices(plan: Pairwise, sums: list[NumericColumn], sizes: Indices) -> list[EncryptedArray]:
    """The columns of a matrix for each group, one below the other. `sizes` counts their rows."""
    ddof = None
    if plan.name == "cov" and plan.pairs:
        # pandas ignores ddof in a table that has a null.
        counts = [statistics.counts_of(each) for each in sums[:: len(sums) // len(plan.pairs)]]
        ddof = np.where(np.minimum.reduce(counts) < sizes, 1, int(plan.ddof))
    cells = dict(zip(plan.pairs, plan.finished(sums, ddof), strict=True))
    every = range(len(plan.names))
    order = np.arange(len(every) * len(sizes)).reshape(len(every), len(sizes)).T.ravel()
    columns = (numeric.concatenate([cells[min(i, j), max(i, j)] for i in every]) for j in every)
    return [EncryptedArray(each.select(order)) for each in columns]


def table_of(arrays: Sequence[Any], index: pd.Index, labels: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(arrays)), index=index).set_axis(labels, axis=1)


def _of_pair(
    name: str, pair: list[pd.Series], groups: Groups, call: dict[str, Any]
) -> NumericColumn:
    plan = pairwise(name, [each.name for each in pair], call, is_pair=True)
    return plan.finished(plan.sums(list(map(operands.to_column, pair)), groups))[0]


def _of_table(name: str, table: pd.DataFrame, groups: Groups, call: dict[str, Any]) -> list[Any]:
    plan = pairwise(name, list(table.columns), call)
    return matrices(plan, plan.sums(columns_of(table), groups), groups.sizes)


def of_series(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    pair = list(call["self"].align(call["other"], join="inner"))
    return box(_of_pair(name, pair, Groups(len(pair[0])), call))


def of_frame(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    table = compat.numeric_columns(call["self"]) if call["numeric_only"] else call["self"]
    arrays = _of_table(name, table, Groups(len(table)), call)
    return compat.with_metadata(table_of(arrays, table.columns, table.columns), call["self"])


def of_two_frames(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    """`corrwith`. Given a Series, pandas calls its `corr`."""
    tables = [call["self"], call["other"]]
    if not isinstance(tables[1], pd.DataFrame):
        return NotImplemented
    if call["axis"] not in (0, "index", "rows"):
        refuse("a correlation of rows")
    tables = [compat.numeric_columns(each) if call["numeric_only"] else each for each in tables]
    left, right = tables[0].align(tables[1], join="inner")
    pairs = zip(left.items(), right.items(), strict=True)
    found = [
        _of_pair("corr", [a, b], Groups(len(left)), {"min_periods": None} | call)
        for (_, a), (_, b) in pairs
    ]
    labels = left.columns
    if not call["drop"]:
        labels = labels.append(tables[0].columns.union(tables[1].columns).difference(labels))
    missing = numeric.nulls(len(labels) - len(found), FLOAT)
    return pd.Series(EncryptedArray(numeric.concatenate([*found, missing])), labels)


def of_series_groups(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    series, other = compat.data_of(call["self"]), call["other"]
    if not isinstance(other, pd.Series):
        return NotImplemented
    is_aligned = series.index.equals(other.index)
    if not len(series) or not (is_aligned or other.index.is_unique):
        return NotImplemented
    layout, ids, count = compat.laid_out_by_group(call["self"], lambda number: number)
    pair = [series, other if is_aligned else other.reindex(series.index)]
    results = EncryptedArray(_of_pair(name, pair, Groups(len(series), count, ids), call))
    # With as_index=False, the keys are the first columns of a table.
    numbers = layout if layout.ndim == 1 else layout.iloc[:, -1]
    results = results.take(numbers.to_numpy(np.int64, na_value=-1), allow_fill=True)
    if layout.ndim == 1:
        return pd.Series(results, layout.index, name=layout.name)
    layout.isetitem(layout.shape[1] - 1, results)
    return layout


def of_frame_groups(name: str, original: Callable[..., Any], call: dict[str, Any]) -> Any:
    table = compat.data_of(call["self"])
    table = compat.numeric_columns(table) if call["numeric_only"] else table
    labels = table.columns
    first = pd.DataFrame({"row": np.arange(len(labels))}, index=labels)
    layout, ids, count = compat.laid_out_by_group(call["self"], lambda k: first + k * len(labels))
    arrays = _of_table(name, table, Groups(len(table), count, ids), call)
    rows = layout.to_numpy(np.int64).ravel()
    return table_of([each.take(rows) for each in arrays], layout.index, labels)


def regression_labels(table: Any, y: Hashable, x: Any) -> list[Hashable]:
    """The labels of x, and then y."""
    known = list(table.columns)
    is_single = is_scalar(x) or (isinstance(x, tuple) and x in known)
    labels = [x, y] if is_single else [*x, y]
    for label in labels:
        if label not in known:
            raise KeyError(f"there is no column {label!r}; the columns are {known}")
        if known.count(label) > 1 or labels.count(label) > 1:
            raise ValueError(
                f"{label!r} comes twice; name each column once, and give it its own name"
            )
    if "const" in labels[:-1]:
        raise ValueError("regress adds the row 'const' itself; leave that column out, or rename it")
    return labels


def regression_sums(table: pd.DataFrame) -> list[NumericColumn]:
    return statistics.regression_sums(columns_of(table), list(map(str, table.columns)))


def regression(labels: Sequence[Hashable], sums: list[NumericColumn]) -> pd.DataFrame:
    rows = ["const", *labels[:-1]]
    coef, std_err = map(EncryptedArray, statistics.regression(sums, list(map(str, rows))))
    return pd.DataFrame(
        {"coef": coef, "std_err": std_err}, index=pd.Index(rows, tupleize_cols=False)
    )


def regress(table: pd.DataFrame, y: Hashable, x: Any) -> pd.DataFrame:
    labels = regression_labels(table, y, x)
    return regression(labels, regression_sums(table[labels]))
