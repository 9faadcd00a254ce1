"""Round trips through Parquet, by our own writer and reader and by pandas'."""

import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._pandas import arrow
from hecache._parquet import chunks as parquet_chunks
from hecache._parquet import plan as parquet_plan
from hecache._parquet import thrift as parquet_thrift
from hecache._parquet.reader import open_reader
from hecache._parquet.writer import write_batches

ROUTES = {
    "he-he": (lambda table, path: table.he.to_parquet(path), he.read_parquet),
    "he-pd": (lambda table, path: table.he.to_parquet(path), pd.read_parquet),
    "pd-he": (lambda table, path: table.to_parquet(path, row_group_size=3), he.read_parquet),
    "pd-pd": (lambda table, path: table.to_parquet(path, row_group_size=3), pd.read_parquet),
    "pickle": (pd.DataFrame.to_pickle, pd.read_pickle),
}

# Each is applied to an encrypted table and to a clear one.
QUERIES = {
    "fresh": lambda t: t,
    "mask": lambda t: t[t.dept == "a"],
    "shuffle": lambda t: t.take([4, 0, 6, 0, 2]),
    "concat": lambda t: pd.concat([t, t.assign(x=t.n), t[::-1]]),
    "reindex": lambda t: t.reindex([9, 1, 8])[["x"]],
    "all null": lambda t: t.reindex([8, 9])[["x"]],
    "empty": lambda t: t[:0][["x", "n"]],
    "weights": lambda t: t.assign(x=t.x * t.age + t.age / 4, n=t.n * 2**20 - t.age),
    "terms": lambda t: t.assign(x=t.x + t.x.shift(1) - t.n),
    "filled": lambda t: t.assign(x=t.x.fillna(3)),
    "groups": lambda t: t.groupby("dept")[["x", "n"]].agg(["sum", "mean", "var", "std"]),
    "broadcast": lambda t: t.groupby("dept")[["x"]].transform("mean"),
    "sums and variances": lambda t: (
        pd.concat([t.groupby("dept").x.var(), t.x]).to_frame("x")[::-1].reset_index(drop=True)
    ),
    "named index": lambda t: t.set_index(["dept", "age"]),
    "dates": lambda t: t.set_index(pd.to_datetime(t.age, unit="D", utc=True).rename("day")),
    "range": lambda t: t[1::2].rename_axis("row"),
    "number labels": lambda t: t.set_axis([3, 2, 1, 0], axis=1),
    "dotted labels": lambda t: t.set_axis(["a", "a.b", "a.b.c", ""], axis=1),
    "categories": lambda t: t.astype({"dept": "category", "age": "Int8"}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.fixture(scope="module")
def clear():
    return pd.DataFrame(
        {
            "dept": list("abaabba"),
            "age": [31, 45, 28, 52, 39, 60, 22],
            "x": [1.25, -2.5, None, 8.0, 0.75, 100.0, 3.5],
            "n": [5, -7, 0, 2**31, 11, 13, 17],
        }
    )


@pytest.fixture(scope="module")
def table(clear, exact_key):
    return clear.he.encrypt(exact_key, columns=["x", "n"], variance=True)


@pytest.fixture(scope="module")
def long_clear():
    values = np.random.default_rng(0).integers(10**6, size=300_000)
    return pd.DataFrame({"part": (np.arange(len(values)) // 50_000).astype("int8"), "x": values})


@pytest.fixture(scope="module")
def long(long_clear, key):
    return long_clear.he.encrypt(key.public, columns="x")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("query", QUERIES)
def test_round_trip(clear, table, exact_key, path, route, query):
    write, read = ROUTES[route]
    saved = QUERIES[query](table)
    write(saved, path)
    loaded = read(path)
    assert list(loaded.dtypes) == list(saved.dtypes)
    pd.testing.assert_frame_equal(loaded.he.decrypt(exact_key), QUERIES[query](clear), rtol=1e-14)


@pytest.mark.parametrize("route", ROUTES)
def test_kinds_of_number(exact_key, encrypting_key, path, route):
    clear = pd.DataFrame(
        {
            "bool": [True, False, True, True],
            "masked": pd.array([255, None, 0, 1], "UInt8"),
            "wide": [2**200, -(2**64), 0, 1],
            "binary": [1 / 3, -1e-9, 2.0**40, None],
            "decimal": [Decimal("1.10"), None, Decimal("-0.05"), Decimal("7.00")],
            "arrow": pd.array([Decimal("1.5")] * 4, pd.ArrowDtype(pa.decimal128(5, 2))),
            "nothing": [np.nan] * 4,
        }
    )
    clear.attrs = {"unit": "EUR"}
    write, read = ROUTES[route]
    table = clear.he.encrypt(encrypting_key)
    write(table.assign(scaled=table.wide * [2**100, -3, 1, -(2**63)]), path)
    loaded = read(path).he.decrypt(exact_key)
    assert loaded.pop("scaled").tolist() == [2**300, 3 * 2**64, 0, -(2**63)]
    pd.testing.assert_frame_equal(loaded, clear, check_exact=True)
    assert loaded.attrs == clear.attrs


@pytest.mark.parametrize("route", [name for name in ROUTES if name != "pickle"])
@pytest.mark.parametrize(
    "options",
    [
        {"columns": ["x", "dept"]},
        {"columns": ["age"]},
        {"columns": []},
        {"filters": [("age", ">", 35)]},
        {"filters": [("age", ">", 99)], "columns": ["x"]},
        {"filters": [[("dept", "in", ["b"]), ("age", "<", 50)], [("id", "==", 16)]]},
        {"filters": (pc.field("age") < 30) | (pc.field("dept") == "b"), "columns": ["n"]},
    ],
    ids=str,
)
def test_columns_and_filters_match_pandas(clear, table, exact_key, path, route, options):
    index = pd.Index([10, 12, 11, 13, 14, 15, 16], name="id")
    clear.set_index(index).to_parquet(path)
    expected = pd.read_parquet(path, **options)
    write, read = ROUTES[route]
    write(table.set_index(index), path)
    loaded = read(path, **options).he.decrypt(exact_key)
    pd.testing.assert_frame_equal(loaded, expected, check_column_type=False)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"filters": [("x", ">", 1)]}, TypeError, "'x' needs its plaintext; filter on a clear"),
        ({"filters": pc.field("x").is_null()}, TypeError, "'x' needs its plaintext"),
        ({"filters": (pc.field("x") > 1) & (pc.field("n") > 1)}, TypeError, "needs its plaintext"),
        ({"filters": pc.field("x", "row") > 1}, TypeError, "'x' needs its plaintext"),
        ({"filters": [("pay", ">", 1)]}, KeyError, "no column 'pay'"),
        ({"filters": pc.field("pay") > 1}, TypeError, "pay"),
        ({"filters": [("age", ">", "old")]}, TypeError, "does not suit"),
        ({"filters": ("age", ">", 1)}, TypeError, "list of conditions"),
        ({"columns": ["pay"]}, KeyError, "no column 'pay'"),
        ({"columns": "age"}, TypeError, "list of names"),
    ],
)
def test_bad_columns_and_filters(table, path, options, error, message):
    table.he.to_parquet(path)
    with pytest.raises(error, match=message):
        he.read_parquet(path, **options)


def test_index_argument(table, path):
    for index, labels in [(True, [1, 4, 5]), (None, [0, 1, 2]), (False, [0, 1, 2])]:
        table.he.to_parquet(path, index=index)
        assert list(he.read_parquet(path, filters=[("dept", "==", "b")]).index) == labels
    assert he.read_parquet(path, columns=[]).shape == (7, 0)


def test_series_and_columns_of_encrypted_numbers(table, exact_key, path):
    table.n.he.to_parquet(path)
    assert exact_key.decrypt(he.read_parquet(path).n.sum()) == 2**31 + 39
    pd.Series([table.x.sum(), None, table.n[0]], dtype=object).he.to_parquet(path)
    assert he.read_parquet(path)[0].he.decrypt(exact_key).fillna(-1).tolist() == [111, -1, 5]

    totals = table[["age", "x"]].sum()
    with pytest.raises(TypeError, match=r"mixes encrypted and clear.*to_frame\(\)\.T"):
        totals.he.to_parquet(path)
    totals.to_frame().T.he.to_parquet(path)
    assert he.read_parquet(path).he.decrypt(exact_key).to_dict("list") == {"age": [277], "x": [111]}


def test_refused_writes_leave_nothing(clear, table, path, recwarn):
    with pytest.raises(TypeError, match="all plaintext"):
        clear.he.to_parquet(path)
    with pytest.raises(ValueError, match="rename"):
        table.rename(columns={"age": "x.row"}).he.to_parquet(path)
    with pytest.raises(TypeError, match="reset_index"):
        table.set_axis(pd.Index(list(table.n), dtype=object)).he.to_parquet(path)
    with pytest.raises(ValueError, match="use_dictionary"):
        table.to_parquet(path, use_dictionary=False)
    with pytest.raises(TypeError, match="plaintext"):
        pa.array(table.x, pa.float64())
    assert not path.exists()
    assert RuntimeWarning not in [each.category for each in recwarn]


def test_arrow_may_reorder_and_join_arrays(table, exact_key):
    both = pa.concat_tables([pa.Table.from_pandas(each) for each in (table, table[::-1])])
    taken = both.take([7, 0, 13, 1]).to_pandas()
    assert taken.n.he.decrypt(exact_key).tolist() == [17, 5, 5, -7]


@pytest.mark.once
def test_bare_process(table, exact_key, tmp_path):
    table.he.to_parquet(tmp_path / "ours")
    table.to_parquet(tmp_path / "theirs")
    table.to_pickle(tmp_path / "pickled")
    script = """
import pickle, sys
import pandas as pd
try:
    pd.read_parquet("ours")
except TypeError as error:
    assert "encrypted[" in str(error)
else:
    sys.exit("read without hecache")
tables = [pd.read_pickle("pickled"), pd.read_parquet("ours"), pd.read_parquet("theirs")]
pickle.dump([table.x.sum() for table in tables], sys.stdout.buffer)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert list(map(exact_key.decrypt, pickle.loads(done.stdout))) == [111] * 3


@pytest.mark.parametrize("salt", [0, 1, 3064, 4087])
@pytest.mark.parametrize("rows", [1, 2, 1024, 1025, 1026, 4088, 4089, 20_000])
def test_pyarrow_decodes_the_pages_that_we_encode(salt, rows):
    piece = b"ciphertext" + salt.to_bytes(4, "little")
    field = pa.field("x", arrow.EncryptedType("int64").storage_type, nullable=False)
    chunks, footer = (
        parquet_chunks.encrypted("x", piece, rows),
        parquet_chunks.Footer(pa.schema([field])),
    )
    footer.add(rows, chunks, 4)
    tail = footer.encode()
    parts = [b"PAR1", *(part for chunk in chunks for part in chunk.parts), tail]
    data = b"".join([*parts, len(tail).to_bytes(4, "little"), b"PAR1"])
    expected = [{"piece": piece, "row": i, "check": (i + salt) % 4088} for i in range(rows)]
    assert pq.read_table(pa.BufferReader(data))["x"].to_pylist() == expected


def test_clear_columns_are_stored_as_pyarrow_stores_them(table, path, tmp_path):
    clear = pd.DataFrame({f"c{i}": np.arange(7) * -(10**i) for i in range(16)}).assign(
        lists=[[1, None], [], None, [2], [3], [4], [5]],
        records=[{"a": i, "b": {"c": str(i)}} for i in range(7)],
        flags=pd.array([True, None] + [False] * 5),
        nothing=None,
        größe=pd.to_datetime(range(7), utc=True),
    )
    clear.to_parquet(tmp_path / "clear")
    pd.concat([clear.iloc[:, :17], table.x, clear.iloc[:, 17:]], axis=1).he.to_parquet(path)
    for read, expected in [
        (he.read_parquet, clear),
        (pd.read_parquet, pd.read_parquet(tmp_path / "clear")),
    ]:
        pd.testing.assert_frame_equal(read(path).drop(columns="x"), expected)

    def described(file):
        return [
            {name: value for name, value in chunk.items() if not name.endswith("offset")}
            for chunk in pq.read_metadata(file).row_group(0).to_dict()["columns"]
            if not chunk["path_in_schema"].startswith("x.")
        ]

    assert described(path) == described(tmp_path / "clear")
    footer = (tmp_path / "clear").read_bytes()[
        -8 - pq.read_metadata(tmp_path / "clear").serialized_size : -8
    ]
    assert parquet_thrift.encode(parquet_thrift.decode(footer)) == footer


ARROW_COLUMNS = {
    "list": pa.array([[1, None], None, []]),
    "struct": pa.array([{"a": 1}, None, {"a": 2}]),
    "map": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
    "bytes": pa.array([b"ab", None, b"cd"], pa.binary(2)),
    "uuid": pa.array([bytes(16), None, bytes(range(16))], pa.uuid()),
    "dictionary": pa.array(["a", None, "a"]).dictionary_encode(),
}


@pytest.mark.parametrize("values", ARROW_COLUMNS.values(), ids=ARROW_COLUMNS)
def test_arrow_dtypes_that_pandas_cannot_read_back(values, key, path):
    clear = pd.DataFrame({"odd": pd.arrays.ArrowExtensionArray(values), "x": [1, 2, 3]})
    clear.he.encrypt(key, columns="x").he.to_parquet(path)
    back = he.read_parquet(path)
    assert back.odd.dtype == clear.odd.dtype
    assert pa.array(back.odd.array).to_pylist() == values.to_pylist()
    assert he.read_parquet(path, columns=["x"]).he.decrypt(key).equals(clear[["x"]])
    assert he.read_parquet(path, columns=[]).shape == (3, 0)
    with open_reader(path) as reader:
        assert reader.read([]).odd.dtype == clear.odd.dtype


def test_small_table_makes_a_small_file(key, path):
    pd.Series(np.arange(5609) / 100).he.encrypt(key.public).he.to_parquet(path)
    assert path.stat().st_size < 200_000


LAYOUTS = {
    "fresh": (lambda t: t, 26),
    "filtered": (lambda t: t[::3], 27),
    "reversed": (lambda t: t[::-1], 30),
    "shuffled": (lambda t: t.sample(frac=1, random_state=0), 30),
    "joined": (lambda t: pd.concat([t[100_000:], t[:100_000]]), 30),
    "doubled": (lambda t: pd.concat([t, t]), 34),
    "moving sum": (lambda t: t.assign(x=t.x + t.x.shift(1, fill_value=0) + t.x.shift(2)), 35),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_do_not_swell(long, long_clear, key, path, layout):
    change, most_bytes = LAYOUTS[layout]
    table, expected = (change(each).reset_index(drop=True) for each in (long, long_clear))
    for write, extra in [(table.he.to_parquet, 0), (table.to_parquet, 5)]:
        write(path)
        assert path.stat().st_size < (most_bytes + extra) * len(long)
        assert (he.read_parquet(path).x.he.decrypt(key).fillna(0) == expected.x.fillna(0)).all()


def test_row_groups_of_pandas_do_not_swell(long, long_clear, key, path, monkeypatch):
    # With more than one thread, pyarrow converts columns away from the caller's.
    monkeypatch.setattr(pa, "cpu_count", lambda: 2)
    long.to_parquet(path, row_group_size=70_000)
    assert pq.read_metadata(path).num_row_groups == 5
    assert path.stat().st_size < 32 * len(long)
    loaded = pd.read_parquet(path, filters=[("part", "==", 4)])
    assert loaded.x.he.decrypt(key).tolist() == long_clear.x[long_clear.part == 4].tolist()
    with pytest.warns(UserWarning, match="times as large as it need be"):
        long[::10].sample(frac=1).to_parquet(path, row_group_size=3000)


def test_partitioned_folder(long, long_clear, key, path):
    long.to_parquet(path, partition_cols=["part"])
    assert sum(each.stat().st_size for each in path.glob("*/*")) < 50 * len(long)
    assert key.decrypt(pd.read_parquet(path).x.sum()) == long_clear.x.sum()
    with pytest.raises(IsADirectoryError, match="read each file"):
        he.read_parquet(path)
    with pytest.raises(UserWarning, match="about 10 times as large"):
        long.assign(part=np.arange(len(long)) % 10).to_parquet(path, partition_cols=["part"])


def test_equal_rows_give_distinct_pieces(long):
    twice = pd.concat([pickle.loads(pickle.dumps(long[:32768])) for _ in range(2)])
    assert len(set(pa.array(twice.x).storage.field("piece").dictionary.to_pylist())) == 4


def test_rows_too_scattered_for_a_row_group(long, path, monkeypatch):
    monkeypatch.setattr(parquet_plan, "_MAX_PAGE_BYTES", 2**21)
    long.he.to_parquet(path)
    assert pq.read_metadata(path).num_row_groups > 4
    with pytest.raises(he.CapacityError, match="sort_index"):
        long.sample(frac=1).he.to_parquet(path)


def test_batch_by_batch(long, long_clear, key, path, monkeypatch):
    monkeypatch.setattr(parquet_plan, "_GROUP_ROWS", 2**18)
    halves = [long[:0], long[:299_000], long[299_000:].assign(x=lambda t: t.x * 1.5)]
    write_batches(path, iter(halves), index=True)
    expected = pd.concat([long_clear.x[:299_000], long_clear.x[299_000:] * 1.5])
    assert he.read_parquet(path).x.he.decrypt(key).equals(expected)
    with open_reader(path, ["x"], [("part", "==", 5)]) as reader:
        batches = list(reader.batches())
        assert (len(reader), reader.read([]).shape) == (3, (0, 1))
    assert [len(batch) for batch in batches] == [12_144, 36_856, 1000]
    assert pd.concat(batches).x.he.decrypt(key).equals(expected[250_000:])

    for other in (long_clear, long[["x"]], long.assign(part="text")):
        with pytest.raises(ValueError, match="of the first"):
            write_batches(path, [long[:5], other[:5]], index=False)


def test_a_filter_by_position_is_refused(key, tmp_path):
    table = pd.DataFrame({"age": [50, 1], "pay": [1, 2]}).he.encrypt(key, columns="pay")
    table.he.to_parquet(tmp_path / "t")
    with pytest.raises(TypeError, match="must name its columns"):
        he.read_parquet(tmp_path / "t", filters=(pc.field("age") > 0) & (pc.field(0) > 3))


@pytest.mark.filterwarnings("ignore:The DataFrame has column names of mixed type")
def test_labels_that_are_one_name_as_text(key, tmp_path):
    table = pd.DataFrame({1: [1, 2], "1": [30, 40]}).he.encrypt(key)
    with pytest.raises(ValueError, match="two columns have the name '1'"):
        table.he.to_parquet(tmp_path / "ours")
    table.to_parquet(tmp_path / "theirs")
    with pytest.raises(ValueError, match="two columns have the name '1'"):
        he.read_parquet(tmp_path / "theirs")


def test_a_table_never_replaces_a_key(key, tmp_path):
    key.save(path := tmp_path / "owner")
    with pytest.raises(FileExistsError, match="key file"):
        pd.Series([1], name="x").he.encrypt(key).he.to_parquet(path)
    assert he.load_key(path).id == key.id
