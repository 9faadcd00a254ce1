"""Ceremonies in one process, and a reader of their bytes written from docs/formats/threshold.md."""

import functools
import hashlib
import itertools
import math
from types import SimpleNamespace

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import hecache as he
from tests.support.specification import Stream, centred, open_envelope, sealed

NAMES = ["north", "south", "west"]
# Quick for Python's integers, and with little room beyond the flooding of a few values.
SMALL = he.BGV(prime_bits=(53, 53), plaintext_modulus=2**36)


def ceremony(group):
    parties = [group.join(name) for name in group.parties]
    hellos = [party.hello() for party in parties]
    offers = [party.offer(hellos) for party in parties]
    return {party.name: party.finish(offers) for party in parties}


@functools.cache
def two_of_three(scheme=None):
    return ceremony(he.threshold.Group(NAMES, 2, scheme=scheme))


def parts_of(shares, answer, among=("north", "west"), **allowed):
    return [shares[name].decrypt_part(answer, among=among, **allowed) for name in among]


def opened(shares, answer, among=("north", "west"), exact=False, **allowed):
    return he.threshold.combine(answer, parts_of(shares, answer, among, **allowed), exact=exact)


def flipped(message, at):
    """With a bit of the body changed, and the checksum put right."""
    body = bytearray(message[36:-16])
    body[at] ^= 1
    return sealed(message, bytes(body))


def hashed(label, *fields):
    return hashlib.sha256(label + b"\0" + b"".join(fields)).digest()


def read_name(body):
    return body.read(body.get("B")).decode()


def read_names(body):
    return [read_name(body) for _ in range(body.get("B"))]


def joined(limbs, primes):
    """The centred integers with these residues."""
    q = math.prod(primes)
    units = [q // p * pow(q // p, -1, p) for p in primes]
    return [centred(sum(map(int.__mul__, each, units)), q) for each in zip(*limbs, strict=True)]


def read_part(data):
    _, body = open_envelope(data, 22, (2,))
    part = SimpleNamespace(sender=read_name(body), body=body)
    body.parameters()
    part.answer, part.among, part.bits = body.read(32), read_names(body), body.get("H")
    part.values = joined(body.polynomial(body.get("I")), body.primes)
    assert not body.read()
    return part


def expanded(seed, body):
    stream = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()
    return [
        [int.from_bytes(stream.update(bytes(16)), "little") % q for _ in range(body.n)]
        for q in body.primes
    ]


def added(polynomials, primes):
    return [
        [sum(each) % q for each in zip(*limbs, strict=True)]
        for q, limbs in zip(primes, zip(*polynomials, strict=True), strict=True)
    ]


def read_share(data):
    """Its `pieces` are transformed polynomials, by the numbers of their holders."""
    key_id, body = open_envelope(data, 23, (2,))
    body.parameters()
    share = SimpleNamespace(key_id=key_id, body=body, names=read_names(body))
    share.threshold = body.get("B")
    share.group = data[36 : 36 + body.tell()]
    share.party, share.ceremony = body.get("B"), body.read(32)
    share.b, share.correction = body.polynomial(body.n), body.polynomial(body.n)
    common = Stream(hashed(b"hecache common 1", share.group))
    common.n, common.primes = body.n, body.primes
    share.a = common.expansion()
    count = len(share.names)
    sets = itertools.combinations(range(count), count - share.threshold + 1)
    share.seeds = {
        holders: [body.read(32) for _ in holders]
        for holders in sorted(sets, key=lambda holders: sum(2**each for each in holders))
        if share.party in holders
    }
    assert not body.read()
    share.pieces = {
        holders: added([expanded(seed, body) for seed in seeds], body.primes)
        for holders, seeds in share.seeds.items()
    }
    return share
