"""FAHE1 and FAHE2, the symmetric schemes of Cominetti and Simplicio."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import ClassVar

from hecache import _core
from hecache._base.arguments import check_count, check_flag
from hecache._keys.keys import SecretKey
from hecache.errors import InsecureSchemeWarning


@dataclass(frozen=True, kw_only=True)
class _Fahe:
    _VARIANT: ClassVar[int]

    lambda_: int = 128
    message_bits: int = 32
    alpha: int = 12
    unsafe_as_published: bool = False

    def __post_init__(self) -> None:
        for name in ("lambda_", "message_bits", "alpha"):
            object.__setattr__(self, name, check_count(name, getattr(self, name)))
        check_flag("unsafe_as_published", self.unsafe_as_published)
        self._build()
        message = f"FAHE{self._VARIANT} is experimental and has no claimed security level"
        if self.unsafe_as_published:
            message += (
                ". As published, gamma is a third of the default, which makes it easier for "
                "lattice reduction to find the key, and so every value"
            )
        warnings.warn(f"{message}; use he.BGV() for real data", InsecureSchemeWarning, stacklevel=3)

    def _build(self) -> _core.Fahe:
        # Anything larger is refused by the core too, and this keeps it within a machine word.
        sizes = [min(each, 2**16) for each in (self.lambda_, self.message_bits, self.alpha)]
        return _core.Fahe(self._VARIANT, sizes[0], sizes[1], sizes[2], self.unsafe_as_published)

    @property
    def gamma(self) -> int:
        """The bits of a fresh ciphertext, which holds 32 bits of one value."""
        return self._build().gamma

    def keygen(self) -> SecretKey:
        """A new secret key, which is the only key that encrypts."""
        return SecretKey(self._build().keygen())


@dataclass(frozen=True, kw_only=True)
class FAHE1(_Fahe):
    """Exact numbers, each hidden in a large multiple of a secret prime. Experimental.

    It has no claimed security level, and warns with InsecureSchemeWarning. It is symmetric, so a
    key's `.public` cannot encrypt.

    Args:
        lambda_: Bits of noise, from 128 to 512, or from 32 with `unsafe_as_published`.
        message_bits: From 32 to 128. Numbers of any width are exact with any choice.
        alpha: From 2 to 64. One ciphertext adds up at most 2^(alpha - 1) terms, and a longer sum
            takes several.
        unsafe_as_published: Use the paper's gamma, a third of the default.
    """

    _VARIANT: ClassVar[int] = 1


@dataclass(frozen=True, kw_only=True)
class FAHE2(_Fahe):
    """As FAHE1, with smaller ciphertexts and the message at a secret position. Experimental.

    Args:
        lambda_: Bits of noise, from 128 to 512, or from 32 with `unsafe_as_published`.
        message_bits: From 33 to 128. They hold a whole sum, so 32 + alpha leaves room for every
            term that alpha allows.
        alpha: From 2 to 64. One ciphertext adds up at most 2^(alpha - 1) terms, and a longer sum
            takes several.
        unsafe_as_published: Use the paper's gamma, a third of the default.
    """

    _VARIANT: ClassVar[int] = 2

    message_bits: int = 44
