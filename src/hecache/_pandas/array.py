"""The extension array behind an encrypted Series."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import no_default

from hecache._column import arithmetic, number_type
from hecache._column import column as columns
from hecache._column.clear import is_null
from hecache._column.column import Column
from hecache._column.integers import Array, Mask
from hecache._column.number import EncryptedNumber, box, refuse
from hecache._pandas import arrow, callers, operands, positions, scalars
from hecache._pandas.computation import Computation
from hecache._pandas.dtype import EncryptedDtype

# Arithmetic on this many Python objects takes seconds.
_SLOW_ROWS = 100_000


def _boxes(column: Column) -> Iterator[Any]:
    for row in range(len(column)):
        if row == _SLOW_ROWS:
            callers.warn(
                f"this makes a Python object of each of {len(column):,} encrypted rows, which is "
                "slow; work on whole columns, as in (a * w + b).sum() or a.where(mask, 0)",
                pd.errors.PerformanceWarning,
            )
        yield box(column, row)


class EncryptedArray(Computation):
    """A mutable handle on an immutable column. Assignment swaps the column for another."""

    _readonly = False

    def __init__(self, column: Column) -> None:
        # Views of the whole array share the cell, and so see each other's assignments.
        self._cell = [column]

    @property
    def _column(self) -> Column:
        return self._cell[0]

    @property
    def dtype(self) -> EncryptedDtype:
        return EncryptedDtype(self._column.type)

    @property
    def nbytes(self) -> int:
        return self._column.memory()

    def __len__(self) -> int:
        return len(self._column)

    def isna(self) -> Mask:
        return self._column.null_mask().copy()

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda value: "NaN" if is_null(value) else "<encrypted>"

    # Construction

    @classmethod
    def _from_sequence(cls, values: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        dtype = None if dtype is None else pd.api.types.pandas_dtype(dtype)
        if isinstance(values, EncryptedArray):
            if callers.called_from(callers.CAST_TRIAL):
                return values.astype(dtype)
            column = values._column
        elif callers.clear_values_may_join():
            column = operands.to_column(values)
        else:
            default = number_type.FLOAT if dtype is None else dtype._plain
            column = operands.from_scalars(values, default=default)
        if dtype is not None:
            column = replace(column, type=number_type.holding(dtype._plain, column.type))
        return cls(column)

    @classmethod
    def _from_scalars(cls, values: Any, *, dtype: EncryptedDtype) -> EncryptedArray:
        if isinstance(values, EncryptedArray):
            return values.copy()
        return cls(operands.from_scalars(values, default=dtype._plain))

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[EncryptedArray]) -> EncryptedArray:
        return cls(columns.concatenate([each._column for each in to_concat]))

    def copy(self) -> EncryptedArray:
        return type(self)(self._column)

    def __deepcopy__(self, memo: object = None) -> EncryptedArray:
        return self.copy()

    __copy__ = __deepcopy__

    # Selection

    def __getitem__(self, key: Any) -> Any:
        rows = positions.resolve(self, key)
        if isinstance(rows, int):
            return box(self._column, rows)
        if not isinstance(rows, slice) and rows.dtype == bool:
            return type(self)(self._column.filtered(rows))
        result = type(self)(self._column.select(rows))
        if isinstance(rows, slice):
            result._readonly = self._readonly
            if range(len(self))[rows] == range(len(self)):
                result._cell = self._cell
        return result

    def __iter__(self) -> Iterator[Any]:
        scalars.refuse_if_text()
        if place := callers.called_from(callers.NEED_PLAINTEXT):
            refuse(callers.NEED_PLAINTEXT[place])
        return _boxes(self._column)

    def __contains__(self, item: object) -> bool:
        if not is_null(item):
            refuse("comparing encrypted values")
        return item is self.dtype.na_value and bool(self.isna().any())

    def take(
        self, indices: Any, allow_fill: bool = False, fill_value: Any = None, axis: int = 0
    ) -> EncryptedArray:
        if is_null(fill_value) and (rows := positions.plain(indices, len(self))) is not None:
            return type(self)(self._column.select(rows))
        rows = positions.listed(indices, len(self), allow_fill=allow_fill)
        if not allow_fill:
            return type(self)(self._column.select(rows))
        result = type(self)(self._column.select_or_null(rows))
        if not is_null(fill_value):
            result[rows < 0] = fill_value
        return result

    def shift(self, periods: int = 1, fill_value: Any = None) -> EncryptedArray:
        rows = np.arange(len(self)) - max(min(periods, len(self)), -len(self))
        rows[(rows < 0) | (rows >= len(self))] = -1
        return self.take(rows, allow_fill=True, fill_value=fill_value)

    def fillna(
        self, value: Any = None, limit: int | None = None, copy: bool = True, method: Any = None
    ) -> EncryptedArray:
        """pandas 2 passes `method`, and its own version of this ignores `limit`."""
        if method is not None:
            return self._pad_or_backfill(method=method, limit=limit, copy=copy)
        if isinstance(value, dict):
            raise TypeError(
                "ExtensionArray.fillna does not support filling with a dict; use Series.fillna"
            )
        rows = np.flatnonzero(self.isna())[:limit]
        if not operands.is_scalar(value):
            if len(value) != len(self):
                raise ValueError(
                    f"Length of 'value' does not match. Got ({len(value)})  expected {len(self)}"
                )
            value = type(self)(operands.to_column(value).select(rows))
        result = self.copy() if copy else self[:]
        if len(rows):
            result[rows] = value
        return result

    def _pad_or_backfill(
        self, *, method: str, limit: int | None = None, limit_area: Any = None, copy: bool = True
    ) -> EncryptedArray:
        own = pd.Series(np.where(self.isna(), np.nan, np.arange(len(self))))
        fill = own.ffill if method in ("pad", "ffill") else own.bfill
        sources = fill(limit=limit, limit_area=limit_area).to_numpy(np.int64, na_value=-1)
        filled = self.take(sources, allow_fill=True)
        if copy:
            return filled
        self[:] = filled
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        """A clear value is stored in the clear, like any other clear operand."""
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        selected = positions.resolve(self, key)
        if isinstance(selected, int) and not operands.is_scalar(value):
            raise ValueError("setting an array element with a sequence.")
        rows = np.atleast_1d(np.arange(len(self))[selected])
        new = operands.to_column(value)
        if len(new) not in (1, len(rows)):
            raise ValueError(f"cannot set {len(rows)} rows to {len(new)} values")
        if len(rows):
            self._cell[0] = self._column.assigned(rows, new)

    # Conversion

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        if callers.called_from(callers.JSON):
            return self._values_for_json()
        if len(self) > _SLOW_ROWS and callers.called_from(callers.SHAPE_TRIAL):
            return np.empty(len(self), dtype=object)
        if dtype is not None and np.dtype(dtype).kind not in "OU":
            refuse(f"converting encrypted values to {np.dtype(dtype)}")
        objects = np.fromiter(self, dtype=object, count=len(self))
        return objects if dtype is None else objects.astype(dtype, copy=False)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = no_default) -> Any:
        # It is never a view, so it need not be read-only.
        return super().to_numpy(dtype, copy=True, na_value=na_value)

    def __arrow_array__(self, type: Any = None) -> Any:
        return arrow.to_arrow(self._column, type)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pd.api.types.pandas_dtype(dtype)
        if not isinstance(dtype, EncryptedDtype):
            if not isinstance(dtype, np.dtype | pd.StringDtype) or dtype.kind not in "OU":
                refuse(f"converting encrypted values to {dtype}")
            return super().astype(dtype, copy=True)
        if dtype == self.dtype:
            return self.copy() if copy else self
        kind = number_type.holding(dtype._plain, self._column.type)
        if kind != dtype._plain and not callers.clear_values_may_join():
            refuse(f"narrowing {self.dtype} to {dtype}")
        return type(self)(replace(self._column, type=kind))

    def _values_for_json(self) -> Array:
        return np.full(len(self), scalars.NotJson(), dtype=object)

    def map(self, mapper: Any, na_action: str | None = None) -> Any:
        results = pd.Series(np.asarray(self), dtype=object).map(mapper, na_action=na_action)
        try:
            return self._from_scalars(results, dtype=self.dtype)
        except TypeError:
            return results.to_numpy()


def _number_with_array(
    number: EncryptedNumber, operation: arithmetic.Operation, array: Any, reflected: bool
) -> Any:
    if isinstance(array, pd.Series | pd.DataFrame | pd.Index):
        return NotImplemented
    if array.ndim == 1:
        repeated = EncryptedArray(number._column.repeated(len(array)))
        return repeated._combine(operation, array, reflected)
    results = np.asarray(_number_with_array(number, operation, array.ravel(), reflected))
    return results.reshape(array.shape)[()]


EncryptedNumber._with_array = _number_with_array  # type: ignore[method-assign]
