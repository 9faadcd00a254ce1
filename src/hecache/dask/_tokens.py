"""Tokens in Dask. They need the secret key, which no task gets.

So tasks first list a column's distinct values. This process tokenizes those, and the tasks that
encrypt look their rows up in the result. They see the plaintext anyway.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr import _collection
from dask.dataframe.dask_expr._expr import _DelayedExpr
from dask.dataframe.dask_expr._merge import Merge

from hecache import _core
from hecache._base.job import Job
from hecache._column import strings, tokens
from hecache._column.strings import Strings
from hecache._pandas import columnwise, labels
from hecache._pandas.columnwise import column_name
from hecache.dask._dispatch import any_protected

_dasks_merge = _collection.merge


@dataclass(frozen=True, repr=False)
class Lookup:
    """The token of each value of one column, and the encrypted form of each note."""

    tokens: dict[bytes, bytes]
    notes: dict[bytes, bytes]

    def __repr__(self) -> str:
        return f"<{len(self.tokens)} tokens>"


def _distinct(series: pd.Series) -> tuple[list[bytes], bytes]:
    columnwise.require_clear(series)
    values, _, _, note = labels.encoded(series, canonical=True)
    return values.to_pylist(), note


def _survey(part: Any, names: list[Hashable]) -> list[tuple[list[bytes], bytes]]:
    return [_distinct(part if part.ndim == 1 else part[name]) for name in names]


def lookups(data: Any, domains: Mapping[Hashable, str], key: _core.SecretKey) -> Any:
    """Computes these columns now. The result is one step of a plan, which all its tasks share."""
    names, survey = list(domains), dask.delayed(_survey, pure=False)
    parts = (data if data.ndim == 1 else data[names]).to_delayed()
    found = dask.compute(*(survey(part, names) for part in parts))
    result = {}
    with Job("Making tokens") as job:

        def sealed(name: Hashable, values: set[bytes], are_notes: bool) -> dict[bytes, bytes]:
            cipher = _core.TokenCipher(key, domains[name].encode())
            made = Strings(*cipher.encrypt(Strings.of(values).arrays(), are_notes, job))
            return dict(zip(values, made.tolist(), strict=True))

        for name, own in zip(names, zip(*found, strict=True), strict=True):
            values, notes = zip(*own, strict=True)
            result[name] = Lookup(
                sealed(name, set().union(*values), False), sealed(name, set(notes), True)
            )
    return _DelayedExpr(dask.delayed(result, name=f"tokens-{uuid.uuid4().hex}", traverse=False))


def looked_up(series: pd.Series, lookup: Lookup | None, domain: str, key_id: str) -> Any:
    """The array of a partition. With no `lookup`, that of the empty one which gives the dtype."""
    values, codes, name, note = labels.encoded(series, canonical=True)
    try:
        made = [lookup.tokens[each] for each in values.to_pylist()] if lookup else []
        notes = [lookup.notes[note]] if lookup and len(series) else []
    except KeyError:
        raise ValueError(
            f"{column_name(series)} has other values than when encrypt was called, so it has "
            "no tokens for them; persist the table first, or call encrypt again"
        ) from None
    return labels.as_array(tokens.join(Strings.of(made), codes, name, domain, key_id, notes))


def _columns(meta: Any) -> list[tokens.TokenColumn]:
    if not isinstance(meta, pd.Series | pd.DataFrame):
        return []
    values = [series for _, series in meta.items()] if meta.ndim == 2 else [meta]
    found = map(labels.column_of, [*values, *getattr(meta.index, "levels", [meta.index])])
    return [column for column in found if isinstance(column, tokens.TokenColumn)]


def _require_one_key(step: Any) -> None:
    """A shuffle may part the tokens of two keys so that they never meet, and give no error.

    Most steps lose the key from their metadata, so it is looked for in all that lead to each side.
    """
    names = step.left_on if isinstance(step.left_on, list) else [step.left_on]
    joined = step.left._meta.filter(names)
    for domain in {column.domain for column in _columns(joined)}:
        left, right = (
            {
                column.key_id
                for each in side.walk()
                for column in _columns(each._meta if each.ndim else None)
                if column.domain == domain and column.key_id
            }
            for side in (step.left, step.right)
        )
        if left and right and left.isdisjoint(right):
            strings.one_key([*left, *right])


@functools.wraps(_dasks_merge)
def _merge(*args: Any, **kwargs: Any) -> Any:
    result = _dasks_merge(*args, **kwargs)
    if any_protected(result):
        _require_one_key(next(result.expr.find_operations(Merge)))
    return result


for _module in (dd, _collection):
    setattr(_module, "merge", _merge)  # noqa: B010
