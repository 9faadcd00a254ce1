"""How MySQL and MariaDB run a query's statements."""

import pandas as pd
import pytest

import hecache as he

SUMS = "SELECT g, SUM(x) AS total, COUNT(*) AS n FROM t GROUP BY g ORDER BY g"


@pytest.fixture
def db(server_url, key):
    with he.sql.connect(server_url, key) as db:
        db.write("t", pd.DataFrame({"g": [0, 1] * 5000, "x": 1}), encrypt="x")
        yield db


def before_the_sums(db, monkeypatch, action):
    stream = db._backend.stream

    def spy(sql, parameters=()):
        if "he_weighted_sum" in sql:
            action(sql, parameters)
        return stream(sql, parameters)

    monkeypatch.setattr(db._backend, "stream", spy)


def test_the_statements_share_a_snapshot(db, server_url, key, monkeypatch):
    with he.sql.connect(server_url, key) as other:
        before_the_sums(db, monkeypatch, lambda *_: other.execute("DELETE FROM t WHERE g = 0"))
        assert db.query(SUMS).to_numpy().tolist() == [[0, 5000, 5000], [1, 5000, 5000]]
        assert other.query(SUMS).g.tolist() == [1]


@pytest.mark.parametrize("sql", [SUMS, "SELECT SUM(x * g) FROM t"])
def test_blocks_are_looked_up_after_grouping(db, cursor, monkeypatch, sql):
    def explain(statement, parameters):
        cursor.execute(f"EXPLAIN {statement}")

    before_the_sums(db, monkeypatch, explain)
    db.query(sql)
    plan = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
    blocks = plan[plan.table == "_he_blocks_t"]
    assert blocks[["select_type", "type"]].to_numpy().tolist() == [["DEPENDENT SUBQUERY", "eq_ref"]]
    assert "temporary" not in str(plan.Extra[0])


def test_long_keys_are_right_or_an_error(server_url, key):
    frame = pd.DataFrame({"g": ["a" * 3000 + end for end in "xyxyx"], "x": [1, 10, 1, 10, 1]})
    with he.sql.connect(server_url, key) as db:
        db.write("t", frame, encrypt="x")
        try:
            outcome = sorted(db.query(SUMS).total)
        except he.Error as error:
            outcome = "max_sort_length" in str(error)
        assert outcome in ([3, 20], True)
