"""What Dask must know of the dtype, and the way that its methods are diverted."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import dask.dataframe as dd
from dask.dataframe.dask_expr._groupby import GroupBy
from dask.dataframe.dispatch import make_meta_dispatch, meta_nonempty
from dask.dataframe.extensions import make_array_nonempty, make_scalar
from dask.tokenize import normalize_token

from hecache._column import serial
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._keys.keys import PublicKey
from hecache._pandas.array import EncryptedArray, EncryptedDtype


def is_encrypted(dtype: Any) -> bool:
    return isinstance(dtype, EncryptedDtype)


def any_encrypted(data: Any) -> bool:
    """Whether a Series or a table, of pandas or of Dask, has an encrypted column."""
    return any(map(is_encrypted, data.dtypes if data.ndim == 2 else [data.dtype]))


def divert(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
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
        if not isinstance(data, dd.Series | dd.DataFrame) or not any_encrypted(data):
            return original(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        result = replacement(original, dict(call.arguments))
        return original(*args, **kwargs) if result is NotImplemented else result

    setattr(owner, name, diverted)


def _sample(dtype: EncryptedDtype) -> EncryptedArray:
    """Dask tries each operation on two made-up rows. Clear ones suit any key."""
    return EncryptedArray(NumericColumn(Linear(2, (), 1), dtype._plain))


def _itself(number: EncryptedNumber, index: Any = None) -> EncryptedNumber:
    return number


def _token(values: EncryptedArray | EncryptedNumber) -> tuple[str, bytes]:
    """Dask would pickle each row."""
    return type(values).__name__, serial.fingerprint(values._column)


make_array_nonempty.register(EncryptedDtype, _sample)
for _dispatcher in (make_meta_dispatch, meta_nonempty, make_scalar):
    _dispatcher.register(EncryptedNumber, _itself)
normalize_token.register((EncryptedArray, EncryptedNumber), _token)
normalize_token.register(PublicKey, lambda key: ("hecache.PublicKey", key.id))
