"""Fresh ciphertexts for just the rows of a column."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import ckks, error_bounds, openfhe
from hecache._column.decryption import decrypt_numerators, decrypt_ratios
from hecache._column.encryption import encrypt_integers
from hecache._column.numeric import NumericColumn
from hecache._column.pruning import for_each_operand
from hecache._column.row_map import Linear, Term
from hecache._numbers import integers
from hecache._numbers.clear import RowError
from hecache._numbers.floats import as_floats
from hecache.errors import CapacityError


@for_each_operand
def repack(
    column: NumericColumn,
    key: _core.SecretKey,
    job: Job,
    new: _core.Key | None = None,
    packed: bool = True,
) -> NumericColumn:
    """Weights and clear addends move inside the ciphertexts. Denominators stay as they are.

    The result is under `new`, or else under `key`.
    """
    target = new or key

    def fresh(linear: Linear) -> Linear:
        if key.has_whole_slots:
            try:
                return _whole_slots(linear, column.null_mask(), key, target, packed, job)
            except RowError as error:
                raise error.at(f"the value at position {error.row}") from None
        numerators, places = decrypt_numerators(linear, key, job)
        if column.nulls is not None:
            numerators[column.nulls] = 0
        approximate = error_bounds.is_approximate(linear)
        unit = _unit_exponent(linear) if approximate else 0
        digits = public_width(linear, unit)
        if approximate:
            errors = _inherited_errors(replace(linear, denominator=1 << unit), column.nulls)
            store = ckks.encrypt_again(
                numerators, places + unit, errors, digits, target, job, packed
            )
        else:
            digits = max(digits, integers.digit_count(integers.magnitude(numerators)))
            store = encrypt_integers(numerators, digits, target, packed, job)
        term = Term(store, range(linear.size), 1 << unit)
        return Linear(linear.size, (term,), 0, linear.denominator)

    squares = column.squares and fresh(column.squares)
    return replace(column, values=fresh(column.values), squares=squares)


def _whole_slots(
    linear: Linear,
    nulls: integers.Mask,
    key: _core.SecretKey,
    new: _core.Key,
    packed: bool,
    job: Job,
) -> Linear:
    """Under a key from OpenFHE, where all rows share one scale."""
    numerators, denominators = decrypt_ratios(linear, key, job)
    numerators[nulls] = 0
    bound = openfhe.stated_bound(linear)
    if error_bounds.is_approximate(linear):
        inherited = error_bounds.row_errors(linear)[~nulls].max(initial=0.0)
        rounding = math.ulp(new.scheme.slot_limit or 0.0)
        values = as_floats(numerators, denominators, "float64")
        return openfhe.encrypt_floats(values, new, packed, job, bound, inherited + rounding)
    common = math.lcm(*map(int, np.unique(integers.as_array(denominators, 1))))
    scaled = integers.multiply(numerators, integers.quotient(common, denominators))
    rows = integers.as_array(scaled, linear.size)
    return openfhe.encrypt_ratios(
        rows, common, new, packed, job, None if bound is None else Fraction(bound)
    )


def public_width(linear: Linear, unit: int) -> int:
    """Digits for whatever the rows could be, in units of 2^unit.

    A width that followed the data would answer "is any row this large?" for a server that chose
    the multiplier. The slack is for the rounding in a bound, which would add a digit each time.
    """
    sizes = [math.log2(integers.magnitude(linear.offset) or 1)]
    for term in linear.terms:
        weight = integers.magnitude(term.weights) or 1
        sizes.append(math.log2(weight) + term.store.summarize().largest_bits)
    bits = float(np.logaddexp2.reduce(sizes)) - unit - 2**-28
    return max(math.ceil((bits + 1) / integers.DIGIT_BITS), 1)


def _unit_exponent(linear: Linear) -> int:
    """Of a power of two that no weight is below. Finer digits would hold nothing but error."""
    weights = [term.weights if isinstance(term.weights, int) else 1 for term in linear.terms]
    return max(min(each.bit_length() for each in weights) - 1, 0)


def _inherited_errors(linear: Linear, nulls: integers.Mask | None) -> integers.Array:
    errors = error_bounds.row_errors(linear)
    if nulls is not None:
        errors[nulls] = 0
    if not np.isfinite(2 * errors.max(initial=0.0).item()):
        raise CapacityError(
            "these approximate rows differ too much in size to share ciphertexts; repack the "
            "large and the small ones apart"
        )
    return errors
