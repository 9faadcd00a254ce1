"""Opens the frozen samples by docs/formats/index.md alone, without importing hecache."""

import functools
import hashlib
import struct
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.support import paths
from tests.support.specification import (
    MAGIC,
    centred,
    checksum,
    decrypt_column,
    first_coefficients,
    open_envelope,
    read_secret,
    unpickled,
)

pytestmark = pytest.mark.once

FOLDER = paths.FROZEN / "v1"


@pytest.fixture(scope="module")
def secret():
    return read_secret(FOLDER / "secret.key")


def pickled(name):
    return unpickled((FOLDER / name).read_bytes())


def parquet_column(name, column, secret):
    stored = pq.ParquetFile(FOLDER / name).read_row_group(0)[column].chunk(0)
    if isinstance(stored, pa.ExtensionArray):
        stored = stored.storage
    decrypt = functools.cache(lambda piece: decrypt_column(piece, secret))
    values = []
    for row in stored.to_pylist():
        assert row["check"] == (row["row"] + int.from_bytes(row["piece"][-4:], "little")) % 4088
        values.append(decrypt(row["piece"])[row["row"]])
    return values


def test_public_key(secret):
    data = (FOLDER / "public.key").read_bytes()
    assert pickled("public.pickle") == (["hecache._unpickle", "public_key"], data)
    key_id, body = open_envelope(data, 1)
    assert key_id == hashlib.sha256(b"\x01" + body.getvalue()).digest()[:16]
    body.parameters()
    assert (body.n, len(body.primes), body.t) == (4096, 2, 2**62)
    b, a = body.polynomial(body.n)[0], body.polynomial(body.n)[0]
    q = body.primes[0]
    errors = [(x + y * s) * pow(body.t, -1, q) for x, y, s in zip(b, a, secret[0], strict=True)]
    assert 0 < max(abs(centred(e, q)) for e in first_coefficients(errors, 100, q)) <= 21


def test_locked_key():
    _, body = open_envelope((FOLDER / "locked.key").read_bytes(), 3)
    cost, salt, tag = body.get("B"), body.read(32), body.read(16)
    key = hashlib.scrypt(b"frozen sample", salt=salt, n=2**cost, r=8, p=1, maxmem=2**28, dklen=32)
    inner = AESGCM(key).decrypt(bytes(12), body.read() + tag, None)
    assert inner == (FOLDER / "secret.key").read_bytes()


@pytest.mark.parametrize(
    ("name", "expected"), [("number", [Fraction("-18.55")]), ("array", [None, 0.5, 1, 1.75])]
)
def test_pickle(secret, name, expected):
    names, data = pickled(f"{name}.pickle")
    assert names == ["hecache._unpickle", name]
    assert decrypt_column(data, secret) == expected


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("sealed", "price", [Fraction("1.15"), None, Fraction("-19.99"), Fraction("0.29")]),
        ("sealed", "wide", [2**70, -1, 0, 7]),
        ("pandas", "weighted", [4, 4, 2**42 + 3]),
        ("results", "var", [Fraction(38, 3)]),
    ],
)
def test_parquet_column(secret, name, column, expected):
    assert parquet_column(f"{name}.parquet", column, secret) == expected


def test_manifest():
    data = (FOLDER / "sealed.parquet").read_bytes()
    assert data[:12] == b"PAR1" + MAGIC
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    length, version, mark, seal = struct.unpack_from("<QH8s16s", data, footer - 34)
    start = footer - 34 - length
    assert (version, mark) == (1, MAGIC)
    assert seal == checksum(data[start : footer - 16] + data[footer:])
    assert length == 24 * pq.read_metadata(FOLDER / "sealed.parquet").num_columns
    position = 12
    for end, tag in struct.iter_unpack("<Q16s", data[start : start + length]):
        chunk = data[position:end]
        if (piece := chunk.find(MAGIC)) >= 0:
            body = int.from_bytes(chunk[piece + 28 : piece + 36], "little")
            chunk = chunk[: piece + 36] + chunk[piece + 36 + body :]
        assert tag == checksum(chunk)
        position = end
    assert position == start
