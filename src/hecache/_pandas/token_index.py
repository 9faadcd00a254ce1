"""An index of tokens. It looks rows up by their codes, and refuses what could never match."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pandas as pd

from hecache._column.number import refuse_text
from hecache._column.tokens import TokenColumn
from hecache._pandas import compat, label_scalars
from hecache._pandas.label_scalars import Token, as_tokens, is_null, refuse_order


class TokenIndex(pd.Index):  # type: ignore[misc]
    @property
    def _tokens(self) -> TokenColumn:
        column: TokenColumn = self.array._column
        return column

    @functools.cached_property
    def _by_code(self) -> pd.Index:
        return pd.Index(self._tokens.codes, copy=False)

    def _codes_of(self, target: Any) -> Any:
        """In this index's own numbering. A token that it lacks gets a code that no row has."""
        own = self._tokens
        if label_scalars.held_column(target) is None and compat.compares_labels():
            clear = np.array([not isinstance(v, Token) and not is_null(v) for v in target], bool)
            tokens = (None if flag else v for v, flag in zip(target, clear, strict=True))
            return np.where(
                clear, len(own.tokens), self._codes_of(type(self.array)(as_tokens(tokens, own)))
            )
        other = as_tokens(target, own)
        if other.tokens is own.tokens:
            return other.codes
        mine, theirs = label_scalars.shared_codes(own, other)
        table = np.full(max(mine.max(initial=0), theirs.max(initial=0)) + 2, len(own.tokens))
        table[mine], table[-1] = own.codes, -1
        return table[theirs]

    def get_loc(self, key: Any) -> Any:
        if not pd.api.types.is_hashable(key) or isinstance(key, slice):
            raise pd.errors.InvalidIndexError(key)
        if not isinstance(key, Token) and not is_null(key):
            if compat.compares_labels():
                raise KeyError(key)
            label_scalars.refuse_clear(self._tokens.domain)
        as_tokens(key, self._tokens)
        if compat.is_slicing():
            refuse_order()
        code = label_scalars.position(self._tokens, key._data) if isinstance(key, Token) else -1
        if code not in self._by_code:
            raise KeyError(key)
        return self._by_code.get_loc(code)

    def __contains__(self, key: Any) -> bool:
        hash(key)
        # pandas asks this of any argument, to learn whether it is a label at all.
        if not isinstance(key, Token) and not is_null(key) and not compat.asks_membership():
            return False
        try:
            self.get_loc(key)
        except KeyError:
            return False
        return True

    def get_indexer(
        self, target: Any, method: Any = None, limit: Any = None, tolerance: Any = None
    ) -> Any:
        if method is not None:
            refuse_order()
        return self._by_code.get_indexer(self._codes_of(target), None, limit, tolerance)

    _get_indexer = get_indexer

    def get_indexer_non_unique(self, target: Any) -> Any:
        return self._by_code.get_indexer_non_unique(self._codes_of(target))

    def reindex(self, target: Any, *arguments: Any, **options: Any) -> Any:
        """A list of tokens becomes an index of them."""
        if not isinstance(target, pd.MultiIndex | TokenIndex):
            rows = type(self.array)(as_tokens(target, self._tokens))
            target = pd.Index(rows, name=getattr(target, "name", self.name))
        return super().reindex(target, *arguments, **options)

    # pandas 2.2 would try these two again without end, once the array has refused a value.

    def insert(self, loc: int, item: Any) -> pd.Index:
        if not compat.compares_labels():
            as_tokens([item], self._tokens)
        return super().insert(loc, item)

    def putmask(self, mask: Any, value: Any) -> pd.Index:
        if np.any(mask):
            as_tokens(value, self._tokens)
        return super().putmask(mask, value)

    def astype(self, dtype: Any, copy: bool = True) -> pd.Index:
        """Dask casts the index of a merge that has no rows."""
        if len(self) or dtype == self.dtype:
            return super().astype(dtype, copy)
        return pd.Index([], dtype, name=self.name)

    def map(self, mapper: Any, na_action: Any = None) -> pd.Index:
        return pd.Index(self.array.map(mapper, na_action), name=self.name)

    @property
    def is_unique(self) -> bool:
        # to_json asks this of the labels that are to be its keys.
        if compat.writes_json():
            refuse_text()
        return bool(self._by_code.is_unique)

    @property
    def is_monotonic_increasing(self) -> bool:
        """pandas' own steps then take the way that assumes no order."""
        if compat.order_matters():
            refuse_order()
        return False

    is_monotonic_decreasing = is_monotonic_increasing

    @property
    def inferred_type(self) -> str:
        # A clear index asks this just before it decides that nothing here can match.
        label_scalars.guard_comparison()
        return "unknown-array"
