"""Encryption as a step of Dask's query plan."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr.io.io import FromPandas

from hecache._base.job import Job
from hecache._column.encryption import Options
from hecache._keys.encryptor import Encryptor, _for_encryption
from hecache._keys.keys import PublicKey
from hecache._numbers import number_type
from hecache._pandas import accessors, columnwise, convert, label_tables, labels
from hecache._pandas import products as table_products
from hecache._pandas.array import EncryptedArray
from hecache._pandas.columnwise import column_name
from hecache.dask import _tokens

_KEEP_OBJECTS = (
    "Dask turns columns of objects, such as Decimals, into text; give them an Arrow decimal "
    "dtype, or make the table under dask.config.set({'dataframe.convert-string': False})"
)


class _Plan(NamedTuple):
    """By the name of each column."""

    # Its options, and the type that all its partitions declare.
    numbers: dict[Hashable, tuple[Options, number_type.NumberType]]
    hide: list[Hashable]
    domains: dict[Hashable, str]


def _encrypt_series(
    series: pd.Series, encryptor: Encryptor, options: Options, declared: number_type.NumberType
) -> pd.Series:
    column = columnwise.encrypt(series, encryptor, options).array._column
    if column.null_mask().all():
        kind = declared
    elif declared == number_type.DECIMAL and column.type.family == "float":
        raise TypeError(
            f"{column_name(series)} holds floats as objects; convert it with astype(float)"
        )
    else:
        kind = number_type.common([declared, column.type])
    return columnwise.like(series, EncryptedArray(replace(column, type=kind)))


def _converted(
    series: pd.Series, name: Hashable, lookups: Any, encryptor: Encryptor, plan: _Plan
) -> pd.Series:
    if name in plan.numbers:
        return _encrypt_series(series, encryptor, *plan.numbers[name])
    columnwise.require_clear(series)
    if name in plan.domains:
        lookup = lookups and lookups[name]
        array = _tokens.looked_up(series, lookup, plan.domains[name], encryptor._key.id)
    else:
        with Job(f"Encrypting {column_name(series)}", encryptor._threads) as job:
            array = labels.as_array(labels.hidden(series, encryptor._open_key, job))
    return columnwise.like(series, array)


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

    _parameters = ["frame", "lookups", "key", "threads", "plan", "all_numbers", "nonce"]  # noqa: RUF012
    _projection_passthrough = True
    _is_length_preserving = True

    @functools.cached_property
    def _name(self) -> str:
        return f"encrypt-{self.deterministic_token}"

    @functools.cached_property
    def _args(self) -> list[Any]:
        return [self.frame, self.operand("lookups")]

    @functools.cached_property
    def _meta(self) -> Any:
        return self.operation(self.frame._meta, None, **self._kwargs)

    @functools.cached_property
    def _kwargs(self) -> dict[str, Any]:
        return {name: self.operand(name) for name in self._parameters[2:-1]}

    @staticmethod
    def operation(
        data: Any, lookups: Any, key: PublicKey, threads: int, plan: _Plan, all_numbers: bool
    ) -> Any:
        """After a projection, `data` has only some of the plan's columns, or is one column."""
        encryptor = Encryptor(key, threads=threads)

        def convert_column(series: pd.Series) -> pd.Series:
            if any(series.name in names for names in plan):
                return _converted(series, series.name, lookups, encryptor, plan)
            if all_numbers and (columnwise.is_numeric(series) or _is_numbers_as_text(series)):
                raise TypeError(
                    f"{column_name(series)} holds numbers, which its dtype in Dask does not "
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
    def operation(
        data: Any, lookups: Any, key: PublicKey, threads: int, plan: _Plan, all_numbers: bool
    ) -> Any:
        """Goes by no name, since a partition's may differ from the collection's."""
        (name,) = (name for names in plan for name in names)
        return _converted(data, name, lookups, Encryptor(key, threads=threads), plan)


class _EncryptWithProducts(Encrypt):
    """A projection would let Dask encrypt the factors in separate tasks, and so not pair them."""

    _parameters = [*Encrypt._parameters[:-1], "products", "nonce"]  # noqa: RUF012
    _projection_passthrough = False

    @staticmethod
    def operation(data: Any, lookups: Any, products: table_products.Plan, **settings: Any) -> Any:  # type: ignore[override]
        result = Encrypt.operation(data, lookups, **settings)
        encrypted, clear = ({i: t.iloc[:, i] for i in products.options} for t in (result, data))
        encryptor = Encryptor(settings["key"], threads=settings["threads"])
        table_products.add_to(encrypted, clear, products, encryptor)
        return result


def _public_half(encryptor: Encryptor) -> tuple[PublicKey, int]:
    """All that tasks get of a key or an Encryptor. Dask already runs a task on each processor."""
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
            f"{column_name(series)} is text; convert it with dd.to_numeric. {_KEEP_OBJECTS}"
        )
    with columnwise.reading(series):
        return convert.to_clear(series.array).type


def _refuse_objects_as_text(frame: Any, choice: labels.Choice) -> None:
    """Of the columns that Dask has made text of, numbers would stay clear, and dates be text."""
    texts = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype)]
    for source in frame.expr.find_operations(FromPandas):
        for name, series in pd.DataFrame(source.operand("frame")._data).items():
            if name not in texts or series.dtype != object:
                continue
            if name in choice.hide or name in choice.tokenize:
                if pd.api.types.infer_dtype(series) not in ("string", "empty"):
                    raise TypeError(f"column {name!r} would be encrypted as text. {_KEEP_OBJECTS}")
            elif choice.columns is None and columnwise.is_numeric(series):
                raise TypeError(f"column {name!r} would stay clear. {_KEEP_OBJECTS}")


def _planned(
    kind: type[Encrypt], data: Any, key: object, choice: labels.Choice, numbers: Any, *more: Any
) -> Any:
    encryptor = _for_encryption(key)
    label_tables.check(choice, data._meta.index, encryptor)
    public, lookups = _public_half(encryptor), None
    if choice.tokenize:
        lookups = _tokens.lookups(data, choice.tokenize, labels.require_secret(encryptor._open_key))
    plan, nonce = _Plan(numbers, choice.hide, choice.tokenize), uuid.uuid4().hex
    all_numbers = choice.columns is None
    return new_collection(kind(data.expr, lookups, *public, plan, all_numbers, *more, nonce))


def encrypt_series(series: Any, key: object, options: Options, hide: Any, tokenize: Any) -> Any:
    choice = label_tables.series_choice(series._meta, hide, tokenize, options != Options())
    if choice.hide or choice.tokenize:
        _refuse_objects_as_text(series.to_frame(), choice)
        return _planned(_EncryptSeries, series, key, choice, {})
    return _planned(_EncryptSeries, series, key, choice, {None: (options, _declared(series._meta))})


def encrypt_frame(
    frame: Any, key: object, choice: labels.Choice, settings: Mapping[str, Any], products: Any
) -> Any:
    if not frame.columns.is_unique:
        raise ValueError("two columns have one name; rename one of them")
    _refuse_objects_as_text(frame, choice)
    chosen = accessors.FrameAccessor(frame._meta)._chosen(choice)
    options = table_products.options_by_column(chosen, **settings)
    own = table_products.planned(chosen, options, products)
    numbers = {series.name: (own.options[i], _declared(series)) for i, series in chosen.items()}
    if own.wanted:
        return _planned(_EncryptWithProducts, frame, key, choice, numbers, own)
    return _planned(Encrypt, frame, key, choice, numbers)
