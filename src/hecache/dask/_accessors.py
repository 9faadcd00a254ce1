"""`.he` on Dask's Series, tables and single numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import dask
import dask.dataframe as dd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._collection import Scalar
from dask.dataframe.dask_expr.io.io import FromMap
from dask.dataframe.extensions import register_dataframe_accessor, register_series_accessor

from hecache._base.disk import StrPath
from hecache._column.compaction import compactor
from hecache._column.encryption import Options
from hecache._keys.encryptor import _for_decryption
from hecache._keys.keys import EvaluationKey, SecretKey, decrypt_value
from hecache._pandas import labels
from hecache._pandas.accessors import AnyKey
from hecache.dask import _encrypt, _parquet, _statistics


class Accessor:
    """Decryption of a Dask collection."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def decrypt(self, key: AnyKey = None, *, exact: bool = False) -> Any:
        """Compute now, and decrypt in this process: the key goes to no task and no worker.

        The result is a pandas object or a number. The arguments are those of pandas' accessor.
        """
        secret = SecretKey(_for_decryption(key))
        return secret.decrypt(self._data.compute(), exact=exact)


def _compact(part: Any, evaluation: EvaluationKey | None) -> Any:
    return part.he.compact(evaluation)


def _copy(part: Any) -> Any:
    return part.copy(deep=False)


class _Rows(Accessor):
    def compact(self, evaluation: EvaluationKey | None = None) -> Any:
        """As in pandas, but lazy, and by partition, so that small answers leave the workers."""
        compactor(evaluation)
        return self._data.map_partitions(_compact, evaluation, meta=self._data._meta)

    def rekey(self, old: AnyKey, new: AnyKey) -> Any:
        """Compute now, and change the key in this process, which then holds all the partitions.

        For a data set that does not fit in memory, use `hecache rekey`.
        """
        meta = self._data._meta.he.rekey(old, new)
        parts = list(dask.compute(*self._data.to_delayed()))
        for number, part in enumerate(parts):
            parts[number] = part.he.rekey(old, new)
        # dd.from_map would turn clear Decimals and dates into text.
        return new_collection(FromMap(_copy, [parts], [], {}, meta, label="rekeyed"))


class SeriesAccessor(_Rows):
    """Encryption and decryption of a Dask Series."""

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
    ) -> Any:
        """As `DataFrame.he.encrypt` in Dask, with the arguments of pandas' Series."""
        options = Options(decimals, bound, variance, packed)
        return _encrypt.encrypt_series(self._data, key, options, hide, tokenize)

    def to_parquet(
        self, path: StrPath, *, index: bool | None = None, overwrite: bool = False
    ) -> None:
        """Save `to_frame()`, a table of one column, as `DataFrame.he.to_parquet` does."""
        _parquet.write(self._data.to_frame(), path, index, overwrite)


class FrameAccessor(_Rows):
    """Encryption and decryption of the columns of a Dask DataFrame."""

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
    ) -> Any:
        """As in pandas, but lazy, and by partition. Tasks get only the public half of `key`.

        So the distinct values of the columns to tokenize are computed now, and are tokenized here.
        """
        choice = labels.choose(self._data.columns, columns, hide, tokenize)
        settings = {"decimals": decimals, "bound": bound, "variance": variance, "packed": packed}
        return _encrypt.encrypt_frame(self._data, key, choice, settings, products)

    def regress(self, y: Hashable, x: Hashable | Iterable[Hashable]) -> Any:
        """As in pandas, but lazy. Each partition gives only its sums."""
        return _statistics.regress(self._data, y, x)

    def to_parquet(
        self, path: StrPath, *, index: bool | None = None, overwrite: bool = False
    ) -> None:
        """Compute now, and save a checksummed file for each partition, for `he.dask.read_parquet`.

        Args:
            path: A folder, at one path on this machine and on every worker. It appears only once
                it is complete.
            index: As in pandas' accessor.
            overwrite: Replace a data set that this method wrote. Nothing else is ever replaced.
        """
        _parquet.write(self._data, path, index, overwrite)


register_series_accessor("he")(SeriesAccessor)
register_dataframe_accessor("he")(FrameAccessor)
for _kind in (dd.Series, dd.DataFrame, Scalar):
    decrypt_value.register(_kind, lambda data, key, exact: Accessor(data).decrypt(key, exact=exact))
Scalar.he = property(Accessor)
