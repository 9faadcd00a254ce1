"""INSERT, DELETE and DROP TABLE, and the choice among the statements that change a table."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache.sql._change import update
from hecache.sql._change.target import Target, managed
from hecache.sql._parse import allowed, constants
from hecache.sql._parse.nodes import Node, describe, has_aggregate, only, refuse
from hecache.sql._storage import (
    blocks,
    catalog,
    clear_types,
    conversions,
    label_constants,
    plaintext,
    rules,
    write,
)
from hecache.sql._storage.catalog import AnyColumn, ClearColumn, EncryptedColumn, LabelColumn
from hecache.sql._storage.plaintext import Plaintext
from hecache.sql._storage.session import Session
from hecache.sql._types import require_zone, timestamp


def run(session: Session, statement: Node) -> int:
    if isinstance(statement, exp.Insert):
        return _insert(session, statement)
    if isinstance(statement, exp.Update):
        return update.run(session, statement)
    if isinstance(statement, exp.Delete):
        return _delete(session, statement)
    if isinstance(statement, exp.Query):
        raise ValueError("execute runs statements that change tables; for a SELECT use query")
    if isinstance(statement, exp.Transaction | exp.Commit | exp.Rollback):
        refuse(f"{describe(statement)} as a statement", "use `with db.transaction():`")
    refuse(
        describe(statement), "use INSERT, UPDATE, DELETE, CREATE, ALTER or DROP, or else db.write"
    )


def dropped_tables(session: Session, statement: exp.Drop) -> list[str]:
    """The physical tables that the statement removes."""
    if statement.kind != "TABLE":
        refuse(f"DROP {statement.kind}", "only a table or an index can be dropped")
    only(statement, "this", "tables", "kind", "exists")
    names = []
    for node in statement.args.get("tables") or [statement.this]:
        only(node, "this")
        catalog.check_name(node.name, "table")
        physical = catalog.physical_tables(node.name)
        present = [each for each in physical if session.backend.column_names(each) is not None]
        if not present and not statement.args.get("exists"):
            raise ValueError(f"there is no table {node.name!r}; DROP TABLE IF EXISTS allows that")
        names += present
        session.trust.forget(node.name)
    return names


def _delete(session: Session, statement: exp.Delete) -> int:
    target = Target(session, statement)
    if target.statement.this.alias:
        refuse("an alias in DELETE", "use the table's own name")
    where, params = target.condition()
    return session.backend.change(f"DELETE FROM {target.sql} WHERE {where}", params)


def _value(session: Session, column: AnyColumn, node: Node) -> Any:
    if session.as_mysql:
        node = conversions.assigned(column, node)
    if constants.is_constant(node):
        return constants.constant(node)
    if isinstance(node, exp.Var) and node.name.upper() == "DEFAULT":
        return rules.default(column)
    if isinstance(column, LabelColumn) and (moment := constants.moment(node)):
        return moment
    if not isinstance(column, ClearColumn):
        refuse(
            f"{describe(node)} in a new value of {column.how} column {column.name!r}",
            "compute the value in Python, and pass it as a parameter",
        )
    if has_aggregate(node):
        refuse("an aggregate in VALUES")
    allowed.check(node, dialect := session.backend.dialect())
    ((value,),) = session.backend.run(*dialect.render(exp.Select(expressions=[node.copy()])))
    if not (column.type and column.type.zone):
        return value
    for each in constants.times(node):
        require_zone(each, column.type, column.name)
    # The database computes in UTC.
    moment = timestamp(str(value))
    return moment.replace(tzinfo=datetime.timezone.utc) if moment and not moment.tzinfo else value


def _plaintext_of(session: Session, column: EncryptedColumn, values: list[Any]) -> Plaintext:
    ratios = [constants.as_fraction(0 if value is None else value) for value in values]
    numerators = np.array([each.numerator for each in ratios], dtype=object)
    denominators = np.array([each.denominator for each in ratios], dtype=object)
    nulls = np.array([value is None for value in values])
    return plaintext.from_ratios(numerators, denominators, nulls, column, away=session.as_mysql)


def _insert(session: Session, statement: exp.Insert) -> int:
    only(statement, "this", "expression")
    into, source = statement.this, statement.expression
    listed = isinstance(into, exp.Schema)
    only(name := into.this if listed else into, "this", "alias")
    table = managed(session, name.name)
    if not isinstance(source, exp.Values):
        refuse(
            "INSERT without VALUES",
            "for the rows of a query, pass them to db.write with if_exists='append'",
        )
    only(source, "expressions")
    if not listed:
        session.trust.require_same_positions(table)
    columns = [table.column(each.name) for each in into.expressions] if listed else table.columns
    if len({column.name for column in columns}) < len(columns) or not (columns or session.as_mysql):
        raise ValueError("INSERT must name each column once, and at least one")
    rows = [row.expressions for row in source.expressions]
    if wrong := [len(row) for row in rows if len(row) != len(columns)]:
        raise ValueError(f"INSERT has {wrong[0]} values in a row for {len(columns)} columns")

    series, known = {}, {}
    for column, nodes in zip(columns, zip(*rows, strict=True), strict=True):
        values = [_value(session, column, node) for node in nodes]
        if isinstance(column, ClearColumn):
            assert column.type is not None
            series[column.name] = clear_types.from_constants(values, column.type, column.name)
            continue
        if isinstance(column, LabelColumn):
            series[column.name] = label_constants.series(values, column)
            continue
        kinds = constants.Number | EncryptedNumber | None
        if odd := [type(each).__name__ for each in values if not isinstance(each, kinds)]:
            raise TypeError(f"encrypted column {column.name!r} holds numbers, not a {odd[0]}")
        if not any(isinstance(value, EncryptedNumber) for value in values):
            known[column.name] = _plaintext_of(session, column, values)
        elif any(isinstance(value, constants.Number) for value in values):
            blocks.encrypter(session, f"encrypting values for column {column.name!r}")
            assert session.encryptor is not None
            encrypt = session.encryptor.encrypt
            values = [encrypt(v) if isinstance(v, constants.Number) else v for v in values]
        series[column.name] = pd.Series(np.fromiter(values, object, len(values)), dtype=object)
    frame = pd.DataFrame(series, index=pd.RangeIndex(len(rows)))
    write.redefine(session, table, write.append(session, table, frame, known))
    return len(rows)
