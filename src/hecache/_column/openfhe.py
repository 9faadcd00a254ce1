"""Numbers under a key from OpenFHE, where a slot holds one whole value, with no digits or unit.

Under BGV that is the integer at the column's scale, and under CKKS the value itself.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column.row_map import Linear, Term
from hecache._numbers import integers
from hecache._numbers.clear import RowError
from hecache._numbers.integers import Array
from hecache.errors import CapacityError

_LARGEST_DIVISOR = 2**53
# The error bound of CKKS grows with the bound on a value, so a larger one has to be asked for.
_USUAL_BOUND = 2**27
_LARGEST_IN_A_PAPER_CACHE = 2**31


def encrypt_ratios(
    numerators: Array,
    denominator: int,
    encrypter: _core.Encrypter,
    packed: bool,
    job: Job,
    bound: Fraction | None = None,
) -> Linear:
    """Exactly, under either scheme. Raises RowError for a value that does not fit."""
    # A value within the bound may have been rounded up past it.
    stated = None if bound is None or encrypter.is_exact else bound + Fraction(1, denominator)
    limit = _limit(encrypter, stated)
    allowed = math.floor(Fraction(limit) * (1 if encrypter.is_exact else denominator))
    if integers.magnitude(numerators) > allowed:
        raise _past_limit(np.abs(integers.narrowed(numerators)) > allowed, encrypter, denominator)
    if encrypter.is_exact or denominator == 1:
        whole = np.require(numerators, np.int64, ["C", "A"])
        store = _core.encrypt_integer_slots(encrypter, whole, limit, packed, job)
        return _rows(store, denominator)

    if denominator > _LARGEST_DIVISOR:
        raise CapacityError(
            "CKKS cannot keep so many decimal places exact; pass fewer decimals=, or encrypt the "
            "values as floats"
        )
    values = numerators.astype(np.float64) / denominator
    store = _core.encrypt_real_slots(encrypter, values, limit, denominator, 0.0, packed, job)
    return _rows(store)


def encrypt_floats(
    values: Array,
    encrypter: _core.Encrypter,
    packed: bool,
    job: Job,
    bound: float | None = None,
    error: float = 0.0,
) -> Linear:
    """Finite float64 values under CKKS, which are already off by `error`."""
    limit = _limit(encrypter, bound)
    if max(values.max(initial=0.0), -values.min(initial=0.0)) > limit:
        raise _past_limit(np.abs(values) > limit, encrypter, 1)
    values = np.require(values, requirements=["C", "A"])
    return _rows(_core.encrypt_real_slots(encrypter, values, limit, 0, error, packed, job))


def block_divisors(store: _core.Store) -> list[int]:
    """What each block's decrypted numbers are still to be divided by; empty if that is all 1."""
    if store.scheme.slot_limit is None:
        return []
    divisors: list[int] = store.block_divisors().tolist()
    return divisors if max(divisors, default=1) > 1 else []


def stated_bound(linear: Linear) -> float | None:
    """The bound= that these slots were encrypted with, if it is above the usual one."""
    stores = [term.store for term in linear.terms]
    bounds = [2 ** s.summarize().largest_bits / min(block_divisors(s), default=1) for s in stores]
    largest: float = max(bounds, default=0.0)
    return largest if largest > 1.001 * _USUAL_BOUND else None


def common_divisor(linear: Linear) -> int:
    return math.lcm(*(each for term in linear.terms for each in block_divisors(term.store)))


def over_divisor(numbers: Array, store: _core.Store, divisor: int) -> Array:
    """A store's decrypted numbers, as numerators over a multiple of every block's divisor."""
    factors: integers.Integers = divisor
    if divisors := block_divisors(store):
        by_block = integers.narrowed(np.array([divisor // each for each in divisors], dtype=object))
        factors = integers.collapsed(np.repeat(by_block, np.diff(store.block_starts())))
    return integers.as_array(integers.multiply(numbers, factors), len(numbers))


def _rows(store: _core.Store, denominator: int = 1) -> Linear:
    return Linear(len(store), (Term(store, range(len(store))),), 0, denominator)


def _limit(encrypter: _core.Encrypter, bound: Fraction | float | None) -> float:
    """The public bound on a slot, which never follows the data."""
    limit = encrypter.scheme.slot_limit
    assert limit is not None
    if isinstance(encrypter, _core.Cache) and not isinstance(encrypter, _core.ZeroPool):
        limit = min(limit, _LARGEST_IN_A_PAPER_CACHE)
    if bound is None:
        return limit if encrypter.is_exact else min(limit, _USUAL_BOUND)
    return float(min(bound, limit))


def _past_limit(rows: integers.Mask, encrypter: _core.Encrypter, scale: int) -> RowError:
    limit = _limit(encrypter, math.inf)
    if limit != encrypter.scheme.slot_limit:
        problem = (
            f"is past ±{int(limit):,} at the column's scale, the most that a paper's cache takes; "
            "use the key itself or a ZeroPool"
        )
        if not encrypter.is_exact:
            problem = (
                f"is past ±{_USUAL_BOUND:,}, which needs bound=; a paper's cache takes up to "
                f"±{int(limit):,}, so use the key itself or a ZeroPool for larger values"
            )
    elif not encrypter.is_exact:
        problem = (
            f"is past ±{limit:.6g}, the most that this OpenFHE context holds; scale the values "
            "down, or use a lower ScalingModSize or a larger FirstModSize"
        )
        if limit > _USUAL_BOUND:
            problem = (
                f"is past ±{_USUAL_BOUND:,}, which needs bound=; this OpenFHE context holds up to "
                f"±{limit:.6g}, so scale larger values down"
            )
    elif scale == 1:
        problem = (
            f"is past ±{int(limit):,}, the most that this OpenFHE context holds; use a context "
            "with a larger PlaintextModulus"
        )
    else:
        problem = (
            f"is past ±{int(limit):,} at the column's scale, the most that this OpenFHE context "
            "holds; round it with decimals=, or use a context with a larger PlaintextModulus"
        )
    return RowError(CapacityError, int(np.argmax(rows)), problem)
