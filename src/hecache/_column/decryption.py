"""An encrypted column back into clear numbers."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column import formula, openfhe
from hecache._column.error_bounds import is_approximate
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.pruning import pruned
from hecache._column.row_map import Linear, Term
from hecache._numbers import decimals, integers, least_squares, ratios
from hecache._numbers.clear import Clear
from hecache._numbers.floats import as_floats
from hecache._numbers.integers import Array, Integers
from hecache._numbers.number_type import DECIMAL, NumberType
from hecache._numbers.ratios import Ratios
from hecache.errors import CapacityError, WrongKeyError

_NO_ROUNDING = decimal.Context(prec=decimal.MAX_PREC)
# Marks exact results that are not all of one type; it is never a column's type.
_EXACT = NumberType("float", "object")
# A step on long numbers costs its rows times the square of their bits, as finding a gcd does.
_MOST_LONG_WORK = 2**44
# What each step of a formula does with the values of its operands, and then its arrays.
_ROW_STEPS: dict[str, Callable[..., Ratios]] = {
    "add": ratios.add,
    "subtract": ratios.subtract,
    "multiply": ratios.multiply,
    "divide": ratios.divide,
    "fill": ratios.filled,
    "root": ratios.root,
    "variance": ratios.variance,
    "windows": ratios.window_sums,
}


def require_key(column: NumericColumn, key: _core.SecretKey, what: str) -> None:
    if column.key_id not in (None, key.key_id):
        raise WrongKeyError(
            f"{what} was encrypted under key {column.key_id:.8}, not {key.key_id:.8}; load the key "
            "that encrypted it"
        )


def decrypt_term(term: Term, key: _core.SecretKey, job: Job, divisor: int) -> Array:
    """The number in each row's slot, without its weight, times divisor * 2^fraction_bits."""
    numbers = integers.join(_core.decrypt_planes(key, term.store, job))
    if divisor != 1:
        numbers = openfhe.over_divisor(numbers, term.store, divisor)
    if isinstance(term.slots, range):
        return numbers[term.slots.start : term.slots.stop]
    # Slot -1 finds the zero at the end.
    padded: Array = np.append(numbers, np.zeros(1, dtype=numbers.dtype))
    return padded[term.slots]


def decrypt_numerators(linear: Linear, key: _core.SecretKey, job: Job) -> tuple[Array, int]:
    """An array that is the caller's own, and a number of binary places.

    The rows are the array over `linear.denominator` * 2^places. Exact rows have no such places.
    Decimals under a CKKS key from OpenFHE are also over `openfhe.common_divisor(linear)`.
    """
    divisor = openfhe.common_divisor(linear) if key.has_whole_slots else 1
    terms = [term.compacted() for term in linear.terms]
    places = max((term.store.fraction_bits for term in terms), default=0)
    total: Integers = 0
    for term in terms:
        weights = integers.multiply(term.weights, 1 << places - term.store.fraction_bits)
        numbers = decrypt_term(term, key, job, divisor)
        total = integers.add(total, integers.multiply(numbers, weights))
    total = integers.add(total, integers.multiply(linear.offset, divisor << places))
    array = integers.as_array(total, linear.size)
    return array.copy() if array is linear.offset else array, places


def decrypt_ratios(linear: Linear, key: _core.SecretKey, job: Job) -> tuple[Array, Integers]:
    numerators, places = decrypt_numerators(linear, key, job)
    divisor = openfhe.common_divisor(linear) if key.has_whole_slots else 1
    return numerators, integers.multiply(linear.denominator, divisor << places)


class _Steps:
    """Takes one formula's steps, of which a few stored bytes could otherwise ask too much."""

    def __init__(self) -> None:
        self._long_work = 0
        self._solved: dict[Linear, Ratios] = {}

    def __call__(self, part: Formula, operands: list[Ratios]) -> Ratios:
        if part.step == "take":
            return ratios.taken(operands, *part.arrays)
        self._require_room(operands)
        if part.step in formula.ROUNDINGS:
            return ratios.rounded(operands[0], part.setting, away=part.step == "round away")
        if part.step == "solve":
            if (sums := part.operands[0]) not in self._solved:
                self._solved[sums] = least_squares.solve(operands[0], part.setting)
            return self._solved[sums]
        return _ROW_STEPS[part.step](*operands, *part.arrays)

    def _require_room(self, operands: list[Ratios]) -> None:
        sizes = [(len(each.tops), each.long_bits()) for each in operands]
        # A step holds about four arrays of numbers as long as its operands' together.
        memory = 4 * sum(rows * bits for rows, bits in sizes) // 8
        require_memory(memory, "finishing this result exactly", "decrypt fewer rows at a time")
        self._long_work += sum(rows * bits**2 for rows, bits in sizes if bits > integers.MAX_BITS)
        if self._long_work > _MOST_LONG_WORK:
            raise CapacityError(
                f"this result has too many steps on numbers of more than {integers.MAX_BITS:,} "
                "bits; decrypt an earlier result, and take the other steps in the clear"
            )


def finished(column: NumericColumn, key: _core.SecretKey | None, job: Job) -> Ratios:
    """The rows of any column, with 0 for a null. One that has no ciphertext needs no key."""

    def opened(linear: Linear) -> Ratios:
        if key is None:
            assert not linear.terms
            return Ratios(integers.as_array(linear.offset, linear.size).copy(), linear.denominator)
        return Ratios(*decrypt_ratios(linear, key, job))

    if column.is_finished:
        return formula.fold(pruned(column.values, column.nulls, summing=False), opened, _Steps())
    rows = opened(column.values)
    if column.nulls is not None:
        rows.tops[column.nulls] = 0
    return rows


def decrypt(column: NumericColumn, key: _core.SecretKey, job: Job, *, exact: bool) -> Clear:
    """The result has the column's type if the values fit it, and otherwise a wider one."""
    nulls = column.nulls if column.nulls is not None and column.nulls.any() else None
    if (exact or column.type.family != "float") and any(map(is_approximate, column.linears())):
        raise CapacityError(
            "floats under CKKS are approximate, so they have no exact value; decrypt them as "
            "floats, without exact=True, or encrypt them with decimals= or under he.keygen()"
        )
    numerators, denominator, is_rounded = rows = finished(column, key, job)
    if exact and is_rounded:
        raise CapacityError(
            "this result has an irrational square root; decrypt it without exact=True, or ask for "
            "var or cov"
        )
    kind = column.type
    if np.any(denominator == 0):
        return _with_infinities(rows, kind.widened("float"), column.null_mask(), exact)
    if kind.family in ("bool", "int"):
        whole = integers.as_array(integers.quotient(numerators, denominator), len(column))
        return _as_integers(whole, kind, nulls)
    if kind.family == "float" and not exact:
        return Clear(as_floats(numerators, denominator, kind.base), kind, nulls)
    if (places := _decimal_places(denominator, always=kind.family == "decimal")) is not None:
        padded = integers.multiply(numerators, integers.quotient(10**places, denominator))
        digits = integers.narrowed(integers.as_array(padded, len(column)))
        return Clear(digits, kind if kind.family == "decimal" else DECIMAL, nulls, places)
    return Clear(_objects(_fractions(numerators, denominator)), _EXACT, nulls)


def as_decimals(clear: Clear, job: Job) -> Array:
    digits = job.track(clear.values.tolist())
    return _objects([_NO_ROUNDING.scaleb(each, -clear.places) for each in digits])


def decrypt_number(column: NumericColumn, key: _core.SecretKey, *, exact: bool) -> Any:
    """The one row of a column, as a Python number."""
    with Job("Decrypting") as job:
        clear = decrypt(column, key, job, exact=exact)
        values = as_decimals(clear, job) if clear.type.family == "decimal" else clear.values
    return math.nan if clear.nulls is not None else values.tolist()[0]


def _objects(items: list[Any]) -> Array:
    return np.fromiter(items, dtype=object, count=len(items))


def _fractions(numerators: Array, denominator: Integers) -> list[Fraction]:
    denominators = integers.as_array(denominator, len(numerators))
    return [Fraction(int(n), int(d)) for n, d in zip(numerators, denominators, strict=True)]


def _decimal_places(denominator: Integers, *, always: bool) -> int | None:
    """The exponent of a power of ten. With `always`, of the first that the denominators divide."""
    if not always:
        return decimals.exponent_of(denominator)
    return decimals.places_of(math.lcm(*map(int, np.unique(integers.as_array(denominator, 1)))))


def _as_integers(values: Array, kind: NumberType, nulls: integers.Mask | None) -> Clear:
    low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
    if kind.family == "bool" and low >= 0 and high <= 1:
        return Clear(values.astype(bool), kind, nulls)
    if kind.backend != "object":
        for base in (kind.base, "int64", "uint64"):
            if base != "bool" and np.iinfo(base).min <= low and high <= np.iinfo(base).max:
                return Clear(values.astype(base, copy=False), kind._replace(base=base), nulls)
    return Clear(integers.as_objects(values), NumberType("int", "object"), nulls)


def _with_infinities(rows: Ratios, kind: NumberType, nulls: integers.Mask, exact: bool) -> Clear:
    """As in pandas, x / 0 is infinite, and 0 / 0 is a null."""
    unbounded = rows.unbounded()
    tops, bottoms = np.where(unbounded, 0, rows.tops), integers.replaced(rows.bottoms, unbounded, 1)
    values = _objects(_fractions(tops, bottoms)) if exact else as_floats(tops, bottoms, kind.base)
    values[unbounded] = np.where(rows.tops[unbounded] > 0, math.inf, -math.inf)
    nulls = nulls | (unbounded & np.asarray(rows.tops == 0, bool))
    return Clear(values, _EXACT if exact else kind, nulls if nulls.any() else None)
