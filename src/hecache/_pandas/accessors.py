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
from hecache._pandas import compat, convert, diverted, operands, statistics, summary
from hecache._pandas import products as table_products
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.rows import is_scalar
from hecache.errors import CapacityError, Error

AnyKey = PublicKey | SecretKey | Encryptor | None


def _label(series: pd.Series) -> str:
    return "the column" if series.name is None else f"column {series.name!r}"


def _like(series: pd.Series, array: Any) -> pd.Series:
    result = pd.Series(array, index=series.index.view(), dtype=array.dtype, copy=False)
    return compat.with_metadata(result, series)


def is_encrypted(series: pd.Series) -> bool:
    return isinstance(series.dtype, EncryptedDtype) or operands.holds_encrypted_numbers(series)


def _column_of(series: pd.Series) -> NumericColumn:
    if not is_encrypted(series):
        raise TypeError(f"{_label(series)} is not encrypted; it has dtype {series.dtype}")
    return operands.to_column(series)


@contextlib.contextmanager
def _reading(series: pd.Series) -> Iterator[clear.Clear]:
    """The numbers of a Series. An error about them meanwhile names the column, and the row."""
    label = _label(series)
    if is_encrypted(series):
        raise TypeError(f"{label} is already encrypted; to change its key, decrypt it first")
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


def _decrypt(series: pd.Series, key: _core.SecretKey, exact: bool) -> pd.Series:
    label = _label(series)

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


def _repack(series: pd.Series, key: _core.SecretKey) -> pd.Series:
    column = _column_of(series)
    decryption.require_key(column, key, _label(series))
    with Job(f"Repacking {_label(series)}") as job:
        return _like(series, EncryptedArray(repack.repack(column, key, job)))


def _repack_together(table: Mapping[int, pd.Series], key: _core.SecretKey) -> dict[int, pd.Series]:
    fresh = {i: _repack(series, key) for i, series in table.items()}
    table_products.rebuild(table, fresh, key, key)
    return fresh


def core_evaluation(evaluation: EvaluationKey | None) -> _core.EvaluationKey | None:
    if evaluation is not None and not isinstance(evaluation, EvaluationKey):
        raise TypeError(
            f"compact takes an evaluation key, not {type(evaluation).__name__}; the owner makes "
            "one with key.evaluation_key()"
        )
    return None if evaluation is None else evaluation._key


def _compact(series: pd.Series, evaluation: _core.EvaluationKey | None) -> pd.Series:
    column = _column_of(series)
    try:
        return _like(series, EncryptedArray(compaction.compact(column, evaluation)))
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
        """
        options = encryption.Options(decimals, bound, variance, packed)
        return _encrypt(self._series, _for_encryption(key), options)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.Series:
        """The plain values. With `exact`, Decimals or Fractions take the place of floats."""
        return _decrypt(self._series, _for_decryption(key), exact)

    def repack(self, key: AnyKey = None) -> pd.Series:
        """Fresh ciphertexts of just these rows, under the same key. This needs the secret key.

        The result carries no other value, and has all the room of a new column.
        """
        return _repack_together({0: self._series}, _for_decryption(key))[0]

    def compact(self, evaluation: EvaluationKey | None = None) -> pd.Series:
        """The same values in ordinary ciphertexts of their own. This needs no secret key.

        Args:
            evaluation: The owner's `key.evaluation_key()`, with which any BGV result is packed,
                4,096 values to a ciphertext. Without it, columns whose rows line up are added.

        Raises:
            ValueError: With no key, the rows do not line up, or other rows cannot be removed.
            CapacityError: With no key, the multipliers or scales are too far apart.
            WrongKeyError: The evaluation key belongs to another key.
        """
        return _compact(self._series, core_evaluation(evaluation))

    def info(self) -> pd.Series:
        """The key id, the size, the spare capacity, and what can be seen without the key."""
        fields = summary.summarize(_column_of(self._series))
        return pd.Series(fields, name=self._series.name, dtype=object)


def _is_numeric(series: pd.Series) -> bool:
    """Objects count if any is a number, so that one stray text cell cannot leave a column clear."""
    if is_encrypted(series):
        return False
    if series.dtype != object:
        return convert.is_numeric(series.dtype)
    examples = {type(value): value for value in series.dropna().to_numpy()}
    return any(map(clear.is_number, examples.values()))


def _options_by_column(
    chosen: Mapping[int, pd.Series], decimals: Any, bound: Any, variance: Any, packed: bool
) -> dict[int, encryption.Options]:
    names = [series.name for series in chosen.values()]
    if isinstance(variance, str):
        variance = [variance]
    if pd.api.types.is_list_like(variance) and not isinstance(variance, Mapping):
        variance = dict.fromkeys(variance, True)
    for setting in (decimals, bound, variance):
        if isinstance(setting, Mapping) and (stray := [n for n in setting if n not in names]):
            raise KeyError(f"{stray[0]!r} is not among the columns to encrypt, {names}")

    def options(name: Hashable) -> encryption.Options:
        places, limit, squares = (
            setting.get(name, default) if isinstance(setting, Mapping) else setting
            for setting, default in ((decimals, None), (bound, None), (variance, False))
        )
        return encryption.Options(places, limit, squares, packed)

    return {i: options(series.name) for i, series in chosen.items()}


class FrameAccessor:
    """Encryption and decryption of the columns of a DataFrame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _columns(self) -> list[pd.Series]:
        return [series for _, series in self._frame.items()]

    def _encrypted(self) -> dict[int, pd.Series]:
        return {i: series for i, series in enumerate(self._columns()) if is_encrypted(series)}

    def _with(self, replacements: Mapping[int, pd.Series]) -> pd.DataFrame:
        result = self._frame.copy(deep=not compat.COPIES_ON_WRITE)
        for position, series in replacements.items():
            result.isetitem(position, series)
        return result

    def _chosen(self, names: Any) -> dict[int, pd.Series]:
        every = dict(enumerate(self._columns()))
        if names is None:
            chosen = {i: series for i, series in every.items() if _is_numeric(series)}
        else:
            known = list(self._frame.columns)
            single = is_scalar(names) or (isinstance(names, tuple) and names in known)
            names = [names] if single else list(names)
            if missing := [name for name in names if name not in known]:
                raise KeyError(f"there is no column {missing[0]!r}; the columns are {known}")
            chosen = {i: series for i, series in every.items() if known[i] in names}
        if not chosen:
            raise ValueError(
                "there is no clear numeric column to encrypt; name one with columns=, after "
                "converting any text with pd.to_numeric"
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
        products: bool | Iterable[Iterable[Hashable]] = False,
    ) -> pd.DataFrame:
        """A copy with `columns` encrypted: by default, every numeric or boolean column.

        The other arguments are those of `Series.he.encrypt`. `decimals`, `bound` and `variance`
        may each be a dict by column name, and `variance` a list of names.

        `products` lists pairs or triples of these columns, whose products are then encrypted too,
        so that `t.a * t.b` needs no key. True stands for every pair and every square.
        """
        chosen = self._chosen(columns)
        checked = _options_by_column(chosen, decimals, bound, variance, packed)
        plan = table_products.planned(chosen, checked, products)
        encryptor = _for_encryption(key)
        encrypted = {i: _encrypt(each, encryptor, plan.options[i]) for i, each in chosen.items()}
        table_products.add_to(encrypted, chosen, plan, encryptor)
        return self._with(encrypted)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.DataFrame:
        """A copy with every encrypted column decrypted, as `Series.he.decrypt` does it."""
        secret = _for_decryption(key)
        return self._with({i: _decrypt(s, secret, exact) for i, s in self._encrypted().items()})

    def repack(self, key: AnyKey = None) -> pd.DataFrame:
        """A copy with every encrypted column repacked, and the products among them with it."""
        return self._with(_repack_together(self._encrypted(), _for_decryption(key)))

    def compact(self, evaluation: EvaluationKey | None = None) -> pd.DataFrame:
        """A copy with every encrypted column compacted, as `Series.he.compact` does it."""
        own = core_evaluation(evaluation)
        return self._with({i: _compact(s, own) for i, s in self._encrypted().items()})

    def regress(self, y: Hashable, x: Hashable | Iterable[Hashable]) -> pd.DataFrame:
        """Least squares of the column `y` on a constant and the columns `x`. This needs no key.

        Encrypted columns need `products=True`. Rows with a null in any of the columns are left out.
        The result has the rows `const` and `x`, and the encrypted columns `coef` and `std_err`.
        Decrypting it solves the equations exactly, or raises ValueError if they are singular.
        """
        return statistics.regress(self._frame, y, x)

    def info(self) -> pd.DataFrame:
        """One row for each encrypted column, with the fields of `Series.he.info`.

        `clear_columns` lists the other columns, which anyone who has the table can read.
        """
        encrypted = self._encrypted()
        others = [name for i, name in enumerate(self._frame.columns) if i not in encrypted]
        rows = [
            {**summary.summarize(_column_of(series)), "clear_columns": list(others)}
            for series in encrypted.values()
        ]
        return pd.DataFrame(rows, index=self._frame.columns[list(encrypted)])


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


@decrypt_value.register(EncryptedArray)
def _decrypt_array(array: EncryptedArray, key: SecretKey, exact: bool) -> Any:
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
