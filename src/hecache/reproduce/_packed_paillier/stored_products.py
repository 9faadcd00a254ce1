"""Algorithm 3 as section 4.1 gives it: from stored products of random subsets, and inverses.

NumPy plans a slice of all the segments at once, and the core multiplies, with the routine that
hecache's own sums use.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

import hecache as he
from hecache import _core
from hecache._base.job import Job
from hecache._numbers.integers import Indices, Mask
from hecache.reproduce._harness.measure import require

# A ciphertext in each row, little-endian.
Ciphertexts = NDArray[np.uint8]
# In place of a row's number: the empty product, which takes no multiplication.
_NONE = -1


def encrypt(values: Indices, key: he.PublicKey) -> Ciphertexts:
    """Blocks of the paper's 32-bit slots, but only as many of them as hecache's blocks have."""
    slots = key._key.slots
    cells = np.pad(values, (0, -len(values) % slots)).reshape(-1, slots)
    require(cells.min() >= 0 and cells.sum(axis=0).max() < 2**32, "a slice would overflow")
    with Job("Encrypting") as job:
        return _core.encrypt_whole(key._key.scheme, cells.astype("<u4").view(np.uint8), job)


@dataclass(frozen=True)
class Answer:
    """A ciphertext for each slice, of which only that slice's slot counts."""

    products: Ciphertexts
    rows: int
    multiplications: int

    def average(self, key: he.SecretKey) -> Fraction:
        with Job("Decrypting") as job:
            plain = _core.decrypt_whole(key._key, self.products, 4 * len(self.products), job)
        return Fraction(sum(plain.view("<u4").diagonal().tolist()), self.rows)


class StoredProducts:
    """Blocks, their inverses, and as many products again: three times the column's space."""

    def __init__(self, blocks: Ciphertexts, key: he.PublicKey, segment: int) -> None:
        self._scheme, self._slots = key._key.scheme, key._key.slots
        count, width = blocks.shape
        segments = -(-count // segment)
        self._bits = 1 << np.arange(segment)
        self._distances = self._members(np.arange(2**segment)).sum(axis=1)
        # Rows of the table. Those past the last block stay unused.
        self._blocks = np.arange(segments * segment).reshape(segments, segment)
        self._inverses, stored = (
            self._blocks + self._blocks.size,
            self._blocks + 2 * self._blocks.size,
        )
        self._scratch = 3 * self._blocks.size
        self._table = np.zeros((self._scratch + segments * self._slots, width), np.uint8)

        self._table[:count] = blocks
        for row, block in zip(self._inverses.flat, blocks, strict=False):
            power = int.from_bytes(block.tobytes(), "little"), -1
            inverse = _core.paillier_combine(self._scheme, [power], False)
            self._table[row] = np.frombuffer(inverse.to_bytes(width, "little"), np.uint8)

        # The subsets are public, and seeded so that every run counts the same multiplications.
        drawn = np.random.default_rng(segment).integers(2**segment, size=stored.shape)
        self._subsets = drawn & ((self._blocks < count) @ self._bits)[:, None]
        factors = np.where(self._members(self._subsets), self._blocks[:, None], _NONE)
        with Job("Multiplying") as job:
            self._table[stored.ravel()], _ = self._multiply(factors.reshape(-1, segment), job)
        self._stored = np.where(self._subsets > 0, stored, _NONE)

    def _members(self, subsets: Indices) -> Mask:
        members: Mask = subsets[..., None] & self._bits > 0
        return members

    def _multiply(self, factors: Indices, job: Job) -> tuple[Ciphertexts, int]:
        """The product of each line of `factors`, and the multiplications that they took."""
        used = factors != _NONE
        starts = np.append(0, used.sum(axis=1).cumsum())
        products = _core.multiply_subsets(self._scheme, self._table, factors[used], starts, job)
        return products, int(used.sum() - used.any(axis=1).sum())

    def total(self, where: Mask) -> Answer:
        """The server's work. It never falls back on Algorithm 2, as in the paper's Figure 10."""
        segments, segment = self._blocks.shape
        weights = np.pad(where, (0, self._blocks.size * self._slots - len(where)))
        wanted = self._bits @ weights.reshape(segments, segment, self._slots)
        # For each segment: the stored subsets and then the slices', and the rows of their products.
        subsets = np.hstack([self._subsets, wanted])
        rows = np.hstack([self._stored, np.full_like(wanted, _NONE)])
        each, free, multiplications = np.arange(segments), self._scratch, 0
        with Job("Summing") as job:
            for known, target in enumerate(wanted.T, segment):
                nearest = self._distances[subsets[:, :known] ^ target[:, None]].argmin(axis=1)
                start, changes = rows[each, nearest], subsets[each, nearest] ^ target
                rows[:, known] = np.where(target > 0, start, _NONE)
                # A block that joins is multiplied in, and one that leaves is divided out.
                steps = np.where(self._members(target), self._blocks, self._inverses)
                factors = np.column_stack([start, np.where(self._members(changes), steps, _NONE)])
                new = np.flatnonzero((changes > 0) & (target > 0))
                rows[new, known] = places = free + np.arange(len(new))
                self._table[places], count = self._multiply(factors[new], job)
                free, multiplications = free + len(new), multiplications + count
            products, count = self._multiply(rows[:, segment:].T, job)
        return Answer(products, int(where.sum()), multiplications + count)
