"""A reader of hidden columns and tokens, written from docs/formats/hidden-and-tokens.md."""

import hashlib
import math
import struct

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.support import specification as ring
from tests.support.specification import MAGIC, Stream, resealed


def hkdf(secret, salt, info):
    return HKDF(SHA256(), 32, salt, info.encode()).derive(secret)


def sha256(data):
    return hashlib.sha256(data).digest()


class Fields(Stream):
    def __init__(self, data, kind):
        magic, version, found, self.scheme, self.key_id = struct.unpack_from("<8sHBB16s", data)
        assert (magic, version, found) == (MAGIC, 2, kind) and resealed(data) == data
        super().__init__(data[36:-16])

    def sized(self):
        return self.read(self.get("Q"))

    def integers(self):
        count, width = self.get("Q"), self.get("B")
        return [int.from_bytes(self.read(width), "little", signed=True) for _ in range(count)]

    def strings(self):
        return [self.read(size) for size in self.integers()]


def root_of(key_file):
    scheme, key_id, body = key_file[11], key_file[12:28], key_file[36:-16]
    if scheme == 3:
        secret = body[-math.ceil(Stream(body).get("H") / 8) :]
    else:
        secret = body[12:] if scheme == 4 else body[-Stream(body).get("I") :]
    return hkdf(secret, key_id, "hecache labels 1")


def padded(value):
    size = len(value)
    step = 32 if size < 32 else 16 if size < 256 else 2 ** (size.bit_length() - 4)
    return (value + b"\x80").ljust((size // step + 1) * step, b"\0")


def unpadded(text):
    value = text.rstrip(b"\0")[:-1]
    assert padded(value) == text
    return value


def cipher_of_domain(root, domain):
    halves = (hkdf(root, sha256(domain), f"hecache tokens 1 {use}") for use in ("mac", "stream"))
    return AESSIV(b"".join(halves))


def read_tokens(data, key_file):
    """The type, the domain, the notes and the values."""
    body = Fields(data, 12)
    type, domain, notes, tokens = body.sized(), body.sized(), body.strings(), body.strings()
    codes, siv = body.integers(), cipher_of_domain(root_of(key_file), domain)
    assert not body.read() and (body.scheme, body.key_id) == (0, key_file[12:28])
    assert tokens == sorted(set(tokens)) and set(codes) - {-1} == set(range(len(tokens)))
    values = [unpadded(siv.decrypt(token, None)) for token in tokens] + [None]
    notes = [unpadded(siv.decrypt(note, [b"note"])) for note in notes]
    return type.decode(), domain.decode(), notes, [values[code] for code in codes]


def _draws(secret, key_id, n):
    seed = hkdf(secret, key_id, "hecache wrapped secret 1")
    stream = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()
    words = struct.unpack(f"<{n // 16}Q", stream.update(bytes(n // 2)))
    yield [
        ((word >> 2) * 3 ** (8 * h + j + 1) >> 62) % 3 - 1
        for h in range(2)
        for word in words
        for j in range(8)
    ]
    for _ in range(2):
        runs = [stream.update(bytes(n // 4)) for _ in range(21)]
        yield [
            sum(run[i].bit_count() for run in runs[5 * k : 5 * k + 5])
            + (runs[20][i] >> 2 * k & 3).bit_count()
            - 21
            for k in range(4)
            for i in range(n // 4)
        ]


def _packed(residues, q):
    bits = "".join(f"{each % q:0{q.bit_length()}b}" for each in reversed(residues))
    return int(bits, 2).to_bytes(math.ceil(len(bits) / 8), "little")


def _bgv_key(key_file):
    key = Stream(key_file[36:-16])
    key.parameters()
    return key


def bgv_origin(secret, key_file):
    """For a key whose slots hold magnitudes of 2^31."""
    key = _bgv_key(key_file)
    n, t, numbers = key.n, key.t, struct.unpack("<8i", secret)
    u, e0, e1 = _draws(secret, key_file[12:28], n)
    c0 = c1 = b""
    for q, b, a in zip(key.primes, key.polynomial(n), key.polynomial(n), strict=True):
        mask, error = ring.transformed(u, q), ring.transformed(e1, q)
        product = ring.first_coefficients([x * y for x, y in zip(b, mask, strict=True)], 8, q)
        c0 += _packed([product[i] + t * e0[i] + numbers[i] for i in range(8)], q)
        c1 += _packed([a[i] * mask[i] + t * error[i] for i in range(n)], q)
    noise = math.sqrt(2 * (110 * n * 10.5 * (2 / 3)) + 10.5)
    return struct.pack("<BIHH3dB", 4, 8, 1, 0, 2**31, noise, 0, 0) + c0 + c1


def bgv_secret(origin, key_file):
    key, body = _bgv_key(key_file), Stream(origin)
    body.n, body.primes, body.t = key.n, key.primes, key.t
    ternary = struct.unpack(f"{key.n}b", key_file[-16 - key.n : -16])
    assert [body.get(code) for code in "BIH"] == [4, 8, 1]
    _, slots = ring.read_part(body, 8, [ring.transformed(ternary, q) for q in key.primes])
    return struct.pack("<8i", *slots.values())


def data_cipher(secret, origin):
    return AESGCM(hkdf(secret, sha256(origin), "hecache hidden rows 1"))


def open_record(record, key_file):
    """The cipher of the record's rows, and its note. Of public keys, only BGV's are read."""
    body = Fields(record, 10)
    origin, note = body.sized(), body.sized()
    assert not body.read() and (body.scheme, body.key_id) == (key_file[11], key_file[12:28])
    secret = root_of(key_file) if origin[0] == 0 else bgv_secret(origin, key_file)
    assert len(origin) == 33 if origin[0] == 0 else origin == bgv_origin(secret, key_file)
    gcm = data_cipher(secret, origin)
    return gcm, unpadded(gcm.decrypt(note[:4] + bytes(7) + b"\1", note[4:], None))


def read_hidden(data, key_file):
    """The type, the notes and the values."""
    body = Fields(data, 11)
    type, records, which, rows = body.sized(), body.strings(), body.integers(), body.strings()
    assert not body.read() and (body.scheme, body.key_id) == (0, key_file[12:28])
    ciphers, notes = zip(*(open_record(record, key_file) for record in records), strict=True)
    values = [
        None if own == -1 else unpadded(ciphers[own].decrypt(row[:4] + bytes(8), row[4:], None))
        for own, row in zip(which, rows, strict=True)
    ]
    return type.decode(), list(notes), values
