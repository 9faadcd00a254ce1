"""Encryption as a step of Dask's query plan."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr.io.io import FromPandas

from hecache._column.encryption import Options
from hecache._keys.encryptor import Encryptor, _for_encryption
from hecache._keys.keys import PublicKey
from hecache._numbers import number_type
from hecache._pandas import accessors, convert
from hecache._pandas import products as table_products
from hecache._pandas.array import EncryptedArray

_KEEP_OBJECTS = (
    "Dask turns columns of objects, such as Decimals, into text; give them an Arrow decimal "
    "dtype, or make the table under dask.config.set({'dataframe.convert-string': False})"
)

# For each column to encrypt, by name: its options, and the type that all its partitions declare.
_Plan = dict[Hashable, tuple[Options, number_type.NumberType]]


def _encrypt_series(
    series: pd.Series, encryptor: Encryptor, options: Options, declared: number_type.NumberType
) -> pd.Series:
    column = accessors._encrypt(series, encryptor, options).array._column
    if column.null_mask().all():
        kind = declared
    elif declared == number_type.DECIMAL and column.type.family == "float":
        raise TypeError(
            f"{accessors._label(series)} holds floats as objects; convert it with astype(float)"
        )
    else:
        kind = number_type.common([declared, column.type])
    return accessors._like(series, EncryptedArray(replace(column, type=kind)))


def _is_numbers_as_text(series: pd.Series) -> bool:
    """Whether it is mostly what Dask makes of Decimals. Leading zeros show a column of codes."""
    if not isinstance(series.dtype, pd.StringDtype):
        return False
    texts = series.dropna()
    numbers = texts.str.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?").sum()
    return bool(2 * numbers >= len(texts) > 0 and not texts.str.fullmatch("0[0-9]+").any())


class Encrypt(Blockwise):  # type: ignore[misc]
    """`nonce` only names the tasks, so that Dask never takes two encryptions for one. Each run of
    a task draws its own randomness from the system.

    Filters are not moved ahead of it, since the rows of a partition settle how its floats are read.
    """

    _parameters = ["frame", "key", "threads", "plan", "all_numbers", "nonce"]  # noqa: RUF012
    _projection_passthrough = True
    _is_length_preserving = True

    @functools.cached_property
    def _name(self) -> str:
        return f"encrypt-{self.deterministic_token}"

    @functools.cached_property
    def _args(self) -> list[Any]:
        return [self.frame]

    @functools.cached_property
    def _kwargs(self) -> dict[str, Any]:
        return {name: self.operand(name) for name in self._parameters[1:-1]}

    @staticmethod
    def operation(data: Any, key: PublicKey, threads: int, plan: _Plan, all_numbers: bool) -> Any:
        """After a projection, `data` has only some of the plan's columns, or is one column."""
        encryptor = Encryptor(key, threads=threads)

        def convert_column(series: pd.Series) -> pd.Series:
            if series.name in plan:
                return _encrypt_series(series, encryptor, *plan[series.name])
            if all_numbers and (accessors._is_numeric(series) or _is_numbers_as_text(series)):
                raise TypeError(
                    f"{accessors._label(series)} holds numbers, which its dtype in Dask does not "
                    "show, and would stay clear; name the columns to encrypt with columns=. "
                    f"{_KEEP_OBJECTS}"
                )
            return series

        if data.ndim == 1:
            return convert_column(data)
        columns = enumerate(series for _, series in data.items())
        return accessors.FrameAccessor(data)._with({i: convert_column(s) for i, s in columns})


class _EncryptSeries(Encrypt):
    _projection_passthrough = False

    @staticmethod
    def operation(data: Any, key: PublicKey, threads: int, plan: _Plan, all_numbers: bool) -> Any:
        """Goes by no name, since a partition's may differ from the collection's."""
        (settings,) = plan.values()
        return _encrypt_series(data, Encryptor(key, threads=threads), *settings)


class _EncryptWithProducts(Encrypt):
    """A projection would let Dask encrypt the factors in separate tasks, and so not pair them."""

    _parameters = [*Encrypt._parameters[:-1], "products", "nonce"]  # noqa: RUF012
    _projection_passthrough = False

    @staticmethod
    def operation(data: Any, products: table_products.Plan, **settings: Any) -> Any:  # type: ignore[override]
        result = Encrypt.operation(data, **settings)
        encrypted, clear = ({i: t.iloc[:, i] for i in products.options} for t in (result, data))
        encryptor = Encryptor(settings["key"], threads=settings["threads"])
        table_products.add_to(encrypted, clear, products, encryptor)
        return result


def _public_half(key: object) -> tuple[PublicKey, int]:
    """All that tasks get of a key or an Encryptor. Dask already runs a task on each processor."""
    encryptor = _for_encryption(key)
    _ = encryptor._encrypter  # A closed one refuses.
    public = encryptor._key.public
    try:
        public._require_encrypting()
    except TypeError:
        raise TypeError(
            "this scheme encrypts only with its secret key, which is never sent to a task; encrypt "
            "with pandas and use dd.from_pandas, or use he.keygen()"
        ) from None
    return public, encryptor._threads or 1


def _declared(series: pd.Series) -> number_type.NumberType:
    """The plain type of a column, from its dtype alone."""
    if series.dtype == object:
        return number_type.DECIMAL
    if isinstance(series.dtype, pd.StringDtype):
        raise TypeError(
            f"{accessors._label(series)} is text; convert it with dd.to_numeric. {_KEEP_OBJECTS}"
        )
    with accessors._reading(series):
        return convert.to_clear(series.array).type


def _refuse_numbers_as_text(frame: Any) -> None:
    """Encrypting every numeric column would pass over those that Dask has made text of."""
    texts = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype)]
    for source in frame.expr.find_operations(FromPandas):
        for name, series in pd.DataFrame(source.operand("frame")._data).items():
            if name in texts and series.dtype == object and accessors._is_numeric(series):
                raise TypeError(f"column {name!r} would stay clear. {_KEEP_OBJECTS}")


def encrypt_series(series: Any, key: object, options: Options) -> Any:
    plan = {None: (options, _declared(series._meta))}
    step = _EncryptSeries(series.expr, *_public_half(key), plan, False, uuid.uuid4().hex)
    return new_collection(step)


def encrypt_frame(
    frame: Any, key: object, columns: Any, settings: Mapping[str, Any], products: Any
) -> Any:
    if not frame.columns.is_unique:
        raise ValueError("two columns have one name; rename one of them")
    if columns is None:
        _refuse_numbers_as_text(frame)
    chosen = accessors.FrameAccessor(frame._meta)._chosen(columns)
    own = table_products.planned(chosen, accessors._options_by_column(chosen, **settings), products)
    plan = {series.name: (own.options[i], _declared(series)) for i, series in chosen.items()}
    operands = frame.expr, *_public_half(key), plan, columns is None
    if own.wanted:
        return new_collection(_EncryptWithProducts(*operands, own, uuid.uuid4().hex))
    return new_collection(Encrypt(*operands, uuid.uuid4().hex))
