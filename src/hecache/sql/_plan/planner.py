"""From a query whose names are resolved to its plan: sources, joins and subqueries."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from hecache._keys.keys import SecretKey
from hecache.sql._parse import names
from hecache.sql._parse.nodes import Node, refuse, too_deep
from hecache.sql._plan import private, syntax, tokens, withheld
from hecache.sql._plan.aggregates import Aggregates
from hecache.sql._plan.binder import Binder
from hecache.sql._plan.calls import Calls
from hecache.sql._plan.derived import PRESENT, Derived, Deriver, positional
from hecache.sql._plan.engine import Ciphertexts, Engine, Server, Table
from hecache.sql._plan.labels import Labels
from hecache.sql._plan.rows import Outer, Relation, Rows
from hecache.sql._plan.select import Select, clause, conjuncts, implied, is_grouped
from hecache.sql._plan.steps import Plan, Shared
from hecache.sql._plan.values import (
    TRUTH,
    Clear,
    How,
    Lookup,
    Sealed,
    Stored,
    Type,
    Value,
    constant,
    moved,
    nodes_of,
    of_column,
    of_labels,
    walk,
)


def plan(statement: Node, engine: Engine, key: SecretKey | None) -> Plan:
    try:
        planner = Planner(engine, has_key=key is not None, key=key)
        tree = planner.resolved(statement)
        origins = withheld.origins(tree) if isinstance(engine, Server) else []
        first = planner.answer(tree)
        return planner.afresh().answer(tree) if any(v.meets_secret for v in origins) else first
    except RecursionError:
        raise too_deep() from None


class Planner:
    def __init__(self, engine: Engine, *, has_key: bool, key: SecretKey | None = None) -> None:
        self._engine, self._on_server = engine, isinstance(engine, Server)
        self._plan = Plan()
        self.calls = Calls(engine, has_key=has_key, key=key)
        self._deriver = Deriver(self._plan, self.calls, on_server=self._on_server)
        self._tables: list[Table] = []
        self._sources: dict[str, Table] = {}
        self._named: dict[str, set[str]] = defaultdict(set)
        self._columns: dict[str, dict[str, Value]] = {}
        # The item of FROM that has a source's columns, if an outer join has moved them.
        self._homes: dict[str, str] = {}
        self._definitions: dict[str, exp.CTE] = {}
        self._defined: dict[str, Derived] = {}

    def resolved(self, statement: Node) -> Node:
        def open_tables(own: list[str]) -> list[dict[str, object]]:
            self._tables = self._engine.open(own)
            return [dict(each.columns) for each in self._tables]

        tree = names.resolve(statement, self._engine.dialect, open_tables)
        self._engine.respell(tree)
        for column in tree.find_all(exp.Column):
            self._named[column.table].add(column.name)
        if with_ := tree.args.get("with_"):
            self._definitions = {each.alias: each for each in with_.expressions}
        return tree

    def afresh(self) -> Planner:
        """For the same resolved query, with nothing planned."""
        other = Planner(self._engine, has_key=self.calls.has_key, key=self.calls.key)
        other._tables, other._named = self._tables, self._named
        other._definitions = self._definitions
        return other

    def answer(self, tree: Node) -> Plan:
        assert isinstance(tree, exp.Query)
        plan = self._plan
        plan.add(self._query(tree).scan(plan.new_name("step"), []))
        plan.prune()
        plan.labels = [each.meta["label"] for each in tree.selects]
        plan.used = {table: set() for table in self._tables}
        for step in plan.steps:
            for column in step.statement.find_all(exp.Column):
                if (table := self._sources.get(column.table)) and column.name in table.columns:
                    plan.used[table].add(column.name)
        return plan

    def binder(self, rows: Rows) -> Binder:
        aggregates = Aggregates(self.calls, on_server=self._on_server)
        # An alias in ORDER BY stands for a copy of its subquery.
        subqueries = functools.cache(functools.partial(self._subquery, rows))
        return Binder(self.calls, self._columns, subqueries, aggregates)

    def _query(
        self, node: Node, outer: Outer | None = None, probe: Value | None = None
    ) -> Relation:
        if isinstance(node, exp.SetOperation):
            first, others = node.this, [node.expression]
            while type(first) is type(node) is exp.Union and (
                first.args.get("distinct") == node.args.get("distinct")
            ):
                first, others = first.this, [first.expression, *others]
            return self._deriver.combined(node, [self._query(each) for each in (first, *others)])
        rows, order = Rows(outer), None
        if first := clause(node, "from_"):
            source, own = self.source(first)
            rows, order = Rows(outer, [exp.Join(this=source)], [], [*own.masks]), own.order
        aliases = [first.alias] if first else []
        for join in node.args.get("joins") or ():
            rows, order = self._joined(rows, aliases, join), None
            aliases.append(join.this.alias)
        self._restrict(rows, conjuncts(clause(node, "where")), rows.tests.append)
        select = Select(
            self._plan, self.calls, self.binder(rows), self._columns, node, rows, self._on_server
        )
        return select.relation(probe=probe, inherited=order)

    def _restrict(self, rows: Rows, tests: Iterable[Node], keep: Callable[[Node], None]) -> None:
        """Subqueries come last, so that they are computed only for the rows that are left."""
        binder = self.binder(rows)
        for test in sorted(tests, key=lambda each: each.find(exp.Query) is not None):
            if isinstance(own := binder.value(test), Clear):
                keep(own.node)
                continue
            rows.masks.append(mask := self.calls.truth(own))
            sources = {c.table for n in nodes_of(walk([mask])) for c in syntax.free_columns(n)}
            self._plan.has_pairs |= len(sources) > 1
            if narrower := implied(mask):
                keep(narrower)

    def source(self, node: Node) -> tuple[Node, Derived]:
        """An item of FROM. This also brings in its columns."""
        alias = node.alias_or_name
        if isinstance(node, exp.Table) and "table" in node.meta:
            table = self._sources[alias] = self._tables[node.meta["table"]]
            used = [name for name in table.columns if name in self._named[alias]]
            self._columns[alias] = {name: self._column(table, alias, name) for name in used}
            return syntax.table(table.name, alias), Derived(table.name, [])
        if isinstance(node, exp.Table):
            derived = self._definition(node.name)
        else:
            derived = self._deriver.derive(self._query(node.this))
        source, own = derived.under(alias)
        self._columns[alias] = {f"c{i}": each for i, each in enumerate(own.columns)}
        return source, own

    def _column(self, table: Table, alias: str, name: str) -> Value:
        column = table.columns[name]
        if isinstance(column, Labels):
            parts = [*column.pointer, *filter(None, [column.order])]
            pointer = tuple(Clear(syntax.column(each, alias)) for each in parts)
            return Sealed(column, args=pointer, type=of_labels(column))
        kind = of_column(name, column, collated=self._on_server)
        if not isinstance(column, Ciphertexts):
            return Clear(syntax.column(name, alias), type=kind)
        own = column.pointers(self._named[alias])
        args = tuple(Clear(syntax.column(n, alias)) for n in (*own, column.order) if n)
        return Stored(column, own, args=args, type=kind)

    def _definition(self, name: str) -> Derived:
        """Of a table in WITH, which is planned once."""
        if name in self._defined:
            return self._defined[name]
        node = self._definitions[name].this
        if self._definitions[name].meta["recursive"]:
            return self._recursive(name, node)
        own = self._deriver.derive(self._query(node))
        if not isinstance(own.source, str):
            own = replace(own, source=self._deriver.share(own.source))
        return self._defined.setdefault(name, own)

    def _recursive(self, name: str, node: Node) -> Derived:
        assert isinstance(node, exp.Query)
        kind = Type(is_collated=self._on_server)
        # The first SELECT says which columns hold tokens.
        first = self._query(next(n for n in node.dfs() if isinstance(n, exp.Select))).columns
        columns = list(map(tokens.lifted, positional([kind] * len(first)), zip(first)))
        self._defined[name] = Derived(name, columns)
        relation = self._query(node)
        pairs = zip(columns, relation.columns, strict=True)
        if not (relation.lowered().is_clear and all(map(tokens.are_alike, pairs))):
            refuse("WITH RECURSIVE on encrypted values", "join them to its result")
        self._plan.add(Shared(name, relation.lowered().query(), is_recursive=True))
        return self._defined[name]

    def _joined(self, left: Rows, aliases: Sequence[str], join: exp.Join) -> Rows:
        source, right = self.source(join.this)
        alias, side = join.this.alias, join.side
        matched = left.copy()
        matched.joins.append(own := exp.Join(this=source))
        matched.masks += right.masks
        tests: list[Node] = []

        def keep(test: Node) -> None:
            tests.append(test)
            own.set("on", syntax.all_of(tests))

        self._restrict(matched, conjuncts(join.args.get("on")), keep)
        if not side:
            return matched
        secret = matched.masks[len(left.masks) + len(right.masks) :]
        keeps_left, keeps_right = side != "RIGHT", side != "LEFT"
        # The engine can add the unmatched rows if it knows which rows match.
        is_known = not (secret or (keeps_left and right.masks) or (keeps_right and left.masks))
        if is_known and (side != "FULL" or self._engine.dialect.has_full_join):
            matched.joins[-1] = exp.Join(this=source, on=syntax.all_of(tests), side=side)
            for each in [*aliases] * keeps_right + [alias] * keeps_left:
                self._make_nullable(each)
            return matched

        outer, left = left.outer, replace(left, outer=None)
        alone = Rows(None, [exp.Join(this=source)], [], [*right.masks])
        parts = [(replace(matched, outer=None), [*aliases, alias])]
        if keeps_left:
            parts.append((self._unmatched(left, alone, tests, secret), [*aliases]))
        if keeps_right:
            parts.append((self._unmatched(alone, left, tests, secret), [alias]))
        return replace(self._stacked(parts, [*aliases, alias]), outer=outer)

    def _make_nullable(self, alias: str) -> None:
        """What the client computes for a source must be NULL in the rows that a join adds."""
        for name, value in self._columns[alias].items():
            if not isinstance(value, Clear | Stored | Sealed):
                mark = syntax.column(PRESENT, self._homes.get(alias, alias))
                there = Clear(syntax.not_null(mark), type=TRUTH)
                own = self.calls.case([there, value, constant(None)])
                self._columns[alias][name] = replace(own, type=value.type)

    def _unmatched(self, rows: Rows, others: Rows, tests: list[Node], secret: list[Value]) -> Rows:
        """Those of the rows for which none of the others passes the tests."""
        rows, inner = rows.copy(), others.copy()
        inner.tests += tests
        inner.masks += secret
        own = {join.this.alias for join in rows.joins}
        named = [*tests, *nodes_of(walk(secret))]
        columns = [c for node in named for c in syntax.free_columns(node) if c.table in own]
        inner.outer = self._outer(rows, columns)
        exists = self._found(Relation(inner, []), "EXISTS")
        if isinstance(exists, Clear):
            rows.tests.append(syntax.negated(exists.node))
        else:
            rows.masks.append(self.calls.logic("NOT", [exists]))
        return rows

    def _stacked(self, parts: list[tuple[Rows, list[str]]], aliases: list[str]) -> Rows:
        """An outer join as its matched rows, and then the unmatched ones of each side."""
        every = [(alias, name) for alias in aliases for name in self._columns[alias]]
        null = Clear(exp.Null(), type=Type(is_null=True))
        relations = [
            Relation(rows, [self._columns[a][n] if a in own else null for a, n in every])
            for rows, own in parts
        ]
        relation, _ = self._deriver.stacked(relations)
        for (alias, name), value in zip(every, relation.columns, strict=True):
            self._columns[alias][name] = value
        self._homes |= dict.fromkeys(aliases, relation.rows.joins[0].this.alias)
        return relation.rows

    def _outer(self, rows: Rows, columns: Iterable[Node]) -> Outer | None:
        own = list(dict.fromkeys(columns))
        if rows.outer and set(own) <= set(rows.outer.columns):
            # Beside an aggregate, the subquery has a value even where there are no rows.
            rows = Rows(rows.outer)
        return Outer(self._plan, self._engine.dialect, rows, own) if own else None

    def _subquery(self, rows: Rows, node: Node, left: Value | None) -> Value:
        query = node.args["query"].this if left else node.this
        columns: list[Node] = []

        def note(column: Node) -> Node:
            columns.extend(column.find_all(exp.Column))
            return column

        for column in (free := syntax.free_columns(query)):
            moved(self._columns[column.table][column.name], note)
        is_exists = isinstance(node, exp.Exists)
        if is_exists and isinstance(query, exp.Select) and not is_grouped(query):
            # Its results do not matter, and * may name encrypted columns.
            ignored = () if query.args.get("offset") else ("expressions", "order", "distinct")
            query = exp.Select(**{k: v for k, v in query.copy().args.items() if k not in ignored})
        relation = self._query(query, self._outer(rows, columns), left if free else None)
        if left is None:
            return self._found(relation, "EXISTS" if is_exists else "VALUE")
        result, lowered = relation.columns[0], relation.lowered()
        if lowered.is_clear and tokens.are_alike([left, result]):
            test = exp.In(this=tokens.nodes([left])[0], query=exp.Subquery(this=lowered.query()))
            return Clear(test, type=TRUTH)
        if result.type.is_private:
            left = self.binder(rows).kept(private.typed([left, result])[0])
        if isinstance(result, Clear):
            # The engine's DISTINCT or GROUP BY applies to the whole of it, and not to its parts.
            result = replace(result, parts=())
        probe, result = self.calls.compared([left, result], "IN")
        return self._found(replace(relation, columns=[result]), "IN", probe)

    def _found(self, relation: Relation, how: How, *probe: Value) -> Value:
        lowered = relation.lowered()
        if lowered.is_clear and how == "EXISTS":
            return Clear(exp.Exists(this=lowered.query()), type=TRUTH)
        kind = relation.columns[0].type if how == "VALUE" else TRUTH
        if lowered.is_clear and how == "VALUE":
            own = Clear(exp.Subquery(this=lowered.query()), type=kind)
            return tokens.lifted(own, relation.columns)
        relation.rows.detach()
        outer, name = relation.rows.outer, self._plan.new_name("step")
        results = [] if how == "EXISTS" else relation.columns
        self._plan.add(relation.scan(name, outer.keys() if outer else [], results))
        args = (*(outer.probes() if outer else ()), *probe)
        return Lookup(name, how, args=args, type=replace(kind, is_label=not kind.is_secret))
