"""The `filters=` of `read_parquet`, checked before any row is read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hecache._numbers.integers import Indices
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
        """The positions that pass, ascending. `values` has an array for each of `names`."""
        counter = "#" + max(self.names, key=len, default="")  # longer than any name
        table = pa.table({**values, counter: np.arange(size)})
        passed: Indices = table.filter(self.expression)[counter].to_numpy()
        return np.sort(passed)


def _from_lists(filters: Any, known: list[str]) -> Filter:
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
    return Filter(pq.filters_to_expression(named), list(names))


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


def parse(filters: Any, schema: Any, encrypted: Collection[str]) -> Filter | None:
    if filters is None:
        return None
    if isinstance(filters, pc.Expression):
        parsed = _from_expression(filters, schema)
    else:
        parsed = _from_lists(filters, schema.names)
    for name in parsed.names:
        if name in encrypted:
            raise TypeError(
                f"a filter on column {name!r} needs its plaintext; filter on a clear column, or "
                "read the table, decrypt it and then filter"
            )
    try:
        parsed.rows({name: pa.nulls(0, schema.field(name).type) for name in parsed.names}, 0)
    except pa.ArrowException as problem:
        reason = str(problem).splitlines()[0]
        raise TypeError(
            f"the filter does not suit the columns ({reason}); check its names and types"
        ) from None
    return parsed
