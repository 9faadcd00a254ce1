"""Smuche: one cached pivot, times a clear multiplier."""

from __future__ import annotations

from dataclasses import dataclass

from hecache import _core
from hecache._keys.schemes import CKKS
from hecache.caches._base import _PaperCache

_MOST_STEPS = 2**31
# A pivot's noise is 2^16, and a multiplier reaches 2^31 * steps. Their product must stay below one
# step, so a scale of 94 bits, the most that four fast primes allow, serves this many.
_MOST_STEPS_IN_A_SMALL_RING = 2**23


@dataclass(frozen=True, kw_only=True)
class Smuche(_PaperCache):
    """Multiplies one cached Enc(radix^-i) by the scaled value, and adds a single-use zero.

    It runs on CKKS, and on a BGV with room for the multiplier's noise, such as
    `BGV(ring_size=8192, prime_bits=(50, 50, 50))`. Integers and decimals of any size are exact.

    Args:
        radix: The ratio of one pivot to the next.
        precision: Digits in that radix after the point, to which CKKS floats are rounded once they
            are in their column's unit. radix^precision is at most 2^31.
        zeros: Single-use zeros to hold. With none left, one is made afresh.
        refill: Keep the zeros topped up from a background thread.
        unsafe_as_published: The paper's randomiser, which anyone with the public key can cancel.
    """

    _BASES = ("CKKS", "BGV")
    _LEAK = "gives its values away to anyone with the ciphertexts and the public key"

    radix: int = 10
    precision: int = 6
    zeros: int = 256
    refill: bool = True

    def scheme(self) -> CKKS:
        """A scheme whose keys have room for this precision."""
        if self.radix**self.precision <= _MOST_STEPS_IN_A_SMALL_RING:
            return CKKS(scale_bits=94)
        return CKKS(ring_size=16384, prime_bits=(50,) * 5, scale_bits=128)

    def _check(self) -> None:
        self._check_count("radix", 2, _MOST_STEPS)
        self._check_count("precision", 0, 31)
        self._check_count("zeros", 0)
        self._check_flag("refill")
        if self.radix**self.precision > _MOST_STEPS:
            raise ValueError(
                f"radix^precision must be at most 2^31, not {self.radix}^{self.precision}; "
                "lower the precision"
            )

    def _make(self, key: _core.Key) -> _core.Cache:
        published = self.unsafe_as_published
        if not published:
            self._require_memory(key, self.zeros, "lower zeros=")
        return _core.Smuche(key, published, self.zeros, self.refill, self.radix, self.precision)
