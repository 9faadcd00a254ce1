"""The evaluation functions in each database, against Python's exact arithmetic."""

import random
import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pymysql
import pytest

import hecache as he
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._pandas.array import EncryptedArray
from hecache.sql._engines.sqlite.functions import register
from hecache.sql._engines.url import parse_url
from hecache.sql._storage import blobs as _blobs
from hecache.sql._storage.functions import translate


@pytest.fixture
def run(engine, url):
    """Runs a statement with `?` for its parameters, and raises a function's own exception."""
    if engine == "sqlite":
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            failures = register(connection)

            def run(sql, *parameters):
                with failures:
                    return connection.execute(sql, parameters).fetchall()

            yield run
        return
    with parse_url(url).connect(autocommit=True, binary_prefix=True) as connection:

        def run(sql, *parameters):
            cursor = connection.cursor()
            try:
                cursor.execute(sql.replace("?", "%s"), parameters)
                return list(cursor.fetchall())
            except pymysql.Error as error:
                raise translate(error.args[1]) or error from None

        yield run


def split(key, values):
    return _blobs.split(pd.Series(values).he.encrypt(key).array._column)


def blob(key, number):
    return _blobs.to_blob(key.encrypt(number))


def opened(key, data):
    return key.decrypt(_blobs.from_blob(data), exact=True)


def fill(run, table, columns, rows):
    run(f"CREATE TABLE {table} ({columns})")
    marks = f"({', '.join('?' * len(rows[0]))})"
    run(f"INSERT INTO {table} VALUES {', '.join([marks] * len(rows))}", *sum(rows, ()))


def two_step_sums(run, key, values, factors):
    """The sums of value * factor * 3 over the rows of three groups."""
    parts = split(key, values)
    fill(run, "blocks", "id INT PRIMARY KEY, data LONGBLOB", list(enumerate(parts.blobs)))
    places = zip(parts.blocks.tolist(), parts.slots.tolist(), factors, strict=True)
    rows = [(row % 3, *place) for row, place in enumerate(places)]
    fill(run, "t", "g INT, block INT, slot INT, factor TEXT", rows)
    return run(
        "SELECT g, he_weighted_sum(data, w) FROM (SELECT g, block, he_weights(slot, factor, 3) w "
        "FROM t GROUP BY g, block) v JOIN blocks ON id = block GROUP BY g ORDER BY g"
    )


def test_weighted_sums_are_exact(run, exact_key):
    rng = random.Random(1)
    values = [rng.randrange(-(2**40), 2**40) for _ in range(70)]
    choices = ["0.07", "-12", "1.5", "0", "1e-25", "1/3", "98765432109876543210", None]
    factors = [rng.choice(choices) for _ in values]
    totals = two_step_sums(run, exact_key, values, factors)
    terms = [3 * value * Fraction(f or 0) for value, f in zip(values, factors, strict=True)]
    assert [opened(exact_key, total) for _, total in totals] == [sum(terms[g::3]) for g in range(3)]


def test_sums_of_groups_from_rows_and_from_vectors(run, key):
    rows = [(7, 0, "0.5"), (2**31 - 1, 2, "1/3"), (7, 1, "-2"), (7, 0, "1e30"), (0, None, "1")]
    fill(run, "t", "g INT, slot INT, factor TEXT", rows)
    vectors = "(SELECT g, he_weights(slot, factor, 3) w FROM t GROUP BY g) t"
    for maps in ("(g, slot, factor, 3) m FROM t", f"(g, w) m FROM {vectors}"):
        sql = f"SELECT he_group_sums(?, m) FROM (SELECT he_group_weights{maps}) v"
        [blobs] = run(sql, split(key, [10, 100, 1000]).blobs[0])
        totals = _blobs.GroupSums(blobs).by(np.array([0, 7, 2**31 - 1]))
        column = pd.Series(EncryptedArray(NumericColumn(totals, number_type.DECIMAL)))
        assert column.he.decrypt(key, exact=True).tolist() == [0, 3 * 10**31 - 585, 1000]
    with pytest.raises(he.CorruptDataError, match="a group that has no rows"):
        _blobs.GroupSums(blobs).by(np.array([7]))


def test_ckks_keeps_its_error_bound(run):
    key, rng = he.CKKS().keygen(), random.Random(2)
    values = [rng.uniform(-1000, 1000) for _ in range(200)]
    for group, total in two_step_sums(run, key, values, ["0.07"] * len(values)):
        number = _blobs.from_blob(run("SELECT he_multiply(he_add(?, ?), -50)", total, total)[0][0])
        bound = pd.Series([number]).he.info()["error_bound"]
        expected = -21 * sum(map(Fraction, values[group::3]))
        assert 0 < bound < 1
        assert abs(key.decrypt(number) - expected) <= bound + 1e-9


def test_single_numbers(run, exact_key):
    rows = [(blob(exact_key, Decimal(i) / 4), i) for i in range(1, 15)] + [(None, 1)]
    fill(run, "t", "x LONGBLOB, n INT", rows)
    [totals] = run("SELECT he_sum(x), he_sum(he_multiply(x, n, -0.1)), he_sum(he_add(x, x)) FROM t")
    assert [opened(exact_key, each) for each in totals] == [26.25, -25.375, 52.5]


def test_sum_takes_every_slot(run, key):
    [(total,)] = run("SELECT he_sum(?)", split(key, range(100)).blobs[0])
    assert opened(key, total) == 4950


def test_nulls(run, key):
    fill(run, "t", "x LONGBLOB, slot INT", [(None, None)])
    one = blob(key, 1)
    assert run("SELECT he_add(?, x), he_multiply(?, slot) FROM t", one, one) == [(None, None)]
    for where in ("1 = 1", "1 = 0"):
        assert run(f"SELECT he_sum(x), he_weights(slot) FROM t WHERE {where}") == [(None, None)]


def test_weights_that_cancel_give_zero(run, key):
    fill(run, "t", "factor INT", [(5,), (-5,)])
    [(total,)] = run(
        "SELECT he_weighted_sum(?, w) FROM (SELECT he_weights(0, factor) w FROM t) v", blob(key, 9)
    )
    assert opened(key, total) == 0


@pytest.mark.parametrize("factor", [0.1, -1e-30, 2.0**70, -(2**63), 2**63 - 1])
def test_clear_numbers_keep_their_digits(run, key, factor):
    [row] = run(
        "SELECT he_multiply(?, ?), he_weighted_sum(?, w) FROM (SELECT he_weights(0, ?) w) v",
        *[blob(key, 7), factor] * 2,
    )
    assert [Fraction(opened(key, each)) for each in row] == [7 * Fraction(repr(factor))] * 2


def test_version(run):
    assert run("SELECT he_version()") == [(he.__version__.encode(),)]


def test_errors_keep_their_class(run, key):
    good, block = blob(key, 1), split(key, [1, 2]).blobs[0]
    foreign = blob(he.keygen(), 1)
    flipped = good[:99] + bytes([good[99] ^ 1]) + good[100:]
    [(weights,)] = run("SELECT he_weights(2)")
    [(groups,)] = run("SELECT he_group_weights(0, 2)")
    approximate, empty = blob(he.CKKS().keygen(), 1), _blobs.NO_WEIGHTS
    both = "(SELECT ? x UNION ALL SELECT ?) v"
    for error, text, sql, *parameters in [
        (he.CorruptDataError, "he_sum: .*checksum", "he_sum(?)", flipped),
        (he.CorruptDataError, "truncated", "he_add(?, ?)", good, good[:-1]),
        (he.CorruptDataError, "truncated", "he_sum(?)", b""),
        (he.WrongKeyError, "cannot be mixed", "he_add(?, ?)", good, foreign),
        (he.WrongKeyError, "mixed", f"he_sum(x) FROM {both}", good, foreign),
        (he.CapacityError, "4096 bits", "he_multiply(?, '1e1000', '1e1000')", good),
        (ValueError, "not a clear number", "he_add(?, 1)", good),
        (ValueError, "not a clear number", "he_add(?, 1.5)", good),
        (ValueError, "finite clear number", "he_multiply(?, ?)", good, good),
        (ValueError, "finite clear number", "he_weights(0, '12abc')"),
        (ValueError, "slot by slot", "he_add(?, ?)", good, block),
        (ValueError, "a slot must be", "he_weights(-1)"),
        (ValueError, "a slot must be", "he_weights(65536)"),
        (ValueError, "a slot must be", "he_weights(0.5)"),
        (ValueError, "no slot 2", "he_weighted_sum(?, ?)", block, weights),
        (ValueError, "holds the result of he_weights", "he_weighted_sum(?, ?)", weights, block),
        (ValueError, "a group must be", "he_group_weights(2147483648, 0)"),
        (ValueError, "a slot must be", "he_group_weights(0, ?, 2)", weights),
        (ValueError, "no slot 2", "he_group_sums(?, ?)", block, groups),
        (ValueError, "holds the result of he_weights", "he_group_sums(?, ?)", block, weights),
        (ValueError, "only BGV", "he_group_sums(?, ?)", approximate, groups),
        (he.WrongKeyError, "mixed", f"he_group_sums(x, ?) FROM {both}", empty, good, foreign),
        (ValueError, "number of arguments", "he_add(?)", good),
        (ValueError, "number of arguments", "he_sum(?, ?)", good, good),
    ]:  # fmt: skip
        with pytest.raises(error, match=text):
            run(f"SELECT {sql}", *parameters)
    assert opened(key, run("SELECT he_sum(?)", good)[0][0]) == 1


@pytest.mark.parametrize("select", ["he_multiply(x, 2) FROM t", "he_sum(x) FROM t GROUP BY id"])
def test_a_failure_commits_nothing(run, key, select):
    fill(run, "t", "id INT, x LONGBLOB", [(1, blob(key, 1)), (2, b"bad"), (3, blob(key, 3))])
    run("CREATE TABLE copy (x LONGBLOB)")
    with pytest.raises(he.CorruptDataError):
        run(f"INSERT INTO copy SELECT {select}")
    assert run("SELECT COUNT(*) FROM copy") == [(0,)]


def test_results_pass_whole_through_temporary_tables(run, key):
    fill(run, "t", "g INT, x LONGBLOB", [(i % 2, blob(key, i)) for i in range(1, 5)])
    run("CREATE TABLE kept AS SELECT g, he_sum(he_multiply(x, 2)) s FROM t GROUP BY g")
    rows = run(
        "SELECT g, s FROM kept UNION ALL SELECT g + 2, he_add(s, s) FROM (SELECT g, he_sum(x) s "
        "FROM t GROUP BY g HAVING he_sum(x) IS NOT NULL) v"
    )
    assert {g: opened(key, total) for g, total in rows} == {0: 12, 1: 8, 2: 12, 3: 8}


def test_a_group_of_nulls_follows_a_full_one(run, key):
    fill(run, "t", "g INT, x LONGBLOB", [(0, blob(key, 1)), (1, None), (2, blob(key, 3))])
    rows = run("SELECT g, he_sum(x) FROM t GROUP BY g")
    assert {g: total and opened(key, total) for g, total in rows} == {0: 1, 1: None, 2: 3}
