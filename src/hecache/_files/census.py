"""Which columns hold amounts, when the user names none. Every row counts, not just the first."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.amounts import MISSING
from hecache._files.grid import matches, shown
from hecache._files.source import ReadOptions
from hecache._files.spelling import is_number, shapes

# A currency has at most four letters on each side. This spares the grammar most other text.
_MAYBE_NUMBER = r"^\PL*\pL{0,4}\PL*\pN(\PL|[eE])*\pL{0,4}\PL*$"
_DASH = r"^[\s\pZ\p{Sc}]*[\p{Pd}\x{2212}]+[\s\pZ\p{Sc}]*$"


class Census:
    """Counts the numbers in a column of text."""

    def __init__(self, options: ReadOptions) -> None:
        self._null = pa.array([*MISSING, *(text.strip() for text in options.null)])
        self._present = self._numbers = self._codes = 0
        self._example = ""

    def add(self, cells: Any) -> None:
        cells = pc.utf8_trim_whitespace(cells)
        absent = np.asarray(pc.is_in(cells, self._null), dtype=bool) | matches(cells, _DASH)
        self._present += int((~absent).sum())
        cells = cells.filter(pa.array(~absent & matches(cells, _MAYBE_NUMBER)))
        if len(cells):
            found = shapes(cells)
            numbers = np.array(list(map(is_number, found.distinct)))[found.which]
            self._numbers += int(numbers.sum())
            self._codes += int(matches(cells, "^0[0-9]+$").sum())
            if numbers.any() and not self._example:
                self._example = cells[int(numbers.argmax())].as_py()

    @property
    def is_amounts(self) -> bool:
        """Mostly numbers, so that a stray word is an error and does not leave the column clear."""
        return not self._codes and 2 * self._numbers >= self._present > 0

    def warnings(self, name: str) -> list[str]:
        """For a column that stays clear."""
        if not self._numbers:
            return []
        cause = "codes with leading zeros" if self._codes else "mostly text"
        return [
            f"column {name!r} stays clear as it holds {cause}, but it has numbers, such as "
            f"{shown(self._example)}; name the columns to encrypt with --columns"
        ]
