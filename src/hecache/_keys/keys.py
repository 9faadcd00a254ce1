"""Public, secret and evaluation keys, and their files."""

from __future__ import annotations

import contextlib
import errno
import functools
import hashlib
import io
import math
import os
import re
import unicodedata
import warnings
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from hecache import _core
from hecache._base import streams
from hecache._base.disk import StrPath, atomic_file
from hecache._base.job import Job
from hecache._column import encryption
from hecache._column.number import EncryptedNumber, box
from hecache._numbers import clear
from hecache.errors import Error, InsecureSchemeWarning, WrongKeyError

# Twice the largest public or secret key that the parameters allow.
_MAX_FILE_BYTES = 2**25
# The core's limit on the entries, and room for the envelope and the parameters.
_MAX_EVALUATION_BYTES = 2**30 + 2**10
# From the envelope in docs/formats/index.md.
_MAGIC, _KIND_OFFSET = b"\x89HECACHE", 10
_KINDS = {b"\1": "public", b"\2": "secret", b"\3": "locked", b"\7": "evaluation"}
_KINDS |= {b"\x17": "share", b"\x18": "ceremony"}
_JSON_KEY = re.compile(rb'\s*\{.*"kty"\s*:\s*"DAJ"', re.DOTALL)


def _kind_in(head: bytes) -> str | None:
    return _KINDS.get(head[_KIND_OFFSET:]) if head.startswith(_MAGIC) else None


def key_kind(path: Path) -> str | None:
    """Which kind of key a regular file holds, if any."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return _kind_in(file.read(_KIND_OFFSET + 1))


def holds_key(path: Path) -> bool:
    """One of ours, or one in python-paillier's JSON."""
    if not path.is_file() or key_kind(path):
        return path.is_file()
    with path.open("rb") as file:
        return _JSON_KEY.match(file.read(2**16)) is not None


def _passphrase_bytes(passphrase: str | bytes | None) -> bytes | None:
    if passphrase is None:
        return None
    if not isinstance(passphrase, str | bytes):
        raise TypeError(f"passphrase must be text or bytes, not {type(passphrase).__name__}")
    if not passphrase:
        raise ValueError("the passphrase is empty; give one, or leave passphrase= out")
    if isinstance(passphrase, bytes):
        return passphrase
    # The codec's exception holds the passphrase, so it is not chained.
    with contextlib.suppress(UnicodeEncodeError):
        return passphrase.encode()
    raise ValueError(
        "the passphrase is not valid Unicode; pass it as bytes, as os.fsencode(passphrase) gives"
    )


def _spellings(passphrase: bytes) -> list[bytes]:
    """Composed, as it is and decomposed: systems differ in how they type an accented letter.

    A key is locked under the first. One from an earlier release may be under any.
    """
    try:
        text = passphrase.decode()
    except UnicodeDecodeError:
        return [passphrase]
    forms = unicodedata.normalize("NFC", text), text, unicodedata.normalize("NFD", text)
    return [form.encode() for form in dict.fromkeys(forms)]


def _wipe(data: bytearray) -> None:
    data[:] = bytes(len(data))


def write_new(path: Any, data: bytes | bytearray, *, secret: bool = False) -> None:
    if streams.is_file(path):
        if secret:
            raise TypeError("a secret is saved only to a file of its own; pass a path")
        return streams.write_all(path, bytes(data))
    path = Path(path).expanduser()
    try:
        with atomic_file(path, overwrite=False, mode=0o600 if secret else 0o666) as file:
            # Unbuffered, so that Python keeps no copy.
            written = 0
            while written < len(data):
                written += os.write(file.fileno(), memoryview(data)[written:])
    except FileExistsError:
        reason = "a key never overwrites a file; choose another name, or move that file away"
        raise FileExistsError(errno.EEXIST, reason, str(path)) from None


def save_secret(key: Any, path: StrPath, passphrase: str | bytes | None) -> None:
    """For the core's secret key, share or party."""
    lock = _passphrase_bytes(passphrase)
    data = _core.write_key(key, lock and _spellings(lock)[0])
    try:
        write_new(path, data, secret=True)
    finally:
        _wipe(data)


@functools.singledispatch
def encrypt_array(array: Any, encrypter: Any, options: Any, threads: int | None) -> Any:
    """What `encrypt` does with a NumPy array. The layer of tensors registers that."""
    raise NotImplementedError


def _encrypt_number(
    encrypter: _core.Encrypter,
    number: Any,
    decimals: int | None,
    bound: Any,
    variance: bool,
    threads: int | None = None,
) -> Any:
    if isinstance(number, np.ndarray):
        options = encryption.Options(decimals, bound, variance)
        return encrypt_array(number, encrypter, options, threads)
    if getattr(number, "ndim", 0) and hasattr(number, "index"):
        raise TypeError(
            "this encrypts one number; for a column or a table use data.he.encrypt(key)"
        )
    plain = decimals is None and bound is None and variance is False
    given = None if plain else encryption.Options(decimals, bound, variance)
    return box(encryption.encrypt_number(number, encrypter, given))


class _Key:
    _key: _core.Key

    @property
    def id(self) -> str:
        """32 hex digits that a key pair shares with all that it encrypts. Messages show 8."""
        return self._key.key_id

    def _require_encrypting(self) -> None:
        """Raises TypeError if this key cannot encrypt."""

    def encrypt(
        self, number: Any, *, decimals: int | None = None, bound: Any = None, variance: bool = False
    ) -> Any:
        """One number as an EncryptedNumber, or an array as an EncryptedTensor. NaN stays NaN.

        With `variance`, it can be assigned to a column that was encrypted so, keeping `std`.
        """
        self._require_encrypting()
        return _encrypt_number(self._key, number, decimals, bound, variance)

    def token(self, value: Any, domain: str) -> Any:
        """The token of a value, to compare with columns that were tokenized in this domain.

        A list gives an array of tokens, for `isin`. Only the secret key makes tokens.
        """
        return token_of(value, domain, self._key)

    def __repr__(self) -> str:
        return f"<hecache.{type(self).__name__} {self.id:.8} ({self._key.scheme.name})>"


class PublicKey(_Key):
    """A key that encrypts and cannot decrypt. It is safe to share, copy and pickle.

    That of a symmetric scheme, FAHE1 or FAHE2, only names its secret key and cannot encrypt.
    """

    # A key pair from OpenFHE has many public keys, which only its secret can recognise. It is not
    # saved or pickled, and no other kind of public key has it.
    _secret: _core.SecretKey | None = None

    def __init__(self, key: _core.Key) -> None:
        if not isinstance(key, _core.Key) or isinstance(key, _core.SecretKey):
            raise TypeError("a public key comes from key.public or he.load_key(path)")
        self._key = key

    @property
    def public(self) -> PublicKey:
        """This key, so that `key.public` suits either kind."""
        return self

    @functools.cached_property
    def fingerprint(self) -> str:
        """32 hex digits of a hash of this very key, for checking that a copy is the right one.

        It is the `id`, except for a key from OpenFHE, whose id follows only from its key tag.
        """
        if not _core.openfhe_is_imported(self._key.scheme):
            return self.id
        return hashlib.sha256(_core.write_key(self._key, None)).hexdigest()[:32]

    def _shares_secret_with(self, other: PublicKey) -> bool:
        return self._secret is not None and _core.openfhe_is_pair(self._secret, other._key)

    def _require_encrypting(self) -> None:
        if isinstance(scheme := self._key.scheme, _core.Fahe):
            raise TypeError(
                f"{scheme.name} is symmetric, so its public key can evaluate but cannot encrypt; "
                "encrypt with the secret key, or use he.BGV() if others must encrypt"
            )

    def save(self, path: StrPath | BinaryIO) -> None:
        """Write the key to a file object or a new file. An existing one raises FileExistsError."""
        write_new(path, _core.write_key(self._key, None))

    def decrypt(self, value: Any, *, exact: bool = False) -> NoReturn:
        """Raises TypeError: only the secret key decrypts."""
        raise TypeError("a public key cannot decrypt; load the secret key with he.load_key(path)")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey) or self.id != other.id:
            return False
        return (
            self.fingerprint == other.fingerprint
            or self._shares_secret_with(other)
            or other._shares_secret_with(self)
        )

    def __hash__(self) -> int:
        return hash(self.id)


class EvaluationKey:
    """A key with which a server packs sums into few ciphertexts.

    It can neither encrypt nor decrypt, and is safe to share, copy and pickle.
    """

    def __init__(self, key: _core.EvaluationKey) -> None:
        if not isinstance(key, _core.EvaluationKey):
            raise TypeError(
                "an evaluation key comes from key.evaluation_key() or he.load_key(path)"
            )
        self._key = key

    @property
    def id(self) -> str:
        """The id of the key pair that it belongs to."""
        return self._key.key_id

    def save(self, path: StrPath | BinaryIO) -> None:
        """Write the key to a file object or a new file. An existing one raises FileExistsError."""
        write_new(path, _core.write_evaluation_key(self._key))

    def __copy__(self) -> EvaluationKey:
        return self

    def __deepcopy__(self, memo: object) -> EvaluationKey:
        return self

    def __repr__(self) -> str:
        return f"<hecache.EvaluationKey {self.id:.8} ({self._key.scheme.name})>"


class SecretKey(_Key):
    """A key that decrypts. It also encrypts: under BGV and CKKS, into ciphertexts of half the size.

    It leaves memory only through `save`: it cannot be pickled, and is wiped when it is freed.
    """

    _key: _core.SecretKey

    def __init__(self, key: _core.SecretKey) -> None:
        if not isinstance(key, _core.SecretKey):
            raise TypeError("a secret key comes from he.keygen() or he.load_key(path)")
        self._key = key

    @property
    def public(self) -> PublicKey:
        """The half that cannot decrypt. It encrypts, unless the scheme is symmetric."""
        public = PublicKey(self._key.public_key)
        if _core.openfhe_is_imported(self._key.scheme):
            public._secret = self._key
        return public

    def evaluation_key(self) -> EvaluationKey:
        """A new key with which a server can pack sums. It is safe to share, and 3.7 MB by default.

        Raises:
            TypeError: This is not a key of `he.BGV`.
            CapacityError: The parameters leave no room for its noise, or it would pass 1 GiB.
        """
        if not isinstance(scheme := self._key.scheme, _core.Bgv):
            raise TypeError(
                f"only keys of he.BGV have evaluation keys, and this is a key of {scheme.name}; "
                "encrypt under a key from he.keygen(), or leave the sums as they are"
            )
        with Job("Making the evaluation key") as job:
            return EvaluationKey(_core.EvaluationKey(self._key, job))

    def save(self, path: StrPath, *, passphrase: str | bytes | None = None) -> None:
        """Write the key to a new file that only its owner can read.

        An existing file raises FileExistsError. With a passphrase, the file is encrypted.
        """
        save_secret(self._key, path, passphrase)

    def decrypt(self, value: Any, *, exact: bool = False) -> Any:
        """A number or a tensor in the clear, or a Series or DataFrame as `.he.decrypt` gives it.

        Floats are rounded once, correctly. With `exact`, the result is an int, a Decimal or a
        Fraction instead. A null, such as the mean of no rows, gives NaN.
        """
        return decrypt_value(value, self, exact)

    def __copy__(self) -> SecretKey:
        return self

    def __deepcopy__(self, memo: object) -> SecretKey:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a secret key cannot be pickled; pass key.public, or call he.load_key(path) where the "
            "secret is needed"
        )


@functools.singledispatch
def decrypt_value(value: Any, key: SecretKey, exact: bool) -> Any:
    """What `key.decrypt` does. Each kind of table registers its own types."""
    if isinstance(value, EncryptedNumber):
        return value._decrypt(key._key, "the value", exact)
    if clear.is_null(value):
        return math.nan
    raise TypeError(
        f"expected an encrypted number, Series, DataFrame or tensor, not {type(value).__name__}"
    )


@functools.singledispatch
def token_of(value: Any, domain: str, key: _core.Key) -> Any:
    """What `key.token` does. The layer that knows the types of values registers them."""
    raise TypeError(f"a value of type {type(value).__name__} has no token")


@functools.singledispatch
def from_core(key: Any) -> Any:
    """What a key file holds. `he.threshold` registers its shares and parties."""
    return SecretKey(key) if isinstance(key, _core.SecretKey) else PublicKey(key)


def _from_bytes(data: bytes | memoryview, passphrase: bytes | None = None) -> PublicKey | SecretKey:
    key: PublicKey | SecretKey = from_core(_core.read_key(data, passphrase))
    return key


def _read_head(file: Any) -> bytes:
    """Up to the kind. A pipe may give it in pieces."""
    return bytes(streams.read_up_to(file, _KIND_OFFSET + 1))


def _read_evaluation_key(file: io.FileIO, head: bytes) -> EvaluationKey:
    """It is no secret, so its buffer may grow as the bytes come."""
    data = bytearray(head)
    while len(data) <= _MAX_EVALUATION_BYTES and (piece := file.read(2**20)):
        data += piece
    return EvaluationKey(_core.read_evaluation_key(data))


def _read_key(file: io.FileIO, head: bytes, passphrase: bytes | None) -> PublicKey | SecretKey:
    # A pipe has no size. One byte more than any key shows a file to be too long.
    data = bytearray(min(os.fstat(file.fileno()).st_size or _MAX_FILE_BYTES, _MAX_FILE_BYTES) + 1)
    try:
        size = len(head)
        data[:size] = head
        while count := file.readinto(memoryview(data)[size:]):
            size += count
        with memoryview(data)[:size] as content:
            *others, last = [None] if passphrase is None else _spellings(passphrase)
            for spelling in others:
                with contextlib.suppress(WrongKeyError):
                    return _from_bytes(content, spelling)
            return _from_bytes(content, last)
    finally:
        _wipe(data)


def _read_file_object(file: Any) -> PublicKey | SecretKey | EvaluationKey:
    """A file object keeps copies that cannot be wiped, so no secret is read from one."""
    head = _read_head(file)
    if _kind_in(head) not in ("public", "evaluation", None):
        raise TypeError("a secret is read only from a file of its own; pass its path")
    if _kind_in(head) == "evaluation":
        return _read_evaluation_key(file, head)
    return _from_bytes(head + streams.read_up_to(file, _MAX_FILE_BYTES))


def load_key(
    path: Any, *, passphrase: str | bytes | None = None
) -> PublicKey | SecretKey | EvaluationKey | Any:
    """Read a public, a secret or an evaluation key, or a `he.threshold.Share` or `Party`.

    A public or an evaluation key may also come from a binary file object.
    A passphrase for a secret key that is not locked draws a warning.

    Raises:
        CorruptDataError: The file is damaged, or is no key file.
        WrongKeyError: The file is locked, and the passphrase is missing or wrong.
    """
    secret = _passphrase_bytes(passphrase)
    if streams.is_file(path):
        return _read_file_object(path)
    path = Path(path).expanduser()
    with path.open("rb", buffering=0) as file:
        head = _read_head(file)
        try:
            if _kind_in(head) == "evaluation":
                return _read_evaluation_key(file, head)
            key = _read_key(file, head, secret)
        except (Error, ValueError) as error:
            raise type(error)(f"key file {str(path)!r}: {error}") from None
    if secret is not None and _kind_in(head) in ("secret", "share", "ceremony"):
        warnings.warn(
            f"the secret key in {str(path)!r} is not locked, so anyone who reads the file has it; "
            "lock a copy with key.save(new_path, passphrase=...), and delete this file",
            stacklevel=2,
        )
    if isinstance(key, SecretKey) and (name := key._key.scheme.name).startswith("FAHE"):
        message = f"{name} is experimental and has no claimed security level"
        warnings.warn(f"{message}; use he.BGV() for real data", InsecureSchemeWarning, stacklevel=2)
    return key
