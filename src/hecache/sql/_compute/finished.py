"""What a query with no key leaves for the key holder to finish, with SQL's NULLs and rounding."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hecache._column import finishing
from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._numbers.fixed_point import MAX_PLACES
from hecache.sql._compute import exact, functions, vectors
from hecache.sql._compute.vectors import Vector


def _operand(vector: Vector) -> NumericColumn:
    """A server's sum of integers has fractions if a clear factor of an unknown type had."""
    own = exact.numbers(vector)
    if own.is_finished or own.type.family != "int" or integers.equals(own.values.denominator, 1):
        return own
    return replace(own, type=own.type.widened("float"))


def _step(name: str, *operands: Vector) -> NumericColumn:
    return finishing.step(name, *map(_operand, operands))


def _divide(a: Vector, b: Vector) -> NumericColumn:
    if not exact.is_encrypted(b):
        return _step("multiply", a, functions.divide(vectors.constant(1, len(b)), b))
    # a / 0 would be infinite. a * 0 / 0² is NaN, which decrypts as SQL's NULL.
    return _step("divide", _step("multiply", a, b), _step("multiply", b, b))


def _round(vector: Vector, places: Vector | None = None) -> NumericColumn:
    """`places` is a constant that is not NULL."""
    own, count = _operand(vector), 0
    if places is not None and len(places):
        count = int(np.max(functions.clamped(exact.plain(places), MAX_PLACES)))
    return finishing.rounded(own, count, "round away")


def _coalesce(*options: Vector) -> NumericColumn:
    def either(rest: NumericColumn, first: NumericColumn) -> NumericColumn:
        own = finishing.filled(first, rest) if finishing.may_be_nan(first) else first
        return exact.numbers(vectors.chosen([own, rest], [~first.null_mask(), first.null_mask()]))

    return functools.reduce(either, map(_operand, reversed(options)))


OPERATIONS: dict[str, Callable[..., Vector]] = {
    "+": functools.partial(_step, "add"),
    "-": functools.partial(_step, "subtract"),
    "*": functools.partial(_step, "multiply"),
    "/": _divide,
    "NEGATE": lambda vector: finishing.negate(_operand(vector)),
    "ROUND": _round,
    "ROOT": functools.partial(_step, "root"),
    "COALESCE": _coalesce,
}
