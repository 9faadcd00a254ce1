"""pandas' indexers as checked row positions."""

from __future__ import annotations

from typing import Any

import numpy as np
from pandas.api.indexers import check_array_indexer
from pandas.api.types import is_integer

from hecache._numbers.integers import Array, Indices


def _out_of_bounds(position: int, size: int) -> IndexError:
    return IndexError(f"index {position} is out of bounds for axis 0 with size {size}")


def one(position: int, size: int) -> int:
    if not -size <= position < size:
        raise _out_of_bounds(position, size)
    return int(position) % size


def plain(positions: Any, size: int) -> Indices | None:
    """A new array, if these are the usual positions: none negative, and all below `size`."""
    if not isinstance(positions, np.ndarray) or positions.dtype != np.int64 or positions.ndim != 1:
        return None
    rows = np.array(positions)
    return rows if rows.size and rows.view(np.uint64).max() < size else None


def listed(positions: Any, size: int, *, allow_fill: bool = False) -> Indices:
    """A new array. Negatives count from the end, except that with `allow_fill` -1 stays."""
    given = np.asarray(positions)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise IndexError("positions must be a one-dimensional array of integers")
    rows = given.astype(np.int64)
    if not rows.size:
        return rows
    low, high = int(given.min()), int(given.max())
    if allow_fill and low < -1:
        raise ValueError(f"'indices' contains values less than allowed ({low} < -1)")
    if size == 0 and (high >= 0 or not allow_fill):
        raise IndexError("cannot do a non-empty take from an empty axes.")
    if high >= size or (low < -size and not allow_fill):
        raise _out_of_bounds(high if high >= size else low, size)
    if low < 0 and not allow_fill:
        rows[rows < 0] += size
    return rows


def resolve(array: Any, key: Any) -> int | slice | Array:
    """What `array[key]` selects. An array is new positions, or perhaps the caller's own mask."""
    if isinstance(key, tuple):
        real = [each for each in key if each is not Ellipsis]
        if len(real) != 1 or len(key) > 2:
            raise IndexError("too many indices for array.")
        key = real[0]
    if isinstance(key, np.ndarray) and key.ndim == 0:
        key = key[()]
    if is_integer(key):
        return one(key, len(array))
    if key is Ellipsis or isinstance(key, slice):
        return slice(None) if key is Ellipsis else key
    key = check_array_indexer(array, key)
    if not isinstance(key, np.ndarray):
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
            "boolean arrays are valid indices"
        )
    return np.asarray(key) if key.dtype == bool else listed(key, len(array))
