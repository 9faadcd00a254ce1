"""Stored keys and ciphertexts as Python integers, read as the manual specifies them."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from hecache import _core
from hecache._column import serial
from hecache._keys.keys import PublicKey, SecretKey

_HEADER, _CHECKSUM = 36, 16
_FAHE_PARAMETERS = struct.Struct("<BBHHHI")


def key_bytes(key: PublicKey | SecretKey) -> bytes:
    return bytes(_core.write_key(key._key, None))


def column_bytes(value: Any) -> bytes:
    """Of an encrypted Series or number."""
    return bytes(serial.to_bytes((value.array if isinstance(value, pd.Series) else value)._column))


def slots(column: pd.Series) -> list[int]:
    """The slot of each row, which the clear layout gives."""
    return [int(each) for each in column.array._column.values.terms[0].slots]


def store(column: pd.Series) -> _core.Store:
    (only,) = _core.read_column(column_bytes(column))[1]
    return only


class Ring:
    """Reads the BGV or CKKS ciphertexts that a public key made of single values."""

    def __init__(self, key: PublicKey) -> None:
        scheme = key._key.scheme
        assert isinstance(scheme, _core.RingScheme)
        self._key, self.size, self.primes = key, scheme.ring_size, scheme.primes

    def _bytes(self, entries: int, limbs: int | None = None) -> int:
        return sum(math.ceil(entries * prime.bit_length() / 8) for prime in self.primes[:limbs])

    def _run(self, data: bytes, start: int, entries: int, limb: int, count: int) -> list[int]:
        """The first `count` residues modulo one prime, of the polynomial at `start`."""
        bits, start = self.primes[limb].bit_length(), start + self._bytes(entries, limb)
        places = (divmod(8 * start + i * bits, 8) for i in range(count))
        mask = 2**bits - 1
        return [int.from_bytes(data[at : at + 9], "little") >> bit & mask for at, bit in places]

    def _last(self, data: bytes) -> int:
        return len(data) - _CHECKSUM - self._bytes(self.size)

    def public_key(self) -> tuple[list[int], list[int]]:
        """b and a, transformed, modulo the first prime."""
        data = key_bytes(self._key)
        starts = self._last(data) - self._bytes(self.size), self._last(data)
        b, a = (self._run(data, start, self.size, 0, self.size) for start in starts)
        return b, a

    def entries(self, number: Any, count: int, limb: int = 0) -> list[int]:
        """The constant coefficient of c0, and then `count` entries of the transformed c1."""
        data = column_bytes(number)
        c1 = self._last(data)
        c0 = self._run(data, c1 - self._bytes(1), 1, limb, 1)
        return c0 + self._run(data, c1, self.size, limb, count)

    def clear_part(self, number: Any) -> bytes:
        """All that precedes the polynomials: the layout, the parameters and the bounds."""
        data = column_bytes(number)
        return data[: self._last(data) - self._bytes(1)]


class FahePart(NamedTuple):
    shift: int
    bounds: Sequence[float]
    negated: bool
    bias: int
    number: int


def fahe_parameters_at(data: bytes) -> int:
    """Of a column with one store."""
    return _HEADER + 8 + int.from_bytes(data[_HEADER : _HEADER + 8], "little") + 4


def fahe_parts(value: Any) -> list[FahePart]:
    data = column_bytes(value)
    at = fahe_parameters_at(data)
    *_, alpha, gamma = _FAHE_PARAMETERS.unpack_from(data, at)
    size = -(-(gamma + alpha) // 64) * 8
    (blocks,) = struct.unpack_from("<Q", data, at + 12)
    at, parts = at + 20, []
    for _ in range(blocks):
        _, count = struct.unpack_from("<IH", data, at)
        at += 6
        for _ in range(count):
            shift, *bounds, negated, bias = struct.unpack_from("<H3dBQ", data, at)
            number = int.from_bytes(data[at + 35 : at + 35 + size], "little")
            parts.append(FahePart(shift, bounds, negated, bias, number))
            at += 35 + size
    assert at == len(data) - _CHECKSUM
    return parts


class FaheKey:
    """The fields of a secret key, and the paper's decryption, which checks nothing."""

    def __init__(self, key: SecretKey) -> None:
        body = key_bytes(key)[_HEADER:-_CHECKSUM]
        fields: tuple[int, ...] = _FAHE_PARAMETERS.unpack_from(body)
        self.variant, _, self.lambda_, self.bits, self.alpha, self.gamma = fields
        self.pos = int.from_bytes(body[44:52], "little")
        self.p = int.from_bytes(body[52:], "little")

    def value(self, part: FahePart) -> int:
        m = part.number % self.p >> self.pos + self.alpha
        m = m % (1 << self.bits) if self.variant == 2 else m
        return (part.bias - m if part.negated else m - part.bias) << part.shift
