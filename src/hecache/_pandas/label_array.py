"""What hidden columns and tokens share in pandas, and the array of `hidden[str]` and the like."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype, register_extension_dtype

from hecache._column import hidden
from hecache._column.hidden import HiddenColumn
from hecache._column.number import refuse, refuse_text
from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Array, Indices
from hecache._pandas import arrow_labels, compat, label_scalars, label_types, scalars
from hecache._pandas.label_scalars import HiddenValue, is_null, refuse_hidden
from hecache._pandas.rows import ColumnArray, is_scalar

Kind = TypeVar("Kind", HiddenColumn, TokenColumn)


class LabelDtype(ExtensionDtype):  # type: ignore[misc]
    """`plain` names the type that the column decrypts to. The key belongs to the array."""

    na_value = math.nan
    _PATTERN: str

    def __init__(self, plain: str = "str") -> None:
        label_types.kind_of(plain)
        self.plain = plain

    def __repr__(self) -> str:
        return str(self.name)

    @property
    def _is_numeric(self) -> bool:
        if compat.needs_order():
            self.construct_array_type()._refuse("ordering")
        return False

    def __getattr__(self, name: str) -> NoReturn:
        if name == "base" and compat.called_from(compat.SQL):
            refuse_text()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @classmethod
    def construct_from_string(cls, string: str) -> Any:
        if not isinstance(string, str):
            raise TypeError(f"'construct_from_string' expects a string, got {type(string)}")
        if match := re.fullmatch(cls._PATTERN, string, re.DOTALL):
            with contextlib.suppress(ValueError):
                return cls(*match.groups())
        raise TypeError(f"Cannot construct a '{cls.__name__}' from '{string}'")

    def __from_arrow__(self, array: Any) -> Any:
        kind: Any = self.construct_array_type()
        return kind(arrow_labels.from_arrow(array, kind._from_sequence([], dtype=self)._column))

    def _get_common_dtype(self, dtypes: list[Any]) -> Any:
        """A cast to this dtype refuses all but nulls and its own kind, with the reason."""
        if all(each == self for each in dtypes):
            return self
        side_by_side = compat.ROW + compat.SUMMARIES
        place = compat.called_from(side_by_side + compat.JOINING)
        if place is None or compat.called_from(side_by_side) or compat.compares_labels():
            return None
        return self


class LabelArray(ColumnArray[Kind]):
    """Rows that are carried, and never computed with."""

    # Above pandas' own arrays, which would take these rows to differ from all of theirs.
    __pandas_priority__ = 1500
    __array_priority__ = 1500

    @property
    def dtype(self) -> Any:
        if (caller := compat.caller()) in compat.MATCHING:
            label_scalars.guard_comparison()
        # A sort by several columns makes each a Categorical, which would reword the error.
        elif caller == "__init__" and compat.needs_order():
            self._refuse("ordering")
        return self._dtype()

    def _dtype(self) -> LabelDtype:
        raise NotImplementedError

    @staticmethod
    def _refuse(action: str) -> NoReturn:
        raise NotImplementedError

    def _objects(self) -> Array:
        raise NotImplementedError

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda value: "NaN" if is_null(value) else repr(value)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Any]) -> Any:
        first, *others = columns = [each._column for each in to_concat]
        return cls(replace(first.followed_by(others), type=label_scalars.joined_type(columns)))

    def __setitem__(self, key: Any, value: Any) -> None:
        new = type(self)(self._as_column(value))
        kinds = {label_types.kind_of(each.dtype.plain) for each in (self, new)}
        # Decryption widens the dtype if a value of the same kind does not fit it.
        plain = self.dtype.plain
        if len(kinds) > 1 or plain == label_types.BLANK:
            plain = label_scalars.joined_type([self._column, new._column])
        super().__setitem__(key, new[0] if is_scalar(value) else new)
        self._cell[0] = replace(self._column, type=plain)

    def __iter__(self) -> Iterator[Any]:
        scalars.refuse_if_text()
        label_scalars.guard_comparison()
        return iter(self._objects())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        if compat.writes_json():
            if not compat.called_from(compat.MULTI_INDEX):
                return self._values_for_json()
            if compat.IS_PANDAS_2:
                # With orient="split", it drops the error that follows.
                compat.warn_past_errors("JSON cannot hold an index of tokens; decrypt it first")
        if dtype is not None and np.dtype(dtype) != object:
            refuse(f"converting encrypted values to {np.dtype(dtype)}")
        if compat.called_from(compat.QUANTILE):
            self._refuse("ordering")
        if compat.called_from(compat.PARSING):
            raise compat.refusal_class()(
                "parsing needs the plaintext; convert the column before you encrypt it, or decrypt "
                "first, with .he.decrypt(key)"
            )
        scalars.refuse_if_text()
        label_scalars.guard_comparison()
        return self._objects()

    def __arrow_array__(self, type: Any = None) -> Any:
        return arrow_labels.to_arrow(self._column, type)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pd.api.types.pandas_dtype(dtype)
        if isinstance(dtype, LabelDtype):
            return dtype.construct_array_type()._from_sequence(self, dtype=dtype)
        if dtype != np.dtype(object):
            refuse(f"converting encrypted values to {dtype}")
        return np.asarray(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in (np.equal, np.not_equal):
            self._refuse(f"np.{ufunc.__name__}")
        other = inputs[1] if inputs[0] is self else inputs[0]
        return self == other if ufunc is np.equal else self != other

    def _compute(self, *operands: Any, **options: Any) -> NoReturn:
        self._refuse("arithmetic")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _compute
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _compute
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _compute
    __neg__ = __pos__ = __abs__ = __invert__ = interpolate = _compute

    def _order(self, *operands: Any, **options: Any) -> NoReturn:
        self._refuse("ordering")

    __lt__ = __le__ = __gt__ = __ge__ = argmin = argmax = min = max = _order
    searchsorted = _rank = _quantile = _order

    def _reduce(self, name: str, *, keepdims: bool = False, **options: Any) -> NoReturn:
        self._refuse(name)

    _accumulate = _reduce

    def _groupby_op(
        self, *, how: str, min_count: int, ngroups: int, ids: Indices, **options: Any
    ) -> Any:
        if how not in ("first", "last"):
            self._refuse(how)
        present = ~self.isna()
        rows = np.flatnonzero((ids >= 0) & (present | (not options.get("skipna", True))))
        chosen = np.full(ngroups, len(self) if how == "first" else -1)
        (np.minimum if how == "first" else np.maximum).at(chosen, ids[rows], rows)
        chosen[np.bincount(ids[rows], minlength=ngroups) < max(min_count, 1)] = -1
        return self.take(chosen, allow_fill=True)


@register_extension_dtype
class HiddenDtype(LabelDtype):
    type = HiddenValue
    _metadata = ("plain",)
    _PATTERN = r"hidden\[(.+)\]"

    @property
    def name(self) -> str:
        return f"hidden[{self.plain}]"

    @property
    def index_class(self) -> NoReturn:
        refuse_hidden("looking up or matching, as an index does,")

    @classmethod
    def construct_array_type(cls) -> Any:
        return HiddenArray


class HiddenArray(LabelArray[HiddenColumn]):
    def _dtype(self) -> HiddenDtype:
        return HiddenDtype(self._column.type)

    _refuse = staticmethod(refuse_hidden)

    @classmethod
    def _from_sequence(cls, values: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        """The values keep their own type, which only the key holder could change."""
        if isinstance(column := label_scalars.held_column(values), HiddenColumn):
            return cls(column)
        plain = "str" if dtype is None else pd.api.types.pandas_dtype(dtype).plain
        pieces, nulls = [], []
        for value in values:
            if isinstance(value, HiddenValue):
                pieces.append(cls(value.column()))
            elif not is_null(value):
                raise TypeError(
                    "a hidden column can hold only hidden values and nulls; hide the others "
                    "first, with .he.encrypt(key, hide=...)"
                )
            nulls.append(not isinstance(value, HiddenValue))
        if not pieces:
            return cls(hidden.nulls(len(nulls), plain))
        rows = np.where(nulls, -1, np.cumsum(np.logical_not(nulls)) - 1)
        return cls._concat_same_type(pieces).take(rows, allow_fill=True)

    def _as_column(self, value: Any) -> HiddenColumn:  # type: ignore[override]
        values = [value] if is_scalar(value) else value
        column: HiddenColumn = self._from_sequence(values, dtype=self.dtype)._column
        return column

    def _row(self, position: int) -> Any:
        row = self._column.select(slice(position, position + 1))
        return math.nan if row.null_mask()[0] else HiddenValue(row, 0)

    def _objects(self) -> Array:
        column, nulls = self._column, self._column.null_mask().tolist()
        rows = (math.nan if null else HiddenValue(column, row) for row, null in enumerate(nulls))
        return np.fromiter(rows, object, len(nulls))

    def map(self, mapper: Any, na_action: Any = None) -> NoReturn:
        refuse_hidden("map")

    def isin(self, values: Any) -> Any:
        """`DataFrame.isin` asks with no values about the columns that its dict leaves out."""
        return self._match() if len(values) else np.zeros(len(self), bool)

    def _match(self, *operands: Any, **options: Any) -> NoReturn:
        refuse_hidden("comparing, counting distinct values or grouping")

    __eq__ = __ne__ = equals = unique = factorize = duplicated = value_counts = _match
    _values_for_factorize = _mode = _hash_pandas_object = _match
    argsort = _values_for_argsort = LabelArray._order
