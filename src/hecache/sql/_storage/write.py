"""A DataFrame into a table: a new one, or the end of one that exists."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._base.job import Job
from hecache._column import answers, arithmetic, decryption, repack
from hecache._column.encryption import Options
from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._numbers.decimals import fits_places
from hecache._numbers.integers import Mask
from hecache._pandas import operands
from hecache._pandas.accessors import is_encrypted
from hecache.sql._storage import blocks as _blocks
from hecache.sql._storage import catalog as _catalog
from hecache.sql._storage import clear_types as _clear_types
from hecache.sql._storage import order as _order
from hecache.sql._storage import plaintext as _plaintext
from hecache.sql._storage import vacuum as _vacuum
from hecache.sql._storage.backend import Backend, TooLong
from hecache.sql._storage.catalog import ROW, AnyColumn, ClearColumn, EncryptedColumn, Table
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

_BATCH_ROWS = 2**16
_BATCH_BYTES = 2**24
# MySQL's 64 characters, less the prefix of the catalog's name.
_MAX_TABLE_NAME = 64 - len(Table("", ()).catalog)
# MySQL groups and joins on VARCHAR faster than on LONGTEXT, but a row has room for few of them.
_VARCHAR, _MAX_VARCHARS = 255, 32


@dataclass(frozen=True)
class Request:
    """The checked arguments of `write`."""

    frame: pd.DataFrame
    # None if `encrypt=` was left out.
    encrypt: list[str] | None
    order_index: list[str]
    decimals: Any
    bound: Any
    variance: Any

    def setting(self, which: str, name: str) -> Any:
        setting = getattr(self, which)
        return setting.get(name) if isinstance(setting, Mapping) else setting

    def options(self, name: str) -> Options:
        decimals, bound = self.setting("decimals", name), self.setting("bound", name)
        variance = self.setting("variance", name)
        return Options(decimals, bound, False if variance is None else variance)


def _names(given: Any, known: list[str], argument: str) -> list[str]:
    if not pd.api.types.is_list_like(given) and not isinstance(given, str):
        raise TypeError(f"{argument} must be a list of column names, not {given!r}")
    names = [given] if isinstance(given, str) else list(given)
    if stray := [name for name in names if name not in known]:
        raise KeyError(f"{argument} names {stray[0]!r}, which is not among the columns {known}")
    return names


def request(
    frame: Any, encrypt: Any, order_index: Any, decimals: Any, bound: Any, variance: Any
) -> Request:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"write takes a DataFrame, not {type(frame).__name__}")
    known = list(frame.columns)
    for name in known:
        _catalog.check_name(name, "column")
    if not known or len({name.lower() for name in known}) < len(known):
        raise ValueError(f"a table needs columns whose names differ in more than case, not {known}")
    if any(name is not None and name not in known for name in frame.index.names):
        raise ValueError(
            "a table has no index, so this named one would be lost; keep it with reset_index(), "
            "or drop it with reset_index(drop=True)"
        )
    names = None if encrypt is None else _names(encrypt, known, "encrypt")
    listed = pd.api.types.is_list_like(variance) and not isinstance(variance, Mapping)
    if listed or isinstance(variance, str):
        variance = dict.fromkeys(_names(variance, known, "variance"), True)
    order = _names(order_index, known, "order_index")
    return Request(_clear_types.without_views(frame), names, order, decimals, bound, variance)


def _require_encrypted(request: Request, hidden: list[str]) -> None:
    _names(request.order_index, hidden, "order_index, which is for encrypted columns,")
    for which in ("decimals", "bound", "variance"):
        if isinstance(setting := getattr(request, which), Mapping):
            _names(list(setting), hidden, f"{which}, which is for encrypted columns,")


def _ciphertexts(series: pd.Series) -> NumericColumn:
    values = operands.to_column(series)
    arithmetic.require_linear(values)
    return values


@dataclass(frozen=True)
class Plan:
    """A new table, and the numbers that were read to define it."""

    table: Table
    sql_types: dict[str, str]
    plaintexts: dict[str, Plaintext]


def _text_length(series: pd.Series) -> int:
    starts = range(0, len(series), _BATCH_ROWS)
    parts = (_clear_types.to_arrow(series.iloc[i : i + _BATCH_ROWS]) for i in starts)
    lengths = (pc.max(pc.utf8_length(part.cast(pa.large_string()))).as_py() for part in parts)
    return max(filter(None, lengths), default=0)


def plan(session: Session, name: str, request: Request) -> Plan:
    if len(name) > _MAX_TABLE_NAME:
        raise ValueError(f"the name of a table has at most {_MAX_TABLE_NAME} characters")
    frame, dialect = request.frame, session.backend.dialect
    if dialect == "mysql" and (odd := [n for n in (name, *frame.columns) if n.endswith(" ")]):
        raise ValueError(f"a name on MySQL cannot end with a space, as {odd[0]!r} does")
    given = [each for each in frame.columns if is_encrypted(frame[each])]
    if request.encrypt is None and not given:
        raise TypeError(
            "say which columns to encrypt, as in encrypt=['salary']; encrypt=[] stores them all in "
            "the clear"
        )
    hidden = [*given, *(request.encrypt or [])]
    _require_encrypted(request, hidden)
    columns: list[AnyColumn] = []
    sql_types: dict[str, str] = {}
    plaintexts = {}
    for position, (label, series) in enumerate(frame.items()):
        if label not in hidden:
            kind = _clear_types.describe(series)
            room = sum("VARCHAR" in each for each in sql_types.values()) < _MAX_VARCHARS
            short = dialect == "mysql" and kind.kind == "text" and _text_length(series) <= _VARCHAR
            length = _VARCHAR if short and room else None
            sql_types[label] = _clear_types.sql_type(kind, dialect, length)
            columns.append(ClearColumn(label, kind))
            continue
        options = request.options(label)
        if label in given:
            values = _ciphertexts(series)
            plain, variance = values.type, options.variance or values.squares is not None
            key_id = values.key_id or _blocks.encrypter(session, f"writing column {label!r}").key_id
        else:
            key_id = _blocks.encrypter(session, f"encrypting column {label!r}").key_id
            plaintexts[label] = _plaintext.from_series(series, options)
            plain, variance = plaintexts[label].type, options.variance
        bound = None if options.bound is None else options.exact_bound()
        column = EncryptedColumn(label, position, plain, key_id, options.decimals, bound, variance)
        if label in request.order_index:
            _blocks.secret(session, column, f"the order index of column {label!r}")
            column = replace(column, order_index=_order.settings())
            sql_types[column.order] = _order.SQL_TYPE
        columns.append(column)
    table = Table(name, tuple(columns))
    session.trust.require_stated(table)
    return Plan(session.trust.signed(table), sql_types, plaintexts)


def require_fit(table: Table, request: Request) -> None:
    """An append follows the table. Settings may be repeated, and not changed."""
    if not table.managed:
        raise ValueError(
            f"table {table.name!r} was not written by hecache; write a new one, or replace it"
        )
    given = {table.column(name).name: name for name in request.frame.columns}
    hidden = [given[each.name] for each in table.encrypted if each.name in given]
    _require_encrypted(request, hidden)
    if exposed := [name for name in request.encrypt or [] if name not in hidden]:
        raise ValueError(
            f"column {exposed[0]!r} of table {table.name!r} is clear, and an append cannot encrypt "
            "it; replace the table"
        )
    for column in table.encrypted:
        if (name := given.get(column.name)) is None:
            continue
        options = request.options(name)
        changed = {
            "decimals": options.decimals not in (None, column.decimals),
            "bound": options.bound is not None and options.exact_bound() != column.bound,
            "variance": options.variance and not column.variance,
            "order_index": name in request.order_index and not column.order_index,
        }
        if which := next((each for each in changed if changed[each]), None):
            raise ValueError(
                f"column {name!r} was written with another {which}=, which an append cannot "
                "change; leave it out, or replace the table"
            )


def _opened(
    session: Session, column: EncryptedColumn, values: NumericColumn, why: str
) -> Plaintext:
    key = _blocks.secret(session, column, f"{why} of column {column.name!r}, which came encrypted,")
    _blocks.encrypter(session, f"{why} of column {column.name!r}")
    with Job("Decrypting") as job:
        ratios = decryption.decrypt_ratios(values.values, key, job)
    return _plaintext.from_ratios(*ratios, values.nulls, column)


def _with_clear_rows(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn, clear: Mask
) -> _blocks.Pointers:
    """Encrypts the rows that were filled or assigned in the clear, and keeps the others."""
    _blocks.encrypter(session, f"encrypting the filled or assigned rows of column {column.name!r}")
    own, others = np.flatnonzero(clear), np.flatnonzero(~clear)
    known = values.values.take(own)
    offsets = integers.as_array(known.offset, len(own))
    plain = _plaintext.from_ratios(offsets, known.denominator, None, column)
    fresh = _blocks.store_plaintext(session, table, column, plain)
    kept = _blocks.store_column(session, table, column, values.select(others))
    order = np.argsort(np.concatenate([own, others]))
    return {name: pa.concat_arrays([fresh[name], kept[name]]).take(order) for name in fresh}


def _warn_of_operands(column: EncryptedColumn, values: NumericColumn) -> None:
    warnings.warn(
        f"column {column.name!r} is added from columns whose rows do not line up, so the key "
        f"holder can read {answers.held_beside_rows(values):,} of their values in the table; "
        "pack it first, with .he.compact(evaluation)",
        stacklevel=2,
    )


def _adopt(
    session: Session, table: Table, column: EncryptedColumn, values: NumericColumn
) -> Plaintext | _blocks.Pointers:
    """Ciphertexts are stored as they are, unless the column needs something that they lack."""
    if values.null_mask().all():
        return _blocks.nulls(column, len(values))
    _blocks.require_key(column, values.key_id)
    scale = _plaintext.common_denominator(values.values.denominator)
    is_owner = session.secret is not None and session.secret.id == column.key_id
    needs = {
        "encrypting the clear values": values.key_id is None and is_owner,
        "building the order index": column.order_index,
        "computing the squares": column.variance and values.squares is None,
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
    clear = ~_blocks.linked(values.values) & ~values.null_mask()
    # The owner can hide what was added in the clear, too.
    if not (must_repack or (is_owner and (clear.any() or np.any(values.values.offset != 0)))):
        try:
            if clear.any():
                pointers = _with_clear_rows(session, table, column, values, clear)
            else:
                pointers = _blocks.store_column(session, table, column, values)
            if len(values.values.terms) > 1 and not answers.carried_rows(given):
                _warn_of_operands(column, values)
            return pointers
        except ValueError as problem:
            if not is_owner:
                raise ValueError(f"column {column.name!r}: {problem}") from None
    with Job("Repacking") as job:
        fresh = repack.repack(values, _blocks.secret(session, column, "repacking"), job)
    return _blocks.store_column(session, table, column, fresh)


def _batch_rows(session: Session, frame: pd.DataFrame, digits: int) -> int:
    sample = frame.iloc[:: max(len(frame) // 256, 1)]
    clear = [series for _, series in sample.items() if not is_encrypted(series)]
    row_bytes = sum(series.memory_usage(index=False, deep=True) for series in clear) / len(sample)
    most = int(min(_BATCH_ROWS, _BATCH_BYTES // (row_bytes + 1) + 1))
    if not digits or session.encryptor is None:
        return most
    return _plaintext.batch_rows(session.encryptor._encrypter, digits, most)


def stored(backend: Backend, table: Table, column: ClearColumn, series: pd.Series) -> Any:
    """An Arrow array of these clear values, which the database will keep as they are."""
    assert column.type is not None
    array = _clear_types.to_stored(series, column.type, backend.dialect)
    # MySQL refuses other text that is too long, but cuts off spaces without an error.
    if backend.dialect == "mysql" and column.type.kind == "text":
        is_long = (pc.max(pc.utf8_length(array)).as_py() or 0) > _VARCHAR
        if is_long and column.name in short_texts(backend, table.name):
            raise TooLong(
                f"the text is too long for column '{column.name}'; store it outside a transaction, "
                "which widens the column"
            )
    return array


def append(
    session: Session, table: Table, frame: pd.DataFrame, known: Mapping[str, Plaintext]
) -> Table:
    """Returns the table, with any type widened. Columns that the frame lacks are NULL."""
    if not len(frame):
        return table
    backend = session.backend
    clear: list[tuple[ClearColumn, pd.Series]] = []
    plaintexts: dict[EncryptedColumn, Plaintext] = {}
    kept: _blocks.Pointers = {}
    for name, series in frame.items():
        column = table.column(name)
        if isinstance(column, ClearColumn):
            if is_encrypted(series):
                raise TypeError(
                    f"column {name!r} of table {table.name!r} is clear, and these values are "
                    "encrypted; decrypt them yourself if the database may see them"
                )
            clear.append((column, series))
            continue
        source: Plaintext | _blocks.Pointers
        if name in known:
            source = known[name]
        elif is_encrypted(series):
            values = _ciphertexts(series)
            source = _adopt(session, table, column, values)
            if not isinstance(source, Plaintext) and not values.null_mask().all():
                scale = _plaintext.common_denominator(values.values.denominator)
                table = table.retyped(column, _plaintext.holding(column.type, scale, values.type))
        elif series.isna().all():
            continue
        else:
            source = _plaintext.from_series(series, column.options)
        if isinstance(source, Plaintext):
            plaintexts[column] = source
            kind = _plaintext.holding(column.type, source.fixed.denominator, source.type)
            table = table.retyped(column, kind)
        else:
            kept |= source

    widths = [plain.digits * (3 if each.variance else 1) for each, plain in plaintexts.items()]
    first = _blocks.next_id(session, table.name, ROW)
    step = _batch_rows(session, frame, max(widths, default=0)) if len(frame) > 1 else 1
    with Job("Writing") as job:
        for start in range(0, len(frame), step):
            job(start / len(frame))
            rows = slice(start, min(start + step, len(frame)))
            arrays = {ROW: pa.array(np.arange(first + rows.start, first + rows.stop))}
            for each, series in clear:
                arrays[each.name] = stored(backend, table, each, series.iloc[rows])
            for hidden, plain in plaintexts.items():
                arrays |= _blocks.store_plaintext(session, table, hidden, plain.rows(rows))
            backend.insert(table.name, arrays | {name: all_[rows] for name, all_ in kept.items()})
    return table


def redefine(session: Session, old: Table, new: Table) -> None:
    """Records widened types. An order index follows the values as they decrypt, so by the type."""
    if new == old:
        return
    _catalog.save(session.backend, new)
    for before, after in zip(old.encrypted, new.encrypted, strict=True):
        if after.order_index and after.type != before.type:
            _vacuum.reindex(session, new, after)


def create(backend: Backend, plan: Plan, name: str) -> None:
    _catalog.create(backend, replace(plan.table, name=name), plan.sql_types)
    for column in plan.table.encrypted:
        if column.order_index:
            # On SQLite, the names of indexes are shared by all tables, and outlast a RENAME.
            sqlite = backend.dialect == "sqlite"
            index = backend.quote(
                f"{column.order}_{column.order_index['label']}" if sqlite else column.order
            )
            part = column.order if sqlite else f"{column.order}({_order.CODE_BYTES})"
            backend.run(f"CREATE INDEX {index} ON {backend.quote(name)} ({part})")


def fill(session: Session, plan: Plan, name: str, frame: pd.DataFrame) -> None:
    """The tables of `name`, which were just created, get their rows and their catalog."""
    table = append(session, replace(plan.table, name=name), frame, plan.plaintexts)
    _catalog.save(session.backend, table)


def short_texts(backend: Backend, name: str) -> list[str]:
    rows = backend.select_if_exists(f"SHOW COLUMNS FROM {backend.quote(name)}") or []
    types = {row[0]: row[1] for row in rows}
    return [each for each in types if ROW in types and types[each] == f"varchar({_VARCHAR})"]


def widen_text(backend: Backend, name: str, columns: list[str]) -> None:
    """On MySQL, where this commits."""
    if changes := [f"MODIFY {backend.quote(each)} LONGTEXT" for each in columns]:
        backend.run(f"ALTER TABLE {backend.quote(name)} {', '.join(changes)}, LOCK = SHARED")


def has_long_text(frame: pd.DataFrame, name: str) -> bool:
    return any(
        _clear_types.describe(series).kind == "text" and _text_length(series) > _VARCHAR
        for label, series in frame.items()
        if label.lower() == name.lower() and not is_encrypted(series)
    )
