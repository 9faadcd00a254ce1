import math
import random
import statistics
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from hecache._column.sums import Groups
from hecache.sql._compute import aggregates, vectors
from hecache.sql._compute.aggregates import aggregate
from tests.support.vectors import arrow, cents, encrypted, exactly, objects, random_numbers, read

LINEAR = ["COUNT", "SUM", "AVG", "VAR_POP", "VAR_SAMP", "STDDEV_POP", "STDDEV_SAMP"]
# With the fewest values that each needs. A standard deviation is checked by its square.
REFERENCES = {
    "COUNT": (len, 0),
    "SUM": (sum, 1),
    "AVG": (statistics.mean, 1),
    "VAR_POP": (statistics.pvariance, 1),
    "VAR_SAMP": (statistics.variance, 2),
    "STDDEV_POP": (statistics.pvariance, 1),
    "STDDEV_SAMP": (statistics.variance, 2),
    "MIN": (min, 1),
    "MAX": (max, 1),
}


def random_groups(rng, size):
    if rng.random() < 0.3:
        return Groups(size)
    count = rng.choice([1, 4, 12] if size else [0, 2])
    return Groups(size, count, np.array(rng.choices(range(-1, count), k=size), dtype=np.int64))


def check(name, result, values, groups, distinct=False):
    assert len(result) == groups.count
    for group, found in enumerate(result):
        own = [values[row] for row in np.flatnonzero(groups.row_ids() == group)]
        known = [each for each in (set(own) if distinct else own) if each is not None]
        reference, fewest = REFERENCES[name]
        expected = reference(known) if len(known) >= fewest else None
        if name.startswith("STDDEV") and expected:
            assert abs(found**2 / expected - 1) < Fraction(1, 2**120)
        else:
            assert found == expected


def in_batches(name, column, groups):
    """The first batch is empty."""
    cuts = [np.arange(0), *np.array_split(np.arange(groups.rows), 2)]
    batches = []
    for rows in cuts:
        own = Groups(len(rows), groups.count, None if groups.ids is None else groups.ids[rows])
        batches.append(aggregates.partial(name, [vectors.take(column, rows)], own))
    parts = [vectors.concatenate(each) for each in zip(*batches, strict=True)]
    ids = np.tile(np.arange(groups.count), len(cuts))
    merged = aggregates.merged(name, parts, Groups(len(ids), groups.count, ids))
    return aggregates.finished(name, merged)


@pytest.mark.parametrize("name", sorted(aggregates.MERGEABLE))
def test_aggregates_agree_with_fractions(name):
    rng = random.Random(name)
    for _ in range(35):
        size = rng.choice([0, 1, 16, 16])
        (column, values), groups = random_numbers(rng, size), random_groups(rng, size)
        check(name, read(aggregate(name, [column], groups)), values, groups)
        check(name, read(in_batches(name, column, groups)), values, groups)
        check(name, read(aggregate(name, [column], groups, distinct=True)), values, groups, True)


@pytest.mark.parametrize("name", LINEAR)
def test_linear_aggregates_work_on_ciphertexts(name, key):
    rng = random.Random(name)
    for size in (0, 1, 30, 30, 30):
        values, groups = cents(rng, size), random_groups(rng, size)
        column = encrypted(values, key, variance=True)
        for result in (aggregate(name, [column], groups), in_batches(name, column, groups)):
            assert name == "COUNT" or result.terms() or not size
            check(name, read(result, key), list(map(exactly, values)), groups)


def test_sums_under_every_scheme(exact_key):
    values, groups = [5, None, -2, 9, None], Groups(5, 3, np.array([0, 0, 0, 1, 2]))
    column = encrypted(values, exact_key, variance=True)
    assert read(in_batches("SUM", column, groups), exact_key) == [3, 9, None]
    assert read(in_batches("STDDEV_POP", column, groups), exact_key) == [Fraction(7, 2), 0, None]


def test_sums_pass_the_range_of_int64():
    column = arrow([2**63 - 1] * 3 + [-(2**63) + 1] * 2)
    groups = Groups(5, 2, np.array([0, 0, 0, 1, 1]))
    assert read(aggregate("SUM", [column], groups)) == [3 * (2**63 - 1), 2 - 2**64]


def test_a_rational_standard_deviation_is_exact():
    assert read(aggregate("STDDEV_POP", [objects([0.1, 0.3])], Groups(2))) == [Fraction(1, 10)]


def test_standard_deviations_of_many_groups_can_be_summed():
    groups = Groups(900, 300, np.arange(900) // 3)
    values = [row**3 for row in range(900)]
    deviations = aggregate("STDDEV_SAMP", [arrow(values)], groups)
    expected = math.fsum(statistics.stdev(values[row : row + 3]) for row in range(0, 900, 3))
    assert read(aggregate("SUM", [deviations], Groups(300))) == [pytest.approx(expected, rel=1e-14)]


def test_a_variance_needs_the_squares(key):
    with pytest.raises(TypeError, match=r"VAR_POP needs the squares .* variance=True"):
        aggregate("VAR_POP", [encrypted([1, 2], key)], Groups(2))


def test_count_of_no_argument_counts_rows():
    assert read(aggregate("COUNT", [], Groups(0))) == [0]
    assert read(aggregate("COUNT", [], Groups(3, 2, np.array([1, -1, 1])))) == [0, 2]


def test_a_second_argument_chooses_the_row(key):
    column, by = encrypted([10, 20, 30, 40], key), objects([None, b"b", b"a", b"c"])
    for name, expected in (("MIN", 30), ("MAX", 40)):
        assert read(aggregate(name, [column, by], Groups(4)), key) == [expected]
    assert read(aggregate("MAX", [arrow(["b", None, "é", "z"])], Groups(4))) == ["é"]


@pytest.mark.parametrize("name", ["QUANTILE_CONT", "QUANTILE_DISC"])
def test_quantiles_agree_with_duckdb(name):
    rng = random.Random(name)
    values = [None if each is None else float(each) for each in cents(rng, 90)] + [None]
    ids = [rng.randint(-1, 11) for _ in range(90)] + [12]
    with duckdb.connect() as db:
        db.register("t", pa.table({"g": ids, "x": values}))
        for fraction in map(Decimal, ["0", "0.1", "0.25", "0.5", "0.99", "1", "-0.25"]):
            query = f"SELECT {name}(x, {fraction}) FROM t WHERE g >= 0 GROUP BY g ORDER BY g"
            arguments = [arrow(values), vectors.constant(fraction, 91)]
            result = aggregate(name, arguments, Groups(91, 13, np.array(ids)))
            assert read(result) == pytest.approx([row[0] for row in db.sql(query).fetchall()])


def test_quantiles_are_exact():
    def quantile(values, fraction):
        arguments = [objects(values), vectors.constant(fraction, len(values))]
        return read(aggregate("QUANTILE_CONT", arguments, Groups(len(values))))

    assert quantile([10**40 + 1, 10**40], 0.1) == [10**40 + Fraction(1, 10)]
    assert quantile([], 0.5) == [None]
    for fraction in (1.5, None):
        with pytest.raises(ValueError, match="from -1 to 1"):
            quantile([1], fraction)
