"""Covariances, correlations and regressions, from sums of columns and of their products.

Each statistic has two halves. The sums of several batches of rows can be added before the second.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hecache._column import arithmetic, finishing, numeric, reductions
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.origins import Factors
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers import integers, least_squares
from hecache._numbers.integers import Array, Indices, Mask
from hecache._numbers.number_type import FLOAT

Pair = tuple[int, int]

_LIMB_BITS = 20
# The products of this many limbs add up to less than 2^53, and the limbs stay in the cache.
_LIMB_ROWS = 2**13


def _limbs(values: Array) -> Array:
    """A row of floats for each 20 bits, lowest first. Only the last may be negative."""
    count = integers.magnitude(values).bit_length() // _LIMB_BITS + 1
    limbs = np.empty((count, len(values)))
    for k in range(count - 1):
        is_float = values.dtype.kind == "f"
        high = np.floor(np.ldexp(values, -_LIMB_BITS)) if is_float else values >> _LIMB_BITS
        limbs[k], values = values - high * 2**_LIMB_BITS, high
    limbs[-1] = values
    return limbs


def _fit_a_word(*factors: Array) -> bool:
    """Whether the sum of the products of these arrays' rows can be taken in int64."""
    are_words = all(each.dtype == np.int64 for each in factors)
    return are_words and math.prod(map(integers.magnitude, factors)) * len(factors[0]) < 2**63


def _sum(a: Array) -> int:
    return int(a.sum()) if _fit_a_word(a) else _dot(a, np.ones(len(a), np.int64))


def _dot(a: Array, b: Array) -> int:
    """Exactly, and without a Python object for each row."""
    if _fit_a_word(a, b):
        return int(a @ b)
    total = 0
    for start in range(0, len(a), _LIMB_ROWS):
        left, right = (_limbs(each[start : start + _LIMB_ROWS]) for each in (a, b))
        for (i, j), part in np.ndenumerate(left @ right.T):
            total += int(part) << _LIMB_BITS * (i + j)
    return total


class _Sums:
    """Sums over the rows that some columns share. Each is worked out once."""

    def __init__(
        self, columns: Sequence[NumericColumn], names: Sequence[str], groups: Groups
    ) -> None:
        for column in columns:
            arithmetic.require_linear(column)
        finishing.require_exact(*columns)
        self._columns, self._names, self._groups = columns, names, groups
        self._with_nulls = {i for i, each in enumerate(columns) if each.null_mask().any()}
        self._known: dict[tuple[frozenset[int], Factors], NumericColumn] = {}
        self._rows: tuple[frozenset[int], Groups] = frozenset(), groups

    def of(self, wanted: Sequence[Factors], among: Sequence[int]) -> list[NumericColumn]:
        """Over the rows that are null in none of the columns `among`. `()` gives their count."""
        nullable = frozenset(self._with_nulls.intersection(among))
        if nullable != self._rows[0]:
            masks = (self._columns[i].null_mask() for i in nullable)
            dropped = functools.reduce(np.logical_or, masks) if nullable else None
            self._rows = nullable, self._groups.without(dropped)
        for factors in wanted:
            if (nullable, factors) not in self._known:
                total = self._total(factors, self._rows[1])
                self._known[nullable, factors] = NumericColumn(total, FLOAT)
        return [self._known[nullable, factors] for factors in wanted]

    def _total(self, factors: Factors, groups: Groups) -> Linear:
        columns = [self._columns[i] for i in factors]
        if not columns:
            return Linear(groups.count, (), groups.sizes)
        own = [each.values for each in columns]
        scales = [each.denominator for each in own]
        if groups.count == 1 and all(not x.terms and isinstance(x.denominator, int) for x in own):
            rows = slice(None) if groups.ids is None else groups.ids >= 0
            arrays = [integers.as_array(x.offset, groups.rows)[rows] for x in own]
            total = _dot(*arrays) if len(arrays) == 2 else _sum(*arrays)
            return Linear(1, (), total, functools.reduce(integers.multiply, scales))
        try:
            return sum_rows(functools.reduce(arithmetic.multiply, columns).values, groups)
        except TypeError as error:
            first, second = (self._names[i] for i in factors)
            raise type(error)(f"this needs {first!r} times {second!r}, but {error}") from None


class Pairwise(NamedTuple):
    """`name` is "cov" or "corr". Each pair leaves out the rows in which either column is null."""

    name: str
    names: Sequence[str]
    pairs: Sequence[Pair]
    min_periods: int
    ddof: int

    def sums(self, columns: Sequence[NumericColumn], groups: Groups) -> list[NumericColumn]:
        """Some columns for each pair, with a row for each group."""
        known, found = _Sums(columns, self.names, groups), []
        for i, j in self.pairs:
            squares = [(i, i), (j, j)] if self.name == "corr" else []
            found += known.of([(), (i,), (j,), (i, j), *squares], (i, j))
        return found

    def finished(
        self, sums: list[NumericColumn], ddof: Indices | None = None
    ) -> list[NumericColumn]:
        """A column for each pair. `ddof` may give each group its own."""
        reductions.require_ddof(self.ddof)
        lost = int(self.ddof) if ddof is None else ddof
        step = len(sums) // max(len(self.pairs), 1)
        return [self._one(lost, *sums[k * step : (k + 1) * step]) for k in range(len(self.pairs))]

    def _one(self, lost: int | Indices, n: NumericColumn, *sums: NumericColumn) -> NumericColumn:
        def scatter(x: NumericColumn, y: NumericColumn, xy: NumericColumn) -> NumericColumn:
            """n times the sum of the products of the deviations."""
            # With a clear factor the result stays linear, and so shows only itself.
            is_linear = not x.values.terms or not y.values.terms
            both = arithmetic.multiply(x, y) if is_linear else finishing.step("multiply", x, y)
            return finishing.apply(arithmetic.subtract, arithmetic.multiply(xy, n), both)

        x, y, xy, *squares = sums
        counts = counts_of(n)
        too_few: Mask = counts < max(self.min_periods, 1)
        if self.name == "cov":
            too_few |= counts <= lost
            divisors = integers.multiply(np.maximum(counts, 1), np.maximum(counts - lost, 1))
            own = NumericColumn(Linear(len(n), (), divisors), FLOAT)
            result = finishing.apply(arithmetic.divide, scatter(x, y, xy), own)
        else:
            too_few |= counts < 2
            spread = finishing.step(
                "multiply", scatter(x, x, squares[0]), scatter(y, y, squares[1])
            )
            result = finishing.step("divide", scatter(x, y, xy), finishing.step("root", spread))
        return NumericColumn(result.values, FLOAT, too_few if too_few.any() else None)


def counts_of(counts: NumericColumn) -> Indices:
    return integers.as_array(counts.values.offset, len(counts))


def regression_sums(columns: Sequence[NumericColumn], names: Sequence[str]) -> list[NumericColumn]:
    """As `least_squares.solve` takes them. The last column is the response."""
    if len(columns) > least_squares.MOST_COEFFICIENTS:
        raise ValueError(
            f"a regression takes at most {least_squares.MOST_COEFFICIENTS - 1} columns in x, not "
            f"{len(columns) - 1}; leave some out"
        )
    every = range(len(columns))
    wanted = [(), *((i,) for i in every), *((i, j) for i in every for j in every[i:])]
    return _Sums(columns, names, Groups(len(columns[0]))).of(wanted, every)


def regression(sums: list[NumericColumn], names: Sequence[str]) -> list[NumericColumn]:
    """The coefficients that `names` lists, from the constant on, and their standard errors."""
    count = len(names)
    short = tuple(name[: least_squares.LONGEST_NAME] for name in names)
    solved = Formula("solve", 2 * count, [numeric.concatenate(sums).values], setting=short)
    both = NumericColumn(solved, FLOAT)
    return [both.select(slice(count)), finishing.step("root", both.select(slice(count, None)))]
