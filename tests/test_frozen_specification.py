"""Opens the frozen samples by docs/formats.md alone, without importing hecache."""

import functools
import hashlib
import io
import json
import pickletools
import struct
from fractions import Fraction
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

pytestmark = pytest.mark.once

FOLDER = Path(__file__).parent / "frozen" / "v1"
MAGIC = b"\x89HECACHE"


def checksum(data):
    return AESGCM(bytes(32)).encrypt(bytes(12), b"", data)


class Stream(io.BytesIO):
    def get(self, code):
        return struct.unpack("<" + code, self.read(struct.calcsize(code)))[0]

    def parameters(self):
        self.n = self.get("I")
        self.primes = [self.get("Q") for _ in range(self.get("B"))]
        self.t = self.get("Q")

    def polynomial(self, count):
        limbs = []
        for q in self.primes:
            bits = q.bit_length()
            data = self.read((count * bits + 7) // 8)
            words = (
                int.from_bytes(data[i * bits // 8 :][:9], "little") >> (i * bits % 8)
                for i in range(count)
            )
            limbs.append([word % 2**bits for word in words])
        return limbs

    def expansion(self):
        stream = Cipher(algorithms.AES(self.read(32)), modes.CTR(bytes(16))).encryptor()

        def word(q):
            return int.from_bytes(stream.update(bytes(8)), "little") % 2 ** q.bit_length()

        limbs = []
        for q in self.primes:
            limbs.append([word(q) for _ in range(self.n)])
            for i in range(self.n):
                while limbs[-1][i] >= q:
                    limbs[-1][i] = word(q)
        return limbs


def open_envelope(data, kind):
    magic, version, found, scheme, key_id, length = struct.unpack_from("<8sHBB16sQ", data)
    assert (magic, version, found, scheme, length) == (MAGIC, 1, kind, 1, len(data) - 52)
    assert data[-16:] == checksum(data[:-16])
    return key_id, Stream(data[36:-16])


@functools.cache
def smallest_root(n, q):
    candidates = (pow(base, (q - 1) // (2 * n), q) for base in range(2, q))
    root = next(each for each in candidates if pow(each, n, q) == q - 1)
    return min(pow(root, k, q) for k in range(1, 2 * n, 2))


def fourier(values, root, q):
    """Entry j is the polynomial's value at root^j."""
    if len(values) == 1:
        return values
    even, odd = (fourier(values[k::2], root * root % q, q) for k in (0, 1))
    low, high, power = [], [], 1
    for a, b in zip(even, odd, strict=True):
        low.append((a + power * b) % q)
        high.append((a - power * b) % q)
        power = power * root % q
    return low + high


def bit_reversed(values):
    bits = len(values).bit_length() - 1
    return [values[int(f"{i:0{bits}b}"[::-1], 2)] for i in range(len(values))]


def transformed(coefficients, q):
    psi = smallest_root(len(coefficients), q)
    twisted = [c * pow(psi, i, q) for i, c in enumerate(coefficients)]
    return bit_reversed(fourier(twisted, psi * psi % q, q))


def first_coefficients(values, count, q):
    inverse = pow(smallest_root(len(values), q), -1, q)
    twisted = fourier(bit_reversed(values), inverse * inverse % q, q)[:count]
    return [c * pow(inverse, i, q) * pow(len(values), -1, q) % q for i, c in enumerate(twisted)]


def centred(value, modulus):
    return (value + modulus // 2) % modulus - modulus // 2


@pytest.fixture(scope="module")
def secret():
    """The transformed secret, for each prime."""
    _, body = open_envelope((FOLDER / "secret.key").read_bytes(), 2)
    body.parameters()
    body.polynomial(body.n), body.polynomial(body.n)
    ternary = [body.get("b") for _ in range(body.n)]
    assert set(ternary) == {-1, 0, 1}
    assert not body.read()
    return [transformed(ternary, q) for q in body.primes]


def decrypt_part(body, count, secret):
    shift, value_bound, _, _, seeded = (body.get(code) for code in "HdddB")
    c0 = body.polynomial(count)
    c1 = body.expansion() if seeded else body.polynomial(body.n)
    phase, modulus = [0] * count, 1
    for q, first, second, s in zip(body.primes, c0, c1, secret, strict=True):
        product = first_coefficients([a * b for a, b in zip(second, s, strict=True)], count, q)
        for i in range(count):
            phase[i] += (first[i] + product[i] - phase[i]) * pow(modulus, -1, q) % q * modulus
        modulus *= q
    slots = [centred(centred(each, modulus), body.t) for each in phase]
    assert max(map(abs, slots)) <= value_bound
    return [slot << shift for slot in slots]


def decrypt_stores(body, secret):
    stores, blocks = [[] for _ in range(body.get("I"))], []
    body.parameters()
    for store in stores:
        for _ in range(body.get("Q")):
            if count := body.get("I"):
                parts = [decrypt_part(body, count, secret) for _ in range(body.get("H"))]
                blocks.append([sum(part[i] for part in parts) for i in range(count)])
            store += blocks[-1 if count else body.get("Q")]
    assert not body.read()
    return stores


def decrypt_column(data, secret):
    _, body = open_envelope(data, 4)
    arrays = Stream(body.read(body.get("Q")))
    stores = decrypt_stores(body, secret)
    fields = json.loads(arrays.readline())
    rows = range(fields["rows"])

    def integers(field):
        if isinstance(field, str):
            return [int(field, 16) for _ in rows]
        code = {1: "b", 2: "h", 4: "i", 8: "q"}[field["width"]]
        planes = [[arrays.get(code) << 32 * k for _ in rows] for k in range(field["digits"])]
        return list(map(sum, zip(*planes, strict=True)))

    def linear(field):
        totals = [0 for _ in rows]
        for term in field["terms"]:
            store, slots = stores.pop(0), term["slots"]
            slots = integers(slots) if isinstance(slots, dict) else [slots + i for i in rows]
            for i, weight in enumerate(integers(term["weights"])):
                totals[i] += 0 if slots[i] == -1 else weight * store[slots[i]]
        offset, denominator = integers(field["offset"]), integers(field["denominator"])
        return [Fraction(totals[i] + offset[i], denominator[i]) for i in rows]

    values = linear(fields["values"])
    squares = linear(fields["squares"]) if "squares" in fields else None
    if "spread" in fields:
        counts, divisors, roots = map(integers, fields["spread"])
        assert not any(roots)
        values = [(squares[i] - values[i] ** 2 / counts[i]) / divisors[i] for i in rows]
    elif squares:
        assert squares == [value**2 for value in values]
    nulls = int.from_bytes(arrays.read((len(rows) + 7) // 8), "little") if "nulls" in fields else 0
    assert not arrays.read()
    assert not stores
    return [None if nulls >> i & 1 else values[i] for i in rows]


def pickled(name):
    arguments = [each for _, each, _ in pickletools.genops((FOLDER / name).read_bytes())]
    names = [each for each in arguments if isinstance(each, str)]
    return names, next(each for each in arguments if isinstance(each, bytes))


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
