"""Builds the values that the client computes: types them, and decrypts operands where it must."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from hecache._keys.keys import SecretKey
from hecache.sql._compute.operations import OPERATIONS
from hecache.sql._parse import constants
from hecache.sql._parse.nodes import (
    CASTS,
    Node,
    call_name,
    describe,
    is_aggregate,
    placeholder,
    refuse,
)
from hecache.sql._plan import labels, products, syntax, tokens
from hecache.sql._plan.engine import Engine, Server
from hecache.sql._plan.values import (
    DECRYPT,
    TRUTH,
    Call,
    Clear,
    Constant,
    Revealed,
    Type,
    Value,
    combined,
    constant,
    either,
)
from hecache.sql._types import ClearType

ARITHMETIC: dict[type[Node], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
LOGIC = (exp.Predicate, exp.And, exp.Or, exp.Not)
# The functions that the client computes exactly, by their names in SQL and in OPERATIONS.
_EXACT = {name: name for name in ("ABS", "ROUND", "FLOOR", "CEIL", "NULLIF", "GREATEST", "LEAST")}
_EXACT |= {"CEILING": "CEIL", "MAX": "GREATEST", "MIN": "LEAST"}
_REAL = {name: name for name in ("SQRT", "EXP", "LN", "LOG2", "LOG10", "POWER")} | {"POW": "POWER"}
FUNCTIONS = _EXACT | _REAL | {name: name for name in ("SIGN", "MOD", "TRUNCATE")}
FUNCTIONS["TRUNC"] = "TRUNCATE"
FLOAT_TYPES = ("REAL", "DOUBLE", "FLOAT")
_INTEGER_TYPE = re.compile(r"(BIG|HUGE)?INT(EGER)?|SIGNED( INTEGER)?")
_DECIMAL_TYPE = re.compile(r"(?:DECIMAL|NUMERIC) ?\( ?\d+ ?, ?(\d+) ?\)")
COMPARING = ("NULLIF", "GREATEST", "LEAST")
EQUALITY, RANGE = "a comparison", "a comparison by size"
_FINISHED = "a sum of variances, of products of sums, or of results of division or ROUND"
_RANKING = (RANGE, "ORDER BY", "MIN", "MAX", "GREATEST", "LEAST")


def family_of(name: str | None) -> str | None:
    """Of a function's result, unless that follows its arguments."""
    if name in ("COUNT", "FLOOR", "CEIL", "CEILING", "SIGN"):
        return "int"
    return "float" if name == "AVG" else None


def truth_type(operands: Sequence[Value]) -> Type:
    own = combined(each.type for each in operands)
    return Type(name=own.name, sources=own.sources, is_truth=True, is_private=own.is_private)


def _as_float(value: Value) -> Value:
    return Call("AS FLOAT", args=(value,), type=value.type)


def _finished(name: str, *operands: Value) -> Value:
    kind = combined(each.type for each in operands)
    return Call(name, args=operands, type=replace(kind, is_finished=True))


def _is_clear_quotient(value: Value) -> bool:
    return isinstance(value, Call) and value.name in ("/", "TRUNCATE IF") and not value.type.sources


class Calls:
    """`private` marks an operand of a comparison with a secret, whose constants stay here."""

    def __init__(self, engine: Engine, *, has_key: bool, key: SecretKey | None = None) -> None:
        """`has_key` allows a plan that decrypts, and `key` makes the tokens of constants."""
        self.dialect, self.local = engine.dialect, engine.local
        self.has_key, self.key = has_key, key
        # In files, the key holder is quicker to decrypt a factor than to read the products.
        self._uses_products = isinstance(engine, Server) or not has_key
        self.truncates = self.dialect.integer_test(exp.Null()) is not None

    def plain(self, value: Value, action: str) -> Value:
        """Decrypted, if it is protected. Without the key, the error says that `action` needs it."""
        own = value.type
        if (own.is_encrypted or own.sealed) and not self.has_key:
            what = own.sealed.title if own.sealed else f"encrypted column {own.name!r}"
            raise TypeError(
                f"{action} needs the plaintext of {what}; run the query with the secret key, or "
                "leave this out, decrypt the result with .he.decrypt(key) and finish in pandas"
            )
        if own.sealed:
            # Only categories can have an order other than that of their values.
            is_ranked = action in _RANKING and own.sealed.type.startswith(("category", "dict"))
            return Revealed(is_ranked, args=(value,), type=replace(own, sealed=None))
        if not (own.is_encrypted or own.is_finished):
            return value
        return Call(
            DECRYPT, action, args=(value,), type=replace(own, is_encrypted=False, is_finished=False)
        )

    def unsealed(self, value: Value, action: str) -> Value:
        """As `plain`, but an encrypted number stays one."""
        return self.plain(value, action) if value.type.sealed else value

    def token(self, value: Value) -> Value | None:
        """The bytes of a token, which are equal where the values are."""
        if not (value.type.sealed and value.type.sealed.domain is not None):
            return None
        if tokens.is_token(value):
            return value.args[0]
        return Call("TOKEN", args=(value,), type=Type(is_text=True))

    def comparable(self, value: Value, action: str, *, as_float: bool = True) -> Value:
        """A column of floats compares as the floats that it decrypts to, so its 0.1 equals 0.1."""
        own = self.plain(value, action)
        if as_float and own.type.picks_floats:
            return _as_float(own)
        if own.type.is_label and own.type.is_text and own.args and not self.truncates:
            # Only SQLite leaves the options of a choice in their own types.
            own = Call("OF ONE TYPE", args=(own,), type=own.type)
        return Call("BY CODE POINT", args=(own,), type=own.type) if own.type.is_collated else own

    def label(self, value: Value) -> Value:
        """A value of any type. A constant stays on the client, since it may name a threshold."""
        if not (isinstance(value, Clear) and constants.is_constant(value.node)):
            return value
        own = constants.constant(value.node)
        if isinstance(own, Decimal) and not self.dialect.has_decimals:
            own = float(own)
        return constant(own) if isinstance(own, constants.Number | str | None) else value

    def number(self, value: Value, private: bool = False) -> Value:
        """The value as a number. Clear arithmetic moves to the client, which keeps it exact."""
        if isinstance(value, Clear):
            return self._taken_apart(value, private)
        if column := value.type.sealed:
            if value.type.is_text:
                raise TypeError(
                    f"{column.title} holds {column.kind}, so it cannot be computed with as a "
                    "number; CAST it to one"
                )
            return self.plain(value, "arithmetic")
        if isinstance(value, Constant) and value.type.is_text:
            constants.number(placeholder(value.value))
        if not isinstance(value, Call) or not (private or value.type.is_label):
            self._require_number(value)
            return value
        if value.type.is_truth or value.name == "TRUNCATE IF":
            return value
        last = len(value.args) - 1
        args = tuple(
            each if value.name == "CASE" and i % 2 == 0 and i < last else self.number(each, private)
            for i, each in enumerate(value.args)
        )
        return replace(value, args=args, type=replace(value.type, is_label=False))

    def _require_number(self, value: Value) -> None:
        if value.type.is_text and isinstance(column := value.type.column, ClearType):
            raise TypeError(
                f"column {value.type.name!r} holds {column.kind}, so it cannot be computed with an "
                "encrypted value; CAST it to a number"
            )

    def _taken_apart(self, value: Clear, private: bool) -> Value:
        node, name = value.node.unnest(), call_name(value.node.unnest())
        if constants.is_constant(node):
            return constant(constants.shortest(constants.number(node)))
        parts = value.parts
        if parts and (type(node) in ARITHMETIC and (private or not isinstance(node, exp.Div))):
            return self.arithmetic(ARITHMETIC[type(node)], *parts, private=private)
        if parts and isinstance(node, exp.Neg):
            return self.negative(parts[0], private)
        if parts and (isinstance(node, exp.Case) or name in ("IF", "IIF")):
            return self.number(self.case(parts), private)
        if parts and name in ("COALESCE", "IFNULL"):
            return self.number(self.coalesce(parts), private)
        if isinstance(node, LOGIC) or (parts and name in CASTS and parts[0].type.is_truth):
            return value
        if private and parts and name in _EXACT and not is_aggregate(node):
            return self.function(name, parts, private)
        if private and parts and isinstance(node, exp.Mod):
            return self.remainder([self.number(each, private) for each in parts])
        self._require_number(value)
        sent = node.walk(prune=lambda n: is_aggregate(n) or isinstance(n, exp.Query | exp.Window))
        # Whatever has no parts is a key or a result of the engine's, which has seen it anyway.
        if (
            private
            and parts
            and any(isinstance(each, exp.Literal | exp.Placeholder) for each in sent)
        ):
            refuse(
                f"{describe(node)} of constants in a comparison with an encrypted value",
                "it would show them to the database, so work it out in Python",
            )
        return value

    def linear(self, value: Value) -> Value:
        """A number that can be summed."""
        own = self.number(value)
        return self.plain(own, _FINISHED) if own.type.is_finished else own

    def _operand(self, value: Value, private: bool) -> Value:
        """The key holder finishes a variance at once. With no key, steps are added to it."""
        own = self.number(value, private)
        return self.linear(own) if self.has_key and own.type.is_finished else own

    def leaves_finishing(self, value: Value) -> bool:
        """Whether a step that is not linear in the value has to wait for decryption."""
        return value.type.is_encrypted and not self.has_key

    def negative(self, value: Value, private: bool = False) -> Value:
        own = self._operand(value, private)
        kind = replace(combined([own.type]), has_squares=own.type.has_squares)
        return Call("NEGATE", args=(own,), type=replace(kind, picks_floats=own.type.picks_floats))

    def _product(self, a: Value, b: Value) -> Value:
        """Of two encrypted values."""
        kind = combined([a.type, b.type])
        if kind.is_summed or kind.is_finished:
            if not self.has_key:
                return _finished("*", a, b)
        elif self._uses_products and (product := products.stored(a, b)):
            return product
        elif not self.has_key:
            raise TypeError(
                f"the product of {a.type.name!r} and {b.type.name!r} needs the plaintext of one, "
                "since it is not stored for these rows. Encrypt the table with products=, and "
                "multiply values of one row, not those that a join or LAG puts together; or run "
                "the query with the secret key"
            )
        return self.arithmetic("*", a, self.plain(b, "the product of two encrypted values"))

    def arithmetic(self, name: str, a: Value, b: Value, *, private: bool = False) -> Value:
        a, b = self._operand(a, private), self._operand(b, private)
        if name == "/" and self.leaves_finishing(b):
            ratio = _finished(name, a, b)
            return replace(ratio, type=ratio.type.of_family("float"))
        if name == "/":
            b = self.plain(b, "division by an encrypted value, as in a ratio of sums,")
        elif name == "*" and a.type.is_encrypted and b.type.is_encrypted:
            return self._product(a, b)
        hidden = [each.type for each in (a, b) if each.type.is_encrypted]
        kind = combined([a.type, b.type])
        kind = replace(kind, has_squares=len(hidden) == 1 and hidden[0].has_squares)
        if name != "/":
            return Call(name, args=(a, b), type=kind)
        if kind.is_secret or not self.truncates:
            family = frozenset(["float" if kind.sources else "fraction"])
            return Call(name, args=(a, b), type=replace(kind, families=family))
        kind = self.quotient_type(kind)
        whole = self.logic("AND", [self._is_integer(a), self._is_integer(b)])
        return Call("TRUNCATE IF", args=(Call(name, args=(a, b), type=kind), whole), type=kind)

    def root(self, value: Value) -> Value:
        """A square root to 128 bits. SQL's own SQRT is worked out in doubles."""
        operand = value if self.leaves_finishing(value) else self.plain(value, "CORR")
        own = _finished("ROOT", operand)
        return own if own.type.is_encrypted else self.plain(own, "CORR")

    def quotient_type(self, operands: Type) -> Type:
        """Of clear values."""
        is_whole = self.truncates and operands.families <= {"int"}
        return operands.of_family("int" if is_whole else "fraction")

    def _is_integer(self, value: Value) -> Value:
        """In which rows the engine would hold a clear value as an integer, and so truncate."""
        match value:
            case Constant():
                return constant(isinstance(value.value, int))
            case Clear() if test := self.dialect.integer_test(value.node):
                return Clear(test, type=TRUTH)
            case _ if value.type.is_truth:
                return constant(True)
            case Call(name="TRUNCATE IF"):
                return value.args[1]
            case Call(name="CASE", args=(*pairs, default)):
                pairs[1::2] = map(self._is_integer, pairs[1::2])
                return self.case([*pairs, self._is_integer(default)])
            case Call(name="COALESCE"):
                present = [self.logic("NOT", [self.is_null(each)]) for each in value.args]
                branches = zip(present, map(self._is_integer, value.args), strict=True)
                return self.case([*(each for pair in branches for each in pair), constant(None)])
            case Call(name="NULLIF"):
                return self._is_integer(value.args[0])
            case Call() if value.name != "ROUND" and "float" not in value.type.families:
                return self.logic("AND", list(map(self._is_integer, value.args)))
        if isinstance(value, Call) or value.type.families != {"int"}:
            return constant(False)
        return Call("IS INTEGER", args=(value,), type=TRUTH)

    def truth(self, value: Value) -> Value:
        if value.type.is_truth:
            return value
        if not isinstance(value, Clear):
            return self.plain(value, "a condition")
        one, zero = syntax.number(1), syntax.number(0)
        node = syntax.case([(value.node, one), (syntax.negated(value.node), zero)])
        return Clear(node, type=TRUTH)

    def logic(self, name: str, operands: Sequence[Value]) -> Value:
        return Call(name, args=tuple(map(self.truth, operands)), type=truth_type(operands))

    def is_null(self, value: Value) -> Value:
        """Nulls are public, so this needs no key."""
        return Call("IS NULL", args=(value,), type=TRUTH)

    def compared(self, operands: Sequence[Value], action: str) -> list[Value]:
        types = [each.type for each in operands]
        own = either(types)
        own.withhold()
        if action in (EQUALITY, "IN") and own.sealed and own.sealed.domain is not None:
            return [self.token(each) or self.label(each) for each in operands]
        columns = [each.sealed for each in types if each.sealed and each.sealed.domain is not None]
        if columns and not self.has_key and (reason := labels.difference(columns)):
            raise TypeError(
                f"{reason}, so their tokens never match; tokenize both under one key and one "
                "domain, as in tokenize={column: domain}, or run the query with the secret key"
            )
        operands = [self.unsealed(each, action) for each in operands]
        if own.is_secret or (own.sources and not own.is_text):
            operands = [self.number(each, True) for each in operands]
        # What is computed from encrypted floats is exact, and so must be what it meets.
        as_float = all(each.column or each.picks_floats or not each.is_secret for each in types)
        if own.picks_floats:
            operands = [_as_float(v) if _is_clear_quotient(v) else v for v in operands]
        return [self.comparable(self.label(v), action, as_float=as_float) for v in operands]

    def compare(self, name: str, a: Value, b: Value) -> Value:
        is_range = name not in ("=", "<>") and bool(a.type.sealed or b.type.sealed)
        operands = self.compared([a, b], RANGE if is_range else EQUALITY)
        return Call(name, args=tuple(operands), type=truth_type(operands))

    def choices(self, options: Sequence[Value]) -> tuple[list[Value], Type]:
        """Values of which each row takes one, and the type of that."""
        (together := either(each.type for each in options)).withhold()
        if not together.sealed:
            action = "a choice between values that are not protected alike"
            options = [self.unsealed(each, action) for each in options]
        is_label = all(each.type.is_label or not each.type.sources for each in options)
        own = [self.label(each) if is_label else self.number(each) for each in options]
        return own, replace(either(each.type for each in own), is_label=is_label)

    def case(self, parts: Sequence[Value]) -> Value:
        """Of a test and a result for each branch, and then the default."""
        tests = list(map(self.truth, parts[:-1:2]))
        results, kind = self.choices([*parts[1::2], parts[-1]])
        asked = combined([kind, truth_type(tests)])
        args = (*(each for pair in zip(tests, results, strict=False) for each in pair), results[-1])
        kind = replace(kind, name=asked.name, sources=asked.sources, is_private=asked.is_private)
        return Call("CASE", args=args, type=kind)

    def coalesce(self, options: Sequence[Value]) -> Value:
        own, kind = self.choices(options)
        return Call("COALESCE", args=tuple(own), type=kind)

    def function(self, written: str, operands: Sequence[Value], private: bool = False) -> Value:
        name = FUNCTIONS[written]
        if not OPERATIONS[name].fewest <= len(operands) <= OPERATIONS[name].most:
            raise ValueError(f"{written} does not take {len(operands)} arguments")
        if name in COMPARING:
            own = self.compared([self.number(v, True) if private else v for v in operands], written)
            kind = either(each.type for each in own)
            if name != "NULLIF" and self.dialect.extremes_skip_nulls:
                own = [Call("COALESCE", args=(each, *own), type=kind) for each in own]
            return Call(name, args=tuple(own), type=replace(kind, is_label=kind.is_text))
        own = [self.unsealed(v, written) if not v.type.is_text else v for v in operands]
        if name == "ROUND" and self.leaves_finishing(own[0]):
            places = [self.number(each) for each in own[1:]]
            if all(isinstance(v, Constant) and type(v.value) is int for v in places):
                return _finished(name, self.number(own[0]), *places)
        own = [self.plain(self.number(each, private), written) for each in own]
        kind = combined(each.type for each in own)
        kind = replace(kind, picks_floats=name == "ABS" and own[0].type.picks_floats)
        family = "float" if written in _REAL else family_of(name)
        return Call(name, args=tuple(own), type=kind.of_family(family) if family else kind)

    def remainder(self, operands: Sequence[Value]) -> Value:
        """An engine that truncates quotients takes the remainder of whole numbers."""
        own = [self.plain(each, "MOD") for each in operands]
        whole = [self.function("TRUNCATE", [each]) for each in own if self.truncates]
        return self.function("MOD", whole or own)

    def whole_quotient(self, operands: Sequence[Value]) -> Value:
        own = [self.plain(self.number(each), "integer division") for each in operands]
        return Call(
            "//", args=tuple(own), type=combined(each.type for each in own).of_family("int")
        )

    def cast(self, value: Value, target: str) -> Value | None:
        if target in FLOAT_TYPES:
            own = self.number(value)
            kind = replace(own.type.of_family("float"), has_squares=own.type.has_squares)
            return replace(own, type=kind)
        if self.dialect.has_decimals and (places := _DECIMAL_TYPE.fullmatch(target)):
            own = self.function("ROUND", [self.plain(value, "CAST"), constant(int(places[1]))])
            return replace(own, type=own.type.of_family("decimal"))
        if _INTEGER_TYPE.fullmatch(target):
            own = self.plain(value, "CAST")
            own = self.function("TRUNCATE" if self.truncates else "ROUND", [own])
            return replace(own, type=own.type.of_family("int"))
        return None
