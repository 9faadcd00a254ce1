"""Seeded random queries on encrypted tables, against an engine's own answer on clear ones.

Fractions are binary and divisors are powers of two, so the engine's floats are exact too.
For a long run, give a range of seeds: `SEEDS=100:5000 pytest tests/sql/test_select_random.py`.
"""

import random
import re
import sqlite3
from contextlib import closing, contextmanager
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.sqlite.backend import SQLite
from tests.support import nested_queries
from tests.support.sql_engines import SERVERS, check_seeds, empty_store

QUERIES = 40
# The engines share one planner, so each takes seeds of its own.
NESTED_SEEDS = {
    "duckdb": range(30),
    "sqlite": range(30, 60),
    "mysql": range(60, 80),
    "mariadb": range(80, 90),
}
# The nested queries again, on the same tables with other columns protected.
PROTECTIONS = {
    "tokens": {"encrypt": ["x"], "tokenize": {"id": "number", "g": "g", "n": "number", "y": "y"}},
    "hidden": {"encrypt": ["y"], "hide": ["g", "x"], "tokenize": ["n"]},
}
SOURCES = [
    "t a JOIN t b ON b.id = a.id",
    "t a LEFT JOIN t b ON b.n = a.n + 1 AND b.id < 9",
    "t a JOIN t b USING (g)",
    "t a LEFT JOIN nothing b ON a.id = b.id",
    "t a, t b",
]


def random_parts():
    rng = random.Random(1)

    def part(start, step):
        def column(values, dtype):
            return pd.Series([rng.choice([*values, None]) for _ in range(6)], dtype=dtype)

        return pd.DataFrame(
            {
                "id": range(start, start + 6),
                "g": column(["a", "A", "b ", "b", ""], object),
                "n": column(range(-2, 4), "Int64"),
                "f": column([0, 0.25, -0.5, 1, 2], float),
                "x": column([step * each for each in range(-3, 4)], float),
                "y": column([-(10**6), -1, 0, 1, 2, 7], "Int64"),
            }
        )

    return [part(0, 1), part(6, 0.125), part(12, 4096.5)]


def fill(db):
    secret = {"encrypt": ["x", "y"], "order_index": ["x", "y"]}
    parts = random_parts()
    for prefix, options in (("", secret), ("clear_", {"encrypt": []})):
        db.write(f"{prefix}t", parts[0], **options)
        db.write(f"{prefix}nothing", parts[0], **options)
        db.execute(f"DELETE FROM {prefix}nothing")
        for each in parts[1:]:
            db.write(f"{prefix}t", each, if_exists="append")


# A word in angle brackets stands for one of its alternatives. The first two do not recurse.
GRAMMAR = {
    "T": "a; b; a",
    "K": "2; -1; 0; 0.5; 3; -0.25; NULL; 1e0; ?",
    "OP": "<; <=; >; >=; =; <>; !=",
    "CLEAR": "<T>.n; <T>.F; <K>; <CLEAR> + <CLEAR>; <CLEAR> - <CLEAR>; <CLEAR> * <CLEAR>; "
    "(<CLEAR>); - <CLEAR>; (<T>.id % 3); ABS(<CLEAR>); COALESCE(<CLEAR>, <K>); (<TEST>); "
    "(<T>.n / 2); CASE WHEN <TEST> THEN <CLEAR> END; NULLIF(<T>.n, 1)",
    "TEST": "<T>.n <OP> <K>; <T>.x <OP> <K>; <K> <OP> <T>.y; <CLEAR> <OP> <CLEAR>; NOT <TEST>; "
    "<TEST> AND <TEST>; <TEST> OR <TEST>; (<TEST>); (<ROW>) IS NULL; <T>.Y IS NOT NULL; "
    "<T>.x NOT BETWEEN <K> AND <K>; <T>.y IN (<K>, <K>); <T>.y NOT IN (<K>, 7); <T>.g <OP> 'b'; "
    "<T>.g NOT LIKE 'b%'; <T>.f",
    "ROW": "<T>.x; <T>.`y`; <ROW> + <ROW>; <ROW> - <CLEAR>; <CLEAR> - <ROW>; (<ROW>) * <CLEAR>; "
    "<CLEAR> * <ROW>; (<ROW>) / <T>.f; <ROW> / -4.0; - <ROW>; COALESCE(<ROW>, <CLEAR>); "
    "IFNULL(<CLEAR>, <ROW>); CASE WHEN <TEST> THEN <ROW> ELSE <CLEAR> END; "
    "CASE <T>.n WHEN 1 THEN <ROW> WHEN <K> THEN <ROW> END; CASE <T>.y WHEN <K> THEN <ROW> END",
    "VALUE": "<ROW>; <CLEAR>; <ROW>; ABS(<ROW>); NULLIF(<T>.x, <K>); "
    "CAST(<ROW> AS DOUBLE); FLOOR(<T>.x)",
    "PLAIN": "COUNT(*); SUM(<T>.n); COUNT(<ROW>); MAX(<CLEAR>); <K>; <PLAIN> / 2; "
    "CAST(SUM(<T>.n) AS DOUBLE) / 4; CASE WHEN COUNT(*) > 2 THEN <PLAIN> ELSE <K> END / 2; "
    "ABS(<PLAIN>) / 2; <PLAIN> - <PLAIN>; COALESCE(<PLAIN>, <K>) / 2",
    "TOTAL": "SUM(<ROW>); sum(<T>.y); AVG(<T>.x); <TOTAL> + <TOTAL>; <TOTAL> - <PLAIN>; - <TOTAL>; "
    "(<PLAIN>) * <TOTAL>; COALESCE(<TOTAL>, <PLAIN>); ABS(<TOTAL>); SUM(<T>.x) * SUM(<T>.x); "
    "CASE WHEN <HAVING> THEN <TOTAL> ELSE <PLAIN> END; SUM(<ROW>); (<HAVING>)",
    "HAVING": "<TOTAL> <OP> <PLAIN>; <PLAIN> <OP> <K>; <TOTAL> <OP> <TOTAL>; NOT <HAVING>; "
    "<HAVING> AND <HAVING>; <HAVING> OR <HAVING>; (<TOTAL>) IS NOT NULL; "
    "<TOTAL> NOT IN (<K>, <PLAIN>); <TOTAL> BETWEEN <K> AND <PLAIN>",
    "KEY": "<T>.g; <T>.n; <T>.f; <T>.id % 2; <T>.x > 0; <T>.y IS NULL; UPPER(<T>.g)",
    "WAY": "; DESC; ASC",
}
PARAMETERS = [np.int8(-2), np.float32(0.5), Decimal("1.50"), 2.0, True, None]


def in_duckdb_dialect(alternatives):
    """DuckDB quotes names in the standard way, and takes no truth value for a number."""
    return re.sub(r"\((<TEST>|<HAVING>)\)", r"CAST(\1 AS INTEGER)", alternatives).replace("`", '"')


DUCKDB_GRAMMAR = GRAMMAR | {
    word: in_duckdb_dialect(GRAMMAR[word]) for word in ("CLEAR", "ROW", "TOTAL")
}


def expanded(rng, grammar, text, depth=0):
    def choose(match):
        options = grammar[match[1]].split("; ")
        is_deep = depth > 2 and match[1] not in ("K", "OP")
        return expanded(rng, grammar, rng.choice(options[:2] if is_deep else options), depth + 1)

    return re.sub(r"<([A-Z]+)>", choose, text)


def statement(rng, grammar=GRAMMAR):
    def maybe(text):
        return rng.choice([text, ""])

    source = f"FROM {rng.choice(SOURCES)} {maybe('WHERE <TEST>')}"
    limit = maybe(f"LIMIT {rng.randrange(9)} {maybe('OFFSET 2')}")
    shapes = [
        f"SELECT <VALUE> AS v, <VALUE> {source} "
        f"ORDER BY {maybe('v <WAY>,')} {maybe('<KEY> <WAY>,')} {maybe('<T>.x <WAY>,')} a.id, b.id",
        f"SELECT <TOTAL>, <TOTAL>, <PLAIN>, COUNT(*) {source} {maybe('HAVING <HAVING>')}",
        f"SELECT <KEY> AS k, <KEY>, <TOTAL> AS v, <PLAIN> {source} GROUP BY k, 2 "
        f"{maybe('HAVING <HAVING>')} ORDER BY {maybe('V <WAY>,')} {maybe('4 <WAY>,')} 1 <WAY>, 2",
    ]
    sql = expanded(rng, grammar, f"{rng.choice([*shapes, shapes[-1]])} {limit}")
    return sql, [rng.choice(PARAMETERS) for _ in range(sql.count("?"))]


def cells(rows):
    return [
        [None if pd.isna(v) else v if isinstance(v, str) else float(v) for v in row] for row in rows
    ]


def compare(db, sql, params):
    native = [each.item() if isinstance(each, np.generic) else each for each in params]
    expected = cells(db._backend.run(re.sub(r"\b(t|nothing) ", r"clear_\1 ", sql), native))
    actual = cells(db.query(sql, params).itertuples(index=False))
    if not isinstance(db._backend, SQLite):
        # MySQL rounds a quotient of integers to four places.
        expected = [
            [pytest.approx(v, abs=1e-3) if type(v) is float else v for v in row] for row in expected
        ]
    assert actual == expected, (sql, params)


@contextmanager
def plain_duckdb(frames):
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, frame in frames.items():
            connection.from_df(frame).create(name)
        yield connection


@contextmanager
def plain_sqlite(frames):
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, frame in frames.items():
            frame.to_sql(name, connection, index=False)
        yield connection


def require_same(query, expected, *case):
    """`case` is what an error should show."""
    try:
        actual = cells(query().itertuples(index=False))
    except Exception as error:
        raise AssertionError(*case, error) from error
    if actual != cells(expected):
        raise AssertionError(*case, actual, cells(expected))


def test_random_queries_agree_with_a_clear_table(url, key):
    with he.sql.connect(url, key) as db:
        fill(db)
        check_seeds(range(QUERIES), lambda seed: compare(db, *statement(random.Random(seed))))


def test_random_queries_agree_with_plain_duckdb(key):
    parts = random_parts()
    clear = pd.concat(parts, ignore_index=True)
    secret = pd.concat([p.he.encrypt(key, columns=["x", "y"]) for p in parts], ignore_index=True)
    tables = {"t": secret, "nothing": secret[:0]}

    def check(seed):
        sql, params = statement(random.Random(seed), DUCKDB_GRAMMAR)
        params = [1 if each is True else each for each in params]
        native = [each.item() if isinstance(each, np.generic) else each for each in params]
        # Only encrypted values are divided by f, and their quotient by zero is NULL.
        expected = plain.execute(re.sub(r"/ (\w\.f)", r"/ NULLIF(\1, 0)", sql), native).fetchall()
        require_same(lambda: he.sql.query(sql, tables, key, params), expected, sql, params)

    with plain_duckdb({"t": clear}) as plain:
        plain.execute("CREATE TABLE nothing AS SELECT * FROM t LIMIT 0")
        check_seeds(range(QUERIES), check)


# Polynomials, and results that the key holder finishes. Nothing compares an encrypted value.
KEYLESS_GRAMMAR = DUCKDB_GRAMMAR | {
    "TEST": "<T>.n <OP> <K>; <T>.y IS NULL; NOT <TEST>; <T>.g <OP> 'b'",
    "CLEAR": "<T>.n; <K>; <T>.f; <CLEAR> - <CLEAR>",
    "K": "2; -1; 0; 0.5; -0.25",
    "OWN": "a.x; a.y; (<OWN> + <CLEAR>); (<OWN> - <OWN>); (<CLEAR>) * <OWN>; - <OWN>; "
    "<OWN> / -4.0; COALESCE(<OWN>, <CLEAR>); CASE WHEN <TEST> THEN <OWN> ELSE <OWN> END",
    "ROW": "<OWN> * <OWN>; b.x * b.y; <OWN>; <ROW> + <ROW>; a.x * (1 - a.y) * <OWN>",
    "TOTAL": "SUM(<ROW>); AVG(<ROW>); (<TOTAL>) / (<TOTAL>); (<TOTAL>) * (<TOTAL>); - <TOTAL>; "
    "<TOTAL> - <TOTAL>; ROUND(<TOTAL>, 1); ROUND(<TOTAL>); COALESCE(<TOTAL>, <K>); VAR_POP(<OWN>); "
    "(<TOTAL>) / COUNT(<T>.n); COVAR_SAMP(<OWN>, <OWN>); REGR_SLOPE(<OWN>, <OWN>)",
}


@pytest.mark.once
@pytest.mark.parametrize("kind", ["duckdb", "sqlite", SERVERS[0]])
def test_queries_with_no_key_agree_with_the_key_holder(kind, key, tmp_path, running):
    """The key holder has no products, and so decrypts the factors as in the tests above."""
    frame = pd.concat(random_parts(), ignore_index=True)
    plain = {"t": frame.he.encrypt(key, columns=["x", "y"])}

    def exactly(answer):
        return [
            [None if pd.isna(v) else Fraction(v) for v in row] for row in answer.values.tolist()
        ]

    def check(seed):
        rng = random.Random(seed)
        shapes = ["<ROW> FROM {} ORDER BY a.id, b.id", "<TOTAL>, <TOTAL> FROM {} WHERE <TEST>"]
        shapes += ["<TOTAL> FROM {} GROUP BY a.n ORDER BY a.n NULLS FIRST"] * 2
        sql = rng.choice(shapes).format(rng.choice(SOURCES[:3]))
        sql = expanded(rng, KEYLESS_GRAMMAR, f"SELECT {sql}")
        expected = he.sql.query(sql, plain, key, exact=True)
        own = sql if kind == "duckdb" else sql.removesuffix(" NULLS FIRST")
        found = store.query_without_key(own).he.decrypt(key, exact=True)
        assert exactly(found) == exactly(expected), sql

    with empty_store(kind, key, tmp_path, running) as store:
        store.write("t", frame, ["x", "y"], products=[("x", "x", "y"), ("x", "y", "y")])
        check_seeds(NESTED_SEEDS[kind][:15], check)


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", *SERVERS])
def test_nested_queries_agree_with_clear_tables(kind, key, tmp_path, running):
    frames = nested_queries.tables()
    # SQLite sorts NULL where MySQL does. MySQL has no FULL JOIN, and 8.0 loses rows where a
    # correlated subquery reads a derived table with a window.
    oracle = plain_duckdb if kind == "duckdb" else plain_sqlite

    def check(seed):
        sql, clear = nested_queries.statement(seed)
        require_same(lambda: store.query(sql), plain.execute(clear).fetchall(), sql)

    with oracle(frames) as plain, empty_store(kind, key, tmp_path, running) as store:
        for name, frame in frames.items():
            store.write(name, frame, nested_queries.ENCRYPTED)
        check_seeds(NESTED_SEEDS[kind], check)


@pytest.mark.once
@pytest.mark.parametrize("protection", PROTECTIONS)
@pytest.mark.parametrize("kind", ["duckdb", "sqlite", SERVERS[0]])
def test_nested_queries_on_hidden_columns_and_tokens(kind, protection, key, tmp_path, running):
    frames = nested_queries.tables()
    oracle = plain_duckdb if kind == "duckdb" else plain_sqlite

    def check(seed):
        sql, clear = nested_queries.statement(seed)
        require_same(lambda: store.query(sql), plain.execute(clear).fetchall(), sql)

    with oracle(frames) as plain, empty_store(kind, key, tmp_path, running) as store:
        for name, frame in frames.items():
            store.write(name, frame, **PROTECTIONS[protection])
        check_seeds(NESTED_SEEDS[kind][protection == "hidden" :: 3], check)


def test_the_nested_queries_cover_the_constructs_and_find_rows():
    seeds = [*NESTED_SEEDS["duckdb"], *NESTED_SEEDS["sqlite"]]
    statements = [nested_queries.statement(seed)[1] for seed in seeds]
    with plain_sqlite(nested_queries.tables()) as plain:
        useful = [sql for sql in statements if plain.execute(sql).fetchall()]
    assert len(useful) > len(statements) * 0.6
    constructs = (
        "WITH; UNION SELECT; UNION ALL; INTERSECT; EXCEPT; LEFT JOIN; RIGHT JOIN; FULL JOIN; "
        "EXISTS; IN (SELECT; FROM (SELECT; SELECT DISTINCT; RANK(); ROWS BETWEEN; HAVING; "
        "MIN(; vacant"
    )
    assert [each for each in constructs.split("; ") if each not in " ".join(useful)] == []
