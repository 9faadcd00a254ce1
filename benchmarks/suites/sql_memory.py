"""The peak memory of `he.sql.query` with few groups, on a file and on one ten times as long."""

import tempfile
from collections.abc import Iterator
from decimal import Decimal

import pandas as pd

import hecache as he
from benchmarks.report import Row
from benchmarks.workload import Workload
from hecache._parquet.writer import write_batches
from hecache.reproduce._harness.measure import Timing, in_new_process, measure, peak_memory

_GROUPS = 20
_SUMS = "SELECT dept, SUM(price) AS total FROM t GROUP BY dept"


def run(workload: Workload) -> Iterator[Row]:
    (_, least), (timing, most) = (_run_on_copies(workload, copies) for copies in (1, 10))
    name = f"{_GROUPS} groups of {10 * workload.rows:,} rows in SQL"
    unit = f"times the memory for a tenth of the rows, {least / 1e6:.0f} MB"
    yield Row(name, timing, most / least, unit, ("at most", 2))


def _run_on_copies(workload: Workload, copies: int) -> tuple[Timing, int]:
    key = he.keygen()
    clear = pd.DataFrame({"dept": workload.labels(_GROUPS), "price": workload.prices})
    expected = {dept: total * copies for dept, total in workload.totals(_GROUPS).items()}
    with tempfile.TemporaryDirectory() as folder:
        path, key_file = f"{folder}/t.parquet", f"{folder}/owner.key"
        key.save(key_file)
        parts = (clear.he.encrypt(key.public, columns="price") for _ in range(copies))
        write_batches(path, parts, index=False)
        return in_new_process(_time_and_peak, path, key_file, expected, workload.repeats)


def _time_and_peak(
    path: str, key_file: str, expected: dict[int, Decimal], repeats: int
) -> tuple[Timing, int]:
    key = he.load_key(key_file)
    timing = measure(
        lambda: he.sql.query(_SUMS, {"t": path}, key, exact=True),
        lambda totals: totals.set_index("dept").total.to_dict() == expected,
        repeats,
    )
    return timing, peak_memory()
