"""Hidden and tokenized columns, as the planner sees them on any engine."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._column import tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.tokens import TokenColumn
from hecache._keys.keys import SecretKey
from hecache._pandas import label_bytes, label_types


class Labels(abc.ABC):
    """In its place the engine's table has columns that point to its values, as a token does."""

    name: str
    # What the values decrypt to, as `label_types` names it.
    type: str
    # None if the column is hidden.
    domain: str | None
    # None if it is not known before the rows are read.
    key_id: str | None
    # These three are as for `Ciphertexts`.
    pointer: tuple[str, ...]
    shows_nulls = True
    order: str | None = None

    @property
    def kind(self) -> str:
        return label_types.kind_of(self.type)

    @property
    def places(self) -> int:
        """Of a decimal whose type has a scale."""
        return int(getattr(_described(self.type), "scale", 0))

    @property
    def title(self) -> str:
        return f"{'hidden' if self.domain is None else 'tokenized'} column {self.name!r}"

    @abc.abstractmethod
    def constant(self, value: Any) -> Any:
        """A value, not NULL, in a form that compares with the column's. Raises if it has none."""

    def tokens(self, values: Sequence[Any], key: SecretKey) -> list[bytes]:
        """What the engine may be sent for values that `constant` gave."""
        raise NotImplementedError

    def order_code(self, value: Any) -> bytes:
        """What the order index holds for a value that `constant` gave."""
        raise NotImplementedError

    def want(self, pointer: Sequence[pd.Series]) -> None:  # noqa: B027
        """Notes rows that `take` will be asked for, so that `Server.load` can prepare for them."""

    @abc.abstractmethod
    def take(self, pointer: Sequence[pd.Series]) -> HiddenColumn | TokenColumn:
        """The rows that these point to."""


def like(column: TokenColumn, values: pd.Series) -> TokenColumn:
    """The tokens that an engine gave, as rows of that column."""
    own = values.to_numpy() if values.dtype == object else values.array
    array = pa.array(own, pa.large_binary()) if values.dtype == object else pa.array(own)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if array.null_count == len(array):
        array = pa.nulls(len(array), pa.large_binary())
    found = array.dictionary_encode()
    codes = found.indices.fill_null(-1).to_numpy().astype("int64")
    distinct = label_bytes.to_strings(found.dictionary.cast(pa.large_binary()))
    return tokens.join(distinct, codes, column.type, column.domain, column.key_id, column.notes)


class Given(Labels):
    """A token that is a parameter of the query."""

    def __init__(self, column: TokenColumn) -> None:
        self._column, self.name, self.pointer = column, "?", ("",)
        self.type, self.domain, self.key_id = column.type, column.domain, column.key_id

    @property
    def title(self) -> str:
        return "a token that is a parameter"

    def constant(self, value: Any) -> Any:
        raise TypeError(
            f"{self.title} cannot be compared with a constant; compare it with a column"
        )

    def take(self, pointer: Sequence[pd.Series]) -> TokenColumn:
        return like(self._column, pointer[0])


class _Merged(Labels):
    """Each row is from one of several columns. Only tokens share a pointer, and so can be taken."""

    def __init__(self, members: Sequence[Labels], type: str) -> None:
        self.members, self.type = members, type
        self._first = first = min(members, key=lambda each: isinstance(each, Given))
        self.name, self.domain, self.pointer = first.name, first.domain, first.pointer
        self.key_id = next(filter(None, (each.key_id for each in members)), None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Merged) and self.members == other.members

    def __hash__(self) -> int:
        return hash(tuple(self.members))

    def constant(self, value: Any) -> Any:
        return self._first.constant(value)

    def tokens(self, values: Sequence[Any], key: SecretKey) -> list[bytes]:
        return self._first.tokens(values, key)

    def want(self, pointer: Sequence[pd.Series]) -> None:
        for each in self.members:
            each.want(pointer)

    def take(self, pointer: Sequence[pd.Series]) -> TokenColumn:
        first, *others = (each.take([pointer[0][:0]]) for each in self.members)
        assert isinstance(first, TokenColumn)
        own = first.followed_by([each for each in others if isinstance(each, TokenColumn)])
        return like(replace(own, type=self.type), pointer[0])


def _described(name: str) -> Any:
    """Arrow's type or pandas', whichever has the details."""
    dtype = label_types.dtype_of(name)
    return getattr(dtype, "pyarrow_dtype", dtype)


def is_zoned(name: str) -> bool:
    return getattr(_described(name), "tz", None) is not None


def difference(columns: Sequence[Labels]) -> str | None:
    """Why their values cannot share a column, in which equal values would have equal tokens."""
    first, *others = columns
    keys = {each.key_id for each in columns} - {None}
    for other in others:
        both = f"{first.title} and {other.title}"
        if first.domain != other.domain:
            domains = f"have the domains {first.domain!r} and {other.domain!r}"
            return f"{both} {domains if first.domain and other.domain else 'are protected unalike'}"
        if len(keys) > 1 and other.key_id != first.key_id:
            return f"{both} are under different keys"
        try:
            label_types.widest([first.kind, other.kind])
        except TypeError:
            return f"{both} hold {first.kind} and {other.kind}"
        if is_zoned(first.type) != is_zoned(other.type):
            return f"only one of {both} has a time zone"
    return None


def merged(columns: Iterable[Labels | None]) -> Labels | None:
    """One column for the values of all, unless one is clear or there is a `difference`."""
    members: dict[Labels, None] = {}
    for each in columns:
        if each is None:
            return None
        members |= dict.fromkeys(each.members if isinstance(each, _Merged) else [each])
    own = list(members)
    if len(own) <= 1:
        return next(iter(own), None)
    if difference(own):
        return None
    # A parameter's type is that of one Python value, which says less than a column's.
    typed = [each for each in own if not isinstance(each, Given)] or own
    return _Merged(own, label_types.common(each.type for each in typed))
