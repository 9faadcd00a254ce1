"""Numbers in the clear, as they enter and leave a column."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from hecache._numbers.integers import Array, Mask
from hecache._numbers.number_type import DECIMAL, FLOAT, INT, Backend, Family, NumberType


class RowError(Exception):
    """A bad value, by position. The layer that knows the column's name and labels rewords it."""

    def __init__(self, kind: type[Exception], row: int, problem: str) -> None:
        super().__init__(kind, row, problem)
        self.kind, self.row, self.problem = kind, row, problem

    def at(self, place: str) -> Exception:
        return self.kind(f"{place} {self.problem}")


def infinite_at(row: int) -> RowError:
    return RowError(ValueError, row, "is infinite; replace it with a number or a null")


@dataclass(frozen=True, eq=False)
class Clear:
    """Row i is values[i] / 10^places, unless it is null or a float NaN.

    `values` has a numeric dtype, or holds int, float, Decimal and Fraction objects.
    """

    values: Array
    type: NumberType
    nulls: Mask | None = None
    places: int = 0


def is_null(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ == "NAType"


def _family(kind: type) -> Family | None:
    if issubclass(kind, bool | np.bool_):
        return "bool"
    if issubclass(kind, int | np.integer) and not issubclass(kind, np.timedelta64):
        return "int"
    if issubclass(kind, Decimal):
        return "decimal"
    return "float" if issubclass(kind, float | np.floating | Fraction) else None


def is_number(value: object) -> bool:
    return _family(type(value)) is not None


def from_array(values: Array, nulls: Mask | None = None, backend: Backend = "numpy") -> Clear:
    """Any one-dimensional array of numbers. Raises TypeError or RowError for anything else."""
    if values.dtype == object:
        return _from_objects(values)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"values of type {values.dtype} are not numbers")
    base = "longdouble" if values.dtype.itemsize > 8 else values.dtype.name
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return Clear(native, NumberType(base, backend), nulls)


def _from_objects(values: Array) -> Clear:
    nulls = np.fromiter(map(is_null, values), dtype=bool, count=len(values))
    kinds = set(map(type, values[~nulls]))
    families = set(map(_family, kinds))
    if None in families:
        row = next(i for i, value in enumerate(values) if not nulls[i] and not is_number(value))
        problem = f"holds a {type(values[row]).__name__}, not a number; convert it first"
        raise RowError(TypeError, row, f"{problem}, as with pd.to_numeric")
    order: tuple[Family, ...] = ("float", "decimal", "int", "bool")
    family = next((each for each in order if each in families), "int")
    if nulls.any():
        return Clear(np.where(nulls, 0, values), NumberType(family, "object"), nulls)
    return Clear(values, NumberType(family, "object"))


def from_number(value: Any) -> Clear:
    """One number or null, as one row."""
    if is_null(value):
        return Clear(np.zeros(1, dtype=np.int64), INT, np.ones(1, dtype=bool))
    family = _family(type(value))
    if family is None:
        raise TypeError(f"expected a number, not {type(value).__name__}")
    if isinstance(value, np.generic | float | bool):
        return from_array(np.array([value]))
    kind = DECIMAL if family == "decimal" else FLOAT if family == "float" else INT
    return Clear(np.array([value], dtype=object), kind)
