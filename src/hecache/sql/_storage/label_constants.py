"""Clear values in the type of a hidden or a tokenized column: unchanged in value, or an error.

The database cannot convert what it cannot read, and a token of '5' would never match one of 5.
No message quotes a value.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._pandas import label_types
from hecache._pandas.label_scalars import Label
from hecache._pandas.label_types import NUMBERS
from hecache._pandas.labels import as_array
from hecache.sql._parse.constants import as_decimal
from hecache.sql._storage.catalog import LabelColumn
from hecache.sql._types import timestamp

MOMENTS = ("date", "datetime")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,6}))?)?")


def series(values: Sequence[Any], column: LabelColumn) -> pd.Series:
    """Of constants, which are either all clear, or all tokens or hidden values."""
    if sealed := next((each.column() for each in values if isinstance(each, Label)), None):
        return pd.Series(list(values), name=column.name, dtype=as_array(sealed).dtype)
    return pd.Series(np.fromiter(values, object, len(values)), name=column.name, dtype=object)


def _arrow_type(name: str) -> Any:
    """None for objects."""
    dtype = label_types.dtype_of(name)
    return None if dtype == np.dtype(object) else label_types.arrow_type(dtype)


def _zone(name: str) -> str | None:
    return getattr(_arrow_type(name), "tz", None)


def holds_type(column: LabelColumn, name: str) -> bool:
    """Whether values of this type need no converting."""
    return label_types.kind_of(name) == column.kind and bool(_zone(name)) == bool(
        _zone(column.type)
    )


def _moment(column: LabelColumn, value: dt.date) -> dt.date:
    # A column of objects may hold either sort.
    if column.type.startswith(("datetime[object]", "category[datetime[object]")):
        return value
    zone, is_zoned = _zone(column.type), getattr(value, "tzinfo", None) is not None
    if zone in ("UTC", "Etc/UTC", "+00:00") and not is_zoned:
        return cast("dt.date", pd.Timestamp(value, tz="UTC"))
    if is_zoned != bool(zone):
        raise ValueError(
            f"column {column.name!r} stores {column.type}, and only one of it and a time that goes "
            "with it has a time zone; write an offset, as in '2024-01-01 00:00+01:00', or none"
        )
    return value


def _parsed(text: str, kind: str) -> Any:
    """Text may spell a time, as it does in SQL."""
    if kind in MOMENTS:
        return timestamp(text)
    if kind not in ("time", "duration") or not (found := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(each or 0) for each in found.groups()[:3])
    micro = int((found[4] or "").ljust(6, "0"))
    if kind == "duration":
        return dt.timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micro)
    with contextlib.suppress(ValueError):
        return dt.time(hour, minute, second, micro)
    return None


def comparable(column: LabelColumn, value: Any) -> Any:
    """A value, not a null, that can be compared with the column's. It need not fit the column."""
    kind = column.kind
    is_spelled = isinstance(value, str) and kind in label_types.TIMES
    if is_spelled and (value := _parsed(value, kind)) is None:
        raise ValueError(
            f"column {column.name!r} stores {kind}, and this text spells none; write a date as "
            "YYYY-MM-DD, and a time as HH:MM:SS"
        )
    own = type(value).__name__
    with contextlib.suppress(TypeError):
        own = label_types.kind_of_class(cast("Any", type(value)))
    if not any(own in family and kind in family for family in (NUMBERS, MOMENTS, [kind])):
        raise TypeError(f"column {column.name!r} stores {kind}, not {own}; convert the value first")
    if kind not in MOMENTS:
        return value
    return _moment(column, pd.Timestamp(value) if isinstance(value, np.datetime64) else value)


def _float(value: Any, name: str) -> Any:
    """A short float stands for its shortest decimal, so 0.1 does not widen a column of them."""
    wide = float(str(value)) if isinstance(value, np.floating) else float(value)
    if (own := _arrow_type(name)) is None or own == pa.float64():
        return wide
    with np.errstate(over="ignore"):
        short = own.to_pandas_dtype()(wide)
    return short if float(str(short)) == wide else wide


def _number(value: Any, kind: str) -> Any:
    """None if the kind lacks it."""
    value = value.item() if isinstance(value, np.generic) else value
    number = as_decimal(value)
    if kind == "decimal":
        return number
    if not number.is_finite() or number != int(number):
        return None
    return int(number) if kind == "int" else {0: False, 1: True}.get(int(number))


def _stored(column: LabelColumn, value: Any) -> Any:
    value, kind = comparable(column, value), column.kind
    if kind == "float":
        value = _float(value, column.type)
    elif kind in NUMBERS:
        value = _number(value, kind)
    elif kind == "date" and isinstance(value, dt.datetime):
        value = value.date() if value == dt.datetime.combine(value, dt.time()) else None
    elif kind == "datetime" and not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    if value is None:
        raise _changed(column)
    return value


def _changed(column: LabelColumn) -> ValueError:
    return ValueError(
        f"column {column.name!r} stores {column.type}, which would change a value; round or "
        "convert it first"
    )


def declared_decimal(column: LabelColumn) -> Any:
    """Arrow's type, if the column's has a number of digits and of places."""
    return _arrow_type(column.type) if column.kind == "decimal" else None


def _is_of_kind(column: LabelColumn, values: pd.Series) -> bool:
    """Where that shows without a loop over the values."""
    own = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    if own.dtype == object:
        found: str = pd.api.types.infer_dtype(own)
        return (found, column.kind) in (("string", "text"), ("bytes", "bytes"))
    with contextlib.suppress(TypeError):
        return holds_type(column, label_types.name_of(own.dtype))
    return False


def conformed(column: LabelColumn, values: pd.Series) -> pd.Series:
    """Values that are wider than the column's dtype stay so, and widen it when they are read."""
    if not _is_of_kind(column, values):
        own = zip(values.astype(object), values.isna(), strict=True)
        values = series([None if null else _stored(column, each) for each, null in own], column)
    if (decimal := declared_decimal(column)) is not None:
        try:
            pa.array([Decimal(each) for each in values.dropna()], decimal)
        except (pa.ArrowInvalid, TypeError):
            raise _changed(column) from None
    return values
