"""Text that looks like other text, since its accents are characters of their own."""

from __future__ import annotations

import unicodedata
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.grid import shown

_TEXT = (pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.large_string()))


def _uncomposed(cells: Any) -> str | None:
    data = bytes(cells.buffers()[2] or b"")
    # One look at all the bytes clears nearly every column.
    if data.isascii() or unicodedata.is_normalized("NFC", data.decode(errors="replace")):
        return None
    texts = pc.unique(cells).drop_null().to_pylist()
    return next((text for text in texts if not unicodedata.is_normalized("NFC", text)), None)


class Accents:
    """Looks at a table batch by batch, and warns of each column once."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def warnings(self, frame: pd.DataFrame) -> list[str]:
        found = []
        for name, dtype in frame.dtypes.items():
            if name in self._seen or not (isinstance(dtype, pd.ArrowDtype) and dtype in _TEXT):
                continue
            cells = pa.array(frame[name])
            if text := next(filter(None, map(_uncomposed, getattr(cells, "chunks", [cells]))), ""):
                self._seen.add(name)
                found.append(
                    f"column {name!r} holds {shown(text)} with an accent or a letter in a "
                    "decomposed form, so it neither groups with nor equals the usual spelling, "
                    "which looks the same; convert the text to Unicode's form NFC"
                )
        return found
