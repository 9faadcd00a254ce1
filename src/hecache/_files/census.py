"""Which columns hold amounts, when the user names none. Every row counts, not just the first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.amounts import null_texts
from hecache._files.grid import matches, shown
from hecache._files.source import ReadOptions
from hecache._files.spelling import Shapes, is_number

# A currency has at most four letters on each side. This spares the grammar most other text.
_MAYBE_NUMBER = r"^\PL*\pL{0,4}\PL*\pN(\PL|[eE])*\pL{0,4}\PL*$"
# For so few, the grammar is quicker than compiling that pattern, which Arrow does at each call.
_FEW_CELLS = 500
_DASH = r"^[\s\pZ\p{Sc}]*[\p{Pd}\x{2212}]+[\s\pZ\p{Sc}]*$"


class _Census:
    """Counts the numbers in a column of text."""

    def __init__(self, options: ReadOptions) -> None:
        self._null = null_texts(options)
        self._present = self._numbers = self._codes = 0
        self._example = ""

    def add(self, cells: Any) -> None:
        cells = pc.utf8_trim_whitespace(cells)
        absent = np.asarray(pc.is_in(cells, self._null), dtype=bool) | matches(cells, _DASH)
        self._present += int((~absent).sum())
        maybe = matches(cells, _MAYBE_NUMBER) if len(cells) > _FEW_CELLS else True
        cells = cells.filter(pa.array(~absent & maybe))
        if len(cells):
            found = Shapes(cells)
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
        if self.is_amounts or not self._numbers:
            return []
        cause = "codes with leading zeros" if self._codes else "mostly text"
        return [
            f"column {name!r} stays clear as it holds {cause}, but it has numbers, such as "
            f"{shown(self._example)}; name the columns to encrypt with --columns"
        ]


def guess_amounts(
    names: Sequence[str], batches: Iterable[Iterable[Any]], options: ReadOptions
) -> tuple[list[str], list[str]]:
    """Those of these columns of text that hold amounts, and warnings about the others."""
    counts = {name: _Census(options) for name in names}
    for columns in batches if names else ():
        for census, cells in zip(counts.values(), columns, strict=True):
            census.add(cells)
    warnings = [text for name, census in counts.items() for text in census.warnings(name)]
    return [name for name, census in counts.items() if census.is_amounts], warnings
