"""A parsed statement into a checked one, in which no name needs a dialect's rules to be read.

- Every source has an alias of its own: t1, t2, ... A real table's `meta["table"]` is its position.
- Every result is named c0, c1, ... and every column is qualified. `meta["label"]` of either is the
  name that the user knows.
- Stars, USING, ordinals, aliases and named windows are spelled out. Where an alias stands for a
  subquery, its copies are equal, and so they share the aliases of their sources.
- The tables of every WITH are at the root, each after those that it reads. `meta["recursive"]` says
  whether one reads itself.

sqlglot's scopes find the tables and the correlation. Columns are tied to their sources here, since
its qualifier differs from the engines: it makes a COALESCE of USING's columns in any join, binds a
name in ON to a table that is joined later, and accepts a name that two results share. It also
takes quadratic time over a long run of operators.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.optimizer import Scope as QueryScope

from hecache.sql._parse import flow, stored
from hecache.sql._parse.clauses import Clauses, row_count
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.kinds import Kinds, selects
from hecache.sql._parse.nodes import (
    Node,
    describe,
    has_aggregate,
    has_window,
    identifier,
    only,
    refuse,
    too_deep,
)
from hecache.sql._parse.scope import Field, Scope, name_of, named
from hecache.sql._parse.tables import MODIFIERS, alias_of, bind, enclosing, table_name
from hecache.sql._parse.windows import named_windows
from hecache.sql._types import ClearType

OpenTables = Callable[[list[str]], Sequence[Mapping[str, object]]]

_CLAUSES = ("with_", "distinct", "expressions", "from_", "joins", "where", "group", "having")
_JOINS = {"", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "LEFT OUTER", "RIGHT OUTER", "FULL OUTER"}
# An alias may be made of two earlier ones, and so on, which doubles its size each time.
_MAX_COPIED = 100_000
_ENCRYPTED = object()


def resolve(tree: Node, dialect: Dialect, open_tables: OpenTables) -> Node:
    """For a query, an UPDATE or a DELETE, as `parse` gave it. The tree is used up.

    `open_tables` is called once, with the distinct names of the real tables. It maps each table's
    columns to a ClearType, to None for an unknown clear type, or to anything else if encrypted.
    """
    if not isinstance(tree, exp.Query | exp.Update | exp.Delete):
        if isinstance(tree, exp.Insert):
            refuse("INSERT in query", "use execute")
        refuse(describe(tree))
    try:
        statement = _Statement(dialect)
        if isinstance(tree, exp.Query):
            resolved = statement.root(tree, open_tables)
        else:
            resolved = statement.change(tree, open_tables)
        stored.respell(resolved, statement.kinds, dialect)
        dialect.kinds = Kinds(resolved, statement.kinds)
    except RecursionError:
        raise too_deep() from None
    return resolved


@dataclass
class _Common:
    """A table of WITH."""

    node: exp.CTE
    name: str = ""
    # Labels and kinds, known once the first SELECT is resolved.
    columns: list[tuple[str, object]] | None = None
    is_finished: bool = False
    is_recursive: bool = False


class _Statement:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.kinds: dict[tuple[str, str], object] = {}
        self._tables: Sequence[Mapping[str, object]] = ()
        self._common: list[_Common] = []
        self._scopes: list[QueryScope] = []
        self._entered: dict[QueryScope, Scope] = {}
        self._hoisted: list[exp.CTE] = []
        self._sources = self._started = self._copied = 0

    def is_encrypted(self, place: tuple[str, str]) -> bool:
        return not isinstance(self.kinds[place], ClearType | None)

    def copied(self, node: Node) -> Node:
        self._copied += sum(1 for _ in node.walk())
        if self._copied > _MAX_COPIED:
            raise ValueError(
                f"the statement's aliases stand for more than {_MAX_COPIED:,} terms in all; "
                "compute some of them in a subquery"
            )
        return node.copy()

    def change(self, tree: Node, open_tables: OpenTables) -> Node:
        is_update = isinstance(tree, exp.Update)
        only(tree, "this", "where", *(["expressions"] if is_update else []))
        if tree.find(exp.Query):
            refuse("a subquery")
        if not tree.this:
            raise ValueError(f"{describe(tree)} names no table")
        name = table_name(tree.this)
        alias, labels = alias_of(tree.this)
        if labels:
            refuse(f"a list of columns in {describe(tree)}")
        (columns,) = open_tables([name])
        tree.this.meta["table"] = 0
        scope, alias = Scope(None), alias or name
        scope.add(alias, alias, self._fields(alias, [(n, n, kind) for n, kind in columns.items()]))
        clauses = Clauses(self, scope)
        for each in tree.expressions:
            if not isinstance(each, exp.EQ) or not isinstance(each.this, exp.Column):
                refuse("this form of SET", "write column = value, with the value in parentheses")
            for side in ("this", "expression"):
                each.set(side, clauses.row_test(each.args[side], "UPDATE"))
        if where := tree.args.get("where"):
            where.set("this", clauses.row_test(where.this, describe(tree)))
        return tree

    def root(self, tree: Node, open_tables: OpenTables) -> Node:
        holder = exp.Subquery(this=tree)
        names, common, self._scopes = bind(holder, self.dialect)
        self._common = [_Common(each) for each in common]
        self._tables = open_tables(names)
        query = self._query(holder.this)
        if self._hoisted:
            is_recursive = any(each.is_recursive for each in self._common)
            query.set("with_", exp.With(expressions=self._hoisted, recursive=is_recursive))
        return query

    def subquery(self, node: Node, *, has_one_column: bool) -> Node:
        query = self._query(node)
        if has_one_column and (count := len(_items(query))) != 1:
            raise ValueError(f"a subquery that stands for values must have 1 column, not {count}")
        return query

    def _query(self, node: Node, common: _Common | None = None) -> Node:
        """`common` is the table of WITH whose definition this is."""
        if isinstance(node, exp.Select):
            return self._select(node)
        if isinstance(node, exp.Subquery):
            only(node, "this")
            return self._query(node.this, common)
        only(node, "this", "expression", "distinct", "with_")
        left = self._query(node.this, common if isinstance(node, exp.Union) else None)
        if common and common.columns is None and isinstance(node, exp.Union):
            common.columns = self._columns(left)
        right = self._query(node.expression)
        if (a := len(_items(left))) != (b := len(_items(right))):
            raise ValueError(
                f"the two sides of {describe(node)} must have as many columns, not {a} and {b}"
            )
        return type(node)(this=left, expression=right, distinct=bool(node.args.get("distinct")))

    def _select(self, node: exp.Select) -> exp.Select:
        shorthands = ["qualify"] if self.dialect.has_shorthands else []
        only(node, *_CLAUSES, *MODIFIERS, "windows", *shorthands)
        outer, is_closed = enclosing(own := self._scopes[node.meta["scope"]])
        scope = Scope(self._entered[outer] if outer else None, is_closed, named_windows(node))
        self._entered[own] = scope
        select, clauses = exp.Select(), Clauses(self, scope)
        if distinct := node.args.get("distinct"):
            only(distinct)
            select.set("distinct", exp.Distinct())
        self._from(node, select, clauses)
        clauses.read_outputs(node)
        if where := node.args.get("where"):
            select.set("where", exp.Where(this=clauses.row_test(where.this, "WHERE")))
        if group := node.args.get("group"):
            clauses.read_keys(group)
        if clauses.keys:
            select.set("group", exp.Group(expressions=clauses.keys))
        if having := node.args.get("having"):
            select.set("having", exp.Having(this=clauses.expression(having.this, "HAVING")))
            if has_window(select.args["having"]):
                refuse("a window function (OVER) in HAVING", "compute it in a subquery")
        if qualify := node.args.get("qualify"):
            select.set("qualify", exp.Qualify(this=clauses.expression(qualify.this, "QUALIFY")))
        if (order := node.args.get("order")) and (keys := clauses.order(order)):
            select.set("order", exp.Order(expressions=keys))
        for name, kind in (("limit", exp.Limit), ("offset", exp.Offset)):
            if clause := node.args.get(name):
                select.set(name, kind(expression=row_count(clause)))
        for position, output in enumerate(clauses.outputs):
            item = exp.Alias(this=output.node, alias=identifier(f"c{position}"))
            item.meta["label"] = output.label
            select.append("expressions", item)
        if having and not clauses.keys and not has_aggregate(select):
            refuse("HAVING without GROUP BY or an aggregate", "use WHERE")
        if qualify and not has_window(select):
            refuse("QUALIFY without a window function", "use WHERE or HAVING")
        return select

    def _from(self, node: exp.Select, select: exp.Select, clauses: Clauses) -> None:
        scope, joins = clauses.scope, node.args.get("joins") or []
        if not (first := node.args.get("from_")):
            if joins:
                raise ValueError("the statement has a JOIN but no FROM")
            return
        select.set("from_", exp.From(this=self._source(first.this, scope)))
        # The fields before the last comma, if the joins after it bind more tightly.
        apart: set[Field] = set()
        for join in joins:
            if (words := " ".join(filter(None, (join.side, join.kind)))) not in _JOINS:
                refuse(f"{words} JOIN", "use JOIN, or LEFT, RIGHT or FULL JOIN")
            if join.method not in ("", "NATURAL"):
                refuse(f"{join.method} JOIN", "use JOIN, or LEFT, RIGHT or FULL JOIN")
            only(join, "this", "on", "using", "side", "kind", "method")
            on, using = join.args.get("on"), join.args.get("using") or []
            if self.dialect.comma_binds_loosely and not (words or join.method or on or using):
                apart = set(scope.visible)
            if apart and join.side in ("RIGHT", "FULL"):
                refuse(f"a {join.side} JOIN after a comma", "write CROSS JOIN, or use a subquery")
            left = [each for each in scope.visible if each not in apart]
            resolved = exp.Join(this=self._source(join.this, scope), side=join.side or None)
            right = scope.sources[-1][1]
            names = [name_of(n.this if isinstance(n, exp.Column) else n, "column") for n in using]
            if join.method:
                if using or (on and on != exp.true()):
                    raise ValueError("a NATURAL JOIN takes no ON or USING")
                names = [each.label for each in left if named(right, each.label)]
            tests = scope.merge(left, right, names, join.side, self.dialect) if names else []
            if join.method and not names and join.side == "RIGHT":
                scope.merge(left, right, [], join.side, self.dialect)
            # sqlglot gives ON TRUE to a JOIN that has no condition.
            if on and on != exp.true():
                tests.append(clauses.row_test(on, "ON"))
            if tests or join.side:
                resolved.set("on", exp.and_(*tests, copy=False) if tests else exp.true())
            select.append("joins", resolved)

    def _source(self, node: Node, scope: Scope) -> Node:
        name, labels = alias_of(node)
        source: Node
        if isinstance(node, exp.Subquery):
            node.set("alias", None)
            source = exp.Subquery(this=self._query(node))
            columns = _by_position(self._columns(source.this))
        else:
            written = table_name(node)
            name = name or written
            if "common" in node.meta:
                common = self._common[node.meta["common"]]
                columns = _by_position(self._define(common))
                source = exp.Table(this=identifier(common.name))
            else:
                source = exp.Table(this=identifier(written))
                source.meta["table"] = position = node.meta["table"]
                columns = [(own, own, kind) for own, kind in self._tables[position].items()]
        self._sources += 1
        alias = f"t{self._sources}"
        source.set("alias", exp.TableAlias(this=identifier(alias)))
        fields = self._fields(alias, columns)
        for field, label in zip(fields, _labels(name, labels, len(fields)), strict=False):
            field.label = label
        scope.add(name, alias, fields)
        return source

    def _fields(self, alias: str, columns: list[tuple[str, str, object]]) -> list[Field]:
        self.kinds.update(((alias, name), kind) for _, name, kind in columns)
        return [Field(label, ((alias, name),)) for label, name, _ in columns]

    def _define(self, common: _Common) -> list[tuple[str, object]]:
        """Resolves a table of WITH when it is first read, so that it follows those it reads."""
        name, labels = common.node.meta["name"], alias_of(common.node)[1]
        if not common.name:
            only(common.node, "this", "alias", "materialized")
            self._started += 1
            common.name = f"_he_with{self._started}"
            before = len(self._hoisted)
            query = self._query(common.node.this, common)
            inner = (t for each in self._hoisted[before:] for t in each.find_all(exp.Table))
            if any(table.name == common.name for table in inner):
                refuse(f"a table of WITH that reads itself through another, as {name!r} does,")
            common.columns, common.is_finished = self._columns(query), True
            alias = exp.TableAlias(this=identifier(common.name))
            self._hoisted.append(exp.CTE(this=query, alias=alias))
            self._hoisted[-1].meta["recursive"] = common.is_recursive
        if common.columns is None:
            raise ValueError(
                f"the table {name!r} of WITH reads itself; it may do so only after a first SELECT "
                "and UNION, with no ORDER BY or LIMIT, so rename it if a stored table is meant"
            )
        common.is_recursive |= not common.is_finished
        given = _labels(name, labels, len(common.columns))
        return [
            (given[at] if at < len(given) else label, kind)
            for at, (label, kind) in enumerate(common.columns)
        ]

    def _columns(self, query: Node) -> list[tuple[str, object]]:
        """The label of each result, and the kind of the column whose values it may have."""
        across = zip(*(each.expressions for each in selects(query)), strict=True)
        return [(same[0].meta["label"], self._kind(same)) for same in across]

    def _kind(self, items: Sequence[Node]) -> object:
        origins = [origin for item in items for origin in flow.origins(item)]
        for origin in origins:
            if kind := stored.clear_type(origin, self.kinds):
                return kind
        columns = (column for origin in origins for column in origin.find_all(exp.Column))
        return _ENCRYPTED if any(self.is_encrypted((c.table, c.name)) for c in columns) else None


def _items(query: Node) -> list[Node]:
    return next(selects(query)).expressions


def _by_position(columns: list[tuple[str, object]]) -> list[tuple[str, str, object]]:
    return [(label, f"c{position}", kind) for position, (label, kind) in enumerate(columns)]


def _labels(table: str, labels: list[str], count: int) -> list[str]:
    if len(labels) > count:
        raise ValueError(f"the table {table!r} has {count} columns, but {len(labels)} are named")
    return labels
