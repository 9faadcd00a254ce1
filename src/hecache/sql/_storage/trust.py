"""What a connection holds a catalog to, so that the database does not decide what is encrypted.

There are three grounds: what the caller stated on connecting, what the connection has seen before,
and the signature. docs/reference/sql-trust.md says what each of them stops.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import hmac
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from hecache import _core
from hecache._keys.keys import PublicKey, SecretKey
from hecache.errors import CorruptDataError, Error, WrongKeyError
from hecache.sql._storage import catalog
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, Protected, Table

# Columns by table. A dict of columns also says how each is protected.
Stated = Mapping[str, str | Iterable[str] | Mapping[str, str]]
_Names = frozenset[str]
# Columns in lower case, each with its `protection`. None stands for encrypted or hidden.
Protections = frozenset[tuple[str, str | None]]

_RECONNECT = "if that was meant, connect again"


@dataclass(frozen=True)
class _Seen:
    """All that a connection has seen of one table. Names are in lower case."""

    protections: Protections = frozenset()
    # The columns that were under the connection's key.
    own: _Names = frozenset()
    # The encrypted columns that had no order index.
    unordered: _Names = frozenset()
    # The columns whose order index had a valid signature.
    signed: _Names = frozenset()
    positions: frozenset[tuple[int, str]] = frozenset()


def column_names(given: object, argument: str) -> _Names:
    if not isinstance(given, Iterable):
        raise TypeError(f"{argument} must list column names, and {given!r} is no list")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        catalog.check_name(name, "column")
    return frozenset(name.lower() for name in names)


def protections(given: object, argument: str) -> Protections:
    if not isinstance(given, Mapping):
        return frozenset((name, None) for name in column_names(given, argument))
    found = set()
    for name, how in given.items():
        catalog.check_name(name, "column")
        if not (isinstance(how, str) and re.fullmatch("(?s)encrypted|hidden|tokenized(:.*)?", how)):
            raise ValueError(
                f"{argument} must say that column {name!r} is 'encrypted', 'hidden', 'tokenized' "
                f"or 'tokenized:<domain>', not {how!r}"
            )
        found.add((name.lower(), f"tokenized:{name}" if how == "tokenized" else how))
    return frozenset(found)


def by_table(given: Stated | None, argument: str) -> dict[str, Protections] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{argument} must be a dict of columns by table, as in {{'staff': ['salary']}}, not "
            f"{given!r}"
        )
    found: dict[str, Protections] = {}
    for table, columns in given.items():
        catalog.check_name(table, "table")
        own = protections(columns, argument)
        found[table.lower()] = own.union(found.get(table.lower(), ()))
    return found


def _lower(columns: Iterable[AnyColumn]) -> _Names:
    return frozenset(column.name.lower() for column in columns)


def _protections(columns: Iterable[AnyColumn]) -> Protections:
    return frozenset((column.name.lower(), column.protection) for column in columns)


def _by_name(table: Table) -> defaultdict[str, set[str]]:
    """The database may list a name twice, to have one entry checked and the other followed."""
    found = defaultdict(set)
    for column in table.columns:
        found[column.name.lower()].add(column.protection)
    return found


def _clear(table: Table) -> _Names:
    return _lower(each for each in table.columns if isinstance(each, ClearColumn))


def _ordered(table: Table) -> _Names:
    return _lower(each for each in table.protected if each.order_index)


def _as_arguments(columns: Protections) -> dict[str, list[object]]:
    """Of `write` and `sign`."""
    found: dict[str, list[object]] = {"encrypt": [], "hide": [], "tokenize": []}
    for name, how in sorted(columns):
        word, _, domain = str(how).partition(":")
        argument = {"encrypted": "encrypt", "hidden": "hide", "tokenized": "tokenize"}[word]
        found[argument].append({name: domain} if word == "tokenized" else name)
    return found


class Trust:
    """One connection's. `identify` spells alike all the names that mean one table."""

    def __init__(
        self,
        key: PublicKey | SecretKey | None,
        encrypted: dict[str, Protections] | None,
        order_index: dict[str, Protections] | None,
        identify: Callable[[str], str],
    ) -> None:
        self._identify, self._encrypted = identify, encrypted or {}
        self._ordered = {
            table: frozenset(name for name, _ in columns)
            for table, columns in (order_index or {}).items()
        }
        self._limits_all_tables = order_index is not None
        self._seen: dict[str, _Seen] = {}
        # What the open transaction has made this connection forget.
        self._forgotten: list[tuple[str, _Seen]] = []
        self._use(key)

    def _use(self, key: PublicKey | SecretKey | None) -> None:
        self._key_id = key.id if key else None
        self._secret = secret = key if isinstance(key, SecretKey) else None

        @functools.lru_cache(maxsize=64)
        def signature(message: bytes) -> str:
            assert secret is not None
            return _core.table_signature(secret._key, message).hex()

        self._signature = signature

    def under(self, key: SecretKey) -> Trust:
        """For the same connection with another key. It keeps all that does not depend on a key."""
        other = copy.copy(self)
        other._use(key)
        other._seen = {name: replace(seen, own=frozenset()) for name, seen in self._seen.items()}
        other._forgotten = []
        return other

    def remember_with(self, other: Trust) -> None:
        """From now on, each holds the tables to what either has seen."""
        self._seen = other._seen

    def _own(self, table: Table) -> list[Protected]:
        return [each for each in table.protected if self._secret and each.key_id == self._secret.id]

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

    def resigned(self, old: Table, new: Table) -> Table:
        """`new` is this connection's change to `old`, which it has admitted.

        What the key holder never signed stays unsigned, since only `sign` checks it.
        """
        if not self._own(old) and any(each.signature for each in old.protected):
            problem = WrongKeyError if self._secret else TypeError
            raise problem(
                f"table {old.name!r} is signed, so changing its columns needs its secret key; pass "
                "that to he.sql.connect(url, key=...)"
            )
        return self.signed(new) if all(each.signature for each in self._own(old)) else new

    def require_signable(self, table: Table, expected: Protections, ordered: _Names) -> None:
        """The key holder signs what they expect, and never just what the database shows."""
        if self._secret is None:
            raise TypeError("signing needs the secret key; pass it to he.sql.connect(url, key=...)")
        self.require_stated(table)
        shown = _protections(
            each for each in table.protected if each.name.lower() not in _clear(table)
        )
        stored, given = _as_arguments(shown), _as_arguments(expected)
        stored["order_index"], given["order_index"] = [*sorted(_ordered(table))], [*sorted(ordered)]
        for argument, own in stored.items():
            if own != given[argument]:
                raise ValueError(
                    f"table {table.name!r} is stored with {argument}={own}, not "
                    f"{given[argument]}; if you did not write it so, restore it from a good copy"
                )
        if not table.protected:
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
        stated = self._encrypted.get(name, frozenset())
        required = {column for column, _ in stated} | ordered
        if exposed := required - (_lower(table.protected) - _clear(table)):
            raise Error(
                f"connect was told that column {min(exposed)!r} of table {table.name!r} is "
                f"encrypted, and it is {'clear' if min(exposed) in _clear(table) else 'missing'}; "
                "write or restore the table with it encrypted, or correct the call to connect"
            )
        found = _by_name(table)
        for column, how in sorted(stated, key=str):
            if other := found[column] - ({how} if how else {"encrypted", "hidden"}):
                raise Error(
                    f"connect was told that column {column!r} of table {table.name!r} is "
                    f"{how or 'encrypted or hidden'}, and it is {min(other)}; write or restore the "
                    f"table, or pass encrypted={{{table.name!r}: {{{column!r}: {min(other)!r}}}}} "
                    "to connect"
                )
        is_limited = self._limits_all_tables or name in self._encrypted
        if is_limited and (leaking := _ordered(table) - ordered):
            raise Error(
                f"column {min(leaking)!r} of table {table.name!r} has an order index, which "
                "connect was not told to allow; write or restore the table without it, or pass "
                f"order_index={{{table.name!r}: [{min(leaking)!r}]}} to connect"
            )

    def require_still_encrypted(self, table: Table) -> None:
        found = _by_name(table)
        for name, how in sorted(self._seen_of(table).protections):
            if other := found[name] - {how}:
                raise Error(
                    f"column {name!r} of table {table.name!r} was {how}, and is now {min(other)}, "
                    f"so somebody has replaced, dropped or edited the table; {_RECONNECT}"
                )

    def require_same_key(self, table: Table) -> None:
        own = self._seen_of(table).own
        for column in table.protected:
            if column.name.lower() in own and column.key_id != self._key_id:
                raise WrongKeyError(
                    f"column {column.name!r} of table {table.name!r} was under key "
                    f"{self._key_id:.8}, and is now under key {column.key_id:.8}; connect again "
                    "with that key"
                )

    def require_same_positions(self, table: Table) -> None:
        """For values that come with no names of columns."""
        is_stated = bool(self._encrypted.get(table.name.lower()))
        if is_stated and self._secret and not any(each.signature for each in self._own(table)):
            raise Error(
                f"table {table.name!r} is not signed, so the database may have reordered its "
                "columns; name the columns in the INSERT, or call db.sign"
            )
        for position, how in sorted(self._seen_of(table).positions):
            for column in table.columns[position : position + 1]:
                if column.protection != how:
                    raise Error(
                        f"{column.protection} column {column.name!r} of table {table.name!r} is "
                        f"where {'an' if how == 'encrypted' else 'a'} {how} one was; name the "
                        f"columns in the INSERT, or {_RECONNECT}"
                    )

    def admit(self, table: Table) -> Error | None:
        """Raises if the table is not to be used at all.

        An error that it returns is for any statement that would send values or order codes.
        """
        self.require_stated(table)
        self.require_still_encrypted(table)
        self.require_same_key(table)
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
            seen.protections | _protections(table.protected),
            seen.own | _lower(each for each in table.protected if each.key_id == self._key_id),
            seen.unordered | _lower(each for each in table.protected if not each.order_index),
            seen.signed if doubt else seen.signed | ordered & _lower(signed),
            seen.positions | {(each.position, each.protection) for each in table.protected},
        )
        return doubt

    def _forged(self, table: Table, signed: list[Protected]) -> Error | None:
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

    def accept_change(self, table: Table) -> None:
        """After an ALTER TABLE or a change of key, which leave no column less protected."""
        seen = self._seen_of(table)
        self.forget(table.name)
        self._seen[self._identify(table.name)] = _Seen(seen.protections, positions=seen.positions)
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
