"""Arithmetic that goes on where ciphertexts cannot, by leaving the last steps to the key holder."""

from __future__ import annotations

import functools
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from hecache._column import arithmetic, formula
from hecache._column.error_bounds import is_approximate
from hecache._column.formula import Formula
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._numbers import fixed_point, integers, number_type

_STEPS: dict[arithmetic.Operation, str] = {
    arithmetic.add: "add",
    arithmetic.subtract: "subtract",
    arithmetic.multiply: "multiply",
    arithmetic.divide: "divide",
}


def require_exact(*columns: NumericColumn) -> None:
    """A ratio of approximate numbers, for one, has no bound on its error."""
    for column in columns:
        own = column.values
        sample = own.keyed if isinstance(own, Formula) else own
        may_be_approximate = sample.terms and not sample.terms[0].store.scheme.is_exact
        if may_be_approximate and any(map(is_approximate, formula.linears(own))):
            raise TypeError(
                "floats under CKKS are approximate, so this result would have no bound on its "
                "error; decrypt them first, or encrypt them with decimals= or under he.keygen()"
            )


def step(name: str, *columns: NumericColumn, setting: Any = None) -> NumericColumn:
    """One of the steps that work row by row. A row is null if it is so in any operand."""
    require_exact(*columns)
    kind = number_type.common(each.type for each in columns)
    masks = [each.nulls for each in columns if each.nulls is not None]
    return NumericColumn(
        Formula(name, len(columns[0]), [each.values for each in columns], setting=setting),
        kind.widened("float" if name in ("divide", "root") else "int"),
        np.logical_or.reduce(masks) if masks else None,
    )


def apply(operation: arithmetic.Operation, a: NumericColumn, b: NumericColumn) -> NumericColumn:
    """`operation` itself if its result is linear, and otherwise a formula."""
    if operation is arithmetic.power and (result := _power(a, b)) is not None:
        return result
    name = _STEPS.get(operation)
    if name is None:
        return operation(a, b)
    if a.is_finished or b.is_finished or (name == "divide" and b.values.terms):
        return step(name, a, b)
    try:
        return operation(a, b)
    except ZeroDivisionError:
        # With no ciphertext on either side, as in the rows that Dask tries an operation on.
        if a.values.terms:
            raise
    except TypeError:
        # A product of rows is better refused, since it could not be summed.
        if name != "multiply" or not (_holds_sums(a.values) or _holds_sums(b.values)):
            raise
    return step(name, a, b)


def _power(base: NumericColumn, exponent: NumericColumn) -> NumericColumn | None:
    """A square root, or a square or a cube of sums or of finished rows."""
    if exponent.is_finished or exponent.values.terms or exponent.null_mask().any():
        return None
    if not base.is_finished and not _holds_sums(base.values):
        return None
    doubled, bottom = integers.multiply(exponent.values.offset, 2), exponent.values.denominator
    if np.all(doubled == bottom):
        return step("root", base)
    for count in (1, 2, 3):
        if np.all(doubled == integers.multiply(bottom, 2 * count)):
            result = functools.reduce(functools.partial(apply, arithmetic.multiply), [base] * count)
            return replace(result, type=number_type.common([result.type, exponent.type]).widened())
    return None


def _holds_sums(linear: Linear) -> bool:
    return all(map(_is_summed, linear.terms))


def _is_summed(term: Term) -> bool:
    """Sums are factored, or have a block each. So do rows under FAHE, but with fresh bounds."""
    store = term.store
    if store.has_factored:
        return True
    if len(store.block_starts()) <= len(store):
        return False
    summary = store.summarize()
    fresh_bits = summary.widest_shift + integers.DIGIT_BITS - 0.5
    return store.scheme.slots > 1 or len(store) == 1 or summary.largest_bits > fresh_bits


def negate(column: NumericColumn) -> NumericColumn:
    if not column.is_finished:
        return arithmetic.negate(column)
    return step("subtract", replace(column, values=Linear(len(column))), column)


def rounded(column: NumericColumn, places: int, how: str = "round") -> NumericColumn:
    places = operator.index(places)
    if abs(places) > fixed_point.MAX_PLACES:
        raise ValueError(f"round takes at most {fixed_point.MAX_PLACES} places, not {places}")
    require_exact(column)
    if formula.rounds_nothing(column.values, places):
        return column
    return replace(step(how, column, setting=places), type=column.type)


def may_be_nan(column: NumericColumn) -> bool:
    """Whether decryption may find a null, such as 0 / 0, that is not known yet."""
    return isinstance(column.values, Formula) and column.values.may_be_nan


def require_known_nulls(column: NumericColumn, action: str) -> None:
    if may_be_nan(column):
        raise TypeError(
            f"{action} needs to know the nulls, and only the key holder can find a ratio's 0 / 0; "
            "decrypt first, or fill them all with fillna(value)"
        )


def filled(column: NumericColumn, values: NumericColumn) -> NumericColumn:
    """With `values` in the rows that decryption finds to be NaN."""
    result = step("fill", column, values)
    result = replace(result, type=column.type.widened(result.type.family), nulls=column.nulls)
    if values.nulls is None:
        return result
    rows = np.flatnonzero(values.nulls)
    return result.assigned(rows, column.select(rows))
