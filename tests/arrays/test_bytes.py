"""he.dumps and he.loads, and file objects."""

import base64
import collections
import io
import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from hecache import _core
from hecache._parquet import chunks, description
from tests.support import values
from tests.support.mutations import resealed_parquet
from tests.support.specification import sealed
from tests.support.values import split, with_index, with_part


@pytest.fixture(scope="module")
def data(key):
    return he.dumps(values.sample(key))


def test_a_value_comes_back(key, data):
    for buffer in (data, bytearray(data), memoryview(data)):
        values.assert_sample(he.loads(buffer), key)
    public, evaluation = he.loads(he.dumps([key.public, key.evaluation_key()]))
    assert public == key.public and isinstance(evaluation, he.EvaluationKey)
    assert he.loads(he.dumps({"n": np.int64(3), "": [], "t": ()})) == {"n": 3, "": [], "t": ()}


@pytest.mark.parametrize("rows", [0, 1500])
def test_a_table_keeps_its_clear_parts(key, rows):
    count = np.arange(rows)
    table = pd.DataFrame(
        {
            "x": count / 4,
            "kind": pd.Categorical([f"k{each}" for each in count]),
            "band": pd.cut(count, [-1, 9, 9999]),
            "flag": count % 3 == 0,
            7: pd.array(np.where(count % 2, count, None), "Int64"),
            "month": pd.period_range("2020-01", periods=rows, freq="M"),
        },
        pd.date_range("2024-01-01", periods=rows, tz="Europe/Paris"),
    )
    encrypted = table.he.encrypt(key, columns=["x"])
    frame, series = he.loads(he.dumps([encrypted, encrypted.x.rename(None)]))
    pd.testing.assert_frame_equal(key.decrypt(frame), table)
    pd.testing.assert_series_equal(key.decrypt(series), table.x.rename(None))


def test_what_must_not_travel_is_refused(key):
    party = he.threshold.Group(["a", "b"]).join("a")
    table = pd.DataFrame({"x": [1], "y": [[1]]})
    for value in (key, he.Encryptor(key), party, np.ones(2), b"", {1: 2}, {2}, table[["x"]]):
        with pytest.raises(TypeError):
            he.dumps({"inside": [value]})
    with pytest.raises(TypeError, match="not timedelta64"):
        he.dumps(np.timedelta64(5, "ns"))
    with pytest.raises(TypeError, match="would refuse this table"):
        he.dumps(table.he.encrypt(key, columns=["x"]))
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="32 deep"):
        he.dumps(endless)
    with pytest.raises(he.CapacityError, match="4 MiB"):
        he.dumps("x" * 2**22)


def test_a_secret_key_is_not_loaded(key):
    secret = bytes(_core.write_key(key._key, None))
    with pytest.raises(he.CorruptDataError, match=r"not from he\.dumps"):
        he.loads(secret)
    with pytest.raises(he.CorruptDataError, match="not public"):
        he.loads(with_part(he.dumps(key.public), 0, secret))


def test_any_damage_is_found(data):
    places = random.Random(0).sample(range(len(data)), 150)
    for at in [*range(60), *places, len(data) - 1]:
        with pytest.raises(he.CorruptDataError):
            he.loads(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
    for end in (0, 5, 40, len(split(data)[0]), len(data) - 1):
        with pytest.raises(he.CorruptDataError, match="truncated"):
            he.loads(data[:end])
    with pytest.raises(he.CorruptDataError, match="belongs to nothing"):
        he.loads(data + data)
    index = split(data)[-1]
    with pytest.raises(he.Error, match="upgrade hecache"):
        he.loads(with_part(data, -1, sealed(index[:8] + b"\x09" + index[9:], index[36:-16])))


@pytest.mark.parametrize("shape", [[5], [-2, -3], [6.0], [True, 6], [6] + [1] * 32, 6, None])
def test_a_false_shape_is_refused(key, shape):
    data = he.dumps(key.encrypt(values.ARRAY))
    with pytest.raises(he.CorruptDataError, match="malformed"):
        he.loads(with_index(data, lambda node: {"tensor": [shape, node["tensor"][1]]}))


def test_the_limits_of_the_index(key):
    data = he.dumps(key.encrypt(np.zeros(0)))
    with pytest.raises(he.CorruptDataError, match="too long"):
        he.loads(with_index(data, lambda node: {"tensor": [[0, 2**40], node["tensor"][1]]}))
    for depth in (40, 100_000):
        with pytest.raises(he.CorruptDataError, match="malformed"):
            he.loads(sealed(split(data)[-1], b'{"list":[' * depth + b"]}" * depth))
    with pytest.raises(he.CapacityError, match="max_memory"):
        he.loads(data, max_memory=100)


def test_rings_are_paid_for():
    keys = [he.BGV(prime_bits=(50, bits)).keygen() for bits in range(46, 56)]
    data = he.dumps([each.encrypt(1) for each in keys] * 40)
    assert len(data) < 2**18
    with pytest.raises(he.CapacityError, match="max_memory"):
        he.loads(data)


def test_a_table_that_expands_is_refused_before_it_is_read(key):
    table = pd.DataFrame({"x": [1] * 2000, "text": pd.Categorical(["y" * 50_000]).repeat(2000)})
    data = he.dumps(table.he.encrypt(key, columns=["x"]))
    with pytest.raises(he.CapacityError, match="max_memory"):
        he.loads(data)
    assert len(he.loads(data, max_memory=2**28)) == 2000


def labels_of(array, compression=None):
    table, sink = pa.table({"": array}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    encoded = base64.b64encode(sink.getvalue()).decode()
    return {"values": encoded, "dtype": {"kind": "object", "missing": "None"}, "frequency": None}


@pytest.mark.parametrize(
    "labels",
    [
        lambda: {"range": [0, 2**40, 1]},
        lambda: labels_of(pa.Array.from_buffers(pa.null(), 2**31 - 1, [None])),
        lambda: labels_of(pa.array(["z" * 2**23]), "zstd"),
        lambda: labels_of(pa.array([[1]])),
        lambda: labels_of(pa.array([0])) | {"dtype": {"name": "datetime64[s, dateutil/UTC]"}},
        lambda: labels_of(pa.array([0], pa.timestamp("s", "../zone"))),
    ],
)
def test_labels_that_expand_are_refused(key, monkeypatch, labels):
    table, describe = pd.DataFrame({"x": [1]}).he.encrypt(key), description.describe

    def with_labels(*arguments):
        described = json.loads(describe(*arguments))
        described["columns"]["labels"] = labels()
        return json.dumps(described).encode()

    data, file = he.dumps(table), io.BytesIO()
    monkeypatch.setattr(description, "describe", with_labels)
    table.he.to_parquet(file)
    with pytest.raises(he.Error, match=r"max_memory|has the type|time zone"):
        he.loads(with_part(data, 0, sealed(split(data)[0], file.getvalue())))


def test_a_column_of_another_kind_is_refused(key):
    file = io.BytesIO()
    pd.DataFrame({"x": [1]}).he.encrypt(key).he.to_parquet(file)
    changed = bytearray(original := file.getvalue())
    changed[original.index(b"\x89HECACHE", 12) + 10] = 1
    with pytest.raises(he.CorruptDataError, match="malformed column"):
        he.read_parquet(io.BytesIO(resealed_parquet(original, changed)))


def test_an_encoding_that_repeats_text_is_refused(key, monkeypatch):
    table = pd.DataFrame({"x": [1], "text": ["a"]}).he.encrypt(key, columns=["x"])
    data, file, encoded = he.dumps(table), io.BytesIO(), chunks.encoded
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    monkeypatch.setattr(chunks, "encoded", lambda clear: encoded(clear, **options))
    table.he.to_parquet(file)
    with pytest.raises(he.CorruptDataError, match="encoding"):
        he.loads(with_part(data, 0, sealed(split(data)[0], file.getvalue())))


@pytest.mark.parametrize("seed", range(2))
def test_mutations_with_true_checksums(key, seed):
    """Each gives a value or one of hecache's errors, and so does decrypting a tensor."""
    chance, outcomes = random.Random(seed), collections.Counter()
    tensor, (number, (table, series), *plain) = values.sample(key).values()
    samples = [tensor, tensor.sum(0), [number, plain], table, series, key.public]
    for data in map(he.dumps, samples):
        parts = split(data)
        for _ in range(120):
            place = chance.choice([-1, 0, 0, 0])
            original = parts[place][36:-16]
            body, is_table = bytearray(original), parts[place][10] == 31
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(min(len(body), chance.choice([200, 2500, len(body)])))
                word = chance.choice([b"\0", b"\xff", b"9", b"-", b"\xff\xff\xff\x7f", None, None])
                word = (word or chance.randbytes(1))[: len(body) - at]
                body[
                    at : at + (len(word) if is_table else chance.choice([len(word)] * 5 + [0]))
                ] = word
            body = resealed_parquet(original, body) if is_table else body
            try:
                value = he.loads(with_part(data, place, sealed(parts[place], body)))
                outcomes["loaded"] += 1
                if isinstance(value, he.EncryptedTensor):
                    assert key.decrypt(value).shape == value.shape
            except he.Error as error:
                outcomes["checksum" if "checksum" in str(error) else "refused"] += 1
    assert outcomes["loaded"] > 30 and outcomes["refused"] > 10 * outcomes["checksum"] + 200


class Trickle(io.RawIOBase):
    """Like a pipe with no buffer: it cannot seek, and moves a little at a time."""

    def __init__(self):
        self.data = bytearray()

    def write(self, data):
        self.data += data[:5000]
        return min(len(data), 5000)

    def read(self, size):
        piece = bytes(self.data[: min(size, 7777)])
        del self.data[: len(piece)]
        return piece


def test_file_objects(key):
    table, file = values.TABLE.he.encrypt(key, columns=["pay"]), Trickle()
    table.he.to_parquet(file)
    back = he.read_parquet(file, columns=["pay"], filters=[("age", ">", 3)])
    assert key.decrypt(back).pay.tolist() == [25, 7]
    for shared in (key.public, key.evaluation_key()):
        shared.save(file)
        assert (type(found := he.load_key(file)), found.id) == (type(shared), key.id)

    with pytest.raises(TypeError, match="pass a path"):
        key.save(file)
    assert not file.data
    with pytest.raises(TypeError, match="pass its path"):
        he.load_key(io.BytesIO(_core.write_key(key._key, None)))
    with pytest.raises(he.CorruptDataError):
        he.load_key(io.BytesIO(b"no key"))
    for use in (table.he.to_parquet, he.read_parquet, key.public.save, he.load_key):
        with pytest.raises(TypeError, match="open for text"):
            use(io.StringIO())
