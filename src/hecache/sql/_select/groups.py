"""Groups with encrypted aggregates: one statement for all that is clear, and then the sums."""

from __future__ import annotations

import numpy as np
from sqlglot import exp

from hecache._column.numeric import NumericColumn
from hecache._numbers import integers, number_type
from hecache._numbers.integers import Mask
from hecache.sql import _linear
from hecache.sql._linear import Form
from hecache.sql._old_parse import SPREADS, Node, call_name, has_aggregate, is_aggregate, refuse
from hecache.sql._scope import Scope
from hecache.sql._select.clauses import Query, SortKey
from hecache.sql._select.evaluate import Evaluator, Step, Values
from hecache.sql._select.sums import Sums, aliased, group_by, group_number, mismatch, names


class Grouped(Evaluator):
    def __init__(self, scope: Scope, query: Query) -> None:
        super().__init__(scope)
        self._sums = Sums(scope, query)
        self._ranks: dict[SortKey, list[int]] = {}

    def leaf(self, node: Node) -> Step | None:
        scope, name = self.scope, call_name(node) or ""
        if field := scope.encrypted(node):
            raise ValueError(
                f"encrypted column {field.column.name!r} is outside an aggregate in a query that "
                "has groups; put it inside SUM, AVG or COUNT"
            )
        if not is_aggregate(node) or not scope.is_secret(node) or name in ("MIN", "MAX"):
            return None
        if len(node.expressions) != 1:
            raise ValueError(f"{name} takes one argument")
        (argument,) = node.expressions
        if isinstance(argument, exp.Distinct):
            scope.require_clear(argument, f"{name}(DISTINCT)")
            refuse(f"{name}(DISTINCT)")
        if has_aggregate(argument):
            refuse("an aggregate of an aggregate")
        form = _linear.expand(argument, scope)
        self._sums.request(form)
        if name in SPREADS:
            squares = _squared(form, name)
            self._sums.request(squares)
            return lambda: self._variances(form, squares, name)
        return lambda: self._sum(form, mean=name == "AVG")

    def _sum(self, form: Form, *, mean: bool) -> NumericColumn:
        total, counts = self._sums.total(form), self._sums.counts(form)
        if mean and self.size:
            total = total.scaled(1, integers.collapsed(np.maximum(counts, 1)))
        return NumericColumn(total, number_type.FLOAT, _or_none(counts == 0))

    def _variances(self, form: Form, squares: Form, name: str) -> NumericColumn:
        """As in MySQL, only the _SAMP forms divide by one fewer."""
        counts, lost = self._sums.counts(form), int(name.endswith("_SAMP"))
        roots = np.full_like(counts, name.startswith("STD"))
        variances = np.column_stack([np.maximum(counts, 1), np.maximum(counts - lost, 1), roots])
        total, nulls = self._sums.total(form), _or_none(counts <= lost)
        return NumericColumn(total, number_type.FLOAT, nulls, self._sums.total(squares), variances)

    def rank(self, key: SortKey) -> Values:
        """Each group's place by a clear key, under the server's collation."""
        self._ranks[key] = []
        return lambda: self._ranks[key]

    def run(self, query: Query) -> None:
        has_clear_part = bool(
            query.keys or self.fetched or self._ranks or query.clear_tests or query.limit_clause()
        )
        if has_clear_part + len(self._sums.batches()) > 1:
            self.scope.session.require_steady()
        if not has_clear_part:
            self.size = 1
            self._sums.run([1], None)
            return
        rows = self.scope.session.backend.run(*self.scope.bind(self._statement(query)))
        self.size = len(rows)
        columns = (
            [row[i] for row in rows] for i in range(2 + len(self.fetched) + len(self._ranks))
        )
        groups, sizes = next(columns), next(columns)
        self.fetched = {sql: next(columns) for sql in self.fetched}
        self._ranks = {key: next(columns) for key in self._ranks}
        if len(set(groups)) < len(groups):
            raise mismatch()
        self._sums.run(groups, sizes)

    def _statement(self, query: Query) -> str:
        """Groups are numbered before HAVING drops any, so that the sums can number them alike."""
        keys = list(self._ranks) if self._ranks or not query.server_sorts else query.order
        clauses = [key.clause(name) for key, name in zip(keys, names(keys, "_he_o"), strict=True)]
        inner = [
            *aliased(query.keys, "_he_k"),
            "COUNT(*) AS _he_n",
            *aliased(list(self.fetched), "_he_c"),
            *aliased([key.sql or "" for key in keys], "_he_o"),
            f"CASE WHEN {_linear.all_of(query.clear_tests)} THEN 1 ELSE 0 END AS _he_kept",
        ]
        ranks = [f"DENSE_RANK() OVER (ORDER BY {each})" for each in clauses if self._ranks]
        middle = ["x.*", f"{group_number(query)} AS _he_g", *aliased(ranks, "_he_r")]
        outer = ["_he_g", "_he_n", *names(list(self.fetched), "_he_c"), *names(ranks, "_he_r")]
        return (
            f"SELECT {', '.join(outer)} FROM (SELECT {', '.join(middle)} FROM "
            f"(SELECT {', '.join(inner)} {query.source}{group_by(len(query.keys))}) AS x) AS y "
            f"WHERE _he_kept = 1 ORDER BY {', '.join([*clauses, '_he_g'])}{query.limit_clause()}"
        )


def _or_none(mask: Mask) -> Mask | None:
    return mask if mask.any() else None


def _squared(form: Form, name: str) -> Form:
    squares = form.times(form)
    for term, _ in squares.terms:
        if len(set(term.fields)) > 1:
            raise TypeError(
                f"{name} of two encrypted columns together is not supported, since it needs their "
                "product; store the expression as a column, with variance=True"
            )
        if term.fields and not (column := term.fields[0].column).variance:
            raise TypeError(
                f"{name} needs the squares of encrypted column {column.name!r}; write the table "
                "with variance=True"
            )
    return squares
