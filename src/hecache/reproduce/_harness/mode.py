"""Quick mode shows that an experiment runs. Full mode, the default, gives figures worth reading."""

import os
from typing import TypeVar

T = TypeVar("T")


def mode() -> str:
    chosen = os.environ.get("HECACHE_REPRODUCE") or "full"
    if chosen not in ("quick", "full"):
        raise ValueError(f"HECACHE_REPRODUCE is {chosen!r}; set it to 'quick' or 'full'")
    return chosen


def pick(*, quick: T, full: T) -> T:
    return quick if mode() == "quick" else full
