"""The order in which a plan's steps run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from sqlglot import exp

from hecache._keys.keys import SecretKey
from hecache._numbers.integers import Indices
from hecache.errors import CapacityError, Error
from hecache.sql._compute import vectors
from hecache.sql._compute.aggregates import VARIANCES
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan import syntax
from hecache.sql._plan.engine import Batch, Embedded, Engine, Server
from hecache.sql._plan.steps import Fetch, Grouping, Plan, Scan, Shared
from hecache.sql._plan.values import Aggregate, Lookup, Sealed, Stored, Value, Window, walk
from hecache.sql._run import groups, stages
from hecache.sql._run.frames import Context, Found, Frame, integers, joined
from hecache.sql._run.groups import Numbered, Summed, indices

# A server's rows are all held as Python objects. An embedded engine's come in Arrow batches.
_MAX_FETCHED_PAIRS = 10**7
_MAX_STREAMED_PAIRS = 2 * 10**8


def _too_many(limit: int) -> CapacityError:
    return CapacityError(
        f"a join or a correlated subquery on encrypted values would fetch over {limit:,} pairs of "
        "rows; give it a clear condition too, or look for equal values with "
        "a.x IN (SELECT x FROM b)"
    )


def mismatch() -> Error:
    return Error(
        "the database grouped the same rows in two ways, as it may with very long text or with "
        "keys that are sums of floats; group by a shorter or a rounded key, or raise MySQL's "
        "max_sort_length"
    )


class Run:
    """Creating one sends a server all the statements. `finish` decrypts, and sends none."""

    def __init__(
        self, plan: Plan, engine: Engine, key: SecretKey | None, *, keeps_squares: bool
    ) -> None:
        self._keeps_squares = keeps_squares
        self.plan, self.engine, self.context = plan, engine, Context(key)
        # How many rows the client has read from the engine.
        self.rows = 0
        self._held: list[str] = []
        self._batches: dict[Fetch, list[Batch]] = {}
        self._summed: dict[Fetch, Summed] = {}
        # The number and size of each group that a later step looks up.
        self._wanted: dict[str, dict[int, int]] = defaultdict(dict)
        values = walk(each for step in plan.steps for each in step.values())
        self._has_variance = any(
            isinstance(each, Aggregate | Window) and each.name in VARIANCES for each in values
        )
        steps = [each for each in plan.steps if isinstance(each, Scan | Grouping)]
        engine.prepare(plan.used, sum(map(self._statements, steps)))
        if isinstance(engine, Server):
            # The later steps say which groups and blocks they need.
            for step in reversed(steps):
                self._fetch(engine, step)
            engine.load()

    def _statements(self, step: Fetch) -> int:
        """How many times it reads the user's tables."""
        if isinstance(step, Grouping) and step.sums and isinstance(self.engine, Server):
            own = self.engine.statements(list(step.sums.products.values()))
            return own + (step.sums.cells is not None)
        return self.plan.reads_tables(step.statement)

    def _read(self, statement: exp.Query) -> Iterator[Batch]:
        for batch in self.engine.read(self.plan.complete(statement, self._held)):
            self.rows += len(batch[0])
            yield batch

    def _whole(self, statement: exp.Query) -> Batch:
        return [vectors.concatenate(each) for each in zip(*self._read(statement), strict=True)]

    def _squares(self, step: Fetch) -> bool:
        return self._has_variance or (self._keeps_squares and isinstance(step, Scan))

    def _fetch(self, server: Server, step: Scan | Grouping) -> None:
        if isinstance(step, Grouping) and (own := step.sums):
            cells = self._whole(own.cells) if own.cells else None
            wanted = np.array(sorted(self._wanted[step.name]), np.int64)
            sums = server.sums(
                self.plan.complete(own.rows),
                own.keys,
                list(own.counted.values()),
                list(own.products.values()),
                wanted if step.keys and not cells else None,
            )
            if cells and not np.array_equal(np.sort(indices(cells[0])), sums.groups):
                raise mismatch()
            self.rows += len(sums.groups)
            summed = self._summed[step] = Summed(own, sums, cells)
            self._require_sizes(step, summed.groups[0], summed.sizes())
            return
        if self._has_pairs(step):
            self._require_few(step.statement)
        self._batches[step] = [batch := self._whole(step.statement)]
        known: dict[Value, pd.Series] = dict(zip(step.leaves, batch, strict=False))
        if isinstance(step, Grouping) and step.keys:
            ids, sizes = np.unique(indices(known[step.keys[0]]), return_counts=True)
            self._require_sizes(step, ids, sizes)
        grouped = {
            each.name for each in self.plan.steps if isinstance(each, Grouping) and each.keys
        }
        for value in dict.fromkeys(walk(step.values())):
            if isinstance(value, Stored):
                value.column.want(
                    [known[each] for each in value.pointer], squares=self._squares(step)
                )
            elif isinstance(value, Sealed):
                value.column.want([known[each] for each in value.pointer])
            elif isinstance(value, Lookup) and value.step in grouped:
                ids, sizes = (indices(known[each]) for each in value.args)
                expected = self._wanted[value.step]
                for group, size in zip(ids[ids > 0].tolist(), sizes[ids > 0].tolist(), strict=True):
                    if expected.setdefault(group, size) != size:
                        raise mismatch()

    def _has_pairs(self, step: Fetch) -> bool:
        return self.plan.has_pairs and bool(step.masks or step.keys)

    def _require_few(self, statement: exp.Query) -> None:
        """Such a statement has no clause after WHERE, so the server can stop at the limit."""
        beyond = {
            "expressions": syntax.select({}).expressions,
            "limit": exp.Limit(expression=syntax.number(1)),
            "offset": exp.Offset(expression=syntax.number(_MAX_FETCHED_PAIRS)),
        }
        if len(self._whole(exp.Select(**statement.args | beyond))[0]):
            raise _too_many(_MAX_FETCHED_PAIRS)

    def _require_sizes(self, step: Fetch, ids: Indices, sizes: Indices) -> None:
        found = dict(zip(ids.tolist(), sizes.tolist(), strict=True))
        if not self._wanted[step.name].items() <= found.items():
            raise mismatch()

    def finish(self) -> Found:
        """The results of the last step."""
        for step in self.plan.steps:
            if isinstance(step, Scan):
                self.context.found[step.name] = self._scanned(step)
            elif isinstance(step, Grouping):
                self.context.found[step.name] = self._grouped(step)
            elif isinstance(step, Shared) and step.is_held and isinstance(self.engine, Embedded):
                rows = self._whole(step.statement)
                self._hold(self.engine, step.name, step.statement.named_selects, rows)
        return self.context.found[self.plan.steps[-1].name]

    def _hold(self, engine: Embedded, table: str, names: Iterable[str], columns: Batch) -> None:
        engine.hold(table, dict(zip(names, columns, strict=True)))
        self._held.append(table)

    def _frames(self, step: Fetch) -> Iterator[Frame]:
        start = self.rows
        for batch in self._batches.pop(step, None) or self._read(step.statement):
            if self._has_pairs(step) and self.rows - start > _MAX_STREAMED_PAIRS:
                raise _too_many(_MAX_STREAMED_PAIRS)
            known: dict[Value, Vector] = dict(zip(step.leaves, batch, strict=False))
            yield Frame(self.context, len(batch[0]), known, self._squares(step)).where(step.masks)

    def _scanned(self, step: Scan) -> Found:
        staged = [each for stage in step.stages for each in stage.values]
        frame = joined(self._frames(step), [*step.keys, *staged, *step.results])
        for stage in step.stages:
            frame = stages.applied(stage, frame)
        return Found(frame.size, frame.all(step.keys), frame.all(step.results))

    def _grouped(self, step: Grouping) -> Found:
        if summed := self._summed.get(step):
            ids = summed.groups[0]
            return Numbered(len(ids), [], summed.results(step, self.context), ids)
        totals = groups.from_rows(step, self._frames(step))
        ids = np.arange(1, len(totals.sizes) + 1)
        if isinstance(self.engine, Embedded):
            self._hold_groups(self.engine, step, totals)
        elif step.keys:
            ids = indices(totals.keys[0])
        return Numbered(len(ids), [], [own for (own,) in totals.parts], ids)

    def _hold_groups(self, engine: Embedded, step: Grouping, totals: groups.Totals) -> None:
        """The client has found the groups already, so the engine need not do it again."""
        count, size = len(totals.keys), len(totals.sizes)
        if step.clear_side is None:
            names = [*(f"k{i}" for i in range(count)), "n"]
            columns, rows = [*totals.keys, integers(totals.sizes)], np.arange(size)
        else:
            names, columns = step.clear_side.named_selects, self._whole(step.clear_side)
            rows = Found(size, totals.keys, []).rows(columns[:count], len(columns[0]))
            if not np.array_equal(np.sort(rows), np.arange(size)):
                raise mismatch()
        self._hold(engine, step.name, [*names, "id"], [*columns, integers(rows + 1)])
