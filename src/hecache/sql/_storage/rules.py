"""NOT NULL, lengths, UNSIGNED, defaults and AUTO_INCREMENT, which the client keeps.

The database could not check them on values that it cannot read.
"""

from __future__ import annotations

import datetime as dt
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hecache._pandas.label_types import NUMBERS
from hecache.errors import Error
from hecache.sql._parse.constants import as_decimal
from hecache.sql._storage import clear_types, label_constants
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, LabelColumn, Table
from hecache.sql._storage.session import Session


class Violation(Error):
    """A value breaks a rule that CREATE TABLE declared."""


def _broken(column: AnyColumn, rule: str) -> Violation:
    problems = {
        "required": "is NOT NULL; give it a value",
        "length": f"has a length of at most {column.rules.length}; shorten the value",
        "unsigned": "is UNSIGNED; give it a value of at least 0",
    }
    return Violation(f"column {column.name!r} {problems[rule]}")


def limits_values(column: LabelColumn) -> bool:
    """Whether a new value must be seen in the clear to be checked."""
    is_limited = column.rules.length is not None or column.rules.unsigned
    return is_limited or label_constants.declared_decimal(column) is not None


def require_present(column: AnyColumn, has_nulls: Any) -> None:
    if column.rules.required and has_nulls:
        raise _broken(column, "required")


def require_values(column: AnyColumn, series: pd.Series) -> None:
    """Of clear values. One of the wrong type is refused elsewhere."""
    rules = column.rules
    if rules.length is not None:
        lengths = (len(each) for each in series if isinstance(each, str | bytes))
        if max(lengths, default=0) > rules.length:
            raise _broken(column, "length")
    if rules.unsigned and any(each < 0 for each in series.dropna()):
        raise _broken(column, "unsigned")


def require_computed(
    session: Session, column: ClearColumn, value: str, rows: str, parameters: list[Any]
) -> None:
    """Of the SQL of a new `value`, in `rows`, which is a FROM with its WHERE."""
    assert column.type is not None
    rules = column.rules
    length = session.backend.text_length if column.type.kind == "text" else "LENGTH"
    tests = {
        "required": rules.required and "IS NULL",
        "length": rules.length is not None and f"> {int(rules.length)}",
        "unsigned": rules.unsigned and "< 0",
    }
    for rule in filter(tests.get, tests):
        own = f"{length if rule == 'length' else ''}({value}) {tests[rule]}"
        if session.backend.run(f"SELECT 1 {rows} AND {own} LIMIT 1", parameters):
            raise _broken(column, rule)


def default(column: AnyColumn) -> Any:
    """As a constant of a statement."""
    if not isinstance(column, ClearColumn) or column.type is None:
        return None
    kind, text = column.type.kind, column.rules.default
    if column.rules.now:
        now = dt.datetime.now(dt.timezone.utc).replace(tzinfo=None, microsecond=0)
        return now.date() if kind == "date" else now
    if text is None or kind not in (*NUMBERS, "bytes"):
        return text
    return bytes.fromhex(text) if kind == "bytes" else as_decimal(text)


def _numbered(
    session: Session, table: Table, column: ClearColumn, series: pd.Series
) -> tuple[Table, pd.Series]:
    """A number is never given twice, even once its row is deleted."""
    assert column.type is not None and column.rules.serial is not None
    quote = session.backend.quote
    ((last,),) = session.backend.run(f"SELECT MAX({quote(column.name)}) FROM {quote(table.name)}")
    upcoming = max(column.rules.serial, int(last or 0) + 1)
    numbers = clear_types.to_stored(series, column.type).to_pylist()
    for row, number in enumerate(numbers):
        if number is None:
            numbers[row] = number = upcoming
            session.first_serial = session.first_serial or number
        upcoming = max(upcoming, number + 1)
    table = table.with_column(replace(column, rules=column.rules._replace(serial=upcoming)))
    return table, pd.Series(numbers, name=column.name, dtype=object)


def completed(
    session: Session, table: Table, frame: pd.DataFrame
) -> tuple[Table, dict[str, pd.Series]]:
    """New rows by column, with their defaults and serial numbers. A column left out is NULL."""
    found = {table.column(str(name)).name: series for name, series in frame.items()}
    for column in table.columns:
        name = column.name
        if isinstance(column, ClearColumn) and column.type is not None:
            value, is_serial = default(column), column.rules.serial is not None
            if name not in found and (is_serial or value is not None):
                one = clear_types.from_constants([value], column.type, name)
                found[name] = one.take(np.zeros(len(frame), np.int64))
            if is_serial:
                table, found[name] = _numbered(session, table, column, found[name])
        if column.rules.required:
            require_present(column, name not in found or found[name].isna().any())
    return table, found
