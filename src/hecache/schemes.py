"""Encryption schemes. Each is an immutable, checked choice of parameters with `.keygen()`."""

from __future__ import annotations

from dataclasses import dataclass

from hecache import _core
from hecache._job import check_count
from hecache.keys import SecretKey

__all__ = ["BGV", "keygen"]


@dataclass(frozen=True, kw_only=True)
class BGV:
    """Exact integers and fixed-point numbers, one in each coefficient of a ring. The default.

    The defaults suit any column. Parameters below 128-bit security raise ValueError.

    Args:
        ring_size: Values in a ciphertext, a power of two from 1024 to 32768.
        prime_bits: The length of each prime of the ciphertext modulus, up to 60 bits. Primes of
            at most 50 bits are fastest.
        plaintext_modulus: Above 2^32, and a power of two up to 2^62 or an odd number below 2^60.
    """

    ring_size: int = 4096
    prime_bits: tuple[int, ...] = (50, 50)
    plaintext_modulus: int = 2**62

    def __post_init__(self) -> None:
        if not hasattr(self.prime_bits, "__iter__"):
            raise TypeError(f"prime_bits must be like (50, 50), not {self.prime_bits!r}")
        bits = tuple(check_count("each of prime_bits", each) for each in self.prime_bits)
        object.__setattr__(self, "prime_bits", bits)
        for name, minimum in (("ring_size", 1), ("plaintext_modulus", 2**32 + 1)):
            object.__setattr__(self, name, check_count(name, getattr(self, name), minimum))
        self._build()

    def _build(self) -> _core.Bgv:
        # Anything larger is refused by the core too, and this keeps it within a machine word.
        bits = [min(each, 64) for each in self.prime_bits]
        return _core.Bgv(min(self.ring_size, 2**63), bits, min(self.plaintext_modulus, 2**63))

    def keygen(self) -> SecretKey:
        """A new secret key. Its `.public` is the key to hand out."""
        return SecretKey(self._build().keygen())


def keygen() -> SecretKey:
    """A new secret key for the default scheme; the same as `BGV().keygen()`."""
    return BGV().keygen()
