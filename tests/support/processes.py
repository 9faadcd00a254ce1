"""Running code in a new interpreter."""

import os
import subprocess
import sys
import textwrap

from tests.support.paths import ROOT


def python_command(code, *args):
    return [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]


def run_python(code, *args, env=None, **options):
    """Run code in a new interpreter, which must exit cleanly, and return the finished process."""
    paths = {"PYTHONPATH": str(ROOT)}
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
