"""What sqlglot's scopes tell: which table a name in FROM means, and which query is around which."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import Node, describe, only, refuse
from hecache.sql._parse.scope import name_of

MODIFIERS = ("order", "limit", "offset")
# sqlglot gives every query its own copy of the tables of WITH that it sees.
_MAX_SEEN = 2_000_000


def bind(holder: exp.Subquery, dialect: Dialect) -> tuple[list[str], list[exp.CTE], list[Scope]]:
    """The distinct names of the stored tables, the tables of every WITH, and the scopes.

    A table gets its position in the first as `meta["table"]`, or in the second as `meta["common"]`.
    A query gets its position in the third as `meta["scope"]`. A copy of a node keeps these.
    """
    nodes = list(holder.find_all(exp.Table, exp.With, exp.CTE, exp.Query, bfs=False))
    common = [each for each in nodes if isinstance(each, exp.CTE)]
    if len(common) * (count := sum(isinstance(n, exp.Select) for n in nodes)) > _MAX_SEEN:
        raise ValueError(
            f"the statement has {len(common):,} tables of WITH and {count:,} SELECTs, and the "
            f"limit for their product is {_MAX_SEEN:,}; split it"
        )
    for position, each in enumerate(common):
        each.meta.update(position=position, name=alias_of(each)[0])
        # sqlglot's scopes tell names apart by their case.
        each.args["alias"].this.set("this", each.alias.lower())
    for node in nodes:
        if isinstance(node, exp.Table):
            table_name(node)
        elif isinstance(node, exp.With):
            only(node, "expressions", "recursive")
            if len({each.alias for each in node.expressions}) < len(node.expressions):
                raise ValueError("WITH names a table twice; give each its own name")
    for node in nodes:
        if isinstance(node, exp.CTE | exp.Subquery | exp.SetOperation):
            _prepare(node)
    names: dict[str, int] = {}
    defined = {each.alias for each in common}
    scopes = traverse_scope(holder.unnest())
    for position, scope in enumerate(scopes):
        scope.expression.meta["scope"] = position
        for table in scope.tables:
            name = table.name.lower()
            source = _definition(scope, name, dialect) if name in defined else None
            if source and (cte := source.expression.find_ancestor(exp.CTE)):
                table.meta["common"] = cte.meta["position"]
            else:
                table.meta["table"] = names.setdefault(table.name, len(names))
    return list(names), common, scopes


def enclosing(scope: Scope) -> tuple[Scope | None, bool]:
    """The SELECT that a query may be correlated with, and whether a WITH lies between them."""
    is_in_with = False
    while scope.can_be_correlated and scope.parent:
        if scope.is_subquery:
            return scope.parent, is_in_with
        is_in_with |= scope.is_cte
        scope = scope.parent
    return None, False


def _prepare(node: Node) -> None:
    """sqlglot's scopes log an operand that is no query, and see only a SELECT's ORDER BY."""
    for part in filter(None, (node.this, node.expression)):
        if isinstance(node, exp.Subquery) and isinstance(part, exp.Table):
            refuse("a table or a join in parentheses", "remove them, or write a subquery")
        if not isinstance(part, exp.Select | exp.Subquery | exp.SetOperation):
            refuse(f"{describe(part)} in place of a query")
    # They would also take a subquery that is the whole of ON for a derived table.
    if node.arg_key == "on":
        node.replace(exp.Paren()).set("this", node)
    is_operation = isinstance(node, exp.SetOperation)
    if any(map(node.args.get, MODIFIERS if is_operation else (*MODIFIERS, "with_"))):
        parts = {name: node.args.pop(name, None) for name in (*MODIFIERS, "with_")}
        inner = node if is_operation else node.this
        select = inner.replace(exp.Select(expressions=[exp.Star()], **parts))
        select.set("from_", exp.From(this=exp.Subquery(this=inner)))


def _definition(scope: Scope, name: str, dialect: Dialect) -> Scope | exp.Table | None:
    source = scope.cte_sources.get(name)
    # For sqlglot, a table of WITH never sees a later one, and sees itself only in a RECURSIVE
    # set operation. Elsewhere it would take the name for a stored table, unlike the engines.
    while scope.parent and not (source and source.parent is scope):
        own, scope = scope, scope.parent
        if own.is_cte and (other := scope.cte_sources.get(name)) and other.parent is scope:
            is_recursive = other is own and scope.expression.args["with_"].recursive
            if dialect.with_is_recursive or is_recursive:
                return other
    return source


def table_name(node: Node) -> str:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Placeholder):
        refuse("a file's path or a parameter as a table", "write the table's name")
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        refuse(f"{describe(node.this if isinstance(node, exp.Table) else node)} as a table")
    if node.args.get("joins"):
        refuse("a join in parentheses or inside another", "join in turn, or write a subquery")
    only(node, "this", "alias")
    return name_of(node.this, "table")


def alias_of(node: Node) -> tuple[str, list[str]]:
    """The name that a source is given, if any, and those of its columns."""
    if not isinstance(alias := node.args.get("alias"), exp.TableAlias):
        return "", []
    only(alias, "this", "columns")
    return name_of(alias.this, "table"), [name_of(each, "column") for each in alias.columns]
