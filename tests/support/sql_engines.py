"""One way to store tables and to query them, on DuckDB's files and in the databases."""

import itertools
import os
from contextlib import contextmanager
from urllib.parse import quote

import pytest

import hecache as he

SERVERS = [pytest.param(kind, marks=pytest.mark.server) for kind in ("mysql", "mariadb")]
_NAMES = (f"tables_{number}" for number in itertools.count())


class Files:
    """Parquet files, which `he.sql.query` reads."""

    def __init__(self, folder, key):
        self.folder, self.key, self.tables = folder, key, {}

    def write(self, name, frame, encrypt, **options):
        self.tables[name] = path = self.folder / f"{name}.parquet"
        if encrypt or options:
            frame.he.encrypt(self.key, columns=encrypt, **options).he.to_parquet(path, index=False)
        else:
            frame.to_parquet(path, index=False)

    def query(self, sql, params=None):
        return he.sql.query(sql, self.tables, self.key, params, exact=True)

    def query_without_key(self, sql, params=None):
        return he.sql.query(sql, self.tables, params=params)

    def explain(self, sql):
        return he.sql.explain(sql, self.tables, self.key)


class Database:
    """Tables in SQLite, MySQL or MariaDB."""

    def __init__(self, url, owner):
        self.url, self.owner = url, owner

    def write(self, name, frame, encrypt, **options):
        self.owner.write(name, frame, encrypt=encrypt, if_exists="replace", **options)

    def query(self, sql, params=None):
        return self.owner.query(sql, params, exact=True)

    def query_without_key(self, sql, params=None):
        with he.sql.connect(self.url) as db:
            return db.query(sql, params)

    def explain(self, sql):
        return self.owner.explain(sql)


def check_seeds(seeds, check):
    """Runs every seed, so that a long run can report its shortest failures."""
    if chosen := os.environ.get("SEEDS"):
        seeds = range(*map(int, chosen.split(":")))
    failures = []
    for seed in seeds:
        try:
            check(seed)
        except Exception as error:
            failures.append(f"seed {seed}: {error!r}")
    shortest = "\n".join(sorted(failures, key=len)[:10])
    assert not failures, f"{len(failures)} failed, among them:\n{shortest}"


@contextmanager
def empty_store(kind, key, folder, running):
    """`running` is the fixture that starts servers."""
    if kind == "duckdb":
        yield Files(folder, key)
    elif kind == "sqlite":
        with he.sql.connect(url := f"sqlite:///{quote(str(folder / 'test.db'))}", key) as owner:
            yield Database(url, owner)
    else:
        server, name = running(kind), next(_NAMES)
        server.run(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        with he.sql.connect(url := server.url(name), key) as owner:
            yield Database(url, owner)
        server.run(f"DROP DATABASE {name}")
