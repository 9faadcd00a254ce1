"""The cache experiment inside a server. The notebooks' quick runs take the whole of it."""

import pandas as pd
import pytest

import hecache as he
from hecache.reproduce import streche
from hecache.reproduce._caches import mysql
from hecache.reproduce._harness import server
from hecache.sql._engines.mysql.local_server import find_server

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def bench():
    """On MariaDB, which the notebooks use only where there is no MySQL."""
    if not find_server("mariadb"):
        pytest.skip("mariadb is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "_KINDS", ("mariadb",))
        with server.server(encryption=True) as own, own.connect(server.DATABASE) as connection:
            yield mysql._Bench(own, connection.cursor(), he.CKKS())


@pytest.mark.server
def test_a_column_is_measured_only_if_all_of_it_was_timed(bench):
    for rows, origin in ((3, "measured"), (5, "scaled")):
        table = bench.compare(["Fresh", "Rache"], pd.Series(range(rows)))
        assert set(table["origin"]) == {origin} and set(table["sample"]) == {4}
        assert table.groupby("method").size().to_dict() == {"Fresh": 2, "Rache, repaired": 3}


@pytest.mark.server
def test_a_cache_that_runs_out_stops_the_run(bench, monkeypatch):
    needs = mysql._needs
    monkeypatch.setattr(mysql, "_needs", lambda *call: (1, needs(*call)[1]))
    with pytest.raises(AssertionError, match="a full FStreche ran out"):
        bench.compare(["FStreche"], pd.Series([19.99, 5.0]))


@pytest.mark.server
def test_a_wrong_total_stops_the_run(bench, monkeypatch):
    decrypt = he.SecretKey.decrypt
    monkeypatch.setattr(he.SecretKey, "decrypt", lambda key, value: decrypt(key, value) + 0.001)
    with pytest.raises(AssertionError, match="wrong result"):
        bench.compare(["Fresh"], pd.Series([19.99, 5.0]))


def test_without_a_server_only_the_paper_is_shown(monkeypatch):
    monkeypatch.setattr(server, "find_server", lambda kind: None)
    result = streche.in_mysql()
    assert set(result.table["origin"]) == {"paper"} and result.plot() is None
    assert "no MySQL or MariaDB server" in repr(result) and "5.6 (paper)" in repr(result)
