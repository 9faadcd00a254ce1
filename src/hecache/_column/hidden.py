"""A column of byte strings under randomised encryption, which can only be selected and decrypted.

docs/formats/hidden-and-tokens.md specifies the rows, the key records and the stored form.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hecache import _core
from hecache._base.job import Job
from hecache._column import strings
from hecache._column.row_map import Rows, Slots, slot_array, take_slots
from hecache._column.strings import Strings, require_valid
from hecache._numbers.integers import Array, Indices, Mask

KIND = 11
_SHORTEST_ROW = 52


@dataclass(frozen=True, eq=False)
class _Store:
    """Encrypted rows, which the selections of a column share. Its integers are narrow."""

    records: tuple[bytes, ...]
    # Each row's record, or -1 for a null, which has no bytes.
    which: Array
    data: NDArray[np.uint8]
    offsets: Array


@dataclass(frozen=True, eq=False)
class HiddenColumn:
    """Columns that are put together take the `type` of the first; the caller says which may mix."""

    type: str
    key_id: str | None
    store: _Store
    slots: Slots

    def __len__(self) -> int:
        return len(self.slots)

    def _rows(self) -> Rows:
        slots = self.slots
        return slice(slots.start, slots.stop) if isinstance(slots, range) else slots

    def _which(self) -> Array:
        rows, which = self._rows(), self.store.which
        return which[rows] if isinstance(rows, slice) else strings.picked(which, rows)

    def null_mask(self) -> Mask:
        return self._which() < 0

    def memory(self) -> int:
        store = self.store
        arrays = (store.which, store.data, store.offsets, self.slots)
        held = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        return held + sum(map(len, store.records))

    def select(self, rows: Rows) -> HiddenColumn:
        return replace(self, slots=take_slots(self.slots, rows))

    def filtered(self, mask: Mask) -> HiddenColumn:
        return self.select(np.flatnonzero(mask))

    def select_or_null(self, rows: Indices) -> HiddenColumn:
        if isinstance(self.slots, range):
            return replace(self, slots=np.where(rows < 0, -1, rows + self.slots.start))
        return replace(self, slots=strings.picked(self.slots, rows))

    def assigned(self, rows: Indices, new: HiddenColumn) -> HiddenColumn:
        return self.followed_by([new]).select(strings.assignment(len(self), rows, len(new)))

    def followed_by(self, others: Sequence[HiddenColumn]) -> HiddenColumn:
        if not others:
            return self
        pieces = [self, *others]
        key_id = strings.one_key(piece.key_id for piece in pieces)
        keyed = [piece for piece in pieces if piece.key_id is not None]
        if keyed and all(piece.store is keyed[0].store for piece in keyed):
            slots = [slot_array(p.slots) if p.key_id else np.full(len(p), -1) for p in pieces]
            return HiddenColumn(self.type, key_id, keyed[0].store, np.concatenate(slots))
        numbers: dict[bytes, int] = {}
        which, rows = [], []
        for records, own, sealed in map(_parts, pieces):
            places = [numbers.setdefault(record, len(numbers)) for record in records]
            which.append(strings.narrowed(np.array([*places, -1]))[own])
            rows.append(sealed)
        return _column(self.type, key_id, numbers, np.concatenate(which), Strings.concatenate(rows))


def _column(
    type: str, key_id: str | None, records: Iterable[bytes], which: Array, rows: Strings
) -> HiddenColumn:
    store = _Store(
        tuple(records), strings.narrowed(which), rows.data, strings.narrowed(rows.offsets)
    )
    return HiddenColumn(type, key_id, store, range(len(rows)))


def nulls(size: int, type: str) -> HiddenColumn:
    return _column(type, None, (), np.empty(0, np.int8), Strings.of([])).select_or_null(
        np.full(size, -1)
    )


def hide(
    values: Strings, nulls: Mask | None, type: str, note: bytes, key: _core.Key, job: Job
) -> HiddenColumn:
    """Under a fresh data key. `key` is public or secret."""
    record, rows = _core.hide_strings(key, values.arrays(), nulls, note, job)
    which = np.zeros(len(values), np.int8) if nulls is None else -nulls.astype(np.int8)
    return _column(type, key.key_id, [record], which, Strings(*rows))


def reveal(column: HiddenColumn, key: _core.SecretKey, job: Job) -> tuple[Strings, list[bytes]]:
    """The values, of which a null is empty, and the distinct notes."""
    strings.require_key(column.key_id, key)
    records, which, rows = _parts(column)
    values, notes = _core.reveal_strings(
        key, Strings.of(records).arrays(), which, rows.arrays(), job
    )
    return Strings(*values), list(dict.fromkeys(notes))


def split(column: HiddenColumn) -> tuple[list[bytes], Indices, Strings]:
    """The key records that the rows use, each row's record or -1, and each row's own ciphertext."""
    store = column.store
    used, which = strings.renumbered(column._which(), len(store.records))
    rows = strings.take(store.data, store.offsets, column._rows())
    return [store.records[each] for each in used.tolist()], which, rows


def _parts(column: HiddenColumn) -> tuple[list[bytes], Indices, Strings]:
    """As `split`. A column with no value keeps one record, whose note may tell its dtype."""
    records, which, rows = split(column)
    return records or list(column.store.records[:1]), which, rows


def join(records: Sequence[bytes], which: Indices, rows: Strings, type: str) -> HiddenColumn:
    """The inverse of `split`. It checks all that it can without the key."""
    records = [bytes(record) for record in records]
    key_id = strings.one_key(map(_core.key_of_record, records))
    require_valid(len(which) == len(rows), "rows and their key records differ in number")
    known = not len(which) or -1 <= int(which.min()) <= int(which.max()) < len(records)
    require_valid(known, "a row has no key record")
    lengths = rows.lengths()
    sound = np.where(which < 0, lengths == 0, lengths >= _SHORTEST_ROW)
    require_valid(sound.all(), "a hidden value is too short, or has no key record")
    return _column(type, key_id, records, np.array(which), rows)


def to_bytes(column: HiddenColumn) -> bytes:
    """Holds the column's own rows and their key records."""
    records, which, rows = _parts(column)
    return strings.write(KIND, column.key_id, [column.type, Strings.of(records), which, rows])


def from_bytes(data: Any) -> HiddenColumn:
    """`data` is any buffer. Raises CorruptDataError unless it is whole and consistent."""
    reader = strings.Reader(data, KIND, "a hidden column")
    type, stored = reader.name(), reader.strings()
    require_valid((stored.lengths() >= _SHORTEST_ROW).all(), "a key record is too short")
    records = stored.tolist()
    which, rows = reader.integers(-1, len(records) - 1), reader.strings()
    reader.finish()
    expected = set() if reader.key_id is None else {reader.key_id}
    require_valid(set(map(_core.key_of_record, records)) == expected, "the key ids differ")
    return join(records, which, rows, type)
