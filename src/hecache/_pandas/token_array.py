"""The dtype of a column of tokens, such as `token[str; dept]`, and its array."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.extensions import register_extension_dtype

from hecache._column import tokens
from hecache._column.number import refuse
from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Array, Indices, Mask
from hecache._pandas import compat, label_bytes, label_scalars
from hecache._pandas.label_array import LabelArray, LabelDtype
from hecache._pandas.label_scalars import Token, as_tokens, is_null, refuse_order
from hecache._pandas.rows import is_scalar
from hecache._pandas.token_index import TokenIndex

_ORDERED = ("ordering", "min", "max", "idxmin", "idxmax", "cummin", "cummax", "rank", "median")


@register_extension_dtype
class TokenDtype(LabelDtype):
    """Dtypes of one domain are equal whatever they decrypt to, since their tokens match."""

    type = Token
    index_class = TokenIndex
    _metadata = ("domain",)
    _PATTERN = r"token\[([^;]+); (.+)\]"

    def __init__(self, plain: str = "str", domain: str = "") -> None:
        super().__init__(plain)
        self.domain = domain

    @property
    def name(self) -> str:
        return f"token[{self.plain}; {self.domain}]"

    @classmethod
    def construct_array_type(cls) -> Any:
        return TokenArray


def _first_rows(codes: Indices, count: int) -> Indices:
    """Where each of `count` codes and then -1 first stands, or else the number of rows."""
    first = np.full(count + 1, len(codes))
    start, step = 0, 16 * count + 1024
    # A few labels have usually all appeared within the first rows.
    while start < len(codes) and (first[:count] == len(codes)).any():
        part = codes[start : start + step]
        np.minimum.at(first, part, np.arange(start, start + len(part)))
        start, step = start + step, 4 * step
    return first


class TokenArray(LabelArray[TokenColumn]):
    def _dtype(self) -> TokenDtype:
        return TokenDtype(self._column.type, self._column.domain)

    @staticmethod
    def _refuse(action: str) -> NoReturn:
        if action in _ORDERED:
            refuse_order()
        refuse(f"{action} on tokens")

    # Construction and conversion

    @classmethod
    def _from_sequence(cls, values: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        """The values keep their own type, which only the key holder could change."""
        if dtype is not None:
            own = pd.api.types.pandas_dtype(dtype)
            return cls(as_tokens(values, tokens.nulls(0, own.plain, own.domain)))
        if isinstance(column := label_scalars.held_column(values), TokenColumn):
            return cls(column)
        first = next((each for each in values if isinstance(each, Token)), None)
        if first is None:
            raise TypeError("there is no token among these values; make one with key.token")
        return cls(as_tokens(values, first.column()))

    def _as_column(self, value: Any) -> TokenColumn:  # type: ignore[override]
        return as_tokens(value, self._column)

    def _row(self, position: int) -> Any:
        own = self._column
        if (code := own.codes[position]) < 0:
            return math.nan
        data = own.tokens.take(slice(code, code + 1)).used().tobytes()
        return Token(data, own.type, own.domain, own.key_id, own.notes)

    def _objects(self) -> Array:
        objects: Array = label_scalars.boxed(self._column)
        return objects

    def map(self, mapper: Any, na_action: Any = None) -> Any:
        # A dict's `get` would give its default for every token, if its keys were clear.
        function = mapper.func if isinstance(mapper, functools.partial) else mapper
        if isinstance(table := getattr(function, "__self__", function), Mapping):
            self._as_column(list(table))
        if isinstance(mapper, Mapping) and not hasattr(mapper, "__missing__"):
            mapper = pd.Series(list(mapper.values()), list(mapper), None if mapper else float)
        if isinstance(mapper, pd.Series):
            rows = pd.Index(type(self)(self._as_column(mapper.index))).get_indexer(self)
            if na_action == "ignore":
                rows[self.isna()] = -1
            results = mapper.reset_index(drop=True).reindex(rows)
        else:
            results = pd.Series(self._objects(), dtype=object).map(mapper, na_action=na_action)
        if results.dtype == object and set(map(type, results.dropna())) == {Token}:
            return self._from_sequence(results)
        return results.to_numpy(copy=True) if isinstance(results.dtype, np.dtype) else results.array

    # Equality

    def __eq__(self, other: object) -> Any:
        if isinstance(other, pd.Series | pd.DataFrame | pd.Index):
            return NotImplemented
        column = self._as_column(other)
        if not is_scalar(other) and len(column) != len(self):
            raise ValueError("Lengths must match to compare")
        return label_scalars.matches(self._column, column)

    def __ne__(self, other: object) -> Any:
        same = self.__eq__(other)
        return same if same is NotImplemented else ~same

    def equals(self, other: object) -> bool:
        if not isinstance(other, TokenArray) or self.dtype != other.dtype:
            return False
        codes = label_scalars.shared_codes(self._column, self._as_column(other))
        return np.array_equal(*codes)

    def isin(self, values: Any) -> Mask:
        own, wanted = label_scalars.shared_codes(self._column, self._as_column(values))
        return np.isin(own, wanted, kind="table")

    def __contains__(self, item: object) -> bool:
        return super().__contains__(item) if is_null(item) else bool(self.isin([item]).any())

    # Grouping

    def factorize(self, use_na_sentinel: bool = True) -> tuple[Indices, TokenArray]:
        """The column is a dictionary already, so nothing is hashed."""
        own = self._column
        own = tokens.trimmed(own) if len(own) < len(own.tokens) else own
        first = _first_rows(own.codes, len(own.tokens))
        nulls = None if use_na_sentinel else own.codes < 0
        first[-1] = nulls.argmax() if nulls is not None and nulls.any() else len(own)
        used = np.flatnonzero(first < len(own))
        used = used[np.argsort(first[used])]
        numbers = np.full(len(first), -1)
        numbers[used] = np.arange(len(used))
        uniques = replace(own, codes=np.where(used == len(own.tokens), -1, used))
        return numbers.take(own.codes), type(self)(uniques)

    def unique(self) -> TokenArray:
        return self.factorize(use_na_sentinel=False)[1]

    def duplicated(self, keep: Any = "first") -> Mask:
        repeats: Mask = pd.Index(self._column.codes, copy=False).duplicated(keep)
        return repeats

    def value_counts(self, dropna: bool = True) -> pd.Series:
        codes, uniques = self.factorize(use_na_sentinel=dropna)
        return pd.Series(np.bincount(codes + 1, minlength=1)[1:], pd.Index(uniques), name="count")

    def _mode(self, dropna: bool = True) -> Any:
        counts = self.value_counts(dropna)
        return counts.index[counts == counts.max()].array

    def _values_for_factorize(self) -> tuple[Array, Any]:
        """A merge asks each side for these, so they are the tokens' bytes, and not their codes."""
        label_scalars.guard_comparison()
        own = tokens.trimmed(self._column)
        distinct = label_bytes.from_strings(own.tokens).to_numpy(zero_copy_only=False)
        return np.append(distinct, np.full(1, None))[own.codes], None

    def _hash_pandas_object(self, *, encoding: str, hash_key: str, categorize: bool) -> Array:
        own = tokens.trimmed(self._column)
        distinct = np.array([*own.tokens.tolist(), b""], object)
        hashes: Array = pd.util.hash_array(distinct, encoding, hash_key, categorize=False)
        return hashes[own.codes]

    def _values_for_argsort(self) -> Indices:
        """The order of the tokens' bytes, which is the same in every column."""
        if compat.order_matters():
            refuse_order()
        return self._column.codes
