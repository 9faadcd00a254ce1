"""One SELECT after its WHERE. The engine runs each clause until the first that it cannot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from hecache.sql._parse.nodes import Node, bare, chain, has_aggregate, is_aggregate, placeholder
from hecache.sql._plan import syntax, tokens, withheld
from hecache.sql._plan.aggregates import direction, ordering
from hecache.sql._plan.binder import Binder, Columns
from hecache.sql._plan.calls import Calls
from hecache.sql._plan.groups import Groups
from hecache.sql._plan.rows import Relation, Rows
from hecache.sql._plan.steps import Compute, Filter, Limit, Plan, Regroup, Sort
from hecache.sql._plan.values import (
    Aggregate,
    Call,
    Clear,
    Constant,
    Sealed,
    Stored,
    Value,
    Window,
    are_clear,
    leaves,
    nodes_of,
    rewritten,
    walk,
)


def conjuncts(node: Node | None) -> Iterator[Node]:
    if node is not None and isinstance(bare(node), exp.And):
        yield from (each for part in chain(bare(node)) for each in conjuncts(part))
    elif node is not None:
        yield node


def implied(test: Value, holds: bool = True) -> Node | None:
    """A clear condition that follows if a secret one holds, or else if it fails."""
    if isinstance(test, Clear):
        return test.node if holds else syntax.negated(test.node)
    if not isinstance(test, Call) or test.name not in ("AND", "OR", "NOT"):
        return None
    if test.name == "NOT":
        return implied(test.args[0], not holds)
    known = [own for each in test.args if (own := implied(each, holds))]
    if (test.name == "AND") == holds:
        return syntax.all_of(known) if known else None
    return syntax.connected(exp.Or, known) if len(known) == len(test.args) else None


def clause(node: Node, name: str) -> Node | None:
    own: Node | None = node.args[name].this if node.args.get(name) else None
    return own


def listed(node: Node, name: str) -> list[Node]:
    return node.args[name].expressions if node.args.get(name) else []


def _count(node: Node, name: str) -> int | None:
    return int(node.args[name].expression.name) if node.args.get(name) else None


def is_grouped(node: Node) -> bool:
    return bool(listed(node, "group")) or any(map(has_aggregate, _after_groups(node)))


def _after_groups(node: Node) -> list[Node]:
    tests = [clause(node, "having"), clause(node, "qualify")]
    items = [each.this for each in (*node.expressions, *listed(node, "order"))]
    return [*items, *filter(None, tests)]


@dataclass
class Select:
    plan: Plan
    calls: Calls
    binder: Binder
    columns: Columns
    node: Node
    rows: Rows
    on_server: bool

    def relation(self, *, probe: Value | None, inherited: Value | None) -> Relation:
        """`probe` is the left side of an IN of which this is the correlated subquery.

        `inherited` gives the order of the only source, if the client has sorted it.
        """
        node, bind, aggregates = self.node, self.binder.value, self.binder.aggregates
        kept = withheld.results(node, self.rows)

        def bind_key(each: Node) -> Value:
            # Any constant groups and sorts as any other does.
            return bind(placeholder("") if kept and each in kept else each)

        written = list(map(bind_key, listed(node, "group")))
        keys = tokens.keys(written)
        aggregates.knows_rows = are_clear(keys) and not self.rows.masks
        if not (aggregates.knows_rows and self.calls.dialect.has_bare_columns):
            self.binder.whole = set(map(bare, nodes_of(keys)))
        having = list(map(bind, conjuncts(clause(node, "having"))))
        aggregates.knows_groups = aggregates.knows_rows and are_clear(having)
        outputs = [self._result(each, kept) for each in node.expressions]
        qualify = list(map(bind, conjuncts(clause(node, "qualify"))))
        items = listed(node, "order")
        order = [bind_key(each.this) for each in items]
        if inherited and not items and not is_grouped(node):
            items, order = syntax.ordered([exp.Null()]), [inherited]
        later = [having, outputs, qualify, order]
        every = [each for own in later for each in own]

        is_detached = probe is not None and not tokens.are_alike([probe, outputs[0]])
        if (
            aggregates.knows_rows
            and are_clear([*having, *qualify])
            and self._are_at_hand(outputs, order)
            and not (is_detached or self.rows.partition())
        ):
            if is_grouped(node) and not (self.calls.dialect.has_bare_columns or are_clear(every)):
                self._require_grouped(every)
            clauses = {
                "group": exp.Group(expressions=nodes_of(keys)) if keys else None,
                "having": exp.Having(this=syntax.all_of(nodes_of(having))) if having else None,
            }
            return self._finished(Relation(self.rows, outputs, clauses), qualify, items, order)

        self.rows.detach()
        relation = Relation(self.rows, [])
        if is_grouped(node):
            self._require_grouped(every)
            if are_clear(keys):
                groups = Groups(
                    self.plan,
                    self.calls.dialect,
                    self.rows,
                    nodes_of(keys),
                    on_server=self.on_server,
                )
                groups.tokens = tokens.nodes(filter(tokens.is_token, written))
                having, outputs, qualify, order = ([*map(groups.restated, own)] for own in later)
                relation.rows = groups.rows()
                relation.rows.tests += nodes_of(having)
                relation.rows.masks += [
                    self.calls.truth(each) for each in having if not isinstance(each, Clear)
                ]
            else:
                own = [
                    *self.rows.partition(),
                    *(aggregates.group_key(v, "GROUP BY") for v in written),
                ]
                found = dict.fromkeys(each for each in walk(every) if isinstance(each, Aggregate))
                relation.stages.append(Regroup((*own, *found), len(own)))
                relation.stages += [Filter(tuple(map(self.calls.truth, having)))] if having else []
        outputs, qualify, order = ([*map(self._partitioned, v)] for v in (outputs, qualify, order))
        return self._finished(replace(relation, columns=outputs), qualify, items, order)

    def _result(self, item: Node, kept: set[Node]) -> Value:
        own = self.binder.value(item.this)
        if not (origin := withheld.origin_of(item)):
            return own
        if item.this in kept:
            return self.calls.label(self.binder.kept(own))
        return replace(own, type=replace(own.type, origins=frozenset([origin])))

    def _are_at_hand(self, outputs: list[Value], order: list[Value]) -> bool:
        """Whether the engine has these values. Outside a correlated subquery, pointers will do."""
        if self.rows.outer:
            return are_clear([*tokens.lowered(outputs), *order])
        return all(isinstance(each, Clear | Sealed) for each in (*outputs, *order))

    def _require_grouped(self, values: list[Value]) -> None:
        """SQLite and MySQL take any row's value of a column, but only they know the rows."""
        picks = any(isinstance(v, Aggregate) and v.name in ("MIN", "MAX") for v in walk(values))
        allows = self.calls.dialect.has_bare_columns and self.binder.aggregates.knows_rows
        keys = set(map(bare, listed(self.node, "group")))
        own = {join.this.alias for join in self.rows.joins}

        def is_settled(node: Node) -> bool:
            return node in keys or (is_aggregate(node) and node.parent_select is self.node)

        for node in (n for each in _after_groups(self.node) for n in each.walk(prune=is_settled)):
            if isinstance(node, exp.Column) and node not in keys:
                value = self.columns.get(node.table, {}).get(node.name)
                is_own = value and any(
                    column.table in own
                    for leaf in nodes_of(walk([value]))
                    for column in leaf.find_all(exp.Column)
                )
                if is_own and not (allows and not picks and self._is_engines(node)):
                    kind = "" if isinstance(value, Clear) else "encrypted "
                    raise ValueError(
                        f"{kind}column {node.meta.get('label', node.name)!r} is outside an "
                        "aggregate in a query that has groups; put it inside one, such as SUM or "
                        "MAX, or into GROUP BY"
                    )

    def _is_engines(self, column: exp.Column) -> bool:
        """Whether the engine computes all that is asked of a column, as it does `x IS NULL`."""
        if isinstance(self.columns[column.table][column.name], Clear | Sealed):
            return True
        test = column.find_ancestor(exp.Predicate)
        is_simple = test and not has_aggregate(test) and not test.find(exp.Query, exp.Window)
        return bool(test and is_simple and isinstance(self.binder.value(test), Clear))

    def _partitioned(self, value: Value) -> Value:
        """The windows of a detached subquery stay within each of its runs."""
        if not (partition := self.rows.partition()):
            return value

        def rule(own: Value) -> Value | None:
            if isinstance(own, Window):
                return replace(own, args=(*partition, *own.args), partitions=own.partitions + 1)
            if not isinstance(own, Clear):
                return own if isinstance(own, Aggregate) else None
            node = own.node.copy()
            for window in [n for n in node.find_all(exp.Window) if not n.parent_select]:
                window.set("partition_by", [*nodes_of(partition), *window.args["partition_by"]])
            return Clear(node, type=own.type)

        return rewritten(value, rule)

    def _finished(
        self, relation: Relation, qualify: list[Value], items: list[Node], order: list[Value]
    ) -> Relation:
        """With QUALIFY, DISTINCT, ORDER BY and LIMIT."""
        node, key = self.node, self.binder.aggregates.key
        clauses, stages, partition = relation.clauses, relation.stages, self.rows.partition()
        every = [*relation.columns, *qualify, *order]
        if windows := tuple(dict.fromkeys(v for v in walk(every) if isinstance(v, Window))):
            stages.append(Compute(windows))

        def by_engine(values: list[Value]) -> bool:
            return are_clear(values) and not (stages or relation.rows.masks or partition)

        if qualify and by_engine(qualify):
            clauses["qualify"] = exp.Qualify(this=syntax.all_of(nodes_of(qualify)))
        elif qualify:
            stages.append(Filter(tuple(map(self.calls.truth, qualify))))
        # The engine can find distinct tokens, but it cannot also sort them by their order codes.
        by_tokens = node.args.get("distinct") and not are_clear(order)
        if node.args.get("distinct"):
            adds_none = not by_tokens or set(leaves(order)) <= set(leaves(relation.columns))
            varying = [each for each in relation.columns if not isinstance(each, Constant)]
            if adds_none and by_engine(tokens.lowered(varying)):
                clauses["distinct"] = exp.Distinct()
            else:
                group_key = self.binder.aggregates.group_key
                keys = (*partition, *(group_key(each, "DISTINCT") for each in relation.columns))
                stages.append(Regroup(keys, len(keys)))
        order = [v.args[-1] if isinstance(v, Stored) and v.column.order else v for v in order]
        order = [(isinstance(each, Sealed) and each.order) or each for each in order]
        if order and by_engine(order) and not by_tokens:
            clauses["order"] = ordering(items, nodes_of(order))
        elif order:
            stages.append(
                Sort(tuple(key(each, "ORDER BY") for each in order), tuple(map(direction, items)))
            )
        offset, count = _count(node, "offset"), _count(node, "limit")
        if (offset or count is not None) and by_engine([]):
            clauses |= {
                name: node.args[name].copy() for name in ("limit", "offset") if node.args.get(name)
            }
        elif offset or count is not None:
            stages.append(Limit(tuple(partition), offset or 0, count))
        return relation
