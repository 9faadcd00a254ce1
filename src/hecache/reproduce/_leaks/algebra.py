"""The two pieces of arithmetic that the observers share. Neither sees a secret key."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

Rows = Sequence[Sequence[int]]


def eliminate(
    known: Rows, values: Sequence[int], hidden: Rows, prime: int
) -> Iterator[tuple[int, list[int]]]:
    """After each known row: the rank so far, and a guess at the value of each hidden row.

    The guess is right if a row's value is linear in its entries, and the row is in the span.
    """
    labelled = [[*row, value] for row, value in zip(known, values, strict=True)]
    rows = np.array(labelled + [[*row, 0] for row in hidden], dtype=object)
    rank = 0
    for i in range(len(known)):
        if len(columns := np.flatnonzero(rows[i, :-1])):
            factors = rows[i + 1 :, columns[0]] * pow(rows[i, columns[0]], -1, prime) % prime
            rows[i + 1 :] = (rows[i + 1 :] - np.outer(factors, rows[i])) % prime
            rank += 1
        yield rank, (-rows[len(known) :, -1] % prime).tolist()


def _ratio(residue: int, modulus: int) -> Fraction:
    """The fraction of small terms that is congruent to `residue` (Wang's reconstruction)."""
    (r0, t0), (r1, t1) = (modulus, 0), (residue, 1)
    while 2 * r1 * r1 > modulus:
        (r0, t0), (r1, t1) = (r1, t1), (r0 - r0 // r1 * r1, t0 - r0 // r1 * t1)
    return Fraction(r1, t1)


def multipliers(residues: Sequence[int], modulus: int) -> list[int]:
    """The k of residues that are each k times one unknown constant.

    They are right if they are below sqrt(modulus / 2), have no common factor, and the first is
    positive.
    """
    inverse = pow(residues[0], -1, modulus)
    ratios = [_ratio(each * inverse % modulus, modulus) for each in residues]
    first = math.lcm(*(each.denominator for each in ratios))
    return [int(each * first) for each in ratios]
