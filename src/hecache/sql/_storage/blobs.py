"""Columns to and from blobs. docs/formats/index.md specifies their form."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from hecache import _core
from hecache._column import answers, arithmetic, reductions
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term, concatenate, slot_array
from hecache._column.sums import Groups, row_sums, sum_rows
from hecache._numbers import decimals, integers, number_type
from hecache._numbers.integers import Array, Indices, Integers, Mask
from hecache._numbers.number_type import NumberType
from hecache.errors import CorruptDataError

# By the stored number of the family.
_TYPES = (number_type.INT, number_type.DECIMAL, number_type.FLOAT)
_FAMILIES = {"bool": 0, "int": 0, "decimal": 1, "float": 2}
# A computed column may store this many blobs, and each of its blocks this many times.
_SPARE_BLOBS = 1024
_COPIES = 4


def _no_weights() -> bytes | None:
    weights = _core.SqlGroupWeights()
    weights.step(0, 0, 0)
    return weights.finalize()


# For he_group_sums: the clear number 1, and a map that gives no slot to any group.
ONE = _core.write_blob(None, _FAMILIES["int"], 1, 1, 1, [])
NO_WEIGHTS = _no_weights()


class _Blobs(Sequence[bytes]):
    """Each is written when it is asked for, so that a column is never in memory twice."""

    def __init__(self, column: NumericColumn, rows: Indices, blocks: list[Indices]) -> None:
        self._values = column.values
        self._family = _FAMILIES[column.type.family]
        self._rows = rows  # one that stands for each blob
        self._blocks = [each[rows] for each in blocks]
        self._counts = [np.diff(term.store.block_starts()) for term in column.values.terms]

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...
    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        own, row = self._values, self._rows[index]
        terms, count = [], 1
        for term, blocks, counts in zip(own.terms, self._blocks, self._counts, strict=True):
            if (block := int(blocks[index])) >= 0:
                terms.append((int(integers.take(term.weights, row)), term.store, block))
                count = int(counts[block])
        denominator, offset = (int(integers.take(x, row)) for x in (own.denominator, own.offset))
        keyed = own.terms[0].store if own.terms else None
        return _core.write_blob(keyed, self._family, count, denominator, offset, terms)


@dataclass(frozen=True, eq=False)
class Split:
    """Row i is slot `slots[i]` of `blobs[blocks[i]]`. Both are -1 for a null."""

    blobs: Sequence[bytes]
    blocks: Indices
    slots: Indices


def _locate(values: Linear, present: Mask) -> tuple[list[Indices], Indices] | None:
    """Each row's block in each term, or -1, and its slot, if that is the same in all of them."""
    blocks: list[Indices] = []
    slots = np.zeros(values.size, np.int64)
    counts = np.zeros(values.size, np.int64)
    for term in values.terms:
        starts = term.store.block_starts()
        where = np.where(present, slot_array(term.slots), -1)
        block = np.searchsorted(starts, where, "right") - 1
        used = block >= 0
        slot, count = where - starts[block], np.append(np.diff(starts), 0)[block]
        if blocks and (used & (counts > 0) & ((slot != slots) | (count != counts))).any():
            return None
        np.copyto(slots, slot, where=used)
        np.copyto(counts, count, where=used)
        blocks.append(block)
    return blocks, slots


def _distinct(fields: list[Integers], rows: Indices) -> tuple[Indices, Indices]:
    """One of `rows` for each combination of the fields, and the combination of each of them."""
    arrays = [field[rows] for field in fields if not isinstance(field, int)]
    # Neighbours mostly agree, so only the first row of each run is sorted.
    starts_run = np.arange(len(rows)) == 0
    for array in arrays:
        starts_run[1:] |= array[1:] != array[:-1]
    heads = np.flatnonzero(starts_run)
    codes = np.zeros(len(heads), np.int64)
    for array in arrays:
        own = np.unique(array[heads], return_inverse=True)[1]
        codes = np.unique(codes * len(heads) + own, return_inverse=True)[1]
    firsts = np.unique(codes, return_index=True)[1]
    return rows[heads[firsts]], np.repeat(codes, np.diff(heads, append=len(rows)))


def _too_computed() -> ValueError:
    return ValueError(
        "the rows of this encrypted column were computed in too many different ways to share "
        "blocks in a table; store the columns that it was computed from and compute it in SQL, "
        "or have the key holder repack it with .he.repack(key)"
    )


def split(column: NumericColumn) -> Split:
    """The values of a column as blobs. Rows share one if they share blocks and a scale."""
    arithmetic.require_linear(column)
    column = answers.explicit(column)
    values, present = column.values, ~column.null_mask()
    rows = np.flatnonzero(present)
    located = _locate(values, present)
    if located is None:
        if len(rows) > _SPARE_BLOBS:
            raise _too_computed()
        sums = replace(values, terms=(row_sums(values, column.nulls),))
        return split(NumericColumn(sums, column.type, column.nulls))

    blocks, slots = located
    weights = [term.weights for term in values.terms]
    firsts, codes = _distinct([*blocks, *weights, values.offset, values.denominator], rows)
    touched = sum(len(np.unique(each[firsts])) for each in blocks)
    if len(firsts) > _SPARE_BLOBS + _COPIES * touched:
        raise _too_computed()
    numbers = np.full(len(column), -1)
    numbers[rows] = codes
    slots[~present] = -1
    return Split(_Blobs(column, firsts, blocks), numbers, slots)


def _by_row(values: list[int], blobs: Indices) -> Integers:
    if len(set(values)) == 1:
        return values[0]
    array: Array = integers.narrowed(np.array(values, dtype=object))
    return array[blobs]


def join(
    blobs: Sequence[bytes | None],
    blocks: Indices | None = None,
    slots: Indices | None = None,
    kind: NumberType | None = None,
) -> NumericColumn:
    """Row i is slot `slots[i]` of `blobs[blocks[i]]`, and null for block -1 or a blob of None.

    By default each blob is one number and one row, and the type is that of the blobs.
    """
    scales, store = _core.read_blobs([blob for blob in blobs if blob is not None])
    # Block -1 finds the entry at the end.
    given = np.array([*(blob is not None for blob in blobs), False])
    positions = np.where(given, np.cumsum(given) - 1, -1)
    which = positions[:-1] if blocks is None else positions[blocks]
    nulls = which < 0
    if not scales:
        return NumericColumn(Linear(len(which)), kind or number_type.INT, nulls)

    fields: list[Any] = [list(each) for each in zip(*scales, strict=True)]
    families, lengths, denominators, offsets, multipliers = fields
    # As in a concatenation, decimal and binary scales are brought together.
    if len(set(denominators)) > 1 and (common := decimals.common_scale(denominators)):
        factors = [common // each for each in denominators]
        offsets = [offset * factor for offset, factor in zip(offsets, factors, strict=True)]
        multipliers = [[m * f for m in each] for each, f in zip(multipliers, factors, strict=True)]
        denominators = [common]
    if slots is None:
        if max(lengths) > 1:
            raise ValueError(
                f"the blob is a block of {max(lengths):,} numbers, not one; select its rows with "
                "db.query, or add them up with he_weighted_sum"
            )
        slots = np.zeros(len(which), np.int64)
    elif (~nulls & ((slots < 0) | (slots >= np.array(lengths)[which]))).any():
        raise CorruptDataError(
            "a row points to a slot that its block lacks; restore the table from a good copy"
        )

    terms = []
    if store is not None:
        sizes = np.array([len(each) for each in multipliers])
        firsts, starts = np.cumsum(sizes) - sizes, store.block_starts()
        # There is always a term, to name the key.
        for k in range(sizes.max(initial=1)):
            start = np.append(np.where(k < sizes, starts.take(firsts + k, mode="clip"), -1), -1)
            where = np.where(start[which] < 0, -1, start[which] + slots)
            filler = next((each[k] for each in multipliers if k < len(each)), 1)
            weights = [each[k] if k < len(each) else filler for each in multipliers]
            terms.append(Term(store, where, _by_row(weights, which)))
    offset = _by_row(offsets, which)
    if nulls.any() and any(offsets):
        offset = integers.replaced(offset, nulls, 0)
    values = Linear(len(which), tuple(terms), offset, _by_row(denominators, which))
    return NumericColumn(values, kind or _TYPES[max(families)], nulls if nulls.any() else None)


class GroupSums:
    """Results of he_group_sums, added up. Any of them may be None."""

    def __init__(self, blobs: Iterable[bytes | None]) -> None:
        parts = [_core.read_group_sums(blob) for blob in blobs if blob is not None]
        self._denominator = math.lcm(*(part[0] for part in parts))
        self._offset_groups = np.hstack([np.empty(0, np.int64), *(part[1] for part in parts)])
        self._offsets: list[int] = []
        # By multiplier, which stays in the clear and so takes none of the sums' room.
        self._terms: dict[int, list[tuple[Indices, _core.Store]]] = defaultdict(list)
        self._keyed = next((part[4] for part in parts if part[4] is not None), None)
        for denominator, _, offsets, terms, _ in parts:
            factor = self._denominator // denominator
            self._offsets += offsets if factor == 1 else [each * factor for each in offsets]
            for multiplier, groups, store in terms:
                self._terms[multiplier * factor].append((groups, store))

    def groups(self) -> Indices:
        """Those whose sums have a clear part, ascending."""
        return np.unique(self._offset_groups)

    def by(self, groups: Indices) -> Linear:
        """A row for each of these groups, which ascend and include all that have a sum."""
        terms = [_by_group(groups, parts).times(each) for each, parts in self._terms.items()]
        if not terms and self._keyed is not None:
            # There is always a term, to name the key.
            terms = [Term(self._keyed, np.full(len(groups), -1))]
        offset: Integers = 0
        if self._offsets:
            ids = _positions(groups, self._offset_groups)
            offsets = integers.narrowed(np.array(self._offsets, dtype=object))
            offset = integers.group_sums(offsets, ids, np.bincount(ids, minlength=len(groups)))
        return Linear(len(groups), tuple(terms), integers.collapsed(offset), self._denominator)


def _positions(groups: Indices, some: Indices) -> Indices:
    if not np.isin(some, groups).all():
        raise CorruptDataError(
            "the database gave a sum for a group that has no rows; install the functions again"
        )
    return np.searchsorted(groups, some)


def _by_group(groups: Indices, parts: list[tuple[Indices, _core.Store]]) -> Term:
    """A group's parts are really added, so that the answer holds no sum of some of its rows."""
    sums = concatenate(
        [Linear(len(store), (Term(store, range(len(store))),)) for _, store in parts]
    )
    rows = _positions(groups, np.hstack([own for own, _ in parts]))
    distinct, ids = np.unique(rows, return_inverse=True)
    if len(distinct) < len(rows):
        sums, rows = sum_rows(sums, Groups(len(rows), len(distinct), ids)), distinct
    (term,) = sums.terms
    if np.array_equal(rows, np.arange(len(groups))):
        return term
    slots = np.full(len(groups), -1)
    slots[rows] = slot_array(term.slots)
    return Term(term.store, slots, term.weights)


def slot_count(blob: bytes) -> int:
    return _core.read_blobs([blob])[0][0][1]


def add(a: bytes, b: bytes) -> bytes:
    """What he_add gives."""
    result = _core.sql_add(a, b)
    assert result is not None
    return result


def to_blob(number: EncryptedNumber) -> bytes:
    """An encrypted number as bytes that the SQL functions take. It needs no key.

    A row of a packed column is first cut out of its block, so the blob holds no other row. Under
    Paillier the key holder can still read the neighbours, as in any sum of packed values.
    """
    if not isinstance(number, EncryptedNumber):
        raise TypeError(
            f"to_blob takes one encrypted number, not {type(number).__name__}; encrypt it first, "
            "or store a column with db.write"
        )
    column = number._column
    arithmetic.require_linear(column)
    column = reductions.folded(column)
    if any(len(term.compacted().store) > 1 for term in column.values.terms):
        column = NumericColumn(sum_rows(column.values, Groups(1)), column.type)
    return split(column.compacted()).blobs[0]


def from_blob(blob: Any) -> EncryptedNumber:
    """The encrypted number in a blob, such as the result of he_sum. `key.decrypt` opens it."""
    if not isinstance(blob, bytes | bytearray | memoryview):
        hint = "; a sum of no rows is NULL" if blob is None else ""
        raise TypeError(f"from_blob takes bytes, not {type(blob).__name__}{hint}")
    return EncryptedNumber(join([bytes(blob)]))
