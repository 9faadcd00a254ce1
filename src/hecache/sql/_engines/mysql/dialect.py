"""The SQL of MySQL and MariaDB."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.generators.mysql import MySQLGenerator
from sqlglot.tokenizer_core import Token, TokenType

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    Node,
    bare,
    call,
    has_aggregate,
    integer,
    is_aggregate,
    own_nodes,
    refuse,
)
from hecache.sql._parse.printer import Printer

_REGROUPED = (exp.NullSafeEQ, exp.Like, exp.In, exp.Between)
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}


class MySQLDialect(Dialect):
    title = "MySQL"
    has_full_join = False
    updates_in_order = True

    grammar = "mysql"
    operators = frozenset({exp.Collate, exp.IntDiv})

    having_prefers_aliases = True
    using_columns_lead = True

    def render(self, node: Node) -> tuple[str, list[Any]]:
        return _Printer(self.grammar).bound(node)

    def string(self, token: Token, sql: str) -> str:
        """MySQL keeps the backslash of LIKE's two wildcards."""
        quote, inner = sql[token.start], sql[token.start + 1 : token.end]

        def character(match: re.Match[str]) -> str:
            if match[1] is None:
                return quote
            return match[0] if match[1] in "%_" else _ESCAPES.get(match[1], match[1])

        return re.sub(rf"\\(.)|{quote * 2}", character, inner, flags=re.DOTALL)

    def check_token(self, token: Token) -> None:
        if token.token_type == TokenType.DPIPE:
            refuse("the operator || on MySQL", "write OR, or CONCAT()")

    def check_node(self, node: Node) -> None:
        if isinstance(node, exp.Interval) and not node.args.get("unit"):
            refuse("an INTERVAL without a unit", "write INTERVAL 1 DAY")
        # The servers group `a <=> b < c` and `a NOT LIKE b LIKE c` differently from sqlglot.
        operand = node.expression if isinstance(node, exp.NullSafeEQ) else node.this
        if isinstance(node, _REGROUPED) and operand.meta.get("is_implied"):
            refuse("a bare comparison as an operand", "put it in parentheses")

    def as_number(self, node: Node) -> Node:
        return exp.Paren(this=exp.Add(this=exp.Paren(this=node.copy()), expression=integer(0)))

    def fingerprint(self, node: Node) -> Node:
        # The bytes themselves would not do, since a server may group by only the first of them.
        return call("SHA2", call("CAST", node.copy(), exp.Var(this="BINARY")), integer(256))


class _Printer(Printer, MySQLGenerator):
    SPELLINGS: ClassVar = {exp.NullSafeEQ: "<=>"}

    def interval_sql(self, expression: exp.Interval) -> str:
        return f"INTERVAL {self.sql(expression.this)} {expression.text('unit')}"

    def window_sql(self, expression: exp.Window) -> str:
        frame, order = expression.args.get("spec"), expression.args.get("order")
        has_offset = frame and frame.args["kind"] == "RANGE" and frame.find(exp.Literal)
        if has_offset and order and any(map(_moves_nulls, order.expressions)):
            refuse("on MySQL, NULLS FIRST or LAST in a RANGE frame with an offset", "leave it out")
        return super().window_sql(expression)

    def sort_key(self, key: exp.Ordered, text: str) -> str:
        is_descending = bool(key.args.get("desc"))
        own = f"{text} DESC" if is_descending else text
        if not _moves_nulls(key):
            return own
        return f"{self.operand(key.this)} IS {'NOT ' if is_descending else ''}NULL, {own}"

    def source(self, select: exp.Select) -> list[str]:
        return super().source(select) or ["FROM DUAL"]

    def select_sql(self, expression: exp.Select) -> str:
        is_grouped = expression.args.get("group") or has_aggregate(expression)
        if is_grouped and (having := expression.args.get("having")):
            _aggregate_keys(having, expression)
        _separate_windows(expression)
        return super().select_sql(expression)


def _moves_nulls(key: Node) -> bool:
    """MySQL takes NULL to be least, and has no NULLS FIRST or LAST."""
    return key.args.get("nulls_first") == bool(key.args.get("desc"))


def _separate_windows(select: exp.Select) -> None:
    """Starts each window's partition with a key of its own, which is the same for all rows.

    If the keys of one window start those of two others, MariaDB 10.11 may sort the rows once for
    all three, and give wrong values. It passes over a key that is plainly constant.
    """
    windows = [each for each in own_nodes(select) if isinstance(each, exp.Window)]
    lists = [
        (tuple(each.args.get("partition_by") or ()), each.args.get("order")) for each in windows
    ]
    numbers = {keys: number for number, keys in enumerate(dict.fromkeys(lists))}
    if len(numbers) < 3:
        return
    keys = [key for partition, _ in lists for key in partition]
    keys += [key.this for _, order in lists if order for key in order.expressions]
    if not (varying := next((k for k in keys if k.find(exp.Column) or has_aggregate(k)), None)):
        return
    for window, own in zip(windows, lists, strict=True):
        zero = exp.Mul(
            this=exp.Is(this=varying.copy(), expression=exp.Null()), expression=integer(0)
        )
        window.set("partition_by", [exp.Add(this=zero, expression=integer(numbers[own])), *own[0]])


def _aggregate_keys(having: Node, select: exp.Select) -> None:
    """In HAVING, MySQL knows a column only inside an aggregate, or if it is a whole key or result.

    A key has one value in each group, so its least value can stand for it.
    """
    group = select.args.get("group")
    whole = {bare(each.unalias()) for each in (*select.expressions, *(group or select).expressions)}
    sources = filter(None, (select.args.get("from_"), *(select.args.get("joins") or ())))
    tables = {each.this.alias_or_name for each in sources}
    found, rest = [], [having.this]
    while rest:
        node = rest.pop()
        if isinstance(node, exp.Column):
            found += [node] if node not in whole and node.table in tables else []
        elif node in whole and not has_aggregate(node) and _reads(node, tables):
            found.append(node)
        elif not is_aggregate(node) and not isinstance(node, exp.Query):
            rest += node.iter_expressions()
    for node in found:
        node.replace(call("MIN", node.copy()))


def _reads(node: Node, tables: set[str]) -> bool:
    return any(isinstance(each, exp.Column) and each.table in tables for each in own_nodes(node))
