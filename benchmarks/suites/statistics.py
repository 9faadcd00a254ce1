"""A regression beside NumPy's, and running totals at two sizes, each to the decrypted answer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from benchmarks.report import Row, slowdown
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import (
    Timing,
    environment,
    in_new_process,
    measure,
    peak_memory,
    reset_peak_memory,
)

_COLUMNS = ["price", "quantity", "discount", "tax", "days"]
_GROWTH = 10
_RUNNING: dict[str, Callable[[pd.Series], pd.Series]] = {
    "cumsum": lambda column: column.cumsum(),
    "rolling(1000).mean": lambda column: column.rolling(1000).mean(),
}


def run(workload: Workload) -> Iterator[Row]:
    # NumPy reads these when it starts.
    with environment(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"):
        base, *fits = in_new_process(_regressions, workload)
    names = "Regression on 5 encrypted columns", "The same, with 2 of the columns clear"
    for name, timing in zip(names, fits, strict=True):
        yield slowdown(name, timing, "NumPy's lstsq on clear data", base, 2)
    fewer = workload.rows // _GROWTH
    for name in _RUNNING:
        small, small_peak = in_new_process(_running, workload, name, fewer)
        large, large_peak = in_new_process(_running, workload, name, workload.rows)
        # The smaller size fits the processor's cache, which the target allows for.
        yield slowdown(f"{name} of {workload.rows:,} rows", large, f"{fewer:,} rows", small, 15)
        unit = f"times as much as {fewer:,} rows, {small_peak / 1e6:.0f} MB"
        yield Row(f"{name}: peak memory", None, large_peak / small_peak, unit, ("at most", 11))


def _regressions(workload: Workload) -> list[Timing]:
    rng, rows = np.random.default_rng(5), workload.rows
    draws = [rng.integers(1, 51, rows), *(rng.integers(0, n, rows) / 100 for n in (11, 9))]
    table = pd.DataFrame(
        dict(zip(_COLUMNS, [workload.prices, *draws, rng.integers(1, 122, rows)], strict=True))
    )
    table["y"] = (table.to_numpy() @ [0.01, 3, -200, 100, 0.5] + rng.normal(40, 9, rows)).round(2)
    design, response = np.column_stack([np.ones(rows), table[_COLUMNS]]), table["y"].to_numpy()

    def in_numpy() -> Any:
        return np.linalg.lstsq(design, response, rcond=None)[0]

    key, expected = he.keygen(), in_numpy()

    def is_right(coefficients: Any) -> bool:
        return np.allclose(coefficients, expected, rtol=1e-7, atol=0)

    def time_fit(columns: list[str]) -> Timing:
        t = table.he.encrypt(key, columns=[*columns, "y"], products=True)
        return measure(
            lambda: key.decrypt(t.he.regress("y", _COLUMNS)).coef, is_right, workload.repeats
        )

    return [measure(in_numpy, is_right, workload.repeats), *map(time_fit, (_COLUMNS, _COLUMNS[:3]))]


def _running(workload: Workload, name: str, rows: int) -> tuple[Timing, int]:
    key, plain, operation = he.keygen(), workload.prices[:rows], _RUNNING[name]
    column, expected = plain.he.encrypt(key.public), operation(plain)
    before = reset_peak_memory()
    timing = measure(
        lambda: key.decrypt(operation(column)),
        lambda result: np.allclose(result, expected, rtol=1e-9, atol=0, equal_nan=True),
        workload.repeats,
    )
    return timing, peak_memory() - before
