"""An engine gives the same rows for a statement as it was typed and as it is printed."""

import datetime as dt
from decimal import Decimal

import pytest
from sqlglot import exp

from hecache.sql._parse.nodes import call, column, integer, placeholder

# Statements end with a semicolon. One that starts with engines' names and a colon is only for them.
STATEMENTS = r"""
SELECT * FROM staff;
SELECT s.*, ID + 1, s.Age FROM staff s;
SELECT 1, 'a', NULL;
SELECT 1 WHERE 1 = 0;
SELECT age / 7, -age % 7, 1.5 + age % 4 * 2, age - -1, +age, 2 * age & 12 | 1, 1e2 + .5 + age,
  age - (id - 1), NOT age > 30 AND id < 3 OR dept = 'ops', (age > 30) = (id > 3) FROM staff;
SELECT dept IS NOT NULL, dept NOT LIKE 'o%', dept LIKE 'o!%' ESCAPE '!', age NOT IN (30, 41),
  age NOT BETWEEN 26 AND 41, (age > 30) IS NOT TRUE, LENGTH('\q\n\\\_'), 'it''s ? :x' FROM staff;
SELECT CAST(pay AS DECIMAL(4, 1)), CAST(age AS CHAR(5)), ROUND(pay, 1), SUBSTR(dept, 2),
  CASE age % 2 WHEN 0 THEN 'even' END, COALESCE(dept, '?'), hired <= '2020-01-31' FROM staff;
sqlite: SELECT dept || age * 2, 2 * age || 1, MAX(age, 40), dept GLOB 'o*', dept IS NOT 'ops',
  dept = 'OPS' COLLATE NOCASE, age IS NOT NULL + 1, IIF(age, 1, 2), "age", HEX(x'0a') FROM staff;
mysql mariadb: SELECT age DIV 7, age <=> NULL, 1 <=> (id < 3), (id) LIKE 1,
  LEFT(dept, 1), hired + INTERVAL 3 DAY, "age",
  DATE_ADD(hired, INTERVAL id + 1 MONTH), DATE_FORMAT(hired, '%d %m'), LOG(2, age), 1 | age & 2,
  CAST(pay AS SIGNED INTEGER), DATEDIFF(hired, DATE '2020-01-01'), id 'n' FROM staff;
sqlite duckdb: SELECT age IS DISTINCT FROM 41, age IS NOT DISTINCT FROM NULL FROM staff;
duckdb mysql mariadb: SELECT SUBSTRING(dept FROM 2 FOR 1), SUBSTRING(dept FROM 2),
  EXTRACT(YEAR FROM hired), DATE '1998-12-01' - INTERVAL '90' DAY FROM staff;
duckdb: SELECT age // 7, -age ^ 2, 2 * age ** 2, dept ILIKE 'O%', dept NOT ILIKE 'O%',
  'a' || id + 1,
  pay::INT, -pay::DECIMAL(5, 1), '2020-02-03'::DATE, id::VARCHAR || 'x', (id + 1)::DOUBLE,
  hired::TIMESTAMP, pay::FLOAT, id::INT8::TEXT, TRY_CAST(dept AS INTEGER), TIME '10:00:00',
  CAST(id AS DOUBLE PRECISION), TIMESTAMP '2020-01-01 10:00:00' FROM staff;
duckdb: SELECT DATE_TRUNC('month', hired), DATE_PART('year', hired), STRFTIME(hired, '%Y'),
  DATE_DIFF('day', hired, DATE '2022-01-01'), MONTH(hired), CONTAINS(dept, 'p'), LOG(id),
  STARTS_WITH(dept, 'o'), SPLIT_PART(dept, 'p', 1), EXTRACT('dow' FROM hired), IF(id > 2, 1, 2),
  REGEXP_MATCHES(dept, '^\w'), GREATEST(age, 30), CONCAT(dept, id), DATE(hired) FROM staff;
duckdb: SELECT hired + INTERVAL 3 DAY, hired - INTERVAL '2 months', hired + INTERVAL (id) YEAR,
  hired + INTERVAL '1 year 2 days', hired + INTERVAL '1.5 days', hired + INTERVAL '3 mins',
  hired + INTERVAL '-2' DAY, hired + INTERVAL '1' QUARTER, hired + id * INTERVAL 1 WEEK FROM staff;
duckdb: SELECT COUNT_IF(age > 30), BOOL_AND(id > 0), MEDIAN(pay), QUANTILE_CONT(age, 0.3), COUNT(),
  QUANTILE_DISC(age, 0.5) FILTER (WHERE id > 1), STDDEV(age) FROM staff;
duckdb: SELECT * EXCLUDE (pay, hired) FROM staff;
duckdb: FROM sites;
duckdb: FROM sites SELECT city;
duckdb: SELECT s.* EXCLUDE id, t.* EXCLUDE (dept), FROM staff s JOIN sites t USING (dept);
duckdb: SELECT * EXCLUDE (dept) FROM staff JOIN sites USING (dept);
duckdb: SELECT age + 1 AS a, a * 2 AS b, -id AS id, id + b FROM staff;
duckdb: SELECT dept, age > 30, 1, SUM(pay) FROM staff GROUP BY ALL ORDER BY ALL DESC;
duckdb: SELECT 1 FROM staff GROUP BY ALL;
duckdb: SELECT 1, COUNT(*) FROM staff WHERE id < 0 GROUP BY ALL;
duckdb: SELECT id, RANK() OVER (ORDER BY age) AS r FROM staff QUALIFY r < 3;
duckdb: SELECT -id AS id FROM staff QUALIFY ROW_NUMBER() OVER (PARTITION BY dept ORDER BY id) = 1;
duckdb: SELECT id, RANK() OVER (ORDER BY id) AS age FROM staff QUALIFY age > 3;
duckdb: SELECT a, b FROM sites AS s(a, b); duckdb: SELECT id FROM staff ORDER BY id OFFSET 5;
duckdb: SELECT DATE_TRUNC('year', hired), dept || 'x', COUNT(*) FROM staff GROUP BY 1, dept || 'x';

SELECT id, -age AS age FROM staff ORDER BY age, id;
SELECT id, -age AS age FROM staff ORDER BY (age), id;
SELECT id, -age AS age FROM staff ORDER BY +age, id;
sqlite duckdb mariadb: SELECT id, -age AS age FROM staff ORDER BY age + 0, id;
SELECT id, age + 1 AS a FROM staff ORDER BY -a * 2, 1 DESC;
SELECT id FROM staff ORDER BY 1 + 1, age DESC, id LIMIT 3 OFFSET 1;
sqlite mysql mariadb: SELECT id FROM staff ORDER BY id LIMIT 2, 3;
sqlite duckdb: SELECT id FROM staff ORDER BY age DESC NULLS FIRST, pay NULLS LAST, id;
sqlite: SELECT UPPER(dept) AS d, id FROM staff ORDER BY 1 COLLATE NOCASE, 2;
sqlite duckdb: SELECT age + 1 AS a, -id AS id FROM staff WHERE a * 2 > 60 AND id > 1;
SELECT age % 5 AS r, COUNT(*) FROM staff GROUP BY r HAVING r > 0 AND MIN(id) < 9 ORDER BY r;
SELECT age + id AS r, COUNT(*) + 1 AS n FROM staff GROUP BY 1 HAVING r + n > 33;
SELECT age % 2 AS age, COUNT(*) FROM staff GROUP BY age;
SELECT dept, SUM(age) AS age FROM staff GROUP BY dept HAVING SUM(age) > 45;
duckdb mysql mariadb: SELECT dept, SUM(age) AS age FROM staff GROUP BY dept HAVING age > 45;
duckdb mysql mariadb: SELECT SUM(id) AS age FROM staff GROUP BY age HAVING age > 26;
SELECT 5 AS k, COUNT(*) FROM staff GROUP BY k;
SELECT 5 AS k, COUNT(*) FROM staff WHERE id < 0 GROUP BY 1;
SELECT COUNT(*) FROM staff HAVING COUNT(*) > 1;
duckdb mysql: SELECT 1 FROM staff HAVING MAX(id) > 1;
SELECT DISTINCT age % 2, COALESCE(dept, 'x') AS d FROM staff ORDER BY d DESC, 1;
SELECT COUNT(DISTINCT age), SUM(DISTINCT pay), AVG(age), MIN(dept), MAX(hired) FROM staff;
sqlite duckdb: SELECT COUNT(*) FILTER (WHERE age > 30), SUM(DISTINCT pay) FILTER (WHERE id > 1),
  AVG(id) FILTER (WHERE id > 99) FROM staff;

SELECT * FROM staff JOIN sites USING (dept); SELECT * FROM staff LEFT JOIN sites USING (dept);
SELECT * FROM staff RIGHT JOIN sites USING (dept); SELECT * FROM sites NATURAL JOIN teams;
SELECT * FROM sites NATURAL RIGHT OUTER JOIN teams;
SELECT * FROM sites JOIN teams USING (floor, dept);
SELECT * FROM staff JOIN sites USING (dept) LEFT JOIN teams USING (floor);
SELECT * FROM staff RIGHT JOIN sites USING (dept) RIGHT JOIN teams USING (dept);
SELECT dept, staff.dept, sites.dept, sites.* FROM staff RIGHT JOIN sites USING (dept);
sqlite duckdb: SELECT *, dept FROM staff FULL JOIN sites USING (dept) FULL JOIN teams USING (dept);
sqlite duckdb: SELECT id, city FROM staff s FULL OUTER JOIN sites t ON s.dept = t.dept AND id > 1;
SELECT id, city, c0 FROM staff, sites CROSS JOIN teams WHERE staff.dept = teams.dept;
SELECT id, city, c0 FROM staff, sites LEFT JOIN teams ON sites.dept = teams.dept;
duckdb mysql mariadb: SELECT id, city, c0 FROM staff, sites NATURAL JOIN teams;
duckdb mysql mariadb: SELECT id, city, c0 FROM staff, sites JOIN teams USING (dept);
SELECT id, city, c0 FROM staff CROSS JOIN sites RIGHT JOIN teams ON id = teams.floor + 1;
sqlite: SELECT id, city, c0 FROM staff, sites RIGHT JOIN teams ON id = teams.floor + 1;
SELECT id, city FROM staff LEFT JOIN sites ON TRUE; SELECT t2.id FROM staff t2, sites t1;
SELECT floor AS c1, c0 FROM teams ORDER BY c0;

SELECT id, (SELECT MAX(age) FROM staff i WHERE i.dept = staff.dept) AS m FROM staff ORDER BY m, id;
SELECT id FROM staff WHERE EXISTS (SELECT * FROM sites WHERE dept = staff.dept AND floor < id);
SELECT id, NOT EXISTS (SELECT 1 FROM sites WHERE floor = id), id IN (SELECT floor
  FROM teams) FROM staff;
SELECT id FROM staff WHERE dept NOT IN (SELECT dept FROM sites UNION SELECT 'law');
SELECT id FROM staff s WHERE age > (SELECT MIN(age) FROM staff WHERE id IN
  (SELECT floor FROM sites WHERE floor < s.id));
SELECT dept FROM staff GROUP BY dept HAVING SUM(id) > (SELECT SUM(floor) FROM sites
  WHERE dept = staff.dept);
SELECT DISTINCT (SELECT COUNT(*) FROM sites WHERE floor < id) AS n FROM staff ORDER BY n;
SELECT (SELECT COUNT(*) FROM sites WHERE floor < id) AS n, COUNT(*) FROM staff GROUP BY n;
SELECT q.n + 1, dept FROM (SELECT dept, COUNT(*) AS n FROM staff GROUP BY dept) q WHERE n > 1;
SELECT * FROM (SELECT id, age + 1 FROM staff ORDER BY id DESC LIMIT 3) AS a
  JOIN (SELECT 6 AS id) b USING (id);
duckdb mysql: SELECT b, a FROM (SELECT id, age FROM staff) AS q (a, b);
sqlite duckdb: SELECT id FROM (SELECT id FROM staff), (SELECT 1);
WITH a (x, y) AS (SELECT id, age FROM staff), b AS (SELECT x FROM a WHERE y > 26)
  SELECT * FROM a JOIN b USING (x) WHERE x < (SELECT MAX(x) FROM b);
WITH sites AS (SELECT 1 AS floor) SELECT *
  FROM sites, (WITH sites AS (SELECT 2 AS f) SELECT f FROM sites) q;
duckdb mysql mariadb: WITH staff AS (SELECT id FROM staff WHERE id > 5) SELECT * FROM staff;
sqlite: WITH b AS (SELECT x + 1 AS y FROM a), a AS (SELECT 1 AS x) SELECT y FROM b;
SELECT id, city FROM staff JOIN sites ON (SELECT MAX(floor) = id FROM teams);
sqlite: SELECT id, (SELECT d FROM sites, (SELECT dept AS d) q WHERE floor = 1) FROM staff;
sqlite: SELECT id, RANK() OVER w, COUNT(*) OVER w FROM staff
  WINDOW w AS (ORDER BY (SELECT MAX(floor) FROM teams WHERE floor < id));
sqlite duckdb mariadb: WITH Sites AS (SELECT 1 AS x) SELECT x FROM SITES;
sqlite duckdb: WITH b AS (SELECT 1 AS x) SELECT * FROM (WITH a AS (SELECT x FROM b),
  b AS (SELECT 2 AS x) SELECT x FROM a) q;
mysql: WITH sites AS (SELECT -1 AS floor) SELECT 1 AS x UNION SELECT 2
  ORDER BY x * (SELECT MIN(floor) FROM sites) LIMIT 1;
sqlite duckdb: WITH a AS MATERIALIZED (SELECT 1 AS x), unread AS (SELECT 2) SELECT x FROM a;
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5),
  u AS (SELECT 1 AS j UNION SELECT 1 UNION ALL SELECT 2) SELECT i, dept FROM n, u, staff
  WHERE id = i + j;
sqlite: WITH n AS (SELECT 1 AS i UNION SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n;

SELECT dept FROM staff UNION SELECT dept FROM sites ORDER BY dept DESC LIMIT 3;
SELECT id, age FROM staff UNION ALL SELECT floor, c0 FROM teams ORDER BY 2, 1;
SELECT id FROM staff UNION SELECT 9 INTERSECT SELECT floor FROM sites;
SELECT id FROM staff EXCEPT SELECT floor FROM sites INTERSECT SELECT floor
  FROM teams UNION ALL SELECT 3;
SELECT floor FROM sites INTERSECT SELECT floor FROM teams UNION SELECT 9 EXCEPT SELECT 1;
WITH a AS (SELECT 1 AS x) SELECT x FROM a UNION ALL SELECT x + 1 FROM a ORDER BY x DESC;
duckdb mysql mariadb: (SELECT id FROM staff
  ORDER BY id DESC LIMIT 2) UNION ALL (SELECT 1) ORDER BY id;
duckdb mysql mariadb: SELECT id FROM staff EXCEPT (SELECT floor FROM sites EXCEPT SELECT 2);
duckdb mysql mariadb: (SELECT 9 UNION SELECT 2) INTERSECT SELECT floor FROM sites;
duckdb mysql mariadb: SELECT floor FROM sites EXCEPT ALL SELECT 2;
mysql: (SELECT id FROM staff ORDER BY id LIMIT 4) ORDER BY id DESC LIMIT 2;

SELECT id, ROW_NUMBER() OVER (ORDER BY age DESC, id), RANK() OVER w, DENSE_RANK() OVER w,
  PERCENT_RANK() OVER w, CUME_DIST() OVER w, SUM(pay) OVER w, COUNT(*) OVER () FROM staff
  WINDOW w AS (PARTITION BY dept ORDER BY age);
SELECT id, NTILE(3) OVER v, LAG(age) OVER v, LEAD(age, 2) OVER v, FIRST_VALUE(age) OVER v,
  LAST_VALUE(age) OVER (v ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING), NTH_VALUE(id, 2) OVER v
  FROM staff WINDOW v AS (ORDER BY id);
SELECT id, SUM(id) OVER (ORDER BY id rows 2 preceding), MAX(age) OVER (w ORDER BY id),
  COUNT(*) OVER (ORDER BY age RANGE BETWEEN 5 PRECEDING AND 11 FOLLOWING) FROM staff
  WINDOW w AS (PARTITION BY dept);
SELECT dept, SUM(SUM(id)) OVER (ORDER BY MIN(id)) FROM staff GROUP BY dept
  ORDER BY RANK() OVER (ORDER BY MAX(id));
sqlite duckdb: SELECT id, SUM(id) FILTER (WHERE age > 26) OVER (ORDER BY id) FROM staff;

SELECT dept, SUM(pay * (1 - 0.25) * (1 + age)) AS revenue, AVG(age), COUNT(*) FROM staff
  WHERE hired <= '2021-06-01' AND pay BETWEEN 5 AND 100 GROUP BY dept ORDER BY revenue DESC;
SELECT n, COUNT(*) AS dist FROM (SELECT city, COUNT(id) AS n FROM sites LEFT OUTER JOIN staff
  ON sites.dept = staff.dept AND city NOT LIKE '%x%' GROUP BY city) AS c GROUP BY n
  ORDER BY dist DESC, n DESC
"""


def differences(clear):
    found, count = [], 0
    for text in STATEMENTS.split(";"):
        engines, colon, sql = text.strip().partition(": ")
        if not (colon and engines.islower()):
            engines, sql = clear.name, text.strip()
        if clear.name not in engines.split():
            continue
        count += 1
        try:
            expected, tree = clear.run(sql), clear.resolved(sql)
            actual = clear.rows(tree)
        except Exception as error:
            found.append(f"{sql}\n{error!r}")
            continue
        if not tree.args.get("order"):
            expected, actual = sorted(expected, key=repr), sorted(actual, key=repr)
        if actual != expected:
            found.append(f"{sql}\n{actual}\n{expected}")
    assert count > 60
    return "\n\n".join(found)


def test_statements_keep_their_rows(stored):
    assert not (found := differences(stored)), found


def test_statements_keep_their_rows_on_duckdb(duck):
    assert not (found := differences(duck)), found


def check_what_the_engine_lacks(clear):
    """The expected rows are worked out from the tables in conftest.py."""
    for sql, expected in {
        "SELECT id FROM staff ORDER BY age NULLS LAST, id DESC LIMIT 9 OFFSET 4": [2, 6, 3],
        "SELECT DISTINCT age + 1 FROM staff ORDER BY 1 DESC NULLS FIRST": [None, 59, 42, 31, 26],
        "SELECT RANK() OVER (ORDER BY age NULLS LAST) FROM staff ORDER BY id LIMIT 3": [3, 4, 7],
        "SELECT id FROM staff ORDER BY id OFFSET 5": [6, 7],
        "SELECT COUNT(*) FILTER (WHERE age > 30) FROM staff": [3],
        "SELECT 4 FROM staff HAVING MAX(id) = 7": [4],
        "SELECT COUNT(*) FROM staff GROUP BY age + 1 HAVING age + 1 > 58": [1],
        "SELECT b FROM (SELECT 1, 2) AS q (a, b)": [2],
        "(SELECT id FROM staff ORDER BY id LIMIT 4) ORDER BY id DESC LIMIT 2": [4, 3],
        "SELECT 7 EXCEPT (SELECT id FROM staff ORDER BY id LIMIT 2)": [7],
        "SELECT 2 EXCEPT (SELECT id FROM staff EXCEPT SELECT 2)": [2],
        "SELECT SUBSTRING(city FROM 2 FOR 2) FROM sites WHERE floor = 1": ["sl"],
        "SELECT EXTRACT(QUARTER FROM hired) * 10000 + EXTRACT(YEAR FROM hired) "
        "+ EXTRACT(DAY FROM hired) FROM staff WHERE id = 5": [32035],
        "SELECT id FROM staff WHERE hired = DATE '2020-03-31' - INTERVAL '2' MONTH (3)": [1],
        "SELECT COUNT(*) FROM sites WHERE 0.06 + 0.01 = 0.07": [4],
    }.items():
        assert [value for (value,) in clear.query(sql)] == expected, sql


def check_windows_with_keys_in_common(clear):
    """MariaDB gives wrong values for these as they are typed, though not for each alone."""
    items = [
        "RANK() OVER (ORDER BY id)",
        "COUNT(*) OVER ()",
        "COUNT(*) OVER (PARTITION BY dept, age ORDER BY id)",
    ]
    alone = [dict(clear.run(f"SELECT id, {item} FROM staff")) for item in items]
    rows = clear.query(f"SELECT id, {', '.join(items)} FROM staff ORDER BY id")
    assert rows == [(row, *(each[row] for each in alone)) for row in range(1, 8)]


def check_values(clear):
    values = [None, -(2**40), 0.1, -1e300, "", "a'\\\"`?%s\0--\n\u00a0é", b"", b"\0'\xff"]
    assert list(clear.query("SELECT " + ", ".join("?" * len(values)), values)[0]) == values
    sql = "SELECT id - :n, COUNT(*) FROM staff WHERE hired = :d AND pay = :p GROUP BY id - :n"
    params = {"n": -2, "d": dt.date(2020, 1, 31), "p": Decimal("10.50")}
    assert clear.query(f"{sql} LIMIT :one", params | {"one": 1}) == [(3, 1)]
    assert clear.query('SELECT 1 AS "a""`?" ORDER BY 1') == [(1,)]


def check_built_trees(clear):
    """As the planner builds them: without parentheses, and with subtrees in several places."""
    two, yes = integer(2), exp.EQ(this=integer(1), expression=integer(1))
    no, three = exp.Not(this=yes), exp.Add(this=integer(1), expression=two)
    for node, expected in [
        (exp.Mul(this=three, expression=three), 9),
        (exp.Sub(this=two, expression=three), -1),
        (exp.Neg(this=exp.Neg(this=three)), 3),
        (exp.And(this=exp.Or(this=yes, expression=yes), expression=no), False),
        (exp.Is(this=no, expression=exp.Null()), False),
        (exp.EQ(this=no, expression=no), True),
        (exp.NullSafeEQ(this=exp.Null(), expression=exp.Null()), True),
        (exp.Exists(this=exp.Select(expressions=[two], having=exp.Having(this=no))), False),
        (exp.Case(ifs=[exp.If(this=no, true=two)], default=three), 3),
        (clear.dialect().as_number(three), 3),
    ]:
        select = exp.Select(expressions=[node], where=exp.Where(this=yes))
        before = repr(select)
        assert clear.rows(select) == [(expected,)]
        assert repr(select) == before


def check_fingerprints(clear):
    texts = ["a", "A", "a ", "a", "a\0b", "a\0c", "x" * 20000 + "1", "x" * 20000 + "2", None]
    tree = clear.resolved(" UNION ALL ".join(["SELECT ?"] * len(texts)), texts)
    key = column("c0", "q")
    if clear.name == "sqlite":
        key = exp.Collate(this=key, expression=exp.Var(this="NOCASE"))
    mark = clear.dialect().fingerprint(key)
    grouped = exp.select(call("COUNT", exp.Star()), mark).from_(tree.subquery("q")).group_by(mark)
    rows = clear.rows(grouped)
    assert sorted(count for count, _ in rows) == [1] * 7 + [2]
    assert len({value for _, value in rows}) == 8


CHECKS = [
    check_what_the_engine_lacks,
    check_windows_with_keys_in_common,
    check_values,
    check_built_trees,
    check_fingerprints,
]


@pytest.mark.parametrize("check", CHECKS)
def test_in_a_database(stored, check):
    check(stored)


@pytest.mark.parametrize("check", CHECKS)
def test_on_duckdb(duck, check):
    check(duck)


def test_integer_test_agrees_with_division(stored):
    for value in (7, 7.0):
        test = stored.dialect().integer_test(placeholder(value))
        truncates = test is not None and stored.rows(exp.Select(expressions=[test])) == [(1,)]
        assert truncates == (stored.query("SELECT ? / 2", [value]) == [(3,)])


def test_parameters_on_duckdb(duck):
    noon = dt.datetime(2020, 1, 31, 12, tzinfo=dt.timezone(dt.timedelta(hours=12)))
    sql = "SELECT ?::INT, hired + INTERVAL (?) DAY, ? FROM staff WHERE hired = ?"
    naive = dt.datetime(2020, 2, 2)
    assert duck.query(sql, ["4", 2, naive, noon]) == [(4, naive, naive)]
