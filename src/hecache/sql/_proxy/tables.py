"""The database behind the proxy, and typed answers from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hecache._keys.keys import SecretKey
from hecache.sql import _query
from hecache.sql._change import schema
from hecache.sql._database import Database
from hecache.sql._engines import database_name, open_as_mysql
from hecache.sql._parse.declared import Index
from hecache.sql._plan.values import Type
from hecache.sql._proxy import results
from hecache.sql._proxy.results import Column, Done
from hecache.sql._run import answers
from hecache.sql._run.runs import Run
from hecache.sql._storage import catalog
from hecache.sql._storage.reading import Reader
from hecache.sql._storage.session import Session
from hecache.sql._storage.trust import Stated
from hecache.sql._types import ClearType


class Tables(Database):
    """One client's connection. It takes MySQL's dialect, whichever the database is."""

    _open_backend = staticmethod(open_as_mysql)

    @property
    def has_lost_transaction(self) -> bool:
        return self._rolled_back

    def change(self, sql: str, params: Sequence[Any]) -> Done:
        return Done(self.execute(sql, params), self._last_serial or 0)

    def select(self, sql: str, params: Sequence[Any]) -> list[Column]:
        """As `query`, with exact values."""

        def fetch(session: Session) -> Run:
            return _query.started(Reader(session), sql, params, session.secret, exact=True)

        run = self._run(fetch, write=False)
        frame, kinds = answers.answer(run, exact=True), run.engine.dialect.kinds
        assert kinds is not None
        return [
            results.column(label, results.objects(series), *_planned(value.type, kinds.result(at)))
            for at, ((label, series), value) in enumerate(
                zip(frame.items(), answers.results(run.plan), strict=True)
            )
        ]

    def names(self) -> list[str]:
        every = self._run(lambda session: session.backend.table_names(), write=False)
        return sorted(name for name in every if not name.lower().startswith(catalog.PREFIX))

    def describe(self, name: str) -> tuple[catalog.Table, list[Index]]:
        return self._run(lambda session: schema.describe(session, name), write=False)


def _planned(own: Type, clear: str | None) -> tuple[str | None, int]:
    """A result's kind, and the places of a decimal. `clear` is the kind of a clear expression."""
    if isinstance(own.column, ClearType):
        return own.column.kind, own.column.places
    if own.is_truth:
        return "int", 0
    if own.is_secret:
        if "float" in own.families:
            return "float", 0
        return "int" if own.families <= {"int", "bool"} else "decimal", 0
    return clear, 0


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
        self._connect = lambda: Tables(url, key, encrypted=encrypted, order_index=order_index)
        with self._connect() as first:
            self._trust = first._trust

    def connect(self) -> Tables:
        tables = self._connect()
        tables._trust.remember_with(self._trust)
        return tables
