"""What kind of number a column holds in the clear, and so what it decrypts to."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

Family = Literal["bool", "int", "decimal", "float"]
Backend = Literal["numpy", "masked", "arrow", "object"]

# A mix takes the later of each.
_FAMILIES: tuple[Family, ...] = ("bool", "int", "decimal", "float")
_BACKENDS: tuple[Backend, ...] = ("numpy", "masked", "arrow", "object")
_SHORT_FLOATS = ("float16", "float32")

_SIZED = r"bool|u?int(?:8|16|32|64)|float(?:16|32|64)"
# Arrow's decimals have at most 9, 18, 38 and 76 digits.
_DECIMAL = (
    r"decimal(?:32\([1-9]|64\((?:[1-9]|1[0-8])|128\((?:[1-9]|[12]\d|3[0-8])"
    r"|256\((?:[1-9]|[1-6]\d|7[0-6])), -?\d{1,3}\)"
)
_NAMES: dict[Backend, str] = {
    "numpy": rf"({_SIZED}|longdouble)",
    "masked": r"(boolean|U?Int(?:8|16|32|64)|Float(?:32|64))",
    "arrow": rf"({_SIZED}|decimal|{_DECIMAL})\[pyarrow\]",
    "object": r"(bool|int|decimal|float)\[object\]",
}


class NumberType(NamedTuple):
    """`base` is a NumPy name such as "int8", an Arrow decimal type, or just a family."""

    base: str
    backend: Backend

    @property
    def family(self) -> Family:
        if self.base == "longdouble":
            return "float"
        return next(family for family in _FAMILIES if family in self.base)

    @property
    def name(self) -> str:
        """As pandas spells it, where it has a spelling. Names are stored in files."""
        if self.backend == "masked":
            return "boolean" if self.base == "bool" else self.base.title().replace("Uint", "UInt")
        return self.base + {"numpy": "", "arrow": "[pyarrow]", "object": "[object]"}[self.backend]

    def widened(self, family: Family = "int") -> NumberType:
        """The type of a result computed from this one, of at least that family."""
        return _widest(max(self.family, family, key=_FAMILIES.index), self.backend)


@functools.lru_cache(maxsize=256)
def parse(name: str) -> NumberType:
    for backend, pattern in _NAMES.items():
        if match := re.fullmatch(pattern, name):
            return NumberType(match[1].lower().replace("boolean", "bool"), backend)
    raise ValueError(f"{name!r} is not a numeric type that can be encrypted")


def _widest(family: Family, backend: Backend) -> NumberType:
    if backend == "object" or family == "bool":
        return NumberType(family, backend)
    if family == "decimal":
        return NumberType(family, "arrow" if backend == "arrow" else "object")
    return NumberType(family + "64", backend)


def common(types: Iterable[NumberType]) -> NumberType:
    """A type that holds the values of all."""
    distinct = set(types)
    if len(distinct) == 1:
        return distinct.pop()
    family = max((each.family for each in distinct), key=_FAMILIES.index)
    backend = max((each.backend for each in distinct), key=_BACKENDS.index)
    if family == "float" and backend == "object":
        backend = "numpy"
    return _widest(family, backend)


def holding(own: NumberType, other: NumberType) -> NumberType:
    """The type of a column after values of another are assigned into it."""
    if own.base in _SHORT_FLOATS and other.family == "float":
        fits = other.base in _SHORT_FLOATS[: _SHORT_FLOATS.index(own.base) + 1]
        return own if fits else own.widened()
    if _FAMILIES.index(other.family) <= _FAMILIES.index(own.family):
        return own
    return own.widened(other.family)


INT = NumberType("int64", "numpy")
FLOAT = NumberType("float64", "numpy")
DECIMAL = NumberType("decimal", "object")
