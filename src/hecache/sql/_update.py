"""UPDATE. New encrypted values are worked out on the client, and go into new blocks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from sqlglot import exp

from hecache._column import arithmetic, decryption
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import integers, number_type
from hecache._numbers.decimals import fits_places
from hecache._numbers.integers import Indices
from hecache._numbers.number_type import NumberType
from hecache.sql import _constants, _linear
from hecache.sql._old_parse import Node, bare, describe, has_aggregate, only, refuse, value_of
from hecache.sql._scope import Scope
from hecache.sql._select.rows import numbers
from hecache.sql._storage import blobs as _blobs
from hecache.sql._storage import blocks as _blocks
from hecache.sql._storage import clear_types as _clear_types
from hecache.sql._storage import plaintext as _plaintext
from hecache.sql._storage import write as _write
from hecache.sql._storage.blocks import Pointers
from hecache.sql._storage.catalog import ROW, AnyColumn, ClearColumn, EncryptedColumn, Table
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**14

# Positions in a batch, their new pointers, and the type that the column needs for them.
_Change = tuple[Indices, Pointers, NumberType]


def target(scope: Scope, node: Node) -> tuple[str, Table]:
    """The table that a statement changes: as SQL, and its definition."""
    name = scope.add(node)
    table = scope.tables[name]
    if not table.managed:
        refuse(
            f"changing table {table.name!r}, which hecache did not write,",
            "use the database's own client",
        )
    alias = f" AS {scope.quote(name)}" if name != table.name else ""
    return scope.quote(table.name) + alias, table


def condition(scope: Scope, statement: Node) -> str:
    if has_aggregate(statement):
        refuse(f"an aggregate in {describe(statement)}", "query it first, and pass the result")
    where = statement.args.get("where")
    return f"({scope.sql(where.this)})" if where else "1 = 1"


def _assignments(scope: Scope, statement: exp.Update) -> list[tuple[AnyColumn, Node]]:
    found: list[tuple[AnyColumn, Node]] = []
    for each in statement.expressions:
        if not isinstance(each, exp.EQ) or not isinstance(each.this, exp.Column):
            refuse("this form of SET", "write column = value, with the value in parentheses")
        column, earlier = scope.resolve(each.this)[1], [done.name for done, _ in found]
        if column.name in earlier:
            raise ValueError(f"UPDATE sets column {column.name!r} twice")
        if each.expression.find(exp.Subquery):
            refuse("a subquery")
        read = [node.name.lower() for node in each.expression.find_all(exp.Column)]
        if scope.dialect == "mysql" and (both := [n for n in earlier if n.lower() in read]):
            # MySQL would read the new value, and standard SQL the old one.
            refuse(
                f"on MySQL, reading column {both[0]!r} after setting it in one UPDATE",
                "set it last, or use two statements in a transaction",
            )
        found.append((column, each.expression))
    if not found:
        raise ValueError("UPDATE sets no column")
    return found


def _clear_value(scope: Scope, table: Table, column: ClearColumn, node: Node) -> str:
    if fields := scope.fields(node):
        raise TypeError(
            f"setting clear column {column.name!r} from encrypted column {fields[0].column.name!r} "
            "would show the database its values; set an encrypted column"
        )
    if not _constants.is_constant(node) or isinstance(_constants.constant(node), EncryptedNumber):
        return scope.sql(node)
    assert column.type is not None
    series = _clear_types.from_constants([_constants.constant(node)], column.type, column.name)
    return scope.value(_write.stored(scope.session.backend, table, column, series)[0].as_py())


def _require_private(scope: Scope, column: EncryptedColumn, node: Node) -> None:
    """Refuses a constant in any part of a value that the database would compute."""
    node = bare(node)
    if _constants.is_constant(node):
        return
    parts: list[Node] = []
    sent: Node | None = None
    if isinstance(node, exp.Neg | exp.Add | exp.Sub | exp.Mul) or _linear.is_coalesce(node):
        parts = list(node.iter_expressions())
    elif cases := _linear.branches(node):
        parts = cases[1]
    elif isinstance(node, exp.Div) and scope.is_secret(node):
        parts = [node.this]
        sent = None if _constants.is_constant(node.expression) else node.expression
    elif not scope.is_secret(node):
        sent = node
    if sent is not None and sent.find(exp.Literal, exp.Placeholder):
        refuse(
            f"a constant inside {describe(bare(sent))} in the new value of encrypted column "
            f"{column.name!r}, where the database would see it,",
            "compute it in Python and pass it as a parameter, or write it with + - and *",
        )
    for part in parts:
        _require_private(scope, column, part)


def _given(node: Node) -> EncryptedNumber | None:
    node = bare(node)
    value = value_of(node) if isinstance(node, exp.Placeholder) else None
    return value if isinstance(value, EncryptedNumber) else None


def _needs_secret(column: EncryptedColumn, why: str) -> TypeError:
    return TypeError(
        f"this UPDATE of column {column.name!r} needs the secret key, {why}; pass it to "
        "he.sql.connect(url, key=...)"
    )


def _has_addend(scope: Scope, node: Node) -> bool:
    """By the statement's form, so that adding zero looks like adding any other number."""
    sums = (each for each in node.find_all(exp.Add, exp.Sub) if scope.is_secret(each))
    return any(not scope.is_secret(side) for each in sums for side in each.iter_expressions())


def _with_increments(
    session: Session, column: EncryptedColumn, split: _blobs.Split, values: Linear
) -> _blobs.Split:
    """Each block, plus a fresh encryption of what its rows gain."""
    assert session.key is not None
    _blocks.encrypter(session, f"adding to column {column.name!r}")
    # Rows that share a slot and gain different amounts need a copy of the block each.
    layers: dict[tuple[int, int], dict[int, int]] = {}
    ranks: dict[tuple[int, int], dict[int, int]] = {}
    offsets = integers.as_array(values.offset, values.size)
    gains = _plaintext.from_ratios(offsets, values.denominator, None, column, new=False)
    keys = []
    rows = (split.blocks.tolist(), split.slots.tolist(), gains.numerators().tolist())
    for block, slot, gain in zip(*rows, strict=True):
        rank = ranks.setdefault((block, slot), {})
        keys.append((block, rank.setdefault(gain, len(rank))))
        layers.setdefault(keys[-1], {})[slot] = gain
    blobs = []
    with _blocks.job(session) as job:
        for (block, _), by_slot in layers.items():
            old = split.blobs[block]
            spread = np.zeros(_blobs.slot_count(old), gains.numerators().dtype)
            spread[list(by_slot)] = list(by_slot.values())
            plain = replace(gains, fixed=replace(gains.fixed, values=spread))
            # The key itself, because a cache may hold one number in a block.
            (added,) = _blobs.split(plain.encrypt(session.key._key, False, job)).blobs
            blobs.append(_blobs.add(old, added))
    positions = {key: position for position, key in enumerate(layers)}
    return _blobs.Split(blobs, np.array([positions[key] for key in keys]), split.slots)


def _combined(
    session: Session, table: Table, column: EncryptedColumn, new: NumericColumn, has_addend: bool
) -> tuple[Pointers, NumberType]:
    """Rows that all have an encrypted part, stored without decrypting them."""
    scale = _plaintext.common_denominator(new.values.denominator)
    if column.order_index:
        raise _needs_secret(column, "to keep its order index")
    if column.variance and new.squares is None:
        raise _needs_secret(column, "to keep its squares")
    if column.decimals is not None and not fits_places(scale, column.decimals):
        raise _needs_secret(column, f"to round to decimals={column.decimals}")
    kind = _plaintext.holding(column.type, scale)
    # Squares hold any addend as a weight, and their blocks have to stay in step with the values'.
    can_hide = session.encryptor is not None and not column.variance
    hides = can_hide and (has_addend or bool(np.any(new.values.offset != 0)))
    stored = replace(new, type=kind, values=replace(new.values, offset=0) if hides else new.values)
    try:
        split, squares = _blocks.split(column, stored)
    except ValueError:
        raise _needs_secret(column, "since its rows could no longer share blocks") from None
    if hides:
        split = _with_increments(session, column, split, new.values)
    return _blocks.store(session, table, column, split, squares), kind


def _changes(
    session: Session, table: Table, column: EncryptedColumn, new: NumericColumn, has_addend: bool
) -> Iterator[_Change]:
    nulls = new.null_mask()
    if len(rows := np.flatnonzero(nulls)):
        yield rows, _blocks.nulls(column, len(rows)), column.type
    if nulls.all():
        return
    _blocks.require_key(column, new.key_id)
    _blocks.require_key(column, session.key.id if session.key else None)
    linked = np.zeros(len(new), bool) if session.secret else _blocks.linked(new.values) & ~nulls
    if len(rows := np.flatnonzero(linked)):
        yield rows, *_combined(session, table, column, new.select(rows), has_addend)
    if len(rows := np.flatnonzero(~linked & ~nulls)):
        _blocks.encrypter(session, f"encrypting new values for column {column.name!r}")
        values = new.values.take(rows)
        ratios = integers.as_array(values.offset, len(rows)), values.denominator
        if session.secret:
            with _blocks.job(session) as job:
                ratios = decryption.decrypt_ratios(values, session.secret._key, job)
        plain = _plaintext.from_ratios(*ratios, None, column)
        yield rows, _blocks.store_plaintext(session, table, column, plain), plain.type


def _scaled_with_squares(scope: Scope, table: Table, node: Node, rest: str) -> NumericColumn | None:
    """If the value is a constant times a column that has squares, those only need scaling too."""
    form = _linear.expand(node, scope)
    if len(form.terms) != 1:
        return None
    ((term, factor),) = form.terms
    if len(term.fields) != 1 or term != _linear.Term(term.fields) or len(form.present) != 1:
        return None
    if not (field := term.fields[0]).column.variance:
        return None
    found = scope.session.backend.run(*scope.bind(f"SELECT {field.block}, {field.slot} {rest}"))
    blocks, slots = map(_blocks.as_indices, zip(*found, strict=True))
    old = _blocks.load(scope.session, table, field.column, blocks, slots, squares=True)
    ratio = Linear(len(old), (), factor.numerator, factor.denominator)
    return arithmetic.multiply(old, NumericColumn(ratio, number_type.INT))


def _evaluate(
    scope: Scope, table: Table, column: EncryptedColumn, node: Node, rest: str, size: int
) -> NumericColumn:
    if (number := _given(node)) is not None:
        arithmetic.require_linear(number._column)
        return number._column.repeated(size)
    needs_squares = column.variance and scope.session.secret is None
    if needs_squares and (scaled := _scaled_with_squares(scope, table, node, rest)) is not None:
        return scaled
    return replace(numbers(scope, [node], rest)[0][0], squares=None)


def _matching(scope: Scope, sql: str) -> Indices:
    with contextlib.closing(scope.session.backend.stream(*scope.bind(sql))) as rows:
        return np.sort(np.fromiter((row for (row,) in rows), np.int64))


def _blocks_of(session: Session, table: Table, column: EncryptedColumn, where: str) -> list[int]:
    sql = f"SELECT DISTINCT {column.block} FROM {session.backend.quote(table.name)} WHERE {where}"
    return [block for (block,) in session.backend.run(sql) if block is not None]


def run(session: Session, statement: exp.Update) -> int:
    only(statement, "this", "expressions", "where")
    scope, backend = Scope(session), session.backend
    source, table = target(scope, statement.this)
    where = condition(scope, statement)
    clear, hidden = [], {}
    for column, node in _assignments(scope, statement):
        if isinstance(column, ClearColumn):
            clear.append(f"{scope.quote(column.name)} = {_clear_value(scope, table, column, node)}")
            continue
        if _given(node) is None:
            _require_private(scope, column, node)
            _linear.expand(node, scope)
        hidden[column] = node
    set_clear = f"UPDATE {source} SET {', '.join(clear)} WHERE "
    if not hidden:
        return backend.change(*scope.bind(set_clear + where))

    # The rows are settled first, since the changes may alter what the condition matches.
    matched = _matching(scope, f"SELECT {ROW} FROM {source} WHERE {where}{backend.for_update}")
    step = _BATCH_ROWS
    if session.encryptor and session.key:
        step = _plaintext.batch_rows(session.key._key, _blocks.USUAL_DIGITS, step)
    changed = table
    superseded: dict[EncryptedColumn, set[int]] = {column: set() for column in hidden}
    for ids in _blocks.batches(matched, step):
        these = _blocks.among(ROW, ids)
        rest = f"FROM {source} WHERE {these} ORDER BY {ROW}"
        values = {c: _evaluate(scope, table, c, node, rest, len(ids)) for c, node in hidden.items()}
        # Before the pointers change, since a clear value may ask whether an old one is NULL.
        if clear:
            backend.change(*scope.bind(set_clear + these))
        for each, new in values.items():
            if session.secret is None:
                superseded[each].update(_blocks_of(session, table, each, these))
            has_addend = _has_addend(scope, hidden[each])
            for rows, pointers, kind in _changes(session, table, each, new, has_addend):
                backend.update(table.name, ROW, {ROW: pa.array(ids[rows]), **pointers})
                changed = changed.retyped(each, kind)
    # Without the secret key, each UPDATE copies whole blocks, and there can be no vacuum.
    for each, blocks in superseded.items():
        _blocks.discard_unused(session, table, each, np.array(sorted(blocks), np.int64))
    _write.redefine(session, table, changed)
    return len(matched)
