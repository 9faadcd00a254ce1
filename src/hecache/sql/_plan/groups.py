"""Groups with clear keys: the engine has a row for each, and the client its secret sums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from hecache.sql._compute.aggregates import SUMS, VARIANCES
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import Node, bare, call, call_name, is_aggregate
from hecache.sql._plan import linear, syntax
from hecache.sql._plan.engine import Product
from hecache.sql._plan.linear import Form, Term
from hecache.sql._plan.rows import Rows
from hecache.sql._plan.steps import Grouping, Plan, ServerSums, Shared
from hecache.sql._plan.values import (
    TRUTH,
    Aggregate,
    Call,
    Clear,
    Lookup,
    Value,
    constant,
    leaves,
    nodes_of,
    rewritten,
)


class Groups:
    """Restates values of a grouped query as values of the rows of its table of groups."""

    def __init__(
        self, plan: Plan, dialect: Dialect, rows: Rows, keys: list[Node], *, on_server: bool
    ) -> None:
        self._plan, self._dialect, self._rows, self._on_server = plan, dialect, rows, on_server
        self._name = plan.new_name("groups")
        self._has_own_keys = bool(keys)
        self._keys = list(dict.fromkeys(map(bare, [*nodes_of(rows.partition()), *keys])))
        self._sources = {join.this.alias for join in rows.joins}
        self._clear: dict[Node, str] = {}
        self._counts_rows = bool(self._keys)
        self._aggregates: dict[Aggregate, int] = {}
        # The keys that are tokens.
        self.tokens: list[Node] = []

    def _column(self, name: str) -> Node:
        return syntax.column(name, self._name)

    def _pointer(self) -> tuple[Value, ...]:
        """With a group's size, which shows if two of a server's statements grouped differently."""
        names = ["id", "n"] if self._on_server and self._keys else ["id"]
        return tuple(Clear(self._column(name)) for name in names)

    def restated(self, value: Value) -> Value:
        return rewritten(value, self._rule)

    def _rule(self, value: Value) -> Value | None:
        if isinstance(value, Clear):
            return Clear(value.node.transform(self._in_table), type=value.type)
        if not isinstance(value, Aggregate):
            return None
        position = self._aggregates.setdefault(value, len(self._aggregates))
        found = Lookup(self._name, "VALUE", position, args=self._pointer(), type=value.type)
        return Call("COALESCE", args=(found, constant(0))) if value.name == "COUNT" else found

    def _in_table(self, node: Node) -> Node:
        if node in self._keys and node.find(exp.Column):
            return self._column(f"k{self._keys.index(node)}")
        is_own_column = isinstance(node, exp.Column) and node.table in self._sources
        if not is_own_column and not (is_aggregate(node) and not node.find_ancestor(exp.Select)):
            return node
        if node == syntax.row_count():
            self._counts_rows = True
            own = self._column("n")
        else:
            own = self._column(self._clear.setdefault(node, f"a{len(self._clear)}"))
        is_count = call_name(node) == "COUNT"
        return call("COALESCE", own, syntax.number(0)) if is_count and self._rows.outer else own

    def rows(self) -> Rows:
        """Adds the steps for all that has been restated."""
        own = syntax.numbered(self._keys, "k") | {name: n for n, name in self._clear.items()}
        grouped = self._rows.select(
            own | {"n": syntax.row_count()}, group=syntax.group_by(len(self._keys))
        )
        results: dict[str, Node] = {name: syntax.column(name) for name in (*own, "n")}
        results["id"] = syntax.rank([results[f"k{i}"] for i in range(len(self._keys))])
        table = syntax.select(results, syntax.derived(grouped, "x"))
        if not (self._clear or self._counts_rows):
            table = syntax.select({"id": syntax.number(1)})
        if self._aggregates or self._rows.masks:
            self._plan.add(self._step(grouped))
        self._plan.add(Shared(self._name, table))

        join = exp.Join(this=syntax.table(self._name, self._name))
        if partition := nodes_of(self._rows.partition()):
            # Without GROUP BY, even a run of the subquery that finds no rows has a result.
            test = syntax.binary(exp.EQ, self._column("k0"), partition[0])
            join = exp.Join(this=join.this, on=test, side=None if self._has_own_keys else "LEFT")
        rows = Rows(self._rows.outer, [join])
        if self._rows.masks and self._has_own_keys:
            exists = Lookup(self._name, "EXISTS", args=self._pointer(), type=TRUTH)
            rows.masks.append(exists)
        return rows

    def _step(self, grouped: exp.Query) -> Grouping:
        nodes = [syntax.rank(self._keys)] if self._on_server and self._keys else self._keys
        clear_side = grouped if self._clear else None
        if self.tokens and len(self._rows.joins) == 1 and not (self._on_server or self._rows.masks):
            # A second scan costs less than streaming each row's tokens. If two digests were equal,
            # its groups would outnumber the client's, which is an error.
            nodes = [self._dialect.digest(each) if each in self.tokens else each for each in nodes]
            columns: dict[str, Node] = {name: syntax.column(name) for name in grouped.named_selects}
            marks = [
                self._dialect.digest(own) if each in self.tokens else own
                for each, own in zip(self._keys, columns.values(), strict=False)
            ]
            results = syntax.numbered(marks, "m") | columns
            clear_side = syntax.select(results, syntax.derived(grouped, "x"))
        keys: list[Value] = [Clear(each) for each in nodes]
        aggregates, masks = list(self._aggregates), self._rows.masks
        own = leaves([*masks, *keys, *aggregates])
        statement = self._rows.select(syntax.numbered(nodes_of(own), "c"))
        sums = self._server_sums() if self._on_server and not masks else None
        return Grouping(self._name, statement, own, masks, keys, aggregates, clear_side, sums)

    def _server_sums(self) -> ServerSums | None:
        try:
            forms = list(map(_forms, self._aggregates))
        except linear.NotLinear:
            return None
        results: dict[Node, str] = {}

        def result(node: Node) -> str:
            return results.setdefault(node, f"r{len(results)}")

        def where(conditions: Sequence[Node], node: Node) -> str:
            return result(syntax.case([(syntax.all_of(conditions), node)]))

        as_number, one = self._dialect.as_number, syntax.number(1)
        counted = {own[0].present: where(own[0].present, one) for own in forms}
        products: dict[Term, Product] = {}
        multipliers: list[Value] = []
        for term, _ in (each for own in forms for form in own for each in form.guarded()):
            multipliers += term.divisors if term.stored else term.divisors + term.factors
            if term.divisors or not term.stored:
                counted[term.conditions] = where(term.conditions, one)
            if term.stored:
                *block, slot = nodes_of(term.stored[0].pointer)
                products[replace(term, divisors=())] = Product(
                    term.stored[0].column,
                    (*map(result, block), where(term.conditions, slot)),
                    tuple(result(as_number(each.node)) for each in term.factors),
                )
        inputs = leaves(multipliers)
        keys = syntax.numbered(self._keys, "k")
        cell = keys | syntax.numbered((as_number(each.node) for each in inputs), "i")
        cells = None
        if inputs:
            distinct = self._rows.select(cell, group=syntax.group_by(len(cell)))
            columns: list[Node] = [syntax.column(name) for name in cell]
            ranks = [syntax.rank(columns), syntax.rank(columns[: len(keys)])]
            own = syntax.numbered([*ranks, *columns[len(keys) :]], "c")
            cells = syntax.select(own, syntax.derived(distinct, "x"))
        rows = self._rows.select(cell | {name: node for node, name in results.items()})
        return ServerSums(rows, list(cell), forms, counted, products, inputs, cells)


def _forms(aggregate: Aggregate) -> list[Form]:
    if aggregate.is_distinct or aggregate.name not in SUMS:
        raise linear.NotLinear
    form = linear.expand(aggregate.args[0])
    return [form, form.squared()] if aggregate.name in VARIANCES else [form]
