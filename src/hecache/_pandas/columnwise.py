"""What the `.he` accessors do to each column of a table. Errors name the column."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column import compaction, decryption, encryption, repack
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, decrypt_value
from hecache._numbers import clear
from hecache._pandas import compat, convert, label_tables, labels, operands, summary
from hecache._pandas import products as table_products
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.label_array import LabelArray
from hecache._pandas.label_types import is_all_text
from hecache.errors import CapacityError, Error

CompactingKey = EvaluationKey | PublicKey | None


def column_name(series: pd.Series) -> str:
    """For messages."""
    return "the column" if series.name is None else f"column {series.name!r}"


def like(series: pd.Series, array: Any) -> pd.Series:
    """Other values, under the index and the name of `series`."""
    result = pd.Series(array, index=series.index.view(), dtype=array.dtype, copy=False)
    return compat.with_metadata(result, series)


def is_encrypted(series: pd.Series) -> bool:
    return isinstance(series.dtype, EncryptedDtype) or operands.holds_encrypted_numbers(series)


def is_protected(series: pd.Series) -> bool:
    """Whether it holds encrypted numbers, hidden values or tokens."""
    return not is_all_text(series) and (is_encrypted(series) or label_tables.are_in(series))


def require_clear(series: pd.Series) -> None:
    if is_protected(series):
        raise TypeError(
            f"{column_name(series)} is already encrypted; to change its key, use "
            ".he.rekey(old, new), or else decrypt it first"
        )


def require_encrypted(series: pd.Series) -> None:
    if not is_encrypted(series):
        raise TypeError(f"{column_name(series)} is not encrypted; it has dtype {series.dtype}")


def numeric_column(series: pd.Series) -> NumericColumn:
    require_encrypted(series)
    return operands.to_column(series)


@contextlib.contextmanager
def reading(series: pd.Series) -> Iterator[clear.Clear]:
    """The numbers of a Series. An error about them meanwhile names the column, and the row."""
    name = column_name(series)
    require_clear(series)
    try:
        try:
            numbers = convert.to_clear(series.array)
        except TypeError as error:
            raise TypeError(f"{name} {error}") from None
        yield numbers
    except clear.RowError as error:
        row = series.index[error.row : error.row + 1].tolist()[0]
        raise error.at(f"{name}, row {row!r},") from None
    except CapacityError as error:
        raise type(error)(f"{name}: {error}") from None


def encrypt(series: pd.Series, encryptor: Encryptor, options: encryption.Options) -> pd.Series:
    with (
        reading(series) as numbers,
        Job(f"Encrypting {column_name(series)}", encryptor._threads) as job,
    ):
        column = encryption.encrypt(numbers, encryptor._encrypter, options, job)
    return like(series, EncryptedArray(column))


def protect(series: pd.Series, choice: labels.Choice, encryptor: Encryptor) -> pd.Series:
    require_clear(series)
    return like(series, label_tables.protected(series, choice, encryptor))


def changed_labels(series: pd.Series, change: label_tables.Change) -> pd.Series:
    values = label_tables.changed_values(series, change, column_name(series))
    return like(series, values.values if isinstance(values.dtype, np.dtype) else values.array)


def decrypt(series: pd.Series, key: _core.SecretKey, exact: bool) -> pd.Series:
    name = column_name(series)
    if label_tables.are_in(series):
        were_objects = series.dtype == object
        series = changed_labels(series, label_tables.decrypting(key))
        if not is_encrypted(series):
            return series.infer_objects() if were_objects else series

    def number(value: Any) -> Any:
        return value._decrypt(key, name, exact) if isinstance(value, EncryptedNumber) else value

    # A row of a table, or the sums of a table with clear columns, is a Series of objects.
    if series.dtype == object and (is_encrypted(series) or series.isna().all()):
        plain = like(series, np.fromiter(map(number, series), dtype=object, count=len(series)))
        rounds = any(isinstance(value, int) and abs(value) > 2**53 for value in plain)
        return plain if exact or rounds else plain.infer_objects()

    column = numeric_column(series)
    decryption.require_key(column, key, name)
    with Job(f"Decrypting {name}") as job:
        try:
            numbers = decryption.decrypt(column, key, job, exact=exact)
        except CapacityError as error:
            raise type(error)(f"{name}: {error}") from None
        return like(series, convert.from_clear(numbers, job))


def summarize(series: pd.Series | pd.Index) -> dict[str, Any]:
    if (column := labels.column_of(series)) is not None:
        return label_tables.summarize(column)
    return summary.summarize(numeric_column(series))


def _repack(series: pd.Series, key: _core.SecretKey) -> pd.Series:
    column = numeric_column(series)
    decryption.require_key(column, key, column_name(series))
    with Job(f"Repacking {column_name(series)}") as job:
        return like(series, EncryptedArray(repack.repack(column, key, job)))


def repack_together(table: Mapping[int, pd.Series], key: _core.SecretKey) -> dict[int, pd.Series]:
    fresh = {i: _repack(series, key) for i, series in table.items()}
    table_products.rebuild(table, fresh, key)
    return fresh


def compact(series: pd.Series, evaluation: CompactingKey, hide_query: bool) -> pd.Series:
    compactor = compaction.compactor(evaluation, hide_query)
    if labels.column_of(series) is not None:
        if hide_query:
            raise TypeError(
                f"{column_name(series)} holds hidden values or tokens, which would show which rows "
                "were chosen; drop it before you hide the query"
            )
        return series.copy()
    column = numeric_column(series)
    try:
        return like(series, EncryptedArray(compactor(column)))
    except (Error, ValueError) as error:
        raise type(error)(f"{column_name(series)}: {error}") from None


def is_numeric(series: pd.Series) -> bool:
    """Objects count if any is a number, so that one stray text cell cannot leave a column clear."""
    if is_encrypted(series):
        return False
    if series.dtype != object:
        return convert.is_numeric(series.dtype)
    examples = {type(value): value for value in series.dropna().to_numpy()}
    return any(map(clear.is_number, examples.values()))


@decrypt_value.register(LabelArray)
@decrypt_value.register(EncryptedArray)
def _decrypt_array(array: Any, key: SecretKey, exact: bool) -> Any:
    """A NumPy array, or one of pandas' own if the values are nullable or Arrow's."""
    plain = decrypt(pd.Series(array, copy=False), key._key, exact)
    return plain.to_numpy(copy=True) if isinstance(plain.dtype, np.dtype) else plain.array


@decrypt_value.register(np.ndarray)
def _decrypt_objects(array: Any, key: SecretKey, exact: bool) -> Any:
    """What NumPy makes of encrypted columns, as in `np.where`."""
    if array.dtype != object:
        raise TypeError(f"the array is not encrypted; it has dtype {array.dtype}")
    plain = decrypt(pd.Series(array.ravel(), dtype=object), key._key, exact)
    return plain.to_numpy(copy=True).reshape(array.shape)
