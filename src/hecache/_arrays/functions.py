"""The functions and ufuncs of NumPy that work on tensors. All others are refused."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hecache._arrays.tensor import (
    FUNCTIONS,
    EncryptedTensor,
    as_tensor,
    axes_of,
    combined,
    gathered,
    is_encrypted,
    positions_of,
    reduced,
    unboxed,
)
from hecache._column import arithmetic, numeric
from hecache._column.number import refuse
from hecache._numbers.integers import Indices


def _elementwise(operation: arithmetic.Operation, a: Any, b: Any) -> EncryptedTensor:
    return combined(operation, as_tensor(a), as_tensor(b))


def _sum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return as_tensor(a).sum(axis, keepdims=keepdims)


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return as_tensor(a).mean(axis, keepdims=keepdims)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    if is_encrypted(weights):
        refuse("an average with encrypted weights")
    a, weights = as_tensor(a), as_tensor(weights)
    if weights.shape != a.shape:
        axes = axes_of(axis, a.ndim)
        if weights.shape != tuple(a.shape[k] for k in axes):
            raise ValueError(
                f"weights of shape {weights.shape} fit neither a tensor of shape {a.shape} nor "
                f"its axis={axis}; give one weight for each element along that axis"
            )
        spread = [length if k in axes else 1 for k, length in enumerate(a.shape)]
        weights = weights.transpose(np.argsort(axes)).reshape(spread)
    # Dividing last keeps the weights short, and so the sum in one ciphertext.
    totals = (reduced(each, "sum", axis, keepdims) for each in (a * weights, weights))
    return unboxed(combined(arithmetic.divide, *totals))


def _matmul(a: Any, b: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"shapes {a.shape} and {b.shape} do not fit a matrix product")
    if b.ndim == 1:
        return (a * b).sum(-1)
    if a.ndim > 1:
        b = b.reshape(*b.shape[:-2], 1, *b.shape[-2:])
    return (a.reshape(*a.shape, 1) * b).sum(-2)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    pair: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = axes_of(pair[0], a.ndim), axes_of(pair[1], b.ndim)
    if (shared := [a.shape[k] for k in left]) != [b.shape[k] for k in right]:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ along the axes to be summed")
    a = a.transpose([k for k in range(a.ndim) if k not in left] + left)
    b = b.transpose(right + [k for k in range(b.ndim) if k not in right])
    outer, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :]
    size = math.prod(shared)
    product = _matmul(a.reshape(math.prod(outer), size), b.reshape(size, math.prod(inner)))
    return unboxed(product.reshape(outer + inner))


def _dot(a: Any, b: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    return _tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


def _moved(function: Callable[..., Any], a: Any, *arguments: Any, **options: Any) -> Any:
    """For a function that only moves elements: NumPy moves their positions."""
    if any(map(is_encrypted, [*arguments, *options.values()])):
        refuse(f"NumPy's {function.__name__} with an encrypted argument")
    moved = function(positions_of(a), *arguments, **options)
    if isinstance(moved, list | tuple):
        return [gathered(a._column, each) for each in moved]
    result = gathered(a._column, moved)
    return result if isinstance(moved, np.ndarray) else unboxed(result)


def _joined(arrays: Any, join: Callable[[list[Indices]], Any]) -> EncryptedTensor:
    tensors = list(map(as_tensor, arrays))
    starts = np.cumsum([0, *(each.size for each in tensors)])
    positions = [positions_of(each) + starts[k] for k, each in enumerate(tensors)]
    return gathered(numeric.concatenate([each._column for each in tensors]), join(positions))


def _along(function: Callable[..., Any], arrays: Any, axis: Any = 0) -> EncryptedTensor:
    return _joined(arrays, lambda positions: function(positions, axis))


def _where(condition: Any, x: Any = None, y: Any = None) -> EncryptedTensor:
    if is_encrypted(condition):
        refuse("an encrypted condition")
    return _joined([x, y], lambda positions: np.where(condition, *positions))


def _reshape(a: Any, shape: Any, order: Any = "C") -> Any:
    return a.reshape(shape, order=order)


_MOVES: list[Any] = [
    np.array_split,
    np.broadcast_to,
    np.diagonal,
    np.expand_dims,
    np.flip,
    np.moveaxis,
    np.repeat,
    np.roll,
    np.split,
    np.squeeze,
    np.swapaxes,
    np.take,
    np.tile,
    np.transpose,
]
FUNCTIONS.update({each: functools.partial(_moved, each) for each in _MOVES})
FUNCTIONS.update(
    {
        np.add: functools.partial(_elementwise, arithmetic.add),
        np.subtract: functools.partial(_elementwise, arithmetic.subtract),
        np.multiply: functools.partial(_elementwise, arithmetic.multiply),
        np.divide: functools.partial(_elementwise, arithmetic.divide),
        np.negative: lambda a: -a,
        np.positive: lambda a: a,
        np.sum: _sum,
        np.add.reduce: lambda a, axis=0, keepdims=False: _sum(a, axis, keepdims=keepdims),
        np.mean: _mean,
        np.average: _average,
        np.matmul: _matmul,
        np.dot: _dot,
        np.tensordot: _tensordot,
        np.outer: lambda a, b: _tensordot(as_tensor(a).ravel(), as_tensor(b).ravel(), 0),
        np.concatenate: functools.partial(_along, np.concatenate),
        np.stack: functools.partial(_along, np.stack),
        np.hstack: lambda arrays: _joined(arrays, np.hstack),
        np.vstack: lambda arrays: _joined(arrays, np.vstack),
        np.where: _where,
        np.reshape: _reshape,
        np.ravel: EncryptedTensor.ravel,
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a, axis=None: math.prod(a.shape[k] for k in axes_of(axis, a.ndim)),
    }
)
