"""Fresh blocks that hold only the values that are still in a table."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from hecache._column import decryption, repack
from hecache._numbers import integers
from hecache._numbers.integers import Array, Indices, Integers
from hecache.errors import CapacityError
from hecache.sql._storage import blocks, plaintext
from hecache.sql._storage.catalog import BLOCK_ID, ROW, EncryptedColumn, Table
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**16


def _pointers(
    session: Session, table: Table, column: EncryptedColumn, step: int
) -> Iterator[tuple[Indices, Indices, Indices]]:
    """The rows that are not NULL, with their blocks and slots, in batches."""
    backend, last = session.backend, 0
    sql = (
        f"SELECT {ROW}, {column.block}, {column.slot} FROM {backend.quote(table.name)} "
        f"WHERE {ROW} > ? AND {column.block} IS NOT NULL ORDER BY {ROW} LIMIT {step}"
        f"{backend.for_update}"
    )
    while found := backend.run(sql, [last]):
        rows, ids, slots = map(blocks.as_indices, zip(*found, strict=True))
        yield rows, ids, slots
        last = int(rows[-1])


def reindex(session: Session, table: Table, column: EncryptedColumn) -> None:
    key = blocks.secret(session, column, f"keeping the order index of column {column.name!r}")
    step = plaintext.batch_rows(key, blocks.USUAL_DIGITS, _BATCH_ROWS)
    for rows, ids, slots in _pointers(session, table, column, step):
        values = blocks.load(session, table, column, ids, slots)
        codes = blocks.codes(session, table, column, values)
        session.backend.update(table.name, ROW, {ROW: pa.array(rows), **codes})


def _exact_parts(
    column: EncryptedColumn, rows: Indices, numerators: Array, denominators: Integers
) -> list[tuple[Indices, Plaintext]]:
    """Values from different blocks may be too far apart to share a scale."""
    try:
        return [(rows, plaintext.from_ratios(numerators, denominators, None, column, new=False))]
    except CapacityError:
        if len(rows) == 1:
            raise
    each = integers.as_array(denominators, len(rows))
    halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
    return [part for h in halves for part in _exact_parts(column, rows[h], numerators[h], each[h])]


def _repack_column(session: Session, table: Table, column: EncryptedColumn) -> None:
    key = blocks.secret(session, column, f"repacking column {column.name!r}")
    step = plaintext.batch_rows(key, blocks.USUAL_DIGITS, _BATCH_ROWS)
    for rows, ids, slots in _pointers(session, table, column, step):
        squares = column.variance and not key.is_exact
        values = blocks.load(session, table, column, ids, slots, squares=squares)
        with blocks.job(session) as job:
            if key.is_exact:
                ratios = decryption.decrypt_ratios(values.values, key, job)
                parts = _exact_parts(column, rows, *ratios)
                fresh = [(own, plain.encrypt(key, column.variance, job)) for own, plain in parts]
            else:
                fresh = [(rows, repack.repack(values, key, job))]
        for own, part in fresh:
            pointers = blocks.store_column(session, table, column, part)
            session.backend.update(table.name, ROW, {ROW: pa.array(own), **pointers})


def vacuum(session: Session, table: Table) -> None:
    for column in table.encrypted:
        blocks.secret(session, column, f"vacuuming table {table.name!r}")
    first_new = blocks.next_id(session, table.blocks, BLOCK_ID)
    for column in table.encrypted:
        _repack_column(session, table, column)
    quoted = session.backend.quote(table.blocks)
    session.backend.change(f"DELETE FROM {quoted} WHERE {BLOCK_ID} < ?", [first_new])
