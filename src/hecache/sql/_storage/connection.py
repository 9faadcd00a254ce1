"""One connection's turns, transactions and savepoints, and the steps that cannot be in one."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import pandas as pd

from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey
from hecache.errors import Error
from hecache.sql._storage import catalog, write
from hecache.sql._storage.backend import Backend, TooLong, retrying
from hecache.sql._storage.catalog import Table
from hecache.sql._storage.definition import Plan
from hecache.sql._storage.session import Session
from hecache.sql._storage.trust import Trust

_T = TypeVar("_T")

_SAVEPOINT = "SAVEPOINT _he_statement"


class Connection:
    """The private half of `Database`."""

    _backend: Backend
    _key: PublicKey | SecretKey | None
    _encryptor: Encryptor | None
    _trust: Trust

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._depth = 0
        self._rolled_back = self._closed = False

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

    def _widen_text(self, name: str, needs_room: Callable[[str], bool]) -> bool:
        def transact(action: Callable[[], _T]) -> _T:
            return self._run(lambda _: action(), write=True)

        return not self._depth and self._backend.widen_text(name, needs_room, transact)

    def _with_room(self, table: Callable[[], str], action: Callable[[Session], _T]) -> _T:
        """Runs a writer's action, and again after widening a column that was too short for it."""
        # With nothing to widen, another connection may have just done it.
        has_spare_try = True
        while True:
            try:
                return self._run(action, write=True)
            except TooLong as error:
                if not self._widen_text(table(), error.is_about):
                    if not has_spare_try:
                        raise
                    has_spare_try = False

    def _create(
        self,
        name: str,
        if_exists: str | Callable[[Session, Table], None],
        planned: Callable[[Session], Plan],
        frame: pd.DataFrame,
    ) -> bool:
        """False if the table exists, and `if_exists` is neither "replace" nor an action on it."""
        backend = self._backend

        def create(session: Session) -> bool | None:
            """None if another connection has taken the name."""
            plan = planned(session)
            # An append expects the old columns, whoever has dropped the table.
            if callable(if_exists):
                self._trust.require_still_encrypted(plan.table)

            def build(stage: str) -> None:
                write.create(backend, plan, stage)
                if self._depth:
                    write.fill(session, plan, stage, frame)
                else:
                    self._run(lambda own: write.fill(own, plan, stage, frame), write=True)

            if not backend.create(name, build, replace=if_exists == "replace"):
                return None
            self._trust.accept(plan.table)
            return True

        def in_place(session: Session) -> bool | None:
            """None if that leaves a table to create outside the transaction."""
            if callable(if_exists) and (table := catalog.find(backend, name, lock=True)):
                session.admit(table)
                if_exists(session, table)
                return True
            # An append looks too, since `exists` raises if only parts of the table are left.
            if if_exists != "replace" and catalog.exists(backend, name) and if_exists == "fail":
                return False
            return None if backend.ddl_commits else create(session)

        # The second round is for a table that another connection created meanwhile.
        while (done := self._with_room(lambda: name, in_place)) is None:
            self._require_safe_ddl("creating or replacing a table")
            if create(self._session(locks=False)):
                return True
        return done
