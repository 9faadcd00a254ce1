"""Clear text that a query uses as numbers, truth values or dates, such as "0.5" or "TRUE"."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hecache._cli import console
from hecache._cli.date_text import DateText, kind_of, standardized
from hecache._cli.sql_analysis import Usage
from hecache._files.grid import blanks_as_nulls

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
    "not truth": (r"(?i)^(true|false|yes|no)$", False),
}
_TRUTHS = dict.fromkeys(["true", "yes", "1"], True) | dict.fromkeys(["false", "no", "0"], False)


def may_mislead(literal: str) -> bool:
    """Whether a column might spell the same date or truth value in another way."""
    return literal.lower() in _TRUTHS or kind_of(literal) != "other"


def check_literals(name: str, kind: Any, used: Usage) -> None:
    """Of a clear column of this Arrow type. SQLite would compare it with any text, and be wrong."""
    numeric = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    for text in sorted(used.literals.get(name.lower(), ())):
        if any(test(kind) for test in numeric) and may_mislead(text) and not text.isdigit():
            remedy = "write a number, TRUE or FALSE, with no quotes"
        elif pa.types.is_temporal(kind) and kind_of(text) in ("local", "sorted"):
            remedy = "write the date as YYYY-MM-DD"
        else:
            continue
        raise ValueError(
            f"the query compares column {name!r}, which holds {kind}, with the text {text!r}; "
            f"{remedy}"
        )


def _trimmed(cells: Any) -> Any:
    return blanks_as_nulls(pc.utf8_trim_whitespace(cells.cast(pa.string())))


class Reading(NamedTuple):
    """What the texts of a column stand for."""

    # An Arrow type.
    kind: Any
    # For strptime, if they are dates in another form than SQL's.
    form: str | None = None

    def convert(self, cells: Any) -> Any:
        """For SQLite, which has dates as text and decimals as floats."""
        cells = _trimmed(cells)
        if pa.types.is_boolean(self.kind):
            return pc.match_substring_regex(cells, "(?i)^(true|yes)$")
        if self.form:
            return standardized(cells, self.form)
        return cells.cast(pa.float64() if pa.types.is_decimal(self.kind) else self.kind)


def needs_survey(name: str, used: Usage) -> bool:
    """Whether the query may take a column of text for more. As text, 9 would exceed 35."""
    name = name.lower()
    is_wanted = name in used.computed | used.ordered | used.coerced | used.dated | used.trimmed
    return is_wanted or any(map(may_mislead, used.literals.get(name, ())))


class NumericText:
    """Give it every batch of a column with `survey`, and then call `settle`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._examples: dict[str, str] = {}
        self._lengths: set[int] = set()
        self._places = 0
        self._truths: set[str] = set()
        self._dates = DateText(name)

    def survey(self, cells: Any) -> None:
        """Takes an Arrow array."""
        texts = pc.unique(_trimmed(pc.unique(cells.cast(pa.large_string())))).drop_null()
        self._dates.survey(texts)
        self._lengths.update(pc.unique(pc.binary_length(texts)).to_pylist())
        for kind, (pattern, matches) in _KINDS.items():
            if kind not in self._examples:
                found = texts.filter(pc.equal(pc.match_substring_regex(texts, pattern), matches))
                if len(found):
                    self._examples[kind] = found[0].as_py()
        if "other" not in self._examples:
            places = pc.binary_length(pc.replace_substring_regex(texts, r"^[^.]*\.?", ""))
            self._places = max(self._places, pc.max(places).as_py() or 0)
        if "not truth" not in self._examples:
            self._truths.update(texts.to_pylist())

    def _obstacle(self) -> str | None:
        seen = self._examples
        if "other" in seen or "not int64" not in seen:
            return seen.get("other")
        # In 9.577, the point may separate thousands.
        return seen.get("long") or (None if "sure point" in seen else seen.get("point"))

    def settle(self, used: Usage) -> Reading | None:
        """None if its cells stay as they are."""
        name = self._name.lower()
        if self._truths and "not truth" not in self._examples:
            return Reading(pa.bool_()) if self._is_used_as_truth(used) else None
        if name not in used.computed and (kind := self._dates.settle(used)) is not None:
            return Reading(kind, self._dates.form)
        kind = self._number_type(used)
        return None if kind is None else Reading(kind)

    def _is_used_as_truth(self, used: Usage) -> bool:
        name, example = self._name.lower(), min(self._truths)
        literals = used.literals.get(name, set())
        if name not in used.computed | used.coerced:
            for text in sorted(literals) if name not in used.recased else ():
                meaning = _TRUTHS.get(text.lower())
                alike = {each for each in self._truths if _TRUTHS[each.lower()] == meaning}
                if alike - literals:
                    raise ValueError(
                        f"the query compares column {self._name!r} with the text {text!r}, but it "
                        f"holds {min(alike - literals)!r}; write TRUE or FALSE with no quotes"
                    )
            return False
        if literals or name in used.textual:
            raise ValueError(
                f"the query uses column {self._name!r} both as true or false and as text, such as "
                f"{example!r}; use it in one way"
            )
        return True

    def _number_type(self, used: Usage) -> Any:
        """The Arrow type of its numbers, or None if it stays text."""
        seen, name = self._examples, self._name
        # Codes of one length sort as their numbers do.
        in_order = "not digits" not in seen and len(self._lengths) < 2
        if (obstacle := self._obstacle()) is None:
            if name.lower() in used.trimmed and not in_order:
                problem = (
                    f"column {name!r} holds numbers, but is ordered as the text that a function "
                    "gives, so that 9 follows 10; put CAST(... AS REAL) around the function"
                )
                if name.lower() in used.ranked:
                    raise ValueError(problem)
                console.warn(problem)
            # REPLACE and the like must get the text as it was written.
            if name.lower() not in used.computed | used.ordered:
                return None
            if (padded := seen.get("padded")) and not used.is_typed:
                console.warn(
                    f"column {name!r} is text, read as numbers: {padded!r} as {float(padded)}"
                )
            if "not int64" not in seen:
                return pa.int64()
            return pa.decimal128(max(self._lengths) + self._places, self._places)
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
        if used.orders(name.lower()) and "amount" in seen and not in_order and not self._dates.seen:
            console.warn(
                f"column {name!r} is ordered as text, so that 9 follows 10, since it holds "
                f"{obstacle!r}; for the order of numbers, correct it, or encrypt it"
            )
        return None
