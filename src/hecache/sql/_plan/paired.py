"""CORR, COVAR and REGR, written out in sums of their two arguments, their product and squares."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from hecache.sql._plan import linear, syntax
from hecache.sql._plan.calls import Calls
from hecache.sql._plan.values import TRUTH, Call, Clear, Value, combined, constant


def statistic(
    calls: Calls, aggregate: Callable[[str, list[Value]], Value], name: str, *pair: Value
) -> Value:
    """Of y and x, over the rows in which neither is NULL. As in SQL, x / 0 is NULL."""
    y, x = map(calls.linear, pair)
    times, minus = (functools.partial(calls.arithmetic, each) for each in "*-")

    def over(a: Value, b: Value) -> Value:
        # SQLite's quotient of clear integers would be truncated.
        if not (a.type.is_secret or b.type.is_secret):
            return Call("/", args=(a, b), type=combined([a.type, b.type]))
        return calls.arithmetic("/", a, b)

    tests = [test for each in (x, y) if (test := linear.presence(each))]
    if len(tests) == 2:
        present: Value = Clear(syntax.all_of(tests), type=TRUTH)
    else:
        present = calls.logic("NOT", [calls.logic("OR", [calls.is_null(x), calls.is_null(y)])])

    def total(value: Value) -> Value:
        return aggregate("SUM", [calls.case([present, value, constant(None)])])

    def scatter(a: Value, b: Value) -> Value:
        """n times the sum of the products of the deviations."""
        return minus(times(total(times(a, b)), n), times(total(a), total(b)))

    n = total(constant(1))
    both = scatter(x, y)
    if name.startswith("COVAR"):
        result = over(both, times(n, minus(n, constant(int(name == "COVAR_SAMP")))))
    elif name == "CORR":
        result = over(both, calls.root(times(scatter(x, x), scatter(y, y))))
    elif name == "REGR_R2":
        # It is 1 where y is constant and x is not.
        share = over(times(both, both), times(scatter(x, x), scatter(y, y)))
        result = calls.coalesce([share, over(scatter(x, x), scatter(x, x))])
    else:
        result = over(both, scatter(x, x))
        if name == "REGR_INTERCEPT":
            result = over(minus(total(y), times(result, total(x))), n)
    return replace(result, type=result.type.of_family("float"))
