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
        if "he_weights" in sql:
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
        cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {statement}")

    before_the_sums(db, monkeypatch, explain)
    db.query(sql)
    plan = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
    blocks = plan[plan.table == "_he_blocks_t"]
    assert blocks[["select_type", "type"]].to_numpy().tolist() == [["DEPENDENT SUBQUERY", "eq_ref"]]
    assert "temporary" not in str(plan.Extra[0])


def test_long_keys_are_right_or_an_error(server_url, key):
    frame = pd.DataFrame({"g": ["a" * 20_000 + end for end in "xyxyx"], "x": [1, 10, 1, 10, 1]})
    with he.sql.connect(server_url, key) as db:
        db.write("t", frame, encrypt="x")
        try:
            outcome = sorted(db.query(SUMS).total)
        except he.Error as error:
            outcome = "max_sort_length" in str(error)
        assert outcome in ([3, 20], True)


def test_a_bit_column_is_a_number(db, cursor):
    cursor.execute("CREATE TABLE b (g INT, w BIT(8), flag BIT(1))")
    cursor.execute("INSERT INTO b VALUES (0, 49, 1), (1, 50, 0)")
    cursor.connection.commit()
    source = "FROM t JOIN b ON t.g = b.g"
    sums = db.query(f"SELECT SUM(x * w) AS a, SUM(x * flag) AS b {source}")
    assert sums.iloc[0].tolist() == [5000 * 99, 5000]
    with pytest.raises(TypeError, match="CAST it"):
        db.query(f"SELECT x * w {source}")


def test_long_text_sorts_by_its_end(server_url, key):
    names = ["é" * 3000 + end for end in "cbab"]
    with he.sql.connect(server_url, key) as db:
        db.write("t", pd.DataFrame({"g": names, "x": [1, 2, 4, 8]}), encrypt="x")
        assert db.query("SELECT g, x FROM t ORDER BY g LIMIT 1").x.tolist() == [4]
        assert db.query(SUMS).total.tolist() == [4, 10, 1]
