"""Damaged, malformed and newer data, and failed writes."""

import errno
import json
import os
import stat
import struct
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache import _core
from hecache._column import serial
from hecache._parquet import manifest as parquet_manifest
from hecache._parquet.writer import write_batches
from tests.support.specification import resealed


@pytest.fixture(scope="module")
def table(key):
    clear = pd.DataFrame({"dept": list("abcab"), "x": [1.5, None, 3.25, -4.0, 5.0]})
    return clear.he.encrypt(key)


@pytest.fixture
def path(table, tmp_path):
    path = tmp_path / "table.parquet"
    write_batches(path, [table[:3], table[3:]], index=False)
    return path


def flips(path, positions):
    """Leaves one bit flipped at each position in turn."""
    data = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for position in positions:
            os.pwrite(file.fileno(), bytes([data[position] ^ 1 << position % 8]), position)
            yield position
            os.pwrite(file.fileno(), data[position : position + 1], position)


def test_a_flipped_bit_in_any_byte(path, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "1")
    for _ in flips(path, range(path.stat().st_size)):
        with pytest.raises(he.CorruptDataError, match=r"table\.parquet.*good copy"):
            he.read_parquet(path)


def test_truncation(path):
    for size in reversed(range(0, path.stat().st_size, 7)):
        os.truncate(path, size)
        with pytest.raises(he.CorruptDataError, match="truncated"):
            he.read_parquet(path)


def test_lost_and_gained_bytes(path):
    data = path.read_bytes()
    for changed in (data[:50] + data[51:], data[:50] + b"\0" + data[50:], data + data):
        path.write_bytes(changed)
        with pytest.raises(he.CorruptDataError, match="lost or gained"):
            he.read_parquet(path)


def test_what_is_not_read_need_not_be_whole(path, key):
    last = pq.read_metadata(path).row_group(1).column(1).dictionary_page_offset
    for _ in flips(path, [last + 100]):
        with pytest.raises(he.CorruptDataError, match=r"column 'x'.*row group 1"):
            he.read_parquet(path)
        assert "".join(he.read_parquet(path, columns=["dept"]).dept) == "abcab"
        assert key.decrypt(he.read_parquet(path, filters=[("dept", "==", "c")]).x[0]) == 3.25


def test_damage_to_a_column_that_pandas_wrote_gives_no_other_row(table, key, path, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "1")
    table[["x"]].to_parquet(path, write_statistics=False)
    footer = path.stat().st_size - 8 - pq.read_metadata(path).serialized_size
    refused = 0
    for _ in flips(path, range(footer)):
        try:
            loaded = he.read_parquet(path)
        except he.CorruptDataError:
            refused += 1
        else:
            assert loaded.x.he.decrypt(key).equals(table.x.he.decrypt(key))
    assert refused > 0.8 * footer


def test_a_row_that_points_to_another_piece(key):
    array = pa.array(pd.Series(range(200_000)).he.encrypt(key))
    pieces, rows, checks = array.storage.flatten()
    indices = (pieces.indices.to_numpy() + 1) % len(pieces.dictionary)
    moved = pa.DictionaryArray.from_arrays(indices, pieces.dictionary)
    storage = pa.StructArray.from_arrays([moved, rows, checks], fields=list(array.storage.type))
    with pytest.raises(he.CorruptDataError, match="fails its check"):
        array.type.wrap_array(storage).to_pandas()
    with pytest.raises(he.CorruptDataError, match="no ciphertext"):
        array.take(pa.array([0, None])).to_pandas()


def test_newer_format(path, table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parquet_manifest, "VERSION", 9)
        table.he.to_parquet(path)
    data = serial.to_bytes(table.x.array._column)
    newer = resealed(data[:8] + b"\x09" + data[9:])
    for read in (lambda: he.read_parquet(path), lambda: serial.from_bytes(newer)):
        with pytest.raises(he.Error, match=r"version 9.*upgrade hecache") as caught:
            read()
        assert type(caught.value) is he.Error


def test_mix_of_keys(exact_key, other_exact_key, path):
    a, b = (pd.DataFrame({"x": [1, 2]}).he.encrypt(each) for each in (exact_key, other_exact_key))
    with pytest.raises(he.WrongKeyError, match=r"column 'x'.*one key"):
        write_batches(path, [a, b], index=False)
    with pytest.raises(he.WrongKeyError, match="column 'x'"):
        pd.Series([a.x[0], b.x[0]], name="x", dtype=object).he.to_parquet(path)
    pq.write_table(pa.concat_tables(map(pa.Table.from_pandas, (a, b))), path, row_group_size=2)
    for read in (he.read_parquet, pd.read_parquet):
        with pytest.raises(he.WrongKeyError, match=f"{exact_key.id:.8} and"):
            read(path)

    a.assign(y=b.x).he.to_parquet(path)
    assert he.read_parquet(path).y.he.decrypt(other_exact_key).tolist() == [1, 2]


def test_other_files(path, tmp_path):
    pq.write_table(pa.table({"a": [1, 2]}), path)
    assert he.read_parquet(path).a.tolist() == [1, 2]
    path.write_text("a,b\n1,2\n")
    with pytest.raises(he.CorruptDataError, match="not Parquet"):
        he.read_parquet(path)
    with pytest.raises(FileNotFoundError, match="missing"):
        he.read_parquet(tmp_path / "missing")
    with path.open("rb") as file, pytest.raises(he.CorruptDataError, match="not Parquet"):
        he.read_parquet(file)
    with pytest.raises(TypeError, match="local file"):
        he.read_parquet(path.read_bytes())


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    "step",
    [
        (serial, "piece_to_bytes"),
        (parquet_manifest.Writer, "finish"),
        (os, "fsync"),
        (os, "replace"),
    ],
)
def test_failed_write_leaves_the_old_file(table, path, monkeypatch, step, failure):
    def fail(*_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(*step, fail)
    with pytest.raises(type(failure)):
        table.he.to_parquet(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_overwriting_keeps_links_and_permissions(table, path, tmp_path):
    path.chmod(0o660)
    (tmp_path / "link").symlink_to(path)
    table[:2].he.to_parquet(tmp_path / "link")
    assert (len(he.read_parquet(path)), stat.S_IMODE(path.stat().st_mode)) == (2, 0o660)
    os.mkfifo(tmp_path / "pipe")
    for target in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(OSError, match="not a regular file"):
            table.he.to_parquet(target)


def linear(*terms, offset="0x0", denominator="0x1"):
    return {"terms": list(terms), "offset": offset, "denominator": denominator}


def term(slots=0, weights="0x1"):
    return {"slots": slots, "weights": weights}


BYTES = {"digits": 1, "width": 1}
# Changes to the description of a valid column of five rows, and its arrays.
MALFORMED = [
    ({"rows": 2**40}, b""),
    ({"rows": 2**40, "values": linear(term("0x0"))}, b""),
    ({"rows": 2**40, "values": linear(term(BYTES))}, bytes(5)),
    ({"rows": 2**31, "values": linear()}, b""),
    ({"rows": 2**31, "values": linear(), "nulls": True}, b"\0"),
    ({"rows": -1}, b""),
    ({"rows": 5.0}, b""),
    ({"type": "str"}, b""),
    ({"type": ["int64"]}, b""),
    ({"later": 1}, b""),
    ({"nulls": True}, b""),
    ({}, b"\0"),
    ({"values": None}, b""),
    ({"values": linear(term(1))}, b""),
    ({"values": linear(term(), term())}, b""),
    ({"values": linear(term(BYTES))}, bytes([0, 1, 2, 3, 5])),
    ({"values": linear(term(BYTES))}, bytes([0, 1, 2, 3, 254])),
    ({"values": linear(term(BYTES, BYTES))}, bytes(5)),
    ({"values": linear(term(0, {"digits": 0, "width": 1}))}, b""),
    ({"values": linear(term(0, {"digits": 1, "width": 3}))}, bytes(15)),
    ({"values": linear(term(0, {"digits": 1, "width": 8}))}, b"\x7f" * 40),
    ({"values": linear(term(0, {"digits": 129, "width": 1}))}, b"\x7f" * 645),
    ({"values": linear(term(0, "0x" + "f" * 1025))}, b""),
    ({"values": linear(term(), denominator="0x0")}, b""),
    ({"values": linear(term(), denominator=BYTES)}, bytes([1, 1, 1, 1, 255])),
    ({"spread": [BYTES] * 3}, b"\x01" * 15),
    ({"squares": linear(), "spread": [BYTES] * 3}, b"\x01" * 5 + bytes(10)),
    ({"squares": linear(), "spread": [BYTES] * 2}, b"\x01" * 10),
]


def column_bytes(table, changes, arrays):
    fields = {"rows": 5, "type": "int64", "values": linear(term())} | changes
    stores = table.x.array._column.stores() if fields["values"] != linear() else []
    return _core.write_column(json.dumps(fields).encode() + b"\n" + arrays, stores)


@pytest.mark.parametrize(("changes", "arrays"), MALFORMED, ids=range(len(MALFORMED)))
def test_malformed_layout(table, changes, arrays):
    assert len(serial.from_bytes(column_bytes(table, {}, b""))) == 5
    data = column_bytes(table, changes, arrays)
    tracemalloc.start()
    try:
        with pytest.raises(he.CorruptDataError, match="malformed"):
            serial.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", [b"", b"{}", b"5\n", b"[" * 10**5 + b"\n", b"\xff\n"], ids=len)
def test_layout_that_is_no_description(layout):
    with pytest.raises(he.CorruptDataError, match="malformed"):
        serial.from_bytes(_core.write_column(layout, []))


def test_terms_share_their_blocks():
    # Under CKKS these rows cannot be added, so both terms are stored.
    x = pd.Series([1, 2, 3]).he.encrypt(he.CKKS().keygen())
    data = serial.to_bytes((x + x.shift(1)).array._column)
    assert data[-36:-16] == struct.pack("<QIQ", 1, 0, 0)
    with pytest.raises(he.CorruptDataError, match="shared block"):
        serial.from_bytes(resealed(data[:-24] + struct.pack("<Q", 1) + data[-16:]))


def test_changed_bytes_with_a_right_checksum_raise_only_our_errors(table):
    data = serial.to_bytes((table.x * [1, 2, 3, 4, 5] + table.x.shift(1)).array._column)
    random, refused = np.random.default_rng(0), 0
    for position in range(11, len(data) - 16):
        changed = data[:position] + random.bytes(1) + data[position + 1 :]
        try:
            assert len(serial.from_bytes(resealed(changed))) == 5
        except he.Error:
            refused += 1
    assert refused > len(data) / 2
