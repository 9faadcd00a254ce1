"""The suites' comparisons as tables and charts, for the notebook "Against the peers"."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import hecache as he
from benchmarks import baselines, jobs, peers, report
from benchmarks.workload import Workload
from hecache.reproduce import Result
from hecache.reproduce._harness import plot
from hecache.reproduce._harness.machine import processor
from hecache.reproduce._harness.measure import Timing, environment
from hecache.reproduce._harness.mode import mode, pick
from hecache.reproduce._harness.tpch import LINEITEM_ROWS

_OURS = "hecache"
_EXACT_PEERS = (peers.OpenFheBfv, peers.TenSealBfv)
_HEADLINE = Path(__file__).resolve().parent.parent / "docs" / "headline.png"

Observation = tuple[str, str, Timing]


def exact_columns() -> Result:
    """Encrypt, filter and sum, and group, against BFV in OpenFHE and TenSEAL."""
    workload = _workload(pick(quick=100_000, full=LINEITEM_ROWS), pick(quick=1, full=3))
    encrypt, filtered, grouped = "Encrypt", "Filter and sum", "Sum 20 groups"
    with environment(HECACHE_THREADS="1"):
        rows = [
            (encrypt, _OURS, jobs.time_fresh_encrypt(workload)),
            (filtered, _OURS, jobs.time_filtered_sum(workload)),
            (grouped, _OURS, jobs.time_group_sums(workload, 20)),
        ]
    found, left_out = _installed(_EXACT_PEERS)
    for peer in found:
        rows += [
            (encrypt, peer.name, baselines.time_encrypt(peer, workload).timing),
            (filtered, peer.name, baselines.time_sums(peer, workload, groups=4, wanted=1).timing),
            (grouped, peer.name, baselines.time_sums(peer, workload, groups=20, wanted=20).timing),
        ]
    return _result(f"{workload.rows:,} TPC-H prices, exact results, one thread", rows, left_out)


def paillier() -> Result:
    """One ciphertext and a column, against HEU and python-paillier."""
    column = _workload(pick(quick=2_000, full=20_000), 1)
    values, repeats = column.cents[: pick(quick=5, full=20)].tolist(), pick(quick=1, full=3)
    one, many = "Encrypt one value", f"Encrypt {column.rows:,} prices"
    key = he.Paillier(peers.PAILLIER_BITS).keygen()
    with environment(HECACHE_THREADS="1"):
        rows = [
            (one, _OURS, jobs.time_numbers(key, he.Encryptor(key.public), values, repeats)),
            (many, _OURS, jobs.time_encrypt(column, key, key.public)),
        ]
    found, left_out = _installed([peers.HeuPaillier, peers.PhePaillier])
    for peer in found:
        timing = baselines.time_paillier(peer, values, repeats)
        rows += [(one, peer.name, timing), (many, peer.name, timing.scaled(column.rows))]
    return _result(f"Paillier at {peers.PAILLIER_BITS} bits, on one thread", rows, left_out)


def write_headline(result: Result) -> str:
    """Make this the README's chart, if it is from a full run with every peer."""
    page = result.plot()
    if page is None or result.left_out or mode() != "full":
        return "The README's chart stays as it is: it takes a full run with every peer."
    page.suptitle(f"{result.title} ({processor()})", fontsize=11.5, fontweight="bold")
    plot.save(page, _HEADLINE, dpi=150)
    return f"Wrote docs/{_HEADLINE.name}."


@cache
def _workload(rows: int, repeats: int) -> Workload:
    return Workload(rows, repeats)


def _installed(kinds: Iterable[Any]) -> tuple[list[Any], list[str]]:
    found, left_out = [], []
    for kind in kinds:
        try:
            found.append(kind())
        except ImportError as error:
            left_out.append(f"{kind.name}: {error}; `make notebooks` installs the peers.")
    return found, left_out


def _result(title: str, rows: list[Observation], left_out: list[str]) -> Result:
    order = list(dict.fromkeys(job for job, _, _ in rows))
    ours = {job: timing.median for job, method, timing in rows if method == _OURS}
    table = pd.DataFrame(
        [
            (job, method, timing.median, timing.first, timing.median / ours[job], timing.origin)
            for job, method, timing in sorted(rows, key=lambda row: order.index(row[0]))
        ],
        columns=["job", "method", "seconds", "first_run", "ratio", "origin"],
    )
    shown = pd.DataFrame(
        {
            "Job": table["job"],
            "Library": table["method"],
            "Median": table["seconds"].map(report.duration),
            "First run": table["first_run"].map(report.duration),
            "Times as long as hecache": table["ratio"],
            "Origin": table["origin"],
        }
    )
    return Result(title, table, draw=lambda: _draw(title, table), shown=shown, left_out=left_out)


def _draw(title: str, table: pd.DataFrame) -> Figure:
    panels = list(table.groupby("job", sort=False))
    page, axes = plot.figure(title, len(panels), height=2.7, sharey=True)
    # Past this, hecache's bar would be too thin to see.
    log = bool(table["ratio"].max() > 500)
    for panel, (job, rows) in zip(axes, panels, strict=True):
        unit, scale = ("seconds", 1) if rows["seconds"].max() >= 0.1 else ("milliseconds", 1e3)
        rows = rows.assign(time=rows["seconds"] * scale)
        label = f"{unit}{', log scale' * log}; shorter is better"
        plot.bars(panel, rows, "method", "time", label=label, log=log, horizontal=True)
        for place, row in enumerate(rows.itertuples()):
            text = report.duration(row.seconds)
            if row.method != _OURS:
                text += f"\n{row.ratio:,.{int(row.ratio < 10)}f}\N{MULTIPLICATION SIGN} as long"
            panel.annotate(text, (row.time, place), (4, 0), textcoords="offset points", va="center")
        panel.set_title(job)
        panel.xaxis.grid(False)
        shortest, longest = rows["time"].min(), rows["time"].max()
        if log:
            panel.set_xlim(shortest / 5, longest * (5 * longest / shortest) ** 0.4)
        else:
            panel.set_xlim(0, longest * 1.6)
            panel.locator_params("x", nbins=5, prune="upper")
    return plot.legend(page)
