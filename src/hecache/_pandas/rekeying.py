"""What `.he.rekey` does with its keys, and to the columns of a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column import decryption, lots, rekey
from hecache._column.number import EncryptedNumber, box
from hecache._column.numeric import NumericColumn
from hecache._keys.encryptor import _for_decryption, _for_encryption
from hecache._pandas import columnwise, label_tables, labels, operands
from hecache._pandas.array import EncryptedArray
from hecache._pandas.label_tables import Change


def keys(old: object, new: object) -> tuple[_core.SecretKey, _core.Key]:
    if new is None:
        raise TypeError("rekey needs the new key; make one with he.keygen(), and save it first")
    return _for_decryption(old), _for_encryption(new)._open_key


def of_labels(old: _core.SecretKey, new: _core.Key) -> Change:
    def change(column: Any) -> pd.Series:
        with Job("Changing the key") as job:
            return pd.Series(labels.as_array(rekey.rekeyed(column, old, new, job)), copy=False)

    return change


def _factors(
    table: Mapping[int, pd.Series], old: _core.SecretKey, new: _core.Key
) -> dict[int, EncryptedArray]:
    """The new arrays of just those columns that are factors of a stored product."""
    arrays = {at: series.array for at, series in table.items()}
    factors = lots.factors_among(
        {at: a._column for at, a in arrays.items() if isinstance(a, EncryptedArray)}
    )
    for at, column in factors.items():
        decryption.require_key(column, old, columnwise.column_name(table[at]))
    with Job("Changing the key of products") as job:
        return {at: EncryptedArray(c) for at, c in rekey.together(factors, old, new, job).items()}


def _numbers(series: pd.Series, old: _core.SecretKey, new: _core.Key) -> Any:
    """The new array. Among objects, the clear ones stay as they are."""
    what = columnwise.column_name(series)

    def fresh(column: NumericColumn) -> NumericColumn:
        decryption.require_key(column, old, what)
        with Job(f"Changing the key of {what}") as job:
            return rekey.rekeyed(column, old, new, job)

    if series.dtype != object:
        return EncryptedArray(fresh(operands.to_column(series)))
    own = (box(fresh(v._column)) if isinstance(v, EncryptedNumber) else v for v in series)
    return np.fromiter(own, dtype=object, count=len(series))


def _rekeyed(series: pd.Series, old: _core.SecretKey, new: _core.Key) -> pd.Series:
    if label_tables.are_in(series):
        series = columnwise.changed_labels(series, of_labels(old, new))
        if not columnwise.is_encrypted(series):
            return series
    columnwise.require_encrypted(series)
    return columnwise.like(series, _numbers(series, old, new))


def together(
    table: Mapping[int, pd.Series], old: _core.SecretKey, new: _core.Key
) -> dict[int, pd.Series]:
    """The columns under the new key, with the products among them."""
    factors = _factors(table, old, new)
    return {
        at: columnwise.like(series, factors[at]) if at in factors else _rekeyed(series, old, new)
        for at, series in table.items()
    }
