"""Run benchmark suites on TPC-H `l_extendedprice` and print a Markdown table."""

import argparse
import importlib
import pkgutil
import platform
from importlib.metadata import version
from pathlib import Path

import hecache as he
from benchmarks import report, suites
from benchmarks.tpch.queries import QUERIES, SETTINGS
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.machine import processor
from hecache.reproduce._harness.measure import environment

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suite", nargs="*", help=f"all, or any of {', '.join(SUITES)}; by default headline"
    )
    parser.add_argument(
        "--rows", type=int, default=tpch.LINEITEM_ROWS, help="the targets assume all %(default)s"
    )
    parser.add_argument(
        "--repeats", type=int, default=5, help="runs after the first; by default %(default)s"
    )
    parser.add_argument(
        "--chart",
        action="store_true",
        help="write docs/headline.png and print the README's table, from the suite headline",
    )
    own = parser.add_argument_group("the suite tpch_sql")
    own.add_argument(
        "--queries",
        type=int,
        nargs="+",
        choices=QUERIES,
        default=QUERIES,
        metavar="N",
        help="some of 1 to 22; by default all",
    )
    own.add_argument(
        "--settings",
        nargs="+",
        choices=SETTINGS,
        default=SETTINGS,
        help="how many columns are encrypted; by default both",
    )
    own.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keep the files and their key for later runs"
    )
    arguments = parser.parse_args()
    arguments.suite = SUITES if arguments.suite == ["all"] else arguments.suite or ["headline"]
    if unknown := [name for name in arguments.suite if name not in SUITES]:
        parser.error(f"no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if not 1 <= arguments.rows <= tpch.LINEITEM_ROWS:
        parser.error(f"--rows must be from 1 to {tpch.LINEITEM_ROWS}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.chart and "headline" not in arguments.suite:
        parser.error("--chart draws the suite headline; name it too")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        run(arguments)
    except ImportError as error:
        raise SystemExit(f"{error}. `make bench` installs the peers, on x86-64 only.") from error


def run(arguments: argparse.Namespace) -> None:
    chosen = [importlib.import_module(f"{suites.__name__}.{name}") for name in arguments.suite]
    # Only the chart needs matplotlib, and its absence should stop a run before the timings.
    chart = importlib.import_module("benchmarks.chart") if arguments.chart else None
    workload = Workload(
        arguments.rows,
        arguments.repeats,
        tuple(arguments.queries),
        tuple(arguments.settings),
        arguments.cache,
    )
    print(
        f"{len(workload.prices):,} rows; the median of {workload.repeats} runs after the first; "
        f"one thread unless stated.\n{processor()}; {he.build_info()['isa']} kernels; "
        f"Python {platform.python_version()}, pandas {version('pandas')}.\n\n{report.HEADER}"
    )
    rows = []
    with environment(HECACHE_THREADS="1"):
        for suite in chosen:
            for row in suite.run(workload):
                print(row, flush=True)
                rows.append(row)
    if chart:
        print(f"\n{chart.publish(rows, workload)}")


if __name__ == "__main__":
    main()
