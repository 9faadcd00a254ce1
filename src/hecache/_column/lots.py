"""Encrypting the products of a table's columns, and finding out which of them a table holds.

Columns are numbered by their positions in the table, so a product is a tuple of positions.
"""

from __future__ import annotations

import functools
import itertools
import math
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import origins, products
from hecache._column.decryption import decrypt_numerators
from hecache._column.encryption import _require_room, encrypt_integers
from hecache._column.numeric import NumericColumn
from hecache._column.origins import Factors, Origin
from hecache._numbers import integers
from hecache._numbers.integers import DIGIT_BITS, Array, Indices

Columns: TypeAlias = Mapping[int, NumericColumn]


def require_scheme(encrypter: _core.Encrypter) -> None:
    if encrypter.has_whole_slots:
        raise ValueError(
            "products= has no use under a key from OpenFHE; multiply the values there, with "
            "EvalMult"
        )
    if not encrypter.is_exact:
        raise ValueError(
            "products= needs an exact scheme, and CKKS is approximate; use a key from he.keygen(), "
            "or variance=True for squares alone"
        )


def with_pairs(wanted: Iterable[Factors]) -> list[Factors]:
    """Sorted, and with the pairs within each triple, since x * y * z begins with x * y."""
    ordered = [tuple(sorted(factors)) for factors in wanted]
    return sorted({*ordered, *(p for each in ordered for p in itertools.combinations(each, 2))})


def add_products(
    columns: Columns,
    slots: Mapping[int, tuple[Array, int | None]],
    wanted: Collection[Factors],
    encrypter: _core.Encrypter,
    packed: bool,
    job: Job,
) -> None:
    """Makes a lot of columns that were just encrypted, whose stores hold the integers in `slots`.

    Those come with the owner's bound on them, if there is one. `wanted` is as `with_pairs` gives
    it. Nothing else may refer to the columns yet.
    """
    stores = {at: columns[at].values.terms[0].store for at in slots}
    digits = {at: s.summarize().widest_shift // DIGIT_BITS + 1 for at, s in stores.items()}
    # A product's width follows from its factors' bounds or widths, and never from its values.
    limits = {at: bound or 2 ** (DIGIT_BITS * digits[at] - 1) for at, (_, bound) in slots.items()}
    bounds = {each: math.prod(limits[at] for at in each) for each in wanted}
    width = sum(map(integers.digit_count, bounds.values()))
    _require_room(encrypter, len(next(iter(stores.values()))), width, packed)

    held: dict[int, dict[Factors, _core.Store]] = {at: {} for at in slots}
    for factors, bound in bounds.items():
        numbers = [(slots[at][0], digits[at]) for at in factors]
        held[factors[0]][factors] = _encrypt_product(numbers, bound, encrypter, packed, job)

    lot = secrets.token_hex(origins.LOT_BYTES)
    for at, store in stores.items():
        first_rows = store.block_starts()[:-1]
        origins.label(store, origins.new_origin(lot, at, held[at], first_rows), first_rows)


def _encrypt_product(
    factors: list[tuple[Array, int]], bound: int, encrypter: _core.Encrypter, packed: bool, job: Job
) -> _core.Store:
    """Each factor comes with its number of digits, and `bound` is the product's public bound."""
    width = integers.digit_count(bound)
    if sum(integers.magnitude(values).bit_length() for values, _ in factors) < 64:
        exact = functools.reduce(np.multiply, (integers.narrowed(values) for values, _ in factors))
        # Three factors within such a bound always come this way, so stating it shows no value.
        bits = (bound - 1).bit_length() if bound <= 2**60 else 0
        return encrypt_integers(exact, width, encrypter, packed, job, bits)
    planes = functools.reduce(_long_product, itertools.starmap(integers.split, factors))
    if width < len(planes):
        # A top digit of 2^31 has carried into the next.
        planes[width - 1] += planes[width] << DIGIT_BITS
    return _core.encrypt_digits(encrypter, planes[:width], packed, job)


def _long_product(a: Indices, b: Indices) -> Indices:
    """Long multiplication of balanced digits, which spares a Python integer for each row."""
    planes = np.zeros((len(a) + len(b), a.shape[1]), np.int64)

    def add(k: int, amount: Indices) -> None:
        """Takes magnitudes up to 2^62. Digit k ends balanced, and the next takes the carry."""
        planes[k] += amount
        carry = (planes[k] + 2 ** (DIGIT_BITS - 1)) >> DIGIT_BITS
        planes[k] -= carry << DIGIT_BITS
        planes[k + 1] += carry

    # Each digit is balanced for the last time after all those below it.
    for i, j in sorted(itertools.product(range(len(a)), range(len(b))), key=sum):
        add(i + j, a[i] * b[j])
    return planes


def _origins(column: NumericColumn) -> Iterator[Origin]:
    term = products.original_term(column.values)
    if term and (labels := origins.labels_of(term.store)):
        yield from (each for each in labels.numbered()[0] if each and len(each.factors) == 1)


def _positions(columns: Columns) -> dict[tuple[str, int], list[int]]:
    """Where each column of each lot is in this table."""
    found: dict[tuple[str, int], list[int]] = {}
    for at, column in columns.items():
        for member in {(origin.lot, origin.factors[0]) for origin in _origins(column)}:
            found.setdefault(member, []).append(at)
    return found


def products_among(columns: Columns) -> list[Factors]:
    """The products that are stored, for some rows at least, and whose factors are all here."""
    positions = _positions(columns)
    choices = {
        tuple(tuple(positions.get((origin.lot, factor), ())) for factor in factors)
        for column in columns.values()
        for origin in _origins(column)
        for factors in origin.products
    }
    return with_pairs(each for choice in choices for each in itertools.product(*choice))


def factors_among(columns: Columns) -> dict[int, NumericColumn]:
    """Those of the columns that are in a product among them."""
    return {at: columns[at] for at in sorted(set(itertools.chain(*products_among(columns))))}


def among_themselves(columns: Columns) -> dict[int, NumericColumn]:
    """Without the products that would show something of a column that is not among these."""
    positions = _positions(columns)

    def pruned(origin: Origin) -> Origin:
        kept = {
            factors: store
            for factors, store in origin.products.items()
            if all((origin.lot, factor) in positions for factor in factors)
        }
        return origin if len(kept) == len(origin.products) else replace(origin, products=kept)

    return {
        at: replace(column, values=products.relabelled(column.values, pruned))
        for at, column in columns.items()
    }


def rebuild_products(
    old: Columns,
    fresh: Columns,
    key: _core.SecretKey,
    encrypter: _core.Encrypter,
    packed: bool,
    job: Job,
) -> None:
    """Gives `fresh` the products that `old` has among its columns, encrypted anew.

    `key` opens `old`. `fresh` is just what `repack` made of it, under `encrypter`'s key, which may
    be another. The products are worked out from the rows as they now stand, so all rows are paired
    again, whatever happened to them before.
    """
    if not (wanted := products_among(old)):
        return
    require_scheme(encrypter)
    slots = {}
    for at in set(itertools.chain(*wanted)):
        (term,) = fresh[at].values.terms
        assert np.all(fresh[at].values.denominator == old[at].values.denominator)
        assert integers.equals(term.weights, 1)
        numerators, _ = decrypt_numerators(old[at].values, key, job)
        slots[at] = np.where(old[at].null_mask(), 0, numerators), None
    add_products(fresh, slots, wanted, encrypter, packed, job)
