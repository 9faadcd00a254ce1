"""`Series.he` and `DataFrame.he`."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column import compaction, decryption, encryption, repack
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._keys.encryptor import Encryptor, _for_decryption, _for_encryption
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, decrypt_value
from hecache._numbers import clear
from hecache._pandas import (
    compat,
    convert,
    diverted,
    label_tables,
    labels,
    operands,
    rekeying,
    statistics,
    summary,
)
from hecache._pandas import products as table_products
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.label_array import LabelArray
from hecache._pandas.label_types import is_all_text
from hecache.errors import CapacityError, Error

AnyKey = PublicKey | SecretKey | Encryptor | None
_Compacting = EvaluationKey | PublicKey | None


def _label(series: pd.Series) -> str:
    return "the column" if series.name is None else f"column {series.name!r}"


def _like(series: pd.Series, array: Any) -> pd.Series:
    result = pd.Series(array, index=series.index.view(), dtype=array.dtype, copy=False)
    return compat.with_metadata(result, series)


def is_encrypted(series: pd.Series) -> bool:
    return isinstance(series.dtype, EncryptedDtype) or operands.holds_encrypted_numbers(series)


def _is_protected(series: pd.Series) -> bool:
    return not is_all_text(series) and (is_encrypted(series) or label_tables.are_in(series))


def _require_clear(series: pd.Series) -> None:
    if _is_protected(series):
        raise TypeError(
            f"{_label(series)} is already encrypted; to change its key, use .he.rekey(old, new), "
            "or else decrypt it first"
        )


def _column_of(series: pd.Series) -> NumericColumn:
    if not is_encrypted(series):
        raise TypeError(f"{_label(series)} is not encrypted; it has dtype {series.dtype}")
    return operands.to_column(series)


@contextlib.contextmanager
def _reading(series: pd.Series) -> Iterator[clear.Clear]:
    """The numbers of a Series. An error about them meanwhile names the column, and the row."""
    label = _label(series)
    _require_clear(series)
    try:
        try:
            numbers = convert.to_clear(series.array)
        except TypeError as error:
            raise TypeError(f"{label} {error}") from None
        yield numbers
    except clear.RowError as error:
        row = series.index[error.row : error.row + 1].tolist()[0]
        raise error.at(f"{label}, row {row!r},") from None
    except CapacityError as error:
        raise type(error)(f"{label}: {error}") from None


def _encrypt(series: pd.Series, encryptor: Encryptor, options: encryption.Options) -> pd.Series:
    with (
        _reading(series) as numbers,
        Job(f"Encrypting {_label(series)}", encryptor._threads) as job,
    ):
        column = encryption.encrypt(numbers, encryptor._encrypter, options, job)
    return _like(series, EncryptedArray(column))


def _protect(series: pd.Series, choice: labels.Choice, encryptor: Encryptor) -> pd.Series:
    _require_clear(series)
    return _like(series, label_tables.protected(series, choice, encryptor))


def _changed_labels(series: pd.Series, change: label_tables.Change) -> pd.Series:
    values = label_tables.changed_values(series, change, _label(series))
    return _like(series, values.values if isinstance(values.dtype, np.dtype) else values.array)


def _decrypt(series: pd.Series, key: _core.SecretKey, exact: bool) -> pd.Series:
    label = _label(series)
    if label_tables.are_in(series):
        were_objects = series.dtype == object
        series = _changed_labels(series, label_tables.decrypting(key))
        if not is_encrypted(series):
            return series.infer_objects() if were_objects else series

    def number(value: Any) -> Any:
        return value._decrypt(key, label, exact) if isinstance(value, EncryptedNumber) else value

    # A row of a table, or the sums of a table with clear columns, is a Series of objects.
    if series.dtype == object and (is_encrypted(series) or series.isna().all()):
        plain = _like(series, np.fromiter(map(number, series), dtype=object, count=len(series)))
        rounds = any(isinstance(value, int) and abs(value) > 2**53 for value in plain)
        return plain if exact or rounds else plain.infer_objects()

    column = _column_of(series)
    decryption.require_key(column, key, label)
    with Job(f"Decrypting {label}") as job:
        try:
            numbers = decryption.decrypt(column, key, job, exact=exact)
        except CapacityError as error:
            raise type(error)(f"{label}: {error}") from None
        return _like(series, convert.from_clear(numbers, job))


def _rekey(series: pd.Series, old: _core.SecretKey, new: _core.Key) -> pd.Series:
    if not _is_protected(series):
        raise TypeError(f"{_label(series)} is not encrypted; it has dtype {series.dtype}")
    if label_tables.are_in(series):
        series = _changed_labels(series, rekeying.of_labels(old, new))
    if is_encrypted(series):
        series = _like(series, rekeying.numbers(series, old, new, _label(series)))
    return series


def _rekey_together(
    table: Mapping[int, pd.Series], old: _core.SecretKey, new: _core.Key
) -> dict[int, pd.Series]:
    factors = rekeying.with_products(table, old, new, _label)
    return {
        i: _like(series, factors[i]) if i in factors else _rekey(series, old, new)
        for i, series in table.items()
    }


def _summary(series: pd.Series | pd.Index) -> dict[str, Any]:
    if (column := labels.column_of(series)) is not None:
        return label_tables.summarize(column)
    return summary.summarize(_column_of(series))


def _repack(series: pd.Series, key: _core.SecretKey) -> pd.Series:
    column = _column_of(series)
    decryption.require_key(column, key, _label(series))
    with Job(f"Repacking {_label(series)}") as job:
        return _like(series, EncryptedArray(repack.repack(column, key, job)))


def _repack_together(table: Mapping[int, pd.Series], key: _core.SecretKey) -> dict[int, pd.Series]:
    fresh = {i: _repack(series, key) for i, series in table.items()}
    table_products.rebuild(table, fresh, key)
    return fresh


def _compact(series: pd.Series, evaluation: _Compacting, hide_query: bool) -> pd.Series:
    compact = compaction.compactor(evaluation, hide_query)
    if labels.column_of(series) is not None:
        if hide_query:
            raise TypeError(
                f"{_label(series)} holds hidden values or tokens, which would show which rows "
                "were chosen; drop it before you hide the query"
            )
        return series.copy()
    column = _column_of(series)
    try:
        return _like(series, EncryptedArray(compact(column)))
    except (Error, ValueError) as error:
        raise type(error)(f"{_label(series)}: {error}") from None


class SeriesAccessor:
    """Encryption and decryption of a Series."""

    def __init__(self, series: pd.Series) -> None:
        self._series = series

    def encrypt(
        self,
        key: AnyKey = None,
        *,
        decimals: int | None = None,
        bound: Any = None,
        variance: bool = False,
        packed: bool = True,
        hide: bool = False,
        tokenize: bool | str = False,
    ) -> pd.Series:
        """An encrypted copy. The index, the name and the positions of nulls stay clear.

        Args:
            key: A public key, a secret key (smaller, faster ciphertexts) or an Encryptor. None
                is the default key, which is created on first use.
            decimals: Round to this many places. Without it nothing is lost, and the scale, which
                is public, follows the data.
            bound: The largest magnitude allowed. With it, the width does not follow the data.
            variance: Also encrypt the squares, for `var` and `std`. That triples the size.
            packed: False gives each value a ciphertext of its own.
            hide: Encrypt values of any type so that they can only be carried and decrypted.
            tokenize: Make tokens, which can be matched and grouped, and so show equality and
                frequency. It is their domain, or True for the name of the Series.
        """
        series, options = self._series, encryption.Options(decimals, bound, variance, packed)
        choice = label_tables.series_choice(series, hide, tokenize, options != encryption.Options())
        encryptor = _for_encryption(key)
        if not choice.hide and not choice.tokenize:
            return _encrypt(series, encryptor, options)
        label_tables.check(choice, series.index, encryptor)
        return _protect(series, choice, encryptor)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.Series:
        """The plain values and labels. With `exact`, Decimals or Fractions replace floats."""
        series, secret = self._series, _for_decryption(key)
        if _is_protected(series) or not label_tables.label_any(series):
            series = _decrypt(series, secret, exact)
        return label_tables.relabelled(series, label_tables.decrypting(secret))

    def rekey(self, old: AnyKey, new: AnyKey) -> pd.Series:
        """The same values and settings under `new`, also for tokens in the index.

        `old` is a secret key. `new` may be a public key, unless there are tokens.
        """
        series, keys = self._series, rekeying.keys(old, new)
        if _is_protected(series) or not label_tables.label_any(series):
            series = _rekey_together({0: series}, *keys)[0]
        return label_tables.relabelled(series, rekeying.of_labels(*keys))

    def repack(self, key: AnyKey = None) -> pd.Series:
        """Fresh ciphertexts of just these rows, under the same key. This needs the secret key.

        The result has all the room of a new column. A ratio or the like keeps its operands.
        """
        if labels.column_of(self._series) is not None:
            return self._series.copy()
        return _repack_together({0: self._series}, _for_decryption(key))[0]

    def compact(self, evaluation: _Compacting = None, *, hide_query: bool = False) -> pd.Series:
        """The same values in ordinary ciphertexts of their own. This needs no secret key.

        Args:
            evaluation: The owner's `key.evaluation_key()`, with which any BGV result is packed,
                4,096 values to a ciphertext. Without it, columns whose rows line up are added.
            hide_query: Show the key holder the values, their index, type and scale, and nothing of
                the masks, groups or weights. This needs a key of `he.BGV.roomy()`. A public key
                may stand in for the evaluation key, at a ciphertext for each value.

        Raises:
            ValueError: With no key, the rows do not line up, or other rows cannot be removed.
                With `hide_query`, there are nulls or divisors, which would show.
            CapacityError: With no key, the multipliers or scales are too far apart. With
                `hide_query`, the key has no room, or a value may be too wide.
            WrongKeyError: The evaluation key belongs to another key.
        """
        return _compact(self._series, evaluation, hide_query)

    def info(self) -> pd.Series:
        """The key id, the size, the spare capacity, and what can be seen without the key."""
        return pd.Series(_summary(self._series), name=self._series.name, dtype=object)


def _is_numeric(series: pd.Series) -> bool:
    """Objects count if any is a number, so that one stray text cell cannot leave a column clear."""
    if is_encrypted(series):
        return False
    if series.dtype != object:
        return convert.is_numeric(series.dtype)
    examples = {type(value): value for value in series.dropna().to_numpy()}
    return any(map(clear.is_number, examples.values()))


class FrameAccessor:
    """Encryption and decryption of the columns of a DataFrame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _columns(self) -> list[pd.Series]:
        return [series for _, series in self._frame.items()]

    def _encrypted(self) -> dict[int, pd.Series]:
        return {i: series for i, series in enumerate(self._columns()) if is_encrypted(series)}

    def _protected(self) -> dict[int, pd.Series]:
        return {i: series for i, series in enumerate(self._columns()) if _is_protected(series)}

    def _with(self, replacements: Mapping[int, pd.Series]) -> pd.DataFrame:
        result = self._frame.copy(deep=not compat.COPIES_ON_WRITE)
        for position, series in replacements.items():
            result.isetitem(position, series)
        return result

    def _chosen(self, choice: labels.Choice) -> dict[int, pd.Series]:
        every, others = dict(enumerate(self._columns())), {*choice.hide, *choice.tokenize}
        if choice.columns is None:
            chosen = {i: s for i, s in every.items() if s.name not in others and _is_numeric(s)}
        else:
            wanted = set(choice.columns)
            chosen = {i: s for i, s in every.items() if s.name in wanted}
        if not chosen and not others:
            raise ValueError(
                "there is no clear numeric column to encrypt; name one with columns=, after "
                "converting any text with pd.to_numeric, or name others with hide= or tokenize="
            )
        return chosen

    def encrypt(
        self,
        key: AnyKey = None,
        *,
        columns: Hashable | Iterable[Hashable] | None = None,
        decimals: int | Mapping[Any, int] | None = None,
        bound: Any = None,
        variance: bool | Iterable[Hashable] | Mapping[Any, bool] = False,
        packed: bool = True,
        hide: Hashable | Iterable[Hashable] | None = None,
        tokenize: Hashable | Iterable[Hashable] | Mapping[Any, str] | None = None,
        products: bool | Iterable[Iterable[Hashable]] = False,
    ) -> pd.DataFrame:
        """A copy with `columns` encrypted: by default, every numeric or boolean column.

        `hide` and `tokenize` name columns of any type, which that default then leaves out.
        `tokenize` may be a dict from names to domains. All other columns stay clear.

        The other arguments are those of `Series.he.encrypt`. `decimals`, `bound` and `variance`
        may each be a dict by column name, and `variance` a list of names.

        `products` lists pairs or triples of these columns, whose products are then encrypted too,
        so that `t.a * t.b` needs no key. True stands for every pair and every square.
        """
        choice = labels.choose(self._frame.columns, columns, hide, tokenize)
        chosen, named = self._chosen(choice), {*choice.hide, *choice.tokenize}
        checked = table_products.options_by_column(chosen, decimals, bound, variance, packed)
        plan = table_products.planned(chosen, checked, products)
        encryptor = _for_encryption(key)
        label_tables.check(choice, self._frame.index, encryptor)
        every = enumerate(self._columns())
        done = {i: _protect(each, choice, encryptor) for i, each in every if each.name in named}
        done |= {i: _encrypt(each, encryptor, plan.options[i]) for i, each in chosen.items()}
        table_products.add_to({i: done[i] for i in chosen}, chosen, plan, encryptor)
        return self._with(done)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.DataFrame:
        """A copy with every encrypted column decrypted, as `Series.he.decrypt` does it."""
        secret = _for_decryption(key)
        plain = self._with({i: _decrypt(s, secret, exact) for i, s in self._protected().items()})
        return label_tables.relabelled(plain, label_tables.decrypting(secret))

    def rekey(self, old: AnyKey, new: AnyKey) -> pd.DataFrame:
        """A copy with all that is encrypted under `new`, as `Series.he.rekey` does it."""
        keys = rekeying.keys(old, new)
        fresh = self._with(_rekey_together(self._protected(), *keys))
        return label_tables.relabelled(fresh, rekeying.of_labels(*keys))

    def repack(self, key: AnyKey = None) -> pd.DataFrame:
        """A copy with every encrypted column repacked, and the products among them with it."""
        return self._with(_repack_together(self._encrypted(), _for_decryption(key)))

    def compact(self, evaluation: _Compacting = None, *, hide_query: bool = False) -> pd.DataFrame:
        """A copy with every encrypted column compacted, as `Series.he.compact` does it."""
        compaction.compactor(evaluation, hide_query)
        own = self._protected().items()
        return self._with({i: _compact(s, evaluation, hide_query) for i, s in own})

    def regress(self, y: Hashable, x: Hashable | Iterable[Hashable]) -> pd.DataFrame:
        """Least squares of the column `y` on a constant and the columns `x`. This needs no key.

        Encrypted columns need `products=True`. Rows with a null in any of the columns are left out.
        The result has the rows `const` and `x`, and the encrypted columns `coef` and `std_err`.
        Decrypting it solves the equations exactly, or raises ValueError if they are singular.
        """
        return statistics.regress(self._frame, y, x)

    def info(self) -> pd.DataFrame:
        """A row for each encrypted column and index of tokens, as `Series.he.info` gives it.

        `clear_columns` lists the other columns, which anyone who has the table can read.
        """
        frame, every = self._frame, enumerate(self._columns())
        encrypted = {i: s for i, s in every if is_encrypted(s) or labels.column_of(s) is not None}
        others = [name for i, name in enumerate(frame.columns) if i not in encrypted]
        levels, names = label_tables.token_levels(frame.index), frame.columns[list(encrypted)]
        if levels:
            names = pd.Index([*names, *(level.name for level in levels)], tupleize_cols=False)
        described = [*encrypted.values(), *levels]
        rows = [{**_summary(each), "clear_columns": list(others)} for each in described]
        return pd.DataFrame(rows, index=names)


class _Uncached:
    """pandas 2 stores an accessor on its object. That cycle would keep a dropped column's
    ciphertexts in memory until the garbage collector next ran."""

    def __init__(self, accessor: type[SeriesAccessor | FrameAccessor]) -> None:
        self._accessor = accessor

    def __get__(self, data: Any, owner: type | None = None) -> Any:
        return self._accessor if data is None else self._accessor(data)


def register(series: type[SeriesAccessor], frame: type[FrameAccessor]) -> None:
    """Makes these classes `.he`."""
    diverted.register()
    pd.Series.he = _Uncached(pd.api.extensions.register_series_accessor("he")(series))
    pd.DataFrame.he = _Uncached(pd.api.extensions.register_dataframe_accessor("he")(frame))


@decrypt_value.register(pd.Series)
@decrypt_value.register(pd.DataFrame)
def _decrypt_data(data: Any, key: SecretKey, exact: bool) -> Any:
    return (SeriesAccessor if data.ndim == 1 else FrameAccessor)(data).decrypt(key, exact=exact)


@decrypt_value.register(LabelArray)
@decrypt_value.register(EncryptedArray)
def _decrypt_array(array: Any, key: SecretKey, exact: bool) -> Any:
    """A NumPy array, or one of pandas' own if the values are nullable or Arrow's."""
    plain = _decrypt(pd.Series(array, copy=False), key._key, exact)
    return plain.to_numpy(copy=True) if isinstance(plain.dtype, np.dtype) else plain.array


@decrypt_value.register(np.ndarray)
def _decrypt_objects(array: Any, key: SecretKey, exact: bool) -> Any:
    """What NumPy makes of encrypted columns, as in `np.where`."""
    if array.dtype != object:
        raise TypeError(f"the array is not encrypted; it has dtype {array.dtype}")
    plain = _decrypt(pd.Series(array.ravel(), dtype=object), key._key, exact)
    return plain.to_numpy(copy=True).reshape(array.shape)
