"""Whatever pandas or a user passes beside an encrypted array, as a column."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from hecache._column import numeric
from hecache._column.number import EncryptedNumber, scalar_operand
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._numbers.clear import RowError, is_null
from hecache._numbers.number_type import NumberType
from hecache._pandas import convert
from hecache._pandas.rows import ColumnArray, is_scalar


def refuse_plaintext() -> NoReturn:
    raise TypeError(
        "this would put plaintext in an encrypted column; encrypt the clear values first, with "
        ".he.encrypt(key)"
    )


def to_column(value: Any) -> NumericColumn:
    """A scalar gives one row. Clear numbers become public rows."""
    if is_scalar(value):
        value = value[()] if isinstance(value, np.ndarray) else value
        if (column := scalar_operand(value)) is None:
            raise TypeError(f"expected a number beside encrypted values, not {value!r}")
        return column
    if isinstance(value, pd.Series | pd.Index):
        value = value.array
    if isinstance(value, ColumnArray):
        if not isinstance(value._column, NumericColumn):
            raise TypeError(
                f"a column of dtype {value.dtype} cannot be computed or mixed with encrypted "
                "numbers; decrypt it first, or encrypt it with columns="
            )
        return value._column
    if getattr(value, "ndim", 1) != 1:
        raise ValueError(f"expected one dimension beside encrypted values, not {value.ndim}")

    # NumPy's own guess at a list's dtype could round large integers.
    array = value if hasattr(value, "dtype") else np.fromiter(value, dtype=object)
    if holds_encrypted_numbers(array):
        return from_scalars(array, allow_clear=True)
    try:
        column = numeric.from_clear(convert.to_clear(array))
    except RowError as error:
        raise error.at(f"position {error.row} of the clear operand") from None
    except TypeError as error:
        raise TypeError(f"the clear operand {error}") from None
    if array is not value and column.type.family != "decimal":
        column = replace(column, type=NumberType(column.type.base, "numpy").widened())
    return column


def is_operand(value: Any) -> bool:
    """Whether this holds only numbers and nulls that a column can take."""
    try:
        to_column(value)
    except (TypeError, ValueError):
        return False
    return True


def holds_encrypted_numbers(array: Any) -> bool:
    """Whether this is an array of objects, such as a row of a table, with an encrypted one."""
    if str(array.dtype) != "object":
        return False
    # Given a Series, NumPy would search its index for the names of attributes.
    objects = np.asarray(array.values if isinstance(array, pd.Series) else array)
    return any(issubclass(kind, EncryptedNumber) for kind in set(map(type, objects)))


def from_scalars(
    scalars: Iterable[Any], *, allow_clear: bool = False, default: NumberType = number_type.FLOAT
) -> NumericColumn:
    """`default` is the type if there is nothing but nulls."""

    def origin(scalar: Any) -> object:
        if isinstance(scalar, EncryptedNumber):
            return scalar._source
        return None if is_null(scalar) or scalar is pd.NaT else id(scalar)

    if getattr(scalars, "ndim", None) == 1 and (missing := pd.isna(scalars)).all():
        return numeric.nulls(len(missing), default)

    runs: list[NumericColumn | int] = []
    for source, members in itertools.groupby(scalars, origin):
        run = list(members)
        if isinstance(source, NumericColumn):
            runs.append(source.select(np.array([each._row for each in run], dtype=np.int64)))
        elif source is None:
            runs.append(len(run))
        elif allow_clear:
            runs.append(to_column(run[0]).repeated(len(run)))
        else:
            refuse_plaintext()
    kinds = [run.type for run in runs if isinstance(run, NumericColumn)]
    kind = number_type.common(kinds or [default])
    return numeric.concatenate(
        [run if isinstance(run, NumericColumn) else numeric.nulls(run, kind) for run in runs or [0]]
    )
