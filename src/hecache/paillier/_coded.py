"""Columns that are compressed first and then encrypted (section 3.5 of the paper)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hecache._base.job import Job
from hecache._column import decryption, row_map, serial
from hecache._column.number import box
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._column.sums import Groups, sum_rows
from hecache._keys.encryptor import _for_decryption, _for_encryption
from hecache._numbers import integers
from hecache._numbers.fixed_point import FixedPoint
from hecache._numbers.integers import Array, Indices, Mask
from hecache._pandas import convert
from hecache._pandas.accessors import AnyKey
from hecache._pandas.array import EncryptedArray
from hecache._pandas.columnwise import like
from hecache.paillier import _shared


def _spread_out(
    series: pd.Series, stored: NumericColumn, fixed: FixedPoint, present: Mask, slots: Indices
) -> pd.Series:
    """The Series whose rows that are not null have these slots of the stored integers."""
    rows = np.full(len(series), -1)
    rows[present] = slots
    scaled = replace(stored, values=stored.values.scaled(fixed.multiplier, fixed.denominator))
    return like(series, EncryptedArray(scaled.select_or_null(rows)))


def _encrypt_coded(series: pd.Series, key: AnyKey, decimals: int | None, runs: bool) -> pd.Series:
    with _shared.reading(series) as clear:
        fixed, present = _shared.to_fixed_point(clear, decimals)
    values = integers.narrowed(fixed.numerators()[present])
    if runs:
        starts = np.ones(len(values), dtype=bool)
        starts[1:] = values[1:] != values[:-1]
        slots, kept = np.cumsum(starts) - 1, values[starts]
    else:
        # In order of appearance: sorted values would give away their order as well.
        slots, kept = pd.factorize(values)
    stored = NumericColumn(_shared.encrypt_whole(kept, _for_encryption(key)), clear.type)
    return _spread_out(series, stored, fixed, present, slots)


def run_length(series: pd.Series, key: AnyKey = None, *, decimals: int | None = None) -> pd.Series:
    """An encrypted Series that stores one value for each run of equal values.

    It shows which neighbouring rows are equal. The arguments are those of `Series.he.encrypt`.
    """
    _shared.warn("run-length coding shows which neighbouring rows are equal")
    return _encrypt_coded(series, key, decimals, runs=True)


def bitmap(series: pd.Series, key: AnyKey = None, *, decimals: int | None = None) -> pd.Series:
    """An encrypted Series that stores each distinct value once.

    It shows which rows are equal. The arguments are those of `Series.he.encrypt`.
    """
    _shared.warn("bitmap coding shows which rows are equal, and so how often each value occurs")
    return _encrypt_coded(series, key, decimals, runs=False)


class Deltas(_shared.Sealed):
    """A column encrypted as its first value and the steps from each value to the next.

    It shows the width of the largest step. The arguments are those of `Series.he.encrypt`.
    """

    _KIND = "Deltas"
    _MEMBERS = ("index", "name", "attrs", "steps")

    def __init__(
        self, series: pd.Series, key: AnyKey = None, *, decimals: int | None = None
    ) -> None:
        _shared.warn(
            "delta coding shows the width of the first value and of the largest step between "
            "neighbouring rows, to within 32 bits"
        )
        with _shared.reading(series) as clear:
            fixed, present = _shared.to_fixed_point(clear, decimals)
        values = integers.narrowed(fixed.numerators()[present])
        steps = integers.add(values[1:], integers.multiply(values[:-1], -1))
        # The base is apart, so that it does not set the width of the steps.
        pieces = values[:1], integers.narrowed(integers.as_array(steps, len(values[1:])))
        encryptor = _for_encryption(key)
        stored = row_map.concatenate([_shared.encrypt_whole(each, encryptor) for each in pieces])
        slots = np.arange(len(values))
        self._steps = _spread_out(series, NumericColumn(stored, clear.type), fixed, present, slots)

    def _stored(self) -> dict[str, Any]:
        return {
            "index": self._steps.index,
            "name": self._steps.name,
            "attrs": self._steps.attrs,
            "steps": serial.to_bytes(self._steps.array._column),
        }

    def _restore(self, members: dict[str, Any]) -> None:
        steps = EncryptedArray(serial.from_bytes(members["steps"]))
        self._steps = pd.Series(steps, members["index"], name=members["name"], copy=False)
        self._steps.attrs = members["attrs"]

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return f"<hecache.paillier.Deltas of {len(self):,} rows>"

    def _total(self, where: Any) -> tuple[NumericColumn, int]:
        steps: NumericColumn = self._steps.array._column
        chosen = _shared.selection(where, self._steps.index) & ~steps.null_mask()
        # A step is part of its own row and of every later one.
        weights = np.cumsum(chosen[::-1])[::-1].copy()
        total = sum_rows(steps.values.scaled(weights), Groups(len(self)).without(weights == 0))
        return NumericColumn(total, steps.type.widened()), int(chosen.sum())

    def sum(self, where: Any = None) -> Any:
        """The EncryptedNumber that is the sum of the rows where `where` is true, or of all."""
        return box(self._total(where)[0])

    def mean(self, where: Any = None) -> Any:
        """As `sum`. The mean of no rows is NaN."""
        total, count = self._total(where)
        return box(total) / count if count else np.nan

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.Series:
        """The plain column, as `Series.he.decrypt` gives it."""
        secret = _for_decryption(key)
        steps: NumericColumn = self._steps.array._column
        decryption.require_key(steps, secret, "the column")
        with Job("Decrypting") as job:
            numerators, _ = decryption.decrypt_numerators(steps.values, secret, job)
            values: Array = integers.narrowed(np.cumsum(integers.as_objects(numerators)))
            plain = replace(steps, values=Linear(len(self), (), values, steps.values.denominator))
            clear = decryption.decrypt(plain, secret, job, exact=exact)
            return like(self._steps, convert.from_clear(clear, job))
