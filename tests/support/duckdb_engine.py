"""DuckDB's engine on its own, without the planner."""

import contextlib

import pandas as pd
import sqlglot

from hecache._pandas.array import EncryptedArray
from hecache.sql._engines.duckdb.engine import DuckDB
from hecache.sql._types import ClearType

ROWS = 1000


def parsed(text):
    return sqlglot.parse_one(text, dialect="duckdb")


@contextlib.contextmanager
def opened(given, used=None):
    with DuckDB({"t": given}) as engine:
        [table] = engine.open(["t"])
        engine.prepare({table: set(table.columns) if used is None else used}, 1)
        yield engine, table


def read(engine, text):
    batches = list(engine.read(parsed(text)))
    return [pd.concat(parts, ignore_index=True) for parts in zip(*batches, strict=True)]


def decrypted(column, key):
    return pd.Series(EncryptedArray(column)).he.decrypt(key)


def whole(given, key=None):
    """The table as `SELECT *` would give it."""
    with opened(given) as (engine, table):
        columns = {}
        for name, kind in table.columns.items():
            if kind is None or isinstance(kind, ClearType):
                [values] = read(engine, f"SELECT {sqlglot.exp.column(name, quoted=True)} FROM t")
                columns[name] = engine.result(values, kind)
            else:
                pointer = read(engine, f"SELECT {kind.pointer[0]} FROM t")
                columns[name] = decrypted(kind.take(pointer, squares=False), key)
        return pd.DataFrame(columns)


def pointer(rows):
    return [pd.Series(rows, dtype="int64[pyarrow]")]
