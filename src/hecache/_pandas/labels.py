"""Clear Series into hidden columns and columns of tokens, and back.

Keys here are the core's. pandas, files, SQL and the command line all come through this module.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache import _core
from hecache._base.job import Job
from hecache._column import hidden as hidden_columns
from hecache._column import tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.tokens import TokenColumn
from hecache._pandas import label_bytes, label_scalars, label_values
from hecache._pandas.label_array import HiddenArray
from hecache._pandas.rows import is_scalar
from hecache._pandas.token_array import TokenArray

LabelColumn = HiddenColumn | TokenColumn


def as_array(column: LabelColumn) -> HiddenArray | TokenArray:
    return HiddenArray(column) if isinstance(column, HiddenColumn) else TokenArray(column)


def column_of(series: Any) -> LabelColumn | None:
    """What a Series, an Index or an array holds, or None if it is of any other dtype."""
    column: LabelColumn | None = label_scalars.held_column(series)
    return column


def encoded(series: pd.Series, *, canonical: bool) -> label_values.Encoded:
    try:
        return label_values.encode(series, canonical=canonical)
    except TypeError as error:
        name = "the column" if series.name is None else f"column {series.name!r}"
        raise TypeError(f"{name} {error}") from None


def hidden(series: pd.Series, key: _core.Key, job: Job) -> HiddenColumn:
    """`key` is public or secret."""
    values, codes, name, note = encoded(series, canonical=False)
    nulls = codes < 0
    if nulls.any() or isinstance(series.dtype, pd.CategoricalDtype):
        values = pc.fill_null(values.take(pa.array(codes, mask=nulls)), b"")
    rows = label_bytes.to_strings(values)
    return hidden_columns.hide(rows, nulls if nulls.any() else None, name, note, key, job)


def require_secret(key: _core.Key) -> _core.SecretKey:
    if not isinstance(key, _core.SecretKey):
        raise TypeError(
            "only the secret key makes tokens, since anyone who can make them can test guesses; "
            "pass the secret key, or use hide= with the public key"
        )
    return key


def checked_domain(domain: Any) -> str:
    if not isinstance(domain, str):
        raise TypeError(f"a domain is a name such as 'customer', not {type(domain).__name__}")
    if not domain or len(domain) > 1024 or not domain.isprintable():
        raise ValueError("a domain is a name of 1 to 1,024 printable characters; choose another")
    return domain


def tokenized(series: pd.Series, domain: str, key: _core.Key, job: Job) -> TokenColumn:
    secret, domain = require_secret(key), checked_domain(domain)
    values, codes, name, note = encoded(series, canonical=True)
    return tokens.tokenize(label_bytes.to_strings(values), codes, name, domain, note, secret, job)


def revealed(column: LabelColumn, key: _core.SecretKey, job: Job) -> pd.Series:
    """The values, under a RangeIndex."""
    if isinstance(column, TokenColumn):
        column = tokens.trimmed(column)
        values, notes = tokens.reveal(column, key, job)
        return label_values.decode(values, column.codes, column.type, notes, canonical=True)
    values, notes = hidden_columns.reveal(column, key, job)
    present, codes = label_values.without_nulls(values, column.null_mask())
    return label_values.decode(present, codes, column.type, notes, canonical=False)


def token(value: Any, domain: str, key: _core.Key) -> Any:
    """One value as a Token, whose `column()` has one row. A null stays a null: NaN.

    A list of values gives an array of tokens.
    """
    if isinstance(value, label_scalars.Label) or column_of(value) is not None:
        raise TypeError("the value is already encrypted; key.token takes a clear value")
    listed = [value] if is_scalar(value) else value
    if not isinstance(listed, pd.Series | pd.Index | np.ndarray):
        listed = np.fromiter(listed, object)
    series = pd.Series(listed, dtype=object if listed.dtype == object else None)
    if pd.api.types.infer_dtype(series) == "datetime":
        # Only a dtype of timestamps says whether they have a zone.
        series = series.infer_objects()
    with Job("Making tokens", threads=1) as job:
        try:
            array = TokenArray(replace(tokenized(series, domain, key, job), notes=()))
        except TypeError as error:
            raise TypeError(str(error).replace("the column", "the argument", 1)) from None
    return array[0] if is_scalar(value) else array


class Choice(NamedTuple):
    """No name is in two of these."""

    # None stands for every numeric column that the other two do not name.
    columns: list[Hashable] | None
    hide: list[Hashable]
    # The domain of each column.
    tokenize: dict[Hashable, str]


def _names(argument: str, names: Any, known: Sequence[Hashable]) -> list[Hashable]:
    if names is None:
        return []
    if isinstance(names, bool) and not any(names is each for each in known):
        raise TypeError(f"for a table, {argument}= takes a list of column names, not {names}")
    single = is_scalar(names) or (isinstance(names, tuple) and names in known)
    listed = [names] if single else list(names)
    if missing := [name for name in listed if name not in known]:
        raise KeyError(f"there is no column {missing[0]!r}; the columns are {list(known)}")
    return list(dict.fromkeys(listed))


def choose(known: Sequence[Hashable], columns: Any, hide: Any, tokenize: Any) -> Choice:
    """Checks `columns=`, `hide=` and `tokenize=` against the names of a table's columns."""
    if isinstance(hide, Mapping):
        raise TypeError("hide= takes a list of column names; only tokenize= takes domains")
    known = list(known)
    numbers, hiding = _names("columns", columns, known), _names("hide", hide, known)
    domains = {
        name: checked_domain(tokenize[name] if isinstance(tokenize, Mapping) else str(name))
        for name in _names("tokenize", tokenize, known)
    }
    every = [*numbers, *hiding, *domains]
    if twice := [name for name in (*hiding, *domains) if every.count(name) > 1]:
        raise ValueError(
            f"column {twice[0]!r} is named in more than one of columns=, hide= and tokenize=; "
            "choose one, or copy the column first"
        )
    return Choice(None if columns is None else numbers, hiding, domains)
