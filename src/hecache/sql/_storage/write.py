"""A DataFrame into a table: a new one, or the end of one that exists."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job
from hecache._column import answers, decryption, repack
from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._numbers.decimals import fits_places
from hecache._numbers.integers import Mask
from hecache._pandas.columnwise import is_encrypted
from hecache.sql._parse.declared import Index
from hecache.sql._storage import (
    blocks,
    catalog,
    clear_types,
    labels,
    order,
    plaintext,
    products,
    rules,
    vacuum,
)
from hecache.sql._storage.backend import Backend
from hecache.sql._storage.catalog import (
    ROW,
    ClearColumn,
    EncryptedColumn,
    LabelColumn,
    ProductColumn,
    Protected,
    Table,
)
from hecache.sql._storage.definition import Plan, ciphertexts
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**16
_BATCH_BYTES = 2**24


def _opened(
    session: Session, column: EncryptedColumn, values: NumericColumn, why: str
) -> Plaintext:
    key = blocks.secret(session, column, f"{why} of column {column.name!r}, which came encrypted,")
    blocks.encrypter(session, f"{why} of column {column.name!r}")
    with Job("Decrypting") as job:
        ratios = decryption.decrypt_ratios(values.values, key, job)
    return plaintext.from_ratios(*ratios, values.nulls, column)


def _with_clear_rows(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn, clear: Mask
) -> blocks.Pointers:
    """Encrypts the rows that were filled or assigned in the clear, and keeps the others."""
    blocks.encrypter(session, f"encrypting the filled or assigned rows of column {column.name!r}")
    own, others = np.flatnonzero(clear), np.flatnonzero(~clear)
    known = values.values.take(own)
    offsets = integers.as_array(known.offset, len(own))
    plain = plaintext.from_ratios(offsets, known.denominator, None, column)
    fresh = blocks.store_plaintext(session, table, column, plain)
    kept = blocks.store_column(session, table, column, values.select(others))
    by_row = np.argsort(np.concatenate([own, others]))
    return {name: pa.concat_arrays([fresh[name], kept[name]]).take(by_row) for name in fresh}


def _warn_of_operands(column: EncryptedColumn, values: NumericColumn) -> None:
    warnings.warn(
        f"column {column.name!r} is added from columns whose rows do not line up, so the key "
        f"holder can read {answers.held_beside_rows(values):,} of their values in the table; "
        "pack it first, with .he.compact(evaluation)",
        stacklevel=2,
    )


def _adopt(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn
) -> Plaintext | blocks.Pointers:
    """Stores ciphertexts as they are, and returns their pointers.

    If the column needs what only the plaintext gives, this decrypts them and returns that instead.
    """
    if values.null_mask().all():
        return blocks.nulls(column, len(values))
    blocks.require_key(column, values.key_id)
    scale = plaintext.common_denominator(values.values.denominator)
    is_owner = session.secret is not None and session.secret.id == column.key_id
    if column.variance:
        values = replace(values, squares=values.known_squares())
    needs = {
        "encrypting the clear values": values.key_id is None and is_owner,
        "building the order index": column.order_index,
        "computing the squares": column.variance and values.squares is None,
        "computing the products": is_owner and table.products_of([column]),
        "rounding the values": column.decimals is not None
        and not fits_places(scale, column.decimals),
        "checking the bound": column.bound is not None and session.secret,
    }
    if why := next((each for each in needs if needs[each]), None):
        return _opened(session, column, values, why)
    # The owner's fresh blocks are far smaller than a ciphertext for each sum, and hold no operand.
    given = values
    must_repack = is_owner and any(term.store.has_factored for term in values.terms())
    if not must_repack:
        values = answers.for_blobs(values)
        must_repack = len(values.values.terms) > 1 and is_owner
    clear = ~blocks.linked(values.values) & ~values.null_mask()
    # The owner can hide what was added in the clear, too.
    if not (must_repack or (is_owner and (clear.any() or np.any(values.values.offset != 0)))):
        try:
            if clear.any():
                pointers = _with_clear_rows(session, table, column, values, clear)
            else:
                pointers = blocks.store_column(session, table, column, values)
            if len(values.values.terms) > 1 and not answers.carried_rows(given):
                _warn_of_operands(column, values)
            return pointers
        except ValueError as problem:
            if not is_owner:
                raise ValueError(f"column {column.name!r}: {problem}") from None
    with Job("Repacking") as job:
        fresh = repack.repack(values, blocks.secret(session, column, "repacking"), job)
    return blocks.store_column(session, table, column, fresh)


def _product(
    session: Session,
    table: Table,
    column: ProductColumn,
    sources: Mapping[int, Plaintext | NumericColumn],
) -> Plaintext | blocks.Pointers:
    """`sources` has the new rows of each column, unless all of them are NULL."""
    if not sources.keys() >= set(column.factors):
        return {}
    factors = [sources[at] for at in column.factors]
    plain = [each for each in factors if isinstance(each, Plaintext)]
    if len(plain) == len(factors):
        return products.of_plaintexts(column, plain)
    # A clear factor would be stored as a multiplier, which anyone can read.
    keyed = [each for each in factors if isinstance(each, NumericColumn) and each.key_id]
    if len(keyed) < len(factors) or (own := products.multiplied(keyed)) is None:
        raise TypeError(
            f"table {table.name!r} stores the product {column.name}, and these encrypted rows do "
            "not bring it; encrypt its factors together, with products=, or give them all in the "
            "clear, or pass the secret key to he.sql.connect"
        )
    return _adopt(session, table, column, own)


def _is_clear(series: pd.Series) -> bool:
    return labels.given(series) is None and not is_encrypted(series)


def _batch_rows(session: Session, frame: pd.DataFrame, digits: int) -> int:
    sample = frame.iloc[:: max(len(frame) // 256, 1)]
    clear = [series for _, series in sample.items() if _is_clear(series)]
    row_bytes = sum(series.memory_usage(index=False, deep=True) for series in clear) / len(sample)
    most = int(min(_BATCH_ROWS, _BATCH_BYTES // (row_bytes + 1) + 1))
    if not digits or session.encryptor is None:
        return most
    return plaintext.batch_rows(session.encryptor._encrypter, digits, most)


def stored(backend: Backend, table: Table, column: ClearColumn, series: pd.Series) -> Any:
    """An Arrow array of these clear values, which the database will keep as they are."""
    assert column.type is not None
    array = backend.storable(clear_types.to_stored(series, column.type), column.type, series.name)
    rules.require_values(column, series)
    if column.type.kind == "text" and column.rules.length is None:
        backend.require_room(table.name, column.name, array)
    return array


def _mismatch(table: Table, column: catalog.AnyColumn, how: str) -> TypeError:
    remedy = "yourself if the database may see them" if column.protection == "clear" else "first"
    return TypeError(
        f"column {column.name!r} of table {table.name!r} is {column.protection}, and these values "
        f"are {how}; decrypt them {remedy}"
    )


def append(
    session: Session,
    table: Table,
    frame: pd.DataFrame,
    known: Mapping[str, Plaintext | labels.Labels],
) -> Table:
    """Returns the table, with any type widened. `known` has columns that are already prepared."""
    if not len(frame) and not known:
        return table
    backend = session.backend
    clear: list[tuple[ClearColumn, pd.Series]] = []
    plaintexts: dict[EncryptedColumn, Plaintext] = {}
    factors: dict[int, Plaintext | NumericColumn] = {}
    kept: blocks.Pointers = {}
    table, given = rules.completed(session, table, frame)
    for name, series in given.items():
        column, ready = table.column(name), known.get(name)
        if isinstance(column, LabelColumn):
            assert not isinstance(ready, Plaintext)
            if labels.given(series) is None and is_encrypted(series):
                raise _mismatch(table, column, "encrypted")
            table, own = labels.write(session, table, column, series, ready)
            kept |= own
            continue
        if (other := labels.given(series)) is not None:
            raise _mismatch(table, column, labels.protection(other))
        if isinstance(column, ClearColumn):
            if is_encrypted(series):
                raise _mismatch(table, column, "encrypted")
            clear.append((column, series))
            continue
        if not len(frame):
            continue
        source: Plaintext | blocks.Pointers
        if isinstance(ready, Plaintext):
            source = ready
        elif is_encrypted(series):
            values = ciphertexts(series)
            source = _adopt(session, table, column, values)
            if not isinstance(source, Plaintext) and not values.null_mask().all():
                factors[column.position] = values
                scale = plaintext.common_denominator(values.values.denominator)
                table = table.retyped(column, plaintext.holding(column.type, scale, values.type))
        elif series.isna().all():
            continue
        else:
            source = plaintext.from_series(series, column.options)
        if isinstance(source, Plaintext):
            plaintexts[column] = source
            if source.fixed.nulls is None or not source.fixed.nulls.all():
                factors[column.position] = source
            kind = plaintext.holding(column.type, source.fixed.denominator, source.type)
            table = table.retyped(column, kind)
        else:
            kept |= source
    for product in table.products:
        if isinstance(source := _product(session, table, product, factors), Plaintext):
            plaintexts[product] = source
        else:
            kept |= source

    widths = [plain.digits * (3 if each.variance else 1) for each, plain in plaintexts.items()]
    first = blocks.next_id(session, table.name, ROW)
    step = _batch_rows(session, frame, max(widths, default=0)) if len(frame) > 1 else 1
    with Job("Writing") as job:
        for start in range(0, len(frame), step):
            job(start / len(frame))
            rows = slice(start, min(start + step, len(frame)))
            arrays = {ROW: pa.array(np.arange(first + rows.start, first + rows.stop))}
            for each, series in clear:
                arrays[each.name] = stored(backend, table, each, series.iloc[rows])
            for encrypted, plain in plaintexts.items():
                arrays |= blocks.store_plaintext(session, table, encrypted, plain.rows(rows))
            backend.insert(table.name, arrays | {name: all_[rows] for name, all_ in kept.items()})
    return table


def redefine(session: Session, old: Table, new: Table) -> None:
    """Records widened types. An order index follows the values as they decrypt, so by the type."""
    if new == old:
        return
    catalog.save(session.backend, new)
    for before, after in zip(old.encrypted, new.encrypted, strict=True):
        if after.order_index and after.type != before.type:
            vacuum.reindex(session, new, after)


def index_order(backend: Backend, table: str, column: Protected) -> None:
    assert column.order_index is not None
    backend.create_index(table, column.order, column.order_index["label"], order.CODE_BYTES)


def add_indexes(backend: Backend, table: str, indexes: Iterable[Index]) -> None:
    for name, columns, unique in indexes:
        assert name is not None
        backend.add_index(table, name, columns, unique=unique)


def fields(column: catalog.AnyColumn, sql_types: dict[str, str]) -> dict[str, str]:
    """The SQL type of each physical column. `sql_types` has all but those of the pointers."""
    block = f"{catalog.PREFIX}block_"
    return {
        name: sql_types.get(name, "BIGINT" if name.startswith(block) else "INTEGER")
        for name in catalog.stored_names(column)
    }


def _create_tables(backend: Backend, table: Table, sql_types: dict[str, str]) -> None:
    """The three tables, empty."""
    quote, key, blob = backend.quote, backend.key_type, backend.blob_type
    own = [f"{ROW} {key} PRIMARY KEY"]
    for column in (*table.columns, *table.products):
        own += [f"{quote(name)} {kind}" for name, kind in fields(column, sql_types).items()]
    layouts = {
        table.name: ", ".join(own),
        table.blocks: f"{catalog.BLOCK_ID} {key} PRIMARY KEY, "
        f"{quote(catalog.BLOCK_COLUMN)} INTEGER NOT NULL, "
        f"{catalog.DATA} {blob} NOT NULL, {catalog.SQUARES} {blob}",
        table.catalog: f"format INTEGER PRIMARY KEY, definition {backend.text_type} NOT NULL",
    }
    for name, layout in layouts.items():
        backend.run(f"CREATE TABLE {quote(name)} ({layout}){backend.table_options}")


def create(backend: Backend, plan: Plan, name: str) -> None:
    _create_tables(backend, replace(plan.table, name=name), plan.sql_types)
    for column in plan.table.protected:
        if column.order_index:
            index_order(backend, name, column)
    add_indexes(backend, name, plan.indexes)


def fill(session: Session, plan: Plan, name: str, frame: pd.DataFrame) -> None:
    """The tables of `name`, which were just created, get their rows and their catalog."""
    table = append(session, replace(plan.table, name=name), frame, plan.prepared)
    catalog.save(session.backend, table)


def has_long_text(backend: Backend, frame: pd.DataFrame, name: str) -> bool:
    return any(
        backend.is_long_text(series)
        for label, series in frame.items()
        if label.lower() == name.lower() and _is_clear(series)
    )
