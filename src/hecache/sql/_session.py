"""What one statement runs with: a connection inside a transaction, and the keys."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey
from hecache.sql import _catalog
from hecache.sql._backend import Backend
from hecache.sql._catalog import Table


@dataclass
class Session:
    backend: Backend
    # Inside an Encryptor, if that is what was given.
    key: PublicKey | SecretKey | None
    # None if there is no key, or it cannot encrypt.
    encryptor: Encryptor | None
    # Whether this is a writer's transaction, which locks each table that it looks at.
    locks: bool
    _tables: dict[str, Table] = field(default_factory=dict)

    @property
    def secret(self) -> SecretKey | None:
        return self.key if isinstance(self.key, SecretKey) else None

    def hold(self, names: Iterable[str]) -> None:
        """A query calls this with all its tables, before anything else."""
        if not self.locks:
            _catalog.hold(self.backend, sorted(set(names)))

    def table(self, name: str) -> Table:
        """Call this before reading a table: it keeps the rows and the blocks consistent."""
        if name not in self._tables:
            self._tables[name] = _catalog.load(self.backend, name, lock=self.locks)
        return self._tables[name]

    def require_steady(self) -> None:
        """Raises unless each table so far is sure to give every statement the same rows."""
        for name in (name for name, table in self._tables.items() if not table.managed):
            if not self.backend.has_snapshots(name):
                why = "is a view or has no snapshots; use tables, and on MySQL those of InnoDB"
            elif self.locks and self.backend.for_update:
                why = (
                    "cannot be locked; query it outside the transaction, or store it with db.write"
                )
            else:
                continue
            raise ValueError(
                f"this query takes several statements that must see the same rows, and {name!r} "
                + why
            )
