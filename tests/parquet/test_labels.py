"""Hidden columns and tokens in Parquet files and in Arrow."""

import base64
import itertools

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._pandas import arrow_labels
from hecache._parquet import manifest, plan
from hecache._parquet.writer import write_batches
from tests.support.label_files import PROTECTION, staff

WRITERS = {
    "he": lambda table, path: table.he.to_parquet(path),
    "pd": lambda table, path: table.to_parquet(path, row_group_size=4),
}
READERS = {"he": he.read_parquet, "pd": pd.read_parquet}
QUERIES = {
    "fresh": lambda t: t,
    "shuffle": lambda t: t.take([4, 0, 5, 0, 2]),
    "all null": lambda t: t.reindex([8, 9])[["name", "dept", "site", "grade"]],
    "empty": lambda t: t[:0][["name", "dept", "id"]],
    "token index": lambda t: t.set_index("dept")[["name", "pay"]],
    "levels": lambda t: t.set_index(["age", "id"]),
    "only an index": lambda t: t.set_index("id")[["age"]],
    "dotted labels": lambda t: t[["name", "dept", "born"]].set_axis(["a", "a.b", ""], axis=1),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.fixture(scope="module")
def table(key):
    return staff().he.encrypt(key, **PROTECTION)


@pytest.fixture(scope="module")
def other_key():
    return he.keygen()


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(plan, "_GROUP_ROWS", 2)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("query", QUERIES)
def test_round_trip(key, table, path, small_groups, writer, query):
    saved = QUERIES[query](table)
    WRITERS[writer](saved, path)
    for read in READERS.values():
        loaded = read(path)
        assert list(map(str, loaded.dtypes)) == list(map(str, saved.dtypes))
        pd.testing.assert_frame_equal(loaded.he.decrypt(key), QUERIES[query](staff()))


def test_batches_with_their_own_key_records_types_and_notes(key, path):
    parts = [pd.DataFrame({"a": cells, "b": cells}, dtype=object) for cells in ([None], [7], [2.5])]
    batches = (each.he.encrypt(key, hide="a", tokenize="b") for each in parts)
    write_batches(path, batches, index=False)
    loaded = he.read_parquet(path)
    assert list(map(str, loaded.dtypes)) == ["hidden[float[object]]", "token[float[object]; b]"]
    assert loaded.he.decrypt(key).dropna().to_dict("list") == {"a": [7, 2.5], "b": [7, 2.5]}


def test_batches_must_agree(key, other_key, path):
    clear = pd.DataFrame({"a": ["x"]})
    first = clear.he.encrypt(key, tokenize="a")
    for second, error, message in [
        (clear.he.encrypt(other_key, tokenize="a"), he.WrongKeyError, "under one key"),
        (clear.he.encrypt(key, tokenize={"a": "b"}), TypeError, "never match"),
        (clear.he.encrypt(key, hide="a"), ValueError, "same ones encrypted"),
    ]:
        with pytest.raises(error, match=message):
            write_batches(path, [first, second], index=False)
    assert not path.exists()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_holds_no_plaintext_and_no_dropped_row(key, table, path, writer):
    texts = (
        staff()[["name", "dept"]].astype("category").he.encrypt(key, hide="name", tokenize="dept")
    )
    WRITERS[writer](table.assign(a=texts.name, b=texts.dept)[:2], path)
    stored = pq.read_metadata(path).metadata[b"ARROW:schema"]
    data = path.read_bytes() + base64.b64decode(stored)
    notes = pq.read_schema(path).field("b").type.empty().notes
    assert notes
    for secret in (b"Lovelace", b"Hopper", b"operations", b"laboratory", b"treasury"):
        assert secret not in data + b"".join(notes)
    kept, dropped = (pa.array(table.dept).storage[row].as_py() for row in (1, 4))
    assert kept in data and dropped not in data


def test_sizes(key, path):
    rows = 20_000
    clear = pd.DataFrame({"name": [f"{n:020}" for n in range(rows)], "dept": np.arange(rows) % 20})
    clear[["name"]].he.encrypt(key.public, hide="name").he.to_parquet(path)
    assert path.stat().st_size <= 56 * rows
    clear[["dept"]].he.encrypt(key, tokenize="dept").he.to_parquet(path)
    assert path.stat().st_size <= rows


@pytest.mark.parametrize("writer", WRITERS)
def test_duckdb_groups_and_joins_on_tokens(key, table, path, tmp_path, small_groups, writer):
    WRITERS[writer](table, path)
    rates = pd.DataFrame({"who": [1001.0, 1004.0], "rate": [2, 10]})
    other = tmp_path / "rates.parquet"
    WRITERS[writer](rates.he.encrypt(key, columns=[], tokenize={"who": "employee"}), other)
    with duckdb.connect() as db:
        query = "SELECT sum(age) FROM read_parquet(?) GROUP BY dept ORDER BY 1"
        assert db.execute(query, [str(path)]).fetchall() == [(28,), (39,), (45,), (143,)]
        query = "SELECT sum(age * rate) FROM read_parquet(?) JOIN read_parquet(?) ON id = who"
        assert db.execute(query, [str(path), str(other)]).fetchall() == [(702,)]
        db.execute(f"COPY (FROM read_parquet(?)) TO '{other}'", [str(path)])
    with pytest.raises(he.CorruptDataError, match="'name' is encrypted, but another program"):
        he.read_parquet(other)


@pytest.mark.parametrize("writer", WRITERS)
def test_filters_on_tokens(key, table, path, small_groups, writer):
    WRITERS[writer](table, path)
    ops, lab, none = (key.token(each, "dept") for each in ("operations", "laboratory", "none"))
    for filters, rows in [
        ([("dept", "==", ops)], [0, 3, 5]),
        ([("dept", "!=", ops)], [1, 4]),
        ([("dept", "in", [lab, none])], [1]),
        ([("dept", "in", [])], []),
        ([("dept", "not in", key.token(["operations", "treasury"], "dept"))], [1, 2]),
        (
            [[("dept", "=", ops), ("age", ">", 55)], [("id", "=", key.token(1002, "employee"))]],
            [1, 5],
        ),
    ]:
        found = he.read_parquet(path, columns=["name", "id"], filters=filters).he.decrypt(key)
        pd.testing.assert_frame_equal(
            found, staff().loc[rows, ["name", "id"]].reset_index(drop=True)
        )


def test_filters_that_could_never_match(key, other_key, table, path):
    table.he.to_parquet(path)
    ops = key.token("operations", "dept")
    for filters, message in [
        ([("dept", "==", "operations")], r"key\.token\(value, 'dept'\)"),
        ([("dept", "in", [ops, b"x"])], "never equal a clear value"),
        ([("dept", "<", ops)], "no order"),
        ([("id", "==", ops)], "never match"),
        ([("id", "==", key.token("1001", "employee"))], "tokens of text never match"),
        ([("age", "==", ops)], "holds no tokens"),
        ([("name", "==", "x")], "needs its plaintext"),
        (pc.field("dept") == "operations", "give filters as a list"),
    ]:
        with pytest.raises(TypeError, match=message):
            he.read_parquet(path, filters=filters)
    with pytest.raises(he.WrongKeyError):
        he.read_parquet(path, filters=[("dept", "==", other_key.token("operations", "dept"))])


def chunks(path):
    """The first and last offset of each column chunk."""
    with path.open("rb") as file:
        return list(itertools.pairwise(manifest.load(file.fileno()).bounds))


def test_damage_and_moved_rows_are_found_with_no_key(table, path):
    table[["name", "dept"]].he.to_parquet(path)
    data, spans = path.read_bytes(), chunks(path)
    one, other = (pa.array(table.name).storage[row]["sealed"].as_py() for row in (0, 4))
    first, second = data.index(one), data.index(other)
    changed = [
        data[:first] + other + data[first + len(one) : second] + one + data[second + len(other) :],
        data.replace(one, b""),
    ]
    for at in (*(end for span in spans for end in (span[0], span[1] - 1)), len(data) - 200):
        changed.append(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    for each in changed:
        path.write_bytes(each)
        with pytest.raises(he.CorruptDataError):
            he.read_parquet(path)


@pytest.mark.parametrize("name", ["name", "dept"])
def test_pandas_file_is_checked_by_the_key(key, other_key, table, path, name):
    table[[name]].to_parquet(path, compression=None, write_statistics=False)
    with pytest.raises(he.WrongKeyError):
        he.read_parquet(path).he.decrypt(other_key)
    cell = pa.array(table[name]).storage[0].as_py()
    cell = cell["sealed"] if name == "name" else cell
    path.write_bytes(path.read_bytes().replace(cell, cell[:-1] + bytes([cell[-1] ^ 1])))
    with pytest.raises(he.CorruptDataError):
        he.read_parquet(path).he.decrypt(key)


def test_arrow_keeps_keys_and_domains_apart(key, other_key, table):
    def arrow(key, domain):
        return pa.table({"a": pd.Series(["x"]).he.encrypt(key, tokenize=domain)})

    assert len(pa.concat_tables([arrow(key, "a"), arrow(key, "a")]).to_pandas()) == 2
    for other in arrow(key, "b"), arrow(other_key, "a"):
        with pytest.raises(pa.ArrowInvalid):
            pa.concat_tables([arrow(key, "a"), other])
    hidden = [pa.array(pd.Series(["x"]).he.encrypt(each, hide=True)) for each in (key, other_key)]
    with pytest.raises(he.WrongKeyError):
        pa.chunked_array(hidden).to_pandas()
    with pytest.raises(TypeError, match="needs the plaintext"):
        pa.array(table.dept, pa.string())


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (b'"version": 1', b'"version": 2', he.Error),
        (b'"int64"', b'"int65"', he.CorruptDataError),
        (b'"key_id": "', b'"key_id": "x', he.CorruptDataError),
        (b'"notes": ["', b'"notes": ["!', he.CorruptDataError),
        (b"{", b"", he.CorruptDataError),
    ],
)
def test_a_type_is_validated(table, path, old, new, error):
    array = pa.array(table.id)
    kind = arrow_labels.TokenType(array.type.__arrow_ext_serialize__().replace(old, new))
    pq.write_table(pa.table({"id": kind.wrap_array(array.storage)}), path)
    with pytest.raises(error) as caught:
        he.read_parquet(path)
    assert type(caught.value) is error


def test_only_these_columns_raise_the_version_that_the_first_release_refuses(table, path):
    for names, version in (["pay"], 1), (["pay", "dept"], 2), (["name"], 2):
        table[names].he.to_parquet(path)
        data = path.read_bytes()
        end = len(data) - 8 - int.from_bytes(data[-8:-4], "little") - 16
        assert data[end - 10 : end] == bytes([version, 0]) + manifest.MARK


def test_pandas_reads_a_folder_only_if_its_tokens_can_match(key, tmp_path):
    def write(name, values):
        pd.DataFrame({"id": values}).he.encrypt(key, tokenize="id").he.to_parquet(tmp_path / name)

    write("1.parquet", [17])
    write("2.parquet", [17.0, None])
    assert (pd.read_parquet(tmp_path).id == key.token(17, "id")).tolist() == [True, True, False]
    write("3.parquet", pd.Series(["17"], dtype=object))
    with pytest.raises(TypeError, match=r"hecache\.tokens"):
        pd.read_parquet(tmp_path)


def test_page_checksums_show_a_damaged_token_in_a_file_from_pandas(key, table, path):
    table.to_parquet(path, write_page_checksum=True, compression=None, write_statistics=False)
    ops = key.token("operations", "dept")
    (raw,) = ops.column().tokens.tolist()
    path.write_bytes(path.read_bytes().replace(raw, raw[::-1]))
    with pytest.raises(he.CorruptDataError, match="column 'dept'"):
        he.read_parquet(path, filters=[("dept", "==", ops)])


def test_pyarrow_streams_a_file(table, path):
    table.he.to_parquet(path)
    with pq.ParquetFile(path) as file:
        assert [len(batch) for batch in file.iter_batches(4, columns=["name", "dept"])] == [4, 2]


def test_what_cannot_be_saved(table, path):
    with pytest.raises(ValueError, match="whole key record"):
        table[["name"]].to_parquet(path, use_dictionary=False)
    with pytest.raises(ValueError, match=r"needs the name 'name\.sealed'"):
        table.assign(**{"name.sealed": 1}).he.to_parquet(path)
    with pytest.raises(TypeError, match="tokens cannot name the columns"):
        table.groupby(["age", "id"]).pay.sum().unstack().he.to_parquet(path)
