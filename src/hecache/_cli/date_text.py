"""Clear text that a query uses as dates. SQL orders and reads only the form 2024-06-01."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import re
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hecache._cli import console
from hecache._cli.sql_analysis import Usage

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
# A letter, in a form that both Arrow and Python read.
_L = r"[^\x00-@]"
# The first that fits is a text's kind.
_KINDS = {
    "iso": r"^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d[-+:.\dZ ]*( ?UTC)?)?)?$",
    # These are in order as text, but SQL does not take them for dates.
    "sorted": r"^\d{4}[/.]\d\d[/.]\d\d( \d\d:[\d:.]+)?$|^(19|20)\d\d[01]\d[0-3]\d$",
    "local": (
        rf"(?i)^({_L}+,? )?(\d\d?[/.-] ?(\d\d?|{_L}{{3,9}})[/.-] ?(\d\d){{1,2}}\b"
        r"|\d{4}[-/.年]\d\d?[-/.月]\d\d?($|[ T日])|\d\d?/\d{4}$"
        rf"|\d\d?\.? (de )?{_L}{{3,10}}\.?,? (de )?\d{{4}}\b"
        rf"|(\d\d?(st|nd|rd|th)?[ -]?)?{_MONTH}[ ,/-]*\d|\d{{4}}[ -]{_MONTH})"
        r"|^\d:\d\d(:\d\d)?$|^\d\d?(:\d\d)* ?[ap]m$"
    ),
    "time": r"^\d\d:\d\d(:[\d.]+)?$",
    "other": "",
}
# A year of two digits could be in either century, so it is not read.
_DAYS = [
    *(mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *(mark.join(("%Y", "%m", "%d")) for mark in "/.-"),
    *(form.replace("%b", m) for m in ("%b", "%B") for form in ("%d %b %Y", "%b %d %Y", "%d-%b-%Y")),
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def kind_of(text: str) -> str:
    return next(kind for kind, form in _KINDS.items() if re.search(form, text))


def _standard(text: str, form: str) -> str | None:
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.strptime(text.replace(",", ""), form)
        return moment.isoformat(" ") if ":" in form else moment.date().isoformat()
    return None


def standardized(cells: Any, form: str) -> Any:
    """Trimmed cells, whose blanks are nulls, as text in SQL's form."""
    texts = cells.unique().drop_null()
    dates = [_standard(text, form) for text in texts.to_pylist()]
    return pa.array(dates, pa.string()).take(pc.index_in(cells, texts))


class DateText:
    """Give `survey` each batch's distinct texts, and then call `settle`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._counts = Counter[str]()
        self._examples: dict[str, str] = {}
        # What stands between the day and the time.
        self._separators: set[str] = set()
        # Those that read every text so far.
        self._forms = list(map("".join, itertools.product(_DAYS, _TIMES)))

    def survey(self, texts: Any) -> None:
        rest = texts
        for kind, pattern in _KINDS.items():
            fits = pc.match_substring_regex(rest, pattern)
            found, rest = rest.filter(fits), rest.filter(pc.invert(fits))
            if len(found):
                self._counts[kind] += len(found)
                self._examples.setdefault(kind, found[0].as_py())
            if kind == "iso":
                self._separators.update(pc.utf8_slice_codeunits(found, 10, 11).unique().to_pylist())
        if self._counts["iso"] == self._counts.total() > 0:
            self._forms = []
        self._forms = [f for f in self._forms if all(_standard(t.as_py(), f) for t in texts)]

    @property
    def seen(self) -> bool:
        """Whether most of its texts are dates."""
        return 2 * self._counts["other"] < self._counts.total()

    @property
    def form(self) -> str | None:
        """Their format for strptime, or None if it is SQL's. Ask once `settle` gives a type."""
        return self._forms[0] if self._forms else None

    def settle(self, used: Usage) -> Any:
        """The Arrow type that the cells are to be read as, or None if they stay as they are."""
        name, counts, seen = self._name.lower(), self._counts, self._examples
        literals = {text: kind_of(text) for text in used.literals.get(name, ())}
        as_dates = name in used.dated or "iso" in literals.values()
        is_ranked = name in used.ranked
        # Then the query relies on how the cells are written.
        as_text = name in used.textual or bool(set(literals.values()) - {"iso"})
        if 2 * counts["iso"] >= counts.total() > 0:
            self._check_literals(literals)
            if odd := seen.get("local") or seen.get("sorted"):
                if as_dates or used.orders(name):
                    self._object(odd, fatal=(as_dates or is_ranked) and not as_text)
            elif is_ranked and "other" in seen:
                self._object(seen["other"], fatal=as_dates and not as_text)
            self._forms = []
            if used.is_typed and name in used.dated and not as_text:
                return pa.timestamp("us") if self._separators - {""} else pa.date32()
            # A blank would come before every date.
            return pa.string() if is_ranked and not as_text else None
        odd = seen.get("local") or (seen.get("sorted") if as_dates else None)
        if odd is None or not (as_dates or used.orders(name)):
            if "other" in seen and (name in used.dated or (as_dates and is_ranked)):
                self._object(seen["other"], fatal=name not in used.dated and not as_text)
            return None
        # %b and %B both read May, but two orders of day and month leave a doubt.
        is_sure = len({form.replace("%B", "%b") for form in self._forms}) == 1
        if is_sure and not as_text:
            return pa.timestamp("us") if ":" in self._forms[0] else pa.date32()
        self._object(odd, fatal=self.seen and (as_dates or is_ranked))
        return None

    def _check_literals(self, literals: dict[str, str]) -> None:
        for text, kind in literals.items():
            timed = self._separators - {""}
            is_unlike = kind == "iso" and re.search("[ T]", text) and timed - {text[10]}
            if is_unlike or (kind in ("local", "sorted") and kind not in self._examples):
                raise ValueError(
                    f"the query compares column {self._name!r} with {text!r}, which SQL does as "
                    f"text; write the date as the column does, such as {self._examples['iso']!r}"
                )

    def _object(self, text: str, *, fatal: bool) -> None:
        message = (
            f"column {self._name!r} holds {text!r}, which SQL compares as text and not as a date "
            "or time; write dates as YYYY-MM-DD and times as HH:MM, in the file and in the query"
        )
        if fatal:
            raise ValueError(message)
        console.warn(message)
