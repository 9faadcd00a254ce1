import os
import platform
import subprocess
import sys
import textwrap
from pathlib import Path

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


def python_command(code, *args):
    return [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]


def run_python(code, *args, env=None, **options):
    """Run code in a new interpreter, which must exit cleanly, and return the finished process."""
    paths = {"PYTHONPATH": str(Path(__file__).parent)}
    process = subprocess.run(
        python_command(code, *args),
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **paths, **(env or {})},
        **options,
    )
    assert process.returncode == 0, process.stderr
    return process
