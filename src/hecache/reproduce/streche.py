"""The tables of "High-Performance Caching of Homomorphic Encryption for Cloud Databases"."""

from hecache.reproduce import _papers
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import fill as _cache_fill
from hecache.reproduce._caches import mysql as _cache_mysql
from hecache.reproduce._caches import report as _cache_report
from hecache.reproduce._caches import tables as _cache_tables
from hecache.reproduce._harness import result as _result

__all__ = ["in_mysql", "table_1", "table_2", "table_3", "table_4", "table_5", "table_6"]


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


def _against(
    title: str, name: str, caches: list[str], baseline: str, *, truncated: bool
) -> _result.Result:
    """The last of `caches` against `baseline`. The paper's speed-ups are those that it prints."""
    columns, absent = _cache_experiment.load_columns(truncated=truncated)
    ours, left_out = _cache_experiment.compare("CKKS", caches, columns)
    table = _cache_report.beside(_papers.paper("streche", name), "HElib", ours)
    claim = _cache_report.speedups(table, caches[-1], baseline)
    table["speedup"] = table["speedup"].fillna(claim["ratio"])
    claims = {f"{caches[-1]} over {baseline}": claim.assign(ratio=table["speedup"])}
    return _cache_report.answer(title, table, claims, [], absent + left_out)


def table_5() -> _result.Result:
    """Table 5: AStreche against Rache under CKKS, on the data sets truncated to integers."""
    title = "Streche, Table 5: AStreche against Rache, on integers under CKKS"
    return _against(title, "table_5", ["Rache", "AStreche"], "Rache", truncated=True)


def table_6() -> _result.Result:
    """Table 6: FStreche against fresh CKKS."""
    title = "Streche, Table 6: FStreche against fresh CKKS"
    return _against(title, "table_6", ["FStreche"], _cache_experiment.FRESH, truncated=False)


def in_mysql() -> _result.Result:
    """Tables 5 and 6 in the paper's setting: through the loadable functions in a server."""
    return _cache_mysql.streche_tables()
