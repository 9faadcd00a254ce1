"""What one statement runs with: a connection inside a transaction, and the keys."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey
from hecache._pandas import compat
from hecache.errors import Error
from hecache.sql._storage import catalog
from hecache.sql._storage.backend import Backend
from hecache.sql._storage.catalog import LabelColumn, Protected, Table
from hecache.sql._storage.order import OrderCipher
from hecache.sql._storage.trust import Trust


@dataclass
class Session:
    backend: Backend
    # Inside an Encryptor, if that is what was given.
    key: PublicKey | SecretKey | None
    # None if there is no key, or it cannot encrypt.
    encryptor: Encryptor | None
    # Whether this is a writer's transaction, which locks each table that it looks at.
    locks: bool
    trust: Trust
    # Whether the statement only reads.
    is_query: bool = False
    # For a client of the proxy: constants are converted, and halves rounded, as MySQL would.
    as_mysql: bool = False
    # The first number that AUTO_INCREMENT gave a row.
    first_serial: int | None = None
    _tables: dict[str, Table] = field(default_factory=dict)
    # Why a table that a query may read is not to be sent order codes or tokens.
    _doubts: dict[str, Error] = field(default_factory=dict)
    _warned: set[tuple[str, int]] = field(default_factory=set)
    _ciphers: dict[tuple[str, int], OrderCipher] = field(default_factory=dict)

    @property
    def secret(self) -> SecretKey | None:
        return self.key if isinstance(self.key, SecretKey) else None

    def hold(self, names: Iterable[str]) -> None:
        """A query calls this with all its tables, before anything else."""
        if not self.locks:
            tables = sorted(set(names))
            for name in tables:
                catalog.check_name(name, "table")
            self.backend.hold(tables)

    def table(self, name: str) -> Table:
        """Call this before reading a table: it keeps the rows and the blocks consistent."""
        if name not in self._tables:
            self.admit(catalog.load(self.backend, name, lock=self.locks))
        return self._tables[name]

    def admit(self, table: Table) -> None:
        """Every definition from the database passes here before a statement follows it."""
        if doubt := self.trust.admit(table):
            if not self.is_query:
                raise doubt
            self._doubts[table.name] = doubt
        self._tables[table.name] = table

    def warn_of_doubts(self) -> None:
        """A query calls this once it is planned, and before it runs."""
        for doubt in self._doubts.values():
            compat.warn(str(doubt), UserWarning)

    def require_trusted(self, table: Table, column: LabelColumn) -> None:
        """Comes before any token of a clear value is sent."""
        if doubt := self._doubts.get(table.name):
            raise doubt
        if not column.signature and (which := (table.name, column.position)) not in self._warned:
            self._warned.add(which)
            compat.warn(
                f"table {table.name!r} is not signed, so the database may itself have made column "
                f"{column.name!r} a tokenized one, or chosen its domain; if you wrote it so, call "
                f"db.sign({table.name!r}, tokenize=[...], ...)",
                UserWarning,
            )

    def order_cipher(self, table: Table, column: Protected) -> OrderCipher:
        """The only source of order codes."""
        if doubt := self._doubts.get(table.name):
            raise doubt
        if (which := (table.name, column.position)) not in self._ciphers:
            cipher = OrderCipher(self.secret, column)
            if not column.signature:
                compat.warn(
                    f"table {table.name!r} is not signed, so the database may have switched on the "
                    f"order index of column {column.name!r} itself; if you asked for that index, "
                    f"call db.sign({table.name!r}, encrypt=[...], order_index=[...])",
                    UserWarning,
                )
            self._ciphers[which] = cipher
        return self._ciphers[which]

    def require_steady(self) -> None:
        """Raises unless each table so far is sure to give every statement the same rows."""
        for name in (name for name, table in self._tables.items() if not table.managed):
            if not self.backend.has_snapshots(name):
                why = "is a view or has no snapshots; use tables, and on MySQL those of InnoDB"
            elif self.locks and not self.backend.locks_all_tables:
                why = (
                    "cannot be locked; query it outside the transaction, or store it with db.write"
                )
            else:
                continue
            raise ValueError(
                f"this query takes several statements that must see the same rows, and {name!r} "
                + why
            )
