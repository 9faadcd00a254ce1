"""Constant results of a SELECT that a server must not see, as in `WITH p AS (SELECT 'ops' AS d)`.

What becomes of such a result shows only after its SELECT is planned. So the planner marks those
that meet a secret value, and plans the query again with them on the client.
"""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from hecache.sql._parse.constants import Number
from hecache.sql._parse.nodes import Node, has_aggregate, value_of
from hecache.sql._plan import tokens
from hecache.sql._plan.rows import Rows
from hecache.sql._plan.values import Origin


def _selects(tree: Node) -> Iterator[exp.Select]:
    """Only the engine can run a recursive table, so it must have that table's constants."""

    def is_recursive(node: Node) -> bool:
        return isinstance(node, exp.CTE) and bool(node.meta["recursive"])

    return (each for each in tree.dfs(prune=is_recursive) if isinstance(each, exp.Select))


def origins(tree: Node) -> list[Origin]:
    """Gives one to each constant result in the tree."""
    found = []
    for item in (each for select in _selects(tree) for each in select.expressions):
        varies = item.find(exp.Column, exp.Query, exp.Window) or has_aggregate(item)
        if item.find(exp.Literal, exp.Placeholder) and not varies:
            found.append(item.meta.setdefault("origin", Origin()))
    return found


def origin_of(item: Node) -> Origin | None:
    own: Origin | None = item.meta.get("origin")
    return own


def results(select: Node, rows: Rows) -> set[Node]:
    """The constant results that stay on the client.

    Those are the marked ones, and text or a parameter that may say what chose the rows, as in
    `SELECT :d ... WHERE dept = :d`.
    """

    def may_choose(node: Node) -> bool:
        is_private = any(each.type.is_private for each in rows.masks)
        if is_private or any(map(tokens.has_sent, [*rows.tests, *rows.joins])):
            return node.find(exp.Placeholder) is not None
        is_number = isinstance(node, exp.Placeholder) and isinstance(value_of(node), Number)
        return is_number and bool(rows.masks)

    items = ((each.this, origin_of(each)) for each in select.expressions)
    return {node for node, origin in items if origin and (origin.meets_secret or may_choose(node))}
