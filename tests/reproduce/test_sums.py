"""The experiments of the FAHE and Packed Paillier notebooks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.reproduce import fahe, packed_paillier
from hecache.reproduce._fahe import operations as _fahe_operations
from hecache.reproduce._fahe import sql as _fahe_sql
from hecache.reproduce._harness import server
from hecache.reproduce._packed_paillier import salaries

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("HECACHE_REPRODUCE", "quick")


def test_worked_examples_and_the_carry():
    sums = packed_paillier.worked_examples().table.groupby("method")["sum"].agg(list)
    assert sums["Stated"] == [65, 14]
    assert sums["Paillier, with guard bits"] == [65, 14, 61, 15, 2**31 + 2]
    assert sums["Paillier, the paper's slots"] == [65, 14, 61, 15, 2**31 + 3]


def test_the_papers_bound():
    assert round(packed_paillier._bound(64, 7), 2) == 0.27
    assert min(range(1, 17), key=lambda segment: packed_paillier._bound(64, segment)) == 7


@pytest.mark.parametrize(
    "method", packed_paillier._methods(salaries.ALGORITHM_3, salaries.OVERFLOW)
)
def test_a_total_that_is_off_by_one_stops_the_run(method):
    stored = salaries.store(method, 200)
    assert salaries.query(stored, 50, 0)["seconds"] > 0
    other = stored.values.copy()
    other[salaries.chosen(200, 50).argmax()] += 1
    with pytest.raises(AssertionError, match="wrong result"):
        salaries.query(replace(stored, values=other), 50, 0)


@pytest.mark.parametrize("method", [salaries.DES, salaries.AES])
def test_equal_values_get_different_cipher_blocks(method):
    assert len(np.unique(salaries.CipherColumn(pd.Series([7] * 50), method).blocks)) == 50


def test_only_rows_at_the_papers_size_are_scaled():
    table = packed_paillier.figure_9().table
    assert (table["origin"] == "scaled").equals(table["rows"] == 50_000_000)
    for _, rows in table.groupby("method"):
        sample, scaled = rows.iloc[-2], rows.iloc[-1]
        assert scaled["seconds"] == pytest.approx(sample["seconds"] * 50_000_000 / sample["rows"])


def test_algorithm_3_levels_off_while_algorithm_2_grows():
    result = packed_paillier.figure_10()
    counts = result.table.pivot_table("multiplications", "percent", "method")
    assert counts[salaries.ALGORITHM_2].tolist() == pytest.approx(counts.index / 100, abs=0.03)
    assert (counts[salaries.ALGORITHM_3] <= counts[salaries.ALGORITHM_2].clip(upper=0.33)).all()
    assert "(scaled)" in repr(result)


@pytest.mark.parametrize("operation", ["Encryption", "Decryption", "Addition"])
def test_a_wrong_ciphertext_stops_a_fahe_run(operation, monkeypatch):
    encrypt = _fahe_operations._encrypt
    monkeypatch.setattr(
        _fahe_operations, "_encrypt", lambda name, values, key: encrypt(name, values + 1, key)
    )
    with pytest.raises(AssertionError, match="wrong result"):
        _fahe_operations.OPERATIONS[operation]("FAHE2")


def test_a_wrong_update_stops_the_run(monkeypatch):
    execute = he.sql.Database.execute
    monkeypatch.setattr(
        he.sql.Database,
        "execute",
        lambda db, sql, params=None: execute(db, sql.replace("+ 100", "+ 101"), params),
    )
    with pytest.raises(AssertionError, match="update gave a wrong result"):
        _fahe_sql._statements("sqlite://", "FAHE2")


def test_without_a_server_the_statements_run_on_sqlite_and_say_so(monkeypatch):
    monkeypatch.setattr(server, "find_server", lambda kind: None)
    result = fahe.figures_20_and_21()
    assert "SQLite" in result.title
    assert "no MySQL or MariaDB server" in result.left_out[0]
    ours = result.table[result.table["origin"] == "measured"]
    assert ours.groupby("method").size().to_dict() == dict.fromkeys(_fahe_sql._METHODS, 4)
