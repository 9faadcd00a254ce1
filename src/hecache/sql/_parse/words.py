"""A statement that defines tables, word by word, with both MySQL's and SQLite's quotes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from sqlglot.tokenizer_core import Token, TokenType

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import refuse

_T = TypeVar("_T")

_WORD = r"""
    (?P<executed>/\*M?!)
  | (?P<space>\s+|(?:--|\#)[^\n]*|/\*.*?\*/)
  | (?P<bytes>[xX]'(?:[0-9a-fA-F]{2})*')
  | (?P<number>[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?![\w$]))
  | (?P<word>[\w$]+)
  | (?P<string>'(?:%s|'')*')
  | (?P<quoted>`(?:[^`]|``)*`|"(?:%s|"")*"|\[[^\]]*\])
  | (?P<unclosed>['"`\[]|/\*)
  | (?P<mark>.)
"""
# By whether a backslash escapes a quote.
_WORDS = {
    escapes: re.compile(_WORD % (inner % "'", inner % '"'), re.VERBOSE | re.DOTALL)
    for escapes, inner in ((True, r"[^%s\\]|\\."), (False, "[^%s]"))
}


def _string(sql: str, start: int, end: int, dialect: Dialect) -> str:
    text = sql[start + 1 : end - 1].replace(sql[start] * 2, sql[start])
    return dialect.string(Token(TokenType.STRING, text, 1, 1, start, end - 1), sql)


def scan(sql: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    escapes = _string(r"'\\'", 0, 4, dialect) == "\\"
    return (word for word in _WORDS[escapes].finditer(sql) if word.lastgroup != "space")


class Words:
    """A method that returns None or False has taken nothing. No error quotes a value."""

    def __init__(self, sql: str, dialect: Dialect) -> None:
        self._sql, self._dialect, self._at = sql, dialect, 0
        self._words = list(scan(sql, dialect))
        kinds = [word.lastgroup for word in self._words]
        if "executed" in kinds:
            refuse("a comment that MySQL executes (/*! */)", "remove it")
        if "unclosed" in kinds:
            raise ValueError("the statement has a quote or a comment that is never closed")
        while self._words and self._words[-1][0] == ";":
            self._words.pop()
        if any(word[0] == ";" for word in self._words):
            refuse("more than one statement in a call", "send them one at a time")

    def peek(self, ahead: int = 0) -> str:
        """A keyword in capitals or a mark, the kind of anything else, or "" at the end."""
        if self._at + ahead >= len(self._words):
            return ""
        word = self._words[self._at + ahead]
        return word[0].upper() if word.lastgroup in ("word", "mark") else str(word.lastgroup)

    def _next(self) -> re.Match[str]:
        self._at += 1
        return self._words[self._at - 1]

    def take(self, *phrases: str) -> str | None:
        """The first of these that comes next."""
        for phrase in phrases:
            words = phrase.split()
            if all(self.peek(ahead) == word for ahead, word in enumerate(words)):
                self._at += len(words)
                return phrase
        return None

    def fail(self, wanted: str) -> NoReturn:
        if not (found := self.peek()):
            raise ValueError(f"the statement ends where it needs {wanted}")
        line = self._sql.count("\n", 0, self._words[self._at].start()) + 1
        kinds = {"quoted": "a quoted name", "string": "a string", "number": "a number"}
        raise ValueError(
            f"the statement needs {wanted} on line {line}, and has {kinds.get(found, found)}"
        )

    def need(self, phrase: str) -> None:
        if not self.take(phrase):
            self.fail(phrase)

    def name(self, what: str) -> str:
        kind = self._words[self._at].lastgroup if self.peek() else None
        if kind not in ("word", "quoted", "string"):
            self.fail(f"the name of {what}")
        text = self._next()[0]
        if kind == "word":
            return text
        return text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])

    def count(self) -> int:
        if self.peek() != "number" or not re.fullmatch(r"\d{1,18}", self._words[self._at][0]):
            self.fail("a whole number")
        return int(self._next()[0])

    def constant(self) -> str | bytes | None:
        """A number as its text."""
        if (kind := self.peek()) == "number":
            return self._next()[0]
        if kind == "bytes":
            return bytes.fromhex(self._next()[0][2:-1])
        if kind == "string" or (kind == "quoted" and self._words[self._at][0][0] == '"'):
            return _string(self._sql, *self._next().span(), self._dialect)
        return None

    def listed(self, item: Callable[[], _T]) -> list[_T]:
        """Items with commas between them, in parentheses."""
        self.need("(")
        items = [item()]
        while self.take(","):
            items.append(item())
        self.need(")")
        return items
