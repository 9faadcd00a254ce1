"""What the figures were measured on."""

import platform
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from hecache import build_info
from hecache._base.job import cores as cores
from hecache.reproduce._harness.mode import mode


def thread_counts(wanted: Iterable[int]) -> list[int]:
    """Those of `wanted` that this machine has the cores for."""
    return [count for count in wanted if count <= cores()]


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    model = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {cores()} cores"


def machine() -> str:
    """One line with the mode, the processor and the versions, to head a notebook."""
    info = build_info()
    return (
        f"A {mode()} run on {processor()}; hecache {info['hecache']} with {info['isa']} kernels; "
        f"Python {info['python']}, pandas {info['pandas']}."
    )
