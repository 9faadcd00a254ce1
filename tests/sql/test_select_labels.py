"""Queries on hidden and tokenized columns, against the same engine's answer on a clear table."""

import datetime as dt
import random
import re
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import hecache as he
from tests.support import staff
from tests.support.sql_engines import SERVERS, check_seeds, empty_store

pytestmark = pytest.mark.once

# These need no key on tokens, nor on hidden columns unless they compare them.
CARRYING = [
    "SELECT * FROM t ORDER BY id",
    "SELECT name, hired FROM t WHERE id > 99",
    "SELECT COUNT(name), COUNT(*) FROM t WHERE dept IS NOT NULL",
    "SELECT a.id, b.name FROM t a LEFT JOIN t b ON b.id = a.id + 4 ORDER BY 1",
    "SELECT id, name FROM t WHERE id < 2 UNION ALL SELECT id + 9, name FROM t ORDER BY 1",
    "SELECT LAG(name) OVER (ORDER BY id), CASE WHEN id > 2 THEN dept END FROM t ORDER BY id",
    "SELECT (SELECT name FROM t b WHERE b.id > a.id ORDER BY id LIMIT 1) FROM t a ORDER BY id",
]
MATCHING = [
    "SELECT dept, COUNT(*), SUM(salary) FROM t GROUP BY dept ORDER BY MIN(id)",
    "SELECT hired, COUNT(DISTINCT dept) FROM t GROUP BY 1 HAVING COUNT(*) > 1",
    "SELECT COUNT(*) FROM (SELECT DISTINCT dept, active FROM t) AS x",
    "SELECT dept, SUM(salary) OVER (PARTITION BY dept) FROM t ORDER BY id",
    "SELECT a.name, b.name FROM t a JOIN t b ON a.boss = b.emp ORDER BY a.id",
    "SELECT id FROM t WHERE emp NOT IN (SELECT boss FROM t WHERE boss IS NOT NULL) ORDER BY 1",
    "SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.boss = a.emp) ORDER BY 1",
    "SELECT id FROM t a WHERE dept IN (SELECT dept FROM t b WHERE b.emp = a.boss) ORDER BY 1",
    "SELECT (SELECT SUM(salary) FROM t b WHERE b.dept = a.dept) FROM t a ORDER BY id",
    "SELECT id FROM t WHERE dept = (SELECT dept FROM t WHERE id = 2) ORDER BY 1",
    "SELECT COUNT(*) FROM (SELECT emp FROM t UNION SELECT boss FROM t) AS x",
    "SELECT COALESCE(boss, emp), COUNT(*) FROM t GROUP BY 1 ORDER BY MIN(id)",
    "WITH d AS (SELECT dept, SUM(salary) AS s FROM t GROUP BY 1) "
    "SELECT id, s FROM t JOIN d USING (dept) ORDER BY 1",
]
RECURSIVE = (
    "WITH RECURSIVE under(emp, depth) AS (SELECT emp, 0 FROM t WHERE boss IS NULL UNION ALL "
    "SELECT t.emp, depth + 1 FROM t JOIN under ON t.boss = under.emp) "
    "SELECT emp, depth FROM under JOIN t USING (emp) ORDER BY id"
)
CONDITIONS = [
    "dept = 'ops'",
    "'lab' <> dept",
    "dept NOT IN ('ops', 'none')",
    "dept NOT IN ('ops', NULL)",
    "emp IN (2.0, 3, 4.5, 7 * 10)",
    "emp = '3'",
    "fte = 1 OR fte = 0.50",
    "bonus = 10.5",
    "active = TRUE",
    "hired = '2020-02-29'",
    "hired = DATE '2020-01-29' + INTERVAL '1' MONTH",
    "seen IN ('2024-02-01', '2024-01-31 09:30:00')",
    "CASE dept WHEN 'lab' THEN 1 ELSE 0 END = 1",
]
FINISHED = [
    "SELECT name FROM t ORDER BY name DESC, id LIMIT 3",
    "SELECT DISTINCT dept FROM t ORDER BY dept",
    "SELECT MIN(name), MAX(hired), MAX(bonus), SUM(bonus), AVG(fte), MIN(seen) FROM t",
    "SELECT dept, MAX(name), SUM(salary * fte) FROM t GROUP BY dept ORDER BY 1",
    "SELECT LOWER(TRIM(dept)) AS d, SUM(salary) FROM t GROUP BY 1 HAVING COUNT(*) > 1 ORDER BY d",
    "SELECT EXTRACT(YEAR FROM hired), COUNT(*) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT a.id, b.id FROM t a JOIN t b ON a.dept = b.site ORDER BY 1, 2",
    "SELECT a.id, b.id FROM t a JOIN t b ON LOWER(a.dept) = b.dept AND a.id < b.id ORDER BY 1, 2",
    "SELECT id FROM t WHERE site IN (SELECT dept FROM t) AND 'lab' IN (SELECT dept FROM t)",
    "SELECT COALESCE(dept, 'none'), NULLIF(name, 'bob'), COALESCE(name, dept) FROM t ORDER BY id",
    "SELECT CASE WHEN dept = 'ops' THEN 'Office' ELSE site END FROM t ORDER BY id",
    "SELECT RANK() OVER (PARTITION BY dept ORDER BY hired), MAX(name) OVER () FROM t ORDER BY id",
    "SELECT dept FROM t UNION SELECT site FROM t ORDER BY 1",
    "SELECT id FROM t WHERE active AND name LIKE '%!%' ESCAPE '!'",
    "SELECT CASE WHEN name LIKE '%100_' THEN CAST(SUBSTR(name, 5, 3) AS DOUBLE) END FROM t "
    "ORDER BY id",
    "SELECT UPPER(name), LENGTH(name), EXTRACT(MONTH FROM seen) FROM t WHERE id > 99",
    "SELECT LOWER(name) IN ('bob', NULL), LENGTH(name) NOT IN (3, 5.0) FROM t ORDER BY id",
    "SELECT id FROM t WHERE EXTRACT(YEAR FROM hired) = '2020' ORDER BY 1",
    "SELECT id FROM t WHERE COALESCE(seen, hired) < '2022-01-01' ORDER BY 1",
    "SELECT emp, name, SUM(salary) FROM t GROUP BY emp, name ORDER BY emp",
    "SELECT CASE WHEN salary > 4500 THEN name ELSE 'low' END FROM t ORDER BY id",
    "SELECT UPPER(MIN(site)), COUNT(*) FROM t WHERE name LIKE 'A%'",
    "WITH p AS (SELECT 'ops' AS d UNION ALL SELECT 'north') "
    "SELECT id, d FROM t LEFT JOIN p ON dept = d OR site = d ORDER BY 1, 2",
    "SELECT id FROM t WHERE hired = (SELECT '2020-02-29') ORDER BY 1",
    "SELECT DISTINCT 'ops', site FROM t WHERE dept <> 'ops' AND 'a' <> 'A' ORDER BY 1, 2 LIMIT 2",
    "SELECT 'x', COUNT(*) FROM t WHERE dept = '99' GROUP BY 1",
]

# A word in angle brackets stands for one of its alternatives. The first two do not recurse.
GRAMMAR = {
    "OP": "<; <=; >; >=; =; <>",
    "K": "2; 1; 0; 3; -2",
    "WORD": "'ops'; 'A'; ''; 'n'; ' '",
    "TEXT": "name; dept; name; site; UPPER(<TEXT>); LOWER(<TEXT>); TRIM(<TEXT>); RTRIM(<TEXT>); "
    "SUBSTR(<TEXT>, <K>); SUBSTR(<TEXT>, <K>, <K>); REPLACE(<TEXT>, <WORD>, <WORD>); "
    "COALESCE(<TEXT>, <WORD>); NULLIF(<TEXT>, <WORD>); <JOINED>; <SPELLED>; LOWER(<WORD>); "
    "CASE WHEN <TEST> THEN <TEXT> ELSE <WORD> END",
    "NUMBER": "emp; boss; id; fte; LENGTH(<TEXT>); INSTR(<TEXT>, <WORD>); <NUMBER> + <NUMBER>; "
    "(<NUMBER>) * <K>; emp / 2; emp % 4; ABS(<NUMBER>); EXTRACT(YEAR FROM <DAY>); "
    "EXTRACT(DAY FROM <DAY>); COALESCE(<NUMBER>, <K>); CASE WHEN <TEST> THEN <NUMBER> END; <SPAN>",
    "DAY": "hired; seen; <SHIFTED>",
    "TEST": "<TEXT> <OP> <WORD>; boss <OP> <K>; <TEXT> <OP> <TEXT>; <NUMBER> <OP> <NUMBER>; "
    "<TEXT> LIKE <PATTERN>; <TEXT> NOT LIKE <PATTERN>; <TEXT> IN (<WORD>, <TEXT>); "
    "hired BETWEEN '2019-01-31' AND '2020-12-01'; <DAY> <OP> DATE '2020-02-29'; hired <OP> seen; "
    "<TEXT> IS NULL; NOT (<TEST>); (<TEST> OR <TEST>); <TEST> AND <TEST>; bonus <OP> 7",
    "PATTERN": "'a%'; '%n%'; '_ps'; '%\\_%'; '%'",
    "QUERY": "SELECT <TEXT>, <NUMBER> FROM t ORDER BY id; "
    "SELECT id FROM t WHERE <TEST> ORDER BY 1; "
    "SELECT <TEXT>, SUM(salary), MAX(<TEXT>), SUM(<NUMBER>) FROM t GROUP BY 1 ORDER BY 1; "
    "SELECT id, <DAY> FROM t ORDER BY <TEXT> DESC, <NUMBER>, id",
}
DIALECTS = {
    "duckdb": {
        "JOINED": "(<TEXT> || <TEXT>); CONCAT(<TEXT>, <WORD>, emp); LEFT(<TEXT>, <K>)",
        "SPELLED": "STRFTIME(<DAY>, '%Y-%m'); CAST(hired AS VARCHAR); SPLIT_PART(<TEXT>, ' ', 2)",
        "SPAN": "(DATE '2024-01-01' - hired); YEAR(<DAY>); DATE_DIFF('month', <DAY>, seen)",
        "SHIFTED": "DATE_TRUNC('month', seen); (hired + INTERVAL 1 MONTH); (hired + 1)",
    },
    "sqlite": {
        "JOINED": "(<TEXT> || <TEXT>); (<WORD> || emp)",
        "SPELLED": "STRFTIME('%Y-%m', <DAY>); CAST(hired AS TEXT)",
        "SPAN": "CAST(STRFTIME('%m', <DAY>) AS INTEGER); FLOOR(JULIANDAY(<DAY>))",
        "SHIFTED": "DATE(seen); DATE(hired, '+1 month')",
    },
    "mysql": {
        "JOINED": "CONCAT(<TEXT>, <TEXT>); CONCAT_WS('-', <TEXT>, emp); LPAD(<TEXT>, 4, '*')",
        "SPELLED": "DATE_FORMAT(<DAY>, '%Y-%m'); RIGHT(<TEXT>, <K>); CAST(hired AS CHAR)",
        "SPAN": "DATEDIFF(<DAY>, '2020-01-01'); YEAR(<DAY>); CHAR_LENGTH(<TEXT>)",
        "SHIFTED": "DATE(seen); (hired + INTERVAL 1 MONTH); DATE_SUB(seen, INTERVAL emp DAY)",
    },
}


@pytest.fixture(scope="module", params=["duckdb", "sqlite", SERVERS[0]])
def store(request, key, tmp_path_factory, running):
    with empty_store(request.param, key, tmp_path_factory.mktemp("staff"), running) as store:
        store.kind = request.param
        staff.write(store, order_index=request.param != "duckdb")
        yield store


def named(table, sql):
    """The table keeps t as its alias, unless it has another."""
    sql = re.sub(r"\b(FROM|JOIN) t (?=[ab]\b)", rf"\1 {table} ", sql)
    return re.sub(r"\b(FROM|JOIN) t\b", rf"\1 {table} t", sql)


def cell(value):
    if pd.isna(value):
        return None
    if isinstance(value, str | dt.date):
        return value
    return float(Fraction(value) if isinstance(value, Decimal) else value)


def cells(frame):
    return [list(map(cell, row)) for row in frame.itertuples(index=False)]


def check(store, sql, tables=("tokens", "hidden"), params=None):
    expected = cells(store.query(named("clear", sql), params))
    for table in tables:
        assert cells(store.query(named(table, sql), params)) == expected, (table, sql)
    return expected


def check_without_key(store, key, sql, table):
    answer = store.query_without_key(named(table, sql)).he.decrypt(key)
    assert cells(answer) == cells(store.query(named("clear", sql))), (table, sql)


def test_columns_come_back_in_their_dtypes(store, key):
    expected = staff.table()[staff.LABELS]
    for table, kind in (("tokens", "token"), ("hidden", "hidden")):
        sql = f"SELECT {', '.join(staff.LABELS)} FROM {table} ORDER BY id"
        pd.testing.assert_frame_equal(store.query(sql), expected)
        pd.testing.assert_frame_equal(store.query(f"{sql} LIMIT 0"), expected[:0])
        answer = store.query_without_key(sql)
        assert all(str(each).startswith(kind) for each in answer.dtypes)
        pd.testing.assert_frame_equal(answer.he.decrypt(key), expected)


def test_carrying_needs_no_key(store, key):
    for sql in CARRYING:
        check_without_key(store, key, sql, "tokens")
        check_without_key(store, key, sql, "hidden")


def test_the_engine_matches_tokens_with_no_key(store, key):
    for sql in (*MATCHING, RECURSIVE):
        check_without_key(store, key, sql, "tokens")


def test_the_key_holder_matches_hidden_values(store):
    for sql in MATCHING:
        assert check(store, sql, ["hidden"]), sql


def test_constants_are_read_in_the_type_of_the_column(store):
    for condition in CONDITIONS:
        sql = f"SELECT id FROM t WHERE {condition} ORDER BY 1"
        assert bool(check(store, sql)) != ("NULL" in condition), sql
        assert "decrypts" not in store.explain(named("tokens", sql)), sql
    params = ["lab", dt.datetime(2020, 12, 1), Decimal("3.0")]
    assert check(store, "SELECT id FROM t WHERE dept = ? AND hired = ? AND emp = ?", params=params)


def test_a_token_may_be_a_parameter(store, key):
    sql = "SELECT SUM(salary) FROM tokens WHERE dept IN (?, ?) AND boss = ?"
    given = [key.token("ops", "dept"), key.token("lab", "dept"), key.token(1.0, "emp")]
    assert cells(store.query_without_key(sql, given).he.decrypt(key)) == [[10300]]
    assert cells(store.query(sql, given)) == [[10300]]


def test_the_key_holder_finishes_the_rest(store):
    for sql in FINISHED:
        assert bool(check(store, sql)) != ("99" in sql), sql


def test_random_expressions_agree_with_a_clear_table(store):
    grammar = GRAMMAR | DIALECTS[store.kind]

    def one(seed):
        rng = random.Random(seed)

        def expand(text, depth):
            def choose(match):
                options = grammar[match[1]].split("; ")
                is_deep = depth > 2 and match[1] in ("TEXT", "NUMBER", "DAY", "TEST")
                return expand(rng.choice(options[:2] if is_deep else options), depth + 1)

            return re.sub(r"<([A-Z]+)>", choose, text)

        check(store, expand("<QUERY>", 0), [("tokens", "hidden")[seed % 2]])

    check_seeds(range(24), one)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT id FROM tokens WHERE dept = 'ops'", r"key\.token\(value, 'dept'\)"),
        ("SELECT id FROM tokens WHERE dept = site", "comparison .* tokenized column 'dept'"),
        ("SELECT id FROM tokens WHERE site IN (SELECT dept FROM tokens)", "IN .* column 'dept'"),
        ("SELECT id FROM tokens WHERE dept = name", "domains 'dept' and 'name'"),
        ("SELECT id FROM tokens WHERE dept IN (SELECT name FROM tokens)", "domains 'dept' and"),
        ("SELECT dept FROM tokens UNION SELECT site FROM tokens", "tokenized column 'dept'"),
        ("SELECT id FROM tokens WHERE emp < boss", "by size .* tokenized column 'emp'"),
        ("SELECT id FROM tokens ORDER BY dept", "ORDER BY .* tokenized column 'dept'"),
        ("SELECT MAX(hired) FROM tokens", "MAX .* tokenized column 'hired'"),
        ("SELECT SUM(emp) FROM tokens", "SUM .* tokenized column 'emp'"),
        ("SELECT id FROM tokens WHERE active", "condition .* tokenized column 'active'"),
        ("SELECT id FROM tokens WHERE name LIKE 'A%'", "LIKE .* tokenized column 'name'"),
        ("SELECT UPPER(name) FROM hidden", "UPPER .* hidden column 'name'"),
        ("SELECT COUNT(*) FROM hidden GROUP BY dept", "GROUP BY .* hidden column 'dept'"),
        ("SELECT COUNT(DISTINCT dept) FROM hidden", r"DISTINCT\) .* hidden column 'dept'"),
    ],
)
def test_the_rest_is_refused_by_name_with_no_key(store, sql, message):
    with pytest.raises(TypeError, match=message):
        store.query_without_key(sql)


def test_what_could_never_match_is_an_error(store, key):
    other, sql = he.keygen(), "SELECT id FROM tokens WHERE dept = ?"
    with pytest.raises(TypeError, match="different keys"):
        store.query_without_key(sql, [other.token("ops", "dept")])
    with pytest.raises(TypeError, match="domains 'dept' and 'name'"):
        store.query_without_key(sql, [key.token("ops", "name")])
    with pytest.raises(TypeError, match="hold text and int"):
        store.query_without_key(sql, [key.token(5, "dept")])
    with pytest.raises(he.WrongKeyError):
        store.query(sql, [other.token("ops", "dept")])
    for table in ("tokens", "hidden"):
        with pytest.raises(TypeError, match="stores text, not int"):
            store.query(f"SELECT id FROM {table} WHERE dept = 5")
        with pytest.raises(ValueError, match="YYYY-MM-DD"):
            store.query(f"SELECT id FROM {table} WHERE hired = '29/02/2020'")
        with pytest.raises(TypeError, match="'name' holds text"):
            store.query(f"SELECT salary * name FROM {table}")


def test_the_order_index_serves_dates(store, key):
    if store.kind == "duckdb":
        pytest.skip("files have no order index")
    for condition in (
        "hired BETWEEN '2019-01-31' AND DATE '2020-12-01'",
        "hired < '2020-02-29 00:00:01'",
        "'2024-02-01' <= seen",
        "seen IN ('2024-02-01', NULL)",
    ):
        sql = f"SELECT id FROM t WHERE {condition} ORDER BY seen DESC, id LIMIT 4"
        assert check(store, sql, ["indexed"]), sql
        assert "decrypts" not in store.explain(named("indexed", sql)), sql
    for sql in (
        "SELECT DISTINCT hired FROM t ORDER BY hired",
        "SELECT hired, SUM(salary) FROM t GROUP BY hired ORDER BY hired DESC",
        "SELECT hired, COUNT(*) FROM t GROUP BY hired ORDER BY hired DESC",
        "SELECT RANK() OVER (ORDER BY seen) FROM t ORDER BY id",
    ):
        check_without_key(store, key, sql, "indexed")


def test_explain_says_who_does_what_and_shows_no_constant(store):
    text = store.explain(
        "SELECT name FROM tokens WHERE dept = 'ops' AND UPPER(name) LIKE 'ANN%' ORDER BY hired"
    )
    assert "about 2 rows, with tokenized column 'name', tokenized column 'hired'" in text
    assert "The key holder decrypts name, hired." in text
    assert "computes LIKE(UPPER(name), ?), UPPER(name) in its own memory" in text
    assert "replaced by its own token" in text
    assert "ops" not in text
    assert "ANN" not in text
