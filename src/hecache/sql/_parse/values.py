"""A statement's parameters and strings, taken out of its tokens as Python's values."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from hecache._column.number import EncryptedNumber
from hecache._pandas.label_scalars import Label
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import refuse
from hecache.sql._parse.tokens import token_at
from hecache.sql._types import timestamp, widened

_VALUE_TYPES = (int, float, Decimal, str, bytes, dt.date)


def with_values(
    tokens: list[Token], sql: str, params: Any, dialect: Dialect
) -> tuple[list[Token], list[Any]]:
    """The tokens, with a parameter named p0, p1, ... in place of each value, and the values."""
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
    values: list[Any] = []
    for token in rest:
        kind, before = token.token_type, out[-1] if out else token
        cast = []
        if kind == T.PLACEHOLDER:
            if sql[token.start + 1 : token.start + 2].isdigit():
                refuse("a numbered placeholder", "write ? or :name")
            value = _plain(next(positional))
        elif kind == T.COLON:
            name = sql[token.end + 1 : next(rest, token).end + 1]
            if name not in named:
                raise ValueError(f"params has no value for :{name}; pass a dict that names it")
            value = _plain(named[name])
        elif kind == T.STRING and before.token_type not in (T.INTERVAL, T.ALIAS):
            value = dialect.string(token, sql)
            word = "" if before.token_type == T.IDENTIFIER else before.text.upper()
            if word in ("DATE", "TIMESTAMP"):
                value = _moment(out.pop().text.upper(), value)
            elif word in dialect.literal_types:
                cast = [token_at(token, T.DCOLON, "::"), out.pop()]
        elif kind == T.HEX_STRING:
            if sql[token.start] == "0":
                refuse("a number in hexadecimal", "write it in decimal, or bytes as x'..'")
            if len(token.text) % 2:
                raise ValueError("x'..' needs two hexadecimal digits for each byte")
            value = bytes.fromhex(token.text)
        else:
            out.append(token)
            continue
        name = f"p{len(values)}"
        out += [token_at(token, dialect.parameter_mark, ":"), token_at(token, T.VAR, name), *cast]
        values.append(value)
    return out, values


def _moment(kind: str, text: str) -> dt.date:
    moment, is_date = timestamp(text), kind == "DATE"
    if moment is None or (is_date and text != moment.date().isoformat()):
        form = "YYYY-MM-DD" if is_date else "YYYY-MM-DD HH:MM:SS"
        raise ValueError(f"{text!r} is not a {kind}; write it as {form}")
    return moment.date() if is_date else moment


def _plain(value: Any) -> Any:
    """A parameter as one of Python's own types, with every kind of null as None."""
    if isinstance(value, Label):
        return value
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
