"""The experiment behind the Silca, Streche and Smuche notebooks."""

import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import _wheel
from hecache.reproduce import silca, smuche
from hecache.reproduce._caches import costs as _cache_costs
from hecache.reproduce._caches import experiment as _cache_experiment
from hecache.reproduce._caches import tables as _cache_tables
from hecache.reproduce._caches.bases import time_packed
from hecache.reproduce._harness import server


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
    pool = _cache_costs.make_cache("ZeroPool", capacity=1)
    with pytest.raises(AssertionError, match="wrong result"):
        _cache_costs.costs(ckks, pool, [[19.99]] * 2)
    with pytest.raises(AssertionError, match="wrong result"):
        time_packed(ckks, pd.Series([19.99, 5.0]))


@pytest.mark.parametrize(("capacity", "problem"), [(1, "ran out"), (3, "was not empty")])
def test_online_and_drained_runs_cannot_mix(ckks, capacity, problem):
    pool = _cache_costs.make_cache("ZeroPool", capacity=capacity)
    with pytest.raises(AssertionError, match=problem):
        _cache_costs.costs(ckks, pool, [[1, 2]] * 2)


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
