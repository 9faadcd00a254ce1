"""Files with no description: those of pandas and the first release, and other programs' copies."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._parquet import chunks, description, thrift

IDS = [2**60 + 1, 2**60 + 2, None]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.fixture(scope="module")
def table(key):
    return pd.DataFrame({"age": [31, 45, 28], "x": [5, 7, 11]}).he.encrypt(key, columns="x")


@pytest.mark.parametrize("piece", [pa.binary(), pa.large_binary()], ids=str)
def test_an_encrypted_column_that_lost_its_type_is_refused_by_name(table, path, piece):
    bare = pa.struct({"piece": piece, "row": pa.int32(), "check": pa.int32()})
    pq.write_table(pa.table({"age": table.age, "x": pa.array(table.x).storage.cast(bare)}), path)
    with pytest.raises(he.CorruptDataError, match=r"column 'x' is encrypted, but.*original file"):
        he.read_parquet(path)
    with pytest.raises(TypeError, match="'x' needs its plaintext"):
        he.read_parquet(path, columns=["age"], filters=[("x", "==", 1)])
    assert he.read_parquet(path, columns=["age"]).age.tolist() == [31, 45, 28]


def test_a_description_that_another_program_kept_is_not_believed(table, key, path):
    table.he.to_parquet(path)
    copy = pq.read_table(path).take([2, 0])
    pq.write_table(copy.add_column(0, "new", pa.array([1.5, 2.5])), path)
    assert description.KEY in pq.read_schema(path).metadata
    back = he.read_parquet(path).he.decrypt(key)
    assert back.to_dict("list") == {"new": [1.5, 2.5], "age": [28, 31], "x": [11, 5]}


def test_a_newer_description_is_refused(table, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(description, "_VERSION", 2)
        table.he.to_parquet(path)
    with pytest.raises(he.Error, match="upgrade hecache"):
        he.read_parquet(path)


def test_a_malformed_footer_with_a_true_checksum_does_not_end_the_process(table, path, monkeypatch):
    add = chunks.Footer.add

    def with_long_histograms(footer, rows, own, start):
        # ColumnMetaData.size_statistics, with counts for definition levels that no column has.
        sizes = {16: (thrift.STRUCT, {3: (thrift.LIST, (thrift.I64, [1] * 9))})}
        add(footer, rows, [chunks.Chunk(each.parts, each.metadata | sizes) for each in own], start)

    monkeypatch.setattr(chunks.Footer, "add", with_long_histograms)
    table.he.to_parquet(path)
    with pytest.raises(he.CorruptDataError, match="column 'age'"):
        he.read_parquet(path, columns=["x", "age"])
    table.assign(age="old").he.to_parquet(path.with_name("other.parquet"))
    with pytest.raises(he.CorruptDataError, match="column 'age'"):
        he.sql.query("SELECT age FROM t", {"t": path.parent})


@pytest.mark.parametrize(
    ("old", "new"), [(b"{", b"["), (b'"fields"', b'"other"'), (b'"kind"', b'"other"')]
)
def test_a_malformed_description_is_refused(table, path, monkeypatch, old, new):
    describe = description.describe
    monkeypatch.setattr(description, "describe", lambda *own: describe(*own).replace(old, new))
    monkeypatch.setattr(description, "categories", lambda schema: [])
    table.he.to_parquet(path)
    with pytest.raises(he.CorruptDataError, match=r"table\.parquet.*description.*malformed"):
        he.read_parquet(path)


def test_page_checksums_are_verified(table, path):
    wide = table.assign(age=[0x1122334455667788, 1, 2])
    wide.to_parquet(path, write_page_checksum=True, compression=None, write_statistics=False)
    assert he.read_parquet(path).age.equals(wide.age)
    path.write_bytes(path.read_bytes().replace(b"\x88\x77\x66\x55\x44", b"\x89\x77\x66\x55\x44"))
    with pytest.raises(he.CorruptDataError, match=r"column 'age'.*checksum"):
        he.read_parquet(path)


def test_far_dates_as_int96_are_refused(table, path):
    def write(year):
        days = pd.Series([dt.datetime(year, 12, 31), None, dt.datetime(1900, 1, 1)], dtype="M8[us]")
        table.assign(day=days).to_parquet(path, use_deprecated_int96_timestamps=True)

    write(2200)
    assert he.read_parquet(path).day[0] == dt.datetime(2200, 12, 31)
    write(9999)
    with pytest.raises(he.Error, match=r"column 'day'.*INT96"):
        he.read_parquet(path)


def test_large_ids_with_nulls_are_not_rounded(table, path):
    ids = pd.Index(IDS, dtype="Int64", name="id")
    for index in ids, pd.MultiIndex.from_arrays([list("abc"), ids]):
        table.assign(ids=pd.Series(IDS, dtype=object)).set_axis(index).to_parquet(path)
        back = he.read_parquet(path)
        assert back.ids.tolist() == back.index.get_level_values("id").tolist() == [*IDS[:2], pd.NA]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pd.Index([False, True]), [False, True]),
        (pd.MultiIndex.from_product([["x"], [False, True]]), [("x", False), ("x", True)]),
        (pd.CategoricalIndex(["b", "a"]), ["b", "a"]),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
        (pd.Index([dt.time(9), dt.time(17)]), ["09:00:00", "17:00:00"]),
        (pd.interval_range(0, 2), ["(0, 1]", "(1, 2]"]),
        (pd.CategoricalIndex(pd.interval_range(0, 2)), ["(0, 1]", "(1, 2]"]),
    ],
)
def test_labels_that_pyarrow_cannot_read_back(table, path, labels, expected):
    table.set_axis(labels, axis=1).to_parquet(path)
    assert he.read_parquet(path).columns.tolist() == expected


@pytest.mark.parametrize("ours", [True, False])
def test_views_of_text_can_be_filtered(table, key, path, ours):
    views = {
        "dept": pa.array(["ops", None, "lab"], pa.string_view()),
        "tags": pa.array([["a"], [], ["b", "c"]], pa.list_(pa.string_view())),
    }
    table = table.assign(**{name: pd.arrays.ArrowExtensionArray(v) for name, v in views.items()})
    (table.he if ours else table).to_parquet(path)
    back = he.read_parquet(path)
    for lab in back[back.dept == "lab"], he.read_parquet(path, filters=[("dept", "==", "lab")]):
        assert (key.decrypt(lab.x.sum()), lab.tags.tolist()) == (11, [["b", "c"]])


@pytest.mark.once
def test_an_index_of_periods_in_a_new_process(table, path):
    table.set_axis(pd.period_range("2024-01", periods=3, freq="M")).to_parquet(path)
    script = "import sys, hecache as he; print(he.read_parquet(sys.argv[1]).index[0])"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "2024-01\n"


def test_decimals_that_pandas_wrote_stay_objects(table, path):
    table.assign(rate=[Decimal("0.05")] * 3).to_parquet(path)
    assert he.read_parquet(path).rate.dtype == object
