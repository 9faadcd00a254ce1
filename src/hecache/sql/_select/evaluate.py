"""What the client computes from the database's answers.

Compiling an expression checks it and notes what it needs. That gives a step, to be called once the
statements have run. Linear steps work on ciphertexts, and only the others decrypt.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlglot import exp

from hecache._column import arithmetic
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn, concatenate
from hecache._numbers import integers, number_type
from hecache._numbers.integers import Indices, Mask
from hecache._numbers.number_type import Family, NumberType
from hecache.sql import _constants, _linear
from hecache.sql._old_parse import (
    SPREADS,
    Node,
    bare,
    call_name,
    describe,
    has_aggregate,
    is_aggregate,
    only,
    refuse,
    value_of,
)
from hecache.sql._render import chain, check_operands
from hecache.sql._scope import Scope
from hecache.sql._select import exact
from hecache.sql._select.exact import Numbers, Truths

Step = Callable[[], NumericColumn]
Values = Callable[[], Sequence[Any]]

_ARITHMETIC: dict[type[Node], arithmetic.Operation] = {
    exp.Add: arithmetic.add,
    exp.Sub: arithmetic.subtract,
    exp.Mul: arithmetic.multiply,
}
_LOGIC = (exp.Predicate, exp.And, exp.Or, exp.Not)


class Evaluator(abc.ABC):
    """`private` marks an operand of a comparison with a secret: its constants stay here."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.size = 0
        # By their SQL. Running the statements fills in the values.
        self.fetched: dict[str, Sequence[Any]] = {}

    @abc.abstractmethod
    def leaf(self, node: Node) -> Step | None:
        """If the node is one whose ciphertexts come from the database."""

    def fetch(self, sql: str) -> Values:
        self.fetched.setdefault(sql, ())
        return lambda: self.fetched[sql]

    def clear(self, node: Node) -> Values:
        return self.fetch(self.scope.sql(node))

    def result(self, node: Node) -> Step:
        """A number, in the type that it should decrypt to."""
        step = self.number(node)
        if self.scope.encrypted(node):
            return step

        def typed() -> NumericColumn:
            column = step()
            return replace(column, type=self._type(node, column))

        return typed

    def number(self, node: Node, private: bool = False) -> Step:
        node, scope = bare(node), self.scope
        check_operands(node)
        if isinstance(node, exp.Placeholder) and isinstance(value_of(node), EncryptedNumber):
            return lambda: value_of(node)._column.repeated(self.size)
        if _constants.is_constant(node) and not _has_encrypted_value(node):
            value = exact.as_column([_constants.number(node)])
            return lambda: value.repeated(self.size)
        if step := self.leaf(node):
            return step
        if isinstance(node, exp.Neg):
            operand = self._linear(node.this, private)
            return lambda: arithmetic.negate(operand())
        if type(node) in _ARITHMETIC or (
            isinstance(node, exp.Div) and (private or scope.is_secret(node))
        ):
            return self._arithmetic(node, private)
        if cases := _linear.branches(node):
            chosen = self.choice(cases[0], private)
            results = [self.number(each, private) for each in cases[1]]
            return lambda: _pick([each() for each in results], chosen())
        if _linear.is_coalesce(node):
            options = [self.number(each, private) for each in node.expressions]
            return lambda: _first_present([each() for each in options])
        if private or scope.is_secret(node):
            if _is_float_cast(node) and scope.is_secret(node):
                return self.number(node.expressions[0], private)
            if isinstance(node, _LOGIC):
                truth = self.truth(node, private)
                return lambda: exact.as_column(truth())
            if step := self._call(node, private):
                return step
        fetched = self._clear_operand(node, private)
        return lambda: exact.as_column(fetched())

    def plain(self, node: Node, action: str, private: bool = False) -> Callable[[], Numbers]:
        step, key = self.number(node, private), self.scope.session.secret
        if key is None and (fields := self.scope.fields(node)):
            raise TypeError(
                f"{action} needs the plaintext of encrypted column {fields[0].column.name!r}; "
                "connect with the secret key, or leave this out of the query, decrypt its result "
                "with .he.decrypt(key) and finish in pandas"
            )
        return lambda: exact.as_numbers(step(), key)

    def truth(self, node: Node, private: bool = False) -> Callable[[], Truths]:
        node = bare(node)
        if not self.scope.is_secret(node):
            sql = self.scope.sql(node)
            fetched = self.fetch(f"CASE WHEN {sql} THEN 1 WHEN NOT ({sql}) THEN 0 END")
            return lambda: exact.apply(bool, fetched())
        check_operands(node)
        if isinstance(node, exp.Not):
            inner = self.truth(node.this)
            return lambda: exact.apply(operator.not_, inner())
        if isinstance(node, exp.And | exp.Or):
            parts = [self.truth(each) for each in chain(node)]
            return lambda: exact.connect(isinstance(node, exp.Or), [each() for each in parts])
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            step, negated = self.number(node.this), bool(node.args.get("negate"))
            return lambda: (step().null_mask() != negated).tolist()
        if isinstance(node, exp.Predicate):
            return self._comparison(node)
        numbers = self.plain(node, "a condition", private)
        return lambda: exact.apply(bool, numbers())

    def choice(self, conditions: list[Node], private: bool = False) -> Callable[[], Indices]:
        """The first that holds in each row, or their number."""
        tests = [self.truth(each, private) for each in conditions]
        return lambda: np.argmax(
            [*(np.array(test(), dtype=bool) for test in tests), np.ones(self.size, bool)], axis=0
        )

    def _comparison(self, node: Node) -> Callable[[], Truths]:
        if isinstance(node, exp.Between):
            only(node, "this", "low", "high")
            pairs = [(operator.ge, node.args["low"]), (operator.le, node.args["high"])]
        elif isinstance(node, exp.In):
            only(node, "this", "expressions")
            pairs = [(operator.eq, each) for each in node.expressions]
        elif type(node) in exact.COMPARE:
            pairs = [(exact.COMPARE[type(node)], node.expression)]
        else:
            refuse(f"{describe(node)} on an encrypted aggregate")
        own = self.plain(node.this, "a comparison", private=True)
        others = [(test, self.plain(each, "a comparison", private=True)) for test, each in pairs]

        def compare() -> Truths:
            values, decisive = own(), isinstance(node, exp.In)
            tests = [exact.apply(test, values, other()) for test, other in others]
            return exact.connect(decisive, [*tests, [not decisive] * self.size])

        return compare

    def _linear(self, node: Node, private: bool) -> Step:
        """A variance has to be finished before it is computed with."""
        if any(call_name(each) in SPREADS and self.scope.is_secret(each) for each in node.walk()):
            return self._decrypted(node, "computing with a variance", private)
        return self.number(node, private)

    def _decrypted(self, node: Node, action: str, private: bool) -> Step:
        numbers = self.plain(node, action, private)
        return lambda: exact.as_column(numbers())

    def _arithmetic(self, node: Node, private: bool) -> Step:
        fields, is_division = self.scope.fields, isinstance(node, exp.Div)
        a = self._linear(node.this, private)
        if fields(node.expression) and (
            is_division or (isinstance(node, exp.Mul) and fields(node.this))
        ):
            if not has_aggregate(node):
                _linear.refuse_product(node)
            b = self._decrypted(node.expression, "a product or a ratio of sums", private)
        else:
            b = self._linear(node.expression, private)
        if not is_division:
            return lambda: _ARITHMETIC[type(node)](a(), b())
        if self.scope.dialect != "sqlite" or not self._is_made_of_clear(node):
            return lambda: _divide(a(), b())
        truncates = self._is_integer(node)

        def quotient() -> NumericColumn:
            pairs = zip(exact.as_numbers(_divide(a(), b()), None), truncates(), strict=True)
            return exact.as_column([int(value) if value and cut else value for value, cut in pairs])

        return quotient

    def _is_made_of_clear(self, node: Node) -> bool:
        """Whether its value comes from clear ones, among which secrets at most choose."""
        node, name = bare(node), call_name(bare(node))
        if isinstance(node, _LOGIC) or not self.scope.is_secret(node):
            return True
        if cases := _linear.branches(node):
            return all(map(self._is_made_of_clear, cases[1]))
        is_own_call = (name in exact.FUNCTIONS or name == "NULLIF") and not is_aggregate(node)
        is_arithmetic = isinstance(node, (exp.Neg, exp.Div, *_ARITHMETIC))
        if is_own_call or is_arithmetic or _linear.is_coalesce(node):
            return all(map(self._is_made_of_clear, node.iter_expressions()))
        return False

    def _is_integer(self, node: Node) -> Callable[[], Mask]:
        """In which rows SQLite would give a clear value as an INTEGER, and so truncate a quotient.

        A type belongs to a value there, so it is asked for that of each part that it computes.
        """
        node, name = bare(node), call_name(bare(node))
        if _constants.is_constant(node):
            whole = isinstance(_constants.constant(node), int)
            return lambda: np.full(self.size, whole)
        if name == "ROUND" or isinstance(node, _LOGIC):
            return lambda: np.full(self.size, name != "ROUND")
        if cases := _linear.branches(node):
            chosen, options = self.choice(cases[0], True), list(map(self._is_integer, cases[1]))
            return lambda: _pick_masks([each() for each in options], chosen())
        if _linear.is_coalesce(node):
            steps = [self.number(each, True) for each in node.expressions]
            options = list(map(self._is_integer, node.expressions))
            return lambda: _pick_masks(
                [each() for each in options], np.argmin([s().null_mask() for s in steps], axis=0)
            )
        if name == "NULLIF":
            return self._is_integer(node.expressions[0])
        is_own_call = name in exact.FUNCTIONS and not is_aggregate(node)
        if is_own_call or isinstance(node, (exp.Neg, exp.Div, *_ARITHMETIC)):
            parts = list(map(self._is_integer, node.iter_expressions()))
            return lambda: np.all([each() for each in parts], axis=0)
        fetched = self.fetch(f"TYPEOF({self.scope.sql(node)}) = 'integer'")
        return lambda: np.array(fetched(), dtype=bool)

    def _call(self, node: Node, private: bool) -> Step | None:
        name, count = call_name(node) or "", len(node.expressions)
        function, fewest, most = exact.FUNCTIONS.get(name, (None, 2, 2))
        if not fewest <= count <= most or (function is None and name != "NULLIF"):
            return None
        # NULLIF, GREATEST and LEAST compare their arguments.
        operands = [self.plain(each, name, private or fewest == 2) for each in node.expressions]
        if function is None:
            return lambda: exact.as_column(
                [None if a == b else a for a, b in zip(*(each() for each in operands), strict=True)]
            )
        return lambda: exact.as_column(exact.apply(function, *(each() for each in operands)))

    def _clear_operand(self, node: Node, private: bool) -> Values:
        self.scope.require_number(node)
        fetched = self.clear(node)
        parts = node.walk(prune=is_aggregate)
        if private and any(isinstance(each, exp.Literal | exp.Placeholder) for each in parts):
            refuse(
                f"{describe(node)} of constants in a comparison with an encrypted value",
                "it would show them to the database, so work it out in Python",
            )
        return fetched

    def _is_whole(self, node: Node) -> bool:
        return self._families(node.this) | self._families(node.expression) <= {"int"}

    def _families(self, node: Node) -> set[str]:
        """Of the numbers that make up a value. "fraction" is a constant that is not an integer."""
        node, name = bare(node), call_name(bare(node))
        if field := self.scope.encrypted(node):
            return {field.column.type.widened().family}
        if name in ("COUNT", "FLOOR", "CEIL", "CEILING") or isinstance(node, _LOGIC):
            return {"int"}
        if name == "AVG" or name in SPREADS or _is_float_cast(node):
            return {"float"}
        if isinstance(node, exp.Div):
            is_sqlite = self.scope.dialect == "sqlite"
            if self.scope.is_secret(node) and not (is_sqlite and self._is_made_of_clear(node)):
                return {"float"}
            return {"int" if is_sqlite and self._is_whole(node) else "fraction"}
        if isinstance(node, exp.Column):
            kind = self.scope.clear_type(node)
            return {kind.kind} if kind and kind.kind in ("float", "decimal") else {"int"}
        if isinstance(node, exp.Literal | exp.Placeholder):
            value = _constants.constant(node)
            if isinstance(value, EncryptedNumber):
                return {value._column.type.widened().family}
            return {"int" if isinstance(value, int | str | None) else "fraction"}
        cases = _linear.branches(node)
        parts = cases[1] if cases else [] if name == "CAST" else node.iter_expressions()
        return {family for part in parts for family in self._families(part)}

    def _type(self, node: Node, column: NumericColumn) -> NumberType:
        families = self._families(node)
        family: Family = "float"
        if "decimal" in families and "float" not in families:
            family = "decimal"
        elif families <= {"int"} and integers.equals(column.values.denominator, 1):
            family = "int"
        types = [field.column.type for field in self.scope.fields(node)] or [number_type.INT]
        backend = number_type.common(types).backend
        if (family, backend) == ("float", "object"):
            return number_type.FLOAT
        return NumberType("int64", backend).widened(family)


def _has_encrypted_value(node: Node) -> bool:
    return any(isinstance(value_of(n), EncryptedNumber) for n in node.find_all(exp.Placeholder))


def _is_float_cast(node: Node) -> bool:
    return call_name(node) == "CAST" and [n.name for n in node.expressions[1:]] in (
        ["REAL"],
        ["DOUBLE"],
    )


def _pick_masks(options: list[Mask], chosen: Indices) -> Mask:
    picked: Mask = np.array(options)[chosen, np.arange(len(chosen))]
    return picked


def _divide(a: NumericColumn, b: NumericColumn) -> NumericColumn:
    """Division by zero gives NULL."""
    zero = integers.as_array(b.values.offset, len(b)) == 0
    return arithmetic.divide(a, replace(b, nulls=b.null_mask() | zero))


def _pick(options: list[NumericColumn], chosen: Indices) -> NumericColumn:
    size = len(chosen)
    return concatenate(options).select(chosen * size + np.arange(size))


def _first_present(options: list[NumericColumn]) -> NumericColumn:
    return _pick(options, np.argmin([each.null_mask() for each in options], axis=0))
