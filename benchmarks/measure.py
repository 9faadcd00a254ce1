"""Time and memory of a call whose every result is checked."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """Seconds for the first, cold run, and the median of the runs after it."""

    first: float
    median: float

    def scaled(self, factor: float) -> "Timing":
        return Timing(self.first * factor, self.median * factor)


def require(condition: bool, failure: str) -> None:
    """Stop the run: the time taken to reach a wrong answer means nothing."""
    if not condition:
        raise AssertionError(failure)


def measure(
    run: Callable[[], T],
    is_right: Callable[[T], bool],
    repeats: int,
    prepare: Callable[[], object] = lambda: None,
) -> Timing:
    """Time `run` once cold and `repeats` times more. `prepare` and `is_right` are not timed."""
    seconds = []
    for _ in range(1 + repeats):
        prepare()
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
        require(is_right(result), f"{run.__qualname__} gave a wrong result")
        del result  # Otherwise the next run would pay for freeing it.
    return Timing(seconds[0], statistics.median(seconds[1:]))


def environment(**variables: str) -> Any:
    """Return a context manager that sets environment variables."""
    return mock.patch.dict(os.environ, variables)


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    """Call a module-level function in a fresh interpreter, with the present environment."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory() -> int:
    """Return the most bytes that have been resident since the start or the last reset."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def reset_peak_memory() -> int:
    """Lower the peak to the bytes resident now, and return those."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_memory()
