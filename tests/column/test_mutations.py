"""Seeded changes, under a right checksum, to what Python parses. cpp/fuzz covers the rest."""

import json
import random
import struct

import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._column import serial
from hecache._pandas.array import EncryptedArray
from hecache._parquet.writer import write_batches
from tests.support.mutations import ODD


@pytest.fixture(scope="module")
def table(key):
    clear = pd.DataFrame({"dept": list("abcab"), "x": [1.5, None, 3.25, -4.0, 5.0]})
    return clear.he.encrypt(key)


def places(node):
    """Each container in the JSON with each of its keys."""
    if isinstance(node, dict | list):
        for name in node if isinstance(node, dict) else range(len(node)):
            yield node, name
            yield from places(node[name])


def test_changed_layouts_are_refused_or_usable(table, key):
    column = table.x * [1, 2, 3, 4, 5] + table.x.shift(1)
    layout, stores = _core.read_column(serial.to_bytes(column.array._column))
    header, arrays = layout.split(b"\n", 1)
    rng, usable, refused = random.Random(0), 0, 0
    for _ in range(3000):
        fields = json.loads(header)
        (node, name), (other, source) = rng.sample(list(places(fields)), 2)
        node[name] = rng.choice([*ODD, *[json.loads(json.dumps(other[source]))] * 8])
        rest = rng.choice([arrays, arrays, rng.randbytes(len(arrays)), arrays[:-5], arrays * 2])
        data = _core.write_column(json.dumps(fields).encode() + b"\n" + rest, stores)
        try:
            series = pd.Series(EncryptedArray(serial.from_bytes(data)))
            assert len(series.he.decrypt(key)) == fields["rows"]
            key.decrypt(series.sum())
            usable += 1
        except he.Error:
            refused += 1
    assert min(usable, refused) > 30


def test_changed_manifests_are_refused_or_give_the_same_rows(table, key, tmp_path):
    path = tmp_path / "table.parquet"
    write_batches(path, [table[:3], table[3:]], index=False)
    data = path.read_bytes()
    footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    seal = footer - 16
    start = seal - 18 - struct.unpack_from("<Q", data, seal - 18)[0]

    def read(manifest):
        sealed = manifest + _core.checksum(manifest + data[footer:])
        path.write_bytes(data[:start] + sealed + data[footer:])
        return he.read_parquet(path).he.decrypt(key)

    original = data[start:seal]
    expected = read(original)
    rng, refused = random.Random(0), 0
    for _ in range(400):
        at = rng.randrange(len(original))
        word = struct.pack("<Q", rng.choice([0, 1, 12, 24, start, len(data), 2**63, 2**64 - 1]))
        aligned = at - at % 8
        entries = original[:-18][: at - at % 24] + original[:-18][at - at % 24 + 24 :]
        changed = rng.choice(
            [
                original[:at] + rng.randbytes(1) + original[at + 1 :],
                original[:aligned] + word + original[aligned + 8 :],
                entries + struct.pack("<Q", len(entries)) + original[-10:],
            ]
        )
        try:
            pd.testing.assert_frame_equal(read(changed), expected)
        except he.Error:
            refused += 1
    assert refused > 300
