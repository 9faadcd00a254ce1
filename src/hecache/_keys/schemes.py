"""Encryption schemes. Each is an immutable, checked choice of parameters with `.keygen()`."""

from __future__ import annotations

from dataclasses import dataclass

from hecache import _core
from hecache._base.arguments import check_count
from hecache._keys.keys import SecretKey


def _check_prime_bits(lengths: tuple[int, ...]) -> tuple[int, ...]:
    if not hasattr(lengths, "__iter__"):
        raise TypeError(f"prime_bits must be like (50, 50), not {lengths!r}")
    checked = tuple(check_count("each of prime_bits", each) for each in lengths)
    if max(checked, default=0) > 60:
        raise ValueError(f"a prime must have 17 to 60 bits, not {max(checked)}")
    return checked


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
        object.__setattr__(self, "prime_bits", _check_prime_bits(self.prime_bits))
        for name, minimum in (("ring_size", 1), ("plaintext_modulus", 2**32 + 1)):
            object.__setattr__(self, name, check_count(name, getattr(self, name), minimum))
        self._build()

    @classmethod
    def roomy(cls) -> BGV:
        """Parameters with room for flooding noise, which shared keys and hidden queries need.

        A ciphertext holds twice the values of the default, and each takes twice the bytes.
        """
        return cls(ring_size=8192, prime_bits=(50, 50, 50, 50))

    def _build(self) -> _core.Bgv:
        # Anything larger is refused by the core too, and this keeps it within a machine word.
        return _core.Bgv(
            min(self.ring_size, 2**63), self.prime_bits, min(self.plaintext_modulus, 2**63)
        )

    def keygen(self) -> SecretKey:
        """A new secret key. Its `.public` is the key to hand out."""
        return SecretKey(self._build().keygen())


@dataclass(frozen=True, kw_only=True)
class CKKS:
    """Approximate floats of any size, one in each slot of a ring.

    `.he.info()` gives the `error_bound` of a column or a result. Integers and decimals stay exact.
    Parameters below 128-bit security raise ValueError.

    Args:
        ring_size: Twice the values in a ciphertext, a power of two from 8192 to 32768.
        prime_bits: The length of each prime of the ciphertext modulus, up to 60 bits. Together they
            need 106 bits more than the scale, and any beyond that make sums finer and larger.
        scale_bits: From 40 to 128. Each further bit halves the error of a value.
    """

    ring_size: int = 8192
    prime_bits: tuple[int, ...] = (50, 50, 50, 50)
    scale_bits: int = 64

    def __post_init__(self) -> None:
        object.__setattr__(self, "prime_bits", _check_prime_bits(self.prime_bits))
        for name in ("ring_size", "scale_bits"):
            object.__setattr__(self, name, check_count(name, getattr(self, name)))
        self._build()

    def _build(self) -> _core.Ckks:
        # Anything larger is refused by the core too, and this keeps it within a machine word.
        return _core.Ckks(min(self.ring_size, 2**63), self.prime_bits, min(self.scale_bits, 2**16))

    def keygen(self) -> SecretKey:
        """A new secret key. Its `.public` is the key to hand out."""
        return SecretKey(self._build().keygen())


@dataclass(frozen=True)
class Paillier:
    """Exact integers and fixed-point numbers, packed into Paillier ciphertexts.

    Much slower than BGV, but a ciphertext is under a kilobyte, and other libraries know the scheme.

    Args:
        bits: The length of the modulus n, from 2048 to 8192. 3072 gives 128-bit security.
        s: Damgard and Jurik's exponent, from 1 to 16. A ciphertext holds s times the values in
            (s + 1) / 2 times the space, and is slower.
    """

    bits: int = 3072
    s: int = 1

    def __post_init__(self) -> None:
        for name in ("bits", "s"):
            object.__setattr__(self, name, check_count(name, getattr(self, name)))
        if not 2048 <= self.bits <= 8192:
            raise ValueError(
                f"bits must be from 2048 to 8192, not {self.bits}; 3072 gives 128-bit security"
            )
        if self.s > 16:
            raise ValueError(f"s must be from 1 to 16, not {self.s}")

    def keygen(self) -> SecretKey:
        """A new secret key. Its `.public` is the key to hand out."""
        return SecretKey(_core.paillier_keygen(self.bits, self.s))


def keygen() -> SecretKey:
    """A new secret key for the default scheme; the same as `BGV().keygen()`."""
    return BGV().keygen()
