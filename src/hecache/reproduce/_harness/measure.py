"""Time and memory of a call whose every result is checked."""

import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

from hecache.errors import InsecureSchemeWarning

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """Seconds for the first, cold run, and the median of the runs after it, if there were any."""

    first: float
    median: float
    origin: str = "measured"

    def scaled(self, factor: float) -> "Timing":
        """A factor over 1 goes beyond what was measured; one under 1 only takes an average."""
        origin = "scaled" if factor > 1 else self.origin
        return Timing(self.first * factor, self.median * factor, origin)


def require(condition: object, failure: str) -> None:
    """Stop the run: the time taken to reach a wrong answer means nothing."""
    if not condition:
        raise AssertionError(failure)


def require_full_pool(encryptor: Any) -> None:
    """An online time counts only if the pool served every encryption so far."""
    stats = encryptor.stats
    require(stats.hits > 0 and stats.misses == 0, "a full pool ran out, or was not used")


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
    return Timing(seconds[0], statistics.median(seconds[1:] or seconds))


def sample(values: Any, most: int) -> Any:
    """At most `most` evenly spaced values of a Series or an array."""
    if len(values) <= most:
        return values
    return values.take([i * len(values) // most for i in range(most)])


def environment(**variables: str) -> Any:
    """Return a context manager that sets environment variables."""
    return mock.patch.dict(os.environ, variables)


@contextmanager
def knowingly_insecure() -> Iterator[None]:
    """Silence the published forms' warning, for keys and data that are made to be thrown away."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InsecureSchemeWarning)
        yield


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
