"""Hidden columns and tokens as Arrow arrays. docs/formats/parquet-labels.md specifies them.

Tokens are ordinary bytes, so any engine can group and join on them. Each hidden
row names its key record, so Arrow may drop or reorder any rows.
"""

from __future__ import annotations

import base64
import contextlib
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column import hidden, strings, tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.strings import Strings, require_valid
from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Indices
from hecache._pandas import compat, label_bytes, label_scalars, label_types
from hecache.errors import CorruptDataError, Error

LabelColumn = HiddenColumn | TokenColumn

_VERSION = 1
_DICTIONARY = pa.dictionary(pa.int32(), pa.binary())
_HIDDEN = pa.struct([pa.field("record", _DICTIONARY, False), pa.field("sealed", pa.large_binary())])
# Parquet's readers refuse a footer with a string of 100 MB, and notes are twice in base 64 there.
_MAX_NOTE_BYTES = 2**24
_USE_OURS = "save the table with .he.to_parquet(path)"


class LabelType(pa.ExtensionType):  # type: ignore[misc]
    """Its parameter is all of a column but the rows. It is parsed only when the column is used."""

    def __init__(self, parameter: bytes) -> None:
        self._parameter = parameter
        super().__init__(*self._FORM)

    def __arrow_ext_serialize__(self) -> bytes:
        return self._parameter

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> LabelType:
        return cls(serialized)

    def _fields(self) -> dict[str, Any]:
        try:
            fields: dict[str, Any] = json.loads(self._parameter)
            if fields["version"] > _VERSION:
                raise Error(
                    f"the column is in format version {fields['version']}, which is newer than the "
                    f"version {_VERSION} that this release reads; upgrade hecache"
                )
            label_types.kind_of(fields["type"])
        except (ValueError, TypeError, KeyError, RecursionError):
            raise _unreadable() from None
        return fields

    def empty(self) -> LabelColumn:
        """A column of this type with no rows."""
        raise NotImplementedError


class HiddenType(LabelType):
    _FORM = _HIDDEN, "hecache.hidden"

    def __hash__(self) -> int:
        return hash(self.extension_name)

    def empty(self) -> HiddenColumn:
        return hidden.nulls(0, self._fields()["type"])

    def to_pandas_dtype(self) -> Any:
        return pd.api.types.pandas_dtype(f"hidden[{self.empty().type}]")


class TokenType(LabelType):
    # Not a dictionary: pyarrow aborts the process when it reads no rows of such an extension type.
    _FORM = pa.large_binary(), "hecache.tokens"

    def _match(self) -> Any:
        with contextlib.suppress(Error):
            column = self.empty()
            return column.domain, column.key_id
        return self._parameter

    def __eq__(self, other: object) -> bool:
        """Arrow joins arrays of equal types, so those whose tokens could never match differ."""
        if not isinstance(other, TokenType) or self._match() != other._match():
            return False
        is_same = self._parameter == other._parameter
        return is_same or not label_scalars.mismatch([self.empty(), other.empty()])

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._match())

    def empty(self) -> TokenColumn:
        fields = self._fields()
        try:
            domain, key_id = fields["domain"], fields["key_id"]
            notes = tuple(base64.b64decode(each, validate=True) for each in fields["notes"])
            is_key = key_id is None or re.fullmatch("[0-9a-f]{32}", key_id)
        except (ValueError, TypeError, KeyError):
            raise _unreadable() from None
        if not is_key or not isinstance(domain, str):
            raise _unreadable()
        return replace(tokens.nulls(0, fields["type"], domain), key_id=key_id, notes=notes)

    def to_pandas_dtype(self) -> Any:
        column = self.empty()
        return pd.api.types.pandas_dtype(f"token[{column.type}; {column.domain}]")


def _unreadable() -> CorruptDataError:
    return CorruptDataError("the column's type is damaged; restore the data from a good copy")


# A reloaded module finds the names taken.
for _kind in (HiddenType, TokenType):
    with contextlib.suppress(pa.ArrowKeyError):
        pa.register_extension_type(_kind(b""))


def type_of(column: LabelColumn) -> LabelType:
    fields: dict[str, Any] = {"version": _VERSION, "type": column.type}
    if isinstance(column, HiddenColumn):
        return HiddenType(json.dumps(fields).encode())
    if (size := sum(map(len, column.notes))) > _MAX_NOTE_BYTES:
        raise TypeError(
            f"the categories of a column of tokens take {size >> 20} MiB, and a file holds "
            f"{_MAX_NOTE_BYTES >> 20}; give the column a plain dtype before it is tokenized"
        )
    notes = [base64.b64encode(note).decode() for note in column.notes]
    fields |= {"domain": column.domain, "key_id": column.key_id, "notes": notes}
    return TokenType(json.dumps(fields).encode())


def is_stripped(kind: Any) -> bool:
    """Whether this is the bare storage of a hidden column. Bare tokens are just bytes."""
    return bool(pa.types.is_struct(kind) and [field.name for field in kind] == _HIDDEN.names)


def _dictionary(codes: Indices, values: Strings) -> Any:
    if len(values.used()) >= 2**31:
        raise ValueError(f"an Arrow dictionary holds under 2 GiB; {_USE_OURS}")
    nulls = codes < 0
    indices = pa.array(codes.astype(np.int32), mask=nulls if nulls.any() else None)
    dictionary = label_bytes.from_strings(values).cast(pa.binary())
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def storage(column: LabelColumn) -> Any:
    """The rows without their type, and tokens as a dictionary. Nothing of other rows is in it."""
    if isinstance(column, TokenColumn):
        column = tokens.trimmed(column)
        return _dictionary(column.codes, column.tokens)
    records, which, rows = hidden.split(column)
    # A null names a record too, so that a column with no value keeps its key and its note.
    records = records or list(column.store.records[:1]) or [b""]
    present = pa.py_buffer(np.packbits(which >= 0, bitorder="little"))
    _, *buffers = label_bytes.from_strings(rows).buffers()
    sealed = pa.Array.from_buffers(pa.large_binary(), len(rows), [present, *buffers])
    fields = [_dictionary(np.maximum(which, 0), Strings.of(records)), sealed]
    return pa.StructArray.from_arrays(fields, fields=list(_HIDDEN))


def to_arrow(column: LabelColumn, wanted: Any = None) -> Any:
    """`wanted` is the Arrow type that the caller asks for, if any."""
    kind = type_of(column)
    if wanted is not None and wanted != kind.storage_type and type(wanted) is not type(kind):
        raise TypeError(
            f"converting encrypted values to {wanted} needs the plaintext; decrypt first, with "
            ".he.decrypt(key)"
        )
    if isinstance(column, TokenColumn):
        rows = pa.array(column.codes, mask=column.null_mask())
        return kind.wrap_array(label_bytes.from_strings(column.tokens).take(rows))
    options = compat.parquet_arguments(lambda array: getattr(array, "_column", None) is column)
    if options and options.get("use_dictionary", True) is not True:
        raise ValueError(
            "with use_dictionary=, every hidden row would store its whole key record; leave it "
            f"out, or {_USE_OURS}"
        )
    return kind.wrap_array(storage(column))


def _coded(array: Any) -> tuple[Strings, Indices]:
    """The values that the rows of an array of bytes use, and each row's place among them or -1."""
    array = array.dictionary_encode()
    indices, values = array.indices, array.dictionary
    codes = indices.fill_null(0).to_numpy().astype(np.int64)
    if indices.null_count < len(indices):
        inside = 0 <= codes.min() <= codes.max() < len(values) and not values.null_count
        require_valid(inside, "a row points outside its dictionary")
    if indices.null_count:
        codes[np.asarray(indices.is_null())] = -1
    used, codes = strings.renumbered(codes, len(values))
    values = values if len(used) == len(values) else values.take(used)
    return label_bytes.to_strings(values.cast(pa.large_binary())), codes


def _tokens(array: Any, like: TokenColumn) -> TokenColumn:
    values, codes = _coded(array)
    require_valid(like.key_id is not None or not len(values), "tokens have no key id")
    require_valid((values.lengths() >= tokens.SHORTEST_TOKEN).all(), "a token is too short")
    return tokens.join(values, codes, like.type, like.domain, like.key_id, like.notes)


def _hidden(array: Any, like: HiddenColumn) -> HiddenColumn:
    if not is_stripped(array.type):
        raise TypeError(f"Arrow type {array.type} is not that of a hidden column")
    named, sealed = array.flatten()
    found, codes = _coded(named)
    numbers: dict[bytes, int] = {}
    places = [numbers.setdefault(each, len(numbers)) if each else -1 for each in found.tolist()]
    which = np.array([*places, -1])[codes]
    if sealed.null_count:
        which[np.asarray(sealed.is_null())] = -1
        sealed = sealed.fill_null(b"")
    rows = label_bytes.to_strings(sealed.cast(pa.large_binary()))
    return hidden.join(list(numbers), which, rows, like.type)


def from_arrow(array: Any, like: LabelColumn) -> Any:
    """A column of the kind of `like`, which gives the type and the key unless the array has them.

    So tokens may come as any array of bytes, as they do from DuckDB.
    """
    if isinstance(array.type, LabelType):
        own = array.type.empty()
        if type(own) is not type(like):
            raise TypeError("hidden values and tokens cannot be converted into each other")
        like = own
    chunks = filter(len, array.chunks if isinstance(array, pa.ChunkedArray) else [array])
    bare = [each.storage if isinstance(each, pa.ExtensionArray) else each for each in chunks]
    convert: Any = _tokens if isinstance(like, TokenColumn) else _hidden
    first, *others = [convert(each, like) for each in bare] or [like.select(slice(0, 0))]
    return first.followed_by(others)
