"""Sums of terms by group, which the database computes in two steps.

The inner query folds the rows of each (group, block) into a vector of weights. The outer one looks
up each block by its key and applies the vector, so no block is ever joined to a row or sorted.
"""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._numbers.integers import Indices
from hecache.errors import Error
from hecache.sql._linear import Form, Term, all_of
from hecache.sql._scope import Scope
from hecache.sql._select import exact
from hecache.sql._select.clauses import Query
from hecache.sql._storage import blobs as _blobs
from hecache.sql._storage.catalog import BLOCK_ID, DATA, SQUARES

# Past this many chosen groups, the list would cost more than it saves.
_MAX_LISTED = 50_000


@dataclass
class _Parts:
    """What a term's sums are made of: multipliers, times blobs if the term is encrypted."""

    groups: list[int] = field(default_factory=list)
    multipliers: list[Fraction] = field(default_factory=list)
    blobs: list[bytes] = field(default_factory=list)


def aliased(items: Sequence[str], prefix: str) -> list[str]:
    return [f"{sql} AS {prefix}{i}" for i, sql in enumerate(items)]


def names(items: Sequence[object], prefix: str) -> list[str]:
    return [f"{prefix}{i}" for i in range(len(items))]


def group_by(count: int) -> str:
    return " GROUP BY " + ", ".join(str(i + 1) for i in range(count)) if count else ""


def group_number(query: Query) -> str:
    """The same in each statement, whichever of a group's equal spellings stands for it."""
    keys = ", ".join(names(query.keys, "_he_k"))
    return f"DENSE_RANK() OVER (ORDER BY {keys})" if keys else "1"


def mismatch() -> Error:
    return Error(
        "the database grouped the same rows in two ways, as it may with very long text; group by "
        "a shorter key, or raise the server's max_sort_length"
    )


def _counter(form: Form) -> Term:
    return Term(conditions=form.present)


def _guarded(term: Term, form: Form) -> Term:
    return replace(term, conditions=term.conditions | form.present)


def _clear_part(term: Term) -> Term:
    """What the client multiplies by. The database gives a sum for each value of its inputs."""
    return Term(factors=() if term.fields else term.factors, divisors=term.divisors)


class Sums:
    def __init__(self, scope: Scope, query: Query) -> None:
        self._scope, self._query = scope, query
        self._parts: dict[Term, _Parts] = {}
        self._size = 0

    def request(self, form: Form) -> None:
        for term in (_counter(form), *(_guarded(term, form) for term, _ in form.terms)):
            self._parts.setdefault(term, _Parts())

    def counts(self, form: Form) -> Indices:
        """Of the rows of each group in which the form is not NULL."""
        parts, counts = self._parts[_counter(form)], np.zeros(self._size, np.int64)
        counts[parts.groups] = [int(each) for each in parts.multipliers]
        return counts

    def total(self, form: Form) -> Linear:
        terms = (
            self._term(_guarded(term, form)).scaled(weight.numerator, weight.denominator)
            for term, weight in form.terms
        )
        return functools.reduce(Linear.plus, terms, Linear(self._size))

    def _term(self, term: Term) -> Linear:
        parts = self._parts[term]
        if not parts.blobs:
            totals = [Fraction(0)] * self._size
            for group, value in zip(parts.groups, parts.multipliers, strict=True):
                totals[group] += value
            return exact.as_linear(totals)
        sums, groups = _blobs.join(parts.blobs), np.array(parts.groups, np.int64)
        if term.divisors:
            multipliers = exact.as_linear(parts.multipliers)
            divided = sums.values.scaled(multipliers.offset, multipliers.denominator)
            return sum_rows(divided, Groups(len(groups), self._size, groups))
        rows = np.full(self._size, -1)
        rows[groups] = np.arange(len(groups))
        return sums.select_or_null(rows).values

    def batches(self) -> dict[tuple[str, tuple[str, ...]], list[Term]]:
        """The terms of each statement, by its table and its clear inputs."""
        batches: dict[tuple[str, tuple[str, ...]], list[Term]] = defaultdict(list)
        # The columns of a table mostly change blocks together, so one scan serves them all.
        first = next((t.fields[0].source for t in self._parts if t.fields and not t.divisors), "")
        for term in self._parts:
            inputs = tuple(sorted(set(_clear_part(term).inputs())))
            source = term.fields[0].source if term.fields else "" if inputs else first
            batches[source, inputs].append(term)
        return batches

    def run(self, groups: list[int], sizes: Sequence[int] | None) -> None:
        """`groups` are their numbers, and `sizes` their rows as another statement counted them."""
        self._size = len(groups)
        if any(term.fields for term in self._parts):
            self._scope.session.backend.require_functions()
        for (_, inputs), terms in self.batches().items() if groups else ():
            counted = self._read(terms, inputs, groups)
            if sizes is not None and counted != list(sizes):
                raise mismatch()

    def _read(self, terms: list[Term], inputs: Sequence[str], groups: list[int]) -> list[int]:
        """Returns the number of rows in each group."""
        positions = {number: position for position, number in enumerate(groups)}
        counted = [0] * len(groups)
        statement = self._scope.bind(self._statement(terms, inputs, groups))
        stream = self._scope.session.backend.stream(*statement)
        with contextlib.closing(stream):
            for number, *rest in stream:
                if (group := positions.get(number)) is None:
                    continue
                row, cells = dict(zip(inputs, rest, strict=False)), iter(rest[len(inputs) :])
                counted[group] += int(next(cells) or 0)
                for term in terms:
                    count, blob = int(next(cells) or 0), next(cells) if term.fields else None
                    if count:
                        self._keep(term, group, _clear_part(term).clear_value(row), count, blob)
        return counted

    def _keep(
        self, term: Term, group: int, factor: Fraction, count: int, blob: bytes | None
    ) -> None:
        parts = self._parts[term]
        parts.groups.append(group)
        parts.multipliers.append(factor if term.fields else factor * count)
        if blob is not None:
            parts.blobs.append(blob)
        elif term.fields:
            raise Error(
                f"the database gave NULL as the sum of {count:,} values of column "
                f"{term.fields[0].column.name!r}, so one of hecache's functions failed there; see "
                "the server's error log, and install the functions again"
            )

    def _statement(self, terms: list[Term], inputs: Sequence[str], groups: list[int]) -> str:
        query = self._query
        blocks = list(dict.fromkeys(term.fields[0].block for term in terms if term.fields))
        inner = [
            *aliased(query.keys, "_he_k"),
            *aliased(inputs, "_he_i"),
            *aliased(blocks, "_he_b"),
        ]
        by_block = group_by(len(inner))
        inner.append("COUNT(*) AS _he_n")
        outer = ["_he_g" if query.keys else "1", *names(inputs, "_he_i")]
        by_group = group_by(len(outer)) if query.keys or inputs else ""
        outer.append("SUM(_he_n)")
        for i, term in enumerate(terms):
            guard = all_of(term.conditions)
            inner.append(f"COUNT(CASE WHEN {guard} THEN 1 END) AS _he_n{i}")
            outer.append(f"SUM(_he_n{i})")
            if not term.fields:
                continue
            own = term.fields[0]
            arguments = ", ".join([f"CASE WHEN {guard} THEN {own.slot} END", *term.factors])
            inner.append(f"he_weights({arguments}) AS _he_w{i}")
            kind = DATA if len(term.fields) == 1 else SQUARES
            table, key = self._scope.quote(own.table.blocks), f"_he_b{blocks.index(own.block)}"
            # A lost block becomes an empty blob, which is an error, where NULL would be skipped.
            block = f"COALESCE((SELECT {kind} FROM {table} WHERE {BLOCK_ID} = {key}), x'')"
            outer.append(f"he_weighted_sum(CASE WHEN _he_n{i} > 0 THEN {block} END, _he_w{i})")
        source = f"(SELECT {', '.join(inner)} {query.source}{by_block}) AS w"
        if query.keys:
            source = f"(SELECT w.*, {group_number(query)} AS _he_g FROM {source}) AS v"
            if (query.clear_tests or query.limit_clause()) and len(groups) <= _MAX_LISTED:
                source += f" WHERE _he_g IN ({', '.join(str(int(each)) for each in groups)})"
        return f"SELECT {', '.join(outer)} FROM {source}{by_group}"
