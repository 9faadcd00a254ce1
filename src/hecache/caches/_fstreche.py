"""FStreche, which makes a ciphertext from single-use encryptions of decimal digits."""

from __future__ import annotations

from dataclasses import dataclass

from hecache import _core
from hecache.caches._masks import _MaskCache

# Ten digits, for the integer part and for the fraction.
_BUFFERS = 20


@dataclass(frozen=True)
class FStreche(_MaskCache):
    """Streamed caching on CKKS: two single-use ciphertexts for each decimal digit, and one zero.

    An empty buffer falls back to fresh encryption. On OpenFHE it spends a level, and so needs a
    depth of 2.

    Args:
        digits: Places before the point, from 1 to 10. Ten hold any value. With fewer, a float may
            be refused if it is below 1 or has a `bound=`, since it is then scaled up towards 2^31.
        fraction_digits: Places after the point, up to 15. A float is rounded to them, which its
            `error_bound` includes. Integers and decimals use none.
        buffer_length: Ciphertexts in each of the 20 buffers, of 256 KiB with the default scheme.
        refill: Keep the buffers full from a background thread.
        unsafe_as_published: Stop at the value's last digit, as the paper does.
    """

    _BASES = ("CKKS", "OpenFHE CKKS")
    _LEAK = "shows how many digits a value has, in its timing and its bounds"
    _NEED = "multiplies ciphertexts by fractions"

    digits: int = 10
    fraction_digits: int = 6
    buffer_length: int = 16
    refill: bool = True

    def _check(self) -> None:
        super()._check()
        self._check_count("digits", 1, 10)
        self._check_count("fraction_digits", 0, 15)

    def _make(self, key: _core.Key) -> _core.Cache:
        settings = self._mask_settings(key, _BUFFERS)
        return _core.FStreche(key, settings, self.digits, self.fraction_digits)
