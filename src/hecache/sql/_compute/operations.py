"""What the client can compute row by row, by its name in SQL."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hecache._column import arithmetic
from hecache._numbers.integers import Mask
from hecache.sql._compute import comparisons, functions, series, vectors
from hecache.sql._compute.vectors import Vector


class Operation(NamedTuple):
    """The function takes vectors of one length, from the `fewest` to the `most` of them."""

    function: Callable[..., Vector]
    fewest: int
    most: float


def _arithmetic(operation: arithmetic.Operation, a: Vector, b: Vector) -> Vector:
    return operation(vectors.numbers(a), vectors.numbers(b))


def _negate(operand: Vector) -> Vector:
    return arithmetic.negate(vectors.numbers(operand))


def _first(options: Sequence[Vector], tests: Sequence[Mask]) -> Vector:
    """The first option whose test holds, or else the last, which has no test."""
    masks, left = [], np.ones(len(options[0]), dtype=bool)
    for test in tests:
        masks.append(left & test)
        left = left & ~test
    return vectors.chosen(options, [*masks, left])


def _case(*operands: Vector) -> Vector:
    """Each test is followed by its result, and the default comes last."""
    tests = [vectors.holds(each) for each in operands[:-1:2]]
    return _first([*operands[1::2], operands[-1]], tests)


def _coalesce(*options: Vector) -> Vector:
    return _first(options, [~vectors.nulls(each) for each in options[:-1]])


def _is_null(operand: Vector) -> Vector:
    return series.of_truths(vectors.nulls(operand), None)


OPERATIONS: dict[str, Operation] = {
    # These accept ciphertexts, except in a test or a divisor. finished.py has those of ratios.
    "+": Operation(partial(_arithmetic, arithmetic.add), 2, 2),
    "-": Operation(partial(_arithmetic, arithmetic.subtract), 2, 2),
    "*": Operation(partial(_arithmetic, arithmetic.multiply), 2, 2),
    "/": Operation(functions.divide, 2, 2),
    "NEGATE": Operation(_negate, 1, 1),
    "CASE": Operation(_case, 3, math.inf),
    "COALESCE": Operation(_coalesce, 1, math.inf),
    "IS NULL": Operation(_is_null, 1, 1),
    # These need plaintext.
    **{
        name: Operation(partial(comparisons.compare, test), 2, 2)
        for name, test in comparisons.TESTS.items()
    },
    "AND": Operation(partial(comparisons.connect, False), 1, math.inf),
    "OR": Operation(partial(comparisons.connect, True), 1, math.inf),
    "NOT": Operation(comparisons.negation, 1, 1),
    "GREATEST": Operation(partial(comparisons.extreme, operator.gt), 1, math.inf),
    "LEAST": Operation(partial(comparisons.extreme, operator.lt), 1, math.inf),
    "NULLIF": Operation(comparisons.null_if, 2, 2),
    "ABS": Operation(functions.absolute, 1, 1),
    "SIGN": Operation(functions.sign, 1, 1),
    "ROUND": Operation(partial(functions.to_places, True), 1, 2),
    "TRUNCATE": Operation(partial(functions.to_places, False), 1, 2),
    "FLOOR": Operation(functions.floor, 1, 1),
    "CEIL": Operation(functions.ceiling, 1, 1),
    "//": Operation(functions.whole_quotient, 2, 2),
    "MOD": Operation(functions.modulo, 2, 2),
    "POWER": Operation(functions.power, 2, 2),
    "SQRT": Operation(partial(functions.in_doubles, np.sqrt, 0), 1, 1),
    "EXP": Operation(partial(functions.in_doubles, np.exp, -1), 1, 1),
    "LN": Operation(partial(functions.in_doubles, np.log, 1), 1, 1),
    "LOG2": Operation(partial(functions.in_doubles, np.log2, 1), 1, 1),
    "LOG10": Operation(partial(functions.in_doubles, np.log10, 1), 1, 1),
    "AS FLOAT": Operation(functions.as_float, 1, 1),
}
