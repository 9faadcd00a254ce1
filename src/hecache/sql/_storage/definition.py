"""The arguments of `write`: the new table that they define, or their fit to an old one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hecache._column import arithmetic
from hecache._column.encryption import Options
from hecache._column.numeric import NumericColumn
from hecache._column.tokens import TokenColumn
from hecache._pandas import operands
from hecache._pandas.columnwise import is_encrypted
from hecache._pandas.labels import checked_domain
from hecache.sql._parse.declared import Index
from hecache.sql._storage import blocks, catalog, clear_types, labels, order, plaintext
from hecache.sql._storage import products as table_products
from hecache.sql._storage.backend import Backend
from hecache.sql._storage.catalog import (
    AnyColumn,
    ClearColumn,
    EncryptedColumn,
    LabelColumn,
    Protected,
    Table,
)
from hecache.sql._storage.label_constants import MOMENTS
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session

# On every engine, MySQL's 64 characters, less the prefix of the catalog's name.
_MAX_TABLE_NAME = 64 - len(Table("", ()).catalog)


@dataclass(frozen=True)
class Request:
    """The checked arguments of `write`."""

    frame: pd.DataFrame
    # Each column's `protection`, or None if `encrypt`, `hide` and `tokenize` were all left out.
    protections: dict[str, str] | None
    order_index: list[str]
    decimals: Any
    bound: Any
    variance: Any
    products: Any

    def setting(self, which: str, name: str) -> Any:
        setting = getattr(self, which)
        return setting.get(name) if isinstance(setting, Mapping) else setting

    def options(self, name: str) -> Options:
        decimals, bound = self.setting("decimals", name), self.setting("bound", name)
        variance = self.setting("variance", name)
        return Options(decimals, bound, False if variance is None else variance)


def _names(given: Any, known: list[str] | None, argument: str) -> list[str]:
    if not pd.api.types.is_list_like(given) and not isinstance(given, str):
        raise TypeError(f"{argument} must be a list of column names, not {given!r}")
    names = [given] if isinstance(given, str) else list(given)
    if known is None:
        for name in names:
            catalog.check_name(name, "column")
    elif stray := [name for name in names if name not in known]:
        raise KeyError(f"{argument} names {stray[0]!r}, which is not among the columns {known}")
    return names


def protections(encrypt: Any, hide: Any, tokenize: Any, known: list[str] | None) -> dict[str, str]:
    """The `protection` that these arguments ask for, by column. `known` lists all the columns."""
    domains = tokenize if isinstance(tokenize, Mapping) else {}
    found: dict[str, str] = {}
    for argument, given in (("encrypt", encrypt), ("hide", hide), ("tokenize", tokenize)):
        for name in _names(() if given is None else given, known, argument):
            how = {"encrypt": "encrypted", "hide": "hidden"}.get(argument)
            how = how or f"tokenized:{checked_domain(domains.get(name, name))}"
            if found.setdefault(name, how) != how:
                raise ValueError(
                    f"column {name!r} is in two of encrypt, hide and tokenize; choose one"
                )
    return found


def request(
    frame: Any,
    asked: tuple[Any, Any, Any],
    order_index: Any,
    decimals: Any,
    bound: Any,
    variance: Any,
    products: Any,
) -> Request:
    """`asked` has the arguments `encrypt`, `hide` and `tokenize`."""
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
    names = None if all(each is None for each in asked) else protections(*asked, known)
    listed = pd.api.types.is_list_like(variance) and not isinstance(variance, Mapping)
    if listed or isinstance(variance, str):
        variance = dict.fromkeys(_names(variance, known, "variance"), True)
    ordered = _names(order_index, known, "order_index")
    # A transaction may be tried twice.
    products = list(products) if isinstance(products, Iterator) else products
    frame = clear_types.without_views(frame)
    return Request(frame, names, ordered, decimals, bound, variance, products)


def _require_protected(request: Request, protected: Mapping[str, str]) -> None:
    _names(request.order_index, list(protected), "order_index, which is for encrypted columns,")
    numbers = [name for name, how in protected.items() if how == "encrypted"]
    for which in ("decimals", "bound", "variance"):
        if isinstance(setting := getattr(request, which), Mapping):
            _names(list(setting), numbers, f"{which}, which is for encrypted columns,")


def ciphertexts(series: pd.Series) -> NumericColumn:
    values = operands.to_column(series)
    arithmetic.require_linear(values)
    return values


@dataclass(frozen=True)
class Plan:
    """A new table, and the values that were read or protected to define it."""

    table: Table
    sql_types: dict[str, str]
    prepared: dict[str, Plaintext | labels.Labels]
    indexes: Sequence[Index] = ()


def check_names(backend: Backend, table: str, columns: Iterable[str]) -> None:
    if len(table) > _MAX_TABLE_NAME:
        raise ValueError(f"the name of a table has at most {_MAX_TABLE_NAME} characters")
    backend.check_names([table, *columns])


def ordered(session: Session, column: Protected) -> Protected:
    """With a new order index."""
    if isinstance(column, LabelColumn) and column.kind not in MOMENTS:
        raise TypeError(
            f"column {column.name!r} holds {column.kind}, and the order index of a hidden or "
            "tokenized column is for dates and timestamps; to compare numbers, encrypt them"
        )
    blocks.secret(session, column, f"the order index of column {column.name!r}")
    return replace(column, order_index=order.settings())


def _protections(request: Request) -> dict[str, str]:
    """Of the columns that are protected already, and of those that are to be."""
    found = dict(request.protections or {})
    for name, series in request.frame.items():
        if (values := labels.given(series)) is not None or is_encrypted(series):
            how = "encrypted" if values is None else labels.protection(values)
            if found.setdefault(name, how) != how:
                raise TypeError(
                    f"column {name!r} is {how} already, and cannot also be {found[name]}; decrypt "
                    "it first"
                )
    if request.protections is None and not found:
        raise TypeError(
            "say which columns to encrypt, as in encrypt=['salary']; encrypt=[] stores them all in "
            "the clear"
        )
    return found


def _encrypted_column(
    session: Session, request: Request, position: int, series: pd.Series
) -> tuple[Protected, Plaintext | None]:
    label, plain = str(series.name), None
    options = request.options(label)
    if is_encrypted(series):
        values = ciphertexts(series)
        kind, variance = values.type, options.variance or values.squares is not None
        key_id = values.key_id or blocks.encrypter(session, f"writing column {label!r}").key_id
    else:
        key_id = blocks.encrypter(session, f"encrypting column {label!r}").key_id
        plain = plaintext.from_series(series, options)
        kind, variance = plain.type, options.variance
    bound = None if options.bound is None else options.exact_bound()
    return EncryptedColumn(label, position, kind, key_id, options.decimals, bound, variance), plain


def _label_column(
    session: Session, how: str, position: int, series: pd.Series
) -> tuple[Protected, labels.Labels]:
    label, domain = str(series.name), how.partition(":")[2] or None
    if (values := labels.given(series)) is None:
        values = labels.protected(session, label, domain, series)
    key_id = values.key_id or blocks.encrypter(session, f"writing column {label!r}").key_id
    return LabelColumn(label, position, values.type, key_id, domain), values


def plan(session: Session, name: str, request: Request) -> Plan:
    frame, backend = request.frame, session.backend
    check_names(backend, name, frame.columns)
    protected = _protections(request)
    _require_protected(request, protected)
    columns: list[AnyColumn] = []
    sql_types: dict[str, str] = {}
    prepared = {}
    for position, (label, series) in enumerate(frame.items()):
        if label not in protected:
            kind = clear_types.describe(series)
            sql_types[label] = backend.column_type(kind, series, sql_types.values())
            columns.append(ClearColumn(label, kind))
            continue
        values: Plaintext | labels.Labels | None
        if protected[label] == "encrypted":
            column, values = _encrypted_column(session, request, position, series)
        else:
            column, values = _label_column(session, protected[label], position, series)
        if isinstance(column, LabelColumn):
            sql_types[column.value] = backend.blob_type
            if isinstance(values, TokenColumn):
                longest = int(values.tokens.lengths().max(initial=0))
                sql_types[column.value] = backend.token_type(longest, sql_types.values())
        if values is not None:
            prepared[label] = values
        if label in request.order_index:
            column, sql_types[column.order] = ordered(session, column), order.SQL_TYPE
        columns.append(column)
    table = Table(name, tuple(columns))
    given = {
        c.position: ciphertexts(frame[c.name]) for c in table.encrypted if c.name not in prepared
    }
    wanted = table_products.asked(request.products, table.encrypted)
    table = table_products.with_products(table, [*wanted, *table_products.brought(given)])
    session.trust.require_stated(table)
    return Plan(session.trust.signed(table), sql_types, prepared)


def require_fit(table: Table, request: Request) -> None:
    """An append follows the table. Settings may be repeated, and not changed."""
    if not table.managed:
        raise ValueError(
            f"table {table.name!r} was not written by hecache; write a new one, or replace it"
        )
    given = {name: table.column(name) for name in request.frame.columns}
    own = {name: c.protection for name, c in given.items() if not isinstance(c, ClearColumn)}
    _require_protected(request, own)
    for name, how in (request.protections or {}).items():
        # A domain is by default the column's name, as the table spells it.
        column, is_default = given[name], how == f"tokenized:{name}"
        if column.protection not in (how, is_default and f"tokenized:{column.name}"):
            change = "encrypt it" if how == "encrypted" else f"make it {how}"
            raise ValueError(
                f"column {name!r} of table {table.name!r} is {column.protection}, and an append "
                f"cannot {change}; replace the table"
            )
    # As the frame spells them.
    named = [replace(c, name=n) for n, c in given.items() if isinstance(c, EncryptedColumn)]
    stored = {p for c in table.encrypted for p in (*c.products, (c.position,) * 2 * c.variance)}
    if not stored.issuperset(table_products.asked(request.products, named)):
        raise ValueError(
            f"table {table.name!r} was written with other products=, which an append cannot "
            "change; leave it out, or replace the table"
        )
    for name, column in given.items():
        if isinstance(column, ClearColumn):
            continue
        changed = {"order_index": name in request.order_index and not column.order_index}
        if isinstance(column, EncryptedColumn):
            options = request.options(name)
            changed |= {
                "decimals": options.decimals not in (None, column.decimals),
                "bound": options.bound is not None and options.exact_bound() != column.bound,
                "variance": options.variance and not column.variance,
            }
        if which := next((each for each in changed if changed[each]), None):
            raise ValueError(
                f"column {name!r} was written with another {which}=, which an append cannot "
                "change; leave it out, or replace the table"
            )
