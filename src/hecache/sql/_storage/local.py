"""A database's functions on decrypted values, in an SQLite that has only this process's memory."""

from __future__ import annotations

import contextlib
import copy
import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hecache._pandas import label_types
from hecache.sql._compute import series
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.kinds import Kinds
from hecache.sql._parse.nodes import Node, call_name
from hecache.sql._plan.engine import Evaluation
from hecache.sql._storage.backend import Backend
from hecache.sql._types import ClearType, timestamp

# SQLite has allowed this many parameters in a statement since version 3.32.
_MAX_PARAMETERS = 32_766
_ROWS = 500


def evaluation(backend: Backend, dialect: Dialect, node: Node) -> Evaluation:
    scratch = backend.in_memory()
    own = copy.copy(dialect) if type(dialect) is scratch.dialect else scratch.dialect()
    if (name := call_name(node)) and name not in own.functions:
        raise TypeError(
            f"{name} on a hidden or a tokenized value is not supported; select the value, and "
            "finish in pandas"
        )

    def run(columns: Sequence[pd.Series], size: int) -> pd.Series:
        values = [series.objects(each) for each in columns]
        kinds = Kinds(node, {("", f"c{i}"): _kind(each) for i, each in enumerate(values)})
        with _explaining(), contextlib.closing(scratch()) as engine:
            engine.run("PRAGMA temp_store = MEMORY")
            own.kinds = kinds
            results = list(_results(engine, *own.render(node), values, size))
        if not dialect.times_are_text and (kind := kinds.of(node)) in ("date", "datetime"):
            moments = (each and timestamp(each) for each in results)
            results = [each and (each.date() if kind == "date" else each) for each in moments]
        return series.of_objects(np.fromiter(results, object, size))

    return run


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"the key holder finishes this query in an SQLite of its own: {error}"
        ) from None


def _kind(values: Any) -> ClearType | None:
    kinds = set(map(label_types.kind_of_class, series.classes(values)))
    return ClearType(kinds.pop(), "object") if len(kinds) == 1 else None


def _plain(value: Any) -> Any:
    if isinstance(value, dt.timedelta):
        raise TypeError("SQL's functions here take no durations; finish the query in pandas")
    return value.isoformat() if isinstance(value, dt.time) else value


def _results(
    engine: Backend, text: str, constants: list[Any], columns: Sequence[Any], size: int
) -> Iterator[Any]:
    """The values are parameters, so that no table holds them."""
    columns = columns or [np.zeros(size, object)]
    names = ", ".join(f"column{i + 1} AS c{i}" for i in range(len(columns)))
    row = f"({', '.join('?' * len(columns))})"
    step = max(min(_ROWS, (_MAX_PARAMETERS - len(constants)) // len(columns)), 1)
    for start in range(0, size, step):
        rows = list(zip(*(each[start : start + step] for each in columns), strict=True))
        source = f"SELECT {names} FROM (VALUES {', '.join([row] * len(rows))})"
        given = [*constants, *map(_plain, itertools.chain.from_iterable(rows))]
        yield from (value for (value,) in engine.run(f"SELECT {text} FROM ({source})", given))
