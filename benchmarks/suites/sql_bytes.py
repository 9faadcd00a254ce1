"""The bytes that the top ten of 2,000 people moves from a database, beside pandas' stored answer.

The key holder sorts, so all 2,000 sums have to reach it.
"""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

import hecache as he
from benchmarks.report import Row
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import measure
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import local_server
from hecache.sql._engines.sqlite.backend import SQLite

_PEOPLE = 2000
_TOP_TEN = "SELECT person, SUM(price) AS total FROM pay GROUP BY person ORDER BY 2 DESC, 1 LIMIT 10"

# A database, and a function for the bytes that it has sent so far.
_Metered = tuple[he.sql.Database, Callable[[], int]]


def run(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    # A year of monthly pay, and then many rows for each person.
    sizes = sorted({min(workload.rows, rows) for rows in (12 * _PEOPLE, 300 * _PEOPLE)})
    for engine, connect in (("SQLite", _sqlite), ("MySQL", _mysql)):
        with connect(key) as metered:
            for rows in sizes:
                yield _top_ten(engine, metered, Workload(rows, workload.repeats), key)


def _top_ten(engine: str, metered: _Metered, workload: Workload, key: he.SecretKey) -> Row:
    db, sent = metered
    prices = workload.prices.he.encrypt(key.public)
    table = pd.DataFrame({"person": workload.labels(_PEOPLE), "price": prices})
    expected = sorted(workload.totals(_PEOPLE).items(), key=lambda each: -each[1])[:10]
    db.write("pay", table, if_exists="replace")
    before = sent()
    timing = measure(
        lambda: db.query(_TOP_TEN, exact=True),
        lambda top: list(top.itertuples(index=False, name=None)) == expected,
        workload.repeats,
    )
    moved = (sent() - before) / (1 + workload.repeats)
    with tempfile.TemporaryDirectory() as folder:
        table.groupby("person")["price"].sum().he.to_parquet(path := Path(folder, "answer.parquet"))
        stored = path.stat().st_size
    name = f"The top ten of {workload.rows:,} rows on {engine}: {moved / 1e6:,.3f} MB"
    unit = f"times the size of pandas' stored answer, {stored / 1e6:,.3f} MB"
    return Row(name, timing, moved / stored, unit, ("at most", 1))


@contextmanager
def _sqlite(key: he.SecretKey) -> Iterator[_Metered]:
    """Nothing is sent, so this counts the rows that leave SQLite, at eight bytes for a number."""
    sent = 0

    def count(_: sqlite3.Cursor, row: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal sent
        sent += sum(len(each) if isinstance(each, bytes | str) else 8 for each in row)
        return row

    with (
        tempfile.TemporaryDirectory() as folder,
        he.sql.connect(f"sqlite:///{folder}/t.db", key) as db,
    ):
        assert isinstance(db._backend, SQLite)
        db._backend._connection.row_factory = count
        yield db, lambda: sent


@contextmanager
def _mysql(key: he.SecretKey) -> Iterator[_Metered]:
    with local_server("mysql", buffer_pool_mb=256, durable=False) as server:
        install(server.url())
        server.run("CREATE DATABASE pay")
        with he.sql.connect(server.url("pay"), key) as db:
            yield db, lambda: int(db._backend.run("SHOW SESSION STATUS LIKE 'Bytes_sent'")[0][1])
