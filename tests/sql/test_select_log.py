"""What was decrypted stays with the key holder: it reaches neither the server nor the disk."""

import os
import re
import tempfile
from contextlib import contextmanager

import pytest

import hecache as he
from benchmarks.tpch.answers import difference
from benchmarks.tpch.queries import encrypted_among
from tests.support import small_tpch, staff
from tests.support.sql_engines import SERVERS, Files, empty_store

RICH = "SELECT s_nationkey FROM supplier WHERE s_acctbal > 6000"
QUERIES = {f"Q{number}": small_tpch.query(number) for number in (2, 11, 15, 17, 18, 20, 22)} | {
    "extremes": "SELECT MIN(c_acctbal), MAX(c_acctbal) FROM customer",
    "median": "SELECT MEDIAN(ps_availqty) FROM partsupp",
    "product": "SELECT SUM(ps_supplycost * ps_availqty) FROM partsupp",
    "comparison": "SELECT c_name FROM customer WHERE c_acctbal > 9000 ORDER BY 1",
    "sum after a comparison": "SELECT SUM(l_extendedprice) FROM lineitem WHERE l_quantity > 45",
    "top": "SELECT c_name, c_comment FROM customer ORDER BY c_acctbal DESC, c_name LIMIT 3",
    "groups": "SELECT l_tax, COUNT(*) FROM lineitem GROUP BY l_tax ORDER BY 1",
    "distinct": "SELECT DISTINCT l_discount FROM lineitem WHERE l_orderkey < 5 ORDER BY 1",
    "having": "SELECT c_nationkey FROM customer GROUP BY 1 "
    "HAVING SUM(c_acctbal) > 60000 ORDER BY 1",
    "join": "SELECT COUNT(*) FROM supplier JOIN customer ON c_acctbal > s_acctbal",
    "outer join": "SELECT n_name, COUNT(s_name) FROM nation LEFT JOIN supplier "
    "ON s_nationkey = n_nationkey AND s_acctbal > 4000 GROUP BY n_name ORDER BY 1",
    "join to the top": "SELECT n_name FROM nation JOIN (SELECT s_nationkey FROM supplier "
    "ORDER BY s_acctbal DESC, s_name LIMIT 2) AS top ON s_nationkey = n_nationkey ORDER BY 1",
    "in": f"SELECT n_name FROM nation WHERE n_nationkey IN ({RICH}) ORDER BY 1",
    "exists": f"SELECT n_name FROM nation WHERE EXISTS ({RICH} AND s_nationkey = n_nationkey) "
    "ORDER BY 1",
    "except": f"SELECT n_nationkey FROM nation EXCEPT {RICH} ORDER BY 1",
    "union": "SELECT s_acctbal FROM supplier UNION SELECT c_acctbal FROM customer ORDER BY 1",
    "window": "SELECT s_name, RANK() OVER (ORDER BY s_acctbal) FROM supplier ORDER BY 1",
    "branch": "SELECT CASE WHEN SUM(s_acctbal) > 0 THEN (SELECT COUNT(*) FROM orders) "
    "ELSE (SELECT COUNT(*) FROM part) END FROM supplier",
}
# Whether the subquery has too many rows shows only after decryption.
MAY_FAIL = f"SELECT r_name, ({RICH}) FROM region ORDER BY 1"
# On hidden columns and tokens. The server must see none of Zed, 1987, ops and A%.
LABEL_QUERIES = [
    "SELECT SUM(salary) FROM staff WHERE dept IN ('ops', 'Zed') "
    "AND (name LIKE 'A%' OR name = 'Zed')",
    "SELECT site FROM staff WHERE name < CONCAT('B', LOWER('Zed')) ORDER BY id",
    "SELECT dept, name FROM staff ORDER BY name DESC, id LIMIT 2",
    "SELECT SUBSTR(name, 1, 1), SUM(salary) FROM staff WHERE fte * 1987 > id + 1987 / 2 GROUP BY 1",
    "SELECT id FROM staff WHERE EXTRACT(YEAR FROM hired) > 1987 + 32 OR hired < '1987-01-01'",
    "SELECT id FROM staff WHERE hired > DATE '1987-01-01' + INTERVAL '33' YEAR ORDER BY 1",
    "SELECT CASE dept WHEN 'ops' THEN 'Zed' ELSE COALESCE(name, 'Zed') END FROM staff ORDER BY id",
    "SELECT CASE WHEN dept = 'ops' THEN 'Zed' END, name FROM staff ORDER BY id",
    "SELECT MAX(name) FROM staff GROUP BY dept HAVING MAX(name) <> REPLACE(dept, 'Zed', 'Z')",
    "SELECT a.id FROM staff a JOIN staff b ON LENGTH(a.name) > b.id AND a.name > b.name ORDER BY 1",
    "SELECT id, name FROM staff WHERE UPPER('Zed') NOT IN (SELECT name FROM staff WHERE id < 3)",
    "SELECT name FROM staff WHERE ('ops' IS NULL OR dept = 'ops') AND ('Zed' = '' OR name < 'Zed')",
    "SELECT 'ops' AS d, MAX(name) FROM staff WHERE dept = 'ops' GROUP BY 1 ORDER BY 1",
    "WITH p AS (SELECT 'ops' AS d, 1987 AS n) SELECT name FROM staff, p "
    "WHERE dept = d AND salary > n",
    "SELECT name FROM staff WHERE dept IN (SELECT 'ops' UNION SELECT 'Zed')",
    "SELECT id FROM staff WHERE name < (SELECT 'Zed') ORDER BY 1",
    "SELECT name FROM staff WHERE id < 2 EXCEPT SELECT 'Zed'",
    "SELECT LAG(hired, 1, DATE '1987-01-01') OVER (ORDER BY id) FROM staff",
]


def versions():
    """The tables three times, with the same clear values and other encrypted ones."""
    changes = {
        "generated": lambda values: values,
        "shuffled": lambda values: values.sample(frac=1, random_state=0).set_axis(values.index),
        "zero": lambda values: (values - values).astype(values.dtype),
    }
    tables = small_tpch.tables()
    # That leaves two blocks of each column.
    tables = tables | {"lineitem": tables["lineitem"][:4200]}
    for version, change in changes.items():
        frames = {
            name: frame.assign(
                **{each: change(frame[each]) for each in encrypted_among(frame, "ten")}
            )
            for name, frame in tables.items()
        }
        yield version, frames


@contextmanager
def sqlite_trace(db):
    """Yields a function for the statements since its last call, with their parameters."""
    statements = []
    db._backend._connection.set_trace_callback(statements.append)

    def latest():
        found = statements.copy()
        statements.clear()
        return found

    yield latest


@contextmanager
def general_log(server):
    """The same for a server. Each entry starts with a time, if any, and a connection's number."""
    with server.connect() as connection, connection.cursor() as cursor:
        cursor.execute("SET GLOBAL general_log = ON")
        try:
            with server.general_log.open(encoding="latin-1") as log:
                log.seek(0, os.SEEK_END)
                yield lambda: re.split(r"(?m)^[-\d:.TZ ]*\t+ *\d+ (?=[A-Z])", log.read())[1:]
        finally:
            cursor.execute("SET GLOBAL general_log = OFF")


def test_the_versions_give_other_answers():
    answers = {version: small_tpch.clear_answers(QUERIES, frames) for version, frames in versions()}
    for name in QUERIES:
        assert answers["generated"][name].num_rows > 0, name
        assert answers["generated"][name] != answers["zero"][name], name
    for name in ("Q2", "Q11", "Q15", "Q17", "Q18", "Q20", "Q22"):
        assert answers["generated"][name] != answers["shuffled"][name], name
    assert all(answers["zero"][name].num_rows == 0 for name in ("Q11", "Q18", "Q20", "Q22", "in"))


@pytest.mark.once
@pytest.mark.parametrize("kind", ["sqlite", SERVERS[0]])
def test_the_statements_do_not_depend_on_encrypted_values(kind, key, tmp_path, running):
    logs = {name: [] for name in (*QUERIES, "failure")}
    with empty_store(kind, key, tmp_path, running) as store:
        for version, frames in versions():
            # Without a bound the width of a column, which is public, would follow its values.
            small_tpch.load(store, frames, "ten", bound=10**6)
            clear = small_tpch.clear_answers(QUERIES, frames)
            with (
                he.sql.connect(store.url, key) as db,
                sqlite_trace(db) if kind == "sqlite" else general_log(running(kind)) as latest,
            ):
                for name, sql in QUERIES.items():
                    answer = db.query(sql, exact=True)
                    assert difference(answer, clear[name]) is None, (version, name)
                    logs[name].append(latest())
                if version == "zero":
                    assert db.query(MAY_FAIL).iloc[:, 1].isna().tolist() == [True] * 5
                else:
                    with pytest.raises((he.Error, ValueError), match="row"):
                        db.query(MAY_FAIL)
                logs["failure"].append(latest())
    for name, (generated, shuffled, zero) in logs.items():
        assert any("_he_blocks" in statement for statement in generated), name
        assert generated == shuffled == zero, name


@pytest.mark.once
@pytest.mark.parametrize("kind", ["sqlite", SERVERS[0]])
def test_the_statements_hold_no_constant_and_depend_on_no_hidden_value(
    kind, key, tmp_path, running
):
    first, hidden = staff.table(), ["name", "hired", "fte"]
    second = first.assign(**{name: first[name].array.take([*range(2, 7), 0, 1]) for name in hidden})
    # Before version 3.44, SQLite has no CONCAT.
    queries = [
        sql.replace("CONCAT('B',", "('B' ||") if kind == "sqlite" else sql for sql in LABEL_QUERIES
    ]
    logs, answers = [], []
    with empty_store(kind, key, tmp_path, running) as store:
        for frame in (first, second):
            store.write("staff", frame, ["salary"], hide=hidden, tokenize=["dept"])
            with (
                he.sql.connect(store.url, key) as db,
                sqlite_trace(db) if kind == "sqlite" else general_log(running(kind)) as latest,
            ):
                answers.append([db.query(sql).to_csv() for sql in queries])
                logs.append(latest())
                db.query("SELECT name FROM staff WHERE site = 'Zed' AND id < 1987")
                control = " ".join(latest())
    assert [sql for sql, one, other in zip(queries, *answers, strict=True) if one == other] == []
    assert logs[0] == logs[1]
    sent, token = " ".join(logs[0]).lower(), key.token("ops", "dept").column().tokens.tolist()[0]
    assert token.hex() in sent
    assert re.findall(r"'zed'|\b1987\b|'ops'|'a%'", sent) == []
    assert "'Zed'" in control
    assert "1987" in control


def test_nothing_is_written_to_disk(key, tmp_path, monkeypatch):
    working, temporary, data = folders = [tmp_path / name for name in ("working", "tmp", "data")]
    for folder in folders:
        folder.mkdir()
    small_tpch.load(files := Files(data, key), small_tpch.tables(), "ten")
    clear = small_tpch.clear_answers(QUERIES, small_tpch.tables())
    monkeypatch.chdir(working)
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    # A file that comes and goes leaves its time on the folder.
    paths = [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))

    for name, sql in QUERIES.items():
        assert difference(files.query(sql), clear[name]) is None, name
    with pytest.raises((he.Error, ValueError), match="row"):
        files.query(MAY_FAIL)

    assert {tmp_path, *tmp_path.rglob("*")} == set(paths)
    assert [path for path in paths if path.stat().st_mtime] == []
