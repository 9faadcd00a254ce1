"""The half of the array that computes: operators, reductions, groups, and what it refuses."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from hecache._column import arithmetic, finishing, reductions, running
from hecache._column.number import Operators, box, refusal, refuse
from hecache._column.numeric import NumericColumn
from hecache._column.sums import Groups
from hecache._numbers.integers import Indices, Mask
from hecache._pandas import compat, interpolation, numpy_functions, operands
from hecache._pandas.rows import ColumnArray, is_scalar

_CONTAINERS = (pd.Series, pd.DataFrame, pd.Index)
_UFUNCS = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive, np.matmul)


def _refuse_reduction(name: str) -> None:
    if name not in reductions.NAMES:
        refuse(f"an encrypted column does not support operation {name!r}, which")


def _is_mask(value: Any, size: int) -> bool:
    """A subclass of ndarray, such as a masked array, may have nulls."""
    return type(value) is np.ndarray and value.dtype == bool and value.shape == (size,)


def _reduction(name: str) -> Any:
    def method(self: Computation, axis: int | None = None, **options: Any) -> Any:
        if axis not in (None, 0, -1):
            raise ValueError(f"axis {axis} is out of bounds for an array of one dimension")
        if options.pop("dtype", None) is not None or options.pop("out", None) is not None:
            refuse(f"{name} with dtype= or out=")
        return self._reduce(name, **options)

    method.__doc__ = f"The encrypted {name} of the values, or TypeError if that needs the key."
    return method


def _after_containers(operator: Any) -> Any:
    """pandas asks that an array leave a Series or a table to unwrap itself first."""
    return lambda own, other: (
        NotImplemented if isinstance(other, _CONTAINERS) else operator(own, other)
    )


class Computation(Operators, ColumnArray[NumericColumn]):
    # Above other arrays, so that they leave mixed arithmetic to this one, and below an Index.
    __pandas_priority__ = 1500

    def _combine(self, operation: arithmetic.Operation, other: Any, reflected: bool) -> Any:
        if isinstance(other, _CONTAINERS):
            return NotImplemented
        own = self._column
        by_mask = operation is arithmetic.multiply and _is_mask(other, len(own))
        if by_mask and (product := arithmetic.multiply_by_mask(own, other)) is not None:
            return type(self)(product)
        operand = operands.to_column(other)
        if is_scalar(other):
            operand = operand.repeated(len(own))
        elif len(operand) != len(own):
            raise ValueError(f"Lengths must match: {len(own)} encrypted values, and {len(operand)}")
        pair = (operand, own) if reflected else (own, operand)
        return type(self)(finishing.apply(operation, *pair))

    _comparison = __lt__ = __le__ = __gt__ = __ge__ = _after_containers(Operators.__lt__)
    __floordiv__ = _after_containers(Operators.__floordiv__)
    __mod__ = _after_containers(Operators.__mod__)
    __pow__ = _after_containers(Operators.__pow__)

    def __eq__(self, other: Any) -> Any:
        # No number equals text, and `table.replace("n/a", None)` asks that of every column.
        return np.zeros(len(self), bool) if isinstance(other, str) else self._comparison(other)

    def __ne__(self, other: Any) -> Any:
        return np.ones(len(self), bool) if isinstance(other, str) else self._comparison(other)

    def equals(self, other: object) -> bool:
        if not compat.called_from(compat.TRANSFORM_TRIAL):
            refuse("comparing encrypted values")
        return False

    def __matmul__(self, other: Any) -> Any:
        """The dot product. As in pandas, it is null if any value is."""
        if isinstance(other, _CONTAINERS):
            return NotImplemented
        if getattr(other, "ndim", 1) == 2:
            products = [self @ each for each in other.T]
            return type(self)(operands.from_scalars(products, default=self._column.type))
        return (self * other)._reduce("sum", skipna=False)

    def __rmatmul__(self, other: Any) -> Any:
        return self @ (other.T if isinstance(other, np.ndarray) else other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, _CONTAINERS) for each in inputs):
            return NotImplemented
        if ufunc is np.isnan and method == "__call__" and not options:
            return self.isna()
        if ufunc is np.square and method == "__call__" and not options:
            return self**2
        if ufunc not in (*_UFUNCS, np.power) or method not in ("__call__", "reduce"):
            refuse(f"np.{ufunc.__name__}")
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        own = numpy_functions.FUNCTIONS.get(function)
        if own is not None and (result := own(self, *args, **kwargs)) is not NotImplemented:
            return result
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    def _reduce(
        self, name: str, *, skipna: bool = True, keepdims: bool = False, **options: Any
    ) -> Any:
        if name == "count":
            count = len(self) - int(self.isna().sum())
            return np.array([count]) if keepdims else count
        _refuse_reduction(name)
        result = reductions.reduce(self._column, name, skipna=skipna, **options)
        return type(self)(result) if keepdims else box(result)

    sum, mean, var, std, sem = map(_reduction, reductions.NAMES)

    def _accumulate(self, name: str, *, skipna: bool = True, **options: Any) -> Any:
        if name != "cumsum":
            _refuse_reduction(name)
        return type(self)(running.cumulative(self._column, None, skipna))

    def round(self, decimals: int = 0, out: None = None) -> Any:
        """The key holder rounds, and so also sees the values before that."""
        if out is not None:
            refuse("round with out=")
        # pandas rounds no booleans.
        decimals = 0 if self._column.type.family == "bool" else decimals
        return type(self)(finishing.rounded(self._column, decimals))

    def interpolate(self, *, copy: bool, axis: int = 0, **options: Any) -> Any:
        result = self.copy() if copy else self
        result._cell[0] = interpolation.interpolated(self._column, **options)
        return result

    def isna(self) -> Mask:
        if finishing.may_be_nan(self._column) and (
            place := compat.called_from(compat.REPLACING_NULLS)
        ):
            finishing.require_known_nulls(self._column, compat.REPLACING_NULLS[place])
        return super().isna()

    @property
    def _hasna(self) -> bool:
        return bool(finishing.may_be_nan(self._column) or self._column.null_mask().any())

    def fillna(
        self, value: Any = None, limit: int | None = None, copy: bool = True, method: Any = None
    ) -> Any:
        """Also fills the nulls that only decryption finds, such as 0 / 0."""
        has_unknown_nulls = method is None and finishing.may_be_nan(self._column)
        if limit is not None:
            finishing.require_known_nulls(self._column, "filling with limit=")
        result = super().fillna(value, limit, copy, method)
        if has_unknown_nulls:
            values = operands.to_column(value).repeated(len(self))
            result._cell[0] = finishing.filled(result._column, values)
        return result

    def _pad_or_backfill(self, *, limit_area: Any = None, **options: Any) -> Any:
        finishing.require_known_nulls(self._column, "filling from other rows")
        return super()._pad_or_backfill(limit_area=limit_area, **options)

    def _groupby_op(
        self,
        *,
        how: str,
        has_dropped_na: bool,
        min_count: int,
        ngroups: int,
        ids: Indices,
        **options: Any,
    ) -> Any:
        groups = Groups(len(self), ngroups, np.ascontiguousarray(ids, dtype=np.int64))
        if how in ("first", "last"):
            if skipna := options.get("skipna", True):
                finishing.require_known_nulls(self._column, how)
            return type(self)(reductions.pick(self._column, how, groups, skipna, min_count))
        if how == "cumsum":
            return type(self)(
                running.cumulative(self._column, groups.ids, options.get("skipna", True))
            )
        # NotImplementedError would make pandas try again, slowly, one group at a time.
        _refuse_reduction(how)
        return type(self)(
            reductions.reduce(self._column, how, groups, min_count=min_count, **options)
        )

    # Left alone, most of these would compare ciphertexts and give a wrong answer with no error.
    unique = factorize = value_counts = duplicated = _mode = _values_for_factorize = refusal(
        "matching encrypted values, as counting distinct ones, grouping or joining on them does,"
    )
    isin = _hash_pandas_object = refusal("comparing encrypted values")
    argsort = sort = searchsorted = _rank = _values_for_argsort = refusal(
        "ordering encrypted values"
    )
    argmin, argmax, min, max = map(_reduction, ("argmin", "argmax", "min", "max"))
    _quantile = _groupby_quantile = refusal("a quantile of encrypted values")
    any, all = map(_reduction, ("any", "all"))
