"""Bar charts of hecache beside its peers, and the README's chart and table."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import hecache as he
from benchmarks.report import OURS, Row, duration
from benchmarks.workload import Workload
from hecache.reproduce import Result
from hecache.reproduce._harness import plot
from hecache.reproduce._harness.machine import processor
from hecache.reproduce._harness.measure import Timing

_HEADLINE = Path(__file__).resolve().parent.parent / "docs" / "headline.png"

# A job, a library and its time.
Observation = tuple[str, str, Timing]


def publish(rows: Iterable[Row], workload: Workload) -> str:
    """Write the README's chart, and return its headline and table as Markdown."""
    observations = [(r.bar.job, r.bar.library, r.timing) for r in rows if r.bar and r.timing]
    machine = f"{processor()}, {he.build_info()['isa'].upper()}"
    result = comparison(f"{workload.rows:,} TPC-H prices, one thread ({machine})", observations)
    page = result.plot()
    assert page is not None
    plot.save(page, _HEADLINE, dpi=150)

    table = result.table
    lines = [f"Wrote docs/{_HEADLINE.name}. The README's figures, from the same run:", ""]
    for job, rivals in table[table["method"] != OURS].groupby("job", sort=False):
        best = rivals.loc[rivals["seconds"].idxmin()]
        lines.append(f"- {job}: {_ratio(best.ratio)} times as fast as {best.method}, the fastest.")
    jobs = list(table["job"].unique())
    lines += ["", "| Library |" + "".join(f" {job} | Times as long |" for job in jobs)]
    lines.append("|---|" + "--:|--:|" * len(jobs))
    for library, own in table.groupby("method", sort=False):
        cells = (f" {duration(row.seconds)} | {_ratio(row.ratio)} |" for row in own.itertuples())
        lines.append(f"| {library} |{''.join(cells)}")
    return "\n".join(lines)


def _ratio(ratio: float) -> str:
    return f"{ratio:,.{int(ratio < 9.95)}f}"


def comparison(title: str, rows: list[Observation], left_out: Iterable[str] = ()) -> Result:
    """A table, and a panel of bars for each job."""
    order = list(dict.fromkeys(job for job, _, _ in rows))
    ours = {job: timing.median for job, method, timing in rows if method == OURS}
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
            "Median": table["seconds"].map(duration),
            "First run": table["first_run"].map(duration),
            "Times as long as hecache": table["ratio"],
            "Origin": table["origin"],
        }
    )
    return Result(title, table, draw=lambda: _draw(title, table), shown=shown, left_out=left_out)


def _draw(title: str, table: pd.DataFrame) -> Figure:
    panels = list(table.groupby("job", sort=False))
    height = 1.2 + 0.5 * table["method"].nunique()
    page, axes = plot.figure(title, len(panels), height=height, sharey=True)
    # Past this, hecache's bar would be too thin to see.
    log = bool(table["ratio"].max() > 500)
    for panel, (job, rows) in zip(axes, panels, strict=True):
        unit, scale = ("seconds", 1) if rows["seconds"].max() >= 1 else ("milliseconds", 1e3)
        rows = rows.assign(time=rows["seconds"] * scale)
        label = f"{unit}{', log scale' * log}; shorter is better"
        plot.bars(panel, rows, "method", "time", label=label, log=log, horizontal=True)
        for place, row in enumerate(rows.itertuples()):
            text = duration(row.seconds)
            if row.method != OURS:
                text += f"\n{_ratio(row.ratio)}\N{MULTIPLICATION SIGN} as long"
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
