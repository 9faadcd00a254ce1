"""The arguments of `write`: the new table that they define, or their fit to an old one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hecache._column import arithmetic
from hecache._column.encryption import Options
from hecache._column.numeric import NumericColumn
from hecache._pandas import operands
from hecache._pandas.accessors import is_encrypted
from hecache.sql._storage import blocks, catalog, clear_types, order, plaintext
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, EncryptedColumn, Table
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

# On every engine, MySQL's 64 characters, less the prefix of the catalog's name.
_MAX_TABLE_NAME = 64 - len(Table("", ()).catalog)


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
        catalog.check_name(name, "column")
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
    ordered = _names(order_index, known, "order_index")
    return Request(clear_types.without_views(frame), names, ordered, decimals, bound, variance)


def _require_encrypted(request: Request, hidden: list[str]) -> None:
    _names(request.order_index, hidden, "order_index, which is for encrypted columns,")
    for which in ("decimals", "bound", "variance"):
        if isinstance(setting := getattr(request, which), Mapping):
            _names(list(setting), hidden, f"{which}, which is for encrypted columns,")


def ciphertexts(series: pd.Series) -> NumericColumn:
    values = operands.to_column(series)
    arithmetic.require_linear(values)
    return values


@dataclass(frozen=True)
class Plan:
    """A new table, and the numbers that were read to define it."""

    table: Table
    sql_types: dict[str, str]
    plaintexts: dict[str, Plaintext]


def plan(session: Session, name: str, request: Request) -> Plan:
    if len(name) > _MAX_TABLE_NAME:
        raise ValueError(f"the name of a table has at most {_MAX_TABLE_NAME} characters")
    frame, backend = request.frame, session.backend
    backend.check_names([name, *frame.columns])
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
            kind = clear_types.describe(series)
            sql_types[label] = backend.column_type(kind, series, sql_types.values())
            columns.append(ClearColumn(label, kind))
            continue
        options = request.options(label)
        if label in given:
            values = ciphertexts(series)
            plain, variance = values.type, options.variance or values.squares is not None
            key_id = values.key_id or blocks.encrypter(session, f"writing column {label!r}").key_id
        else:
            key_id = blocks.encrypter(session, f"encrypting column {label!r}").key_id
            plaintexts[label] = plaintext.from_series(series, options)
            plain, variance = plaintexts[label].type, options.variance
        bound = None if options.bound is None else options.exact_bound()
        column = EncryptedColumn(label, position, plain, key_id, options.decimals, bound, variance)
        if label in request.order_index:
            blocks.secret(session, column, f"the order index of column {label!r}")
            column = replace(column, order_index=order.settings())
            sql_types[column.order] = order.SQL_TYPE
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
