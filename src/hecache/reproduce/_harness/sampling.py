"""Time several methods in turns, until each mean is known to within 10%.

A method is an endless iterator. Each of its items is one turn, and maps a name to what was
observed: an amount, such as seconds, and the number of values that it was spent on.
"""

from __future__ import annotations

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from hecache.reproduce._harness.measure import require
from hecache.reproduce._harness.mode import pick

K = TypeVar("K")
T = TypeVar("T")
Observation = tuple[float, int]

TARGET = 0.1
# Student's t at 97.5%, rounded up, by degrees of freedom. Those in between take the entry before.
_STUDENT = {1: 12.71, 2: 4.31, 3: 3.19, 4: 2.78, 6: 2.45, 9: 2.27, 15: 2.14, 30: 2.05, 60: 2.01}


@dataclass(frozen=True)
class Estimate:
    """The amount for one value, from `sample` values.

    `interval` is half the width of the 95% confidence interval, as a fraction of `mean`.
    """

    mean: float
    interval: float
    sample: int


def estimate(turns: Sequence[Observation]) -> Estimate:
    """The ratio estimator. A turn is one observation, since its values share their noise."""
    amounts, counts = np.array(turns, float).T
    mean, sample, freedom = float(amounts.sum() / counts.sum()), int(counts.sum()), len(turns) - 1
    if not freedom or not mean:
        return Estimate(mean, 0.0 if freedom else math.nan, sample)
    error = math.sqrt(np.square(amounts - mean * counts).sum() / freedom * len(turns)) / sample
    student = _STUDENT[max(known for known in _STUDENT if known <= freedom)]
    return Estimate(mean, student * error / mean, sample)


def interleave(
    methods: Iterable[Iterator[Mapping[K, Observation]]], least: int = 0, most: int = 256
) -> dict[K, Estimate]:
    """Give every method a turn in each round, in a new order, so that drift falls on all alike.

    All stop together: after at least `least` rounds, once every interval is within TARGET, or else
    after `most`. By default a full run has at least 16 rounds. A quick run has just two.
    """
    least = least or pick(quick=2, full=16)
    waiting, order = list(methods), random.Random(0)
    seen: dict[K, list[Observation]] = defaultdict(list)
    for done in range(1, pick(quick=least, full=max(least, most)) + 1):
        for method in waiting:
            for name, observation in next(method).items():
                seen[name].append(observation)
        if done >= least and all(estimate(turns).interval <= TARGET for turns in seen.values()):
            break
        order.shuffle(waiting)
    return {name: estimate(turns) for name, turns in seen.items()}


def batches(values: Any, size: int) -> Iterator[list[Any]]:
    """A batch to warm up with, and then a Series again and again, each time in a random order.

    The orders are the same in every call, so that methods meet the same values in a round.
    """
    generator, array = np.random.default_rng(0), values.to_numpy()
    yield array[:size].tolist()
    while True:
        order = generator.permutation(len(array))
        for start in range(0, len(array), size):
            yield array[order[start : start + size]].tolist()


def warmed(turns: Iterator[T]) -> Iterator[T]:
    """Without the first turn, which pays for cold caches and for work that is done once."""
    return islice(turns, 1, None)


def clocked(
    run: Callable[[Any], T], values: Any, is_right: Callable[[T, Any], bool]
) -> Observation:
    """The processor time of `run(values)`, which leaves out any wait for a busy core."""
    start = time.process_time()
    result = run(values)
    seconds = time.process_time() - start
    require(is_right(result, values), "a timed step gave a wrong result")
    return seconds, len(values)


def repeated(
    name: K, run: Callable[[Any], T], inputs: Iterable[Any], is_right: Callable[[T, Any], bool]
) -> Iterator[dict[K, Observation]]:
    """The method that times `run` on each of `inputs`."""
    return warmed({name: clocked(run, values, is_right)} for values in inputs)
