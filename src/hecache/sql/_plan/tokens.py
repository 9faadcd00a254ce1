"""Tokens as the clear bytes that they are to the engine, wherever only their equality matters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sqlglot import exp

from hecache._column.tokens import TokenColumn
from hecache.sql._parse.nodes import Node, placeholder
from hecache.sql._plan.labels import Given, Labels, merged
from hecache.sql._plan.values import Clear, Sealed, Value, nodes_of, of_labels


def is_token(value: Value) -> bool:
    """Whether the engine has it. What the client chooses or looks up is not such a token."""
    return isinstance(value, Sealed) and value.column.domain is not None


def shared(values: Iterable[Value]) -> Labels | None:
    """Their column, if each is a token or NULL in the engine, and the tokens are comparable."""
    known = [each for each in values if not (isinstance(each, Clear) and each.type.is_null)]
    return merged(each.type.sealed for each in known) if all(map(is_token, known)) else None


def are_alike(values: Sequence[Value]) -> bool:
    """Whether the engine can tell which of them are equal."""
    return all(isinstance(each, Clear) for each in values) or shared(values) is not None


def lowered(values: Iterable[Value]) -> list[Value]:
    """With each token as its bytes."""
    return [each.args[0] if is_token(each) else each for each in values]


def nodes(values: Iterable[Value]) -> list[Node]:
    return nodes_of(lowered(values))


def keys(values: Iterable[Value]) -> list[Value]:
    """For GROUP BY, which must also name a token's order code if the groups are to have it."""
    return [own for each in values for own in (each.args if is_token(each) else [each])]


def lifted(own: Clear, values: Sequence[Value]) -> Value:
    """What the engine chose among values that `are_alike`, as a token again if they are tokens."""
    if (column := shared(values)) is None:
        return own
    return Sealed(column, args=(Clear(own.node),), type=of_labels(column))


def sent(token: bytes) -> Node:
    node = placeholder(token)
    node.meta["is_token"] = True
    return node


def has_sent(node: Node) -> bool:
    """Whether a constant in it has been replaced by its token."""
    return any(each.meta.get("is_token") for each in node.find_all(exp.Placeholder))


def given(row: TokenColumn) -> Value:
    """Of a parameter."""
    column, (token,) = Given(row), row.tokens.take(row.codes).tolist()
    return Sealed(column, args=(Clear(sent(token)),), type=of_labels(column))
