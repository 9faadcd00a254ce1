"""A key together with a cache and a number of threads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from hecache import _core
from hecache._base.arguments import check_count
from hecache._base.job import Job
from hecache._column.encryption import Options
from hecache._keys.default_key import default_key
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, _encrypt_number


class _Cache:
    """The settings of a cache. `hecache.caches` has the kinds."""

    def _build(self, key: _core.Key) -> _core.Cache:
        raise NotImplementedError


@dataclass(frozen=True)
class _Stats:
    """What a cache holds and has done. All are 0 with no cache.

    `available`, `hits` and `misses` count ciphertexts. `additions`, `multiplications` and
    `encryptions` count online operations; a subtraction is an addition and a product with -1.
    """

    available: int = 0
    cache_bytes: int = 0
    hits: int = 0
    misses: int = 0
    offline_seconds: float = 0.0
    additions: int = 0
    multiplications: int = 0
    encryptions: int = 0
    offline_encryptions: int = 0


def _not_a_key(key: object) -> TypeError:
    if isinstance(getattr(key, "_key", None), _core.Share):
        return TypeError(
            "a share is only one party's part of a key; encrypt with share.public, and decrypt "
            "with share.decrypt_part and he.threshold.combine"
        )
    if isinstance(key, EvaluationKey):
        return TypeError(
            "an evaluation key only packs sums, and can neither encrypt nor decrypt; pass the "
            "public or the secret key"
        )
    return TypeError(
        f"expected a key, not {type(key).__name__}; make one with he.keygen(), or read its file "
        "with he.load_key(path)"
    )


def _not_numbers(numbers: object) -> TypeError:
    return TypeError(
        f"stream takes an iterable of numbers, such as one column, not {type(numbers).__name__}; "
        "for one number use encrypt"
    )


class Encryptor:
    """Encrypts numbers, or columns through `data.he.encrypt(encryptor)`.

    Threads may share one. A copy, a pickle or a forked child has the same settings and none of
    the single-use ciphertexts, so none is ever used twice. Leaving a `with` block closes it.

    Args:
        key: A public or a secret key, or None for the default key.
        cache: One of `hecache.caches`. Without one, everything is encrypted afresh.
        threads: For `fill` and for columns. By default HECACHE_THREADS, or every processor.
    """

    def __init__(
        self,
        key: PublicKey | SecretKey | None,
        cache: _Cache | None = None,
        threads: int | None = None,
    ) -> None:
        if cache is not None and not isinstance(cache, _Cache):
            raise TypeError(f"cache must be like he.caches.ZeroPool(), not {cache!r}")
        self._threads = None if threads is None else min(check_count("threads", threads), 2**16)
        self._key = default_key(create=True) if key is None else key
        if not isinstance(self._key, PublicKey | SecretKey):
            raise _not_a_key(key)
        self._key._require_encrypting()
        self._settings = cache
        self._cache = cache and cache._build(self._key._key)
        self._closed = False

    @property
    def _open_key(self) -> _core.Key:
        if self._closed:
            raise ValueError("the Encryptor is closed; use it inside its `with` block")
        return self._key._key

    @property
    def _encrypter(self) -> _core.Encrypter:
        key = self._open_key
        return self._cache or key

    def fill(self) -> Encryptor:
        """Fill the cache now, on all threads, and return this Encryptor."""
        if isinstance(cache := self._encrypter, _core.Cache):
            with Job("Filling the cache", self._threads) as job:
                cache.fill(job)
        return self

    def encrypt(
        self, number: Any, *, decimals: int | None = None, bound: Any = None, variance: bool = False
    ) -> Any:
        """One number as an EncryptedNumber, or an array as an EncryptedTensor. NaN stays NaN."""
        return _encrypt_number(self._encrypter, number, decimals, bound, variance, self._threads)

    def stream(
        self, numbers: Iterable[Any], *, decimals: int | None = None, bound: Any = None
    ) -> Iterator[Any]:
        """What `encrypt` makes of each item, as it is asked for, and so in constant memory.

        An item that cannot be encrypted raises an error with its position. The iterator can then
        go on with the next.
        """
        # These iterate too, but over characters, keys or column labels.
        if isinstance(numbers, str | bytes | Mapping) or getattr(numbers, "ndim", 1) != 1:
            raise _not_numbers(numbers)
        try:
            items = iter(numbers)
        except TypeError:
            raise _not_numbers(numbers) from None
        Options(decimals, bound)

        def encrypt(position: int, number: Any) -> Any:
            try:
                return self.encrypt(number, decimals=decimals, bound=bound)
            except (TypeError, ValueError) as error:
                raise type(error)(f"item {position} of the stream: {error}") from None

        return map(encrypt, count(), items)

    @property
    def stats(self) -> _Stats:
        """A snapshot of what the cache holds, its offline time and its operation counts."""
        return _Stats(**self._cache.stats()) if self._cache else _Stats()

    def close(self) -> None:
        """Stop background work and wipe the cache."""
        self._closed = True
        if self._cache:
            self._cache.close()

    def __enter__(self) -> Encryptor:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Encryptor, (self._key, self._settings, self._threads)

    def __repr__(self) -> str:
        return f"Encryptor({self._key!r}, cache={self._settings!r}, threads={self._threads})"


def _for_encryption(key: object) -> Encryptor:
    """What the `key` argument of `encrypt` stands for."""
    return key if isinstance(key, Encryptor) else Encryptor(key)  # type: ignore[arg-type]


def _for_decryption(key: object) -> _core.SecretKey:
    """What the `key` argument of `decrypt` stands for."""
    if key is None:
        key = default_key(create=False)
    if isinstance(key, Encryptor):
        key = key._key
    if isinstance(key, PublicKey):
        key.decrypt(None)
    if not isinstance(key, SecretKey):
        raise _not_a_key(key)
    return key._key
