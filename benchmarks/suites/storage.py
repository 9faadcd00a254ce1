"""The size of a Parquet file under each kind of key, and the time to write and read it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import hecache as he
from benchmarks.measure import measure
from benchmarks.report import Row
from benchmarks.workload import Workload


def run(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    yield from _file(workload, key, key.public, "public key", most_bytes=28)
    yield from _file(workload, key, key, "secret key", most_bytes=15)


def _file(
    workload: Workload, key: he.SecretKey, under: object, kind: str, most_bytes: int
) -> Iterator[Row]:
    clear = workload.prices.to_frame()
    encrypted = clear.he.encrypt(under)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prices.parquet")
        write = measure(
            lambda: encrypted.he.to_parquet(path),
            lambda _: he.read_parquet(path).he.decrypt(key).equals(clear),
            workload.repeats,
        )
        size = path.stat().st_size / workload.rows
        yield Row(f"Write Parquet, {kind}", write, size, "bytes a value", ("at most", most_bytes))
        read = measure(
            lambda: he.read_parquet(path),
            lambda table: table.he.decrypt(key).equals(clear),
            workload.repeats,
        )
        yield Row(f"Read Parquet, {kind}", read)
