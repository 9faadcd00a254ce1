"""What the tests of stored tables share."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import pandas as pd

from hecache.sql._engines.url import SQLiteURL, parse_url


def staff():
    return pd.DataFrame(
        {
            "id": range(1, 9),
            "dept": ["ops", "dev", "ops", "hr", "dev", "ops", None, "hr"],
            "age": [25, 31, 47, 52, 38, 29, 61, 44],
            "salary": [5000.25, 6100.5, None, 7200.75, -40.0, 0.0, 8300.1, 5000.25],
            "bonus": pd.array([100, None, 300, 400, 0, -600, 700, 800], dtype="Int64"),
        }
    )


def plain_sql(url, *statements):
    """The rows of the last statement, through the database's own driver."""
    address = parse_url(url)
    is_sqlite = isinstance(address, SQLiteURL)
    with closing(sqlite3.connect(address.path) if is_sqlite else address.connect()) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        rows = list(cursor.fetchall())
        connection.commit()
        return rows


def table_names(url):
    listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return {row[0] for row in plain_sql(url, listing if "sqlite" in url[:6] else "SHOW TABLES")}


def rows_of(frame):
    """As tuples, with None for every null and numbers as Fractions."""

    def cell(value):
        if pd.isna(value):
            return None
        is_number = isinstance(value, int | float | Decimal | Fraction)
        return Fraction(str(value)) if is_number and not isinstance(value, bool) else value

    return [tuple(map(cell, row)) for row in frame.astype(object).to_numpy().tolist()]


def contents(db, table="staff"):
    return rows_of(db.query(f"SELECT * FROM {table} ORDER BY id", exact=True))
