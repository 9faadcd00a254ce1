"""What the papers' caches share."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import ClassVar

from hecache import _core
from hecache._base.arguments import check_count, check_flag
from hecache._base.memory import require_memory
from hecache._keys.encryptor import _Cache
from hecache._keys.schemes import BGV, CKKS
from hecache.errors import InsecureSchemeWarning


@dataclass(frozen=True)
class _PaperCache(_Cache):
    """A cache that encrypts one value a ciphertext, repaired unless `unsafe_as_published`."""

    # The names of the schemes that it runs on, the best suited first.
    _BASES: ClassVar[tuple[str, ...]]
    # What the published form gives away, to follow "<name> as published".
    _LEAK: ClassVar[str]
    # Why it cannot run under one of OpenFHE's two schemes, to follow "since it".
    _NEED: ClassVar[str] = ""

    unsafe_as_published: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self._check_flag("unsafe_as_published")
        self._check()
        if self.unsafe_as_published:
            warnings.warn(
                f"{type(self).__name__} as published {self._LEAK}; leave out unsafe_as_published "
                "for real data",
                InsecureSchemeWarning,
                stacklevel=3,
            )

    def __setstate__(self, state: dict[str, object]) -> None:
        """A copy or a pickle is checked, and warns, as the original did."""
        vars(self).update(state)
        self.__post_init__()

    def scheme(self) -> BGV | CKKS:
        """A scheme whose keys have room for this cache."""
        return CKKS() if self._BASES[0] == "CKKS" else BGV()

    def _check(self) -> None:
        """Raises for a bad setting."""

    def _make(self, key: _core.Key) -> _core.Cache:
        """The cache for a supported key. Raises CapacityError if the key has too little room."""
        raise NotImplementedError

    def _build(self, key: _core.Key) -> _core.Cache:
        name, found = type(self).__name__, key.scheme.name
        if key.has_whole_slots:
            if found.removeprefix("OpenFHE ") not in self._BASES:
                raise ValueError(
                    f"{name} cannot run under a key imported from {found}, since it {self._NEED}; "
                    f"import the key of a {self._BASES[0]} context, or use he.caches.ZeroPool()"
                )
        elif found not in self._BASES:
            raise ValueError(
                f"{name} runs on {', '.join(self._BASES)}, not on {found}; make a key with the "
                "cache's .scheme().keygen(), or use he.caches.ZeroPool()"
            )
        return self._make(key)

    def _check_count(self, name: str, minimum: int = 1, maximum: int = 2**32) -> None:
        count = check_count(name, getattr(self, name), minimum)
        if count > maximum:
            raise ValueError(f"{name} must be at most {maximum:,}, not {count:,}")
        object.__setattr__(self, name, count)

    def _check_flag(self, name: str) -> None:
        check_flag(name, getattr(self, name))

    def _require_memory(self, key: _core.Key, ciphertexts: int, remedy: str) -> None:
        size = ciphertexts * key.ciphertext_memory(key.slots)
        require_memory(size, f"a cache of {ciphertexts:,} ciphertexts", remedy)
