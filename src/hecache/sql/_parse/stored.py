"""Constants in the form of the clear column that they meet, and the orders that SQL lacks."""

from __future__ import annotations

import datetime
from collections.abc import Mapping

import numpy as np
from sqlglot import exp

from hecache.sql._parse import constants, flow
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    EXTREMES,
    QUANTILES,
    Node,
    call,
    call_name,
    placeholder,
    swap,
    value_of,
)
from hecache.sql._types import (
    ClearType,
    as_stored,
    own_order_error,
    require_zone,
    timestamp,
    widened,
)

# By a source's alias and a column's name: a ClearType, None, or anything else if it is encrypted.
Kinds = Mapping[tuple[str, str], object]

_SORTING = QUANTILES.union(EXTREMES)
_SPELLED = (exp.Placeholder, exp.Anonymous, exp.Add, exp.Sub)


def clear_type(node: Node, kinds: Kinds) -> ClearType | None:
    """If the node is a clear column."""
    kind = kinds[node.table, node.name] if isinstance(node, exp.Column) else None
    return kind if isinstance(kind, ClearType) else None


def respell(tree: Node, kinds: Kinds, dialect: Dialect) -> None:
    """Changes a resolved tree in place."""
    changes = []
    for node in tree.walk():
        if isinstance(node, (*flow.ORDERING, exp.Ordered)) or call_name(node) in _SORTING:
            for operand in node.iter_expressions():
                _require_value_order(operand, kinds)
        if isinstance(node, _SPELLED) and (form := _as_stored(node, kinds, dialect)):
            changes.append((node, form))
    for node, form in changes:
        swap(node, form)
        if isinstance(form, exp.Anonymous):
            form.set("expressions", [node, *form.expressions])


def _require_value_order(node: Node, kinds: Kinds) -> None:
    for origin in flow.origins(node):
        if (kind := clear_type(origin, kinds)) and kind.has_own_order:
            raise own_order_error(origin.meta["label"])


def _as_stored(node: Node, kinds: Kinds, dialect: Dialect) -> Node | None:
    """A constant in another form, or a call that is to take the node as its first argument."""
    is_computed = not isinstance(node, exp.Placeholder)
    value = value_of(node) if isinstance(node, exp.Placeholder) else None
    if not (is_computed or isinstance(value, float | str | datetime.date)) or _is_assigned(node):
        return None
    meets_time = False
    for other in flow.companions(node):
        if (kind := clear_type(other, kinds)) is None:
            meets_time |= constants.moment(other) is not None
        elif isinstance(value, float) and kind.short_float:
            return placeholder(_short_float(value, kind, dialect))
        elif kind.kind in ("date", "datetime"):
            meets_time = True
            for each in constants.times(node) if is_computed else [value]:
                require_zone(each, kind, other.meta["label"])
    if not meets_time:
        return None
    # SQLite compares timestamps as text, and MariaDB would drop an offset.
    moment = timestamp(value) if isinstance(value, str) else None
    if moment and (dialect.times_are_text or moment.tzinfo):
        return placeholder(moment)
    if dialect.times_are_text and call_name(node) == "DATETIME":
        return call("REPLACE", placeholder(" 00:00:00"), placeholder(""))
    return None


def _short_float(value: float, kind: ClearType, dialect: Dialect) -> float:
    """A short float's exact value and its shortest decimal both stand for it."""
    if not dialect.has_short_floats:
        return float(as_stored(np.array(value), kind))
    with np.errstate(over="ignore"):
        short = np.array(value).astype(kind.short_float)
    return float(short) if widened(short) == value else value


def _is_assigned(node: Node) -> bool:
    """Whether it is a constant that an UPDATE stores, which gets the column's type as it is."""
    while isinstance(node.parent, exp.Paren | exp.Pos):
        node = node.parent
    is_value = isinstance(node.parent, exp.EQ) and isinstance(node.parent.parent, exp.Update)
    return is_value and constants.is_constant(node)
