"""Hiding and tokenizing: the arguments, and that values, dtypes and nulls come back."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import hecache as he
from tests.support.label_tables import payroll, protect

DAY, NOON = dt.date(2020, 2, 29), dt.datetime(1901, 2, 3, 12, 0, 0, 7)
TEXT = ["", "é\0 ", None, "x" * 300, ""]
OBJECTS = [
    TEXT,
    ["\ud800", np.nan],
    [b"", b"\0\xff", pd.NA],
    [True, None, False],
    [2**70, -1, None],
    [0.1, None, float("inf")],
    [Decimal("1.5"), Decimal("-2"), None],
    [DAY, None, dt.date(1, 1, 1)],
    [NOON, None, dt.datetime(9999, 12, 31)],
    [dt.time(23, 59, 59, 1), None],
    [dt.timedelta(-1, 1, 1), None],
    [None, None],
]
ARROW = [
    (TEXT, pa.string()),
    (TEXT, pa.large_string()),
    (TEXT, pa.dictionary(pa.int32(), pa.string())),
    ([b"ab", None], pa.binary()),
    ([b"ab", None], pa.binary(2)),
    ([True, None], pa.bool_()),
    ([-3, None], pa.int16()),
    ([0.1, 2, None], pa.float32()),
    ([Decimal("1.50"), Decimal("100.00"), None], pa.decimal128(9, 2)),
    ([DAY, None], pa.date32()),
    ([DAY, None], pa.date64()),
    ([NOON, None], pa.timestamp("us", "Asia/Tokyo")),
    ([dt.time(1, 2, 3), None], pa.time32("s")),
    ([dt.timedelta(3), None], pa.duration("ms")),
]
COLUMNS = [
    *(pd.Series(values, dtype=object) for values in OBJECTS),
    *(pd.Series(pd.arrays.ArrowExtensionArray(pa.array(*each))) for each in ARROW),
    *(pd.Series(TEXT, dtype=own) for own in (None, "string[python]", "string[pyarrow]")),
    *(pd.Series([0, 1, 1], dtype=own) for own in ("bool", "int8", "uint32", "float16")),
    *(pd.Series([0, None, 1], dtype=own) for own in ("boolean", "Int8", "UInt64", "Float32")),
    pd.Series([-(2**63), 2**63 - 1]),
    pd.Series([2**64 - 1, 0], dtype="uint64"),
    pd.Series([0.1, np.nan, 1e300, -np.inf, 5e-324, 3.0]),
    pd.Series([0.1, np.nan, 2.0**30], dtype="float32"),
    pd.Series(["1677-09-22 00:00:00.000000001", None], dtype="datetime64[ns]"),
    pd.Series(np.array(["0001-01-01", "NaT"], "datetime64[s]")),
    pd.Series(pd.to_datetime(["2020-10-25 00:30", None], utc=True).tz_convert("Europe/London")),
    pd.Series([-1, None, 10**15], dtype="timedelta64[ns]"),
    pd.Series(pd.Categorical(["low", None, "high"], ["low", "unused", "high"], ordered=True)),
    pd.Series(pd.Categorical([3, 1, 3])),
    pd.Series(pd.Categorical([None], ["unused"])),
    pd.Series(pd.to_datetime([DAY, None])).astype("category"),
]
WAYS = [{"hide": True}, {"tokenize": "domain"}]


@pytest.fixture(scope="module")
def other_key():
    return he.keygen()


@pytest.mark.parametrize("way", WAYS, ids=["hidden", "tokens"])
@pytest.mark.parametrize("series", COLUMNS, ids=lambda series: str(series.dtype))
def test_round_trip(series, way, key, other_key):
    encrypted = series.he.encrypt(key, **way)
    assert_series_equal(encrypted.isna(), series.isna())
    assert pd.api.types.pandas_dtype(encrypted.dtype.name).name == encrypted.dtype.name
    moved = pickle.loads(pickle.dumps(encrypted)).he.rekey(key, other_key)
    assert_series_equal(moved.he.decrypt(other_key), series, check_exact=True)
    assert_series_equal(encrypted[::-1].he.decrypt(key), series[::-1], check_exact=True)
    assert_series_equal(encrypted[:0].he.decrypt(key), series[:0])
    if series.dtype != object:
        assert_series_equal(series[:0].he.encrypt(key, **way).he.decrypt(key), series[:0])


@pytest.mark.parametrize("series", COLUMNS, ids=lambda series: str(series.dtype))
def test_each_value_has_its_rows_token(series, key):
    tokens = series.he.encrypt(key, tokenize="domain")
    # Iterating would widen a float32, which changes its digits.
    narrow = str(series.dtype) in ("float32", "float[pyarrow]")
    for row in series.dropna().index:
        value = np.float32(series[row]) if narrow else series[row]
        assert key.token(value, "domain") == tokens[row]


def test_equal_values_match_whatever_their_dtype(key):
    kinds = ["int8", "uint64", "float32", "Int64", "double[pyarrow]", "category", object]
    columns = [pd.Series([1, 20, 100], dtype=own) for own in kinds]
    columns.append(pd.Series([Decimal("1.00"), Decimal("2E+1"), Decimal(100)]))
    first, *others = (c.to_frame("id").he.encrypt(key, tokenize="id") for c in columns)
    for other in others:
        assert (first.id == other.id).all()
        assert first.merge(other[1:], how="outer").id.he.decrypt(key).sort_values().tolist() == [
            1,
            20,
            100,
        ]
    instant = pd.Timestamp("2020-02-29 09:00", tz="Asia/Tokyo")
    assert key.token(instant, "d") == key.token(instant.tz_convert("UTC").as_unit("ns"), "d")
    assert key.token(DAY, "d") == key.token(np.datetime64("2020-02-29"), "d")
    assert key.token(np.float32(2**30), "d") == key.token(2**30, "d")
    assert key.token(2.0**70, "d") == key.token(2**70, "d")
    assert key.token(0.1, "d") == key.token(Decimal("0.10"), "d")
    assert key.token(0.0, "d") == key.token(-0.0, "d")
    assert len({key.token(value, "d") for value in (1, "1", b"1", 1.5)}) == 4


@pytest.mark.parametrize("way", WAYS, ids=["hidden", "tokens"])
def test_mixed_types_decrypt_to_one_that_holds_them(way, key, other_key):
    small, large = (pd.Series(*each) for each in (([1, 2], None, "int8"), ([2**40, 0.5],)))
    small, large = small.he.encrypt(key, **way), large.he.encrypt(key, **way)
    assert pd.concat([small, large]).he.decrypt(key).tolist() == [1, 2, 2**40, 0.5]
    small[0] = pd.Series([2**40]).he.encrypt(key, **way)[0]
    assert small.he.decrypt(key).tolist() == [2**40, 2]
    wide = pd.Series([2**60 + 1]).he.encrypt(key, **way).reindex([0, 1])
    assert wide.he.decrypt(key)[0] == 2**60 + 1

    halves = [pd.Series(pd.Categorical([v], [v, v * 2])).he.encrypt(key, **way) for v in "ab"]
    plain = pd.concat(halves * 2).he.rekey(key, other_key).he.decrypt(other_key)
    assert plain.tolist() == list("abab")
    assert list(plain.cat.categories) == ["a", "aa", "b", "bb"]


def test_the_default_is_every_other_numeric_column(key):
    frame = payroll()
    table = frame.he.encrypt(key, hide="name", tokenize={"emp": "person"})
    kinds = [str(dtype).partition("[")[0] for dtype in table.dtypes[1:]]
    assert kinds == ["token", "hidden", "encrypted", "encrypted"]
    assert table.he.info().clear_columns["emp"] == ["dept"]
    assert (table.emp == key.token(frame.emp[0], "person"))[0]
    assert frame.he.encrypt(key, columns=[], hide="name").pay.dtype == frame.pay.dtype
    assert_frame_equal(key.decrypt(table), frame)


def test_a_public_key_or_an_encryptor_hides(key):
    names = payroll().name
    with he.Encryptor(key.public, he.caches.ZeroPool()) as encryptor:
        assert_series_equal(names.he.encrypt(encryptor, hide=True).he.decrypt(key), names)
    with pytest.raises(ValueError, match="closed"):
        names.he.encrypt(encryptor, hide=True)


BAD = {
    "t.he.encrypt(key, hide='nmae')": (KeyError, "no column 'nmae'"),
    "t.he.encrypt(key, hide='dept', tokenize='dept')": (ValueError, "more than one"),
    "t.he.encrypt(key, columns='emp', tokenize='emp')": (ValueError, "more than one"),
    "t.he.encrypt(key, hide=True)": (TypeError, "list of column names"),
    "t.he.encrypt(key, hide={'name': 'x'})": (TypeError, "only tokenize="),
    "t.he.encrypt(key, tokenize={'dept': 3})": (TypeError, "a domain is a name"),
    "t.he.encrypt(key, tokenize={'dept': ''})": (ValueError, "a domain is a name"),
    "t.he.encrypt(key, hide='pay', decimals={'pay': 2})": (KeyError, "not among"),
    "t.he.encrypt(key.public, tokenize='dept')": (TypeError, "only the secret key"),
    "t.set_index('name', drop=False).he.encrypt(key, hide='name')": (ValueError, "the index"),
    "t.name.he.encrypt(key, hide=True, tokenize=True)": (ValueError, "either"),
    "t.name.he.encrypt(key, hide=['name'])": (TypeError, "True or False"),
    "t.pay.he.encrypt(key, hide=True, decimals=2)": (ValueError, "leave them out"),
    "t.name.rename(None).he.encrypt(key, tokenize=True)": (ValueError, "no name"),
    "pd.Series([1, 'a'], name='x').he.encrypt(key, hide=True)": (TypeError, "'x' mixes int"),
    "pd.Series([[1]]).he.encrypt(key, hide=True)": (TypeError, "type list"),
    "pd.Series([1j]).he.encrypt(key, hide=True)": (TypeError, "complex128"),
    "pd.cut(t.pay, 2).he.encrypt(key, hide=True)": (TypeError, "interval"),
    "key.public.token('ops', 'dept')": (TypeError, "only the secret key"),
    "key.token(key.token('ops', 'dept'), 'dept')": (TypeError, "already encrypted"),
    "key.token(object(), 'dept')": (TypeError, "type object"),
    "e.name.he.decrypt(other)": (he.WrongKeyError, "column 'name'"),
    "e.dept.value_counts().he.decrypt(other)": (he.WrongKeyError, "the index"),
    "e.he.rekey(other, key)": (he.WrongKeyError, "column 'dept'"),
    "e.he.rekey(key, other.public)": (TypeError, "new secret key"),
    "e.he.rekey(key, None)": (TypeError, "needs the new key"),
    "t.pay.he.rekey(key, other)": (TypeError, "not encrypted"),
}


@pytest.mark.parametrize("call", BAD)
def test_bad_arguments(call, key, other_key):
    names = {"pd": pd, "t": payroll(), "key": key, "other": other_key}
    with pytest.raises(BAD[call][0], match=BAD[call][1]):
        eval(call, names | {"e": protect(names["t"], key)})


@pytest.mark.parametrize("rest", ["", "[s, Europe]", f"[s, {'a' * 300}]", "[s, dateutil/UTC]"])
def test_a_time_with_no_unit_or_a_false_zone_is_no_type(rest):
    with pytest.raises(TypeError, match="not understood"):
        pd.api.types.pandas_dtype(f"hidden[datetime64{rest}]")


def test_labels_are_restored_wherever_they_are(key):
    clear = payroll().dropna()
    table = protect(clear, key)
    found, expected = (t.groupby(["emp", "dept"]).pay.sum() for t in (table, clear))
    assert_series_equal(found.he.decrypt(key).sort_index(), expected)
    wide = found.unstack().he.decrypt(key).sort_index().sort_index(axis=1)
    assert_frame_equal(wide, expected.unstack(), check_dtype=False)
    assert_index_equal(key.decrypt(table.set_index("emp").index), pd.Index(clear.emp))
    assert key.decrypt(found.index[0]) in expected.index
    assert set(key.decrypt(found.index.to_flat_index())) == set(expected.index)
    for how in (list, "unique"):
        lists = table.groupby("year").dept.agg(how).he.decrypt(key)
        assert_series_equal(lists.map(list), clear.groupby("year").dept.agg(how).map(list))
    assert key.decrypt(table.name[0]) == clear.name[0]
    assert key.decrypt(table.emp.array).tolist() == clear.emp.tolist()
    assert list(pd.Series(pd.Categorical(table.dept)).he.decrypt(key)) == list(clear.dept)


def test_info_repr_and_passing_through(key):
    clear = payroll()
    table = protect(clear, key)
    info = table.set_index("emp").he.info()
    assert list(info.index) == ["dept", "name", "pay", "emp"]
    assert "equality" in info.visible["emp"]
    assert "frequency" in table.dept.he.info()["visible"]
    assert set(table.dept.he.info().index) >= set(pd.Series([1]).he.encrypt(key).he.info().index)
    assert "equality" not in info.visible["name"]
    assert table.dept[:2].he.info()["distinct"] == clear.dept[:2].nunique()
    assert info.nulls["name"] == clear.name.isna().sum()
    for text in (repr(table), table.to_html(), repr(table.set_index(["dept", "emp"]))):
        assert "token " in text
        assert "hidden" in text
        assert "person" not in text
    for same in (table.he.repack(key), table.he.compact()):
        assert_frame_equal(same.he.decrypt(key), clear)
    assert table.dept.he.compact().equals(table.dept)
    assert table.dept.he.repack(key).equals(table.dept)


def test_a_pickle_holds_only_its_rows_and_public_addresses(key):
    values = pd.Series(range(500), name="n")
    for way in WAYS:
        column = values.he.encrypt(key, **way)
        assert len(pickle.dumps(column[:1])) < 2000
        assert len(pickle.dumps(next(iter(column)))) < 1000
    stored = pickle.dumps(pd.Series(1, column).to_frame().assign(one=column[0]))
    assert b"hecache._pandas" not in stored
