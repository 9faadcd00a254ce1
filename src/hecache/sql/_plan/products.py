"""The product of two encrypted values of a row, multiplied out into products that are stored.

`price * (1 - discount)` becomes `price - (price * discount)`, whose second term is a column of its
own. The result is linear, so whatever sums a column sums it too.
"""

from __future__ import annotations

from dataclasses import replace

from hecache.sql._plan.values import Call, Stored, Value, combined

# Of the two factors' sizes multiplied, which is about the size of the result.
_MAX_SIZE = 20_000


class _NotStored(Exception):
    pass


def stored(a: Value, b: Value) -> Value | None:
    """None unless every product in it is stored, and the plan shows its factors to share a row."""
    try:
        return _times(a, b) if a.size * b.size <= _MAX_SIZE else None
    except _NotStored:
        return None


def of_columns(a: Stored, b: Stored) -> Stored | None:
    """Two values are in one row if the statement has one expression for their product's pointer."""
    others = dict(zip(b.names, b.args, strict=False))
    shared = {name: v for name, v in zip(a.names, a.args, strict=False) if others.get(name) == v}
    column = a.column.times(b.column) if shared else None
    if column is None or not shared.keys() >= set(column.pointer):
        return None
    names = tuple(dict.fromkeys([*column.pointer, *shared]))
    args = tuple(shared[name] for name in names)
    return Stored(column, names, args=args, type=combined([a.type, b.type]))


def _tests(value: Value) -> tuple[Value, ...] | None:
    return value.args[:-1:2] if isinstance(value, Call) and value.name == "CASE" else None


def _times(a: Value, b: Value) -> Value:
    kind = combined([a.type, b.type])
    if not (a.type.is_encrypted and b.type.is_encrypted):
        return Call("*", args=(a, b), type=kind)
    if isinstance(a, Stored) and isinstance(b, Stored) and (product := of_columns(a, b)):
        return product
    if isinstance(a, Stored) and isinstance(b, Call):
        a, b = b, a
    if not isinstance(a, Call):
        raise _NotStored
    args = list(a.args)
    if a.name in ("+", "-", "NEGATE", "COALESCE"):
        args = [_times(each, b) for each in args]
    elif a.name in ("*", "/"):
        hidden = int(not args[0].type.is_encrypted)
        args[hidden] = _times(args[hidden], b)
    elif a.name == "CASE":
        # Columns of one UNION choose alike, and its different branches share no row.
        others = b.args if _tests(a) == _tests(b) else (b,) * len(args)
        for i in (*range(1, len(args), 2), -1):
            args[i] = _times(args[i], others[i])
    else:
        raise _NotStored
    return replace(a, args=tuple(args), type=kind)
