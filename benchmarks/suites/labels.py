"""Hiding text against a loop over pyca/cryptography, and groups of tokens against clear ones."""

import os
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import hecache as he
from benchmarks.report import Row, slowdown, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, require

_TEXT_BYTES = 20
_GROUP_COUNTS = (20, 1_000, 100_000)

# A call, and the check of its result.
_Way = tuple[Callable[[], Any], Callable[[Any], bool]]


def run(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    yield from _hiding(workload, key)
    for groups in _GROUP_COUNTS:
        yield from _grouping(workload, key, groups)


def _texts(count: int) -> pd.Series:
    """Random lower-case words, in the dtype that pandas gives a list of strings."""
    letters = np.random.default_rng(0).integers(97, 123, count * _TEXT_BYTES, np.uint8)
    words = pa.array(letters.view(f"S{_TEXT_BYTES}")).cast(pa.string())
    return pd.Series(words.to_pylist())


def _hiding(workload: Workload, key: he.SecretKey) -> Iterator[Row]:
    clear = _texts(workload.rows).to_frame("name")
    # The loop is spared the conversion from pandas, the padding, and random nonces.
    words, cipher = clear["name"].tolist(), AESGCM(os.urandom(32))

    def seal_each() -> list[bytes]:
        seal = cipher.encrypt
        return [seal(i.to_bytes(12, "little"), word.encode(), None) for i, word in enumerate(words)]

    def open_each(rows: list[bytes]) -> list[str]:
        undo = cipher.decrypt
        return [undo(i.to_bytes(12, "little"), row, None).decode() for i, row in enumerate(rows)]

    def is_right(table: pd.DataFrame) -> bool:
        return bool(table.he.decrypt(key).equals(clear))

    name, peer = f"{_TEXT_BYTES}-byte text", "a loop over pyca's AESGCM"
    secret, public, loop = _in_turns(
        workload.repeats,
        (lambda: clear.he.encrypt(key, hide=["name"]), is_right),
        (lambda: clear.he.encrypt(key.public, hide=["name"]), is_right),
        (seal_each, lambda rows: open_each(rows) == words),
    )
    yield speedup(f"Hide {name}, secret key", secret, peer, loop, 3)
    yield speedup(f"Hide {name}, public key", public, peer, loop, 3)

    table, sealed = clear.he.encrypt(key.public, hide=["name"]), seal_each()
    ours, loop = _in_turns(
        workload.repeats,
        (lambda: table.he.decrypt(key), clear.equals),
        (lambda: open_each(sealed), words.__eq__),
    )
    yield speedup(f"Decrypt hidden {name}", ours, peer, loop, None)

    with tempfile.TemporaryDirectory() as folder:
        table.he.to_parquet(path := Path(folder, "names.parquet"))
        pickled = pickle.dumps(table)
        require(is_right(he.read_parquet(path)) and is_right(pickle.loads(pickled)), "a bad file")
        sizes = {"in Parquet": path.stat().st_size, "pickled": len(pickled)}
    for form, size in sizes.items():
        each = size / workload.rows
        yield Row(f"Hidden {name}, {form}", None, each, "bytes a value", ("at most", 60))


def _grouping(workload: Workload, key: he.SecretKey, groups: int) -> Iterator[Row]:
    """Text is the usual label, and small integers are the quickest for pandas to group."""
    numbers = pd.Series(workload.labels(groups))
    text = _texts(groups).take(numbers).reset_index(drop=True)
    prices = workload.prices.he.encrypt(key.public)
    for kind, labels in (("text", text), ("integers", numbers)):
        clear = pd.DataFrame({"group": labels, "price": prices})
        tokens = clear[["group"]].he.encrypt(key, tokenize=["group"]).assign(price=prices)
        expected = pd.Series(workload.cents).groupby(labels).sum() / 100
        ways = [_group_sum(table, key, expected) for table in (tokens, clear)]
        ours, base = _in_turns(workload.repeats, *ways)
        name = f"{groups:,} groups of tokenized {kind}: to the decrypted answer"
        yield slowdown(name, ours, "clear labels", base, 1.3)


def _group_sum(table: pd.DataFrame, key: he.SecretKey, expected: pd.Series) -> _Way:
    return (
        lambda: table.groupby("group")["price"].sum().he.decrypt(key),
        lambda sums: sums.sort_index().equals(expected),
    )


def _in_turns(repeats: int, *ways: _Way) -> list[Timing]:
    """Cores drift in speed, so the ways take turns. With one thread, CPU time is steadier."""
    runs: list[list[float]] = [[] for _ in ways]
    for _ in range(1 + repeats):
        for (call, is_right), seconds in zip(ways, runs, strict=True):
            start = time.process_time()
            result = call()
            seconds.append(time.process_time() - start)
            require(is_right(result), "a result is wrong")
            del result  # Otherwise the next run would pay for freeing it.
    return [Timing(each[0], statistics.median(each[1:] or each)) for each in runs]
