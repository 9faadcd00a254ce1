"""Many groups, and the size of their answers, always timed as far as the decrypted answer.

An answer can leave much of its work to the key holder, so the server's time, the answer's bytes and
the key holder's time each have a row.
"""

import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from benchmarks.report import Row, Target, duration
from benchmarks.workload import Workload
from hecache import _core
from hecache._base.job import Job
from hecache._column import answers
from hecache._column.row_map import Linear, Term
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import (
    Timing,
    in_new_process,
    peak_memory,
    require,
    reset_peak_memory,
)

_GROUP_COUNTS = (20, 1_000, 100_000, 1_500_000)
_EXPLICIT_GROUPS = 1_000
_PACKED_TOTALS = 4_000
_ROWS_FOR_EACH_TOTAL = 25
_VECTORS = 10
_VECTOR_LENGTH = 1_000_000


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class _Way:
    """One way to an answer. `finish` is the key holder's part. Adding floats is not `exact`."""

    serve: Callable[[], Any]
    finish: Callable[[Any], Any] = _unchanged
    exact: bool = True


@dataclass(frozen=True)
class _Times:
    server: Timing
    holder: Timing
    whole: Timing


def run(workload: Workload) -> Iterator[Row]:
    key = he.keygen()
    prices = workload.prices.he.encrypt(key.public)
    for groups in _GROUP_COUNTS:
        yield from _scattered(workload, key, prices, groups)
    yield from _explicit(workload, key, prices)
    yield from _packed(workload, key, prices)
    yield from _vectors(workload, key)
    yield from _one_sum(workload, key, prices)


def _scattered(
    workload: Workload, key: he.SecretKey, prices: pd.Series, groups: int
) -> Iterator[Row]:
    name, labels = f"{groups:,} groups", workload.labels(groups)
    table, clear = _table(labels, prices), _table(labels, workload.prices)
    expected = _totals(workload.cents, labels)
    ours, plain, download = _in_turns(
        workload.repeats,
        expected,
        _Way(lambda: _group(table), lambda answer: answer.he.decrypt(key)),
        _Way(lambda: _group(clear), exact=False),
        _Way(
            lambda: prices,
            lambda column: _group(_table(labels, column.he.decrypt(key))),
            exact=False,
        ),
    )
    yield _ratio(f"{name}: to the decrypted answer", ours.whole, "plain pandas", plain.whole, 2.5)
    yield Row(f"{name}: the server", ours.server)
    yield _ratio(
        f"{name}: the key holder", ours.holder, "decrypting the column to group it", download.whole
    )
    peak = in_new_process(_peak, workload, groups) / 1e9
    yield Row(f"{name}: peak on top of the table", None, peak, "GB", ("under", 1))

    # One run, since making 1,000 sums explicit takes seconds.
    answer = _group(table)
    (stored,) = _in_turns(0, expected, _sent(key, lambda: answer))
    yield Row(f"{name}, pickled: the server, after summing", stored.server)
    yield Row(f"{name}, pickled: the key holder", stored.holder)

    # The labels are left out, as they are from the column.
    most = 1 if groups <= workload.rows / 10 else None
    for form, size in (("pickled", _pickled_size), ("in Parquet", _parquet_size)):
        answer_bytes = size(answer, expected, key)
        column_bytes = size(prices, pd.Series(workload.cents), key)
        title = f"{name}, {form}: {_megabytes(answer_bytes)}"
        yield _size(title, answer_bytes, "its column", column_bytes, most)
        one, two = (size(*_explicit_rows(workload, prices, count), key) for count in (1, 2))
        explicit = one + (len(answer) - 1) * (two - one)
        yield _size(title, answer_bytes, "explicit sums", explicit, 1)


def _peak(workload: Workload, groups: int) -> int:
    key, labels = he.keygen(), workload.labels(groups)
    table = _table(labels, workload.prices.he.encrypt(key.public))
    before = reset_peak_memory()
    totals = _group(table).he.decrypt(key)
    peak = peak_memory() - before
    require(_equals(totals, _totals(workload.cents, labels)), "the groups' sums are wrong")
    return peak


def _explicit(workload: Workload, key: he.SecretKey, prices: pd.Series) -> Iterator[Row]:
    name, labels = (
        f"Explicit sums of {_EXPLICIT_GROUPS:,} groups",
        workload.labels(_EXPLICIT_GROUPS),
    )
    table, expected = _table(labels, prices), _totals(workload.cents, labels)

    def through_factored() -> pd.Series:
        answer = _group(table)
        return _with_values(answer, answers.explicit(answer.array._column).values)

    ours, direct = _in_turns(
        min(workload.repeats, 2),
        expected,
        _Way(through_factored, lambda answer: answer.he.decrypt(key)),
        _Way(lambda: _group_directly(table), lambda answer: answer.he.decrypt(key)),
    )
    unit = f"times as fast as weighted sums, {duration(direct.whole.median)}"
    speed = direct.whole.median / ours.whole.median
    yield Row(f"{name}: to the decrypted answer", ours.whole, speed, unit, ("at least", 2))
    yield Row(f"{name}: the server", ours.server)
    yield Row(f"{name}: the key holder", ours.holder)


def _packed(workload: Workload, key: he.SecretKey, prices: pd.Series) -> Iterator[Row]:
    rows = min(workload.rows, _PACKED_TOTALS * _ROWS_FOR_EACH_TOTAL)
    labels = workload.labels(_PACKED_TOTALS)[:rows]
    table, expected = _table(labels, prices.head(rows)), _totals(workload.cents[:rows], labels)
    name, evaluation = f"{len(expected):,} totals of {rows:,} rows, packed", key.evaluation_key()

    def pack() -> pd.Series:
        return _group(table).he.compact(evaluation)

    def group_in_the_clear(column: pd.Series) -> pd.Series:
        return _group(_table(labels, column.he.decrypt(key)))

    ours, download = _in_turns(
        min(workload.repeats, 3),
        expected,
        _sent(key, pack),
        _Way(lambda: table["price"], group_in_the_clear, exact=False),
    )
    each = ours.whole.median / len(expected) * 1e6
    yield Row(f"{name}: to the decrypted answer", ours.whole, each, "us a value", ("at most", 250))
    yield Row(f"{name}: the server", ours.server)
    yield _ratio(
        f"{name}: the key holder", ours.holder, "decrypting the column to group it", download.whole
    )
    size = _pickled_size(pack(), expected, key)
    yield Row(f"{name}: pickled", None, size / 1e3, "kB", ("at most", 150))


def _vectors(workload: Workload, key: he.SecretKey) -> Iterator[Row]:
    length = min(workload.rows, _VECTOR_LENGTH)
    name = f"{_VECTORS} vectors of {length:,} values, added"
    cents = [np.roll(workload.cents, k * length // 2)[:length] for k in range(_VECTORS)]
    vectors = [pd.Series(each / 100, name="price").he.encrypt(key.public) for each in cents]
    expected = pd.Series(np.sum(cents, axis=0))

    def add() -> pd.Series:
        return sum(vectors[1:], vectors[0])

    ours, download = _in_turns(
        workload.repeats,
        expected,
        _sent(key, lambda: add().he.compact()),
        _Way(
            lambda: vectors,
            lambda columns: sum(each.he.decrypt(key) for each in columns),
            exact=False,
        ),
    )
    yield Row(f"{name}: to the decrypted answer", ours.whole)
    yield Row(f"{name}: the server", ours.server)
    yield _ratio(f"{name}: the key holder", ours.holder, "decrypting all to add", download.whole)
    one = _parquet_size(vectors[0], pd.Series(cents[0]), key)
    for form, answer in (("in Parquet", add()), ("compacted, in Parquet", add().he.compact())):
        size = _parquet_size(answer, expected, key)
        yield _size(f"{name}, {form}: {_megabytes(size)}", size, "one vector", one, 1.1)


def _one_sum(workload: Workload, key: he.SecretKey, prices: pd.Series) -> Iterator[Row]:
    labels = workload.labels(4)
    table = _table(labels, prices)
    yield from _total("A total", workload.repeats, key, lambda: prices, workload.cents)
    yield from _total(
        "A filtered sum",
        workload.repeats,
        key,
        lambda: table.loc[table["group"] == 0, "price"],
        workload.cents[labels == 0],
    )


def _total(
    name: str,
    repeats: int,
    key: he.SecretKey,
    select: Callable[[], pd.Series],
    cents: tpch.Integers,
) -> Iterator[Row]:
    def directly() -> pd.Series:
        column = select()
        return _with_values(column.head(1), _weighted_sums(column, None, 1))

    def as_series(total: object) -> pd.Series:
        return pd.Series([key.decrypt(total)])

    ours, direct, download = _in_turns(
        repeats,
        pd.Series([cents.sum()]),
        _Way(lambda: select().sum(), as_series),
        _Way(lambda: directly().iloc[0], as_series),
        _Way(select, lambda column: pd.Series([column.he.decrypt(key).sum()]), exact=False),
    )
    require(key.decrypt(select().sum(), exact=True) == tpch.from_cents(int(cents.sum())), name)
    yield _ratio(f"{name}: to the decrypted answer", ours.whole, "a weighted sum", direct.whole, 1)
    yield Row(f"{name}: the server", ours.server)
    yield _ratio(
        f"{name}: the key holder", ours.holder, "decrypting the rows to add them", download.whole
    )
    size, base = (len(pickle.dumps(each)) for each in (select().sum(), directly().iloc[0]))
    yield _size(f"{name}, pickled: {_megabytes(size)}", size, "a weighted sum", base, 1)


def _in_turns(repeats: int, expected: pd.Series, *ways: _Way) -> list[_Times]:
    """Cores drift in speed, so the ways take turns. With one thread, CPU time is steadier."""
    runs: list[list[tuple[float, float, float]]] = [[] for _ in ways]
    for _ in range(1 + repeats):
        for way, own in zip(ways, runs, strict=True):
            start = time.process_time()
            answer = way.serve()
            served = time.process_time()
            result = way.finish(answer)
            end = time.process_time()
            own.append((served - start, end - served, end - start))
            require(_equals(result, expected, way.exact), "an answer is wrong")
            del answer, result  # Otherwise the next run would pay for freeing them.
    return [
        _Times(*(Timing(s[0], statistics.median(s[1:] or s)) for s in zip(*own, strict=True)))
        for own in runs
    ]


def _equals(result: pd.Series, cents: pd.Series, exact: bool = True) -> bool:
    """Decryption gives the float nearest to the exact value, which no other number of cents has.

    A sum of floats in the clear is only right to the nearest cent.
    """
    values, expected = result.to_numpy(), cents.to_numpy()
    same = values == expected / 100 if exact else np.rint(values * 100) == expected
    return bool(result.index.equals(cents.index) and same.all())


def _table(labels: tpch.Integers, prices: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"group": labels, "price": prices}, copy=False)


def _group(table: pd.DataFrame) -> pd.Series:
    return table.groupby("group")["price"].sum()


def _totals(cents: tpch.Integers, labels: tpch.Integers) -> pd.Series:
    return pd.Series(cents).groupby(labels).sum()


def _sent(key: he.SecretKey, compute: Callable[[], pd.Series]) -> _Way:
    """The answer goes to the key holder as a pickle."""
    return _Way(lambda: pickle.dumps(compute()), lambda data: pickle.loads(data).he.decrypt(key))


def _weighted_sums(prices: pd.Series, ids: tpch.Integers | None, count: int) -> Linear:
    """Explicit sums straight from the rows, with no factored form in between."""
    values = prices.array._column.values
    (term,) = values.terms
    with Job("Summing") as job:
        store = _core.weighted_sums(
            [(term.store, term.slots, np.ones(1, np.int64), 0)], ids, count, job
        )
    return Linear(count, (Term(store, range(count), term.weights),), 0, values.denominator)


def _group_directly(table: pd.DataFrame) -> pd.Series:
    ids, labels = pd.factorize(table["group"].to_numpy(), sort=True)
    like = table["price"].head(len(labels)).set_axis(labels)
    return _with_values(like, _weighted_sums(table["price"], ids, len(labels)))


def _with_values(like: pd.Series, values: Linear) -> pd.Series:
    array = like.array
    return pd.Series(type(array)(replace(array._column, values=values)), like.index, name=like.name)


def _explicit_rows(
    workload: Workload, prices: pd.Series, count: int
) -> tuple[pd.Series, pd.Series]:
    """A few explicit sums and their cents. Each further sum takes the same room, about 51 kB."""
    rows = prices.take([0] * count).reset_index(drop=True)
    values = _weighted_sums(rows, np.arange(count), count)
    return _with_values(rows, values), pd.Series(workload.cents[:1].repeat(count))


def _pickled_size(values: pd.Series, expected: pd.Series, key: he.SecretKey) -> int:
    data = pickle.dumps(values.array)
    loaded = pd.Series(pickle.loads(data), values.index)
    require(_equals(loaded.he.decrypt(key), expected), "a pickle is wrong")
    return len(data)


def _parquet_size(values: pd.Series, expected: pd.Series, key: he.SecretKey) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answer.parquet")
        values.he.to_parquet(path, index=False)
        loaded = he.read_parquet(path)["price"].set_axis(values.index)
        require(_equals(loaded.he.decrypt(key), expected), "a file is wrong")
        return path.stat().st_size


def _at_most(most: float | None) -> Target | None:
    return None if most is None else ("at most", most)


def _ratio(name: str, timing: Timing, other: str, base: Timing, most: float | None = None) -> Row:
    unit = f"times as long as {other}, {duration(base.median)}"
    return Row(name, timing, timing.median / base.median, unit, _at_most(most))


def _size(name: str, size: int, other: str, base: int, most: float | None) -> Row:
    unit = f"times the size of {other}, {_megabytes(base)}"
    return Row(name, None, size / base, unit, _at_most(most))


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.3f} MB"
