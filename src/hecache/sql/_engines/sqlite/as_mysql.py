"""SQLite for clients that speak MySQL: a statement gets MySQL's meaning, or is refused."""

from __future__ import annotations

import contextlib
import datetime as dt
import inspect
import re
from decimal import Decimal
from typing import Any

from sqlglot import exp

from hecache.errors import Error
from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._engines.sqlite import mysql_functions as functions
from hecache.sql._engines.sqlite.backend import SQLite
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._engines.sqlite.functions import aggregate
from hecache.sql._engines.sqlite.mysql_functions import PREFIX, unlike
from hecache.sql._parse import constants, flow
from hecache.sql._parse.kinds import NUMBERS, TIMES, Kinds, selects
from hecache.sql._parse.nodes import (
    EXTREMES,
    Node,
    bare,
    call,
    identifier,
    integer,
    is_windowed,
    placeholder,
    swap,
    too_deep,
    words,
)
from hecache.sql._storage import clear_types, conversions
from hecache.sql._types import ClearType, timestamp

_RENAMED = {"IF": "IIF", "GREATEST": "MAX", "LEAST": "MIN"}
_FAMILIES = {**dict.fromkeys(NUMBERS, "number"), **dict.fromkeys(TIMES, "time")}
_FAMILIES |= {"text": "text", "bytes": "bytes"}
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.IntDiv)
_OF_TEXT = words(
    """
    LOWER UPPER LENGTH CHAR_LENGTH SUBSTR SUBSTRING LEFT RIGHT TRIM LTRIM RTRIM REPLACE INSTR CONCAT
    CONCAT_WS LPAD RPAD
    """
)
_CASTS = {"SIGNED": "int", "SIGNED INTEGER": "int", "DOUBLE": "float", "REAL": "float"}
_CASTS |= {"CHAR": "text", "DATE": "date", "DATETIME ( 6 )": "datetime"}
_DECIMAL = re.compile(r"DECIMAL(?: \( (\d+)(?: , (\d+))? \))?")


def _own(name: str, *arguments: Node) -> Node:
    return call(PREFIX + name, *arguments)


def _wrap(node: Node, name: str, *more: Node) -> None:
    swap(node, outer := _own(name))
    outer.set("expressions", [node, *more])


class MySQLOnSQLite(MySQLDialect):
    title = "SQLite"
    has_variance = False
    times_are_text = True
    functions = MySQLDialect.functions - words("IIF HEX TIME DATETIME STRFTIME JULIANDAY WEEK")
    operators = frozenset({exp.IntDiv})

    def __init__(self) -> None:
        super().__init__()
        self._engine = SQLiteDialect()

    def render(self, node: Node) -> tuple[str, list[Any]]:
        holder = exp.Paren(this=node.copy())
        translation = _Translation(self.kinds or Kinds(holder, {}))
        try:
            # Parents come first, so that they see their operands as those were written.
            for each in list(holder.walk()):
                if (new := translation.of(each)) is not None:
                    swap(each, new)
        except RecursionError:
            raise too_deep() from None
        return self._engine.render(holder.this)

    def assigned(self, node: Node, kind: ClearType) -> Node:
        if kind.kind == "bytes":
            return _own("OF_FAMILY", node.copy(), placeholder("bytes"))
        if kind.kind == "decimal":
            return _own(
                "AS_DECIMAL", node.copy(), *map(integer, (clear_types.digits(kind), kind.places))
            )
        target = {own: name for name, own in _CASTS.items()}.get(kind.kind, "SIGNED")
        return call("CAST", node.copy(), exp.Var(this=target))

    def as_number(self, node: Node) -> Node:
        return self._engine.as_number(node)

    def fingerprint(self, node: Node) -> Node:
        return self._engine.fingerprint(node)


class _Translation:
    def __init__(self, kinds: Kinds) -> None:
        self._kind = kinds.of

    def of(self, node: Node) -> Node | None:
        """What takes the node's place, if anything does. Its operands may be changed either way."""
        if isinstance(node, exp.Literal | exp.Placeholder):
            _require_digits(node, self._kind(node))
        elif isinstance(node, (*flow.ORDERING, *flow.EQUALITIES)):
            self._compare(list(node.iter_expressions()))
        elif isinstance(node, exp.Like):
            self._like(node)
        elif isinstance(node, exp.Case):
            if node.this:
                self._compare([node.this, *(each.this for each in node.args["ifs"])])
            results = [each.args["true"] for each in node.args["ifs"]]
            self._choose([*results, *filter(None, [node.args.get("default")])])
        elif isinstance(node, (*_ARITHMETIC, exp.BitwiseAnd, exp.BitwiseOr)):
            return self._arithmetic(node, node.key.upper(), node.this, node.expression)
        elif isinstance(node, exp.Extract):
            if node.this.name not in functions.PARTS:
                unlike(f"EXTRACT of {node.this.name}", f"extract {', '.join(functions.PARTS)}")
            return _own(node.this.name, node.expression)
        elif isinstance(node, exp.Anonymous):
            return self._call(node, node.name, node.expressions)
        elif isinstance(node, exp.Subquery):
            _limit_to_one_row(node)
        elif isinstance(node, exp.SetOperation) and not isinstance(node.parent, exp.SetOperation):
            for same in zip(*(each.expressions for each in selects(node)), strict=False):
                if {"number", "text"} <= {_FAMILIES.get(self._kind(each) or "") for each in same}:
                    unlike(f"{node.key.upper()} of numbers with text")
        return None

    def _compare(self, operands: list[Node]) -> None:
        """MySQL converts between text, numbers and times, where SQLite finds them unequal."""
        families = [_FAMILIES.get(self._kind(each) or "") for each in operands]
        texts = [_constant_text(each) for each in operands]
        known = {own for own, text in zip(families, texts, strict=True) if own and text is None}
        if len(known) > 1:
            unlike(f"comparing {' with '.join(sorted(known))}")
        family = known.pop() if known else None
        expected = family or ("text" if "text" in families else None)
        for operand, own, text in zip(operands, families, texts, strict=True):
            if text is not None and family:
                swap(operand, placeholder(_converted(text, family)))
            elif own is None and expected and not self._is_left_alone(operand):
                _wrap(operand, "OF_FAMILY", placeholder(expected))

    def _is_left_alone(self, node: Node) -> bool:
        """A column of an unknown kind is hecache's own, or converts constants by its affinity."""
        return isinstance(bare(node), exp.Column | exp.Query) or self._kind(node) == "null"

    def _choose(self, options: list[Node]) -> None:
        """If some options are text, MySQL makes text of them all."""
        if "text" in (kinds := list(map(self._kind, options))):
            for option, kind in zip(options, kinds, strict=True):
                if kind not in ("text", "null"):
                    self._require_spelling(option)
                    _wrap(option, "AS_TEXT")

    def _require_spelling(self, node: Node) -> None:
        if (kind := self._kind(node)) in ("decimal", "quotient", "float", "datetime"):
            unlike(
                f"taking a {kind} for text",
                "use DATE_FORMAT for a time, and convert a number in the application",
            )

    def _like(self, node: exp.Like) -> None:
        for operand in node.iter_expressions():
            self._require_spelling(operand)
        if self._kind(node.this) != "text":
            _wrap(node.this, "AS_TEXT")
        if not isinstance(node.parent, exp.Escape):
            text = _constant_text(node.expression)
            if text is None or text != functions.pattern(text):
                _wrap(node.expression, "PATTERN")
            swap(node, escape := exp.Escape(expression=placeholder("\\")))
            escape.set("this", node)

    def _arithmetic(self, node: Node, name: str, a: Node, b: Node) -> Node | None:
        if name == "ADD" and isinstance(a, exp.Interval):
            a, b = b, a
        if name in ("ADD", "SUB") and isinstance(b, exp.Interval):
            if (unit := b.text("unit").upper()) not in functions.UNITS:
                unlike(f"an INTERVAL of {unit}", f"use {', '.join(functions.UNITS)}")
            sign = -1 if name == "SUB" else 1
            return _own("SHIFTED", a, b.this, placeholder(unit), placeholder(sign))
        kind, kinds = self._kind(node), {self._kind(a), self._kind(b)}
        if kind == "float" and kinds <= set(NUMBERS) and name != "MOD":
            return None
        return _own(name, a, b, integer(int(kind == "decimal")))

    def _call(self, node: Node, name: str, arguments: list[Node]) -> Node | None:
        if name in functions.SCALARS and name != "MOD":
            _require_arguments(name, len(arguments) + (name in functions.ROUNDINGS))
        if name == "CAST":
            return self._cast(arguments[0], arguments[1].name)
        if name in ("MOD", "DATE_ADD", "DATE_SUB"):
            if len(arguments) != 2 or (name != "MOD") != isinstance(arguments[1], exp.Interval):
                raise _wrong_arguments(name)
            return self._arithmetic(node, name[-3:], *arguments)
        if name in ("SUM", "AVG"):
            self._sum(node, name, arguments[0])
            return None
        if name in (*EXTREMES, "NULLIF") and len(arguments) > 1:
            self._compare(list(arguments))
        elif name in ("COALESCE", "IFNULL", "IF"):
            self._choose(arguments[name == "IF" :])
        elif name in _OF_TEXT:
            for each in arguments:
                self._require_spelling(each)
        elif name in functions.ROUNDINGS:
            if name != "ROUND" and len(arguments) != (2 if name == "TRUNCATE" else 1):
                raise _wrong_arguments(name)
            is_double = self._kind(node) == "float"
            return _own(name, integer(int(is_double)), *arguments)
        if name in _RENAMED and len(arguments) < 2:
            raise _wrong_arguments(name)
        node.set("this", PREFIX + name if name in functions.SCALARS else _RENAMED.get(name, name))
        return None

    def _sum(self, node: Node, name: str, argument: Node) -> None:
        if (kind := self._kind(argument)) == "float" or (kind, name) == ("int", "SUM"):
            return
        if not is_windowed(node):
            node.set("this", PREFIX + ("EXACT_SUM" if (kind, name) == ("decimal", "SUM") else name))
        elif kind != "int":
            # Before 3.11, Python cannot give SQLite a window function.
            _wrap(argument, "OF_FAMILY", placeholder("whole"))

    def _cast(self, value: Node, target: str) -> Node:
        if sizes := _DECIMAL.fullmatch(target):
            digits, places = int(sizes[1] or 10), int(sizes[2] or 0)
            if not places <= min(digits, 30) <= digits <= 65:
                raise ValueError("DECIMAL(p, s) has up to 65 digits, of which up to 30 are places")
            return _own("AS_DECIMAL", value, integer(digits), integer(places))
        if (kind := _CASTS.get(target)) is None:
            unlike(f"CAST to {target}", f"cast to DECIMAL or {', '.join(_CASTS)}")
        if kind == "text":
            self._require_spelling(value)
        # MySQL takes half a double to the even number, and reads text only up to its point.
        if kind == "int" and (own := self._kind(value)) == "float":
            value = _own("ROUND", integer(1), value)
        elif kind == "int" and own == "text":
            value = _own("TRUNCATE", integer(0), value)
        if kind == "datetime":
            return _own("OF_FAMILY", value, placeholder("time"))
        return _own("DATE" if kind == "date" else f"AS_{kind.upper()}", value)


def _wrong_arguments(name: str) -> ValueError:
    return ValueError(f"{name} has the wrong arguments; see MySQL's manual")


def _require_arguments(name: str, count: int) -> None:
    try:
        inspect.signature(functions.SCALARS[name]).bind(*range(count))
    except TypeError:
        raise _wrong_arguments(name) from None


def _constant_text(node: Node) -> str | None:
    return value if isinstance(value := conversions.given(node), str) else None


def _converted(text: str, family: str) -> str | bytes | int | float | dt.datetime:
    if family == "number" and constants.NUMERAL.fullmatch(text):
        return functions.stored(Decimal(text), is_whole=text.lstrip("+-").isdigit())
    if family == "time" and (moment := timestamp(text)):
        return moment
    if family in ("number", "time"):
        unlike(f"comparing a {family} with text that is none", "write a number, or YYYY-MM-DD")
    return text.encode() if family == "bytes" else text


def _require_digits(node: Node, kind: str | None) -> None:
    if kind in ("int", "decimal") and not isinstance(node.parent, exp.Interval):
        number = constants.constant(node)
        is_lowest = number == 2**63 and isinstance(node.parent, exp.Neg)
        functions.stored(-number if is_lowest else number, is_whole=kind == "int")


def _limit_to_one_row(node: exp.Subquery) -> None:
    is_rows = isinstance(node.parent, exp.From | exp.Join | exp.CTE | exp.Query | exp.Exists)
    is_rows &= node.arg_key in ("this", "expression")
    if is_rows or node.arg_key == "query" or node.parent is None or node.parent.parent is None:
        return
    if name := node.selects[0].alias:
        rows = exp.From(this=exp.Subquery(this=node.this))
        only = _own("ONLY", exp.Column(this=identifier(name)))
        node.set("this", exp.Select(expressions=[only], from_=rows))


class SQLiteAsMySQL(SQLite):
    dialect = MySQLOnSQLite

    def __init__(self, path: str | None = None) -> None:
        super().__init__(path)
        self.run("PRAGMA case_sensitive_like = ON")
        connection, recording = self._connection, self._failures.recording
        for name, function in functions.SCALARS.items():
            connection.create_function(
                PREFIX + name, -1, recording(name, function), deterministic=True
            )
        for name, kind in functions.AGGREGATES.items():
            connection.create_aggregate(PREFIX + name, 1, aggregate(name, kind, self._failures))

    @classmethod
    def shared(cls, path: str | None) -> SQLiteAsMySQL:
        """Without a write-ahead log, a slow reader holds up a writer, and that one all readers."""
        backend = cls(path)
        # This fails for a file that cannot be written, which has no writers to hold up.
        with contextlib.suppress(Error):
            backend.run("PRAGMA journal_mode = WAL")
        return backend
