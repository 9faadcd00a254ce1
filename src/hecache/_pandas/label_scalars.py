"""One row of a hidden column or of a column of tokens, and the rule for what a token may meet."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from hecache._column import tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.number import NotJson, refuse
from hecache._column.strings import Strings
from hecache._column.tokens import TokenColumn
from hecache._pandas import compat, label_types, scalars
from hecache._pandas.rows import ColumnArray, is_scalar
from hecache.errors import Error


def is_null(value: Any) -> bool:
    return is_scalar(value) and bool(pd.isna(value))


def refuse_hidden(action: str) -> NoReturn:
    raise compat.refusal_class()(
        f"{action} needs the plaintext of a hidden column; decrypt first, with .he.decrypt(key), "
        "or use tokenize= for a column that is to be matched or grouped"
    )


def refuse_order() -> NoReturn:
    raise compat.refusal_class()(
        "the order of tokens says nothing of their values, so they cannot be sorted, ranked or "
        "compared by size; decrypt first, with .he.decrypt(key)"
    )


def refuse_clear(domain: str) -> NoReturn:
    raise compat.refusal_class()(
        f"tokens of the domain {domain!r} cannot be compared or mixed with values that are not "
        f"tokens; make a token with key.token(value, {domain!r}), tokenize the other column with "
        "that domain, or decrypt first"
    )


class Label:
    """What the two kinds of scalar share."""

    __slots__ = ()
    # pandas' own comparisons would take an unknown object to differ from every value.
    __pandas_priority__ = 5000
    __array_ufunc__ = None

    def column(self) -> Any:
        """A column of this one row."""
        raise NotImplementedError

    def __bool__(self) -> NoReturn:
        raise TypeError("an encrypted value is neither true nor false; decrypt it first")

    def __float__(self) -> NoReturn:
        """Having this makes pandas take the object for a scalar."""
        refuse("converting an encrypted value to a number")

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # Asking for this is all that `clear.isin([token])` does where an error can get out.
        if compat.caller() in compat.INSPECTING:
            guard_comparison()
        return type(self)

    def __str__(self) -> str:
        scalars.refuse_if_text()
        if compat.called_from(compat.FILTER):
            refuse("matching a pattern against tokens")
        return repr(self)

    def __getattr__(self, name: str) -> Any:
        if name == "toDict" and compat.writes_json():
            return lambda: {"": NotJson()}
        if compat.caller() in compat.INSPECTING:
            guard_comparison()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __copy__(self) -> Label:
        return self

    def __deepcopy__(self, memo: object) -> Label:
        return self


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class HiddenValue(Label):
    """A hidden value, which `key.decrypt` opens."""

    _source: HiddenColumn
    _row: int

    def column(self) -> HiddenColumn:
        return self._source.select(slice(self._row, self._row + 1))

    def __repr__(self) -> str:
        return "<hidden>"

    def __eq__(self, other: object) -> NoReturn:
        refuse_hidden("comparing")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__

    def __hash__(self) -> NoReturn:
        scalars.warn_of_hash_tables()
        refuse_hidden("comparing")


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Token(Label):
    """It equals the tokens of the same value, and refuses to be compared with anything else."""

    _data: bytes
    _type: str
    domain: str
    key_id: str | None
    _notes: tuple[bytes, ...]

    def column(self) -> TokenColumn:
        own, codes = Strings.of([self._data]), np.zeros(1, np.int64)
        return TokenColumn(self._type, self.domain, self.key_id, codes, own, self._notes)

    def __repr__(self) -> str:
        return f"<token {self._data[-4:].hex()}>"

    def __hash__(self) -> int:
        if (caller := compat.caller()) in compat.HASHING:
            try:
                guard_comparison()
            except (TypeError, Error) as error:
                # Between two arrays of objects, isin drops every error.
                if caller == "isin":
                    compat.warn_past_errors(f"this result is wrong: {error}")
                raise
        return hash(self._data)

    def _compare(self, other: Any, equal: bool) -> Any:
        if isinstance(other, Token):
            if (self.domain, self.key_id) != (other.domain, other.key_id) or (
                self._type != other._type and label_types.mismatch([self._type, other._type])
            ):
                require_comparable([self.column(), other.column()])
            return (self._data == other._data) == equal
        if isinstance(other, pd.DataFrame):
            return other.apply(self._compare, equal=equal)
        if isinstance(other, pd.Series):
            return pd.Series(self._compare(other.array, equal), other.index, name=other.name)
        if isinstance(other, pd.Index | np.ndarray | pd.api.extensions.ExtensionArray):
            same = matches(as_tokens(other, self.column()), self.column())
            return same if equal else ~same
        if is_null(other) or compat.compares_labels():
            return not equal
        refuse_clear(self.domain)

    def __eq__(self, other: object) -> Any:
        return self._compare(other, True)

    def __ne__(self, other: object) -> Any:
        return self._compare(other, False)

    def __lt__(self, other: object) -> bool:
        # pandas sorts the tuples of a MultiIndex to line two of them up.
        if not isinstance(other, Token) or not compat.only_arranges():
            refuse_order()
        return self != other and self._data < other._data

    def __gt__(self, other: object) -> bool:
        return other < self if isinstance(other, Token) else refuse_order()

    def __le__(self, other: object) -> NoReturn:
        refuse_order()

    __ge__ = __le__


def _has_values(column: TokenColumn) -> bool:
    """Whether the type says anything of the values. pandas reads a column of blanks as floats."""
    if column.key_id and len(column.tokens):
        return True
    # A file's type has a key and no rows, and Dask's made-up rows have no key.
    is_stand_in = len(column.tokens) or (column.key_id and not len(column))
    return bool(is_stand_in) and column.type != label_types.BLANK


def mismatch(columns: Iterable[TokenColumn]) -> str | None:
    """Why the values of these columns can never be equal, if that is so."""
    return label_types.mismatch(each.type for each in columns if _has_values(each))


def require_comparable(columns: list[TokenColumn]) -> None:
    try:
        tokens.require_comparable(columns)
    except TypeError as error:
        raise compat.refusal_class()(str(error)) from None
    if reason := mismatch(columns):
        raise compat.refusal_class()(reason)


def boxed(column: TokenColumn) -> Any:
    """The rows as an array of objects. Equal rows share one."""
    column = tokens.trimmed(column)
    shared = column.type, column.domain, column.key_id, column.notes
    own = [*(Token(data, *shared) for data in column.tokens.tolist()), math.nan]
    return np.fromiter(own, object, len(own))[column.codes]


def held_column(values: Any) -> Any:
    """The hidden column or the column of tokens that an array, a Series or an Index holds."""
    # A MultiIndex has the dtype object, and no array.
    if isinstance(values, pd.Series | pd.Index) and values.dtype != object:
        values = values.array
    column = values._column if isinstance(values, ColumnArray) else None
    return column if isinstance(column, HiddenColumn | TokenColumn) else None


def joined_type(columns: Iterable[HiddenColumn | TokenColumn]) -> str:
    """Columns with no value have no say, unless all are so."""
    every = list(columns)
    if len({each.type for each in every}) == 1:
        return every[0].type
    filled = [each for each in every if not each.null_mask().all()]
    if reason := mismatch(each for each in filled if isinstance(each, TokenColumn)):
        raise TypeError(reason)
    return label_types.common(each.type for each in filled or every[:1])


def as_tokens(values: Any, like: TokenColumn) -> TokenColumn:
    """A token, a null, or any sequence of them. They must be comparable with `like`."""
    column = held_column(values)
    if not isinstance(column, TokenColumn):
        column = _from_objects([values] if is_scalar(values) else values, like)
    require_comparable([like, column])
    return column


def _from_objects(values: Iterable[Any], like: TokenColumn) -> TokenColumn:
    found: dict[bytes, int] = {}
    kinds: dict[tuple[Any, ...], Token] = {}
    codes = []
    for value in values:
        if isinstance(value, Token):
            kinds[value._type, value.domain, value.key_id, value._notes] = value
            codes.append(found.setdefault(value._data, len(found)))
        elif is_null(value):
            codes.append(-1)
        else:
            refuse_clear(like.domain)
    if not found:
        return tokens.nulls(len(codes), like.type, like.domain)
    examples = [each.column() for each in kinds.values()]
    require_comparable(examples)
    notes = dict.fromkeys(note for each in examples for note in each.notes)
    first, own = examples[0], Strings.of(found)
    return tokens.join(
        own, np.array(codes), joined_type(examples), first.domain, first.key_id, notes
    )


def shared_codes(left: TokenColumn, right: TokenColumn) -> tuple[Any, Any]:
    """The rows of both as integers that are equal where the tokens are. A null is -1."""
    if left.tokens is right.tokens:
        return left.codes, right.codes
    if len(right) == 1 and right.codes[0] >= 0:
        place = position(left, right.tokens.take(right.codes).tolist()[0])
        return left.codes, np.array([place])
    codes = left.followed_by([right]).codes
    return codes[: len(left)], codes[len(left) :]


def position(column: TokenColumn, data: bytes) -> int:
    """A token's code, which is past the last if the column lacks it. The tokens are in order."""
    own = column.tokens

    def at(place: int) -> bytes:
        return own.data[own.offsets[place] : own.offsets[place + 1]].tobytes()

    place = bisect.bisect_left(range(len(own)), data, key=at)
    return place if place < len(own) and at(place) == data else len(own)


def matches(left: TokenColumn, right: TokenColumn) -> Any:
    """Row by row, or every row against one. As with NaN, a null equals nothing."""
    own, other = shared_codes(left, right)
    return (own == other) & (other >= 0)


def _examples(side: Any, *, every: bool) -> Iterator[Any]:
    """Of what one side of a comparison holds: a column of its kind, or None for a clear value."""
    if (column := held_column(side)) is not None:
        yield column
    elif isinstance(side, pd.DataFrame):
        for _, series in side.items():
            yield from _examples(series, every=every)
    elif not isinstance(side, pd.MultiIndex | Iterator):
        values = itertools.filterfalse(is_null, [side] if is_scalar(side) else side)
        for value in itertools.islice(values, None if every else 1):
            yield value.column() if isinstance(value, Label) else None


def guard_comparison() -> None:
    """Raises if the pandas call that led here is about to match things that can never be equal."""
    for sides in compat.compared_sides():
        for every in (False, True):
            left, right = ({_family(e): e for e in _examples(side, every=every)} for side in sides)
            found = [each for each in (*left.values(), *right.values()) if each is not None]
            if any(isinstance(each, HiddenColumn) for each in found) and left and right:
                refuse_hidden("matching")
            if shared := left.keys() & right.keys():
                for family in shared - {None}:
                    require_comparable([left[family], right[family]])
                break
        else:
            if left and right and found:
                require_comparable(found)
                if None in left or None in right:
                    refuse_clear(found[0].domain)


def _family(column: Any) -> Any:
    return column if column is None else (getattr(column, "domain", None), column.key_id)
