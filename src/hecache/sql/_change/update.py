"""UPDATE. New encrypted values are worked out on the client, and go into new blocks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from hecache._column import arithmetic, decryption
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import integers
from hecache._numbers.decimals import fits_places
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import NumberType
from hecache.sql._change import update_labels
from hecache.sql._change.target import Target
from hecache.sql._parse import constants
from hecache.sql._parse.nodes import Node, bare, describe, placeholder, refuse
from hecache.sql._plan import linear
from hecache.sql._plan.values import DECRYPT, Call, Clear, Constant, Value, constant, walk
from hecache.sql._storage import (
    blobs,
    blocks,
    clear_types,
    conversions,
    plaintext,
    products,
    rules,
    write,
)
from hecache.sql._storage.blocks import Pointers
from hecache.sql._storage.catalog import (
    ROW,
    AnyColumn,
    ClearColumn,
    EncryptedColumn,
    LabelColumn,
    Table,
)
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**14

# Positions in a batch, their new pointers, and the type that the column needs for them.
_Change = tuple[Indices, Pointers, NumberType]


def _assignments(target: Target) -> list[tuple[AnyColumn, Node]]:
    found: list[tuple[AnyColumn, Node]] = []
    for each in target.statement.expressions:
        column, earlier = target.table.column(each.this.name), [done.name for done, _ in found]
        if column.name in earlier:
            raise ValueError(f"UPDATE sets column {column.name!r} twice")
        both = [node.name for node in each.expression.find_all(exp.Column) if node.name in earlier]
        if both and target.dialect.updates_in_order:
            # The database would read the new value, and standard SQL the old one.
            refuse(
                f"on {target.dialect.title}, reading column {both[0]!r} after setting it in one "
                "UPDATE",
                "set it last, or use two statements in a transaction",
            )
        found.append((column, each.expression))
    if not found:
        raise ValueError("UPDATE sets no column")
    return found


def _clear_value(session: Session, table: Table, column: ClearColumn, value: Value) -> Node:
    if isinstance(value, Constant):
        refuse("an encrypted parameter in a clear expression", "decrypt it first")
    if not isinstance(value, Clear):
        raise TypeError(
            f"setting clear column {column.name!r} from encrypted column {value.type.name!r} "
            "would show the database its values; set an encrypted column"
        )
    assert column.type is not None
    if not constants.is_constant(value.node):
        return session.backend.dialect().assigned(value.node, column.type)
    series = clear_types.from_constants([constants.constant(value.node)], column.type, column.name)
    rules.require_present(column, series.isna().any())
    return placeholder(write.stored(session.backend, table, column, series)[0].as_py())


def _require_private(column: EncryptedColumn, value: Value) -> None:
    """Refuses a constant in any part of a value that the database would compute."""
    if isinstance(value, Clear) and value.node.find(exp.Literal, exp.Placeholder):
        refuse(
            f"a constant inside {describe(bare(value.node))} in the new value of encrypted column "
            f"{column.name!r}, where the database would see it,",
            "compute it in Python and pass it as a parameter, or write it with + - and *",
        )
    is_case = isinstance(value, Call) and value.name == "CASE"
    for part in (*value.args[1::2], value.args[-1]) if is_case else value.args:
        _require_private(column, part)


def _linear_value(target: Target, column: EncryptedColumn, value: Value) -> Value:
    """Which rows become NULL, and how wide they are, must not depend on the decrypted values."""
    if isinstance(value, Constant):
        return value
    if value.type.is_private:
        raise TypeError(
            f"a new value of column {column.name!r} cannot use the plaintext of column "
            f"{value.type.name!r}; compute it with db.query, and pass the results as parameters"
        )
    own = target.calls.number(value)
    for each in walk([own]):
        if isinstance(each, Constant) and each.type.is_encrypted:
            raise TypeError(
                "an encrypted parameter must be the whole new value; compute with it in Python"
            )
        if isinstance(each, Call) and each.name == DECRYPT:
            raise TypeError(
                f"{each.reason} needs the plaintext of encrypted column {each.type.name!r}, which "
                f"a new value of column {column.name!r} cannot use; compute it with db.query, and "
                "pass the results as parameters"
            )
    _require_private(column, own)
    return own


def _needs_secret(column: EncryptedColumn, why: str) -> TypeError:
    return TypeError(
        f"this UPDATE of column {column.name!r} needs the secret key, {why}; pass it to "
        "he.sql.connect(url, key=...)"
    )


def _has_addend(value: Value) -> bool:
    """By the statement's form, so that adding zero looks like adding any other number."""
    sums = (each for each in walk([value]) if isinstance(each, Call) and each.name in ("+", "-"))
    return any(len({side.type.is_encrypted for side in each.args}) > 1 for each in sums)


def _with_increments(
    session: Session, column: EncryptedColumn, split: blobs.Split, values: Linear
) -> blobs.Split:
    """Each block, plus a fresh encryption of what its rows gain."""
    assert session.key is not None
    blocks.encrypter(session, f"adding to column {column.name!r}")
    # Rows that share a slot and gain different amounts need a copy of the block each.
    layers: dict[tuple[int, int], dict[int, int]] = {}
    ranks: dict[tuple[int, int], dict[int, int]] = {}
    offsets = integers.as_array(values.offset, values.size)
    gains = plaintext.from_ratios(offsets, values.denominator, None, column, new=False)
    keys = []
    rows = (split.blocks.tolist(), split.slots.tolist(), gains.numerators().tolist())
    for block, slot, gain in zip(*rows, strict=True):
        rank = ranks.setdefault((block, slot), {})
        keys.append((block, rank.setdefault(gain, len(rank))))
        layers.setdefault(keys[-1], {})[slot] = gain
    sums = []
    with blocks.job(session) as job:
        for (block, _), by_slot in layers.items():
            old = split.blobs[block]
            spread = np.zeros(blobs.slot_count(old), gains.numerators().dtype)
            spread[list(by_slot)] = list(by_slot.values())
            plain = replace(gains, fixed=replace(gains.fixed, values=spread))
            # The key itself, because a cache may hold one number in a block.
            (added,) = blobs.split(plain.encrypt(session.key._key, False, job)).blobs
            sums.append(blobs.add(old, added))
    positions = {key: position for position, key in enumerate(layers)}
    return blobs.Split(sums, np.array([positions[key] for key in keys]), split.slots)


def _combined(
    session: Session, table: Table, column: EncryptedColumn, new: NumericColumn, has_addend: bool
) -> tuple[Pointers, NumberType]:
    """Rows that all have an encrypted part, stored without decrypting them."""
    scale = plaintext.common_denominator(new.values.denominator)
    if column.order_index:
        raise _needs_secret(column, "to keep its order index")
    if column.variance and new.squares is None:
        raise _needs_secret(column, "to keep its squares")
    if column.decimals is not None and not fits_places(scale, column.decimals):
        raise _needs_secret(column, f"to round to decimals={column.decimals}")
    kind = plaintext.holding(column.type, scale)
    # Squares hold any addend as a weight, and their blocks have to stay in step with the values'.
    can_hide = session.encryptor is not None and not column.variance
    hides = can_hide and (has_addend or bool(np.any(new.values.offset != 0)))
    stored = replace(new, type=kind, values=replace(new.values, offset=0) if hides else new.values)
    try:
        split, squares = blocks.split(column, stored)
    except ValueError:
        raise _needs_secret(column, "since its rows could no longer share blocks") from None
    if hides:
        split = _with_increments(session, column, split, new.values)
    return blocks.store(session, table, column, split, squares), kind


def _changes(
    session: Session, table: Table, column: EncryptedColumn, new: NumericColumn, has_addend: bool
) -> Iterator[_Change]:
    nulls = new.null_mask()
    rules.require_present(column, nulls.any())
    if len(rows := np.flatnonzero(nulls)):
        yield rows, blocks.nulls(column, len(rows)), column.type
    if nulls.all():
        return
    blocks.require_key(column, new.key_id)
    blocks.require_key(column, session.key.id if session.key else None)
    linked = np.zeros(len(new), bool) if session.secret else blocks.linked(new.values) & ~nulls
    if len(rows := np.flatnonzero(linked)):
        yield rows, *_combined(session, table, column, new.select(rows), has_addend)
    if len(rows := np.flatnonzero(~linked & ~nulls)):
        blocks.encrypter(session, f"encrypting new values for column {column.name!r}")
        values = new.values.take(rows)
        ratios = integers.as_array(values.offset, len(rows)), values.denominator
        if session.secret:
            with blocks.job(session) as job:
                ratios = decryption.decrypt_ratios(values, session.secret._key, job)
        plain = plaintext.from_ratios(*ratios, None, column, away=session.as_mysql)
        yield rows, blocks.store_plaintext(session, table, column, plain), plain.type


def _scaled(target: Target, value: Value) -> Value | None:
    """If the value is a constant times a column that has squares, those only need scaling too."""
    with contextlib.suppress(linear.NotLinear):
        match linear.expand(value):
            case linear.Form(((linear.Term((own,), (), (), ()), factor),), (_,)):
                top = target.calls.arithmetic("*", own, constant(factor.numerator))
                scaled = target.calls.arithmetic("/", top, constant(factor.denominator))
                return scaled if own.column.has_squares else None
    return None


def _evaluate(
    session: Session, target: Target, column: EncryptedColumn, value: Value, where: str, size: int
) -> NumericColumn:
    if isinstance(value, Constant) and isinstance(value.value, EncryptedNumber):
        arithmetic.require_linear(value.value._column)
        return value.value._column.repeated(size)
    if column.variance and session.secret is None and (scaled := _scaled(target, value)):
        return target.numbers(scaled, where, squares=True)
    return replace(target.numbers(value, where, squares=False), squares=None)


def _matching(session: Session, sql: str, params: list[Any]) -> Indices:
    with contextlib.closing(session.backend.stream(sql, params)) as rows:
        return np.sort(np.fromiter((row for (row,) in rows), np.int64))


def _blocks_of(session: Session, table: Table, column: EncryptedColumn, where: str) -> list[int]:
    sql = f"SELECT DISTINCT {column.block} FROM {session.backend.quote(table.name)} WHERE {where}"
    return [block for (block,) in session.backend.run(sql) if block is not None]


def run(session: Session, statement: exp.Update) -> int:
    target, backend = Target(session, statement), session.backend
    table, (where, params) = target.table, target.condition()
    clear, given, numbers, labels = [], [], {}, {}
    for column, node in _assignments(target):
        if session.as_mysql:
            node = conversions.assigned(column, node)
        if isinstance(column, LabelColumn):
            labels[column] = update_labels.source(table, column, node)
        elif isinstance(column, ClearColumn):
            new_value = _clear_value(session, table, column, target.value(node))
            sql, own = target.dialect.render(new_value)
            if not constants.is_constant(new_value):
                chosen = f"FROM {target.sql} WHERE {where}"
                rules.require_computed(session, column, sql, chosen, params + own)
            clear.append(f"{backend.quote(column.name)} = {sql}")
            given += own
        else:
            numbers[column] = _linear_value(target, column, target.value(node))
    set_clear = f"UPDATE {target.sql} SET {', '.join(clear)} WHERE "
    if not numbers and not labels:
        return backend.change(set_clear + where, given + params)

    stale = table.products_of(numbers)
    if stale and session.secret is None:
        factor = next(each for each in numbers if table.products_of([each]))
        raise _needs_secret(factor, "to keep its products")
    # The rows are settled first, since the changes may alter what the condition matches.
    sql = f"SELECT {ROW} FROM {target.sql} WHERE {where}{backend.for_update}"
    matched = _matching(session, sql, params)
    step = _BATCH_ROWS
    if numbers and session.encryptor and session.key:
        step = plaintext.batch_rows(session.key._key, blocks.USUAL_DIGITS, step)
    changed = table
    superseded: dict[EncryptedColumn, set[int]] = {column: set() for column in numbers}
    for ids in blocks.batches(matched, step):
        these = blocks.among(ROW, ids)
        values = {c: _evaluate(session, target, c, v, these, len(ids)) for c, v in numbers.items()}
        texts = {c: update_labels.values(session, table, c, v, ids) for c, v in labels.items()}
        # Before the pointers change, since a clear value may ask whether an old one is NULL.
        if clear:
            backend.change(set_clear + these, given)
        for label, series in texts.items():
            changed = update_labels.assign(session, changed, label, series, ids)
        for each, new in values.items():
            if session.secret is None:
                superseded[each].update(_blocks_of(session, table, each, these))
            has_addend = _has_addend(numbers[each])
            for rows, pointers, kind in _changes(session, table, each, new, has_addend):
                backend.update(table.name, ROW, {ROW: pa.array(ids[rows]), **pointers})
                changed = changed.retyped(each, kind)
        if stale:
            key = blocks.secret(session, stale[0], "keeping the products")
            products.refresh(session, changed, stale, ids, key)
    # Without the secret key, each UPDATE copies whole blocks, and there can be no vacuum.
    for each, old in superseded.items():
        blocks.discard_unused(session, table, each, np.array(sorted(old), np.int64))
    write.redefine(session, table, changed)
    return len(matched)
