"""A linear value of a row, multiplied out into exact terms that a server can sum.

SQLite and DOUBLE columns would round 1 - 0.07, so the server is never left to add or multiply the
clear parts: price * (1 - discount) becomes the two terms price and -price * discount.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from sqlglot import exp

from hecache.sql._parse import constants
from hecache.sql._parse.nodes import Node, call, placeholder
from hecache.sql._plan import products, syntax
from hecache.sql._plan.values import Call, Clear, Constant, Sealed, Stored, Value

_MAX_TERMS = 128
_NEVER = syntax.binary(exp.EQ, syntax.number(1), syntax.number(0))
_OPERATORS: dict[str, type[Node]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}

# Tests that must all hold, each once, in the order that they were met.
Tests = tuple[Node, ...]


class NotLinear(Exception):
    """The client has to compute the value from the rows."""


def _both(*tests: Tests) -> Tests:
    return tuple(dict.fromkeys(test for each in tests for test in each))


@dataclass(frozen=True)
class Term:
    """Where its conditions hold: its encrypted column, if any, times factors over divisors."""

    stored: tuple[Stored, ...] = ()
    conditions: Tests = ()
    factors: tuple[Clear, ...] = ()
    divisors: tuple[Value, ...] = ()

    def times(self, other: Term) -> Term:
        stored = self.stored + other.stored
        if len(stored) > 1:
            if (product := products.of_columns(*stored)) is None:
                raise NotLinear
            stored = (product,)
        return Term(
            stored,
            _both(self.conditions, other.conditions),
            self.factors + other.factors,
            self.divisors + other.divisors,
        )


@dataclass(frozen=True)
class Form:
    """A sum of terms with coefficients. It is NULL unless all of `present` hold."""

    terms: tuple[tuple[Term, Fraction], ...] = ()
    present: Tests = ()

    def plus(self, other: Form) -> Form:
        return _collected([*self.terms, *other.terms], _both(self.present, other.present))

    def scaled(self, factor: Fraction | int) -> Form:
        return _collected(((term, own * factor) for term, own in self.terms), self.present)

    def times(self, other: Form) -> Form:
        pairs = ((a.times(b), x * y) for a, x in self.terms for b, y in other.terms)
        return _collected(pairs, _both(self.present, other.present))

    def squared(self) -> Form:
        return self.times(self)

    def guarded(self) -> list[tuple[Term, Fraction]]:
        """The terms, each for the rows in which the whole is not NULL."""
        return [(term.times(Term(conditions=self.present)), own) for term, own in self.terms]


def _collected(terms: Iterable[tuple[Term, Fraction]], present: Tests) -> Form:
    sums: dict[Term, Fraction] = defaultdict(Fraction)
    for term, coefficient in terms:
        sums[term] += coefficient
    if len(sums) > _MAX_TERMS:
        raise NotLinear
    return Form(tuple(each for each in sums.items() if each[1]), present)


def _single(term: Term, *present: Node) -> Form:
    return Form(((term, Fraction(1)),), present)


def _any_of(ways: Iterable[Tests]) -> Tests:
    return (syntax.connected(exp.Or, map(syntax.all_of, ways)),)


def expand(value: Value) -> Form:
    """Constants stay on the client, except inside conditions, clear calls and clear divisors."""
    match value:
        case Constant(value=None):
            return Form((), (_NEVER,))
        case Constant(value=number) if isinstance(number, constants.Number):
            return _single(Term()).scaled(constants.as_fraction(number))
        case Clear():
            return _single(Term(factors=(value,)), syntax.not_null(value.node))
        case Stored() if value.column.shows_nulls:
            return _single(Term((value,)), syntax.not_null(_node(value.pointer[-1])))
        case Call(name="NEGATE", args=(own,)):
            return expand(own).scaled(-1)
        case Call(name="+" | "-", args=(a, b)):
            return expand(a).plus(expand(b).scaled(1 if value.name == "+" else -1))
        case Call(name="*", args=(a, b)):
            return expand(a).times(expand(b))
        case Call(name="/", args=(a, b)):
            return expand(a).times(_reciprocal(b))
        case Call(name="CASE", args=(*pairs, default)):
            tests = [(_node(test), syntax.number(i)) for i, test in enumerate(pairs[::2])]
            chosen = syntax.case(tests, syntax.number(len(tests)))
            return _either(
                ((syntax.binary(exp.EQ, chosen, syntax.number(i)),), expand(each))
                for i, each in enumerate([*pairs[1::2], default])
            )
        case Call(name="COALESCE"):
            forms = list(map(expand, value.args))
            # Saying which of them is present would double the conditions at each level.
            present = _any_of(form.present for form in forms)
            return replace(_either(_first_present(forms)), present=present)
    raise NotLinear


def presence(value: Value) -> Node | None:
    """The engine's test of whether the value is not NULL, if it can tell."""
    if isinstance(value, Sealed):
        return syntax.not_null(_node(value.pointer[0])) if value.column.shows_nulls else None
    try:
        return syntax.all_of(expand(value).present)
    except NotLinear:
        return None


def _node(value: Value) -> Node:
    """A value that is made of clear ones, for the engine to compute."""
    match value:
        case Clear():
            return value.node
        case Constant() if not value.type.is_encrypted:
            return placeholder(value.value)
        case Call(name="NEGATE", args=(own,)):
            return exp.Neg(this=syntax.enclosed(_node(own)))
        case Call(name="+" | "-" | "*"):
            return syntax.binary(_OPERATORS[value.name], *map(_node, value.args))
        case Call(name="COALESCE"):
            return call("COALESCE", *map(_node, value.args))
        case Call(name="CASE"):
            *pairs, default = map(_node, value.args)
            return syntax.case(zip(pairs[::2], pairs[1::2], strict=True), default)
    raise NotLinear


def _reciprocal(divisor: Value) -> Form:
    """As in SQL, division by zero gives NULL."""
    form = expand(divisor)
    if isinstance(divisor, Constant):
        return _single(Term()).scaled(1 / form.terms[0][1]) if form.terms else Form((), (_NEVER,))
    not_zero = syntax.binary(exp.NEQ, _node(divisor), syntax.number(0))
    return _single(Term(divisors=(divisor,)), *form.present, not_zero)


def _first_present(forms: Iterable[Form]) -> Iterator[tuple[Tests, Form]]:
    absent: Tests = ()
    for form in forms:
        yield absent, form
        absent += (syntax.negated(syntax.all_of(form.present)),)


def _either(choices: Iterable[tuple[Tests, Form]]) -> Form:
    """Of forms that are never both chosen and present in the same row."""
    terms, ways = [], []
    for chosen, form in choices:
        ways.append(needs := _both(chosen, form.present))
        terms += [(term.times(Term(conditions=needs)), own) for term, own in form.terms]
    return _collected(terms, _any_of(ways))
