"""DuckDB's SQL."""

from __future__ import annotations

import datetime as dt
import re
from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.generators.duckdb import DuckDBGenerator
from sqlglot.parser import Parser
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.parsers.sqlite import SQLiteParser
from sqlglot.tokenizer_core import TokenType

from hecache.sql._parse import constants
from hecache.sql._parse.dialect import FUNCTIONS, Dialect
from hecache.sql._parse.nodes import Node, call, call_name, integer, refuse, words
from hecache.sql._parse.printer import Printer

_LACKING = words("IIF TRUNCATE TIME DATETIME JULIANDAY DATE_FORMAT STD")
_OWN = words(
    """
    TRY_CAST COUNT_IF BOOL_AND BOOL_OR
    TRUNC ROUND_EVEN EVEN CBRT PI GCD LCM ISNAN ISINF ISFINITE
    SIN COS TAN ASIN ACOS ATAN ATAN2 DEGREES RADIANS
    CONTAINS STARTS_WITH ENDS_WITH PREFIX SUFFIX STRPOS SPLIT_PART LEN STRLEN LCASE UCASE REVERSE
    REPEAT TRANSLATE STRIP_ACCENTS ASCII CHR UNICODE MD5 SHA256 FORMAT PRINTF LEVENSHTEIN
    REGEXP_MATCHES REGEXP_FULL_MATCH REGEXP_REPLACE REGEXP_EXTRACT
    DATE_TRUNC DATETRUNC DATE_PART DATEPART DATE_DIFF DATESUB TIME_BUCKET STRPTIME TRY_STRPTIME
    MAKE_DATE MAKE_TIMESTAMP TO_TIMESTAMP EPOCH EPOCH_MS DAYNAME MONTHNAME DAYOFMONTH DAYOFYEAR
    ISODOW ISOYEAR WEEKOFYEAR YEARWEEK DECADE CENTURY MILLISECOND MICROSECOND TIMEZONE
    TO_YEARS TO_MONTHS TO_WEEKS TO_DAYS TO_HOURS TO_MINUTES TO_SECONDS
    """
)


class DuckDBDialect(Dialect):
    title = "DuckDB"
    has_quantiles = True
    has_bare_columns = False
    extremes_skip_nulls = True
    variance_is_sample = True
    has_short_floats = True

    grammar = "duckdb"
    # After a colon, sqlglot would take the token before it for an alias.
    parameter_mark = TokenType.PARAMETER
    functions = (FUNCTIONS - _LACKING) | _OWN
    operators = frozenset({exp.Glob, exp.ILike, exp.IntDiv, exp.DPipe})
    literal_types = words("TIME TIMESTAMPTZ DATETIME BOOLEAN DECIMAL DOUBLE UUID TEXT VARCHAR BLOB")
    has_shorthands = True

    has_aliases_in_where = True
    has_aliases_in_select = True
    having_prefers_aliases = True

    def render(self, node: Node) -> tuple[str, list[Any]]:
        return _Printer(self.grammar).bound(node)

    def parser(self, max_nodes: int) -> Parser:
        return _Parser(dialect=self.grammar, max_nodes=max_nodes)

    def check_node(self, node: Node) -> None:
        if call_name(node) in ("MIN", "MAX") and len(node.expressions) > 1:
            refuse(f"{node.name} of several values on DuckDB", "use LEAST or GREATEST")

    def digest(self, node: Node) -> Node:
        # The client groups integers of up to 60 bits without sorting them.
        bits = exp.IntDiv(this=call("HASH", node.copy()), expression=integer(16))
        return call("CAST", bits, exp.Var(this="BIGINT"))

    def fingerprint(self, node: Node) -> Node:
        # In Python, NaN would differ from itself.
        return call("CAST", node.copy(), exp.Var(this="VARCHAR"))


class _Parser(DuckDBParser):
    # To DuckDB, as to SQLite, `ORDER BY +name` names no result, so the sign must stay.
    UNARY_PARSERS: ClassVar = {
        **DuckDBParser.UNARY_PARSERS,
        TokenType.PLUS: SQLiteParser.UNARY_PARSERS[TokenType.PLUS],
    }


class _Printer(Printer, DuckDBGenerator):
    QUOTE = '"'
    SPELLINGS: ClassVar = {exp.IntDiv: "//"}

    def value(self, value: Any) -> str:
        """As a literal, since DuckDB cannot tell that a key and a result have equal parameters."""
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            return f"CAST('{float.__repr__(value)}' AS DOUBLE)"
        if isinstance(value, int | Decimal):
            digits = f"{constants.as_decimal(value):f}"
            return f"({digits})" if digits.startswith("-") else digits
        if isinstance(value, dt.datetime):
            if value.tzinfo:
                return f"TIMESTAMPTZ '{value.astimezone(dt.timezone.utc).isoformat(' ')}'"
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        if isinstance(value, dt.date):
            return f"DATE '{value.isoformat()}'"
        if isinstance(value, bytes):
            return f"UNHEX('{value.hex()}')"
        quoted = "'" + str.replace(value, "'", "''") + "'"
        return "(" + quoted.replace("\0", "' || CHR(0) || '") + ")" if "\0" in quoted else quoted

    def interval_sql(self, expression: exp.Interval) -> str:
        count, unit = expression.this, expression.text("unit")
        if not count.is_string:
            if not unit:
                return f"CAST({self.sql(count)} AS INTERVAL)"
            return f"INTERVAL ({self.sql(count)}) {unit}"
        # sqlglot splits '3 mins' in two, and only inside the quotes may a unit be shortened.
        is_whole = re.fullmatch(r"-?\d+", count.name)
        if is_whole or not unit or expression.args.get("fraction_in_string"):
            return f"INTERVAL {self.value(f'{count.name} {unit}'.strip())}"
        return f"INTERVAL {self.sql(count)} {unit}"

    def join_sql(self, expression: exp.Join, join_op: str | None = None) -> str:
        if expression.side or expression.args.get("on"):
            return super().join_sql(expression)
        return f"CROSS JOIN {self.sql(expression.this)}"
