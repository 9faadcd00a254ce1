from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from benchmarks import against_peers, peers
from hecache.reproduce import Result, _papers, packed_paillier
from hecache.reproduce._fahe import sql as _fahe_sql
from hecache.reproduce._harness import machine, measure, mode, plot, server
from hecache.reproduce._harness import result as _result
from hecache.reproduce._packed_paillier import salaries
from tests.support.processes import run_python

PAPERS = sorted(Path(_papers.__file__).parent.glob("*/*.csv"))
TABLE = pd.DataFrame(
    {
        "data": "hg38",
        "method": ["Silca", "Silca", "Rache"],
        "seconds": [2.0, 1.23456, 3000.0],
        "origin": ["measured", "paper", "scaled"],
    }
)


def test_imported_on_first_use_and_names_the_extra():
    run_python("""
        import sys, pytest, hecache as he
        assert "hecache.reproduce" not in sys.modules
        sys.modules["matplotlib"] = None
        assert not hasattr(he.reproduce, "nothing") and he.reproduce.datasets.NAMES
        with pytest.raises(ImportError, match=r"needs matplotlib.*hecache.reproduce."):
            import hecache.reproduce._harness.plot
    """)


def test_modes(monkeypatch):
    assert mode.pick(quick=1, full=2) == 1
    monkeypatch.delenv("HECACHE_REPRODUCE")
    assert mode.pick(quick=1, full=2) == 2
    assert he.reproduce.machine().startswith("A full run on ")
    monkeypatch.setenv("HECACHE_REPRODUCE", "fast")
    with pytest.raises(ValueError, match="'quick' or 'full'"):
        mode.mode()


def test_threads_stop_at_the_machine(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 4)
    assert machine.thread_counts([1, 2, 4, 8]) == [1, 2, 4]


def test_every_run_is_checked():
    results = iter([1, 1, 2])
    with pytest.raises(AssertionError, match="wrong result"):
        measure.measure(lambda: next(results), lambda result: result == 1, repeats=2)


def test_a_sample_is_spread_out_and_a_scaled_time_says_so():
    values, timing = pd.Series(range(6)), measure.Timing(2, 1)
    assert measure.sample(values, 2).tolist() == [0, 3]
    assert measure.sample(values, 9).equals(values)
    assert timing.scaled(3).scaled(0.5) == measure.Timing(3, 1.5, "scaled")
    assert timing.scaled(0.5).origin == "measured"


@pytest.mark.parametrize("uses", [0, 2])
def test_an_online_time_needs_a_pool_that_served_it(uses):
    with he.Encryptor(he.keygen(), he.caches.ZeroPool(1, refill=False)).fill() as encryptor:
        for _ in range(uses):
            encryptor.encrypt(1)
        with pytest.raises(AssertionError, match="ran out, or was not used"):
            measure.require_full_pool(encryptor)


def test_a_result_shows_origins_and_what_is_missing():
    shown = _result.wide(TABLE, "data", "method", "seconds")
    result = Result("Times", TABLE, shown=shown, left_out=["a < b", "a < b"])
    for text in (repr(result), result._repr_html_()):
        assert "1.23456 (paper)" in text and "3,000 (scaled)" in text
        assert text.count("Left out: a ") == 1
    assert "a &lt; b" in result._repr_html_()
    assert result.plot() is None
    with pytest.raises(ValueError, match="'guessed'"):
        Result("Times", TABLE.assign(origin="guessed"))


def test_bars_tell_the_origins_apart():
    def draw():
        page, (axes,) = plot.figure("Times")
        plot.bars(axes, TABLE, "data", "seconds", label="seconds")
        return plot.legend(page)

    result = Result("Times", TABLE, draw=draw)
    page = result.plot()
    looks = [
        (bar.get_height(), bar.get_facecolor() == (1, 1, 1, 1), bool(bar.get_hatch()))
        for bar in page.axes[0].patches
    ]
    assert looks == [(1.23456, True, False), (2, False, False), (3000, False, True)]
    assert {"the paper's", "scaled from a sample"} < {t.get_text() for t in page.legends[0].texts}
    assert result._png().startswith(b"\x89PNG")


def both_forms(*caches):
    forms = [f"{cache}, {form}" for cache in caches for form in ("as published", "repaired")]
    return ["Fresh", "ZeroPool", "Packed", *forms]


@pytest.mark.parametrize(
    "methods",
    [
        both_forms("Rache+", "Silca"),
        both_forms("Rache", "SilcaZ"),
        both_forms("Rache", "AStreche", "FStreche"),
        both_forms("Rache", "Smuche"),
        _fahe_sql._METHODS,
        packed_paillier._methods(
            salaries.ALGORITHM_2, salaries.PUBLISHED, salaries.VARIANT, salaries.OVERFLOW
        ),
    ],
)
def test_a_method_keeps_its_own_colour(methods):
    together = plot.colours(["other", *methods])
    assert len(set(together.values())) == 1 + len(methods)
    assert all(plot.colours([method])[method] == together[method] for method in methods)


def test_the_papers_figures_have_sources():
    for path in PAPERS:
        rows = _papers.paper(path.parent.name, path.stem)
        assert rows.attrs["source"] and set(rows["origin"]) == {"paper"}, path.name


def test_no_server_gives_the_reason(monkeypatch):
    monkeypatch.setattr(server, "find_server", lambda kind: None)
    with server.server() as outcome:
        assert "HECACHE_MYSQLD" in outcome


def test_missing_peers_are_named(monkeypatch):
    load = peers.load
    monkeypatch.setattr(peers, "load", lambda module: load(f"absent_{module}"))
    result = against_peers.exact_columns()
    assert set(result.table["method"]) == {"hecache"}
    assert [line.split(":")[0] for line in result.left_out] == ["TenSEAL", "OpenFHE"]
