"""A client's statement in the form that the library takes.

The library reads MySQL's strings and escapes itself. What it has no syntax for, such as a variable
or a string of raw bytes, becomes one more parameter here.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot.tokenizer_core import Token, TokenType

from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._parse.nodes import refuse
from hecache.sql._parse.statement import MAX_LENGTH
from hecache.sql._proxy.refusals import Code, Refusal

_STRING = "|".join(rf"{q}[^{q}\\]*(?:(?:\\.|{q}{q})[^{q}\\]*)*{q}" for q in "'\"")
_WORD = re.compile(
    rf"""
    (?P<comment>(?:--(?=\s|$)|\#)[^\n]*|/\*.*?\*/)
  | (?:(?P<introducer>_binary|_utf8mb[34]|_utf8|n(?='))\s*)?
    (?:(?P<string>{_STRING})|(?P<hex>x'[0-9a-f]*'|0x[0-9a-f]+\b))
  | @@(?:(?:session|local|global)\.)?(?P<variable>\w+)
  | (?P<name>[\w$]+|`[^`]*(?:``[^`]*)*`)(?P<after>\s*\(\s*(?:\d\s*)?\)|\.)?
  | (?P<unclosed>['"`]|/\*)
  | [?();]
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# Bytes that were not text in the client's character set.
_UNDECODED = re.compile("[\udc80-\udcff]")
_LOCKING = re.compile(r"FOR\s+(UPDATE|SHARE)|LOCK\s+IN\s+SHARE\s+MODE", re.IGNORECASE)
# Some frameworks end each statement with a comment.
_REST = re.compile(r"[\s;]*(?:(?:/\*(?!M?!)(?:[^*]|\*(?!/))*\*/|(?:--\s|#)[^\n]*(?:\n|\Z))[\s;]*)*")
_DUAL = re.compile(r"\s+DUAL\b(?![.$])", re.IGNORECASE)
_BEFORE_TABLES = ("JOIN", "INTO", "UPDATE", "TABLE", "EXISTS")
# These need no parentheses.
_KEYWORDS = ("CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_USER", "LOCALTIMESTAMP", "UTC_TIMESTAMP")
_MARK = re.compile(r"\(\?/\*(\d+)\*/\)")
_DIALECT = MySQLDialect()


def _scan(sql: str) -> Iterator[re.Match[str]]:
    if len(sql) > MAX_LENGTH:
        raise Refusal(
            Code.PACKET_TOO_LARGE,
            f"a statement may have {MAX_LENGTH:,} characters; split it, or prepare it and send "
            "long values as parameters",
        )
    for word in _WORD.finditer(sql):
        if word["unclosed"]:
            raise Refusal(
                Code.SYNTAX, "the statement has a quote or a comment that is never closed"
            )
        if not word["comment"]:
            yield word


def count_parameters(sql: str) -> int:
    return sum(word[0] == "?" for word in _scan(sql))


def first_word(sql: str) -> str:
    """In capitals, or "" if there is none."""
    return next(((word["name"] or word[0]).upper() for word in _scan(sql) if word[0] != ";"), "")


@dataclass
class Statement:
    sql: str = ""
    params: list[Any] = field(default_factory=list)
    # Whether it ended in FOR UPDATE or the like.
    locks: bool = False
    # What the client wrote, by the position of the parameter that took its place.
    written: dict[int, str] = field(default_factory=dict)

    def label(self, label: str) -> str:
        """A result with no alias is named after its text."""
        return _MARK.sub(lambda mark: self.written.get(int(mark[1]), mark[0]), label)

    def bind(self, value: Any, written: str) -> str:
        self.written[len(self.params)] = _UNDECODED.sub("?", written)
        self.params.append(value)
        return f"(?/*{len(self.params) - 1}*/)"


@dataclass
class Context:
    database: str
    codec: str
    variable: Callable[[str], Any]
    # The functions of the connection, by name. Each takes the digit in its parentheses, or 0.
    functions: Mapping[str, Callable[[int], Any]]


def adapted(sql: str, params: Sequence[Any], context: Context, *, binds: bool = True) -> Statement:
    """Without `binds`, as for CREATE TABLE, this only takes out the database's name."""
    statement, given = Statement(), iter(params)
    pieces, done, before = [], 0, ""
    # For each open parenthesis, whether FROM there is followed by a table, unlike in EXTRACT.
    levels = [False]
    for word in _scan(sql):
        new, name = None, (word["name"] or word[0]).upper()
        if word[0] == "?":
            if (value := next(given, given)) is given:
                raise Refusal(Code.SYNTAX, "the statement has a ?; prepare it, or write the value")
            statement.params.append(value)
        elif name == "(":
            levels.append(False)
        elif name == ")":
            levels = levels[:-1] or levels
        elif name in ("SELECT", "DELETE"):
            levels[-1] = True
        elif word["after"] == ".":
            is_table = before in _BEFORE_TABLES or (before == "FROM" and levels[-1])
            is_table |= before == "ON" and not binds
            if _unquoted(word["name"]) == context.database and (is_table or _has_third_part(word)):
                new = ""
        elif name == "FROM" and (dual := _DUAL.match(sql, word.end())):
            pieces.append(sql[done : word.start()])
            done = dual.end()
        elif name in ("FOR", "LOCK") and _ends_in_locking(word):
            statement.locks, sql = True, sql[: word.start()]
            break
        elif binds and not sql.endswith(".", 0, word.start()):
            new = _replacement(word, statement, context)
        if new is not None:
            pieces += [sql[done : word.start()], new]
            done = word.end()
        before = name
    statement.sql = "".join([*pieces, sql[done:]])
    if _UNDECODED.search(statement.sql):
        refuse("a name or a comment that is not in the connection's character set", "use utf8mb4")
    return statement


def _ends_in_locking(word: re.Match[str]) -> bool:
    clause = _LOCKING.match(word.string, word.start())
    return clause is not None and _REST.fullmatch(word.string, clause.end()) is not None


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name[0] == "`" else name


def _has_third_part(word: re.Match[str]) -> bool:
    following = _WORD.match(word.string, word.end())
    return following is not None and following["after"] == "."


def _replacement(word: re.Match[str], statement: Statement, context: Context) -> str | None:
    is_binary = (word["introducer"] or "").lower() == "_binary"
    if word["variable"]:
        return statement.bind(context.variable(word["variable"]), word[0])
    if word["hex"] and is_binary:
        digits = word["hex"][2:].rstrip("'")
        return f"x'{digits if word['hex'][0] != '0' else '0' * (len(digits) % 2) + digits}'"
    if string := word["string"]:
        is_binary = is_binary or bool(_UNDECODED.search(string))
        if not is_binary and "\0" not in string:
            return string if word["introducer"] else None
        value = _DIALECT.string(Token(TokenType.STRING, "", 1, 1, 0, len(string) - 1), string)
        data = value.encode(context.codec, "surrogateescape")
        return statement.bind(data if is_binary else value, word[0])
    name = (word["name"] or "").upper()
    if name in context.functions and (word["after"] or name in _KEYWORDS):
        digit = re.sub(r"\D", "", word["after"] or "")
        return statement.bind(context.functions[name](int(digit or 0)), word[0])
    return None
