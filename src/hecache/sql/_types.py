"""The types of clear columns, and the forms that their floats and times take in SQL."""

from __future__ import annotations

import contextlib
import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

KINDS = ("bool", "int", "float", "decimal", "text", "bytes", "date", "datetime")
_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z| ?[+-]\d\d(:?\d\d)?)?)?"
)


class ClearType(NamedTuple):
    # One of KINDS.
    kind: str
    # As pandas spells it.
    dtype: str
    # The decimal places of a decimal.
    places: int = 0
    # Of a categorical column of text or integers.
    categories: list[Any] | None = None
    ordered: bool = False

    @property
    def has_own_order(self) -> bool:
        """One that a database, which sorts the values, would not follow."""
        return self.ordered and bool(self.categories and self.categories != sorted(self.categories))

    @property
    def short_float(self) -> str | None:
        """NumPy's name for it."""
        name = self.dtype.lower().removesuffix("[pyarrow]")
        name = {"halffloat": "float16", "float": "float32"}.get(name, name)
        return name if name in ("float16", "float32") else None

    @property
    def is_zoned(self) -> bool:
        return self.kind == "datetime" and "," in self.dtype

    @property
    def zone(self) -> str | None:
        """Of timestamps that a database, which works in UTC, reads differently from pandas."""
        found = re.search(r", (?:tz=)?([^\]]+)\]", self.dtype) if self.is_zoned else None
        return found[1] if found and found[1] not in ("UTC", "Etc/UTC", "+00:00") else None


def widened(floats: Any) -> Any:
    """An array of float16 or float32 as the doubles of their shortest decimals, so 0.1 stays 0.1.

    Whole numbers stay as they are, though the shortest decimals of large ones end in zeros.
    """
    return np.where(floats == np.floor(floats), floats, floats.astype(str).astype(np.float64))


def timestamp(text: str) -> datetime.datetime | None:
    """Alike on every Python, which `fromisoformat` is not."""
    with contextlib.suppress(ValueError):
        return pd.Timestamp(text).to_pydatetime() if _TIMESTAMP.fullmatch(text) else None
    return None


def as_stored(doubles: Any, kind: ClearType) -> Any:
    """For a column of short floats, whose values Python makes doubles of by their bits."""
    with np.errstate(over="ignore"):
        short = doubles.astype(kind.short_float)
    return np.where(short == doubles, widened(short), doubles)


def timestamp_text(value: datetime.datetime) -> str:
    """In UTC, and midnight as its date alone, so that text compares as time does, dates too."""
    if value.tzinfo is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return value.isoformat(" ").removesuffix(" 00:00:00")


def require_zone(value: Any, kind: ClearType, name: str) -> None:
    """Refuses a constant that could be local time or UTC."""
    moment = timestamp(value) if isinstance(value, str) else value
    if kind.zone and isinstance(value, str | datetime.date) and not getattr(moment, "tzinfo", None):
        raise ValueError(
            f"column {name!r} is in the time zone {kind.zone}, and a time that goes with it has "
            "none; add its offset, as in '2024-01-01 00:00+01:00', or pass a datetime with a zone"
        )
