"""Packages that not every Python has."""

import os
import platform
import sys

import pytest

from hecache.openfhe import _wheel


def require_openfhe():
    """OpenFHE's module. Without it the test is skipped, unless CI is known to have it."""
    try:
        return _wheel.load()
    except ImportError as problem:
        expected = sys.version_info[:2] == (3, 10) and platform.machine() == "x86_64"
        if expected and os.environ.get("CI"):
            raise
        pytest.skip(str(problem), allow_module_level=True)
