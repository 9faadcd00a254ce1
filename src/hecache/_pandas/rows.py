"""The half of an array that every kind of column shares: selecting, filling and assigning rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, no_default

from hecache._column.number import NotJson, refuse
from hecache._column.protocol import Column
from hecache._numbers.clear import is_null
from hecache._numbers.integers import Array, Mask
from hecache._pandas import positions

Kind = TypeVar("Kind", bound=Column)


def is_scalar(value: Any) -> bool:
    return not pd.api.types.is_list_like(value)


class ColumnArray(ExtensionArray, Generic[Kind]):  # type: ignore[misc]
    """A mutable handle on an immutable column. Assignment swaps the column for another."""

    _readonly = False

    def __init__(self, column: Kind) -> None:
        # Views of the whole array share the cell, and so see each other's assignments.
        self._cell = [column]

    @property
    def _column(self) -> Kind:
        return self._cell[0]

    @classmethod
    def _as_column(cls, value: Any) -> Kind:
        """A value, or a list of values, that is to be assigned."""
        raise NotImplementedError

    def _row(self, position: int) -> Any:
        """One row as a scalar."""
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        return self._column.memory()

    def __len__(self) -> int:
        return len(self._column)

    def isna(self) -> Mask:
        return self._column.null_mask().copy()

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = no_default) -> Any:
        # It is never a view, so it need not be read-only.
        return super().to_numpy(dtype, copy=True, na_value=na_value)

    def _values_for_json(self) -> Array:
        return np.full(len(self), NotJson(), dtype=object)

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda value: "NaN" if is_null(value) else "<encrypted>"

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[ColumnArray[Kind]]) -> ColumnArray[Kind]:
        first, *others = (each._column for each in to_concat)
        return cls(first.followed_by(others))

    def copy(self) -> ColumnArray[Kind]:
        return type(self)(self._column)

    def __deepcopy__(self, memo: object = None) -> ColumnArray[Kind]:
        return self.copy()

    __copy__ = __deepcopy__

    def __getitem__(self, key: Any) -> Any:
        rows = positions.resolve(self, key)
        if isinstance(rows, int):
            return self._row(rows)
        if not isinstance(rows, slice) and rows.dtype == bool:
            return type(self)(self._column.filtered(rows))
        result = type(self)(self._column.select(rows))
        if isinstance(rows, slice):
            result._readonly = self._readonly
            if range(len(self))[rows] == range(len(self)):
                result._cell = self._cell
        return result

    def __contains__(self, item: object) -> bool:
        if not is_null(item):
            refuse("comparing encrypted values")
        return item is self.dtype.na_value and bool(self.isna().any())

    def take(
        self, indices: Any, allow_fill: bool = False, fill_value: Any = None, axis: int = 0
    ) -> ColumnArray[Kind]:
        if is_null(fill_value) and (rows := positions.plain(indices, len(self))) is not None:
            return type(self)(self._column.select(rows))
        rows = positions.listed(indices, len(self), allow_fill=allow_fill)
        if not allow_fill:
            return type(self)(self._column.select(rows))
        result = type(self)(self._column.select_or_null(rows))
        if not is_null(fill_value):
            result[rows < 0] = fill_value
        return result

    def shift(self, periods: int = 1, fill_value: Any = None) -> ColumnArray[Kind]:
        rows = np.arange(len(self)) - max(min(periods, len(self)), -len(self))
        rows[(rows < 0) | (rows >= len(self))] = -1
        return self.take(rows, allow_fill=True, fill_value=fill_value)

    def fillna(
        self, value: Any = None, limit: int | None = None, copy: bool = True, method: Any = None
    ) -> ColumnArray[Kind]:
        """pandas 2 passes `method`, and its own version of this ignores `limit`."""
        if method is not None:
            return self._pad_or_backfill(method=method, limit=limit, copy=copy)
        if isinstance(value, dict):
            raise TypeError(
                "ExtensionArray.fillna does not support filling with a dict; use Series.fillna"
            )
        rows = np.flatnonzero(self.isna())[:limit]
        if not is_scalar(value):
            if len(value) != len(self):
                raise ValueError(
                    f"Length of 'value' does not match. Got ({len(value)})  expected {len(self)}"
                )
            value = type(self)(self._as_column(value).select(rows))
        result = self.copy() if copy else self[:]
        if len(rows):
            result[rows] = value
        return result

    def _pad_or_backfill(
        self, *, method: str, limit: int | None = None, limit_area: Any = None, copy: bool = True
    ) -> ColumnArray[Kind]:
        own = pd.Series(np.where(self.isna(), np.nan, np.arange(len(self))))
        fill = own.ffill if method in ("pad", "ffill") else own.bfill
        sources = fill(limit=limit, limit_area=limit_area).to_numpy(np.int64, na_value=-1)
        filled = self.take(sources, allow_fill=True)
        if copy:
            return filled
        self[:] = filled
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        selected = positions.resolve(self, key)
        if isinstance(selected, int) and not is_scalar(value):
            raise ValueError("setting an array element with a sequence.")
        rows = np.atleast_1d(np.arange(len(self))[selected])
        new = self._as_column(value)
        if len(new) not in (1, len(rows)):
            raise ValueError(f"cannot set {len(rows)} rows to {len(new)} values")
        if len(rows):
            self._cell[0] = self._column.assigned(rows, new)
