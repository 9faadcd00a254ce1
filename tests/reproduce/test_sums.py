"""The experiments of the FAHE and Packed Paillier notebooks."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.reproduce import fahe, packed_paillier
from hecache.reproduce._fahe import operations as _fahe_operations
from hecache.reproduce._fahe import sql as _fahe_sql
from hecache.reproduce._harness import server
from hecache.reproduce._packed_paillier import ranges, salaries, stored_products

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
    "method", packed_paillier._methods(salaries.PUBLISHED, salaries.VARIANT, salaries.OVERFLOW)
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
    assert (counts[salaries.VARIANT] <= counts[salaries.ALGORITHM_2].clip(upper=0.33)).all()
    # Section 7.4: as published it loses at a low selectivity, and wins from 35%.
    wins = counts[salaries.PUBLISHED] < counts[salaries.ALGORITHM_2]
    assert wins.to_dict() == {5: False, 35: True, 65: True}
    assert "(scaled)" in repr(result)


def listed_multiplications(stored, weights):
    """The paper's listing, step by step, on sets. Nothing is multiplied by an empty product."""
    size, count, used = stored.shape[1], 0, np.zeros(weights.shape[1], int)
    for first, subsets in zip(range(0, len(weights), size), stored, strict=True):
        known = [{bit for bit in range(size) if subset >> bit & 1} for subset in subsets]
        for position, column in enumerate(weights[first : first + size].T):
            if wanted := set(np.flatnonzero(column)):
                nearest = min(known, key=lambda subset: len(subset ^ wanted))
                count += len(nearest ^ wanted) - (not nearest)
                used[position] += 1
            known.append(wanted)
    return count + (used - 1).clip(0).sum()


@pytest.mark.parametrize(("segment", "percent"), [(1, 50), (4, 3), (7, 50), (7, 100), (16, 60)])
def test_stored_products_follow_the_papers_listing(segment, percent):
    # The last block and the last segment are both short.
    key, values, where = (
        salaries.paillier_key(),
        salaries.salaries(600),
        salaries.chosen(600, percent),
    )
    column = stored_products.StoredProducts(salaries._paillier_blocks(600, 1), key.public, segment)
    column.total(~where)
    answer = column.total(where)
    assert answer.average(key) == Fraction(int(values[where].sum()), int(where.sum()))
    weights = np.pad(where, (0, 8)).reshape(-1, 32)
    assert answer.multiplications == listed_multiplications(column._subsets, weights)


def test_stored_products_refuse_a_slice_that_would_overflow():
    with pytest.raises(AssertionError, match="overflow"):
        stored_products.encrypt(np.full(64, 2**31), salaries.paillier_key().public)


def test_only_the_indexed_range_is_filtered_by_the_database():
    frame = pd.DataFrame({"age": range(18, 90), "salary": salaries.salaries(72)})
    with ranges._database(salaries.BGV, frame) as db:
        for query, on_age in ranges._QUERIES.items():
            sql = "SELECT AVG(salary) FROM {} WHERE " + query
            assert "_he_order_1" in str(db.explain(sql.format("employees")))
            assert "_he_order_1" not in str(db.explain(sql.format("unindexed")))
            every = pd.DataFrame({"salary": range(20_000, 200_001)})
            shares = [t.eval(c.lower()).mean() for t, c in ((every, query), (frame, on_age))]
            assert shares[0] == pytest.approx(shares[1], abs=1e-4)
            with pytest.raises(AssertionError, match="wrong result"):
                ranges._seconds(db, frame + 1, "employees", query)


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
