"""FAHE past its limit on terms, and its formula for gamma at toy size."""

from __future__ import annotations

import importlib
import math
import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hecache._keys.fahe import FAHE1, FAHE2
from hecache.reproduce._harness.measure import knowingly_insecure
from hecache.reproduce._leaks import stored


def wrong_sums(
    variant: type[FAHE1 | FAHE2], published: bool, alpha: int, lengths: Sequence[int], trials: int
) -> list[int]:
    """For each length, how many of `trials` sums of that many terms decrypt wrongly.

    As published it is a model, which adds the stored integers and never counts them.
    """
    with knowingly_insecure():
        key = variant(alpha=alpha, unsafe_as_published=published).keygen()
    generator = np.random.default_rng(0)
    plain = pd.Series(generator.integers(0, 1000, 2 * max(lengths)))
    column = plain.he.encrypt(key)
    paper, parts = stored.FaheKey(key), stored.fahe_parts(column)

    def is_wrong(length: int) -> bool:
        rows = generator.choice(len(plain), length, replace=False)
        if published:
            bias, number = sum(parts[i].bias for i in rows), sum(parts[i].number for i in rows)
            total = paper.value(parts[0]._replace(bias=bias, number=number))
        else:
            total = key.decrypt(column.take(rows).sum())
        return bool(total != plain.take(rows).sum())

    return [sum(is_wrong(length) for _ in range(trials)) for length in lengths]


class Toy(NamedTuple):
    """A model of FAHE1 with the paper's formulas, far below the sizes that he.FAHE1 accepts."""

    lambda_: int
    # What gamma is multiplied by: 1 as published, and 3 in the repair.
    factor: int

    @property
    def gap(self) -> int:
        """eta - rho = 2 alpha + b, with alpha = 2 and b = lambda / 2."""
        return 4 + self.lambda_ // 2

    @property
    def gamma(self) -> int:
        return self.factor * math.ceil(self.lambda_ / math.log2(self.lambda_) * self.gap**2)

    @property
    def pairs(self) -> int:
        """The lattice needs over (gamma - rho) / (eta - rho) rows, and more since LLL is rough."""
        return math.ceil(1.6 * (self.gamma - self.lambda_) / self.gap)


def find_toy_key(toy: Toy, pairs: int) -> tuple[bool, float]:
    """Whether LLL finds a new toy key from that many known pairs, and its seconds of CPU."""
    flint = importlib.import_module("flint")
    generator, eta = random.Random(toy.lambda_), toy.lambda_ + toy.gap
    p = 0
    while not flint.fmpz(p).is_prime():
        p = generator.randrange(2 ** (eta - 1), 2**eta)
    # A known message is subtracted from its ciphertext, which leaves p * q + noise. Taking off
    # the mean of the noise too halves it.
    half = 2 ** (toy.lambda_ - 1)
    *others, largest = sorted(
        p * generator.randrange(2**toy.gamma // p) + generator.randrange(2 * half) - half
        for _ in range(pairs)
    )

    # Simultaneous Diophantine approximation: the top row times the largest's q reduces to noise.
    basis = [[half, *others]]
    basis += [[-largest * (i == j) for j in range(pairs)] for i in range(1, pairs)]
    start = time.process_time()
    reduced = flint.fmpz_mat(basis).lll()
    seconds = time.process_time() - start
    quotient = abs(int(reduced[0, 0])) // half
    return quotient > 0 and (largest + quotient // 2) // quotient == p, seconds
