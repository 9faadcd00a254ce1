"""The command line: its time, and its peak memory for ten times the rows."""

import io
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

import hecache as he
from benchmarks.report import Row, Target, slowdown, speedup
from benchmarks.workload import Workload
from hecache import _cli
from hecache.reproduce._harness.measure import Timing, in_new_process, peak_memory, require

_SUMS = "SELECT dept, SUM(price) AS total FROM t GROUP BY 1"


def run(workload: Workload) -> Iterator[Row]:
    small = _commands(workload, workload.rows // 10)
    runs = [_commands(workload, workload.rows) for _ in range(1 + workload.repeats)]

    def timing(name: str) -> Timing:
        first, *later = (each[name][0] for each in runs)
        return Timing(first, statistics.median(later))

    for name in ("encrypt", "sql", "query", "decrypt", "info"):
        least, most = small[name][1], max(each[name][1] for each in runs)
        unit = f"times the memory for a tenth of the rows, {least / 1e6:.0f} MB"
        target: Target = ("at most", 2) if name == "sql" else ("under", 1.25)
        yield Row(f"hecache {name}", timing(name), most / least, unit, target)
    yield speedup("hecache sql, 20 groups", timing("sql"), "hecache query", timing("query"), 15)
    other = "pyarrow takes to read the CSV on one thread"
    yield slowdown("hecache encrypt, tidy CSV", timing("encrypt"), other, timing("pyarrow"), 8)


def _commands(workload: Workload, rows: int) -> dict[str, tuple[float, int]]:
    clear = pd.DataFrame({"dept": workload.labels(20), "price": workload.prices}).iloc[:rows]
    with tempfile.TemporaryDirectory() as folder:
        names = ("in.csv", "t.parquet", "sql.parquet", "query.parquet", "out.csv", "owner.key")
        source, table, *answers, plain, key = (f"{folder}/{name}" for name in names)
        clear.to_csv(source, index=False, float_format="%.2f")
        (secret := he.keygen()).save(key)
        secret.public.save(public := f"{folder}/owner.pub")
        lines = [
            ["encrypt", source, "--columns", "price", "--key", public, "-o", table],
            ["sql", _SUMS, table, "-o", answers[0]],
            ["query", table, _SUMS, "-o", answers[1]],
            ["decrypt", table, "--key", key, "-o", plain],
            ["info", table],
        ]
        figures = {"pyarrow": in_new_process(_read_with_pyarrow, source)}
        figures |= {line[0]: in_new_process(_time_and_peak, line) for line in lines}
        cents = np.rint(clear.price * 100).astype("int64").groupby(clear.dept).sum()
        expected = {dept: Decimal(each).scaleb(-2) for dept, each in cents.items()}
        for answer in answers:
            totals = he.read_parquet(answer).he.decrypt(secret, exact=True).set_index("dept").total
            require(totals.to_dict() == expected, f"{answer} holds wrong totals")
        before, after = (Path(each).read_text("utf-8-sig") for each in (source, plain))
        require(before == after, "the file did not round-trip")
    return figures


def _read_with_pyarrow(path: str) -> tuple[float, int]:
    start = time.perf_counter()
    pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False))
    return time.perf_counter() - start, peak_memory()


def _time_and_peak(arguments: list[str]) -> tuple[float, int]:
    start, said = time.perf_counter(), io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        try:
            _cli.main(arguments)
        except SystemExit as stop:
            require(not stop.code, said.getvalue())
    return time.perf_counter() - start, peak_memory()
