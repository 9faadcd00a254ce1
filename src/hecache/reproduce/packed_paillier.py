"""Ge and Zdonik, "Answering aggregation queries in a secure system model".

The paper computes SUM and AVG on Paillier blocks that hold many values each.
"""

from __future__ import annotations

import math as _math
import typing as _typing

import numpy as _np
import pandas as _pd

from hecache.reproduce import _papers
from hecache.reproduce._harness import measure as _measure
from hecache.reproduce._harness import mode as _mode
from hecache.reproduce._harness import result as _result
from hecache.reproduce._leaks import layouts as _layouts
from hecache.reproduce._packed_paillier import ranges as _ranges
from hecache.reproduce._packed_paillier import salaries as _salaries

if _typing.TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["encryption", "figure_9", "figure_10", "figure_11", "range_query", "worked_examples"]

# Section 7.3.
_PAPER_ROWS = 50_000_000
_PERCENTS = (5, 15, 25, 35, 45, 55, 65)
_LONGEST_OWN_SEGMENT = 12
_ALGORITHM_3 = (_salaries.PUBLISHED, _salaries.VARIANT)
_LABELS = {"seconds": "Seconds (scaled)", "multiplications": "Multiplications a row"}
_NO_NUMBERS = "The paper's text gives no times for this figure, so only ours are drawn. It says: "

# Figure 3's values, and the weights that sections 3.3 and 3.4 give them.
_TOY = [[5, 8, 6, 1], [9, 2, 3, 11], [4, 5, 1, 10]]
_EXAMPLES = {
    "Figure 3": (_TOY, [[1] * 4] * 3),
    "Figure 3, the first slice weighted": (_TOY, [[2, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]),
    "Figure 3, weighted": (_TOY, [[2, 1, 1, 6], [0, 3, 2, 0], [1, 0, 5, 1]]),
    "Figure 3, with a predicate": (_TOY, [[1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 0, 0]]),
    "Values (1, 2^31), weights (2, 1)": ([[1, 2**31]], [[2, 1]]),
}


def worked_examples() -> _result.Result:
    """The paper's toy sums, and one that meets Theorem 2's condition and still comes out wrong."""
    key, paper, rows = _salaries.paillier_key(), _papers.paper("packed_paillier", "examples"), []
    for example, matrices in _EXAMPLES.items():
        values, weights = map(_np.array, matrices)
        exact = int((values * weights).sum())
        guarded = key.decrypt(
            (_pd.Series(values.flat).he.encrypt(key.public) * weights.ravel()).sum()
        )
        _measure.require(guarded == exact, f"{example} gave a wrong sum")
        sums = {
            "Plain integers": exact,
            "Paillier, the paper's slots": _layouts.algorithm_2(key, values, weights),
            "Paillier, with guard bits": int(guarded),
        }
        rows += [(example, method, total, "measured") for method, total in sums.items()]
    ours = _pd.DataFrame(rows, columns=["example", "method", "sum", "origin"])
    table = _pd.concat([ours, paper.assign(method="Stated")], ignore_index=True)
    return _result.Result(
        "Worked examples: each sum",
        table,
        shown=_result.wide(table, "example", "method", "sum").rename_axis(columns=None),
        notes=[f"The stated sums are from {paper.attrs['source']}."],
    )


def encryption() -> _result.Result:
    """The time to encrypt a value of the column, and its size. The paper does not measure these."""
    table = _pd.DataFrame(_salaries.loading())
    shown = table.set_index("method")[["online ns", "offline ns", "drained ns", "bytes"]]
    return _result.Result("Encrypting the column: ours, for one value", table, shown=shown)


def _query(method: str, stored: _salaries.Stored, percent: int) -> dict[str, _typing.Any]:
    return {"method": method, **_salaries.query(stored, percent, _mode.pick(quick=0, full=3))}


def _scaled(row: dict[str, _typing.Any]) -> dict[str, _typing.Any]:
    """The server's time at the paper's size. The key holder's does not grow in proportion."""
    seconds = row["seconds"] * _PAPER_ROWS / row["rows"]
    scaled = {"rows": _PAPER_ROWS, "sampled rows": row["rows"], "seconds": seconds}
    return row | scaled | {"key holder's seconds": _math.nan, "origin": "scaled"}


def _methods(*paillier: str) -> list[str]:
    return [_salaries.CLEAR, _salaries.DES, _salaries.AES, *paillier, _salaries.BGV]


def figure_9() -> _result.Result:
    """Experiment 1: AVG over a quarter of the rows, by the size of the table."""
    rows = []
    for method in _methods(_salaries.ALGORITHM_2, _salaries.OVERFLOW):
        most = _salaries.sample_rows(method)
        for size in _mode.pick(quick=(most // 4, most), full=(most // 16, most // 4, most)):
            rows.append(_query(method, _salaries.store(method, size), 25))
        rows.append(_scaled(rows[-1]))
    table, title = _pd.DataFrame(rows), "Figure 9: AVG at 25% selectivity, by the size of the table"

    def draw() -> Figure:
        from hecache.reproduce._harness import plot as _plot

        page, (axes,) = _plot.figure(title, height=4.4)
        label, xlabel = "The server's seconds (log scale)", "Rows (log scale)"
        _plot.lines(axes, table, "rows", "seconds", label=label, xlabel=xlabel, logx=True)
        # The methods run at different sizes, so a tick for each would crowd the axis.
        axes.set_xscale("log")
        return _plot.legend(page, 4)

    largest = table[table["origin"] == "measured"].groupby("method", sort=False).last()
    shown = {
        "Most rows measured": largest["rows"],
        "Server, ms": largest["seconds"] * 1000,
        "Key holder, ms": largest["key holder's seconds"] * 1000,
        f"Server at {_PAPER_ROWS:,} rows, s (scaled)": (
            table[table["origin"] == "scaled"].set_index("method")["seconds"]
        ),
    }
    says = (
        "Paillier is slightly faster than DES, both cost much more than no encryption, and the key "
        "holder's share is negligible (section 7.2)."
    )
    return _result.Result(
        title, table, draw=draw, shown=_pd.DataFrame(shown), notes=[_NO_NUMBERS + says]
    )


def range_query() -> _result.Result:
    """Experiment 1's query on the encrypted column, and section 6.2's, through the order index."""
    table = _pd.DataFrame(_ranges.rows())
    cases = ["query", "method"]
    seconds = table.pivot_table("seconds", cases, "filter", sort=False)
    shown = (1000 * seconds).add_suffix(", ms").rename_axis(columns=None)
    shown["order index / clear index"] = seconds[_ranges.INDEXED] / seconds[_ranges.AGE]
    spreads = table.groupby(cases)
    shown["runs"], shown["widest interval, ±%"] = (
        spreads["runs"].max(),
        spreads["interval"].max() * 100,
    )
    return _result.Result(
        f"AVG(salary) over a range of {table['rows'].max():,} rows in SQLite, with decryption",
        table,
        shown=shown,
        notes=[
            "The paper gives no times. It says that the two indexes take about the same "
            "(sections 3.4 and 7.2), which would be a ratio of 1.",
            "The three ways take turns. Each time is a mean, with a 95% confidence interval.",
        ],
    )


def figure_10() -> _result.Result:
    """Experiments 2 and 3: AVG by selectivity, scaled to the paper's 50 million rows.

    `multiplications` are Paillier's, counted on the sample, for each row of the table.
    """
    columns = {
        method: _salaries.store(method, _salaries.sample_rows(method))
        for method in _methods(_salaries.ALGORITHM_2, *_ALGORITHM_3)
    }
    # The methods take turns, so that a slow spell of the machine does not fall on one alone.
    rows = [
        _scaled(_query(method, stored, percent))
        for percent in _mode.pick(quick=_PERCENTS[::3], full=_PERCENTS)
        for method, stored in columns.items()
    ]
    published = columns[_salaries.PUBLISHED]
    preparation = published.preparation * _PAPER_ROWS / len(published.values)
    table = _pd.DataFrame(rows).drop(columns="key holder's seconds")
    title = f"Figure 10: AVG by selectivity, scaled to {_PAPER_ROWS:,} rows"

    def draw() -> Figure:
        from hecache.reproduce._harness import plot as _plot

        page, (left, right) = _plot.figure(title, 2, height=4.2)
        for axes, log in ((left, True), (right, False)):
            label, xlabel = "The server's seconds", "Rows selected, %"
            _plot.lines(axes, table, "percent", "seconds", label=label, xlabel=xlabel, log=log)
            axes.set_title("Log scale" if log else "Linear scale")
        right.set_ylim(bottom=0)
        return _plot.legend(page, 4)

    shown = _pd.concat(
        {
            label: table.pivot_table(values, ["method", "sampled rows"], "percent", sort=False)
            for values, label in _LABELS.items()
        }
    )
    says = (
        "DES and Algorithm 2 both grow in proportion to the selectivity; Algorithm 3 is no better "
        "up to 25%, wins from 35%, and then levels off (sections 7.3 and 7.4)."
    )
    return _result.Result(
        title,
        table,
        draw=draw,
        shown=shown.rename(columns="{}%".format).rename_axis(columns=None),
        notes=[
            _NO_NUMBERS + says,
            "As published, Algorithm 3 stores products and inverses that triple the column's size. "
            f"Making them takes {preparation:,.0f} seconds (scaled), once, which is not in its "
            "times above. Our variant stores nothing.",
        ],
    )


def _bound(slots: int, segment: int) -> float:
    """Section 4.2's bound on the multiplications for each row: equation 5, over k·s, plus 1/s."""
    tails = [
        sum(_math.comb(segment, distance) for distance in range(least, segment + 1)) / 2**segment
        for least in range(1, segment + 1)
    ]
    expected: float = sum(tail ** (segment + i) for i in range(slots) for tail in tails)
    return expected / (slots * segment) + 1 / segment


def _segment(method: str, s: int, segment: int) -> dict[str, _typing.Any]:
    size, repeats = _mode.pick(quick=(3840, 0), full=(38_400, 1))
    stored = _salaries.store(method, size, segment=segment, s=s)
    slots = _salaries.paillier_key(s)._key.slots
    row = {"method": method, **_scaled(_salaries.query(stored, 50, repeats))}
    bound = _bound(slots, segment) if method == _salaries.PUBLISHED else _math.nan
    return {"slots": slots, "segment": segment, "bound": bound, **row}


def figure_11() -> _result.Result:
    """Experiment 4: Algorithm 3 by the size of a segment, at 50% selectivity.

    `multiplications` are counted, for each row of the table, and `bound` is the paper's formula.
    """
    exponents, segments = _mode.pick(
        quick=((1,), (1, 5, 16)), full=((1, 2), (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16))
    )
    table = _pd.DataFrame(
        _segment(method, s, segment)
        for s in exponents
        for segment in segments
        for method in _ALGORITHM_3
        if method == _salaries.PUBLISHED or segment <= _LONGEST_OWN_SEGMENT
    ).drop(columns="key holder's seconds")
    paper = _papers.paper("packed_paillier", "analysis")
    title = "Figure 11: Algorithm 3 by the size of a segment, at 50% selectivity"

    def draw() -> Figure:
        from hecache.reproduce._harness import plot as _plot

        page, panels = _plot.figure(title, 2, len(exponents), height=1 + 2.8 * len(exponents))
        options: dict[str, _typing.Any] = {"xlabel": "Blocks in a segment", "log": False}
        for (slots, times), left, right in zip(
            table.groupby("slots"), panels[::2], panels[1::2], strict=True
        ):
            bounds = times.assign(multiplications=times["bound"], origin="paper")
            counts = _pd.concat([times.assign(origin="measured"), bounds.query("segment > 1")])
            _plot.lines(left, times, "segment", "seconds", label="The server's seconds", **options)
            _plot.lines(
                right,
                counts,
                "segment",
                "multiplications",
                label="Multiplications a row",
                **options,
            )
            left.set(
                title=f"{slots} slots: time, scaled to {_PAPER_ROWS:,} rows",
                xticks=segments,
                ylim=(0, times["seconds"].max() * 1.05),
            )
            right.set(
                title=f"{slots} slots: counts, and the paper's bound",
                xticks=segments,
                ylim=(0, 0.6),
            )
        return _plot.legend(page, 3)

    labels = _LABELS | {"bound": "The paper's bound"}
    shown = table.rename(columns=labels)
    shown = shown.melt(["slots", "method", "segment"], list(labels.values()), "").dropna()
    shown = shown.sort_values("slots", kind="stable")
    stated = paper.iloc[0]
    best = min(range(1, 17), key=lambda segment: _bound(stated["slots"], segment))
    return _result.Result(
        title,
        table,
        draw=draw,
        shown=shown.pivot_table("value", ["slots", "", "method"], "segment", sort=False),
        notes=[
            _NO_NUMBERS + "the time changes little from 5 to 16 blocks a segment (section 7.5).",
            f"For {stated['slots']} slots, the paper's least bound is {stated['multiplications']}, "
            f"at {stated['segment']} blocks ({paper.attrs['source']}). Its formula, evaluated "
            f"here, gives {_bound(stated['slots'], best):.4f} at {best}. The bounds "
            "above are that formula at our numbers of slots.",
        ],
        left_out=[f"our variant past {_LONGEST_OWN_SEGMENT} blocks, which is its longest segment."],
    )
