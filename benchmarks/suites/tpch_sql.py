"""TPC-H's 22 queries, from encrypted files to the decrypted answer, against DuckDB on clear ones.

`--rows` sets the scale. Each answer must equal DuckDB's, to the last digit where that is exact.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pandas as pd

from benchmarks.jobs import race
from benchmarks.report import Row, Target, duration
from benchmarks.tpch import answers, files
from benchmarks.tpch.queries import QUERIES
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure, require
from hecache.sql import _query

_MEDIAN: dict[str, Target] = {"five": ("at most", 1.5), "ten": ("at most", 3)}
_WORST: dict[str, Target] = {"five": ("at most", 4)}


def run(workload: Workload) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for setting in workload.settings:
            tables = files.prepare(workload.cache or Path(scratch), workload.scale, setting)
            with answers.connect(tables.clear) as plain:
                yield from _setting(workload, setting, tables, plain)


def _setting(
    workload: Workload, setting: str, tables: files.Files, plain: duckdb.DuckDBPyConnection
) -> Iterator[Row]:
    ratios = {}
    for number in workload.queries:
        ours, clear, fetched = _race(number, tables, plain, workload.repeats)
        ratios[number] = ratio = ours.median / clear.median
        unit = f"times as long as DuckDB, {duration(clear.median)}; {fetched}"
        yield Row(f"Q{number}, {setting} columns", ours, ratio, unit, _WORST.get(setting))
    name = f"{len(ratios)} queries at scale {workload.scale:g}, {setting} columns"
    unit, worst = "times as long as DuckDB", max(ratios, key=ratios.__getitem__)
    yield Row(
        f"{name}: the median", None, statistics.median(ratios.values()), unit, _MEDIAN[setting]
    )
    yield Row(f"{name}: the worst, Q{worst}", None, ratios[worst], unit, _WORST.get(setting))


def _race(
    number: int, tables: files.Files, plain: duckdb.DuckDBPyConnection, repeats: int
) -> tuple[Timing, Timing, str]:
    """Return our time, DuckDB's, and what the key holder fetched."""
    sql, fetched = QUERIES[number], ""
    expected = plain.sql(sql).to_arrow_table()

    def ours() -> pd.DataFrame:
        nonlocal fetched
        frame, counts = _query.run(sql, tables.encrypted, tables.key, exact=True)
        fetched = f"fetched {counts.rows:,} rows, decrypted {counts.decrypted:,} values"
        return frame

    def is_right(frame: pd.DataFrame) -> bool:
        fault = answers.difference(frame, expected)
        require(fault is None, f"Q{number}: {fault}")
        return True

    timings = race(
        repeats,
        {
            "ours": lambda: measure(ours, is_right, 0),
            "clear": lambda: measure(
                lambda: plain.sql(sql).to_arrow_table(), lambda own: own.shape == expected.shape, 0
            ),
        },
    )
    return timings["ours"], timings["clear"], fetched
