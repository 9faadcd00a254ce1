"""The memory that is left."""

import contextlib
import os
from pathlib import Path

from hecache.errors import CapacityError


def available_memory() -> int:
    """Bytes that this process could still use, by the machine's limit and its container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError, IndexError):
        info = Path("/proc/meminfo").read_text()
        limits.append(int(info.split("MemAvailable:")[1].split()[0]) * 1024)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse work before it starts if its result could not be held."""
    if size > 2**28 and size > (available := available_memory()):
        raise CapacityError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory is "
            f"available; {remedy}"
        )
