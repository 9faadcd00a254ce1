"""Single statements through `he.sql`, under FAHE and its rivals."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import pandas as pd

import hecache as he
from hecache.reproduce._fahe.operations import Row, random_values, scheme
from hecache.reproduce._harness import server as _server
from hecache.reproduce._harness.measure import Timing, environment, measure, require
from hecache.reproduce._harness.mode import pick
from hecache.sql import Database, connect

_CLEAR = "No encryption"
_METHODS = (_CLEAR, "Paillier", "Paillier + ZeroPool", "FAHE1", "FAHE2", "BGV", "BGV + ZeroPool")


@contextmanager
def database() -> Iterator[tuple[str, str, list[str]]]:
    """The URL of an empty database, the name of its engine, and what is left out."""
    with _server.server(buffer_pool_mb=256) as server:
        if isinstance(server, str):
            yield "sqlite://", "SQLite", [f"MySQL, since {server}. SQLite ran in memory instead."]
        else:
            engine = "MySQL" if server.kind == "mysql" else "MariaDB"
            version = server.run("SELECT VERSION()")[0][0].partition("-")[0]
            yield server.url(_server.DATABASE), f"{engine} {version}", []


def rows(url: str) -> list[Row]:
    with environment(HECACHE_THREADS="1"):
        # Otherwise the first method would pay for warming up the parser and the server.
        _statements(url, _CLEAR)
        return [
            {"statement": statement, "method": method, "ms": seconds * 1000, "origin": "measured"}
            for method in _METHODS
            for statement, seconds in _statements(url, method).items()
        ]


@contextmanager
def _payments(url: str, method: str, frame: pd.DataFrame, pool: int) -> Iterator[Database]:
    """A table under a new key, which has yet to set up anything for itself unless it has a pool."""
    name, _, pooled = method.partition(" + ")
    key = scheme("BGV" if method == _CLEAR else name).keygen()
    cache = he.caches.ZeroPool(pool, refill=False) if pooled else None
    with he.Encryptor(key, cache) as encryptor, connect(url, encryptor.fill()) as db:
        db.write("payments", frame, encrypt=[] if method == _CLEAR else ["amount"])
        misses = encryptor.stats.misses
        yield db
        require(encryptor.stats.misses == misses, "a full pool ran out")
        require(not pooled or encryptor.stats.hits > 0, "a full pool was not used")
        db.execute("DROP TABLE payments")


def _changes(db: Database, amounts: list[int], repeats: int) -> tuple[Timing, Timing]:
    """INSERT and UPDATE of one row. The whole table is decrypted and checked after each."""
    expected: dict[int, int] = {}
    updated = itertools.count()

    def is_stored(changed: int) -> bool:
        found = db.query("SELECT id, amount FROM payments")
        return changed == 1 and dict(found.itertuples(index=False)) == expected

    def insert() -> int:
        row = len(expected)
        expected[row] = amounts[row]
        return db.execute("INSERT INTO payments VALUES (?, ?)", [row, expected[row]])

    def update() -> int:
        row = next(updated)
        expected[row] += 100
        return db.execute("UPDATE payments SET amount = amount + 100 WHERE id = ?", [row])

    return measure(insert, is_stored, repeats), measure(update, is_stored, repeats)


def _statements(url: str, method: str) -> dict[str, float]:
    keys, repeats, size = pick(quick=(1, 1, 100), full=(3, 7, 2000))
    frame = pd.DataFrame({"id": range(size), "amount": random_values(size)})
    amounts, pool, runs = frame["amount"].tolist(), 2 * (1 + repeats), []
    for _ in range(keys):
        with _payments(url, method, frame.head(0), pool) as db:
            runs.append(_changes(db, amounts, repeats))
    with _payments(url, method, frame, pool) as db:
        sums = measure(
            lambda: db.query("SELECT SUM(amount) AS total FROM payments", exact=True),
            lambda result: result["total"].item() == sum(amounts),
            repeats,
        )
    return {
        "First INSERT": median(inserts.first for inserts, _ in runs),
        "Later INSERT": median(inserts.median for inserts, _ in runs),
        "UPDATE": median(updates.median for _, updates in runs),
        f"SUM of {size:,} rows": sums.median,
    }
