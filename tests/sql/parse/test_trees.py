"""The form of a resolved tree, and the statements that are refused before any engine sees them."""

import datetime as dt
import re
import time
from decimal import Decimal

import numpy as np
import pytest
from sqlglot import exp
from sqlglot.optimizer.qualify_columns import validate_qualify_columns
from sqlglot.optimizer.scope import traverse_scope

from hecache.sql._engines.duckdb.dialect import DuckDBDialect
from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._parse.allowed import check
from hecache.sql._parse.names import resolve
from hecache.sql._parse.nodes import call, column, has_aggregate, placeholder, value_of
from hecache.sql._parse.statement import MAX_LENGTH, parse
from hecache.sql._types import ClearType

DIALECTS = {"duckdb": DuckDBDialect, "sqlite": SQLiteDialect, "mysql": MySQLDialect}
TABLES = {
    "t": {"Id": None, "a": None, "pay": object()},
    "u": {"id": None, "b": None},
    "typed": {
        "own": ClearType("text", "category", 0, ["low", "high"], True),
        "short": ClearType("float", "float32"),
        "naive": ClearType("datetime", "datetime64[us]"),
        "zoned": ClearType("datetime", "datetime64[us, Europe/Oslo]"),
    },
}
every_dialect = pytest.mark.parametrize("name", DIALECTS)


def resolved(sql, name="duckdb", params=None, opened=None):
    def open_tables(names):
        if opened is not None:
            opened.append(names)
        return [TABLES[each.lower()] for each in names]

    dialect = DIALECTS[name]()
    return resolve(parse(sql, params, dialect), dialect, open_tables)


def values(tree):
    return [value_of(each) for each in tree.find_all(exp.Placeholder, bfs=False)]


def test_placeholders_are_equal_only_for_the_same_type_and_value():
    given = [1, True, 1.0, Decimal(1), "1", b"1", "a", "A", None, dt.date(2020, 1, 1), 10**5000]
    for i, a in enumerate(given):
        assert value_of(placeholder(a).copy()) is a
        for j, b in enumerate(given):
            assert (call("F", placeholder(a)).copy() == call("F", placeholder(b))) == (i == j)


@every_dialect
def test_every_name_is_resolved(name):
    opened = []
    tree = resolved(
        "WITH w (x) AS (SELECT id FROM t) "
        "SELECT ID, a+ 1, q.*, (SELECT b FROM u WHERE b = w.x) AS n "
        "FROM T, w, (WITH u AS (SELECT x, MAX( x ) FROM w) SELECT * FROM u) q",
        name,
        opened=opened,
    )
    (names,) = opened
    assert sorted(names) == ["T", "t", "u"]
    assert [each.meta["label"] for each in tree.expressions] == ["ID", "a+ 1", "x", "MAX( x )", "n"]
    assert [each.alias for each in tree.expressions] == ["c0", "c1", "c2", "c3", "c4"]
    assert tree.expressions[0].this == column("Id", "t1")
    assert [each.alias for each in tree.ctes] == ["_he_with1", "_he_with2"]
    assert len(list(tree.find_all(exp.With))) == 1
    for table in tree.find_all(exp.Table):
        assert table.name.startswith("_he_with") or names[table.meta["table"]] == table.name
    # sqlglot's own analysis finds the source of every column, and no alias twice.
    validate_qualify_columns(tree)
    aliases = [alias for scope in traverse_scope(tree) for alias in scope.selected_sources]
    assert sorted(aliases) == [f"t{number}" for number in range(1, 8)]


def test_labels_are_the_text_as_written():
    tree = resolved("SELECT DISTINCT a IS DISTINCT FROM 1, (a), SUM(a) 'x y', t.A FROM t", "sqlite")
    labels = [each.meta["label"] for each in tree.expressions]
    assert labels == ["a IS DISTINCT FROM 1", "(a)", "x y", "A"]


@every_dialect
def test_an_encrypted_column_gives_way_to_its_sum(name):
    for source in ("t", "(SELECT a, -pay AS pay FROM t) q"):
        sql = f"SELECT SUM(pay) AS pay FROM {source} GROUP BY a HAVING pay > 1 ORDER BY -pay"
        tree = resolved(sql, name)
        total = tree.expressions[0].this
        assert tree.args["having"].this.this == total
        assert tree.args["order"].expressions[0].this == exp.Neg(this=total.copy())


def test_windows_and_subqueries_are_no_aggregates():
    items = "SUM(a) OVER (), (SELECT SUM(b) FROM u), MAX(a, 1), SUM(SUM(a)) OVER (), 1 + MAX(a)"
    tree = resolved(f"SELECT {items} FROM t", "sqlite")
    assert [has_aggregate(each) for each in tree.expressions] == [False, False, False, True, True]


@every_dialect
def test_changes_are_resolved_under_the_written_name(name):
    tree = resolved("UPDATE t AS s SET ID = s.A WHERE id = 1", name)
    assert tree.expressions == [exp.EQ(this=column("Id", "s"), expression=column("a", "s"))]
    assert tree.this.meta["table"] == 0
    assert resolved("DELETE FROM T WHERE id", name).args["where"].this == column("Id", "T")


@every_dialect
def test_constants_take_the_form_of_their_column(name):
    exact = float(np.float32(0.1))
    sql = "SELECT 1 FROM (SELECT MAX(short) AS s FROM typed) q WHERE s IN (?, ?, ?)"
    stored = exact if name == "duckdb" else 0.1
    assert values(resolved(sql, name, [exact, 0.1, 0.1 + 1e-12])) == [stored, stored, 0.1 + 1e-12]
    sql = "SELECT 1 FROM typed WHERE zoned < '2020-01-01 01:00+01:00' AND naive = ?"
    tree = resolved(sql, name, ["2020-01-01T10:00"])
    naive = dt.datetime(2020, 1, 1, 10) if name == "sqlite" else "2020-01-01T10:00"
    assert values(tree) == [dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc), naive]
    for test in ("z > '2020-01-01'", "(SELECT MIN(z) FROM w) = DATE '2020-01-01'"):
        with pytest.raises(ValueError, match="Europe/Oslo"):
            resolved(f"WITH w AS (SELECT zoned AS z FROM typed) SELECT 1 FROM w WHERE {test}", name)


def test_sqlite_compares_a_computed_midnight_as_it_stores_one():
    tree = resolved("SELECT naive = DATETIME(naive, '+1 day') FROM typed", "sqlite")
    sql, params = SQLiteDialect().render(tree.expressions[0].this)
    assert sql == "`t1`.`naive` = REPLACE(DATETIME(`t1`.`naive`, ?), ?, ?)"
    assert params == ["+1 day", " 00:00:00", ""]


def test_sqlite_reads_the_clock_once():
    dialect = SQLiteDialect()
    tree = resolved("SELECT DATE(), STRFTIME('now', COALESCE(a, 'NOW')) FROM t", "sqlite")
    now, *others = dialect.render(tree)[1]
    time.sleep(0.002)
    assert dialect.render(tree)[1] == [now, *others] == [now, "now", now]
    assert abs(dt.datetime.fromisoformat(now).timestamp() - time.time()) < 60


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM typed ORDER BY COALESCE(own, 'x')",
        "SELECT MAX(own) FROM (SELECT 'a' AS own UNION SELECT own FROM typed) q",
        "SELECT RANK() OVER (ORDER BY own) FROM typed",
        "SELECT LAG(own) OVER () < 'low' FROM typed",
        "SELECT QUANTILE_DISC(own, 0.5) FROM typed",
        "SELECT own FROM typed UNION SELECT own FROM typed ORDER BY 1",
    ],
)
def test_categories_with_their_own_order_are_not_sorted(sql):
    with pytest.raises(TypeError, match="'own' has categories in an order of their own"):
        resolved(sql)
    resolved(sql.replace("own", "short"))


# A line that starts with the names of dialects and a colon is only for them.
REFUSED = """
SELECT RANDOM() -> RANDOM
sqlite mysql: SELECT `abs`(1) -> function ABS
SELECT main.abs(1) -> function ABS
SELECT CURRENT_TIMESTAMP -> CURRENT TIMESTAMP
SELECT CURRENT_SETTING('x') -> CURRENT_SETTING
SELECT @a -> variable|PARAMETER|placeholder
SELECT * FROM read_csv('a.csv') -> READ_CSV
SELECT * FROM 'a.csv' -> path
SELECT * FROM abs(1) -> ABS as a table
SELECT * FROM other.t -> database
SELECT * FROM t, LATERAL (SELECT a) q -> LATERAL|not valid
SELECT * FROM (t JOIN u USING (id)) -> parentheses
SELECT * FROM (VALUES (1)) v -> VALUES
SELECT * FROM t OUTER JOIN u USING (id) -> OUTER JOIN
duckdb: SELECT * FROM t SEMI JOIN u USING (id) -> SEMI JOIN
duckdb: SELECT * FROM t ASOF JOIN u USING (id) -> ASOF JOIN
duckdb: SELECT * FROM t USING SAMPLE 1 -> SAMPLE
duckdb mysql: SELECT 1 FROM typed, t RIGHT JOIN u USING (id) -> after a comma
SELECT * FROM t JOIN u USING (a) -> no column 'a'
SELECT * FROM t JOIN u USING (id, ID) -> once
SELECT * FROM t, t -> twice
SELECT id FROM t, u -> several tables
SELECT x FROM (SELECT 1 AS x, 2 AS x) q -> several results
SELECT a AS x, id AS x FROM t ORDER BY x -> several results
SELECT u.a FROM t -> no table 'u'
SELECT (SELECT t.b FROM u) FROM t -> no column 'b'.*'pay'
SELECT * FROM t, (SELECT a) q -> no column 'a'
mysql: SELECT a AS x FROM t WHERE x > 1 -> no column 'x'
SELECT * -> FROM
SELECT SUM(*) FROM t -> in an expression
SELECT _he_slot_5 FROM t -> _he_
SELECT * FROM _HE_blocks_t -> _he_
SELECT 1 FROM t AS _he_with1 -> _he_
WITH _he_with1 AS (SELECT 1) SELECT 1 -> _he_
WITH w AS (SELECT 1), W AS (SELECT 2) SELECT 1 -> twice
WITH w (x, y) AS (SELECT 1) SELECT * FROM w -> 2 are named
WITH RECURSIVE w AS (SELECT * FROM w) SELECT * FROM w -> reads itself
WITH RECURSIVE T AS (SELECT (SELECT a FROM t)) SELECT * FROM t -> 'T' of WITH reads itself
SELECT * FROM (t) -> parentheses
sqlite: WITH t AS (SELECT * FROM t) SELECT * FROM t -> reads itself
sqlite: WITH v AS (SELECT 1 UNION SELECT 2 FROM w), w AS (FROM v) FROM v -> another
SELECT (WITH w AS (SELECT a) SELECT * FROM w) FROM t -> outer query's column 'a'
SELECT (SELECT SUM(a) FROM u) FROM t -> only the outer query's
SELECT (SELECT * FROM u) -> 1 column, not 2
SELECT 1 IN (SELECT 1, 2) -> 1 column, not 2
SELECT 1 UNION SELECT 1, 2 -> 1 and 2
duckdb: SELECT 1 UNION BY NAME SELECT 1 -> BY_NAME
SELECT 1 = ANY (SELECT 1) -> ANY
SELECT (1, 2) IN (SELECT 1, 2) -> TUPLE
SELECT 1 FROM t WHERE SUM(a) > 1 -> aggregate in WHERE
SELECT 1 FROM t JOIN u ON MAX(a) = 1 -> aggregate in ON
SELECT SUM(a) FROM t GROUP BY 1 -> aggregate in GROUP BY
SELECT SUM(a) AS s FROM t ORDER BY SUM(s) -> aggregate of an aggregate
SELECT SUM(a, id) FROM t -> 1 argument, not 2
SELECT QUANTILE_CONT(a, id) FROM t -> from 0 to 1
SELECT a FROM t HAVING a > 1 -> use WHERE
SELECT a FROM t GROUP BY ROLLUP (a) -> ROLLUP
mysql: SELECT a FROM t GROUP BY a WITH ROLLUP -> ROLLUP
duckdb: SELECT DISTINCT ON (a) id FROM t -> ON in DISTINCT
duckdb: SELECT a COLLATE NOCASE FROM t -> COLLATE
duckdb: SELECT MAX(a, 2) FROM t -> GREATEST
duckdb: SELECT a::INT[] FROM t -> CAST
duckdb: SELECT a FROM t QUALIFY a > 1 -> without a window
SELECT RANK() FROM t -> OVER
SELECT ABS(a) OVER () FROM t -> ABS before OVER
SELECT SUM(a) OVER w FROM t -> no window 'w'
SELECT 1 FROM t WHERE RANK() OVER () = 1 -> window function .* in WHERE
SELECT a FROM t GROUP BY a HAVING RANK() OVER () = 1 -> window function .* in HAVING
SELECT SUM(RANK() OVER ()) FROM t -> inside an aggregate
SELECT LAG(RANK() OVER ()) OVER () FROM t -> inside another
duckdb: SELECT LAG(a IGNORE NULLS) OVER () FROM t -> IGNORE NULLS
SELECT SUM(a) OVER (ORDER BY a GROUPS 1 PRECEDING) FROM t -> GROUPS
SELECT SUM(a) OVER (ORDER BY a ROWS id PRECEDING) FROM t -> constant whole number
SELECT SUM(a) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM t -> after its end
SELECT SUM(a) OVER (RANGE 1 PRECEDING) FROM t -> exactly one key
SELECT SUM(a) OVER (ROWS CURRENT ROW EXCLUDE TIES) FROM t -> EXCLUDE
SELECT a FROM t ORDER BY 2 -> ORDER BY 2
SELECT a FROM t LIMIT -1 -> LIMIT
SELECT a FROM t FOR UPDATE -> FOR UPDATE
SELECT 1 = a > 5 FROM t -> parentheses
SELECT 0b11 -> number|BIT
SELECT 'a' 'b' -> string
SELECT 'a -> quote
SELECT 1 /*!, 2 */ -> comment
SELECT 1 = %s -> placeholder
SELECT 1; SELECT 2 -> one statement
SELECT FROM t -> not valid SQL
SELECT 1 + -> not valid SQL
ELSE 1 -> not valid SQL
mysql: SELECT a <=> id < 1 FROM t -> parentheses
mysql: SELECT a || a FROM t -> on MySQL
sqlite: SELECT a + INTERVAL 1 DAY FROM t -> INTERVAL
sqlite: SELECT EXTRACT(WEEK FROM a) FROM t -> WEEK
SHOW TABLES -> SHOW
SET threads = 1 -> SET
INSERT INTO t VALUES (1) -> execute
DELETE FROM t WHERE a IN (SELECT 1) -> subquery
DELETE FROM t WHERE SUM(a) -> aggregate in DELETE
UPDATE t SET a = MAX(a) -> aggregate in UPDATE
UPDATE t SET b = 1 -> no column 'b'
"""


@every_dialect
def test_refusals_name_the_cause(name):
    wrong = []
    for line in REFUSED.strip().splitlines():
        names, _, rest = line.rpartition(": ")
        sql, cause = rest.split(" -> ")
        if names and name not in names:
            continue
        try:
            resolved(sql, name)
            wrong.append((sql, "accepted"))
        except ValueError as error:
            wrong += [] if re.search(cause, str(error)) else [(sql, str(error))]
    assert not wrong, "\n".join(map(str, wrong))


@every_dialect
@pytest.mark.parametrize(
    "sql", ["DROP secret", "CREATE secret x y", "WITH w AS (DROP secret) FROM w"]
)
def test_a_malformed_statement_is_not_logged(name, sql, caplog):
    with pytest.raises(ValueError, match=r"not supported|not valid"):
        resolved(sql, name)
    assert "secret" not in caplog.text


def test_the_values_of_an_insert_are_checked():
    dialect = SQLiteDialect()
    tree = parse("INSERT INTO t (a) VALUES (ABS(-1), a, (SELECT 1), SUM(1), ~1)", None, dialect)
    good, *bad = tree.expression.expressions[0].expressions
    check(good, dialect)
    for node, cause in zip(bad, ("column 'a'", "subquery", "aggregate", "BITWISE"), strict=True):
        with pytest.raises(ValueError, match=cause):
            check(node, dialect)


def test_what_only_printing_refuses(key):
    tree = resolved("SELECT a + ? FROM t", "mysql", [key.encrypt(1)])
    with pytest.raises(ValueError, match="encrypted parameter"):
        MySQLDialect().render(tree)
    tree = resolved("SELECT SUM(a) OVER (ORDER BY a NULLS LAST RANGE 1 PRECEDING) FROM t", "mysql")
    with pytest.raises(ValueError, match="RANGE frame"):
        MySQLDialect().render(tree)


DOUBLING = ", ".join(f"x{i} + x{i} AS x{i + 1}" for i in range(60))
TOO_LARGE = {
    "characters": "SELECT 1" + " " * MAX_LENGTH,
    "recursion limit": "SELECT " + "(" * 500 + "1" + ")" * 500,
    "CROSS JOIN": "SELECT 1 FROM t" + "".join(f" JOIN t t{i}" for i in range(60)),
    "their product": "WITH " + ", ".join(f"w{i} AS (SELECT 1)" for i in range(1500)) + " SELECT 1",
    "aliases stand for": f"SELECT 1 AS x0, {DOUBLING}",
}


@pytest.mark.parametrize("cause", TOO_LARGE)
def test_too_much_work_is_refused(cause):
    with pytest.raises(ValueError, match=cause):
        resolved(TOO_LARGE[cause])


@pytest.mark.parametrize("operator", ["OR", "+"])
def test_a_long_run_of_operators_is_not_nesting(operator):
    tree = resolved(f"SELECT {f' {operator} '.join(['a'] * 1200)} FROM t", "sqlite")
    assert SQLiteDialect().render(tree)[0].count(operator) == 1199
