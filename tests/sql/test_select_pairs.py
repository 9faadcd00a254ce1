"""Joins on encrypted values, whose pairs of rows all reach the client."""

import pandas as pd
import pytest

import hecache as he
from hecache.sql._run import runs
from tests.support.sql_engines import SERVERS, empty_store

JOIN = "SELECT COUNT(*) AS n FROM t a JOIN t b ON a.x < b.x"
CORRELATED = "SELECT COUNT(*) AS n FROM t a WHERE a.x > (SELECT MIN(x) FROM t WHERE id <> a.id)"


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", *SERVERS])
def test_too_many_pairs_are_refused(kind, key, tmp_path, running, monkeypatch):
    monkeypatch.setattr(runs, "_MAX_FETCHED_PAIRS", 100)
    monkeypatch.setattr(runs, "_MAX_STREAMED_PAIRS", 100)
    with empty_store(kind, key, tmp_path, running) as store:
        store.write("t", pd.DataFrame({"id": range(200), "x": range(200)}), "x")
        for sql in (JOIN, CORRELATED):
            with pytest.raises(he.CapacityError, match="over 100 pairs of rows; give it a clear"):
                store.query(sql)
        assert store.query(f"{JOIN} AND a.id < 10 AND b.id < 10").n[0] == 45
        assert store.query("SELECT COUNT(*) AS n FROM t WHERE x IN (SELECT x FROM t)").n[0] == 200
