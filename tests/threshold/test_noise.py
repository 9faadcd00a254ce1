"""The shares and the noise, worked out again with Python's integers."""

import itertools
import math
import statistics
import struct
from types import SimpleNamespace

import pandas as pd
import pytest

import hecache as he
from hecache._column import serial
from tests.support.shared_keys import (
    NAMES,
    SMALL,
    added,
    joined,
    opened,
    parts_of,
    read_part,
    read_share,
    two_of_three,
)
from tests.support.specification import centred, first_coefficients, open_envelope, times_secret

pytestmark = pytest.mark.once
ROWS, TAIL = 700, 14.5


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """Every party's share, as read from its file."""
    folder = tmp_path_factory.mktemp("shares")
    for name, share in two_of_three(SMALL).items():
        share.save(folder / name)
    return [read_share((folder / name).read_bytes()) for name in NAMES]


def coefficients(polynomial, body):
    pairs = zip(polynomial, body.primes, strict=True)
    return joined([first_coefficients(limb, body.n, q) for limb, q in pairs], body.primes)


def negated_secret(known):
    pieces = known[0].pieces | known[1].pieces
    return added([known[0].correction, *pieces.values()], known[0].body.primes)


def read_block(column):
    """The only ciphertext of a column."""
    _, body = open_envelope(serial.to_bytes(column.array._column), 4, (1, 2))
    body.read(body.get("Q") + 4)
    body.parameters()
    assert [body.get(code) for code in "QIHH"] == [1, len(column), 1, 0]
    _, noise, _, _ = struct.unpack("<dddB", body.read(25))
    bodies = body.polynomial(len(column))
    return SimpleNamespace(noise=noise, bodies=bodies, mask=body.mask(0), body=body)


def test_the_key_is_a_sum_of_three_and_no_party_has_it(known):
    body, negated = known[0].body, negated_secret(known)
    secret = coefficients(negated, body)
    assert max(map(abs, secret)) == 3 and 1.7 < statistics.pvariance(secret) < 2.3
    rest = [
        [(b - a * s) * pow(body.t, -1, q) % q for b, a, s in zip(*limbs, strict=True)]
        for q, *limbs in zip(body.primes, known[0].b, known[0].a, negated, strict=True)
    ]
    assert 27 < statistics.pvariance(coefficients(rest, body)) < 36

    for one, other in itertools.combinations(known, 2):
        (both,) = one.seeds.keys() & other.seeds.keys()
        assert one.seeds[both] == other.seeds[both]
    for share in known:
        best = coefficients(added([share.correction, *share.pieces.values()], body.primes), body)
        assert statistics.median(map(abs, best)) > math.prod(body.primes) // 5


def test_the_bound_covers_the_summed_secrets(known):
    public = two_of_three(SMALL)["north"].public
    zeros = pd.Series([0] * 4096)
    block = read_block(zeros.he.encrypt(public))
    alone = read_block(zeros.he.encrypt(SMALL.keygen().public))
    assert block.noise == pytest.approx(math.sqrt(3) * alone.noise, rel=1e-5)
    body = block.body
    products = joined(times_secret(body, block.mask, 4096, negated_secret(known)), body.primes)
    q = math.prod(body.primes)
    pairs = zip(joined(block.bodies, body.primes), products, strict=True)
    noise = [centred(first - second, q) / body.t for first, second in pairs]
    # The bound allows each product 110 times its expected square.
    assert statistics.pstdev(noise) == pytest.approx(block.noise / math.sqrt(110), rel=0.12)


@pytest.mark.parametrize("among", [("north", "west"), ("south", "west"), tuple(NAMES)])
def test_each_part_is_its_pieces_under_just_enough_noise(known, among):
    shares = two_of_three(SMALL)
    column = pd.Series(range(ROWS)).he.encrypt(shares["north"].public)
    block = read_block(column)
    body, q = block.body, math.prod(block.body.primes)
    bodies = list(zip(*block.bodies, strict=True))
    order = sorted(range(ROWS), key=bodies.__getitem__)
    numbers = [NAMES.index(name) for name in among]
    data = parts_of(shares, column, among, allow_single_rows=True)
    for number, part in zip(numbers, map(read_part, data), strict=True):
        assert 2 ** (part.bits - 1) <= 2**40 * ROWS * TAIL * block.noise < 2**part.bits
        share = known[number]
        own = [p for holders, p in share.pieces.items() if min({*holders} & {*numbers}) == number]
        own += [share.correction] if number == numbers[0] else [[[0] * body.n] * 2]
        term = added(own, body.primes)
        products = joined(times_secret(body, block.mask, ROWS, term), body.primes)
        rests = [centred(v - products[i], q) for v, i in zip(part.values, order, strict=True)]
        assert all(rest % body.t == 0 for rest in rests)
        flood = [rest // body.t for rest in rests]
        width = 2**part.bits
        assert -width <= min(flood) < -0.93 * width and 0.93 * width < max(flood) < width
        # A bit that is stuck would let the ciphertext's noise show through.
        for bit in range(part.bits + 1):
            assert 0.37 < statistics.fmean(each >> bit & 1 for each in flood) < 0.63
    assert he.threshold.combine(column, data).tolist() == list(range(ROWS))


def test_the_noise_is_fresh_and_follows_the_answer(shares, public):
    column = pd.Series(range(8192)).he.encrypt(public)
    pairs = column.groupby(column.index // 2).sum()
    first, again = (read_part(parts_of(shares, pairs)[0]) for _ in range(2))
    q, t = math.prod(first.body.primes), first.body.t
    gaps = [centred(a - b, q) / t for a, b in zip(first.values, again.values, strict=True)]
    assert statistics.pstdev(gaps) == pytest.approx(2**first.bits * math.sqrt(2 / 3), rel=0.08)
    # 4,096 times fewer values; then also 64 times the noise, from 4,096 times the rows.
    assert read_part(parts_of(shares, pairs[:1])[0]).bits == first.bits - 12
    assert read_part(parts_of(shares, column.sum())[0]).bits == first.bits - 6


def test_the_fullest_answer_is_exact_and_the_next_is_refused():
    shares = two_of_three(SMALL)
    plain = pd.Series([2**31 - 1, 1 - 2**31] * 4096)
    column = plain.he.encrypt(shares["north"].public)
    # Noise of 2^67 from each of three parties fits q / 2t = 2^69, and 2^68 does not.
    fullest = column[:2100]
    assert read_part(parts_of(shares, fullest, NAMES, allow_single_rows=True)[0]).bits == 67
    assert opened(shares, fullest, NAMES, allow_single_rows=True).equals(plain[:2100])
    with pytest.raises(he.CapacityError, match=r"no room for the flooding.*1 more bits"):
        shares["north"].decrypt_part(column[:2400], allow_single_rows=True)
