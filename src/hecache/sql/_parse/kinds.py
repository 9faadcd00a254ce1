"""What kind of value a clear expression has under MySQL's rules, before any row is read."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property

from sqlglot import exp

from hecache.sql._parse import constants, flow
from hecache.sql._parse.nodes import PAIRED, SPREADS, Node, call_name, value_of
from hecache.sql._types import ClearType

# A mix takes the later of each. A quotient is a decimal whose places may have no end.
NUMBERS, TIMES = ("int", "decimal", "quotient", "float"), ("date", "datetime")
_OF_VALUES = {
    **dict.fromkeys((bool, int), "int"),
    Decimal: "decimal",
    float: "float",
    str: "text",
    bytes: "bytes",
    dt.date: "date",
    dt.datetime: "datetime",
}
_NAMES = {
    "int": "COUNT SIGN LENGTH CHAR_LENGTH INSTR YEAR QUARTER MONTH WEEK DAY DAYOFWEEK WEEKDAY HOUR "
    "MINUTE SECOND DATEDIFF ROW_NUMBER RANK DENSE_RANK NTILE",
    "float": "POW POWER SQRT EXP LN LOG LOG2 LOG10 PERCENT_RANK CUME_DIST "
    + " ".join(SPREADS | PAIRED),
    "text": "LOWER UPPER SUBSTR SUBSTRING LEFT RIGHT TRIM LTRIM RTRIM REPLACE CONCAT CONCAT_WS "
    "LPAD RPAD HEX DATE_FORMAT TYPEOF",
    "date": "DATE LAST_DAY",
}
_OF_CALLS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_OF_CASTS = {"SIGNED": "int", "UNSIGNED": "int", "DECIMAL": "decimal", "CHAR": "text"}
_OF_CASTS |= {"DOUBLE": "float", "REAL": "float", "DATE": "date", "DATETIME": "datetime"}
_WHOLE = (exp.Predicate, exp.Connector, exp.Not, exp.Escape, exp.Boolean, exp.Extract, exp.IntDiv)
_WHOLE_DAYS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY")


def common(kinds: Iterable[str | None]) -> str | None:
    """Of a value that is one of these. None stands for an unknown kind."""
    own = set(kinds) - {"null"}
    if len(own) <= 1 or None in own:
        return None if None in own else next(iter(own), "null")
    for family in (NUMBERS, TIMES):
        if own <= set(family):
            return next(each for each in reversed(family) if each in own)
    return "bytes" if "bytes" in own else "text"


def _computed(kinds: Iterable[str | None]) -> str | None:
    """Arithmetic takes text for a double."""
    return common(each if each in (*NUMBERS, "null", None) else "float" for each in kinds)


def selects(query: Node) -> Iterator[Node]:
    """The operands of its set operations, from left to right. There may be too many to recurse."""
    rest = [query]
    while rest:
        if isinstance(each := rest.pop().unnest(), exp.SetOperation):
            rest += [each.expression, each.this]
        else:
            yield each


class Kinds:
    """For a resolved statement. `stored` is as in stored.py."""

    def __init__(self, tree: Node, stored: Mapping[tuple[str, str], object]) -> None:
        self._tree, self._stored = tree, stored
        self._columns: dict[tuple[str, str], str | None] = {}
        self._scales: dict[tuple[str, str], int] = {}

    @cached_property
    def _queries(self) -> dict[str, Node]:
        """The query behind each derived table and each use of a table of WITH, by its alias."""
        nodes = [each for each in self._tree.walk() if each.args.get("alias")]
        found = {each.alias: each.this for each in nodes if isinstance(each.this, exp.Query)}
        uses = (each for each in nodes if isinstance(each, exp.Table) and "table" not in each.meta)
        return found | {each.alias: found[each.name] for each in uses if each.name in found}

    def revealed(self, plain: Callable[[object], object]) -> Kinds:
        """As the key holder sees them. `plain` gives the ClearType of a protected column."""
        return Kinds(self._tree, {place: plain(own) for place, own in self._stored.items()})

    def _items(self, position: int, query: Node | None) -> Iterator[Node]:
        return (each.expressions[position] for each in selects(query or self._tree))

    def result(self, position: int, query: Node | None = None) -> str | None:
        return common(map(self.of, self._items(position, query)))

    def places(self, position: int, query: Node | None = None) -> int:
        """The least number of places with which a result that is a decimal is written."""
        return max(map(self._places, self._items(position, query)))

    def _places(self, node: Node) -> int:
        name, parts = call_name(node), list(node.iter_expressions())
        if (origins := flow.origins(node))[0] is not node:
            return max(map(self._places, origins))
        if isinstance(node, exp.Column):
            if (place := (node.table, node.name)) not in self._scales:
                stored = self._stored.get(place)
                self._scales[place] = stored.places if isinstance(stored, ClearType) else 0
                if query := self._queries.get(node.table):
                    self._scales[place] = self.places(int(node.name[1:]), query)
            return self._scales[place]
        if isinstance(node, exp.Literal | exp.Placeholder) and self._of(node) == "decimal":
            return max(-constants.constant(node).as_tuple().exponent, 0)
        if name in ("ROUND", "TRUNCATE", "CAST"):
            count = re.search(r"(?:^|, )(\d+)( \))?$", parts[-1].name) if len(parts) > 1 else None
            return int(count[1]) if count else 0
        if isinstance(node, exp.Mul):
            return sum(map(self._places, parts))
        is_kept = isinstance(node, exp.Add | exp.Sub | exp.Neg | exp.Div | exp.Mod)
        return max(map(self._places, parts)) if is_kept or name in ("SUM", "AVG", "ABS") else 0

    def of(self, node: Node) -> str | None:
        """One of NUMBERS or TIMES, "text", "bytes", "null", or None if that is not known."""
        origins = flow.origins(node)
        kinds = list(map(self._of, origins))
        # A constant that meets a date has been made a timestamp.
        given = (isinstance(each, exp.Placeholder) for each in origins)
        others = [kind for kind, is_constant in zip(kinds, given, strict=True) if not is_constant]
        return "date" if common(others) == "date" and common(kinds) in TIMES else common(kinds)

    def _column(self, place: tuple[str, str]) -> str | None:
        if place not in self._columns:
            stored = self._stored.get(place)
            kind = stored.kind if isinstance(stored, ClearType) else None
            # This is what a recursive query finds for itself.
            self._columns[place] = "int" if kind == "bool" else kind
            if place in self._stored and place[0] in self._queries:
                self._columns[place] = self.result(int(place[1][1:]), self._queries[place[0]])
        return self._columns[place]

    def _of(self, node: Node) -> str | None:
        name, parts = call_name(node), list(node.iter_expressions())
        if isinstance(node, exp.Column):
            return self._column((node.table, node.name))
        if isinstance(node, exp.Placeholder):
            return "null" if value_of(node) is None else _OF_VALUES.get(type(value_of(node)))
        if isinstance(node, exp.Null):
            return "null"
        if isinstance(node, exp.Literal):
            is_double = "e" in node.name.lower()
            return "int" if node.name.isdigit() else "float" if is_double else "decimal"
        if isinstance(node, (*_WHOLE, exp.BitwiseAnd, exp.BitwiseOr)):
            return "int"
        if interval := next((each for each in parts if isinstance(each, exp.Interval)), None):
            starts = [self.of(each) for each in parts if each is not interval]
            has_days = interval.text("unit").upper() in _WHOLE_DAYS
            return "date" if has_days and starts in (["date"], ["text"]) else "datetime"
        if name == "CAST":
            return _OF_CASTS.get(parts[1].name.split()[0])
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Mod | exp.Neg) or name == "MOD":
            return _computed(map(self.of, parts))
        if isinstance(node, exp.Div) or name == "AVG":
            return _computed(["quotient", *map(self.of, parts)])
        if name in ("SUM", "ABS", "ROUND", "TRUNCATE", "FLOOR", "CEIL", "CEILING") and parts:
            own = _computed([self.of(parts[0])])
            if own in ("decimal", "quotient") and name not in ("SUM", "ABS"):
                return "decimal" if len(parts) > 1 else "int"
            return own
        return _OF_CALLS.get(name or "")
