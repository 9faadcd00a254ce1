"""Homomorphic encryption of data columns, queried with ordinary pandas.

Importing the package gives every Series and DataFrame the accessor `.he`.
"""

import importlib as _importlib
import platform as _platform
from importlib import metadata as _metadata
from typing import Any as _Any

from hecache import _core, _unpickle, caches, paillier, threshold  # noqa: F401
from hecache._arrays import functions as _functions  # noqa: F401
from hecache._arrays.tensor import EncryptedTensor
from hecache._arrays.wire import dumps, loads
from hecache._base import exports as _exports
from hecache._base.job import default_threads as _default_threads
from hecache._column.number import EncryptedNumber
from hecache._keys.encryptor import Encryptor
from hecache._keys.fahe import FAHE1, FAHE2
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, load_key
from hecache._keys.schemes import BGV, CKKS, Paillier, keygen
from hecache._parquet import accessors as _accessors  # noqa: F401
from hecache._parquet import as_bytes as _as_bytes  # noqa: F401
from hecache._parquet.reader import read_parquet
from hecache.errors import (
    CapacityError,
    CorruptDataError,
    Error,
    InsecureSchemeWarning,
    WrongKeyError,
)

__version__: str = _core.__version__

__all__ = [
    "BGV",
    "CKKS",
    "FAHE1",
    "FAHE2",
    "CapacityError",
    "CorruptDataError",
    "EncryptedNumber",
    "EncryptedTensor",
    "Encryptor",
    "Error",
    "EvaluationKey",
    "InsecureSchemeWarning",
    "Paillier",
    "PublicKey",
    "SecretKey",
    "WrongKeyError",
    "build_info",
    "caches",
    "dumps",
    "keygen",
    "load_key",
    "loads",
    "paillier",
    "read_parquet",
    "threshold",
]


def __getattr__(name: str) -> _Any:
    """The optional parts are imported on first use."""
    if name in ("dask", "flower", "openfhe", "phe", "reproduce", "sql"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def build_info() -> dict[str, _Any]:
    """Versions, the thread count, and the kernel set in use (`"isa"`)."""
    return {
        "hecache": __version__,
        **_core.build_info(),
        "threads": _default_threads(),
        "python": _platform.python_version(),
        **{name: _metadata.version(name) for name in ("numpy", "pandas", "pyarrow")},
    }


_exports.publish(globals())
