"""The SQL functions in SQLite, and the errors of those in MySQL."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Callable
from typing import Any

from hecache import _core
from hecache.errors import CapacityError, CorruptDataError, Error, WrongKeyError

_ERRORS: dict[str, type[Exception]] = {
    each.__name__: each
    for each in (WrongKeyError, CorruptDataError, CapacityError, Error, ValueError, MemoryError)
}
_MESSAGE = re.compile(rf"hecache: ({'|'.join(_ERRORS)}): (he_\w+: .*)", re.DOTALL)


def translate(message: str) -> Exception | None:
    """The exception that a server's error text stands for, if a loadable function raised it."""
    match = _MESSAGE.search(message)
    return _ERRORS[match[1]](match[2]) if match else None


class Failures:
    """sqlite3 discards a function's exception. This context raises it in place of sqlite3's."""

    def __init__(self) -> None:
        self._first: BaseException | None = None

    def record(self, function: str, error: BaseException) -> None:
        if self._first is None:
            known = type(error) in _ERRORS.values()
            self._first = type(error)(f"{function}: {error}") if known else error

    def __enter__(self) -> Failures:
        self._first = None
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        first, self._first = self._first, None
        if first is not None and isinstance(error, sqlite3.Error | MemoryError):
            raise first from None


def _scalar(name: str, function: Callable[..., Any], failures: Failures) -> Callable[..., Any]:
    def call(*row: Any) -> Any:
        try:
            return function(*row)
        except BaseException as error:
            failures.record(name, error)
            raise

    return call


def _aggregate(name: str, core: Callable[[], Any], failures: Failures) -> Any:
    class Aggregate:
        __slots__ = ("_core", "_step")

        def __init__(self) -> None:
            self._core = core()
            self._step = self._core.step

        def step(self, *row: Any) -> None:
            try:
                self._step(*row)
            except BaseException as error:
                # SQLite still asks for the result, which the core cannot give after a failure.
                self._core = None
                failures.record(name, error)
                raise

        def finalize(self) -> Any:
            return self._core and _scalar(name, self._core.finalize, failures)()

    return Aggregate


def register(connection: sqlite3.Connection) -> Failures:
    """Gives a connection the evaluation functions. Execute and fetch inside `with failures:`."""
    failures = Failures()
    scalars = {
        "he_version": _core.sql_version,
        "he_add": _core.sql_add,
        "he_multiply": _core.sql_multiply,
    }
    for name, function in scalars.items():
        connection.create_function(name, -1, _scalar(name, function, failures), deterministic=True)
    aggregates = {
        "he_sum": _core.SqlSum,
        "he_weights": _core.SqlWeights,
        "he_weighted_sum": _core.SqlWeightedSum,
    }
    for name, core in aggregates.items():
        connection.create_aggregate(name, -1, _aggregate(name, core, failures))
    return failures
