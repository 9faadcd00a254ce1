"""Which part of pandas is asking.

pandas calls the same hook for a harmless purpose and a harmful one, and passes no hint. It asks for
a common dtype both to show a row and to concatenate, and for objects both to print and to export.
"""

from __future__ import annotations

import sys
from types import FrameType

CONCAT = ("pandas.core.dtypes.concat", "pandas.core.internals.concat", "pandas.core.reshape.concat")
TEXT_FILES = ("pandas.io.formats.csvs", "pandas.io.formats.excel", "pandas.io.sql")


def called_from(modules: tuple[str, ...]) -> bool:
    """Whether one of these modules is among the library frames that led here."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        name = frame.f_globals.get("__name__", "")
        if name in modules:
            return True
        if not name.startswith(("pandas.", "numpy.", "hecache.")):
            return False
        frame = frame.f_back
    return False
