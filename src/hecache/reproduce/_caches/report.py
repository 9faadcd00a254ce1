"""Tables, plots and notes for the cache experiment, beside the papers' figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hecache.reproduce._caches.experiment import COSTS, PACKED, PUBLISHED, REPAIRED
from hecache.reproduce._harness.cells import cell
from hecache.reproduce._harness.result import Result, wide
from hecache.reproduce._harness.sampling import TARGET

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = ["cost", "base", "method"]


def beside(theirs: pd.DataFrame, base: str, ours: pd.DataFrame) -> pd.DataFrame:
    """The paper's rows, which are online times on `base`, and then ours."""
    theirs = theirs.assign(base=base, cost="online")
    return pd.concat([theirs, ours], ignore_index=True) if len(ours) else theirs


def in_order(table: pd.DataFrame, index: list[str], columns: str, values: str) -> pd.DataFrame:
    """A labelled pivot whose rows keep the table's order at every level."""
    rows = table[index].drop_duplicates().set_index(index).index
    return wide(table, index, columns, values).reindex(rows)


def whose(table: pd.DataFrame) -> pd.Series:
    """The name of each row's base in a legend."""
    return ("the paper, on " + table["base"]).where(
        table["origin"] == "paper", table["base"] + "'s base"
    )


def interval_notes(table: pd.DataFrame) -> list[str]:
    """What ± means, and whether the run reached its target."""
    intervals = table.get("interval", pd.Series(dtype=float)).dropna()
    if intervals.empty:
        return []
    wider = int((intervals > TARGET).sum())
    outcome = (
        f"The run reached its limit of rounds with {wider} of {len(intervals)} wider than"
        if wider
        else "Every measurement's is within"
    )
    return [f"± is the 95% confidence interval. {outcome} {TARGET:.0%}."]


def ratio(table: pd.DataFrame, exact: pd.Series) -> pd.Series:
    """A ratio for each row. One from the paper's times keeps no more digits than they have."""
    return exact.where(table["origin"] != "paper", exact.map(lambda each: float(f"{each:.3g}")))


def speedups(
    table: pd.DataFrame, cache: str, baseline: str, values: str = "seconds", x: str = "dataset"
) -> pd.DataFrame:
    """The rows of `cache`, with how many times as fast it is as `baseline` in the column `ratio`.

    A baseline that is a cache is taken in the same form. The intervals are added as if the two
    times were independent, which errs on the wide side, since they share their drift.
    """
    table = table.assign(interval=table.get("interval", np.nan))
    parts = table["method"].str.partition(", ")
    table = table.assign(name=parts[0], form=parts[2])
    own = table[(table["name"] == cache) & (table["cost"] != "offline")]
    other = table[table["name"] == baseline]
    keys = [x, "base", "cost", *(["form"] if (other["form"] != "").any() else [])]
    other = own[keys].join(other.set_index(keys)[[values, "interval"]], on=keys)
    found = own.assign(
        ratio=ratio(own, other[values] / own[values]),
        interval=np.hypot(own["interval"], other["interval"]),
    )
    return found.dropna(subset="ratio")


def _draw(title: str, claims: Mapping[str, pd.DataFrame], x: str, label: str) -> Figure:
    """A panel for each claim that the paper has figures for, in its setting."""
    from hecache.reproduce._harness import plot

    panels = {name: rows for name, rows in claims.items() if (rows["origin"] == "paper").any()}
    page, axes = plot.figure(title, rows=len(panels), height=1 + 2.5 * len(panels))
    for panel, (heading, rows) in zip(axes, panels.items(), strict=True):
        rows = rows[(rows["cost"] == "online") & rows["method"].str.endswith(PUBLISHED)]
        # Our runs give the order, and a quick run's few columns the choice.
        order = rows.loc[rows["origin"] != "paper", x].unique().tolist()
        rows = rows[rows[x].isin(order)].assign(whose=whose)
        plot.ratios(panel, rows, x, "whose", groups=order, label=label)
        panel.set_title(f"{heading}: online, as published", loc="left")
        panel.set_xlabel("" if x == "dataset" else x)
    return plot.legend(page)


def draw_in_server(title: str, claims: pd.DataFrame) -> Figure:
    """A group of bars for each `claim`. A server runs only the repaired forms."""
    from hecache.reproduce._harness import plot

    rows = claims[claims["cost"] == "online"]
    ours = rows["base"] + f" ({REPAIRED})"
    rows = rows.assign(whose=whose(rows).where(rows["origin"] == "paper", ours))
    page, (panel,) = plot.figure(title)
    groups = rows["claim"].unique().tolist()
    plot.ratios(panel, rows, "claim", "whose", groups=groups, label="times as fast, online")
    return plot.legend(page)


def _unlabelled(table: pd.DataFrame) -> pd.DataFrame:
    """Without "(scaled)" in every cell, for tables that have the sample sizes beside them."""
    return table.assign(origin=table["origin"].replace("scaled", "measured"))


def _samples(ours: pd.DataFrame, x: str) -> pd.DataFrame:
    """Methods that take turns have one sample size, except for packing."""
    counts = zip(ours["sample"].astype(int), ours["rows"].astype(int), strict=True)
    text = [
        f"{n:,} of {rows:,}" if n < rows else f"all {rows:,}" + f", {n:,} in total" * (n > rows)
        for n, rows in counts
    ]
    methods = ours["method"].where(ours["method"] == PACKED, "each but Packed")
    sizes = _unlabelled(ours).assign(method=methods, sample=text, interval=0.0)
    return in_order(sizes.drop_duplicates(["base", "method", x]), ["base", "method"], x, "sample")


def _pool_note(ours: pd.DataFrame, cache: str) -> str:
    """What it would take to keep up the online rate for the longest column."""
    online = ours[(ours["cost"] == "online") & (ours["rows"] == ours["rows"].max())]
    needs = [
        f"{cell(row.pool_gigabytes)} GB on {row.base}'s base"
        for row in online[online["method"] == f"{cache}, {REPAIRED}"].itertuples()
    ]
    return (
        f"An online time holds only while single-use ciphertexts last. For all of "
        f"{online['dataset'].iloc[0]}, repaired {cache} would have to hold {' or '.join(needs)}. "
        "Without that memory, and the offline time beforehand, the drained time applies."
    )


def answer(
    title: str,
    table: pd.DataFrame,
    claims: Mapping[str, pd.DataFrame],
    notes: Sequence[str],
    left_out: Sequence[str],
    *,
    values: str = "seconds",
    x: str = "dataset",
    label: str = "times as fast",
) -> Result:
    """A plot and a table of the ratios in `claims`, and then every time and sample size."""
    ours = table[table["origin"] != "paper"]
    order = list(dict.fromkeys([*ours[x], *table[x]]))

    def pivot(rows: pd.DataFrame, index: list[str], column: str) -> pd.DataFrame:
        shown = in_order(_unlabelled(rows), index, x, column)
        return shown[[name for name in order if name in shown]]

    ratios = {
        name: pivot(rows.sort_values("cost", ascending=False, kind="stable"), _ROWS, "ratio")
        for name, rows in claims.items()
        if len(rows)
    }
    details = {}
    for cost in COSTS:
        # Only what uses up ciphertexts has an offline time.
        if len(rows := table[(table["cost"] == cost) & (table[values] > 0)]):
            details[f"{cost.capitalize()} {values}"] = pivot(rows, _ROWS[1:], values)
    notes = [*notes, *interval_notes(table)]
    if len(ours):
        details["Values timed. The time for a longer column is scaled"] = _samples(ours, x)
        if x == "dataset":
            notes.append(_pool_note(ours, next(iter(claims.values()))["name"].iloc[0]))
    return Result(
        title,
        table,
        shown=pd.concat(ratios).reindex(columns=order).dropna(axis=1, how="all").fillna(""),
        details=details,
        draw=(lambda: _draw(title, claims, x, label)) if len(ours) else None,
        notes=notes,
        left_out=left_out,
    )


def over(
    table: pd.DataFrame, cache: str, baselines: Sequence[str], values: str = "seconds"
) -> dict[str, pd.DataFrame]:
    """The claims that `cache` is faster than each of `baselines`."""
    return {f"{cache} over {name}": speedups(table, cache, name, values) for name in baselines}
