"""What every kind of encrypted column can do. Each kind is a file of its own, such as numeric.py.

Tables hold columns through this alone. What can be computed with a column is up to its kind.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, TypeVar

from hecache._column.row_map import Rows
from hecache._numbers.integers import Indices, Mask

_Kind = TypeVar("_Kind", bound="Column")


class Column(Protocol):
    """A column never changes, so threads and tables may share one."""

    def __len__(self) -> int: ...

    @property
    def key_id(self) -> str | None:
        """None if no row is encrypted, as in a column of nulls."""

    def null_mask(self) -> Mask:
        """The caller must not change it."""

    def memory(self) -> int:
        """The bytes that the column keeps in use."""

    def select(self: _Kind, rows: Rows) -> _Kind: ...

    def filtered(self: _Kind, mask: Mask) -> _Kind:
        """The rows where the mask is true. The caller may change it afterwards."""

    def select_or_null(self: _Kind, rows: Indices) -> _Kind:
        """Position -1 gives a null."""

    def assigned(self: _Kind, rows: Indices, new: _Kind) -> _Kind:
        """With `new`, which has one row or one for each position, in place of these rows."""

    def followed_by(self: _Kind, others: Sequence[_Kind]) -> _Kind:
        """Raises WrongKeyError unless all are under one key."""
