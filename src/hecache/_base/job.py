"""Threads and progress for one long call."""

from __future__ import annotations

import collections
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from hecache.errors import CapacityError, _OutOfMemoryError

_T = TypeVar("_T")
_R = TypeVar("_R")

QUIET_SECONDS = 2.0


def cores() -> int:
    """The number of processors that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_threads() -> int:
    """HECACHE_THREADS, or else the number of processors that this process may use."""
    setting = os.environ.get("HECACHE_THREADS", "").strip()
    if not setting:
        return cores()
    if not setting.isdecimal() or not 0 < int(setting) < 2**16:
        raise ValueError(
            f"HECACHE_THREADS is {setting!r}; set it to a number of threads, such as 4, or unset it"
        )
    return int(setting)


def threaded_map(function: Callable[[_T], _R], items: Sequence[_T]) -> Iterator[_R]:
    """Like `map`, on threads that keep at most one result each ahead of the caller."""
    threads = min(default_threads(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    pending: collections.deque[Future[_R]] = collections.deque()
    with ThreadPoolExecutor(threads, "hecache") as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _open_bar(label: str, done: float) -> Any:
    """A progress bar, or False if nobody is watching."""
    shape = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
    in_notebook = "ipykernel" in sys.modules
    if not in_notebook and not (sys.stderr and sys.stderr.isatty()):
        return False
    # The text bar works in notebooks too, and needs no widget package.
    from tqdm import tqdm

    return tqdm(desc=label, total=1.0, initial=done, bar_format=shape, leave=False)


class Job:
    """What the core needs for a long call: `threads`, and something to call with its progress.

    The core calls about ten times a second. That is also when Python notices Ctrl-C.
    """

    def __init__(self, label: str, threads: int | None = None) -> None:
        self.threads = threads or default_threads()
        self._label = label
        self._start = time.monotonic()
        self._bar: Any = None

    def __call__(self, fraction: float) -> None:
        if self._bar is None and time.monotonic() - self._start >= QUIET_SECONDS:
            self._bar = _open_bar(self._label, fraction)
        if self._bar is not None and self._bar is not False:
            self._bar.update(fraction - self._bar.n)

    def track(self, items: Sequence[_T]) -> Iterator[_T]:
        """Iterate, for the slow work that is done in Python."""
        step = 2**15
        for start in range(0, len(items), step):
            self(start / len(items))
            yield from items[start : start + step]

    def __enter__(self) -> Job:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._bar is not None and self._bar is not False:
            self._bar.close()
        if isinstance(error, MemoryError) and not isinstance(error, CapacityError):
            raise _OutOfMemoryError from error
