"""sql, against answers worked out by hand from the `payroll` fixture."""

import datetime
import os
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.duckdb.engine import DuckDB

pytestmark = pytest.mark.once

KEYLESS = {
    "SELECT dept, SUM(salary) AS t FROM payroll GROUP BY 1 ORDER BY 1": "lab,6100.25 ops,10000.31",
    "SELECT AVG(bonus), COUNT(bonus) FROM Payroll": "200,3",
    "SELECT SUM(SALARY * fte) FROM payroll": "12090.395",
    "SELECT SUM(salary) FROM payroll WHERE age > 35": "10900.45",
    "SELECT SUM(salary), COUNT(*) FROM payroll WHERE dept = 'none'": ",0",
    "SELECT id, bonus FROM payroll WHERE id < '009' ORDER BY id": "007,100 008,",
    "SELECT VAR_SAMP(bonus) AS v, 1 FROM payroll": "10000,1",
    "SELECT * FROM payroll ORDER BY 3 DESC LIMIT 1": "009,ops,100,0.8,4800.20,300",
    "SELECT MAX(age), SUM(fte), SUM(bonus) FROM payroll": "100,3.3,600",
    "WITH p(a, b) AS (SELECT age, bonus FROM payroll) SELECT SUM(b) FROM p WHERE a < 50": "100",
    "SELECT ROUND(AVG(salary), 2) FROM payroll WHERE dept = 'ops'": "3333.44",
}
KEYED = {
    "SELECT id FROM payroll WHERE salary > 5200.10": "008",
    "SELECT id, salary FROM payroll ORDER BY salary DESC LIMIT 1": "008,6100.25",
    "SELECT dept FROM payroll GROUP BY dept HAVING SUM(salary) > 7000": "ops",
    "SELECT FLOOR(AVG(salary)) FROM payroll WHERE dept = 'ops'": "3333",
    "SELECT MEDIAN(salary), MAX(bonus) FROM payroll": "5000.15,300",
    "SELECT id FROM payroll WHERE bonus > (SELECT AVG(bonus) FROM payroll)": "009",
}


def body(output):
    return " ".join(output.out.splitlines()[1:])


@pytest.mark.parametrize("sql", KEYLESS)
def test_with_no_key(run, payroll, sql):
    run(f'sql "{sql}" payroll.parquet -o answer.parquet')
    assert len(he.read_parquet("answer.parquet").he.info()) > 0
    assert body(run("decrypt answer.parquet --key owner.key")) == KEYLESS[sql]
    assert body(run(f'sql "{sql}" payroll.parquet --key owner.key')) == KEYLESS[sql]


@pytest.mark.parametrize("sql", KEYED)
def test_with_the_key(run, payroll, sql, monkeypatch):
    assert body(run(f'sql "{sql}" payroll.parquet --key owner.key')) == KEYED[sql]
    monkeypatch.setenv("HECACHE_KEY", "owner.key")
    message = run(f'sql "{sql}" payroll.parquet -o answer.parquet', 1).err
    assert "--key" in message and "he.sql" not in message and ".he." not in message


def test_a_folder_is_a_table(run, payroll, monkeypatch):
    table = he.read_parquet("payroll.parquet")
    Path("months").mkdir()
    table[:1].he.to_parquet("months/01.parquet")
    table[1:].he.to_parquet("months/02.parquet")
    pd.DataFrame({"dept": ["lab", "ops"], "site": ["x", "y"]}).to_parquet("all depts.parquet")
    sql = (
        'SELECT site, SUM(bonus), MAX(age) FROM months JOIN "all depts" USING (dept) GROUP BY 1 '
        "ORDER BY 1"
    )
    output = run(f"sql '{sql}' months/ 'all depts.parquet' --key owner.key")
    assert body(output) == "x,,41 y,600,100"
    count = "sql 'SELECT COUNT(*) AS n FROM months'"
    assert "also the input" in run(f"{count} months -o months/01.parquet --force", 1).err
    assert "part of the table" in run(f"{count} months -o months/03.parquet", 1).err
    monkeypatch.chdir("months")
    assert run(f"{count} .").rows == [["n"], ["4"]]


def test_explain_runs_nothing_and_depends_on_the_key(run, payroll):
    line = "sql 'SELECT MAX(salary) FROM payroll WHERE age > 35' payroll.parquet --explain"
    assert "--key" in run(line, 1).err
    said = run(f"{line} --key owner.key").out
    assert "DuckDB" in said and "salary" in said and "6100.25" not in said
    run(f"{line} -o plan.csv", 2)


def test_the_output_is_that_of_query(run, key):
    frame = pd.DataFrame({"name": ["=1+1", 'a,"b"', None], "x": [0.1, 0.2, 1 / 3], "n": [1, 1, 2]})
    frame.he.encrypt(key, columns=["x", "n"]).he.to_parquet("t.parquet")
    for sql in "SELECT * FROM t", "SELECT AVG(n), SUM(x) FROM t":
        ours = run(f"sql '{sql}' t.parquet --key owner.key")
        assert ours == run(f"query t.parquet '{sql}' --key owner.key")


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("'SELECT SUM(salary) FROM payroll' payroll.parquet", 1, "-o answer.parquet"),
        ("'SELECT SUM(salary) FROM payroll' payroll.parquet -o a.csv", 1, "-o a.parquet"),
        ("'SELECT salry FROM payroll' payroll.parquet", 1, "'salry'"),
        ("'SELECT 1 FROM staff' payroll.parquet", 1, 'use "payroll"'),
        ("'SELECT dept, dept FROM payroll' payroll.parquet", 1, "rename one with AS"),
        ("'SELECT dept FROM payroll WHERE id > 8' payroll.parquet", 1, "such as '007'"),
        ("'SELECT CAST(dept AS INT) FROM payroll' payroll.parquet", 1, "Could not convert"),
        ("'DELETE FROM payroll' payroll.parquet", 1, "not a SELECT"),
        ("'SELECT FROM WHERE' payroll.parquet", 1, "not valid SQL"),
        ("'SELECT id FROM payroll WHERE age > ?' payroll.parquet", 1, "write its value"),
        ("'SELECT 1' payroll.parquet gone.parquet", 1, "gone.parquet"),
        ("'SELECT 1' payroll.parquet owner.key", 1, "give keys to --key"),
        ("'SELECT 1' payroll.parquet ./payroll.parquet", 1, "both the table"),
        ("'SELECT salary FROM payroll' payroll.parquet --key owner.pub", 1, "a public key"),
        ("payroll.parquet 'SELECT 1 FROM payroll'", 2, "the SELECT comes first"),
    ],
)
def test_refusals(run, payroll, line, status, says):
    assert says in run(f"sql {line}", status).err


def test_remedies_are_for_the_command_line(run):
    Path("in.csv").write_text("a,b,x,y\np,q,1,2\n")
    run("encrypt in.csv --tokenize a,b --key owner.key -o t.parquet")
    he.CKKS().keygen().save("ckks.key")
    for line, remedy in [
        ("sql 'SELECT SUM(x * y) FROM t' t.parquet", "with --products, and"),
        ("sql 'SELECT COUNT(*) FROM t WHERE a = b' t.parquet", "--tokenize COLUMN=DOMAIN"),
        ("sql \"SELECT COUNT(*) FROM t WHERE a = 'p'\" t.parquet", "secret key; add --key\n"),
        ("decrypt . --key owner.key", "is a folder; name one of its files"),
        ("encrypt in.csv --products all --key ckks.key -o u.parquet", "from `hecache keygen`"),
    ]:
        assert remedy in run(line, 1).err


def test_another_key_is_refused(run, payroll):
    he.keygen().save("other.key")
    for sql in "SELECT SUM(salary) FROM payroll", "SELECT id FROM payroll WHERE salary > 0":
        assert "--key the key that" in run(f"sql '{sql}' payroll.parquet --key other.key", 1).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_duckdb(run, monkeypatch, number):
    # DuckDB looks for a signal after every few chunks of the longer table.
    pd.DataFrame({"n": range(3_000_000)}).to_parquet("t.parquet")
    pd.DataFrame({"n": range(300)}).to_parquet("u.parquet")
    read, timer = DuckDB.read, threading.Timer(0.3, os.kill, [os.getpid(), number])
    monkeypatch.setattr(DuckDB, "read", lambda *call: timer.start() or read(*call))
    # A shell makes its background jobs ignore Ctrl-C.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        run("sql 'SELECT SUM(t.n % (u.n + 1)) FROM t, u' t.parquet u.parquet", 128 + number)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, usual)


DAYS = [datetime.date(2024, 4, 9), datetime.date(2024, 12, 31), datetime.date(2023, 5, 13)]


@pytest.mark.parametrize(
    ("texts", "sql", "answer"),
    [
        (["9", "\t10 ", ""], "SELECT MAX(c), COUNT(c) FROM t", "10,2"),
        (["0.1", "0.25", None], "SELECT SUM(c) FROM t", "0.35"),
        (["9", "10"], "SELECT c FROM t WHERE c LIKE '1%'", "10"),
        (["9", "10"], "SELECT d FROM (SELECT c AS d FROM t) ORDER BY d", "9 10"),
        (["9", "10"], "SELECT RANK() OVER (ORDER BY c) AS r FROM t ORDER BY n", "1 2"),
        (["Yes", " no", "TRUE", ""], "SELECT SUM(n) FROM t WHERE c", "5"),
        (["2024-06-01T01:00+02:00"], "SELECT MONTH(c) FROM t", "5"),
        (["2024-06", "2024-07"], "SELECT n FROM t WHERE c > '2024-06'", "2"),
        *(
            ([day.strftime(form) for day in DAYS] + [""], sql, answer)
            for form in ("%F", "%B %-d, %Y", "%d.%m.%Y", "%-m/%-d/%Y %-I:%M %p")
            for sql, answer in [
                ("SELECT SUM(n) FROM t WHERE c < '2024-06-01'", "5"),
                ("SELECT SUM(n) FROM t WHERE c + INTERVAL 1 DAY >= DATE '2025-01-01'", "2"),
                ("SELECT SUM(n) FROM t WHERE EXTRACT(YEAR FROM c) = 2024", "3"),
            ]
        ),
    ],
)
def test_text_is_read_as_what_the_query_takes_it_for(run, texts, sql, answer):
    pd.DataFrame({"c": texts, "n": [2**i for i in range(len(texts))]}).to_parquet("t.parquet")
    output = run(f'sql "{sql}" t.parquet')
    assert (body(output), output.err) == (answer, "")


def test_dates_in_doubt_are_refused(run):
    pd.DataFrame({"c": ["03/01/2020", "02/02/2020"]}).to_parquet("t.parquet")
    assert "column 'c'" in run("sql 'SELECT MIN(c) FROM t' t.parquet", 1).err
