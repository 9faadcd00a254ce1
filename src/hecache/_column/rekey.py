"""A column of any kind under another key. Only one piece of it is ever in the clear."""

from __future__ import annotations

import itertools
from typing import TypeVar

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import decryption, error_bounds, hidden, lots, repack, tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.numeric import NumericColumn
from hecache._column.pruning import for_each_operand
from hecache._column.strings import Strings, require_key
from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Indices

Kind = TypeVar("Kind", NumericColumn, HiddenColumn, TokenColumn)

# A whole number of blocks under every ring, so that the pieces join with no gaps.
PIECE_ROWS = 2**18


def _pieces(size: int) -> list[slice]:
    return [slice(start, start + PIECE_ROWS) for start in range(0, max(size, 1), PIECE_ROWS)]


def _inverse(order: Indices) -> Indices:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def _was_packed(column: NumericColumn) -> bool:
    stores = [term.store for term in column.values.terms]
    return not any(1 < len(column) <= len(own) == len(own.block_starts()) - 1 for own in stores)


def _require_fit(column: NumericColumn, old: _core.SecretKey, new: _core.Key) -> None:
    decryption.require_key(column, old, "the column")
    if old.has_whole_slots != new.has_whole_slots:
        raise TypeError(
            "a key from OpenFHE lays numbers out in its own way, so rekey needs both keys to be "
            "from OpenFHE, or neither; decrypt the column and encrypt it again"
        )
    if new.is_exact and any(map(error_bounds.is_approximate, column.linears())):
        raise TypeError(
            "floats under CKKS are approximate, and the new key would pass them off as exact; "
            "use a new key of CKKS, or decrypt them and encrypt them with decimals="
        )


def together(
    columns: lots.Columns, old: _core.SecretKey, new: _core.Key, job: Job
) -> dict[int, NumericColumn]:
    """Columns of one table, none of them finished, with the products among them."""
    if not columns:
        return {}
    for column in columns.values():
        _require_fit(column, old, new)
    lead = next(iter(columns.values()))
    packed, order, pieces = _was_packed(lead), None, _pieces(len(lead))
    slots = lead.values.terms[0].slots if lead.values.terms else range(0)
    if not isinstance(slots, range) and slots.max(initial=0) >= PIECE_ROWS:
        # Whole blocks are decrypted, so rows that share blocks go into one piece.
        order = np.argsort(slots // PIECE_ROWS, kind="stable")
        columns = {at: column.select(order) for at, column in columns.items()}
        changes = np.flatnonzero(np.diff(slots[order] // PIECE_ROWS)) + 1
        cuts = sorted({*changes.tolist(), *(piece.start for piece in pieces), len(lead)})
        pieces = list(itertools.starmap(slice, itertools.pairwise(cuts)))

    def piece(rows: slice) -> lots.Columns:
        before = {at: column.select(rows) for at, column in columns.items()}
        after = {at: repack.repack(each, old, job, new, packed) for at, each in before.items()}
        lots.rebuild_products(before, after, old, new, packed, job)
        return after

    first, *rest = map(piece, pieces)
    joined = {at: first[at].followed_by([each[at] for each in rest]) for at in columns}
    if order is None or (np.diff(order) > 0).all():
        return joined
    places = _inverse(order)
    return {at: column.select(places) for at, column in joined.items()}


@for_each_operand
def _numbers(
    column: NumericColumn, old: _core.SecretKey, new: _core.Key, job: Job
) -> NumericColumn:
    return together({0: column}, old, new, job)[0]


def _hidden(column: HiddenColumn, old: _core.SecretKey, new: _core.Key, job: Job) -> HiddenColumn:
    def piece(part: HiddenColumn) -> HiddenColumn:
        values, notes = hidden.reveal(part, old, job)
        if sum(map(bool, notes)) <= 1:
            return hidden.hide(values, part.null_mask(), part.type, b"".join(notes), new, job)
        # Columns that were put together keep each its own note, such as its categories.
        which = np.maximum(hidden.split(part)[1], 0)
        order = np.argsort(which, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(which[order])) + 1)
        first, *rest = (piece(part.select(rows)) for rows in groups)
        return first.followed_by(rest).select(_inverse(order))

    first, *rest = (piece(column.select(rows)) for rows in _pieces(len(column)))
    return first.followed_by(rest)


def _tokens(column: TokenColumn, old: _core.SecretKey, new: _core.Key, job: Job) -> TokenColumn:
    require_key(column.key_id, old)
    if not isinstance(new, _core.SecretKey):
        raise TypeError("only a secret key makes tokens; pass the new secret key, not key.public")
    before, after = (_core.TokenCipher(key, column.domain.encode()) for key in (old, new))

    def again(sealed: Strings, are_notes: bool) -> Strings:
        return Strings(
            *after.encrypt(before.decrypt(sealed.arrays(), are_notes, job), are_notes, job)
        )

    column = tokens.trimmed(column)
    made = [again(column.tokens.take(rows), False) for rows in _pieces(len(column.tokens))]
    notes = again(Strings.of(column.notes), True).tolist()
    fresh = Strings.concatenate(made)
    return tokens.join(fresh, column.codes, column.type, column.domain, new.key_id, notes)


def rekeyed(column: Kind, old: _core.SecretKey, new: _core.Key, job: Job) -> Kind:
    """The same rows and settings. `new` may be a public key, except for tokens.

    Raises WrongKeyError unless the column is under `old`.
    """
    if isinstance(column, NumericColumn):
        return _numbers(column, old, new, job)
    if column.key_id is None:
        return column
    if isinstance(column, HiddenColumn):
        return _hidden(column, old, new, job)
    return _tokens(column, old, new, job)
