"""Exact clear numbers on their way into an encrypted column of a table."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column import encryption
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._numbers import fixed_point, integers, number_type
from hecache._numbers.clear import RowError
from hecache._numbers.decimals import fits_places, places_of
from hecache._numbers.fixed_point import FixedPoint
from hecache._numbers.integers import Array, Integers, Mask
from hecache._numbers.number_type import NumberType
from hecache._pandas.columnwise import reading
from hecache.errors import CapacityError
from hecache.sql._storage.catalog import EncryptedColumn

_BATCH_BYTES = 2**25


@dataclass(frozen=True)
class Plaintext:
    """Rows on one scale and of one width, so that a batch tells no more than the whole does."""

    fixed: FixedPoint
    digits: int
    type: NumberType

    def __len__(self) -> int:
        return len(self.fixed.values)

    def rows(self, rows: slice) -> Plaintext:
        fixed = self.fixed
        nulls = None if fixed.nulls is None else fixed.nulls[rows]
        return replace(self, fixed=replace(fixed, values=fixed.values[rows], nulls=nulls))

    def numerators(self) -> Array:
        """Each is to be multiplied by `fixed.unit`."""
        return self.fixed.numerators()

    def unencrypted(self, kind: NumberType) -> NumericColumn:
        fixed = self.fixed
        offsets = integers.multiply(self.numerators(), fixed.multiplier)
        return NumericColumn(Linear(len(self), (), offsets, fixed.denominator), kind, fixed.nulls)

    def encrypt(self, encrypter: _core.Encrypter, variance: bool, job: Job) -> NumericColumn:
        fixed, size, numerators = self.fixed, len(self), self.numerators()

        def linear(values: Integers, power: int) -> Linear:
            array, digits = integers.as_array(values, size), self.digits * power
            store = encryption.encrypt_integers(array, digits, encrypter, True, job)
            term = Term(store, range(size), fixed.multiplier**power)
            return Linear(size, (term,), 0, fixed.denominator**power)

        squares = linear(integers.multiply(numerators, numerators), 2) if variance else None
        return NumericColumn(linear(numerators, 1), self.type, fixed.nulls, squares)


def batch_rows(encrypter: _core.Encrypter, digits: int, most: int) -> int:
    """Whole blocks: about `most` rows, or fewer where ciphertexts are large."""
    slots = encrypter.slots
    fitting = _BATCH_BYTES // (max(digits, 1) * encrypter.ciphertext_memory(slots))
    return max(min(fitting, most // slots), 1) * slots


def from_series(series: pd.Series, options: encryption.Options) -> Plaintext:
    with reading(series) as clear, Job(f"Reading column {series.name!r}") as job:
        fixed = encryption.encode(clear, options, job)
        fractional = clear.type.family in ("decimal", "float")
        return Plaintext(fixed, encryption._width(fixed, options, fractional), clear.type)


def _rounded(numerators: Array, denominator: int, places: int, away: bool) -> Array:
    """Halves go to the even digit, as with `decimals=` elsewhere, or else `away` from zero."""
    scaled = integers.as_objects(numerators) * 10**places
    whole, twice_rest = scaled // denominator, 2 * (scaled % denominator)
    half_up = whole >= 0 if away else whole % 2 == 1
    up = (twice_rest > denominator) | ((twice_rest == denominator) & half_up)
    return integers.narrowed(whole + up.astype(np.int64))


def common_denominator(denominators: Integers) -> int:
    return math.lcm(*map(int, set(integers.as_array(denominators, 1).tolist())))


def _reduced(numerators: Array, denominator: int, floats: bool) -> tuple[Array, int]:
    """Or else a scale would grow with every UPDATE. Decimals stay decimals."""
    needed = denominator // math.gcd(denominator, *numerators.tolist())
    shrunk = integers.quotient(numerators, denominator // needed)
    # A float's finest bit gives away its exponent, so that is kept to steps, as in a new column.
    twos, step = (needed & -needed).bit_length() - 1, fixed_point.SCALE_STEP
    if floats and twos >= step and needed % 5 ** (twos - step + 1):
        padding = 2 ** (-twos % step)
        shrunk, needed = integers.multiply(shrunk, padding), needed * padding
    # A scale of 2 or 25 would tell of the last digits. Long binary fractions stay as they are.
    places = places_of(needed)
    if places is not None and (places <= fixed_point.MAX_FLOAT_PLACES or needed % 5 == 0):
        shrunk, needed = integers.multiply(shrunk, 10**places // needed), 10**places
    return integers.as_array(shrunk, len(numerators)), needed


def from_ratios(
    numerators: Array,
    denominators: Integers,
    nulls: Mask | None,
    column: EncryptedColumn,
    *,
    new: bool = True,
    away: bool = False,
) -> Plaintext:
    """Values that are not `new` are in the column already, and are neither rounded nor refused."""
    size, denominator = len(numerators), common_denominator(denominators)
    scaled = integers.multiply(numerators, integers.quotient(denominator, denominators))
    values = integers.narrowed(integers.as_array(scaled, size))
    if nulls is not None:
        values = np.where(nulls, 0, values)
    if column.decimals is not None and (new or fits_places(denominator, column.decimals)):
        values = _rounded(values, denominator, column.decimals, away)
        denominator = 10**column.decimals
        if column.type.family in ("bool", "int") and not (values % denominator).any():
            values, denominator = values // denominator, 1
    else:
        floats = holding(column.type, 2).family == "float"
        values, denominator = _reduced(values, denominator, floats)
    values = integers.narrowed(values)
    fixed = FixedPoint(values, 1, denominator, nulls, integers.magnitude(values))
    options = column.options
    if not new and column.bound is not None and fixed.largest * fixed.unit > column.bound:
        options = replace(options, bound=None)
    try:
        digits = encryption._width(fixed, options, fractional=True)
    except RowError as error:
        raise error.at(f"a new value of column {column.name!r}") from None
    except CapacityError as error:
        raise CapacityError(f"column {column.name!r}: {error}") from None
    stays = not new or _fits_short_float(column.type, values, denominator)
    return Plaintext(
        fixed, digits, holding(column.type, denominator, column.type if stays else None)
    )


def _fits_short_float(own: NumberType, numerators: Array, denominator: int) -> bool:
    """Whether each value is a float of this short type, or the shortest decimal of one."""
    if own.base not in ("float16", "float32"):
        return False
    try:
        wide = np.array([each / denominator for each in numerators.tolist()], np.float64)
    except OverflowError:
        return False
    with np.errstate(over="ignore"):
        short = wide.astype(own.base)
    others = short != wide
    return bool((short[others].astype(str).astype(np.float64) == wide[others]).all())


def holding(own: NumberType, denominator: int, given: NumberType | None = None) -> NumberType:
    """The type of a column once it holds values over this denominator, perhaps of a `given` type.

    Decryption widens integers that outgrow their type, so whole numbers never change one.
    """
    if own.family in ("bool", "int") and denominator == 1:
        return own
    ends = places_of(denominator) is not None
    if own.family == "decimal" and ends:
        return own
    if own.family == "float":
        is_float = given is not None and given.family == "float"
        return number_type.holding(own, given if given and is_float else number_type.FLOAT)
    exact = ends and (own.backend == "object" or (given and given.family == "decimal"))
    return number_type.common([own, number_type.DECIMAL if exact else number_type.FLOAT])
