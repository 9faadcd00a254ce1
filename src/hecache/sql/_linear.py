"""A linear expression of a row, multiplied out into exact terms.

SQLite and DOUBLE columns would round 1 - 0.07, so the database is never left to add or multiply
the clear parts: price * (1 - discount) becomes the two terms price and -price * discount.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from hecache.errors import CapacityError
from hecache.sql import _constants
from hecache.sql._old_parse import Node, bare, call_name, refuse
from hecache.sql._render import check_operands

if TYPE_CHECKING:
    from hecache.sql._scope import Field, Scope

_MAX_TERMS = 128
_NEVER = "1 = 0"


@dataclass(frozen=True)
class Term:
    """Where all its conditions hold: its encrypted fields times its factors, over its divisors.

    Conditions and factors are clear SQL. There is no field, one, or in a square the same twice.
    """

    fields: tuple[Field, ...] = ()
    conditions: frozenset[str] = frozenset()
    factors: tuple[str, ...] = ()
    divisors: tuple[Form, ...] = ()

    def inputs(self) -> list[str]:
        """The SQL of all that `clear_value` needs."""
        own = [*sorted(self.conditions), *self.factors]
        return own + [sql for form in self.divisors for t, _ in form.terms for sql in t.inputs()]

    def clear_value(self, row: Mapping[str, Any]) -> Fraction:
        """Without its fields."""
        if not all(row[condition] for condition in self.conditions):
            return Fraction(0)
        value = math.prod((exact(row[factor]) for factor in self.factors), start=Fraction(1))
        for form in self.divisors:
            divisor = sum(weight * term.clear_value(row) for term, weight in form.terms)
            if not divisor:
                raise CapacityError(
                    "a divisor is exactly zero, though not in the database's floats; leave such "
                    "rows out with WHERE, or ROUND the divisor"
                )
            value /= divisor
        return value


@dataclass(frozen=True)
class Form:
    """A sum of terms with coefficients. It is NULL unless all of `present` hold."""

    terms: tuple[tuple[Term, Fraction], ...] = ()
    present: frozenset[str] = frozenset()

    def plus(self, other: Form) -> Form:
        return _collected([*self.terms, *other.terms], self.present | other.present)

    def scaled(self, factor: Fraction | int) -> Form:
        return _collected(((term, own * factor) for term, own in self.terms), self.present)

    def times(self, other: Form) -> Form:
        products = (
            (
                Term(
                    a.fields + b.fields,
                    a.conditions | b.conditions,
                    tuple(sorted(a.factors + b.factors)),
                    a.divisors + b.divisors,
                ),
                x * y,
            )
            for a, x in self.terms
            for b, y in other.terms
        )
        return _collected(products, self.present | other.present)


def exact(value: Any) -> Fraction:
    """A number from the database."""
    if not isinstance(value, _constants.Number) or value in (math.inf, -math.inf):
        raise TypeError(
            "a clear value that is computed with an encrypted one is not a finite number; CAST "
            "it, or leave such rows out with WHERE"
        )
    return _constants.as_fraction(value)


def all_of(conditions: Iterable[str]) -> str:
    return "(" + (" AND ".join(sorted(conditions)) or "1 = 1") + ")"


def _any_of(ways: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset([f"({' OR '.join(map(all_of, ways))})"])


def _collected(terms: Iterable[tuple[Term, Fraction]], present: frozenset[str]) -> Form:
    sums: dict[Term, Fraction] = defaultdict(Fraction)
    for term, coefficient in terms:
        sums[term] += coefficient
    if len(sums) > _MAX_TERMS:
        refuse(f"an expression that multiplies out to over {_MAX_TERMS} terms", "simplify it")
    return Form(tuple(each for each in sums.items() if each[1]), present)


def _single(term: Term, *present: str) -> Form:
    return Form(((term, Fraction(1)),), frozenset(present))


def branches(node: Node) -> tuple[list[Node], list[Node]] | None:
    """The conditions of a CASE or an IF, and its results, of which there is one more."""
    if call_name(node) in ("IF", "IIF") and len(node.expressions) == 3:
        return node.expressions[:1], node.expressions[1:]
    if not isinstance(node, exp.Case):
        return None
    conditions = [branch.this for branch in node.args["ifs"]]
    if node.this:
        conditions = [
            exp.EQ(this=exp.paren(node.this), expression=exp.paren(each)) for each in conditions
        ]
    results = [branch.args["true"] for branch in node.args["ifs"]]
    return conditions, [*results, node.args.get("default") or exp.Null()]


def is_coalesce(node: Node) -> bool:
    return call_name(node) in ("COALESCE", "IFNULL") and bool(node.expressions)


def refuse_product(node: Node) -> None:
    what = "the product of two encrypted values"
    if isinstance(node, exp.Div):
        what = "division by an encrypted value"
    raise TypeError(f"{what} is not supported; store the result as a column, or leave one clear")


def expand(node: Node, scope: Scope) -> Form:
    """Constants stay on the client, except inside conditions, clear calls and clear quotients."""
    check_operands(node := bare(node))
    if _constants.is_constant(node):
        value = _constants.number(node)
        return (
            Form((), frozenset([_NEVER])) if value is None else _single(Term()).scaled(exact(value))
        )
    if field := scope.encrypted(node):
        return _single(Term((field,)), f"{field.slot} IS NOT NULL")
    if isinstance(node, exp.Neg):
        return expand(node.this, scope).scaled(-1)
    if isinstance(node, exp.Add | exp.Sub):
        sign = 1 if isinstance(node, exp.Add) else -1
        return expand(node.this, scope).plus(expand(node.expression, scope).scaled(sign))
    if isinstance(node, exp.Mul):
        if scope.is_secret(node.this) and scope.is_secret(node.expression):
            refuse_product(node)
        return expand(node.this, scope).times(expand(node.expression, scope))
    if isinstance(node, exp.Div) and scope.is_secret(node):
        return expand(node.this, scope).times(_reciprocal(node, scope))
    if cases := branches(node):
        tests = "".join(f" WHEN {scope.sql(each)} THEN {i}" for i, each in enumerate(cases[0]))
        chosen = f"CASE{tests} ELSE {len(cases[0])} END"
        return _either(
            (frozenset([f"{chosen} = {i}"]), expand(each, scope)) for i, each in enumerate(cases[1])
        )
    if is_coalesce(node):
        forms = [expand(each, scope) for each in node.expressions]
        # Saying which of them is present would repeat each condition, and double it at each level.
        present = _any_of(form.present for form in forms)
        return replace(_either(_first_present(forms)), present=present)
    scope.require_number(node)
    factor = f"({scope.sql(node)})"
    if scope.dialect == "mysql":
        # A BIT value would otherwise arrive as its bytes, and the byte 49 would be read as "1".
        factor = f"({factor} + 0)"
    return _single(Term(factors=(factor,)), f"{factor} IS NOT NULL")


def _reciprocal(node: exp.Div, scope: Scope) -> Form:
    """As in SQL, division by zero gives NULL."""
    divisor = node.expression
    if scope.is_secret(divisor):
        refuse_product(node)
    form = expand(divisor, scope)
    if not _constants.is_constant(divisor):
        return _single(Term(divisors=(form,)), *form.present, f"({scope.sql(divisor)}) <> 0")
    if not form.terms:
        return Form((), frozenset([_NEVER]))
    return _single(Term()).scaled(1 / form.terms[0][1])


def _first_present(forms: Iterable[Form]) -> Iterator[tuple[frozenset[str], Form]]:
    absent: frozenset[str] = frozenset()
    for form in forms:
        yield absent, form
        absent |= {f"NOT {all_of(form.present)}"}


def _either(choices: Iterable[tuple[frozenset[str], Form]]) -> Form:
    """Of forms that are never both chosen and present in the same row."""
    terms, ways = [], []
    for chosen, form in choices:
        needs = chosen | form.present
        ways.append(needs)
        terms += [(replace(t, conditions=t.conditions | needs), c) for t, c in form.terms]
    return _collected(terms, _any_of(ways))
