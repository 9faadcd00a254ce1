"""CREATE TABLE, CREATE INDEX, ALTER TABLE ... ADD and DROP INDEX."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import dataclass, replace
from fractions import Fraction

import pandas as pd

from hecache._numbers import number_type
from hecache._pandas.label_types import NUMBERS
from hecache._pandas.labels import checked_domain
from hecache.errors import Error
from hecache.sql._change.target import managed
from hecache.sql._parse.declared import PRIMARY, Additions, Column, DropIndex, Index, NewTable
from hecache.sql._parse.nodes import refuse
from hecache.sql._storage import blocks, catalog, clear_types, definition, order, rules, vacuum
from hecache.sql._storage import write as writing
from hecache.sql._storage.backend import Backend, Conflict, Transact
from hecache.sql._storage.catalog import (
    PREFIX,
    AnyColumn,
    ClearColumn,
    EncryptedColumn,
    LabelColumn,
    Rules,
    Table,
)
from hecache.sql._storage.session import Session
from hecache.sql._types import KINDS, ClearType

# What a declared column is read into. A clear column names objects without their kind.
_DTYPES = {
    "bool": "boolean",
    "int": "Int64",
    "float": "float64",
    "text": "str",
    "bytes": "bytes[object]",
    "date": "date[object]",
    "datetime": "datetime64[us]",
    "time": "time[object]",
}


def _dtype(declared: Column) -> str:
    kind, digits, places, unsigned = declared.type
    if kind == "decimal":
        assert digits is not None
        return f"decimal{128 if digits <= 38 else 256}({digits}, {places})[pyarrow]"
    return "UInt64" if unsigned else _DTYPES[kind]


def _clear(session: Session, declared: Column, own: Rules, types: dict[str, str]) -> ClearColumn:
    name, kind, backend = declared.name, declared.type.kind, session.backend
    if kind not in KINDS:
        refuse(f"TIME for clear column {name!r}", "use VARCHAR, or make it HIDDEN or TOKENIZED")
    if declared.serial and (kind != "int" or declared.default is not None):
        raise ValueError(f"AUTO_INCREMENT needs column {name!r} to be an integer with no DEFAULT")
    dtype = "object" if _dtype(declared).endswith("[object]") else _dtype(declared)
    clear, text = ClearType(kind, dtype, declared.type.places), declared.default
    if kind == "bytes" and text is not None:
        text = (text.encode() if isinstance(text, str) else text).hex()
    if isinstance(text, bytes) or (declared.now and kind not in ("date", "datetime")):
        raise ValueError(f"the DEFAULT of column {name!r} is not of its type")
    own = own._replace(default=text, now=declared.now, serial=1 if declared.serial else None)
    column = ClearColumn(name, clear, own)
    _stored_default(backend, column)
    if own.length is not None:
        types[name] = backend.limited_type(clear, own.length, types.values())
    elif kind == "text":
        # A short column could not be widened inside a transaction.
        types[name] = backend.text_type
    else:
        types[name] = backend.column_type(clear, pd.Series(), types.values())
    return column


def _stored_default(backend: Backend, column: ClearColumn) -> object:
    assert column.type is not None
    series = clear_types.from_constants([rules.default(column)], column.type, column.name)
    if column.rules.default is not None and series.isna().any():
        raise ValueError(f"the DEFAULT of column {column.name!r} is not of its type")
    rules.require_values(column, series)
    array = clear_types.to_stored(series, column.type)
    return backend.storable(array, column.type, column.name)[0].as_py()


def _encrypted(session: Session, declared: Column, position: int, own: Rules) -> EncryptedColumn:
    name, (kind, digits, places, unsigned) = declared.name, declared.type
    if kind not in NUMBERS:
        raise TypeError(
            f"ENCRYPTED is for numbers, and column {name!r} holds {kind}; make it HIDDEN"
        )
    if unsigned:
        refuse(f"UNSIGNED for encrypted column {name!r}", "a ciphertext's sign cannot be checked")
    key_id = blocks.encrypter(session, f"creating column {name!r}").key_id
    plain = number_type.DECIMAL if digits else number_type.parse(_dtype(declared))
    bound = Fraction(10**digits - 1, 10**places) if digits else None
    decimals = None if kind == "float" else places
    return EncryptedColumn(name, position, plain, key_id, decimals, bound, rules=own)


def _column(session: Session, declared: Column, position: int, types: dict[str, str]) -> AnyColumn:
    """Adds the SQL types of its physical columns to `types`."""
    name, (kind, size, _, unsigned), backend = declared.name, declared.type, session.backend
    catalog.check_name(name, "column")
    own = Rules(declared.required, None if kind == "decimal" else size, unsigned)
    if declared.protection == "clear":
        return _clear(session, declared, own, types)
    if declared.default is not None or declared.now or declared.serial:
        refuse(
            f"a DEFAULT or AUTO_INCREMENT for {declared.protection} column {name!r}",
            "the database would know those values, so give them in each INSERT",
        )
    if declared.protection == "encrypted":
        return _encrypted(session, declared, position, own)
    if session.key is None:
        raise TypeError(f"creating column {name!r} needs a key; pass one to he.sql.connect")
    domain = None if declared.domain is None else checked_domain(declared.domain)
    column = LabelColumn(name, position, _dtype(declared), session.key.id, domain, rules=own)
    types[column.value] = backend.blob_type
    if declared.domain is not None and (own.length is not None or kind not in ("text", "bytes")):
        # A character takes up to 4 bytes. Padding adds up to an eighth, and the tag 16 bytes.
        longest = 5 * (own.length or 32) + 64
        token = ClearType("bytes", "object")
        types[column.value] = backend.limited_type(token, longest, types.values())
    return column


def _require_same(table: Table, declared: Column) -> None:
    """IF NOT EXISTS must not leave a column less protected than the statement says."""
    wanted = f"tokenized:{declared.domain}" if declared.domain else declared.protection
    found = table.find(declared.name)
    if wanted != "clear" and found and found.protection != wanted:
        raise ValueError(
            f"table {table.name!r} exists, and its column {found.name!r} is {found.protection}, "
            f"not {wanted}; drop or replace the table"
        )


def require_alike(table: Table, statement: NewTable) -> None:
    for declared in statement.columns:
        _require_same(table, declared)


def _physical(column: AnyColumn) -> str:
    if isinstance(column, ClearColumn):
        return column.name
    if isinstance(column, LabelColumn) and column.domain is not None:
        return column.value
    refuse(
        f"an index or a key on {column.how} column {column.name!r}",
        "make it TOKENIZED, which shows the database equal values, or use CREATE ORDER INDEX, "
        "which shows it their order",
    )


@dataclass(frozen=True)
class _Change:
    table: Table
    # Of the physical columns, old and new.
    types: dict[str, str]
    # On physical columns, and each with a name.
    indexes: list[Index]


def _changed(
    session: Session, table: Table, statement: Additions, types: dict[str, str], taken: set[str]
) -> _Change:
    """`taken` has the names of the table's indexes, in lower case."""
    definition.check_names(session.backend, table.name, [each.name for each in statement.columns])
    for declared in statement.columns:
        if table.find(declared.name) is None:
            column = _column(session, declared, len(table.columns), types)
            table = replace(table, columns=(*table.columns, column))
        elif declared.name.lower() in statement.optional:
            _require_same(table, declared)
        else:
            raise ValueError(f"table {table.name!r} already has a column {declared.name!r}")
    for name in statement.ordered:
        if isinstance(own := table.column(name), ClearColumn):
            raise ValueError(
                f"column {name!r} is clear, so CREATE INDEX serves it; leave ORDER out"
            )
        if not own.order_index:
            table = table.with_column(definition.ordered(session, own))
            types[own.order] = order.SQL_TYPE
    indexes = []
    for label, names, unique in statement.indexes:
        columns = list(map(table.column, names))
        stem = columns[0].name[:60]
        spares = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        label = label or next(n for n in spares if n.lower() not in {*taken, PRIMARY.lower()})
        catalog.check_name(label, "key")
        if label.lower() in taken:
            if label.lower() in statement.optional:
                continue
            raise ValueError(
                f"table {table.name!r} already has an index {label!r}; drop that first"
            )
        taken.add(label.lower())
        indexes.append(Index(label, list(map(_physical, columns)), unique))
        for each in columns if label == PRIMARY else ():
            table = table.with_column(replace(each, rules=each.rules._replace(required=True)))
    session.trust.require_stated(table)
    return _Change(table, types, indexes)


def plan(session: Session, statement: NewTable) -> definition.Plan:
    if not statement.columns:
        raise ValueError("a table needs at least one column")
    change = _changed(session, Table(statement.table, ()), statement, {}, set())
    table = change.table
    for each in (column for column in table.columns if column.rules.serial):
        first = each.rules._replace(serial=statement.first_serial)
        table = table.with_column(replace(each, rules=first))
    return definition.Plan(session.trust.signed(table), change.types, {}, change.indexes)


def _fill(session: Session, old: Table, new: Table) -> None:
    """Gives the rows their defaults and their order codes, and holds them to NOT NULL."""
    backend = session.backend
    table = backend.quote(new.name)
    for column, before in itertools.zip_longest(new.columns, old.columns):
        first = backend.quote(catalog.stored_names(column)[0])
        if not isinstance(column, ClearColumn):
            if before and column.order_index and column.order not in catalog.stored_names(before):
                vacuum.reindex(session, new, column)
        elif before is None and column.rules.serial:
            backend.change(f"UPDATE {table} SET {first} = {catalog.ROW}")
        elif before is None and (value := _stored_default(backend, column)) is not None:
            backend.change(f"UPDATE {table} SET {first} = ?", [value])
        is_new = column.rules.required and not (before and before.rules.required)
        if is_new and backend.run(f"SELECT 1 FROM {table} WHERE {first} IS NULL LIMIT 1"):
            remedy = "give it a DEFAULT, or " * (column.how == "clear") + "leave NOT NULL out"
            raise rules.Violation(
                f"column {column.name!r} cannot be NOT NULL, since rows of table {new.name!r} "
                f"would have no value in it; {remedy}"
            )


def _fields(table: Table, types: dict[str, str]) -> dict[str, str]:
    return {k: v for each in table.columns for k, v in writing.fields(each, types).items()}


def _leftovers(backend: Backend, table: str, names: list[str]) -> list[str]:
    """Those of these new columns that a client which died in an ALTER TABLE has added already."""
    present = {name.lower() for name in backend.column_types(table)}
    found = [name for name in names if name.lower() in present]
    for name in found:
        sql = (
            f"SELECT 1 FROM {backend.quote(table)} WHERE {backend.quote(name)} IS NOT NULL LIMIT 1"
        )
        if not name.startswith(PREFIX) and backend.run(sql):
            raise ValueError(
                f"table {table!r} has a column {name!r} that hecache did not add; rename that first"
            )
    return found


def alter(backend: Backend, run: Transact, statement: Additions) -> None:
    """Where each ALTER TABLE commits, nothing counts until the catalog is saved, which is last."""
    name = statement.table

    def planned(session: Session) -> tuple[Table, _Change]:
        old, taken = managed(session, name), {each.name.lower() for each in backend.indexes(name)}
        change = _changed(session, old, statement, backend.column_types(name), taken)
        if change.table != old:
            change = replace(change, table=session.trust.resigned(old, change.table))
        return old, change

    def finish(session: Session) -> None:
        now = session.table(name)
        if catalog.signed_part(now) != catalog.signed_part(old):
            raise Conflict(f"another connection replaced table {name!r} meanwhile; alter it again")
        # Writers may have widened a type, or used serial numbers, meanwhile.
        table = change.table
        for current, wanted in zip(now.columns, change.table.columns, strict=False):
            own = replace(current, rules=current.rules._replace(required=wanted.rules.required))
            if not isinstance(own, ClearColumn) and not isinstance(wanted, ClearColumn):
                own = replace(own, order_index=wanted.order_index, signature=wanted.signature)
            table = table.with_column(own)
        for each in table.columns[len(now.columns) :]:
            if each.rules.serial:
                # `_fill` gives the old rows their row numbers.
                upcoming = each.rules._replace(serial=blocks.next_id(session, name, catalog.ROW))
                table = table.with_column(replace(each, rules=upcoming))
        _fill(session, now, table)
        catalog.save(backend, table)
        session.trust.accept_change(table)

    def drop(columns: list[str]) -> None:
        backend.alter(name, [f"DROP COLUMN {backend.quote(each)}" for each in columns])

    old, change = run(planned)
    known = _fields(old, {})
    added = {k: v for k, v in _fields(change.table, change.types).items() if k not in known}
    drop(_leftovers(backend, name, list(added)))
    backend.alter(name, [f"ADD COLUMN {backend.quote(k)} {v}" for k, v in added.items()])
    try:
        for column in change.table.protected:
            if column.order in added:
                writing.index_order(backend, name, column)
        writing.add_indexes(backend, name, change.indexes)
        run(finish)
    except Exception:
        # After a lost connection the catalog may have been saved, and then this fails too.
        with contextlib.suppress(Error):
            if backend.ddl_commits:
                for index in backend.indexes(name):
                    if index.name in [each.name for each in change.indexes]:
                        backend.drop_index(name, index)
                drop(list(added))
        raise


def drop_index(session: Session, statement: DropIndex) -> None:
    backend, wanted = session.backend, statement.name.lower()
    tables = (
        [managed(session, statement.table).name]
        if statement.table
        else catalog.table_names(backend)
    )
    found = [
        (t, each) for t in tables for each in backend.indexes(t) if each.name.lower() == wanted
    ]
    if len(found) > 1:
        raise ValueError(f"several tables have an index {statement.name!r}; add ON and its table")
    if not found and not statement.if_exists:
        raise ValueError(f"there is no index {statement.name!r}; DROP INDEX IF EXISTS allows that")
    for table, index in found:
        backend.drop_index(table, index)


def describe(session: Session, name: str) -> tuple[Table, list[Index]]:
    """The table, and its indexes by the names of its own columns."""
    session.hold([name])
    table = session.table(name)
    own = {stored: c.name for c in table.columns for stored in catalog.stored_names(c)}
    found = session.backend.indexes(name) if table.managed else []
    return table, [Index(i.name, [own.get(c, c) for c in i.columns], i.unique) for i in found]
