"""The stored products of a table, each of which is kept as an encrypted column with no name in SQL.

They are always worked out from their factors as those are stored, after any rounding.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache import _core
from hecache._column import arithmetic, decryption, lots, repack
from hecache._column.encryption import Options
from hecache._column.numeric import NumericColumn
from hecache._column.origins import Factors
from hecache._column.products import NoProductError
from hecache._numbers import integers
from hecache._numbers.fixed_point import FixedPoint
from hecache._numbers.integers import Indices, Integers
from hecache._pandas import products as table_products
from hecache.errors import CapacityError
from hecache.sql._storage import blocks, plaintext
from hecache.sql._storage.catalog import (
    MAX_PRODUCTS,
    ROW,
    EncryptedColumn,
    ProductColumn,
    Table,
)
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session


def asked(products: Any, columns: Iterable[EncryptedColumn]) -> list[Factors]:
    """The argument `products=`, by the positions of these columns."""
    named = {each.position: pd.Series(name=each.name) for each in columns}
    return table_products.planned(named, dict.fromkeys(named, Options()), products).wanted


def multiplied(factors: Iterable[NumericColumn]) -> NumericColumn | None:
    """From the products that came with the ciphertexts, if those hold for every row."""
    try:
        return functools.reduce(arithmetic.multiply, factors)
    except NoProductError:
        return None


def brought(given: Mapping[int, NumericColumn]) -> list[Factors]:
    """The products that columns of a DataFrame have among them, for all their rows."""
    among = lots.products_among(given)
    return [own for own in among if multiplied(given[at] for at in own) is not None]


def with_products(table: Table, wanted: Sequence[Factors]) -> Table:
    """A square is kept as `variance=True` keeps it, in the blocks of its column."""
    columns = {each.position: each for each in table.encrypted}
    for factors in lots.with_pairs(wanted):
        first = columns[factors[0]]
        if other := [columns[at].name for at in factors if columns[at].key_id != first.key_id]:
            raise ValueError(
                f"columns {first.name!r} and {other[0]!r} are under different keys, so they have "
                "no product; encrypt them under one key"
            )
        if factors == (first.position,) * 2:
            columns[first.position] = replace(first, variance=True)
        else:
            columns[first.position] = replace(first, products=(*first.products, factors))
    table = functools.reduce(Table.with_column, columns.values(), table)
    if len(table.products) > MAX_PRODUCTS:
        raise ValueError(
            f"a table in a database can store at most {MAX_PRODUCTS} products, not "
            f"{len(table.products):,}; list the ones that you need"
        )
    return table


def of_plaintexts(column: ProductColumn, factors: Sequence[Plaintext]) -> Plaintext:
    """As wide as its factors together, so that its width tells nothing new."""
    fixed = [each.fixed for each in factors]
    numerators: list[Integers] = [each.numerators() for each in fixed]
    values = integers.as_array(functools.reduce(integers.multiply, numerators), len(factors[0]))
    masks = [each.nulls for each in fixed if each.nulls is not None]
    own = FixedPoint(
        values,
        math.prod(each.multiplier for each in fixed),
        math.prod(each.denominator for each in fixed),
        np.logical_or.reduce(masks) if masks else None,
        integers.magnitude(values),
    )
    return Plaintext(own, sum(each.digits for each in factors), column.type)


def _opened(session: Session, values: NumericColumn, key: _core.SecretKey) -> Plaintext:
    """On the scale and of the width that the database knows already."""
    with blocks.job(session) as job:
        tops, bottoms = decryption.decrypt_ratios(values.values, key, job)
    scale = plaintext.common_denominator(bottoms)
    scaled = integers.multiply(tops, integers.quotient(scale, bottoms))
    rows = integers.narrowed(np.where(values.null_mask(), 0, scaled))
    fixed = FixedPoint(rows, 1, scale, values.nulls, integers.magnitude(rows))
    digits = max(repack.public_width(values.values, 0), integers.digit_count(fixed.largest))
    return Plaintext(fixed, digits, values.type)


def refresh(
    session: Session,
    table: Table,
    columns: Sequence[ProductColumn],
    ids: Indices,
    key: _core.SecretKey,
) -> None:
    """Encrypts these products again, in the rows with these ascending numbers."""
    backend = session.backend
    used = set(itertools.chain.from_iterable(each.factors for each in columns))
    factors = [each for each in table.encrypted if each.position in used]
    names = ", ".join(f"{each.block}, {each.slot}" for each in factors)
    sql = f"SELECT {names} FROM {backend.quote(table.name)} WHERE {blocks.among(ROW, ids)}"
    pointers = list(map(blocks.as_indices, zip(*backend.run(f"{sql} ORDER BY {ROW}"), strict=True)))
    try:
        plain = {
            each.position: _opened(session, blocks.load(session, table, each, block, slot), key)
            for each, block, slot in zip(factors, pointers[::2], pointers[1::2], strict=True)
        }
        products = [of_plaintexts(own, [plain[at] for at in own.factors]) for own in columns]
    except CapacityError:
        # Values from different blocks may be too far apart to share a scale.
        if len(ids) == 1:
            raise
        for half in np.array_split(ids, 2):
            refresh(session, table, columns, half, key)
        return
    changes = {ROW: pa.array(ids)}
    for column, product in zip(columns, products, strict=True):
        if product.fixed.nulls is not None and product.fixed.nulls.all():
            changes |= blocks.nulls(column, len(ids))
            continue
        with blocks.job(session) as job:
            changes |= blocks.store_column(session, table, column, product.encrypt(key, False, job))
    backend.update(table.name, ROW, changes)
