"""The types of clear columns, and the forms that their floats and times take in SQL."""

from __future__ import annotations

import contextlib
import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._pandas import compat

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
        """Whether its categories are ordered otherwise than a database would sort the values."""
        return self.ordered and bool(self.categories and self.categories != sorted(self.categories))

    @property
    def short_float(self) -> str | None:
        """NumPy's name for the dtype, if that is float16 or float32."""
        name = self.dtype.lower().removesuffix("[pyarrow]")
        name = {"halffloat": "float16", "float": "float32"}.get(name, name)
        return name if name in ("float16", "float32") else None

    @property
    def is_zoned(self) -> bool:
        return self.kind == "datetime" and "," in self.dtype

    @property
    def zone(self) -> str | None:
        """The time zone of its timestamps, unless that is UTC, in which a database works."""
        found = re.search(r", (?:tz=)?([^\]]+)\]", self.dtype) if self.is_zoned else None
        return found[1] if found and found[1] not in ("UTC", "Etc/UTC", "+00:00") else None

    def pandas_dtype(self) -> Any:
        if match := re.fullmatch(r"(decimal\d+)\((\d+), (-?\d+)\)\[pyarrow\]", self.dtype):
            return pd.ArrowDtype(getattr(pa, match[1])(int(match[2]), int(match[3])))
        if self.dtype == "str" and compat.IS_PANDAS_2:
            return np.dtype(object)
        return pd.api.types.pandas_dtype(self.dtype)


def own_order_error(name: str) -> TypeError:
    return TypeError(
        f"column {name!r} has categories in an order of their own, which SQL does not follow; use "
        "IN or CASE, or write its .cat.codes"
    )


def widened(floats: Any) -> Any:
    """An array of float16 or float32 as the doubles of their shortest decimals, so 0.1 stays 0.1.

    Whole numbers stay as they are, though the shortest decimals of large ones end in zeros.
    """
    return np.where(floats == np.floor(floats), floats, floats.astype(str).astype(np.float64))


def timestamp(text: str) -> datetime.datetime | None:
    """The time that ISO text spells, or None. `fromisoformat` differs between Pythons."""
    with contextlib.suppress(ValueError):
        return pd.Timestamp(text).to_pydatetime() if _TIMESTAMP.fullmatch(text) else None
    return None


def as_stored(doubles: Any, kind: ClearType) -> Any:
    """For a column of short floats: a double that is exactly one of them, as it is `widened`."""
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
