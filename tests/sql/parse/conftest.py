"""Small clear tables in each engine, reached with and without the front end."""

import duckdb
import pytest

from hecache.sql._engines import open_backend
from hecache.sql._engines.duckdb.dialect import DuckDBDialect
from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._parse.names import resolve
from hecache.sql._parse.statement import parse

COLUMNS = {
    "staff": "id INTEGER, dept VARCHAR(9), age INTEGER, pay DECIMAL(9, 2), hired DATE",
    "sites": "city VARCHAR(9), dept VARCHAR(9), floor INTEGER",
    "teams": "floor INTEGER, dept VARCHAR(9), c0 INTEGER",
}
ROWS = {
    "staff": """(1, 'ops', 30, 10.5, '2020-01-31'), (2, 'ops', 41, 20.25, '2021-05-02'),
        (3, 'dev', NULL, 7, '2019-12-31'), (4, NULL, 25, NULL, NULL),
        (5, 'dev', 41, 99.75, '2020-08-15'), (6, 'law', 58, 3.5, '2021-11-01'),
        (7, 'ops', 25, 20.25, '2020-01-01')""",
    "sites": "('Oslo', 'ops', 1), ('Rome', 'dev', 2), ('Lima', 'art', 2), ('it''s', NULL, 5)",
    "teams": "(1, 'ops', 9), (2, 'art', 8), (2, 'law', 7), (7, 'pr', 6)",
}


class Clear:
    def __init__(self, name, dialect, run):
        self.name, self.dialect, self.run = name, dialect, run
        for table, columns in COLUMNS.items():
            run(f"CREATE TABLE {table} ({columns})")
            run(f"INSERT INTO {table} VALUES {ROWS[table]}")

    def resolved(self, sql, params=None):
        def open_tables(names):
            listed = (COLUMNS[name.lower()].replace(", 2", "").split(", ") for name in names)
            return [dict.fromkeys(each.split()[0] for each in columns) for columns in listed]

        return resolve(parse(sql, params, self.dialect()), self.dialect(), open_tables)

    def rows(self, tree):
        return self.run(*self.dialect().render(tree))

    def query(self, sql, params=None):
        return self.rows(self.resolved(sql, params))


@pytest.fixture(scope="package")
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield Clear("duckdb", DuckDBDialect, lambda *given: connection.execute(*given).fetchall())


@pytest.fixture(scope="package")
def stored(engine, new_database):
    with new_database() as url:
        backend = open_backend(url)
        yield Clear(engine, SQLiteDialect if engine == "sqlite" else MySQLDialect, backend.run)
        backend.close()
