"""The values of some rows, each computed when it is first asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hecache._column.numeric import NumericColumn
from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices, Mask
from hecache.sql._compute import comparisons, exact, finished, sealed, series, vectors, windows
from hecache.sql._compute.operations import OPERATIONS
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan.values import (
    DECRYPT,
    Aggregate,
    Call,
    Constant,
    Local,
    Lookup,
    Revealed,
    Sealed,
    Stored,
    Value,
    Window,
    walk,
)


def _truncated_if(quotient: Vector, is_whole: Vector) -> Vector:
    return OPERATIONS["CASE"].function(
        is_whole, OPERATIONS["TRUNCATE"].function(quotient), quotient
    )


def _is_integer(vector: Vector) -> Vector:
    return vectors.constant(vectors.numbers(vector).type.family == "int", len(vector))


def _by_code_point(vector: Vector) -> Vector:
    if isinstance(vector, pd.Series) and any(isinstance(each, str) for each in vector):
        raise TypeError(
            "the key holder would have to compare text under a collation that only the database "
            "knows; leave out COLLATE, or store the table with db.write"
        )
    return vector


def _of_one_type(vector: Vector) -> Vector:
    has_objects = isinstance(vector, pd.Series) and vector.dtype == object
    if has_objects and len({type(v) is str for v in vectors.labels(vector).dropna()}) > 1:
        raise TypeError(
            "the key holder would have to compare a choice between text and numbers or dates; "
            "CAST them to one type, or write a date as DATE '2024-01-31'"
        )
    return vector


_FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{name: each.function for name, each in OPERATIONS.items()},
    "TRUNCATE IF": _truncated_if,
    "IS INTEGER": _is_integer,
    "BY CODE POINT": _by_code_point,
    "OF ONE TYPE": _of_one_type,
    "TOKEN": sealed.token_bytes,
}


@dataclass
class Found:
    """The rows that a step has given, to be looked up by their keys."""

    size: int
    keys: list[Vector]
    results: list[Vector]

    @functools.cached_property
    def _index(self) -> tuple[list[Vector], Indices, Indices]:
        """The distinct keys, a row that has each, and how many do."""
        ids, firsts = vectors.codes(self.keys, self.size)
        return [vectors.take(each, firsts) for each in self.keys], firsts, np.bincount(ids)

    def rows(self, probes: Sequence[Vector], size: int, *, only: bool = False) -> Indices:
        """A row for each probe, or -1. With `only`, there must not be several."""
        keys, firsts, counts = self._index
        found = (
            vectors.lookup(keys, probes[: len(keys)]) if keys else np.full(size, len(firsts) - 1)
        )
        if only and np.append(counts, 0)[found].max(initial=0) > 1:
            raise ValueError(
                "a subquery that stands for one value gives several rows; use an aggregate, IN or "
                "LIMIT 1"
            )
        rows: Indices = np.append(firsts, -1)[found]
        return rows

    @functools.cached_property
    def _distinct(self) -> list[Vector]:
        """The keys and the result."""
        return Found(self.size, [*self.keys, *self.results], [])._index[0]

    def has(self, probes: Sequence[Vector], size: int) -> Vector:
        """SQL's IN, of the last probe among the results for the others."""
        *keys, own = probes
        *known, results = self._distinct
        is_null, has_null = vectors.nulls(own), vectors.nulls(results)
        if not (is_null.all() or has_null.all()):
            own, results = comparisons.aligned(own, results)

        def among(probe: Vector) -> Mask:
            return vectors.lookup([*known, results], [*keys, probe]) >= 0

        is_found = among(own) & ~is_null
        unknown = is_null & (self.rows(keys, size) >= 0)
        if has_null.any():
            unknown |= among(vectors.constant(None, size))
        return series.of_truths(is_found, unknown & ~is_found)


@dataclass
class Context:
    """What the frames of one query share."""

    key: SecretKey | None
    found: dict[str, Found] = field(default_factory=dict)
    # How many values the key holder has decrypted.
    decrypted: int = 0

    def opened(self, vector: Vector) -> Vector:
        if isinstance(vector, NumericColumn) and vector.terms():
            self.decrypted += len(vector)
        return vectors.opened(vector, self.key)

    def revealed(self, vector: Vector, value: Revealed) -> Vector:
        if (column := sealed.column_of(vector)) is None:
            return vector
        assert self.key is not None
        self.decrypted += len(column)
        return sealed.opened(column, self.key, value.type.name if value.is_ranked else None)


@dataclass
class Frame:
    context: Context
    size: int
    known: dict[Value, Vector]
    # Whether encrypted columns are read with their squares.
    squares: bool = False
    # The frame that these rows were taken from, and their positions there.
    origin: tuple[Frame, Indices] | None = None
    _rows: dict[tuple[str, tuple[Value, ...], bool], Indices] = field(default_factory=dict)

    def take(self, rows: Indices) -> Frame:
        return Frame(self.context, len(rows), {}, self.squares, (self, rows))

    def where(self, tests: Iterable[Value]) -> Frame:
        frame = self
        for test in tests:
            if not (kept := vectors.holds(frame[test])).all():
                frame = frame.take(np.flatnonzero(kept))
        return frame

    def keeping(self, values: Iterable[Value]) -> Frame:
        """With these alone, so that the rest can be freed."""
        return Frame(self.context, self.size, {each: self[each] for each in values})

    def __contains__(self, value: Value) -> bool:
        return value in self.known or (self.origin is not None and value in self.origin[0])

    def __getitem__(self, value: Value) -> Vector:
        if (vector := self.known.get(value)) is not None:
            return vector
        if self.origin and value in self.origin[0] and not isinstance(value, Constant):
            vector = vectors.take(self.origin[0][value], self.origin[1])
        else:
            vector = self._computed(value)
        self.known[value] = vector
        return vector

    def all(self, values: Iterable[Value]) -> list[Vector]:
        return [self[each] for each in values]

    def _computed(self, value: Value) -> Vector:
        match value:
            case Constant():
                return vectors.constant(value.value, self.size)
            case Stored():
                return value.column.take(self.all(value.pointer), squares=self.squares)
            case Sealed():
                return sealed.of_column(value.column.take(self.all(value.pointer)))
            case Revealed():
                return self.context.revealed(self[value.args[0]], value)
            case Local():
                return self._evaluated(value)
            case Call(name="CASE") if value.type.is_private:
                return self._branch_by_branch(value.args)
            case Call() if value.name == DECRYPT:
                return self.context.opened(self[value.args[0]])
            case Call() if value.type.is_finished and value.name in finished.OPERATIONS:
                return finished.OPERATIONS[value.name](*self.all(value.args))
            case Call():
                return _FUNCTIONS[value.name](*self.all(value.args))
            case Lookup():
                return self._looked_up(value)
        assert isinstance(value, Window)
        own, first, count = self.all(value.args), value.partitions, len(value.directions)
        order = [(key, *way) for key, way in zip(own[first:], value.directions, strict=False)]
        arguments = own[first + count :]
        return windows.window(value.name, arguments, own[:first], order, value.frame, self.size)

    def _evaluated(self, value: Local) -> Vector:
        """Once for each distinct set of operands."""
        if value.run is None:
            raise ValueError("an INTERVAL is no value by itself here; add it to a date")
        operands = self.all(value.args)
        ids, firsts = vectors.codes(operands, self.size)
        distinct = [vectors.labels(vectors.take(each, firsts)) for each in operands]
        return vectors.take(value.run(distinct, len(firsts)), ids)

    def _branch_by_branch(self, parts: Sequence[Value]) -> Vector:
        """A CASE, of which a branch may be a function that fails on the rows of another."""
        left = np.arange(self.size)
        rows: list[Indices] = []
        for test in parts[:-1:2]:
            holds = vectors.holds(self.take(left)[test] if rows else self[test])
            rows.append(left[holds])
            left = left[~holds]
        branches = zip([*rows, left], [*parts[1::2], parts[-1]], strict=True)
        results = vectors.concatenate([self.take(own)[each] for own, each in branches])
        return vectors.take(results, exact.inverse(np.concatenate([*rows, left])))

    def _looked_up(self, value: Lookup) -> Vector:
        found, probes = self.context.found[value.step], self.all(value.args)
        if value.how == "IN":
            return found.has(probes, self.size)
        which = value.step, value.args, value.how == "VALUE"
        if which not in self._rows:
            self._rows[which] = found.rows(probes, self.size, only=which[2])
        rows = self._rows[which]
        if value.how == "VALUE":
            return vectors.take(found.results[value.position], rows)
        return series.of_truths(rows >= 0, None) if value.how == "EXISTS" else integers(rows)


def integers(values: Indices) -> pd.Series:
    return pd.Series(values, dtype="int64[pyarrow]")


def row_by_row(values: Iterable[Value]) -> Iterator[Value]:
    """The largest parts of these that need no other row, and so can be computed in batches."""
    for value in values:
        if any(isinstance(each, Aggregate | Window) for each in walk([value])):
            yield from row_by_row(value.args)
        elif not isinstance(value, Constant):
            yield value


def joined(frames: Iterable[Frame], values: Iterable[Value]) -> Frame:
    """The batches as one frame, with what is needed to compute these values."""
    needed = list(dict.fromkeys(row_by_row(values)))
    pieces = [frame.keeping(needed) for frame in frames]
    known = {each: vectors.concatenate([piece[each] for piece in pieces]) for each in needed}
    return Frame(pieces[0].context, sum(piece.size for piece in pieces), known)
