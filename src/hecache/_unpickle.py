"""What pickles name. Stored pickles import these, so they can be neither moved nor renamed."""

from __future__ import annotations

import pickle
from typing import Any

from hecache import _core, keys
from hecache._column import serial, whole
from hecache._column.number import box
from hecache._pandas.array import EncryptedArray
from hecache._pandas.dtype import EncryptedDtype


def number(data: bytes) -> Any:
    return box(serial.from_bytes(data))


def array(data: bytes) -> EncryptedArray:
    return EncryptedArray(serial.from_bytes(data))


def dtype(name: str) -> EncryptedDtype:
    return EncryptedDtype.construct_from_string(name)


def public_key(data: bytes) -> keys.PublicKey | keys.SecretKey:
    return keys._from_bytes(data)


def whole_number(data: bytes) -> whole.WholeNumber:
    return whole.from_bytes(data)


def layout(data: bytes) -> Any:
    kind, attributes = pickle.loads(_core.read_column(data)[0])
    restored = object.__new__(kind)
    vars(restored).update(attributes)
    return restored
