"""Gives each expression of a statement its value: the engine's if it can, or else the client's."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache._pandas.label_scalars import HiddenValue, Token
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
    rebuilt,
    refuse,
    value_of,
)
from hecache.sql._plan import linear, private, syntax, tokens
from hecache.sql._plan.aggregates import Aggregates
from hecache.sql._plan.calls import (
    ARITHMETIC,
    COMPARING,
    FLOAT_TYPES,
    FUNCTIONS,
    LOGIC,
    Calls,
    family_of,
)
from hecache.sql._plan.values import (
    TRUTH,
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


class Binder:
    def __init__(
        self, calls: Calls, columns: Columns, subqueries: Subqueries, aggregates: Aggregates
    ) -> None:
        self._calls, self._columns, self._subqueries = calls, columns, subqueries
        self.aggregates = aggregates
        # Clear values that are not to be taken apart, since their columns are not at hand.
        self.whole: set[Node] = set()
        # An UPDATE stores the results of a CASE, so they cannot stay on the client.
        self.keeps_results = True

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
            case exp.Placeholder() if isinstance(value_of(node), Token):
                return tokens.given(value_of(node).column())
            case exp.Placeholder() if isinstance(value_of(node), HiddenValue):
                refuse("a hidden value as a parameter here", "decrypt it first")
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
                    return Clear(syntax.connected(type(node), nodes_of(parts)), type=TRUTH)
                return self._calls.logic(node.key.upper(), parts)
            case exp.Case():
                return self._case(node)
            case exp.Div() if not self._calls.has_key and (inner := _unless_zero(node.expression)):
                # A quotient by an encrypted zero is NULL anyway, and NULLIF would need the key.
                if (divisor := self.value(inner)).type.is_encrypted:
                    return self._applied(node, [self.value(node.this), divisor])
            case exp.Window():
                return self.aggregates.window(node, self.value, self._options)
            case exp.Anonymous() if is_aggregate(node):
                return self.aggregates.aggregate(node, self.value)
        return self._applied(node, list(map(self.value, node.iter_expressions())))

    def _applied(self, node: Node, parts: list[Value]) -> Value:
        if are_clear(parts):
            if decided := private.decided(node, parts):
                return decided
            if call_name(node) in ("IF", "IIF") and self._names_tokens(parts[:1], parts[1:]):
                return self._choice(parts)
            own = rebuilt(node, nodes_of(parts))
            return Clear(own, tuple(parts), type=self._clear_type(node, parts))
        if any(each.type.is_private for each in parts):
            return private.by_engine(self._calls, node, parts) or self._privately(node, parts)
        if isinstance(node, exp.Predicate):
            return self._by_order_index(node, parts) or self._test(node, parts)
        return self._computed(node, parts)

    def kept(self, value: Value) -> Value:
        """An operand that meets hidden or tokenized values. Its constants stay on the client."""
        if not isinstance(value, Clear) or value.type.is_truth:
            return value
        node = bare(value.node)
        if isinstance(node, exp.Interval):
            return private.local(self._calls, node, value.parts)
        if not (isinstance(node, exp.Literal) and node.is_string) and private.is_constant(value):
            own = private.constant_of(value)
            is_simple = constants.is_constant(node) and isinstance(own, constants.Number | None)
            return value if is_simple else constant(own)
        if value.parts and node.find(exp.Literal, exp.Placeholder):
            if isinstance(node, exp.Case):
                return self._choice(value.parts)
            return self._privately(node, list(value.parts))
        return value

    def _privately(self, node: Node, parts: list[Value]) -> Value:
        name = FUNCTIONS.get(call_name(node) or "", call_name(node))
        if name in ("IF", "IIF") and len(parts) == 3:
            return self._choice(parts)
        if isinstance(node, exp.Predicate) and not isinstance(node, private.MATCHES):
            is_truth_test = isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean)
            parts = list(map(self.kept, parts if is_truth_test else private.typed(parts)))
            return private.listed(self._calls, node, parts) or self._test(node, parts)
        if name in ("COALESCE", "IFNULL", *COMPARING):
            parts = private.typed(parts) if name in COMPARING else private.dated(parts)
            return self._computed(node, list(map(self.kept, parts)))
        parts, calls = list(map(self.kept, parts)), self._calls
        kinds = [each.type for each in parts]
        if any(each.sources for each in kinds) or not any(each.is_text for each in kinds):
            if isinstance(node, (*ARITHMETIC, exp.Neg, exp.Mod)) or name in FUNCTIONS:
                return self._computed(node, parts)
            if isinstance(node, exp.IntDiv) and combined(kinds).families == {"int"}:
                return self._computed(node, parts)
            is_cast = name == "CAST" and private.gives_number(node)
            if is_cast and (cast := calls.cast(parts[0], node.expressions[1].name)):
                return cast
        if isinstance(node, exp.Not):
            return calls.logic("NOT", parts)
        return private.local(calls, node, parts)

    def _choice(self, parts: Sequence[Value]) -> Value:
        """A CASE for the client, of a test and a result for each branch, and then the default."""
        own = list(parts)
        *own[1::2], own[-1] = self._options([*parts[1::2], parts[-1]])
        return self._calls.case(own)

    def _options(self, values: Sequence[Value]) -> list[Value]:
        """Of a choice that depends on something hidden or tokenized."""
        return list(map(self.kept, private.dated(values)))

    def _names_tokens(self, tests: Sequence[Value], results: Sequence[Value]) -> bool:
        """Whether results may say what tokens mean, as in `WHEN dept = 'ops' THEN 'Office'`."""
        given = (each for node in nodes_of(results) for each in node.find_all(exp.Placeholder))
        return (
            self.keeps_results
            and any(map(tokens.has_sent, nodes_of(tests)))
            and any(isinstance(value_of(each), str | dt.date) for each in given)
        )

    def _clear_type(self, node: Node, parts: list[Value]) -> Type:
        name, kind = call_name(node), combined(each.type for each in parts)
        if isinstance(node, (*LOGIC, exp.Escape)):
            return TRUTH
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
        if are_clear(tests) and tokens.shared(results):
            *branches, default = tokens.nodes(results)
            chosen = syntax.case(zip(nodes_of(tests), branches, strict=True), default)
            return tokens.lifted(Clear(chosen), results)
        if any(each.type.is_private for each in parts) or self._names_tokens(tests, results):
            return self._choice(parts)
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

        return Clear(exp.Paren(this=rebuilt(node, list(map(code, parts)))), type=TRUTH)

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
            is_any = own.type.is_label or own.type.is_private
            if present := linear.presence(own if is_any else calls.number(own)):
                whole = present if is_negated else syntax.negated(present)
                return Clear(exp.Paren(this=whole), type=TRUTH)
            # Its result takes the dtype of any other test of an encrypted value.
            kind = replace(TRUTH, name=own.type.name, sources=own.type.sources)
            same = replace(calls.is_null(own), type=kind)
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
            return calls.whole_quotient(parts)
        if name in ("IF", "IIF") and len(parts) == 3:
            return calls.case(parts)
        if name in ("COALESCE", "IFNULL"):
            return calls.coalesce(parts)
        if name in FUNCTIONS:
            return calls.function(name, parts)
        if name == "CAST" and (cast := calls.cast(parts[0], node.expressions[1].name)):
            return cast
        kind = combined(each.type for each in parts)
        if not kind.sources:
            return private.local(calls, node, list(map(self.kept, parts)))
        raise TypeError(
            f"{describe(node)} on encrypted column {kind.name!r} is not supported; see "
            "docs/reference/sql-queries.md for what the key holder computes, or select the value "
            "and finish in pandas"
        )


def _unless_zero(node: Node) -> Node | None:
    """The x of NULLIF(x, 0)."""
    own = bare(node).expressions if call_name(bare(node)) == "NULLIF" else []
    is_zero = len(own) == 2 and constants.is_constant(own[1]) and constants.constant(own[1]) == 0
    return own[0] if is_zero else None


def _enclosed(value: Value) -> Value:
    return replace(value, node=syntax.enclosed(value.node)) if isinstance(value, Clear) else value
