"""One statement and its parameters into a syntax tree.

sqlglot translates between dialects, so it rewrites calls and casts as it reads them. Here every
call is made an `exp.Anonymous` first, which keeps the name and the arguments as they were written.
Every parameter and string becomes an `exp.Placeholder` that carries its value.
"""

from __future__ import annotations

import datetime as dt
import re
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as _Grammar
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from hecache._column.number import EncryptedNumber
from hecache.sql._types import timestamp, widened

Dialect = Literal["sqlite", "mysql"]
Node = exp.Expr


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPREADS = _names("VARIANCE VAR_POP VAR_SAMP STD STDDEV STDDEV_POP STDDEV_SAMP")
AGGREGATES = SPREADS | _names("SUM AVG COUNT MIN MAX")
# Each gives the same answer for the same row, since one query may take several statements.
_FUNCTIONS = AGGREGATES | _names(
    """
    CAST COALESCE IFNULL NULLIF IF IIF GREATEST LEAST
    ABS SIGN ROUND TRUNCATE FLOOR CEIL CEILING MOD POW POWER SQRT EXP LN LOG LOG2 LOG10
    LOWER UPPER LENGTH CHAR_LENGTH SUBSTR SUBSTRING LEFT RIGHT TRIM LTRIM RTRIM REPLACE INSTR
    CONCAT CONCAT_WS LPAD RPAD HEX
    DATE TIME DATETIME STRFTIME JULIANDAY YEAR QUARTER MONTH WEEK DAY DAYOFWEEK WEEKDAY HOUR
    MINUTE SECOND DATEDIFF DATE_ADD DATE_SUB DATE_FORMAT LAST_DAY
    """
)
EXTREMES = ("MIN", "MAX", "GREATEST", "LEAST")
# Where SQLite's functions take a time.
TIME_ARGUMENT = {"DATE": 0, "TIME": 0, "DATETIME": 0, "JULIANDAY": 0, "STRFTIME": 1}
# What sqlglot's parser takes of the stack for each pair of parentheses.
_FRAMES_A_LEVEL = 25
_CALL = "call$"
_INTERVAL = [T.INTERVAL, T.STRING]
_TYPE = re.compile(r"[A-Z]+( INTEGER)?( \( \d+( , \d+)? \))?")
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_VALUE_TYPES = (int, float, Decimal, str, bytes, dt.date)


def refuse(what: str, remedy: str = "see docs/reference/sql-queries.md for what is") -> NoReturn:
    raise ValueError(f"{what} is not supported; {remedy}")


def too_deep() -> ValueError:
    limit = sys.getrecursionlimit()
    return ValueError(
        f"the statement is nested too deeply for Python's recursion limit of {limit:,}, which "
        f"allows about {limit // _FRAMES_A_LEVEL} levels of parentheses; simplify it, or call "
        "sys.setrecursionlimit"
    )


def call_name(node: Node) -> str | None:
    """In capitals, if the node is a call."""
    return node.name if isinstance(node, exp.Anonymous) else None


def is_aggregate(node: Node) -> bool:
    # With several arguments, SQLite's MIN and MAX work row by row.
    name = call_name(node)
    return name in AGGREGATES and not (name in ("MIN", "MAX") and len(node.expressions) > 1)


def has_aggregate(node: Node) -> bool:
    return any(map(is_aggregate, node.walk()))


def bare(node: Node) -> Node:
    """Without the parentheses and plus signs around it."""
    while isinstance(node, exp.Paren | exp.Pos):
        node = node.this
    return node


def value_of(node: exp.Placeholder) -> Any:
    return node.meta["value"]


def only(node: Node, *allowed: str) -> None:
    """Refuses a node that has any other part than these."""
    for name, part in node.args.items():
        if name not in allowed and part is not None and part is not False and part != []:
            words = {"with_": "WITH", "locks": "FOR UPDATE", "db": "a database's name"}
            refuse(f"{words.get(name, name.strip('_').upper())} in {describe(node)}")


def describe(node: Node) -> str:
    """What a message calls the node. It never quotes a value."""
    if isinstance(node, exp.Command):
        return node.name.upper()
    words: dict[type[Node], str] = {
        exp.Subquery: "a subquery",
        exp.Window: "a window function (OVER)",
    }
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
    return call_name(node) or words.get(type(node), spaced)


def parse(sql: str, params: Any, dialect: Dialect) -> Node:
    """`params` is None, a sequence for `?`, or a mapping for `:name`.

    The tree is not yet checked: `only` does that for clauses, and rendering for expressions.
    """
    if not isinstance(sql, str):
        raise TypeError(f"the statement must be text, not {type(sql).__name__}")
    if "\0" in sql:
        refuse("a NUL character in a statement", "pass the value as a parameter")
    grammar = _Grammar.get_or_raise(dialect)
    values: list[Any] = []
    try:
        tokens = _checked(grammar.tokenize(sql), sql, dialect)
        # sqlglot would log the statement, values and all.
        if tokens[0].token_type in grammar.tokenizer_class.COMMANDS:
            refuse(tokens[0].text.upper())
        texts = _item_texts(tokens, sql)
        tokens = _with_values(_with_calls(tokens), sql, params, dialect, values)
        (tree,) = grammar.parser().parse(tokens, sql)
    except TokenError:
        raise ValueError("the statement has a quote or a comment that is never closed") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise too_deep() from None
        first = error.errors[0] if error.errors else {}
        place = f" near {first['highlight']!r} on line {first['line']}" if first else ""
        raise ValueError(f"the statement is not valid SQL{place}") from None
    except RecursionError:
        raise too_deep() from None
    if tree is None:
        raise ValueError("the statement is not valid SQL")
    tree.meta["items"] = texts
    for node in list(tree.walk()):
        if isinstance(node, exp.Anonymous):
            node.set("this", node.name.removeprefix(_CALL))
        elif isinstance(node, exp.Placeholder):
            node.meta["value"] = values[int(node.name[1:])]
        elif isinstance(node, exp.Column) and _is_word(node):
            node.replace(exp.Var(this=node.name))
    return tree


def _is_word(node: exp.Column) -> bool:
    """A cast's type and a collation are read as columns."""
    user = node.parent
    if isinstance(user, exp.Collate):
        return node is user.expression
    return user is not None and call_name(user) == "CAST" and node is user.expressions[-1]


def _token(kind: T, text: str, at: Token) -> Token:
    return Token(kind, text, at.line, at.col, at.start, at.end)


def _checked(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    starts = [0, *(token.end + 1 for token in tokens)]
    ends = [*(token.start for token in tokens), len(sql)]
    gaps = " ".join(sql[start:end] for start, end in zip(starts, ends, strict=True))
    if re.search(r"/\*M?!", gaps):
        refuse("a comment that MySQL executes (/*! */)", "remove it")
    while tokens and tokens[-1].token_type == T.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise ValueError("the statement is empty")
    for token, after in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
        kind = token.token_type
        token.comments = []
        if kind == T.SEMICOLON:
            refuse("more than one statement in a call", "send them one at a time")
        if (
            kind == T.MOD
            and after.start == token.end + 1
            and re.match(r"%(s\b|\(\w+\)s)", sql[token.start :])
        ):
            refuse("the placeholder %s", "write ? or :name")
        # sqlglot would read 0b11 as 0 AS b11, and 'a' 'b' as 'a' AS b.
        if kind == T.NUMBER and not _is_number(token, sql):
            refuse("this form of number", "write it in decimal, with a space before the next word")
        if kind == after.token_type == T.STRING and after is not token:
            refuse("one string right after another", "join them, or write AS before an alias")
        # MySQL gives these another precedence or meaning than sqlglot does.
        if kind == T.NOT and token.text == "!":
            refuse("the operator !", "write NOT")
        if kind == T.DPIPE and dialect == "mysql":
            refuse("the operator || on MySQL", "write OR, or CONCAT()")
    return tokens


def _is_number(token: Token, sql: str) -> bool:
    number = _NUMBER.match(sql, token.start)
    return number is not None and not re.match(r"\w", sql[number.end() : number.end() + 1])


def _item_texts(tokens: list[Token], sql: str) -> list[str]:
    """Each item of a SELECT as it was written, which names a column that has no alias."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[1:]:
        kind = token.token_type
        depth += (kind == T.L_PAREN) - (kind == T.R_PAREN)
        if depth == 0 and kind == T.FROM:
            break
        if depth == 0 and kind == T.COMMA:
            items.append([])
        elif items[-1] or kind not in (T.DISTINCT, T.ALL):
            items[-1].append(token)
    return [sql[item[0].start : item[-1].end + 1] for item in items if item]


def _with_calls(tokens: list[Token]) -> list[Token]:
    """Marks calls, and turns CAST(x AS type) into CAST(x, `type`)."""
    out: list[Token] = []
    opened: list[int] = []
    for token in tokens:
        if token.token_type == T.L_PAREN:
            if out and not (len(out) > 1 and out[-2].token_type in (T.INTO, T.DOT)):
                out[-1] = _as_call(out[-1], [each.token_type for each in out[-3:-1]])
            opened.append(len(out))
        elif token.token_type == T.R_PAREN and opened:
            start = opened.pop()
            if [each.token_type for each in out[max(start - 3, 0) : start - 1]] == _INTERVAL:
                # The standard's INTERVAL '90' DAY (3) only limits the digits.
                del out[start:]
                continue
            if out[start - 1].text == f"{_CALL}CAST":
                at = max(
                    (i for i in range(start, len(out)) if out[i].token_type == T.ALIAS),
                    default=start,
                )
                kind = " ".join(each.text.upper() for each in out[at + 1 :])
                if at == start or not _TYPE.fullmatch(kind):
                    refuse("this form of CAST", "write CAST(value AS type)")
                out[at:] = [_token(T.COMMA, ",", token), _token(T.IDENTIFIER, kind, token)]
        out.append(token)
    return out


def _as_call(token: Token, before: list[T]) -> Token:
    name = token.text.upper()
    if before == _INTERVAL or token.token_type == T.STRING or name == "EXTRACT":
        return token
    if name in _FUNCTIONS and token.token_type != T.IDENTIFIER:
        return _token(T.VAR, _CALL + name, token)
    if token.token_type in (T.VAR, T.IDENTIFIER):
        refuse(f"the function {name}")
    return token


def _with_values(
    tokens: list[Token], sql: str, params: Any, dialect: Dialect, values: list[Any]
) -> list[Token]:
    """Appends each value to `values`, and leaves its position in the statement."""
    if isinstance(params, str | bytes | set) or not isinstance(params, Iterable | None):
        raise TypeError(
            f"params must be a list for ? or a dict for :name, not {type(params).__name__}"
        )
    named = params if isinstance(params, Mapping) else {}
    listed = [] if params is None or isinstance(params, Mapping) else list(params)
    wanted = sum(token.token_type == T.PLACEHOLDER for token in tokens)
    if wanted != len(listed):
        raise ValueError(f"the statement has {wanted} ? but params lists {len(listed)} values")
    positional, rest = iter(listed), iter(tokens)
    out: list[Token] = []
    for token in rest:
        kind, before = token.token_type, out[-1] if out else token
        if kind == T.PLACEHOLDER:
            if sql[token.end + 1 : token.end + 2].isdigit():
                refuse("a numbered placeholder", "write ? or :name")
            value = _plain(next(positional))
        elif kind == T.COLON:
            name = sql[token.end + 1 : next(rest, token).end + 1]
            if name not in named:
                raise ValueError(f"params has no value for :{name}; pass a dict that names it")
            value = _plain(named[name])
        elif kind == T.STRING and before.token_type not in (T.INTERVAL, T.ALIAS):
            value = (
                token.text if dialect == "sqlite" else _unescaped(sql[token.start : token.end + 1])
            )
            if before.token_type != T.IDENTIFIER and before.text.upper() in ("DATE", "TIMESTAMP"):
                value = _moment(out.pop().text.upper(), value)
        elif kind == T.HEX_STRING:
            if sql[token.start] == "0":
                refuse("a number in hexadecimal", "write it in decimal, or bytes as x'..'")
            if len(token.text) % 2:
                raise ValueError("x'..' needs two hexadecimal digits for each byte")
            value = bytes.fromhex(token.text)
        else:
            out.append(token)
            continue
        out += [_token(T.COLON, ":", token), _token(T.VAR, f"p{len(values)}", token)]
        values.append(value)
    return out


def _unescaped(quoted: str) -> str:
    """By MySQL's rules, which keep the backslash of LIKE's two wildcards."""

    def character(match: re.Match[str]) -> str:
        if match[1] is None:
            return quoted[0]
        return match[0] if match[1] in "%_" else _ESCAPES.get(match[1], match[1])

    return re.sub(rf"\\(.)|{quoted[0] * 2}", character, quoted[1:-1], flags=re.DOTALL)


def _moment(kind: str, text: str) -> dt.date:
    moment, is_date = timestamp(text), kind == "DATE"
    if moment is None or (is_date and text != moment.date().isoformat()):
        form = "YYYY-MM-DD" if is_date else "YYYY-MM-DD HH:MM:SS"
        raise ValueError(f"{text!r} is not a {kind}; write it as {form}")
    return moment.date() if is_date else moment


def _plain(value: Any) -> Any:
    """A parameter as one of Python's own types, with every kind of null as None."""
    if isinstance(value, Decimal) and value.is_nan():
        return None
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, np.datetime64 | pd.Timestamp):
        if (stamp := pd.Timestamp(value)).nanosecond:
            raise ValueError("a parameter has nanoseconds, which SQL cannot hold; round it to 'us'")
        return stamp.to_pydatetime()
    if isinstance(value, np.float16 | np.float32):
        value = float(widened(np.array(value)))
    elif isinstance(value, np.floating):
        value = float(value)
    elif isinstance(value, np.generic) and not isinstance(value, np.timedelta64):
        value = value.item()
    elif isinstance(value, bytearray | memoryview):
        value = bytes(value)
    if isinstance(value, float | Decimal) and Decimal(value).is_infinite():
        raise ValueError("a parameter is infinite, which SQL cannot hold")
    if not isinstance(value, (*_VALUE_TYPES, EncryptedNumber)):
        raise TypeError(
            f"a parameter is a {type(value).__name__}; pass an int, a float, a Decimal, text, "
            "bytes, a date, a datetime or None, with one placeholder for each value"
        )
    return value
