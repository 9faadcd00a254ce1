"""The tables of Zhao's "Smuche: Scalar-Multiplicative Caching in Homomorphic Encryption"."""

from __future__ import annotations

import typing as _typing

import numpy as _np
import pandas as _pd

from hecache.reproduce import _papers
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import report as _cache_report
from hecache.reproduce._harness import mode as _mode
from hecache.reproduce._harness import result as _result

if _typing.TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["table_1", "table_2", "table_3"]

_BASE = "its own Java CKKS"
_MESSAGES = 40
# A cache sees magnitudes of up to 2^31.
_MOST_BITS = 31


def _is_full() -> bool:
    return _mode.mode() == "full"


def _random(count: int, bits: int) -> _pd.Series:
    return _pd.Series(_np.random.default_rng(0).integers(1, 2**bits, count))


def _in_milliseconds(ours: _pd.DataFrame) -> _pd.DataFrame:
    return ours.assign(seconds=ours["seconds"] * 1e3).rename(columns={"seconds": "milliseconds"})


def _draw(title: str, table: _pd.DataFrame, x: str) -> Figure:
    from hecache.reproduce._harness import plot as _plot

    online = table[table["cost"] == "online"]
    bases = list(online["base"].unique())
    page, axes = _plot.figure(title, len(bases), height=4, sharey=True)
    for panel, base in zip(axes, bases, strict=True):
        rows = online[online["base"] == base]
        label = "online milliseconds" if panel is axes[0] else ""
        _plot.lines(panel, rows, x, "milliseconds", label=label, xlabel=x, logx=True)
        panel.set_title(f"The paper, on {base}" if base == _BASE else f"{base}'s base")
    return _plot.legend(page, columns=4)


def _scaling(
    title: str, table: _pd.DataFrame, x: str, ratio: str, note: str, left_out: list[str]
) -> _result.Result:
    """The online `ratio` of the paper's cache, and then all the times, by `x`."""
    cache = table["method"].iloc[0].partition(",")[0]
    own = table[table["method"].str.startswith(cache) & (table["cost"] == "online")]
    shown = {
        ratio.replace("_", " "): _cache_report.by_cost(own, x, ratio),
        "milliseconds": _cache_report.by_cost(table, x, "milliseconds"),
    }
    return _result.Result(
        title,
        table,
        shown=_pd.concat(shown).fillna(""),
        draw=lambda: _draw(title, table, x),
        notes=[note],
        left_out=left_out,
    )


def table_1() -> _result.Result:
    """Table 1: Rache's time for 40 random numbers, by its number of pivots."""
    theirs = _papers.paper("smuche", "table_1")
    columns = []
    for pivots in _mode.pick(quick=[4, 64], full=theirs["pivots"].unique().tolist()):
        whole = min(pivots, _MOST_BITS + 1)
        values = _random(_MESSAGES, min(whole, _MOST_BITS))
        # Only floats go through the pivots below 1.
        values = values if whole == pivots else values.astype(float)
        columns.append(_cache_experiment.Column(pivots, values, whole, 0, pivots - whole))
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache"], columns, whole=_is_full())
    ours = _cache_report.with_speedups(ours, "Rache", _cache_experiment.FRESH)
    ours = _in_milliseconds(ours.assign(ratio=1 / ours.pop("speedup")))
    table = _cache_report.beside(theirs, _BASE, ours.rename(columns={"dataset": "pivots"}))
    note = (
        "The ratio is Rache's time over that of fresh encryption, which the paper times once. "
        "Of our 64 pivots, 32 are below 1, since a cache takes values of up to 2^31."
    )
    title = "Smuche, Table 1: Rache on 40 numbers, by pivots"
    return _scaling(title, table, "pivots", "ratio", note, left_out)


def table_2() -> _result.Result:
    """Table 2: Smuche's time for random integers, by their number."""
    theirs = _papers.paper("smuche", "table_2")
    columns = [
        _cache_experiment.Column(count, _random(count, _MOST_BITS), _MOST_BITS)
        for count in _mode.pick(quick=[40, 120], full=theirs["messages"].tolist())
    ]
    ours, left_out = _cache_experiment.compare("CKKS", ["Smuche"], columns, whole=_is_full())
    ours = _in_milliseconds(ours).rename(columns={"dataset": "messages"})
    ours["milliseconds_each"] = ours["milliseconds"] / ours["messages"]
    table = _cache_report.beside(theirs, _BASE, ours)
    note = "A full run encrypts every message on hecache's base, so the growth is not assumed."
    title = "Smuche, Table 2: time by the number of messages"
    return _scaling(title, table, "messages", "milliseconds_each", note, left_out)


def table_3() -> _result.Result:
    """Table 3: CKKS, Rache and Smuche on the three real data sets."""
    theirs = _papers.paper("smuche", "table_3")
    columns, absent = _cache_experiment.load_columns(theirs["dataset"].unique().tolist())
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache", "Smuche"], columns)
    ours = _cache_report.with_speedups(ours, "Smuche", _cache_experiment.FRESH)
    table = _cache_report.beside(theirs, _BASE, _in_milliseconds(ours))
    times = theirs.pivot(index="method", columns="dataset", values="milliseconds")
    over_fresh = times.loc[_cache_experiment.FRESH] / times.loc["Smuche, as published"]
    figures = ", ".join(f"{over_fresh[name]:.2f}" for name in theirs["dataset"].unique())
    note = (
        "Our speed-ups are over fresh encryption. The paper's are over Rache for Covid19 and hg38, "
        f"and over CKKS for Bitcoin; over CKKS throughout, its times give {figures}."
    )
    title = "Smuche, Table 3: time to encrypt the real data sets"
    return _cache_report.dataset_table(
        title, table, "Smuche", "milliseconds", [note], absent + left_out
    )
