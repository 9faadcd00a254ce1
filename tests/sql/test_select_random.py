"""Seeded random queries on encrypted tables, against the server's own answer on clear ones.

Fractions are binary and divisors are powers of two, so the server's floats are exact too.
"""

import random
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.sqlite.backend import SQLite

QUERIES = 40
SOURCES = [
    "t a JOIN t b ON b.id = a.id",
    "t a LEFT JOIN t b ON b.n = a.n + 1 AND b.id < 9",
    "t a JOIN t b USING (g)",
    "t a LEFT JOIN nothing b ON a.id = b.id",
    "t a, t b",
]


def fill(db):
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

    secret = {"encrypt": ["x", "y"], "order_index": ["x", "y"]}
    parts = [part(0, 1), part(6, 0.125), part(12, 4096.5)]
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


def statement(rng):
    def expand(text, depth=0):
        def choose(match):
            options = GRAMMAR[match[1]].split("; ")
            is_deep = depth > 2 and match[1] not in ("K", "OP")
            return expand(rng.choice(options[:2] if is_deep else options), depth + 1)

        return re.sub(r"<([A-Z]+)>", choose, text)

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
    sql = expand(f"{rng.choice([*shapes, shapes[-1]])} {limit}")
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


def test_random_queries_agree_with_a_clear_table(url, key):
    with he.sql.connect(url, key) as db:
        fill(db)
        for seed in range(QUERIES):
            compare(db, *statement(random.Random(seed)))
