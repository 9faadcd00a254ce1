"""What a connection holds a catalog to, so that the database does not decide what is encrypted.

There are three grounds: what the caller stated on connecting, what the connection has seen before,
and the signature. docs/reference/sql-trust.md says what each of them stops.
"""

from __future__ import annotations

import contextlib
import functools
import hmac
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from hecache import _core
from hecache._keys.keys import SecretKey
from hecache.errors import CorruptDataError, Error, WrongKeyError
from hecache.sql._storage import catalog
from hecache.sql._storage.catalog import ClearColumn, EncryptedColumn, Table

# Columns by table.
Stated = Mapping[str, str | Iterable[str]]
_Names = frozenset[str]

_RECONNECT = "if that was meant, connect again"


@dataclass(frozen=True)
class _Seen:
    """All that a connection has seen of one table. Names are in lower case."""

    encrypted: _Names = frozenset()
    # The encrypted columns that had no order index.
    unordered: _Names = frozenset()
    # The columns whose order index had a valid signature.
    signed: _Names = frozenset()
    positions: frozenset[int] = frozenset()


def column_names(given: object, argument: str) -> _Names:
    if not isinstance(given, Iterable):
        raise TypeError(f"{argument} must list column names, and {given!r} is no list")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        catalog.check_name(name, "column")
    return frozenset(name.lower() for name in names)


def by_table(given: Stated | None, argument: str) -> dict[str, _Names] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{argument} must be a dict of columns by table, as in {{'staff': ['salary']}}, not "
            f"{given!r}"
        )
    found: dict[str, _Names] = {}
    for table, columns in given.items():
        catalog.check_name(table, "table")
        found[table.lower()] = column_names(columns, argument).union(found.get(table.lower(), ()))
    return found


def _lower(columns: Iterable[ClearColumn | EncryptedColumn]) -> _Names:
    return frozenset(column.name.lower() for column in columns)


def _clear(table: Table) -> _Names:
    return _lower(each for each in table.columns if isinstance(each, ClearColumn))


def _ordered(table: Table) -> _Names:
    return _lower(each for each in table.encrypted if each.order_index)


class Trust:
    """One connection's. `identify` spells alike all the names that mean one table."""

    def __init__(
        self,
        secret: SecretKey | None,
        encrypted: dict[str, _Names] | None,
        order_index: dict[str, _Names] | None,
        identify: Callable[[str], str],
    ) -> None:
        self._secret, self._identify = secret, identify
        self._encrypted, self._ordered = encrypted or {}, order_index or {}
        self._limits_all_tables = order_index is not None
        self._seen: dict[str, _Seen] = {}
        # What the open transaction has made this connection forget.
        self._forgotten: list[tuple[str, _Seen]] = []

        @functools.lru_cache(maxsize=64)
        def signature(message: bytes) -> str:
            assert secret is not None
            return _core.table_signature(secret._key, message).hex()

        self._signature = signature

    def _own(self, table: Table) -> list[EncryptedColumn]:
        return [each for each in table.encrypted if self._secret and each.key_id == self._secret.id]

    def _seen_of(self, table: Table) -> _Seen:
        return self._seen.get(self._identify(table.name), _Seen())

    def signed(self, table: Table) -> Table:
        """With a signature on each column that is under this connection's secret key."""
        columns = list(table.columns)
        if own := self._own(table):
            signature = self._signature(catalog.signed_part(table))
            for column in own:
                columns[column.position] = replace(column, signature=signature)
        return replace(table, columns=tuple(columns))

    def require_signable(self, table: Table, encrypted: _Names, ordered: _Names) -> None:
        """The key holder signs what they expect, and never just what the database shows."""
        if self._secret is None:
            raise TypeError("signing needs the secret key; pass it to he.sql.connect(url, key=...)")
        self.require_stated(table)
        found = {"encrypt": _lower(table.encrypted) - _clear(table), "order_index": _ordered(table)}
        for (argument, own), given in zip(found.items(), (encrypted, ordered), strict=True):
            if own != given:
                raise ValueError(
                    f"table {table.name!r} is stored with {argument}={sorted(own)}, not "
                    f"{sorted(given)}; if you did not write it so, restore it from a good copy"
                )
        if not table.encrypted:
            raise ValueError(
                f"table {table.name!r} has no encrypted column, so it needs no signing"
            )
        if not self._own(table):
            raise WrongKeyError(
                f"no column of table {table.name!r} is under key {self._secret.id:.8}; use the key "
                "that encrypted it"
            )

    def require_stated(self, table: Table) -> None:
        name = table.name.lower()
        ordered = self._ordered.get(name, frozenset())
        required = self._encrypted.get(name, frozenset()) | ordered
        if exposed := required - (_lower(table.encrypted) - _clear(table)):
            raise Error(
                f"connect was told that column {min(exposed)!r} of table {table.name!r} is "
                f"encrypted, and it is {'clear' if min(exposed) in _clear(table) else 'missing'}; "
                "write or restore the table with it encrypted, or correct the call to connect"
            )
        is_limited = self._limits_all_tables or name in self._encrypted
        if is_limited and (leaking := _ordered(table) - ordered):
            raise Error(
                f"column {min(leaking)!r} of table {table.name!r} has an order index, which "
                "connect was not told to allow; write or restore the table without it, or pass "
                f"order_index={{{table.name!r}: [{min(leaking)!r}]}} to connect"
            )

    def require_still_encrypted(self, table: Table) -> None:
        if exposed := self._seen_of(table).encrypted & _clear(table):
            raise Error(
                f"column {min(exposed)!r} of table {table.name!r} was encrypted, and is now clear, "
                f"so somebody has replaced, dropped or edited the table; {_RECONNECT}"
            )

    def require_same_positions(self, table: Table) -> None:
        """For values that come with no names of columns."""
        positions = self._seen_of(table).positions
        for position, column in enumerate(table.columns):
            if position in positions and isinstance(column, ClearColumn):
                raise Error(
                    f"clear column {column.name!r} of table {table.name!r} is where an encrypted "
                    f"one was; name the columns in the INSERT, or {_RECONNECT}"
                )

    def admit(self, table: Table) -> Error | None:
        """Raises if the table is not to be used at all.

        An error that it returns is for any statement that would send values or order codes.
        """
        self.require_stated(table)
        self.require_still_encrypted(table)
        seen, ordered = self._seen_of(table), _ordered(table)
        signed = [each for each in self._own(table) if each.signature]
        doubt = self._forged(table, signed)
        if not doubt and (switched := ordered & seen.unordered):
            doubt = Error(
                f"column {min(switched)!r} of table {table.name!r} had no order index, and now has "
                f"one, so somebody has replaced or edited the table; {_RECONNECT}"
            )
        if not doubt and (stripped := ordered & seen.signed - _lower(signed)):
            doubt = Error(
                f"the order index of column {min(stripped)!r} of table {table.name!r} has lost its "
                f"signature, so somebody has replaced or edited the table; {_RECONNECT}"
            )
        self._seen[self._identify(table.name)] = _Seen(
            seen.encrypted | _lower(table.encrypted),
            seen.unordered | _lower(each for each in table.encrypted if not each.order_index),
            seen.signed if doubt else seen.signed | ordered & _lower(signed),
            seen.positions | {each.position for each in table.encrypted},
        )
        return doubt

    def _forged(self, table: Table, signed: list[EncryptedColumn]) -> Error | None:
        expected = self._signature(catalog.signed_part(table)) if signed else ""
        if all(hmac.compare_digest(each.signature or "", expected) for each in signed):
            return None
        return CorruptDataError(
            f"the name or the settings of table {table.name!r} are not those that were signed; if "
            "you renamed or copied it, call db.sign, and otherwise restore it from a good copy"
        )

    def forget(self, name: str) -> None:
        """For a table that this connection has itself dropped, written or signed."""
        name = self._identify(name)
        self._forgotten.append((name, self._seen.pop(name, _Seen())))

    def accept(self, table: Table) -> None:
        """This connection has just defined the table so."""
        self.forget(table.name)
        self.admit(table)

    @contextlib.contextmanager
    def transaction(self, *, outermost: bool) -> Iterator[None]:
        """If it is undone, the old tables are back, and so is what was known of them."""
        if outermost:
            self._forgotten.clear()
        start = len(self._forgotten)
        try:
            yield
        except BaseException:
            self._seen.update(reversed(self._forgotten[start:]))
            del self._forgotten[start:]
            raise
