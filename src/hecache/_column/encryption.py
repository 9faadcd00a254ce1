"""Clear numbers into an encrypted column."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from hecache import _core
from hecache._base.arguments import check_count, check_flag
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column import ckks, openfhe
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._numbers import clear as clear_numbers
from hecache._numbers import fixed_point, integers, number_type
from hecache._numbers.clear import Clear, RowError
from hecache._numbers.fixed_point import FixedPoint
from hecache._numbers.floats import AnyFloat
from hecache.errors import CapacityError

FLOAT_BITS = 256
# Half of what exact arithmetic allows, which leaves room for squares and multipliers.
_MAX_BITS = integers.MAX_BITS // 2


class SurveyedBound(Decimal):
    """A bound that was read off the data. It is secret, so only the column's width may show it."""


@dataclass(frozen=True)
class Options:
    """The checked arguments of `encrypt`."""

    decimals: int | None = None
    bound: Any = None
    variance: bool = False
    packed: bool = True

    def __post_init__(self) -> None:
        for name in "variance", "packed":
            if isinstance(flag := getattr(self, name), np.bool_):
                object.__setattr__(self, name, flag := bool(flag))
            check_flag(name, flag)
        if self.decimals is not None:
            decimals = check_count("decimals", self.decimals, minimum=0)
            if decimals > fixed_point.MAX_PLACES:
                raise ValueError(f"decimals must be at most {fixed_point.MAX_PLACES}")
            object.__setattr__(self, "decimals", decimals)
        if self.bound is None:
            return
        if isinstance(self.bound, bool) or not clear_numbers.is_number(self.bound):
            raise TypeError(f"bound must be one number, the largest magnitude, not {self.bound!r}")
        if clear_numbers.is_null(self.bound) or not 0 <= self.bound < math.inf:
            raise ValueError(f"bound must be finite and not negative, not {self.bound!r}")
        if isinstance(self.bound, Decimal) and self.bound:
            reach = max(self.bound.adjusted(), -int(self.bound.as_tuple().exponent))
            if reach > fixed_point.MAX_DECIMAL_DIGITS:
                raise ValueError(
                    f"bound has digits more than {fixed_point.MAX_DECIMAL_DIGITS:,} places from "
                    "the point; give a round number near the largest magnitude of the values"
                )

    def exact_bound(self) -> Fraction:
        """A float stands for its digits and its binary value alike, so take the larger."""
        bound = self.bound
        if isinstance(bound, AnyFloat):
            return max(Fraction(*bound.as_integer_ratio()), Fraction(str(bound)))
        return Fraction(bound if isinstance(bound, Decimal | Fraction) else int(bound))


def encode(clear: Clear, options: Options, job: Job) -> FixedPoint:
    """The values as an exact scheme holds them. Raises RowError for one that it cannot hold."""
    clear = _as_floats(clear, options)
    return fixed_point.encode(clear, job, decimals=options.decimals, float_bits=FLOAT_BITS)


def encrypt(clear: Clear, encrypter: _core.Encrypter, options: Options, job: Job) -> NumericColumn:
    """Raises RowError for a value that cannot be encrypted."""
    clear = _as_floats(clear, options)
    if encrypter.has_whole_slots and options.variance:
        raise ValueError(
            "variance=True has no use under a key from OpenFHE; square and sum the values there, "
            "with EvalSquare and EvalSum"
        )
    if not encrypter.is_exact and clear.values.dtype.kind == "f" and options.decimals is None:
        return _encrypt_reals(clear, encrypter, options, job)
    fixed = encode(clear, options, job)
    digits = _width(fixed, options, clear.type.family in ("decimal", "float"))
    size = len(fixed.values)
    nulls = fixed.nulls.copy() if fixed.nulls is not None and fixed.nulls.any() else None
    if encrypter.has_whole_slots:
        return NumericColumn(_encrypt_whole(fixed, encrypter, options, job), clear.type, nulls)
    _require_room(encrypter, size, digits * (3 if options.variance else 1), options.packed)

    def linear(store: _core.Store, power: int) -> Linear:
        term = Term(store, range(size), fixed.multiplier**power)
        return Linear(size, (term,), 0, fixed.denominator**power)

    # A key that can hide a query stores these bits of the bounds, so they never follow the data.
    bits = square_bits = 0
    if options.bound is not None and not isinstance(options.bound, SurveyedBound):
        bits = (math.ceil(options.exact_bound() / fixed.unit) - 1).bit_length()
        square_bits = max(2 * bits, integers.DIGIT_BITS)
    if fixed.places is None:
        store = encrypt_integers(fixed.values, digits, encrypter, options.packed, job, bits)
    else:
        store = _core.encrypt_decimals(
            encrypter, fixed.values, fixed.places, digits, options.packed, job, bits
        )
    squares = None
    if options.variance:
        numerators = fixed.numerators()
        squared = integers.as_array(integers.multiply(numerators, numerators), size)
        held = encrypt_integers(squared, 2 * digits, encrypter, options.packed, job, square_bits)
        squares = linear(held, 2)
    return NumericColumn(linear(store, 1), clear.type, nulls, squares)


def slot_integers(clear: Clear, options: Options, job: Job) -> tuple[integers.Array, int | None]:
    """What `encrypt` puts in the slots under an exact scheme with digits, where a null gives 0, and
    the largest magnitude that a public `bound` allows there."""
    fixed = encode(clear, options, job)
    if isinstance(options.bound, SurveyedBound):
        return fixed.numerators(), None
    return fixed.numerators(), _allowed(fixed, options, clear.type.family in ("decimal", "float"))


def _encrypt_whole(
    fixed: FixedPoint, encrypter: _core.Encrypter, options: Options, job: Job
) -> Linear:
    size = len(fixed.values)
    _require_room(encrypter, size, 1, options.packed)
    numerators = integers.as_array(integers.multiply(fixed.numerators(), fixed.multiplier), size)
    bound = None if options.bound is None else options.exact_bound()
    return openfhe.encrypt_ratios(
        numerators, fixed.denominator, encrypter, options.packed, job, bound
    )


def _encrypt_reals(
    clear: Clear, encrypter: _core.Encrypter, options: Options, job: Job
) -> NumericColumn:
    values, nulls = ckks.finite_floats(clear)
    largest = max(values.max(initial=0.0), -values.min(initial=0.0))
    if options.bound is not None:
        allowed = ckks.nearest(options.exact_bound(), clear.values.dtype)
        if largest > allowed:
            raise _past_bound(np.abs(values) > allowed, options)
        largest = allowed
    _require_room(encrypter, len(values), 3 if options.variance else 1, options.packed)
    if encrypter.has_whole_slots:
        bound = None if options.bound is None else largest
        whole = openfhe.encrypt_floats(values, encrypter, options.packed, job, bound)
        return NumericColumn(whole, clear.type, nulls)

    exponent = ckks.unit_exponent(largest, public=options.bound is not None)
    units = np.require(np.ldexp(values, -exponent) if exponent else values, requirements=["C", "A"])
    own = ckks.in_units(ckks.encrypt(units, encrypter, options.packed, job), exponent)
    squares = None
    if options.variance:
        store = ckks.encrypt_squares(units, encrypter, options.packed, job)
        squares = ckks.in_units(store, 2 * exponent)
    return NumericColumn(own, clear.type, nulls, squares)


def _past_bound(rows: integers.Mask, options: Options) -> RowError:
    problem = f"is past bound={options.bound}; raise the bound, or correct the value"
    return RowError(CapacityError, int(np.argmax(rows)), problem)


def encrypt_integers(
    values: integers.Array,
    digits: int,
    encrypter: _core.Encrypter,
    packed: bool,
    job: Job,
    declared_bits: int = 0,
) -> _core.Store:
    if values.dtype == np.int64 or 0 < declared_bits < 63:
        values = np.require(values, np.int64, ["C", "A"])
        return _core.encrypt_integers(encrypter, values, digits, packed, job, declared_bits)
    return _core.encrypt_digits(encrypter, integers.split(values, digits), packed, job)


def encrypt_number(
    value: Any, encrypter: _core.Encrypter, options: Options | None
) -> NumericColumn:
    """One value, with a short cut for the usual ones, since a pool makes the rest so quick."""
    ratio = None
    if options is None and not encrypter.has_whole_slots:
        if type(value) is int and abs(value) < 2**64:
            ratio, kind = (value, 1), number_type.INT
        elif isinstance(value, float) and encrypter.is_exact:
            ratio, kind = fixed_point.short_decimal(value), number_type.FLOAT
        elif isinstance(value, float) and math.isfinite(value):
            exponent = ckks.unit_exponent(abs(value), public=False)
            store = _core.encrypt_real(encrypter, math.ldexp(value, -exponent))
            return NumericColumn(ckks.in_units(store, exponent), number_type.FLOAT)
    if ratio is None:
        try:
            with Job("Encrypting", threads=1) as job:
                return encrypt(
                    clear_numbers.from_number(value), encrypter, options or Options(), job
                )
        except RowError as error:
            raise error.at("the value") from None
    numerator, denominator = ratio
    digits = integers.split_number(numerator, integers.digit_count(abs(numerator)))
    term = Term(_core.encrypt_number(encrypter, digits), range(1))
    return NumericColumn(Linear(1, (term,), 0, denominator), kind)


def _as_floats(clear: Clear, options: Options) -> Clear:
    """Objects that will decrypt as floats must all be floats now, unless they are to be rounded."""
    if clear.type.family != "float" or clear.values.dtype != object:
        return clear
    for row, value in enumerate(clear.values):
        # NumPy would compare in floats, and find every value equal to its own rounding.
        plain = value.item() if isinstance(value, np.generic) else value
        if isinstance(plain, float) or (-(2**1023) < plain < 2**1023 and float(plain) == plain):
            continue
        if options.decimals is not None:
            return clear
        raise RowError(
            TypeError,
            row,
            f"is a {type(value).__name__} that no float equals, and would decrypt as a float; "
            "round it with decimals=, or make every value an int or a Decimal",
        )
    return Clear(clear.values.astype(np.float64), clear.type, clear.nulls)


def _allowed(fixed: FixedPoint, options: Options, fractional: bool) -> int | None:
    """The largest numerator within `bound`, if there is one."""
    if options.bound is None:
        return None
    limit = options.exact_bound() / fixed.unit
    # A value within the bound may be rounded up past it.
    return round(limit) if fractional and options.decimals is not None else math.floor(limit)


def _width(fixed: FixedPoint, options: Options, fractional: bool) -> int:
    """The number of 32-bit digits: by `bound` if there is one, and otherwise by the data."""
    largest = fixed.largest
    if (allowed := _allowed(fixed, options, fractional)) is not None:
        if largest > allowed:
            raise _past_bound(np.abs(integers.narrowed(fixed.numerators())) > allowed, options)
        largest = allowed
    if largest.bit_length() > _MAX_BITS or fixed.denominator.bit_length() > _MAX_BITS:
        raise CapacityError(
            f"the values need more than {_MAX_BITS} bits each; use fewer decimals or a lower bound"
        )
    return integers.digit_count(largest)


def _require_room(encrypter: _core.Encrypter, size: int, digits: int, packed: bool) -> None:
    per_block = encrypter.slots if packed else 1
    memory = -(-size // per_block) * digits * encrypter.ciphertext_memory(per_block)
    if per_block == 1 and encrypter.scheme.slots > 1:
        require_memory(
            memory,
            f"{size:,} values at one ciphertext each",
            "pack them, with packed=True and a key or a ZeroPool, or take their ciphertexts one "
            "at a time from Encryptor.stream(values)",
        )
    else:
        require_memory(memory, f"{size:,} encrypted values", "encrypt and save them in batches")
