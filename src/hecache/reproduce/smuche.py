"""The tables of Zhao's "Smuche: Scalar-Multiplicative Caching in Homomorphic Encryption"."""

import numpy as _np
import pandas as _pd

from hecache.reproduce import _papers
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import report as _cache_report
from hecache.reproduce._harness import mode as _mode
from hecache.reproduce._harness import result as _result

__all__ = ["table_1", "table_2", "table_3"]

_BASE = "its own Java CKKS"
_MESSAGES = 40
# A cache sees magnitudes of up to 2^31.
_MOST_BITS = 31


def _random(count: int, bits: int) -> _pd.Series:
    return _pd.Series(_np.random.default_rng(0).integers(1, 2**bits, count))


def _in_milliseconds(ours: _pd.DataFrame) -> _pd.DataFrame:
    return ours.assign(seconds=ours["seconds"] * 1e3).rename(columns={"seconds": "milliseconds"})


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
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache"], columns)
    ours = _in_milliseconds(ours).rename(columns={"dataset": "pivots"})
    table = _cache_report.beside(theirs, _BASE, ours)
    claim = _cache_report.speedups(
        table, "Rache", _cache_experiment.FRESH, "milliseconds", "pivots"
    )
    table["ratio"] = table["ratio"].fillna(1 / claim["ratio"])
    note = (
        "The paper times fresh encryption once. Of our 64 pivots, 32 are below 1, since a cache "
        "takes values of up to 2^31."
    )
    return _cache_report.answer(
        "Smuche, Table 1: Rache on 40 numbers, by pivots",
        table,
        {"Rache's time over Fresh's": claim.assign(ratio=table["ratio"])},
        [note],
        left_out,
        values="milliseconds",
        x="pivots",
        label="times as long",
    )


def table_2() -> _result.Result:
    """Table 2: Smuche's time for random integers, by their number."""
    theirs = _papers.paper("smuche", "table_2")
    columns = [
        _cache_experiment.Column(count, _random(count, _MOST_BITS), _MOST_BITS, batch=count)
        for count in _mode.pick(quick=[40, 120], full=theirs["messages"].tolist())
    ]
    ours, left_out = _cache_experiment.compare("CKKS", ["Smuche"], columns, together=True)
    ours = _in_milliseconds(ours).rename(columns={"dataset": "messages"})
    ours["milliseconds_each"] = ours["milliseconds"] / ours["messages"]
    table = _cache_report.beside(theirs, _BASE, ours)
    # The paper rounds its time for a message to one digit, so this takes the ratio of the totals.
    own = table[table["method"].str.startswith("Smuche") & (table["cost"] == "online")]
    own = own.assign(each=own["milliseconds"] / own["messages"])
    first = own.groupby(["base", "method"])[["each", "interval"]].transform("first")
    spread = _np.hypot(own["interval"], first["interval"]).where(own["messages"] > _MESSAGES)
    claim = own.assign(ratio=_cache_report.ratio(own, own["each"] / first["each"]), interval=spread)
    return _cache_report.answer(
        "Smuche, Table 2: time by the number of messages",
        table,
        {f"Time for a message, over that among {_MESSAGES}": claim},
        ["A turn of a full run encrypts all the messages at once, so the growth is not assumed."],
        left_out,
        values="milliseconds",
        x="messages",
        label="times as long",
    )


def table_3() -> _result.Result:
    """Table 3: CKKS, Rache and Smuche on the three real data sets."""
    theirs = _papers.paper("smuche", "table_3")
    columns, absent = _cache_experiment.load_columns(theirs["dataset"].unique().tolist())
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache", "Smuche"], columns)
    table = _cache_report.beside(theirs, _BASE, _in_milliseconds(ours))
    claims = _cache_report.over(table, "Smuche", [_cache_experiment.FRESH, "Rache"], "milliseconds")
    over_fresh = claims["Smuche over Fresh"]
    table["speedup"] = table["speedup"].fillna(over_fresh["ratio"])
    figures = ", ".join(f"{r:.2f}" for r in over_fresh["ratio"][over_fresh["origin"] == "paper"])
    note = (
        "The paper's speed-ups are worked out from its times. Those that it prints are over Rache "
        f"for Covid19 and hg38, and over CKKS for Bitcoin; over CKKS throughout they are {figures}."
    )
    title = "Smuche, Table 3: Smuche's speed-up on the real data sets"
    return _cache_report.answer(
        title, table, claims, [note], absent + left_out, values="milliseconds"
    )
