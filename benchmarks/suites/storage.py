"""The size of a Parquet file under each kind of key, and the time to write and read it."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import hecache as he
from benchmarks import hardware
from benchmarks.report import Row, slowdown
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure, require

_BLOB_BYTES = 2**16


def run(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prices.parquet")
        for under, kind, most in ((key.public, "public key", 28), (key, "secret key", 15)):
            workload.prices.to_frame().he.encrypt(under).he.to_parquet(path)
            require(he.read_parquet(path)["price"].he.decrypt(key).equals(workload.prices), kind)
            size = path.stat().st_size / workload.rows
            yield Row(f"Parquet, {kind}", None, size, "bytes a value", ("at most", most))
        yield from _other_sizes(workload, path, key)


def speeds(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prices.parquet")
        yield from _speeds(workload, path, key, key.public, "public key")
        yield from _speeds(workload, path, key, key, "secret key")


def _speeds(
    workload: Workload, path: Path, key: he.SecretKey, under: object, kind: str
) -> Iterator[Row]:
    clear = workload.prices.to_frame()
    encrypted = clear.he.encrypt(under)
    write = measure(
        lambda: encrypted.he.to_parquet(path),
        lambda _: he.read_parquet(path).he.decrypt(key).equals(clear),
        workload.repeats,
        prepare=lambda: path.unlink(missing_ok=True),
    )
    read = measure(
        lambda: he.read_parquet(path),
        lambda table: table.he.decrypt(key).equals(clear),
        workload.repeats,
    )
    size = path.stat().st_size
    bases, limits = _pyarrow(path, size, workload.repeats), hardware.file(path, size)
    for verb, ours, base, limit in zip(
        ("Write", "Read"), (write, read), bases, limits, strict=True
    ):
        yield slowdown(f"{verb} Parquet, {kind}", ours, "pyarrow", base, 2, limit)


def _pyarrow(path: Path, size: int, repeats: int) -> tuple[Timing, Timing]:
    """Write as many random bytes to disk, with no encoding or statistics, and read them."""
    table = pa.table({"blob": [os.urandom(_BLOB_BYTES) for _ in range(size // _BLOB_BYTES + 1)]})

    def write() -> None:
        with pa.OSFile(str(path), "w") as file:
            pq.write_table(
                table, file, compression="none", use_dictionary=False, write_statistics=False
            )
            os.fsync(file.fileno())

    return (
        measure(write, lambda _: pq.read_table(path).equals(table), repeats, prepare=path.unlink),
        measure(lambda: pq.read_table(path), table.equals, repeats),
    )


def _other_sizes(workload: Workload, path: Path, key: he.SecretKey) -> Iterator[Row]:
    clear = workload.prices.to_frame()
    encrypted = clear.he.encrypt(key.public)

    def size(name: str, expected: pd.DataFrame) -> Row:
        values = he.read_parquet(path).he.decrypt(key)
        require(values.equals(expected.reset_index(drop=True)), f"{name} gave a wrong result")
        return Row(name, None, path.stat().st_size / len(clear), "bytes for each value encrypted")

    encrypted.to_parquet(path)
    yield size("Parquet by pandas' writer, public key", clear)
    selections = {
        "a random quarter": np.flatnonzero(workload.labels(4) == 0),
        "shuffled": np.random.default_rng(0).permutation(len(clear)),
    }
    for name, rows in selections.items():
        encrypted.take(rows).he.to_parquet(path, index=False)
        yield size(f"Parquet, {name}, public key", clear.take(rows))
