"""The `filters=` of `read_parquet`, checked before any row is read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hecache._column.tokens import TokenColumn
from hecache._numbers.integers import Indices
from hecache._pandas import arrow_labels
from hecache._pandas.arrow_labels import LabelColumn
from hecache._pandas.label_scalars import Token, require_comparable
from hecache._parquet.schema import text


def field_name(label: Any, known: list[str]) -> str:
    """Parquet names are text, whatever the labels were in pandas."""
    if (name := text(label)) not in known:
        raise KeyError(f"there is no column {label!r}; the columns are {known}")
    return name


@dataclass(frozen=True)
class Filter:
    expression: Any
    names: list[str]

    def rows(self, values: Mapping[str, Any], size: int) -> Indices:
        """The positions that pass, ascending. `values` has an array or tokens for each name."""
        counter = "#" + max(self.names, key=len, default="")  # longer than any name
        arrays = {
            name: arrow_labels.storage(each) if isinstance(each, TokenColumn) else each
            for name, each in values.items()
        }
        table = pa.table({**arrays, counter: np.arange(size)})
        passed: Indices = table.filter(self.expression)[counter].to_numpy()
        return np.sort(passed)


def _condition(
    name: str, sign: str, value: Any, column: LabelColumn | None
) -> tuple[str, str, Any]:
    """With bytes in the place of tokens."""
    is_list = sign in ("in", "not in") and pd.api.types.is_list_like(value)
    values = list(value) if is_list else [value]
    if not isinstance(column, TokenColumn):
        if any(isinstance(each, Token) for each in values):
            raise TypeError(f"column {name!r} holds no tokens, so it cannot be compared with one")
        return name, sign, value
    if not is_list and sign not in ("=", "==", "!="):
        raise TypeError(
            f"column {name!r} holds tokens, which have no order; compare it with one token by "
            "'==' or '!=', or with a list of them by 'in' or 'not in'"
        )
    if not all(isinstance(each, Token) for each in values):
        raise TypeError(
            f"column {name!r} holds tokens, which never equal a clear value; compare it with "
            f"key.token(value, {column.domain!r})"
        )
    given = [each.column() for each in values]
    require_comparable([column, *given])
    raw = pa.array([token for each in given for token in each.tokens.tolist()], pa.binary())
    return name, sign, raw if is_list else raw[0]


def _from_lists(filters: Any, known: list[str], labelled: Mapping[str, LabelColumn]) -> Filter:
    def is_condition(item: Any) -> bool:
        return isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[1], str)

    def is_conjunction(items: Any) -> bool:
        return isinstance(items, list | tuple) and bool(items) and all(map(is_condition, items))

    choices = [filters] if is_conjunction(filters) else filters
    if not (isinstance(choices, list | tuple) and choices and all(map(is_conjunction, choices))):
        raise TypeError(
            "filters must be a list of conditions such as [('age', '>', 35)], a list of such "
            f"lists, or a pyarrow expression, not {filters!r}"
        )
    named = [[(field_name(label, known), *rest) for label, *rest in each] for each in choices]
    names = dict.fromkeys(condition[0] for each in named for condition in each)
    conditions = [
        [_condition(name, sign, value, labelled.get(name)) for name, sign, value in each]
        for each in named
    ]
    return Filter(pq.filters_to_expression(conditions), list(names))


def _from_expression(expression: Any, schema: Any) -> Filter:
    """An expression does not list its fields, but it fails on a table that lacks one."""
    if "FieldPath(" in str(expression):
        raise TypeError("a filter must name its columns, as in pc.field('age'), not number them")

    def needs(name: str) -> bool:
        others = {field.name: pa.nulls(0, field.type) for field in schema if field.name != name}
        try:
            pa.table(others).filter(expression)
        except pa.ArrowException as problem:
            return f"No match for FieldRef.Name({name})" in str(problem) or (
                f"No match for FieldRef.Nested(FieldRef.Name({name})" in str(problem)
            )
        return False

    return Filter(expression, list(filter(needs, schema.names)))


def parse(
    filters: Any, schema: Any, encrypted: Collection[str], labelled: Mapping[str, LabelColumn]
) -> Filter | None:
    if filters is None:
        return None
    if isinstance(filters, pc.Expression):
        parsed = _from_expression(filters, schema)
    else:
        parsed = _from_lists(filters, schema.names, labelled)
    for name in parsed.names:
        if (name in labelled and not isinstance(labelled[name], TokenColumn)) or name in encrypted:
            raise TypeError(
                f"a filter on column {name!r} needs its plaintext; filter on a clear column, or "
                "read the table, decrypt it and then filter"
            )
        if name in labelled and isinstance(filters, pc.Expression):
            raise TypeError(
                f"column {name!r} holds tokens, which a pyarrow expression cannot; give filters as "
                f"a list, such as [({name!r}, '==', key.token(value, domain))]"
            )
    empty = {
        name: labelled[name] if name in labelled else pa.nulls(0, schema.field(name).type)
        for name in parsed.names
    }
    try:
        parsed.rows(empty, 0)
    except pa.ArrowException as problem:
        reason = str(problem).splitlines()[0]
        raise TypeError(
            f"the filter does not suit the columns ({reason}); check its names and types"
        ) from None
    return parsed
