"""The base schemes under the caches, OpenFHE's and hecache's, and packed encryption on each."""

from __future__ import annotations

from typing import Any

import pandas as pd

import hecache as he
from hecache.openfhe import _wheel
from hecache.openfhe._backend import _PRIME_BITS
from hecache.reproduce._caches.costs import agree
from hecache.reproduce._harness.measure import Timing, environment, measure
from hecache.reproduce._harness.mode import pick

OPENFHE, OURS = "OpenFHE", "hecache"

# One key of each has room for all its caches. Every ring has 8,192 coefficients.
SCHEMES: dict[tuple[str, str], Any] = {
    (OPENFHE, "CKKS"): he.openfhe.CKKS(depth=2),
    (OPENFHE, "BGV"): he.openfhe.BGV(),
    (OURS, "CKKS"): he.caches.Smuche().scheme(),
    (OURS, "BGV"): he.caches.SilcaZ().scheme(),
}
# Short enough to keep memory small, and to end before a progress bar would appear.
_PACKED_BATCH = 2**18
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
        parameters.SetRingDim(like.ring_size)
        parameters.SetMultiplicativeDepth(like.depth)
        parameters.SetFirstModSize(_PRIME_BITS)
        parameters.SetScalingModSize(_PRIME_BITS if self._is_exact else like.scale_bits)
        parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
        parameters.SetKeySwitchTechnique(openfhe.BV)
        self.context = openfhe.GenCryptoContext(parameters)
        self.context.Enable(openfhe.PKE)
        self.context.Enable(openfhe.LEVELEDSHE)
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

    def time_packed(self, column: pd.Series) -> Timing:
        values = column.head(self.slots * pick(quick=1, full=4)).tolist()
        blocks = [values[at : at + self.slots] for at in range(0, len(values), self.slots)]

        def is_right(ciphertexts: list[Any]) -> bool:
            found = [value for each in ciphertexts for value in self.decrypt(each)]
            return agree(found[: len(values)], values)

        timing = measure(lambda: list(map(self.encrypt, blocks)), is_right, pick(quick=1, full=2))
        return timing.scaled(-(-len(column) // self.slots) / len(blocks))


def time_packed(key: he.SecretKey, column: pd.Series) -> Timing:
    """hecache's packed encryption on one thread. In full mode every row is really encrypted."""
    taken = column.head(pick(quick=2**14, full=len(column)))
    encryptor = he.Encryptor(key.public, threads=1)

    def time_batch(batch: pd.Series) -> float:
        return measure(
            lambda: batch.he.encrypt(encryptor),
            lambda encrypted: agree(key.decrypt(encrypted), batch),
            repeats=2 if len(taken) < _PACKED_BATCH else 0,
        ).median

    starts = range(0, len(taken), _PACKED_BATCH)
    seconds = sum(time_batch(taken.iloc[at : at + _PACKED_BATCH]) for at in starts)
    return Timing(seconds, seconds).scaled(len(column) / len(taken))
