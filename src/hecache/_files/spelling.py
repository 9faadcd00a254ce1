"""The ways in which people write an amount.

A column has many values but few shapes, such as "($9,999.99)". So the grammar runs once a shape,
and the digits never leave Arrow.
"""

from __future__ import annotations

import functools
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hecache._files.grid import STORED, matches

MARKS = (".", ",")
_CODES = """AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP HKD HUF IDR ILS ISK JOD
KES KRW KWD MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR QAR RMB RON RSD RUB SAR SEK SGD THB TND TRY
TWD UAH VND ZAR KR ZŁ KČ FT LEI TL RP RM R ЛВ РУБ ГРН 元"""
_CURRENCIES = {code: code for code in _CODES.split()} | {
    "USD": "$",
    "US$": "$",
    "EUR": "€",
    "EURO": "€",
    "GBP": "£",
    "JPY": "¥",
    "円": "¥",
    "INR": "₹",
    "RS": "₹",
    "FR": "CHF",
    "SFR": "CHF",
    "PLN": "ZŁ",
}
_ALIKE = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212\ufe63", "-")
    | dict.fromkeys("\u2019\u02bc", "'")
    | dict.fromkeys("\t\r\n\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
    | {"\uffe5": "¥", "\uffe1": "£"}
)
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PARTS = re.compile(
    r"(?P<before>[^0-9]*?)"
    r"(?P<body>(?:(?<![^\W\d])[.,])?[0-9](?:[0-9.,' ]*[0-9])?)"
    # "12.-" is a whole amount, not a negative one.
    r"(?P<end>[.,]-{0,2})?(?P<exponent>[eE][-+]?[0-9]{1,3})?(?P<after>[^0-9]*)"
)
_WHOLE = re.compile(
    r"[0-9]*|[1-9][0-9]{0,2}([.,' ])[0-9]{3}(\1[0-9]{3})*|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"
)
_SIGNS = {
    **dict.fromkeys([("", ""), ("+", ""), ("", "+")], False),
    **dict.fromkeys([("-", ""), ("", "-"), ("(", ")")], True),
}


class Spelling(NamedTuple):
    negative: bool
    # No digits at all is the dash that accountants write for zero.
    digits: int
    places: int
    # A currency, "%" or "".
    unit: str
    # The length of the exponent's digits, and its sign.
    exponent: int = 0
    exponent_sign: int = 1


def currency(text: str) -> str | None:
    """One name for each currency, or None if this is not one."""
    text = text.upper().removesuffix(".")
    if text in _CURRENCIES:
        return _CURRENCIES[text]
    sign = text and unicodedata.category(text[-1]) == "Sc" and text[-1] != "¢"
    # K, M and T before a sign mean thousands or millions.
    return text if sign and re.fullmatch("[ACRS]?|[A-Z]{2}", text[:-1]) else None


def _unit(*sides: str) -> str | None:
    texts = {re.sub(r"[-+() ]", "", side) for side in sides} - {""}
    units = {text if text == "%" else currency(text) for text in texts} or {""}
    return units.pop() if len(units) == 1 else None


@functools.lru_cache(4096)
def spelling(text: str, mark: str) -> Spelling | None:
    """How a cell or its shape reads with this decimal mark, or None if it is no number."""
    if STORED in text:
        sign, _, number = text.partition(STORED)
        stored = spelling(number, ".")
        return stored and stored._replace(unit=sign)
    text = text.translate(_ALIKE).strip()
    if len(text) > 200:
        return None
    parts = _PARTS.fullmatch(text)
    if not parts:
        dash = re.fullmatch(r"[^-+()]*--?[^-+()]*", text) and _unit(text) is not None
        return Spelling(False, 0, 0, "") if dash else None
    before, after, end = parts["before"], parts["after"], parts["end"]
    unit = _unit(before, after)
    negative = _SIGNS.get((re.sub("[^-+()]", "", before), re.sub("[^-+()]", "", after)))
    whole, point, fraction = parts["body"].partition(mark)
    if unit is None or negative is None or not _WHOLE.fullmatch(whole):
        return None
    if (point and not fraction.isdigit()) or (end and (point or end[0] != mark)):
        return None
    exponent = parts["exponent"] or ""
    return Spelling(
        negative,
        sum(map(str.isdigit, parts["body"])),
        len(fraction) + 2 * (unit == "%"),
        unit,
        sum(map(str.isdigit, exponent)),
        -1 if "-" in exponent else 1,
    )


def is_number(text: str) -> bool:
    return any((found := spelling(text, mark)) and found.digits for mark in MARKS)


class Shapes:
    """Sorts cells by their shapes. It takes Arrow strings, at least one, with no nulls."""

    def __init__(self, cells: Any) -> None:
        # The full-width forms of ASCII, which East Asian keyboards type, start with this byte.
        if (_bytes(cells)[1] == 0xEF).any() and matches(cells, "[\uff01-\uff5e]").any():
            cells = pa.array([cell.translate(_NARROW) for cell in cells.to_pylist()], pa.string())
        offsets, self._data = _bytes(cells)
        values = self._data - np.uint8(48)
        self._is_digit = values < 10
        follows = np.concatenate([[False], self._is_digit])
        follows[offsets] = False
        masked = self._data + (self._is_digit & (follows[:-1] | (values != 0))) * (9 - values)
        encoded = _strings(offsets, masked).dictionary_encode()
        self.cells = cells
        # Each digit is a 9, except for a 0 that starts a run of digits.
        self.distinct: list[str] = encoded.dictionary.to_pylist()
        # The position of each cell's shape.
        self.which: NDArray[np.int32] = encoded.indices.to_numpy()

    def digits(self) -> Any:
        """Each cell's digits alone."""
        lengths = np.array([shape.count("9") + shape.count("0") for shape in self.distinct])
        ends = np.concatenate([[0], lengths[self.which].cumsum()]).astype(np.int32)
        return _strings(ends, self._data[self._is_digit])


def _bytes(cells: Any) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each cell starts, and the bytes of them all."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def _strings(offsets: NDArray[np.int32], data: NDArray[np.uint8]) -> Any:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
