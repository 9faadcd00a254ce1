"""The caches that add up encrypted powers of a radix: Rache and AStreche."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from hecache import _core
from hecache.caches._base import _PaperCache


def _exponent_within(radix: int, limit: float) -> int:
    """The largest k with radix^k at most the limit, which is at most 2^53."""
    return sum(radix**k <= limit for k in range(1, 54))


@dataclass(frozen=True, kw_only=True)
class _RadixCache(_PaperCache):
    _BASES: ClassVar[tuple[str, ...]] = ("BGV", "CKKS", "Paillier", "OpenFHE BGV", "OpenFHE CKKS")

    radix: int = 2
    pivots: int | None = None
    fraction_pivots: int | None = None
    zeros: int = 256
    refill: bool = True

    def _check(self) -> None:
        self._check_count("radix", 2, 256)
        self._check_count("zeros", 0)
        self._check_flag("refill")
        # Every power of the radix that is used is then exactly a float.
        if self.pivots is not None:
            self._check_count("pivots", 1, _exponent_within(self.radix, 2**53) + 1)
        if self.fraction_pivots is not None:
            self._check_count("fraction_pivots", 0, _exponent_within(self.radix, 2**52))

    def _make_as(self, kind: type[_core._RadixCache], key: _core.Key, copies: int) -> _core.Cache:
        enough = _exponent_within(self.radix, 2**31) + 1
        fitting = _exponent_within(self.radix, min(key.scheme.slot_limit or 2**31, 2**31)) + 1
        whole = self.pivots or fitting
        fraction = enough if self.fraction_pivots is None else self.fraction_pivots
        if key.is_exact:
            fraction = 0
        zeros = 0 if self.unsafe_as_published else self.zeros
        remedy = "lower zeros" + (" or copies" if copies > 1 else "")
        self._require_memory(key, (whole + fraction) * copies + zeros, remedy)
        return kind(
            key, self.unsafe_as_published, zeros, self.refill, self.radix, whole, fraction, copies
        )


@dataclass(frozen=True, kw_only=True)
class Rache(_RadixCache):
    """Sums reused encryptions of the powers of a radix, the pivots. For BGV, CKKS and Paillier.

    The paper randomises a sum with the pivots alone. The default also adds a single-use encryption
    of zero, and is then as safe as `ZeroPool` but slower. In both forms the time taken depends on
    the value's digits.

    Args:
        radix: From 2 to 256.
        pivots: Powers from 1 up. The default holds any value. With fewer, a magnitude must be below
            radix^pivots after scaling: 19.99 is 1999 on an exact scheme, and under CKKS a float
            below 0.5, or one with a `bound`, is scaled towards 2^31.
        fraction_pivots: Powers below 1, which make it Rache+. Only floats under CKKS use them, and
            are rounded to the finest, which `error_bound` includes. The default passes 2^-31.
        zeros: Single-use zeros to hold. With none left, each value costs a fresh encryption.
        refill: Replace used zeros from a background thread.
        unsafe_as_published: Leave out the zero. A few known values then give away all others.
    """

    _LEAK: ClassVar[str] = (
        "builds every ciphertext from the same few, so a few known values give away all the others"
    )

    def _make(self, key: _core.Key) -> _core.Cache:
        return self._make_as(_core.Rache, key, 1)


@dataclass(frozen=True, kw_only=True)
class AStreche(_RadixCache):
    """Like `Rache`, but randomised by a choice among copies of each pivot, with fewer additions.

    The paper starts from one reused encryption of zero and stops at the value's last digit. The
    default takes a single-use zero and goes through every pivot. In both forms the time taken
    depends on the value's digits.

    Args:
        copies: Encryptions of each pivot. The other settings are those of `Rache`.
        unsafe_as_published: Run the paper's steps. Every 0 then has the same ciphertext, and about
            pivots * copies known values give away all others.
    """

    _LEAK: ClassVar[str] = (
        "gives every 0 the same ciphertext, and builds the rest from one table, so enough known "
        "values give away all the others"
    )

    copies: int = 8

    def _check(self) -> None:
        super()._check()
        self._check_count("copies", 1, 2**20)

    def _make(self, key: _core.Key) -> _core.Cache:
        return self._make_as(_core.AStreche, key, self.copies)
