"""Tables, plots and notes for the cache experiment, beside the papers' figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from hecache.reproduce._caches.bases import OPENFHE, OURS
from hecache.reproduce._caches.experiment import COSTS, REPAIRED
from hecache.reproduce._harness.cells import cell
from hecache.reproduce._harness.result import Result, wide

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {"online": "online, while the cache lasts", "drained": "drained, with no offline work"}


def beside(theirs: pd.DataFrame, base: str, ours: pd.DataFrame) -> pd.DataFrame:
    """The paper's rows, which are online times on `base`, and then ours."""
    theirs = theirs.assign(base=base, cost="online")
    return pd.concat([theirs, ours], ignore_index=True) if len(ours) else theirs


def in_order(table: pd.DataFrame, index: list[str], columns: str, values: str) -> pd.DataFrame:
    """A labelled pivot whose rows keep the table's order at every level."""
    rows = pd.MultiIndex.from_frame(table[index].drop_duplicates())
    return wide(table, index, columns, values).reindex(rows)


def by_cost(table: pd.DataFrame, columns: str, values: str) -> pd.DataFrame:
    """A block of rows for each cost."""
    shown = in_order(table, ["cost", "base", "method"], columns, values)
    return shown.loc[[cost for cost in COSTS if cost in set(table["cost"])]]


def with_speedups(ours: pd.DataFrame, cache: str, baseline: str) -> pd.DataFrame:
    """Add how many times as fast `cache` is as `baseline`, in the same form if that has forms."""
    seconds = ours.set_index(["dataset", "base", "cost", "method"])["seconds"].to_dict()

    def speedup(dataset: str, base: str, cost: str, method: str) -> float:
        name, _, form = method.partition(", ")
        if name != cache or cost == "offline":
            return float("nan")
        where = dataset, base, cost
        other = seconds.get((*where, f"{baseline}, {form}")) or seconds[(*where, baseline)]
        return float(other / seconds[(*where, method)])

    return ours.assign(speedup=[speedup(*row) for row in seconds])


def pool_note(table: pd.DataFrame, cache: str) -> list[str]:
    """What it would take to keep up the online rate for the longest column."""
    if "pool_gigabytes" not in table:
        return []
    online = table[(table["cost"] == "online") & (table["rows"] == table["rows"].max())]
    needs = [
        f"{cell(row.pool_gigabytes)} GB on {row.base}'s base"
        for row in online[online["method"] == f"{cache}, {REPAIRED}"].itertuples()
    ]
    return [
        f"An online time holds only while single-use ciphertexts last. For all of "
        f"{online['dataset'].iloc[0]}, repaired {cache} would have to hold "
        f"{' or '.join(needs)} (scaled). Without that memory, and the offline time beforehand, "
        "the drained time applies."
    ]


def draw_datasets(title: str, table: pd.DataFrame, values: str) -> Figure:
    """A panel for each base and cost. The paper's bars stand in the first."""
    from hecache.reproduce._harness import plot

    bases = [base for base in (OPENFHE, OURS) if base in set(table["base"])]
    panels = [(base, cost) for base in bases for cost in _PANELS]
    page, axes = plot.figure(title, rows=len(panels), height=1.1 + 2 * len(panels), sharey=True)
    theirs, ours = (table[(table["origin"] == "paper") == flag] for flag in (True, False))
    order = {name: place for place, name in enumerate(ours["dataset"].unique())}
    theirs = theirs[theirs["dataset"].isin(order)]
    for panel, (base, cost) in zip(axes, panels, strict=True):
        rows = ours[(ours["base"] == base) & (ours["cost"] == cost)]
        heading = f"{base}'s base: {_PANELS[cost]}"
        if panel is axes[0] and len(theirs):
            rows = pd.concat([rows, theirs])
            heading += f"; the paper's are on {theirs['base'].iloc[0]}"
        plot.bars(panel, rows, "dataset", values, label=values)
        panel.set_title(heading, loc="left")
    return plot.legend(page, columns=4)


def dataset_table(
    title: str,
    table: pd.DataFrame,
    cache: str,
    values: str,
    notes: Sequence[str],
    left_out: Sequence[str],
) -> Result:
    """Speed-ups and then times, with a column for each data set."""
    blocks = {"speed-up": by_cost(table.dropna(subset="speedup"), "dataset", "speedup")}
    blocks[values] = by_cost(table, "dataset", values)
    has_ours = bool((table["origin"] != "paper").any())
    return Result(
        title,
        table,
        shown=pd.concat(blocks).fillna(""),
        draw=(lambda: draw_datasets(title, table, values)) if has_ours else None,
        notes=[*notes, *pool_note(table, cache)],
        left_out=left_out,
    )


def dataset_figure(
    title: str, table: pd.DataFrame, cache: str, notes: Sequence[str], left_out: Sequence[str]
) -> Result:
    """A plot of every data set, and the three costs of the longest."""
    if "rows" not in table:
        shown = in_order(table, ["base", "method"], "dataset", "seconds")
        return Result(title, table, shown=shown, notes=notes, left_out=left_out)
    longest = table.loc[table["rows"].idxmax(), "dataset"]
    shown = in_order(table[table["dataset"] == longest], ["base", "method"], "cost", "seconds")
    return Result(
        title,
        table,
        shown=shown[list(COSTS)].rename_axis(columns=f"seconds for {longest}"),
        draw=lambda: draw_datasets(title, table, "seconds"),
        notes=[*notes, *pool_note(table, cache)],
        left_out=left_out,
    )
