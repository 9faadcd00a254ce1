"""MySQL's operators and functions for SQLite. Each gives MySQL's value, or raises.

SQLite keeps a decimal as a float, so here a float stands for its shortest decimal.
"""

from __future__ import annotations

import calendar
import datetime as dt
import decimal
import functools
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from hecache.errors import CapacityError
from hecache.sql._parse.constants import NUMERAL
from hecache.sql._parse.nodes import refuse
from hecache.sql._types import timestamp, timestamp_text

PREFIX = "MYSQL_"
# Enough for any sum or product of two doubles.
_EXACT = decimal.Context(prec=700, rounding=decimal.ROUND_HALF_UP)
_MAX_TEXT = 2**24
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
UNITS = (*_MONTHS, "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MICROSECOND")
_FORMATS = {"Y": "{0.year:04}", "y": "{0:%y}", "m": "{0:%m}", "c": "{0.month}", "d": "{0:%d}"}
_FORMATS |= {"e": "{0.day}", "j": "{0:%j}", "H": "{0:%H}", "k": "{0.hour}", "i": "{0:%M}"}
_FORMATS |= {"s": "{0:%S}", "S": "{0:%S}", "f": "{0:%f}", "T": "{0:%H:%M:%S}", "%": "%"}


def unlike(what: str, remedy: str = "use CAST, or keep the tables in MySQL") -> NoReturn:
    refuse(f"on SQLite, {what}", remedy)


def _number(value: Any) -> Decimal:
    if isinstance(value, bytes) or (isinstance(value, str) and not NUMERAL.fullmatch(value)):
        unlike("computing with text that is no number")
    return Decimal(repr(value) if isinstance(value, float) else value)


def stored(number: Decimal | int, *, is_whole: bool, exact: bool = True) -> int | float:
    """A result as SQLite holds it."""
    if is_whole and -(2**63) <= number < 2**63:
        return int(number)
    double = float(Decimal(number))
    if is_whole or math.isinf(double) or (exact and Decimal(repr(double)) != number):
        raise CapacityError(
            "a clear number has more digits than SQLite keeps, which is 15, or 18 for an integer; "
            "round it, or keep the tables in MySQL"
        )
    return double


def _operator(operation: Callable[[Decimal, Decimal], Decimal], *, divides: bool = False) -> Any:
    def apply(a: Any, b: Any, exact: int = 0) -> Any:
        if divides and not _number(b):
            return None
        is_whole = isinstance(a, int) and isinstance(b, int) and operation != _EXACT.divide
        is_whole |= operation == _EXACT.divide_int
        return stored(operation(_number(a), _number(b)), is_whole=is_whole, exact=bool(exact))

    return apply


def _rounding(mode: str, *, of_double: Callable[[float], float]) -> Callable[..., Any]:
    def apply(is_double: int, value: Any, places: Any = None) -> Any:
        count = max(-400, min(_whole(places or 0), 330))
        if is_double:
            scale = 10.0 ** min(abs(count), 308)
            scaled = float(_number(value)) / scale if count < 0 else float(_number(value)) * scale
            whole = of_double(scaled) if math.isfinite(scaled) else None
            return value if whole is None else whole * scale if count < 0 else whole / scale
        number = _number(value).quantize(Decimal(1).scaleb(-count), mode, _EXACT)
        return stored(number, is_whole=isinstance(value, int) or places is None)

    return apply


def _whole(value: Any) -> int:
    return value if isinstance(value, int) else int(_EXACT.to_integral_value(_number(value)))


def _real(function: Callable[..., float], *, total: bool = False) -> Callable[..., Any]:
    """Outside its domain a function gives NULL, unless it is to be `total`."""

    def apply(*values: Any) -> float | None:
        numbers = [float(_number(each)) for each in values]
        try:
            return function(*numbers)
        except (ValueError, ArithmeticError):
            if total:
                raise CapacityError("a power is no finite double; check its operands") from None
            return None

    return apply


def _natural(value: Any) -> int:
    if (number := _whole(value)) < 0:
        unlike("a negative operand of & or |")
    return number


def _text(value: Any) -> str:
    if isinstance(value, float | bytes):
        unlike("taking a fraction or bytes for text", "convert it in the application")
    return str(value)


def _cased(change: Callable[[str], str]) -> Callable[[Any], str]:
    """MySQL maps each character by itself, and to one character."""
    return lambda value: "".join(
        new if len(new := change(each)) == 1 else {"İ": "i"}.get(each, each)
        for each in _text(value)
    )


def _substring(value: Any, start: Any, length: Any = _MAX_TEXT) -> str:
    text, first = _text(value), _whole(start)
    rest = text[first - 1 :] if first > 0 else text[first:] if 0 < -first <= len(text) else ""
    return rest[: max(_whole(length), 0)]


def _padded(value: Any, length: Any, pad: Any, *, left: bool) -> str | None:
    text, count, filler = _text(value), _whole(length), _text(pad)
    if 0 <= count <= len(text):
        return text[:count]
    if count < 0:
        return None
    if count > _MAX_TEXT or not filler:
        unlike(f"padding with nothing, or past {_MAX_TEXT:,} characters,", "pad it yourself")
    padding = (filler * (count // len(filler) + 1))[: count - len(text)]
    return padding + text if left else text + padding


def _moment(value: Any) -> dt.datetime:
    if (moment := timestamp(value) if isinstance(value, str) else None) is None:
        unlike("a date in another form", "write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS")
    return moment.astimezone(dt.timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment


def _in_month(moment: dt.datetime, months: int, day: int) -> dt.datetime:
    year, month = divmod(12 * moment.year + moment.month - 1 + months, 12)
    return moment.replace(year, month + 1, min(day, calendar.monthrange(year, month + 1)[1]))


def _shifted(value: Any, count: Any, unit: str, sign: int) -> str | None:
    moment = _moment(value)
    if _number(count) != _whole(count):
        unlike("an INTERVAL with a fraction", "use a smaller unit")
    steps = sign * _whole(count)
    try:
        if unit in _MONTHS:
            return timestamp_text(_in_month(moment, steps * _MONTHS[unit], moment.day))
        return timestamp_text(moment + dt.timedelta(**{f"{unit.lower()}s": steps}))
    except (ValueError, OverflowError):
        return None


def _formatted(value: Any, form: Any) -> str:
    def part(match: re.Match[str]) -> str:
        if match[1] not in _FORMATS:
            unlike(f"{match[0]} in DATE_FORMAT", f"use %{' %'.join(_FORMATS)}")
        return _FORMATS[match[1]].format(moment)

    moment = _moment(value)
    return re.sub("%(.)", part, _text(form))


def _decimal(value: Any, digits: int, places: int) -> int | float:
    number = _number(value).quantize(Decimal(1).scaleb(-places), context=_EXACT)
    if number.adjusted() >= digits - places:
        raise CapacityError(f"a number is too large for DECIMAL({digits}, {places}); widen that")
    return stored(number, is_whole=False)


def _of_family(value: Any, family: str) -> Any:
    """For an operand whose kind is not known beforehand."""
    if family == "time":
        return timestamp_text(_moment(value))
    kinds: Any = {"number": int | float, "whole": int, "text": str, "bytes": bytes}[family]
    if not isinstance(value, kinds):
        unlike("a window's sum of decimals" if family == "whole" else "comparing unlike types")
    return value


def pattern(value: Any) -> str:
    """In MySQL, a backslash that ends a pattern of LIKE stands for itself."""
    text = _text(value)
    return text + "\\" * ((len(text) - len(text.rstrip("\\"))) % 2)


def _replaced(value: Any, old: Any, new: Any) -> str:
    return _text(value).replace(_text(old), _text(new)) if old != "" else _text(value)


def _part(name: str) -> Callable[[Any], Any]:
    return lambda value: getattr(_moment(value), name)


def _null_for_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *values: None if None in values else function(*values))


PARTS = {
    **{name.upper(): _part(name) for name in ("year", "month", "day", "hour", "minute", "second")},
    "QUARTER": lambda value: (_moment(value).month + 2) // 3,
}
ROUNDINGS = {
    "ROUND": _rounding(decimal.ROUND_HALF_UP, of_double=round),
    "TRUNCATE": _rounding(decimal.ROUND_DOWN, of_double=math.trunc),
    "FLOOR": _rounding(decimal.ROUND_FLOOR, of_double=math.floor),
    **dict.fromkeys(("CEIL", "CEILING"), _rounding(decimal.ROUND_CEILING, of_double=math.ceil)),
}
# By the name of the function, or of the operator's node.
_STRICT: dict[str, Callable[..., Any]] = {
    **PARTS,
    **ROUNDINGS,
    "ADD": _operator(_EXACT.add),
    "SUB": _operator(_EXACT.subtract),
    "MUL": _operator(_EXACT.multiply),
    "DIV": _operator(_EXACT.divide, divides=True),
    "INTDIV": _operator(_EXACT.divide_int, divides=True),
    "MOD": _operator(_EXACT.remainder, divides=True),
    "BITWISEAND": lambda a, b, _: _natural(a) & _natural(b),
    "BITWISEOR": lambda a, b, _: _natural(a) | _natural(b),
    "SIGN": lambda value: int(_number(value).compare(0)),
    **dict.fromkeys(("POW", "POWER"), _real(math.pow, total=True)),
    "EXP": _real(math.exp, total=True),
    "SQRT": _real(math.sqrt),
    "LN": _real(math.log),
    "LOG": _real(lambda *numbers: math.log(*reversed(numbers))),
    "LOG2": _real(math.log2),
    "LOG10": _real(math.log10),
    "LOWER": _cased(str.lower),
    "UPPER": _cased(str.upper),
    "LENGTH": lambda value: len(value if isinstance(value, bytes) else _text(value).encode()),
    "CHAR_LENGTH": lambda value: len(value if isinstance(value, bytes) else _text(value)),
    **dict.fromkeys(("SUBSTR", "SUBSTRING"), _substring),
    "LEFT": lambda value, count: _substring(value, 1, count),
    "RIGHT": lambda value, count: _substring(_text(value)[::-1], 1, count)[::-1],
    "TRIM": lambda value: _text(value).strip(" "),
    "LTRIM": lambda value: _text(value).lstrip(" "),
    "RTRIM": lambda value: _text(value).rstrip(" "),
    "REPLACE": _replaced,
    "INSTR": lambda value, part: _text(value).find(_text(part)) + 1,
    "CONCAT": lambda *values: "".join(map(_text, values)),
    "LPAD": lambda value, length, pad: _padded(value, length, pad, left=True),
    "RPAD": lambda value, length, pad: _padded(value, length, pad, left=False),
    "DATE": lambda value: _moment(value).date().isoformat(),
    "DAYOFWEEK": lambda value: _moment(value).isoweekday() % 7 + 1,
    "WEEKDAY": lambda value: _moment(value).weekday(),
    "DATEDIFF": lambda a, b: (_moment(a).date() - _moment(b).date()).days,
    "LAST_DAY": lambda value: _in_month(_moment(value), 0, 31).date().isoformat(),
    "DATE_FORMAT": _formatted,
    "SHIFTED": _shifted,
    "AS_INT": lambda value: stored(_whole(value), is_whole=True),
    "AS_FLOAT": lambda value: stored(_number(value), is_whole=False, exact=False),
    "AS_DECIMAL": _decimal,
    "AS_TEXT": _text,
    "OF_FAMILY": _of_family,
    "PATTERN": pattern,
}
SCALARS = {name: _null_for_null(function) for name, function in _STRICT.items()}
SCALARS["CONCAT_WS"] = lambda glue, *values: (
    None if glue is None else _text(glue).join(_text(each) for each in values if each is not None)
)


class _Sum:
    """With no error from rounding on the way."""

    is_exact = False

    def __init__(self) -> None:
        self.whole, self.count = 0, 0
        self.rest: Decimal | None = None

    def step(self, value: Any) -> None:
        if isinstance(value, int):
            self.whole += value
        elif value is not None:
            self.rest = _EXACT.add(self.rest or 0, _number(value))
        self.count += value is not None

    def finalize(self) -> Any:
        total = _EXACT.add(self.rest or 0, self.whole)
        return (
            stored(total, is_whole=self.rest is None, exact=self.is_exact) if self.count else None
        )


class _ExactSum(_Sum):
    is_exact = True


class _Mean(_Sum):
    def finalize(self) -> Any:
        total = _EXACT.add(self.rest or 0, self.whole)
        return float(_EXACT.divide(total, self.count)) if self.count else None


class _Only:
    """SQLite would take the first row of a subquery that has several."""

    def __init__(self) -> None:
        self.values: list[Any] = []

    def step(self, value: Any) -> None:
        if self.values:
            raise ValueError("a subquery that stands for one value has several rows; add LIMIT 1")
        self.values.append(value)

    def finalize(self) -> Any:
        return self.values[0] if self.values else None


AGGREGATES = {"SUM": _Sum, "EXACT_SUM": _ExactSum, "AVG": _Mean, "ONLY": _Only}
