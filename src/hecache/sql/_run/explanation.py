"""A plan in words: what runs in the engine, what is fetched, and what the client does."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from sqlglot import exp

from hecache.sql._parse.nodes import describe
from hecache.sql._plan import syntax, tokens
from hecache.sql._plan.engine import Engine, Server
from hecache.sql._plan.steps import (
    Compute,
    Fetch,
    Filter,
    Grouping,
    Limit,
    Plan,
    Regroup,
    Scan,
    Shared,
    Sort,
)
from hecache.sql._plan.values import (
    DECRYPT,
    Aggregate,
    Call,
    Clear,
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

_OPERATORS = ("+", "-", "*", "/", "//", "=", "<>", "<", "<=", ">", ">=", "AND", "OR")
# These only restate a value.
_SILENT = (DECRYPT, "AS FLOAT", "BY CODE POINT", "OF ONE TYPE", "TRUNCATE IF", "TOKEN")
_LEGEND = (
    "Outside the SQL, c0, c1 and so on are the results of a step's statement, and ? is a constant "
    "that stays on the client."
)
_TOKENS = "In the SQL, a constant that is compared with tokens has been replaced by its own token."


def _decrypts(value: Value) -> bool:
    if isinstance(value, Call) and value.name == DECRYPT:
        return value.args[0].type.is_encrypted
    return isinstance(value, Revealed)


class Explanation:
    def __init__(self, plan: Plan, engine: Engine, *, has_key: bool) -> None:
        self._plan, self._engine, self._has_key = plan, engine, has_key
        self._steps = [each for each in plan.steps if isinstance(each, Fetch)]
        self._numbers = {each.name: i for i, each in enumerate(self._steps, 1)}

    def __str__(self) -> str:
        self._engine.prepare(self._plan.used, 1)
        lines = []
        for step in self._plan.steps:
            if isinstance(step, Shared):
                lines += [f"In {self._engine.dialect.title}, {step.name} stands for:"]
                lines += [self._sql(step.statement), ""]
            else:
                lines += [*self._lines(step), ""]
        steps = self._plan.steps
        statements = [each.statement for each in steps]
        statements += [each.sums.rows for each in steps if isinstance(each, Grouping) and each.sums]
        return "\n".join([*lines, *[_TOKENS] * any(map(tokens.has_sent, statements)), _LEGEND])

    def _sql(self, statement: exp.Query) -> str:
        text = self._engine.dialect.render(statement)[0]
        return textwrap.indent(text, "    ", lambda _: True)

    def _rows(self, statement: exp.Query) -> int:
        return self._engine.estimate(self._plan.complete(statement))

    def _lines(self, step: Scan | Grouping) -> Iterator[str]:
        engine, title = self._engine, self._engine.dialect.title
        start, rows = f"Step {self._numbers[step.name]}. {title}", self._rows(step.statement)
        if isinstance(step, Grouping) and step.sums and isinstance(engine, Server):
            table = next(
                s for s in self._plan.steps if isinstance(s, Shared) and s.name == step.name
            )
            groups = self._rows(step.sums.cells or table.statement)
            size = engine.moved_bytes(list(step.sums.products.values()), rows, groups)
            yield f"{start} computes {self._listed(step.aggregates, step)} on ciphertexts, over:"
            yield self._sql(step.sums.rows)
            yield f"  Fetched: sums for {groups:,} groups of {rows:,} rows, about {size:,} bytes."
            return
        yield f"{start} runs:"
        yield self._sql(step.statement)
        stored = dict.fromkeys(v for v in walk(step.values()) if isinstance(v, Stored))
        names = dict.fromkeys(self._ciphertexts(each, step) for each in stored)
        columns = f", with their ciphertexts of {', '.join(names)}" if stored else ""
        every = list(walk(step.values()))
        if titles := dict.fromkeys(v.column.title for v in every if isinstance(v, Sealed)):
            columns += f"{', and' if stored else ', with'} {', '.join(titles)}"
        yield f"  Fetched: about {rows:,} rows{columns}."
        if opened := list(filter(_decrypts, every)):
            yield f"  The key holder decrypts {self._listed(opened, step)}."
        if local := [each for each in every if isinstance(each, Local)]:
            yield f"  The key holder computes {self._listed(local, step)} in its own memory."
        who = "The key holder" if self._has_key else "With no key, the client"
        yield from (f"  {who} {each}." for each in self._actions(step))

    def _ciphertexts(self, value: Stored, step: Fetch) -> str:
        """A server sends whole blocks, however few of their rows are wanted."""
        if not isinstance(self._engine, Server):
            return value.column.name
        block = syntax.column(self._text(value.pointer[0], step))
        blocks = syntax.select(
            {"c0": block},
            syntax.derived(step.statement, "x"),
            where=exp.Where(this=syntax.not_null(block)),
            group=syntax.group_by(1),
        )
        count = self._rows(blocks)
        return f"{value.column.name} ({count:,} block{'s' * (count != 1)})"

    def _actions(self, step: Scan | Grouping) -> Iterator[str]:
        def listed(values: Iterable[Value]) -> str:
            return self._listed(values, step)

        if step.masks:
            yield f"keeps the rows where {listed(step.masks)}"
        if isinstance(step, Grouping):
            yield f"computes {listed(step.aggregates) or 'the size'} for each group"
            if self._has_key and any(each.type.is_encrypted for each in step.aggregates):
                yield "may decrypt those sums at once, to free their ciphertexts"
            return
        for stage in step.stages:
            match stage:
                case Filter():
                    yield f"keeps those where {listed(stage.values)}"
                case Compute():
                    yield f"computes {listed(stage.values)}"
                case Regroup():
                    yield f"groups them by {listed(stage.values[: stage.keys])}"
                case Sort():
                    yield f"sorts them by {listed(stage.values)}"
                case Limit():
                    yield "applies LIMIT and OFFSET"
        left = [each for each in step.results if each.type.is_finished and not self._has_key]
        if own := [each for each in step.results if not (isinstance(each, Clear) or each in left)]:
            yield f"works out {listed(own)}"
        if left:
            yield f"leaves {listed(left)} for the key holder to finish on decryption"
        is_secret = any(each.type.is_encrypted or each.type.sealed for each in step.results)
        if step is self._steps[-1] and is_secret:
            yield "decrypts the answer" if self._has_key else "leaves the answer encrypted"

    def _listed(self, values: Iterable[Value], step: Fetch) -> str:
        return ", ".join(dict.fromkeys(self._text(each, step) for each in values))

    def _text(self, value: Value, step: Fetch) -> str:
        if isinstance(value, Lookup):
            return self._lookup(value, step)
        if isinstance(value, Stored | Sealed):
            return value.column.name
        parts = [self._text(each, step) for each in value.args]
        match value:
            case Clear():
                is_named = value.type.column and isinstance(value.node, exp.Column)
                return value.type.name if is_named else f"c{step.leaves.index(value)}"
            case Constant():
                return "NULL" if value.value is None else "?"
            case Revealed():
                return parts[0]
            case Local():
                has_constants = value.node.find(exp.Literal, exp.Placeholder) is not None
                return f"{describe(value.node)}({', '.join([*parts, *'?' * has_constants])})"
            case Call() if value.name in _SILENT:
                return parts[0]
            case Call(name="CASE"):
                pairs = zip(parts[::2], parts[1::2], strict=False)
                branches = " ".join(f"WHEN {test} THEN {own}" for test, own in pairs)
                return f"CASE {branches} ELSE {parts[-1]} END"
            case Call(name="NEGATE"):
                return f"-{parts[0]}"
            case Call(name="IS NULL"):
                return f"({parts[0]} IS NULL)"
            case Aggregate(is_distinct=True):
                return f"{value.name}(DISTINCT {parts[0]})"
            case Call() if value.name in _OPERATORS:
                return "(" + f" {value.name} ".join(parts) + ")"
            case Window():
                own = parts[value.partitions + len(value.directions) :]
                return f"{value.name}({', '.join(own)}) over a window"
        assert isinstance(value, Call | Aggregate)
        return f"{value.name}({', '.join(parts) or '*'})"

    def _lookup(self, value: Lookup, step: Fetch) -> str:
        source = self._steps[self._numbers[value.step] - 1]
        place = f"step {self._numbers[value.step]}"
        if value.how == "IN":
            return f"({self._text(value.args[-1], step)} is in {place})"
        if value.how != "VALUE":
            return f"{place} has a row" if value.how == "EXISTS" else f"the order of {place}"
        if isinstance(source, Grouping):
            return f"{self._text(source.aggregates[value.position], source)} of {place}"
        return f"result {value.position + 1} of {place}"
