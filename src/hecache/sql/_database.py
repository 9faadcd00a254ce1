"""A connection to a database of encrypted tables, and its transactions."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NoReturn

import pandas as pd
from sqlglot import exp

from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey
from hecache.errors import WrongKeyError
from hecache.sql import _query
from hecache.sql._change import schema, statements
from hecache.sql._engines import open_backend
from hecache.sql._parse import ddl, declared
from hecache.sql._parse.nodes import too_deep
from hecache.sql._parse.statement import parse
from hecache.sql._query import Parameters
from hecache.sql._run import answers
from hecache.sql._run.runs import Run
from hecache.sql._storage import catalog, definition, trust, vacuum, write
from hecache.sql._storage.backend import retrying
from hecache.sql._storage.connection import Connection
from hecache.sql._storage.reading import Reader
from hecache.sql._storage.session import Session
from hecache.sql._storage.trust import Stated, Trust


class Database(Connection):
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
        super().__init__()
        # The first number that AUTO_INCREMENT gave a row in the last `execute`, for the proxy.
        self._last_serial: int | None = None
        self._backend = self._open_backend(url)
        self._trust = Trust(self._key, *stated, self._backend.identify)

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
        """Run an INSERT, UPDATE, DELETE, CREATE, ALTER or DROP, and count the rows it matched."""
        self._last_serial = None
        if (wanted := ddl.parse(sql, params, self._backend.dialect())) is not None:
            self._define(wanted)
            return 0
        statement = parse(sql, params, self._backend.dialect())
        if isinstance(statement, exp.Drop):
            self._drop(statement)
            return 0

        def change(session: Session) -> int:
            try:
                with session.backend.strictly():
                    count = statements.run(session, statement.copy())
            except RecursionError:
                raise too_deep() from None
            self._last_serial = session.first_serial
            return count

        with self._turn():
            return self._with_room(lambda: next(statement.find_all(exp.Table)).name, change)

    def _define(self, statement: declared.Statement) -> None:
        backend = self._backend
        with self._turn():
            self._require_safe_ddl("defining a table or an index")
            if isinstance(statement, declared.DropIndex):
                self._run(lambda session: schema.drop_index(session, statement), write=True)
                return
            catalog.check_name(name := statement.table, "table")
            if not isinstance(statement, declared.NewTable):
                with backend.redefining(name) if backend.ddl_commits else self._atomic(write=True):
                    schema.alter(backend, lambda step: self._run(step, write=True), statement)
                return

            def keep(session: Session, table: catalog.Table) -> None:
                schema.require_alike(table, statement)

            if_exists = keep if statement.if_not_exists else "fail"
            plan = functools.partial(schema.plan, statement=statement)
            if not self._create(name, if_exists, plan, pd.DataFrame()):
                raise ValueError(f"table {name!r} exists; drop it, or write IF NOT EXISTS")

    def _tables(self) -> list[str]:
        """For the proxy: all that a query can name."""
        names = self._run(lambda session: session.backend.table_names(), write=False)
        return sorted(name for name in names if not name.startswith((catalog.PREFIX, "sqlite_")))

    def _describe(self, name: str) -> tuple[catalog.Table, list[declared.Index]]:
        """For the proxy. A column has its type, its `protection` and its `rules`."""
        return self._run(lambda session: schema.describe(session, name), write=False)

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
        hide: str | Iterable[str] | None = None,
        tokenize: str | Iterable[str] | Mapping[str, str] | None = None,
        products: bool | Iterable[Iterable[str]] = False,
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
            order_index: Encrypted numbers, and hidden or tokenized dates, that the database may
                compare. It learns their order.
            hide: Columns of any type that the database can only store and count.
            tokenize: Columns that it can also match, group and join. It learns which values are
                equal. A dict gives each column a domain, within which columns can be joined.
            products: Pairs or triples of encrypted columns whose products are stored too, so that
                `SUM(a * b)` needs no key. True stands for every pair and every square.

        `decimals`, `bound` and `variance` may each be a dict by column name.
        """
        catalog.check_name(name, "table")
        if if_exists not in ("fail", "replace", "append"):
            raise ValueError(f"if_exists is 'fail', 'replace' or 'append', not {if_exists!r}")
        asked = encrypt, hide, tokenize
        request = definition.request(frame, asked, order_index, decimals, bound, variance, products)
        frame, backend = request.frame, self._backend

        def append(session: Session, table: catalog.Table) -> None:
            definition.require_fit(table, request)
            write.redefine(session, table, write.append(session, table, frame, {}))

        with self._turn():
            if if_exists == "append":
                self._widen_text(name, lambda column: write.has_long_text(backend, frame, column))
            plan = functools.partial(definition.plan, name=name, request=request)
            if not self._create(name, append if if_exists == "append" else if_exists, plan, frame):
                raise ValueError(
                    f"table {name!r} exists; pass if_exists='replace' or if_exists='append'"
                )

    def sign(
        self,
        name: str,
        *,
        encrypt: str | Iterable[str] = (),
        order_index: str | Iterable[str] = (),
        hide: str | Iterable[str] = (),
        tokenize: str | Iterable[str] | Mapping[str, str] = (),
    ) -> None:
        """Sign a table's name and settings with the secret key, if they are as you describe.

        `write` signs by itself. This is for a table that was renamed, or written without the secret
        key or by an earlier release.

        Args:
            name: The table.
            encrypt: All of its encrypted columns.
            order_index: All of its columns that have an order index.
            hide: All of its hidden columns.
            tokenize: All of its tokenized columns, or a dict of their domains.
        """
        expected = trust.protections(definition.protections(encrypt, hide, tokenize, None), "sign")
        ordered = trust.column_names(order_index, "order_index")

        def sign(session: Session) -> None:
            table = catalog.load(session.backend, name, lock=True)
            self._trust.require_signable(table, expected, ordered)
            catalog.save(session.backend, signed := self._trust.signed(table))
            self._trust.accept(signed)

        self._run(sign, write=True)

    def _reclaim(self, names: list[str]) -> None:
        tables = [table for each in names for table in catalog.physical_tables(each)[1:]]
        retrying(lambda: self._backend.reclaim(tables))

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
                if any(own in (None, column.key_id) for column in table.protected)
            ]

        def repack(table: str) -> None:
            self._run(lambda session: vacuum.vacuum(session, session.table(table)), write=True)

        with self._turn():
            self._require_no_transaction("a vacuum")
            names = self._run(chosen, write=False)
            for each in names:
                repack(each)
            self._reclaim(names)

    def rekey(self, new: SecretKey | Encryptor) -> None:
        """Move every table from this connection's secret key to a new one, and then use that.

        Each table moves whole or not at all. If the call is interrupted, connect with the old key
        and call it again. Columns under other keys stay as they are.
        """
        key, old = _query.own_key(new), self._key
        if not isinstance(key, SecretKey) or not isinstance(old, SecretKey):
            raise TypeError(
                "rekey needs both secret keys; connect with the old one, and pass the new one"
            )
        if key.id == old.id:
            raise ValueError("this connection has that key already; connect with the old one")
        encryptor = new if isinstance(new, Encryptor) else Encryptor(key)

        def target() -> Session:
            return Session(self._backend, key, encryptor, True, self._trust.under(key))

        def chosen(session: Session) -> list[str]:
            """Those that an earlier run has moved may still have old pages to give back."""
            tables = [catalog.load(self._backend, n) for n in catalog.table_names(self._backend)]
            own = [
                table.name
                for table in tables
                if vacuum.movable(session, target(), table)
                or any(column.key_id == key.id for column in table.protected)
            ]
            if not own and any(table.protected for table in tables):
                raise WrongKeyError(
                    f"no table is under key {old.id:.8}; connect with the key that encrypted them"
                )
            return own

        def move(name: str, session: Session) -> None:
            vacuum.rekey(session, target(), catalog.load(self._backend, name, lock=True))

        with self._turn():
            self._require_no_transaction("changing the key")
            names = self._run(chosen, write=True)
            for name in names:
                self._run(functools.partial(move, name), write=True)
            self._reclaim(names)
            self._key, self._encryptor, self._trust = key, encryptor, self._trust.under(key)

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
            A tokenized column must be stated so, as in `{"staff": {"dept": "tokenized"}}`.
        order_index: The only columns that may have an order index, by table. `{}` allows none.
    """
    return Database(url, key, encrypted=encrypted, order_index=order_index)
