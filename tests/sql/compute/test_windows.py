import itertools
import random
import sqlite3
from decimal import Decimal
from fractions import Fraction

import duckdb
import pyarrow as pa
import pytest

from hecache._column import answers
from hecache.sql._compute import vectors
from hecache.sql._compute.windows import Frame, needs_plaintext, window
from tests.support.vectors import arrow, cents, encrypted, objects, ratios, read, with_nulls

EDGES = [(None, None), (None, 0), (0, None), (0, 0), (-2, 0), (-3, 5), (1, 3), (-4, -2), (None, -1)]
FRAMES = [None, *(Frame(unit, *edges) for unit in ("ROWS", "RANGE") for edges in EDGES)]
UNFRAMED = ["ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE 3", "NTILE 99"]
UNFRAMED += ["LAG x", "LEAD x 2", "LAG x n", "LEAD x n k", "LAG s 1 s"]
FRAMED = ["COUNT", "COUNT s", "SUM x", "AVG x", "MIN x", "MAX x", "MAX s", "VAR_POP x"]
FRAMED += ["STDDEV_SAMP x", "FIRST_VALUE x", "LAST_VALUE s", "NTH_VALUE x 2", "NTH_VALUE x n"]


def random_table(rng, size):
    def column(choices, kind):
        return pa.array(with_nulls(rng, rng.choices(choices, k=size)), kind)

    return pa.table(
        {
            "i": pa.array(range(size), pa.int64()),
            "p": column(["a", "b"], pa.string()),
            "k": column([Decimal(n) / 2 for n in range(-9, 9)], pa.decimal128(9, 1)),
            "n": column([1, 2, 3], pa.int64()),
            "s": column(["x", "yy", "é", ""], pa.string()),
            "x": pa.array(cents(rng, size), pa.decimal128(9, 2)),
        }
    )


def edge(offset, unbounded):
    if not offset:
        return f"UNBOUNDED {unbounded}" if offset is None else "CURRENT ROW"
    return f"{-offset} PRECEDING" if offset < 0 else f"{offset} FOLLOWING"


def over(partition, order, frame):
    keys = [
        f"{name} {'DESC' if descending else 'ASC'} NULLS {'FIRST' if first else 'LAST'}"
        for name, descending, first in order
    ]
    text = "PARTITION BY p" if partition else ""
    text += f" ORDER BY {', '.join(keys)}" if keys else ""
    if frame:
        start, end = edge(frame.start, "PRECEDING"), edge(frame.end, "FOLLOWING")
        text += f" {frame.unit} BETWEEN {start} AND {end}"
    return text


@pytest.mark.parametrize("call", UNFRAMED + FRAMED)
def test_windows_agree_with_duckdb(call):
    rng, (name, *words) = random.Random(call), call.split()
    # DuckDB leaves the order of peers open, so the row number settles it where that matters.
    counts_rows = name in ("ROW_NUMBER", "NTILE", "LAG", "LEAD") or name.endswith("_VALUE")
    with duckdb.connect(config={"threads": 1}) as db:
        for frame in FRAMES if call in FRAMED else [None] * 6:
            size = rng.choice([0, 1, 40, 40, 40, 40])
            table, partition = random_table(rng, size), ["p"] * rng.randint(0, 1)
            order = [("k", rng.random() < 0.5, rng.random() < 0.5)]
            by_value = frame and frame.unit == "RANGE" and (frame.start or frame.end)
            if by_value and counts_rows:
                order = [("i", *order[0][1:])]
            elif counts_rows or (frame and frame.unit == "ROWS"):
                order.append(("i", False, False))
            elif not by_value and rng.random() < 0.3:
                order = []
            db.register("t", table)
            sql = f"{name}({', '.join(words)}) OVER ({over(partition, order, frame)})"
            expected = [row[0] for row in db.sql(f"SELECT {sql} FROM t ORDER BY i").fetchall()]
            result = window(
                name,
                [vectors.constant(int(w), size) if w.isdigit() else arrow(table[w]) for w in words],
                [arrow(table[each]) for each in partition],
                [(arrow(table[each]), *how) for each, *how in order],
                frame,
                size,
            )
            if any(isinstance(each, float) for each in expected):
                expected = pytest.approx(expected)
            assert read(result) == expected, sql


def test_windows_over_the_objects_of_sqlite():
    rows = [(i, [1, 1.0, "a", None][i % 4], [2, 0.5, "b", b"c", None][i % 5]) for i in range(30)]
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE t (i, p, x)")
    db.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    query = "SELECT MAX(x) OVER (PARTITION BY p ORDER BY i ROWS 1 PRECEDING) FROM t ORDER BY i"
    expected = [row[0] for row in db.execute(query)]
    db.close()
    i, p, x = map(objects, zip(*rows, strict=True))
    assert read(window("MAX", [x], [p], [(i, False, True)], Frame("ROWS", -1, 0), 30)) == expected


def test_sums_of_huge_numbers_and_of_fractions_are_exact():
    values = [2**62, 2**62, 2**62, 10**50, -1]
    for size in (3, 5):
        result = window("SUM", [objects(values[:size])], [], [], Frame("ROWS", None, 0), size)
        assert read(result) == list(itertools.accumulate(values[:size]))
    # These have no common denominator of a size that could be held.
    shares = [Fraction(1, 10**6 + n) for n in range(600)]
    result = window("SUM", [ratios(shares)], [], [], Frame("ROWS", 0, 4), 600)
    assert read(result) == [sum(shares[n : n + 5]) for n in range(600)]


def test_a_frame_may_reach_any_distance():
    column = arrow([1, 2, 4])
    for unit in ("ROWS", "RANGE"):
        frame = Frame(unit, -(10**30), 10**30)
        assert read(window("SUM", [column], [], [(column, False, False)], frame, 3)) == [7] * 3


def test_quantiles_take_whole_partitions():
    arguments = [arrow([1, 9, 2]), vectors.constant(0.5, 3)]
    result = window("QUANTILE_CONT", arguments, [arrow(["a", "b", "a"])], [], None, 3)
    assert read(result) == [1.5, 9, 1.5]
    with pytest.raises(ValueError, match="only over a whole partition"):
        window("QUANTILE_CONT", arguments, [], [(arguments[0], False, False)], None, 3)


def test_bad_windows_are_refused():
    text = arrow(["a"])
    with pytest.raises(ValueError, match="ORDER BY of exactly one number"):
        window("COUNT", [], [], [(text, False, False)], Frame("RANGE", -1, 0), 1)
    with pytest.raises(ValueError, match="at least 1"):
        window("NTILE", [vectors.constant(0, 1)], [], [], None, 1)


@pytest.mark.parametrize(
    "name", ["COUNT", "SUM", "AVG", "VAR_SAMP", "LAG", "LAST_VALUE", "MIN", "MAX"]
)
def test_ciphertexts_give_what_plaintext_gives_unless_it_is_needed(name, key):
    rng = random.Random(name)
    table = random_table(rng, 70)
    clear, hidden = arrow(table["x"]), encrypted(table["x"].to_pylist(), key, variance=True)
    for frame in rng.sample(FRAMES, 5):
        rest = [arrow(table["p"])], [(arrow(table["k"]), False, False)], frame, 70
        if needs_plaintext(name):
            with pytest.raises(TypeError, match="needs the plaintext"):
                window(name, [hidden], *rest)
            continue
        result = window(name, [hidden], *rest)
        assert name == "COUNT" or result.terms()
        assert read(result, key) == read(window(name, [clear], *rest))


def test_a_running_total_under_every_scheme(exact_key):
    column = encrypted([3, None, -5, 8, 1, 20], exact_key)
    result = window("SUM", [column], [], [], Frame("ROWS", None, 0), 6)
    assert read(result, exact_key) == [3, 3, -2, 6, 7, 27]


def test_a_stored_sliding_sum_holds_only_itself(key):
    column = encrypted(list(range(200)), key)
    result = window("SUM", [column], [], [], Frame("ROWS", -6, 0), 200).select(slice(50, 150, 9))
    stored = answers.trimmed(answers.settled(result))
    assert answers.held_beside_rows(stored) == 0
    assert read(stored, key) == [sum(range(n - 6, n + 1)) for n in range(50, 150, 9)]
