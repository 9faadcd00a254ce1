"""What pickles name. Stored pickles import these, so they can be neither moved nor renamed."""

from __future__ import annotations

import contextlib
import importlib
import pickle
import sys
from typing import Any

from hecache import _core, keys
from hecache._column import serial, whole
from hecache._column.number import box
from hecache._pandas.array import EncryptedArray
from hecache._pandas.dtype import EncryptedDtype
from hecache.errors import Error


def _prepare_dask() -> None:
    """Dask's scheduler and workers first meet encrypted data here, and must learn its dtype."""
    if "dask.dataframe" in sys.modules:
        with contextlib.suppress(ImportError):
            importlib.import_module("hecache.dask")


def number(data: bytes) -> Any:
    _prepare_dask()
    return box(serial.from_bytes(data))


def array(data: bytes) -> EncryptedArray:
    _prepare_dask()
    return EncryptedArray(serial.from_bytes(data))


def dtype(name: str) -> EncryptedDtype:
    _prepare_dask()
    return EncryptedDtype.construct_from_string(name)


def public_key(data: bytes) -> keys.PublicKey | keys.SecretKey:
    return keys._from_bytes(data)


def whole_number(data: bytes) -> whole.WholeNumber:
    return whole.from_bytes(data)


def layout(data: bytes) -> Any:
    members = pickle.loads(_core.read_column(data)[0])
    kind = getattr(importlib.import_module("hecache.paillier"), members["kind"], None)
    if kind is None or members.keys() != {"kind", *kind._MEMBERS}:
        raise Error("the pickle holds a layout that this release does not know; upgrade hecache")
    restored = object.__new__(kind)
    restored._restore(members)
    return restored
