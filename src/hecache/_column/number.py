"""One encrypted number, and the operators that it shares with arrays."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from hecache import _core
from hecache._column import arithmetic, chains, compaction, decryption, finishing
from hecache._column.numeric import NumericColumn, from_clear
from hecache._numbers import clear, number_type

# A library that holds numbers as objects may export their text, or drop the error of hashing or
# comparing one. The layer for that library lists a check here, which raises or warns if so.
TEXT_GUARDS: list[Callable[[], None]] = []
HASH_GUARDS: list[Callable[[], None]] = []
COMPARISON_GUARDS: list[Callable[[], None]] = []
# Each says whether a library is only checking a divisor for zero, which decryption does instead.
ZERO_CHECKS: list[Callable[[], bool]] = []


def refuse(action: str, error: type[Exception] = TypeError) -> NoReturn:
    raise error(
        f"{action} needs the plaintext; decrypt first, with .he.decrypt(key) or "
        "key.decrypt(value), or use a clear column"
    )


def refuse_text() -> NoReturn:
    raise TypeError(
        "text and cells cannot hold encrypted values, so they would be lost; save the table with "
        ".he.to_parquet(path), or decrypt it first"
    )


class NotJson(set[None]):
    """Stops UltraJSON's writer.

    That C code drops an error from any of its hooks, or crashes on it. It passes one on only while
    it steps through a container.
    """

    def __iter__(self) -> Iterator[None]:
        return iter(refuse_text, None)


def refusal(action: str) -> Any:
    """A method that refuses."""

    def method(self: object, *args: object, **kwargs: object) -> NoReturn:
        refuse(action)

    method.__doc__ = f"Raises TypeError: {action} needs the plaintext."
    return method


def _operator(operation: arithmetic.Operation, reflected: bool = False) -> Any:
    def method(self: Operators, other: object) -> Any:
        return self._combine(operation, other, reflected)

    return method


class Operators:
    """What can be done without the key works, and the rest says why not."""

    __slots__ = ()

    def _combine(self, operation: arithmetic.Operation, other: Any, reflected: bool) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _operator(arithmetic.add), _operator(arithmetic.add, True)
    __sub__, __rsub__ = _operator(arithmetic.subtract), _operator(arithmetic.subtract, True)
    __mul__, __rmul__ = _operator(arithmetic.multiply), _operator(arithmetic.multiply, True)
    __truediv__, __rtruediv__ = _operator(arithmetic.divide), _operator(arithmetic.divide, True)

    def __neg__(self) -> Any:
        return self._combine(lambda own, _: finishing.negate(own), 0, False)

    def __pos__(self) -> Any:
        return self._combine(lambda own, _: own, 0, False)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refusal("comparing encrypted values")
    __hash__ = refusal("hashing an encrypted value")
    __abs__ = refusal("the magnitude of an encrypted value")
    __floor__ = __ceil__ = __trunc__ = refusal("rounding an encrypted value")
    __floordiv__ = __rfloordiv__ = refusal("floor division of an encrypted value")
    __mod__ = __rmod__ = __divmod__ = __rdivmod__ = refusal("a remainder of an encrypted value")
    __pow__, __rpow__ = _operator(arithmetic.power), refusal("a power with an encrypted exponent")
    __invert__ = __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = refusal(
        "logic on encrypted values"
    )


class EncryptedNumber(Operators):
    """One encrypted value: a row of a column, or a sum. `key.decrypt(number)` opens it.

    It can be added to others under its key, combined with clear numbers, and pickled.
    """

    __slots__ = ("_held", "_row")
    # NumPy's and pandas' arrays then leave mixed arithmetic to this class.
    __array_priority__ = 100
    __pandas_priority__ = 1400

    def __init__(self, source: NumericColumn | chains.Chain, row: int = 0) -> None:
        self._held = source
        self._row = row

    @property
    def _source(self) -> NumericColumn:
        held = self._held
        if isinstance(held, tuple):
            held = self._held = chains.worked_out(held)
        return held

    @property
    def _column(self) -> NumericColumn:
        if len(self._source) == 1:
            return self._source
        return self._source.select(slice(self._row, self._row + 1))

    def _combine(self, operation: arithmetic.Operation, other: Any, reflected: bool) -> Any:
        # NumPy goes on adding after a null, which need not work out each of the other rows.
        if isinstance(self._held, tuple) and operation is arithmetic.add and clear.is_null(other):
            return math.nan
        operand = scalar_operand(other)
        if operand is None:
            return beside_array(other, self, operation, reflected)
        pair = (operand, self._column) if reflected else (self._column, operand)
        return box(chains.kept_small(finishing.apply(operation, *pair)))

    def __round__(self, ndigits: int | None = None) -> Any:
        """The key holder rounds, and so also sees the value before that."""
        result = finishing.rounded(self._column, ndigits or 0)
        return box(result if ndigits is not None else replace(result, type=number_type.INT))

    def _as_link(self) -> chains.Chain | None:
        """This number as a chain of one step, if it is a row of a column or a multiple of one."""
        held = self._held
        if isinstance(held, tuple):
            return held if held[3] is None else None
        if held.values.size > 1 and not held.is_finished:
            return held, self._row, None, None, 1
        return None

    def _times(self, other: Any, reflected: bool = False) -> Any:
        link = self._as_link()
        if link is None or link[2] is not None or not chains.is_weight(other):
            return self._combine(arithmetic.multiply, other, reflected)
        return EncryptedNumber((link[0], link[1], other, None, 1))

    __mul__, __rmul__ = _times, functools.partialmethod(_times, reflected=True)

    def __add__(self, other: Any) -> Any:
        if type(other) is EncryptedNumber and (link := other._as_link()):
            column, row, weight, _, _ = link
            held = self._held
            if isinstance(held, tuple) and held[0] is column and held[4] < chains.MAX_LENGTH:
                return EncryptedNumber((column, row, weight, held, held[4] + 1))
            own = self._column
            if own.key_id == column.key_id and not own.is_finished:
                return EncryptedNumber((column, row, weight, own, 1))
        return self._combine(arithmetic.add, other, False)

    def _compare(self, other: object) -> NoReturn:
        # A library that takes the refusal to mean "unequal" is right about anything but a number.
        if isinstance(other, EncryptedNumber | numbers.Number | np.bool_):
            for guard in COMPARISON_GUARDS:
                guard()
        refuse("comparing encrypted values")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare

    def __eq__(self, other: object) -> bool:
        return False if any(check() for check in ZERO_CHECKS) else self._compare(other)

    def compact(self, evaluation: Any = None, *, hide_query: bool = False) -> EncryptedNumber:
        """The same number in a ciphertext of its own, as `Series.he.compact` does it."""
        return EncryptedNumber(compaction.compactor(evaluation, hide_query)(self._column))

    def _decrypt(self, key: _core.SecretKey, what: str, exact: bool) -> Any:
        decryption.require_key(self._column, key, what)
        return decryption.decrypt_number(self._column, key, exact=exact)

    __float__ = __int__ = __complex__ = refusal("turning an encrypted value into a number")
    __bool__ = refusal("the truth of an encrypted value")

    def __repr__(self) -> str:
        key_id = self._source.key_id
        return f"<encrypted {self._source.type.name}{f' under key {key_id:.8}' if key_id else ''}>"

    def __str__(self) -> str:
        for guard in TEXT_GUARDS:
            guard()
        return "<encrypted; text does not keep the value>"

    def __hash__(self) -> NoReturn:
        for guard in HASH_GUARDS:
            guard()
        refuse("hashing an encrypted value")

    def toDict(self) -> dict[str, NotJson]:
        """UltraJSON, which pandas writes with, would otherwise give an empty object."""
        return {"": NotJson()}

    def __format__(self, spec: str) -> str:
        if spec[-1:] in set("bdeEfFgGnoxX%,_"):
            refuse("formatting an encrypted value as a number")
        return format(str(self), spec)


@functools.singledispatch
def beside_array(
    array: Any, number: EncryptedNumber, operation: arithmetic.Operation, reflected: bool
) -> Any:
    """Arithmetic between a number and an array, for each type of array that is registered."""
    return NotImplemented


def box(column: NumericColumn, row: int = 0) -> Any:
    """A row as an EncryptedNumber, or NaN if it is null."""
    if column.nulls is not None and column.nulls[row]:
        return math.nan
    return EncryptedNumber(column, row)


def scalar_operand(value: object) -> NumericColumn | None:
    """An encrypted number, a clear number or a null as one row, and None for anything else."""
    if isinstance(value, EncryptedNumber):
        return value._column
    if not clear.is_number(value) and not clear.is_null(value):
        return None
    try:
        return from_clear(clear.from_number(value))
    except clear.RowError as error:
        raise error.at("the clear operand") from None
