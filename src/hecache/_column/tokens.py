"""A column of byte strings under deterministic encryption, held as a dictionary of tokens.

docs/formats/hidden-and-tokens.md specifies the tokens and the stored form.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import strings
from hecache._column.row_map import Rows
from hecache._column.strings import Strings, require_valid
from hecache._numbers.integers import Array, Indices, Mask

KIND = 12
SHORTEST_TOKEN = 48


@dataclass(frozen=True, eq=False)
class TokenColumn:
    """Columns that are put together take the `type` of the first; the caller says which may mix."""

    type: str
    domain: str
    key_id: str | None
    # Each row's place in `tokens`, or -1 for a null.
    codes: Indices
    # Distinct. Selections share them, so some may be in no row.
    tokens: Strings
    # Encrypted.
    notes: tuple[bytes, ...] = ()

    def __len__(self) -> int:
        return len(self.codes)

    def null_mask(self) -> Mask:
        return self.codes < 0

    def memory(self) -> int:
        arrays = (self.codes, *self.tokens.arrays())
        return sum(array.nbytes for array in arrays) + sum(map(len, self.notes))

    def select(self, rows: Rows) -> TokenColumn:
        return replace(self, codes=np.ascontiguousarray(self.codes[rows]))

    def filtered(self, mask: Mask) -> TokenColumn:
        return self.select(np.flatnonzero(mask))

    def select_or_null(self, rows: Indices) -> TokenColumn:
        return replace(self, codes=strings.picked(self.codes, rows))

    def assigned(self, rows: Indices, new: TokenColumn) -> TokenColumn:
        return self.followed_by([new]).select(strings.assignment(len(self), rows, len(new)))

    def followed_by(self, others: Sequence[TokenColumn]) -> TokenColumn:
        """Raises TypeError unless all are of one domain."""
        if not others:
            return self
        pieces = [self, *others]
        key_id = require_comparable(pieces)
        notes = tuple(dict.fromkeys(note for piece in pieces for note in piece.notes))
        filled = [piece.tokens for piece in pieces if len(piece.tokens)] or [self.tokens]
        if all(each is filled[0] for each in filled):
            codes = np.concatenate([piece.codes for piece in pieces])
            return TokenColumn(self.type, self.domain, key_id, codes, filled[0], notes)
        pieces = [trimmed(piece) for piece in pieces]
        tokens, ranks = _sorted(Strings.concatenate([piece.tokens for piece in pieces]))
        own = np.split(ranks, np.cumsum([len(piece.tokens) for piece in pieces[:-1]]))
        codes = np.concatenate(list(map(_recoded, own, (piece.codes for piece in pieces))))
        return TokenColumn(self.type, self.domain, key_id, codes, tokens, notes)


def require_comparable(columns: Sequence[TokenColumn]) -> str | None:
    """Raises unless equal values have equal tokens in all the columns. Returns their key's id."""
    key_id = strings.one_key(column.key_id for column in columns)
    domains = list(dict.fromkeys(column.domain for column in columns))
    if len(domains) > 1:
        raise TypeError(
            f"tokens of the domains {domains[0]!r} and {domains[1]!r} never match, so they cannot "
            "be mixed; tokenize both columns with one domain, as in tokenize={column: domain}"
        )
    return key_id


def _sorted(tokens: Strings) -> tuple[Strings, Indices]:
    """The distinct tokens, and each one's place among them.

    They are in the order of their bytes, which says nothing of the values or of where they were.
    """
    ranks, examples = _core.rank_strings(tokens.arrays())
    in_order = len(examples) == len(tokens) and (examples[:-1] < examples[1:]).all()
    return tokens if in_order else tokens.take(examples), ranks


def _recoded(ranks: Indices, codes: Array) -> Indices:
    recoded: Indices = np.append(ranks, -1)[codes]
    return recoded


def trimmed(column: TokenColumn) -> TokenColumn:
    """Without the tokens that no row uses."""
    used, codes = strings.renumbered(column.codes, len(column.tokens))
    if len(used) == len(column.tokens):
        return column
    return replace(column, codes=codes, tokens=column.tokens.take(used))


def nulls(size: int, type: str, domain: str) -> TokenColumn:
    return TokenColumn(type, domain, None, np.full(size, -1), Strings.of([]))


def join(
    tokens: Strings,
    codes: Indices,
    type: str,
    domain: str,
    key_id: str | None,
    notes: Iterable[bytes] = (),
) -> TokenColumn:
    """A column of tokens that are already made. They may repeat, and be in any order."""
    if len(codes) and not -1 <= int(codes.min()) <= int(codes.max()) < len(tokens):
        raise ValueError("a row's code points outside its dictionary")
    distinct, ranks = _sorted(tokens)
    return TokenColumn(type, domain, key_id, _recoded(ranks, codes), distinct, tuple(notes))


def tokenize(
    distinct: Strings,
    codes: Indices,
    type: str,
    domain: str,
    note: bytes,
    key: _core.SecretKey,
    job: Job,
) -> TokenColumn:
    """The column has codes of its own, since the order of `distinct` may tell of the values."""
    cipher = _core.TokenCipher(key, domain.encode())
    tokens = Strings(*cipher.encrypt(distinct.arrays(), False, job))
    notes = Strings(*cipher.encrypt(Strings.of([note]).arrays(), True, job))
    return join(tokens, codes, type, domain, key.key_id, notes.tolist())


def reveal(column: TokenColumn, key: _core.SecretKey, job: Job) -> tuple[Strings, list[bytes]]:
    """The value of each of `column.tokens`, and the notes."""
    strings.require_key(column.key_id, key)
    cipher = _core.TokenCipher(key, column.domain.encode())
    notes = Strings(*cipher.decrypt(Strings.of(column.notes).arrays(), True, job))
    return Strings(*cipher.decrypt(column.tokens.arrays(), False, job)), notes.tolist()


def to_bytes(column: TokenColumn) -> bytes:
    """Holds only the tokens that the rows use."""
    column = trimmed(column)
    tokens, ranks = _sorted(column.tokens)
    codes = _recoded(ranks, column.codes)
    fields = (column.type, column.domain, Strings.of(column.notes), tokens, codes)
    return strings.write(KIND, column.key_id, fields)


def from_bytes(data: Any) -> TokenColumn:
    """`data` is any buffer. Raises CorruptDataError unless it is whole and consistent."""
    reader = strings.Reader(data, KIND, "a column of tokens")
    type, domain, notes, tokens = reader.name(), reader.name(), reader.strings(), reader.strings()
    codes = reader.integers(-1, len(tokens) - 1).astype(np.int64, copy=False)
    reader.finish()
    for each in (notes, tokens):
        require_valid((each.lengths() >= SHORTEST_TOKEN).all(), "a token is too short")
        require_valid(reader.key_id is not None or not len(each), "tokens have no key id")
    # A token that stood twice would split its group in two.
    require_valid(_sorted(tokens)[0] is tokens, "the tokens repeat, or are out of order")
    return TokenColumn(type, domain, reader.key_id, codes, tokens, tuple(notes.tolist()))
