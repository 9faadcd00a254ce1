"""Grouped sums from each database, against Python's exact arithmetic."""

import pickle
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._column import answers
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._pandas.array import EncryptedArray
from hecache.sql._engines.mysql.install import install
from hecache.sql._storage import catalog, sums
from tests.support.sql_tables import plain_sql

BLOCK = 4096


@pytest.fixture
def db(url, key):
    with he.sql.connect(url, key) as db:
        yield db


def fetch(db, products, keys=("g",), wanted=None, where="1 = 1", params=()):
    """A product is `column`, `column^2` or `table.column`, and perhaps `*factor`s. All the tables
    are joined to `t` by id. The answer's one count is of the first product's rows.
    """
    fields, found, source = [f"t.{key} AS {key}" for key in keys], [], "t"
    for i, text in enumerate(products):
        name, *factors = text.split("*")
        owner, _, name = name.rpartition(".")
        table = catalog.load(db._backend, owner or "t", lock=False)
        column = table.column(name.removesuffix("^2"))
        source += f" JOIN {owner} ON {owner}.id = t.id" if owner else ""
        fields += [f"{table.name}.{column.block} AS b{i}", f"{table.name}.{column.slot} AS s{i}"]
        fields += [f"t.{factor} AS f{i}{factor}" for factor in factors]
        names = tuple(f"f{i}{factor}" for factor in factors)
        found.append(sums.Product(table, column, f"b{i}", f"s{i}", names, name.endswith("^2")))
    rows = f"WITH c AS (SELECT {', '.join(fields)} FROM {source} WHERE {where}) SELECT * FROM c"
    chosen = None if wanted is None else np.array(wanted, np.int64)
    return sums.fetch(db._backend, rows, params, keys, ["s0"], found, chosen)


def series(total):
    return pd.Series(EncryptedArray(NumericColumn(total, number_type.DECIMAL)))


def opened(key, total):
    return [Fraction(each) for each in series(total).he.decrypt(key, exact=True)]


def by_group(groups, values):
    totals = dict.fromkeys(sorted(set(groups)), 0)
    for group, value in zip(groups, values, strict=True):
        totals[group] += value or 0
    return list(totals.values())


def traffic(db, monkeypatch):
    """A list that collects, for each statement, its text and the bytes of each of its rows."""
    seen = []

    def spying(read):
        def spy(sql, parameters=()):
            rows = list(read(sql, parameters))
            sizes = [sum(len(x if isinstance(x, bytes) else str(x)) for x in row) for row in rows]
            seen.append((sql, sizes))
            return rows

        return spy

    run, stream = spying(db._backend.run), spying(db._backend.stream)
    monkeypatch.setattr(db._backend, "run", run)
    monkeypatch.setattr(db._backend, "stream", lambda *given: (row for row in stream(*given)))
    return seen


@pytest.mark.parametrize("public", [False, True])
def test_2000_people_move_about_what_pandas_stores(url, key, monkeypatch, public):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": np.arange(6000) % 2000, "x": rng.integers(-(10**7), 10**7, 6000)})
    writer, expected = key.public if public else key, frame.groupby("g").x.sum()
    with he.sql.connect(url, writer) as db:
        db.write("t", frame, encrypt="x")
        seen = traffic(db, monkeypatch)
        found = fetch(db, ["x"])
    assert opened(key, found.totals[0]) == expected.tolist()
    assert found.groups.tolist() == list(range(1, 2001))
    assert set(found.sizes) == set(found.counts[0]) == {3}
    stored = len(pickle.dumps(frame.x.he.encrypt(writer).groupby(frame.g).sum().array))
    # The database also gives two counts for each group.
    assert sum(sum(sizes) for _, sizes in seen) < stored + 2000 * 6
    assert series(found.totals[0]).he.info()["carried_rows"] == 0
    if public:
        assert 0.8 < sums.moved_bytes([None], 6000, 2000) / stored < 1.25


def test_products_of_changed_blocks(db, url, key):
    rng = random.Random(2)
    size, weights = 160, ["0.07", "-12", "0", "1e-25", "1/3", "98765432109876543210"]
    frame = pd.DataFrame({"id": range(size), "g": [f"g{i % 40:02}" for i in range(size)]})
    x = [None if i % 40 == 2 or i == 5 else rng.randrange(-(2**40), 2**40) for i in range(size)]
    y = [rng.randrange(1000) for _ in range(size)]
    frame = frame.assign(x=pd.array(x, "Int64"), y=y, w=[rng.choice(weights) for _ in x], n=-3)
    db.write("t", frame[:100], encrypt=["x", "y"], variance=["y"])
    db.write("t", frame[100:], if_exists="append")
    db.write("u", frame[["id", "y"]], encrypt="y")
    with he.sql.connect(url, key.public) as keyless:
        keyless.execute("UPDATE t SET x = x * 1.03 + 7 WHERE id < 50")
    x = [v and v * Fraction("1.03") + 7 if i < 50 else v for i, v in enumerate(x)]

    weighted = [v and v * Fraction(w) * -3 for v, w in zip(x, frame.w, strict=True)]
    columns = [weighted, [-3 * v for v in y], [v * v for v in y], x]
    expected = [by_group(frame.g, values) for values in columns]
    # A high number tells of many groups, whose rows are then mapped one at a time.
    for wanted in (None, range(2, 14), [*range(1, 40, 2), 10**6], [3, 7], [7], []):
        products = ["x*w*n", "u.y*n", "y^2", "x"]
        found = fetch(db, products, wanted=wanted, where="t.id >= ?", params=[0])
        numbers = [each for each in range(1, 41) if wanted is None or each in wanted]
        assert found.groups.tolist() == numbers
        assert found.sizes.tolist() == [4] * len(numbers)
        assert found.counts[0].tolist() == [{3: 0, 6: 3}.get(number, 4) for number in numbers]
        for total, own in zip(found.totals, expected, strict=True):
            assert opened(key, total) == [own[number - 1] for number in numbers]
        clear = answers.clear_rows(NumericColumn(found.totals[3], number_type.INT))
        assert clear.tolist() == [number == 3 for number in numbers]


def test_every_scheme(url, exact_key):
    frame = pd.DataFrame({"g": [0, 1, 2] * 4, "x": range(-4, 8), "w": 0.5})
    with he.sql.connect(url, exact_key) as db:
        db.write("t", frame, encrypt="x")
        assert opened(exact_key, fetch(db, ["x*w"]).totals[0]) == [1, 3, 5]


@pytest.mark.parametrize("keys", [(), ("g",)])
def test_no_rows_and_no_keys(db, key, monkeypatch, keys):
    db.write("t", pd.DataFrame({"g": [None, 1.5], "x": [4, 5]}), encrypt="x")
    found = fetch(db, ["x"], keys, where="1 = 0")
    assert (found.groups.tolist(), found.sizes.tolist()) == (([], []) if keys else ([1], [0]))
    assert opened(key, found.totals[0]) == ([] if keys else [0])
    seen = traffic(db, monkeypatch)
    assert opened(key, fetch(db, ["x"], keys).totals[0]) == ([4, 5] if keys else [9])
    assert sum("WITH c" in sql for sql, _ in seen) == 1


def test_counts_need_no_function(db):
    db.write("t", pd.DataFrame({"g": ["b", "a", "b"], "v": [1, None, 2], "x": 1}), encrypt="x")
    found = sums.fetch(db._backend, "SELECT g, v FROM t", [], ["g"], ["v"], [], None)
    assert (found.sizes.tolist(), found.counts[0].tolist(), found.totals) == ([1, 2], [0, 2], [])


def test_a_large_answer_comes_in_parts(url, key, monkeypatch):
    """Of two groups each if there are fewer groups than the eight blocks, or else of two blocks."""
    monkeypatch.setattr(sums, "_PER_BLOB", 2)
    monkeypatch.setattr(sums, "_FEW_GROUPS", 1)
    rows = np.arange(400)
    frame = pd.DataFrame({"g2": rows % 2, "g5": rows % 5, "g50": rows % 50, "x": rows**2})
    with he.sql.connect(url, key.public) as db:
        for start in range(0, 400, 50):
            db.write("t", frame[start : start + 50], encrypt="x", if_exists="append")
        seen = traffic(db, monkeypatch)
        for name, wanted, blobs in [
            ("g2", None, 1),
            ("g5", None, 3),
            ("g50", None, 4),
            ("g50", [1, 20, 21, 48, 50], 3),
            ("g50", range(3, 40), 4),
            ("g50", [*range(3, 40), 10**6], 4),
        ]:
            found = fetch(db, ["x"], [name], wanted)
            assert len(seen[-1][1]) == blobs
            expected = frame.groupby(name).x.agg(["sum", "size"])
            expected = expected[(expected.index + 1).isin(wanted or range(99))]
            assert opened(key, found.totals[0]) == expected["sum"].tolist()
            assert found.sizes.tolist() == expected["size"].tolist()
            assert series(found.totals[0]).he.info()["carried_rows"] == 0


def test_more_wanted_groups_than_are_listed(db, key, monkeypatch):
    monkeypatch.setattr(sums, "_MAX_LISTED", 2)
    db.write("t", pd.DataFrame({"g": range(9), "x": range(10, 19)}), encrypt="x")
    found = fetch(db, ["x"], wanted=[2, 5, 7])
    assert (found.groups.tolist(), opened(key, found.totals[0])) == ([2, 5, 7], [11, 14, 16])


def test_each_block_is_looked_up_once(key, monkeypatch):
    steps = Counter()

    class Counting(he._core.SqlGroupSums):
        def step(self, *row):
            steps[row[0]] += 1
            super().step(*row)

    monkeypatch.setattr(he._core, "SqlGroupSums", Counting)
    with he.sql.connect("sqlite://", key) as db:
        db.write("t", pd.DataFrame({"g": np.arange(2 * BLOCK) % 20, "x": 1}), encrypt="x")
        fetch(db, ["x"])
    # The first block also shows whether the scheme has factored sums.
    assert [count for blob, count in steps.items() if len(blob) > BLOCK] == [2, 1]


def test_scales_that_no_blob_can_share(db, key):
    weights = [f"1/{prime**400}" for prime in (3, 5, 7, 11, 13)]
    db.write("t", pd.DataFrame({"g": range(5), "x": 2, "w": weights}), encrypt="x")
    assert opened(key, fetch(db, ["x*w"]).totals[0]) == [2 * Fraction(each) for each in weights]


@pytest.mark.parametrize("keys", [(), ("g",)])
def test_a_lost_block_or_a_null_sum_is_an_error(db, url, keys):
    frame = pd.DataFrame({"g": [0, 1], "x": 1, "w": [None, None]})
    db.write("t", frame.astype({"w": float}), encrypt="x")
    with pytest.raises(he.Error, match=r"NULL as the sum of . values of column 'x'"):
        fetch(db, ["x*w"], keys)
    db.write("t", frame.astype({"w": float}), if_exists="append")
    plain_sql(url, "DELETE FROM _he_blocks_t WHERE id = 2")
    with pytest.raises(he.CorruptDataError, match="truncated"):
        fetch(db, ["x"], keys)


def test_statements_that_disagree_are_an_error(db, url, monkeypatch):
    for name in "tu":
        db.write(name, pd.DataFrame({"id": range(4), "g": [0, 0, 1, 1], "x": 1}), encrypt="x")
    stream = db._backend.stream

    def changing(sql, parameters):
        yield from stream(sql, parameters)
        db._backend.change("UPDATE t SET g = 1 WHERE id = 0")

    monkeypatch.setattr(db._backend, "stream", changing)
    with pytest.raises(he.Error, match="grouped the same rows in two ways"):
        fetch(db, ["x", "u.x"])


def test_a_server_with_the_first_functions_answers_until_it_is_upgraded(
    server, server_url, key, monkeypatch
):
    with he.sql.connect(server_url, key) as db:
        db.write("t", pd.DataFrame({"g": range(6), "x": range(6)}), encrypt="x")
        seen = traffic(db, monkeypatch)
        try:
            for name in ("he_group_weights", "he_group_sums"):
                server.run(f"DROP FUNCTION {name}")
            with db.transaction():
                assert opened(key, fetch(db, ["x"]).totals[0]) == list(range(6))
                assert sum(seen[-1][1]) > 6 * 50_000
        finally:
            report = install(server.url())
        assert "upgraded" in report[0]
        assert opened(key, fetch(db, ["x"]).totals[0]) == list(range(6))
        assert sum(seen[-1][1]) < 1000
