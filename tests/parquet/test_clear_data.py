"""Whatever `.he.to_parquet` accepts comes back equal. The rest is refused before it is written."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from hecache._pandas import compat
from hecache._parquet import plan as parquet_plan
from hecache._parquet.reader import open_reader
from hecache._parquet.writer import write_batches

BIG = [2**60 + 1, 2**60 + 2, -(2**62) - 3]
DAYS = [dt.date(2024, 2, 29), dt.date(1, 1, 1), dt.date(9999, 12, 31)]
TIMES = pd.to_datetime(["2024-03-31 01:30:07", "1969-12-31 23:59:59", "2100-01-01 00:00:00"])
MONEY = [Decimal("1.50"), Decimal("-0.07"), Decimal("1234567890123.45")]
TEXTS = ["b", "", "größe"]


def objects(*values):
    return pd.Series(np.fromiter(values, object), dtype=object)


def arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array([*values, None], kind)))


def categories(values, ordered=True):
    """In an order of their own, and with one that no row has."""
    kind = pd.CategoricalDtype(pd.Index(values, dtype=values.dtype), ordered)
    return pd.Series(pd.Categorical.from_codes([2, 0, -1], dtype=kind))


# Each has distinct values, and most end in a missing one.
SCALARS = {
    **{name: pd.Series([3, 0, 127], dtype=name) for name in ("int8", "uint16", "int64", "uint64")},
    **{name: pd.Series([1.5, -np.inf, 0, None], dtype=name) for name in ("float32", "float64")},
    **{name: pd.Series([3, 0, 9, None], dtype=name) for name in ("Int8", "UInt64", "Float32")},
    "bool": pd.Series([False, True]),
    "boolean": pd.Series([False, True, None], dtype="boolean"),
    "Int64": pd.Series([*BIG, None], dtype="Int64"),
    "text": pd.Series([*TEXTS, np.nan]),
    **{n: pd.Series([*TEXTS, None], dtype=n) for n in ("string[python]", "string[pyarrow]")},
    **{f"time {u}": pd.Series([*TIMES, None]).dt.as_unit(u) for u in ("s", "ms", "us", "ns")},
    **{f"span {u}": pd.Series(TIMES - TIMES[0]).dt.as_unit(u) for u in ("s", "ns")},
    **{
        f"zone {zone}": pd.Series(TIMES.tz_localize("UTC").tz_convert(zone).as_unit("s"))
        for zone in ("UTC", "Europe/Berlin", dt.timezone(dt.timedelta(hours=-3.5)))
    },
    **{f"period {f}": pd.Series([*TIMES, None]).dt.to_period(f) for f in ("M", "Q-MAR", "W")},
    "interval": pd.Series(pd.interval_range(0, 3, closed="left")),
    "interval of floats": pd.Series(pd.IntervalIndex.from_tuples([(0, 2.5), (1, 3), (2, 4), None])),
    "interval of times": pd.Series(pd.interval_range(TIMES[0], periods=3)),
    "object ids": objects(*BIG, None),
    "object ints": objects(1, 2, 3),
    "object floats": objects(1.5, 2.0, -1.0, np.nan),
    "object bools": objects(False, True, None),
    "object text": objects(*TEXTS, None),
    "object text and nan": objects(*TEXTS, np.nan),
    "object text and NA": objects(*TEXTS, pd.NA),
    "object bytes": objects(b"a", b"\xff", b"", None),
    "object dates": objects(*DAYS, None),
    "object datetimes": objects(*TIMES.to_pydatetime(), dt.datetime(9999, 1, 1), None),
    "object timestamps": objects(*TIMES, pd.NaT),
    "object times": objects(*TIMES.time, None),
    "object spans": objects(*(TIMES - TIMES[0]).to_pytimedelta(), None),
    "object decimals": objects(*MONEY, None),
    "arrow ids": arrow(BIG),
    "arrow bools": arrow([False, True]),
    "arrow floats": arrow([1.5, 2, 3], pa.float32()),
    "arrow text": arrow(TEXTS),
    "arrow large text": arrow(TEXTS, pa.large_string()),
    "arrow decimals": arrow(MONEY, pa.decimal128(15, 2)),
    "arrow wide decimals": arrow(MONEY, pa.decimal256(50, 4)),
    "arrow dates": arrow(DAYS),
    "arrow date64": arrow(DAYS, pa.date64()),
    "arrow seconds": arrow(TIMES, pa.timestamp("s", "Asia/Tokyo")),
    "arrow times": arrow(TIMES.time, pa.time32("s")),
}
SCALARS |= {
    f"categories of {name}": categories(SCALARS[name][:3], ordered=len(name) % 3 != 0)
    for name in (
        *("int64", "float64", "Int64", "text", "string[python]", "time s", "zone Europe/Berlin"),
        *("span s", "period M", "interval", "interval of floats", "object text", "object dates"),
        *("object decimals", "object bytes", "arrow text", "arrow decimals"),
    )
}
SCALARS |= {
    "categories of bools": pd.Series(pd.Categorical([True, False, None], [True, False], True)),
    "categories of all sorts": categories(objects(1, "All", 2.5)),
    "bands": pd.cut(pd.Series([5, 70, 200]), [0, 18, 65, 100]),
    "many categories": pd.Series(pd.Categorical(["7", "1", None], map(str, range(5000, 0, -1)))),
}
COLUMNS = SCALARS | {
    "float16": pd.Series([1.5, np.nan], dtype="float16"),
    "NaN and NA": pd.Series(pd.arrays.FloatingArray(np.full(2, np.nan), np.array([True, False]))),
    "nothing": objects(None),
    "lists": objects([BIG[0], None], [], None),
    "tuples": objects((1, 2), (), None),
    "sets": objects({1, 2}, {3}, None),
    "arrays": objects(np.array([1.5, np.nan]), np.array([2.0]), None),
    "records": objects({"id": BIG[0], "tags": ["a"]}, {"id": None, "tags": []}, None),
    "arrow lists": arrow([[1.5, float("nan")], []]),
    "arrow records": arrow([{"at": TIMES[0]}], pa.struct({"at": pa.timestamp("s")})),
    "arrow dictionary": arrow([7, 5], pa.dictionary(pa.int8(), pa.int64())),
    "arrow text dictionary": arrow(TEXTS, pa.dictionary(pa.int32(), pa.string())),
    "arrow nulls": arrow([]),
}
# pandas 2.2 itself fails on the zones of a recent dateutil.
if not compat.IS_PANDAS_2:
    COLUMNS["dateutil"] = pd.Series(TIMES.tz_localize("dateutil/Asia/Tokyo"))
LABELS = SCALARS | {
    # pandas 2.2 cannot list the columns if one of these is missing.
    "arrow seconds": SCALARS["arrow seconds"].dropna(),
    "margins": objects(2023, 2024, "All"),
    "all sorts": objects(True, 2.5, DAYS[0], TIMES[0], MONEY[0], pd.Period("2024Q1"), b"a", None),
    "tuples": objects(("a", (1, "z")), ("b", (2, None)), ("c", (3, 4.5))),
}
NAMES = [None, "name", "x", 0, 7, ("a", 1), TIMES[0], False]
REFUSED = {
    "dates and datetimes": objects(DAYS[0], dt.datetime(2024, 1, 1, 12, 30)),
    "datetimes and dates": objects(dt.datetime(2024, 1, 1, 12, 30), DAYS[0]),
    "with and without zone": objects(TIMES[0], TIMES[1].tz_localize("Asia/Tokyo")),
    "times with a zone": objects(dt.time(1, tzinfo=dt.timezone.utc)),
    "nanoseconds": objects(pd.Timestamp("2024-01-01 00:00:00.000000001")),
    "text and bytes": objects("a", b"b"),
    "text and numbers": objects("a", 1),
    "dates and numbers": objects(DAYS[0], 5),
    "ids and floats": objects(BIG[0], 0.5),
    "past 64 bits": objects(2**70, 1),
    "unlike records": objects({"a": 1}, {"b": 2}),
    "lists of dates and datetimes": objects([DAYS[0]], [dt.datetime(2024, 1, 1, 12, 30)]),
    "lists and tuples": objects([1], (2,)),
    "anything": objects(object()),
    "complex": pd.Series([1j]),
    "categories alike as text": categories(objects(1, "1", 2)),
    "far seconds": pd.Series(np.array([0] * 20 + [2**60], "datetime64[s]")),
}


def as_index(values):
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.fixture(scope="module")
def secret(key):
    return pd.Series(np.arange(40)).he.encrypt(key).array


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, check_exact=True)
    # pandas compares some large integers as floats, and some objects loosely.
    for one, other in [(left.index, right.index), (left.columns, right.columns)]:
        assert list(map(str, one)) == list(map(str, other))
    for (_, one), (_, other) in zip(left.items(), right.items(), strict=True):
        assert list(map(repr, one.array)) == list(map(repr, other.array))


def assert_comes_back(clear, secret, path, **options):
    """The first column is replaced by an encrypted one."""
    table = clear.copy()
    table.isetitem(0, secret[: len(clear)])
    table.he.to_parquet(path, **options)
    back = he.read_parquet(path)
    assert back.dtypes.iloc[0] == secret.dtype
    back.isetitem(0, clear.iloc[:, 0].array)
    assert_same(back, clear.reset_index(drop=True) if options.get("index") is False else clear)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_dtype(name, secret, path):
    whole = pd.DataFrame({"x": 0, "values": COLUMNS[name]})
    for clear in whole, whole[:0], whole[-1:]:
        assert_comes_back(clear, secret, path)
    with open_reader(path) as reader:
        assert reader.read([])["values"].dtype == whole["values"].dtype or name == "many categories"


@pytest.mark.parametrize("name", SCALARS)
def test_every_index(name, secret, path):
    index = as_index(SCALARS[name])
    for each in index, index[:0], pd.MultiIndex.from_arrays([index, range(len(index))]):
        assert_comes_back(pd.DataFrame({"x": 0}, each), secret, path)


@pytest.mark.parametrize("name", LABELS)
def test_every_label(name, secret, path):
    labels = as_index(LABELS[name])
    for each in labels, pd.MultiIndex.from_product([["sum"], labels.dropna()]):
        clear = pd.DataFrame([range(len(each))]).set_axis(each, axis=1)
        assert_comes_back(clear, secret, path)
        assert he.read_parquet(path, columns=[each[1]]).iloc[0].tolist() == [1]
        assert pd.read_parquet(path).columns.is_unique


@pytest.mark.parametrize("seed", range(60))
def test_random_tables(seed, secret, path, monkeypatch):
    monkeypatch.setattr(parquet_plan, "row_groups", lambda _, n: [slice(0, 2), slice(2, n)])
    random = np.random.default_rng(seed)
    rows = int(random.integers(3, 40))

    def pick(choices):
        return choices[random.integers(len(choices))]

    def draw(choices, count):
        values = pick(list(choices.values()))
        return values.take(random.integers(len(values), size=count)).reset_index(drop=True)

    def axis(first, count):
        more = [as_index(draw(SCALARS, count)) for _ in range(pick([0, 0, 1, 2]))]
        index = pd.MultiIndex.from_arrays([first, *more]) if more or seed % 9 == 0 else first
        names = random.permutation(len(NAMES))[: index.nlevels]
        return index.set_names([NAMES[at] for at in names])

    labels = pick([as_index(pick(list(LABELS.values()))).dropna()] * 4 + [pd.RangeIndex(1, 9, 2)])
    index = pick(
        [as_index(draw(SCALARS, rows))] * 3
        + [pd.RangeIndex(rows, 0, -1), pd.date_range("2024", periods=rows, freq="MS", tz="UTC")]
    )
    columns = [pd.Series(range(rows)), *(draw(COLUMNS, rows) for _ in labels[1:])]
    clear = pd.DataFrame(dict(enumerate(columns)))
    clear.columns, clear.index = axis(labels, len(labels)), axis(index, rows)
    assert_comes_back(clear, secret, path, index=pick([None, None, True, False]))


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_column_and_leaves_the_old_file(name, secret, path):
    path.write_bytes(b"old")
    table = pd.DataFrame({"odd": REFUSED[name]}).assign(x=secret[: len(REFUSED[name])])
    with pytest.raises(TypeError, match=r"cannot hold column 'odd' unchanged.*astype"):
        table.he.to_parquet(path)
    with pytest.raises(TypeError, match="cannot hold the index unchanged"):
        table[["x"]].set_axis(as_index(table.odd)).he.to_parquet(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_labels_that_are_refused(secret, path):
    for label in frozenset([1]), uuid, 1j:
        with pytest.raises(TypeError, match="cannot hold the labels"):
            pd.DataFrame({"x": secret, label: 1}).he.to_parquet(path)
    assert not path.exists()


@pytest.mark.parametrize("name", ["bool", "bands", "period M", "categories of int64"])
def test_pivots(name, key, path):
    by = SCALARS[name].dropna()[:2].repeat(2).reset_index(drop=True)
    clear = pd.DataFrame({"id": pd.array(BIG[:2] * 2), "by": by, "x": [1, 2, 30, 40]})

    def pivot(table):
        return table.groupby(["id", "by"], observed=True).x.sum().unstack()

    pivot(clear.he.encrypt(key, columns="x")).he.to_parquet(path)
    assert_same(he.read_parquet(path).he.decrypt(key), pivot(clear))


def test_filters_keep_the_dtypes(secret, path):
    names = ["categories of int64", "arrow decimals", "object ids", "bands"]
    clear = pd.DataFrame({name: SCALARS[name][:3] for name in names})
    clear.index = pd.date_range("2024", periods=3, name="day")
    clear.assign(x=secret[:3]).he.to_parquet(path)
    for filters, rows in [
        ([("categories of int64", "==", 3)], [1]),
        ([("arrow decimals", ">", Decimal(0))], [0, 2]),
        ([("bands", "==", "(0, 18]")], [0]),
        ([("object ids", "==", 5)], []),
    ]:
        back = he.read_parquet(path, columns=names[::-1], filters=filters)
        pd.testing.assert_frame_equal(back, clear.iloc[rows, ::-1], check_freq=False)


def test_what_is_read_can_be_changed(secret, path):
    clear = pd.DataFrame({name: values[:2] for name, values in SCALARS.items()})
    clear.assign(x=secret[:2]).he.to_parquet(path)
    back = he.read_parquet(path)
    for name in clear:
        back.loc[0, name] = back.loc[1, name]
    assert_same(back[list(clear)], clear.take([1, 1]).reset_index(drop=True))


def test_batches_share_their_categories(secret, path):
    batches = [pd.DataFrame({"c": pd.Categorical([n]), "x": secret[:1]}) for n in (1, 2)]
    with pytest.raises(ValueError, match="categories of the first"):
        write_batches(path, batches, index=False)
