"""Clear numbers as integers on one public scale, with nothing lost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._numbers import integers
from hecache._numbers.clear import Clear, RowError, infinite_at
from hecache._numbers.decimals import rounded
from hecache._numbers.floats import AnyFloat
from hecache._numbers.integers import Array, Mask
from hecache.errors import CapacityError

# 10^22 is the largest power of ten that is a float.
MAX_FLOAT_PLACES = 22
MAX_PLACES = 300
# The 24 bits of a float32 and the 28 of 5^12 fit in the 53 of a float64.
_MAX_NARROW_PLACES = 12
# Turning a Decimal into an integer takes minutes once it stands for millions of digits.
MAX_DECIMAL_DIGITS = 10_000
# A binary scale is rounded up to whole bytes, so that it says less about the smallest value.
SCALE_STEP = 8


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """Row i is numerator i times `unit`. A null row has numerator 0."""

    values: Array
    multiplier: int
    denominator: int
    nulls: Mask | None
    largest: int
    # If set, `values` are floats still to be multiplied by 10^places and rounded. The core does
    # that block by block, which spares a copy of the column.
    places: int | None = None

    @property
    def unit(self) -> Fraction:
        return Fraction(self.multiplier, self.denominator)

    def numerators(self) -> Array:
        if self.places is None:
            return self.values
        scaled: Array = np.rint(self.values * 10.0**self.places)
        if self.nulls is not None:
            scaled[self.nulls] = 0
        return scaled.astype(np.int64)


def encode(clear: Clear, job: Job, *, decimals: int | None, float_bits: int) -> FixedPoint:
    """Rounds only if `decimals` is given. Floats that need over `float_bits` are refused."""
    values, nulls = clear.values, clear.nulls
    if values.dtype.kind == "f":
        if nulls is not None:
            values = np.where(nulls, values.dtype.type("nan"), values)
        return _encode_floats(values, job, decimals, float_bits)
    if clear.type.family in ("bool", "int"):
        decimals = None
    if values.dtype == object and clear.type.backend != "arrow":
        return _encode_objects(values, nulls, job, decimals)

    numerators = integers.narrowed(values if nulls is None else np.where(nulls, 0, values))
    places = max(clear.places, 0) if decimals is None else decimals
    if places < clear.places:
        return _fixed(rounded(numerators, 10**clear.places, places), 10**places, nulls)
    scaled = integers.multiply(numerators, 10 ** (places - clear.places))
    return _fixed(integers.as_array(scaled, len(values)), 10**places, nulls)


def _fixed(values: Array, denominator: int, nulls: Mask | None, multiplier: int = 1) -> FixedPoint:
    return FixedPoint(values, multiplier, denominator, nulls, integers.magnitude(values))


def _encode_floats(values: Array, job: Job, decimals: int | None, bits: int) -> FixedPoint:
    if values.dtype == np.float64:
        values = np.require(values, requirements=["C", "A"])
        places, has_nan, largest = _core.profile_floats(values, job)
        if places is not None and decimals is not None:
            fits = places <= decimals <= MAX_FLOAT_PLACES and largest * 10.0**decimals < 1e15
            places = decimals if fits else None
        if places is not None:
            nulls = np.isnan(values) if has_nan else None
            return FixedPoint(values, 1, 10**places, nulls, round(largest * 10.0**places), places)
    elif decimals is not None and (narrow := _round_narrow_floats(values, decimals)):
        return narrow

    nulls = None
    if not (finite := np.isfinite(values)).all():
        if (infinite := np.isinf(values)).any():
            raise infinite_at(int(infinite.argmax()))
        nulls = ~finite
        values = np.where(finite, values, values.dtype.type(0))
    if decimals is not None:
        return _fixed(_round_floats(values, decimals, job), 10**decimals, nulls)
    fixed = _as_short_decimals(values, nulls)
    if fixed is None or fixed.largest.bit_length() > bits:
        fixed = _as_binary(values, nulls, bits)
    return fixed


def _round_narrow_floats(values: Array, decimals: int) -> FixedPoint | None:
    """What `_round_floats` gives, if each product is exact as a float64, so the core can round."""
    if values.dtype.itemsize > 4 or decimals > _MAX_NARROW_PLACES:
        return None
    scale = 10.0**decimals
    largest = float(np.maximum(values.max(initial=0), -values.min(initial=0)))
    # NaN fails this too.
    if not largest * scale < 1e15:
        return None
    wide = values.astype(np.float64)
    if largest * scale >= (limit := _digit_limit(values)):
        # A short decimal keeps its digits. The margin only lets more values be looked at.
        rows = np.flatnonzero(np.abs(values) >= 0.99 * limit / scale)
        places = _shortest_places(values[rows])
        fits = (places >= 0) & (places <= decimals) & (np.abs(wide[rows]) * scale >= limit)
        wide[rows[fits]] = _padded_digits(values[rows[fits]], places[fits], decimals) / scale
        largest = float(np.abs(wide[rows]).max())
    return FixedPoint(wide, 1, 10**decimals, None, round(largest * scale), decimals)


def _round_floats(values: Array, decimals: int, job: Job) -> Array:
    """As Python's round() does: by the exact binary value, with halves going to the even digit.

    A short decimal that needs no rounding keeps its digits, however many places are asked for.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values.astype(np.float64) * 10.0**decimals
        nearest = np.rint(scaled)
        # The product is a few units in the last place off, which matters only next to a half.
        sure = 0.5 - np.abs(scaled - nearest) > np.abs(scaled) * 2.0**-50
    # Below this size, a short decimal's binary value rounds to its digits anyway.
    large = np.flatnonzero(np.abs(scaled) >= _digit_limit(values))
    places = _shortest_places(values[large])
    fits = (places >= 0) & (places <= decimals)
    short = large[fits]
    sure[short] = True

    out: Array = np.where(sure & (np.abs(scaled) < 2.0**62), nearest, 0).astype(np.int64)
    padded = _padded_digits(values[short], places[fits], decimals)
    if padded.dtype == object or not sure.all():
        out = out.astype(object)
    out[short] = padded
    doubtful = job.track(values[~sure])  # type: ignore[arg-type,var-annotated]
    out[~sure] = [round(Fraction(*each.as_integer_ratio()) * 10**decimals) for each in doubtful]
    return integers.narrowed(out)


def _digit_limit(values: Array) -> float:
    """Decimals with fewer digits than this all have floats of their own."""
    return min(1e15, 2.0 ** np.finfo(values.dtype).nmant)


def _shortest_places(values: Array) -> Array:
    """For each value the fewest decimal places that give it back, or -1 if it is not short."""
    if values.dtype.itemsize > 8:
        return np.full(len(values), -1)
    places = np.where(values == np.rint(values), 0, -1)
    pending = np.flatnonzero(places)
    for count in range(1, MAX_FLOAT_PLACES + 1):
        digits = np.rint(values[pending].astype(np.float64) * 10.0**count)
        short = np.abs(digits) < _digit_limit(values)
        found = short & ((digits / 10.0**count).astype(values.dtype) == values[pending])
        places[pending[found]] = count
        pending = pending[short & ~found]
        if not pending.size:
            break
    return places


def are_short(values: Array) -> Mask:
    """Which of these floats would be read as decimals, each by itself."""
    return np.asarray(_shortest_places(values) >= 0)


def _padded_digits(values: Array, places: Array, wanted: int) -> Array:
    """The digits of short decimals, with zeros added up to `wanted` places."""
    counts = range(int(places.max(initial=0)) + 1)
    digits = np.rint(values.astype(np.float64) * np.array([10.0**n for n in counts])[places])
    padding = integers.narrowed(np.array([10 ** (wanted - n) for n in counts], dtype=object))
    padded = integers.multiply(digits, integers.collapsed(padding[places]))
    return integers.narrowed(integers.as_array(padded, len(values)))


def _as_short_decimals(values: Array, nulls: Mask | None) -> FixedPoint | None:
    # A sample settles the usual case, where hardly any value is short.
    if (_shortest_places(values[:256]) < 0).any() or (
        (places := _shortest_places(values)) < 0
    ).any():
        return None
    most = int(places.max(initial=0))
    return _fixed(_padded_digits(values, places, most), 10**most, nulls)


def _as_binary(values: Array, nulls: Mask | None, bits: int) -> FixedPoint:
    precision = np.finfo(values.dtype).nmant + 1
    values = values.astype(np.promote_types(values.dtype, np.float64), copy=False)
    sizes = np.abs(values[values != 0])
    if not sizes.size:
        return _fixed(values, 1, nulls)
    top, bottom = (int(np.frexp(size)[1]) for size in (sizes.max(), sizes.min()))

    def is_whole(scale: int) -> bool:
        scaled = np.ldexp(sizes, scale)
        return scale + bottom > 0 and bool((scaled == np.rint(scaled)).all())

    scale = -((bottom - precision) // SCALE_STEP) * SCALE_STEP
    if top - bottom <= bits:
        while is_whole(scale - SCALE_STEP):
            scale -= SCALE_STEP
    if top + scale > bits or abs(scale) > integers.MAX_BITS // 2:
        raise CapacityError(
            f"these floats span more than {bits} bits from the largest to the finest digit; round "
            "them with decimals=, or encrypt them approximately under a he.CKKS() key"
        )
    return _fixed(np.ldexp(values, scale), 2 ** max(scale, 0), nulls, 2 ** max(-scale, 0))


def short_decimal(value: float) -> tuple[int, int] | None:
    """The quick case of one float: its digits and its power of ten, if it prints briefly."""
    text = float.__repr__(value)
    if len(text) > 16 or "e" in text or "n" in text:
        return None
    whole, _, fraction = text.partition(".")
    return (int(whole), 1) if fraction == "0" else (int(whole + fraction), 10 ** len(fraction))


def _ratio(value: Any, row: int) -> tuple[int, int]:
    """One object as a numerator and a denominator, which for a decimal is its power of ten."""
    if isinstance(value, Decimal):
        exponent = value.as_tuple().exponent
        if not isinstance(exponent, int):
            raise infinite_at(row)
        if abs(exponent) > 2 * MAX_PLACES or value.adjusted() > MAX_DECIMAL_DIGITS:
            raise RowError(CapacityError, row, "has too large an exponent; rescale or round it")
        numerator, denominator = value.as_integer_ratio()
        power = 10 ** max(-exponent, 0)
        return numerator * (power // denominator), power
    if isinstance(value, AnyFloat):
        if math.isinf(value):
            raise infinite_at(row)
        return (isinstance(value, float) and short_decimal(value)) or value.as_integer_ratio()
    return value.as_integer_ratio() if isinstance(value, Fraction) else (int(value), 1)


def _encode_objects(
    values: Array, nulls: Mask | None, job: Job, decimals: int | None
) -> FixedPoint:
    items = job.track(values.tolist())
    ratios = [_ratio(value, row) for row, value in enumerate(items)]
    numerators = np.empty(len(ratios), dtype=object)
    if decimals is not None:
        common = 10**decimals
        numerators[:] = [round(Fraction(n * common, d)) for n, d in job.track(ratios)]
    else:
        common = 1
        for denominator in {d for _, d in ratios}:
            common = int(integers.multiply(common, denominator // math.gcd(common, denominator)))
        numerators[:] = [n * (common // d) for n, d in ratios]
    return _fixed(integers.narrowed(numerators), common, nulls)
