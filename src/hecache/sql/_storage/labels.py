"""Hidden and tokenized values into a table's physical columns, and out of them."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._column import hidden, strings, tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.strings import Strings, require_valid
from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Indices
from hecache._pandas import label_bytes, label_types, labels
from hecache.sql._storage import blocks, label_constants, rules
from hecache.sql._storage.catalog import BLOCK_COLUMN, BLOCK_ID, LabelColumn, Table
from hecache.sql._storage.session import Session

Labels = HiddenColumn | TokenColumn


def given(series: pd.Series) -> Labels | None:
    """If the values are hidden or tokenized already."""
    return labels.column_of(series)


def protection(values: Labels) -> str:
    return f"tokenized:{values.domain}" if isinstance(values, TokenColumn) else "hidden"


def constant_tokens(
    session: Session, table: Table, column: LabelColumn, values: Iterable[Any]
) -> list[bytes]:
    """What the column holds for these constants of a condition, none of which is NULL."""
    assert column.domain is not None
    key = blocks.secret(session, column, f"comparing column {column.name!r} with a value")
    session.require_trusted(table, column)
    own = [label_constants.comparable(column, value) for value in values]
    with blocks.job(session) as job:
        made = labels.tokenized(label_constants.series(own, column), column.domain, key, job)
    return made.tokens.take(made.codes).tolist()


def _seconds(moment: dt.date) -> Decimal:
    """From 1970, in UTC if it has a zone. A date stands for its midnight."""
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    span = moment - dt.datetime(1970, 1, 1, tzinfo=moment.tzinfo and dt.timezone.utc)
    micros = span // dt.timedelta(microseconds=1)
    return Decimal(f"{micros * 1000 + getattr(moment, 'nanosecond', 0)}e-9")


def order_code(session: Session, table: Table, column: LabelColumn, value: Any) -> bytes:
    """What the order index holds for a date, a timestamp, or text that spells one."""
    cipher = session.order_cipher(table, column)
    return cipher.constant(_seconds(label_constants.comparable(column, value)))


def order_codes(
    session: Session, table: Table, column: LabelColumn, series: pd.Series
) -> blocks.Pointers:
    cipher = session.order_cipher(table, column)
    places, distinct = pd.factorize(series.astype(object))
    codes = pa.array(cipher.constants(map(_seconds, distinct)), pa.binary())
    return {column.order: codes.take(pa.array(places, mask=places < 0))}


def revealed(session: Session, column: LabelColumn, values: Labels, action: str) -> pd.Series:
    key = blocks.secret(session, column, f"{action} of column {column.name!r}")
    with blocks.job(session) as job:
        return labels.revealed(values, key, job).rename(column.name)


def protected(session: Session, name: str, domain: str | None, series: pd.Series) -> Labels:
    """Clear values, hidden or else as tokens of the domain."""
    key = session.key if domain is None else session.secret
    if key is None:
        action, needs = ("hiding", "a key") if domain is None else ("tokenizing", "the secret key")
        raise TypeError(
            f"{action} values for column {name!r} needs {needs}; pass it to "
            "he.sql.connect(url, key=...)"
        )
    with blocks.job(session) as job:
        if domain is None:
            key._require_encrypting()
            return labels.hidden(series, key._key, job)
        return labels.tokenized(series, domain, key._key, job)


def _has_notes(column: LabelColumn) -> bool:
    """Whether the type's name leaves some of the dtype to the encrypted notes."""
    return bool(label_types.categories_of(column.type)) or column.type.endswith("[object]")


def _with_notes(session: Session, table: Table, column: LabelColumn, new: TokenColumn) -> Table:
    """Notes are deterministic, so each is kept once."""
    if not _has_notes(column):
        return table
    known = fetch(session, table, column, []).contents
    if not (added := [note for note in new.notes if note not in known]):
        return table
    first = blocks.add(session, table, column, added)
    return table.with_column(
        replace(column, notes=(*column.notes, *range(first, first + len(added))))
    )


def store(
    session: Session, table: Table, column: LabelColumn, values: Labels
) -> tuple[Table, blocks.Pointers]:
    """Adds the key records or the notes to the blocks. The caller saves the table's catalog."""
    blocks.require_key(column, values.key_id)
    if isinstance(values, TokenColumn):
        rows = pa.array(values.codes, mask=values.codes < 0)
        own = {column.value: label_bytes.from_strings(values.tokens).take(rows)}
        current = table.columns[column.position]
        assert isinstance(current, LabelColumn)
        return _with_notes(session, table, current, values), own
    records, which, sealed = hidden.split(values)
    first, nulls = blocks.add(session, table, column, records), which < 0
    rows = pa.array(np.arange(len(which)), mask=nulls)
    return table, {
        column.value: label_bytes.from_strings(sealed).take(rows),
        column.block: pa.array(which + first, mask=nulls),
    }


def _require_fit(column: LabelColumn, values: Labels) -> None:
    if protection(values) != column.protection:
        raise TypeError(
            f"column {column.name!r} is {column.protection}, and these values are "
            f"{protection(values)}; decrypt them first"
        )
    if not label_constants.holds_type(column, values.type) and not values.null_mask().all():
        raise TypeError(
            f"column {column.name!r} stores {column.type}, and these values decrypt to "
            f"{values.type}; decrypt and convert them first"
        )


def write(
    session: Session,
    table: Table,
    column: LabelColumn,
    series: pd.Series,
    made: Labels | None = None,
) -> tuple[Table, blocks.Pointers]:
    """As `store`, for a user's values. `made` holds them protected, if that has been done."""
    if (values := given(series)) is not None:
        _require_fit(column, values)
        if values.null_mask().all():
            return table, blocks.nulls(column, len(series))
        if not (column.order_index or rules.limits_values(column)):
            return store(session, table, column, values)
        action = "keeping the order index" if column.order_index else "checking the limits"
        series = revealed(session, column, values, action)
    elif made is None and series.isna().all():
        return table, blocks.nulls(column, len(series))
    if made is None or column.order_index:
        series = label_constants.conformed(column, series)
    rules.require_values(column, series)
    if values is None:
        blocks.require_key(column, session.key.id if session.key else None)
        values = protected(session, column.name, column.domain, series) if made is None else made
        if column.domain is not None:
            session.require_trusted(table, column)
    order = order_codes(session, table, column, series) if column.order_index else {}
    table, own = store(session, table, column, values)
    return table, own | order


@dataclass(frozen=True)
class Records:
    """Some key records of a hidden column by their ascending ids, or a tokenized one's notes."""

    column: LabelColumn
    ids: Indices
    contents: Sequence[bytes]

    def values(self, pointer: Sequence[Sequence[Any]]) -> Labels:
        """From what a statement fetched of each of `column.pointer`, with None for NULL."""
        column = self.column
        require_valid(set(map(type, pointer[0])) <= {bytes, type(None)}, "a value is no blob")
        blobs = pa.array(pointer[0], pa.large_binary())
        if column.domain is not None:
            found = blobs.dictionary_encode()
            codes = found.indices.fill_null(-1).to_numpy().astype(np.int64)
            distinct = label_bytes.to_strings(found.dictionary)
            return tokens.join(
                distinct, codes, column.type, column.domain, column.key_id, self.contents
            )
        ids = blocks.as_indices(pointer[1])
        used, which = strings.renumbered(
            np.where(ids < 0, -1, np.searchsorted(self.ids, ids)), len(self.ids)
        )
        rows: Strings = label_bytes.to_strings(blobs.fill_null(b""))
        records = [self.contents[each] for each in used] or self.contents[:1]
        values = hidden.join(records, which, rows, column.type)
        blocks.require_key(column, values.key_id)
        return values


def fetch(session: Session, table: Table, column: LabelColumn, ids: Iterable[int]) -> Records:
    """`ids` are the values of `column.block` in the rows that are wanted. Tokens need none."""
    wanted = {*ids, *column.notes}
    if not wanted and column.domain is None and _has_notes(column):
        # Rows that are all NULL name no key record, and the first one has the column's categories.
        quote = session.backend.quote
        sql = f"SELECT MIN({BLOCK_ID}) FROM {quote(table.blocks)} WHERE {quote(BLOCK_COLUMN)} = ?"
        wanted = set(session.backend.run(sql, [column.position])[0]) - {None}
    own = np.array(sorted(wanted), np.int64)
    found = blocks.contents(session, table, column, own, squares=False)
    return Records(column, own, found[0] if found else ())


def load(
    session: Session, table: Table, column: LabelColumn, pointer: Sequence[Sequence[Any]]
) -> Labels:
    """`fetch` and `Records.values` in one."""
    ids = {each for own in pointer[1:] for each in own if each is not None}
    return fetch(session, table, column, ids).values(pointer)
