"""The cache experiment through the loadable functions, inside a throw-away server."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import pandas as pd

import hecache as he
from hecache import _core
from hecache.reproduce import _papers
from hecache.reproduce._caches import report, turns
from hecache.reproduce._caches.bases import OURS, SCHEMES
from hecache.reproduce._caches.checks import agree
from hecache.reproduce._caches.experiment import (
    COSTS,
    FRESH,
    PACKED,
    POOL,
    REPAIRED,
    WHOLE,
    load_columns,
)
from hecache.reproduce._harness import server as _server
from hecache.reproduce._harness.measure import require
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.result import Result
from hecache.reproduce._harness.sampling import Observation, batches, interleave, warmed
from hecache.sql._engines.mysql.local_server import LocalServer
from hecache.sql._storage.blobs import from_blob

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["base", "method", "cost", "seconds", "interval", "sample", "origin"]
_SILCA = {"CKKS": ["Rache+", "Silca", POOL], "BGV": ["Rache", "SilcaZ", POOL]}
# The number of each table, and the cache that it claims to be faster than a baseline.
_STRECHE = {5: ("AStreche", "Rache"), 6: ("FStreche", FRESH)}


def _batch(method: str) -> int:
    """The rows of a statement. The server's 1 GiB of caches would not last FStreche for more."""
    return pick(quick=2, full=8 if method == "FStreche" else 64)


def _needs(function: str, calls: int, is_float: bool) -> tuple[int, int]:
    """A cache's length that outlasts `calls`, and the ciphertexts that each of them takes."""
    if function == "fstreche":
        # A call draws on no buffer more than 3 times on average. The rest is 9 standard deviations.
        return 4 * calls + 44, 1 + 2 * (10 + 6 * is_float)
    # Of 31 buffers or more, 65 calls empty one of this length in under one turn in a billion.
    return min(calls, 18) if "silca" in function else calls, 1


class _Bench:
    """A connection with two keys of one scheme. Only the caches of the first are ever filled."""

    def __init__(self, server: LocalServer, cursor: Any, scheme: he.BGV | he.CKKS) -> None:
        self.base = f"{OURS} in {'MySQL' if server.kind == 'mysql' else 'MariaDB'}"
        self._cursor, self._scheme = cursor, type(scheme).__name__
        # MySQL evaluates a loadable aggregate's argument once more than there are rows.
        self._extra_calls = int(server.kind == "mysql")
        self._keys = {"full": scheme.keygen(), "empty": scheme.keygen()}
        for name, key in self._keys.items():
            cursor.execute(f"SET @{name} = %s", [bytes(_core.write_key(key.public._key, None))])

    def _ask(self, statement: str) -> tuple[Any, float]:
        start = time.perf_counter()
        self._cursor.execute(statement)
        return self._cursor.fetchone()[0], time.perf_counter() - start

    def _encrypt(self, function: str, key: str, values: list[float]) -> Observation:
        blob, seconds = self._ask(f"SELECT he_sum(he_encrypt_{function}(@{key}, x)) FROM batch")
        total = self._keys[key].decrypt(from_blob(blob))
        require(agree(total, sum(values)), f"he_encrypt_{function} gave a wrong result")
        return seconds, len(values) + self._extra_calls

    def _turns(self, method: str, column: pd.Series) -> turns.Turns:
        size = _batch(method)
        names = {FRESH: self._scheme, POOL: "zero_pool"}
        function, calls = names.get(method, method).lower().rstrip("+"), size + self._extra_calls
        length, each = _needs(function, calls, column.dtype.kind == "f")
        fill = f"SELECT he_fill_cache('{function}', @full, {length})"
        if method != FRESH:
            self._ask(fill)
        # After the batch that warms up, every turn has `size` values, also where the column ends.
        stream = chain.from_iterable(islice(batches(column, size), 1, None))
        for values in chain(
            [column.head(size).tolist()], iter(lambda: [*islice(stream, size)], [])
        ):
            self._cursor.execute("DELETE FROM batch")
            self._cursor.executemany("INSERT INTO batch VALUES (%s)", [[x] for x in values])
            online = self._encrypt(function, "full", values)
            if method == FRESH:
                yield {"online": online, "drained": online}
                continue
            # A refill makes what the statement took, so fewer would mean that the cache ran out.
            made, seconds = self._ask(fill)
            require(int(made) == calls * each, f"a full {method} ran out")
            drained = self._encrypt(function, "empty", values)
            yield {"online": online, "offline": (seconds, calls), "drained": drained}

    def compare(self, methods: Sequence[str], column: pd.Series) -> pd.DataFrame:
        """Seconds for the whole column. PACKED runs in the client, and the rest in the server."""
        self._ask("SELECT he_clear_caches()")
        kind = "DOUBLE" if column.dtype.kind == "f" else "BIGINT"
        self._cursor.execute("DROP TEMPORARY TABLE IF EXISTS batch")
        self._cursor.execute(f"CREATE TEMPORARY TABLE batch (x {kind})")
        rows = len(column)

        def each(method: str) -> turns.Turns:
            if method == PACKED:
                return turns.packed(OURS, self._scheme, self._keys["full"], column)
            return warmed(self._turns(method, column))

        whole = -(-rows // min(map(_batch, methods))) if rows <= WHOLE else 0
        least = pick(quick=2, full=max(16, whole))
        found = interleave((turns.named(method, each(method)) for method in methods), least)
        records = []
        for (method, cost), time_each in found.items():
            base, sample = f"{OURS} in the client", time_each.sample
            if method != PACKED:
                size = _batch(method)
                base, sample = self.base, sample // (size + self._extra_calls) * size
            label = method if method in (FRESH, POOL, PACKED) else f"{method}, {REPAIRED}"
            figures = time_each.mean * rows, time_each.interval, sample
            records.append((base, label, cost, *figures, "scaled" if sample < rows else "measured"))
        return pd.DataFrame(records, columns=COLUMNS)


def _in_server(
    runs: Sequence[tuple[dict[str, Any], Any, Sequence[str], pd.Series]],
) -> tuple[pd.DataFrame, list[str]]:
    """Each run has the labels of its rows, a scheme, the methods and a column."""
    with _server.server(encryption=True) as server:
        if isinstance(server, str):
            return pd.DataFrame(columns=COLUMNS), [f"our runs in the server: {server}"]
        with server.connect(_server.DATABASE) as connection, connection.cursor() as cursor:
            tables = [
                _Bench(server, cursor, scheme).compare(methods, column).assign(**labels)
                for labels, scheme, methods, column in runs
            ]
    return pd.concat(tables, ignore_index=True), []


def in_server(prices: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Silca's methods on a column, as floats under CKKS and truncated under BGV."""
    columns = {"CKKS": prices, "BGV": prices.astype("int64")}
    return _in_server(
        [
            ({"scheme": name}, SCHEMES[OURS, name], [FRESH, *caches, PACKED], columns[name])
            for name, caches in _SILCA.items()
        ]
    )


def _draw(title: str, claims: dict[str, pd.DataFrame]) -> Figure:
    from hecache.reproduce._harness import plot

    page, axes = plot.figure(title, rows=len(claims), height=1 + 2.5 * len(claims))
    for panel, (heading, rows) in zip(axes, claims.items(), strict=True):
        order = rows.loc[rows["origin"] != "paper", "dataset"].unique().tolist()
        rows = rows[rows["dataset"].isin(order) & (rows["cost"] == "online")]
        whose = ("the paper, on " + rows["base"]).where(
            rows["origin"] == "paper", rows["base"] + f" ({REPAIRED})"
        )
        rows = rows.assign(whose=whose)
        plot.ratios(panel, rows, "dataset", "whose", groups=order, label="times as fast")
        panel.set_title(f"{heading}: online", loc="left")
    return plot.legend(page)


def streche_tables() -> Result:
    """Streche's Tables 5 and 6, under the default CKKS key."""
    runs, papers, absent = [], [], []
    for number, (cache, baseline) in _STRECHE.items():
        columns, left_out = load_columns(truncated=number == 5)
        methods = list(dict.fromkeys([FRESH, baseline, cache]))
        runs += [
            ({"table": number, "dataset": c.name}, he.CKKS(), methods, c.values) for c in columns
        ]
        papers.append(_papers.paper("streche", f"table_{number}").assign(table=number))
        absent += left_out
    ours, left_out = _in_server(runs)
    table = report.beside(pd.concat(papers, ignore_index=True), "HElib in MySQL", ours)

    claims, details = {}, {}
    for number, (cache, baseline) in _STRECHE.items():
        rows = table[table["table"] == number]
        claim = report.speedups(rows, cache, baseline)
        claim["ratio"] = claim["speedup"].fillna(claim["ratio"])
        claims[f"Table {number}, {cache} over {baseline}"] = claim
        rows = pd.concat(rows[rows["cost"] == cost] for cost in COSTS)
        details[f"Table {number}: seconds"] = report.in_order(
            rows, ["cost", "base", "method"], "dataset", "seconds"
        )
    if len(ours):
        samples = ours.pivot_table("sample", ["table", "method"], "dataset", sort=False)
        details["Values timed. A short column may be gone through more than once"] = samples.astype(
            int
        )
    shown = {
        name: report.in_order(c, ["base", "cost"], "dataset", "ratio") for name, c in claims.items()
    }
    title = "Streche, Tables 5 and 6 in the server: speed-ups"
    return Result(
        title,
        table,
        shown=pd.concat(shown),
        details=details,
        draw=(lambda: _draw(title, claims)) if len(ours) else None,
        notes=[
            "The timed statement is SELECT he_sum(he_encrypt_<method>(@key, x)), by the wall "
            "clock, and its total is decrypted and checked. The paper's forms are as "
            "published, and ours are repaired.",
            *report.interval_notes(table),
        ],
        left_out=absent + left_out,
    )
