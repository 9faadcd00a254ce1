"""Gladston et al., "An Accelerator to Additive Homomorphism to Handle Encrypted Data".

The paper times FAHE1 and FAHE2 against Paillier, alone and inside a database.
"""

from __future__ import annotations

import typing as _typing

import pandas as _pd

from hecache.reproduce import _papers
from hecache.reproduce._fahe import operations as _fahe_operations
from hecache.reproduce._fahe import sql as _fahe_sql
from hecache.reproduce._harness import result as _result
from hecache.reproduce._harness.mode import mode as _mode

if _typing.TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["figure_16", "figure_17", "figure_18", "figure_19", "figures_20_and_21", "table_1"]

_CYCLES, _MICROSECONDS, _RATIO = "cycles", "µs", "times as fast as Paillier"


def _operations(*names: str) -> _pd.DataFrame:
    """The paper's rows and ours. Each has its speed beside the Paillier of its own side."""
    paper = _papers.paper("fahe", "table_1")
    sides = []
    for name in names:
        theirs = paper[paper["operation"] == name]
        ours = _pd.DataFrame(_fahe_operations.rows(name, _mode())).assign(operation=name)
        for side, cost in ((theirs, _CYCLES), (ours, _MICROSECONDS)):
            paillier = side.loc[side["method"] == "Paillier", cost].item()
            sides.append(side.assign(**{_RATIO: paillier / side[cost]}))
    return _pd.concat(sides, ignore_index=True).astype({_CYCLES: "Int64"})


def table_1() -> _result.Result:
    """The cost of each operation: the paper's in cycles, and ours in microseconds."""
    names = list(_fahe_operations.OPERATIONS)
    table = _operations(*names)
    theirs, ours = table[table["origin"] == "paper"], table[table["origin"] != "paper"]
    blocks = {
        "The paper's, in cycles": (theirs, _CYCLES),
        "Ours, in µs": (ours, _MICROSECONDS),
        f"The paper's, {_RATIO}": (theirs[theirs["method"] != "Paillier"], _RATIO),
        f"Ours, {_RATIO}": (ours[ours["method"] != "Paillier"], _RATIO),
    }
    shown = {
        label: rows.pivot(index="method", columns="operation", values=values)
        .reindex(index=[m for m in _fahe_operations.METHODS if m in set(rows["method"])])
        .reindex(columns=names)
        .astype(object)
        for label, (rows, values) in blocks.items()
    }
    return _result.Result(
        "Table 1: one key, or one value",
        table,
        shown=_pd.concat(shown).rename_axis(index=[None, None], columns=None),
        notes=[
            f"The paper's cycles are from {_papers.paper('fahe', 'table_1').attrs['source']}, and "
            "its ratios are worked out from them. A pool changes only encryption."
        ],
    )


def _figure(number: int, operation: str) -> _result.Result:
    table, title = _operations(operation), f"Figure {number}: {operation.lower()}"
    theirs, ours = table[table["origin"] == "paper"], table[table["origin"] != "paper"]

    def draw() -> Figure:
        from hecache.reproduce._harness import plot as _plot

        height = 1.3 + 0.27 * len(ours)
        page, (left, right) = _plot.figure(title, 2, height=height, width_ratios=(4, 5))
        unit = "a key" if operation == "Key generation" else "a value"
        for axes, rows, y, scale in (
            (left, theirs.assign(millions=theirs[_CYCLES] / 1e6), "millions", "Million cycles"),
            (right, ours, _MICROSECONDS, "Microseconds"),
        ):
            label = f"{scale} {unit} (log scale)"
            _plot.bars(axes, rows, "method", y, label=label, horizontal=True, numbers=True)
            axes.set_xlim(right=rows[y].max() * 100)
        left.set_title("The paper's")
        right.set_title("Ours, measured")
        return page

    if operation != "Encryption":
        return _result.Result(title, table, draw=draw, shown=_pd.DataFrame())
    costs = ours.set_index("method")[[_MICROSECONDS, "offline µs", "drained µs", "bytes"]]
    return _result.Result(
        title,
        table,
        draw=draw,
        shown=costs.rename(columns={_MICROSECONDS: "online µs"}).rename_axis("Ours, for one value"),
    )


def figure_16() -> _result.Result:
    """Key generation."""
    return _figure(16, "Key generation")


def figure_17() -> _result.Result:
    """Encryption, with each pool's offline time and its time once it is drained."""
    return _figure(17, "Encryption")


def figure_18() -> _result.Result:
    """Decryption."""
    return _figure(18, "Decryption")


def figure_19() -> _result.Result:
    """Addition."""
    return _figure(19, "Addition")


def figures_20_and_21() -> _result.Result:
    """INSERT, UPDATE and SUM through `he.sql`: on a MySQL server if there is one, else SQLite."""
    paper = _papers.paper("fahe", "figures_20_and_21")
    theirs = paper.assign(ms=paper["seconds"] * 1000)[["statement", "method", "ms", "origin"]]
    with _fahe_sql.database() as (url, engine, left_out):
        ours = _pd.DataFrame(_fahe_sql.rows(url))
    table = _pd.concat([ours, theirs], ignore_index=True)
    title = f"Figures 20 and 21: milliseconds a statement, ours on {engine}"

    def draw() -> Figure:
        from hecache.reproduce._harness import plot as _plot

        page, (axes,) = _plot.figure(title, height=4.2)
        _plot.bars(axes, table, "statement", "ms", label="Milliseconds (log scale)")
        return _plot.legend(page, 5)

    ranges = [
        f"For {row.statement} with {row.method} it gives {row.seconds * 1000:g} to "
        f"{row.up_to * 1000:g} ms, and the lower end is shown."
        for row in paper.dropna(subset="up_to").itertuples()
    ]
    source = (
        f"The paper's times are CryptDB's, and approximate ({paper.attrs['source']}). Of FAHE2 its "
        "text says only that it takes the same time as FAHE1, and it gives no time for SUM."
    )
    sides = {
        label: _result.wide(rows, "method", "statement", "ms")
        for label, rows in (("Ours", ours), ("The paper's", theirs))
    }
    return _result.Result(
        title,
        table,
        draw=draw,
        shown=_pd.concat(sides).rename_axis(index=[None, None], columns=None),
        notes=[" ".join([source, *ranges])],
        left_out=left_out,
    )
