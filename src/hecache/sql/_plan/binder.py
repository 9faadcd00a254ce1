"""Gives each expression of a statement its value: the engine's if it can, or else the client's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache.sql._parse import constants
from hecache.sql._parse.nodes import (
    CASTS,
    COMPARISONS,
    Node,
    bare,
    call_name,
    chain,
    describe,
    is_aggregate,
    placeholder,
    value_of,
)
from hecache.sql._plan import linear, syntax
from hecache.sql._plan.aggregates import Aggregates
from hecache.sql._plan.calls import ARITHMETIC, FLOAT_TYPES, FUNCTIONS, LOGIC, Calls, family_of
from hecache.sql._plan.values import (
    Clear,
    Stored,
    Type,
    Value,
    are_clear,
    combined,
    constant,
    either,
    nodes_of,
)

# The value of each column, by the alias of its source and its name.
Columns = Mapping[str, Mapping[str, Value]]
# Gives the value of a subquery, an EXISTS, or an IN with its left side.
Subqueries = Callable[[Node, Value | None], Value]


def rebuilt(node: Node, parts: Sequence[Node]) -> Node:
    """A new node like this one, with other operands."""
    rest = iter(parts)

    def new(arg: Any) -> Any:
        if isinstance(arg, list):
            return list(map(new, arg))
        return next(rest) if isinstance(arg, exp.Expr) else arg

    return type(node)(**{name: new(arg) for name, arg in node.args.items()})


class Binder:
    def __init__(
        self, calls: Calls, columns: Columns, subqueries: Subqueries, aggregates: Aggregates
    ) -> None:
        self._calls, self._columns, self._subqueries = calls, columns, subqueries
        self.aggregates = aggregates
        # Clear values that are not to be taken apart, since their columns are not at hand.
        self.whole: set[Node] = set()

    def value(self, node: Node) -> Value:
        own = self._value(node)
        if self.whole and isinstance(own, Clear) and bare(own.node) in self.whole:
            return replace(own, parts=())
        return own

    def _value(self, node: Node) -> Value:
        match node:
            case exp.Column():
                return self._columns[node.table][node.name]
            case exp.Placeholder() if isinstance(value_of(node), EncryptedNumber):
                return constant(value_of(node))
            case exp.Placeholder() | exp.Literal() | exp.Null() | exp.Boolean():
                is_text = isinstance(node, exp.Literal) and node.is_string
                kind = constant(node.name if is_text else constants.constant(node)).type
                return Clear(node.copy(), type=kind)
            case exp.Paren() | exp.Pos():
                own = self.value(node.this)
                return replace(own, node=rebuilt(node, [own.node])) if type(own) is Clear else own
            case exp.Subquery() | exp.Exists():
                return self._subqueries(node, None)
            case exp.In() if node.args.get("query"):
                return self._subqueries(node, self.value(node.this))
            case exp.And() | exp.Or():
                parts = list(map(self.value, chain(node)))
                if are_clear(parts):
                    return Clear(syntax.connected(type(node), nodes_of(parts)), type=_TRUTH)
                return self._calls.logic(node.key.upper(), parts)
            case exp.Case():
                return self._case(node)
            case exp.Window():
                return self.aggregates.window(node, self.value)
            case exp.Anonymous() if is_aggregate(node):
                return self.aggregates.aggregate(node, self.value)
        return self._applied(node, list(map(self.value, node.iter_expressions())))

    def _applied(self, node: Node, parts: list[Value]) -> Value:
        if are_clear(parts):
            own = rebuilt(node, nodes_of(parts))
            return Clear(own, tuple(parts), type=self._clear_type(node, parts))
        if isinstance(node, exp.Predicate):
            return self._by_order_index(node, parts) or self._test(node, parts)
        return self._computed(node, parts)

    def _clear_type(self, node: Node, parts: list[Value]) -> Type:
        name, kind = call_name(node), combined(each.type for each in parts)
        if isinstance(node, (*LOGIC, exp.Escape)):
            return _TRUTH
        if isinstance(node, exp.Collate):
            return replace(kind, is_collated=True)
        if isinstance(node, exp.Div):
            return self._calls.quotient_type(kind)
        if name in ("COALESCE", "IFNULL", "IF", "IIF"):
            return either(each.type for each in (parts[1:] if name in ("IF", "IIF") else parts))
        if name in CASTS:
            return kind.of_family("float" if node.expressions[1].name in FLOAT_TYPES else "int")
        return kind.of_family(family) if (family := family_of(name)) else kind

    def _case(self, node: exp.Case) -> Value:
        own = node.this and self.value(node.this)
        tests = [self.value(branch.this) for branch in node.args["ifs"]]
        results = [self.value(branch.args["true"]) for branch in node.args["ifs"]]
        results.append(self.value(node.args.get("default") or exp.Null()))
        written = [own or tests[0], *tests, *results]
        if own:
            equality = exp.EQ(this=exp.Null(), expression=exp.Null())
            tests = [self._applied(equality, [_enclosed(own), _enclosed(each)]) for each in tests]
        parts = (
            *(each for pair in zip(tests, results, strict=False) for each in pair),
            results[-1],
        )
        if not are_clear(parts):
            return self._calls.case(parts)
        *branches, default = nodes_of(results)
        if own and are_clear(written):
            subject, *options = nodes_of(written[: len(tests) + 1])
            whole = syntax.case(zip(options, branches, strict=True), default)
            whole.set("this", subject)
        else:
            whole = syntax.case(zip(nodes_of(tests), branches, strict=True), default)
        return Clear(whole, parts, type=either(each.type for each in results))

    def _by_order_index(self, node: Node, parts: list[Value]) -> Value | None:
        """The engine's comparison of an encrypted column with constants, if it has an index."""
        (own, *more), others = [v for v in parts if not isinstance(v, Clear)], nodes_of(parts)
        is_range = isinstance(node, exp.Between | exp.In) and own is parts[0]
        if more or not (type(node) in COMPARISONS or is_range):
            return None
        if not (isinstance(own, Stored) and own.column.order):
            return None
        if not all(map(constants.is_constant, others)):
            return None

        def code(each: Value) -> Node:
            if not isinstance(each, Clear):
                return nodes_of(own.args)[-1]
            number = constants.number(each.node)
            return exp.Null() if number is None else placeholder(own.column.order_code(number))

        return Clear(exp.Paren(this=rebuilt(node, list(map(code, parts)))), type=_TRUTH)

    def _test(self, node: Node, parts: list[Value]) -> Value:
        calls = self._calls
        operands = dict(zip(map(id, node.iter_expressions()), parts, strict=True))
        own = operands[id(node.this)]

        def compare(name: str, other: Node) -> Value:
            return calls.compare(name, own, operands[id(other)])

        if type(node) in COMPARISONS:
            return compare(COMPARISONS[type(node)], node.expression)
        if isinstance(node, exp.Between):
            ends = [compare(">=", node.args["low"]), compare("<=", node.args["high"])]
            return calls.logic("AND", ends)
        if isinstance(node, exp.In):
            return calls.logic(
                "OR", [constant(False), *(compare("=", n) for n in node.expressions)]
            )
        if not isinstance(node, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ):
            return self._computed(node, parts)
        is_negated = bool(node.args.get("negate")) or isinstance(node, exp.NullSafeNEQ)
        if isinstance(node.expression, exp.Null):
            if present := linear.presence(own if own.type.is_label else calls.number(own)):
                whole = present if is_negated else syntax.negated(present)
                return Clear(exp.Paren(this=whole), type=_TRUTH)
            same = calls.is_null(own)
        elif isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            holds = calls.truth(own) if node.expression.this else calls.logic("NOT", [own])
            same = calls.logic("AND", [calls.coalesce([holds, constant(False)])])
        else:
            nulls = calls.logic("AND", list(map(calls.is_null, parts)))
            same = calls.coalesce([compare("=", node.expression), nulls])
        return calls.logic("NOT", [same]) if is_negated else same

    def _computed(self, node: Node, parts: list[Value]) -> Value:
        calls, name = self._calls, call_name(node) or ""
        if type(node) in ARITHMETIC:
            return calls.arithmetic(ARITHMETIC[type(node)], *parts)
        if isinstance(node, exp.Neg):
            return calls.negative(parts[0])
        if isinstance(node, exp.Not):
            return calls.logic("NOT", parts)
        if isinstance(node, exp.Mod):
            return calls.remainder(parts)
        if isinstance(node, exp.IntDiv) and combined(v.type for v in parts).families == {"int"}:
            quotient = calls.function("TRUNCATE", [calls.arithmetic("/", *parts)])
            return replace(quotient, type=quotient.type.of_family("int"))
        if name in ("IF", "IIF") and len(parts) == 3:
            return calls.case(parts)
        if name in ("COALESCE", "IFNULL"):
            return calls.coalesce(parts)
        if name in FUNCTIONS:
            return calls.function(name, parts)
        if name in CASTS and (cast := calls.cast(parts[0], node.expressions[1].name)):
            return cast
        kind = combined(each.type for each in parts)
        what = f"encrypted column {kind.name!r}" if kind.sources else "what the client computes"
        raise TypeError(
            f"{describe(node)} on {what} is not supported; see docs/reference/sql-queries.md for "
            "what the key holder computes, or select the value and finish in pandas"
        )


_TRUTH = Type(is_truth=True)


def _enclosed(value: Value) -> Value:
    return replace(value, node=syntax.enclosed(value.node)) if isinstance(value, Clear) else value
