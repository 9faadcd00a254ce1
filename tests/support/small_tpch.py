"""TPC-H at a scale for tests, with parameters under which every query finds rows."""

from functools import cache

import duckdb
import pyarrow as pa

from benchmarks.tpch.queries import QUERIES, encrypted_among
from hecache.reproduce._harness import tpch
from tests.support.sql_engines import Database
from tests.support.sql_tables import plain_sql

# That is 20 suppliers, and three blocks of each column of lineitem.
SCALE = 0.002
# With the validation parameters, these queries find nothing here, or a condition rejects nothing.
_PARAMETERS = {
    2: {"'EUROPE'": "'AMERICA'", "p_size = 15": "p_size < 15"},
    5: {"'ASIA'": "'AMERICA'"},
    7: {"'FRANCE'": "'CANADA'", "'GERMANY'": "'INDIA'"},
    8: {"'BRAZIL'": "'CANADA'", "= 'ECONOMY ANODIZED STEEL'": "LIKE 'ECONOMY%'"},
    11: {"'GERMANY'": "'PERU'", "0.0001": "0.01"},
    16: {"%Customer%Complaints%": "%final%"},
    17: {"= 'MED BOX'": "LIKE 'MED%'"},
    18: {"> 300": "> 250"},
    19: {"p_brand =": "p_brand <>"},
    20: {"'forest%'": "'f%'", "0.5 *": "200.5 *", "= 'CANADA'": "<> 'CANADA'"},
    21: {"'SAUDI ARABIA'": "'INDIA'"},
}
# Without these, the databases scan a table for each row of a join or of a correlated subquery.
_INDEXES = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey, ps_suppkey"],
    "orders": ["o_orderkey", "o_custkey"],
    "lineitem": ["l_orderkey", "l_partkey, l_suppkey"],
}


def query(number):
    sql = QUERIES[number]
    for old, new in _PARAMETERS.get(number, {}).items():
        assert old in sql
        sql = sql.replace(old, new)
    return sql


@cache
def tables():
    return {name: tpch.load_table(name, SCALE) for name in tpch.TABLES}


def clear_answers(queries, frames):
    """Plain DuckDB's answers to a dict of queries, as Arrow tables."""
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, frame in frames.items():
            connection.from_arrow(pa.table(frame)).create(name)
        return {name: connection.sql(sql).to_arrow_table() for name, sql in queries.items()}


def load(store, frames, setting, **options):
    for name, frame in frames.items():
        columns = encrypted_among(frame, setting)
        store.write(name, frame, columns, **(options if columns else {}))
        if isinstance(store, Database):
            indexes = [
                f"CREATE INDEX {name}_{position} ON {name} ({columns})"
                for position, columns in enumerate(_INDEXES[name])
            ]
            analyze = "ANALYZE" if store.url.startswith("sqlite") else "ANALYZE TABLE"
            plain_sql(store.url, *indexes, f"{analyze} {name}")
