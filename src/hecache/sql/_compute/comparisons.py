"""Comparisons and logic on plaintext, in SQL's three truth values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._numbers.integers import Integers, Mask
from hecache._numbers.number_type import FLOAT
from hecache.sql._compute import exact, ranks, series, vectors
from hecache.sql._compute.exact import Vector

Test = Callable[[Any, Any], Any]

TESTS: dict[str, Test] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TICKS_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_IN_A_DAY = 86_400
_ENDS_IN_A_ZONE = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"


def compare(test: Test, a: Vector, b: Vector) -> pd.Series:
    size, nulls = len(a), series.either(vectors.null_rows(a), vectors.null_rows(b))
    if not size or (nulls is not None and nulls.all()):
        return series.of_truths(np.zeros(size, dtype=bool), nulls)
    x, y = _comparable(a, b)
    return series.of_truths(np.broadcast_to(test(x, y), size).astype(bool), nulls)


def among(own: Vector, constants: Sequence[Any]) -> pd.Series:
    """SQL's IN, in one pass however long the list is. The constants are NULL or of one kind."""
    known = [vectors.constant(each, 1) for each in constants if each is not None]
    nulls, found = vectors.nulls(own), np.zeros(len(own), dtype=bool)
    if known and not nulls.all():
        probes, keys = aligned(own, vectors.concatenate(known))
        found = vectors.lookup([keys], [probes]) >= 0
    return series.of_truths(found, ~found if len(known) < len(constants) else nulls)


def aligned(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """As values of one kind. Each must have a row that is not NULL."""
    kinds = {_kind(a), _kind(b)}
    if "a date" in kinds and kinds <= {"a date", "text"}:
        return _seconds(a), _seconds(b)
    if len(kinds) > 1 or "mixed values" in kinds:
        raise TypeError(
            f"{_kind(a)} cannot be compared with {_kind(b)} once a value is decrypted; CAST one "
            "of them, or compare them in WHERE"
        )
    return a, b


def _comparable(a: Vector, b: Vector) -> tuple[Integers, Integers]:
    """Integers that compare as the rows do."""
    a, b = aligned(a, b)
    if not exact.is_numeric(a):
        both = ranks.ranks([(vectors.concatenate([a, b]), False, False)], 2 * len(a)).values
        return both[: len(a)], both[len(a) :]
    x, y = exact.plain(a).values, exact.plain(b).values
    for_x, for_y = exact.paddings(x, y)
    return _product(x.offset, for_x), _product(y.offset, for_y)


def _product(a: Integers, b: Integers) -> Integers:
    """Of any size, since it is not kept."""
    if max(integers.magnitude(a), 1) * max(integers.magnitude(b), 1) < 2**63:
        return integers.multiply(a, b)
    # A long integer is made an array, since NumPy before 2.0 would take it for a float.
    a, b = (integers.as_objects(integers.as_array(each, 1)) for each in (a, b))
    return np.asarray(a * b)


def _kind(vector: Vector) -> str:
    if exact.is_numeric(vector):
        return "a number"
    if (array := series.arrow(vector)) is None:
        return "mixed values"
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        return "a date"
    if pa.types.is_time(array.type):
        return "a time"
    if series.is_text(array.type):
        return "text"
    return "bytes" if series.is_bytes(array.type) else str(array.type)


def _seconds(vector: Vector) -> NumericColumn:
    """Since 1970. A time without a zone is in UTC."""
    array = series.arrow(vector)
    if series.is_text(array.type):
        array = _parsed(array)
    ticks, nulls = series.ticks(array), series.arrow_nulls(array)
    if array.type == pa.date32():
        return exact.column_of(ticks * _SECONDS_IN_A_DAY, 1, len(array), FLOAT, nulls)
    unit = "ms" if array.type == pa.date64() else array.type.unit
    return exact.column_of(ticks, _TICKS_IN_A_SECOND[unit], len(array), FLOAT, nulls)


def _parsed(text: Any) -> Any:
    zoned, nothing = pc.match_substring_regex(text, _ENDS_IN_A_ZONE), pa.scalar(None, text.type)
    try:
        with_zone = pc.if_else(zoned, text, nothing).cast(pa.timestamp("us", "UTC"))
        without = pc.if_else(zoned, nothing, text).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        raise TypeError(
            "text that is compared with a date must be a date too; write it as in '2024-01-31' "
            "or '2024-01-31 09:30:00'"
        ) from None
    return pc.coalesce(with_zone.cast(without.type), without)


def connect(decisive: bool, *operands: Vector) -> pd.Series:
    """OR if True is decisive, and otherwise AND."""
    decided = np.zeros(len(operands[0]), dtype=bool)
    unknown: Mask | None = None
    for operand in operands:
        true, nulls = vectors.holds(operand), vectors.null_rows(operand)
        decided |= true if decisive else ~true if nulls is None else ~(true | nulls)
        unknown = series.either(unknown, nulls)
    nulls = None if unknown is None else unknown & ~decided
    return series.of_truths(decided if decisive else ~decided, nulls)


def negation(operand: Vector) -> pd.Series:
    return series.of_truths(~vectors.holds(operand), vectors.null_rows(operand))


def extreme(beats: Test, best: Vector, *others: Vector) -> Vector:
    """NULL if any operand is."""
    for other in others:
        wins = vectors.holds(compare(beats, other, best)) | vectors.nulls(other)
        best = vectors.chosen([best, other], [~wins, wins])
    return best


def null_if(a: Vector, b: Vector) -> Vector:
    equal = vectors.holds(compare(operator.eq, a, b))
    return vectors.take(a, np.where(equal, -1, np.arange(len(a))))
