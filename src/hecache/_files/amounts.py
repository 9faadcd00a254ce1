"""A column of amounts: surveyed under both decimal marks, and converted under one that fits."""

from __future__ import annotations

import decimal
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hecache._files.grid import Sightings, counted, letters, shown
from hecache._files.source import CHANGED, FileError, ReadOptions
from hecache._files.spelling import MARKS, Shapes, Spelling, spelling

# Blank, and #N/A as spreadsheets in several languages write it.
_MISSING = ("", "#N/A", "#NV", "#N/D", "#N/B", "#\u041d/\u0414")
EXACT = decimal.Context(prec=decimal.MAX_PREC)
_SHORT_DIGITS, _MAX_DIGITS = 15, 76
# Arrow parses a shape like this as it stands, if its mark is the point.
_PLAIN = re.compile(r"-?[09]+(\.[09]+)?")
_ZERO = Spelling(False, 0, 0, "")


class Cell(NamedTuple):
    row: int
    text: str


class _Numbers(NamedTuple):
    # As Arrow parses them, such as "-0125e-2".
    texts: Any
    # The most digits before and after the mark.
    whole: int
    places: int


@dataclass
class _Reading:
    """What the column holds under one decimal mark."""

    # The first cell that is no number under this mark.
    misfit: Cell | None = None
    whole: int = 0
    places: int = 0
    bound: Decimal = Decimal(0)
    total: Decimal = Decimal(0)
    units: dict[str, Cell] = field(default_factory=dict)


@functools.lru_cache(1)
def null_texts(options: ReadOptions) -> Any:
    return pa.array([*_MISSING, *(text.strip() for text in options.null)])


def decimal_type(digits: int, places: int) -> Any:
    return pa.decimal128(38, places) if digits <= 38 else pa.decimal256(_MAX_DIGITS, places)


def _numbers(found: Shapes, spellings: Sequence[Spelling], mark: str) -> _Numbers:
    sizes = {(each.digits, each.places) for each in spellings if not each.exponent}
    if all(_PLAIN.fullmatch(each) and (mark == "." or "." not in each) for each in found.distinct):
        return _Numbers(found.cells, *_extent(sizes))
    index, bare = pa.array(found.which), found.digits()
    texts = pc.binary_join_element_wise(
        pa.array(["-0" if each.negative else "0" for each in spellings]).take(index),
        bare,
        pa.array([f"e-{each.places}" if each.places else "" for each in spellings]).take(index),
        "",
    )
    scientific = np.array([each.exponent > 0 for each in spellings])[found.which]
    if scientific.any():
        written = []
        cells = bare.filter(pa.array(scientific)).to_pylist()
        for shape, digits in zip(found.which[scientific], cells, strict=True):
            each = spellings[shape]
            power = each.exponent_sign * int(digits[each.digits :]) - each.places
            digits, places = digits[: each.digits] + "0" * power, max(-power, 0)
            sizes.add((len(digits), places))
            written.append(f"{'-' * each.negative}{digits}e-{places}")
        texts = pc.replace_with_mask(texts, pa.array(scientific), pa.array(written))
    return _Numbers(texts, *_extent(sizes))


def _extent(sizes: set[tuple[int, int]]) -> tuple[int, int]:
    return max(max(digits - places, 1) for digits, places in sizes), max(p for _, p in sizes)


class Amounts:
    """Give it every cell with `survey`, call `settle`, and then `convert` the cells."""

    def __init__(self, name: str, position: int, options: ReadOptions, *, guessed: bool) -> None:
        """`guessed` says that the user did not name it, so that it may not hold amounts at all."""
        self.name, self.position, self._guessed = name, position, guessed
        self._forced = options.decimal
        self._null = null_texts(options)
        self._readings = {mark: _Reading() for mark in options.decimal or MARKS}
        # The first cell whose value depends on the mark.
        self._doubt: Cell | None = None
        self._missing, self._dashes = Sightings(), Sightings()
        self._rounded: Cell | None = None
        self._mark = options.decimal or "."
        # Whether Arrow can convert every cell as it stands, given a decimal point.
        self._plain = True

    def _at(self, cell: Cell) -> str:
        place = f"cell {letters(self.position)}{cell.row} (row {cell.row}, column {self.name!r})"
        return f"{place} holds {shown(cell.text)}"

    def _error(self, cell: Cell, problem: str, remedy: str) -> FileError:
        if self._guessed:
            remedy = f"to keep the column clear, name the others with --columns; else {remedy}"
        return FileError(f"{self._at(cell)}, {problem}; {remedy}")

    def _present(self, cells: Any) -> tuple[Any, NDArray[np.bool_]]:
        cells = pc.utf8_trim_whitespace(cells)
        present = ~np.asarray(pc.is_in(cells, self._null), dtype=bool)
        return (cells if present.all() else cells.filter(pa.array(present))), present

    def survey(self, cells: Any, rows: NDArray[np.int64]) -> None:
        texts, present = self._present(cells)
        self._missing.add(rows[~present])
        if not len(texts):
            self._plain = False
            return
        rows, found = rows[present], Shapes(texts)
        self._plain &= found.cells.equals(cells) and all(map(_PLAIN.fullmatch, found.distinct))

        def first(shape: int) -> Cell:
            at = int(np.argmax(found.which == shape))
            return Cell(int(rows[at]), texts[at].as_py())

        fits: dict[str, list[Spelling]] = {}
        for mark, reading in self._readings.items():
            if reading.misfit is None:
                spelled = [spelling(shape, mark) for shape in found.distinct]
                if None in spelled:
                    reading.misfit = first(spelled.index(None))
                else:
                    fits[mark] = [each for each in spelled if each]
        if not fits:
            raise self._refusal()
        one, *other = fits.values()
        if other and one != other[0] and self._doubt is None:
            self._doubt = first([a == b for a, b in zip(one, other[0], strict=True)].index(False))
        if _ZERO in one:
            self._dashes.add(rows[np.array([each == _ZERO for each in one])[found.which]])
        # A spreadsheet saves a long number in a narrow column as, say, 1.23457E+11.
        short = [e.exponent > 0 and e.exponent_sign > 0 and e.places > 1 for e in one]
        if any(short) and self._rounded is None:
            self._rounded = first(short.index(True))

        summary = None
        for mark, spellings in fits.items():
            reading = self._readings[mark]
            for shape, each in enumerate(spellings):
                if each.digits and each.unit not in reading.units:
                    reading.units[each.unit] = first(shape)
            if spellings != one:
                summary = None
            if summary is None:
                numbers = _numbers(found, spellings, mark)
            reading.whole = max(reading.whole, numbers.whole)
            reading.places = max(reading.places, numbers.places)
            if reading.whole + reading.places > _MAX_DIGITS:
                sizes = [(each.exponent, each.digits) for each in spellings]
                problem = f"and the column would need more than {_MAX_DIGITS} digits"
                raise self._error(first(sizes.index(max(sizes))), problem, "round its values")
            summary = summary or _summary(numbers)
            reading.bound = max(reading.bound, summary[0])
            reading.total = EXACT.add(reading.total, summary[1])

    def _refusal(self) -> FileError:
        misfits = sorted((r.misfit, mark) for mark, r in self._readings.items() if r.misfit)
        cell, mark = misfits[-1]
        if not any(spelling(Shapes(pa.array([cell.text])).distinct[0], m) for m in MARKS):
            skip = "" if self._guessed else f", or leave the row out with --skip-rows {cell.row}"
            remedy = f"correct it{skip}"
            if len(cell.text) <= 30 and not any(map(str.isdigit, cell.text)):
                remedy = f"if it means a missing value, pass --null={cell.text!r}; else {remedy}"
            return self._error(cell, "which is not a number", remedy)
        if self._forced:
            problem = f"which is not a number with --decimal {mark!r}"
            return self._error(cell, problem, "correct the cell or the flag")
        row, text = misfits[0][0]
        problem = f"but row {row} holds {shown(text)}, and no one --decimal mark reads both"
        return self._error(cell, problem, "correct one of them")

    @property
    def evidence(self) -> str | None:
        """The decimal mark, if only one fits."""
        marks = [mark for mark, reading in self._readings.items() if reading.misfit is None]
        return marks[0] if len(marks) == 1 else None

    def adopt(self, mark: str | None) -> None:
        """Take this mark as proved, if it fits."""
        if mark in self._readings and self._readings[mark].misfit is None:
            self._readings = {mark: self._readings[mark]}

    def settle(self, elsewhere: str | None, delimiter: str | None, comma: bool) -> list[str]:
        """Choose the mark, given the one that the other amounts show. Returns warnings.

        `comma` says that some cell of the file has a decimal comma, which rules out a guess.
        """
        self._mark = self.evidence or elsewhere or "."
        warnings = []
        if self._doubt and not self.evidence:
            text, other = self._doubt.text, "," if self._mark == "." else "."
            english = delimiter == "," or set(self._reading.units) & set("$£¥₹")
            if (comma and self._mark == ".") or not (elsewhere or (english and "," in text)):
                raise FileError(
                    f"{self._at(self._doubt)}, which is {self.value(text, '.')} with a decimal "
                    f"point and {self.value(text, ',')} with a decimal comma; pass --decimal . "
                    "or --decimal ,"
                )
            warnings.append(
                f"{self._at(self._doubt)}, read as {self.value(text)}; if it is "
                f"{self.value(text, other)}, pass --decimal {other}"
            )
        units = self._reading.units
        clash = [cell for unit, cell in units.items() if unit or "%" in units]
        if len(clash) > 1:
            raise self._error(
                clash[1],
                f"but row {clash[0].row} holds {shown(clash[0].text)}, and different units do not "
                "add up",
                "convert them, or move the unit to its own column",
            )
        if "%" in units:
            warnings.append(
                f"column {self.name!r} holds percentages: {shown(units['%'].text)} is read as "
                f"{self.value(units['%'].text)}"
            )
        if self._rounded:
            warnings.append(
                f"{self._at(self._rounded)}, which a spreadsheet may have rounded when saving"
            )
        if self._dashes:
            warnings.append(
                f"column {self.name!r} has a dash, read as 0, in {self._dashes}; if it means a "
                "missing value, pass --null=-"
            )
        if self._missing:
            warnings.append(missing_warning(self.name, self._missing))
        return warnings

    @property
    def _reading(self) -> _Reading:
        return self._readings[self._mark]

    @property
    def bound(self) -> Decimal:
        return self._reading.bound

    @property
    def total(self) -> Decimal:
        return self._reading.total

    @property
    def type(self) -> Any:
        reading = self._reading
        if not reading.places and reading.bound < 2**63:
            return pa.int64()
        return decimal_type(reading.whole + reading.places, reading.places)

    def value(self, text: str, mark: str | None = None) -> Decimal | None:
        """Of one cell that has been surveyed."""
        if self._plain and (mark or self._mark) == ".":
            return Decimal(text)
        cells, _ = self._present(pa.array([text]))
        return Decimal(self._texts(cells, mark or self._mark)[0].as_py()) if len(cells) else None

    def _texts(self, cells: Any, mark: str) -> Any:
        found = Shapes(cells)
        spellings = [each for shape in found.distinct if (each := spelling(shape, mark))]
        if len(spellings) < len(found.distinct):
            raise FileError(CHANGED)
        return _numbers(found, spellings, mark).texts

    def _parsed(self, texts: Any) -> Any:
        places = self._reading.places
        if (digits := self._reading.whole + places) > _SHORT_DIGITS:
            return texts.cast(decimal_type(digits, places)).cast(self.type)
        units = pa.array(_units(texts, places))
        return units.cast(decimal_type(digits, 0)).view(self.type) if places else units

    def convert(self, cells: Any) -> Any:
        if self._plain and self._mark == ".":
            return self._parsed(cells)
        cells, present = self._present(cells)
        if not len(cells):
            return pa.nulls(len(present), self.type)
        values = self._parsed(self._texts(cells, self._mark))
        return (
            values if present.all() else values.take(pa.array(present.cumsum() - 1, mask=~present))
        )


def shared_mark(amounts: Sequence[Amounts]) -> str | None:
    marks = {column.evidence for column in amounts} - {None}
    return marks.pop() if len(marks) == 1 else None


def _units(texts: Any, places: int) -> NDArray[np.int64]:
    """Numbers of at most 15 digits, in units of their last place.

    Arrow parses doubles twice as fast as decimals. Parsing and scaling each err by at most 2^-53 of
    a value under 10^15, which is under 0.23 in all, so the nearest integer is exact.
    """
    doubles: NDArray[np.float64] = np.asarray(texts.cast(pa.float64()))
    return np.rint(doubles * float(10**places)).astype(np.int64)


def _summary(numbers: _Numbers) -> tuple[Decimal, Decimal]:
    """The largest magnitude, and the sum."""
    digits, places = numbers.whole + numbers.places, numbers.places
    with decimal.localcontext(EXACT):
        if digits <= _SHORT_DIGITS:
            units = _units(numbers.texts, places)
            # In two halves, the sum cannot wrap.
            total = (int((units >> 32).sum()) << 32) + int((units & 0xFFFFFFFF).sum())
            return Decimal(int(abs(units).max())).scaleb(-places), Decimal(total).scaleb(-places)
        values = numbers.texts.cast(decimal_type(digits, places))
        bound = max(map(abs, pc.min_max(values).as_py().values()))
        # Arrow's sum wraps past 38 digits, and a batch has under 10^8 rows.
        parts = [pc.sum(values).as_py()] if digits <= 30 else values.to_pylist()
        return bound, sum(parts, Decimal(0))


def missing_warning(name: str, rows: Sightings) -> str:
    return f"column {name!r} has {counted(rows.count, 'missing value')}, kept as null: {rows}"
