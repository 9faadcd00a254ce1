"""What an observer gets from the caches. `published` chooses the paper's form or the repair."""

from __future__ import annotations

import hashlib
import math
import operator
import random
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hecache._column.number import EncryptedNumber
from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import SecretKey
from hecache._keys.schemes import BGV, CKKS, Paillier
from hecache.caches import FStreche, Silca, SilcaZ, Smuche
from hecache.reproduce._harness.measure import knowingly_insecure
from hecache.reproduce._leaks import algebra, stored


def _start(
    kind: Any, published: bool, scheme: Any = None, **settings: Any
) -> tuple[SecretKey, Encryptor]:
    """A new key, and a cache on its public key that makes single-use ciphertexts as needed."""
    with knowingly_insecure():
        cache = kind(refill=False, unsafe_as_published=published, **settings)
    key = (scheme or cache.scheme()).keygen()
    return key, Encryptor(key.public, cache)


def _draw(count: int, limit: int) -> list[int]:
    generator = random.Random(1)
    return [generator.randrange(1, limit) for _ in range(count)]


def _cents(count: int) -> list[int]:
    """Prices that need both of their decimal places, and so take one of Smuche's pivots."""
    return [10 * each + 3 for each in _draw(count, 10**5)]


def _matches(guesses: Sequence[int], values: Sequence[int]) -> int:
    return sum(guess == value for guess, value in zip(guesses, values, strict=True))


def _learning(rows: algebra.Rows, values: Sequence[int], known: int, prime: int) -> pd.DataFrame:
    steps = algebra.eliminate(rows[:known], values[:known], rows[known:], prime)
    found = [
        (pairs, rank, _matches(guesses, values[known:]))
        for pairs, (rank, guesses) in enumerate(steps, 1)
    ]
    return pd.DataFrame(found, columns=["known pairs", "rank", "decoded"])


def span(
    kind: Any, published: bool, *, known: int, hidden: int, width: int, limit: int, **settings: Any
) -> pd.DataFrame:
    """After each known pair, their rank and how many of the hidden values they decode.

    The observer reads `width` residues of each BGV ciphertext. Values are below `limit`.
    """
    key, encryptor = _start(kind, published, **settings)
    ring, values = stored.Ring(key.public), _draw(known + hidden, limit)
    with encryptor:
        rows = [ring.entries(each, width - 1) for each in encryptor.stream(values)]
    return _learning(rows, values, known, ring.primes[0])


def linear_refill(*, masks: int, known: int, hidden: int, width: int, limit: int) -> pd.DataFrame:
    """As `span`, for a model of Silca's refill: each mask combines two of the first `masks`.

    The online step is the repaired one, Enc(r) + (m - r), so the refill alone is at fault.
    """
    key = SilcaZ().scheme().keygen().public
    ring, values = stored.Ring(key), _draw(known + hidden, limit)
    generator, prime = random.Random(2), ring.primes[0]
    factors = [generator.randrange(1, 2**31) for _ in range(masks)]
    first = [(r, ring.entries(key.encrypt(r), width - 1)) for r in factors]
    rows = []
    for value in values:
        (r, left), (s, right) = generator.sample(first, 2)
        a, b = generator.randint(1, 100), generator.randint(1, 100)
        c0, *c1 = ((a * x + b * y) % prime for x, y in zip(left, right, strict=True))
        rows.append([(c0 + value - (a * r + b * s)) % prime, *c1])
    return _learning(rows, values, known, prime)


def fingerprints(
    kind: Any, published: bool, scheme: BGV | Paillier, values: Sequence[int], **settings: Any
) -> pd.Series:
    """A hash of the stored bytes of each value."""
    with _start(kind, published, scheme, **settings)[1] as encryptor:
        numbers = encryptor.stream(values)
        return pd.Series([hashlib.sha256(stored.column_bytes(n)).hexdigest() for n in numbers])


def digit_traces(published: bool, values: Sequence[float]) -> pd.DataFrame:
    """The work that FStreche spends on each value, and the bound that is stored beside it."""
    rows = []
    with _start(FStreche, published)[1] as encryptor:
        for value in values:
            before = encryptor.stats.multiplications
            bound = pd.Series([value]).he.encrypt(encryptor).he.info()["error_bound"]
            rows.append((value, encryptor.stats.multiplications - before, bound))
    return pd.DataFrame(rows, columns=["value", "multiplications", "stored error bound"])


def blanks(kind: Any, published: bool, values: Sequence[int]) -> list[bool]:
    """Whether the ciphertext of each value starts with nothing but zeros."""
    key, encryptor = _start(kind, published)
    ring = stored.Ring(key.public)
    with encryptor:
        return [not any(ring.entries(each, 64)) for each in encryptor.stream(values)]


def silca_errors(published: bool, values: Sequence[float]) -> pd.DataFrame:
    """The error of each float when r is 1 or 2, under a scale small enough for it to show."""
    key, encryptor = _start(Silca, published, CKKS(scale_bits=52), range=2)
    plain = pd.Series(values)
    with encryptor:
        column = plain.he.encrypt(encryptor)
    error = (column.he.decrypt(key) - plain).abs()
    return pd.DataFrame({"value": plain, "error": error, "bound": column.he.info()["error_bound"]})


def mask_ratios(published: bool, count: int, *, reuse: bool = False) -> int:
    """How many of `count` prices the ratios of SilcaZ's ciphertexts give away.

    With `reuse` it is a model, in which every ciphertext is one Enc(r) times m / r modulo t.
    """
    scheme, cents = SilcaZ().scheme(), _cents(count)
    key, encryptor = _start(SilcaZ, published, scheme)
    ring, t = stored.Ring(key.public), scheme.plaintext_modulus
    q = math.prod(ring.primes)

    def entry(number: EncryptedNumber) -> int:
        """One entry of c1 modulo all of q, by the Chinese remainder theorem."""
        limbs = ((ring.entries(number, 1, i)[1], p) for i, p in enumerate(ring.primes))
        return sum(x * (q // p) * pow(q // p, -1, p) for x, p in limbs) % q

    with encryptor:
        if reuse:
            r = random.Random(2).randrange(2, 2**31)
            mask = entry(key.public.encrypt(r))
            seen = [mask * (each * pow(r, -1, t) % t) % q for each in cents]
        else:
            seen = [entry(each) for each in encryptor.stream(cents)]
    # Modulo q the ratios give each m / r, and modulo t the ratios of those give each m.
    return _matches(algebra.multipliers(algebra.multipliers(seen, q), t), cents)


def without_the_randomiser(
    published: bool, scheme: BGV | CKKS, values: Sequence[float]
) -> tuple[list[int], int]:
    """The constant coefficient of c0 - c1 * b / a for each of Smuche's results, and its modulus."""
    key, encryptor = _start(Smuche, published, scheme)
    ring = stored.Ring(key.public)
    q = ring.primes[0]
    # A constant coefficient is the mean of the transformed entries.
    weights = [b * pow(a * ring.size, -1, q) % q for b, a in zip(*ring.public_key(), strict=True)]
    with encryptor:
        rows = (ring.entries(each, ring.size) for each in encryptor.stream(values))
        return [(c0 - sum(map(operator.mul, c1, weights))) % q for c0, *c1 in rows], q


def smuche_prices(published: bool, scheme: BGV | CKKS, count: int) -> int:
    """How many of `count` prices come back from their ciphertexts and the public key."""
    cents = _cents(count)
    left = without_the_randomiser(published, scheme, [each / 100 for each in cents])
    return _matches(algebra.multipliers(*left), cents)
