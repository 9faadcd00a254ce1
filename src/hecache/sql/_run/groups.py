"""The aggregates of groups with clear keys, from batches of rows or from a server's sums."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column import answers
from hecache._column.error_bounds import is_approximate
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups
from hecache._numbers import decimals, number_type
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import Family
from hecache.errors import CapacityError
from hecache.sql._compute import aggregates, exact, vectors
from hecache.sql._compute.operations import OPERATIONS
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan.engine import Batch, Sums
from hecache.sql._plan.linear import Form, Term, Tests
from hecache.sql._plan.steps import Grouping, ServerSums
from hecache.sql._plan.values import Value
from hecache.sql._run import cells, stages
from hecache.sql._run.frames import Context, Found, Frame, integers, joined

# The parts of this many groups are merged after each batch, so that memory does not grow.
_FEW_GROUPS = 1024


def indices(values: pd.Series) -> Indices:
    """An engine's numbers of groups, which start at 1. NULL becomes 0."""
    own: Indices = pa.array(values, pa.int64(), from_pandas=True).fill_null(0).to_numpy()
    return own


@dataclass
class Numbered(Found):
    """Rows whose one key is a small number, so that a lookup needs no hashing."""

    ids: Indices

    def rows(self, probes: Sequence[Vector], size: int, *, only: bool = False) -> Indices:
        wanted = indices(probes[0])
        rows: Indices = np.full(max(self.ids.max(initial=0), wanted.max(initial=0)) + 1, -1)
        rows[self.ids] = np.arange(self.size)
        return rows[wanted]


@dataclass(frozen=True)
class Totals:
    """A row for each group."""

    keys: list[Vector]
    sizes: Indices
    # For each aggregate, its parts, or in the end its result alone.
    parts: list[list[Vector]]


def _merged(step: Grouping, pieces: Sequence[Totals]) -> Totals:
    if len(pieces) == 1:
        return pieces[0]

    def stacked(lists: Iterable[list[Vector]]) -> list[Vector]:
        return [vectors.concatenate(each) for each in zip(*lists, strict=True)]

    keys, counts = stacked(p.keys for p in pieces), np.concatenate([p.sizes for p in pieces])
    groups, firsts = stages.grouped(keys, len(counts))
    sizes = np.zeros(groups.count, np.int64)
    np.add.at(sizes, groups.row_ids(), counts)
    parts = [
        aggregates.merged(each.name, stacked(p.parts[i] for p in pieces), groups)
        for i, each in enumerate(step.aggregates)
    ]
    return Totals([vectors.take(each, firsts) for each in keys], sizes, parts)


def _partial(step: Grouping, frame: Frame) -> Totals:
    keys, context = frame.all(step.keys), frame.context
    groups, firsts = stages.grouped(keys, frame.size)
    groups = replace(groups, is_brief=context.key is not None)
    summed = [each.args[0] for each in step.aggregates if each.name in ("SUM", "AVG")]
    shared = cells.sums(frame, [v for v in dict.fromkeys(summed) if v.type.is_encrypted], groups)

    def released(part: Vector) -> Vector:
        """A factored sum keeps its blocks in memory until it is decrypted or worked out."""
        if not isinstance(part, NumericColumn) or is_approximate(part.values):
            return part
        return context.opened(part) if context.key else answers.smaller(part)

    # SUM and AVG of one value have the same parts.
    @functools.cache
    def parts(name: str, args: tuple[Value, ...]) -> list[Vector]:
        if name == "SUM" and args[0] in shared:
            return shared[args[0]]
        return list(map(released, aggregates.partial(name, frame.all(args), groups)))

    own = [parts(each.name.replace("AVG", "SUM"), each.args) for each in step.aggregates]
    return Totals([vectors.take(each, firsts) for each in keys], groups.sizes, own)


def from_rows(step: Grouping, frames: Iterable[Frame]) -> Totals:
    if any(each.is_distinct or each.name not in aggregates.MERGEABLE for each in step.aggregates):
        frame = joined(frames, [*step.keys, *step.aggregates])
        groups, firsts = stages.grouped(frame.all(step.keys), frame.size)
        results = [[stages.aggregated(frame, each, groups)] for each in step.aggregates]
        return Totals(frame.take(firsts).all(step.keys), groups.sizes, results)
    pieces: list[Totals] = []
    for frame in frames:
        pieces.append(_partial(step, frame))
        if sum(len(each.sizes) for each in pieces) <= 2 * _FEW_GROUPS:
            pieces = [_merged(step, pieces)]
    whole = _merged(step, pieces)
    pairs = zip(step.aggregates, whole.parts, strict=True)
    return replace(whole, parts=[[aggregates.finished(each.name, own)] for each, own in pairs])


@dataclass(frozen=True)
class Summed:
    """A server's sums for a step, with a row for each cell if it has any."""

    plan: ServerSums
    sums: Sums
    cells: Batch | None

    @functools.cached_property
    def _cells(self) -> list[Vector]:
        """The group of each row of the sums, and then its inputs."""
        if self.cells is None:
            return [integers(self.sums.groups)]
        rows = np.argsort(indices(self.cells[0]))
        return [vectors.take(each, rows) for each in self.cells[1:]]

    @functools.cached_property
    def groups(self) -> tuple[Indices, Groups]:
        """Their numbers, and their cells."""
        ids, own = np.unique(indices(self._cells[0]), return_inverse=True)
        return ids, Groups(len(own), len(ids), own)

    def sizes(self) -> Indices:
        return np.bincount(self.groups[1].row_ids(), self.sums.sizes).astype(np.int64)

    def results(self, step: Grouping, context: Context) -> list[Vector]:
        known: dict[Value, Vector] = dict(zip(self.plan.inputs, self._cells[1:], strict=True))
        frame = Frame(context, len(self.sums.groups), known)
        results = []
        for aggregate, forms in zip(step.aggregates, self.plan.forms, strict=True):
            total, *squares = (self._total(form, frame) for form in forms)
            families = aggregate.args[0].type.families
            family = "float" if families - {"int", "decimal"} else min(families)
            total = replace(total, type=total.type.widened(cast(Family, family)))
            parts: list[Vector] = [total, exact.whole(self._count(forms[0].present)), *squares]
            if self.cells is not None:
                parts = aggregates.merged(aggregate.name, parts, self.groups[1])
            results.append(aggregates.finished(aggregate.name, parts))
        return results

    def _count(self, conditions: Tests) -> Indices:
        return self.sums.counts[list(self.plan.counted).index(conditions)]

    def _total(self, form: Form, frame: Frame) -> NumericColumn:
        terms = (self._term(term, weight, frame) for term, weight in form.guarded())
        return NumericColumn(
            functools.reduce(Linear.plus, terms, Linear(frame.size)), number_type.INT
        )

    def _term(self, term: Term, weight: Fraction, frame: Frame) -> Linear:
        if term.stored:
            position = list(self.plan.products).index(replace(term, divisors=()))
            own = self.sums.totals[position]
        else:
            own = exact.whole(self._count(term.conditions)).values
        if term.divisors or (term.factors and not term.stored):
            multiplier = self._multiplier(term, frame).values
            own = own.scaled(multiplier.offset, multiplier.denominator)
        places = decimals.places_of(weight.denominator)
        scale = weight.denominator if places is None else 10**places
        return own.scaled(int(weight * scale), scale)

    def _multiplier(self, term: Term, frame: Frame) -> NumericColumn:
        """In each cell. It is 0 where no row counts, whatever the inputs are there."""
        counts = self._count(term.conditions)
        rows = np.flatnonzero(counts)
        counted, own = frame.take(rows), vectors.constant(1, len(rows))
        for name, values in (("*", () if term.stored else term.factors), ("/", term.divisors)):
            own = functools.reduce(OPERATIONS[name].function, counted.all(values), own)
        if vectors.nulls(own).any():
            raise CapacityError(
                "a divisor is exactly zero, though not in the database's floats; leave such rows "
                "out with WHERE, or ROUND the divisor"
            )
        return vectors.numbers(own).select_or_null(np.where(counts, np.cumsum(counts > 0) - 1, -1))
