"""What Dask must know of the dtype, and the way that its methods are diverted."""

from __future__ import annotations

import functools
import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe import backends
from dask.dataframe.dask_expr._groupby import GroupBy
from dask.dataframe.dispatch import make_meta_dispatch, meta_nonempty
from dask.dataframe.extensions import make_array_nonempty, make_scalar
from dask.tokenize import normalize_token

from hecache._column import hidden, serial, tokens
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.strings import Strings
from hecache._keys.keys import PublicKey
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.label_array import HiddenArray, HiddenDtype, LabelDtype
from hecache._pandas.token_array import TokenArray, TokenDtype
from hecache._pandas.token_index import TokenIndex


def is_encrypted(dtype: Any) -> bool:
    return isinstance(dtype, EncryptedDtype)


def any_encrypted(data: Any) -> bool:
    """Whether a Series or a table, of pandas or of Dask, has an encrypted column."""
    return any(map(is_encrypted, data.dtypes if data.ndim == 2 else [data.dtype]))


def any_protected(data: Any) -> bool:
    """As `any_encrypted`, but hidden columns and tokens count too, also in the index."""
    meta = getattr(data, "_meta", data)
    dtypes = [*(meta.dtypes if meta.ndim == 2 else [meta.dtype])]
    dtypes += [level.dtype for level in getattr(meta.index, "levels", [meta.index])]
    return any(isinstance(dtype, EncryptedDtype | LabelDtype) for dtype in dtypes)


def divert(
    owner: Any,
    name: str,
    replacement: Callable[..., Any],
    applies: Callable[[Any], bool] = any_encrypted,
) -> None:
    """Offers each call of one of Dask's functions to `replacement`, with its arguments by name.

    Dask has no hook for a dtype's own reductions. `replacement` gets the original function first,
    and may return NotImplemented to let the call go on. It never sees a call on a clear table, so
    a change in Dask's signatures cannot break those.
    """
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def diverted(*args: Any, **kwargs: Any) -> Any:
        subject = args[0] if args else kwargs.get(next(iter(signature.parameters)))
        data = subject.obj if isinstance(subject, GroupBy) else subject
        if not isinstance(data, dd.Series | dd.DataFrame) or not applies(data):
            return original(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        result = replacement(original, dict(call.arguments))
        return original(*args, **kwargs) if result is NotImplemented else result

    setattr(owner, name, diverted)


def _sample(dtype: EncryptedDtype) -> EncryptedArray:
    """Dask tries each operation on two made-up rows. Clear ones suit any key."""
    return EncryptedArray(NumericColumn(Linear(2, (), 1), dtype._plain))


def _sample_tokens(dtype: TokenDtype) -> TokenArray:
    made_up = Strings.of(bytes([each]) * tokens.SHORTEST_TOKEN for each in (0, 1))
    return TokenArray(tokens.join(made_up, np.arange(2), dtype.plain, dtype.domain, None))


def _sample_index(index: pd.Index, original: Any = backends._nonempty_index) -> pd.Index:
    """Dask knows only pandas' own classes of index, and does not always ask its dispatcher."""
    if isinstance(index, TokenIndex):
        return pd.Index(_sample_tokens(index.dtype), name=index.name)
    return original(index)


def _itself(number: EncryptedNumber, index: Any = None) -> EncryptedNumber:
    return number


def _token(values: EncryptedArray | EncryptedNumber) -> tuple[str, bytes]:
    """Dask would pickle each row."""
    return type(values).__name__, serial.fingerprint(values._column)


def _digest(data: bytes) -> tuple[str, bytes]:
    return "hecache.labels", hashlib.sha256(data).digest()


make_array_nonempty.register(EncryptedDtype, _sample)
make_array_nonempty.register(HiddenDtype, lambda dtype: HiddenArray(hidden.nulls(2, dtype.plain)))
make_array_nonempty.register(TokenDtype, _sample_tokens)
meta_nonempty.register(TokenIndex, _sample_index)
backends._nonempty_index = _sample_index
for _dispatcher in (make_meta_dispatch, meta_nonempty, make_scalar):
    _dispatcher.register(EncryptedNumber, _itself)
normalize_token.register((EncryptedArray, EncryptedNumber), _token)
normalize_token.register(HiddenArray, lambda array: _digest(hidden.to_bytes(array._column)))
normalize_token.register(TokenArray, lambda array: _digest(tokens.to_bytes(array._column)))
normalize_token.register(PublicKey, lambda key: ("hecache.PublicKey", key.id))
