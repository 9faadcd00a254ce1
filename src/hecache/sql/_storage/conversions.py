"""Constants that MySQL would convert, for a client of the proxy. None changes its value.

Many drivers and dumps quote every value, and the database cannot convert what it cannot read.
"""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from hecache.sql._parse import constants, flow
from hecache.sql._parse.kinds import NUMBERS, Kinds
from hecache.sql._parse.nodes import Node, bare, placeholder, swap, value_of
from hecache.sql._plan.engine import Ciphertexts
from hecache.sql._plan.labels import Labels
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, EncryptedColumn
from hecache.sql._types import ClearType

_NUMERIC = (*flow.ORDERING, *flow.EQUALITIES, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)


def given(node: Node) -> Any:
    """The value of a string or a parameter, or else None."""
    return value_of(own) if isinstance(own := bare(node), exp.Placeholder) else None


def _number(value: Any) -> Any:
    """The number that a text spells, or else None."""
    if not (isinstance(value, str) and constants.NUMERAL.fullmatch(value)):
        return None
    number = constants.as_decimal(value)
    return int(number) if value.lstrip("+-").isdigit() else number


def _kind(column: AnyColumn) -> str | None:
    if isinstance(column, ClearColumn):
        return column.type.kind if column.type else None
    return column.type.family if isinstance(column, EncryptedColumn) else column.kind


def assigned(column: AnyColumn, node: Node) -> Node:
    """The new value of a column in an INSERT or an UPDATE."""
    value, kind = given(node), _kind(column)
    if kind == "text" and constants.is_constant(node) and not node.find(exp.Placeholder):
        value = constants.constant(node)
    if kind in ("bool", *NUMBERS) and (number := _number(value)) is not None:
        return placeholder(number)
    if kind == "text" and type(value) is int:
        return placeholder(str(value))
    # The bytes of other text would depend on the client's character set.
    if kind == "bytes" and isinstance(value, str) and value.isascii():
        return placeholder(value.encode())
    return node


def _plain(column: object) -> object:
    if isinstance(column, Ciphertexts):
        return ClearType(column.type.family, column.type.name)
    return ClearType(column.kind, column.type) if isinstance(column, Labels) else column


def unquote_operands(tree: Node, kinds: Kinds) -> None:
    """In a resolved tree, makes numbers of the quoted numbers that meet a protected one."""
    revealed, changes = kinds.revealed(_plain), []
    for operation in tree.find_all(*_NUMERIC):
        operands = list(map(bare, operation.iter_expressions()))
        numbers = [_number(given(each)) for each in operands]
        if all(number is None for number in numbers):
            continue
        pairs = list(zip(operands, numbers, strict=True))
        others = [each for each, number in pairs if number is None]
        # Only the kind of a protected value is unknown until it is revealed.
        is_protected = any(kinds.of(each) is None for each in others)
        if is_protected and all(revealed.of(each) in (*NUMBERS, "null") for each in others):
            changes += [(each, number) for each, number in pairs if number is not None]
    for node, number in changes:
        swap(node, placeholder(number))
