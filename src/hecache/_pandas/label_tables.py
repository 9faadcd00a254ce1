"""Hidden values and tokens wherever a table holds them: columns, labels and lone objects."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column.hidden import HiddenColumn
from hecache._keys import keys
from hecache._keys.encryptor import Encryptor
from hecache._pandas import compat, label_types, labels
from hecache._pandas.label_array import LabelArray, LabelDtype
from hecache._pandas.label_scalars import Label
from hecache._pandas.labels import Choice, LabelColumn
from hecache._pandas.token_array import TokenDtype
from hecache.errors import Error

# From a column to the Series that takes its place.
Change = Callable[[LabelColumn], pd.Series]


def decrypting(key: _core.SecretKey) -> Change:
    def change(column: LabelColumn) -> pd.Series:
        with Job("Decrypting") as job:
            return labels.revealed(column, key, job)

    return change


def _is_in(value: Any) -> bool:
    """A cell may hold several, as `agg(list)` and `unique` leave them."""
    if isinstance(value, tuple | list):
        return any(map(_is_in, value))
    return isinstance(value, Label | LabelArray)


def are_in(values: pd.Series | pd.Index) -> bool:
    """Whether there are hidden values or tokens among these values, in whatever form."""
    if isinstance(values, pd.MultiIndex):
        return any(map(are_in, values.levels))
    if isinstance(values.dtype, pd.CategoricalDtype):
        return are_in(values.dtype.categories)
    if values.dtype != object:
        return isinstance(values.dtype, LabelDtype)
    objects = [] if label_types.are_plain(values) else values.tolist()
    # One level of nesting at a time, so that no Python code runs for each cell.
    while classes := set(map(type, objects)):
        if any(issubclass(own, Label | LabelArray) for own in classes):
            return True
        nested = {own for own in classes if issubclass(own, tuple | list)}
        cells = itertools.compress(objects, map(nested.__contains__, map(type, objects)))
        objects = list(itertools.chain.from_iterable(cells)) if nested else []
    return False


def changed_object(value: Any, change: Change, known: dict[int, Any] | None = None) -> Any:
    """`known` remembers objects by their id, since equal rows often share one."""
    known = {} if known is None else known
    if not _is_in(value):
        return value
    if isinstance(value, tuple | list):
        items = [changed_object(each, change, known) for each in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, LabelArray):
        return change(value._column).values
    if id(value) not in known:
        known[id(value)] = change(value.column()).tolist()[0]
    return known[id(value)]


def changed_values(values: pd.Series | pd.Index, change: Change, what: str) -> pd.Series:
    """Under a RangeIndex. An error names `what`."""
    try:
        if isinstance(values.dtype, pd.CategoricalDtype):
            categories = changed_values(values.dtype.categories, change, "its categories")
            return pd.Series(pd.Categorical.from_codes(values.array.codes, pd.Index(categories)))
        if (column := labels.column_of(values)) is not None:
            return change(column)
        known: dict[int, Any] = {}
        objects = (changed_object(each, change, known) for each in values.to_numpy())
        return pd.Series(np.fromiter(objects, object, len(values)), dtype=object)
    except Error as error:
        raise type(error)(f"{what}: {error}") from None


def _changed_axis(axis: pd.Index, change: Change, what: str) -> pd.Index:
    if not are_in(axis):
        return axis
    if isinstance(axis, pd.MultiIndex):
        levels = [axis.get_level_values(level) for level in range(axis.nlevels)]
        own = [_changed_axis(level, change, what) for level in levels]
        return pd.MultiIndex.from_arrays(own, names=axis.names)
    values = changed_values(axis, change, what)
    values = values.infer_objects() if axis.dtype == object else values
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False).rename(axis.name)


def label_any(data: Any) -> bool:
    """Whether tokens are among the labels of a Series or a table."""
    return any(map(are_in, data.axes)) or (data.ndim == 1 and _is_in(data.name))


def token_levels(index: pd.Index) -> list[pd.Index]:
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    found = [n for n, level in enumerate(levels) if isinstance(level.dtype, TokenDtype)]
    return list(map(index.get_level_values, found))


def relabelled(data: Any, change: Change) -> Any:
    """With the tokens among its labels changed."""
    if not label_any(data):
        return data
    result = data.copy(deep=not compat.COPIES_ON_WRITE)
    result.index = _changed_axis(data.index, change, "the index")
    if data.ndim == 1:
        result.name = changed_object(data.name, change)
    else:
        result.columns = _changed_axis(data.columns, change, "the column labels")
    return result


def series_choice(series: pd.Series, hide: Any, tokenize: Any, has_options: bool) -> Choice:
    """`hide=` and `tokenize=` of a Series, as those of a table with that one column."""
    if not isinstance(hide, bool | np.bool_):
        raise TypeError(f"for a Series, hide= is True or False, not {type(hide).__name__}")
    if isinstance(tokenize, bool | np.bool_ | None):
        if tokenize and series.name is None:
            raise ValueError("the Series has no name to be its domain; pass tokenize='a domain'")
        domains = {series.name: labels.checked_domain(str(series.name))} if tokenize else {}
    else:
        domains = {series.name: labels.checked_domain(tokenize)}
    if hide and domains:
        raise ValueError("a column is either hidden or tokenized; pass one of hide= and tokenize=")
    if has_options and (hide or domains):
        raise ValueError(
            "decimals=, bound=, variance= and packed= are for numbers that are summed; leave them "
            "out with hide= or tokenize="
        )
    return Choice([], [series.name] if hide else [], domains)


def check(choice: Choice, index: pd.Index, encryptor: Encryptor) -> None:
    """What can be refused before any column is encrypted."""
    if choice.tokenize:
        labels.require_secret(encryptor._key._key)
    for level, name in enumerate(index.names):
        is_chosen = name is not None and (name in choice.hide or name in choice.tokenize)
        if is_chosen and not are_in(index.get_level_values(level)):
            raise ValueError(
                f"{name!r} also names the index, which would stay clear; drop it first, with "
                "reset_index(drop=True)"
            )


def protected(series: pd.Series, choice: Choice, encryptor: Encryptor) -> Any:
    """The array of a column that `choice` hides or tokenizes."""
    key, name = encryptor._open_key, series.name
    with Job(f"Encrypting column {name!r}", encryptor._threads) as job:
        if name in choice.tokenize:
            return labels.as_array(labels.tokenized(series, choice.tokenize[name], key, job))
        return labels.as_array(labels.hidden(series, key, job))


def summarize(column: LabelColumn) -> dict[str, Any]:
    """The fields of `.he.info()`. Those that only numbers have are None, False or 0."""
    visible = "row count, null positions, dtype, padded lengths"
    own: dict[str, Any] = {}
    if isinstance(column, HiddenColumn):
        visible += ", which rows are copies of one row"
    else:
        visible += ", domain, equality (which rows share a value), frequency of each value"
        distinct = int(np.count_nonzero(np.bincount(column.codes + 1)[1:]))
        own = {"domain": column.domain, "distinct": distinct}
    return {
        "key_id": column.key_id,
        "scheme": "AES-GCM" if isinstance(column, HiddenColumn) else "AES-SIV",
        "dtype": column.type,
        "rows": len(column),
        "nulls": int(column.null_mask().sum()),
        "bytes": column.memory(),
        **dict.fromkeys(["ciphertexts", "scale", "width_bits", "spare_bits", "error_bound"]),
        "variance": False,
        "products": 0,
        "product_bytes": 0,
        "carried_rows": 0,
        "key_holder_sees": "the values",
        "clear_rows": 0,
        "visible": visible,
        **own,
    }


keys.token_of.register(object, labels.token)


@keys.decrypt_value.register(Label)
@keys.decrypt_value.register(tuple)
def _decrypt_object(value: Any, key: keys.SecretKey, exact: bool) -> Any:
    """A tuple is a label of a MultiIndex."""
    if not _is_in(value):
        return keys.decrypt_value.dispatch(object)(value, key, exact)
    return changed_object(value, decrypting(key._key))


@keys.decrypt_value.register(pd.Index)
def _decrypt_index(index: pd.Index, key: keys.SecretKey, exact: bool) -> pd.Index:
    if not are_in(index):
        raise TypeError(f"the index holds no tokens; it has dtype {index.dtype}")
    return _changed_axis(index, decrypting(key._key), "the index")
