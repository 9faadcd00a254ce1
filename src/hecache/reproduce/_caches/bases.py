"""Caches for timing, and the base schemes under them, which are OpenFHE's and hecache's."""

from __future__ import annotations

from typing import Any

import hecache as he
from hecache.openfhe import _wheel
from hecache.openfhe._backend import new_context
from hecache.reproduce._harness.measure import environment, knowingly_insecure

OPENFHE, OURS = "OpenFHE", "hecache"

# One key of each has room for all its caches. Every ring has 8,192 coefficients.
SCHEMES: dict[tuple[str, str], Any] = {
    (OPENFHE, "CKKS"): he.openfhe.CKKS(depth=2),
    (OPENFHE, "BGV"): he.openfhe.BGV(),
    (OURS, "CKKS"): he.caches.Smuche().scheme(),
    (OURS, "BGV"): he.caches.SilcaZ().scheme(),
}
# Past 2^32, OpenFHE's own Decrypt is off by a factor, which only the backend corrects.
_SMALL_MODULUS = 2**32 - 2**20 + 1


def make_keys(scheme: str) -> tuple[dict[str, he.SecretKey], list[str]]:
    """A key for each base that loads, and what was left out."""
    keys, left_out = {}, []
    try:
        # OpenFHE reads this as it loads.
        with environment(OMP_NUM_THREADS="1"):
            keys[OPENFHE] = SCHEMES[OPENFHE, scheme].keygen()
    except ImportError:
        left_out.append("OpenFHE's base, whose wheel does not load; see docs/guide/openfhe.md")
    keys[OURS] = SCHEMES[OURS, scheme].keygen()
    return keys, left_out


def make_cache(name: str, *, published: bool = False, **settings: Any) -> Any:
    """One of `he.caches`, without the warning, and without a refill, which is a second thread."""
    if published:
        settings["unsafe_as_published"] = True
    with knowingly_insecure():
        return getattr(he.caches, name)(refill=False, **settings)


class BareOpenFhe:
    """OpenFHE with the backend's ring and prime sizes, for slots and for single calls."""

    def __init__(self, scheme: str, *, packed: bool) -> None:
        openfhe, like = _wheel.load(), SCHEMES[OPENFHE, scheme]
        self._is_exact = scheme == "BGV"
        if self._is_exact:
            parameters = openfhe.CCParamsBGVRNS()
            parameters.SetPlaintextModulus(_SMALL_MODULUS)
            self.slots: int = like.ring_size if packed else 1
        else:
            parameters = openfhe.CCParamsCKKSRNS()
            self.slots = like.ring_size // 2 if packed else 1
            parameters.SetBatchSize(self.slots)
        self.context = new_context(like, parameters)
        self._keys = self.context.KeyGen()

    def operand(self, value: float) -> Any:
        """A clear number as EvalAdd and EvalMult take it."""
        return self.context.MakePackedPlaintext([value]) if self._is_exact else float(value)

    def encrypt(self, values: list[float]) -> Any:
        context = self.context
        encode = context.MakePackedPlaintext if self._is_exact else context.MakeCKKSPackedPlaintext
        return context.Encrypt(self._keys.publicKey, encode(values))

    def decrypt(self, ciphertext: Any) -> list[float]:
        plain = self.context.Decrypt(self._keys.secretKey, ciphertext)
        values = plain.GetPackedValue() if self._is_exact else plain.GetRealPackedValue()
        return list(values[: self.slots])
