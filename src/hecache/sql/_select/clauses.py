"""A SELECT taken apart and checked, with its stars, aliases and ordinals resolved."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from hecache.sql import _constants
from hecache.sql._old_parse import (
    Node,
    bare,
    describe,
    has_aggregate,
    is_aggregate,
    only,
    refuse,
    value_of,
)
from hecache.sql._render import chain
from hecache.sql._scope import Scope, table_name

_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "order", "limit", "offset")
_JOINS = ("", "INNER", "CROSS", "LEFT", "LEFT OUTER")
_ALL_ROWS = 2**63 - 1


@dataclass(frozen=True)
class SortKey:
    node: Node
    descending: bool
    nulls_first: bool
    # None if only the key holder can sort by it.
    sql: str | None

    def clause(self, sql: str) -> str:
        """Both dialects take NULL to be least, and MySQL has no NULLS LAST."""
        own = f"{sql} DESC" if self.descending else sql
        if self.nulls_first != self.descending:
            return own
        return f"({sql}) IS {'NOT ' if self.nulls_first else ''}NULL, {own}"


@dataclass(frozen=True)
class Query:
    outputs: list[tuple[str, Node]]
    # FROM to WHERE, as SQL.
    source: str
    keys: list[str]
    is_grouped: bool
    is_distinct: bool
    # HAVING, split at AND into what the database tests and what the key holder does.
    clear_tests: list[str]
    secret_tests: list[Node]
    order: list[SortKey]
    limit: int | None
    offset: int

    @property
    def server_sorts(self) -> bool:
        return all(key.sql is not None for key in self.order)

    @property
    def server_limits(self) -> bool:
        return self.server_sorts and not self.secret_tests

    def limit_clause(self) -> str:
        if not self.server_limits or (self.limit is None and not self.offset):
            return ""
        return f" LIMIT {_ALL_ROWS if self.limit is None else self.limit} OFFSET {self.offset}"


def read(tree: Node, scope: Scope) -> Query:
    if isinstance(tree, exp.Insert | exp.Update | exp.Delete):
        refuse(f"{describe(tree)} in query", "use execute")
    if not isinstance(tree, exp.Select):
        refuse(describe(tree))
    only(tree, *_CLAUSES, "distinct")
    if distinct := tree.args.get("distinct"):
        only(distinct)
    source, shared = _source(tree, scope)
    outputs = _outputs(tree, scope, shared)
    names = _Names(scope, outputs)
    keys = _keys(tree, names)
    tests: list[Node] = []
    if having := tree.args.get("having"):
        tests = _conjuncts(names.in_expression(having.this, keys))
    if order := tree.args.get("order"):
        only(order, "expressions")
    items = order.expressions if order else []
    sorted_by = [names.item(each.this, "ORDER BY", keys) for each in items]
    used = [*(node for _, node in outputs), *tests, *sorted_by]
    is_grouped = bool(keys) or any(map(has_aggregate, used))
    if tests and not is_grouped:
        refuse("HAVING without GROUP BY or an aggregate", "use WHERE")
    if distinct and any(map(scope.is_secret, used)):
        for node in used:
            scope.require_clear(node, "DISTINCT")
        refuse("DISTINCT beside a variance on SQLite", "drop the duplicates in pandas")
    return Query(
        outputs,
        source,
        keys,
        is_grouped,
        bool(distinct),
        [f"({scope.sql(test)})" for test in tests if not scope.is_secret(test)],
        [test for test in tests if scope.is_secret(test)],
        [
            _sort_key(item, node, scope, is_grouped)
            for item, node in zip(items, sorted_by, strict=True)
            if not _constants.is_constant(node)
        ],
        _count(tree.args.get("limit")),
        _count(tree.args.get("offset")) or 0,
    )


def _source(tree: exp.Select, scope: Scope) -> tuple[str, list[tuple[str, str]]]:
    """Also the columns that USING names, which MySQL puts first."""

    def table(node: Node) -> str:
        name = scope.add(node)
        return f"{scope.quote(scope.tables[name].name)} AS {scope.quote(name)}"

    if not (first := tree.args.get("from_")):
        refuse("SELECT without FROM")
    sources = [each.this for each in (first, *(tree.args.get("joins") or ()))]
    scope.session.hold(map(table_name, sources))
    text = f"FROM {table(first.this)}"
    shared: list[tuple[str, str]] = []
    for join in tree.args.get("joins") or []:
        if (words := " ".join(filter(None, (join.method, join.side, join.kind)))) not in _JOINS:
            refuse(f"{words} JOIN", "use JOIN or LEFT JOIN, with ON or USING")
        only(join, "this", "on", "using", "side", "kind")
        using = [exp.Column(this=exp.to_identifier(n.name)) for n in join.args.get("using") or []]
        earlier = [scope.resolve(each) for each in using]
        text += f" {'LEFT JOIN' if join.side else 'JOIN'} {table(join.this)}"
        own = join.this.alias_or_name
        tests = [join.args["on"]] if join.args.get("on") else []
        for source, column in earlier:
            left, right = _column(source, column.name), _column(own, column.name)
            scope.merged.add((own, scope.resolve(right)[1].name))
            tests.append(exp.EQ(this=left, expression=right))
        order = [(source, each.name) for source, t in scope.tables.items() for each in t.columns]
        merged = sorted(((source, column.name) for source, column in earlier), key=order.index)
        shared = list(dict.fromkeys([*merged, *shared]))
        if tests:
            text += " ON " + " AND ".join(_row_test(test, scope, "ON") for test in tests)
    if where := tree.args.get("where"):
        text += f" WHERE {_row_test(where.this, scope, 'WHERE')}"
    return text, shared


def _row_test(node: Node, scope: Scope, clause: str) -> str:
    text = scope.sql(node)
    if has_aggregate(node):
        refuse(f"an aggregate in {clause}", "use HAVING")
    return text


def _column(source: str, name: str) -> exp.Column:
    return exp.column(name, table=source, quoted=True)


def _outputs(
    tree: exp.Select, scope: Scope, shared: list[tuple[str, str]]
) -> list[tuple[str, Node]]:
    outputs: list[tuple[str, Node]] = []
    if not tree.expressions or len(tree.expressions) != len(tree.meta["items"]):
        raise ValueError("the statement is not valid SQL after SELECT")
    for item, text in zip(tree.expressions, tree.meta["items"], strict=True):
        star = item.this if isinstance(item, exp.Column) else item
        if not isinstance(star, exp.Star):
            outputs.append((_name(item, text), item.unalias()))
            continue
        only(star)
        only(item, "this", "table")
        sources = scope.sources(item.text("table"))
        pairs = [(source, each.name) for source in sources for each in scope.tables[source].columns]
        if item is star:
            leading = shared if scope.dialect == "mysql" else []
            pairs = [pair for pair in dict.fromkeys(leading + pairs) if pair not in scope.merged]
        outputs += [(name, _column(source, name)) for source, name in pairs]
    return outputs


def _name(item: Node, text: str) -> str:
    # A string without AS before it was taken for a value.
    if isinstance(alias := item.args.get("alias"), exp.Placeholder):
        if not text.endswith(("'", '"')):
            refuse("a parameter as an alias", "write the name")
        return str(value_of(alias))
    return item.output_name if isinstance(item, exp.Alias | exp.Column) else text


class _Names:
    """Where a name may be a column or an output, this chooses as the dialect does."""

    def __init__(self, scope: Scope, outputs: list[tuple[str, Node]]) -> None:
        self.scope = scope
        self._outputs = outputs

    def _named(self, node: Node) -> list[Node]:
        if not isinstance(node, exp.Column) or node.table:
            return []
        named = [own for name, own in self._outputs if name.lower() == node.name.lower()]
        if self.scope.dialect == "sqlite" and len(self.scope.candidates(node)) == 1:
            # There, only AS and * give an output a name.
            return [own for own in named if not isinstance(own.parent, exp.Select)]
        return named

    def _one(self, name: str, outputs: list[Node]) -> Node:
        first, *rest = (self.scope.resolve(n) if isinstance(n, exp.Column) else n for n in outputs)
        if any(each != first for each in rest):
            raise ValueError(f"several results are named {name!r}; give each its own alias")
        return outputs[0]

    def item(self, node: Node, clause: str, keys: list[str]) -> Node:
        """One of GROUP BY or ORDER BY."""
        own, is_sqlite = bare(node), self.scope.dialect == "sqlite"
        if is_sqlite and isinstance(own, exp.Collate) and _may_name_output(own.this):
            inner = self.item(own.this, clause, keys)
            if _constants.is_constant(inner):
                return inner
            return exp.Collate(this=exp.paren(inner), expression=own.expression.copy())
        if isinstance(own, exp.Literal) and own.name.isdigit():
            if not 1 <= int(own.name) <= len(self._outputs):
                raise ValueError(f"{clause} {own.name} is not one of {len(self._outputs)} columns")
            return self._outputs[int(own.name) - 1][1]
        # To SQLite, +name is an expression.
        if clause == "ORDER BY" and (named := self._named(node.unnest() if is_sqlite else own)):
            return self._one(own.name, named)
        return self.in_expression(node, keys)

    def in_expression(self, node: Node, keys: list[str]) -> Node:
        holder = exp.Paren(this=node.copy())
        is_having = isinstance(node.parent, exp.Having)
        for column in list(holder.find_all(exp.Column)):
            if (named := self._named(column)) and self._yields(column, named, keys, is_having):
                column.replace(exp.paren(self._one(column.name, named)))
        resolved: Node = holder.this
        return resolved

    def _yields(
        self, column: exp.Column, named: list[Node], keys: list[str], is_having: bool
    ) -> bool:
        """Whether a column gives way to an output of its name, as in SUM(pay) AS pay."""
        count = len(self.scope.candidates(column))
        if not count or _is_aggregated(column):
            return not count
        if count > 1:
            return True
        prefers_outputs = is_having and self.scope.dialect == "mysql"
        if self.scope.encrypted(column):
            # Beside an aggregate, the column itself would be that of an arbitrary row.
            return prefers_outputs or any(map(has_aggregate, named))
        return prefers_outputs and self.scope.sql(column) not in keys


def _may_name_output(node: Node) -> bool:
    return isinstance(bare(node), exp.Literal | exp.Column)


def _is_aggregated(node: Node) -> bool:
    return node.parent is not None and (is_aggregate(node.parent) or _is_aggregated(node.parent))


def _keys(tree: exp.Select, names: _Names) -> list[str]:
    if not (group := tree.args.get("group")):
        return []
    only(group, "expressions")
    keys = []
    for item in group.expressions:
        node = bare(names.item(item, "GROUP BY", []))
        names.scope.require_clear(node, "GROUP BY")
        # A whole number would be taken for an ordinal.
        is_constant = _constants.is_constant(node)
        keys.append("NULL" if is_constant else _row_test(node, names.scope, "GROUP BY"))
    return keys


def _conjuncts(node: Node) -> list[Node]:
    if isinstance(node := bare(node), exp.And):
        return [each for part in chain(node) for each in _conjuncts(part)]
    return [node]


def _sort_key(item: exp.Ordered, node: Node, scope: Scope, is_grouped: bool) -> SortKey:
    only(item, "this", "desc", "nulls_first")
    scope.require_value_order(node)
    sql = None if scope.is_secret(node) else scope.sql(node)
    if (field := scope.encrypted(node)) and field.column.order_index and not is_grouped:
        sql = f"{field.source}.{field.column.order}"
    return SortKey(node, bool(item.args.get("desc")), bool(item.args.get("nulls_first")), sql)


def _count(clause: Node | None) -> int | None:
    if clause is None:
        return None
    if not isinstance(clause, exp.Limit | exp.Offset):
        refuse(describe(clause), "use LIMIT")
    only(clause, "expression")
    node = clause.expression
    count = _constants.constant(node) if node and _constants.is_constant(node) else None
    if type(count) is not int or count < 0:
        raise ValueError(f"{describe(clause)} must be a whole number that is not negative")
    return min(count, _ALL_ROWS)
