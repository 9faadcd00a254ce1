"""MySQL's transactions and savepoints, as nested blocks of `Database.transaction`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from hecache.errors import Error
from hecache.sql._proxy.refusals import Code, Refusal, refusal
from hecache.sql._proxy.tables import Tables
from hecache.sql._storage.backend import Conflict


class _Undo(Exception):
    """Leaves a block so that its changes are undone."""


class Transaction:
    """One client's transaction.

    A `with db.transaction()` block locks all that it reads, and most clients switch autocommit off
    even to read. So the block is entered only by the first statement that needs a lock.
    """

    def __init__(self, db: Tables) -> None:
        self._db = db
        self.is_open = self.is_read_only = self.locks_reads = False
        # The savepoints, in lower case. The blocks are the transaction's, and then theirs.
        self._names: list[str] = []
        self._blocks: list[contextlib.AbstractContextManager[object]] = []

    def begin(self, *, read_only: bool, locks_reads: bool) -> None:
        self.commit()
        self.is_open, self.is_read_only, self.locks_reads = True, read_only, locks_reads

    @contextlib.contextmanager
    def statement(self, *, locks: bool) -> Iterator[None]:
        if self.is_open and (locks or self.locks_reads):
            while len(self._blocks) <= len(self._names):
                block = self._db.transaction()
                block.__enter__()
                self._blocks.append(block)
        try:
            yield
        except Exception as error:
            if not (self._db.has_lost_transaction or isinstance(error, Conflict)):
                raise
            self.rollback()
            # Clients take this number to mean that the whole transaction is to be run again.
            raise Refusal(Code.DEADLOCK, f"the transaction was undone: {refusal(error)}") from None

    def _leave(self, depth: int, *, keep: bool) -> None:
        """Leaves all but so many blocks. If one cannot be kept, the transaction is undone."""
        try:
            while len(self._blocks) > depth:
                kind, reason = (None, None) if keep else (_Undo, _Undo())
                self._blocks.pop().__exit__(kind, reason, None)
            if depth and self._db.has_lost_transaction:
                raise Error("the database has undone the transaction; run it again")
        except Exception:
            self.rollback()
            raise

    def _end(self, *, keep: bool) -> None:
        self.is_open = self.is_read_only = self.locks_reads = False
        self._names.clear()
        self._leave(0, keep=keep)

    def commit(self) -> None:
        self._end(keep=True)

    def rollback(self) -> None:
        self._end(keep=False)

    def save(self, name: str) -> None:
        if self.is_open:
            # A new savepoint takes its name from an older one.
            self._names = ["" if each == name.lower() else each for each in self._names]
            self._names.append(name.lower())

    def leave(self, name: str, *, keep: bool) -> None:
        """RELEASE SAVEPOINT, or else ROLLBACK TO, after which the savepoint is still there."""
        if not name or name.lower() not in self._names:
            raise Refusal(Code.UNKNOWN_SAVEPOINT, f"SAVEPOINT {name} does not exist")
        position = self._names.index(name.lower())
        del self._names[position + (not keep) :]
        self._leave(position + 1, keep=keep)
