"""Where a value goes unchanged, as through parentheses, COALESCE or the results of a CASE."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from hecache.sql._parse.nodes import EXTREMES, PICKS, QUANTILES, Node, call_name

_CHOOSING = (*EXTREMES, "COALESCE", "IFNULL", "NULLIF")
_OF_ANOTHER_ROW = (*PICKS, *QUANTILES)
ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)


def _passed_on(node: Node) -> list[Node]:
    if isinstance(node, exp.Paren | exp.Pos | exp.Alias | exp.Ordered | exp.Window | exp.Subquery):
        return [node.this]
    if isinstance(node, exp.Select) and len(node.expressions) == 1:
        return node.expressions
    if isinstance(node, exp.SetOperation):
        return [node.this, node.expression]
    if call_name(node) in _OF_ANOTHER_ROW:
        return node.expressions[::2]
    if isinstance(node, exp.Case):
        return [*node.args["ifs"], *filter(None, [node.args.get("default")])]
    if isinstance(node, exp.If):
        return [node.args["true"]]
    if call_name(node) in ("IF", "IIF"):
        return node.expressions[1:]
    is_choice = call_name(node) in _CHOOSING or isinstance(node, exp.Distinct)
    return node.expressions if is_choice else []


def origins(node: Node) -> list[Node]:
    """The nodes whose value this one may have."""
    return [origin for part in _passed_on(node) for origin in origins(part)] or [node]


def outermost(node: Node) -> Node:
    """The largest expression that may have this node's value."""
    while node.parent and any(part is node for part in _passed_on(node.parent)):
        node = node.parent
    return node


def companions(node: Node) -> Iterator[Node]:
    """The nodes whose value may stand in for this one's, be compared with it, or be set to it."""
    top = outermost(node)
    parts = [top]
    if isinstance(test := top.parent, exp.In) and top is not test.this:
        parts.append(test.this)
    elif isinstance(test, exp.If) and test.parent and test.parent.this:
        # As in CASE column WHEN node.
        parts.append(test.parent.this)
    elif isinstance(test, ORDERING + EQUALITIES):
        parts = list(test.iter_expressions())
    return (origin for part in parts for origin in origins(part))
