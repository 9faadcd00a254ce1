"""A point query through `hecache proxy`, beside the same one through `db.query`.

The id is tokenized and has an index. The proxy is a process of its own, and the client is PyMySQL
on a unix socket. The two take turns, so that a change in the machine's load meets both alike.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pymysql

import hecache as he
from benchmarks.report import Row, slowdown
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, require
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import local_server

_QUERY = "SELECT price FROM pay WHERE id = ?"
_QUERIES_A_REPEAT = 100


def run(workload: Workload) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield _point_query("SQLite", f"sqlite:///{folder}/pay.db", workload)
    with local_server("mysql", buffer_pool_mb=256, durable=False) as server:
        install(server.url())
        server.run("CREATE DATABASE pay")
        yield _point_query("MySQL", server.url("pay"), workload)


def _point_query(engine: str, url: str, workload: Workload) -> Row:
    key, prices = he.keygen(), workload.prices
    table = pd.DataFrame({"id": np.arange(len(prices)), "price": prices})
    with he.sql.connect(url, key) as db:
        db.write("pay", table, encrypt="price", tokenize=["id"])
        db.execute("CREATE UNIQUE INDEX by_id ON pay (id)")
        with _proxy(url, key) as cursor:

            def through_proxy(row: int) -> Any:
                cursor.execute(_QUERY.replace("?", "%s"), [row])
                return cursor.fetchall()

            proxied, direct = _in_turns(
                workload,
                (through_proxy, lambda rows: rows[0][0]),
                (lambda row: db.query(_QUERY, [row]), lambda frame: frame.price.item()),
            )
    name = f"One of {len(prices):,} rows on {engine}, through the proxy"
    return slowdown(name, proxied, "`db.query`", direct, 1.5)


def _in_turns(
    workload: Workload, *ways: tuple[Callable[[int], Any], Callable[[Any], float]]
) -> list[Timing]:
    """Each way is a query, and what takes the price from its answer. Each has rows of its own."""
    size = 1 + workload.repeats * _QUERIES_A_REPEAT, len(ways)
    seconds: list[list[float]] = [[] for _ in ways]
    for rows in np.random.default_rng(0).integers(len(workload.prices), size=size).tolist():
        for row, (query, price), own in zip(rows, ways, seconds, strict=True):
            start = time.perf_counter()
            answer = query(row)
            own.append(time.perf_counter() - start)
            require(price(answer) == workload.prices[row], "a point query gave a wrong price")
    return [Timing(each[0], statistics.median(each[1:])) for each in seconds]


@contextmanager
def _proxy(url: str, key: he.SecretKey) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        key.save(f"{folder}/owner.key")
        path, password = f"{folder}/proxy.sock", os.urandom(16).hex()
        command = [sys.executable, "-m", "hecache", "proxy"]
        command += [url, "--key", f"{folder}/owner.key", "--socket", path]
        environment = os.environ | {"HECACHE_PROXY_PASSWORD": password}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as own:
            try:
                assert own.stderr is not None
                require("serving" in (line := own.stderr.readline()), line)
                with pymysql.connect(unix_socket=path, user="hecache", password=password) as client:
                    yield client.cursor()
            finally:
                own.terminate()
