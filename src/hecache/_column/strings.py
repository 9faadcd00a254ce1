"""Byte strings side by side, and the stored form that columns of them share."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hecache import _core
from hecache._numbers.integers import Array, Indices
from hecache.errors import CorruptDataError, WrongKeyError

_VERSION = 2
_NO_KEY = bytes(16)
_WIDTHS = (1, 2, 4, 8)
_LONGEST_NAME = 2**16


@dataclass(frozen=True, eq=False)
class Strings:
    """Arrow's large_binary without its nulls. The offsets need not start at 0."""

    data: NDArray[np.uint8]
    offsets: Indices

    @staticmethod
    def of(values: Iterable[bytes]) -> Strings:
        listed = list(values)
        lengths = np.fromiter(map(len, listed), np.int64, len(listed))
        return Strings(np.frombuffer(b"".join(listed), np.uint8), offsets_of(lengths))

    @staticmethod
    def concatenate(pieces: Sequence[Strings]) -> Strings:
        if len(pieces) <= 1:
            return pieces[0] if pieces else Strings.of([])
        lengths = np.concatenate([piece.lengths() for piece in pieces])
        return Strings(np.concatenate([piece.used() for piece in pieces]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    def used(self) -> NDArray[np.uint8]:
        """The data from the first string to the last."""
        return self.data[self.offsets[0] : self.offsets[-1]]

    def arrays(self) -> tuple[NDArray[np.uint8], Indices]:
        """As the core takes them."""
        return self.data, self.offsets

    def take(self, rows: slice | Indices) -> Strings:
        """Position -1 gives an empty string. Consecutive rows share the data."""
        return take(self.data, self.offsets, rows)

    def tolist(self) -> list[bytes]:
        data = self.used().tobytes()
        ends = (self.offsets - self.offsets[0]).tolist()
        return [data[start:end] for start, end in itertools.pairwise(ends)]


def offsets_of(lengths: Array) -> Indices:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def take(data: NDArray[np.uint8], offsets: Array, rows: slice | Indices) -> Strings:
    """As `Strings.take`, for offsets of any width."""
    if isinstance(rows, slice):
        run = range(len(offsets) - 1)[rows]
        if run.step == 1:
            kept = offsets[run.start : run.start + len(run) + 1].astype(np.int64)
            first, last = int(kept[0]), int(kept[-1])
            kept -= first
            return Strings(data[first:last], kept)
        rows = np.arange(run.start, run.stop, run.step)
    rows = np.asarray(rows, np.int64)
    starts = offsets[rows].astype(np.int64, copy=False)
    # For position -1 this is the first offset less the last, which is at most 0.
    ends = offsets_of(np.maximum(offsets[rows + 1] - starts, 0))
    return Strings(_core.gather_strings(data, starts, ends), ends)


def narrowed(values: Array) -> Array:
    """Integers from -1 up, in the narrowest signed type that holds them."""
    peak = int(values.max(initial=0))
    width = next(each for each in _WIDTHS if peak < 2 ** (8 * each - 1))
    return values.astype(f"<i{width}", copy=False)


def picked(values: Array, rows: Indices) -> Indices:
    """The values at these positions, and -1 for position -1."""
    if not len(values):
        return np.full(len(rows), -1)
    taken: Indices = values[rows].astype(np.int64, copy=False)
    if rows.min(initial=0) < 0:
        taken[rows < 0] = -1
    return taken


def renumbered(codes: Array, count: int) -> tuple[Indices, Indices]:
    """Which of `count` entries the codes use, and the codes among only those. -1 stays."""
    if len(codes) < count // 16:
        # A few rows of a large dictionary must not cost a pass over it.
        used = np.unique(codes[codes >= 0]).astype(np.int64)
        return used, np.where(codes < 0, -1, np.searchsorted(used, codes))
    seen = np.zeros(count + 1, bool)
    seen[codes] = True
    used = np.flatnonzero(seen[:count])
    if len(used) == count:
        return used, codes.astype(np.int64, copy=False)
    numbers = np.full(count + 1, -1)
    numbers[used] = np.arange(len(used))
    return used, numbers[codes]


def assignment(size: int, rows: Indices, count: int) -> Indices:
    """Positions in `size` old rows followed by `count` new ones, which take the place of `rows`."""
    order = np.arange(size)
    order[rows] = size + (np.arange(len(rows)) if count != 1 else 0)
    return order


def one_key(key_ids: Iterable[str | None]) -> str | None:
    ids = [each for each in dict.fromkeys(key_ids) if each is not None]
    if len(ids) > 1:
        raise WrongKeyError(
            f"values encrypted under keys {ids[0]:.8} and {ids[1]:.8} cannot be mixed; encrypt "
            "them all under one key"
        )
    return ids[0] if ids else None


def require_key(key_id: str | None, key: _core.SecretKey) -> None:
    if key_id not in (None, key.key_id):
        raise WrongKeyError(
            f"the column was encrypted under key {key_id:.8}, not {key.key_id:.8}; load the key "
            "that encrypted it"
        )


def require_valid(condition: object, problem: str) -> None:
    if not condition:
        raise CorruptDataError(f"the data is malformed ({problem}); restore it from a good copy")


def write(kind: int, key_id: str | None, fields: Iterable[str | Array | Strings]) -> bytes:
    """An envelope of names, integers and strings, as docs/formats/hidden-and-tokens.md has it."""
    pieces: list[Array] = []
    for field in fields:
        if isinstance(field, str):
            if len(name := field.encode()) > _LONGEST_NAME:
                raise ValueError("a type or a domain takes more than 64 KiB; use a shorter name")
            pieces += [np.array([len(name)], "<u8"), np.frombuffer(name, np.uint8)]
            continue
        numbers = narrowed(field.lengths() if isinstance(field, Strings) else field)
        pieces += [np.array([len(numbers)], "<u8"), np.array([numbers.itemsize], np.uint8), numbers]
        if isinstance(field, Strings):
            pieces.append(field.used())
    raw = [np.ascontiguousarray(piece).view(np.uint8) for piece in pieces]
    return _core.write_envelope(kind, _VERSION, bytes.fromhex(key_id) if key_id else _NO_KEY, raw)


class Reader:
    """Reads what `write` wrote. It uses each byte once, and nothing that it returns is a view."""

    def __init__(self, data: Any, kind: int, what: str) -> None:
        found, version, scheme, key_id, start, end = _core.open_envelope(data)
        if found != kind:
            raise ValueError(f"the data is intact, but does not hold {what}")
        require_valid(version == _VERSION and scheme == 0, "a header is not of its kind")
        self.key_id = None if key_id == _NO_KEY else key_id.hex()
        self._rest = np.frombuffer(data, np.uint8)[start:end]

    def _take(self, size: int) -> NDArray[np.uint8]:
        require_valid(size <= len(self._rest), "a length runs past the end")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def _number(self, width: int) -> int:
        return int.from_bytes(self._take(width).tobytes(), "little")

    def name(self) -> str:
        raw = self._take(self._number(8)).tobytes()
        name = raw.decode(errors="replace")
        require_valid(len(raw) <= _LONGEST_NAME and name.encode() == raw, "a name is not text")
        return name

    def integers(self, low: int, high: int) -> Array:
        count, width = self._number(8), self._number(1)
        require_valid(width in _WIDTHS, "an array has an unknown width")
        values = self._take(count * width).copy().view(f"<i{width}")
        inside = not count or low <= int(values.min()) <= int(values.max()) <= high
        require_valid(inside, "a number is out of range")
        return values

    def strings(self) -> Strings:
        offsets = offsets_of(self.integers(0, len(self._rest)))
        require_valid(offsets.min() >= 0, "a length runs past the end")
        return Strings(self._take(int(offsets[-1])).copy(), offsets)

    def finish(self) -> None:
        require_valid(not len(self._rest), "bytes are left over at the end")
