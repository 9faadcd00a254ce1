"""Encrypted numbers into a table's blocks, and out of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hecache import _core
from hecache._base.job import Job
from hecache._column import decryption, numeric
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, slot_array
from hecache._numbers.integers import Indices, Mask
from hecache.errors import CorruptDataError, WrongKeyError
from hecache.sql._storage import blobs, plaintext
from hecache.sql._storage.catalog import (
    BLOCK_COLUMN,
    BLOCK_ID,
    DATA,
    SQUARES,
    EncryptedColumn,
    Protected,
    Table,
    stored_names,
)
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

_BATCH_BYTES = 2**22
_BATCH_IDS = 2**14
# Of a 64-bit value and its square, to size a batch whose width is not yet known.
USUAL_DIGITS = 6

# The physical columns that stand for an encrypted column, as Arrow arrays.
Pointers = dict[str, Any]


def among(column: str, ids: Indices) -> str:
    """A condition for these ids, which ascend."""
    if ids[-1] - ids[0] == len(ids) - 1:
        return f"{column} BETWEEN {ids[0]} AND {ids[-1]}"
    return f"{column} IN ({','.join(map(str, ids.tolist()))})"


def batches(ids: Indices, size: int = _BATCH_IDS) -> Iterable[Indices]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def next_id(session: Session, table: str, key: str) -> int:
    """Nobody else takes it, because a writer has locked the table."""
    ((last,),) = session.backend.run(f"SELECT MAX({key}) FROM {session.backend.quote(table)}")
    return int(last or 0) + 1


def require_key(column: Protected, key_id: str | None) -> None:
    if key_id not in (None, column.key_id):
        raise WrongKeyError(
            f"column {column.name!r} was encrypted under key {column.key_id:.8}, not {key_id:.8}; "
            "use the key that encrypted it"
        )


def encrypter(session: Session, action: str) -> _core.Encrypter:
    if session.key is None:
        raise TypeError(f"{action} needs a key; pass one to he.sql.connect(url, key=...)")
    session.key._require_encrypting()
    assert session.encryptor is not None
    own = session.encryptor._encrypter
    if not own.is_exact or own.has_whole_slots:
        raise ValueError(
            f"{action} needs an exact key of hecache's own; make one with he.keygen(), or with "
            "he.Paillier(), he.FAHE1() or he.FAHE2()"
        )
    return own


def job(session: Session) -> Job:
    return Job("Encrypting", session.encryptor._threads if session.encryptor else None)


def secret(session: Session, column: Protected, action: str) -> _core.SecretKey:
    if session.secret is None:
        raise TypeError(f"{action} needs the secret key; pass it to he.sql.connect(url, key=...)")
    require_key(column, session.secret.id)
    return session.secret._key


def nulls(column: Protected, size: int) -> Pointers:
    return dict.fromkeys(stored_names(column), pa.nulls(size, pa.int64()))


def linked(values: Linear) -> Mask:
    """The rows that have an encrypted part."""
    found = np.zeros(values.size, bool)
    for term in values.terms:
        found |= (slot_array(term.slots) >= 0) & np.asarray(term.weights != 0, bool)
    return found


def add(
    session: Session,
    table: Table,
    column: Protected,
    contents: Sequence[bytes],
    squares: Sequence[bytes] | None = None,
) -> int:
    """New blocks, whose ids count up from the one that is returned."""
    first = next_id(session, table.blocks, BLOCK_ID)
    pending: list[tuple[int, int, bytes, bytes | None]] = []
    size = 0
    for index in range(len(contents)):
        data, square = contents[index], None if squares is None else squares[index]
        pending.append((first + index, column.position, data, square))
        size += len(data) + len(square or b"")
        if size >= _BATCH_BYTES or index == len(contents) - 1:
            names, arrays = (BLOCK_ID, BLOCK_COLUMN, DATA, SQUARES), zip(*pending, strict=True)
            session.backend.insert(
                table.blocks, dict(zip(names, map(pa.array, arrays), strict=True))
            )
            pending, size = [], 0
    return first


def store(
    session: Session,
    table: Table,
    column: EncryptedColumn,
    split: blobs.Split,
    squares: Sequence[bytes] | None = None,
) -> Pointers:
    first = add(session, table, column, split.blobs, squares)
    missing = split.blocks < 0
    return {
        column.block: pa.array(split.blocks + first, mask=missing),
        column.slot: pa.array(split.slots, mask=missing),
    }


def split(
    column: EncryptedColumn, values: NumericColumn
) -> tuple[blobs.Split, Sequence[bytes] | None]:
    """The blocks of the values and of any squares. Raises ValueError if they need repacking."""
    own = blobs.split(values)
    if not column.variance or not own.blobs:
        return own, None
    assert values.squares is not None
    squares = blobs.split(NumericColumn(values.squares, values.type, values.nulls))
    if not np.array_equal(own.blocks, squares.blocks) or (own.slots != squares.slots).any():
        raise ValueError("its squares are packed differently; repack it with .he.repack(key)")
    return own, squares.blobs


def store_column(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn
) -> Pointers:
    return store(session, table, column, *split(column, values))


def store_plaintext(
    session: Session, table: Table, column: EncryptedColumn, plain: Plaintext
) -> Pointers:
    """Encrypts the values, their squares and their places in the order index."""
    if plain.fixed.nulls is not None and plain.fixed.nulls.all():
        return nulls(column, len(plain))
    own = encrypter(session, f"encrypting values for column {column.name!r}")
    require_key(column, own.key_id)
    order = order_codes(session, table, column, plain)
    with job(session) as progress:
        encrypted = plain.encrypt(own, column.variance, progress)
    return store_column(session, table, column, encrypted) | order


def order_codes(
    session: Session, table: Table, column: EncryptedColumn, plain: Plaintext
) -> Pointers:
    if not column.order_index:
        return {}
    kind = plaintext.holding(column.type, plain.fixed.denominator, plain.type)
    return codes(session, table, column, plain.unencrypted(kind))


def codes(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn
) -> Pointers:
    key = secret(session, column, f"keeping the order index of column {column.name!r}")
    cipher = session.order_cipher(table, column)
    with job(session) as progress:
        clear = decryption.decrypt(values, key, progress, exact=False)
    return {column.order: pa.array(cipher.column(clear), pa.binary())}


def as_indices(values: Sequence[int | None]) -> Indices:
    """NULL becomes -1."""
    indices: Indices = pa.array(values, pa.int64()).fill_null(-1).to_numpy()
    return indices


@dataclass(frozen=True)
class Blocks:
    """Some blocks of a column, by their ascending ids: their data, and then any squares."""

    column: EncryptedColumn
    ids: Indices
    parts: Sequence[Sequence[bytes]]

    def numbers(self, blocks: Indices, slots: Indices) -> NumericColumn:
        """Those that these pointers name."""
        if not len(self.ids):
            return numeric.nulls(len(blocks), self.column.type)
        where = np.where(blocks < 0, -1, np.searchsorted(self.ids, blocks))
        own, *squares = (blobs.join(each, where, slots, self.column.type) for each in self.parts)
        require_key(self.column, own.key_id)
        return replace(own, squares=squares[0].values if squares else None)


def fetch(
    session: Session, table: Table, column: EncryptedColumn, ids: Indices, squares: bool
) -> Blocks:
    return Blocks(column, ids, contents(session, table, column, ids, squares))


def contents(
    session: Session, table: Table, column: Protected, ids: Indices, squares: bool
) -> Sequence[Sequence[bytes]]:
    """The data of the blocks with these ascending ids, and then any squares."""
    backend, fields = session.backend, [DATA, SQUARES] if squares else [DATA]
    rows = []
    for batch in batches(ids):
        sql = f"SELECT {BLOCK_ID}, {', '.join(fields)} FROM {backend.quote(table.blocks)} WHERE "
        rows += backend.run(f"{sql}{among(BLOCK_ID, batch)}")
    if len(rows) != len(ids) or any(None in row for row in rows):
        raise CorruptDataError(
            f"column {column.name!r} of table {table.name!r} points to a block that is missing; "
            "restore the table from a good copy"
        )
    # Sorted here, since a server that sorted blobs could run out of memory.
    return list(zip(*sorted(rows), strict=True))[1:]


def load(
    session: Session,
    table: Table,
    column: EncryptedColumn,
    blocks: Indices,
    slots: Indices,
    *,
    squares: bool = False,
) -> NumericColumn:
    """The numbers that these pointers name."""
    ids = np.unique(blocks[blocks >= 0])
    return fetch(session, table, column, ids, squares).numbers(blocks, slots)


def discard_unused(session: Session, table: Table, column: EncryptedColumn, ids: Indices) -> None:
    """Deletes those of these blocks that no row points to."""
    backend = session.backend
    for batch in batches(ids):
        sql = f"SELECT DISTINCT {column.block} FROM {backend.quote(table.name)} WHERE "
        used = [block for (block,) in backend.run(sql + among(column.block, batch))]
        if len(unused := np.setdiff1d(batch, as_indices(used))):
            backend.change(
                f"DELETE FROM {backend.quote(table.blocks)} WHERE {among(BLOCK_ID, unused)}"
            )
