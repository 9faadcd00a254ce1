"""Opens a file of any format that is read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from hecache._files.source import ReadOptions, Source


def open_table(
    path: Path,
    amounts: Sequence[str] | None,
    options: ReadOptions,
    progress: Callable[[int], object] = lambda rows: None,
) -> Source:
    """Check the whole file, calling `progress` with the count of rows in each batch checked.

    `amounts` names the columns that must be numbers, in any letter case and spacing. None takes
    every column that holds only numbers. Raises FileError, or OSError.
    """
    raise NotImplementedError
