"""The database behind the proxy, and typed answers from it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hecache._keys.keys import SecretKey
from hecache._numbers.number_type import NumberType
from hecache.sql import _query
from hecache.sql._database import Database
from hecache.sql._engines import database_name, open_as_mysql
from hecache.sql._plan.labels import Labels
from hecache.sql._plan.values import Type
from hecache.sql._proxy import results
from hecache.sql._proxy.results import Column, Done
from hecache.sql._run import answers
from hecache.sql._run.runs import Run
from hecache.sql._storage import catalog
from hecache.sql._storage.reading import BlockColumn, Reader
from hecache.sql._storage.session import Session
from hecache.sql._storage.trust import Stated
from hecache.sql._types import ClearType


class Tables(Database):
    """One client's connection. It takes MySQL's dialect, whichever the database is."""

    _open_backend = staticmethod(open_as_mysql)

    @property
    def has_lost_transaction(self) -> bool:
        return self._rolled_back

    def _session(self, *, locks: bool, is_query: bool = False) -> Session:
        return replace(super()._session(locks=locks, is_query=is_query), as_mysql=True)

    def change(self, sql: str, params: Sequence[Any]) -> Done:
        return Done(self.execute(sql, params), self._last_serial or 0)

    def select(self, sql: str, params: Sequence[Any]) -> list[Column]:
        """As `query`, but typed, and with exact integers and decimals."""

        def fetch(session: Session) -> Run:
            return _query.started(Reader(session), sql, params, session.secret, exact=True)

        run = self._run(fetch, write=False)
        assert run.engine.dialect.kinds is not None
        kinds = run.engine.dialect.kinds.revealed(_plain)
        types = [each.type for each in answers.results(run.plan)]
        planned = [_planned(own, kinds.result(at)) for at, own in enumerate(types)]
        # Floats under CKKS have no exact value.
        exact = any(
            own.sources and kind != "float" for own, kind in zip(types, planned, strict=True)
        )
        columns = []
        for at, series in enumerate(answers.columns(run, exact=exact)):
            places = kinds.places(at) if planned[at] == "decimal" else 0
            values = results.objects(series)
            columns.append(results.column(run.plan.labels[at], values, planned[at], places))
        return columns

    names, describe = Database._tables, Database._describe

    def stored_types(self, table: str) -> dict[str, str]:
        return self._run(lambda session: session.backend.column_types(table), write=False)


def plain_type(column: catalog.AnyColumn) -> ClearType | None:
    """The type of the column's values once they are decrypted."""
    if isinstance(column, catalog.ClearColumn):
        return column.type
    if isinstance(column, catalog.LabelColumn):
        return _named(column.kind, column.type)
    if column.type.family != "decimal" or column.decimals is None:
        return _named(column.type.family, column.type.name)
    digits = len(str(int(column.bound * 10**column.decimals))) if column.bound else 65
    return _named("decimal", f"decimal({max(digits, column.decimals)}, {column.decimals})")


def _named(kind: str, dtype: str) -> ClearType:
    places = re.search(r"\(\d+, (\d+)\)", dtype)
    return ClearType("time" if kind == "duration" else kind, dtype, int(places[1]) if places else 0)


def _plain(column: object) -> object:
    if isinstance(column, Labels):
        return _named(column.kind, column.type)
    return plain_type(column.column) if isinstance(column, BlockColumn) else column


def _planned(own: Type, kind: str | None) -> str | None:
    """In an expression, a boolean is an integer. Only a column that stands alone keeps its kind."""
    if isinstance(own.column, NumberType):
        return own.column.family
    if source := own.sealed or own.column:
        kind = "bool" if source.kind == "bool" and kind == "int" else kind
    return "decimal" if kind == "quotient" else kind


class Source:
    """Gives each client a connection of its own.

    They share what they have seen of the tables. Otherwise the database could wait for a new client
    to show that an encrypted column has turned clear.
    """

    def __init__(
        self,
        url: str,
        key: SecretKey,
        encrypted: Stated | None = None,
        order_index: Stated | None = None,
    ) -> None:
        self.name = database_name(url)
        self._connect = partial(Tables, url, key, encrypted=encrypted, order_index=order_index)
        with self._connect() as first:
            self._trust = first._trust
            present = {name.lower() for name in first._tables()}
        # A misspelt name would leave the real table unchecked.
        stated = {*(encrypted or ()), *(order_index or ())}
        self.missing = sorted(name for name in stated if name.lower() not in present)

    def connect(self) -> Tables:
        tables = self._connect()
        tables._trust.remember_with(self._trust)
        return tables
