"""Pieces of the engine's statements. They share their subtrees, so no node is ever changed."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

from hecache.sql._parse.constants import is_constant
from hecache.sql._parse.nodes import Node, call, identifier


def column(name: str, table: str | None = None) -> exp.Column:
    return exp.column(name, table=table, quoted=True)


def number(value: int) -> Node:
    return exp.Literal.number(value)


def enclosed(node: Node) -> Node:
    is_whole = isinstance(node, exp.Paren | exp.Column | exp.Anonymous | exp.Literal | exp.Case)
    return node if is_whole else exp.Paren(this=node)


def binary(kind: type[Node], left: Node, right: Node) -> Node:
    return kind(this=enclosed(left), expression=enclosed(right))


def negated(test: Node) -> Node:
    return exp.Not(this=enclosed(test))


def is_null(node: Node) -> Node:
    return exp.Is(this=enclosed(node), expression=exp.Null())


def not_null(node: Node) -> Node:
    return negated(is_null(node))


def connected(kind: type[Node], tests: Iterable[Node]) -> Node:
    return functools.reduce(lambda a, b: kind(this=a, expression=b), map(enclosed, tests))


def all_of(tests: Iterable[Node]) -> Node:
    return connected(exp.And, list(tests) or [binary(exp.EQ, number(1), number(1))])


def case(branches: Iterable[tuple[Node, Node]], default: Node | None = None) -> Node:
    return exp.Case(ifs=[exp.If(this=test, true=own) for test, own in branches], default=default)


def row_count() -> Node:
    return call("COUNT", exp.Star())


def ordered(nodes: Iterable[Node]) -> list[Node]:
    return [exp.Ordered(this=node, desc=False, nulls_first=True) for node in nodes]


def rank(keys: Sequence[Node], function: str = "DENSE_RANK") -> Node:
    """Numbers the groups from 1, alike in each statement and under the engine's collation."""
    # MySQL would take a whole number for a position.
    keys = [each for each in keys if not is_constant(each)]
    if not keys and function == "DENSE_RANK":
        return number(1)
    order = exp.Order(expressions=ordered(keys)) if keys else None
    return exp.Window(this=call(function), order=order, over="OVER")


def group_by(count: int) -> exp.Group | None:
    """By the first results."""
    return exp.Group(expressions=[number(i + 1) for i in range(count)]) if count else None


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=identifier(name))


def table(name: str, alias: str) -> Node:
    return exp.Table(this=identifier(name), alias=_alias(alias))


def derived(query: Node, alias: str) -> Node:
    return exp.Subquery(this=query, alias=_alias(alias))


def named(name: str, query: Node) -> Node:
    return exp.CTE(this=query, alias=_alias(name))


def select(results: dict[str, Node], source: Node | None = None, **clauses: Any) -> exp.Select:
    items = [
        exp.Alias(this=node, alias=identifier(name))
        for name, node in (results or {"c0": number(1)}).items()
    ]
    return exp.Select(expressions=items, from_=source and exp.From(this=source), **clauses)


def numbered(nodes: Iterable[Node], prefix: str) -> dict[str, Node]:
    return {f"{prefix}{i}": node for i, node in enumerate(nodes)}


def free_columns(node: Node) -> list[exp.Column]:
    """Those of sources outside the node. Every source has an alias of its own."""
    found = list(node.find_all(exp.Column, exp.TableAlias))
    inside = {each.name for each in found if isinstance(each, exp.TableAlias)} | {""}
    return [each for each in found if isinstance(each, exp.Column) and each.table not in inside]
