"""Every kind of number goes in and comes back as it was, and sums as Python's own numbers do."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hecache as he
from hecache._numbers import number_type

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64", "longdouble"]


def check_round_trip(key, series, **options):
    before = series.copy(deep=True)
    encrypted = series.he.encrypt(key.public, **options)
    pd.testing.assert_series_equal(encrypted.he.decrypt(key), before, check_exact=True)
    pd.testing.assert_series_equal(series, before, check_exact=True)
    return encrypted


def exact_total(key, encrypted):
    return Fraction(key.decrypt(encrypted.sum(), exact=True))


@pytest.mark.parametrize("backend", ["numpy", "masked", "arrow"])
@pytest.mark.parametrize("name", INTEGERS)
def test_integers_at_their_extremes(key, name, backend):
    limits = np.iinfo(name)
    values = [limits.min, limits.max, limits.max, 0, 1]
    dtype = {
        "numpy": name,
        "masked": name.title().replace("Uint", "UInt"),
        "arrow": f"{name}[pyarrow]",
    }[backend]
    series = pd.Series(np.array(values, dtype=name), index=list("vwxyz"), name=("a", 1))
    series = series.astype(dtype)
    if backend != "numpy":
        series = series.reindex(list("vwnxyz"))
    assert exact_total(key, check_round_trip(key, series)) == sum(values)


@pytest.mark.parametrize("dtype", ["bool", "boolean", "bool[pyarrow]", object])
def test_booleans(key, dtype):
    values = [True, False, True] + ([] if dtype == "bool" else [None])
    assert key.decrypt(check_round_trip(key, pd.Series(values, dtype=dtype)).sum()) == 2


@pytest.mark.parametrize(
    "dtype", [*FLOATS, "Float32", "Float64", "float[pyarrow]", "double[pyarrow]", object]
)
def test_floats_with_a_null(key, dtype):
    series = pd.Series([1.5, None, -2.25, 0.0], dtype=dtype)
    assert key.decrypt(check_round_trip(key, series).sum()) == -0.75


def test_arrow_half_floats(key):
    array = pa.array(np.array([0.1, 7, 3], dtype=np.float16), mask=np.array([0, 1, 0], dtype=bool))
    result = pd.Series(pd.arrays.ArrowExtensionArray(array)).he.encrypt(key).he.decrypt(key)
    assert result.array.__arrow_array__().combine_chunks().equals(array)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_that_are_not_decimals_are_summed_exactly(key, dtype):
    values = np.random.default_rng(0).normal(size=5000).astype(dtype) / np.dtype(dtype).type(3)
    encrypted = check_round_trip(key, pd.Series(values))
    assert exact_total(key, encrypted) == sum(Fraction(*v.as_integer_ratio()) for v in values)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_prices_are_summed_as_decimals(key, dtype):
    encrypted = check_round_trip(key, pd.Series([1.15, 0.29, 19.99], dtype=dtype))
    assert key.decrypt(encrypted.sum()) == 21.43
    assert str(key.decrypt(encrypted.sum(), exact=True)) == "21.43"


@pytest.mark.parametrize(
    "values",
    [[1e14, 0.01], [1e20, 0.1], [123456789012.345, 1e-9], [1e-22, 3e-22], [0.1] * 40000 + [0.001]],
)
def test_short_decimals_of_different_sizes(key, values):
    encrypted = check_round_trip(key, pd.Series(values))
    assert exact_total(key, encrypted) == sum(Fraction(repr(value)) for value in values)


@pytest.mark.parametrize(
    "values", [[1e300, -3e290], [5e-324, 1e-310], [1.7e308], [2.0**200, 2.0**-40], [2.0**63, -1.0]]
)
def test_extreme_floats(key, values):
    encrypted = check_round_trip(key, pd.Series(values))
    assert exact_total(key, encrypted) == sum(map(Fraction, values))


@given(st.lists(st.floats(allow_infinity=False), max_size=5), st.sampled_from(FLOATS[:3]))
def test_any_floats_come_back_or_are_refused(key, values, dtype):
    with np.errstate(over="ignore"):
        series = pd.Series(np.array(values).astype(dtype))
    series = series[~np.isinf(series)]
    sizes = np.abs(series[series.notna() & (series != 0)].to_numpy(float))
    try:
        check_round_trip(key, series)
    except he.CapacityError:
        assert np.log2(sizes.max()) - np.log2(sizes.min()) > 190


@given(st.lists(st.integers(-(2**300), 2**300) | st.none(), min_size=1, max_size=5))
def test_python_integers_of_any_size(key, values):
    encrypted = check_round_trip(key, pd.Series(values, dtype=object))
    assert key.decrypt(encrypted.sum()) == sum(filter(None, values))


@pytest.mark.parametrize("bits", [31, 63, 95, 127])
def test_width_steps_by_32_bits_whatever_the_sign(key, bits):
    for value, width in [(2**bits, bits + 1), (2**bits + 1, bits + 33)]:
        for signed in (value, -value):
            encrypted = check_round_trip(key, pd.Series([signed, 0], dtype=object))
            assert encrypted.he.info()["width_bits"] == width


def test_decimal_objects_beyond_the_context_precision(key):
    values = [Decimal("1" * 40 + ".25"), None, Decimal("-0.001"), Decimal("1E+3"), 7]
    total = key.decrypt(check_round_trip(key, pd.Series(values)).sum())
    assert total == Decimal("1" * 36 + "2118.249")


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (pa.decimal128(15, 2), ["1.15", None, "-0.29"]),
        (pa.decimal128(38, 10), ["-" + "9" * 28 + ".5", "0.0000000001", None]),
        (pa.decimal256(76, 3), ["9" * 73, "-1.001"]),
        (pa.decimal128(5, -2), ["1.2E+4", "-3E+2"]),
        (pa.decimal128(20, 0), [str(-(2**63)), str(2**63)]),
    ],
)
def test_arrow_decimals(key, kind, values):
    decimals = [value and Decimal(value) for value in values]
    # Sliced and in two chunks, as a file reader may give it.
    chunks = pa.chunked_array(
        [pa.array([0, *decimals[:1]], kind)[1:], pa.array(decimals[1:], kind)]
    )
    encrypted = check_round_trip(key, pd.Series(pd.arrays.ArrowExtensionArray(chunks)))
    assert exact_total(key, encrypted) == sum(map(Fraction, filter(None, decimals)))


@pytest.mark.parametrize("dtype", ["float64", "int64", "Int8", "double[pyarrow]", object])
def test_no_rows(key, dtype):
    assert key.decrypt(check_round_trip(key, pd.Series([], dtype=dtype)).sum()) == 0


def test_only_nulls(key):
    encrypted = check_round_trip(key, pd.Series([np.nan, np.nan]))
    assert key.decrypt(encrypted.sum()) == 0
    assert np.isnan(key.decrypt(encrypted.mean()))


def test_every_spelling_of_null(key):
    series = pd.Series([None, np.nan, pd.NA, Decimal("NaN"), 4], dtype=object)
    assert series.he.encrypt(key).he.decrypt(key).tolist() == [None, None, None, None, 4]


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<i8", ">i4"])
def test_strided_read_only_and_byte_swapped_arrays(key, dtype):
    values = np.arange(10000).astype(dtype)[::-3]
    values.flags.writeable = False
    result = pd.Series(values, copy=False).he.encrypt(key).he.decrypt(key)
    assert result.tolist() == values.tolist()


def test_later_changes_to_the_input_do_not_reach_the_column(key):
    series = pd.Series([1, None, 3], dtype="Int64")
    encrypted = series.he.encrypt(key)
    series.array[:] = [None, 5, 6]
    assert encrypted.he.decrypt(key).tolist() == [1, pd.NA, 3]


@given(st.lists(st.floats(-1e18, 1e18), min_size=1, max_size=5), st.integers(0, 25))
def test_decimals_rounds_as_python_does(key, values, decimals):
    values = [*values, 2.675, 0.125, 0.5, 1.5]
    result = pd.Series(values).he.encrypt(key, decimals=decimals).he.decrypt(key)
    assert result.tolist() == [round(value, decimals) for value in values]


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.decimal128(10, 3))])
@pytest.mark.parametrize("decimals", [0, 2, 5])
def test_decimals_rounds_decimals_half_to_even(key, dtype, decimals):
    values = [Decimal(text) for text in ("2.675", "2.665", "-2.665", "-0.5", "1.5", "0.004")]
    result = pd.Series(values, dtype=dtype).he.encrypt(key, decimals=decimals).he.decrypt(key)
    assert result.tolist() == [round(value, decimals) for value in values]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("decimals", [2, 6, 18, 40])
def test_spare_decimals_do_not_change_prices(key, dtype, decimals):
    prices = pd.Series([1234.56, 0.1, -19.99, 7], dtype=dtype)
    encrypted = check_round_trip(key, prices, decimals=decimals, bound=1234.56)
    assert key.decrypt(encrypted.sum(), exact=True) == Decimal("1221.67")


def test_bound_and_decimals_make_the_metadata_independent_of_the_data(key):
    tables = [[0.0, 0.0], [-1e9, 0.25], [1 / 3, 999.0]]
    seen = [pd.Series(t).he.encrypt(key, bound=1e9, decimals=2).he.info() for t in tables]
    assert seen[0]["width_bits"] == 64
    assert all(each.equals(seen[0]) for each in seen)


@pytest.mark.parametrize("value", [0.3, 19.99, 1 / 3, np.float32(0.1), Decimal("0.3"), 2**70])
def test_a_value_may_equal_the_bound(key, value):
    check_round_trip(key, pd.Series([value, -value]), bound=value)


def test_one_ciphertext_for_each_value(key):
    encrypted = check_round_trip(key, pd.Series([1.5, None, 2.0]), packed=False)
    assert encrypted.he.info()["ciphertexts"] == 3
    assert key.decrypt(encrypted.sum()) == 3.5


@pytest.mark.parametrize(
    "value",
    [
        0,
        -7,
        2**31 + 1,
        -(2**64),
        2**500,
        True,
        19.99,
        -0.5,
        20.0,
        1 / 3,
        1e-7,
        1e300,
        Decimal("1.50"),
    ],
)
def test_one_number(key, value):
    result = key.decrypt(key.public.encrypt(value))
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize("value", [np.int8(-3), np.uint64(2**64 - 1), np.float32(0.1), np.True_])
def test_one_numpy_number(key, value):
    assert key.decrypt(key.encrypt(value)) == value.item()


def test_a_total_too_large_for_a_float(key):
    total = pd.Series([1.7e308, 1.7e308]).he.encrypt(key).sum()
    assert key.decrypt(total, exact=True) == 2 * int(1.7e308)
    with pytest.raises(he.CapacityError, match="exact=True"):
        key.decrypt(total)


def test_wide_rows_in_several_steps(key, monkeypatch):
    monkeypatch.setattr(he._numbers.integers, "_STEP", 7)
    values, weights = np.random.default_rng(0).normal(size=(2, 30))
    result = (pd.Series(values).he.encrypt(key) * weights).he.decrypt(key)
    assert result.tolist() == (values * weights).tolist()


@pytest.mark.parametrize(("bits", "most"), [(32, 9), (64, 18), (128, 38), (256, 76)])
def test_a_stored_decimal_type_has_a_precision_that_arrow_allows(bits, most):
    for digits in range(100):
        name = f"decimal{bits}({digits}, 0)[pyarrow]"
        if 1 <= digits <= most:
            assert number_type.parse(name).name == name
        else:
            with pytest.raises(ValueError, match="not a numeric type"):
                number_type.parse(name)
