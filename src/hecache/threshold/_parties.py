"""A group, one of its parties during the ceremony, and the share that it ends with."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.arguments import check_count
from hecache._base.disk import StrPath
from hecache._base.job import Job
from hecache._column import disclosure, formula
from hecache._column.answers import clear_rows, held_beside_rows
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, slot_array
from hecache._keys import keys
from hecache._keys.schemes import BGV
from hecache._numbers.integers import Indices, Mask
from hecache.errors import WrongKeyError
from hecache.threshold._answers import Messages, Settled, listed, settled

_Own = TypeVar("_Own", bound="_Secret")


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a party's name is text, such as 'north', not {type(name).__name__}")
    if not name.isprintable():
        raise ValueError(f"a party's name is printable text, unlike {name!r}")
    return name


def _names(names: Iterable[str], what: str) -> list[str]:
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise TypeError(f"{what} is a list of names, such as ['north', 'south'], not {names!r}")
    return list(map(_name, names))


class Group:
    """The parties of a shared key. It is public, and each party may make its own equal copy.

    Args:
        parties: From 2 to 10 names, in any order.
        threshold: How many it takes to decrypt, at least 2. By default all are needed.
        scheme: By default `he.BGV.roomy()`.

    Raises:
        CapacityError: The scheme has no room for flooding noise.
    """

    def __init__(
        self, parties: Iterable[str], threshold: int | None = None, *, scheme: BGV | None = None
    ) -> None:
        names = _names(parties, "parties")
        if scheme is not None and not isinstance(scheme, BGV):
            raise TypeError(f"only BGV has shared keys, not {scheme!r}; leave scheme= out")
        needed = len(names) if threshold is None else check_count("threshold", threshold)
        self._group = _core.Group((scheme or BGV.roomy())._build(), names, min(needed, 2**16))

    @classmethod
    def _of(cls, group: _core.Group) -> Group:
        own = cls.__new__(cls)
        own._group = group
        return own

    @property
    def parties(self) -> tuple[str, ...]:
        """The names, sorted."""
        return tuple(self._group.names)

    @property
    def threshold(self) -> int:
        """How many parties it takes to decrypt."""
        return self._group.threshold

    @property
    def scheme(self) -> BGV:
        """The parameters of the key."""
        own = self._group.scheme
        bits = tuple(prime.bit_length() for prime in own.primes)
        return BGV(
            ring_size=own.ring_size, prime_bits=bits, plaintext_modulus=own.plaintext_modulus
        )

    def join(self, name: str) -> Party:
        """Begin a new ceremony as this party, with fresh secrets."""
        return Party(_core.Party(self._group, _name(name)))

    def __getstate__(self) -> tuple[tuple[str, ...], int, BGV]:
        return self.parties, self.threshold, self.scheme

    def __setstate__(self, state: tuple[tuple[str, ...], int, BGV]) -> None:
        self._group = Group(state[0], state[1], scheme=state[2])._group

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __repr__(self) -> str:
        scheme = "" if self.scheme == BGV.roomy() else f", scheme={self.scheme!r}"
        return f"Group({list(self.parties)!r}, threshold={self.threshold}{scheme})"


class _Secret:
    """It leaves memory only through `save`: it cannot be pickled, and is wiped when it is freed."""

    _key: _core.Party | _core.Share

    @property
    def name(self) -> str:
        """The party's name."""
        return self._key.name

    @property
    def group(self) -> Group:
        """The group that the party is in."""
        return Group._of(self._key.group)

    def save(self, path: StrPath, *, passphrase: str | bytes | None = None) -> None:
        """Write a new file that only its owner can read, and that `he.load_key` opens.

        An existing file raises FileExistsError. With a passphrase, the file is encrypted.
        """
        keys.save_secret(self._key, path, passphrase)

    def __copy__(self: _Own) -> _Own:
        return self

    def __deepcopy__(self: _Own, memo: object) -> _Own:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__.lower()} holds secrets and cannot be pickled; save it, and "
            "call he.load_key(path) where it is needed"
        )


class Party(_Secret):
    """One party during the two rounds of a ceremony. Each message goes to all the parties.

    A message that is missing or repeated raises ValueError, one from another group or ceremony
    WrongKeyError, and a damaged one CorruptDataError. The call can then be made again.
    """

    _key: _core.Party

    def __init__(self, key: _core.Party) -> None:
        if not isinstance(key, _core.Party):
            raise TypeError("a party comes from group.join(name) or he.load_key(path)")
        self._key = key

    def hello(self) -> bytes:
        """The message of round 1, which binds this party to its part of the key."""
        return self._key.hello()

    def offer(self, hellos: Messages) -> bytes:
        """The message of round 2, from every party's hello, this one's too."""
        return self._key.offer(listed(hellos, "hello"))

    def finish(self, offers: Messages) -> Share:
        """The share, from every party's offer. This object is then wiped."""
        return Share(self._key.finish(listed(offers, "offer")))

    def __repr__(self) -> str:
        return f"<hecache.threshold.Party {self.name!r}>"


class Share(_Secret):
    """One party's part of a shared key. Alone it decrypts nothing."""

    _key: _core.Share

    def __init__(self, key: _core.Share) -> None:
        if not isinstance(key, _core.Share):
            raise TypeError("a share comes from party.finish(offers) or he.load_key(path)")
        self._key = key

    @property
    def public(self) -> keys.PublicKey:
        """The key to encrypt with, which is the same for every party."""
        return keys.PublicKey(self._key.public_key)

    @property
    def id(self) -> str:
        """The id of the public key."""
        return self._key.public_key.key_id

    def _single_rows(self, column: NumericColumn, what: str) -> Indices:
        """The positions of the values that are seen to open a row, or some digits of one."""
        if column.key_id not in (None, self.id):
            raise WrongKeyError(
                f"{what} was encrypted under key {column.key_id:.8}, not {self.id:.8}; load a "
                "share of the key that encrypted it"
            )
        if column.is_finished:
            # A finished row is free of single rows, as of ciphertexts, if all its operands are.
            free = formula.fold(column.values, self._free_of_single_rows, disclosure.clear_rows)
        else:
            free = np.logical_and.reduce(list(map(self._free_of_single_rows, column.linears())))
        return np.flatnonzero(~free)

    def _free_of_single_rows(self, linear: Linear) -> Mask:
        free = np.ones(linear.size, bool)
        for term in linear.terms:
            # Slot -1 finds the False at the end.
            of_slots = np.append(self._key.find_single_rows(term.store), False)
            free &= ~of_slots[slot_array(term.slots)]
        return free

    def inspect(self, answer: Any) -> pd.DataFrame:
        """What a part for this answer would open, with a row for each encrypted column.

        `values` counts its encrypted values, and `single_rows` those that are seen to come from
        one row, or to have such an operand. `carried_rows` counts the operands and partial sums
        that would be opened too, such as both sides of a ratio.
        """
        columns = settled(answer).columns
        found = [
            (
                np.count_nonzero(~column.null_mask() & ~clear_rows(column)),
                len(self._single_rows(column, what)),
                held_beside_rows(column),
            )
            for what, column in columns
        ]
        fields = ["values", "single_rows", "carried_rows"]
        return pd.DataFrame(found, index=[what for what, _ in columns], columns=fields)

    def _check(self, answer: Settled, allow_single_rows: bool, allow_carried_rows: bool) -> None:
        for what, column in answer.columns:
            singles = self._single_rows(column, what)
            if len(singles) and not allow_single_rows:
                where = f" at position {singles[0]}" if len(column) > 1 else ""
                if column.is_finished:
                    where = f", as an operand of its value{where}"
                raise ValueError(
                    f"{what} would open a single row{where}, so {self.name!r} gives no part; "
                    "leave out values of one row, or pass allow_single_rows=True, as a hidden "
                    "query always needs"
                )
            if not allow_carried_rows and (carried := held_beside_rows(column)):
                if column.is_finished and disclosure.extra_values(column.values):
                    raise ValueError(
                        f"{what} is finished after decryption, from {carried:,} other values that "
                        f"would be opened: {'; '.join(disclosure.shown(column.values))}. So "
                        f"{self.name!r} gives no part; if the parties agree to open those, pass "
                        "allow_carried_rows=True"
                    )
                raise ValueError(
                    f"{what} would also open {carried:,} operands or partial sums, so "
                    f"{self.name!r} gives no part; encrypt with the same decimals= and use short "
                    "multipliers, or pass allow_carried_rows=True"
                )

    def decrypt_part(
        self,
        answer: Any,
        among: Iterable[str] | None = None,
        *,
        allow_single_rows: bool = False,
        allow_carried_rows: bool = False,
    ) -> bytes:
        """This party's consent to open the answer, for `he.threshold.combine`.

        Whoever has the answer and all the parts can read it.

        Args:
            answer: An encrypted number, Series, DataFrame or tensor, or a list or a dict of them.
            among: The parties that will each give a part, this one too. By default all.
            allow_single_rows: Also open values that are seen to come from one row, or are hidden.
            allow_carried_rows: Also open operands and partial sums that cannot be added up, such
                as the sums behind a ratio, a correlation or a regression.

        Raises:
            ValueError: The answer needs one of those two options, or `among` has too few parties.
            WrongKeyError: The answer is under another key.
            CapacityError: The answer has no room for the flooding noise.
        """
        names = self._key.group.names if among is None else _names(among, "among")
        own = settled(answer)
        self._check(own, allow_single_rows, allow_carried_rows)
        with Job("Making the part") as job:
            return self._key.decrypt_part(own.stores(), own.layout(), names, job)

    def __repr__(self) -> str:
        return f"<hecache.threshold.Share {self.name!r} of key {self.id:.8}>"


keys.from_core.register(_core.Party, Party)
keys.from_core.register(_core.Share, Share)
