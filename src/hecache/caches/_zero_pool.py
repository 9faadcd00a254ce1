"""The production cache."""

from __future__ import annotations

from dataclasses import dataclass

from hecache import _core
from hecache._base.arguments import check_count
from hecache._base.memory import require_memory
from hecache._keys.encryptor import _Cache


@dataclass(frozen=True)
class ZeroPool(_Cache):
    """Encryptions of zero, made ahead of time and each used once.

    Encrypting is then one addition, and the result is exactly an ordinary ciphertext. An empty
    pool falls back to fresh encryption.

    Args:
        capacity: Ciphertexts to hold. With the default scheme, each takes 128 KiB and serves
            4,096 values of up to 32 bits.
        refill: Keep the pool full from a background thread.
    """

    capacity: int = 256
    refill: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "capacity", check_count("capacity", self.capacity))

    def _build(self, key: _core.Key) -> _core.Cache:
        require_memory(
            self.capacity * key.ciphertext_memory(key.slots),
            f"a pool of {self.capacity:,} ciphertexts",
            "lower the capacity"
            + (f", since each one serves {key.slots:,} values" if key.slots > 1 else ""),
        )
        return _core.ZeroPool(key, self.capacity, bool(self.refill))
