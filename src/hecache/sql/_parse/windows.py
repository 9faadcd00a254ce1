"""OVER and FILTER in their plainest forms."""

from __future__ import annotations

from sqlglot import exp

from hecache.sql._parse import constants
from hecache.sql._parse.nodes import (
    WINDOW_FUNCTIONS,
    Node,
    aggregates_rows,
    call_name,
    describe,
    integer,
    only,
    refuse,
)

_PARTS = ("partition_by", "order", "spec")


def named_windows(select: exp.Select) -> dict[str, Node]:
    """Those of the WINDOW clause, each with the parts of the one that it builds on."""
    named: dict[str, Node] = {}
    for window in select.args.get("windows") or ():
        if not isinstance(window, exp.Window):
            raise ValueError("the statement is not valid SQL after WINDOW")
        if window.name.lower() in named:
            raise ValueError(f"the statement defines the window {window.name!r} twice")
        _inherit(window, named)
        named[window.name.lower()] = window
    return named


def _inherit(window: Node, named: dict[str, Node]) -> None:
    only(window, "this", "alias", "over", *_PARTS)
    if name := window.args.pop("alias", None):
        if (base := named.get(name.name.lower())) is None:
            raise ValueError(f"there is no window {name.name!r}; define it with WINDOW ... AS")
        for key in _PARTS:
            if not (part := base.args.get(key)):
                continue
            if window.args.get(key):
                raise ValueError(f"a window cannot replace a part of the window {name.name!r}")
            window.set(key, [n.copy() for n in part] if isinstance(part, list) else part.copy())
    window.set("over", None)


def plain_window(window: exp.Window, named: dict[str, Node]) -> None:
    """Spells out its name and its frame."""
    if isinstance(window.this, exp.Filter):
        window.set("this", unfiltered(window.this))
    if call_name(window.this) not in WINDOW_FUNCTIONS and not aggregates_rows(window.this):
        refuse(f"{describe(window.this)} before OVER")
    _inherit(window, named)
    if frame := window.args.get("spec"):
        window.set("spec", _frame(frame))
        sides = (window.args["spec"].args[side] for side in ("start", "end"))
        order = window.args.get("order")
        if (
            frame.text("kind").upper() == "RANGE"
            and any(isinstance(side, Node) for side in sides)
            and not (order and len(order.expressions) == 1)
        ):
            raise ValueError("a RANGE frame with an offset needs exactly one key in ORDER BY")


def _frame(frame: Node) -> exp.WindowSpec:
    only(frame, "kind", "start", "start_side", "end", "end_side")
    if (kind := frame.text("kind").upper()) not in ("ROWS", "RANGE"):
        refuse(f"a {kind} frame", "use ROWS or RANGE")
    plain = exp.WindowSpec(kind=kind)
    places = []
    for name in ("start", "end"):
        bound, side = frame.args.get(name) or "CURRENT ROW", frame.text(f"{name}_side").upper()
        if (bound == "CURRENT ROW") == bool(side) or not frame.args.get("start"):
            raise ValueError("a frame's bound is CURRENT ROW, or has PRECEDING or FOLLOWING")
        plain.set(name, bound if isinstance(bound, str) else _offset(bound, kind))
        plain.set(f"{name}_side", side or None)
        direction = {"PRECEDING": -1, "": 0, "FOLLOWING": 1}[side]
        places.append(direction * (2 if bound == "UNBOUNDED" else 1))
    if places[0] > places[1] or places[0] == 2 or places[1] == -2:
        raise ValueError("a frame must not start after its end; swap its bounds")
    return plain


def _offset(node: Node, kind: str) -> exp.Literal:
    value = constants.constant(node) if constants.is_constant(node) else None
    if type(value) is int and value >= 0:
        return integer(value)
    if kind == "RANGE" and isinstance(value, constants.Number) and value >= 0:
        return exp.Literal(this=f"{constants.as_decimal(value):f}", is_string=False)
    number = "whole number" if kind == "ROWS" else "number"
    raise ValueError(f"the offset of a {kind} frame must be a constant {number}, and not negative")


def unfiltered(node: exp.Filter) -> Node:
    """An aggregate passes over NULLs, so a CASE in its argument does the work of FILTER."""
    only(node, "this", "expression")
    aggregate: Node = node.this
    if not aggregates_rows(aggregate) or not aggregate.expressions:
        refuse(f"FILTER after {describe(aggregate)}", "put it after an aggregate")
    value = aggregate.expressions[0]
    if isinstance(value, exp.Distinct) and value.expressions:
        value = value.expressions[0]
    counts_rows = isinstance(value, exp.Star) and aggregate.name == "COUNT"
    kept = exp.If(this=node.expression.this, true=integer(1) if counts_rows else value.copy())
    value.replace(exp.Case(ifs=[kept]))
    return aggregate
