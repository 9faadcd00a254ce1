"""query, against answers worked out by hand from the `payroll` fixture."""

import os
import tempfile
import weakref
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache._files.decrypted import Decimals
from hecache._pandas import summary
from hecache._parquet import schema as parquet_schema
from hecache._parquet.writer import write_batches
from hecache.sql import Database

pytestmark = pytest.mark.once

KEYLESS = {
    "SELECT dept, SUM(salary) AS t FROM payroll GROUP BY 1 ORDER BY 1": "lab,6100.25 ops,10000.31",
    "SELECT AVG(bonus), COUNT(bonus) FROM Payroll": "200,3",
    "SELECT SUM(SALARY * fte) FROM payroll": "12090.395",
    "SELECT SUM(salary) FROM payroll WHERE age > 35": "10900.45",
    "SELECT SUM(salary) FROM payroll WHERE fte = 1.0": "5200.11",
    "SELECT SUM(salary), COUNT(*) FROM payroll WHERE dept = 'none'": ",0",
    "SELECT id, bonus FROM payroll WHERE id < '009' ORDER BY id": "007,100 008,",
    "SELECT VAR_SAMP(bonus) AS v, 1 FROM payroll": "10000,1",
    "SELECT age AS a, salary FROM payroll ORDER BY a DESC LIMIT 1": "100,4800.20",
    "SELECT * FROM payroll ORDER BY 3 DESC LIMIT 1": "009,ops,100,0.8,4800.20,300",
    "SELECT MAX(age), SUM(bonus) FROM payroll": "100,600",
    "WITH p(a, b) AS (SELECT age, bonus FROM payroll) SELECT SUM(b) FROM p WHERE a < 50": "100",
    "SELECT bonus FROM payroll WHERE age = (SELECT MAX(age) FROM payroll) UNION ALL SELECT 2": (
        "300 2"
    ),
    "SELECT SUM(bonus) OVER (ORDER BY age) FROM payroll WHERE age > 0 ORDER BY id": "100 100 400",
    "SELECT salary * 1.10 FROM payroll WHERE id = '007'": "5720.110",
    "SELECT ROUND(AVG(salary), 2) FROM payroll WHERE dept = 'ops'": "3333.44",
}
KEYED = {
    "SELECT CASE WHEN salary > 5000 THEN 'a' ELSE 1 END FROM payroll ORDER BY id": "a a 1 1",
    "SELECT id FROM payroll WHERE salary > 5200.10": "008",
    "SELECT id, salary FROM payroll ORDER BY salary DESC LIMIT 1": "008,6100.25",
    "SELECT dept FROM payroll GROUP BY dept HAVING SUM(salary) > 7000": "ops",
    "SELECT FLOOR(AVG(salary)) FROM payroll WHERE dept = 'ops'": "3333",
    "SELECT MEDIAN(salary), MAX(bonus) FROM payroll": "5000.15,300",
    "SELECT id FROM payroll WHERE bonus > (SELECT AVG(bonus) FROM payroll)": "009",
    "SELECT id, MAX(age) FROM payroll WHERE salary > 5000": "008,41",
    "SELECT (salary > 5000) || dept FROM payroll ORDER BY id": "1ops 1lab 0ops 0ops",
}


def body(output):
    return " ".join(output.out.splitlines()[1:])


@pytest.mark.parametrize("sql", KEYLESS)
def test_with_no_key(run, payroll, sql):
    run(f'query payroll.parquet "{sql}" -o answer.parquet')
    assert len(he.read_parquet("answer.parquet").he.info()) > 0
    assert body(run("decrypt answer.parquet --key owner.key")) == KEYLESS[sql]
    assert body(run(f'query payroll.parquet "{sql}" --key owner.key')) == KEYLESS[sql]


@pytest.mark.parametrize("sql", KEYED)
def test_with_the_key(run, payroll, sql, monkeypatch):
    assert body(run(f'query payroll.parquet "{sql}" --key owner.key')) == KEYED[sql]
    monkeypatch.setenv("HECACHE_KEY", "owner.key")
    message = run(f'query payroll.parquet "{sql}" -o answer.parquet', 1).err
    assert "--key" in message and "he.sql" not in message


def test_a_clear_answer_is_printed(run, payroll):
    assert run("query payroll.parquet 'SELECT COUNT(*) AS n FROM payroll'").rows == [["n"], ["4"]]


def test_a_join(run, payroll):
    pd.DataFrame({"dept": ["lab", "ops"], "site": ["x", "y"]}).to_parquet("all depts.parquet")
    sql = 'SELECT site, SUM(bonus) FROM payroll JOIN "all depts" USING (dept) GROUP BY 1 ORDER BY 1'
    output = run(f"query payroll.parquet 'all depts.parquet' '{sql}' --key owner.key")
    assert body(output) == "x, y,600"


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("SELECT SUM(salary) FROM payroll", "-o answer.parquet"),
        ("SELECT salry FROM payroll", "'salary'"),
        ("SELECT 1 FROM staff", 'use "payroll"'),
        ("SELECT dept, dept FROM payroll", "rename one with AS"),
        ("SELECT dept FROM payroll WHERE id > 8", "such as '007'"),
        ("SELECT SUM(dept) FROM payroll", "such as 'ops'"),
        ("SELECT id FROM payroll WHERE dept", "such as 'ops'"),
        ("DELETE FROM payroll", "not a SELECT"),
        ("SELECT FROM WHERE", "not valid SQL"),
        ("SELECT SUM(d) FROM (SELECT dept AS d FROM payroll)", "such as 'ops'"),
        ("", "empty"),
        ("SELECT id FROM payroll WHERE age > ?", "write its value"),
    ],
)
def test_refusals(run, payroll, sql, says):
    assert says in run(f'query payroll.parquet "{sql}"', 1).err


@pytest.mark.parametrize(
    ("texts", "greatest", "warns", "refusal"),
    [
        (["9", " 10 ", ""], "10", False, None),
        (["9", "10.50"], "10.5", True, None),
        (["9", "10", "n/a"], "n/a", True, "'n/a'"),
        (["$900", "$5,200"], "$900", True, "'$900'"),
        (["007", "10", "9"], "9", True, "'007'"),
        (["007", "010"], "010", False, "'007'"),
        (["900", "1.234"], "900", True, "'1.234'"),
        (["0.1234567890123456789", "0.1"], "0.1234567890123456789", True, "'0.12345"),
    ],
)
def test_text_as_numbers(run, texts, greatest, warns, refusal):
    pd.DataFrame({"x": texts}).to_parquet("t.parquet")
    output = run("query t.parquet 'SELECT MAX(x) FROM t'")
    assert output.rows[1] == [greatest] and ("column 'x'" in output.err) == warns
    output = run("query t.parquet 'SELECT COUNT(*) FROM t WHERE x > 9'", 1 if refusal else 0)
    assert refusal in output.err if refusal else output.rows[1] == ["1"]


@pytest.mark.parametrize("value", ["CAST({} AS REAL)", "TRIM({})", "REPLACE({}, '$', '')"])
def test_text_that_sqlite_would_misread(run, value):
    pd.DataFrame({"good": ["007", "1.5"], "bad": ["9", "1,200"]}).to_parquet("t.parquet")
    good, bad = (
        run(f'query t.parquet "SELECT SUM({value.format(name)}) FROM t"')
        for name in ("good", "bad")
    )
    assert (good.rows[1], good.err) == (["8.5"], "") and "such as '1,200'" in bad.err


def test_batches_of_nulls_and_of_other_scales(run, key):
    parts = [[None, None], [1.5, 2.0], [0.001, None]]
    frames = [pd.DataFrame({"x": part, "y": None}, dtype=float) for part in parts]
    encrypted = [each.he.encrypt(key.public) for each in frames]
    write_batches("t.parquet", encrypted, index=False)
    assert body(run("query t.parquet 'SELECT SUM(x), SUM(y) FROM t' --key owner.key")) == "3.501,"
    encrypted[1].iloc[:0].he.to_parquet("e.parquet")
    assert body(run("query e.parquet 'SELECT COUNT(*), SUM(x) FROM e' --key owner.key")) == "0,"


@pytest.mark.parametrize(
    ("line", "owner", "name"),
    [
        ("query t.parquet 'SELECT SUM(x) FROM t' -o a.parquet", Database, "write"),
        ("decrypt t.parquet --key owner.key", Decimals, "array"),
        ("info t.parquet", summary, "summarize"),
    ],
)
def test_batches_are_handled_and_freed_one_by_one(run, key, monkeypatch, line, owner, name):
    batch = pd.DataFrame({"x": range(100)}).he.encrypt(key)
    write_batches("t.parquet", [batch] * 12, index=False)
    monkeypatch.setenv("HECACHE_THREADS", "1")
    join, handle, frames, held = parquet_schema.join, getattr(owner, name), [], []

    def joining(*arguments):
        frame = join(*arguments)
        frames.append((weakref.ref(frame), len(frame)))
        return frame

    def handling(*arguments, **options):
        held.append(sum(rows for frame, rows in frames if frame() is not None))
        return handle(*arguments, **options)

    monkeypatch.setattr(parquet_schema, "join", joining)
    monkeypatch.setattr(owner, name, handling)
    run(line)
    assert len(held) >= 12 and 0 < max(held) <= 200


def test_no_order_code_reaches_the_disk(run, payroll, monkeypatch):
    seen, write = [], Database.write

    def spy(self, name, frame, **options):
        write(self, name, frame, **options)
        [(_, _, path)] = self._backend.run("SELECT * FROM pragma_database_list WHERE seq = 0")
        seen.append((path, *self._backend.run("PRAGMA temp_store")[0]))

    monkeypatch.setattr(Database, "write", spy)
    sql = "SELECT COUNT(*) FROM payroll WHERE salary > 5000"
    assert body(run(f"query payroll.parquet '{sql}' --key owner.key")) == "2"
    assert set(seen) == {("", 2)}


def test_only_used_columns_are_loaded_and_nothing_stays(run, payroll, monkeypatch, tmp_path):
    scratch, seen, write = tmp_path / "scratch", set(), Database.write
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def spy(self, name, frame, **options):
        assert list(scratch.glob("*/*.db"))
        seen.update(frame.columns)
        write(self, name, frame, **options)

    monkeypatch.setattr(Database, "write", spy)
    Path("a.parquet").write_text("old")
    run("query payroll.parquet 'SELECT SUM(bonus) FROM payroll GROUP BY dept' -o a.parquet --force")
    run("query payroll.parquet 'SELECT MAX(bonus) FROM payroll'", 1)
    assert seen == {"bonus", "dept"} and os.listdir(scratch) == []
    assert len(he.read_parquet("a.parquet")) == 2
