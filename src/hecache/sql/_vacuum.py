"""Fresh blocks that hold only the values that are still in a table."""

from __future__ import annotations

import pyarrow as pa

from hecache._column import decryption, repack
from hecache.sql import _blocks, _plaintext
from hecache.sql._catalog import BLOCK_ID, ROW, EncryptedColumn, Table
from hecache.sql._session import Session

_BATCH_ROWS = 2**16


def _repack_column(session: Session, table: Table, column: EncryptedColumn) -> None:
    key = _blocks.secret(session, column, f"repacking column {column.name!r}")
    backend, last = session.backend, 0
    # Enough for the values and their squares, at the usual widths.
    step = _plaintext.batch_rows(key, 6, _BATCH_ROWS)
    sql = (
        f"SELECT {ROW}, {column.block}, {column.slot} FROM {backend.quote(table.name)} "
        f"WHERE {ROW} > ? AND {column.block} IS NOT NULL ORDER BY {ROW} LIMIT {step}"
    )
    while found := backend.run(sql, [last]):
        rows, blocks, slots = map(_blocks.as_indices, zip(*found, strict=True))
        squares = column.variance and not key.is_exact
        values = _blocks.load(session, table, column, blocks, slots, squares=squares)
        with _blocks.job(session) as job:
            if key.is_exact:
                ratios = decryption.decrypt_ratios(values.values, key, job)
                plain = _plaintext.from_ratios(*ratios, None, column, new=False)
                fresh = plain.encrypt(key, column.variance, job)
            else:
                fresh = repack.repack(values, key, job)
        pointers = _blocks.store_column(session, table, column, fresh)
        backend.update(table.name, ROW, {ROW: pa.array(rows), **pointers})
        last = int(rows[-1])


def vacuum(session: Session, table: Table) -> None:
    for column in table.encrypted:
        _blocks.secret(session, column, f"vacuuming table {table.name!r}")
    first_new = _blocks.next_id(session, table.blocks, BLOCK_ID)
    for column in table.encrypted:
        _repack_column(session, table, column)
    blocks = session.backend.quote(table.blocks)
    session.backend.change(f"DELETE FROM {blocks} WHERE {BLOCK_ID} < ?", [first_new])
