"""Silca and SilcaZ, which make a ciphertext from one single-use mask."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from hecache import _core
from hecache._base.arguments import check_count
from hecache._keys.schemes import BGV
from hecache.caches._masks import _MaskCache

_SHOWS_ZERO = "encrypts 0 as a ciphertext of zeros, which anyone can recognise"
_LARGEST_RANGE = 2**31


@dataclass(frozen=True)
class Silca(_MaskCache):
    """Zhao's singular caching on CKKS: one single-use Enc(r) for each value m.

    The result is Enc(r) + (m - r), an ordinary ciphertext. An empty buffer falls back to fresh
    encryption.

    Args:
        range: The paper's N, from 2 to 2^31. There are floor(log2 N) buffers, each for one random
            r up to N. An integer or a decimal past it, counted in units of its last place, is
            refused. Floats are scaled to fit, so all are taken.
        buffer_length: Ciphertexts in each buffer, of 256 KiB with the default scheme. See
            `buffer_length_for`.
        refill: Keep the buffers full from a background thread.
        unsafe_as_published: Return Enc(r) * (m / r), as the paper does. On OpenFHE this spends a
            level, and so needs a depth of 2.
    """

    _BASES = ("CKKS", "OpenFHE CKKS")
    _LEAK = _SHOWS_ZERO
    _NEED = "divides by a real, where SilcaZ divides modulo the plaintext modulus"

    range: int = _LARGEST_RANGE
    buffer_length: int = 8
    refill: bool = True

    @staticmethod
    def buffer_length_for(values: int, *, speedup: float, range: int = _LARGEST_RANGE) -> int:
        """The least length that lasts for this many values, by section III-E of the paper.

        The rule counts on one thread that refills meanwhile, and on buffers that drain evenly.

        Args:
            values: How many will be encrypted without a pause.
            speedup: The time of a fresh encryption over that of the online step.
            range: As for the cache.
        """
        values = check_count("values", values)
        buffers = check_count("range", range, 2).bit_length() - 1
        if isinstance(speedup, bool) or not isinstance(speedup, Real):
            raise TypeError(f"speedup must be a number, not {speedup!r}")
        if not 1 <= float(speedup) < math.inf:
            raise ValueError(f"speedup must be finite and at least 1, not {speedup!r}")
        return max(math.ceil((1 - 1 / Fraction(float(speedup))) * values / buffers), 1)

    def _check(self) -> None:
        super()._check()
        self._check_count("range", 2, _LARGEST_RANGE)

    def _make(self, key: _core.Key) -> _core.Cache:
        return _core.Silca(key, self._mask_settings(key, self.range.bit_length() - 1), self.range)


@dataclass(frozen=True)
class SilcaZ(_MaskCache):
    """Silca for exact numbers, on BGV with a prime plaintext modulus t.

    There are floor(log2 t) buffers, each for one random r. The result for m is Enc(r) + (m - r),
    an ordinary ciphertext. An empty buffer falls back to fresh encryption.

    Args:
        buffer_length: Ciphertexts in each buffer, of 192 KiB with a key from `scheme()`.
        refill: Keep the buffers full from a background thread.
        unsafe_as_published: Return Enc(r) * (m / r mod t), as the paper does.
    """

    _BASES = ("BGV", "OpenFHE BGV")
    _LEAK = _SHOWS_ZERO
    _NEED = "divides modulo a prime plaintext modulus, where Silca divides by a real"

    buffer_length: int = 8
    refill: bool = True

    def scheme(self) -> BGV:
        """A scheme whose keys have room for this cache."""
        # The largest prime below 2^53. A product with t / 2 leaves the noise over 25 bits to grow.
        return BGV(ring_size=8192, prime_bits=(50, 50, 50), plaintext_modulus=2**53 - 111)

    def _make(self, key: _core.Key) -> _core.Cache:
        return _core.SilcaZ(key, self._mask_settings(key, _core.SilcaZ.buffer_count(key)))
