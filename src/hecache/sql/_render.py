"""Clear expressions back into SQL. This is the allow-list: what has no rule here is refused.

Operators come out in the order that they went in, so the server's own precedence applies to them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any

from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache.sql import _constants, _flow
from hecache.sql._old_parse import (
    TIME_ARGUMENT,
    Dialect,
    Node,
    call_name,
    describe,
    only,
    refuse,
    value_of,
)

COMPARISONS: dict[type[Node], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_OPERATORS: dict[type[Node], str] = COMPARISONS | {
    exp.Is: "IS",
    exp.Like: "LIKE",
    exp.Glob: "GLOB",
    exp.Escape: "ESCAPE",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "DIV",
    exp.Mod: "%",
    exp.DPipe: "||",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
}
# Beside these, sqlglot and a server may disagree on where an operand ends.
_LOOSE = (exp.Mod, exp.DPipe, exp.Collate, exp.BitwiseAnd, exp.BitwiseOr)


def check_operands(node: Node) -> None:
    """The dialects read `a = b < c` and `a IS NULL + 1` differently."""
    if isinstance(node, exp.Predicate) or type(node) in _OPERATORS.keys() - {exp.Escape}:
        parts = (node.args.get(name) for name in ("this", "expression", "low", "high"))
        if any(isinstance(part, exp.Predicate | exp.Not | exp.Escape) for part in parts):
            refuse("a bare comparison as an operand", "put it in parentheses")


def chain(node: Node) -> list[Node]:
    """The operands of a run of AND or of OR, which may be too long to recurse into."""
    operands = []
    kind = type(node)
    while type(node) is kind:
        operands.append(node.expression)
        node = node.this
    return [node, *reversed(operands)]


class Renderer:
    """Makes pieces of SQL with marks for their values, to be joined as text and then bound.

    Equal expressions give equal text.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._values: list[Any] = []
        self._marks: dict[tuple[type, str], str] = {}
        # SQLite would read the clock again for each statement.
        self._now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def value(self, value: Any) -> str:
        if isinstance(value, EncryptedNumber):
            refuse("an encrypted parameter in a clear expression", "decrypt it first")
        identity = (type(value), repr(value))
        if identity not in self._marks:
            self._marks[identity] = f"\0{len(self._values)}\0"
            self._values.append(value)
        return self._marks[identity]

    def bind(self, sql: str) -> tuple[str, list[Any]]:
        """A statement with `?` for each value, and the values."""
        pieces = sql.split("\0")
        return "?".join(pieces[::2]), [self._values[int(index)] for index in pieces[1::2]]

    def column(self, node: exp.Column) -> str:
        refuse(f"the column {node.name!r} in this place", "write a constant")

    def listed(self, nodes: Iterable[Node]) -> str:
        return ", ".join(map(self.sql, nodes))

    def sql(self, node: Node) -> str:
        check_operands(node)
        if (folded := self._folded(node)) is not None:
            return folded
        if operator := _OPERATORS.get(type(node)):
            only(node, "this", "expression", "typed", "safe", "negate")
            if node.args.get("negate"):
                operator = "IS NOT" if operator == "IS" else f"NOT {operator}"
            return f"{self.sql(node.this)} {operator} {self.sql(node.expression)}"
        match node:
            case exp.And() | exp.Or():
                return f" {node.key.upper()} ".join(map(self.sql, chain(node)))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                same = "IS" if self.dialect == "sqlite" else "<=>"
                test = f"{self.sql(node.this)} {same} {self.sql(node.expression)}"
                return test if isinstance(node, exp.NullSafeEQ) else f"NOT ({test})"
            case exp.Column():
                return self.column(node)
            case exp.Placeholder():
                is_now = self.dialect == "sqlite" and _is_now(node)
                return self.value(self._now if is_now else value_of(node))
            case exp.Literal():
                return self.value(node.name) if node.is_string else _word(node)
            case exp.Null():
                return "NULL"
            case exp.Boolean():
                return "TRUE" if node.this else "FALSE"
            case exp.Paren():
                return f"({self.sql(node.this)})"
            case exp.Pos():
                return f"+ {self.sql(node.this)}"
            case exp.Neg():
                return f"- {self.sql(node.this)}"
            case exp.Not():
                return f"NOT ({self.sql(node.this)})"
            case exp.Between():
                only(node, "this", "low", "high")
                low, high = self.sql(node.args["low"]), self.sql(node.args["high"])
                return f"{self.sql(node.this)} BETWEEN {low} AND {high}"
            case exp.In():
                if node.args.get("query"):
                    refuse("a subquery")
                only(node, "this", "expressions")
                return f"{self.sql(node.this)} IN ({self.listed(node.expressions)})"
            case exp.Case():
                return self._case(node)
            case exp.Collate():
                return f"{self.sql(node.this)} COLLATE {_word(node.expression)}"
            case exp.Interval() if self.dialect == "mysql" and node.args.get("unit"):
                return f"INTERVAL {self.sql(node.this)} {_word(node.args['unit'])}"
            case exp.Extract() if self.dialect == "mysql":
                return f"EXTRACT({_word(node.this)} FROM {self.sql(node.expression)})"
            case exp.Anonymous():
                return self._call(node)
        refuse(describe(node))

    def _folded(self, node: Node) -> str | None:
        """SQLite has no INTERVAL, and in its floats 0.06 + 0.01 is below 0.07."""
        if self.dialect != "sqlite" or not isinstance(node, exp.Add | exp.Sub | exp.Mul):
            return None
        if (moment := _constants.moment(node)) is not None:
            return self.value(moment)
        numbers = exp.Literal | exp.Paren | exp.Neg | exp.Add | exp.Sub | exp.Mul
        if isinstance(node.parent, _LOOSE) or not all(isinstance(n, numbers) for n in node.walk()):
            return None
        result = _constants.number(node)
        return None if isinstance(result, int) else self.value(float(result))

    def _case(self, node: exp.Case) -> str:
        words = ["CASE", self.sql(node.this)] if node.this else ["CASE"]
        for branch in node.args["ifs"]:
            words += ["WHEN", self.sql(branch.this), "THEN", self.sql(branch.args["true"])]
        if default := node.args.get("default"):
            words += ["ELSE", self.sql(default)]
        return " ".join([*words, "END"])

    def _call(self, node: Node) -> str:
        name, arguments = call_name(node), node.expressions
        if name == "CAST" and len(arguments) == 2:
            return f"CAST({self.sql(arguments[0])} AS {arguments[1].name})"
        if len(arguments) == 1 and isinstance(arguments[0], exp.Star) and name == "COUNT":
            only(arguments[0])
            return "COUNT(*)"
        if len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
            only(arguments[0], "expressions")
            return f"{name}(DISTINCT {self.listed(arguments[0].expressions)})"
        if self.dialect == "sqlite" and len(arguments) == TIME_ARGUMENT.get(name or ""):
            return f"{name}({', '.join([*map(self.sql, arguments), self.value(self._now)])})"
        return f"{name}({self.listed(arguments)})"


def _is_now(node: exp.Placeholder) -> bool:
    """Whether it makes one of SQLite's functions read the clock, as leaving the time out does."""
    if not isinstance(value := value_of(node), str) or value.lower() != "now":
        return False
    argument = _flow.outermost(node)
    name = call_name(argument.parent) if argument.parent else None
    return name in TIME_ARGUMENT and argument.index == TIME_ARGUMENT[name]


def _word(node: Node) -> str:
    """A number, a unit or a collation, which cannot be a parameter."""
    if not isinstance(node, exp.Literal | exp.Var | exp.Column | exp.Identifier):
        refuse(describe(node))
    if not re.fullmatch(r"[\w.]+([eE][+-]\d+)?", node.name, re.ASCII):
        refuse(f"the word {node.name!r}")
    return node.name
