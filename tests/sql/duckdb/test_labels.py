"""Hidden and tokenized columns in DataFrames, folders and files of several row groups."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.sql import _query
from hecache.sql._engines.duckdb.dialect import DuckDBDialect
from hecache.sql._parse.nodes import call

STAMPS = pd.Series(pd.to_datetime(["2024-03-31 00:30", None, "2023-01-01 12:00"]))
# A column, and a constant that equals its first value and is above its last.
KINDS = {
    "category": (pd.Series(["b", None, "a"], dtype=pd.CategoricalDtype(["b", "z", "a"])), "'b'"),
    "float32": (pd.Series([0.1, None, -2], dtype="float32"), "0.1"),
    "uint8": (pd.Series([200, None, 3], dtype="UInt8"), "2e2"),
    "long": (pd.Series([2**70, None, 1], dtype=object), str(2**70)),
    "bytes": (pd.Series([b"b", None, b"a\0"]), "?"),
    "nanoseconds": (STAMPS.astype("datetime64[ns]"), "'2024-03-31 00:30'"),
    "zoned": (STAMPS.dt.tz_localize("Europe/Paris"), "'2024-03-30 23:30Z'"),
    "objects": (STAMPS.dt.tz_localize("UTC").astype(object), "'2024-03-31 00:30'"),
    "time": (pd.Series([dt.time(9, 30), None, dt.time(8)]), "'09:30'"),
    "duration": (pd.Series(pd.to_timedelta(["2h", None, "1s"])), "'2:00:00'"),
}


@pytest.mark.parametrize("protection", ["hide", "tokenize"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_compares_with_a_constant_and_keeps_its_dtype(kind, protection, key):
    values, constant = KINDS[kind]
    tables = {"t": values.to_frame("v").he.encrypt(key, columns=[], **{protection: ["v"]})}
    sql = f"SELECT v, v = {constant} AS same, v < {constant} AS below, MIN(v) OVER () AS low FROM t"
    answer = he.sql.query(sql, tables, key, [b"b"] * sql.count("?"))
    pd.testing.assert_series_equal(answer.v, values, check_names=False)
    assert answer.same.tolist() == [True, pd.NA, False]
    assert answer.below.tolist() == [False, pd.NA, True]
    assert answer.low.tolist() == [values[2]] * 3


def test_an_order_or_a_zone_is_never_guessed(key):
    sizes = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    frame = pd.DataFrame({"size": sizes, "at": STAMPS.dropna().dt.tz_localize("Asia/Tokyo").array})
    tables = {"t": frame.he.encrypt(key, columns=[], tokenize=["size", "at"])}
    for sql in ("SELECT size FROM t ORDER BY 1", "SELECT size < 'low' FROM t"):
        with pytest.raises(TypeError, match="'size' has categories in an order of their own"):
            he.sql.query(sql, tables, key)
    with pytest.raises(ValueError, match="time zone"):
        he.sql.query("SELECT 1 FROM t WHERE t.at = '2024-03-31 00:30'", tables, key)


def test_a_folder_of_several_row_groups(key, tmp_path):
    ids = np.arange(40)
    frame = pd.DataFrame({"id": ids, "dept": ids % 3, "name": [f"n{each}" for each in ids]})
    frame.loc[frame.id % 7 == 0, "name"] = None
    options = {"columns": [], "hide": ["name"], "tokenize": ["dept"]}
    first, second = (own.he.encrypt(key, **options) for own in (frame[:25], frame[25:]))
    first.to_parquet(tmp_path / "1.parquet", row_group_size=6, index=False)
    second.set_index("dept").he.to_parquet(tmp_path / "2.parquet")
    for sql in (
        "SELECT id, dept, name FROM t WHERE id IN (3, 7, 20, 39) OR dept = 2 ORDER BY id DESC",
        "SELECT a.id, b.name FROM t a LEFT JOIN t b ON b.id = 50 - 3 * a.id ORDER BY 1",
        "SELECT dept, COUNT(name), MAX(name) FROM t GROUP BY dept ORDER BY dept",
        "SELECT name FROM t WHERE dept = 5",
    ):
        expected = he.sql.query(sql, {"t": frame})
        answer = he.sql.query(sql, {"t": tmp_path}, key)
        assert answer.to_csv() == expected.to_csv(), sql


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"columns": []}, TypeError, "tokenized in the domain 'v' in .* and clear in"),
        ({"hide": ["v"]}, TypeError, "and hidden in"),
        ({"tokenize": {"v": "other"}}, TypeError, "and tokenized in the domain 'other'"),
        ({"tokenize": ["v"]}, he.WrongKeyError, "under key .*1.parquet.* under key .*2.parquet"),
    ],
)
def test_files_whose_tokens_would_not_match_are_refused(options, error, message, key, tmp_path):
    frame = pd.DataFrame({"v": ["a", "b"], "n": [1, 2]})
    frame.he.encrypt(key, tokenize=["v"]).he.to_parquet(tmp_path / "1.parquet")
    other = key if error is TypeError else he.keygen()
    frame.he.encrypt(other, **options | {"columns": ["n"]}).he.to_parquet(tmp_path / "2.parquet")
    with pytest.raises(error, match=message):
        he.sql.query("SELECT COUNT(DISTINCT v) FROM t", {"t": tmp_path})


@pytest.mark.parametrize("protection", ["hide", "tokenize"])
@pytest.mark.parametrize("operation", ["UNION ALL", "INTERSECT"])
def test_text_and_numbers_never_share_a_column(protection, operation, key):
    frames = {"a": pd.DataFrame({"id": ["17"]}), "b": pd.DataFrame({"id": [17]})}
    tables = {name: own.he.encrypt(key, **{protection: "id"}) for name, own in frames.items()}
    with pytest.raises(TypeError, match="hold text and int"):
        he.sql.query(f"SELECT id FROM a {operation} SELECT id FROM b", tables, key)
    tables["b"] = frames["b"]
    with pytest.raises(TypeError, match="CAST one of them"):
        he.sql.query(f"SELECT id FROM a {operation} SELECT id FROM b", tables, key)
    sql = f"SELECT id FROM a {operation} SELECT CAST(id AS TEXT) FROM b"
    assert set(he.sql.query(sql, tables, key).id) == {"17"}


@pytest.mark.parametrize("protection", ["hide", "tokenize"])
def test_files_whose_types_differ(protection, key, tmp_path):
    def query(*months):
        for number, values in enumerate(months):
            table = pd.DataFrame({"v": values}).he.encrypt(key, columns=[], **{protection: ["v"]})
            table.he.to_parquet(tmp_path / f"{number}.parquet")
        return he.sql.query("SELECT v FROM t WHERE v IS NULL OR v = v", {"t": tmp_path}, key).v

    for blank, value in ([np.nan], "a"), ([None], 7), (pd.Series([None], dtype="string"), 7):
        answer = query(blank, [value])
        assert pd.isna(answer[0])
        assert answer[1] == value
    with pytest.raises(TypeError, match=r"UTC.* in .*1\.parquet.* in .*0\.parquet"):
        query(STAMPS, STAMPS.dt.tz_localize("UTC"))


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_damaged_token_loses_no_row(has_checksums, key, tmp_path):
    table = pd.DataFrame({"dept": ["a", "b", "a"]}).he.encrypt(key, columns=[], tokenize=["dept"])
    path, (token,) = tmp_path / "t.parquet", key.token("a", "dept").column().tokens.tolist()
    if has_checksums:
        table.he.to_parquet(path)
    else:
        table.to_parquet(path, compression=None)
    path.write_bytes(path.read_bytes().replace(token, bytes([token[0] ^ 1]) + token[1:], 1))
    for sql in (
        "SELECT COUNT(*) FROM t WHERE dept = 'a'",
        "SELECT COUNT(*) FROM t GROUP BY dept",
        "SELECT COUNT(*) FROM t JOIN whole USING (dept)",
    ):
        with pytest.raises(he.CorruptDataError, match=r"t\.parquet.*'dept'"):
            he.sql.query(sql, {"t": path, "whole": table}, key)


def test_only_the_rows_that_are_left_are_decrypted(key):
    frame = pd.DataFrame({"dept": np.arange(90) % 3, "name": np.arange(90).astype(str)})
    tables = {"t": frame.he.encrypt(key, hide=["name"], tokenize=["dept"])}
    sql = "SELECT COUNT(*) AS n FROM t WHERE name LIKE '%1' AND dept = 1"
    answer, fetched = _query.run(sql, tables, key)
    assert (answer.n[0], fetched.decrypted) == (3, 30)


def test_tokens_that_share_a_digest_never_share_a_group(key, monkeypatch):
    frame = pd.DataFrame({"dept": ["a", "b", None, "a"], "n": [1, 2, 4, 8]})
    tables = {"t": frame.he.encrypt(key, tokenize=["dept"])}
    sql = "SELECT dept, SUM(n) AS n FROM t GROUP BY 1 ORDER BY 2"
    assert he.sql.query(sql, tables, key).n.tolist() == [2, 4, 9]
    monkeypatch.setattr(DuckDBDialect, "digest", lambda _, node: call("OCTET_LENGTH", node))
    with pytest.raises(he.Error, match="in two ways"):
        he.sql.query(sql, tables, key)
