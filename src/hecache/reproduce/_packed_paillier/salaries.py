"""The column of Ge and Zdonik's experiments, stored in each of the ways that are compared."""

from __future__ import annotations

import math
import os
import pickle
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import hecache as he
from hecache import paillier
from hecache.reproduce._harness.extra import importing
from hecache.reproduce._harness.measure import (
    Timing,
    environment,
    knowingly_insecure,
    measure,
    require_full_pool,
)
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._packed_paillier import stored_products

with importing("cryptography"):
    from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

Mask = NDArray[np.bool_]
Row = dict[str, Any]

CLEAR, DES, AES, BGV = "No encryption", "Triple DES", "AES-128", "Packed BGV"
OVERFLOW = "Algorithm 2, overflow groups"
ALGORITHM_2 = "Paillier, Algorithm 2"
PUBLISHED, VARIANT = "Algorithm 3, as published", "Algorithm 3, our variant"


def salaries(rows: int) -> pd.Series:
    """Uniform from 20,000 to 200,000, as in section 7.2. A shorter column starts a longer one."""
    return pd.Series(np.random.default_rng(0).integers(20_000, 200_001, rows))


def chosen(rows: int, percent: int) -> Mask:
    """The bit-string of a predicate that keeps that share of the rows, at random."""
    return np.random.default_rng(percent).random(rows) < percent / 100


@cache
def _key(scheme: he.Paillier | he.BGV) -> he.SecretKey:
    return scheme.keygen()


def paillier_key(s: int = 1) -> he.SecretKey:
    """The paper's blocks have 2,048 bits."""
    return _key(he.Paillier(bits=2048, s=s))


def bgv_key() -> he.SecretKey:
    return _key(he.BGV())


class CipherColumn:
    """A cipher block for each row, so that a query decrypts only the rows that it chooses.

    A block holds its row's number beside the value, so equal values do not show.
    """

    def __init__(self, values: pd.Series, method: str) -> None:
        cipher = TripleDES(os.urandom(24)) if method == DES else algorithms.AES(os.urandom(16))
        self._cipher, self._words = Cipher(cipher, modes.ECB()), cipher.block_size // 32
        plain = np.zeros((len(values), self._words), np.uint32)
        plain[:, 0], plain[:, 1] = values, np.arange(len(values))
        data = self._cipher.encryptor().update(plain.data.cast("B"))
        self.blocks = np.frombuffer(data, f"V{4 * self._words}")

    def decrypt(self, where: Mask | None = None) -> NDArray[np.uint32]:
        blocks = self.blocks if where is None else self.blocks.compress(where)
        plain = self._cipher.decryptor().update(blocks.view(np.uint8).data)
        return np.frombuffer(plain, np.uint32)[:: self._words]


def overflow_groups(values: pd.Series) -> paillier.OverflowGroups:
    with knowingly_insecure():
        return paillier.OverflowGroups(values, paillier_key().public, unsafe_as_published=True)


@dataclass(frozen=True)
class Stored:
    """`average` is the server's work, and `reveal` the key holder's, if there is any."""

    values: pd.Series
    average: Callable[[Mask], Any]
    reveal: Callable[[Any], Any] | None = None
    # Of each query so far, where they are counted.
    multiplications: list[int] = field(default_factory=list)
    # Seconds spent on what is stored beside the column.
    preparation: float = 0.0


def sample_rows(method: str) -> int:
    """As many rows as a notebook has time for."""
    if method in (ALGORITHM_2, PUBLISHED, VARIANT, OVERFLOW):
        return pick(quick=3840, full=57_600)
    if method == DES:
        return pick(quick=100_000, full=1_000_000)
    return pick(quick=100_000, full=5_000_000)


def store(method: str, rows: int, *, segment: int = 7, s: int = 1) -> Stored:
    """`segment` and `s` are for Algorithm 3. Section 4.2 finds 7 blocks to be the best segment."""
    values = salaries(rows)
    if method == CLEAR:
        array = values.to_numpy()
        return Stored(values, lambda where: array.compress(where).mean())
    if method in (DES, AES):
        blocks = CipherColumn(values, method)
        return Stored(values, lambda where: blocks.decrypt(where).mean())
    if method == OVERFLOW:
        groups = overflow_groups(values)
        return Stored(values, groups.mean, lambda result: result.decrypt(paillier_key()))
    if method == BGV:
        column = values.he.encrypt(bgv_key().public)
        return Stored(values, lambda where: column[where].mean(), bgv_key().decrypt)
    if method == PUBLISHED:
        return _store_published(rows, segment, s)
    return (
        _store_ours(rows, 2, None, s) if method == ALGORITHM_2 else _store_ours(rows, 3, segment, s)
    )


def _store_published(rows: int, segment: int, s: int) -> Stored:
    key, blocks, counts = paillier_key(s), _paillier_blocks(rows, s), []
    with environment(HECACHE_THREADS="1"):
        start = time.perf_counter()
        column = stored_products.StoredProducts(blocks, key.public, segment)
        seconds = time.perf_counter() - start

    def average(where: Mask) -> stored_products.Answer:
        answer = column.total(where)
        counts.append(answer.multiplications)
        return answer

    return Stored(salaries(rows), average, lambda answer: answer.average(key), counts, seconds)


def _store_ours(rows: int, algorithm: int, segment: int | None, s: int) -> Stored:
    column, counts = _paillier_column(rows, s), []

    def average(where: Mask) -> Any:
        with paillier.experiment(algorithm, segment=segment) as counter:
            result = column[where].mean()
        counts.append(counter.multiplications)
        return result

    return Stored(salaries(rows), average, paillier_key(s).decrypt, counts)


@cache
def _paillier_column(rows: int, s: int) -> pd.Series:
    """Kept, since encrypting takes longer than the queries do."""
    return salaries(rows).he.encrypt(paillier_key(s).public)


@cache
def _paillier_blocks(rows: int, s: int) -> stored_products.Ciphertexts:
    return stored_products.encrypt(salaries(rows).to_numpy(), paillier_key(s).public)


def is_average(found: Any, values: pd.Series, where: Mask) -> bool:
    # Tight enough to notice an error of 1 in a total of 10^12.
    expected = Fraction(int(values[where].sum()), int(where.sum()))
    return math.isclose(found, expected, rel_tol=1e-14)


def query(stored: Stored, percent: int, repeats: int) -> Row:
    """The seconds that the server and the key holder take for an AVG, on one thread."""
    rows = len(stored.values)
    where, holder = chosen(rows, percent), []

    def is_right(result: Any) -> bool:
        if stored.reveal is not None:
            start = time.perf_counter()
            result = stored.reveal(result)
            holder.append(time.perf_counter() - start)
        return is_average(result, stored.values, where)

    with environment(HECACHE_THREADS="1"):
        server = measure(lambda: stored.average(where), is_right, repeats)
    return {
        "percent": percent,
        "rows": rows,
        "seconds": server.median,
        "key holder's seconds": statistics.median(holder or [math.nan]),
        "multiplications": counts[-1] / rows if (counts := stored.multiplications) else math.nan,
        "origin": server.origin,
    }


def loading() -> list[Row]:
    """What it takes to encrypt and to store the column."""
    with environment(HECACHE_THREADS="1"):
        return [
            *(_loading_cipher(method) for method in (DES, AES)),
            *_loading_packed("Packed Paillier", paillier_key(), pick(quick=640, full=3200)),
            *_loading_packed(BGV, bgv_key(), pick(quick=2**16, full=2**20)),
        ]


def _loading_row(method: str, timing: Timing, rows: int, size: int) -> Row:
    costs = {"online ns": timing.median * 1e9 / rows, "bytes": size / rows}
    return {"method": method, **costs, "origin": timing.origin}


def _loading_cipher(method: str) -> Row:
    values = salaries(pick(quick=2**16, full=2**19))
    timing = measure(
        lambda: CipherColumn(values, method),
        lambda column: np.array_equal(column.decrypt(), values),
        pick(quick=0, full=2),
    )
    return _loading_row(method, timing, len(values), CipherColumn(values, method).blocks.nbytes)


def _loading_packed(method: str, key: he.SecretKey, rows: int) -> list[Row]:
    values = salaries(rows)
    size = len(pickle.dumps(values.he.encrypt(key.public)))

    def timed(encryptor: he.Encryptor, *, fill: bool) -> Timing:
        return measure(
            lambda: values.he.encrypt(encryptor),
            lambda column: key.decrypt(column).equals(values),
            pick(quick=0, full=2),
            encryptor.fill if fill else lambda: None,
        )

    fresh = timed(he.Encryptor(key.public), fill=False)
    blocks = -(-rows // key._key.slots)
    with he.Encryptor(key.public, he.caches.ZeroPool(blocks, refill=False)) as encryptor:
        online, stats = timed(encryptor, fill=True), encryptor.stats
        require_full_pool(encryptor)
        drained = timed(encryptor, fill=False)
    pool = {
        "offline ns": stats.offline_seconds / stats.hits * blocks * 1e9 / rows,
        "drained ns": drained.median * 1e9 / rows,
    }
    return [
        _loading_row(method, fresh, rows, size),
        _loading_row(f"{method} + ZeroPool", online, rows, size) | pool,
    ]
