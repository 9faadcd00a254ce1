"""The table of an UPDATE or a DELETE, and the values of its rows."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from hecache._column.numeric import NumericColumn
from hecache.sql._compute import vectors
from hecache.sql._parse.nodes import Node, refuse
from hecache.sql._plan import syntax
from hecache.sql._plan.planner import Planner
from hecache.sql._plan.rows import Relation, Rows
from hecache.sql._plan.steps import Plan
from hecache.sql._plan.values import Clear, Value
from hecache.sql._run import answers
from hecache.sql._run.runs import Run
from hecache.sql._storage.catalog import ROW, Table
from hecache.sql._storage.reading import Reader
from hecache.sql._storage.session import Session


def managed(session: Session, name: str) -> Table:
    if not (table := session.table(name)).managed:
        refuse(
            f"changing table {table.name!r}, which hecache did not write,",
            "use the database's own client",
        )
    return table


class Target:
    def __init__(self, session: Session, statement: Node) -> None:
        self._reader = Reader(session)
        self.dialect = self._reader.dialect
        # The plan then shows what would be decrypted. That is refused whatever the key, since
        # the changes would tell the database about it.
        planner = Planner(self._reader, has_key=True, key=session.secret)
        self.statement = planner.resolved(statement)
        self.table = managed(session, self.statement.this.name)
        self._source, _ = planner.source(self.statement.this)
        binder = planner.binder(Rows())
        binder.keeps_results = False
        self.calls, self.value = planner.calls, binder.value
        alias, quote = self.statement.this.alias, session.backend.quote
        self.sql = quote(self.table.name) + (f" AS {quote(alias)}" if alias else "")

    def condition(self) -> tuple[str, list[Any]]:
        if not (where := self.statement.args.get("where")):
            return "1 = 1", []
        if not isinstance(test := self.value(where.this), Clear):
            name = test.type.name
            if test.type.is_private:
                raise TypeError(
                    f"this condition needs the plaintext of column {name!r}, and the rows that "
                    "change would show the database the outcome. Tokens can be compared by =, <> "
                    "and IN, and dates that have an order index by ranges too; or else find the "
                    "rows with db.query, and name them by a clear or a tokenized column"
                )
            raise TypeError(
                f"this condition needs the plaintext of encrypted column {name!r}, and the rows "
                "that change would show the database the outcome. With an order index, which "
                "shows it the order of the values, the column alone can be compared with "
                f"constants: write the table with order_index=[{name!r}], or else find the rows "
                "with db.query and name them by a clear column"
            )
        return self.dialect.render(syntax.enclosed(test.node))

    def numbers(self, value: Value, where: str, *, squares: bool) -> NumericColumn:
        """In the rows for which some SQL of hecache's own holds, in the table's order."""
        rows = Rows(None, [exp.Join(this=self._source)], [exp.Var(this=where)])
        order = exp.Order(expressions=syntax.ordered([syntax.column(ROW)]))
        plan = Plan()
        plan.add(Relation(rows, [value], {"order": order}).scan("step", []))
        (own,) = Run(plan, self._reader, None, keeps_squares=squares).finish().results
        return answers.typed(value.type, vectors.numbers(own))
