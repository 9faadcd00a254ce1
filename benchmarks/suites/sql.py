"""TPC-H Q1 and Q6 through SQL on MySQL, checked against DuckDB. `--rows` sets the scale."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

import hecache as he
from benchmarks.report import Row, duration
from benchmarks.tpch.answers import difference
from benchmarks.tpch.queries import QUERIES
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import Timing, in_new_process, measure, peak_memory
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import local_server

Q1, Q6 = QUERIES[1], QUERIES[6]


def run(workload: Workload) -> Iterator[Row]:
    key, scale = he.keygen(), workload.scale
    frame = tpch.load_table("lineitem", scale)
    frame = frame[[name for name in frame if name in Q1 + Q6]]
    with duckdb.connect() as plain:
        plain.register("lineitem", frame)
        q1, q6 = (plain.sql(sql).to_arrow_table() for sql in (Q1, Q6))
    with local_server("mysql", buffer_pool_mb=int(128 + 2048 * scale), durable=False) as server:
        install(server.url())
        server.run("CREATE DATABASE tpch")
        url, key_file = server.url("tpch"), str(server.folder / "owner.key")
        key.save(key_file)
        with he.sql.connect(url, key) as db:
            db.write("lineitem", frame, encrypt="l_extendedprice")
            db.write("clear", frame, encrypt=[])

        def clear(sql: str, repeats: int) -> float:
            statement = sql.replace("lineitem", "tpch.clear")
            return measure(lambda: server.run(statement), bool, repeats).median

        unit = "times as long as on a clear table, {}"
        timing, peak = in_new_process(_time_and_peak, url, key_file, Q6, q6, workload.repeats)
        base = clear(Q6, workload.repeats)
        name = f"TPC-H Q6 on MySQL, scale {scale:g}"
        yield Row(name, timing, timing.median / base, unit.format(duration(base)), ("at most", 3))
        yield Row("The client's peak memory in Q6", None, peak / 1e9, "GB", ("under", 1))

        (timing, _), base = in_new_process(_time_and_peak, url, key_file, Q1, q1, 1), clear(Q1, 1)
        name = f"TPC-H Q1 on MySQL, scale {scale:g}"
        yield Row(name, timing, timing.median / base, unit.format(duration(base)))


def _time_and_peak(
    url: str, key_file: str, sql: str, expected: pa.Table, repeats: int
) -> tuple[Timing, int]:
    with he.sql.connect(url, he.load_key(key_file)) as db:
        timing = measure(
            lambda: db.query(sql, exact=True), lambda ours: not difference(ours, expected), repeats
        )
    return timing, peak_memory()
