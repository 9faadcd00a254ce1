"""NumPy's functions that would take an encrypted array as objects, done on the whole column.

Each gives NotImplemented for arguments that it does not know, which leaves them to NumPy. A Series
never leads here, since NumPy converts it without asking its array.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hecache._column import numeric
from hecache._column.formula import Formula
from hecache._column.number import refuse
from hecache._column.numeric import NumericColumn
from hecache._pandas import operands
from hecache._pandas.rows import ColumnArray, is_scalar


def _dot(own: Any, left: Any, right: Any, /, *others: Any, **options: Any) -> Any:
    """`Series.dot` calls this."""
    if others or options:
        return NotImplemented
    left, right = (np.asarray(x) if isinstance(x, pd.DataFrame) else x for x in (left, right))
    left, right = _unlabelled(left), _unlabelled(right)
    if is_scalar(left) or is_scalar(right):
        return left * right
    return own @ right if left is own else own.__rmatmul__(left)


def _where(own: Any, condition: Any, /, *choices: Any) -> Any:
    size = len(own)
    if len(choices) != 2 or isinstance(condition, ColumnArray) or np.shape(condition) != (size,):
        return NotImplemented
    try:
        columns = [operands.to_column(each) for each in choices]
    except (TypeError, ValueError):
        return NotImplemented
    if any(len(each) not in (1, size) for each in columns):
        return NotImplemented
    rows = np.where(condition, 0, size) + np.arange(size)
    return type(own)(numeric.concatenate([each.repeated(size) for each in columns]).select(rows))


def require_finite(column: NumericColumn) -> None:
    """`np.nan_to_num` promises to replace infinities too, and only decryption finds those."""
    if isinstance(column.values, Formula) and not column.values.is_finite:
        refuse("np.nan_to_num of a ratio, which may be infinite or NaN,")


def _nan_to_num(own: Any, /, x: Any, copy: bool = True, nan: Any = 0, *_: Any, **__: Any) -> Any:
    require_finite(own._column)
    return own.fillna(nan, copy=copy is not False)


def _average(
    own: Any, /, a: Any, axis: Any = None, weights: Any = None, *more: Any, **options: Any
) -> Any:
    a, weights = _unlabelled(a), _unlabelled(weights)
    if more or options or axis not in (None, 0, -1) or not len(own) or _shape(a) != own.shape:
        return NotImplemented
    if weights is None:
        return own.mean(skipna=False)
    if _shape(weights) != own.shape:
        return NotImplemented
    # The weights are added as exactly as the products are.
    a, weights = (type(own)(operands.to_column(each)) for each in (a, weights))
    return (a @ weights) / weights.sum(skipna=False)


def _shape(values: Any) -> tuple[int, ...]:
    return tuple(values.shape) if isinstance(values, ColumnArray) else np.shape(values)


def _unlabelled(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series | pd.Index) else values


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.dot: _dot,
    np.where: _where,
    np.nan_to_num: _nan_to_num,
    np.average: _average,
}
