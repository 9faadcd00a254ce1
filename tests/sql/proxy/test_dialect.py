"""On SQLite, a statement means what a real MySQL takes it to mean, or is refused."""

import datetime as dt
from decimal import Decimal

import pytest

from tests.support.proxy import failure, rows, serving

pytestmark = pytest.mark.once

TABLE = (
    "CREATE TABLE t (i BIGINT, d DECIMAL(12, 2), f DOUBLE, s VARCHAR(20), day DATE, at DATETIME)"
)
ROWS = r"""INSERT INTO t VALUES
    (7, 0.10, 2.5, 'Éa_ß b ', '2024-01-31', '2024-01-31 00:00:00'),
    (-7, 0.20, -0.5, 'éa\\', '2023-02-28', '2024-12-31 23:59:59'),
    (0, -2.50, 3.5, '', '2024-02-29', '2000-02-29 12:00:00'),
    (NULL, NULL, NULL, NULL, NULL, NULL)"""
EXPRESSIONS = r"""
    i / 2; i / 0; i DIV 2; d DIV 0.03; i % 4; MOD(d, 0.03); f % 2; f / 2; d + 0.2; d * 3; d * i - d
    d + 0.2 = 0.3; f * i; -d; ABS(i) & 5 | 8; i + '2'; ROUND(d); ROUND(f); ROUND(d / 4, 2)
    ROUND(i * 5, -1); ROUND(f, -1); TRUNCATE(d, 1); FLOOR(d); CEIL(f); SIGN(d); SQRT(i); LN(i)
    LOG(2, ABS(i)); LOG(f); POW(i, 2); EXP(i); GREATEST(i, 1); LEAST(s, 'z'); IF(i, 'y', 'n')
    COALESCE(i, 'none'); NULLIF(i, '7'); CASE i WHEN '7' THEN d ELSE 0.5 END; i <=> NULL; i = '7'
    i + 0 > '6'; i * 1 IN ('7', '0'); d BETWEEN '0.1' AND '1'; s = 'éa\\'; s = "ÉA\\"; s LIKE 'éa%'
    s LIKE 'ÉA%'; s NOT LIKE '%\_%'; s LIKE '%\\'; s LIKE '_a|_%' ESCAPE '|'; i LIKE '-%'; UPPER(s)
    LOWER(s); LENGTH(s); CHAR_LENGTH(s); SUBSTR(s, 0); SUBSTR(s, -2); SUBSTR(s, -9)
    SUBSTRING(s FROM 2 FOR 2); SUBSTR(s, 2, -1); LEFT(s, 2); RIGHT(s, 2); TRIM(s); INSTR(s, 'a')
    REPLACE(s, 'a', 'bb'); CONCAT(s, i, day); CONCAT_WS('-', s, i); LPAD(i, 4, '0')
    RPAD(s, 4, 'xy'); DATE(at); at = day; DATE(at) = '2024-01-31'; at >= '2024-01-31 00:00:00'
    YEAR(day); QUARTER(at); HOUR(at); EXTRACT(MONTH FROM at); DAYOFWEEK(day); WEEKDAY(day)
    DATEDIFF(at, day); LAST_DAY(day); day + INTERVAL 1 MONTH; DATE_SUB(day, INTERVAL 1 YEAR)
    DATE_ADD(at, INTERVAL i SECOND); day - INTERVAL 12 HOUR; DATE_FORMAT(at, '%Y/%c/%d %H:%i')
    LAST_DAY(day) = '2024-01-31 00:00:00'; CAST(d AS SIGNED); CAST(f AS SIGNED); CAST(i AS CHAR)
    CAST(f AS DECIMAL(5, 0)); CAST(at AS DATE); (SELECT MAX(u.d) FROM t u WHERE u.i < t.i)
    i IN (SELECT i FROM t WHERE i > 0); SUM(i) OVER (ORDER BY i)
"""
QUERIES = [
    "SELECT SUM(d), SUM(d) = -2.2, AVG(d), AVG(i), SUM(i), SUM(f), SUM(DISTINCT d), MAX(at) FROM t",
    "SELECT SUM(d), VAR_POP(i) FROM t WHERE d > 0 HAVING SUM(d) = 0.3",
    "SELECT x, y*3 FROM (SELECT DATE(at) x, d + 0.1 y FROM t) u WHERE x > '2001-01-01' ORDER BY x",
    "SELECT i % 2 AS k, COUNT(*) FROM t GROUP BY k HAVING COUNT(*) >= '1' ORDER BY k LIMIT 1, 2",
    "WITH RECURSIVE n (k) AS (SELECT 1 UNION SELECT k + 1 FROM n WHERE k < 3) SELECT k / 2 FROM n",
    "SELECT s FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.i = -t.i) UNION SELECT 'z' ORDER BY 1",
    "UPDATE t SET i = i / 2, d = d * 1.125, f = f / 2, day = at, at = at + INTERVAL 1 SECOND",
    "SELECT * FROM t ORDER BY i",
    "SELECT 1 / 4 FROM DUAL WHERE 'a' < 'b'",
]


def comparable(value):
    """SQLite gives a quotient only the digits of a double."""
    return float(f"{value:.14g}") if isinstance(value, Decimal | float | int) else value


@pytest.fixture
def sqlite(key, tmp_path):
    with serving(f"sqlite:///{tmp_path}/t.db", key) as proxy, proxy.connect() as client:
        rows(client, TABLE)
        rows(client, ROWS)
        yield client


@pytest.mark.parametrize("server", [pytest.param("mysql", marks=pytest.mark.server)], indirect=True)
def test_sqlite_agrees_with_mysql(sqlite, cursor):
    cursor.execute("SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin, div_precision_increment = 30")
    cursor.execute(TABLE + " COLLATE utf8mb4_0900_bin")
    cursor.execute(ROWS)
    items = filter(None, map(str.strip, EXPRESSIONS.replace("\n", ";").split(";")))
    differences = {}
    for sql in [*(f"SELECT {each} FROM t ORDER BY i" for each in items), *QUERIES]:
        ours, theirs = (
            [list(map(comparable, row)) for row in rows(each, sql)]
            for each in (sqlite, cursor.connection)
        )
        if ours != theirs:
            differences[sql] = ours, theirs
    assert differences == {}


def test_clear_decimals_stay_exact(sqlite):
    sql = "SELECT SUM(d), SUM(d * 3), MIN(day + INTERVAL 1 DAY) FROM t WHERE d > 0"
    assert repr(rows(sqlite, sql)) == repr(
        [(Decimal("0.30"), Decimal("0.90"), dt.date(2023, 3, 1))]
    )
    assert str(rows(sqlite, "SELECT ROUND(0.5, 999999999)")[0][0]) == "0.5" + "0" * 29


def test_what_would_differ_is_refused(sqlite):
    numbers = dict.fromkeys(
        [
            "s = 0",
            "i = 'seven'",
            "day > '1/2/2024'",
            "day = 20240131",
            "s + 1",
            "s || 'x'",
            "i & 1",
            "CONCAT(d)",
            "at LIKE '%00'",
            "s COLLATE utf8mb4_general_ci = 'a'",
            "WEEK(day)",
            "STRFTIME('%Y', day)",
            "DATE_FORMAT(day, '%U')",
            "CAST(i AS UNSIGNED)",
            "SUM(d) OVER ()",
            "'7' UNION SELECT i",
        ],
        1235,
    )
    numbers |= dict.fromkeys(
        ["i * 9223372036854775807", "d + 100000000000000000", "f * 1e308"], 1264
    )
    numbers |= {"d = 0.100000000000000000001": 1264, "(SELECT i FROM t)": 1242, "LEFT(s)": 1064}
    numbers |= dict.fromkeys(["FLOOR(d, 1)", "TRUNCATE(d)"], 1064)
    assert {each: failure(sqlite, f"SELECT {each} FROM t")[0] for each in numbers} == numbers
