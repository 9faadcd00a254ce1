"""An encrypted array of any shape: a column with its elements in C order."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from hecache import _core
from hecache._arrays import running
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column import (
    answers,
    arithmetic,
    compaction,
    decryption,
    encryption,
    products,
    reductions,
)
from hecache._column.error_bounds import error_bound
from hecache._column.number import EncryptedNumber, Operators, box, refusal, refuse, scalar_operand
from hecache._column.numeric import NumericColumn, from_clear
from hecache._column.sums import Groups
from hecache._keys import keys
from hecache._numbers import clear
from hecache._numbers.integers import Array, Indices

Shape = tuple[int, ...]

# NumPy's functions and ufuncs that work on tensors. functions.py lists them.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}

# About what the positions, weights and groups of one element take while it is computed.
_BYTES_OF_AN_ELEMENT = 64


class EncryptedTensor(Operators):
    """An encrypted NumPy array, from `key.encrypt(array)`. `key.decrypt(tensor)` opens it.

    It can be indexed, reshaped, added to others under its key, combined with clear numbers and
    summed, by NumPy's rules. It never changes, so threads may share one.
    """

    __slots__ = ("_column", "_shape")
    __pandas_priority__ = 5000

    def __init__(self, column: NumericColumn, shape: Shape) -> None:
        if not isinstance(column, NumericColumn):
            raise TypeError("a tensor comes from key.encrypt(array) or he.loads(data)")
        self._column, self._shape = column, shape

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return len(self._column)

    @property
    def dtype(self) -> np.dtype[Any]:
        """What it decrypts to, unless integers have outgrown that or stand beside a NaN."""
        kind = self._column.type
        is_numpy = kind.backend != "object" and kind.family != "decimal"
        return np.dtype(kind.base if is_numpy else object)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a tensor with no axis has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if self._shape and (type(index) is int or isinstance(index, slice)):
            rest, step = self._shape[1:], math.prod(self._shape[1:])
            shape = _stand_in(self._shape)[index].shape
            rows = range(len(self))[index]
            if isinstance(rows, int) or rows.step == 1:
                first = rows if isinstance(rows, int) else rows.start
                run = slice(first * step, first * step + math.prod(shape))
                taken = EncryptedTensor(self._column.select(run), shape)
                return taken if rest else unboxed(taken)
        # Each axis adds its share of the positions, so the work grows only with the result.
        positions = _stand_in(self._shape)[index].astype(np.int64)
        for axis, length in enumerate(self._shape):
            shares = np.arange(length) * math.prod(self._shape[axis + 1 :])
            shares = shares.reshape(length, *[1] * (self.ndim - axis - 1))
            positions += np.broadcast_to(shares, self._shape)[index]
        return unboxed(gathered(self._column, positions))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("a tensor never changes; build a new one, with np.where or np.concatenate")

    def reshape(self, *shape: Any, order: Any = "C") -> EncryptedTensor:
        """The same elements in another shape."""
        if order not in ("C", "F"):
            raise ValueError(
                f"a tensor has no layout in memory; order is 'C' or 'F', not {order!r}"
            )
        if order == "F":
            return gathered(self._column, positions_of(self).reshape(*shape, order=order))
        return EncryptedTensor(self._column, _stand_in(self._shape).reshape(*shape).shape)

    def ravel(self, order: Any = "C") -> EncryptedTensor:
        """The elements along one axis."""
        return self.reshape(self.size, order=order)

    flatten = ravel

    def transpose(self, *axes: Any) -> EncryptedTensor:
        """With the axes reversed, or in this order."""
        return gathered(self._column, positions_of(self).transpose(*axes))

    @property
    def T(self) -> EncryptedTensor:
        return self.transpose()

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The exact sum over one axis, several or all. A NaN makes its sum NaN."""
        return unboxed(reduced(self, "sum", axis, keepdims))

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The exact mean, likewise."""
        return unboxed(reduced(self, "mean", axis, keepdims))

    def compact(self, evaluation: Any = None, *, hide_query: bool = False) -> EncryptedTensor:
        """The same values in ordinary ciphertexts of their own, as `Series.he.compact` gives."""
        compact = compaction.compactor(evaluation, hide_query)
        return EncryptedTensor(compact(self._column if hide_query else as_stored(self)), self.shape)

    def info(self) -> dict[str, Any]:
        """The `key_id`, the `bytes` of memory, the `error_bound` and the `carried_rows`.

        The last counts the other values that the key holder could read from `he.dumps(tensor)`.
        """
        return {
            "key_id": self._column.key_id,
            "bytes": self._column.memory(),
            "error_bound": error_bound(self._column),
            "carried_rows": answers.carried_rows(as_stored(self)),
        }

    def _combine(self, operation: arithmetic.Operation, other: Any, reflected: bool) -> Any:
        operand = as_tensor(other)
        return combined(operation, *((operand, self) if reflected else (self, operand)))

    def __matmul__(self, other: Any) -> Any:
        return FUNCTIONS[np.matmul](self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return FUNCTIONS[np.matmul](other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _call(ufunc if method == "__call__" else getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return _call(function, inputs, options)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(
            "an encrypted tensor cannot become a NumPy array; decrypt it with key.decrypt(tensor), "
            "or join several with np.stack(tensors)"
        )

    __float__ = __int__ = __complex__ = refusal("turning an encrypted tensor into a number")
    __bool__ = refusal("the truth of an encrypted tensor")
    __contains__ = refusal("searching an encrypted tensor")

    def __copy__(self) -> EncryptedTensor:
        return self

    def __deepcopy__(self, memo: object) -> EncryptedTensor:
        return self

    def __repr__(self) -> str:
        key_id = self._column.key_id
        under = f" under key {key_id:.8}" if key_id else ""
        return f"<encrypted {self._column.type.name} tensor of shape {self._shape}{under}>"


def _call(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    if options.pop("out", None) is not None:
        raise TypeError(
            "an encrypted result cannot be written into an array; write total = total + tensor "
            "in place of += or out="
        )
    if function not in FUNCTIONS:
        owner = getattr(function, "__self__", None)
        prefix = f"{owner.__name__}." if isinstance(owner, np.ufunc) else ""
        refuse(f"NumPy's {prefix}{function.__name__}")
    for name in ("dtype", "casting", "where", "initial", "returned"):
        if options.pop(name, None) is not None:
            raise TypeError(f"{function.__name__} takes no {name}= with a tensor; leave it out")
    return FUNCTIONS[function](*inputs, **options)


def _stand_in(shape: Shape) -> Array:
    """An array that takes no memory, on which NumPy checks an index or a shape."""
    return np.broadcast_to(np.False_, shape)


def _require_room(shape: Shape) -> None:
    size = math.prod(shape)
    require_memory(size * _BYTES_OF_AN_ELEMENT, f"{size:,} elements", "compute them in slices")


def positions_of(tensor: EncryptedTensor) -> Indices:
    return np.arange(tensor.size).reshape(tensor.shape)


def gathered(column: NumericColumn, positions: Any) -> EncryptedTensor:
    """The rows at these positions, in their shape."""
    _require_room(np.shape(positions))
    rows = np.ravel(positions)
    is_run = rows.size and (np.diff(rows) == 1).all()
    taken = column.select(slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows)
    return EncryptedTensor(taken, np.shape(positions))


def unboxed(tensor: EncryptedTensor) -> Any:
    """An EncryptedNumber where NumPy would give a scalar."""
    return tensor if tensor.shape else box(tensor._column)


def as_stored(tensor: EncryptedTensor) -> NumericColumn:
    """Unlike a column, a total is added up even if that leaves no room to sum its elements."""
    added = running.total(tensor._column)
    return tensor._column if added is None else added


def _read(array: Any, what: str, read: Callable[[clear.Clear], NumericColumn]) -> EncryptedTensor:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{what} has a mask, which would be lost; use array.filled(np.nan)")
    array = np.asarray(array)
    try:
        return EncryptedTensor(read(clear.from_array(array.ravel())), array.shape)
    except clear.RowError as error:
        if is_encrypted(array.flat[error.row]):
            raise TypeError(
                "a column or a list of encrypted numbers is no tensor; to keep a sum or an element "
                "as a tensor, use keepdims=True or a slice, and join tensors with np.concatenate"
            ) from None
        index = ", ".join(map(str, np.unravel_index(error.row, array.shape)))
        raise error.at(f"element [{index}] of {what}") from None


def as_tensor(value: Any) -> EncryptedTensor:
    """Any operand. A clear one is a tensor with no ciphertext."""
    if isinstance(value, EncryptedTensor):
        return value
    if value is not None and (column := scalar_operand(value)) is not None:
        arithmetic.require_linear(column)
        # A row of a table would bring its products with other columns along.
        return EncryptedTensor(replace(column, values=products.dropped(column.values)), ())
    if not isinstance(value, list | tuple | range) and not hasattr(value, "__array__"):
        raise TypeError(f"expected a tensor, an array or a number, not {type(value).__name__}")
    return _read(value, "the clear operand", from_clear)


def broadcast(tensor: EncryptedTensor, shape: Shape) -> NumericColumn:
    if tensor.size == math.prod(shape):
        return tensor._column
    _require_room(shape)
    if tensor.size == 1:
        return tensor._column.repeated(math.prod(shape))
    return tensor._column.select(np.broadcast_to(positions_of(tensor), shape).ravel())


def combined(
    operation: arithmetic.Operation, a: EncryptedTensor, b: EncryptedTensor
) -> EncryptedTensor:
    is_product = operation is arithmetic.multiply and b._column.key_id is not None
    if (is_product or operation is arithmetic.power) and a._column.key_id is not None:
        raise TypeError(
            "a product or a power of encrypted tensors needs the plaintext; decrypt one side, or "
            "multiply the arrays first and encrypt the result"
        )
    shape = np.broadcast_shapes(a.shape, b.shape)
    column = operation(broadcast(a, shape), broadcast(b, shape))
    if operation in (arithmetic.add, arithmetic.subtract):
        column = running.kept_small(column)
    return EncryptedTensor(column, shape)


def axes_of(axis: Any, ndim: int) -> list[int]:
    """In the order given, and counted from the first."""
    if axis is None:
        return list(range(ndim))
    given = [operator.index(each) for each in (axis if np.ndim(axis) else [axis])]
    axes = [each % ndim for each in given if -ndim <= each < ndim]
    if len(set(axes)) < len(given):
        raise ValueError(f"axis={axis} must name distinct axes of the {ndim} that there are")
    return axes


def reduced(tensor: EncryptedTensor, name: str, axis: Any, keepdims: bool) -> EncryptedTensor:
    axes = axes_of(axis, tensor.ndim)
    kept = tuple(1 if k in axes else length for k, length in enumerate(tensor.shape))
    _require_room(kept)
    groups = None
    if (count := math.prod(kept)) != 1:
        ids = np.broadcast_to(np.arange(count).reshape(kept), tensor.shape).flatten()
        groups = Groups(tensor.size, count, ids)
    column = running.kept_small(reductions.reduce(tensor._column, name, groups, skipna=False))
    shape = tuple(length for k, length in enumerate(kept) if keepdims or k not in axes)
    return EncryptedTensor(column, shape)


@keys.encrypt_array.register(np.ndarray)
def _encrypt(
    array: Array, encrypter: _core.Encrypter, options: encryption.Options, threads: int | None
) -> EncryptedTensor:
    if options.variance:
        raise ValueError("a tensor has no variance; encrypt its squares too, or use a Series")
    with Job("Encrypting", threads) as job:
        return _read(array, "the array", lambda x: encryption.encrypt(x, encrypter, options, job))


@keys.decrypt_value.register(EncryptedTensor)
def _decrypt(tensor: EncryptedTensor, key: keys.SecretKey, exact: bool) -> Array:
    decryption.require_key(tensor._column, key._key, "the tensor")
    with Job("Decrypting") as job:
        plain = decryption.decrypt(tensor._column, key._key, job, exact=exact)
        is_decimal = plain.type.family == "decimal"
        values = decryption.as_decimals(plain, job) if is_decimal else plain.values
    if plain.nulls is not None:
        # Floats would round large integers.
        values = values.astype(values.dtype if values.dtype.kind == "f" else object)
        values[plain.nulls] = math.nan
    return values.reshape(tensor.shape)


def is_encrypted(value: Any) -> bool:
    return isinstance(value, EncryptedTensor | EncryptedNumber)
