"""A connection to a database of encrypted tables, and its transactions."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NoReturn, TypeVar

import pandas as pd
from sqlglot import exp

from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey
from hecache.errors import Error
from hecache.sql import _query
from hecache.sql._change import statements
from hecache.sql._engines import open_backend
from hecache.sql._parse.nodes import too_deep
from hecache.sql._parse.statement import parse
from hecache.sql._query import Parameters
from hecache.sql._run import answers
from hecache.sql._run.runs import Run
from hecache.sql._storage import catalog, definition, trust, vacuum, write
from hecache.sql._storage.backend import TooLong, retrying
from hecache.sql._storage.reading import Reader
from hecache.sql._storage.session import Session
from hecache.sql._storage.trust import Stated, Trust

_T = TypeVar("_T")

_SAVEPOINT = "SAVEPOINT _he_statement"


def _exists(name: str) -> ValueError:
    return ValueError(f"table {name!r} exists; pass if_exists='replace' or if_exists='append'")


class Database:
    """What `connect` returns. Leaving a `with` block closes it.

    Each call is a transaction of its own, unless it is inside `transaction()`. Threads that share
    a Database take turns; to work at the same time, each connects for itself.
    """

    # The proxy has backends of its own.
    _open_backend = staticmethod(open_backend)

    def __init__(
        self,
        url: str,
        key: PublicKey | SecretKey | Encryptor | None = None,
        *,
        encrypted: Stated | None = None,
        order_index: Stated | None = None,
    ) -> None:
        self._key = _query.own_key(key)
        self._encryptor = key if isinstance(key, Encryptor) else None
        if isinstance(key, PublicKey | SecretKey):
            # The public key of a symmetric scheme cannot encrypt.
            with contextlib.suppress(TypeError):
                self._encryptor = Encryptor(key)
        stated = (
            trust.by_table(encrypted, "encrypted"),
            trust.by_table(order_index, "order_index"),
        )
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._depth = 0
        self._rolled_back = self._closed = False
        self._backend = self._open_backend(url)
        self._trust = Trust(self._key, *stated, self._backend.identify)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise Error("a connection cannot be used after a fork; connect again in this process")
        with self._lock:
            self._require_usable()
            yield

    def _require_usable(self) -> None:
        if self._closed:
            raise ValueError("the Database is closed; connect again")
        if self._rolled_back:
            raise Error(
                "the database rolled this transaction back after an earlier error; leave its "
                "`with` block, and run it again"
            )

    @contextlib.contextmanager
    def _atomic(self, *, write: bool) -> Iterator[None]:
        """A transaction, or a savepoint inside the one that is open."""
        backend, depth = self._backend, self._depth
        try:
            if depth:
                backend.run(f"{_SAVEPOINT}_{depth}")
            else:
                backend.begin(write=write)
            self._depth += 1
            with self._trust.transaction(outermost=not depth):
                yield
                self._require_usable()
                backend.run(f"RELEASE {_SAVEPOINT}_{depth}" if depth else "COMMIT")
        except BaseException:
            if not self._closed:
                self._undo(depth)
            raise
        finally:
            self._depth = depth

    def _undo(self, depth: int) -> None:
        if depth and not self._rolled_back:
            # This fails if the database has ended the whole transaction, as after a deadlock.
            with contextlib.suppress(Error):
                self._backend.run(f"ROLLBACK TO {_SAVEPOINT}_{depth}")
                self._backend.run(f"RELEASE {_SAVEPOINT}_{depth}")
                return
        self._rolled_back = depth > 0
        self._backend.rollback()

    def _session(self, *, locks: bool, is_query: bool = False) -> Session:
        return Session(self._backend, self._key, self._encryptor, locks, self._trust, is_query)

    def _run(self, action: Callable[[Session], _T], *, write: bool) -> _T:
        def attempt() -> _T:
            locks = write or self._depth > 0
            with self._atomic(write=write):
                return action(self._session(locks=locks, is_query=not write))

        with self._turn():
            return attempt() if self._depth else retrying(attempt)

    def _require_no_transaction(self, action: str) -> None:
        if self._depth:
            raise ValueError(f"{action} would commit the open transaction; do it before or after")

    def _require_safe_ddl(self, action: str) -> None:
        if self._backend.ddl_commits:
            self._require_no_transaction(f"on {self._backend.dialect.title}, {action}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Database]:
        """A `with` block whose changes are kept if it ends normally, and otherwise undone.

        Each table that it reads or changes is locked against other writers until it ends. Blocks
        may be nested.
        """
        with self._turn(), self._atomic(write=True):
            yield self

    def query(self, sql: str, params: Parameters = None, *, exact: bool = False) -> pd.DataFrame:
        """The rows of a SELECT: decrypted with the secret key, and otherwise still encrypted.

        Args:
            sql: One statement, with `?` or `:name` for parameters.
            params: A list for `?`, or a dict for `:name`.
            exact: Give Decimals or Fractions in place of floats.
        """

        def fetch(session: Session) -> Run:
            return _query.started(Reader(session), sql, params, session.secret, exact=exact)

        # The transaction has ended before anything is decrypted, so that not even a failure on
        # the decrypted values changes what the database is sent.
        return answers.answer(self._run(fetch, write=False), exact=exact)

    def explain(self, sql: str, params: Parameters = None) -> str:
        """What `query` would run in the database, how much it would fetch, and what it decrypts.

        The database counts the rows, which may take as long as the query's clear parts.
        """
        return self._run(
            lambda own: _query.explained(Reader(own), sql, params, own.secret), write=False
        )

    def execute(self, sql: str, params: Parameters = None) -> int:
        """Run an INSERT, UPDATE, DELETE or DROP TABLE, and return the number of rows it matched."""
        statement = parse(sql, params, self._backend.dialect())
        if isinstance(statement, exp.Drop):
            self._drop(statement)
            return 0

        def change(session: Session) -> int:
            try:
                with session.backend.strictly():
                    return statements.run(session, statement.copy())
            except RecursionError:
                raise too_deep() from None

        with self._turn():
            # With nothing to widen, another connection may have just done it.
            has_spare_try = True
            while True:
                try:
                    return self._run(change, write=True)
                except TooLong as error:
                    table = next(statement.find_all(exp.Table)).name
                    if not self._widen_text(table, error.is_about):
                        if not has_spare_try:
                            raise
                        has_spare_try = False

    def _widen_text(self, name: str, needs_room: Callable[[str], bool]) -> bool:
        def transact(action: Callable[[], _T]) -> _T:
            return self._run(lambda _: action(), write=True)

        return not self._depth and self._backend.widen_text(name, needs_room, transact)

    def _drop(self, statement: exp.Drop) -> None:
        def drop(session: Session) -> None:
            if tables := statements.dropped_tables(session, statement):
                session.backend.drop(tables)

        with self._turn():
            self._require_safe_ddl("dropping a table")
            self._run(drop, write=True)

    def write(
        self,
        name: str,
        frame: pd.DataFrame,
        *,
        encrypt: str | Iterable[str] | None = None,
        if_exists: Literal["fail", "replace", "append"] = "fail",
        decimals: int | Mapping[str, int] | None = None,
        bound: Any = None,
        variance: bool | Iterable[str] | Mapping[str, bool] = False,
        order_index: str | Iterable[str] = (),
    ) -> None:
        """Store a DataFrame as a table: all of it, or nothing. The index is not stored.

        Args:
            name: The table.
            frame: Its columns that are encrypted already stay so, and need no key.
            encrypt: The columns to encrypt. An append follows the table, and can leave this out.
            if_exists: What to do if there is such a table.
            decimals: Round to this many places, now and in every later change.
            bound: The largest magnitude allowed, now and later.
            variance: Also encrypt the squares, for variances. That triples the size.
            order_index: Encrypted columns that WHERE may compare. The database learns their order.

        `decimals`, `bound` and `variance` may each be a dict by column name.
        """
        catalog.check_name(name, "table")
        if if_exists not in ("fail", "replace", "append"):
            raise ValueError(f"if_exists is 'fail', 'replace' or 'append', not {if_exists!r}")
        request = definition.request(frame, encrypt, order_index, decimals, bound, variance)
        frame, backend = request.frame, self._backend

        def create(session: Session) -> bool:
            """False if another connection has taken the name."""
            plan = definition.plan(session, name, request)
            # An append expects the old columns, whoever has dropped the table.
            if if_exists == "append":
                self._trust.require_still_encrypted(plan.table)

            def build(stage: str) -> None:
                write.create(backend, plan, stage)
                if self._depth:
                    write.fill(session, plan, stage, frame)
                else:
                    self._run(lambda own: write.fill(own, plan, stage, frame), write=True)

            if created := backend.create(name, build, replace=if_exists == "replace"):
                self._trust.accept(plan.table)
            return created

        def in_place(session: Session) -> bool:
            """False if that leaves a table to create outside the transaction."""
            if if_exists == "append" and (table := catalog.find(backend, name, lock=True)):
                session.admit(table)
                definition.require_fit(table, request)
                write.redefine(session, table, write.append(session, table, frame, {}))
                return True
            if if_exists != "replace" and catalog.exists(backend, name) and if_exists == "fail":
                raise _exists(name)
            return not backend.ddl_commits and create(session)

        with self._turn():
            if if_exists == "append":
                self._widen_text(name, lambda column: write.has_long_text(backend, frame, column))
            # The second round is for a table that another connection created meanwhile.
            while not self._run(in_place, write=True):
                self._require_safe_ddl("creating or replacing a table")
                if create(self._session(locks=False)):
                    return

    def sign(
        self, name: str, *, encrypt: str | Iterable[str], order_index: str | Iterable[str] = ()
    ) -> None:
        """Sign a table's name and settings with the secret key, if they are as you describe.

        `write` signs by itself. This is for a table that was renamed, or written without the secret
        key or by an earlier release.

        Args:
            name: The table.
            encrypt: All of its encrypted columns.
            order_index: All of its columns that have an order index.
        """
        encrypted = frozenset((each, "encrypted") for each in trust.column_names(encrypt, "encrypt"))
        ordered = trust.column_names(order_index, "order_index")

        def sign(session: Session) -> None:
            table = catalog.load(session.backend, name, lock=True)
            self._trust.require_signable(table, encrypted, ordered)
            catalog.save(session.backend, signed := self._trust.signed(table))
            self._trust.accept(signed)

        self._run(sign, write=True)

    def vacuum(self, name: str | None = None) -> None:
        """Repack a table, or every table, so that no block holds a deleted or overwritten value.

        This needs the secret key. With no name, it skips tables that are wholly under other keys.
        """

        def chosen(session: Session) -> list[str]:
            if name is not None:
                return [name] if session.table(name).managed else []
            own = session.secret and session.secret.id
            tables = map(session.table, catalog.table_names(session.backend))
            return [
                table.name
                for table in tables
                if any(own in (None, column.key_id) for column in table.encrypted)
            ]

        def repack(table: str) -> None:
            self._run(lambda session: vacuum.vacuum(session, session.table(table)), write=True)

        with self._turn():
            self._require_no_transaction("a vacuum")
            names = self._run(chosen, write=False)
            for each in names:
                repack(each)
            tables = [table for each in names for table in catalog.physical_tables(each)[1:]]
            retrying(lambda: self._backend.reclaim(tables))

    def close(self) -> None:
        """Undo any open transaction, and disconnect. An Encryptor that was given stays open."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if not self._closed:
                self._closed = True
                self._backend.close()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a connection cannot be pickled or copied; pass its URL, and connect again")

    def __repr__(self) -> str:
        return f"<hecache.sql.Database ({self._backend.dialect.grammar}, key={self._key!r})>"


def connect(
    url: str,
    key: PublicKey | SecretKey | Encryptor | None = None,
    *,
    encrypted: Stated | None = None,
    order_index: Stated | None = None,
) -> Database:
    """Open a database.

    Args:
        url: `sqlite:///file.db`, `sqlite://` for memory, or `mysql://user:password@host/database`.
        key: A secret key, a public key, an Encryptor, or None. Without a secret key, results come
            back encrypted. No default key is loaded or created.
        encrypted: The columns that must be encrypted, by table, as in `{"staff": ["salary"]}`. A
            table that differs is refused, and so is one of these with an order index not listed.
        order_index: The only columns that may have an order index, by table. `{}` allows none.
    """
    return Database(url, key, encrypted=encrypted, order_index=order_index)
