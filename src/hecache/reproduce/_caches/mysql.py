"""The cache experiment through the loadable functions, inside a throw-away server."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

import hecache as he
from hecache import _core
from hecache.reproduce._caches.bases import OURS, SCHEMES, time_packed
from hecache.reproduce._caches.costs import agree
from hecache.reproduce._caches.experiment import COSTS, FRESH, POOL, REPAIRED
from hecache.reproduce._harness import server as _server
from hecache.reproduce._harness.measure import measure, require, sample
from hecache.reproduce._harness.mode import pick
from hecache.sql._storage.blobs import from_blob

COLUMNS = ["scheme", "base", "method", "cost", "seconds", "origin"]
_CACHES = {
    "CKKS": {"rache": f"Rache+, {REPAIRED}", "silca": f"Silca, {REPAIRED}", "zero_pool": POOL},
    "BGV": {"rache": f"Rache, {REPAIRED}", "silcaz": f"SilcaZ, {REPAIRED}", "zero_pool": POOL},
}
_TYPES = {"CKKS": "DOUBLE", "BGV": "BIGINT"}
# Of 31 buffers or more, 64 rows empty one of this length in under one run in a billion.
_BUFFER_LENGTH = 18


def _statements(
    cursor: Any, scheme: str, key: he.SecretKey, values: pd.Series
) -> Iterator[tuple[str, str, float]]:
    """The method, the cost, and the seconds for all of `values`."""
    repeats = pick(quick=1, full=5)

    def ask(statement: str, *parameters: object) -> Any:
        cursor.execute(statement, parameters or None)
        return cursor.fetchone()[0]

    def encrypt(name: str, prepare: Callable[[], object] = lambda: None) -> float:
        return measure(
            lambda: ask(f"SELECT he_sum(he_encrypt_{name}(@key, price)) FROM prices_{scheme}"),
            lambda blob: agree(key.decrypt(from_blob(blob)), values.sum()),
            repeats,
            prepare,
        ).median

    def cached(name: str) -> tuple[float, float, float]:
        # MySQL evaluates a loadable aggregate's argument once more than there are rows.
        calls = len(values) + 1
        length = min(calls, _BUFFER_LENGTH) if "silca" in name else calls
        fills = []

        def fill() -> None:
            start = time.perf_counter()
            made = int(ask("SELECT he_fill_cache(%s, @key, %s)", name, length))
            fills.append((time.perf_counter() - start, made))

        online = encrypt(name, fill)
        # A refill makes what the statement took, so fewer would mean that the cache ran out.
        require(all(made >= len(values) for _, made in fills[1:]), f"a full {name} ran out")
        ask("SELECT he_clear_caches()")
        return online, statistics.median(seconds for seconds, _ in fills[1:]), encrypt(name)

    cursor.execute(f"CREATE TABLE prices_{scheme} (price {_TYPES[scheme]})")
    cursor.executemany(f"INSERT INTO prices_{scheme} VALUES (%s)", values.tolist())
    cursor.execute("SET @key = %s", [bytes(_core.write_key(key.public._key, None))])
    fresh = encrypt(scheme.lower())
    yield from ((FRESH, cost, fresh) for cost in COSTS[::2])
    for name, method in _CACHES[scheme].items():
        yield from ((method, *pair) for pair in zip(COSTS, cached(name), strict=True))


def in_server(prices: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Seconds for the whole column, as floats under CKKS and truncated under BGV."""
    records: list[tuple[Any, ...]] = []
    with _server.server(encryption=True) as server:
        if isinstance(server, str):
            return pd.DataFrame(columns=COLUMNS), [f"our runs in the server: {server}"]
        base = f"{OURS} in {'MySQL' if server.kind == 'mysql' else 'MariaDB'}"
        with server.connect(_server.DATABASE) as connection, connection.cursor() as cursor:
            for scheme in _CACHES:
                key = SCHEMES[OURS, scheme].keygen()
                column = prices if scheme == "CKKS" else prices.astype("int64")
                values = sample(column, pick(quick=4, full=64))
                records += [
                    (scheme, base, method, cost, seconds * len(column) / len(values), "scaled")
                    for method, cost, seconds in _statements(cursor, scheme, key, values)
                ]
                packed = time_packed(key, column)
                records += [
                    (scheme, f"{OURS} in the client", "Packed", cost, packed.median, packed.origin)
                    for cost in COSTS[::2]
                ]
    return pd.DataFrame(records, columns=COLUMNS), []
