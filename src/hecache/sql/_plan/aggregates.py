"""Aggregates and windows: the engine's while it knows the rows, and otherwise the client's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from hecache.sql._compute.windows import Frame, needs_plaintext
from hecache.sql._parse import constants
from hecache.sql._parse.nodes import PAIRED, PICKS, QUANTILES, SPREADS, Node, call, refuse
from hecache.sql._plan import linear, paired, products, syntax, tokens
from hecache.sql._plan.calls import Calls, family_of
from hecache.sql._plan.values import (
    TRUTH,
    Aggregate,
    Clear,
    Sealed,
    Type,
    Value,
    Window,
    are_clear,
    combined,
    constant,
    either,
    nodes_of,
)
from hecache.sql._types import ClearType

_RANKS = ("ROW_NUMBER", "RANK", "DENSE_RANK", "NTILE")
_SHARES = ("PERCENT_RANK", "CUME_DIST")

Bind = Callable[[Node], Value]


class Aggregates:
    """Serves one SELECT, which says when the engine no longer knows its rows or its groups."""

    def __init__(self, calls: Calls, *, on_server: bool) -> None:
        self._calls, self._on_server = calls, on_server
        self.knows_rows = self.knows_groups = True

    def key(self, value: Value, action: str) -> Value:
        """What the client sorts or groups by in place of a value, to follow any collation."""
        if not isinstance(value, Clear):
            return self._calls.comparable(value, action)
        column = value.type.column
        is_number = isinstance(column, ClearType) and not value.type.is_text
        if not self._on_server or is_number:
            return value
        if value.node.find(exp.Window):
            return self._calls.comparable(value, action)
        return Clear(syntax.case([(syntax.not_null(value.node), syntax.rank([value.node]))]))

    def group_key(self, value: Value, action: str) -> Value:
        """As `key`, where only equality matters."""
        return self._calls.token(value) or self.key(value, action)

    def _arguments(self, node: Node, bind: Bind) -> tuple[list[Value], bool]:
        """Also whether they are DISTINCT."""
        given = [each for each in node.expressions if not isinstance(each, exp.Star)]
        is_distinct = bool(given) and isinstance(given[0], exp.Distinct)
        if is_distinct:
            given = [*given[0].expressions, *given[1:]]
        arguments = list(map(bind, given))
        if node.name == "COUNT" and not is_distinct and len(arguments) == 1:
            own = arguments[0]
            if (own.type.is_secret or own.type.sealed) and (present := linear.presence(own)):
                arguments = [Clear(syntax.case([(present, syntax.number(1))]))]
        if node.name == "COUNT" and is_distinct:
            arguments = [self._calls.token(each) or each for each in arguments]
        return arguments, is_distinct

    def _engine_call(self, node: Node, arguments: list[Value], is_distinct: bool) -> Clear | None:
        dialect, name = self._calls.dialect, node.name
        if not are_clear(arguments) or (name in SPREADS and not dialect.has_variance):
            return None
        if name in QUANTILES and not dialect.has_quantiles:
            return None
        nodes = nodes_of(arguments)
        if is_distinct:
            nodes = [exp.Distinct(expressions=nodes)]
        own = call(name, *nodes) if nodes or name != "COUNT" else syntax.row_count()
        return Clear(own, type=replace(_result_type(name, arguments), is_finished=False))

    def aggregate(self, node: Node, bind: Bind) -> Value:
        arguments, is_distinct = self._arguments(node, bind)
        if node.name in PAIRED:
            if is_distinct:
                refuse(f"{node.name}(DISTINCT)", "take the distinct rows in a subquery")
            return paired.statistic(self._calls, self._by_client, node.name, *arguments)
        if self.knows_rows and (clear := self._engine_call(node, arguments, is_distinct)):
            return clear
        return self._by_client(node.name, arguments, is_distinct)

    def _by_client(self, written: str, arguments: list[Value], is_distinct: bool = False) -> Value:
        name, arguments = self._client_call(written, arguments, is_distinct)
        own = Aggregate(
            name, is_distinct, args=tuple(arguments), type=_result_type(name, arguments)
        )
        return self._finished(own)

    def _finished(self, value: Value) -> Value:
        """The variance of plaintext needs no key, and is an ordinary number."""
        is_open = value.type.is_finished and not value.type.is_encrypted
        return self._calls.plain(value, "a variance") if is_open else value

    def _client_call(
        self, written: str, arguments: list[Value], is_distinct: bool
    ) -> tuple[str, list[Value]]:
        calls, action = self._calls, f"{written}(DISTINCT)" if is_distinct else written
        if written == "MEDIAN" and len(arguments) == 1:
            return "QUANTILE_CONT", [calls.plain(calls.number(arguments[0]), action), constant(0.5)]
        if written in QUANTILES and len(arguments) == 2:
            return written, [calls.plain(calls.number(each), action) for each in arguments]
        if written == "COUNT" and not arguments:
            return written, []
        if len(arguments) != 1:
            raise ValueError(f"{written} takes one argument here")
        (own,) = arguments
        if written == "COUNT":
            return written, [self.key(own, action) if is_distinct else own]
        if written == "COUNT_IF":
            # Like SUM and unlike COUNT, it is NULL if there are no values.
            return "SUM", [replace(calls.logic("AND", [own]), type=TRUTH)]
        if written in ("BOOL_AND", "BOOL_OR"):
            return "MIN" if written == "BOOL_AND" else "MAX", [calls.logic("AND", [own])]
        if written in ("MIN", "MAX") and own.type.sealed:
            # The result stays sealed until it is needed, and so keeps its dtype.
            return written, [own, self.key(own, action)]
        if written in ("MIN", "MAX"):
            own = calls.plain(own, action)
            by = own if own.type.is_secret else self.key(own, action)
            return written, [own] if by is own else [own, by]
        if written in ("SUM", "AVG"):
            own = own if own.type.is_text else calls.unsealed(own, action)
            own = own if isinstance(own, Clear) and not own.type.is_text else calls.linear(own)
            return written, [calls.plain(own, action) if is_distinct else own]
        if written not in SPREADS:
            refuse(f"{written} over rows that depend on encrypted values", "finish it in pandas")
        name, own = self._variance(written), calls.linear(own)
        if is_distinct or not self._has_squares(own):
            why = "a column written without variance=True, or the product of two,"
            own = calls.plain(own, action if is_distinct else f"{written} of {why}")
        return name, [own]

    def _variance(self, written: str) -> str:
        is_sample = written.endswith("_SAMP") or (
            self._calls.dialect.variance_is_sample and not written.endswith("_POP")
        )
        stem = "STDDEV" if written.startswith("STD") else "VAR"
        return f"{stem}_SAMP" if is_sample else f"{stem}_POP"

    def _has_squares(self, value: Value) -> bool:
        """Whether the squares of the value can be summed without decrypting it.

        With no key, the square of x + x * w or of x + y is multiplied out into what is stored.
        """
        if value.type.has_squares or self._calls.has_key:
            return value.type.has_squares
        if not self._on_server:
            return products.stored(value, value) is not None
        try:
            linear.expand(value).squared()
        except linear.NotLinear:
            return False
        return True

    def window(
        self, node: exp.Window, bind: Bind, kept: Callable[[list[Value]], list[Value]]
    ) -> Value:
        function, order = node.this, node.args.get("order")
        if function.name in PAIRED:
            refuse(f"{function.name} over a window", "use GROUP BY, and join the result")
        arguments, is_distinct = self._arguments(function, bind)
        partition = tokens.lowered(map(bind, node.args.get("partition_by") or ()))
        items = order.expressions if order else []
        keys = [bind(item.this) for item in items]
        spec = node.args.get("spec")
        if not (spec and spec.text("kind").upper() == "RANGE" and spec.find(exp.Literal)):
            keys = [(isinstance(each, Sealed) and each.order) or each for each in keys]
        clear = self._engine_call(function, arguments, is_distinct)
        if clear and self.knows_groups and are_clear([*partition, *keys]):
            whole = exp.Window(
                this=clear.node,
                partition_by=nodes_of(partition),
                order=ordering(items, nodes_of(keys)),
                spec=spec and spec.copy(),
                over="OVER",
            )
            return Clear(whole, type=clear.type)
        if is_distinct:
            refuse(f"{function.name}(DISTINCT) in a window over encrypted values")
        name, frame = function.name, spec and _frame(spec)
        if name in PICKS:
            if any(each.type.is_private for each in arguments[::2]):
                arguments[::2] = kept(arguments[::2])
            values, _ = self._calls.choices(arguments[::2])
            arguments[::2], arguments[1:2] = values, map(self._calls.label, arguments[1:2])
        elif name in _RANKS + _SHARES:
            arguments = list(map(self._calls.label, arguments))
        else:
            name, arguments = self._client_call(name, arguments, False)
        if needs_plaintext(name) and not arguments[0].type.sealed:
            arguments = [self._calls.plain(each, f"{name} over this window") for each in arguments]
        by = [self.group_key(each, "PARTITION BY") for each in partition]
        by += [self._sort_key(each, frame) for each in keys]
        own = Window(
            name,
            len(partition),
            tuple(map(direction, items)),
            frame,
            args=(*by, *arguments),
            type=_result_type(name, arguments),
        )
        return self._finished(own)

    def _sort_key(self, value: Value, frame: Frame | None) -> Value:
        """A range with an offset measures by the value itself."""
        if frame and frame.unit == "RANGE" and (frame.start or frame.end):
            return self._calls.comparable(self._calls.number(value), "ORDER BY")
        return self.key(value, "ORDER BY")


def direction(item: Node) -> tuple[bool, bool]:
    return bool(item.args.get("desc")), bool(item.args.get("nulls_first"))


def ordering(items: Sequence[Node], keys: Sequence[Node]) -> exp.Order | None:
    """The same ORDER BY, of other keys."""
    own = [
        exp.Ordered(this=key, desc=descending, nulls_first=nulls_first)
        for key, (descending, nulls_first) in zip(keys, map(direction, items), strict=True)
    ]
    return exp.Order(expressions=own) if own else None


def _frame(spec: Node) -> Frame:
    def offset(end: str) -> int | None:
        own = spec.args.get(end)
        if not isinstance(own, exp.Expr):
            return None if str(own).upper() == "UNBOUNDED" else 0
        distance = constants.constant(own) if constants.is_constant(own) else None
        if type(distance) is not int:
            refuse("this offset in a window over encrypted values", "write a whole number")
        return -distance if spec.text(f"{end}_side").upper() == "PRECEDING" else distance

    unit = spec.text("kind").upper()
    return Frame("ROWS" if unit == "ROWS" else "RANGE", offset("start"), offset("end"))


def _result_type(name: str, arguments: Sequence[Value]) -> Type:
    if name in ("COUNT", "COUNT_IF", *_RANKS) or not arguments:
        return Type().of_family("float" if name in _SHARES else "int")
    first = arguments[0].type
    if name in ("MIN", "MAX", *PICKS) and len(arguments) < 3:
        return replace(first, is_label=not first.is_secret)
    if name in PICKS:
        own = either(each.type for each in arguments[::2])
        return replace(own, is_label=not own.is_secret)
    own = replace(combined([first]), is_summed=True)
    if name in SPREADS:
        return replace(own.of_family("float"), is_finished=True)
    if name in ("MEDIAN", "QUANTILE_CONT") and "decimal" not in own.families:
        return own.of_family("float")
    return own.of_family(family) if (family := family_of(name)) else own
