"""Where the engines' languages differ. Each engine's folder has a subclass."""

from __future__ import annotations

import abc
from typing import Any

from sqlglot import exp


class Dialect(abc.ABC):
    """An instance serves one query, so that all of its statements agree on the time."""

    # As messages name it.
    title: str
    has_full_join = True
    has_variance = True
    # Whether a literal with a point is a decimal, and not a float.
    has_decimals = True
    # Whether a grouped query may name a column that is neither a key nor in an aggregate.
    has_bare_columns = True
    # Whether GREATEST and LEAST pass over a NULL.
    extremes_skip_nulls = False
    # Whether VARIANCE and STDDEV divide by n - 1.
    variance_is_sample = False

    @abc.abstractmethod
    def render(self, node: exp.Expr) -> tuple[str, list[Any]]:
        """The text of a statement or an expression, and its parameters. The node is not changed."""

    def integer_test(self, node: exp.Expr) -> exp.Expr | None:
        """Whether `/` takes the value for an integer, and truncates. None if it never does."""
        return None

    def as_number(self, node: exp.Expr) -> exp.Expr:
        """A clear factor, in a form that reaches hecache's functions as a number."""
        return node

    def fingerprint(self, node: exp.Expr) -> exp.Expr:
        """A value that is equal only for identical values, under any collation."""
        return node
