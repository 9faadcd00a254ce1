"""A column of numbers that can be added, and the selection of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import formula, origins, products, row_map
from hecache._column.row_map import Linear, Rows, Term
from hecache._numbers import fixed_point, integers, number_type
from hecache._numbers.clear import Clear
from hecache._numbers.integers import Indices, Mask
from hecache._numbers.number_type import NumberType

# Clear floats may span more than encrypted ones, as long as they stay whole numbers in a float.
_OPERAND_BITS = 768


@dataclass(eq=False, slots=True)
class NumericColumn:
    # A `Formula` if the key holder finishes the rows. It then has no squares.
    values: Linear
    type: NumberType
    nulls: Mask | None = None
    # The square of each value, kept for variances.
    squares: Linear | None = None

    def __len__(self) -> int:
        return self.values.size

    @property
    def key_id(self) -> str | None:
        return self.values.key_id

    @property
    def is_finished(self) -> bool:
        return isinstance(self.values, formula.Formula)

    def linears(self) -> list[Linear]:
        if self.is_finished:
            return formula.linears(self.values)
        return [self.values] if self.squares is None else [self.values, self.squares]

    def terms(self) -> list[Term]:
        return [term for each in self.linears() for term in each.terms]

    def stores(self) -> list[_core.Store]:
        return list({id(term.store): term.store for term in self.terms()}.values())

    def null_mask(self) -> Mask:
        return np.zeros(len(self), dtype=bool) if self.nulls is None else self.nulls

    def known_squares(self) -> Linear | None:
        """The squares if they were encrypted, or if the values are clear."""
        own = self.values
        if self.squares is not None or self.is_finished:
            return self.squares
        if not own.terms:
            return own.scaled(own.offset, own.denominator)
        try:
            return products.multiply(own, own, self.nulls)
        except products.NoProductError:
            return None

    def memory(self) -> int:
        arrays: list[object] = [self.nulls]
        for each in self.linears():
            arrays += [each.offset, each.denominator]
        for term in self.terms():
            arrays += [term.slots, term.weights]
        maps = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        maps += formula.memory(self.values)
        return maps + sum(s.summarize().memory + origins.product_memory(s) for s in self.stores())

    def select(self, rows: Rows) -> NumericColumn:
        squares = self.squares and self.squares.take(rows)
        mask = None if self.nulls is None else self.nulls[rows]
        return NumericColumn(self.values.take(rows), self.type, mask, squares)

    def masked(self, mask: Mask, *, selects: bool) -> NumericColumn | None:
        """As `Linear.masked`. A mask is its own square, so the squares take it alike."""
        if selects and self.nulls is not None:
            return None
        values = self.values.masked(mask, selects=selects)
        squares = self.squares and self.squares.masked(mask, selects=selects)
        if values is None or (squares is None) != (self.squares is None):
            return None
        return NumericColumn(values, self.type, self.nulls, squares)

    def filtered(self, mask: Mask) -> NumericColumn:
        masked = self.masked(mask, selects=True)
        return self.select(np.flatnonzero(mask)) if masked is None else masked

    def select_or_null(self, rows: Indices) -> NumericColumn:
        if rows.min(initial=0) >= 0:
            return self.select(rows)
        missing = rows < 0
        if not len(self):
            return concatenate([self, nulls(len(rows), self.type)])
        taken = self.select(np.maximum(rows, 0))
        return NumericColumn(
            taken.values.zeroed(missing),
            self.type,
            taken.null_mask() | missing,
            taken.squares and taken.squares.zeroed(missing),
        )

    def repeated(self, size: int) -> NumericColumn:
        """A column of one row, at the length of another."""
        if len(self) == size:
            return self
        if not self.is_finished and not self.values.terms and self.nulls is None:
            offset = integers.collapsed(self.values.offset)
            denominator = integers.collapsed(self.values.denominator)
            return NumericColumn(Linear(size, (), offset, denominator), self.type)
        return self.select(np.zeros(size, dtype=np.int64))

    def assigned(self, rows: Indices, new: NumericColumn) -> NumericColumn:
        order = np.arange(len(self))
        order[rows] = len(self) + (np.arange(len(rows)) if len(new) != 1 else 0)
        return replace(concatenate([self, new]).select(order), type=new._held_by(self.type))

    def followed_by(self, others: Sequence[NumericColumn]) -> NumericColumn:
        return concatenate([self, *others])

    def _held_by(self, kind: NumberType) -> NumberType:
        """The type of a column of `kind` once these rows are in it."""
        if self.null_mask().all():
            return kind
        if self.is_finished or self.values.terms or self.type.family != "float":
            return number_type.holding(kind, self.type)
        # As in pandas, a clear float takes the column's type if that can stand for it.
        if kind.family == "float" or (
            kind.family == "int" and integers.equals(self.values.denominator, 1)
        ):
            return kind
        return number_type.holding(kind, self.type)

    def compacted(self) -> NumericColumn:
        squares = self.squares and self.squares.compacted()
        return replace(self, values=self.values.compacted(), squares=squares)


def nulls(size: int, kind: NumberType) -> NumericColumn:
    return NumericColumn(Linear(size), kind, np.ones(size, dtype=bool))


def from_clear(clear: Clear) -> NumericColumn:
    """Clear numbers as an operand. They are public, and stay so."""
    with Job("Reading numbers") as job:
        fixed = fixed_point.encode(clear, job, decimals=None, float_bits=_OPERAND_BITS)
    numerators = fixed.numerators()
    if np.may_share_memory(numerators, clear.values):
        numerators = numerators.copy()
    offset = integers.multiply(
        int(numerators[0]) if len(numerators) == 1 else numerators, fixed.multiplier
    )
    mask = None if fixed.nulls is None else fixed.nulls.copy()
    return NumericColumn(Linear(len(numerators), (), offset, fixed.denominator), clear.type, mask)


def concatenate(pieces: Sequence[NumericColumn]) -> NumericColumn:
    if len(pieces) == 1:
        return pieces[0]
    values = formula.concatenate([piece.values for piece in pieces])
    kind = number_type.common(piece.type for piece in pieces)
    mask = squares = None
    if any(piece.nulls is not None for piece in pieces):
        mask = np.concatenate([piece.null_mask() for piece in pieces])
    if any(piece.squares for piece in pieces):
        known = [piece.known_squares() if len(piece) else Linear(0) for piece in pieces]
        if None not in known:
            squares = row_map.concatenate([each for each in known if each])
    return NumericColumn(values, kind, mask, squares)
