"""The plots of `hecache.reproduce.leaks`. A flawed form is vermilion and round, its repair blue."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from hecache.reproduce._harness import plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_HEIGHT = 3.2


def _look(form: str) -> dict[str, Any]:
    is_safe = form in ("repaired", "without it", "hidden")
    colour, marker = (plot.BLUE, "s") if is_safe else (plot.RED, "o")
    return {"color": colour, "marker": marker, "markersize": 4, "label": form}


def _forms(axes: Axes, table: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    for form, rows in table.groupby("form", sort=False):
        axes.plot(rows[x], rows[y], **(_look(form) | style))
    axes.grid(True)


def _panels(title: str, table: pd.DataFrame, by: str) -> tuple[Figure, list[tuple[Axes, Any]]]:
    """A titled panel for each value of a column, with its rows."""
    parts = list(table.groupby(by, sort=False))
    page, panels = plot.figure(title, len(parts), height=_HEIGHT, sharey=True)
    for axes, (name, _) in zip(panels, parts, strict=True):
        axes.set_title(name)
    return page, [(axes, rows) for axes, (_, rows) in zip(panels, parts, strict=True)]


def learning(title: str, table: pd.DataFrame) -> Figure:
    page, panels = _panels(title, table.assign(share=100 * table.decoded / table.hidden), "cache")
    for axes, rows in panels:
        _forms(axes, rows, "known pairs", "share", markevery=10)
        axes.set(xlabel="Known pairs of a value and its ciphertext", ylim=(-4, 104))
    panels[0][0].set_ylabel("New values decoded (%)")
    return plot.legend(page)


def digits(title: str, table: pd.DataFrame) -> Figure:
    page, (work, bound) = plot.figure(title, 2, height=_HEIGHT)
    _forms(work, table, "digits", "multiplications")
    _forms(bound, table, "digits", "stored error bound")
    work.set(title="To whoever times the owner", ylabel="Multiplications", ylim=(0, None))
    bound.set(title="To the server", ylabel="Stored error bound")
    for axes in (work, bound):
        axes.set(xlabel="Digits of the value", xticks=table["digits"].unique())
    return plot.legend(page)


def terms(title: str, table: pd.DataFrame, limit: int) -> Figure:
    page, panels = _panels(title, table.assign(share=100 * table.wrong / table.sums), "scheme")
    for axes, rows in panels:
        _forms(axes, rows, "terms", "share")
        axes.axvline(limit, color=plot.GREY, linestyle=":", label=f"the limit, {limit} terms")
        axes.set(xlabel="Terms in the sum", ylim=(-4, 104))
    panels[0][0].set_ylabel("Wrong sums (%)")
    return plot.legend(page)


def groups(title: str, table: pd.DataFrame) -> Figure:
    page, (axes,) = plot.figure(title, height=_HEIGHT)
    _forms(axes, table, "true average", "rows in a group")
    axes.set(yscale="log", xlabel="True average", ylabel="Rows in a group or ciphertext")
    return plot.legend(page)


def ranges(title: str, table: pd.DataFrame) -> Figure:
    page, panels = _panels(title, table, "form")
    for axes, rows in panels:
        colour = _look(rows["form"].iloc[0])["color"]
        axes.vlines(rows["value"], rows["at least"], rows["at most"], color=colour, alpha=0.6)
        axes.plot([], [], color=plot.GREY, label="the range that the server can tell")
        axes.plot(rows["value"], rows["value"], ".", color=plot.BLACK, label="true value")
        axes.set(xscale="log", yscale="log", xlabel="True value", ylim=(1e-3, 1e8))
    panels[0][0].set_ylabel("What the server learns")
    return plot.legend(page)


def ranks(title: str, table: pd.DataFrame) -> Figure:
    page, panels = plot.figure(title, 2, height=_HEIGHT)
    for axes, (form, rows) in zip(panels, table.groupby("form", sort=False), strict=True):
        _forms(axes, rows, "age", "rank", linestyle="", markersize=3)
        axes.set(title=form, xlabel="True age (years)", ylabel="Rank of the stored row")
    return page


def guesses(title: str, table: pd.DataFrame) -> Figure:
    page, panels = _panels(title, table, "form")
    order = table["type"].value_counts().index
    for axes, rows in panels:
        types = rows.groupby("type")["right"]
        colour = _look(rows["form"].iloc[0])["color"]
        axes.bar(order, types.size()[order], fill=False, edgecolor=plot.GREY)
        axes.bar(order, types.sum()[order], color=colour)
        axes.set(xlabel="True blood type")
    panels[0][0].set_ylabel("Rows; filled if guessed right")
    return page
