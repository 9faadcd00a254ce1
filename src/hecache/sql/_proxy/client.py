"""One client's statements. The proxy answers those about the connection and its transaction."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from typing import Any

from mysql_mimic.types import ServerStatus

from hecache.sql._engines.mysql.dialect import MySQLDialect
from hecache.sql._parse.nodes import refuse, words
from hecache.sql._parse.words import Words
from hecache.sql._proxy import show, text
from hecache.sql._proxy.refusals import Code, Refusal
from hecache.sql._proxy.results import Column, Done, Rows, listing
from hecache.sql._proxy.settings import USER, VERSION, Settings, characteristics
from hecache.sql._proxy.tables import Source
from hecache.sql._proxy.transactions import Transaction

_QUERIES, _CHANGES = words("SELECT WITH ("), words("INSERT UPDATE DELETE")
_DEFINITIONS = words("CREATE ALTER DROP")
_OWN = words("SET SHOW USE DESCRIBE DESC EXPLAIN BEGIN START COMMIT ROLLBACK SAVEPOINT RELEASE")
_UNSUPPORTED = words(
    """
    ANALYZE CALL DEALLOCATE DO EXECUTE FLUSH GRANT KILL LOAD LOCK OPTIMIZE PREPARE RENAME REPLACE
    REVOKE TABLE TRUNCATE UNLOCK VALUES XA
    """
)
_SEE = "see docs/reference/proxy.md for what is"


class Client:
    """Used by one thread, from start to `close`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.settings = settings
        self._tables = source.connect()
        self._transaction = Transaction(self._tables)
        self._serial, self._row_count = 0, -1
        self._now = dt.datetime.min
        functions: dict[str, Callable[[int], Any]] = {
            "VERSION": lambda _: VERSION,
            "DATABASE SCHEMA": lambda _: settings.database,
            "USER CURRENT_USER SESSION_USER SYSTEM_USER": lambda _: f"{USER}@%",
            "CONNECTION_ID": lambda _: settings.identity,
            "LAST_INSERT_ID": self._last_serial,
            "ROW_COUNT": lambda _: self._row_count,
            "NOW CURRENT_TIMESTAMP LOCALTIMESTAMP UTC_TIMESTAMP": self._moment,
            "CURDATE CURRENT_DATE UTC_DATE": lambda _: self._now.date(),
        }
        self._functions = {name: own for names, own in functions.items() for name in names.split()}

    def _last_serial(self, argument: int) -> int:
        if argument:
            refuse("LAST_INSERT_ID with an argument", "keep the value in the application")
        return self._serial

    def _moment(self, places: int) -> dt.datetime:
        rest = self._now.microsecond % 10 ** max(6 - places, 0)
        return self._now - dt.timedelta(microseconds=rest)

    @property
    def status(self) -> ServerStatus:
        is_automatic = ServerStatus.SERVER_STATUS_AUTOCOMMIT * self.settings.values["autocommit"]
        is_open = ServerStatus.SERVER_STATUS_IN_TRANS * self._transaction.is_open
        return ServerStatus(is_automatic | is_open)

    def run(self, sql: str, params: Sequence[Any]) -> Rows | Done:
        self._now = dt.datetime.now(dt.timezone.utc).replace(tzinfo=None)
        outcome = self._outcome(text.first_word(sql), sql, params)
        self._row_count = outcome.rows if isinstance(outcome, Done) else -1
        return outcome

    def _adapted(self, sql: str, params: Sequence[Any], *, binds: bool = True) -> text.Statement:
        own = self.settings
        context = text.Context(own.database, own.codec, own.get, self._functions)
        return text.adapted(sql, params, context, binds=binds)

    def _outcome(self, first: str, sql: str, params: Sequence[Any]) -> Rows | Done:
        if first in _OWN:
            words = Words(sql, MySQLDialect())
            outcome = self._answer(words)
            _require_end(words)
            return outcome
        if first in _DEFINITIONS:
            statement = self._adapted(sql, params, binds=False)
            self._require_writable()
            # In MySQL, a definition commits the open transaction.
            self._transaction.commit()
            return self._tables.change(statement.sql, statement.params)
        if first in _UNSUPPORTED:
            refuse(first, _SEE)
        if first not in _QUERIES | _CHANGES:
            code = Code.SYNTAX if first else Code.EMPTY
            raise Refusal(code, "this is no statement; start with a word such as SELECT")
        statement = self._adapted(sql, params)
        if not (self.settings.values["autocommit"] or self._transaction.is_open):
            self._begin({})
        if first in _CHANGES:
            self._require_writable()
        if not self._transaction.is_open:
            # The statement is a transaction of its own.
            self.settings.once.clear()
        if first in _QUERIES:
            with self._transaction.statement(locks=statement.locks):
                columns = self._tables.select(statement.sql, statement.params)
            return Rows([each._replace(name=statement.label(each.name)) for each in columns])
        with self._transaction.statement(locks=True):
            done = self._tables.change(statement.sql, statement.params)
        self._serial = done.serial or self._serial
        return done

    def _require_writable(self) -> None:
        own, settings = self._transaction, self.settings
        upcoming = settings.once.get("transaction_read_only", settings.get("transaction_read_only"))
        if own.is_read_only if own.is_open else upcoming:
            raise Refusal(Code.READ_ONLY, "the transaction is READ ONLY; start one that is not")

    def _begin(self, asked: dict[str, Any]) -> None:
        own = self.settings.values | self.settings.once | asked
        self.settings.once.clear()
        self._transaction.begin(
            read_only=bool(own["transaction_read_only"]),
            locks_reads=not own["transaction_isolation"].startswith("READ-"),
        )

    def _answer(self, words: Words) -> Rows | Done:
        """Nothing takes effect unless the whole statement is understood."""
        settings, transaction = self.settings, self._transaction
        if words.take("SHOW"):
            return show.show(words, self._tables, settings)
        if words.take("DESCRIBE", "DESC", "EXPLAIN"):
            if words.peek() in _QUERIES | _CHANGES:
                refuse("EXPLAIN of a statement", "call db.explain in Python")
            return show.describe(words, self._tables, settings)
        if words.take("USE"):
            settings.use(words.name("a database"))
        elif words.take("SET"):
            was_automatic = settings.values["autocommit"]
            settings.set(words)
            if settings.values["autocommit"] and not was_automatic:
                transaction.commit()
        elif words.take("BEGIN WORK", "BEGIN", "START TRANSACTION"):
            self._begin(characteristics(words))
        elif words.take("SAVEPOINT"):
            name = _savepoint(words)
            if not (settings.values["autocommit"] or transaction.is_open):
                self._begin({})
            transaction.save(name)
        elif words.take("RELEASE SAVEPOINT"):
            transaction.leave(_savepoint(words), keep=True)
        elif words.take("ROLLBACK TO", "ROLLBACK WORK TO"):
            words.take("SAVEPOINT")
            transaction.leave(_savepoint(words), keep=False)
        elif ending := words.take("COMMIT", "ROLLBACK"):
            words.take("WORK")
            _require_end(words)
            (transaction.commit if ending == "COMMIT" else transaction.rollback)()
        else:
            refuse(f"{words.peek()} {words.peek(1)}", _SEE)
        return Done()

    def columns(self, table: str) -> list[Column]:
        """The `mysql` client asks for their names, to complete them as the user types."""
        return listing([each.name for each in self._tables.describe(table)[0].columns], []).columns

    def reset(self) -> None:
        self._transaction.rollback()
        self.settings.reset()
        self._serial, self._row_count = 0, -1

    def close(self) -> None:
        with self._tables:
            self._transaction.rollback()


def _require_end(words: Words) -> None:
    if words.peek():
        refuse(f"{words.peek()} in this place", _SEE)


def _savepoint(words: Words) -> str:
    name = words.name("a savepoint")
    _require_end(words)
    return name
