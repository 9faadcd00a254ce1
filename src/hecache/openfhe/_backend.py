"""Schemes whose every operation is a call into OpenFHE: the baseline of the papers' caches."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from hecache import _core
from hecache._base.arguments import check_count
from hecache._keys.keys import SecretKey
from hecache.openfhe import _wheel

# The most bits of modulus at 128-bit security, by the 2024 "Security Guidelines for Implementing
# Homomorphic Encryption". No smaller ring holds two primes.
_SECURE_BITS = {8192: 214, 16384: 430, 32768: 868}
_PRIME_BITS = 60
# Decrypt's roundings reach t * ring_size / 2, which must stay within a quarter of the first prime.
_ROUNDING_ROOM = 2**58


def _check_ring(scheme: BGV | CKKS, level_bits: int) -> None:
    if scheme.ring_size not in _SECURE_BITS:
        raise ValueError(f"ring_size must be 8192, 16384 or 32768, not {scheme.ring_size}")
    # Strictly, since a prime of CKKS may lie just above its power of two.
    deepest = (_SECURE_BITS[scheme.ring_size] - _PRIME_BITS - 1) // level_bits
    if scheme.depth > deepest:
        raise ValueError(
            f"depth {scheme.depth} is below 128-bit security at ring size {scheme.ring_size}, "
            f"where the limit is {deepest}; use a larger ring or less depth"
        )


def _is_prime(odd: int) -> bool:
    """Miller and Rabin's test, which these bases make exact from 19 to 2^48 (Jaeschke, 1993)."""
    twos = ((odd - 1) & (1 - odd)).bit_length() - 1
    rest = odd >> twos
    return all(
        pow(base, rest, odd) == 1 or any(pow(base, rest << k, odd) == odd - 1 for k in range(twos))
        for base in (2, 3, 5, 7, 11, 13, 17)
    )


def new_context(scheme: BGV | CKKS, parameters: Any) -> Any:
    """With the scheme's ring and primes. OpenFHE's `parameters` already say how it encodes."""
    openfhe = _wheel.load()
    parameters.SetSecurityLevel(openfhe.HEStd_128_classic)
    parameters.SetSecretKeyDist(openfhe.UNIFORM_TERNARY)
    parameters.SetRingDim(scheme.ring_size)
    parameters.SetMultiplicativeDepth(scheme.depth)
    parameters.SetFirstModSize(_PRIME_BITS)
    parameters.SetScalingModSize(_PRIME_BITS if isinstance(scheme, BGV) else scheme.scale_bits)
    # With these two, OpenFHE adds no prime and drops none unasked.
    parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
    parameters.SetKeySwitchTechnique(openfhe.BV)
    context = openfhe.GenCryptoContext(parameters)
    context.Enable(openfhe.PKE)
    context.Enable(openfhe.LEVELEDSHE)
    return context


def _keygen(scheme: BGV | CKKS, parameters: Any) -> SecretKey:
    make_context = functools.partial(new_context, scheme, parameters)
    return SecretKey(_core.openfhe_backend_keygen(make_context, isinstance(scheme, BGV)))


@dataclass(frozen=True, kw_only=True)
class BGV:
    """OpenFHE's own BGV, with one exact value in a ciphertext. Keys and values cannot be saved.

    Parameters below 128-bit security raise ValueError.

    Args:
        ring_size: 8192, 16384 or 32768.
        depth: Primes of 60 bits beyond the first. Each gives the noise that much more room.
        plaintext_modulus: A prime that is 1 modulo 2 * ring_size, above 2^32 and below
            2^58 / ring_size. The default suits every ring.
    """

    ring_size: int = 8192
    depth: int = 1
    plaintext_modulus: int = 2**43 - 37 * 2**16 + 1

    def __post_init__(self) -> None:
        for name, minimum in (("ring_size", 1), ("depth", 1), ("plaintext_modulus", 2**32 + 1)):
            object.__setattr__(self, name, check_count(name, getattr(self, name), minimum))
        _check_ring(self, _PRIME_BITS)
        t, order, limit = (
            self.plaintext_modulus,
            2 * self.ring_size,
            _ROUNDING_ROOM // self.ring_size,
        )
        # OpenFHE ends the process if it is given a composite.
        if t >= limit or t % order != 1 or not _is_prime(t):
            raise ValueError(
                f"plaintext_modulus must be a prime below 2^{limit.bit_length() - 1} that is 1 "
                f"modulo {order}, such as {BGV.plaintext_modulus}, not {t}"
            )

    def keygen(self) -> SecretKey:
        """A new secret key. Raises ImportError where OpenFHE's wheel does not load."""
        parameters = _wheel.load().CCParamsBGVRNS()
        parameters.SetPlaintextModulus(self.plaintext_modulus)
        return _keygen(self, parameters)


@dataclass(frozen=True, kw_only=True)
class CKKS:
    """OpenFHE's own CKKS, with one value in a ciphertext. Keys and values cannot be saved.

    `.he.info()` gives the `error_bound` of a column or a result. Integers and decimals stay exact.
    Parameters below 128-bit security raise ValueError.

    Args:
        ring_size: 8192, 16384 or 32768.
        depth: Primes of `scale_bits` bits beyond the first. A product with a real needs 2.
        scale_bits: From 30 to 59. Each further bit halves the noise of a value.
    """

    ring_size: int = 8192
    depth: int = 1
    scale_bits: int = 59

    def __post_init__(self) -> None:
        for name in ("ring_size", "depth", "scale_bits"):
            object.__setattr__(self, name, check_count(name, getattr(self, name)))
        if not 30 <= self.scale_bits < _PRIME_BITS:
            raise ValueError(f"scale_bits must be from 30 to 59, not {self.scale_bits}")
        _check_ring(self, self.scale_bits)

    def keygen(self) -> SecretKey:
        """A new secret key. Raises ImportError where OpenFHE's wheel does not load."""
        parameters = _wheel.load().CCParamsCKKSRNS()
        parameters.SetBatchSize(1)
        return _keygen(self, parameters)
