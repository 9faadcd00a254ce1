"""Packages that not every Python has."""

import os
import platform
import sys

import pytest

from hecache.openfhe import _wheel

HAS_FLOWER = sys.version_info >= (3, 11)


def require_openfhe():
    """OpenFHE's module. Without it the test is skipped, unless CI is known to have it."""
    try:
        return _wheel.load()
    except ImportError as problem:
        expected = sys.version_info[:2] == (3, 10) and platform.machine() == "x86_64"
        if expected and os.environ.get("CI"):
            raise
        pytest.skip(str(problem), allow_module_level=True)


def require_flower():
    """Flower needs Python 3.11. Its telemetry is off before it is imported."""
    if not HAS_FLOWER:
        pytest.skip("Flower needs Python 3.11", allow_module_level=True)
    os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
