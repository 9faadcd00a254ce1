"""OpenFHE's own Python package, which loads on few Pythons."""

from __future__ import annotations

import importlib
import platform
from typing import Any

from hecache._base import extras


def load() -> Any:
    """The module `openfhe`, or an ImportError that says where it can be had."""
    try:
        return importlib.import_module("openfhe")
    except (ImportError, OSError) as problem:
        raise ImportError(
            f"OpenFHE's wheel does not load on this Python {platform.python_version()} "
            f"({problem}). It runs on x86-64 Linux, under Python 3.10 with glibc 2.35 or later "
            f"and under Python 3.12 on Ubuntu 24.04: there, {extras.remedy('openfhe')}. "
            "import_key, serialize and from_ciphertexts work on bytes under any Python."
        ) from problem
