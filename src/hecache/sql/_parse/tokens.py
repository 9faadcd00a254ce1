"""The checks and changes that a statement's tokens get before sqlglot parses them.

sqlglot translates between dialects, so it rewrites calls and casts as it reads them. A call whose
name it does not know keeps its arguments as they were written, so every name gets a mark.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import CASTS, refuse

# A statement cannot hold this character, so no name of the user's starts with it.
CALL = "\0"
# This comment tells the user's parentheses from those that sqlglot adds.
WRITTEN = "written"
CAST_TYPE = re.compile(r"[A-Z][A-Z\d_]*( INTEGER| PRECISION)?( \( \d+( , \d+)? \))?")
NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_INTERVAL = [T.INTERVAL, T.STRING]
_FORMAT = re.compile(r"%(s\b|\(\w+\)s)")
# These come before a parenthesis and are no calls, though sqlglot has no token for them.
_KEYWORDS = ("EXCLUDE", "MATERIALIZED")
_PARTED = ("SUBSTRING", "SUBSTR", "EXTRACT")
_AFTER_ITEMS = {T.FROM, T.WHERE, T.GROUP_BY, T.HAVING, T.ORDER_BY, T.LIMIT}
_AFTER_ITEMS |= {T.UNION, T.INTERSECT, T.EXCEPT}


def token_at(at: Token, kind: T, text: str) -> Token:
    return Token(kind, text, at.line, at.col, at.start, at.end)


def checked(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    starts = [0, *(token.end + 1 for token in tokens)]
    ends = [*(token.start for token in tokens), len(sql)]
    gaps = " ".join(sql[start:end] for start, end in zip(starts, ends, strict=True))
    if re.search(r"/\*M?!", gaps):
        refuse("a comment that MySQL executes (/*! */)", "remove it")
    while tokens and tokens[-1].token_type == T.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise ValueError("the statement is empty")
    out = []
    for token, after in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
        kind = token.token_type
        token.comments = [WRITTEN] if kind == T.L_PAREN else []
        if kind == T.SEMICOLON:
            refuse("more than one statement in a call", "send them one at a time")
        if kind == T.MOD and _FORMAT.match(sql, token.start):
            refuse("the placeholder %s", "write ? or :name")
        if kind == T.PARAMETER:
            refuse(f"a variable or a placeholder with {token.text}", "write ? or :name")
        # sqlglot would read 0b11 as 0 AS b11, and 'a' 'b' as 'a' AS b.
        if kind == T.NUMBER and not _is_number(token, sql):
            refuse("this form of number", "write it in decimal, with a space before the next word")
        if kind == after.token_type == T.STRING and after is not token:
            refuse("one string right after another", "join them, or write AS before an alias")
        # MySQL gives this another precedence than sqlglot does.
        if kind == T.NOT and token.text == "!":
            refuse("the operator !", "write NOT")
        dialect.check_token(token)
        if kind == T.QDCOLON:
            out += [token_at(token, T.PLACEHOLDER, "?"), token_at(token, T.DCOLON, "::")]
        else:
            out.append(token)
    return out


def _is_number(token: Token, sql: str) -> bool:
    number = NUMBER.match(sql, token.start)
    return number is not None and not re.match(r"\w", sql[number.end() : number.end() + 1])


def item_texts(tokens: list[Token], sql: str) -> list[list[str]]:
    """The items of each SELECT as they were written, which name the results that have no alias.

    A SELECT's position in the list becomes a comment on its token, and so on its node.
    """
    selects: list[list[list[int]]] = []
    # For each open parenthesis, the spans of the items that are being read directly inside it.
    levels: list[list[list[int]] | None] = [None]
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        kind = token.token_type
        if kind == T.R_PAREN and len(levels) > 1:
            levels.pop()
        items = levels[-1]
        if kind == T.SELECT:
            token.comments = [str(len(selects))]
            selects.append([[]])
            levels[-1] = selects[-1]
        elif kind in _AFTER_ITEMS and before.token_type not in (T.DISTINCT, T.DOT):
            levels[-1] = None
        elif items and kind == T.COMMA:
            items.append([])
        elif items and (items[-1] or kind not in (T.DISTINCT, T.ALL)):
            items[-1] = [items[-1][0] if items[-1] else token.start, token.end + 1]
        if kind == T.L_PAREN:
            levels.append(None)
    return [[sql[span[0] : span[1]] for span in spans if span] for spans in selects]


@dataclass
class _Open:
    """A parenthesis that is not yet closed."""

    position: int
    call: str
    has_from: bool = False

    def is_parted_by(self, kind: T) -> bool:
        return self.call in _PARTED and kind == (T.FOR if self.has_from else T.FROM)


def with_calls(tokens: list[Token], dialect: Dialect) -> list[Token]:
    """Marks calls, and puts commas for the AS, FROM and FOR of CAST, EXTRACT and SUBSTRING."""
    out: list[Token] = []
    opened: list[_Open] = []
    for token in tokens:
        kind = token.token_type
        if kind == T.L_PAREN:
            is_call = bool(out) and _is_call(out[-1], out[-3:-1], dialect)
            opened.append(_Open(len(out), out[-1].text.upper() if is_call else ""))
            if is_call:
                quote = CALL if out[-1].token_type == T.IDENTIFIER else ""
                out[-1] = token_at(out[-1], T.VAR, CALL + quote + out[-1].text)
        elif kind == T.R_PAREN and opened:
            last = opened.pop()
            before = out[max(last.position - 3, 0) : last.position - 1]
            if [each.token_type for each in before] == _INTERVAL:
                # The standard's INTERVAL '90' DAY (3) only limits the digits.
                del out[last.position :]
                continue
            if last.call in CASTS:
                _part_cast(out, last.position)
        elif opened and opened[-1].is_parted_by(kind) and out[-1].token_type != T.DISTINCT:
            if opened[-1].call == "EXTRACT":
                out[-1] = token_at(out[-1], T.IDENTIFIER, out[-1].text.upper())
            opened[-1].has_from = True
            out.append(token_at(token, T.COMMA, ","))
            continue
        out.append(token)
    return out


def _is_call(token: Token, earlier: list[Token], dialect: Dialect) -> bool:
    """The name of a table with a list of columns counts too, and loses its mark later."""
    before, name = [each.token_type for each in earlier], token.text.upper()
    if before == _INTERVAL or (before and before[-1] in (T.INTO, T.DOT, T.DCOLON)):
        return False
    if token.token_type == T.STRING or (token.token_type == T.VAR and name in _KEYWORDS):
        return False
    return token.token_type in (T.VAR, T.IDENTIFIER) or name in dialect.functions


def _part_cast(out: list[Token], start: int) -> None:
    at = next((i for i in range(len(out) - 1, start, -1) if out[i].token_type == T.ALIAS), start)
    kind = " ".join(each.text.upper().removeprefix(CALL) for each in out[at + 1 :])
    if at == start or not CAST_TYPE.fullmatch(kind):
        refuse("this form of CAST", "write CAST(value AS type)")
    out[at:] = [token_at(out[at], T.COMMA, ","), token_at(out[at], T.IDENTIFIER, kind)]
