"""The dtype of a column of encrypted numbers, such as `encrypted[float64]`, and its array."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype, register_extension_dtype
from pandas.api.types import is_numeric_dtype, is_object_dtype

from hecache._column import arithmetic
from hecache._column.number import EncryptedNumber, beside_array, box, refuse, refuse_text
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._numbers.integers import Array
from hecache._numbers.number_type import NumberType
from hecache._pandas import arrow, compat, numpy_functions, operands, scalars
from hecache._pandas.computation import Computation

# Arithmetic on this many Python objects takes seconds.
_SLOW_ROWS = 100_000


def _boxes(column: NumericColumn) -> Iterator[Any]:
    for row in range(len(column)):
        if row == _SLOW_ROWS:
            compat.warn(
                f"this makes a Python object of each of {len(column):,} encrypted rows, which is "
                "slow; work on whole columns, as in (a * w + b).sum() or a.where(mask, 0)",
                pd.errors.PerformanceWarning,
            )
        yield box(column, row)


def _refuse_conversion(dtype: Any) -> NoReturn:
    if compat.called_from(compat.WINDOWS):
        refuse(
            "a window of encrypted values, other than the sum, mean or count of an unweighted "
            "rolling or expanding one,",
            pd.errors.DataError,
        )
    refuse(f"converting encrypted values to {dtype}")


@register_extension_dtype
class EncryptedDtype(ExtensionDtype):  # type: ignore[misc]
    """Names the type that the column decrypts to. The key belongs to the array."""

    type = EncryptedNumber
    na_value = math.nan
    _is_numeric = True
    _metadata = ("_plain",)

    def __init__(self, plain: NumberType = number_type.FLOAT) -> None:
        self._plain = plain

    @property
    def name(self) -> str:
        return f"encrypted[{self._plain.name}]"

    @property
    def index_class(self) -> NoReturn:
        # An index drops the errors of comparisons, and then misreports order and membership.
        refuse("ordering or looking up encrypted values, as an index does,")

    def __getattr__(self, name: str) -> NoReturn:
        if name == "base" and compat.called_from(compat.SQL):
            refuse_text()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def construct_from_string(cls, string: str) -> EncryptedDtype:
        if not isinstance(string, str):
            raise TypeError(f"'construct_from_string' expects a string, got {type(string)}")
        match = re.fullmatch(r"encrypted\[(.+)\]", string)
        try:
            return cls(number_type.parse(match[1] if match else ""))
        except ValueError:
            raise TypeError(f"Cannot construct a '{cls.__name__}' from '{string}'") from None

    @classmethod
    def construct_array_type(cls) -> Any:
        return EncryptedArray

    def __from_arrow__(self, array: Any) -> EncryptedArray:
        return EncryptedArray(arrow.from_arrow(array, self._plain))

    def _get_common_dtype(self, dtypes: list[Any]) -> EncryptedDtype | None:
        plain = number_type.common(d._plain for d in dtypes if isinstance(d, EncryptedDtype))
        others = [each for each in dtypes if not isinstance(each, EncryptedDtype)]
        if not others:
            return EncryptedDtype(plain)
        if compat.clear_values_may_join():
            numbers = all(is_numeric_dtype(each) or is_object_dtype(each) for each in others)
            # Text has the dtype object too, and `case_when` may set it beside numbers.
            numbers = numbers and all(map(operands.is_operand, compat.case_when_values()))
            return EncryptedDtype(plain.widened()) if numbers else None
        if compat.called_from(compat.ROW + compat.SUMMARIES):
            return None
        if compat.called_from(compat.CONCAT):
            # The cast refuses a clear value. It lets nulls and encrypted objects through.
            return EncryptedDtype(plain)
        if compat.called_from(compat.STACK) and not all(map(is_object_dtype, others)):
            operands.refuse_plaintext()
        return None


class EncryptedArray(Computation):
    """The array of a column of numbers."""

    @property
    def dtype(self) -> EncryptedDtype:
        return EncryptedDtype(self._column.type)

    # Construction

    @classmethod
    def _from_sequence(cls, values: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        dtype = None if dtype is None else pd.api.types.pandas_dtype(dtype)
        if isinstance(values, EncryptedArray):
            if compat.called_from(compat.CAST_TRIAL):
                return values.astype(dtype)
            column = values._column
        elif compat.clear_values_may_join():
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
    def _as_column(cls, value: Any) -> NumericColumn:
        """A clear value is stored in the clear, like any other clear operand."""
        return operands.to_column(value)

    def _row(self, position: int) -> Any:
        return box(self._column, position)

    # Conversion

    def __iter__(self) -> Iterator[Any]:
        scalars.refuse_if_text()
        if place := compat.called_from(compat.NEED_PLAINTEXT):
            refuse(compat.NEED_PLAINTEXT[place])
        return _boxes(self._column)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        if compat.called_from(compat.JSON):
            return self._values_for_json()
        if compat.called_from(compat.NAN_TO_NUM):
            numpy_functions.require_finite(self._column)
            if self.isna().any():
                raise TypeError(
                    "np.nan_to_num would leave the nulls of an encrypted Series or table as they "
                    "are; use .fillna(0)"
                )
        if len(self) > _SLOW_ROWS and compat.called_from(compat.SHAPE_TRIAL):
            return np.empty(len(self), dtype=object)
        if dtype is not None and np.dtype(dtype).kind not in "OU":
            _refuse_conversion(np.dtype(dtype))
        objects = np.fromiter(self, dtype=object, count=len(self))
        return objects if dtype is None else objects.astype(dtype, copy=False)

    def __arrow_array__(self, type: Any = None) -> Any:
        return arrow.to_arrow(self._column, type)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pd.api.types.pandas_dtype(dtype)
        if not isinstance(dtype, EncryptedDtype):
            if not isinstance(dtype, np.dtype | pd.StringDtype) or dtype.kind not in "OU":
                _refuse_conversion(dtype)
            return super().astype(dtype, copy=True)
        if dtype == self.dtype:
            return self.copy() if copy else self
        kind = number_type.holding(dtype._plain, self._column.type)
        if kind != dtype._plain and not compat.clear_values_may_join():
            refuse(f"narrowing {self.dtype} to {dtype}")
        return type(self)(replace(self._column, type=kind))

    def map(self, mapper: Any, na_action: str | None = None) -> Any:
        results = pd.Series(np.asarray(self), dtype=object).map(mapper, na_action=na_action)
        try:
            return self._from_scalars(results, dtype=self.dtype)
        except TypeError:
            return results.to_numpy()


@beside_array.register(np.ndarray)
@beside_array.register(pd.api.extensions.ExtensionArray)
def _beside_array(
    array: Any, number: EncryptedNumber, operation: arithmetic.Operation, reflected: bool
) -> Any:
    if array.ndim == 1:
        repeated = EncryptedArray(number._column.repeated(len(array)))
        return repeated._combine(operation, array, reflected)
    results = np.asarray(_beside_array(array.ravel(), number, operation, reflected))
    return results.reshape(array.shape)[()]
