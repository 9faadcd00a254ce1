"""pandas' own conformance suite for extension arrays, with results compared by decrypting."""

import functools
import inspect
import operator
import re

import numpy as np
import pandas as pd
import pandas._testing as tm
import pytest
from pandas.tests.extension import base
from pandas.tests.extension.conftest import *  # noqa: F403

import hecache as he
from hecache._pandas.array import EncryptedArray

KEY = he.keygen()
PANDAS_2 = pd.__version__.startswith("2.")
ROWS = 100 if PANDAS_2 else 10

# pandas 2's tests pass pytest an empty pattern.
pytestmark = pytest.mark.filterwarnings("ignore:matching against an empty string")


def encrypted(values):
    return pd.Series(values, dtype=float).he.encrypt(KEY, variance=True).array


def opened(value):
    """`value` with each encrypted number in it decrypted."""
    if isinstance(value, he.EncryptedNumber):
        return KEY.decrypt(value)
    if isinstance(value, EncryptedArray):
        return opened(pd.Series(value)).array
    if isinstance(value, pd.arrays.NumpyExtensionArray):
        return type(value)(opened(np.asarray(value)))
    if isinstance(value, pd.DataFrame):
        result = value.copy()
        for position in range(value.shape[1]):
            result.isetitem(position, opened(value.iloc[:, position]))
        return result
    if isinstance(value, pd.Series):
        if isinstance(value.array, EncryptedArray):
            return value.he.decrypt(KEY)
        if value.dtype == object:
            return pd.Series(opened(value.to_numpy()), value.index, object, value.name)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.frompyfunc(opened, 1, 1)(value)
    return list(map(opened, value)) if isinstance(value, list) else value


def dtypes(value):
    if isinstance(value, pd.DataFrame):
        return list(value.dtypes)
    return value.dtype if getattr(value, "ndim", 0) else None


def decrypting(check):
    @functools.wraps(check)
    def wrapper(left, right, *args, **options):
        if options.get("check_dtype", True):
            assert dtypes(left) == dtypes(right)
        check(opened(left), opened(right), *args, **options)

    return wrapper


@pytest.fixture(autouse=True)
def compare_by_decrypting(monkeypatch):
    """Only the suite's own assertions decrypt. pandas itself meets the refusals that users do."""
    for name in ("series", "frame", "extension_array", "numpy_array", "almost"):
        name = f"assert_{name}_equal"
        monkeypatch.setattr(tm, name, decrypting(getattr(tm, name)))
    monkeypatch.setattr(tm, "assert_equal", decrypting(tm.assert_equal))
    refusal = he.EncryptedNumber.__eq__

    def comparison(test):
        def method(left, right):
            caller = inspect.currentframe().f_back.f_globals["__name__"]
            if not caller.startswith("pandas.tests."):
                refusal(left, right)
            return test(opened(left), opened(right))

        return method

    monkeypatch.setattr(he.EncryptedNumber, "__eq__", comparison(operator.eq))
    monkeypatch.setattr(he.EncryptedNumber, "__ne__", comparison(operator.ne))


def array_fixture(values):
    return pytest.fixture(lambda: encrypted(values))


data = array_fixture(np.arange(1, ROWS + 1) * 1.25)
data_for_twos = array_fixture([2] * ROWS)
data_missing = array_fixture([None, 1.5])
data_for_sorting = array_fixture([2, 3, 1])
data_missing_for_sorting = array_fixture([2, None, 1])
data_for_grouping = array_fixture([2, 2, None, None, 1, 1, 2, 3])


@pytest.fixture
def dtype(data):
    return data.dtype


@pytest.fixture
def na_cmp():
    return lambda left, right: pd.isna(left) and pd.isna(right)


def choices(values):
    return pytest.fixture(params=values)(lambda request: request.param)


# These are in pandas' top conftest.py, which cannot be imported outside its own test run.
all_arithmetic_operators = choices(tm.arithmetic_dunder_methods)
comparison_op = choices([getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")])
NUMERIC = [
    "count",
    "sum",
    "max",
    "min",
    "mean",
    "prod",
    "std",
    "var",
    "median",
    "kurt",
    "skew",
    "sem",
]
all_numeric_reductions = choices(NUMERIC)
all_boolean_reductions = choices(["all", "any"])
all_reductions = choices([*NUMERIC, "all", "any"])
all_numeric_accumulations = choices(["cumsum", "cumprod", "cummin", "cummax"])
sort_by_key = choices([None, lambda values: values])

# Reason, then the tests that it applies to.
EXPECTED_FAILURES = {
    "needs the order of encrypted values": """
        argmax_argmin_no_skipna_notimplemented argmin_argmax argmin_argmax_all_na
        argmin_argmax_empty_array argreduce_series[*-True-*] argsort argsort_missing
        argsort_missing_array
        combine_le is_monotonic_decreasing is_monotonic_increasing is_monotonic_na nargsort rank
        rank_method rank_missing searchsorted sort_inplace sort_inplace_descending
        sort_inplace_na_position sort_values sort_values_frame sort_values_missing
    """,
    "needs equality of encrypted values": """
        compare_array[eq] compare_array[ne] compare_scalar[eq] compare_scalar[ne] contains
        duplicated equals equals_same_data_different_object factorize factorize_empty
        factorize_equivalence hash_pandas_object hash_pandas_object_works
        loc_setitem_with_expansion_retains_ea_dtype setitem_2d_values
        setitem_mask_boolean_array_with_na unique value_counts value_counts_default_dropna
        value_counts_with_normalize
    """,
    "groups, joins or indexes by encrypted values, which needs their equality": """
        groupby_extension_agg groupby_extension_apply groupby_extension_no_sort
        groupby_extension_transform index_from_array index_from_listlike_with_dtype
        merge_on_extension_array merge_on_extension_array_duplicates
        direct_arith_with_ndframe_returns_not_implemented[*Index]
    """,
    "draws the values": "plot_on_x_axis plot_on_y_axis",
    "would put plaintext in an encrypted column": "concat_mixed_dtypes",
    "writes text, which would lose the values": "EA_types json_roundtrip values_for_json",
}
if not PANDAS_2:
    # With skipna=False and a null, only pandas 2 answers without asking the array.
    EXPECTED_FAILURES["needs the order of encrypted values"] += "argreduce_series"


@pytest.fixture(autouse=True)
def expect_failures(request):
    test = request.node.name.removeprefix("test_")
    for reason, names in EXPECTED_FAILURES.items():
        patterns = (re.escape(name).replace(r"\*", ".*") for name in names.split())
        if any(re.fullmatch(rf"{pattern}(\[.*)?", test) for pattern in patterns):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


class TestEncryptedArray(base.ExtensionTests):
    def _supports_reduction(self, ser, op_name):
        return op_name in ("count", "sum", "mean", "var", "std", "sem")

    def _supports_accumulation(self, ser, op_name):
        return op_name == "cumsum"

    def check_accumulate(self, ser, op_name, skipna):
        tm.assert_series_equal(opened(ser.cumsum(skipna=skipna)), opened(ser).cumsum(skipna=skipna))

    def check_reduce(self, ser, op_name, skipna):
        options = {} if op_name == "count" else {"skipna": skipna}
        expected = getattr(opened(ser), op_name)(**options)
        assert opened(getattr(ser, op_name)(**options)) == pytest.approx(expected)

    @pytest.mark.parametrize("na_action", [None, "ignore"])
    def test_map(self, data_missing, na_action):
        # pandas 3 expects the dtype to be kept, and pandas 2 expects objects.
        result = data_missing.map(lambda value: value, na_action=na_action)
        tm.assert_extension_array_equal(result, data_missing)

    def _get_expected_exception(self, op_name, obj, other):
        # The suite's other operand is encrypted too, which rules out most products.
        return (
            None if op_name.strip("_").removeprefix("r") in ("add", "sub", "truediv") else TypeError
        )
