"""Samples of the plain types and of a Dask data set, which every later release must open."""

import shutil
from decimal import Decimal

import dask
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
import hecache.dask
from tests.support.frozen import FOLDER, READERS, described_table, unpickle

NAMES = """
    bool; int8; int16; int32; int64; uint8; uint16; uint32; uint64; float16; float32; float64;
    longdouble; boolean; Int8; Int16; Int32; Int64; UInt8; UInt16; UInt32; UInt64; Float32; Float64;
    bool[pyarrow]; int8[pyarrow]; int16[pyarrow]; int32[pyarrow]; int64[pyarrow]; uint8[pyarrow];
    uint16[pyarrow]; uint32[pyarrow]; uint64[pyarrow]; float16[pyarrow]; float32[pyarrow];
    float64[pyarrow]; decimal[pyarrow]; decimal128(12, 2)[pyarrow];
    bool[object]; int[object]; decimal[object]; float[object]
"""


@pytest.fixture(scope="module")
def key():
    return he.load_key(FOLDER / "paillier" / "secret.key")


def test_described_table():
    table = he.read_parquet(FOLDER.parent / "v2" / "described.parquet")
    clear = table.he.decrypt(he.load_key(FOLDER / "secret.key"))
    pd.testing.assert_frame_equal(clear, described_table(), check_exact=True)


def test_pickled_dtypes():
    names = [f"encrypted[{name.strip()}]" for name in NAMES.split(";")]
    dtypes = unpickle("types/dtypes")
    assert [dtype.name for dtype in dtypes] == names
    assert dtypes == [pd.api.types.pandas_dtype(name) for name in names]


@READERS
def test_columns_keep_their_types(key, read):
    table = read(FOLDER / "types" / "table.parquet")
    amounts = [Decimal("-19.99"), None]
    expected = pd.DataFrame(
        {
            "flag": [True, False],
            "short": pd.Series([0.1, -2.5], dtype="float32"),
            "nullable": pd.Series([None, 255], dtype="UInt8"),
            "arrow": pd.Series(amounts, dtype=pd.ArrowDtype(pa.decimal128(12, 2))),
            "objects": amounts,
            "nulls": pd.Series([None, None], dtype="Float64"),
        }
    )
    pd.testing.assert_frame_equal(table.he.decrypt(key), expected, check_exact=True)
    assert table.attrs == {"unit": "EUR"}


def test_dask_data_set(key):
    table = he.dask.read_parquet(FOLDER / "dask")
    assert table.npartitions == 3
    with dask.config.set(scheduler="synchronous"):
        rows = table.he.decrypt(key)
        variance = key.decrypt(table[table.dept == "a"].salary.var())
    index = pd.Index([10, 20, 30, 40], name="id")
    expected = pd.Series([5200, 6100, 4800.25, None], index, name="salary")
    pd.testing.assert_series_equal(rows["salary"], expected, check_exact=True)
    assert rows["dept"].tolist() == list("abab")
    assert variance == 79900.03125


def test_the_names_in_a_dask_data_set_show_a_lost_part(tmp_path):
    folder = shutil.copytree(FOLDER / "dask", tmp_path / "dask")
    (last := max(folder.iterdir())).unlink()
    with pytest.raises(he.CorruptDataError, match=f"lacks {last.name}"):
        he.dask.read_parquet(folder)
