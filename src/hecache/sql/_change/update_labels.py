"""UPDATE of hidden and tokenized columns. A new value is a constant, or a copy of a column."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
from sqlglot import exp

from hecache._numbers.integers import Indices
from hecache._pandas.labels import as_array
from hecache.sql._parse import constants
from hecache.sql._parse.nodes import Node, bare, describe, refuse
from hecache.sql._storage import blocks, clear_results, label_constants, labels, rules
from hecache.sql._storage.catalog import ROW, ClearColumn, LabelColumn, Table
from hecache.sql._storage.session import Session


def source(table: Table, column: LabelColumn, node: Node) -> Any:
    """The constant or the column. The length or the token of anything else would tell too much."""
    if constants.is_constant(node):
        value = constants.constant(node)
        if labels.given(one := label_constants.series([value], column)) is None:
            label_constants.conformed(column, one)
        return value
    if moment := constants.moment(node):
        return moment
    if not isinstance(node := bare(node), exp.Column):
        refuse(
            f"{describe(node)} in the new value of {column.how} column {column.name!r}",
            "compute it with db.query, and pass the results as parameters",
        )
    other = table.column(node.name)
    if other.protection not in ("clear", column.protection):
        raise TypeError(
            f"column {column.name!r} is {column.protection}, so it cannot be set from column "
            f"{other.name!r}, which is {other.protection}; read the values with db.query, and pass "
            "them as parameters"
        )
    limits = [(c.type, c.rules.length, c.rules.unsigned) for c in (column, other)]
    if isinstance(other, LabelColumn) and rules.limits_values(column) and limits[0] != limits[1]:
        # Whether the statement fails would tell the database about the decrypted values.
        raise TypeError(
            f"column {column.name!r} has other limits than column {other.name!r}; read the values "
            "with db.query, and pass them as parameters"
        )
    return other


def values(
    session: Session, table: Table, column: LabelColumn, own: Any, rows: Indices
) -> pd.Series:
    """What `source` stands for in these rows."""
    if not isinstance(own, ClearColumn | LabelColumn):
        return label_constants.series([own] * len(rows), column)
    backend = session.backend
    names = ", ".join(
        map(backend.quote, [own.name] if isinstance(own, ClearColumn) else own.pointer)
    )
    where = blocks.among(ROW, rows)
    found = backend.run(f"SELECT {ROW}, {names} FROM {backend.quote(table.name)} WHERE {where}")
    _, *pointer = zip(*sorted(found), strict=True)
    if isinstance(own, ClearColumn):
        return clear_results.from_values(pointer[0], own.type).rename(column.name)
    return pd.Series(as_array(labels.load(session, table, own, pointer)), name=column.name)


def assign(
    session: Session, table: Table, column: LabelColumn, series: pd.Series, rows: Indices
) -> Table:
    rules.require_present(column, series.isna().any())
    table, own = labels.write(session, table, column, series)
    session.backend.update(table.name, ROW, {ROW: pa.array(rows), **own})
    return table
