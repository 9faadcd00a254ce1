"""Sums of encrypted columns by group, which the database computes in two steps.

The inner query folds the rows of each (group, block) into a vector of weights. The outer one looks
up each block by its key and applies the vector, so no block is ever joined to a row or sorted.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hecache._column.row_map import Linear
from hecache._numbers.integers import Indices
from hecache.errors import Error
from hecache.sql._storage import blobs, catalog
from hecache.sql._storage.backend import Backend

# Past this many chosen groups, the list would cost more than it saves.
_MAX_LISTED = 50_000
_EXPLICIT_BYTES = 51_500


@dataclass(frozen=True)
class Product:
    """An encrypted column times clear numbers. The strings name columns of the rows."""

    table: catalog.Table
    column: catalog.EncryptedColumn
    block: str
    # NULL in the rows that do not count.
    slot: str
    factors: tuple[str, ...]
    squared: bool


@dataclass(frozen=True)
class Sums:
    # Ascending: each group's DENSE_RANK() by the keys.
    groups: Indices
    sizes: Indices
    counts: list[Indices]
    totals: list[Linear]


def mismatch() -> Error:
    return Error(
        "the database grouped the same rows in two ways, as it may with very long text; group by "
        "a shorter key, or raise the server's max_sort_length"
    )


def _batches(products: Sequence[Product]) -> list[list[int]]:
    """The columns of a table mostly change blocks together, so one scan serves them all."""
    batches: dict[str, list[int]] = defaultdict(list)
    for i, product in enumerate(products):
        batches[product.table.name].append(i)
    return list(batches.values()) or [[]]


def statements(keys: Sequence[str], products: Sequence[Product]) -> int:
    """How many times `fetch` reads the rows."""
    return len(_batches(products))


def moved_bytes(products: Sequence[Product], rows: int, groups: int) -> int:
    """The rough size of the answer."""
    return len(products) * min(rows, groups) * _EXPLICIT_BYTES


def _statement(
    backend: Backend,
    rows: str,
    keys: Sequence[str],
    counted: Sequence[str],
    products: Sequence[Product],
    wanted: Indices | None,
) -> str:
    cell = list(dict.fromkeys([*keys, *(product.block for product in products)]))
    inner = [*cell, "COUNT(*) AS _he_n"]
    outer = ["_he_g" if keys else "1", "SUM(_he_n)"]
    for i, name in enumerate([*counted, *(product.slot for product in products)]):
        inner.append(f"COUNT({name}) AS _he_n{i}")
        outer.append(f"SUM(_he_n{i})")
    for i, product in enumerate(products, len(counted)):
        inner.append(f"he_weights({', '.join([product.slot, *product.factors])}) AS _he_w{i}")
        kind = catalog.SQUARES if product.squared else catalog.DATA
        table = backend.quote(product.table.blocks)
        lookup = f"SELECT b.{kind} FROM {table} AS b WHERE b.{catalog.BLOCK_ID} = w.{product.block}"
        # A lost block becomes an empty blob, which is an error, where NULL would be skipped.
        block = f"CASE WHEN _he_n{i} > 0 THEN COALESCE(({lookup}), x'') END"
        outer.append(f"he_weighted_sum({block}, _he_w{i})")
    by_cell = f" GROUP BY {', '.join(cell)}" if cell else ""
    source = f"(SELECT {', '.join(inner)} FROM ({rows}) AS r{by_cell}) AS w"
    if keys:
        rank = f"DENSE_RANK() OVER (ORDER BY {', '.join(keys)})"
        source = f"(SELECT w.*, {rank} AS _he_g FROM {source}) AS w"
        if wanted is not None and len(wanted) <= _MAX_LISTED:
            source += f" WHERE _he_g IN ({', '.join(map(str, wanted.tolist())) or 0})"
        source += " GROUP BY _he_g"
    return f"SELECT {', '.join(outer)} FROM {source}"


def _total(product: Product, counts: Indices, sums: Sequence[bytes | None]) -> Linear:
    for count, blob in zip(counts, sums, strict=True):
        if count and blob is None:
            raise Error(
                f"the database gave NULL as the sum of {count:,} values of column "
                f"{product.column.name!r}, so one of hecache's functions failed there; see "
                "the server's error log, and install the functions again"
            )
    return blobs.join(sums).values if counts.any() else Linear(len(counts))


def fetch(
    backend: Backend,
    rows: str,
    params: Sequence[Any],
    keys: Sequence[str],
    counted: Sequence[str],
    products: Sequence[Product],
    wanted: Indices | None,
) -> Sums:
    """Groups the rows of a SELECT by `keys`. `wanted` has the only group numbers needed."""
    if products:
        backend.require_functions()
    first: Indices | None = None
    totals: dict[int, Linear] = {}
    chosen = None if wanted is None else set(wanted.tolist())
    for batch in _batches(products):
        sql = _statement(backend, rows, keys, counted, [products[i] for i in batch], wanted)
        with contextlib.closing(backend.stream(sql, params)) as stream:
            found = [row for row in stream if chosen is None or row[0] in chosen]
        found.sort(key=lambda row: row[0])
        shared = 2 + len(counted)
        width = shared + len(batch)
        numbers = np.array([[int(x or 0) for x in row[:width]] for row in found], np.int64)
        numbers = np.ascontiguousarray(numbers.reshape(-1, width).T)
        if first is None:
            first = numbers[:shared]
        elif not np.array_equal(first, numbers[:shared]):
            raise mismatch()
        for k, i in enumerate(batch):
            totals[i] = _total(products[i], numbers[shared + k], [row[width + k] for row in found])
    assert first is not None
    return Sums(first[0], first[1], list(first[2:]), [totals[i] for i in range(len(products))])
