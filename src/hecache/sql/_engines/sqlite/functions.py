"""hecache's SQL functions on an SQLite connection."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from hecache import _core
from hecache.sql._storage.functions import ERRORS


class Failures:
    """sqlite3 discards a function's exception. This context raises it in place of sqlite3's."""

    def __init__(self) -> None:
        self._raised: list[tuple[str, BaseException]] = []

    def __len__(self) -> int:
        return len(self._raised)

    def recording(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        return _core.sql_recording(function, name, self._raised)

    def __enter__(self) -> Failures:
        self._raised.clear()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        raised = self._raised.copy()
        self._raised.clear()
        for _, each in raised:
            # Such as Ctrl-C, even while SQLite was only clearing up.
            if not isinstance(each, Exception):
                raise each from None
        if raised and isinstance(error, sqlite3.Error | MemoryError):
            name, first = raised[0]
            known = type(first) in ERRORS.values()
            raise (type(first)(f"{name}: {first}") if known else first) from None


def aggregate(name: str, core: Callable[[], Any], failures: Failures) -> Any:
    def start() -> SimpleNamespace:
        own, earlier = core(), len(failures)

        def finalize() -> Any:
            # SQLite still asks for the result, which the core cannot give after a failure.
            return None if len(failures) > earlier else own.finalize()

        return SimpleNamespace(
            step=failures.recording(name, own.step), finalize=failures.recording(name, finalize)
        )

    return failures.recording(name, start)


def register(connection: sqlite3.Connection) -> Failures:
    """Gives a connection the evaluation functions. Execute and fetch inside `with failures:`."""
    failures = Failures()
    scalars = {
        "he_version": _core.sql_version,
        "he_add": _core.sql_add,
        "he_multiply": _core.sql_multiply,
    }
    for name, function in scalars.items():
        connection.create_function(name, -1, failures.recording(name, function), deterministic=True)
    aggregates = {
        "he_sum": _core.SqlSum,
        "he_weights": _core.SqlWeights,
        "he_weighted_sum": _core.SqlWeightedSum,
        "he_group_weights": _core.SqlGroupWeights,
        "he_group_sums": _core.SqlGroupSums,
    }
    for name, core in aggregates.items():
        connection.create_aggregate(name, -1, aggregate(name, core, failures))
    return failures
