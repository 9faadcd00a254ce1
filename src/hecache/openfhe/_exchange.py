"""Keys and ciphertexts, as OpenFHE's live objects or their binary serialisations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from hecache import _core
from hecache._base.arguments import check_count
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column.encryption import Options
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._keys.keys import PublicKey, SecretKey
from hecache._numbers import number_type
from hecache._pandas.array import EncryptedArray
from hecache._pandas.columnwise import column_name, numeric_column
from hecache.errors import WrongKeyError
from hecache.openfhe import _slots, _wheel

_Bytes = bytes | bytearray | memoryview


def _is_live(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "openfhe"


def _as_bytes(value: Any, *classes: str) -> _Bytes:
    if isinstance(value, _Bytes):
        return value
    if _is_live(value) and type(value).__name__ in classes:
        openfhe = _wheel.load()
        return bytes(openfhe.Serialize(value, openfhe.BINARY))
    hint = ""
    if isinstance(value, str) or hasattr(value, "read_bytes"):
        hint = "; serialise with BINARY rather than JSON, and read a file with Path.read_bytes"
    elif hasattr(value, "secretKey"):
        hint = "; pass its publicKey or its secretKey"
    raise TypeError(
        f"expected OpenFHE's {' or '.join(classes)}, or the bytes of its binary serialisation, "
        f"not {type(value).__name__}{hint}"
    )


def _checked_decimals(decimals: int) -> int:
    return Options(decimals).decimals or 0


def import_key(context: Any, key: Any) -> PublicKey | SecretKey:
    """OpenFHE's public or secret key as a hecache key. The two halves of a pair get one id.

    Args:
        context: A BGV or CKKS `CryptoContext`, or its binary serialisation.
        key: A `PublicKey` or a `PrivateKey` of that context, or its binary serialisation.

    Raises:
        ValueError: The context has a setting that hecache cannot match exactly.
        WrongKeyError: The key is of another context.
        CorruptDataError: The bytes are damaged.
    """
    imported = _core.openfhe_read_key(
        _as_bytes(context, "CryptoContext"), _as_bytes(key, "PublicKey", "PrivateKey")
    )
    return SecretKey(imported) if isinstance(imported, _core.SecretKey) else PublicKey(imported)


def _store_of(encrypted: Any, decimals: int, packed: bool) -> _core.Store:
    if isinstance(encrypted, EncryptedNumber):
        column, what = encrypted._column, "the value"
    elif isinstance(encrypted, pd.Series | EncryptedArray):
        series = pd.Series(encrypted, copy=False)
        column, what = numeric_column(series), column_name(series)
    else:
        raise TypeError(
            f"expected one encrypted Series or number, not {type(encrypted).__name__}; export a "
            "table column by column"
        )
    return _slots.bare_store(column, _checked_decimals(decimals), packed, what)


def _write(store: _core.Store) -> list[bytes]:
    require_memory(store.summarize().memory, "OpenFHE's ciphertexts", "export them in batches")
    with Job("Serialising") as job:
        return _core.openfhe_write_store(store, job)


def serialize(encrypted: Any, *, decimals: int = 0, packed: bool = True) -> list[bytes]:
    """An encrypted Series or number as OpenFHE's binary ciphertexts, in row order.

    Args:
        decimals: States that the slots hold the values times 10^decimals, as cents do for 2.
        packed: States that every ciphertext but the last is full. With False, each holds one row.

    Raises:
        ValueError: The slots are not just the rows at that scale. The message has the remedy.
    """
    return _write(_store_of(encrypted, decimals, packed))


def to_ciphertexts(
    encrypted: Any, context: Any, *, decimals: int = 0, packed: bool = True
) -> list[Any]:
    """As `serialize`, but a list of `openfhe.Ciphertext` for use with `context`."""
    openfhe = _wheel.load()
    store = _store_of(encrypted, decimals, packed)
    if not _core.openfhe_is_context(_as_bytes(context, "CryptoContext"), store.scheme):
        raise WrongKeyError(
            "the values were encrypted for another OpenFHE context; pass the one that their key "
            "was imported from"
        )
    pending = _write(store)[::-1]
    with Job("Loading ciphertexts") as job:
        total, loaded = len(pending), []
        while pending:
            job(1 - len(pending) / total)
            loaded.append(openfhe.DeserializeCiphertextString(pending.pop(), openfhe.BINARY))
    return loaded


def from_ciphertexts(
    ciphertexts: Any,
    key: PublicKey | SecretKey,
    *,
    rows: int | pd.Index,
    decimals: int = 0,
    packed: bool = True,
) -> pd.Series:
    """OpenFHE's ciphertexts as an encrypted Series.

    Args:
        ciphertexts: One `openfhe.Ciphertext` or its binary serialisation, or several in row order.
        key: The imported key that they are under. The public one is enough.
        rows: The number of rows, or the index that the Series is to have.
        decimals: The slots hold the values times 10^decimals. A product has its factors' total.
        packed: With False, each ciphertext gives one row, from its first slot.

    Raises:
        WrongKeyError: A ciphertext is under another key.
        CorruptDataError: The bytes are damaged.
    """
    if not isinstance(key, PublicKey | SecretKey) or not _core.openfhe_is_imported(key._key.scheme):
        raise TypeError(f"key must be one that he.openfhe.import_key returned, not {_name(key)}")
    index = rows if isinstance(rows, pd.Index) else pd.RangeIndex(check_count("rows", rows, 0))
    decimals, size = _checked_decimals(decimals), len(index)
    if isinstance(ciphertexts, _Bytes | str) or not isinstance(ciphertexts, Iterable):
        ciphertexts = [ciphertexts]
    data = [_as_bytes(each, "Ciphertext") for each in ciphertexts]

    per_block = key._key.slots if packed else 1
    if len(data) != (needed := -(-size // per_block)):
        raise ValueError(
            f"{size:,} rows at {per_block:,} each take {needed:,} ciphertexts, not {len(data):,}; "
            "correct rows=, or pass packed=False if each ciphertext holds one row"
        )
    with Job("Reading ciphertexts") as job:
        store = _core.openfhe_read_store(key._key, data, size, per_block, job)
    kind = number_type.INT if key._key.is_exact and not decimals else number_type.FLOAT
    column = NumericColumn(Linear(size, (Term(store, range(size)),), 0, 10**decimals), kind)
    return pd.Series(EncryptedArray(column), index=index, copy=False)


def _name(key: object) -> str:
    return repr(key) if isinstance(key, PublicKey | SecretKey) else type(key).__qualname__
