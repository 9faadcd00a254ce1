"""A clear column is text, or numbers if those print as exactly the same text."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hecache._files.grid import Sightings, blanks_as_nulls, matches

_NUMBER = r"^(-?[0-9]+(\.[0-9]+)?)?$"
_ALTERED = r"^-?0[0-9]|^-0(\.0+)?$"
# With a decimal comma, these would be whole numbers.
_MAYBE_GROUPED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$|^[^.]*$"


def _are_counts(cells: Any) -> bool:
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return False
    return not pc.any(pc.greater(cells.filter(pc.starts_with(cells, "0")), "0")).as_py()


def _sizes(cells: Any) -> tuple[int, set[int]]:
    """The most characters before the point, and each count of places."""
    lengths = np.asarray(pc.binary_length(cells))
    points = np.asarray(pc.find_substring(cells, "."))
    places = np.where(points < 0, 0, lengths - points - 1)[lengths > 0]
    whole = int(np.where(points < 0, lengths, points).max(initial=0))
    return whole, set(np.flatnonzero(np.bincount(places)).tolist())


def _type(whole: int, places: int) -> Any:
    if whole + places <= 18:
        return pa.decimal128(18, places) if places else pa.int64()
    return pa.decimal128(38, places) if whole + places <= 38 else None


class Clear:
    """Give it every cell with `survey`, call `settle`, and then `convert` the cells."""

    def __init__(self, name: str, position: int, padded_header: bool) -> None:
        self.name, self.position = name, position
        self.type = pa.string()
        self.filled = 0
        self.numeric = True
        self._whole = 0
        self._places: set[int] = set()
        self._maybe_grouped = True
        # Spaces after the header and after every cell are the file's layout, and not its text.
        self._padded = padded_header
        self._spaced = Sightings()

    def survey(self, cells: Any, rows: NDArray[np.int64]) -> None:
        # Patterns are the slow part. Whole numbers with no zero in front need none.
        if self.numeric and not self._padded and _are_counts(cells):
            self.filled += len(cells)
            self._whole = max(self._whole, pc.max(pc.binary_length(cells)).as_py())
            self._places.add(0)
            return
        trimmed = pc.utf8_trim_whitespace(cells)
        lengths = np.asarray(pc.binary_length(trimmed))
        self.filled += int(np.count_nonzero(lengths))
        self._spaced.add(rows[lengths != np.asarray(pc.binary_length(cells))])
        self._padded = self._padded and bool(matches(cells, " $|^$").all())
        if self.numeric:
            self.numeric = (
                bool(matches(trimmed, _NUMBER).all()) and not matches(trimmed, _ALTERED).any()
            )
        if self.numeric:
            whole, places = _sizes(trimmed)
            self._whole, self._places = max(self._whole, whole), self._places | places
            if self._maybe_grouped and places - {0}:
                self._maybe_grouped = bool(matches(trimmed, _MAYBE_GROUPED).all())

    def settle(self, mark: str | None) -> list[str]:
        """Choose the type, given the file's decimal mark if it is known. Returns warnings."""
        if self._spaced and not self._padded:
            return [
                f"column {self.name!r} keeps the spaces around its text in {self._spaced}, so "
                "those values differ from the same text without spaces"
            ]
        if self.numeric and len(self._places) == 1:
            (places,) = self._places
            if not (places and self._maybe_grouped and mark != "."):
                self.type = _type(self._whole, places) or pa.string()
        return []

    def convert(self, cells: Any) -> Any:
        cells = pc.utf8_trim_whitespace(cells) if self._padded else cells
        if self.type == pa.string():
            return cells
        return blanks_as_nulls(cells).cast(self.type)
