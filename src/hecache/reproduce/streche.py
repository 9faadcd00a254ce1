"""The tables of "High-Performance Caching of Homomorphic Encryption for Cloud Databases"."""

from hecache.reproduce import _papers
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import fill as _cache_fill
from hecache.reproduce._caches import report as _cache_report
from hecache.reproduce._caches import tables as _cache_tables
from hecache.reproduce._harness import result as _result

__all__ = ["table_1", "table_2", "table_3", "table_4", "table_5", "table_6"]


def table_1() -> _result.Result:
    """Table 1: the seven data sets."""
    return _cache_tables.statistics("Streche, Table 1: the data sets")


def table_2() -> _result.Result:
    """Table 2: the cost of each CKKS operation."""
    theirs = _papers.paper("streche", "table_2")
    return _cache_tables.operations("Streche, Table 2: CKKS operations", "CKKS", theirs)


def table_3() -> _result.Result:
    """Table 3: the cost of each BGV operation."""
    theirs = _papers.paper("streche", "table_3")
    return _cache_tables.operations("Streche, Table 3: BGV operations", "BGV", theirs)


def table_4() -> _result.Result:
    """Table 4: the time and the memory of filling the cache, by threads."""
    return _cache_fill.filling(
        "Streche, Table 4: time and memory to fill the cache",
        {"CKKS": "FStreche", "BGV": "AStreche"},
        _papers.paper("streche", "table_4"),
        ["seconds", "gigabytes"],
        "The paper's BGV run on 96 threads ran out of its 192 GB.",
    )


def table_5() -> _result.Result:
    """Table 5: AStreche against Rache under CKKS, on the data sets truncated to integers."""
    columns, absent = _cache_experiment.load_columns(truncated=True)
    ours, left_out = _cache_experiment.compare("CKKS", ["Rache", "AStreche"], columns)
    ours = _cache_report.with_speedups(ours, "AStreche", "Rache")
    table = _cache_report.beside(_papers.paper("streche", "table_5"), "HElib", ours)
    title = "Streche, Table 5: AStreche against Rache, on integers under CKKS"
    notes = ["A speed-up is over Rache in the same form, on the same base."]
    return _cache_report.dataset_table(
        title, table, "AStreche", "seconds", notes, absent + left_out
    )


def table_6() -> _result.Result:
    """Table 6: FStreche against fresh CKKS."""
    columns, absent = _cache_experiment.load_columns()
    ours, left_out = _cache_experiment.compare("CKKS", ["FStreche"], columns)
    ours = _cache_report.with_speedups(ours, "FStreche", _cache_experiment.FRESH)
    table = _cache_report.beside(_papers.paper("streche", "table_6"), "HElib", ours)
    title = "Streche, Table 6: FStreche against fresh CKKS"
    notes = ["A speed-up is over fresh encryption on the same base."]
    return _cache_report.dataset_table(
        title, table, "FStreche", "seconds", notes, absent + left_out
    )
