"""Fresh blocks that hold only the values that are still in a table, under its key or another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from hecache import _core
from hecache._column import decryption
from hecache._column.rekey import rekeyed
from hecache._keys.keys import SecretKey
from hecache._numbers import integers
from hecache._numbers.integers import Array, Indices, Integers
from hecache.errors import CapacityError
from hecache.sql._storage import blocks, catalog, labels, plaintext, products
from hecache.sql._storage.catalog import (
    BLOCK_COLUMN,
    BLOCK_ID,
    ROW,
    EncryptedColumn,
    LabelColumn,
    Protected,
    Table,
)
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**16
# Fewer, since each may be a long text.
_LABEL_ROWS = 2**13


def _pointers(
    session: Session, table: Table, column: Protected
) -> Iterator[tuple[Indices, list[Sequence[Any]]]]:
    """The rows that are not NULL, with their physical columns, in batches."""
    backend, last, step = session.backend, 0, _BATCH_ROWS
    if isinstance(column, LabelColumn):
        names, step = column.pointer, _LABEL_ROWS
    else:
        assert session.secret is not None
        names = column.block, column.slot
        step = plaintext.batch_rows(session.secret._key, blocks.USUAL_DIGITS, step)
    sql = (
        f"SELECT {ROW}, {', '.join(names)} FROM {backend.quote(table.name)} "
        f"WHERE {ROW} > ? AND {names[0]} IS NOT NULL ORDER BY {ROW} LIMIT {step}"
        f"{backend.for_update}"
    )
    while found := backend.run(sql, [last]):
        rows, *pointer = zip(*found, strict=True)
        yield blocks.as_indices(rows), list(pointer)
        last = rows[-1]


def _update(session: Session, table: Table, rows: Indices, columns: blocks.Pointers) -> None:
    session.backend.update(table.name, ROW, {ROW: pa.array(rows), **columns})


def reindex(session: Session, table: Table, column: Protected) -> None:
    action = "keeping the order index"
    blocks.secret(session, column, f"{action} of column {column.name!r}")
    for rows, pointer in _pointers(session, table, column):
        if isinstance(column, LabelColumn):
            own = labels.revealed(
                session, column, labels.load(session, table, column, pointer), action
            )
            codes = labels.order_codes(session, table, column, own)
        else:
            ids, slots = map(blocks.as_indices, pointer)
            values = blocks.load(session, table, column, ids, slots)
            codes = blocks.codes(session, table, column, values)
        _update(session, table, rows, codes)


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


def _repack_numbers(
    session: Session, table: Table, column: EncryptedColumn, new: _core.SecretKey
) -> None:
    key = blocks.secret(session, column, f"repacking column {column.name!r}")
    for rows, pointer in _pointers(session, table, column):
        ids, slots = map(blocks.as_indices, pointer)
        squares = column.variance and not key.is_exact
        values = blocks.load(session, table, column, ids, slots, squares=squares)
        with blocks.job(session) as job:
            if key.is_exact:
                ratios = decryption.decrypt_ratios(values.values, key, job)
                parts = _exact_parts(column, rows, *ratios)
                fresh = [(own, plain.encrypt(new, column.variance, job)) for own, plain in parts]
            else:
                fresh = [(rows, rekeyed(values, key, new, job))]
        for own, part in fresh:
            _update(session, table, own, blocks.store_column(session, table, column, part))


def _repack_labels(
    session: Session, table: Table, column: LabelColumn, new: _core.SecretKey
) -> Table:
    """A batch of hidden values shares one small key record, however many it had before."""
    key = blocks.secret(session, column, f"repacking column {column.name!r}")
    moved = replace(column, key_id=new.key_id, notes=())
    changed = table.with_column(moved)
    # The first batch is for the notes of a column that has no value.
    empty: list[Sequence[Any]] = [() for _ in column.pointer]
    for rows, pointer in itertools.chain([(None, empty)], _pointers(session, table, column)):
        old: Any = labels.load(session, table, column, pointer)
        with blocks.job(session) as job:
            values = rekeyed(old, key, new, job)
        changed, own = labels.store(session, changed, moved, values)
        if rows is not None:
            _update(session, table, rows, own)
    return changed


def _repack(session: Session, table: Table, columns: list[Protected], new: SecretKey) -> Table:
    """Returns the table, with these columns under the new key. It is not yet saved."""
    first_new = blocks.next_id(session, table.blocks, BLOCK_ID)
    for column in columns:
        if isinstance(column, LabelColumn):
            table = _repack_labels(session, table, column, new._key)
        else:
            _repack_numbers(session, table, column, new._key)
            table = table.with_column(replace(column, key_id=new.id))
    # A product is NULL wherever its first factor is.
    stale = table.products_of(columns)
    for first in dict.fromkeys(table.columns[each.factors[0]] for each in stale):
        assert isinstance(first, EncryptedColumn)
        own = [each for each in stale if each.factors[0] == first.position]
        for rows, _ in _pointers(session, table, first):
            products.refresh(session, table, own, rows, new._key)
    quote = session.backend.quote
    positions = ", ".join(str(each.position) for each in (*columns, *stale))
    sql = f"DELETE FROM {quote(table.blocks)} WHERE {BLOCK_ID} < ? AND {quote(BLOCK_COLUMN)} IN "
    session.backend.change(f"{sql}({positions})", [first_new])
    return table


def vacuum(session: Session, table: Table) -> None:
    for column in table.protected:
        blocks.secret(session, column, f"vacuuming table {table.name!r}")
    # A token is deleted with its row, and has nothing in the blocks.
    if columns := [each for each in table.protected if each.how != "tokenized"]:
        assert session.secret is not None
        _repack(session, table, columns, session.secret)


def movable(session: Session, target: Session, table: Table) -> list[Protected]:
    """The columns that are under the session's key. Raises if the table cannot be moved."""
    assert session.secret is not None
    if columns := [each for each in table.protected if each.key_id == session.secret.id]:
        # Settings that the old key did not sign must not come out signed by the new one.
        session.admit(table)
        if session.secret._key.is_exact and any(each.how == "encrypted" for each in columns):
            blocks.encrypter(target, f"moving table {table.name!r} to another key")
    return columns


def rekey(session: Session, target: Session, table: Table) -> None:
    """To the key of `target`."""
    assert target.secret is not None
    if not (columns := movable(session, target, table)):
        return
    table = _repack(session, table, columns, target.secret)
    if any(each.signature for each in columns):
        table = target.trust.signed(table)
    for each in table.protected:
        if each.order_index and each.position in [own.position for own in columns]:
            reindex(target, table, each)
    catalog.save(session.backend, table)
    session.trust.accept_change(table)
