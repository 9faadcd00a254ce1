"""The experiment behind the Silca, Streche and Smuche notebooks."""

import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import _wheel
from hecache.reproduce import _papers, silca, smuche, streche
from hecache.reproduce._caches import bases, report, turns
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import tables as _cache_tables
from hecache.reproduce._harness import sampling, server


@pytest.fixture(autouse=True)
def without_openfhe(monkeypatch):
    def refuse():
        raise ImportError("no wheel")

    monkeypatch.setattr(_wheel, "load", refuse)


@pytest.fixture(scope="module")
def ckks():
    return he.CKKS().keygen()


def test_table_1_agrees_wherever_the_data_are():
    result = silca.table_1()
    ours = result.table[result.table["origin"] == "measured"]
    assert len(ours) >= 4
    assert len(ours) + len(result.left_out) == 7
    assert ours["agrees"].all()
    assert not _cache_tables.prints_as(14.4425, 14.441)


def test_a_wrong_decryption_stops_the_run(ckks, monkeypatch):
    decrypt = he.SecretKey.decrypt
    monkeypatch.setattr(he.SecretKey, "decrypt", lambda key, value: decrypt(key, value) + 0.001)
    pool = bases.make_cache("ZeroPool", capacity=1)
    for method in (
        turns.fresh(ckks, [[19.99]]),
        turns.cached(ckks, pool, [[19.99]]),
        turns.packed(bases.OURS, "CKKS", ckks, pd.Series([19.99, 5.0])),
    ):
        with pytest.raises(AssertionError, match="wrong result"):
            next(method)


def test_a_drained_turn_needs_an_empty_cache(ckks, monkeypatch):
    monkeypatch.setattr(he.Encryptor, "__enter__", he.Encryptor.fill)
    pool = bases.make_cache("ZeroPool", capacity=2)
    with pytest.raises(AssertionError, match="was not empty"):
        next(turns.cached(ckks, pool, [[1, 2]]))


def test_a_turn_needs_a_cache_that_lasts(ckks):
    pool = bases.make_cache("ZeroPool", capacity=1)
    with pytest.raises(AssertionError, match="ran out"):
        next(turns.cached(ckks, pool, [[1, 2]]))


@pytest.mark.once
def test_a_full_run_takes_all_of_a_short_column_and_samples_a_long_one(monkeypatch):
    monkeypatch.setenv("HECACHE_REPRODUCE", "full")
    monkeypatch.setattr(sampling, "TARGET", float("inf"))
    columns = [_cache_experiment.Column(n, pd.Series(range(n)), bits=12) for n in (141, 2_001)]
    table, _ = _cache_experiment.compare("BGV", [], columns)
    each = table[table["method"] != "Packed"]
    found = set(each[["rows", "sample", "origin"]].itertuples(index=False, name=None))
    assert found == {(141, 141, "measured"), (2_001, 128, "scaled")}
    assert (table["interval"] > 0).all()


def test_a_speedup_is_over_the_same_form_base_and_cost():
    rows = [
        ("a", "online", "Rache, as published", 12.0, 0.03),
        ("a", "online", "Rache, repaired", 20.0, 0.0),
        ("b", "online", "Rache, as published", 99.0, 0.0),
        ("a", "drained", "Rache, as published", 99.0, 0.0),
        ("a", "online", "Fresh", 8.0, 0.0),
        ("a", "online", "Silca, as published", 4.0, 0.04),
        ("a", "online", "Silca, repaired", 2.0, 0.0),
    ]
    table = pd.DataFrame(rows, columns=["base", "cost", "method", "seconds", "interval"])
    over_rache, over_fresh = report.over(
        table.assign(dataset="d", origin="measured"), "Silca", ["Rache", "Fresh"]
    ).values()
    assert over_rache["ratio"].tolist() == [3, 10] and over_fresh["ratio"].tolist() == [2, 4]
    assert over_rache["interval"].tolist() == pytest.approx([0.05, 0])


def test_the_papers_times_give_its_printed_speedups():
    theirs = report.beside(_papers.paper("streche", "table_5"), "HElib", pd.DataFrame())
    found = report.speedups(theirs, "AStreche", "Rache")
    assert len(found) == 7
    assert found["ratio"].tolist() == pytest.approx(found["speedup"].tolist(), abs=0.1)


@pytest.mark.once
def test_a_figure_has_the_papers_speedup_beside_ours():
    result = streche.table_6()
    online = result.table[result.table["cost"] == "online"]
    ours = online[online["origin"] != "paper"].set_index("method")["seconds"]
    (axes,) = result.plot().axes
    heights = [bar.get_height() for bar in axes.patches]
    assert heights == pytest.approx([2.5, ours["Fresh"] / ours["FStreche, as published"]])
    assert "2 of 200,000" in repr(result) and "±" in repr(result)


def test_a_missed_target_is_told():
    (met,) = report.interval_notes(pd.DataFrame({"interval": [0.1, None]}))
    (missed,) = report.interval_notes(pd.DataFrame({"interval": [0.1, 0.11, None]}))
    assert "within 10%" in met and "1 of 2 wider than 10%" in missed


def test_samples_are_labelled_and_pools_are_sized():
    column = _cache_experiment.Column("n", pd.Series(range(100, 1000)), bits=10)
    table, left_out = _cache_experiment.compare("CKKS", ["Rache", "FStreche"], [column])
    assert "OpenFHE" in left_out[0]
    assert set(table["base"]) == {"hecache"}
    assert ((table["origin"] == "measured") == (table["method"] == "Packed")).all()

    pools = table[table["cost"] == "online"].set_index("method")["pool_gigabytes"]
    # A mask is one polynomial of four 64-bit limbs, and a zero is two.
    masks = 900 * 8192 * 4 * 8 / 1e9
    assert pools["Rache, as published"] == 0
    assert pools["Rache, repaired"] == pytest.approx(pools["ZeroPool"], rel=0.01)
    assert pools["ZeroPool"] == pytest.approx(2 * masks, rel=0.01)
    # Two for each of three digits, and a zero.
    assert pools["FStreche, repaired"] == pytest.approx(7 * masks, rel=0.01)


def test_without_data_only_the_paper_is_shown(monkeypatch, tmp_path):
    monkeypatch.setenv("HECACHE_DATA", str(tmp_path))
    result = smuche.table_3()
    assert set(result.table["origin"]) == {"paper"}
    assert "Left out: Covid19" in repr(result)
    assert "2.88, 2.57, 2.03" in repr(result)
    assert result.plot() is None


def test_without_a_server_only_the_paper_is_shown(monkeypatch):
    monkeypatch.setattr(server, "find_server", lambda kind: None)
    result = silca.in_mysql()
    assert set(result.table["origin"]) == {"paper"}
    assert "no MySQL or MariaDB server" in repr(result)
