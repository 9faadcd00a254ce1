import datetime as dt
import functools
import math
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from hecache.sql._compute import vectors
from tests.support.vectors import (
    arrow,
    encrypted,
    exactly,
    objects,
    random_numbers,
    ratios,
    read,
    with_nulls,
)

WORDS = ["", "a", "a\0b", "a\0c", "B", "é", "\uffff", "\U0001f600", "ab"]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31)]
TIMES = [dt.datetime(1960, 1, 1), dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 0, 0, 0, 1)]


def in_chunks(values):
    array = pa.array(["skipped", *values], pa.string())
    return arrow(pa.chunked_array([array[1:3], array[3:]]))


LABELS = [
    (WORDS, objects),
    (WORDS, in_chunks),
    (WORDS, lambda v: arrow(v, pa.large_string())),
    (WORDS, lambda v: arrow(v, pa.string_view())),
    (WORDS, lambda v: arrow(pa.array(v, pa.string()).dictionary_encode())),
    (WORDS, lambda v: arrow(pa.array(v, pa.string()).dictionary_encode("encode"))),
    (["R", "A", "N"], lambda v: arrow(pa.array(["skipped", *v], pa.string())[1:])),
    (["", "AB", "C"], lambda v: arrow(v, pa.string())),
    ([b"", b"\xff", b"\0", b"a"], objects),
    ([b"", b"\xff", b"\0", b"a"], lambda v: arrow(v, pa.binary())),
    (DAYS, objects),
    (DAYS, lambda v: arrow(v, pa.date32())),
    (TIMES, objects),
    (TIMES, lambda v: arrow(v, pa.timestamp("us"))),
    ([None], lambda v: arrow(v, pa.null())),
]


def random_vector(rng, size):
    if rng.random() < 0.5:
        return random_numbers(rng, size)
    choices, make = rng.choice(LABELS)
    values = with_nulls(rng, rng.choices(choices, k=size), rng.choice([0, 0.2]))
    return make(values), values


def random_tables(seed):
    rng = random.Random(seed)
    for _ in range(200):
        size = rng.choice([0, 1, 3, 40])
        columns = [random_vector(rng, size) for _ in range(rng.randint(0, 4))]
        rows = [tuple(values[i] for _, values in columns) for i in range(size)]
        yield rng, [vector for vector, _ in columns], rows


def test_codes_number_the_distinct_rows_as_they_appear():
    for _, columns, rows in random_tables(1):
        ids, firsts = vectors.codes(columns, len(rows))
        distinct = list(dict.fromkeys(rows))
        assert ids.tolist() == [distinct.index(row) for row in rows]
        assert firsts.tolist() == [rows.index(row) for row in distinct]


@pytest.mark.parametrize("last", ["A", "N"])
def test_a_group_may_first_appear_in_the_last_row(last):
    ids, firsts = vectors.codes([arrow(["R", "A"] * 500 + [last])], 1001)
    assert ids.tolist() == [0, 1] * 500 + [1 if last == "A" else 2]
    assert firsts.tolist() == [0, 1] + [1000] * (last == "N")


def test_order_is_a_stable_sort():
    def compare(ways, rows, i, j):
        for a, b, (descending, nulls_first) in zip(rows[i], rows[j], ways, strict=True):
            if a != b and None in (a, b):
                return -1 if (a is None) == nulls_first else 1
            if a != b:
                return -1 if (a < b) != descending else 1
        return 0

    for rng, columns, rows in random_tables(2):
        ways = [(rng.random() < 0.5, rng.random() < 0.5) for _ in columns]
        keys = [(column, *way) for column, way in zip(columns, ways, strict=True)]
        key = functools.cmp_to_key(functools.partial(compare, ways, rows))
        assert vectors.order(keys, len(rows)).tolist() == sorted(range(len(rows)), key=key)


def test_take_and_concatenate_keep_the_values():
    rng = random.Random(3)
    for _ in range(200):
        pairs = [random_vector(rng, rng.choice([0, 1, 5])) for _ in range(rng.randint(1, 3))]
        values = [each for _, own in pairs for each in own]
        if any(isinstance(each, str | bytes | dt.date) for each in values):
            pairs = [pair for pair in pairs if isinstance(pair[0], pd.Series)]
            values = [each for _, own in pairs for each in own]
        whole = vectors.concatenate([vector for vector, _ in pairs])
        rows = [rng.randint(-1, len(values) - 1) for _ in range(rng.choice([0, 8]))]
        taken = vectors.take(whole, np.array(rows, dtype=np.int64))
        expected = [[*values, None][row] for row in rows]
        assert vectors.nulls(taken).tolist() == [each is None for each in expected]
        assert read(taken) == expected


def test_lookup_matches_numbers_across_their_forms():
    rng = random.Random(4)
    for _ in range(200):
        (keys, known), (probes, wanted) = (random_numbers(rng, rng.choice([0, 9])) for _ in "ab")
        distinct = list(dict.fromkeys(known))
        keys = vectors.take(keys, np.array([known.index(v) for v in distinct], dtype=np.int64))
        expected = [distinct.index(each) if each in distinct else -1 for each in wanted]
        assert vectors.lookup([keys], [probes]).tolist() == expected


def test_lookup_of_several_keys():
    keys = [arrow(["a", "a", None]), objects([DAYS[2], DAYS[3], None])]
    probes = [objects([None, "a", "b", "a"]), arrow([None, DAYS[3], DAYS[2], None])]
    assert vectors.lookup(keys, probes).tolist() == [2, 1, -1, -1]


def test_a_column_of_sqlite_may_mix_types():
    column = objects([b"a", "a", 1.0, None, 2**70, 1, "1", -math.inf, 0.5, -0.0, 0])
    assert vectors.order([(column, False, True)], 11).tolist() == [3, 7, 9, 10, 8, 2, 5, 4, 6, 1, 0]
    assert vectors.codes([column], 11)[0].tolist() == [0, 1, 2, 3, 4, 2, 5, 6, 7, 8, 8]


def test_floats_that_are_not_finite_can_be_keys():
    column = arrow(pa.array([math.nan, 0.0, None, math.inf, -0.0, math.nan]))
    assert vectors.codes([column], 6)[0].tolist() == [0, 1, 2, 3, 1, 0]
    assert vectors.order([(column, False, False)], 6).tolist() == [1, 4, 3, 0, 5, 2]


def test_numbers_that_no_float_tells_apart_are_sorted():
    values = [Fraction(10**400 + n, 3 + n % 2) for n in (5, 2, 3, 0, 4, 1)]
    assert vectors.order([(ratios(values), False, False)], 6).tolist() == [5, 2, 0, 3, 1, 4]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_stands_for_its_shortest_decimal(dtype):
    floats = np.frombuffer(random.Random(5).randbytes(8000), dtype)
    limits = np.finfo(dtype)
    edges = np.array([0.1, -0.0, 1000, limits.max, limits.smallest_subnormal], dtype)
    floats = np.append(floats[np.isfinite(floats)], edges)
    assert read(vectors.numbers(arrow(pa.array(floats)))) == [Fraction(str(x)) for x in floats]
    for value in (2.0**70, 1e22, 1e23, 123456789012345.6, 0.1 + 0.2, 1e-7):
        assert read(vectors.constant(value, 1)) == [Fraction(repr(value))]


@pytest.mark.parametrize(
    ("column", "family", "shown"),
    [
        (arrow([3, None], pa.int16()), "int", [3, None]),
        (objects([10**50, None]), "int", [10**50, None]),
        (objects([1, 2.5]), "float", [1.0, 2.5]),
        (objects([1, Decimal("2.50")]), "decimal", [Decimal("1.00"), Decimal("2.50")]),
        (arrow([Decimal(700)], pa.decimal128(3, -2)), "decimal", [Decimal(700)]),
        (objects([Decimal(10**90), None]), "decimal", [Decimal(10**90), None]),
        (pd.Series([True, None], dtype="boolean"), "int", [1, None]),
        (ratios([Fraction(1, 3), None]), "float", [1 / 3, None]),
    ],
)
def test_numbers_come_back_in_their_family(column, family, shown):
    numbers = vectors.numbers(column)
    assert numbers.type.family == family
    labels = [None if each is pd.NA else each for each in vectors.labels(numbers).tolist()]
    assert list(map(repr, labels)) == list(map(repr, shown))


def test_decimals_in_every_layout():
    values = [Decimal("9.9"), Decimal("-1234.5"), None, Decimal("0.1")]
    kinds = [pa.decimal32(9, 1), pa.decimal64(18, 1), pa.decimal128(18, 1), pa.decimal128(38, 30)]
    for kind in kinds:
        assert read(vectors.numbers(arrow(pa.array(values, kind)[1:]))) == values[1:]
    printed = list(map(Decimal, ["1E+3", "-1.5E-30", "-0.000", "9" * 19, "-9223372036854775808"]))
    assert read(vectors.numbers(objects(printed))) == printed


@pytest.mark.parametrize("value", ["1", b"1", DAYS[0], math.inf, Decimal("-Infinity")])
def test_what_is_not_a_finite_number_is_refused(value):
    for column in (objects([value]), objects([1, value])):
        with pytest.raises(TypeError, match="not a finite number; CAST it"):
            vectors.numbers(column)


@pytest.mark.parametrize("value", [None, True, -3, 10**40, 0.07, Decimal("1.50"), "é", *DAYS[:2]])
@pytest.mark.parametrize("size", [0, 1, 3])
def test_constants(value, size):
    assert read(vectors.constant(value, size)) == [exactly(value)] * size


def test_a_constant_takes_no_memory_for_its_rows():
    assert vectors.constant(Decimal("0.5"), 10**12).memory() == 0


def test_a_constant_of_too_many_digits_is_refused():
    with pytest.raises(he.CapacityError, match="too many digits"):
        vectors.constant(Decimal("1e999999999"), 1)
    with pytest.raises(he.CapacityError, match="too many digits"):
        vectors.numbers(objects([Decimal("1e-999999999")]))


def test_opened_keeps_the_values_and_the_type(exact_key):
    values = [Decimal("1.25"), None, Decimal(-(10**14))]
    column = encrypted(values, exact_key)
    clear = vectors.opened(column, exact_key)
    assert (clear.terms(), clear.type) == ([], column.type)
    assert read(clear) == values
    assert read(vectors.constant(exact_key.encrypt(7), 2), exact_key) == [7, 7]


def test_opening_needs_the_right_key_and_exact_values(key):
    column = encrypted([1], key)
    with pytest.raises(TypeError, match="needs the plaintext"):
        vectors.opened(column, None)
    with pytest.raises(he.WrongKeyError):
        vectors.opened(column, he.keygen())
    ckks = he.CKKS().keygen()
    with pytest.raises(he.CapacityError, match="under CKKS are approximate"):
        vectors.opened(pd.Series([math.pi]).he.encrypt(ckks).array._column, ckks)


def test_ciphertexts_are_neither_keys_nor_labels(key):
    column = encrypted([1, 2], key)
    for use in (vectors.holds, vectors.labels, lambda v: vectors.codes([v], 2)):
        with pytest.raises(TypeError, match="needs the plaintext"):
            use(column)
    with pytest.raises(TypeError, match="both encrypted numbers and text"):
        vectors.concatenate([column, objects(["a"])])
