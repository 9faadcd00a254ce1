"""SQLite's SQL."""

from __future__ import annotations

import datetime as dt
import sqlite3
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.generators.sqlite import SQLiteGenerator

from hecache.sql._parse import constants, flow
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    Node,
    call,
    describe,
    has_aggregate,
    integer,
    placeholder,
    refuse,
    swap,
    value_of,
)
from hecache.sql._parse.printer import Printer

# Where SQLite's functions take a time.
_TIME_ARGUMENT = {"DATE": 0, "TIME": 0, "DATETIME": 0, "JULIANDAY": 0, "STRFTIME": 1}
_DATE_PARTS = {
    "YEAR": "%Y",
    "QUARTER": "%m",
    "MONTH": "%m",
    "DAY": "%d",
    "DOW": "%w",
    "DOY": "%j",
    "HOUR": "%H",
    "MINUTE": "%M",
    "SECOND": "%S",
}
# Beside these, sqlglot and SQLite may disagree on where an operand ends.
_LOOSE = (exp.Mod, exp.DPipe, exp.Collate, exp.BitwiseAnd, exp.BitwiseOr)
_ARITHMETIC = (exp.Literal, exp.Paren, exp.Neg, exp.Add, exp.Sub, exp.Mul)


class SQLiteDialect(Dialect):
    title = "SQLite"
    has_full_join = sqlite3.sqlite_version_info >= (3, 39)
    has_variance = False
    has_decimals = False
    times_are_text = True

    grammar = "sqlite"
    operators = frozenset({exp.Glob, exp.Collate, exp.DPipe})

    has_aliases_in_where = True
    columns_are_aliases = False
    names_results_under_collate = True
    comma_binds_loosely = False
    with_is_recursive = True

    def __init__(self) -> None:
        # SQLite would read the clock again for each statement.
        self._now = dt.datetime.now(dt.timezone.utc).isoformat(timespec="milliseconds")

    def render(self, node: Node) -> tuple[str, list[Any]]:
        return _Printer(self._now).bound(node)

    def check_node(self, node: Node) -> None:
        if isinstance(node, exp.Extract) and node.this.name not in _DATE_PARTS:
            refuse(f"EXTRACT of {node.this.name} on SQLite", "use STRFTIME")
        if isinstance(node, exp.Interval) and not (node.parent and constants.moment(node.parent)):
            refuse(
                f"on SQLite, an {describe(node)} other than whole days, weeks, months or years "
                "after a constant date",
                "write DATE(value, '+1 day')",
            )

    def integer_test(self, node: Node) -> Node:
        return exp.EQ(this=call("TYPEOF", node.copy()), expression=placeholder("integer"))

    def fingerprint(self, node: Node) -> Node:
        # QUOTE tells 1 from 1.0, but it ends a text at a NUL, and it keeps the collation.
        is_text = exp.EQ(this=call("TYPEOF", node.copy()), expression=placeholder("text"))
        digits = exp.DPipe(this=placeholder("t"), expression=call("HEX", node.copy()))
        return exp.Case(ifs=[exp.If(this=is_text, true=digits)], default=call("QUOTE", node.copy()))


class _Printer(Printer, SQLiteGenerator):
    SPELLINGS: ClassVar = {exp.NullSafeEQ: "IS"}
    CONCATENATES_FIRST = True

    def __init__(self, now: str) -> None:
        super().__init__("sqlite")
        self._now = now

    def adapted(self, node: Node) -> Node:
        holder = exp.Paren(this=node)
        rest = [node]
        while rest:
            each = rest.pop()
            value = _folded(each) if isinstance(each, exp.Add | exp.Sub | exp.Mul) else None
            if value is None:
                rest += each.iter_expressions()
            elif not isinstance(value, int):
                swap(each, placeholder(value))
        adapted: Node = holder.this
        return adapted

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        if expression.name == "SUBSTRING":
            expression.set("this", "SUBSTR")
        if (position := _TIME_ARGUMENT.get(expression.name)) == len(expression.expressions):
            expression.append("expressions", placeholder(self._now))
        elif position is not None and position < len(expression.expressions):
            for origin in flow.origins(expression.expressions[position]):
                value = value_of(origin) if isinstance(origin, exp.Placeholder) else None
                if isinstance(value, str) and value.lower() == "now":
                    origin.replace(placeholder(self._now))
        return super().anonymous_sql(expression)

    def extract_sql(self, expression: exp.Extract) -> str:
        part = expression.this.name
        digits = call("STRFTIME", placeholder(_DATE_PARTS[part]), expression.expression.copy())
        number = f"CAST({self.sql(digits)} AS INTEGER)"
        return f"(({number} + 2) / 3)" if part == "QUARTER" else number

    def sort_key(self, key: exp.Ordered, text: str) -> str:
        is_descending = bool(key.args.get("desc"))
        if key.args.get("nulls_first") == is_descending:
            return super().sort_key(key, text)
        return f"{text} DESC" if is_descending else text

    def select_sql(self, expression: exp.Select) -> str:
        items = expression.expressions
        if (
            not expression.args.get("group")
            and any(has_aggregate(each) for each in _after_groups(expression))
            and not any(map(has_aggregate, items))
        ):
            # SQLite makes one group of all rows only if there is an aggregate among the results.
            first = items[0].unalias()
            always = exp.GTE(this=call("COUNT", exp.Star()), expression=integer(0))
            first.replace(exp.Case(ifs=[exp.If(this=always, true=first.copy())]))
        return super().select_sql(expression)

    def enclosed(self, query: str) -> str:
        return f"SELECT * FROM ({query})"


def _after_groups(select: exp.Select) -> list[Node]:
    return [clause for name in ("having", "order") if (clause := select.args.get(name))]


def _folded(node: Node) -> dt.date | float | None:
    """SQLite has no INTERVAL, and in its floats 0.06 + 0.01 is below 0.07."""
    if (moment := constants.moment(node)) is not None:
        return moment
    if isinstance(node.parent, _LOOSE) or not all(isinstance(n, _ARITHMETIC) for n in node.walk()):
        return None
    result = constants.number(node)
    return result if isinstance(result, int) else float(result)
