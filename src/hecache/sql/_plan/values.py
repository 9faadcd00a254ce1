"""The typed expressions of a plan.

The engine computes each `Clear` value. The client computes all others from those and from
ciphertexts. It needs the secret key only where a value goes into `DECRYPT` or `Revealed`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

from hecache._column.number import EncryptedNumber
from hecache._numbers.number_type import NumberType
from hecache._pandas.label_types import NUMBERS
from hecache.sql._compute.windows import Frame
from hecache.sql._parse.constants import Number
from hecache.sql._parse.nodes import Node, refuse
from hecache.sql._plan.engine import Ciphertexts, Evaluation
from hecache.sql._plan.labels import Labels, merged
from hecache.sql._types import ClearType

How = Literal["VALUE", "EXISTS", "PLACE", "IN"]

DECRYPT = "DECRYPT"
# Subqueries that each use a result twice would otherwise double the work at each level.
_MAX_SIZE = 100_000


class Origin:
    """Stands for one constant result of a SELECT, in all the copies of its node."""

    meets_secret = False

    def __deepcopy__(self, memo: object) -> Origin:
        return self


@dataclass(frozen=True)
class Type:
    """What is known of a value before the query runs."""

    # Of the numbers that make up the value: "int", "decimal", "float", or "fraction" for a
    # constant or a quotient that takes the family of its company.
    families: frozenset[str] = frozenset(["int"])
    # If the value is just a column, or the least or greatest of one.
    column: ClearType | NumberType | None = None
    # For messages: that column, or else the first hidden, tokenized or encrypted one.
    name: str = ""
    # Of the encrypted columns that it depends on, even if they have been decrypted.
    sources: frozenset[NumberType] = frozenset()
    # Whether it is made of their values, which do not just choose among clear ones.
    is_secret: bool = False
    is_encrypted: bool = False
    has_squares: bool = False
    # Whether it only picks from encrypted columns of floats, or changes their sign.
    picks_floats: bool = False
    # Whether it is finished on decryption, as a variance is, so that it cannot be summed before.
    is_finished: bool = False
    # Whether it holds encrypted sums. Their product can only be finished.
    is_summed: bool = False
    # One of several clear values, of any type.
    is_label: bool = False
    is_truth: bool = False
    # Whether it is known to be text, bytes or a time.
    is_text: bool = False
    # Whether it may be text that the engine does not compare by code point.
    is_collated: bool = False
    is_null: bool = False
    # If it is still hidden or tokenized, the column that its values are from.
    sealed: Labels | None = None
    # Whether it depends on such values. The constants that meet it stay on the client.
    is_private: bool = False
    # Of the constant results of other SELECTs that it is made from.
    origins: frozenset[Origin] = frozenset()

    def withhold(self) -> None:
        """If this is the type of operands that include a secret, marks their constant results."""
        for each in self.origins if self.is_private or self.is_secret else ():
            each.meets_secret = True

    def of_family(self, family: str) -> Type:
        return replace(combined([self]), families=frozenset([family]))


TRUTH = Type(is_truth=True)


def combined(types: Iterable[Type]) -> Type:
    """Of a number that is computed from these."""
    own = list(types)
    named = [each for each in own if each.is_private] or [each for each in own if each.sources]
    return Type(
        frozenset().union(*(each.families for each in own)) or Type.families,
        name=named[0].name if named else "",
        sources=frozenset().union(*(each.sources for each in own)),
        is_secret=any(each.is_secret for each in own),
        is_encrypted=any(each.is_encrypted for each in own),
        is_finished=any(each.is_finished for each in own),
        is_summed=any(each.is_summed and each.is_encrypted for each in own),
        is_collated=any(each.is_collated for each in own),
        is_private=any(each.is_private for each in own),
        origins=frozenset().union(*(each.origins for each in own)),
    )


def either(types: Iterable[Type]) -> Type:
    """Of a value that is one of these, unchanged."""
    own = list(types)
    return replace(
        combined(own),
        has_squares=all(each.has_squares or not each.is_encrypted for each in own),
        picks_floats={each.picks_floats for each in own if each.is_secret} == {True},
        is_truth=all(each.is_truth for each in own),
        is_text=any(each.is_text for each in own),
        sealed=merged(each.sealed for each in own if not each.is_null),
    )


def of_labels(column: Labels) -> Type:
    return Type(
        frozenset([column.kind if column.kind in ("float", "decimal") else "int"]),
        name=column.name,
        is_label=True,
        is_text=column.kind not in NUMBERS,
        sealed=column,
        is_private=True,
    )


def of_column(name: str, column: Ciphertexts | ClearType | None, *, collated: bool) -> Type:
    if isinstance(column, Ciphertexts):
        return Type(
            frozenset([column.type.widened().family]),
            column.type,
            name,
            frozenset([column.type]),
            is_secret=True,
            is_encrypted=True,
            has_squares=column.has_squares,
            picks_floats=column.type.family == "float",
        )
    kind = column.kind if column else "int"
    return Type(
        frozenset([kind if kind in ("float", "decimal") else "int"]),
        column,
        name,
        is_text=kind not in ("bool", "int", "float", "decimal"),
        is_collated=collated and column is None,
    )


@dataclass(frozen=True, kw_only=True)
class Value:
    """Equal values have equal rows, so each is computed once."""

    args: tuple[Value, ...] = ()
    type: Type = field(default=Type(), compare=False)
    size: int = field(default=1, compare=False, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", 1 + sum(each.size for each in self.args))
        if self.size > _MAX_SIZE:
            refuse(f"an expression that is written out in over {_MAX_SIZE:,} parts", "simplify it")


@dataclass(frozen=True)
class Clear(Value):
    node: Node
    # The values of the node's operands, in case the client has to compute it from them.
    parts: tuple[Value, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Constant(Value):
    """One that the engine is not shown."""

    value: Any = field(compare=False)
    identity: tuple[Any, ...]


@dataclass(frozen=True)
class Stored(Value):
    """An encrypted column. The arguments are its pointer, its products', and any order index."""

    column: Ciphertexts
    # The engine's columns that the pointers were read from.
    names: tuple[str, ...]

    @property
    def pointer(self) -> tuple[Value, ...]:
        return self.args[: len(self.column.pointer)]


@dataclass(frozen=True)
class Sealed(Value):
    """A hidden column or one of tokens. The arguments are its pointer, and any order index."""

    column: Labels

    @property
    def pointer(self) -> tuple[Value, ...]:
        return self.args[: len(self.column.pointer)]

    @property
    def order(self) -> Value | None:
        return self.args[-1] if len(self.args) > len(self.column.pointer) else None


@dataclass(frozen=True)
class Revealed(Value):
    """The plaintext of a hidden or a tokenized value."""

    # Whether it is sorted or compared by size.
    is_ranked: bool = False


@dataclass(frozen=True)
class Local(Value):
    """An operation in the engine's dialect, on the arguments as columns c0, c1 and so on."""

    node: Node
    # None for an INTERVAL, which is only ever a part of another operation.
    run: Evaluation | None = field(compare=False)


@dataclass(frozen=True)
class Lookup(Value):
    """What an earlier step found for the key in the arguments.

    That is its result at `position`, whether it has such a row, where in its order that row is,
    or whether the last argument is among those results.
    """

    step: str
    how: How = "VALUE"
    position: int = 0


@dataclass(frozen=True)
class Call(Value):
    name: str
    # Of DECRYPT: what needs the plaintext, as messages name it.
    reason: str = field(default="", compare=False)


@dataclass(frozen=True)
class Aggregate(Value):
    name: str
    is_distinct: bool = False


@dataclass(frozen=True)
class Window(Value):
    """The arguments are the partition's keys, then the order's, and then the function's own."""

    name: str
    partitions: int
    # For each key of the order, whether it descends and whether NULL comes first.
    directions: tuple[tuple[bool, bool], ...]
    frame: Frame | None


def constant(value: Any) -> Constant:
    if isinstance(value, EncryptedNumber):
        own = value._column
        kind = Type(
            frozenset([own.type.widened().family]),
            name="a parameter",
            sources=frozenset([own.type]),
            is_secret=True,
            is_encrypted=True,
            is_finished=own.is_finished,
        )
        return Constant(value, (id(value),), type=kind)
    is_text = not isinstance(value, Number | None)
    family = "fraction" if isinstance(value, float | Decimal) else "int"
    kind = Type(frozenset([family]), is_label=True, is_text=is_text, is_null=value is None)
    return Constant(value, (type(value), repr(value)), type=kind)


def walk(values: Iterable[Value]) -> Iterator[Value]:
    """All that is needed to compute these, from left to right."""
    pending = list(values)[::-1]
    while pending:
        yield (value := pending.pop())
        pending += (value.pointer if isinstance(value, Stored | Sealed) else value.args)[::-1]


def leaves(values: Iterable[Value]) -> list[Clear]:
    return list(dict.fromkeys(each for each in walk(values) if isinstance(each, Clear)))


def are_clear(values: Iterable[Value]) -> bool:
    return all(isinstance(each, Clear) for each in values)


def nodes_of(values: Iterable[Value]) -> list[Node]:
    """Of those that are clear."""
    return [each.node for each in values if isinstance(each, Clear)]


def rewritten(value: Value, rule: Callable[[Value], Value | None]) -> Value:
    """With each outermost part that the rule has a replacement for replaced."""
    if (new := rule(value)) is not None:
        return new
    return replace(value, args=tuple(rewritten(each, rule) for each in value.args))


def moved(value: Value, place: Callable[[Node], Node]) -> Value:
    """The same value in another statement, where `place` finds each of its clear parts."""
    return rewritten(
        value, lambda own: Clear(place(own.node), type=own.type) if isinstance(own, Clear) else None
    )
