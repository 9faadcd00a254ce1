"""Clear text that a query uses as numbers, such as a column of "1" and "0.5"."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._cli import console
from hecache._cli.sql_analysis import Usage
from hecache._files.grid import blanks_as_nulls
from hecache._files.stored import clear_array

# Each kind of text that matters: a pattern, and whether the text matches it.
_KINDS = {
    "not digits": (r"^\d+$", False),
    "other": (r"^-?(0|[1-9]\d*)(\.\d+)?$", False),
    # Such as $1,200 or 007.
    "amount": (r"^[^\pL\d]*\d[\d.,' ]*[^\pL\d]*$", True),
    "misread": (r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$", False),
    "not int64": (r"^-?\d{1,18}$", False),
    # SQLite keeps a fraction as a float, which stands for its shortest decimal.
    "long": (r"^-?(\d\.?){1,15}$", False),
    "point": (r"\.", True),
    "sure point": (r"^-?[1-9]\d{0,2}\.\d{3}$|^[^.]*$", False),
    "padded": (r"\.\d*0$", True),
    "local date": (r"^\d\d?[/.-](\d\d?|\pL{3,9})[/.-](\d\d){1,2}\b", True),
}


def trimmed(series: pd.Series) -> Any:
    return blanks_as_nulls(pc.utf8_trim_whitespace(clear_array(series, pa.string())))


class NumericText:
    """Give it every batch of a column with `survey`, and then call `settle`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._examples: dict[str, str] = {}
        self._lengths: set[int] = set()

    def survey(self, series: pd.Series) -> None:
        texts = pc.unique(trimmed(series))
        self._lengths.update(pc.unique(pc.binary_length(texts.drop_null())).to_pylist())
        for kind, (pattern, matches) in _KINDS.items():
            if kind not in self._examples:
                found = texts.filter(pc.equal(pc.match_substring_regex(texts, pattern), matches))
                if len(found):
                    self._examples[kind] = found[0].as_py()

    def _obstacle(self) -> str | None:
        seen = self._examples
        if "other" in seen or "not int64" not in seen:
            return seen.get("other")
        # In 9.577, the point may separate thousands.
        return seen.get("long") or (None if "sure point" in seen else seen.get("point"))

    def settle(self, used: Usage) -> Any:
        """The Arrow type of its numbers, or None if it stays text."""
        seen, name = self._examples, self._name
        if (obstacle := self._obstacle()) is None:
            # REPLACE and the like must get the text as it was written.
            if not used.orders_star and name.lower() not in used.computed | used.ordered:
                return None
            if padded := seen.get("padded"):
                console.warn(
                    f"column {name!r} is text, read as numbers: {padded!r} as {float(padded)}"
                )
            return pa.float64() if "not int64" in seen else pa.int64()
        if name.lower() in used.computed:
            raise ValueError(
                f"the query uses column {name!r} as a number, but it is text, such as "
                f"{obstacle!r}; compare it with text in single quotes, correct it, or encrypt it"
            )
        if name.lower() in used.coerced and "misread" in seen:
            console.warn(
                f"the query makes numbers of column {name!r}, which has text such as "
                f"{seen['misread']!r}; SQLite reads '$5' and 'n/a' as 0, and '1,200' as 1"
            )
        if name.lower() in used.ordered | used.dated and "local date" in seen:
            console.warn(
                f"column {name!r} holds {seen['local date']!r}, which SQL orders as text and its "
                "date functions take for NULL; write dates as YYYY-MM-DD"
            )
            return None
        # Codes of one length sort as their numbers do.
        in_order = "not digits" not in seen and len(self._lengths) < 2
        if (used.orders_star or name.lower() in used.ordered) and "amount" in seen and not in_order:
            console.warn(
                f"column {name!r} is ordered as text, so that 9 follows 10, since it holds "
                f"{obstacle!r}; for the order of numbers, correct it, or encrypt it"
            )
        return None
