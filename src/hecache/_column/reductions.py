"""Sums, means and variances of groups, as pandas defines them. Each gives a row for each group."""

from __future__ import annotations

import numpy as np

from hecache._column import formula
from hecache._column.arithmetic import require_linear
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers import integers
from hecache._numbers.integers import Indices, Mask

NAMES = ("sum", "mean", "var", "std", "sem")


def reduce(
    column: NumericColumn,
    name: str,
    groups: Groups | None = None,
    *,
    skipna: bool = True,
    min_count: int = 0,
    ddof: int = 1,
) -> NumericColumn:
    """`name` is one of NAMES. Without `groups`, the whole column is one."""
    require_linear(column)
    whole = groups or Groups(len(column))
    counted = whole.without(column.nulls)

    def null_below(needed: int) -> Mask | None:
        if needed <= 0 and skipna:
            return None
        mask: Mask = counted.sizes < needed
        if not skipna:
            mask |= counted.sizes < whole.sizes
        return mask if mask.any() else None

    if name == "sum":
        return NumericColumn(
            sum_rows(column.values, counted), column.type.widened(), null_below(min_count)
        )
    kind = column.type.widened("float")
    counts = np.maximum(counted.sizes, 1)
    if name == "mean":
        means = sum_rows(column.values, counted).scaled(1, integers.collapsed(counts))
        return NumericColumn(means, kind, null_below(1))

    if (squares := column.known_squares()) is None:
        raise TypeError(
            f"{name} needs the squares of the values; encrypt the column with variance=True, and "
            "likewise any number assigned to it, as in key.encrypt(5.0, variance=True). "
            "Squares survive selection and clear arithmetic, but not a sum of encrypted values"
        )
    require_ddof(ddof)
    sums = sum_rows(column.values, counted), sum_rows(squares, counted)
    return NumericColumn(
        variances(name, *sums, counts, ddof), kind, null_below(max(int(ddof), 0) + 1)
    )


def require_ddof(ddof: int) -> None:
    if ddof != int(ddof):
        raise ValueError(f"ddof must be a whole number, not {ddof}")


def variances(name: str, sums: Linear, squares: Linear, counts: Indices, ddof: int) -> Linear:
    require_ddof(ddof)
    divisors: Indices = np.maximum(counts - int(ddof), 1)
    if name == "sem":
        divisors = divisors * counts
    result = formula.variances(sums, squares, counts, divisors)
    return result if name == "var" else formula.roots(result)


def from_sums(
    name: str, sums: NumericColumn, squares: Linear | None, sizes: Indices, ddof: int
) -> NumericColumn:
    """What `reduce` gives for groups whose sums are known. A mean needs no `squares`."""
    kind, counts = sums.type.widened("float"), np.maximum(sizes, 1)
    too_few = sizes <= (0 if name == "mean" else max(int(ddof), 0))
    nulls = too_few if too_few.any() else None
    if name == "mean":
        return NumericColumn(sums.values.scaled(1, integers.collapsed(counts)), kind, nulls)
    assert squares is not None
    return NumericColumn(variances(name, sums.values, squares, counts, ddof), kind, nulls)


def pick(
    column: NumericColumn, end: str, groups: Groups, skipna: bool, min_count: int
) -> NumericColumn:
    """The "first" or "last" row of each group."""
    counted = groups.without(column.nulls) if skipna else groups
    ids = counted.row_ids()
    rows = np.full(groups.count + 1, len(column) if end == "first" else -1)
    (np.minimum if end == "first" else np.maximum).at(rows, ids, np.arange(len(column)))
    return column.select_or_null(np.where(counted.sizes < max(min_count, 1), -1, rows[:-1]))


def folded(column: NumericColumn) -> NumericColumn:
    """One row, with its terms added up into ciphertexts of their own."""
    if column.is_finished or len(column.values.terms) <= 1:
        return column
    return NumericColumn(sum_rows(column.values, Groups(1)), column.type, column.nulls)
