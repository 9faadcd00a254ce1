"""SQL's aggregates. Most are computed in parts, so that batches of rows can be merged.

| Aggregate     | Parts                                                   |
|---------------|---------------------------------------------------------|
| COUNT         | the count                                               |
| SUM, AVG      | the total, which is never NULL, and the count           |
| The variances | those two, and the total of the squares                 |
| MIN, MAX      | the value, and what it is compared by if that was given |
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hecache._column import arithmetic, reductions
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers import integers
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import INT
from hecache.sql._compute import exact, ranks, series, vectors
from hecache.sql._compute.vectors import Vector

# With the name that `reductions` has for each, and how many degrees of freedom it loses.
VARIANCES = {
    "VAR_POP": ("var", 0),
    "VAR_SAMP": ("var", 1),
    "STDDEV_POP": ("std", 0),
    "STDDEV_SAMP": ("std", 1),
}
SUMS = frozenset({"SUM", "AVG", *VARIANCES})
QUANTILES = frozenset({"QUANTILE_CONT", "QUANTILE_DISC"})
MERGEABLE = frozenset({"COUNT", "MIN", "MAX", *SUMS})


def aggregate(
    name: str, arguments: Sequence[Vector], groups: Groups, *, distinct: bool = False
) -> Vector:
    """One row for each group."""
    if distinct and name not in ("MIN", "MAX"):
        ids = groups.row_ids()
        rows = vectors.codes([exact.whole(ids), *arguments], groups.rows)[1]
        arguments = [vectors.take(each, rows) for each in arguments]
        groups = Groups(len(rows), groups.count, None if groups.ids is None else ids[rows])
    if name in QUANTILES:
        return _quantile(name, arguments[0], arguments[1], groups)
    return finished(name, partial(name, arguments, groups))


def partial(name: str, arguments: Sequence[Vector], groups: Groups) -> list[Vector]:
    """The parts of one of MERGEABLE, with a row for each group."""
    if name == "COUNT":
        return [exact.whole(_present(groups, arguments).sizes)]
    if name in SUMS:
        column = exact.numbers(arguments[0])
        counted = _present(groups, [column])
        total, *squares = (_total(each, counted) for each in summands(name, column))
        return [total, exact.whole(counted.sizes), *squares]
    keys, bits = ranks.with_rows(ranks.ranks([(arguments[-1], name == "MAX", False)], groups.rows))
    best = _least(keys, _present(groups, arguments))
    rows = np.where(best < 0, -1, best & ((1 << bits) - 1))
    return [vectors.take(each, rows) for each in arguments]


def merged(name: str, parts: list[Vector], groups: Groups) -> list[Vector]:
    """The parts of several batches, end to end, as one row for each group."""
    if name == "COUNT" or name in SUMS:
        return [_total(exact.numbers(each), groups) for each in parts]
    return partial(name, parts, groups)


def finished(name: str, parts: Sequence[Vector]) -> Vector:
    """A variance of ciphertexts stays encrypted, and is worked out when it is decrypted."""
    if name not in SUMS:
        return parts[0]
    total, counts = exact.numbers(parts[0]), exact.numerators(exact.plain(parts[1]))
    if name == "SUM":
        return NumericColumn(total.values, total.type.widened(), series.or_none(counts == 0))
    if name == "AVG":
        return reductions.from_sums("mean", total, None, counts, 0)
    kind, lost = VARIANCES[name]
    result = reductions.from_sums(kind, total, exact.numbers(parts[2]).values, counts, lost)
    return result if result.terms() else exact.plain(result)


def summands(name: str, column: NumericColumn) -> list[NumericColumn]:
    """The values that one of SUMS adds up, and for a variance their squares."""
    arithmetic.require_linear(column)
    linears = [column.values]
    if name in VARIANCES:
        if (squares := column.known_squares()) is None:
            raise TypeError(
                f"{name} needs the squares of the encrypted values; write the table with "
                "variance=True, and use one encrypted column in the argument"
            )
        linears.append(squares)
    return [NumericColumn(each, column.type.widened()) for each in linears]


def _present(groups: Groups, arguments: Sequence[Vector]) -> Groups:
    """Without the rows in which an argument is NULL. If none is, the groups keep their counts."""
    for each in arguments:
        groups = groups.without(vectors.null_rows(each))
    return groups


def _total(column: NumericColumn, groups: Groups) -> NumericColumn:
    if not groups.rows or not groups.count:
        scale = column.values.denominator
        nothing = Linear(groups.count, (), 0, scale if isinstance(scale, int) else 1)
        return NumericColumn(nothing, column.type)
    return NumericColumn(sum_rows(column.values, groups), column.type)


def _least(keys: Indices, groups: Groups) -> Indices:
    """In each group, or -1 if it has no row."""
    none = np.iinfo(np.int64).max
    # Group -1 finds the spare place at the end.
    best = np.full(groups.count + 1, none)
    np.minimum.at(best, groups.row_ids(), keys)
    return np.where(best == none, -1, best)[:-1]


def _quantile(name: str, values: Vector, fractions: Vector, groups: Groups) -> Vector:
    """As in DuckDB, a negative fraction counts from the greatest value."""
    fraction = _fraction(name, fractions)
    top, bottom = abs(fraction.numerator), fraction.denominator
    if name == "QUANTILE_CONT":
        values = exact.plain(values)
    counted = _present(groups, [values])
    keys = [(exact.whole(counted.row_ids()), False, False), (values, fraction < 0, False)]
    sizes = counted.sizes
    # The rows of no group sort first, and a group of no rows finds the -1 at the end.
    rows = np.append(vectors.order(keys, groups.rows), -1)
    starts = groups.rows - int(sizes.sum()) + np.cumsum(sizes) - sizes

    def value_at(places: Indices) -> Vector:
        return vectors.take(values, rows[np.where(sizes > 0, starts + places, -1)])

    def share_of(counts: Indices) -> Indices:
        below = integers.quotient(integers.multiply(counts, top), bottom)
        return integers.narrowed(integers.as_array(below, groups.count))

    if name == "QUANTILE_DISC":
        return value_at(np.maximum(-share_of(-sizes), 1) - 1)
    below = share_of(sizes - 1)
    low, high = (exact.numbers(value_at(each)) for each in (below, -share_of(1 - sizes)))
    excess = integers.add(integers.multiply(sizes - 1, top), integers.multiply(below, -bottom))
    weight = exact.column_of(excess, bottom, groups.count, INT, None)
    result = arithmetic.add(low, arithmetic.multiply(arithmetic.subtract(high, low), weight))
    kind = result.type if result.type.family == "decimal" else result.type.widened("float")
    return NumericColumn(result.values, kind, result.nulls)


def _fraction(name: str, vector: Vector) -> Fraction:
    if not len(vector):
        return Fraction(0)
    column = exact.plain(vector)
    is_known = column.nulls is None
    top, bottom = map(integers.collapsed, (column.values.offset, column.values.denominator))
    if isinstance(top, int) and isinstance(bottom, int) and abs(top) <= bottom and is_known:
        return Fraction(top, bottom)
    raise ValueError(f"the fraction of {name} must be one constant, from -1 to 1")
