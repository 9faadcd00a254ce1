"""The results of a plan as a DataFrame, in the dtypes that a user expects."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from hecache._column import lots
from hecache._column.numeric import NumericColumn
from hecache._numbers import integers, number_type
from hecache._numbers.number_type import Family, NumberType
from hecache._pandas.array import EncryptedArray
from hecache.sql._compute import sealed, vectors
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan.engine import Server
from hecache.sql._plan.steps import Plan, Scan
from hecache.sql._plan.values import Clear, Type, Value
from hecache.sql._run.runs import Run
from hecache.sql._types import ClearType


def results(plan: Plan) -> list[Value]:
    last = plan.steps[-1]
    assert isinstance(last, Scan)
    return last.results


def require_exactness(plan: Plan, *, has_key: bool) -> None:
    if not has_key and any(each.type.is_encrypted for each in results(plan)):
        raise TypeError(
            "exact=True needs the plaintext; run the query with the secret key, or pass it to "
            ".he.decrypt(key, exact=True) on the result"
        )


def _is_whole(column: NumericColumn) -> bool:
    if column.is_finished:
        return column.type.family == "int"
    return integers.equals(column.values.denominator, 1)


def typed(kind: Type, column: NumericColumn) -> NumericColumn:
    """In the type that it should decrypt to."""
    if isinstance(kind.column, NumberType):
        return replace(column, type=kind.column)
    family: Family = "float"
    if "decimal" in kind.families and "float" not in kind.families:
        family = "decimal"
    elif kind.families <= {"int"} and _is_whole(column):
        family = "int"
    backend = number_type.common(kind.sources or [number_type.INT]).backend
    if (family, backend) == ("float", "object"):
        return replace(column, type=number_type.FLOAT)
    return replace(column, type=NumberType("int64", backend).widened(family))


def _series(run: Run, label: str, value: Value, vector: Vector, exact: bool) -> pd.Series:
    kind, key = value.type, run.context.key
    if (column := sealed.column_of(vector)) is not None:
        if key is None:
            return sealed.of_column(column)
        run.context.decrypted += len(column)
        return sealed.decrypted(column, key)
    # A server has no booleans, so a comparison of encrypted values is an integer like them.
    is_boolean = kind.is_truth and not (kind.sources and isinstance(run.engine, Server))
    if isinstance(value, Clear) or kind.is_label or is_boolean or kind.is_text:
        clear = kind.column if isinstance(kind.column, ClearType) else None
        return run.engine.result(vectors.labels(vector), clear)
    numbers = vectors.numbers(vector)
    if not kind.sources:
        # The engine's values say better than the plan what these are made of.
        own = replace(kind, families=kind.families | {numbers.type.widened().family})
        return run.engine.result(vectors.labels(typed(own, numbers)), None)
    series = pd.Series(EncryptedArray(typed(kind, numbers).compacted()), name=label)
    if key is None:
        return series
    run.context.decrypted += len(series) * bool(numbers.terms())
    return series.he.decrypt(key, exact=exact)


def columns(run: Run, *, exact: bool) -> list[pd.Series]:
    parts = zip(run.plan.labels, results(run.plan), run.finish().results, strict=True)
    found = [_series(run, *own, exact) for own in parts]
    # A product with a column that was not selected would show the key holder that column.
    arrays = enumerate(each.array for each in found)
    numbers = {i: each._column for i, each in arrays if isinstance(each, EncryptedArray)}
    for i, column in lots.among_themselves(numbers).items():
        found[i] = pd.Series(EncryptedArray(column), name=found[i].name)
    return found


def answer(run: Run, *, exact: bool) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns(run, exact=exact))), copy=False)
    frame.columns = pd.Index(run.plan.labels)
    return frame
