"""The mod that decrypts the model before a client trains, and encrypts its reply."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, Context, Message, MessageType, RecordDict

from hecache._base.arguments import check_count
from hecache._base.disk import StrPath
from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import SecretKey, load_key
from hecache.caches import ZeroPool
from hecache.flower import _records


class EncryptionMod:
    """For `ClientApp(mods=[...])`. The app sees clear arrays, and the server only encrypted ones.

    List it first, so that it encrypts what the other mods have finished with.

    Args:
        key: The secret key that the clients share, the path of its file, or a function that gives
            either from the client's `Context`.
        decimals: The places to which floats are rounded. The strategy needs the same.
        bound: The largest magnitude of a float. The strategy needs the same.
        pool: The most ciphertexts to prepare while the client trains. With 0, none are.
    """

    def __init__(
        self,
        key: SecretKey | StrPath | Callable[[Context], SecretKey | StrPath],
        *,
        decimals: int = 7,
        bound: Any = 200,
        pool: int = 4096,
    ) -> None:
        self._key = key if callable(key) or isinstance(key, str | os.PathLike) else _secret(key)
        self._encoding = _records.Encoding(decimals, bound)
        self._pool = check_count("pool", pool, minimum=0)

    def __call__(
        self, message: Message, context: Context, call_next: Callable[[Message, Context], Message]
    ) -> Message:
        key = _secret(self._key(context) if callable(self._key) else self._key)
        message.content = _changed(message.content, lambda arrays: _records.decrypt(arrays, key))
        with Encryptor(key, self._pool_for(message, key)) as encryptor:
            reply = call_next(message, context)
            if reply.has_content():
                reply.content = _changed(reply.content, lambda own: self._encrypt(own, encryptor))
        return reply

    def _pool_for(self, message: Message, key: SecretKey) -> ZeroPool | None:
        """A client that trains sends back a model as large as the one that it got."""
        if message.metadata.message_type.partition(".")[0] != MessageType.TRAIN:
            return None
        needed = sum(
            -(-math.prod(array.shape) // key._key.slots)
            * self._encoding.digits(_records.is_float(array))
            for arrays in message.content.array_records.values()
            for array in arrays.values()
        )
        return ZeroPool(capacity) if (capacity := min(needed, self._pool)) else None

    def _encrypt(self, arrays: ArrayRecord, encryptor: Encryptor) -> ArrayRecord:
        encrypted = ArrayRecord()
        for name, array in arrays.items():
            values = array.numpy()
            floats = values.dtype.kind == "f"
            # Flower sends an error's text to the server, so it does not say which element.
            if floats and not np.isfinite(values).all():
                raise ValueError(f"array {name!r} holds NaN or infinity; training has diverged")
            try:
                tensor = encryptor.encrypt(values, **self._encoding.options(floats))
            except (TypeError, ValueError) as error:
                reason = str(error).rpartition("of the array ")[2]
                raise type(error)(f"array {name!r} cannot be encrypted: {reason}") from None
            encrypted[name] = _records.as_array(tensor, str(values.dtype))
        return encrypted


def _secret(key: Any) -> SecretKey:
    key = load_key(key) if isinstance(key, str | os.PathLike) else key
    if not isinstance(key, SecretKey):
        raise TypeError(
            f"a client decrypts the average, so it needs the secret key, not {type(key).__name__}"
        )
    return key


def _changed(content: RecordDict, change: Callable[[ArrayRecord], ArrayRecord]) -> RecordDict:
    """A copy, since the server or the app may still hold the original."""
    return RecordDict(
        {
            name: change(record) if isinstance(record, ArrayRecord) else record
            for name, record in content.items()
        }
    )
