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
# Arrow compiles a pattern at each call, which takes milliseconds, so short columns go together.
_CELLS_AT_ONCE = 1 << 16
_DASH = r"^[\s\pZ\p{Sc}]*[\p{Pd}\x{2212}]+[\s\pZ\p{Sc}]*$"


class _Census:
    """Counts the numbers in columns of text."""

    def __init__(self, width: int, options: ReadOptions) -> None:
        self._null = null_texts(options)
        self._present, self._numbers, self.codes = np.zeros((3, width), np.int64)
        self.examples: dict[int, str] = {}

    def add(self, first: int, columns: Sequence[Any]) -> None:
        """Of the columns from this position on."""
        width = len(self._present)
        owners = np.arange(first, first + len(columns)).repeat(len(columns[0]))
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(columns))
        absent = np.asarray(pc.is_in(cells, self._null), dtype=bool) | matches(cells, _DASH)
        self._present += np.bincount(owners[~absent], minlength=width)
        maybe = ~absent & matches(cells, _MAYBE_NUMBER)
        cells, owners = cells.filter(pa.array(maybe)), owners[maybe]
        if len(cells):
            found = Shapes(cells)
            numbers = np.array(list(map(is_number, found.distinct)))[found.which]
            counts = np.bincount(owners[numbers], minlength=width)
            for at in np.flatnonzero((counts > 0) & (self._numbers == 0)).tolist():
                self.examples[at] = cells[int((numbers & (owners == at)).argmax())].as_py()
            self._numbers += counts
            self.codes += np.bincount(owners[matches(cells, "^0[0-9]+$")], minlength=width)

    def is_amounts(self, at: int) -> bool:
        """Mostly numbers, so that a stray word is an error and does not leave the column clear."""
        return bool(not self.codes[at] and 2 * self._numbers[at] >= self._present[at] > 0)


def guess_amounts(
    names: Sequence[str], batches: Iterable[Iterable[Any]], options: ReadOptions
) -> tuple[list[str], list[str]]:
    """Those of these columns of text that hold amounts, and warnings about the others."""
    census = _Census(len(names), options)
    for columns in map(list, batches) if names else ():
        step = max(_CELLS_AT_ONCE // max(len(columns[0]), 1), 1)
        for first in range(0, len(columns), step):
            census.add(first, columns[first : first + step])
    warnings = [
        f"column {names[at]!r} stays clear as it holds "
        f"{'codes with leading zeros' if census.codes[at] else 'mostly text'}, but it has numbers, "
        f"such as {shown(example)}; name the columns to encrypt with --columns"
        for at, example in sorted(census.examples.items())
        if not census.is_amounts(at)
    ]
    return [name for at, name in enumerate(names) if census.is_amounts(at)], warnings
