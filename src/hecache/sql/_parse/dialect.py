"""Where the engines' languages differ. Each engine's folder has a subclass."""

from __future__ import annotations

import abc
from typing import Any

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as Grammar
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from hecache.sql._parse.kinds import Kinds
from hecache.sql._parse.nodes import PAIRED, QUANTILES, SPREADS, WINDOW_FUNCTIONS, words
from hecache.sql._types import ClearType

# Each gives the same answer for the same row, since one query may take several statements.
FUNCTIONS = (SPREADS | QUANTILES | PAIRED).union(WINDOW_FUNCTIONS) | words(
    """
    SUM AVG COUNT MIN MAX CAST COALESCE IFNULL NULLIF IF IIF GREATEST LEAST
    ABS SIGN ROUND TRUNCATE FLOOR CEIL CEILING MOD POW POWER SQRT EXP LN LOG LOG2 LOG10
    LOWER UPPER LENGTH CHAR_LENGTH SUBSTR SUBSTRING LEFT RIGHT TRIM LTRIM RTRIM REPLACE INSTR
    CONCAT CONCAT_WS LPAD RPAD HEX
    DATE TIME DATETIME STRFTIME JULIANDAY YEAR QUARTER MONTH WEEK DAY DAYOFWEEK WEEKDAY HOUR
    MINUTE SECOND EXTRACT DATEDIFF DATE_ADD DATE_SUB DATE_FORMAT LAST_DAY
    """
)


class Dialect(abc.ABC):
    """An instance serves one query, so that all of its statements agree on the time."""

    # As messages name it.
    title: str
    has_full_join = True
    has_variance = True
    # Whether the engine has MEDIAN, QUANTILE_CONT and QUANTILE_DISC.
    has_quantiles = False
    # Whether a literal with a point is a decimal, and not a float.
    has_decimals = True
    # Whether a grouped query may name a column that is neither a key nor in an aggregate.
    has_bare_columns = True
    # Whether GREATEST and LEAST pass over a NULL.
    extremes_skip_nulls = False
    # Whether VARIANCE and STDDEV divide by n - 1.
    variance_is_sample = False
    # Whether dates and timestamps are stored and compared as text.
    times_are_text = False
    # Whether a column of float32 stays one, and is not stored as doubles.
    has_short_floats = False
    # Whether an assignment in an UPDATE reads what the assignments before it have set.
    updates_in_order = False

    # sqlglot's name for the dialect.
    grammar: str
    # The token that starts a named parameter in that grammar.
    parameter_mark = TokenType.COLON
    functions = FUNCTIONS
    # The kinds of node that it has, beside those that every dialect has.
    operators: frozenset[type[exp.Expr]] = frozenset()
    # The types, beside DATE and TIMESTAMP, whose name before a string casts it.
    literal_types: frozenset[str] = frozenset()
    # Whether it has `::`, QUALIFY, GROUP BY ALL, ORDER BY ALL and `* EXCLUDE`.
    has_shorthands = False

    # Whether a name that is no column may be an alias, in WHERE and in later items of a SELECT.
    has_aliases_in_where = False
    has_aliases_in_select = False
    # Whether an alias in HAVING hides a column that is no key of the groups.
    having_prefers_aliases = False
    # Whether `SELECT t.a` gives its result the name a, as `AS a` does.
    columns_are_aliases = True
    # Whether `1 COLLATE NOCASE` still stands for a result.
    names_results_under_collate = False
    # Whether `*` starts with the columns of USING, and has a RIGHT JOIN's right table first.
    using_columns_lead = False
    # Whether `a, b JOIN c` is `a, (b JOIN c)`.
    comma_binds_loosely = True
    # Whether the tables of a WITH all see each other and themselves, even without RECURSIVE.
    with_is_recursive = False

    # Of the query's clear expressions, once its names are resolved.
    kinds: Kinds | None = None

    @abc.abstractmethod
    def render(self, node: exp.Expr) -> tuple[str, list[Any]]:
        """The text of a statement or an expression, and its parameters. The node is not changed."""

    def parser(self, max_nodes: int) -> Parser:
        return Grammar.get_or_raise(self.grammar).parser(max_nodes=max_nodes)

    def string(self, token: Token, sql: str) -> str:
        """The value of a string in the statement."""
        return token.text

    def check_token(self, token: Token) -> None:  # noqa: B027
        """Refuses a token that the engine reads differently from sqlglot."""

    def check_node(self, node: exp.Expr) -> None:  # noqa: B027
        """Refuses a form of a call or of one of `operators` that the engine cannot run."""

    def integer_test(self, node: exp.Expr) -> exp.Expr | None:
        """Whether `/` takes the value for an integer, and truncates. None if it never does."""
        return None

    def assigned(self, node: exp.Expr, kind: ClearType) -> exp.Expr:
        """A value that an UPDATE computes for a clear column of this type."""
        return node

    def as_number(self, node: exp.Expr) -> exp.Expr:
        """A clear factor, in a form that reaches hecache's functions as a number."""
        return node

    def digest(self, node: exp.Expr) -> exp.Expr:
        """A stand-in for a token that is quicker to stream. Two tokens may rarely share one."""
        return node

    def fingerprint(self, node: exp.Expr) -> exp.Expr:
        """A value that is equal only for identical values, under any collation."""
        return node
