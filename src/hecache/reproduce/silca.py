"""The tables and figures of Zhao's "Silca: Singular Caching of Homomorphic Encryption"."""

import pandas as _pd

from hecache.reproduce import _papers
from hecache.reproduce import datasets as _datasets
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import fill as _cache_fill
from hecache.reproduce._caches import mysql as _cache_mysql
from hecache.reproduce._caches import report as _cache_report
from hecache.reproduce._caches import tables as _cache_tables
from hecache.reproduce._harness import result as _result

__all__ = [
    "figure_1",
    "figure_2",
    "figure_3",
    "figure_4",
    "in_mysql",
    "table_1",
    "table_2",
    "table_3",
]

_ENDS_ONLY = "The paper's text states times for Covid19 and L_ExtendedPrice only"


def table_1() -> _result.Result:
    """Table I: the seven data sets."""
    return _cache_tables.statistics("Silca, Table I: the data sets")


def table_2() -> _result.Result:
    """Table II: the cost of each CKKS operation."""
    theirs = _papers.paper("silca", "table_2")
    return _cache_tables.operations("Silca, Table II: CKKS operations", "CKKS", theirs)


def table_3() -> _result.Result:
    """Table III: the cost of each BGV operation."""
    theirs = _papers.paper("silca", "table_3")
    return _cache_tables.operations("Silca, Table III: BGV operations", "BGV", theirs)


def _filling(title: str, values: str) -> _result.Result:
    note = (
        "The paper's points are those that its text states. It does not say how many ciphertexts "
        "it caches, so the counts are from the Streche paper, which reports the same memory."
    )
    theirs = _papers.paper("silca", "figures_1_and_2")
    return _cache_fill.filling(title, {"CKKS": "Silca", "BGV": "SilcaZ"}, theirs, [values], note)


def figure_1() -> _result.Result:
    """Figure 1: the time to fill the cache, by threads."""
    return _filling("Silca, Figure 1: time to fill the cache", "seconds")


def figure_2() -> _result.Result:
    """Figure 2: the memory of the cache, by threads."""
    return _filling("Silca, Figure 2: memory of the cache", "gigabytes")


def figure_3() -> _result.Result:
    """Figure 3: encrypting the seven data sets under CKKS."""
    columns, absent = _cache_experiment.load_columns()
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache+", "Silca"], columns)
    table = _cache_report.beside(_papers.paper("silca", "figure_3"), "HElib", ours)
    title = "Silca, Figure 3: Silca's speed-up on seven data sets, under CKKS"
    claims = _cache_report.over(table, "Silca", [_cache_experiment.FRESH, "Rache+"])
    return _cache_report.answer(title, table, claims, [f"{_ENDS_ONLY}."], absent + left_out)


def figure_4() -> _result.Result:
    """Figure 4: encrypting the seven data sets, truncated to integers, under BGV."""
    columns, absent = _cache_experiment.load_columns(truncated=True)
    ours, left_out = _cache_experiment.compare("BGV", ["Rache", "SilcaZ"], columns)
    table = _cache_report.beside(_papers.paper("silca", "figure_4"), "HElib", ours)
    title = "Silca, Figure 4: SilcaZ's speed-up on seven data sets, under BGV"
    note = (
        f"{_ENDS_ONLY}. Of fresh BGV it says only that P_RetailPrice and O_TotalPrice took over "
        "24 hours."
    )
    claims = _cache_report.over(table, "SilcaZ", ["Rache", _cache_experiment.FRESH])
    return _cache_report.answer(title, table, claims, [note], absent + left_out)


def in_mysql() -> _result.Result:
    """L_ExtendedPrice of Figures 3 and 4, through the loadable functions in a server."""
    name = "L_ExtendedPrice"
    ours, left_out = _cache_mysql.in_server(_datasets.load(name))
    theirs = _pd.concat(
        _papers.paper("silca", figure).assign(scheme=scheme)
        for figure, scheme in (("figure_3", "CKKS"), ("figure_4", "BGV"))
    )
    theirs = theirs[theirs["dataset"] == name].drop(columns="dataset")
    table = _cache_report.beside(theirs, "HElib in MySQL", ours)
    table = table.sort_values("scheme", ascending=False, kind="stable", ignore_index=True)
    claims = _pd.concat(
        _cache_report.speedups(table, cache, baseline, x="scheme").assign(
            claim=f"{cache} over {baseline}"
        )
        for cache, baseline in (("Silca", "Fresh"), ("Silca", "Rache+"), ("SilcaZ", "Rache"))
    )
    times = _cache_report.in_order(table, ["scheme", "base", "method"], "cost", "seconds")
    details = {"Seconds": times[[cost for cost in _cache_experiment.COSTS if cost in times]]}
    if len(ours):
        sizes = ours[["scheme", "method", "sample"]].drop_duplicates()
        details["Values timed"] = sizes.set_index(["scheme", "method"])
    title = f"Silca, Figures 3 and 4 in the server: speed-ups on {name}"
    return _result.Result(
        title,
        table,
        shown=_cache_report.in_order(claims, ["claim", "base", "method"], "cost", "ratio"),
        details=details,
        draw=(lambda: _cache_report.draw_in_server(title, claims)) if len(ours) else None,
        notes=[
            "The timed statement is SELECT he_sum(he_encrypt_<method>(@key, price)), whose total "
            "is decrypted and checked. The functions run only the repaired forms, with default "
            "pivots. The online times are scaled from batches that the cache could hold.",
            *_cache_report.interval_notes(table),
        ],
        left_out=left_out,
    )
