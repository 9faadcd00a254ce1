"""Frozen evaluation keys, opened by the library, and by their specification alone."""

import statistics
import struct

import pytest

import hecache as he
from hecache import _core
from tests.support.paths import FROZEN
from tests.support.specification import (
    MAGIC,
    Stream,
    centred,
    checksum,
    first_coefficients,
    open_envelope,
    transformed,
)
from tests.support.stores import numbers, pack, sums_of

FOLDER = FROZEN / "v2" / "evaluation"


def test_a_frozen_key_packs():
    key = he.load_key(FOLDER / "primes-secret.key")
    values = list(range(-20, 20))
    packed = pack(sums_of(key.public, values), he.load_key(FOLDER / "primes-evaluation.key"))
    assert numbers(key, packed) == values


@pytest.mark.parametrize("name", ["primes", "digits"])
def test_a_frozen_key_is_written_as_it_was_read(name):
    path = FOLDER / f"{name}-evaluation.key"
    assert _core.write_evaluation_key(he.load_key(path)._key) == path.read_bytes()


def test_a_frozen_key_with_its_public_key():
    """Parameters with room for flooding take 11 MB, so this joins two smaller samples."""
    _, secret = open_envelope((FOLDER / "primes-secret.key").read_bytes(), 2)
    secret.parameters()
    data = (FOLDER / "primes-evaluation.key").read_bytes()
    body = data[36:-16] + secret.read()[: -secret.n]
    joined = data[:28] + struct.pack("<Q", len(body)) + body
    joined += checksum(joined)
    assert _core.write_evaluation_key(_core.read_evaluation_key(joined)) == joined


def substituted(coefficients, exponent):
    size = len(coefficients)
    image = [0] * size
    for i, each in enumerate(coefficients):
        sign, power = divmod(i * exponent % (2 * size), size)
        image[power] = -each if sign else each
    return image


def errors_in(body, secret, image, own, weight):
    """The error of the next entry, modulo each prime."""
    for q, b, a, s in zip(
        body.primes, body.polynomial(body.n), body.expansion(), secret, strict=True
    ):
        phase = first_coefficients([x + y * z for x, y, z in zip(b, a, s, strict=True)], body.n, q)
        factor, inverse = weight * (q == own), pow(body.t, -1, q)
        yield [centred((x - factor * y) * inverse, q) for x, y in zip(phase, image, strict=True)]


@pytest.mark.once
@pytest.mark.parametrize(("name", "bits"), [("primes", 53), ("digits", 5)])
def test_the_specification(name, bits):
    key_id, key = open_envelope((FOLDER / f"{name}-secret.key").read_bytes(), 2)
    key.parameters()
    ternary = struct.unpack(f"{key.n}b", key.read()[-key.n :])
    secret = [transformed(ternary, q) for q in key.primes]

    data = (FOLDER / f"{name}-evaluation.key").read_bytes()
    assert struct.unpack_from("<8sHBB16sQ", data) == (MAGIC, 2, 7, 1, key_id, len(data) - 52)
    assert data[-16:] == checksum(data[:-16])
    body = Stream(data[36:-16])
    body.parameters()
    assert (body.n, body.primes, body.t, body.get("B")) == (key.n, key.primes, key.t, bits)
    seen = set()
    for level in range(body.n.bit_length() - 1):
        image = substituted(ternary, body.n // 2**level + 1)
        for own in body.primes:
            for shift in range(0, own.bit_length(), bits):
                error, *others = errors_in(body, secret, image, own, 2**shift)
                assert all(other == error for other in others)
                assert max(map(abs, error)) <= 21 and 8 < statistics.pvariance(error) < 13
                assert tuple(error) not in seen
                seen.add(tuple(error))
    assert not body.read()
