"""Numbers that fill a whole Paillier plaintext, as other libraries make them.

A slot of a column holds 61 bits, and python-paillier's floats take 128 and more. So these are kept
beside columns: as one ciphertext, with an exact bound on its plaintext.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from hecache import _core
from hecache._column import arithmetic, decryption, row_map
from hecache._column.number import EncryptedNumber, _operator, refusal, scalar_operand
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._numbers import integers, number_type
from hecache._numbers.number_type import NumberType
from hecache.errors import CapacityError, CorruptDataError, WrongKeyError


class Part(NamedTuple):
    """`unit` times the signed plaintext of `residue`, whose magnitude is at most `bound`."""

    residue: int
    bound: int
    unit: Fraction


@dataclass(frozen=True)
class Context:
    scheme: _core.Scheme
    key_id: str

    def modulus(self) -> int:
        n, s = _core.paillier_modulus(self.scheme)
        if s != 1:
            raise ValueError(f"python-paillier has no s={s}; use a key from he.Paillier(s=1)")
        return n

    def require(self, key_id: str | None) -> None:
        if key_id not in (None, self.key_id):
            raise WrongKeyError(
                f"the value was encrypted under key {self.key_id:.8}, not {key_id:.8}; use the key "
                "that encrypted it throughout"
            )

    def checked(self, bound: int) -> int:
        # Damage gives a random plaintext, which then passes the bound with probability 2^-128.
        if bound >= self.modulus() >> 129:
            raise CapacityError(
                "the number could outgrow its Paillier plaintext; give he.phe.loads a smaller "
                "bound=, or use operands that are closer in scale"
            )
        return bound

    def total(self, parts: Sequence[Part], unit: Fraction, *, fresh: bool = False) -> Part:
        """Their sum, in a `unit` that divides each of theirs."""
        weights = [int(part.unit / unit) for part in parts]
        bound = self.checked(sum(abs(w) * p.bound for p, w in zip(parts, weights, strict=True)))
        powers = [(part.residue, w) for part, w in zip(parts, weights, strict=True)]
        return Part(_core.paillier_combine(self.scheme, powers, fresh), bound, unit)

    def parts(self, column: NumericColumn) -> list[Part]:
        """A row of a column as parts that add up to it."""
        self.require(column.key_id)
        arithmetic.require_linear(column)
        own = column.values
        denominator = _only(own.denominator)
        # 1 + n is an encryption of one.
        parts = [Part(1 + self.modulus(), 1, Fraction(_only(own.offset), denominator))]
        for term in own.terms:
            slot = int(row_map.slot_array(term.slots)[0])
            bare = [] if slot < 0 else _core.paillier_bare_parts(term.store, slot)
            if bare is None:
                raise ValueError(
                    "the number shares its ciphertext with other slots, which python-paillier "
                    "cannot tell apart; encrypt the column with packed=False"
                )
            unit = Fraction(_only(term.weights), denominator)
            parts += [Part(c, math.ceil(bound), unit * 2**shift) for c, shift, bound in bare]
        return parts


def _only(values: integers.Integers) -> int:
    return values if isinstance(values, int) else int(values[0])


def common_unit(parts: Sequence[Part]) -> Fraction:
    """The largest that divides every part's."""
    numerator = math.gcd(*(part.unit.numerator for part in parts))
    return Fraction(numerator or 1, math.lcm(*(part.unit.denominator for part in parts)))


class WholeNumber(EncryptedNumber):
    __slots__ = ("_context", "_part", "_type")

    def __init__(self, context: Context, part: Part, kind: NumberType) -> None:
        if max(abs(part.unit.numerator), part.unit.denominator).bit_length() > integers.MAX_BITS:
            raise CapacityError(
                f"the exact result needs a scale of more than {integers.MAX_BITS} bits; round the "
                "clear operands first"
            )
        self._context, self._part, self._type = context, part, kind

    @property
    def _column(self) -> NoReturn:
        raise TypeError(
            "a number from python-paillier is too wide for a column; add such numbers with sum(), "
            "or have the key holder decrypt them and encrypt the column"
        )

    # It is the row of no column, so it starts no chain.
    __add__, __mul__ = _operator(arithmetic.add), _operator(arithmetic.multiply)
    # Python tries a subclass's reflected operator first only if the subclass has its own.
    __radd__ = _operator(arithmetic.add, True)
    __rsub__ = _operator(arithmetic.subtract, True)
    __rmul__ = _operator(arithmetic.multiply, True)
    __rtruediv__ = _operator(arithmetic.divide, True)
    __pow__ = refusal("a power of a number from python-paillier")

    def __neg__(self) -> WholeNumber:
        return self._scaled(Fraction(-1), self._type)

    def __pos__(self) -> WholeNumber:
        return self

    def _scaled(self, factor: Fraction, kind: NumberType) -> WholeNumber:
        return WholeNumber(self._context, self._part._replace(unit=self._part.unit * factor), kind)

    def _combine(self, operation: arithmetic.Operation, other: Any, reflected: bool) -> Any:
        if isinstance(other, WholeNumber):
            self._context.require(other._context.key_id)
            parts, kind = [other._part], other._type
        elif (column := scalar_operand(other)) is None:
            return NotImplemented
        elif column.null_mask()[0]:
            return math.nan
        else:
            parts, kind = self._context.parts(column), column.type
        kind = number_type.common([self._type, kind]).widened()

        if operation in (arithmetic.add, arithmetic.subtract):
            left, right = (parts, [self._part]) if reflected else ([self._part], parts)
            if operation is arithmetic.subtract:
                right = [part._replace(unit=-part.unit) for part in right]
            total = self._context.total(left + right, common_unit(left + right))
            return WholeNumber(self._context, total, kind)
        if isinstance(other, EncryptedNumber) or (reflected and operation is arithmetic.divide):
            raise TypeError(
                "an encrypted value can be multiplied or divided only by a clear one; decrypt first"
            )
        if operation is arithmetic.multiply:
            return self._scaled(parts[0].unit, kind)
        if not parts[0].unit:
            raise ZeroDivisionError("the divisor is zero")
        return self._scaled(1 / parts[0].unit, kind.widened("float"))

    def _decrypt(self, key: _core.SecretKey, what: str, exact: bool) -> Any:
        self._context.require(key.key_id)
        plaintext = _core.paillier_decrypt(key, self._part.residue)
        if abs(plaintext) > self._part.bound:
            raise CorruptDataError(
                f"{what} is past its bound: a number from python-paillier is damaged, is under "
                "another key, or is larger than he.phe.loads was told; check the key and bound="
            )
        value = plaintext * self._part.unit
        plain = NumericColumn(Linear(1, (), value.numerator, value.denominator), self._type)
        return decryption.decrypt_number(plain, key, exact=exact)

    def __repr__(self) -> str:
        return f"<encrypted {self._type.name} under key {self._context.key_id:.8}>"


def to_bytes(number: WholeNumber) -> bytes:
    residue, bound, unit = number._part
    numbers = number._context.modulus(), residue, bound, unit.numerator, unit.denominator
    return _core.write_column(json.dumps([number._type.name, *map(hex, numbers)]).encode(), [])


def from_bytes(data: bytes) -> WholeNumber:
    name, *numbers = json.loads(_core.read_column(data)[0])
    n, residue, bound, numerator, denominator = (int(each, 16) for each in numbers)
    key = _core.paillier_public_key(n)
    part = Part(residue, bound, Fraction(numerator, denominator))
    return WholeNumber(Context(key.scheme, key.key_id), part, number_type.parse(name))
