"""Paillier's stored form, read by docs/formats/paillier.md alone, and what loading refuses."""

import hashlib
import math
import pickle
import pickletools
import struct

import pandas as pd
import pytest

import hecache as he
from hecache import _core
from tests.support import paths
from tests.support.specification import MAGIC, Stream, centred, checksum

pytestmark = pytest.mark.once

FOLDER = paths.FROZEN / "v1" / "paillier"
VALUES = [5, -8, 2**31 - 1, -(2**30)]
SAMPLES = {"array": VALUES, "total": [sum(VALUES)], "weighted": [31 - 2**30]}
EVERY_SLOT, TOTAL = 0xFFFF, 0xFFFE


class Body(Stream):
    def __init__(self, envelope):
        assert envelope[11] == 3
        super().__init__(envelope[36:-16])

    def number(self, size):
        return int.from_bytes(self.read(size), "little")

    def parameters(self):
        self.bits, self.s = self.get("H"), self.get("B")
        self.size = (self.bits + 7) // 8
        self.n = self.number(self.size)


def envelope_in(pickled):
    arguments = (argument for _, argument, _ in pickletools.genops(pickled))
    return next(each for each in arguments if isinstance(each, bytes) and each.startswith(MAGIC))


def factor_of(key_file):
    body = Body(key_file.read_bytes())
    body.parameters()
    p = body.number(body.size)
    assert not body.read()
    return p


def textbook_decrypt(c, n, s, p):
    """Finds the exponent of 1 + n one digit at a time, with no CRT and no logarithm."""
    order = math.lcm(p - 1, n // p - 1)
    a, exponent = pow(c, order, n ** (s + 1)), 0
    for j in range(1, s + 1):
        rest = a * pow(1 + n, -exponent, n ** (j + 1)) % n ** (j + 1)
        exponent += (rest - 1) // n
    return centred(exponent * pow(order, -1, n**s), n**s)


def plaintexts(envelope, p):
    """For each block of the one store, its count and each part's shift, selector and plaintext."""
    body = Body(envelope)
    body.read(body.get("Q"))
    assert body.get("I") == 1
    body.parameters()
    for _ in range(body.get("Q")):
        count, parts = body.get("I"), []
        for _ in range(body.get("H")):
            shift, _, _, _, selector = (body.get(code) for code in "HdddH")
            c = body.number(body.size * (body.s + 1))
            parts.append((shift, selector, textbook_decrypt(c, body.n, body.s, p)))
        yield count, parts
    assert not body.read()


def selected(selector, plaintext, count):
    slots = []
    while plaintext:
        slots.append(centred(plaintext, 2**64))
        plaintext = (plaintext - slots[-1]) >> 64
    slots += [0] * 2048
    if selector == EVERY_SLOT:
        return slots[:count]
    return [sum(slots) if selector == TOTAL else slots[selector]]


@pytest.mark.parametrize("name", SAMPLES)
def test_frozen_values(name):
    pickled = (FOLDER / f"{name}.pickle").read_bytes()
    [(count, parts)] = plaintexts(envelope_in(pickled), factor_of(FOLDER / "secret.key"))
    digits = [[v << shift for v in selected(*part, count)] for shift, *part in parts]
    assert [sum(each) for each in zip(*digits, strict=True)] == SAMPLES[name]

    key, value = he.load_key(FOLDER / "secret.key"), pickle.loads(pickled)
    found = key.decrypt(pd.Series(value)).tolist() if name == "array" else [key.decrypt(value)]
    assert found == SAMPLES[name]


def test_frozen_keys_and_table():
    key, public = he.load_key(FOLDER / "secret.key"), he.load_key(FOLDER / "public.key")
    body = (FOLDER / "public.key").read_bytes()[36:-16]
    assert key.id == public.id == hashlib.sha256(b"\x03" + body).hexdigest()[:32]
    table = he.read_parquet(FOLDER / "table.parquet")
    assert key.decrypt(table.value + public.encrypt(1)).tolist() == [v + 1 for v in VALUES]


def test_one_value_is_a_plain_paillier_ciphertext(tmp_path):
    key = he.Paillier(bits=2048).keygen()
    key.save(tmp_path / "key")
    apart = pd.Series([4, -9, 1]).he.encrypt(key, packed=False)
    for number, expected in [(key.encrypt(-7), -7), (apart.dot([1, 2, -3]), -17)]:
        blocks = plaintexts(envelope_in(pickle.dumps(number)), factor_of(tmp_path / "key"))
        assert list(blocks) == [(1, [(0, EVERY_SLOT, expected)])]


def altered(envelope, at, replacement):
    data = bytearray(envelope[:-16])
    data[at : at + len(replacement) or None] = replacement
    return bytes(data) + checksum(bytes(data))


@pytest.mark.parametrize(
    ("at", "replacement", "problem"),
    [
        (36, struct.pack("<H", 1024), "2048 to 8192 bits"),
        (36, struct.pack("<H", 65535), "2048 to 8192 bits"),
        (38, b"\x00", "from 1 to 16"),
        (38, b"\xff", "from 1 to 16"),
        (39, b"\x02", "two large primes"),
        (39 + 255, b"\x00", "stated length"),
        (-256, bytes(256), "does not match"),
        (-256, b"\x01" + bytes(255), "does not match"),
        (-256, b"\x02", "does not match"),
    ],
    ids=range(9),
)
def test_malformed_keys(at, replacement, problem):
    with pytest.raises(he.CorruptDataError, match=problem):
        _core.read_key(altered((FOLDER / "secret.key").read_bytes(), at, replacement), None)


@pytest.mark.parametrize(
    ("name", "at", "replacement"),
    [
        ("total", -770, struct.pack("<H", 63)),
        ("array", -770, struct.pack("<H", TOTAL)),
        ("array", -768, bytes(768)),
        ("array", -768, b"\xff" * 768),
    ],
    ids=["no such slot", "a total of several values", "zero", "too large"],
)
def test_malformed_ciphertexts(name, at, replacement):
    envelope = envelope_in((FOLDER / f"{name}.pickle").read_bytes())
    with pytest.raises(he.CorruptDataError, match="a Paillier ciphertext"):
        _core.read_column(altered(envelope, at, replacement))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("multiple", [False, True], ids=["noise", "a factor of n"])
def test_altered_ciphertexts_do_not_decrypt(name, multiple):
    pickled = (FOLDER / f"{name}.pickle").read_bytes()
    envelope = envelope_in(pickled)
    number = factor_of(FOLDER / "secret.key") if multiple else 12345
    forged = altered(envelope, -768, number.to_bytes(768, "little"))
    value = pickle.loads(pickled.replace(envelope, forged))
    with pytest.raises(he.CorruptDataError, match="altered"):
        he.load_key(FOLDER / "secret.key").decrypt(pd.Series(value) if name == "array" else value)
