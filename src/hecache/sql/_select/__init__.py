"""SELECT: the database does all that it can, and the key holder finishes the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from hecache._numbers.integers import Indices
from hecache._pandas.array import EncryptedArray
from hecache.sql import _constants, _linear
from hecache.sql._old_parse import Node, bare, parse, too_deep
from hecache.sql._scope import Scope
from hecache.sql._select import clauses
from hecache.sql._select import exact as exact_numbers
from hecache.sql._select.clauses import Query, SortKey
from hecache.sql._select.groups import Grouped
from hecache.sql._select.rows import Rows
from hecache.sql._storage import clear_results as _clear_results
from hecache.sql._storage.session import Session
from hecache.sql._types import ClearType

# Takes the rows to keep, in their order, or None for all.
_Output = Callable[[Indices | None], pd.Series]


def run(
    session: Session, sql: str, parameters: Any, *, exact: bool = False, decrypt: bool = True
) -> pd.DataFrame:
    """The caller's transaction gives all the statements one snapshot."""
    tree, scope = parse(sql, parameters, session.backend.dialect), Scope(session)
    try:
        query = clauses.read(tree, scope)
        plan = _plan(query, scope)
        outputs = [_output(plan, name, node, exact, decrypt) for name, node in query.outputs]
        chosen = _selection(plan, query)
    except RecursionError:
        raise too_deep() from None
    session.warn_of_doubts()
    plan.run(query)
    rows = chosen()
    frame = pd.DataFrame({i: output(rows) for i, output in enumerate(outputs)}, copy=False)
    frame.columns = pd.Index([name for name, _ in query.outputs])
    return frame


def _plan(query: Query, scope: Scope) -> Rows | Grouped:
    has_secrets = any(scope.is_secret(node) for _, node in query.outputs)
    if query.is_grouped and (has_secrets or not query.server_limits):
        return Grouped(scope, query)
    # A result that stays encrypted keeps its squares, so that it has a variance.
    return Rows(scope, squares=scope.session.secret is None)


def _output(plan: Rows | Grouped, name: str, node: Node, exact: bool, decrypt: bool) -> _Output:
    scope, key = plan.scope, plan.scope.session.secret if decrypt else None
    if not scope.is_secret(node):
        return _clear_output(plan.clear(node), scope.clear_type(node))
    if _is_label(node, scope):
        return _clear_output(_label(plan, node), None)
    if not scope.fields(node):
        numbers = plan.plain(node, name)
        return _clear_output(lambda: exact_numbers.apply(float, numbers()), None)
    if exact and key is None:
        raise TypeError(
            "exact=True needs the plaintext; connect with the secret key, or pass it to "
            ".he.decrypt(key, exact=True) on the result"
        )
    step = plan.result(node)

    def output(rows: Indices | None) -> pd.Series:
        column = step() if rows is None else step().select(rows).compacted()
        series = pd.Series(EncryptedArray(column), name=name)
        return series if key is None else series.he.decrypt(key, exact=exact)

    return output


def _is_label(node: Node, scope: Scope) -> bool:
    """Whether it is one of several clear values, of any type, and secrets only choose which."""
    cases = _linear.branches(bare(node))
    return all(_is_label(each, scope) for each in cases[1]) if cases else not scope.is_secret(node)


def _label(plan: Rows | Grouped, node: Node) -> Callable[[], Sequence[Any]]:
    # A bucket is often named by its threshold, which the database must not see.
    value = _constants.constant(node) if _constants.is_constant(node) else None
    if isinstance(value, _constants.Number | str):
        is_real = isinstance(value, Decimal) and plan.scope.dialect == "sqlite"
        own = float(value) if is_real else value
        return lambda: [own] * plan.size
    cases = _linear.branches(bare(node))
    if not cases or not plan.scope.is_secret(node):
        return plan.clear(node)
    chosen, options = plan.choice(cases[0]), [_label(plan, each) for each in cases[1]]

    def values() -> list[Any]:
        columns = [each() for each in options]
        return [columns[i][row] for row, i in enumerate(chosen())]

    return values


def _clear_output(values: Callable[[], Sequence[Any]], kind: ClearType | None) -> _Output:
    def output(rows: Indices | None) -> pd.Series:
        own = values()
        return _clear_results.from_values(own if rows is None else [own[i] for i in rows], kind)

    return output


def _selection(plan: Rows | Grouped, query: Query) -> Callable[[], Indices | None]:
    """What is left of HAVING, ORDER BY and LIMIT."""
    if query.server_limits:
        return lambda: None
    tests = [plan.truth(each) for each in query.secret_tests]
    sorts = [] if query.server_sorts else [_sorter(plan, key) for key in query.order]

    def chosen() -> Indices:
        kept = exact_numbers.connect(False, [[True] * plan.size, *(test() for test in tests)])
        rows = [row for row, keep in enumerate(kept) if keep]
        for sort in reversed(sorts):
            rows = sort(rows)
        return np.array(rows[query.offset :][: query.limit], dtype=np.int64)

    return chosen


def _sorter(plan: Rows | Grouped, key: SortKey) -> Callable[[list[int]], list[int]]:
    """A stable sort of row numbers."""
    if key.sql is not None:
        ranks = plan.rank(key)
        return lambda rows: sorted(rows, key=ranks().__getitem__)
    numbers = plan.plain(key.node, "ORDER BY")

    def sort(rows: list[int]) -> list[int]:
        values: list[Any] = numbers()
        nulls = [row for row in rows if values[row] is None]
        known = [row for row in rows if values[row] is not None]
        known.sort(key=values.__getitem__, reverse=key.descending)
        return nulls + known if key.nulls_first else known + nulls

    return sort
