"""Sums of encrypted columns by group, which the database computes in steps.

It first folds the rows of each (group, block) into a vector of weights, so no block is ever joined
to a row or sorted. Under BGV it then gathers each block's vectors into one map, looks the block up
once, and gives the sums of all the groups together, in the smaller of their two forms. Otherwise it
looks a block up for each of its vectors, and gives a ciphertext for each group.
"""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hecache._column.row_map import Linear
from hecache._numbers import integers
from hecache._numbers.integers import Indices
from hecache.errors import CapacityError, Error
from hecache.sql._run.runs import mismatch
from hecache.sql._storage import blobs, catalog
from hecache.sql._storage.backend import Backend, Conflict, Row

# Past this many chosen groups, the list would cost more than it saves.
_MAX_LISTED = 50_000
# This many sums are quicker one by one, and no larger if they have as many blocks.
_FEW_GROUPS = 8
# With this many groups for each block, a group has only a few rows.
_SMALL_GROUPS = 512
# One blob of the answer covers this many groups or this many blocks. Under a default key, either
# comes to about 7 MB, which is half of the smallest default max_allowed_packet.
_PER_BLOB = 128
# Under a default public key: the slots of a block, and the bytes of its random half, of a row in a
# factored sum's map, and of a group beside that.
_SLOTS, _MASK_BYTES, _ROW_BYTES, _GROUP_BYTES = 4096, 51_200, 2, 20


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

    def take(self, rows: Indices) -> Sums:
        counts, totals = [x[rows] for x in self.counts], [x.take(rows) for x in self.totals]
        return Sums(self.groups[rows], self.sizes[rows], counts, totals)


def _require_sum(product: Product, count: int | None, blob: bytes | None) -> None:
    if count and blob is None:
        raise Error(
            f"the database gave NULL as the sum of {int(count):,} values of column "
            f"{product.column.name!r}, so one of hecache's functions failed there; see "
            "the server's error log, and install the functions again"
        )


def _quotient(number: str) -> str:
    """Tells ranges of _PER_BLOB numbers apart. The engines share no integer division."""
    return f"{number} - ({number}) % {_PER_BLOB}"


@dataclass(frozen=True)
class _Reading:
    """One pass over the rows, for products whose blocks are in one table."""

    backend: Backend
    rows: str
    params: Sequence[object]
    keys: Sequence[str]
    counted: Sequence[str]
    products: Sequence[Product]
    # Ascending.
    wanted: Indices | None

    def run(self) -> Sums:
        listed = self._listed()
        blocks = self._blocks() if self.keys and self.products and listed != 1 else 0
        if blocks and (listed is None or listed > min(blocks, _FEW_GROUPS)):
            # Groups that share a blob share a scale too, which may be past what one can hold.
            with contextlib.suppress(CapacityError):
                return self._together(blocks)
        return self._one_by_one()

    def _listed(self) -> int | None:
        """How many groups the database is asked for, if not all."""
        if self.wanted is None:
            return None
        if len(self.wanted) <= _MAX_LISTED:
            return len(self.wanted)
        return int(np.ptp(self.wanted)) + 1

    def _blocks(self) -> int:
        """The most that one of the columns has, or 0 if the database cannot factor their sums."""
        counts = []
        for table, position in {(p.table.blocks, p.column.position): 0 for p in self.products}:
            name = self.backend.quote(catalog.BLOCK_COLUMN)
            source = f"FROM {self.backend.quote(table)} WHERE {name} = {position}"
            trial = (
                f"SELECT (SELECT COUNT(*) {source}), he_group_sums({catalog.DATA}, ?) IS NULL "
                f"FROM (SELECT {catalog.DATA} {source} LIMIT 1) AS b"
            )
            # Only a block names its scheme, and the version does not tell which functions exist.
            try:
                counts.append(self.backend.run(trial, [blobs.NO_WEIGHTS])[0][0])
            except Conflict:
                raise
            except (Error, ValueError):
                return 0
        return int(max(counts))

    def _block_names(self) -> dict[str, str]:
        blocks = dict.fromkeys(product.block for product in self.products)
        return {block: f"_he_b{i}" for i, block in enumerate(blocks)}

    def _cells(self, *, per_row: bool = False) -> str:
        """What follows a FROM: each (group, blocks), or else each row, of the wanted groups.

        It has the group's number _he_g, the rows _he_n, the counts _he_c of `counted`, and each
        product's count _he_n and `_weights`.
        """
        keys = {key: f"_he_k{i}" for i, key in enumerate(self.keys)}
        cell = [*keys.items(), *self._block_names().items()]
        count = "CASE WHEN r.{} IS NULL THEN 0 ELSE 1 END" if per_row else "COUNT(r.{})"
        fields = {alias: f"r.{name}" for name, alias in cell}
        fields["_he_n"] = "1" if per_row else "COUNT(*)"
        fields |= {f"_he_c{i}": count.format(name) for i, name in enumerate(self.counted)}
        for i, product in enumerate(self.products):
            own = [f"r.{name}" for name in (product.slot, *product.factors)]
            own = own if per_row else [f"he_weights({', '.join(own)})"]
            fields[f"_he_n{i}"] = count.format(product.slot)
            fields.update(zip(self._weights(i, per_row=per_row), own, strict=True))
        listed = ", ".join(f"{value} AS {alias}" for alias, value in fields.items())
        sql = f"SELECT {listed} FROM ({self.rows}) AS r"
        if cell and not per_row:
            sql += " GROUP BY " + ", ".join(str(i + 1) for i in range(len(cell)))
        if not keys:
            return f"({sql}) AS w"
        kept = ", ".join(list(fields)[len(keys) :])
        rank = f"DENSE_RANK() OVER (ORDER BY {', '.join(keys.values())})"
        return f"(SELECT {kept}, {rank} AS _he_g FROM ({sql}) AS w) AS w{self._choice()}"

    def _weights(self, i: int, *, per_row: bool) -> list[str]:
        """The columns of a product: a vector of weights, or else a slot and its factors."""
        factors = range(len(self.products[i].factors) if per_row else 0)
        return [f"_he_w{i}", *(f"_he_f{i}_{k}" for k in factors)]

    def _choice(self) -> str:
        wanted = self.wanted
        if wanted is None:
            return ""
        if len(wanted) and self._listed() == np.ptp(wanted) + 1:
            return f" WHERE _he_g BETWEEN {wanted.min()} AND {wanted.max()}"
        return f" WHERE _he_g IN ({', '.join(map(str, wanted.tolist())) or 0})"

    def _counters(self) -> list[str]:
        return ["_he_n", *(f"_he_c{i}" for i in range(len(self.counted)))]

    def _sums(self, function: str) -> list[str]:
        """For each product, how many rows count, and their sum by an aggregate of its blocks."""
        fields, blocks = [], self._block_names()
        for i, product in enumerate(self.products):
            kind = catalog.SQUARES if product.squared else catalog.DATA
            table, key = self.backend.quote(product.table.blocks), blocks[product.block]
            # A lost block becomes an empty blob, which is an error, where NULL would be skipped.
            block = f"COALESCE((SELECT {kind} FROM {table} WHERE {catalog.BLOCK_ID} = {key}), x'')"
            fields.append(f"SUM(_he_n{i})")
            fields.append(f"{function}(CASE WHEN _he_n{i} > 0 THEN {block} END, _he_w{i})")
        return fields

    def _read(self, sql: str) -> tuple[list[Row], list[list[bytes | None]]]:
        """The rows of a statement that ends with `_sums`, and the blobs of each product."""
        with contextlib.closing(self.backend.stream(sql, self.params)) as stream:
            rows = list(stream)
        sums = []
        for i, product in enumerate(self.products, -len(self.products)):
            for row in rows:
                _require_sum(product, row[2 * i], row[2 * i + 1])
            sums.append([row[2 * i + 1] for row in rows])
        return rows, sums

    def _one_by_one(self) -> Sums:
        numbers = ["_he_g" if self.keys else "1", *(f"SUM({name})" for name in self._counters())]
        sql = f"SELECT {', '.join([*numbers, *self._sums('he_weighted_sum')])} FROM {self._cells()}"
        rows, sums = self._read(sql + (" GROUP BY _he_g" if self.keys else ""))
        groups, sizes, *counts = (
            np.array([int(row[i] or 0) for row in rows], np.int64) for i in range(len(numbers))
        )
        totals = [blobs.join(each).values for each in sums]
        return Sums(groups, sizes, counts, totals).take(np.argsort(groups))

    def _parts(self, blocks: int) -> str | None:
        """Which blob of the answer a cell goes into, or None if one is enough.

        Explicit sums grow with the groups and factored ones with the blocks, so the answer is cut
        into ranges of whichever are fewer.
        """
        listed, names = self._listed(), self._block_names().values()
        if min(blocks, listed or blocks) <= _PER_BLOB:
            return None
        groups = "MAX(_he_g) OVER ()" if listed is None else listed
        position = "_he_g - 1" if listed is None else "DENSE_RANK() OVER (ORDER BY _he_g) - 1"
        spans = (f"{groups} <= MAX({name}) OVER () - MIN({name}) OVER ()" for name in names)
        offset = f"COALESCE({', '.join(f'{name} - MIN({name}) OVER ()' for name in names)}, 0)"
        return (
            f"CASE WHEN {groups} <= {blocks} AND ({' OR '.join(spans)}) "
            f"THEN {position} ELSE {offset} END"
        )

    def _together(self, blocks: int) -> Sums:
        # Ranking every row costs less than a vector for every few of them.
        per_row = self.wanted is not None and self.wanted[-1] >= _SMALL_GROUPS * blocks
        cells, cell = self._cells(per_row=per_row), list(self._block_names().values())
        fields = list(cell)
        if place := self._parts(blocks):
            cells = f"(SELECT w.*, {place} AS _he_p FROM {cells}) AS w"
            fields.insert(0, f"{_quotient('_he_p')} AS _he_part")
            cell.insert(0, "_he_part")
        fields += [f"he_group_weights(_he_g, 0, w.{name}) AS {name}" for name in self._counters()]
        for i in range(len(self.products)):
            weights = ", ".join(f"w.{name}" for name in self._weights(i, per_row=per_row))
            fields.append(f"he_group_weights(_he_g, {weights}) AS _he_w{i}")
            fields.append(f"SUM(w._he_n{i}) AS _he_n{i}")
        maps = f"SELECT {', '.join(fields)} FROM {cells} GROUP BY {', '.join(cell)}"
        # A count is the sum of a clear 1, so it travels with the sums, and the rows are read once.
        counters = [f"he_group_sums(x'{blobs.ONE.hex()}', {name})" for name in self._counters()]
        sql = f"SELECT {', '.join([*counters, *self._sums('he_group_sums')])} FROM ({maps}) AS w"
        rows, sums = self._read(sql + (" GROUP BY _he_part" if place else ""))

        counted = [blobs.GroupSums(row[i] for row in rows) for i in range(len(counters))]
        groups = counted[0].groups()
        sizes, *counts = (integers.as_array(x.by(groups).offset, len(groups)) for x in counted)
        return Sums(groups, sizes, counts, [blobs.GroupSums(each).by(groups) for each in sums])


def _batches(products: Sequence[Product]) -> list[list[int]]:
    """The columns of a table mostly change blocks together, so one scan serves them all."""
    batches: dict[str, list[int]] = defaultdict(list)
    for i, product in enumerate(products):
        batches[product.table.name].append(i)
    return list(batches.values()) or [[]]


def statements(products: Sequence[Product]) -> int:
    """How many statements `fetch` takes its answer from. Each reads the rows once."""
    return len(_batches(products))


def moved_bytes(products: Sequence[Product], rows: int, groups: int) -> int:
    """The rough size of the answer, for numbers of 32 bits under a default public key."""
    groups = min(rows, groups)
    factored = math.ceil(rows / _SLOTS) * _MASK_BYTES + rows * _ROW_BYTES
    return len(products) * (min(groups * _MASK_BYTES, factored) + groups * _GROUP_BYTES)


def fetch(
    backend: Backend,
    rows: str,
    params: Sequence[object],
    keys: Sequence[str],
    counted: Sequence[str],
    products: Sequence[Product],
    wanted: Indices | None,
) -> Sums:
    """Groups the rows of a SELECT by `keys`. `wanted` has the only group numbers that are needed.

    With no key there is one group, even of no rows. A total is a clear 0 where no row counts.
    """
    if products:
        backend.require_functions()
    wanted = None if wanted is None else np.unique(wanted)
    answers: list[Sums] = []
    totals: dict[int, Linear] = {}
    for batch in _batches(products):
        own = [products[i] for i in batch]
        found = _Reading(backend, rows, params, keys, () if answers else counted, own, wanted).run()
        if wanted is not None and not (chosen := np.isin(found.groups, wanted)).all():
            found = found.take(np.flatnonzero(chosen))
        answers.append(found)
        if not np.array_equal([found.groups, found.sizes], [answers[0].groups, answers[0].sizes]):
            raise mismatch()
        totals.update(zip(batch, found.totals, strict=True))
    first = answers[0]
    return Sums(first.groups, first.sizes, first.counts, [totals[i] for i in sorted(totals)])
