"""Where generated and downloaded data are kept."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def folder() -> Path:
    """HECACHE_CACHE, or else hecache in the user's cache folder."""
    if chosen := os.environ.get("HECACHE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hecache")


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The file `name`, which `write` makes if need be, in an empty folder that it may also use.

    The file appears in one step, and other processes that want it wait instead of making it too.
    """
    path = folder() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_name(f".{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    write(staged := Path(scratch, name))
                    staged.replace(path)
    return path
