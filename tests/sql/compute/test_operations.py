import datetime as dt
import math
import operator
import random
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import hecache as he
from hecache._numbers.number_type import NumberType
from hecache.sql._compute import vectors
from hecache.sql._compute.operations import OPERATIONS
from tests.support.vectors import (
    arrow,
    cents,
    encrypted,
    exactly,
    objects,
    random_numbers,
    ratios,
    read,
    with_nulls,
)


def run(name, *operands):
    return OPERATIONS[name].function(*operands)


def strict(function):
    return lambda *row: None if None in row else function(*row)


def case(*row):
    return next((row[i + 1] for i in range(0, len(row) - 1, 2) if row[i]), row[-1])


def rounded(value, places=0):
    unit = Fraction(10) ** -int(places)
    return math.floor(abs(value) / unit + Fraction(1, 2)) * (unit if value > 0 else -unit)


def truncated(value, places=0):
    unit = Fraction(10) ** -int(places)
    return math.trunc(value / unit) * unit


REFERENCES = {
    "+": (strict(operator.add), 2),
    "-": (strict(operator.sub), 2),
    "*": (strict(operator.mul), 2),
    "/": (strict(lambda a, b: a / b if b else None), 2),
    "NEGATE": (strict(operator.neg), 1),
    "CASE": (case, 5),
    "COALESCE": (lambda *row: next((each for each in row if each is not None), None), 3),
    "IS NULL": (lambda a: a is None, 1),
    "=": (strict(operator.eq), 2),
    "<>": (strict(operator.ne), 2),
    "<": (strict(operator.lt), 2),
    "<=": (strict(operator.le), 2),
    ">": (strict(operator.gt), 2),
    ">=": (strict(operator.ge), 2),
    "AND": (lambda *row: False if 0 in row else None if None in row else True, 3),
    "OR": (lambda *row: True if any(row) else None if None in row else False, 3),
    "NOT": (strict(operator.not_), 1),
    "ABS": (strict(abs), 1),
    "SIGN": (strict(lambda a: (a > 0) - (a < 0)), 1),
    "ROUND": (strict(rounded), 1),
    "TRUNCATE": (strict(math.trunc), 1),
    "FLOOR": (strict(math.floor), 1),
    "CEIL": (strict(math.ceil), 1),
    "MOD": (strict(lambda a, b: a - b * math.trunc(a / b) if b else None), 2),
    "GREATEST": (strict(max), 3),
    "LEAST": (strict(min), 3),
    "NULLIF": (lambda a, b: None if a == b else a, 2),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_operations_agree_with_fractions(name):
    rng, (reference, count) = random.Random(name), REFERENCES[name]
    for _ in range(50):
        size = rng.choice([0, 1, 12, 12])
        operands, values = zip(*(random_numbers(rng, size) for _ in range(count)), strict=True)
        expected = list(map(reference, *values))
        result = run(name, *operands)
        assert read(result) == expected
        if vectors.numbers(result).type.family == "int":
            assert read(vectors.labels(result)) == expected
        assert [read(each) for each in operands] == list(values)


@pytest.mark.parametrize(("name", "reference"), [("ROUND", rounded), ("TRUNCATE", truncated)])
def test_rounding_to_places(name, reference):
    rng = random.Random(name)
    for _ in range(120):
        size = rng.choice([0, 1, 12])
        column, values = random_numbers(rng, size)
        places = with_nulls(rng, rng.choices([-30, -1, 0, 1, 1.9, 2, 25], k=size))
        places = rng.choice([places, places[:1] * size])
        result = run(name, column, objects(places))
        assert read(result) == list(map(strict(reference), values, places))


@pytest.mark.parametrize("name", ["/", "MOD"])
@pytest.mark.parametrize("size", [0, 2])
def test_a_constant_divisor_of_zero_gives_null(name, size):
    assert read(run(name, vectors.constant(7, size), vectors.constant(0, size))) == [None] * size


def test_halves_go_away_from_zero():
    halves = objects([0.5, -0.5, 2.5, 1.005, -25])
    assert read(run("ROUND", halves)) == [1, -1, 3, 1, -25]
    assert read(run("ROUND", halves, objects([0, 0, 0, 2, -1])))[3:] == [Fraction("1.01"), -30]
    assert read(run("ROUND", halves, vectors.constant(-(10**30), 5))) == [0] * 5


def test_whole_powers_are_exact():
    rng = random.Random(1)
    reference = strict(lambda a, n: None if a == 0 and n < 0 else a**n)
    for _ in range(100):
        size = rng.choice([0, 1, 12])
        column, values = random_numbers(rng, size)
        exponents = with_nulls(rng, [rng.randint(-3, 3) for _ in range(size)])
        result = run("POWER", column, objects(exponents))
        assert read(result) == list(map(reference, values, exponents))
    assert read(run("POWER", objects([1.05]), objects([32.0]))) == [Fraction("1.05") ** 32]


def assert_close(result, expected):
    assert result == [x and pytest.approx(x, rel=1e-15, abs=0) for x in expected]


def test_other_powers_are_doubles():
    bases, exponents = [2, 1.05, -2, -1, -8, 0, None], [0.5, 360, 33, 10**30 + 1, 0.5, -0.5, 0.5]
    result = read(run("POWER", objects(bases), objects(exponents)))
    assert_close(result, [2**0.5, 1.05**360, -(2**33), -1, None, None, None])


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("SQRT", math.sqrt),
        ("EXP", math.exp),
        ("LN", math.log),
        ("LOG2", math.log2),
        ("LOG10", math.log10),
    ],
)
def test_functions_in_doubles(name, function):
    def reference(value):
        try:
            return function(value)
        except ValueError:
            return None

    values = [Fraction(1, 3), 0, -2, 100, None, Fraction(1, 10**30)]
    expected = list(map(strict(reference), values))
    assert_close(read(run(name, ratios(values))), expected)


def test_a_double_that_overflows_is_an_error():
    with pytest.raises(he.CapacityError, match="too large for a float"):
        run("EXP", objects([1000]))


@pytest.mark.parametrize("base", ["float16", "float32", "float64"])
def test_as_float_gives_the_decimal_that_a_float_prints(base):
    kind, as_base = NumberType(base, "numpy"), np.dtype(base).type
    fractions = [Fraction(0.1), Fraction(1, 3), Fraction(-7, 10)]
    digits = [["0.1", "999"], ["1.2345678"], ["0.1234567890123456789"], ["1.23e-7"], ["1.23e-44"]]
    cases = [(ratios(fractions), fractions)]
    cases += [(objects(list(map(Decimal, each))), list(map(Fraction, each))) for each in digits]
    for column, values in cases:
        result = run("AS FLOAT", replace(vectors.numbers(column), type=kind))
        assert read(result) == [Fraction(str(as_base(float(each)))) for each in values]


def test_as_float_leaves_short_decimals_and_other_families_alone():
    short, long = vectors.numbers(objects([0.1, 12.5])), objects([Decimal("0." + "3" * 25)])
    assert run("AS FLOAT", short).values.offset is short.values.offset
    assert read(run("AS FLOAT", vectors.numbers(long))) == read(long)


def test_a_constant_of_any_size_can_be_compared():
    for text, expected in (("1e3000", [True, True]), ("1e-3000", [True, False])):
        assert read(run("<", objects([0, 0.5]), vectors.constant(Decimal(text), 2))) == expected


def test_text_and_bytes_compare_by_code_point():
    left, right = ["a", "B", "\uffff", None, "a"], ["a", "a", "\U0001f600", "a", ""]
    for make in (objects, arrow, lambda v: arrow(pa.array(v).dictionary_encode())):
        assert read(run("<", make(left), arrow(right))) == [False, True, True, None, False]
        assert read(run("GREATEST", make(left), arrow(right))) == ["a", "a", right[2], None, "a"]
        assert read(run("NULLIF", make(left), vectors.constant("a", 5))) == [None, *left[1:4], None]
    assert read(run(">", objects([b"\xff", b""]), vectors.constant(b"a", 2))) == [True, False]


def test_dates_compare_with_times_and_with_text():
    days = [dt.date(2024, 1, 31), dt.date(9999, 12, 31), None]
    for column in (objects(days), arrow(days)):
        for same in ("2024-01-31", "2024-01-31T02:00:00+02:00", dt.datetime(2024, 1, 31)):
            assert read(run("=", column, vectors.constant(same, 3))) == [True, False, None]
        later = vectors.constant("2024-01-31 00:00:00.000001", 3)
        assert read(run(">", later, column)) == [True, False, None]
    with pytest.raises(TypeError, match="must be a date too"):
        run("=", arrow(days), vectors.constant("soon", 3))


@pytest.mark.parametrize(
    ("a", "b"), [([1], ["1"]), (["a"], [b"a"]), ([dt.date.min], [1]), ([1, "a"], [1, "a"])]
)
def test_unlike_values_are_not_compared(a, b):
    with pytest.raises(TypeError, match="cannot be compared with"):
        run("=", objects(a), objects(b))


def test_case_chooses_among_labels():
    tests = objects([1, 0, None]), objects([1, 1, 0])
    high, low, null = (vectors.constant(each, 3) for each in ("high", "low", None))
    result = run("CASE", tests[0], high, tests[1], low, null)
    assert result.dtype.pyarrow_dtype == pa.string()
    assert read(result) == ["high", "low", None]
    assert run("CASE", tests[0], high, vectors.constant(7, 3)).tolist() == ["high", 7, 7]
    ints, halves = arrow([1, 2, 3]), arrow([Decimal("0.5")] * 3)
    assert run("CASE", tests[0], ints, halves).type.family == "decimal"
    short = replace(vectors.numbers(halves), type=NumberType("float32", "numpy"))
    assert run("CASE", tests[0], null, short).type == short.type
    truths = run("COALESCE", run("NOT", tests[0]), vectors.constant(False, 3))
    assert list(map(repr, vectors.labels(truths))) == ["False", "True", "False"]


@pytest.mark.parametrize("name", ["+", "-", "*", "/", "NEGATE", "CASE", "COALESCE", "IS NULL"])
def test_linear_operations_work_on_ciphertexts(name, key):
    rng, (reference, count) = random.Random(name), REFERENCES[name]
    may_hide = {"*": [1], "/": [0], "CASE": [1, 3, 4]}.get(name, range(count))
    for _ in range(12):
        pairs = [random_numbers(rng, 9) for _ in range(count)]
        for place in rng.sample(may_hide, rng.randint(1, len(may_hide))):
            values = cents(rng, 9)
            column = encrypted(values, key, variance=rng.random() < 0.5)
            pairs[place] = column, list(map(exactly, values))
        operands, values = zip(*pairs, strict=True)
        assert read(run(name, *operands), key) == list(map(reference, *values))


@pytest.mark.parametrize("name", ["*", "/", "<", "AND", "MOD", "ROUND", "POWER", "GREATEST"])
def test_other_operations_refuse_ciphertexts(name, key):
    column = encrypted([1, 2], key)
    with pytest.raises(TypeError, match="encrypted"):
        run(name, column, column)
