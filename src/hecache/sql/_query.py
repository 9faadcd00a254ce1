"""SQL on Parquet files, folders and DataFrames, in an embedded DuckDB."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sqlglot import exp

from hecache._keys.encryptor import Encryptor, _not_a_key
from hecache._keys.keys import PublicKey, SecretKey
from hecache.sql._parse.nodes import describe, refuse
from hecache.sql._parse.statement import parse
from hecache.sql._plan import planner
from hecache.sql._plan.engine import Engine
from hecache.sql._plan.steps import Plan
from hecache.sql._run import answers
from hecache.sql._run.explanation import Explanation
from hecache.sql._run.runs import Run

Key = PublicKey | SecretKey | Encryptor | None
Parameters = Sequence[Any] | Mapping[str, Any] | None


class Fetched(NamedTuple):
    """What a query cost, for the benchmarks."""

    # How many rows the client read from the engine.
    rows: int
    # How many numbers the key holder decrypted.
    decrypted: int


def own_key(key: Key) -> PublicKey | SecretKey | None:
    if not isinstance(key, Key):
        raise _not_a_key(key)
    return key._key if isinstance(key, Encryptor) else key


def planned(engine: Engine, sql: str, params: Parameters, key: SecretKey | None) -> Plan:
    statement = parse(sql, params, engine.dialect)
    if isinstance(statement, exp.Insert | exp.Update | exp.Delete):
        refuse(f"{describe(statement)} in query", "change a database's tables with db.execute")
    return planner.plan(statement, engine, key)


def started(
    engine: Engine, sql: str, params: Parameters, key: SecretKey | None, *, exact: bool
) -> Run:
    plan = planned(engine, sql, params, key)
    if exact:
        answers.require_exactness(plan, has_key=key is not None)
    # Rows that stay encrypted keep their squares, so that they have a variance.
    return Run(plan, engine, key, keeps_squares=key is None)


def explained(engine: Engine, sql: str, params: Parameters, key: SecretKey | None) -> str:
    return str(Explanation(planned(engine, sql, params, key), engine, has_key=key is not None))


def _secret(key: Key) -> SecretKey | None:
    own = own_key(key)
    return own if isinstance(own, SecretKey) else None


def run(
    sql: str,
    tables: Mapping[str, Any],
    key: Key = None,
    params: Parameters = None,
    exact: bool = False,
) -> tuple[pd.DataFrame, Fetched]:
    from hecache.sql._engines.duckdb.engine import DuckDB

    with DuckDB(tables, _secret(key)) as engine:
        own = started(engine, sql, params, _secret(key), exact=exact)
        return answers.answer(own, exact=exact), Fetched(own.rows, own.context.decrypted)


def query(
    sql: str,
    tables: Mapping[str, Any],
    key: Key = None,
    params: Parameters = None,
    exact: bool = False,
) -> pd.DataFrame:
    """The rows of a SELECT: decrypted with the secret key, and otherwise still encrypted.

    Args:
        sql: One statement in DuckDB's dialect, with `?` or `:name` for parameters.
        tables: By name, each a Parquet file, a folder or a list of them, or a DataFrame.
        key: Without the secret key, what needs no comparison of encrypted values is answered,
            and stays encrypted. No default key is loaded.
        params: A list for `?`, or a dict for `:name`.
        exact: Give Decimals or Fractions in place of floats.
    """
    return run(sql, tables, key, params, exact)[0]


def explain(sql: str, tables: Mapping[str, Any], key: Key = None, params: Parameters = None) -> str:
    """What `query` would run in DuckDB, about how much it would fetch, and what it decrypts."""
    from hecache.sql._engines.duckdb.engine import DuckDB

    with DuckDB(tables) as engine:
        return explained(engine, sql, params, _secret(key))
