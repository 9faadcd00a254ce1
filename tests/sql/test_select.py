"""Each query on encrypted tables, against the server's own answer on clear ones."""

import math
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he

SECRET = ["pay", "bonus", "score"]


def staff(rows=60):
    rng = np.random.default_rng(7)

    def holes(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(rng.random(rows) < 0.15)

    frame = pd.DataFrame(
        {
            "id": range(rows),
            "dept": holes(rng.choice(["ops", "Ops", "dev", "it's", "a%b"], rows)),
            "age": rng.integers(20, 60, rows),
            "fte": holes(rng.choice([0.0, 0.5, 0.75, 0.8, 1.0], rows)),
            "hired": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) * 12, "h"),
            "pay": holes(rng.integers(-(10**5), 10**7, rows) / 100),
            "bonus": holes(rng.integers(-50, 50, rows), "Int64"),
            "score": rng.permutation(rows),
        }
    )
    frame.loc[frame.dept == "a%b", "pay"] = np.nan
    return frame


def fill(db):
    people = staff()
    sites = pd.DataFrame({"dept": ["ops", "dev", "dev", "hr"], "floor": [1, 2, 3, 4]})
    sites["rent"] = [10.5, 20.25, None, 7.0]
    db.write("staff", people[:25], encrypt=SECRET, variance=True, order_index=["pay", "bonus"])
    db.write("staff", people[25:], if_exists="append")
    db.write("sites", sites, encrypt="rent")
    db.write("clear_staff", people, encrypt=[])
    db.write("clear_sites", sites, encrypt=[])


@pytest.fixture(scope="module")
def address(new_database, key):
    with new_database() as url:
        with he.sql.connect(url, key) as db:
            fill(db)
        yield url


@pytest.fixture(scope="module")
def db(address, key):
    with he.sql.connect(address, key) as db:
        yield db


@pytest.fixture
def sent(db, monkeypatch):
    """The statements that reach the database, with their parameters."""
    log = []
    for name in ("run", "stream"):

        def spy(sql, parameters=(), real=getattr(db._backend, name)):  # noqa: B008
            log.append((sql, list(parameters)))
            return real(sql, parameters)

        monkeypatch.setattr(db._backend, name, spy)
    return log


def cells(rows):
    def cell(value):
        if pd.isna(value):
            return None
        return value if isinstance(value, str | bytes) else float(value)

    return [[cell(value) for value in row] for row in rows]


def check(db, sql, result=None):
    """The clear twin goes to the server as it is written, past hecache's parser."""
    expected = cells(db._backend.run(re.sub(r"\b(staff|sites)\b", r"clear_\1", sql)))
    actual = cells((db.query(sql) if result is None else result).itertuples(index=False))
    assert len(actual) == len(expected)
    for own, other in zip(actual, expected, strict=True):
        # MySQL rounds an average of integers to four places.
        assert own == [pytest.approx(v, abs=1e-4) if isinstance(v, float) else v for v in other]


LINEAR = [
    "SELECT SUM(pay), AVG(pay), COUNT(pay), COUNT(*), SUM(bonus), COUNT(pay + fte) FROM staff",
    "SELECT SUM(pay), AVG(bonus), COUNT(pay) FROM staff WHERE age > 99",
    "SELECT dept, SUM(pay), AVG(pay) FROM staff WHERE age > 99 GROUP BY dept",
    "SELECT dept, SUM(pay), AVG(bonus), MAX(age), AVG(fte) FROM staff GROUP BY dept ORDER BY 1",
    "SELECT age % 3 AS r, dept, SUM(score) FROM staff GROUP BY r, 2 ORDER BY r DESC, dept",
    "SELECT SUM(pay * (1 - fte) * (2 + age) - 3 * bonus + age * fte + 0.1) FROM staff",
    "SELECT dept, SUM(pay / fte), AVG(pay / (fte + 1) / 3) FROM staff GROUP BY 1 ORDER BY 1",
    "SELECT SUM(pay / 0), SUM(pay + NULL), SUM(pay - pay), SUM(pay * 0), SUM(-+pay) FROM staff",
    "SELECT SUM(pay * (age / 8)), SUM(pay * (1 + age % 7)), SUM(pay * ABS(age - 40)) FROM staff",
    "SELECT SUM(CASE WHEN age > 40 THEN pay WHEN fte < 1 THEN bonus * 2 END) FROM staff",
    "SELECT AVG(CASE dept WHEN 'ops' THEN pay ELSE 1 END), AVG(COALESCE(pay, bonus, 5)) FROM staff",
    "SELECT dept, COALESCE(SUM(pay), 0) * 2 - SUM(bonus) + COUNT(*), SUM(pay) / COUNT(fte) "
    "FROM staff GROUP BY dept ORDER BY dept DESC",
    "SELECT dept, SUM(pay) FROM staff GROUP BY dept HAVING COUNT(*) > 7 AND dept <> 'dev' "
    "ORDER BY MAX(id) DESC LIMIT 2 OFFSET 1",
    "SELECT SUM(pay) FROM staff HAVING COUNT(*) > 1000",
    "SELECT s.dept, SUM(pay * floor), SUM(rent + bonus), COUNT(rent) FROM staff s "
    "JOIN sites t ON s.dept = t.dept GROUP BY s.dept ORDER BY 1",
    "SELECT floor, SUM(pay), AVG(rent) FROM sites LEFT JOIN staff USING (dept) "
    "GROUP BY floor ORDER BY floor",
    "SELECT a.id, a.pay - b.pay FROM staff a LEFT JOIN staff b ON b.id = a.id + 30 ORDER BY a.id",
    "SELECT id, pay, bonus, pay * fte + 1, pay / fte, COALESCE(bonus, age), pay IS NULL, "
    "CASE WHEN age > 40 THEN pay ELSE -score END FROM staff ORDER BY id DESC LIMIT 50",
    "SELECT pay, bonus + 1, COALESCE(pay, 0) FROM staff WHERE id < 0",
    "SELECT id FROM staff WHERE pay IS NULL OR bonus + fte IS NOT NULL ORDER BY id",
    "SELECT age % 5 AS r, COUNT(pay) FROM staff GROUP BY r HAVING r > 0 AND MIN(id) < 9 ORDER BY r",
    "SELECT DISTINCT dept FROM staff WHERE pay IS NOT NULL ORDER BY dept",
]
KEY_HOLDER = [
    "SELECT dept, AVG(pay) AS p FROM staff GROUP BY dept HAVING p > 45000 ORDER BY p DESC",
    "SELECT dept FROM staff GROUP BY dept HAVING SUM(bonus) BETWEEN -60 AND 90 OR dept = 'dev' "
    "ORDER BY dept LIMIT 3",
    "SELECT dept, SUM(pay) FROM staff GROUP BY dept HAVING NOT SUM(pay) < 9000 * COUNT(*) / 7 "
    "AND COUNT(*) > 1 ORDER BY 2 LIMIT 2, 2",
    "SELECT dept, SUM(pay) FROM staff GROUP BY dept HAVING SUM(pay) IS NULL",
    "SELECT dept, SUM(pay) FROM staff GROUP BY dept HAVING SUM(score) NOT IN (1, NULL)",
    "SELECT dept, age > 40, SUM(pay) FROM staff GROUP BY 1, 2 ORDER BY dept DESC, SUM(pay), 2",
    "SELECT ROUND(AVG(pay), 1), ABS(SUM(-score)), SUM(pay) / NULLIF(SUM(score), 0) FROM staff",
    "SELECT CASE WHEN SUM(bonus) > 0 THEN 'up' ELSE dept END FROM staff GROUP BY dept "
    "ORDER BY dept",
    "SELECT id, score FROM staff ORDER BY dept, score DESC LIMIT 20 OFFSET 3",
    "SELECT id, pay FROM staff ORDER BY pay DESC, id",
    "SELECT COUNT(*), SUM(pay) FROM staff WHERE pay >= 50000.005 AND 10 > bonus",
    "SELECT id FROM staff WHERE bonus NOT BETWEEN -20.5 AND 2 * 10 OR pay <= -0 ORDER BY id",
    "SELECT id FROM staff WHERE bonus IN (1, 2.0, -3, 4.5, 17, 30, -41, NULL) ORDER BY id",
    "SELECT id, -score AS score FROM staff ORDER BY ABS(score - 20), id",
    "SELECT age % 2 AS r, -SUM(score) AS score FROM staff GROUP BY r ORDER BY SUM(score)",
    "SELECT id, -age AS age, score FROM staff ORDER BY +age, id",
    "SELECT b.fte FROM staff a LEFT JOIN staff b USING (fte, id, dept) ORDER BY fte, a.id",
    "SELECT CAST(age AS CHAR) AS `char`, SUM(pay) FROM staff GROUP BY CAST(age AS CHAR) ORDER BY 1",
    "SELECT CAST(SUM(bonus) AS DOUBLE) / COUNT(*), SUM(pay) 'total' FROM staff",
    "SELECT id FROM staff GROUP BY id HAVING SUM(score) = CAST(MAX(age) AS DOUBLE) / 2 "
    "OR SUM(score) * 2 = MAX(SQRT(age * age)) / 2 OR SUM(score) < ROUND(MAX(id)) / 2 ORDER BY id",
    "SELECT CASE WHEN SUM(bonus) > 60 THEN 'up' ELSE CASE WHEN SUM(bonus) < 0 THEN 'down' END END "
    "FROM staff GROUP BY dept ORDER BY dept",
    "SELECT SUM(CASE WHEN bonus <> 17 THEN pay END), SUM(bonus < 0), SUM(bonus = NULL) FROM staff",
]
CLEAR = r"""
age / 7; -age % 7; 1.5 + age % 4 * 2; 0.5 + 7 % 4; age - -1; +age; 2 * age & 12 | 1; 1e2 + .5 + age
dept IS NOT NULL; NOT age > 30 AND fte < 1 OR dept = 'ops'; dept NOT LIKE 'o%'; dept = 'it''s'
dept LIKE 'a!%b' ESCAPE '!'; dept LIKE 'a\%b'; LENGTH('\q\a\n\\\_'); age NOT IN (30, 31)
CAST(fte AS DECIMAL(4, 1)); CAST(age AS CHAR); SUBSTR(dept, 2); UPPER(dept); ROUND(fte, 1)
LENGTH(dept); IFNULL(dept, '?'); HEX(x'0aff'); fte IS TRUE; fte IS NOT FALSE; INSTR(dept, 'p')
hired <= '2020-01-10'; CASE age % 2 WHEN 0 THEN 'even' END; REPLACE(dept, 's', ':x')
"""
OWN = {
    "sqlite": "dept || age * 2; STRFTIME('%d', hired); CAST(fte AS NUMERIC); MAX(age, 40); "
    "dept GLOB 'o*'; dept = 'OPS' COLLATE NOCASE; dept IS 'ops'; dept IS NOT 'ops'; "
    'age IS NOT NULL + 1; IIF(fte, 1, 2); "age"',
    "mysql": "age DIV 7; CONCAT(dept, age); EXTRACT(DAY FROM hired); fte <=> NULL; LEFT(dept, 1); "
    "DAY(hired + INTERVAL 3 DAY); DATE_FORMAT(hired, '%d %m'); LOG(2, age); \"age\"; "
    "CAST(fte AS SIGNED INTEGER); DATEDIFF(hired, DATE '2020-01-01'); MOD(age, 4)",
}


@pytest.mark.parametrize("sql", LINEAR + KEY_HOLDER)
def test_agrees_with_a_clear_table(db, sql):
    check(db, sql)


def test_clear_expressions_keep_their_meaning(db):
    items = re.split(r"[;\n]", CLEAR.strip() + ";" + OWN[db._backend.dialect.grammar])
    check(db, f"SELECT {', '.join(items)} FROM staff ORDER BY id")


def test_every_scheme(url, exact_key):
    with he.sql.connect(url, exact_key) as db:
        fill(db)
        for sql in (LINEAR[3], LINEAR[5], LINEAR[14], LINEAR[17], KEY_HOLDER[0], KEY_HOLDER[10]):
            check(db, sql)
        assert db.query("SELECT VAR_SAMP(score) FROM staff").iloc[0, 0] == 305


def test_null_in_a_database(url, key):
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"x": [70, None, -5]}), encrypt="x")
        assert db.query("SELECT SUM(x), COUNT(x) FROM t").to_dict("list") == {
            "SUM(x)": [65],
            "COUNT(x)": [2],
        }


def test_without_the_secret_key(db, address, key):
    with he.sql.connect(address) as server:
        for sql in LINEAR[:-3]:
            check(db, sql, server.query(sql).he.decrypt(key))
        rows = server.query("SELECT score FROM staff")
        assert key.decrypt(rows.score.var()) == 305
        for sql in KEY_HOLDER[0], KEY_HOLDER[6], KEY_HOLDER[8], KEY_HOLDER[10]:
            with pytest.raises(TypeError, match="secret key"):
                server.query(sql)
    with he.sql.connect(address, he.keygen()) as stranger:
        for sql in LINEAR[0], KEY_HOLDER[1], KEY_HOLDER[10]:
            with pytest.raises(he.WrongKeyError):
                stranger.query(sql)


def test_star_restores_the_frame_and_fetches_each_block_once(db, sent):
    result, missing = db.query("SELECT * FROM staff ORDER BY id"), {"dept": "none"}
    pd.testing.assert_frame_equal(result.fillna(missing), staff().fillna(missing))
    assert sum("_he_blocks_" in sql and "data" in sql for sql, _ in sent) == len(SECRET)


def test_exact_results(db):
    rows = staff().dropna(subset=["pay", "fte"])
    pairs = [(Fraction(str(p)), Fraction(str(f))) for p, f in zip(rows.pay, rows.fte, strict=True)]
    sql = "SELECT SUM(pay * (1 - fte) + fte), SUM(pay / fte), AVG(pay + 0 * fte) FROM staff"
    net, ratio, mean = db.query(sql, exact=True).iloc[0]
    assert isinstance(net, Decimal)
    assert net == sum(p * (1 - f) + f for p, f in pairs)
    assert ratio == sum(p / f for p, f in pairs if f)
    assert mean == sum(p for p, _ in pairs) / len(pairs)


def test_results_keep_their_released_forms(key):
    frame = pd.DataFrame({"m": [Decimal("1.10")], "n": pd.array([3], "Int64")})
    with he.sql.connect("sqlite://", key) as db:
        db.write("t", frame, encrypt=["m", "n"])
        row = db.query("SELECT m * 1.50, m + 1.000 FROM t", exact=True).iloc[0]
        assert list(map(str, row)) == ["1.650", "2.10"]
        assert db.query("SELECT SUM(n) IS NULL FROM t").dtypes.iloc[0] == "Int64"


def test_variance(db):
    result = db.query(
        "SELECT VARIANCE(pay), STDDEV_SAMP(pay * fte + age), VAR_SAMP(age), 2 * STD(bonus) "
        "FROM staff GROUP BY dept HAVING VAR_POP(score) >= 0 ORDER BY dept NULLS LAST"
    )
    by = staff().eval("cost = pay * fte + age").groupby("dept", dropna=False)
    expected = [by.pay.var(ddof=0), by.cost.std(), by.age.var(), 2 * by.bonus.std(ddof=0)]
    for position, own in enumerate(expected):
        assert result.iloc[:, position].tolist() == pytest.approx(own.tolist(), 1e-5, nan_ok=True)


def test_the_collation_decides_groups(db, engine):
    name = "NOCASE" if engine == "sqlite" else "utf8mb4_general_ci"
    check(db, f"SELECT SUM(pay / fte), MIN(id) FROM staff GROUP BY dept COLLATE {name} ORDER BY 2")


def test_sqlite_s_own_rules(key):
    with he.sql.connect("sqlite://", key) as db:
        fill(db)
        for sql in (
            "SELECT score, dept FROM staff ORDER BY 2 COLLATE NOCASE, id",
            "SELECT score, dept AS age FROM staff ORDER BY age COLLATE NOCASE DESC, id",
            "SELECT SUM(score), UPPER(dept) FROM staff GROUP BY 2 COLLATE NOCASE ORDER BY 1",
            "SELECT MAX(SUM(bonus), 0), MIN(SUM(bonus), 5, 9) FROM staff GROUP BY age ORDER BY age",
            "SELECT SUM(score * 0) + 1 < CAST(COUNT(*) AS REAL) / 40, "
            "SUM(score * 0) + 1 < COALESCE(SUM(NULL + fte), COUNT(*), 0.5) / 40 FROM staff",
        ):
            check(db, sql)


def test_midnight_is_one_moment(db):
    tests = ["hired = ('2020-01-02 00:00:00.0')", "COALESCE(hired, NULL) = '2020-01-02 00:00:00'"]
    if db._backend.dialect.grammar == "sqlite":
        tests += ["hired = DATETIME('2020-01-02')", "DATETIME(hired) = DATE '2020-01-02'"]
        tests += ["DATETIME(hired) = '2020-01-02 00:00:00'"]
    for test in tests:
        assert db.query(f"SELECT id FROM staff WHERE {test}").id.tolist() == [2], test


def test_an_alias_may_be_a_string(db):
    assert list(db.query("SELECT id 'a b', age AS 'c' FROM staff").columns) == ["a b", "c"]


def test_parameters(db):
    sql = "SELECT SUM(score * ?) AS `a'?` FROM staff WHERE dept = ? AND hired >= ? LIMIT ?"
    result = db.query(sql, [np.int64(2), "it's", pd.Timestamp("2020-01-05"), 1])
    rows = staff().query("dept == \"it's\" and hired >= '2020-01-05'")
    assert result.to_dict("list") == {"a'?": [2 * rows.score.sum()]}
    assert db.query("SELECT id FROM staff WHERE dept = :d", {"d": "\\' OR 1=1 -- "}).empty
    assert len(db.query("SELECT id FROM staff WHERE hired <= '2020-01-02 00:00:00'")) == 3
    assert db.query("SELECT id FROM staff WHERE pay < ?", [Decimal("sNaN")]).empty
    odd = [[1], math.inf, pd.Timestamp(1), pd.Timedelta(1), np.timedelta64(1, "ns")]
    for params in ([], [1, 2], {"a": 1}, "1", *([each] for each in odd)):
        with pytest.raises((ValueError, TypeError), match="param"):
            db.query("SELECT id FROM staff WHERE age = ?", params)


def test_compared_constants_stay_on_the_client(db, sent):
    db.query(
        "SELECT dept, SUM(pay + 31337) > 31337, CASE WHEN SUM(pay) > 31337 THEN 31337 END "
        "FROM staff WHERE pay BETWEEN -31337 AND ? "
        "GROUP BY dept HAVING SUM(pay) > 31337 * COUNT(*) / 31337 "
        "OR AVG(pay) IN (CASE WHEN dept = 'ops' THEN 31337 END, ABS(31337))",
        [31337],
    )
    assert any("he_weights" in sql for sql, _ in sent)
    assert "31337" not in repr(sent)


@pytest.mark.parametrize(
    "damage", ["DELETE FROM _he_blocks_t", "UPDATE t SET _he_block_0 = NULL"], ids=["block", "row"]
)
def test_a_lost_block_is_an_error(url, key, damage):
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"x": [1, 2]}), encrypt="x")
        db.write("t", pd.DataFrame({"x": [3]}), if_exists="append")
        db._backend.run(f"{damage} LIMIT 1" if "mysql" in url else f"{damage} WHERE rowid = 1")
        for sql in ("SELECT SUM(x) FROM t", "SELECT x FROM t"):
            with pytest.raises(he.CorruptDataError):
                db.query(sql)


def test_a_null_sum_of_some_rows_is_an_error(key):
    class Silent:
        def step(self, *arguments):
            pass

        def finalize(self):
            return None

    with he.sql.connect("sqlite://", key) as db:
        db.write("t", pd.DataFrame({"x": [1, 2]}), encrypt="x")
        db._backend._connection.create_aggregate("he_weighted_sum", 2, Silent)
        with pytest.raises(he.Error, match="NULL as the sum of 2 values"):
            db.query("SELECT SUM(x) FROM t")


NEEDS_THE_KEY = """
SELECT SUM(DISTINCT pay) FROM staff -> DISTINCT
SELECT COUNT(DISTINCT pay) FROM staff -> DISTINCT
SELECT DISTINCT pay FROM staff -> DISTINCT
SELECT MAX(pay) FROM staff -> MAX
SELECT pay * 2 % 7 FROM staff -> MOD
SELECT SUM(ABS(pay)) FROM staff -> ABS
SELECT SUM(pay * bonus) FROM staff -> product
SELECT pay * bonus FROM staff -> product
SELECT SUM(1 / pay) FROM staff -> division
SELECT VARIANCE(pay + bonus) FROM staff -> product
SELECT VARIANCE(rent) FROM sites -> variance=True
SELECT COUNT(*) FROM staff GROUP BY pay -> GROUP BY
SELECT id FROM staff JOIN sites ON pay = rent -> comparison
SELECT id FROM staff WHERE score > 5 -> comparison
SELECT id FROM staff WHERE pay + 1 > 5 -> comparison
SELECT id FROM staff WHERE pay -> condition
"""


def test_what_needs_the_key_is_refused_by_name_without_it(db, address):
    with he.sql.connect(address) as keyless:
        for line in NEEDS_THE_KEY.strip().splitlines():
            sql, cause = line.split(" -> ")
            with pytest.raises(TypeError, match=f"{cause}.* plaintext .* secret key"):
                keyless.query(sql)
            if "VARIANCE" not in sql:
                result = db.query(f"{sql} ORDER BY 1")
                check(db, f"{sql} ORDER BY 1", result)


def test_variance_without_squares(db):
    result = db.query("SELECT VAR_SAMP(pay + bonus), (SELECT VARIANCE(rent) FROM sites) FROM staff")
    expected = [(staff().pay + staff().bonus).var(), np.var([10.5, 20.25, 7.0])]
    assert result.iloc[0].tolist() == pytest.approx(expected)


REFUSED = """
SELECT age AS pay, COUNT(*) FROM staff GROUP BY pay -> 'age' is outside an aggregate
SELECT SUM(pay * dept) FROM staff -> 'dept' holds text
SELECT pay + hired FROM staff -> 'hired' holds datetime
SELECT id, -age AS id, age AS id FROM staff ORDER BY id -> several results
SELECT id FROM staff OUTER JOIN sites USING (dept) -> OUTER JOIN
SELECT 0b11 FROM staff -> number|BIT
SELECT 1e FROM staff -> number
SELECT 'a' 'b' FROM staff -> string
SELECT SUM(SUM(pay)) FROM staff -> aggregate
SELECT dept, SUM(pay) FROM staff GROUP BY dept WITH ROLLUP -> ROLLUP
SELECT id FROM staff FOR UPDATE -> FOR UPDATE
SELECT dept, pay FROM staff GROUP BY dept -> outside an aggregate
SELECT id FROM staff WHERE pay > '5' -> number
SELECT id FROM staff WHERE pay LIKE 5 -> LIKE
SELECT id FROM staff WHERE 1 = pay > 5 -> parentheses
SELECT 1 FROM staff HAVING SUM(pay) > SQRT(5) -> constants
SELECT id FROM staff; SELECT 1 -> one statement
SELECT id /*!, _he_slot_5 */ FROM staff -> comment
SELECT id /*M!, _he_slot_5 */ FROM staff -> comment
SELECT _he_slot_5 FROM staff -> _he_
SELECT * FROM _HE_blocks_staff -> _he_
SELECT * FROM other.staff -> database
SELECT he_sum(pay) FROM staff -> HE_SUM
SELECT RAND() FROM staff -> RAND
SELECT id FROM staff WHERE age = %s -> placeholder
SELECT dept FROM staff, sites -> several
SELECT wage FROM staff -> wage
SELECT id FROM staff ORDER BY 2 -> ORDER BY 2
SELECT id FROM staff LIMIT -1 -> LIMIT
SELECT 'id FROM staff -> quote
SHOW TABLES -> SHOW
DELETE FROM staff -> execute
"""


def test_refusals_name_the_cause_and_send_nothing(db, sent):
    for line in REFUSED.strip().splitlines():
        sql, cause = line.split(" -> ")
        with pytest.raises((ValueError, TypeError), match=cause):
            db.query(sql)
    assert [sql for sql, _ in sent if re.search("FROM `(staff|sites)`", sql)] == []
