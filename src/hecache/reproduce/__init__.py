"""The experiments behind the notebooks: a module for each, and a function for each table or figure.

Needs the extra `hecache[reproduce]`. HECACHE_REPRODUCE=quick makes every experiment small.
"""

import importlib as _importlib
import pkgutil as _pkgutil
from typing import Any as _Any

from hecache._base import exports as _exports
from hecache.reproduce._harness.machine import machine
from hecache.reproduce._harness.result import Result

__all__ = ["Result", "machine"]
_exports.publish(globals())


def __getattr__(name: str) -> _Any:
    """The modules are imported on first use."""
    if not name.startswith("_") and any(m.name == name for m in _pkgutil.iter_modules(__path__)):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
