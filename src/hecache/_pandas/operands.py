"""Whatever pandas or a user passes beside an encrypted array, as a column."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hecache._column import column as columns
from hecache._column import number_type
from hecache._column.clear import RowError, is_null
from hecache._column.column import Column
from hecache._column.number import EncryptedNumber, scalar_operand
from hecache._column.number_type import NumberType
from hecache._pandas import convert
from hecache._pandas.dtype import EncryptedDtype, refuse_plaintext


def is_scalar(value: Any) -> bool:
    return not pd.api.types.is_list_like(value)


def to_column(value: Any) -> Column:
    """A scalar gives one row. Clear numbers become public rows."""
    if is_scalar(value):
        value = value[()] if isinstance(value, np.ndarray) else value
        if (column := scalar_operand(value)) is None:
            raise TypeError(f"expected a number beside encrypted values, not {value!r}")
        return column
    if isinstance(value, pd.Series | pd.Index):
        value = value.array
    if isinstance(getattr(value, "dtype", None), EncryptedDtype):
        return value._column  # type: ignore[no-any-return]
    if getattr(value, "ndim", 1) != 1:
        raise ValueError(f"expected one dimension beside encrypted values, not {value.ndim}")

    # NumPy's own guess at a list's dtype could round large integers.
    array = value if hasattr(value, "dtype") else np.fromiter(value, dtype=object)
    if holds_encrypted_numbers(array):
        return from_scalars(array, allow_clear=True)
    try:
        column = columns.from_clear(convert.to_clear(array))
    except RowError as error:
        raise error.at(f"position {error.row} of the clear operand") from None
    except TypeError as error:
        raise TypeError(f"the clear operand {error}") from None
    if array is not value and column.type.family != "decimal":
        column = replace(column, type=NumberType(column.type.base, "numpy").widened())
    return column


def holds_encrypted_numbers(array: Any) -> bool:
    """Whether this is an array of objects, such as a row of a table, with an encrypted one."""
    kinds = set(map(type, np.asarray(array))) if str(array.dtype) == "object" else ()
    return any(issubclass(kind, EncryptedNumber) for kind in kinds)


def from_scalars(
    scalars: Iterable[Any], *, allow_clear: bool = False, default: NumberType = number_type.FLOAT
) -> Column:
    """`default` is the type if there is nothing but nulls."""

    def origin(scalar: Any) -> object:
        if isinstance(scalar, EncryptedNumber):
            return scalar._source
        return None if is_null(scalar) or scalar is pd.NaT else id(scalar)

    if getattr(scalars, "ndim", None) == 1 and (missing := pd.isna(scalars)).all():
        return columns.nulls(len(missing), default)

    runs: list[Column | int] = []
    for source, members in itertools.groupby(scalars, origin):
        run = list(members)
        if isinstance(source, Column):
            runs.append(source.select(np.array([each._row for each in run], dtype=np.int64)))
        elif source is None:
            runs.append(len(run))
        elif allow_clear:
            runs.append(to_column(run[0]).repeated(len(run)))
        else:
            refuse_plaintext()
    kinds = [run.type for run in runs if isinstance(run, Column)]
    kind = number_type.common(kinds or [default])
    return columns.concatenate(
        [run if isinstance(run, Column) else columns.nulls(run, kind) for run in runs or [0]]
    )
