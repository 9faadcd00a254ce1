"""he.sql.query on every kind of table, against DuckDB on the clear rows."""

import datetime
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._parquet.writer import write_batches
from hecache.sql._engines.duckdb import engine as duckdb_engine

ROWS = 600
DEPTS = pd.DataFrame({"site": list("xyxz"), "budget": [900, 50, 7000, 1]}).set_index(
    pd.Index(list("abce"), name="dept")
)
KEYLESS = [
    "SELECT dept, SUM(pay) AS s, COUNT(pay) AS n FROM pay GROUP BY dept ORDER BY dept",
    "SELECT SUM(pay * (1 - rate)) AS s, AVG(hours) AS a FROM pay WHERE day >= DATE '2024-06-01'",
    "SELECT * FROM pay WHERE id % 97 = 3 ORDER BY id DESC",
    "SELECT SUM(pay) AS s, COUNT(*) AS n FROM pay WHERE id < 0",
    "SELECT id, pay FROM pay WHERE id < 0",
    "SELECT site, SUM(pay) AS s, SUM(budget) AS b FROM pay FULL JOIN depts USING (dept) "
    "GROUP BY site ORDER BY site",
    "SELECT a.dept, SUM(a.pay - b.pay) AS s FROM pay a LEFT JOIN pay b ON b.id = a.id * 7 % 701 "
    "GROUP BY 1 ORDER BY 1",
    "SELECT m, SUM(s) OVER (ORDER BY m) AS running FROM "
    "(SELECT MONTH(day) AS m, SUM(hours) AS s FROM pay GROUP BY 1) ORDER BY m",
    "SELECT SUM(v) AS s FROM (SELECT hours AS v FROM pay UNION ALL SELECT budget FROM depts)",
    "SELECT dept, SUM(id) AS s, MIN(day) AS d, SUM(rate) AS r FROM pay GROUP BY 1 ORDER BY 1",
]
KEYED = [
    "SELECT dept, MIN(pay) AS lo, MEDIAN(hours) AS m, SUM(pay * hours) AS p FROM pay "
    "GROUP BY dept ORDER BY dept",
    "SELECT id, day, pay FROM pay ORDER BY pay DESC, id LIMIT 5",
    "SELECT id FROM pay p WHERE hours > (SELECT AVG(hours) + 17 FROM pay WHERE dept = p.dept) "
    "ORDER BY id",
    "SELECT hours, COUNT(*) AS n FROM pay GROUP BY hours ORDER BY hours",
    "SELECT dept FROM pay JOIN depts USING (dept) GROUP BY dept, budget "
    "HAVING SUM(hours) > budget ORDER BY dept",
]


@pytest.fixture(scope="module")
def clear():
    random = np.random.default_rng(19)
    cents, first = random.integers(-(10**5), 10**7, ROWS).tolist(), datetime.date(2024, 1, 1)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "dept": random.choice(np.array(["a", "b", "c", "d", None]), ROWS),
            "day": [first + datetime.timedelta(n // 2) for n in range(ROWS)],
            "rate": [Decimal(n).scaleb(-2) for n in random.integers(10, size=ROWS).tolist()],
            "pay": [None if n % 11 == 0 else Decimal(n).scaleb(-2) for n in cents],
            "hours": random.integers(40, size=ROWS),
        }
    )


@pytest.fixture(scope="module")
def table(clear, key):
    return clear.he.encrypt(key.public, columns=["pay", "hours"])


@pytest.fixture(scope="module")
def expected(clear):
    with duckdb.connect() as connection:
        connection.register("pay", clear)
        connection.register("depts", DEPTS.reset_index())
        return {sql: connection.execute(sql).fetchall() for sql in KEYLESS + KEYED}


@pytest.fixture(scope="module", params=["frame", "file", "months", "dask_files", "dask"])
def tables(request, clear, table, key, tmp_path_factory):
    path = given = tmp_path_factory.mktemp("tables") / "pay"
    if request.param == "frame":
        given = table
    elif request.param == "file":
        write_batches(path, [table[at : at + 128] for at in range(0, ROWS, 128)], index=False)
    elif request.param == "months":
        path.mkdir()
        for month, rows in clear.groupby([day.month for day in clear.day]):
            own = rows.he.encrypt(key, columns=["pay", "hours"])
            (own.he if month % 2 else own).to_parquet(path / f"{month:02}.parquet")
    else:
        dd = pytest.importorskip("dask.dataframe")
        he.dask  # noqa: B018
        with pytest.importorskip("dask").config.set({"dataframe.convert-string": False}):
            dd.from_pandas(table, npartitions=3).he.to_parquet(path)
        given = he.dask.read_parquet(path) if request.param == "dask" else path
    return {"pay": given, "depts": DEPTS.he.encrypt(key, columns=["budget"])}


def assert_rows(found, rows):
    assert len(found) == len(rows)
    for ours, theirs in zip(found.itertuples(index=False), rows, strict=True):
        near = [pytest.approx(each) if isinstance(each, float) else each for each in theirs]
        assert [None if pd.isna(each) else each for each in ours] == near


def test_answers_equal_the_clear_ones(tables, expected, key, monkeypatch):
    monkeypatch.setattr(duckdb_engine, "_BATCH_ROWS", 250)
    for sql in KEYLESS + KEYED:
        assert_rows(he.sql.query(sql, tables, key), expected[sql])


def test_with_no_key_the_answer_stays_encrypted(table, expected, key):
    tables = {"pay": table, "depts": DEPTS.he.encrypt(key, columns=["budget"])}
    for sql in KEYLESS[:-1]:
        answer = he.sql.query(sql, tables)
        assert len(answer.he.info())
        assert_rows(answer.he.decrypt(key), expected[sql])
    for sql in KEYED:
        with pytest.raises(TypeError, match="secret key"):
            he.sql.query(sql, tables)


def test_a_whole_table_comes_back_in_its_dtypes(clear, key, tmp_path):
    frame = clear.assign(
        id=clear.id.astype("int16"),
        dept=clear.dept.astype("category"),
        hours=clear.hours.astype("UInt8"),
        at=pd.to_datetime(clear.day).dt.tz_localize("Asia/Tokyo"),
    )
    table = frame.he.encrypt(key, columns=["pay", "hours"])
    table.he.to_parquet(tmp_path / "t.parquet")
    for given in table, tmp_path:
        found = he.sql.query("SELECT * FROM t", {"t": given}, key)
        pd.testing.assert_frame_equal(found, table.he.decrypt(key))


def test_the_key_holder_sorts_durations(key):
    frame = pd.DataFrame({"wait": pd.to_timedelta(["2D", "36h", None, "1h"]), "x": [1, 2, 3, 0]})
    sql = "SELECT wait, INTERVAL 1 MONTH AS month FROM t WHERE x > 0 ORDER BY wait"
    found = he.sql.query(sql, {"t": frame.he.encrypt(key, columns=["x"])}, key)
    assert found.wait.tolist() == [frame.wait[1], frame.wait[0], pd.NaT]
    assert pd.Timestamp("2024-01-31") + found.month[0] == pd.Timestamp("2024-02-29")


def test_a_data_set_that_lacks_a_part_is_refused(table, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    he.dask  # noqa: B018
    dd.from_pandas(table[["id", "hours"]], npartitions=3).he.to_parquet(tmp_path / "t")
    max((tmp_path / "t").iterdir()).unlink()
    with pytest.raises(he.CorruptDataError, match="lacks part-000002"):
        he.sql.query("SELECT COUNT(*) FROM t", {"t": tmp_path / "t"})


def test_mixed_keys_are_refused_even_if_no_row_of_one_is_chosen(clear, table, key, tmp_path):
    table.he.to_parquet(tmp_path / "a.parquet")
    other = clear.assign(id=-1).he.encrypt(he.keygen(), columns=["pay", "hours"])
    other.he.to_parquet(tmp_path / "b.parquet")
    with pytest.raises(he.WrongKeyError, match=r"a\.parquet.*b\.parquet"):
        he.sql.query("SELECT SUM(pay) FROM t WHERE id >= 0", {"t": tmp_path}, key)


def test_every_exact_scheme(exact_key, tmp_path):
    for name, values in ("a", [5, -7]), ("b", [100, 1]):
        frame = pd.DataFrame({"g": [0, 1], "x": values})
        frame.he.encrypt(exact_key, columns=["x"]).he.to_parquet(tmp_path / f"{name}.parquet")
    sql = "SELECT SUM(x), MAX(x) FROM t GROUP BY g ORDER BY g"
    assert_rows(he.sql.query(sql, {"t": tmp_path}, exact_key), [(105, 100), (-6, 1)])


def test_threads_may_query_the_same_files(clear, table, key, tmp_path):
    table.he.to_parquet(tmp_path / "t.parquet")

    def total(limit):
        sql = "SELECT SUM(hours) FROM t WHERE id < ?"
        return he.sql.query(sql, {"t": tmp_path}, key, [limit]).iloc[0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(1, 13))) == clear.hours.cumsum()[:12].tolist()


@pytest.mark.once
def test_a_forked_child_with_few_descriptors_reads_many_files(table, tmp_path):
    table[:2].he.to_parquet(first := tmp_path / "0.parquet")
    for number in range(1, 100):
        (tmp_path / f"{number}.parquet").write_bytes(first.read_bytes())
    code = """if True:
        import os, resource, sys
        import hecache as he
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        def count():
            answer = he.sql.query("SELECT COUNT(hours) FROM t", {"t": sys.argv[1]})
            return answer.iloc[0, 0]
        assert count() == 200
        if child := os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os._exit(int(count() != 200))
    """
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, timeout=60)
