"""`Series.he` and `DataFrame.he`."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from hecache._column import compaction, encryption
from hecache._keys.encryptor import Encryptor, _for_decryption, _for_encryption
from hecache._keys.keys import PublicKey, SecretKey, decrypt_value
from hecache._pandas import columnwise, compat, diverted, label_tables, labels, rekeying, statistics
from hecache._pandas import products as table_products
from hecache._pandas.columnwise import CompactingKey, is_encrypted, is_protected

AnyKey = PublicKey | SecretKey | Encryptor | None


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
            return columnwise.encrypt(series, encryptor, options)
        label_tables.check(choice, series.index, encryptor)
        return columnwise.protect(series, choice, encryptor)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.Series:
        """The plain values and labels. With `exact`, Decimals or Fractions replace floats."""
        series, secret = self._series, _for_decryption(key)
        if is_protected(series) or not label_tables.label_any(series):
            series = columnwise.decrypt(series, secret, exact)
        return label_tables.relabelled(series, label_tables.decrypting(secret))

    def rekey(self, old: AnyKey, new: AnyKey) -> pd.Series:
        """The same values and settings under `new`, also for tokens in the index.

        `old` is a secret key. `new` may be a public key, unless there are tokens.
        """
        series, keys = self._series, rekeying.keys(old, new)
        if is_protected(series) or not label_tables.label_any(series):
            series = rekeying.together({0: series}, *keys)[0]
        return label_tables.relabelled(series, rekeying.of_labels(*keys))

    def repack(self, key: AnyKey = None) -> pd.Series:
        """Fresh ciphertexts of just these rows, under the same key. This needs the secret key.

        The result has all the room of a new column. A ratio or the like keeps its operands.
        """
        if labels.column_of(self._series) is not None:
            return self._series.copy()
        return columnwise.repack_together({0: self._series}, _for_decryption(key))[0]

    def compact(self, evaluation: CompactingKey = None, *, hide_query: bool = False) -> pd.Series:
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
        return columnwise.compact(self._series, evaluation, hide_query)

    def info(self) -> pd.Series:
        """The key id, the size, the spare capacity, and what can be seen without the key."""
        return pd.Series(columnwise.summarize(self._series), name=self._series.name, dtype=object)


class FrameAccessor:
    """Encryption and decryption of the columns of a DataFrame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _columns(self) -> list[pd.Series]:
        return [series for _, series in self._frame.items()]

    def _encrypted(self) -> dict[int, pd.Series]:
        return {i: series for i, series in enumerate(self._columns()) if is_encrypted(series)}

    def _protected(self) -> dict[int, pd.Series]:
        return {i: series for i, series in enumerate(self._columns()) if is_protected(series)}

    def _with(self, replacements: Mapping[int, pd.Series]) -> pd.DataFrame:
        result = self._frame.copy(deep=not compat.COPIES_ON_WRITE)
        for position, series in replacements.items():
            result.isetitem(position, series)
        return result

    def _chosen(self, choice: labels.Choice) -> dict[int, pd.Series]:
        every, others = dict(enumerate(self._columns())), {*choice.hide, *choice.tokenize}
        if choice.columns is None:
            chosen = {
                i: s for i, s in every.items() if s.name not in others and columnwise.is_numeric(s)
            }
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
        done = {
            i: columnwise.protect(each, choice, encryptor)
            for i, each in every
            if each.name in named
        }
        done |= {
            i: columnwise.encrypt(each, encryptor, plan.options[i]) for i, each in chosen.items()
        }
        table_products.add_to({i: done[i] for i in chosen}, chosen, plan, encryptor)
        return self._with(done)

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> pd.DataFrame:
        """A copy with every encrypted column decrypted, as `Series.he.decrypt` does it."""
        secret = _for_decryption(key)
        plain = self._with(
            {i: columnwise.decrypt(s, secret, exact) for i, s in self._protected().items()}
        )
        return label_tables.relabelled(plain, label_tables.decrypting(secret))

    def rekey(self, old: AnyKey, new: AnyKey) -> pd.DataFrame:
        """A copy with all that is encrypted under `new`, as `Series.he.rekey` does it."""
        keys = rekeying.keys(old, new)
        fresh = self._with(rekeying.together(self._protected(), *keys))
        return label_tables.relabelled(fresh, rekeying.of_labels(*keys))

    def repack(self, key: AnyKey = None) -> pd.DataFrame:
        """A copy with every encrypted column repacked, and the products among them with it."""
        return self._with(columnwise.repack_together(self._encrypted(), _for_decryption(key)))

    def compact(
        self, evaluation: CompactingKey = None, *, hide_query: bool = False
    ) -> pd.DataFrame:
        """A copy with every encrypted column compacted, as `Series.he.compact` does it."""
        compaction.compactor(evaluation, hide_query)
        own = self._protected().items()
        return self._with({i: columnwise.compact(s, evaluation, hide_query) for i, s in own})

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
        rows = [{**columnwise.summarize(each), "clear_columns": list(others)} for each in described]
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
