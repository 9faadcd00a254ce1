"""What the caches with circular buffers of single-use ciphertexts share."""

from __future__ import annotations

from hecache import _core
from hecache._base.memory import require_memory
from hecache.caches._base import _PaperCache


class _MaskCache(_PaperCache):
    buffer_length: int
    refill: bool

    def _check(self) -> None:
        self._check_count("buffer_length")
        self._check_flag("refill")

    def _mask_settings(self, key: _core.Key, buffers: int) -> _core.MaskSettings:
        """Raises if the buffers would not fit in memory."""
        require_memory(
            buffers * self.buffer_length * key.ciphertext_memory(1),
            f"a cache of {buffers} buffers of {self.buffer_length:,} ciphertexts",
            "lower buffer_length",
        )
        return _core.MaskSettings(self.unsafe_as_published, self.buffer_length, self.refill)
