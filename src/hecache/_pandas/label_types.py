"""The public name of what a hidden column or a column of tokens decrypts to.

It is the dtype as pandas spells it, except where that would be ambiguous or would say too little:
`text[object]`, `category[str]` and `utf8[pyarrow]`. Names are stored in files.
"""

from __future__ import annotations

import datetime as dt
import functools
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._pandas import compat

NUMBERS = ("bool", "int", "float", "decimal")
TIMES = ("date", "datetime", "time", "duration")
# Tokens of objects that have no value. They may meet tokens of any type, and otherwise act as text.
BLANK = "null[object]"
# A subclass comes before its base. NumPy's timedelta64 is one of its integers.
_CLASSES: dict[str, Any] = {
    "text": str,
    "bytes": bytes,
    "bool": bool | np.bool_,
    "duration": dt.timedelta | np.timedelta64,
    "int": int | np.integer,
    "float": float | np.float32 | np.float16,
    "decimal": Decimal,
    "datetime": dt.datetime | np.datetime64,
    "date": dt.date,
    "time": dt.time,
}
_ARROW_TESTS = {
    "text": (pa.types.is_string, pa.types.is_large_string, pa.types.is_null),
    "bytes": (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary),
    "bool": (pa.types.is_boolean,),
    "int": (pa.types.is_integer,),
    "float": (pa.types.is_floating,),
    "decimal": (pa.types.is_decimal,),
    "date": (pa.types.is_date,),
    "datetime": (pa.types.is_timestamp,),
    "time": (pa.types.is_time,),
    "duration": (pa.types.is_duration,),
}


def unsupported(what: str) -> TypeError:
    return TypeError(
        f"has {what}, and only text, bytes, booleans, numbers, dates, times and durations can be "
        "hidden or tokenized; convert it first, as with astype(str)"
    )


def is_all_text(series: pd.Series) -> bool:
    """Whether these are objects that are all `str`. pandas finds that far sooner than a loop."""
    # Given the Series itself, pandas 2 would search its index for the name of an attribute.
    return bool(
        series.dtype == object and pd.api.types.infer_dtype(series.values, skipna=False) == "string"
    )


def are_plain(objects: pd.Series | pd.Index) -> bool:
    """True only if pandas' own quick scan finds these to be clear scalars."""
    kinds = ("string", "bytes", "boolean", "integer", "floating", "decimal", "date", "datetime")
    return pd.api.types.infer_dtype(objects.values) in kinds


@functools.cache
def kind_of_class(own: type) -> str:
    for kind, classes in _CLASSES.items():
        if issubclass(own, classes):
            return kind
    raise unsupported(f"a value of type {own.__name__}")


def kind_of_arrow(own: Any) -> str:
    own = own.value_type if pa.types.is_dictionary(own) else own
    for kind, tests in _ARROW_TESTS.items():
        if any(test(own) for test in tests):
            return kind
    raise unsupported(f"dtype {own}")


def widest(kinds: Iterable[str]) -> str:
    """The kind that holds all of these."""
    found = set(kinds) or {"text"}
    for family in (NUMBERS, ("date", "datetime"), tuple(found)[:1]):
        if found <= set(family):
            return max(found, key=family.index)
    raise TypeError(
        f"mixes {' and '.join(sorted(found))} values; give them one type first, as with astype(str)"
    )


def arrow_type(dtype: Any) -> Any:
    """Of any dtype but objects and categories."""
    if isinstance(dtype, pd.ArrowDtype):
        return dtype.pyarrow_dtype
    if isinstance(dtype, pd.StringDtype):
        return pa.large_string()
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pa.timestamp(dtype.unit, dtype.tz)
    own = getattr(dtype, "numpy_dtype", dtype)
    if not isinstance(own, np.dtype) or own.kind not in "biufmM" or own.itemsize > 8:
        raise unsupported(f"dtype {dtype}")
    return pa.from_numpy_dtype(own)


def name_of(dtype: Any, object_kind: str = "text") -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return f"category[{name_of(dtype.categories.dtype, object_kind)}]"
    if pd.api.types.is_object_dtype(dtype):
        return f"{object_kind}[object]"
    own = arrow_type(dtype)
    kind_of_arrow(own)
    if isinstance(dtype, pd.StringDtype):
        return f"string[{dtype.storage}]" if dtype.na_value is pd.NA else "str"
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{own.unit}, {own.tz}]"
    return "utf8[pyarrow]" if own == pa.string() else str(dtype)


def _parse_arrow(name: str) -> Any:
    if match := re.fullmatch(r"decimal(32|64|128|256)\((\d+), (-?\d+)\)", name):
        return getattr(pa, f"decimal{match[1]}")(int(match[2]), int(match[3]))
    if match := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pa.timestamp(match[1], match[2])
    if match := re.fullmatch(r"fixed_size_binary\[(\d+)\]", name):
        return pa.binary(int(match[1]))
    if match := re.fullmatch(r"dictionary<values=([^<]+), indices=(\w+), ordered=([01])>", name):
        return pa.dictionary(pa.type_for_alias(match[2]), _parse_arrow(match[1]), match[3] == "1")
    return pa.type_for_alias(name)


def categories_of(name: str) -> str | None:
    """The name of the categories' own type, if this is a type of categories."""
    match = re.fullmatch(r"category\[(.+)\]", name)
    return match[1] if match else None


@functools.lru_cache(maxsize=1024)
def _parsed(name: str) -> tuple[str, Any]:
    own = "text[object]" if name == BLANK else categories_of(name) or name
    if (kind := own.removesuffix("[object]")) != own and kind in _CLASSES:
        return kind, np.dtype(object)
    if own == "str":
        return "text", compat.TEXT_DTYPE
    try:
        if "dateutil/" in own:
            raise ValueError("dateutil would open what follows as a path")
        if own.endswith("[pyarrow]") and own != "string[pyarrow]":
            dtype = pd.ArrowDtype(_parse_arrow(own.removesuffix("[pyarrow]")))
        else:
            dtype = pd.api.types.pandas_dtype(own)
        return kind_of_arrow(arrow_type(dtype)), dtype
    except Exception:
        # pandas, pyarrow and the time zones have errors of every class for a name.
        raise ValueError(f"{name!r} is not a type that can be hidden or tokenized") from None


def kind_of(name: str) -> str:
    """One of bool, int, float, decimal, text, bytes, date, datetime, time and duration."""
    return _parsed(name)[0]


def dtype_of(name: str) -> Any:
    """For categories, the dtype of their values."""
    return _parsed(name)[1]


def _has_zone(name: str) -> bool | None:
    """None for a type that does not say, such as timestamps that are objects."""
    kind, dtype = _parsed(name)
    if kind != "datetime":
        return False if kind == "date" else None
    return None if dtype == np.dtype(object) else bool(getattr(arrow_type(dtype), "tz", None))


def mismatch(names: Iterable[str]) -> str | None:
    """Why no value of one of these types can equal one of another, if that is so."""
    distinct = set(names)
    kinds = set(map(kind_of, distinct))
    if len(kinds) > 1 and not (kinds <= set(NUMBERS) or kinds <= {"date", "datetime"}):
        if "text" in kinds:
            return (
                f"tokens of text never match those of {min(kinds - {'text'})} values; tokenize "
                "both sides as text, as the command line does without --keep-types, or neither"
            )
        return (
            f"tokens of {' and '.join(sorted(kinds))} values never match; give both sides one "
            "type before they are tokenized"
        )
    if {True, False} <= set(map(_has_zone, distinct)):
        return (
            "tokens of times with a zone never match those of times without one; use tz_localize "
            "on one side before it is tokenized"
        )
    return None


def common(names: Iterable[str]) -> str:
    """The type of columns that are joined end to end."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == 1:
        return distinct[0]
    try:
        kind = widest(map(kind_of, distinct))
    except TypeError as error:
        raise TypeError(f"the result {error}, before they are encrypted") from None
    return name_of(compat.common_dtype([dtype_of(name) for name in distinct]), kind)
