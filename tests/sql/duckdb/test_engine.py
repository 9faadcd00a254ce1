"""The engine on its own, with statements as the planner would build them."""

import datetime
import os
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._pandas.array import EncryptedArray
from hecache._parquet.reader import Reader
from hecache.sql._engines.duckdb import engine as duckdb_engine
from hecache.sql._engines.duckdb.engine import DuckDB
from hecache.sql._types import ClearType
from tests.support.duckdb_engine import ROWS, decrypted, opened, parsed, pointer, read, whole

TIME = pd.Series(pd.to_datetime(["2024-03-31 00:30:00.000001"]).as_unit("ns"))


@pytest.fixture
def loads(monkeypatch):
    """The row groups that are read."""
    found, column = [], Reader.column
    monkeypatch.setattr(Reader, "column", lambda *call: found.append(call[1]) or column(*call))
    return found


def test_every_kind_of_table_gives_its_rows(clear, table, folder, key, tmp_path):
    table.to_parquet(tmp_path / "pandas.parquet", row_group_size=300)
    clear.to_parquet(tmp_path / "clear.parquet")
    files = [tmp_path / "pandas.parquet", str(tmp_path / "clear.parquet")]
    for given in folder, sorted(folder.iterdir()), table, clear, *files:
        pd.testing.assert_frame_equal(whole(given, key), clear)


@pytest.mark.parametrize(
    "rows",
    [
        range(ROWS),
        range(250, 600),
        range(5, ROWS, 7),
        [3, 999],
        [999, 3, 3, 500],
        [2, 1, 3, 5, 4],
        [1, 1, 3],
        [None, 700, None, 0],
        [None, None],
        [],
        np.random.default_rng(0).integers(ROWS, size=3000),
    ],
)
def test_pointers_give_their_rows(clear, table, folder, key, rows):
    expected = [None if row is None else clear.pay[row] for row in rows]
    for given in folder, table:
        with opened(given) as (_, found):
            for _ in range(2):
                taken = decrypted(found.columns["pay"].take(pointer(rows), squares=False), key)
                assert [None if pd.isna(each) else each for each in taken] == expected


def test_only_the_row_groups_that_are_pointed_to_are_read(folder, loads):
    with opened(folder) as (_, found):
        found.columns["pay"].take(pointer([990, 130, 131]), squares=False)
    assert sorted(loads) == [1, 5]


def test_a_scan_reads_each_row_group_once_and_lets_go_of_it(folder, loads, monkeypatch):
    monkeypatch.setattr(duckdb_engine, "_BATCH_ROWS", 100)
    with opened(folder) as (engine, found):
        pay = found.columns["pay"]
        for scans in 1, 2, 3:
            for batch in engine.read(parsed("SELECT _he_row FROM t")):
                pay.take(batch, squares=False)
                assert len(pay._held) <= 2
            assert len(loads) == 9 * scans


def test_a_selective_scan_is_cut_into_batches_of_near_rows(folder, monkeypatch):
    monkeypatch.setattr(duckdb_engine, "_SPAN_ROWS", 256)
    # On more threads, DuckDB 2 ends a batch with each row group anyway.
    monkeypatch.setenv("HECACHE_THREADS", "1")
    with opened(folder) as (engine, _):
        batches = engine.read(parsed("SELECT id, t._he_row AS c1 FROM t WHERE id % 200 = 50"))
        assert [ids.tolist() for ids, _ in batches] == [[50, 250], [450], [650], [850]]


def test_random_access_reads_a_row_group_at_most_twice(folder, loads):
    random = np.random.default_rng(1)
    with opened(folder) as (_, found):
        for _ in range(60):
            found.columns["pay"].take(pointer(random.integers(ROWS, size=3)), squares=False)
    assert len(loads) <= 2 * 9


def test_squares_are_known_only_if_every_file_has_them(clear, key, tmp_path):
    for name, squares in ("a", True), ("b", True), ("c", False):
        clear.he.encrypt(key, columns=["pay"], variance=squares).he.to_parquet(tmp_path / name)
    with opened([tmp_path / "a", tmp_path / "c"]) as (_, found):
        assert not found.columns["pay"].has_squares
    with opened([tmp_path / "a", tmp_path / "b"]) as (_, found):
        pay = found.columns["pay"]
        assert pay.has_squares
        assert pay.take(pointer([1, 1500]), squares=False).squares is None
        taken = pd.Series(EncryptedArray(pay.take(pointer([1, 1500]), squares=True)))
        assert key.decrypt(taken.var()) == clear.pay[[1, 500]].var()


def test_filters_and_columns_reach_the_scan(folder):
    with opened(folder) as (engine, _):
        query = "EXPLAIN (FORMAT json) SELECT _he_row FROM t WHERE id = 5"
        [(_, explained)] = engine._connection.execute(query).fetchall()
    assert '"Filters"' in explained
    assert '"FILTER"' not in explained
    assert "c1" not in explained


def test_names_ignore_case_and_other_tables_stay_closed(table):
    with DuckDB({"Pay": table, "gone": "no/such/file", "A": table, "a": table}) as engine:
        first, second = engine.open(["PAY", "pay"])
        assert first is second
        with pytest.raises(ValueError, match=r"no table 'dept'.*'Pay', 'gone'"):
            engine.open(["dept"])
        with pytest.raises(ValueError, match="'A' and 'a' are one name"):
            engine.open(["a"])


@pytest.mark.parametrize(
    "name", ["*", "?", "[x]", "x\\x", "it's", "id=5", "é $1 ;--", os.fsdecode(b"\xff")]
)
def test_a_path_is_only_a_path(clear, table, key, tmp_path, name):
    for each, rows in ("x", table[:5]), (name, table):
        (tmp_path / each).mkdir()
        rows.he.to_parquet(tmp_path / each / f"{each}.parquet")
    pd.testing.assert_frame_equal(whole(tmp_path / name, key), clear)


def test_names_of_columns_stay_text(key, tmp_path):
    names = ["file_row_number", "file_index", "c0", "filename", 'a"b', "it's", "a.b", "pay"]
    clear = pd.DataFrame({name: [at + 10, at + 20] for at, name in enumerate(names)})
    table = clear.he.encrypt(key, columns=["pay"])
    table.he.to_parquet(path := tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(whole(table, key), clear)
    twice = pd.concat([clear, clear], ignore_index=True)
    pd.testing.assert_frame_equal(whole([path, path], key), twice)


@pytest.mark.parametrize("names", [["a", "A"], ["_he_row"], ["_HE_x"], [""]])
def test_unusable_names_are_refused(tmp_path, names):
    frame = pd.DataFrame({name: [1] for name in names})
    frame.to_parquet(tmp_path / "odd.parquet")
    with pytest.raises(ValueError, match=r"odd\.parquet' has .*rename"):
        whole(tmp_path / "odd.parquet")
    with pytest.raises(ValueError, match=r"table 't' has .*rename"):
        whole(frame)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, -2, -3, name="n"),
        pd.Index(list("wxyz"), name="n"),
        pd.MultiIndex.from_arrays([[1, 1, 2, 5], list("wxyz")], names=["n", "m"]),
        pd.Index([5, 3, 9, 1]),
    ],
)
def test_a_named_index_counts_as_columns(key, tmp_path, index):
    clear = pd.DataFrame({"pay": [1, 2, 3, 4]}, index)
    table = clear.he.encrypt(key)
    table[:1].he.to_parquet(tmp_path / "a.parquet")
    table[1:].to_parquet(tmp_path / "b.parquet")
    for given in table, tmp_path:
        expected = clear.reset_index(drop=index.names == [None])
        pd.testing.assert_frame_equal(whole(given, key), expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([None], ["a"]),
        ([np.nan], [datetime.date(2024, 1, 1)]),
        ([Decimal("1.5")], [Decimal("1000.125")]),
        ([2**24 + 1], np.array([0.5], "float32")),
        (np.array([-1], "int8"), np.array([2**64 - 1], "uint64")),
        ([7], [Decimal("0.25")]),
        (pd.Categorical(["a"]), pd.Categorical(["b"])),
        (pd.Categorical(["a"]), ["b"]),
        (pd.Categorical(["z"], ordered=True), pd.Categorical(["a"], ["z", "a"], ordered=True)),
        (TIME.dt.floor("s").dt.as_unit("s"), TIME + pd.Timedelta(1)),
        (TIME.dt.tz_localize("Europe/Paris"), TIME.dt.tz_localize("UTC")),
    ],
)
def test_harmless_differences_between_files(key, tmp_path, first, second):
    for name, columns in ("a", {"x": first, "pay": [1]}), ("b", {"pay": [2.5], "x": second}):
        table = pd.DataFrame(columns).he.encrypt(key, columns=["pay"])
        table.he.to_parquet(tmp_path / f"{name}.parquet")
    found = whole(tmp_path, key)
    expected = [pd.Series(each).tolist()[0] for each in (first, second)]
    assert found.x.dropna().tolist() == [each for each in expected if not pd.isna(each)]
    assert found.pay.tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda t, clear: t.drop(columns="dept"), ValueError, "'dept' is in"),
        (lambda t, clear: t.assign(extra=1), ValueError, "'extra' is in"),
        (lambda t, clear: t.assign(id="x"), TypeError, "'id' holds int64 in"),
        (lambda t, clear: clear, TypeError, "'pay' is encrypted in"),
        (lambda t, c: c.he.encrypt(he.keygen(), columns=["pay"]), he.WrongKeyError, "'pay' is"),
    ],
)
@pytest.mark.parametrize("by_pandas", [False, True])
def test_files_that_do_not_go_together(table, clear, folder, change, error, message, by_pandas):
    odd = change(table, clear)
    (odd if by_pandas or odd is clear else odd.he).to_parquet(folder / "d.parquet")
    with pytest.raises(error, match=message) as caught, opened(folder):
        pass
    assert "a.parquet" in str(caught.value)
    assert "d.parquet" in str(caught.value)


def test_what_is_no_table(table, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.csv").write_text("a,b\n1,2\n")
    os.mkfifo(tmp_path / "pipe")
    stripped = pa.table({"pay": pa.array(table.pay).storage})
    pq.write_table(stripped, tmp_path / "stripped", store_schema=False)
    table[["id", "dept"]].to_parquet(tmp_path / "hive", partition_cols=["dept"])
    pd.DataFrame().to_parquet(tmp_path / "bare")
    nanoseconds = pa.table({"at": pa.array([1], pa.timestamp("ns"))})
    pq.write_table(nanoseconds, tmp_path / "old", use_deprecated_int96_timestamps=True)
    for given, error, message in [
        (tmp_path / "hive", ValueError, "hive' is partitioned"),
        (tmp_path / "bare", ValueError, "bare' has no columns"),
        (tmp_path / "old", ValueError, "'at', holds nanoseconds"),
        (tmp_path / "empty", FileNotFoundError, r"no \.parquet file.*empty"),
        (tmp_path / "*.csv", FileNotFoundError, r"\*\.csv"),
        (tmp_path / "text.csv", he.CorruptDataError, r"text\.csv.*not Parquet"),
        (tmp_path / "pipe", ValueError, "pipe' is not a regular file"),
        (tmp_path / "stripped", he.CorruptDataError, "'pay' is encrypted, but another program"),
        (f"file://{tmp_path}/text.csv", ValueError, "not a local file"),
        ([], ValueError, "empty list"),
        (table.pay, TypeError, "not Series"),
    ]:
        with pytest.raises(error, match=message):
            whole(given)


def damage(path, leaf, distance):
    chunk = pq.read_metadata(path).row_group(1).column(leaf)
    data = bytearray(path.read_bytes())
    data[chunk.dictionary_page_offset + distance] ^= 1
    path.write_bytes(data)


def test_damage_is_found_in_the_columns_that_are_used(folder):
    damage(folder / "c.parquet", 1, 16)
    damage(folder / "c.parquet", 2, 1000)
    with pytest.raises(he.CorruptDataError, match=r"c\.parquet', column 'dept'"), opened(folder):
        pass
    with opened(folder, {"id", "pay"}) as (engine, table):
        rows = read(engine, "SELECT _he_row FROM t WHERE id > 400")
        with pytest.raises(he.CorruptDataError, match=r"c\.parquet', column 'pay'"):
            table.columns["pay"].take(rows, squares=False)


def test_a_damaged_key_id_is_not_taken_for_another_key(folder, key):
    path = folder / "c.parquet"
    data = bytearray(path.read_bytes())
    data[data.index(bytes.fromhex(key.id))] ^= 1
    path.write_bytes(data)
    with pytest.raises(he.CorruptDataError, match=r"c\.parquet"), opened(folder):
        pass


def test_damage_to_a_clear_file_of_another_program(clear, tmp_path):
    clear.to_parquet(path := tmp_path / "t.parquet")
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 200 + data[204:])
    with pytest.raises(he.CorruptDataError, match=r"t\.parquet', column 'id'"):
        whole(path)


@pytest.mark.parametrize("change", [os.replace, shutil.copyfile, lambda _, old: old.unlink()])
def test_a_file_that_changes_during_the_query(table, folder, tmp_path, change):
    table[:300][::-1].he.to_parquet(tmp_path / "new")
    with opened(folder) as (engine, found):
        rows = read(engine, "SELECT _he_row FROM t")
        change(tmp_path / "new", folder / "a.parquet")
        with pytest.raises(he.Error, match=r"a\.parquet' was changed while the query ran"):
            found.columns["pay"].take(rows, squares=False)
        with pytest.raises(he.Error, match=r"a\.parquet' was changed while the query ran"):
            read(engine, "SELECT id FROM t")


def test_duckdb_reaches_only_the_files_of_the_query(clear, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "3")
    clear.to_parquet(other := tmp_path / "other.parquet")
    with opened(folder) as (engine, _):
        run = engine._connection.execute
        settings = dict(run("SELECT name, value FROM duckdb_settings()").fetchall())
        with pytest.raises(Exception, match="disabled by configuration"):
            run("SELECT * FROM read_parquet(?)", [str(other)])
        with pytest.raises(Exception, match="clear does not exist"):
            run("SELECT * FROM clear")
    expected = {"threads": "3", "TimeZone": "UTC", "temp_directory": ""}
    expected |= {f"auto{verb}_known_extensions": "false" for verb in ("install", "load")}
    assert {name: settings[name] for name in expected} == expected


def test_queries_of_the_same_files_share_nothing(folder):
    with opened(folder) as (first, _), opened(folder, {"dept"}) as (second, _):
        first.hold("_he_held", {"n": pointer([1])[0]})
        second.hold("_he_held", {"n": pointer([2])[0]})
        for engine, value, width in (first, 1, 3), (second, 2, 2):
            assert read(engine, "SELECT n FROM _he_held")[0].tolist() == [value]
            assert len(read(engine, "SELECT * FROM t")) == width
    with opened(folder) as (third, _), pytest.raises(ValueError, match="does not exist"):
        read(third, "SELECT n FROM _he_held")


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("SELECT dept + 1 FROM t", TypeError, "No function matches"),
        ("SELECT CAST(dept AS INT) FROM t", ValueError, "Could not convert string '[abc]'"),
        ("SELECT id * 9223372036854775807 FROM t", he.CapacityError, "Overflow"),
        ("SELECT a.id FROM t a, t b, t c ORDER BY a.id + b.id * c.id", MemoryError, "memory"),
    ],
)
def test_errors_are_ours(folder, text, error, message):
    with opened(folder) as (engine, _):
        engine._connection.execute("SET memory_limit = '16MB'")
        with pytest.raises(error, match=message) as caught:
            read(engine, text)
    assert not any(word in str(caught.value) for word in ("LINE", "_he_", "c1", "SET "))


def test_an_error_late_in_a_stream_is_ours_too(monkeypatch):
    monkeypatch.setattr(duckdb_engine, "_BATCH_ROWS", 2048)
    frame = pd.DataFrame({"x": np.arange(2**20)})
    with opened(frame) as (engine, _), pytest.raises(he.CapacityError, match="Overflow"):
        read(engine, "SELECT x + 9223372036853775807 FROM t")


def test_values_as_they_are_read_held_and_returned(folder):
    big = "CAST('170141183460469231731687303715884105727' AS HUGEINT)"
    text = (
        f"SELECT SUM(id), -{big}, CAST(-1.5 AS DECIMAL(4, 2)), NULL, CAST(NULL AS BIGINT), "
        "CAST('a' AS BLOB), CAST('2024-01-02' AS DATE), MIN(dept) FROM t"
    )
    with opened(folder) as (engine, _):
        values = read(engine, text)
        assert values[0].dtype == "int64[pyarrow]"
        assert values[2].dtype == pd.ArrowDtype(pa.decimal64(4, 2))
        total, huge, money, null, absent, *rest = (engine.result(v, None) for v in values)
        assert (total.dtype, total[0]) == (np.int64, sum(range(ROWS)))
        assert (type(huge[0]), huge[0]) == (int, 1 - 2**127)
        assert repr(money[0]) == "Decimal('-1.50')"
        assert null.isna().all()
        assert absent.dtype == "Int64"
        assert [each[0] for each in rest] == [b"a", datetime.date(2024, 1, 2), "a"]

        engine.hold("_he_held", {f"v{at}": each for at, each in enumerate(values)})
        for before, after in zip(values, read(engine, "SELECT * FROM _he_held"), strict=True):
            pd.testing.assert_series_equal(after, before)
        assert engine.estimate(parsed("SELECT id FROM t WHERE dept = 'a'")) == 334


def test_values_that_the_client_chose(clear):
    with opened(clear) as (engine, _):
        for values, dtype in [
            (pd.Series([1, None], dtype=object), "Int64"),
            (pd.Series([True, False], dtype="boolean"), "bool"),
            (pd.Series([True, None], dtype="boolean"), "boolean"),
            (pd.Series(["a", "b"], dtype=object), pd.Series(["a"]).dtype),
            (pd.Series([1, "b"], dtype=object), object),
            (pd.Series([10**50, 1], dtype=object), object),
            (pd.Series([Decimal("1.5"), Decimal("2.25")]), object),
        ]:
            found = engine.result(values, None)
            assert found.dtype == dtype
            assert list(map(str, found.dropna())) == list(map(str, values.dropna()))
        # A value that the column's dtype does not hold is not cut to fit.
        assert engine.result(pointer([300])[0], ClearType("int", "int8")).tolist() == [300]
