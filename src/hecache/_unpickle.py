"""The pickles of encrypted data, which docs/formats/index.md specifies.

Stored pickles import the public functions here, so they can be neither moved nor renamed.
"""

from __future__ import annotations

import contextlib
import copyreg
import pickle
import sys
from collections.abc import Callable
from typing import Any

import pandas as pd

from hecache import _core, paillier
from hecache._arrays import wire
from hecache._arrays.tensor import EncryptedTensor
from hecache._column import hidden, serial, tokens
from hecache._column import paillier as phe_numbers
from hecache._column.number import EncryptedNumber, box
from hecache._keys import keys
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.label_array import HiddenArray, HiddenDtype
from hecache._pandas.label_scalars import HiddenValue, Token
from hecache._pandas.token_array import TokenArray, TokenDtype
from hecache._pandas.token_index import TokenIndex
from hecache.errors import Error
from hecache.paillier._shared import Sealed


def _prepare_dask() -> None:
    """Dask's scheduler and workers first meet encrypted data here, and must learn its dtype."""
    if "dask.dataframe" in sys.modules:
        with contextlib.suppress(ImportError):
            import hecache.dask  # noqa: F401


def number(data: bytes) -> Any:
    _prepare_dask()
    return box(serial.from_bytes(data))


def array(data: bytes) -> EncryptedArray:
    _prepare_dask()
    return EncryptedArray(serial.from_bytes(data))


def tensor(data: bytes) -> Any:
    return wire.loads(data)


def dtype(name: str) -> Any:
    _prepare_dask()
    kinds: dict[str, Any] = {"hidden": HiddenDtype, "token": TokenDtype}
    return kinds.get(name.partition("[")[0], EncryptedDtype).construct_from_string(name)


def hidden_array(data: bytes) -> HiddenArray:
    _prepare_dask()
    return HiddenArray(hidden.from_bytes(data))


def token_array(data: bytes) -> TokenArray:
    _prepare_dask()
    return TokenArray(tokens.from_bytes(data))


def hidden_value(data: bytes) -> Any:
    return hidden_array(data)[0]


def token(data: bytes) -> Any:
    return token_array(data)[0]


def public_key(data: bytes) -> keys.PublicKey | keys.SecretKey:
    return keys._from_bytes(data)


def evaluation_key(data: bytes) -> keys.EvaluationKey:
    return keys.EvaluationKey(_core.read_evaluation_key(data))


def whole_number(data: bytes) -> phe_numbers.WholeNumber:
    return phe_numbers.from_bytes(data)


def layout(data: bytes) -> Any:
    members = pickle.loads(_core.read_column(data)[0])
    kind = getattr(paillier, members["kind"], None)
    if kind is None or members.keys() != {"kind", *kind._MEMBERS}:
        raise Error("the pickle holds a layout that this release does not know; upgrade hecache")
    restored = object.__new__(kind)
    restored._restore(members)
    return restored


def _layout_bytes(sealed: Sealed) -> bytes:
    members = pickle.dumps({"kind": sealed._KIND, **sealed._stored()}, protocol=4)
    return _core.write_column(members, [])


def _register(kind: type[Any], load: Callable[[Any], Any], store: Callable[[Any], Any]) -> None:
    """In place of `__reduce__`, for which the lower layers would have to import this module."""
    copyreg.pickle(kind, lambda value: (load, (store(value),)))


_register(EncryptedNumber, number, lambda own: serial.number_to_bytes(own._column))
_register(EncryptedArray, array, lambda own: serial.to_bytes(own._column))
_register(EncryptedTensor, tensor, wire.dumps)
for _dtype in (EncryptedDtype, HiddenDtype, TokenDtype):
    _register(_dtype, dtype, lambda own: own.name)
_register(HiddenArray, hidden_array, lambda own: hidden.to_bytes(own._column))
_register(TokenArray, token_array, lambda own: tokens.to_bytes(own._column))
_register(HiddenValue, hidden_value, lambda own: hidden.to_bytes(own.column()))
_register(Token, token, lambda own: tokens.to_bytes(own.column()))
copyreg.pickle(TokenIndex, lambda own: (pd.Index, (own.array, None, False, own.name)))
_register(keys.PublicKey, public_key, lambda own: bytes(_core.write_key(own._key, None)))
_register(keys.EvaluationKey, evaluation_key, lambda own: _core.write_evaluation_key(own._key))
_register(phe_numbers.WholeNumber, whole_number, phe_numbers.to_bytes)
for _kind in Sealed.__subclasses__():
    _register(_kind, layout, _layout_bytes)
