"""Tables, the choice of columns, and bad input."""

import weakref
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "name": ["ada", "bo", None],
            "salary": [5200.5, np.nan, 6100.25],
            "age": [36, 41, 29],
            "bonus": [Decimal("1.10"), None, Decimal("2.25")],
            "hired": pd.to_datetime(["2020-01-01"] * 3),
            "grade": pd.Categorical(["a", "b", "a"]),
        },
        index=pd.Index([7, 7, 3], name="id"),
    )


def encrypted_names(frame):
    return list(frame.he.info().index)


def test_every_numeric_column_by_default(key, table):
    before = table.copy(deep=True)
    encrypted = table.he.encrypt(key.public)
    assert encrypted_names(encrypted) == ["salary", "age", "bonus"]
    pd.testing.assert_frame_equal(encrypted.he.decrypt(key), before, check_exact=True)
    pd.testing.assert_frame_equal(key.decrypt(encrypted), before, check_exact=True)
    encrypted.loc[3, "name"] = "changed"
    pd.testing.assert_frame_equal(table, before, check_exact=True)


@pytest.mark.parametrize("columns", ["age", ["age"], ("age",), pd.Index(["age"])])
def test_chosen_columns(key, table, columns):
    assert encrypted_names(table.he.encrypt(key, columns=columns)) == ["age"]


def test_repeated_and_nested_column_names(key):
    names = pd.MultiIndex.from_tuples([("a", "x"), ("a", "x"), ("b", "y")])
    table = pd.DataFrame([[1, 2.5, 3]], columns=names)
    encrypted = table.he.encrypt(key, columns=("a", "x"))
    assert encrypted_names(encrypted) == [("a", "x"), ("a", "x")]
    pd.testing.assert_frame_equal(encrypted.he.decrypt(key), table)


def test_settings_by_column(key, table):
    info = table.he.encrypt(
        key, decimals={"salary": 4}, bound={"age": 2**40}, variance={"bonus": True}
    ).he.info()
    assert info["scale"].tolist() == [10**4, 1, 100]
    assert info["width_bits"].tolist() == [32, 64, 32]
    assert info["variance"].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        (["2024-01-01", "x"], {}, TypeError, "column 'pay'.*to_numeric"),
        (np.array([1, "n/a"], dtype=object), {}, TypeError, "column 'pay', row 'b', holds a str"),
        (np.array([1, [2]], dtype=object), {}, TypeError, "row 'b', holds a list"),
        (np.array([0.5, 2**70 + 1], dtype=object), {}, TypeError, "row 'b'.*no float equals"),
        (np.array([0.5, np.int64(2**53 + 1)], dtype=object), {}, TypeError, "no float equals"),
        ([1, 3], {"bound": 2.6, "decimals": 2}, he.CapacityError, "row 'b', is past bound"),
        ([1, Fraction(1, 3)], {}, TypeError, "row 'b'.*Fraction"),
        ([1j, 2], {}, TypeError, "column 'pay' has dtype complex128"),
        (pd.to_datetime(["2020", "2021"]), {}, TypeError, "column 'pay' has dtype datetime"),
        (pd.Categorical([1, 2]), {}, TypeError, "column 'pay' has dtype category"),
        ([1, np.inf], {}, ValueError, "column 'pay', row 'b', is infinite"),
        ([-np.inf, 1 / 3], {"decimals": 2}, ValueError, "row 'a', is infinite"),
        (np.array([1, np.inf], dtype="float32"), {}, ValueError, "row 'b', is infinite"),
        ([Decimal(1), Decimal("Infinity")], {}, ValueError, "row 'b', is infinite"),
        ([Decimal(1), Decimal("1E999999999")], {}, he.CapacityError, "row 'b'.*exponent"),
        ([1, -101], {"bound": 100}, he.CapacityError, "column 'pay', row 'b', is past bound=100"),
        ([100.01, 1], {"bound": 100}, he.CapacityError, "row 'a', is past bound"),
        ([1 / 3, 1 / 2], {"bound": 0.4}, he.CapacityError, "row 'b', is past bound"),
        ([1e100, 1e-100], {}, he.CapacityError, "column 'pay'.*256 bits.*decimals=.*CKKS"),
        (np.array([1, 2**3000], dtype=object), {}, he.CapacityError, "column 'pay'.*2048 bits"),
        ([1, 2], {"bound": -1}, ValueError, "bound must be"),
        ([1, 2], {"bound": np.inf}, ValueError, "bound must be"),
        ([1, 2], {"bound": (0, 9)}, TypeError, "bound must be one number"),
        ([1, 2], {"decimals": -1}, ValueError, "decimals must be at least 0"),
        ([1, 2], {"decimals": 1.5}, TypeError, "decimals must be a whole number"),
    ],
)
def test_bad_input(key, values, options, error, message):
    series = pd.Series(values, index=["a", "b"], name="pay")
    before = series.copy(deep=True)
    with pytest.raises(error, match=message):
        series.he.encrypt(key.public, **options)
    with pytest.raises(error, match=message):
        series.to_frame().he.encrypt(key.public, columns=["pay"], **options)
    assert series.equals(before)


def test_a_stray_text_cell_does_not_leave_a_column_clear(key):
    table = pd.DataFrame({"age": [1, 2], "pay": [100, "n/a"]})
    with pytest.raises(TypeError, match="column 'pay', row 1, holds a str"):
        table.he.encrypt(key)


@pytest.mark.parametrize("dtype", ["category", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.int64()))])
def test_coded_numbers_are_not_left_clear(key, dtype):
    table = pd.DataFrame({"age": [1, 2], "pay": pd.Series([100, 200], dtype=dtype)})
    with pytest.raises(TypeError, match=r"column 'pay' has dtype.*astype"):
        table.he.encrypt(key)


def test_misnamed_columns(key, table):
    with pytest.raises(KeyError, match="no column 'salery'"):
        table.he.encrypt(key, columns=["salery"])
    with pytest.raises(KeyError, match="'salery' is not among"):
        table.he.encrypt(key, decimals={"salery": 2})
    with pytest.raises(ValueError, match="no clear numeric column"):
        table[["name"]].he.encrypt(key)


def test_encrypting_twice_and_decrypting_clear_values(key):
    with pytest.raises(TypeError, match="already encrypted"):
        pd.Series([1]).he.encrypt(key).he.encrypt(key)
    with pytest.raises(TypeError, match="not encrypted"):
        pd.Series([1]).he.decrypt(key)
    with pytest.raises(TypeError, match="expected an encrypted number"):
        key.decrypt(1)
    with pytest.raises(TypeError, match=r"data\.he\.encrypt"):
        key.encrypt(pd.Series([1]))


def test_the_wrong_key(key, table):
    other = he.keygen()
    encrypted = table.he.encrypt(key.public)
    ids = f"under key {key.id[:8]}, not {other.id[:8]}; load the key"
    with pytest.raises(he.WrongKeyError, match=f"column 'salary' was encrypted {ids}"):
        encrypted.he.decrypt(other)
    with pytest.raises(he.WrongKeyError, match=ids):
        other.decrypt(encrypted["age"].sum())
    with pytest.raises(he.WrongKeyError, match=ids):
        encrypted["age"][:0].he.decrypt(other)
    with pytest.raises(TypeError, match="public key cannot decrypt"):
        encrypted.he.decrypt(key.public)
    for call in (table.he.encrypt, encrypted.he.decrypt):
        with pytest.raises(TypeError, match=r"expected a key, not str.*load_key"):
            call("owner.key")


def test_a_column_too_large_for_memory_is_refused_at_once(key):
    series = pd.Series(np.broadcast_to(np.int64(1), 10**8), copy=False)
    with pytest.raises(he.CapacityError, match=r"100,000,000 values.* 6,5\d\d\.\d GB.*pack them"):
        series.he.encrypt(key.public, packed=False)


def test_bytes_for_each_value(key):
    series = pd.Series(np.arange(40960))
    assert 32 < series.he.encrypt(key.public).array.nbytes / len(series) < 33
    assert 16 < series.he.encrypt(key).array.nbytes / len(series) < 17


def test_seeded_ciphertexts_are_not_counted_at_full_size(key, monkeypatch):
    monkeypatch.setattr(he._base.memory, "available_memory", lambda: 2**28)
    series = pd.Series(np.arange(5000))
    assert series.he.encrypt(key, packed=False).array.nbytes < 2**20
    with pytest.raises(he.CapacityError):
        series.he.encrypt(key.public, packed=False)


def test_a_fraction_is_not_encrypted_with_its_denominator_showing(key):
    with pytest.raises(TypeError, match="decimals="):
        key.encrypt(Fraction(1, 123457))
    assert key.decrypt(key.encrypt(Fraction(1, 3), decimals=4)) == 0.3333


@pytest.mark.parametrize("scheme", [he.BGV(), he.CKKS()])
def test_repacking_tells_nothing_of_the_values(scheme):
    key = scheme.keygen()

    def widths(value):
        column = pd.Series([value, 1.0]).he.encrypt(key, bound=10**9, decimals=0)
        changed = [column, column * 1000, column + 2**80, column.groupby([0, 0]).sum()]
        return [each.he.repack(key).he.repack(key).he.info()["width_bits"] for each in changed]

    assert widths(5.0) == widths(1e9) == [32, 64, 96, 64]


def test_a_dropped_column_is_freed_at_once(key):
    encrypted = pd.Series([1]).he.encrypt(key)
    encrypted.he.decrypt(key)
    reference = weakref.ref(encrypted)
    del encrypted
    assert reference() is None


def test_variance_may_name_columns_and_a_flag_is_a_bool(key):
    frame = pd.DataFrame({"price": [1, 3], "count": [2, 4]})
    for names in "price", ["price"], {"price": np.True_}:
        table = frame.he.encrypt(key, variance=names)
        assert key.decrypt(table["price"].var()) == 2
        with pytest.raises(TypeError, match="variance=True"):
            table["count"].var()
    with pytest.raises(KeyError, match="'no' is not among"):
        frame.he.encrypt(key, variance="no")
    with pytest.raises(TypeError, match="packed must be True or False"):
        frame.he.encrypt(key, packed={"price": False})
    with pytest.raises(TypeError, match="variance must be True or False"):
        frame["price"].he.encrypt(key, variance="no")
