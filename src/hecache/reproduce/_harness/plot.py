"""One style for every plot. A colour is a method; a fill or a line's style is an origin.

Call these inside a Result's `draw`, which applies the style. They take tidy tables with `origin`.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from hecache.reproduce._harness.cells import ORIGINS, cell
from hecache.reproduce._harness.extra import importing

with importing("matplotlib"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from PIL import Image

# Okabe and Ito's colour-blind-safe palette, with indigo and wine from Paul Tol's.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, INDIGO, WINE, GREY, BLACK = (
    "#56B4E9",
    "#CC79A7",
    "#332288",
    "#882255",
    "#888888",
    "#222222",
)
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, INDIGO, WINE, GREY, BLACK)

# A label takes the colour of the longest name that it starts with, in any case. Methods that share
# a colour are in different plots, or are variants that an axis names.
_NAMES = {
    BLUE: ("hecache", "packed", "bgv"),
    SKY: ("zeropool", "bgv + zeropool", "algorithm 2, overflow groups"),
    GREY: ("fresh", "no encryption", "the paper"),
    ORANGE: ("rache", "paillier", "openfhe"),
    GREEN: ("silca", "fstreche", "smuche", "fahe1", "triple des", "tenseal"),
    PINK: ("astreche", "fahe2", "algorithm 3, our variant", "heu"),
    RED: ("paillier + zeropool", "aes", "phe"),
    INDIGO: ("algorithm 3, as published",),
    BLACK: ("streche",),
}
_COLOURS = {name: colour for colour, names in _NAMES.items() for name in names}
# A repaired cache is a darker relative of its published form.
_REPAIRED = {ORANGE: RED, GREEN: INDIGO, PINK: WINE}
_MARKERS = "os^Dv<>PXh"
_LEGEND = {"paper": "the paper's", "measured": "measured here", "scaled": "scaled from a sample"}
_LINES: dict[str, Any] = {"paper": ":", "measured": "-", "scaled": "--"}
_STYLE: Any = {
    "figure.dpi": 100,
    "font.size": 9.5,
    "figure.titlesize": 11.5,
    "figure.titleweight": "bold",
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})".replace("#", ""),
    "grid.color": "#E3E3E3",
    "legend.frameon": False,
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def _fixed(label: str) -> str | None:
    name = max(filter(label.lower().startswith, _COLOURS), key=len, default=None)
    if name is None:
        return None
    return _REPAIRED[_COLOURS[name]] if label.endswith(", repaired") else _COLOURS[name]


def colours(labels: Sequence[object]) -> dict[object, str]:
    """Each method's fixed colour, whatever stands beside it. Other labels take a free colour."""
    chosen = {label: colour for label in labels if (colour := _fixed(str(label)))}
    free = [colour for colour in PALETTE if colour not in chosen.values()]
    others = [label for label in labels if label not in chosen]
    if len(others) > len(free):
        raise ValueError(f"a plot tells at most {len(PALETTE)} series apart; split it into panels")
    return chosen | dict(zip(others, free, strict=False))


def figure(
    title: str, columns: int = 1, rows: int = 1, *, height: float = 3.6, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A titled figure and its panels, row by row. `options` go to `subplots`."""
    page = Figure(figsize=(9, height), layout="constrained")
    FigureCanvasAgg(page)
    page.suptitle(title)
    return page, list(page.subplots(rows, columns, squeeze=False, **options).flat)


def _fill(colour: str, origin: str) -> dict[str, Any]:
    if origin == "paper":
        return {"facecolor": "white", "edgecolor": colour, "linewidth": 1.4}
    hatch = "////" if origin == "scaled" else None
    return {"facecolor": colour, "edgecolor": "white", "linewidth": 0, "hatch": hatch}


def bars(
    axes: Axes,
    table: pd.DataFrame,
    x: str,
    y: str,
    by: str = "method",
    *,
    label: str,
    log: bool = True,
    horizontal: bool = False,
    numbers: bool = False,
) -> None:
    """A group of bars for each `x`, coloured `by`. The paper's is hollow and stands before ours.

    A scaled bar is hatched. `label` names `y` with its unit, and `numbers` prints each value.
    """
    table = table.dropna(subset=y)
    groups, series = list(table[x].unique()), list(table[by].unique())
    colour = colours(series)
    width = 0.82 / max(table[x].value_counts(), default=1)
    for place, group in enumerate(groups):
        rows = table[table[x] == group].to_dict("records")
        rows.sort(key=lambda row: (series.index(row[by]), row["origin"] != "paper"))
        for slot, row in enumerate(rows):
            position = place + (slot - (len(rows) - 1) / 2) * width
            draw = axes.barh if horizontal else axes.bar
            bar = draw(position, row[y], width * 0.9, **_fill(colour[row[by]], row["origin"]))
            if numbers:
                axes.bar_label(bar, [cell(row[y])], padding=2, fontsize=8)
    along, across = (axes.xaxis, axes.yaxis) if horizontal else (axes.yaxis, axes.xaxis)
    across.set_ticks(range(len(groups)), [cell(group) for group in groups])
    along.set_label_text(label)
    along.grid(True)
    if log and len(table):
        axes.set(**{"xscale" if horizontal else "yscale": "log"})
        # Room under the shortest bar, and over the longest for its number.
        limits = 10 ** np.floor(np.log10(table[y][table[y] > 0].min() / 1.5)), table[y].max() * 4
        shared = axes.get_shared_x_axes() if horizontal else axes.get_shared_y_axes()
        if len(shared.get_siblings(axes)) == 1:
            axes.set(**{"xlim" if horizontal else "ylim": limits})
    if horizontal:
        axes.yaxis.set_inverted(True)
    if by != x:
        for name in series:
            _key(axes, Patch(facecolor=colour[name], label=str(name)))
    for origin in _origins(table):
        _key(axes, Patch(**_fill("#555555", origin), label=_LEGEND[origin]))


def ratios(
    axes: Axes, table: pd.DataFrame, x: str, by: str, *, groups: list[Any], label: str
) -> None:
    """Numbered bars of the column `ratio` on a linear axis, with a line at 1.

    Each `by` keeps its place in every group. The paper's is hollow, and ours has its `interval`.
    """
    series = list(table[by].unique())
    colour, width = colours(series), 0.84 / max(len(series), 3)
    for slot, name in enumerate(series):
        rows = table[table[by] == name]
        places = rows[x].map(groups.index) + (slot - (len(series) - 1) / 2) * width
        look = _fill(colour[name], "paper" if (rows["origin"] == "paper").all() else "measured")
        # A quick run's interval can be wider than its bar, and would flatten all the others.
        spread = rows["ratio"] * rows["interval"].fillna(0).clip(upper=1)
        drawn = axes.bar(places, rows["ratio"], width * 0.9, yerr=spread, ecolor=BLACK, **look)
        numbers = [f"{v:.{2 if v < 0.995 else 1 if v < 9.95 else 0}f}" for v in rows["ratio"]]
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.bar_label(drawn, numbers, padding=3, fontsize=9, bbox=backing)
        _key(axes, Patch(label=str(name), **look))
    axes.axhline(1, color=BLACK, linewidth=0.8, linestyle="--", zorder=0.9)
    axes.set_xticks(range(len(groups)), [cell(group) for group in groups])
    axes.set(ylabel=label, xlim=(-0.6, len(groups) - 0.4))
    axes.margins(y=0.14)


def lines(
    axes: Axes,
    table: pd.DataFrame,
    x: str,
    y: str,
    by: str = "method",
    *,
    label: str,
    xlabel: str,
    log: bool = True,
    logx: bool = False,
) -> None:
    """A line for each `by`. The paper's is dotted with hollow marks, and a scaled one is dashed."""
    table = table.dropna(subset=y)
    series = list(table[by].unique())
    colour = colours(series)
    for name in series:
        look: dict[str, Any] = {"color": colour[name], "markersize": 5}
        look["marker"] = _MARKERS[PALETTE.index(colour[name])]
        rows = table[table[by] == name].sort_values(x)
        theirs, ours = rows[rows["origin"] == "paper"], rows[rows["origin"] != "paper"]
        axes.plot(theirs[x], theirs[y], ":", markerfacecolor="white", **look)
        axes.plot(ours[x], ours[y], linestyle="", **look)
        # A stretch of line is dashed if either of its ends is scaled.
        for end in range(1, len(ours)):
            pair = ours.iloc[end - 1 : end + 1]
            origin = "scaled" if (pair["origin"] == "scaled").any() else "measured"
            axes.plot(pair[x], pair[y], _LINES[origin], color=colour[name])
        _key(axes, Line2D([], [], label=str(name), **look))
    axes.set(xlabel=xlabel, ylabel=label)
    axes.grid(True)
    if log and len(table):
        axes.set_yscale("log")
    if logx and len(table):
        axes.set_xscale("log")
    if len(ticks := sorted(table[x].unique())) <= 8:
        axes.set_xticks(ticks, [f"{tick:,.10g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    for origin in _origins(table):
        _key(axes, Line2D([], [], linestyle=_LINES[origin], color="#555555", label=_LEGEND[origin]))


def _origins(table: pd.DataFrame) -> list[str]:
    return [origin for origin in ORIGINS if (table["origin"] == origin).any()]


def _key(axes: Axes, handle: Patch | Line2D) -> None:
    vars(axes).setdefault("_hecache_keys", []).append(handle)


def legend(page: Figure, columns: int = 6) -> Figure:
    """Put one legend for all panels under the figure, and return the figure."""
    handles = {
        str(handle.get_label()): handle
        for axes in page.axes
        for handle in [*vars(axes).get("_hecache_keys", []), *axes.get_legend_handles_labels()[0]]
    }
    origins = [label for label in _LEGEND.values() if label in handles]
    labels = [label for label in handles if label not in origins]
    if origins != [_LEGEND["measured"]]:
        labels += origins
    if labels:
        page.legend(
            [handles[name] for name in labels], labels, loc="outside lower center", ncols=columns
        )
    return page


def save(page: Figure, file: Path | IO[bytes], dpi: int = 100) -> None:
    """Write a PNG with a palette, which takes a third of the bytes."""
    page.set_dpi(dpi)
    with styled():
        (canvas := FigureCanvasAgg(page)).draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)
