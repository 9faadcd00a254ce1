"""Stored products and finished results in SQL, against plain DuckDB and Python's fractions."""

import math
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import duckdb
import pandas as pd
import pytest

import hecache as he
from tests.support.sql_engines import SERVERS, empty_store

pytestmark = pytest.mark.once

SECRET = ["a", "b", "c"]
PRODUCTS = [("a", "b", "c"), ("a", "a"), ("b", "b")]


def sales(size=24, seed=3):
    """Its fractions are binary, so plain DuckDB's sums are exact."""
    rng = random.Random(seed)

    def column(values, dtype):
        return pd.Series([rng.choice([*values, None]) for _ in range(size)], dtype=dtype)

    return pd.DataFrame(
        {
            "id": range(size),
            "g": [each % 3 for each in range(size)],
            "w": column(range(-2, 5), "Int64"),
            "a": column([each / 4 for each in range(-5, 9)], float),
            "b": column(range(-3, 6), "Int64"),
            "c": column([0, 0.5, 2.25, -7], float),
            "d": column(range(1, 9), "Int64"),
        }
    )


def rows(frame):
    return [
        [math.nan if pd.isna(v) else float(v) for v in row] for row in frame.itertuples(index=False)
    ]


def clear_answer(sql, frame):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.from_df(frame).create("t")
        # Here a quotient by zero is NULL.
        found = connection.sql(sql).df().replace([math.inf, -math.inf], math.nan)
    return [pytest.approx(row, rel=1e-12, abs=1e-12, nan_ok=True) for row in rows(found)]


@pytest.fixture(scope="module", params=["duckdb", "sqlite", SERVERS[0]])
def store(request, key, tmp_path_factory, running):
    with empty_store(request.param, key, tmp_path_factory.mktemp("products"), running) as store:
        store.write("t", sales(), [*SECRET, "d"], products=PRODUCTS)
        yield store


def by_group(results):
    return f"SELECT g, {results} FROM t GROUP BY g ORDER BY g"


KEYLESS = [
    by_group("SUM(a * b), AVG(b * a), SUM(a * (1 - b) * (2 + c)), SUM(w * a * b / 4), SUM(a * a)"),
    by_group("SUM(COALESCE(a, 1) * CASE WHEN w > 0 THEN -b ELSE c END), COUNT(a * c)"),
    by_group("VAR_POP(a + b), 2 * STDDEV_SAMP(a) - VAR_SAMP(b) / 3, -VAR_POP(b)"),
    by_group("SUM(a * b) / SUM(b), SUM(b) * SUM(d), 1 / SUM(d), SUM(a) / SUM(b - b)"),
    by_group("ROUND(SUM(a) / SUM(d), 2), ROUND(SUM(a), 1), ROUND(SUM(d) * 5, -1), ROUND(AVG(a))"),
    by_group("SUM(a) / NULLIF(SUM(d), 0), COALESCE(SUM(a) / NULLIF(SUM(b - b), 0), SUM(d), 7)"),
    by_group("SUM(d) / SUM(SUM(d)) OVER (), SUM(SUM(a * b)) OVER (ORDER BY g)"),
    by_group("CASE WHEN g = 1 THEN SUM(a) / SUM(d) ELSE SUM(b) END, SUM(a) / SUM(d) / g"),
    by_group("CORR(a, b), COVAR_POP(a, b), COVAR_SAMP(a, w), CORR(w, b), CORR(w, id)"),
    by_group("REGR_SLOPE(a, b), REGR_INTERCEPT(a, b), REGR_R2(a, b), REGR_SLOPE(id, w)"),
    "SELECT REGR_R2(a * 0, b), REGR_R2(a, b * 0), REGR_SLOPE(a, b * 0) FROM t",
    "SELECT CORR(a, b), COVAR_POP(a, b), SUM(a * b) / SUM(a), SUM(a * a) FROM t WHERE id < 0",
    "SELECT a * b * c, b * b, a / b, ROUND(a, 1), ROUND(-a), d / SUM(d) OVER () FROM t ORDER BY id",
    "SELECT SUM(p * r) FROM (SELECT a * b AS p, c + 1 AS r FROM t WHERE g < 2) AS s",
    "SELECT SUM(a * b) FROM (SELECT a, b FROM t UNION ALL SELECT b, c FROM t) AS s",
    "SELECT SUM(y.a * y.b) FROM t x LEFT JOIN t y ON y.id = x.w",
    "SELECT SUM(d) / (SELECT SUM(d) FROM t) FROM t WHERE g = 1",
]
UNPAIRED = [
    "SELECT SUM(a * d) FROM t",
    "SELECT SUM(a * b * b) FROM t",
    "SELECT SUM(x.a * y.b) FROM t x JOIN t y ON y.id = x.id + 1",
    "SELECT SUM(x.a * y.a) FROM t x JOIN t y ON y.id = x.id + 1",
    "WITH s AS (SELECT * FROM t) SELECT SUM(x.a * y.b) FROM s x JOIN s y ON y.id = x.id + 1",
    "SELECT SUM(a * b) FROM (SELECT x.a, y.b FROM t x JOIN t y ON y.id = x.id + 1) AS s",
    "SELECT a * LAG(b) OVER (ORDER BY id) FROM t ORDER BY id",
]


@pytest.mark.parametrize("sql", KEYLESS)
def test_a_query_needs_no_key(store, key, sql):
    expected = clear_answer(sql, sales())
    answer = pickle.loads(pickle.dumps(store.query_without_key(sql)))
    assert rows(answer.he.decrypt(key)) == expected
    assert rows(store.query(sql)) == expected


@pytest.mark.parametrize("sql", UNPAIRED)
def test_other_products_are_left_to_the_key_holder(store, sql):
    with pytest.raises(TypeError, match=r"not stored for these rows.*products=.*secret key"):
        store.query_without_key(sql)
    assert rows(store.query(sql)) == clear_answer(sql, sales())


@pytest.mark.parametrize("result", ["SUM(a / b)", "COUNT(a / b)", "a / b IS NULL", "ROUND(a, w)"])
def test_what_only_decryption_can_tell_is_refused(store, result):
    with pytest.raises(TypeError, match="secret key"):
        store.query_without_key(f"SELECT {result} FROM t")


def test_a_finished_result_is_exact(store, key):
    whole = sales()[["b", "d"]].sum()
    sql = "SELECT SUM(b) / SUM(d) AS ratio, SUM(b) * SUM(d) AS product FROM t"
    answer = store.query_without_key(sql).he.decrypt(key, exact=True)
    assert answer.ratio[0] == Fraction(int(whole.b), int(whole.d))
    assert answer["product"].dtype.kind == "i"
    assert answer["product"][0] == whole.b * whole.d


def test_rows_of_a_frame_that_have_come_apart_are_refused(key):
    t = sales().he.encrypt(key, columns=SECRET, products=True)
    tables, sql = {"t": t.assign(b=t.b.shift())}, "SELECT SUM(a * b) FROM t"
    with pytest.raises(TypeError, match="products="):
        he.sql.query(sql, tables)
    expected = clear_answer(sql, sales().assign(b=sales().b.shift()))
    assert rows(he.sql.query(sql, tables, key)) == expected


def test_an_answer_holds_no_product_with_a_column_that_was_not_selected(key):
    tables = {"t": sales().he.encrypt(key, columns=SECRET, products=True)}
    alone = he.sql.query("SELECT id, a FROM t WHERE g = 1", tables)
    assert pickle.loads(pickle.dumps(alone)).a.he.info()["carried_rows"] == 0
    pair = he.sql.query("SELECT a, b FROM t", tables)
    assert pair.he.info()["products"].to_dict() == {"a": 2, "b": 1}
    assert key.decrypt((pair.a * pair.b).sum()) == (sales().a * sales().b).sum()


def test_explain_says_who_multiplies_and_who_finishes(url, key):
    with he.sql.connect(url, key) as owner, he.sql.connect(url) as db:
        owner.write("t", sales(), encrypt=SECRET, products=[("a", "b")])
        assert "computes SUM(a * b) on ciphertexts" in owner.explain("SELECT SUM(a * b) FROM t")
        assert "key holder to finish" in db.explain("SELECT SUM(a * b) / SUM(b) FROM t")
        assert "key holder to finish" not in db.explain("SELECT SUM(a * b) / 2 FROM t")


def require_fresh(url, key):
    """The stored products are those of the factors as they now stand."""
    with he.sql.connect(url) as db:
        found = db.query("SELECT a, b, c, a * b, a * c, b * c, a * b * c, a * a FROM t")
    assert len(found)
    for row in found.he.decrypt(key, exact=True).itertuples(index=False):
        own = [None if pd.isna(v) else Fraction(str(v)) for v in row]
        a, b, c = own[:3]
        factors = (a, b), (a, c), (b, c), (a, b, c), (a, a)
        assert own[3:] == [None if None in each else pd.Series(each).prod() for each in factors]


def test_changes_keep_the_products_right(url, key):
    new = he.keygen()
    with he.sql.connect(url, key) as db, he.sql.connect(url, key.public) as writer:
        options = {"hide": "w", "tokenize": "g", "decimals": {"c": 1}}
        db.write("t", sales(), encrypt=SECRET, products=PRODUCTS, **options)
        writer.execute("INSERT INTO t (id, a, b, c) VALUES (30, 1.125, -4, 0.26), (31, 2, NULL, 3)")
        writer.execute("INSERT INTO t (id, a) VALUES (32, 5)")
        writer.write("t", sales(5, 1)[SECRET], if_exists="append", products=[("b", "a")])
        db.write("t", sales(5, 2)[SECRET].he.encrypt(key), if_exists="append")
        require_fresh(url, key)
        db.execute("UPDATE t SET c = a * b / 3, b = b + 1000000 WHERE id < 9")
        db.execute("UPDATE t SET b = 2 WHERE id = 31")
        db.execute("UPDATE t SET a = NULL WHERE id = 30")
        db.execute("ALTER TABLE t ADD e INT ENCRYPTED")
        with pytest.raises(TypeError, match="secret key, to keep its products"):
            writer.execute("UPDATE t SET b = 1")
        assert list(db.query("SELECT * FROM t")) == [*sales(), "e"]
        require_fresh(url, key)
        db.execute("DELETE FROM t WHERE id = 3")
        db.vacuum()
        require_fresh(url, key)
        db.rekey(new)
        require_fresh(url, new)


def test_encrypted_rows_bring_their_products_with_no_key(url, key):
    t = sales().he.encrypt(key.public, columns=SECRET, products=PRODUCTS)
    with he.sql.connect(url) as db:
        db.write("t", t)
        db.write("t", t[t.g == 1].assign(a=t.a * 2), if_exists="append")
        for bad in (
            t.assign(b=t.b.shift()),
            sales().he.encrypt(key, columns=SECRET, variance=True),
        ):
            with pytest.raises(TypeError, match="do not bring it"):
                db.write("t", bad, if_exists="append")
        assert db.query("SELECT COUNT(*) AS n FROM t").n[0] == 32
    require_fresh(url, key)


def test_bad_products_are_refused(key):
    frame = pd.DataFrame({"n": [1], "x": [Decimal("1.5")], "y": [2]})
    with he.sql.connect("sqlite://", key) as db:
        with pytest.raises(KeyError, match="'n' is not among"):
            db.write("t", frame, encrypt=["x", "y"], products=[("x", "n")])
        with pytest.raises(ValueError, match="different keys"):
            db.write("t", frame.he.encrypt(he.keygen(), columns="x"), encrypt="y", products=True)
        wide = pd.DataFrame({f"c{i}": [i] for i in range(24)})
        with pytest.raises(ValueError, match="at most 256 products"):
            db.write("t", wide, encrypt=list(wide), products=True)
        db.write("t", frame, encrypt=["x", "y"])
        with pytest.raises(ValueError, match="other products="):
            db.write("t", frame, if_exists="append", products=True)
        with pytest.raises(ValueError, match="2 arguments"):
            db.query("SELECT CORR(x) FROM t")
