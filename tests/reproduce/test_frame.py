from pathlib import Path

import pandas as pd
import pytest
from helpers import run_python

import hecache as he
from benchmarks import against_peers, peers
from hecache.reproduce import Result, _machine, _measure, _mode, _papers, _plot, _result, _server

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
            import hecache.reproduce._plot
    """)


def test_modes(monkeypatch):
    assert _mode.pick(quick=1, full=2) == 1
    monkeypatch.delenv("HECACHE_REPRODUCE")
    assert _mode.pick(quick=1, full=2) == 2
    assert he.reproduce.machine().startswith("A full run on ")
    monkeypatch.setenv("HECACHE_REPRODUCE", "fast")
    with pytest.raises(ValueError, match="'quick' or 'full'"):
        _mode.mode()


def test_threads_stop_at_the_machine(monkeypatch):
    monkeypatch.setattr(_machine, "cores", lambda: 4)
    assert _machine.thread_counts([1, 2, 4, 8]) == [1, 2, 4]


def test_every_run_is_checked():
    results = iter([1, 1, 2])
    with pytest.raises(AssertionError, match="wrong result"):
        _measure.measure(lambda: next(results), lambda result: result == 1, repeats=2)


@pytest.mark.parametrize(
    ("most", "part", "seconds", "origin"),
    [(2, [0, 3], 3, "scaled"), (9, [0, 1, 2, 3, 4, 5], 1, "measured")],
)
def test_a_sample_is_scaled_and_says_so(monkeypatch, most, part, seconds, origin):
    with monkeypatch.context() as patch:
        patch.setattr(_measure.time, "perf_counter", iter([10, 11]).__next__)
        values = pd.Series(range(6))
        timing = _measure.measure_sample(list, lambda _, result: result == part, values, most)
    assert (timing.median, timing.origin, timing.scaled(0.5).origin) == (seconds, origin, origin)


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
        page, (axes,) = _plot.figure("Times")
        _plot.bars(axes, TABLE, "data", "seconds", label="seconds")
        return _plot.legend(page)

    result = Result("Times", TABLE, draw=draw)
    page = result.plot()
    looks = [
        (bar.get_height(), bar.get_facecolor() == (1, 1, 1, 1), bool(bar.get_hatch()))
        for bar in page.axes[0].patches
    ]
    assert looks == [(1.23456, True, False), (2, False, False), (3000, False, True)]
    assert {"the paper's", "scaled from a sample"} < {t.get_text() for t in page.legends[0].texts}
    assert result._png().startswith(b"\x89PNG")


def test_a_method_keeps_its_colour():
    together = _plot.colours(["other", "SilcaZ", "Silca, repaired", "Silca, as published"])
    assert len(set(together.values())) == 4
    assert together["Silca, repaired"] == _plot.colours(["Silca"])["Silca"]


def test_the_papers_figures_have_sources():
    for path in PAPERS:
        rows = _papers.paper(path.parent.name, path.stem)
        assert rows.attrs["source"] and set(rows["origin"]) == {"paper"}, path.name


def test_no_server_gives_the_reason(monkeypatch):
    monkeypatch.setattr(_server, "find_server", lambda kind: None)
    with _server.server() as outcome:
        assert "HECACHE_MYSQLD" in outcome


def test_missing_peers_are_named_and_leave_the_headline_alone(monkeypatch, tmp_path):
    load = peers.load
    monkeypatch.setattr(peers, "load", lambda module: load(f"absent_{module}"))
    monkeypatch.setattr(against_peers, "_HEADLINE", tmp_path / "headline.png")
    result = against_peers.exact_columns()
    assert set(result.table["method"]) == {"hecache"}
    assert [line.split(":")[0] for line in result.left_out] == ["OpenFHE BFV", "TenSEAL BFV"]
    monkeypatch.setenv("HECACHE_REPRODUCE", "full")
    against_peers.write_headline(result)
    assert not (tmp_path / "headline.png").exists()
