"""Relations as sources of other queries: derived tables, and the operands of set operations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from hecache._pandas import label_types
from hecache.sql._parse.nodes import Node, describe, refuse
from hecache.sql._plan import syntax, tokens
from hecache.sql._plan.aggregates import Aggregates
from hecache.sql._plan.calls import Calls
from hecache.sql._plan.rows import Relation, Rows
from hecache.sql._plan.steps import Filter, Plan, Regroup, Shared, Sort
from hecache.sql._plan.values import (
    TRUTH,
    Aggregate,
    Clear,
    Constant,
    Lookup,
    Sealed,
    Type,
    Value,
    constant,
    either,
    moved,
)

# A result of a derived table that is NULL only in the rows that an outer join adds.
PRESENT = "present"


class _Layout:
    """The results of a statement, added as the values of the query around it need them."""

    def __init__(self, alias: str | None = None) -> None:
        self.results: dict[str, Node] = {}
        self._alias = alias
        self._names: dict[Node, str] = {}

    def place(self, node: Node) -> Node:
        name = self._names.setdefault(node, f"p{len(self._names)}")
        self.results[name] = node
        return syntax.column(name, self._alias)

    def carry(self, value: Value) -> Value:
        return moved(value, self.place)


@dataclass(frozen=True)
class Derived:
    """The engine's statement for a relation, and the relation's values in terms of its results."""

    # The statement, or the name of its shared rows.
    source: exp.Query | str
    columns: list[Value]
    masks: Sequence[Value] = ()
    # Gives the order of the rows, if the client has sorted them.
    order: Value | None = None

    def under(self, alias: str) -> tuple[Node, Derived]:
        """As an item of FROM."""

        def own(value: Value) -> Value:
            return moved(value, lambda node: syntax.column(node.name, alias))

        values = list(map(own, self.columns)), list(map(own, self.masks))
        bound = Derived(self.source, *values, self.order and own(self.order))
        if isinstance(self.source, str):
            return syntax.table(self.source, alias), bound
        return syntax.derived(self.source, alias), bound


def positional(types: Sequence[Type]) -> list[Clear]:
    """The results of a clear relation's query."""
    return [Clear(syntax.column(f"c{i}"), type=kind) for i, kind in enumerate(types)]


def _is_null(value: Value) -> bool:
    if isinstance(value, Constant):
        return value.value is None
    return isinstance(value, Clear) and isinstance(value.node, exp.Null)


def _common(values: Sequence[Value]) -> Type:
    """Of a column whose rows come from several. It keeps their dtype if they agree on one."""
    types = [each.type for each in values if not _is_null(each)] or [Type()]
    if all(each.column == types[0].column for each in types):
        return replace(either(types), column=types[0].column, name=types[0].name)
    return either(types)


def _require_one_kind(values: Sequence[Value]) -> None:
    """An engine would convert clear values to one type. Decrypted, 17 and '17' would stay apart."""
    columns = [each.type.sealed for each in values if each.type.sealed]
    clear = [each.type for each in values if isinstance(each, Clear) and each.type.column]
    for own in clear if columns else ():
        if own.is_text == (columns[0].kind in label_types.NUMBERS):
            raise TypeError(
                f"only one of {columns[0].title} and column {own.name!r} holds numbers, so a set "
                "operation cannot combine them; CAST one of them"
            )
    for other in columns[1:]:
        try:
            label_types.widest([columns[0].kind, other.kind])
        except TypeError:
            raise TypeError(
                f"{columns[0].title} and {other.title} hold {columns[0].kind} and {other.kind}, so "
                "a set operation cannot combine them; give them one type before they are encrypted"
            ) from None


class Deriver:
    def __init__(self, plan: Plan, calls: Calls, *, on_server: bool) -> None:
        self._plan, self._calls, self._on_server = plan, calls, on_server

    def derive(self, relation: Relation) -> Derived:
        if relation.stages:
            return self._numbered(relation)
        if relation.is_clear:
            query = self._steady(relation.query())
            return Derived(query, [*positional([each.type for each in relation.columns])])
        layout = _Layout()
        columns = list(map(layout.carry, relation.columns))
        masks = list(map(layout.carry, relation.rows.masks))
        results = layout.results | {PRESENT: syntax.number(1)}
        query = self._steady(relation.rows.select(results, **relation.clauses))
        return Derived(query, columns, masks)

    def _steady(self, query: exp.Query) -> exp.Query | str:
        """Each statement must get the same rows, even if the query leaves a choice among ties."""
        limit, order = query.args.get("limit") or query.args.get("offset"), query.args.get("order")
        if self._on_server and limit and order:
            ties = [each.this for each in query.selects if each.this.find(exp.Column)]
            order = exp.Order(expressions=[*order.expressions, *syntax.ordered(ties)])
            return exp.Select(**query.args | {"order": order})
        if self._on_server or not (limit or query.find(exp.Window)) or syntax.free_columns(query):
            return query
        return self.share(query, is_held=True)

    def share(self, query: exp.Query, *, is_held: bool = False) -> str:
        self._plan.add(step := Shared(self._plan.new_name("rows"), query, is_held))
        return step.name

    def _numbered(self, relation: Relation) -> Derived:
        """The engine numbers all the candidate rows, and the client works out which stay."""
        layout, name = _Layout("x"), self._plan.new_name("step")
        columns = list(map(layout.carry, relation.columns))
        masks = list(map(layout.carry, relation.rows.masks))
        stages = [replace(s, values=tuple(map(layout.carry, s.values))) for s in relation.stages]
        candidates = relation.rows.select(layout.results, **relation.clauses)
        results: dict[str, Node] = {each: syntax.column(each) for each in layout.results}
        # Rows that tie are identical, so a server may number them in any order each time.
        marks = [self._calls.dialect.fingerprint(n) for n in results.values() if self._on_server]
        results |= {"id": syntax.rank(marks, "ROW_NUMBER"), PRESENT: syntax.number(1)}
        table = self.share(syntax.select(results, syntax.derived(candidates, "x")), is_held=True)

        key = (Clear(syntax.column("id", "x")),)
        rows = Rows(None, [exp.Join(this=syntax.table(table, "x"))], [], masks)
        found = [each for each in columns if not isinstance(each, Clear | Sealed)]
        self._plan.add(Relation(rows, found, {}, stages).scan(name, list(key)))
        positions = iter(range(len(found)))
        columns = [
            v
            if isinstance(v, Clear | Sealed)
            else Lookup(name, "VALUE", next(positions), args=key, type=v.type)
            for v in columns
        ]
        stays = Lookup(name, "EXISTS", args=key, type=TRUTH)
        is_sorted = any(isinstance(each, Sort) for each in stages)
        return Derived(
            table, columns, [stays], Lookup(name, "PLACE", args=key) if is_sorted else None
        )

    def stacked(self, relations: Sequence[Relation]) -> tuple[Relation, Value]:
        """The rows of all, and the position of the relation that each is from."""
        alias = self._plan.new_name("union")
        parts = [self.derive(each).under("x") for each in relations]
        across = list(zip(*(part.columns for _, part in parts), strict=True))
        shared = [i for i, values in enumerate(across) if tokens.are_alike(values)]
        tag = Clear(syntax.column("tag", alias))
        # Each relation has results of its own for what the client needs, and the others leave
        # those NULL.
        extra: dict[tuple[int, Node], str] = {}

        def carried(part: int, value: Value) -> Value:
            return moved(
                value, lambda n: syntax.column(extra.setdefault((part, n), f"p{len(extra)}"), alias)
            )

        def chosen(options: list[Value]) -> Value:
            branches: list[Value] = []
            for i, option in enumerate(options):
                test = syntax.binary(exp.EQ, tag.node, syntax.number(i))
                branches += [Clear(test, type=TRUTH), option]
            return self._calls.case([*branches, constant(None)])

        columns: list[Value] = []
        for i, originals in enumerate(zip(*(each.columns for each in relations), strict=True)):
            if i in shared:
                own = tokens.lifted(Clear(syntax.column(f"c{i}", alias)), across[i])
            else:
                _require_one_kind(originals)
                own = chosen([carried(k, value) for k, value in enumerate(across[i])])
            columns.append(
                replace(own, type=replace(_common(originals), is_label=own.type.is_label))
            )
        masks = []
        if any(part.masks for _, part in parts):
            tests = [
                [constant(True), *(carried(k, m) for m in p.masks)]
                for k, (_, p) in enumerate(parts)
            ]
            masks = [self._calls.truth(chosen([self._calls.logic("AND", each) for each in tests]))]

        query: exp.Query | None = None
        for k, (source, part) in enumerate(parts):
            results = {"tag": syntax.number(k)}
            results |= {f"c{i}": tokens.nodes([part.columns[i]])[0] for i in shared}
            results |= {name: n if own == k else exp.Null() for (own, n), name in extra.items()}
            branch = syntax.select(results | {PRESENT: syntax.number(1)}, source)
            query = exp.Union(this=query, expression=branch, distinct=False) if query else branch
        assert query is not None
        rows = Rows(None, [exp.Join(this=syntax.derived(query, alias))], [], masks)
        return Relation(rows, columns), tag

    def combined(self, node: exp.SetOperation, relations: Sequence[Relation]) -> Relation:
        """A set operation on two relations, or a run of one kind of UNION on any number."""
        is_distinct = bool(node.args.get("distinct"))
        across = list(zip(*(each.columns for each in relations), strict=True))
        lowered = [each.lowered() for each in relations]
        if all(each.is_clear for each in lowered) and all(map(tokens.are_alike, across)):
            whole = lowered[0].query()
            for each in lowered[1:]:
                whole = type(node)(this=whole, expression=each.query(), distinct=is_distinct)
            columns = list(map(tokens.lifted, positional(list(map(_common, across))), across))
            source, own = Derived(whole, columns).under(self._plan.new_name("set"))
            return Relation(Rows(None, [exp.Join(this=source)]), own.columns, whole=whole)
        relation, tag = self.stacked(relations)
        if not is_distinct and not isinstance(node, exp.Union):
            refuse(f"{describe(node)} ALL on encrypted values", "leave out ALL")
        if not is_distinct:
            return relation
        key = Aggregates(self._calls, on_server=self._on_server).group_key
        keys = tuple(key(each, describe(node)) for each in relation.columns)
        if isinstance(node, exp.Union):
            return replace(relation, stages=[Regroup(keys, len(keys))])
        ends = Aggregate("MIN", args=(tag,)), Aggregate("MAX", args=(tag,))
        last = constant(int(isinstance(node, exp.Intersect)))
        tests = (
            self._calls.compare("=", ends[0], constant(0)),
            self._calls.compare("=", ends[1], last),
        )
        return replace(relation, stages=[Regroup(keys + ends, len(keys)), Filter(tests)])
