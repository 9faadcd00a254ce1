"""The types of clear columns, between pandas, Arrow and DuckDB."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache.errors import CapacityError
from hecache.sql._types import ClearType

MAX_DIGITS = 38
_TESTS = {
    "bool": (pa.types.is_boolean,),
    "int": (pa.types.is_integer,),
    "float": (pa.types.is_floating,),
    "decimal": (pa.types.is_decimal,),
    "text": (pa.types.is_string, pa.types.is_large_string),
    "bytes": (pa.types.is_binary, pa.types.is_large_binary),
    "date": (pa.types.is_date,),
    "datetime": (pa.types.is_timestamp,),
}


def values_type(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


@functools.lru_cache(maxsize=256)
def family(kind: Any) -> str | None:
    """Which of ClearType's kinds an Arrow type is."""
    kind = values_type(kind)
    return next((name for name, tests in _TESTS.items() if any(t(kind) for t in tests)), None)


def describe(kind: Any, dtype: str, categories: pd.CategoricalDtype | None) -> ClearType | None:
    """For values of an Arrow type, which pandas held in the dtype of this name."""
    if (name := family(kind)) is None:
        return None
    kind = values_type(kind)
    places = max(kind.scale, 0) if name == "decimal" else 0
    if name == "datetime" and kind.tz and not dtype.endswith("[pyarrow]"):
        # By Arrow's name for the zone, since pandas cannot read all of its own.
        return ClearType(name, f"datetime64[{kind.unit}, {kind.tz}]")
    if categories is not None:
        is_listed = name in ("text", "int") and categories.categories is not None
        listed = categories.categories.tolist() if is_listed else None
        return ClearType(name, "category", places, listed, bool(categories.ordered))
    if dtype == "string[pyarrow]":
        # pandas would take that name for its own StringDtype.
        dtype = "utf8[pyarrow]"
    return ClearType(name, dtype, places)


def require_order_kept(dtype: Any, place: str) -> None:
    """DuckDB sorts the values of categories, and the planner knows only of text and integers."""
    if not isinstance(dtype, pd.CategoricalDtype) or not dtype.ordered or dtype.categories is None:
        return
    is_listed = dtype.categories.inferred_type in ("string", "integer")
    if not is_listed and not dtype.categories.is_monotonic_increasing:
        raise TypeError(
            f"{place} would lose the order of its categories, which is kept only for text and "
            "integers; convert it with astype"
        )


def require_exact(kind: Any, place: str) -> None:
    """Refuses the types that DuckDB would read as other values."""
    kind = values_type(kind)
    if pa.types.is_decimal(kind) and kind.precision > MAX_DIGITS:
        raise CapacityError(
            f"{place} has decimals of {kind.precision} digits, and DuckDB holds {MAX_DIGITS}; "
            "round it, or encrypt it"
        )
    if getattr(kind, "extension_name", "").startswith("pandas."):
        raise TypeError(
            f"{place} holds {kind.extension_name.removeprefix('pandas.')}s, which SQL lacks; "
            "convert it with astype(str)"
        )
    for at in range(kind.num_fields):
        require_exact(kind.field(at).type, place)


def may_lose_nanoseconds(kind: Any) -> bool:
    """DuckDB's intervals count microseconds, and so do its zoned timestamps before version 2."""
    kind = values_type(kind)
    is_coarse = pa.types.is_duration(kind) or (pa.types.is_timestamp(kind) and kind.tz)
    return bool(is_coarse and kind.unit == "ns")


def require_microseconds(array: Any, place: str) -> None:
    counts = array.cast(values_type(array.type)).cast(pa.int64())
    if pc.any(pc.not_equal(pc.multiply(pc.divide(counts, 1000), 1000), counts)).as_py():
        raise ValueError(
            f"{place} holds nanoseconds, which DuckDB lacks for its type; round it with "
            '.dt.round("us")'
        )


def common_type(kinds: Sequence[Any]) -> tuple[Any, str | None] | None:
    """An Arrow type for the values of all, if there is one, and the cast that DuckDB needs."""
    kinds = list(dict.fromkeys(map(values_type, kinds)))
    families = set(map(family, kinds))
    if len(kinds) == 1 or families in ({"text"}, {"bytes"}, {"date"}):
        return kinds[0], None
    if families <= {"int", "float"} and "float" in families:
        # pandas makes floats of integers as soon as one is missing.
        return pa.float64(), "DOUBLE"
    if families == {"int"} and pa.uint64() not in kinds:
        return pa.int64(), "BIGINT"
    if families == {"int"}:
        return pa.int64(), "HUGEINT"
    if families <= {"int", "decimal"}:
        sizes = [(k.precision, k.scale) if pa.types.is_decimal(k) else (20, 0) for k in kinds]
        scale = max(places for _, places in sizes)
        digits = max(total - places for total, places in sizes) + scale
        # Only a value that does not fit is an error.
        digits = min(digits, MAX_DIGITS)
        return (pa.decimal128(digits, scale), f"DECIMAL({digits}, {scale})")
    if families == {"datetime"} and len({kind.tz is None for kind in kinds}) == 1:
        unit = "ns" if any(kind.unit == "ns" for kind in kinds) else "us"
        if kinds[0].tz is None:
            return pa.timestamp(unit), "TIMESTAMP_NS" if unit == "ns" else "TIMESTAMP"
        zones = {kind.tz for kind in kinds}
        return pa.timestamp(unit, zones.pop() if len(zones) == 1 else "UTC"), "TIMESTAMPTZ"
    if all(map(pa.types.is_duration, kinds)):
        return kinds[0], None
    return None


@functools.lru_cache(maxsize=256)
def default_dtype(kind: Any) -> str:
    """The dtype that pandas gives values of an Arrow type, if nothing says otherwise."""
    name, kind = family(kind), values_type(kind)
    if name == "datetime":
        return f"datetime64[{kind.unit}]"
    if name in ("bool", "int", "float"):
        return str(pd.ArrowDtype(kind).numpy_dtype)
    return "str" if name == "text" else "object"
