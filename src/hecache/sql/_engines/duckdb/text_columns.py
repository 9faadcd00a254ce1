"""Columns of text that stand for numbers, truth values or dates, as those from a CSV file do."""

from __future__ import annotations

from typing import Any, Protocol

import pyarrow as pa

from hecache.sql._engines.duckdb.connection import literal

# No white space comes after the ideographic space.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


class Reading(Protocol):
    @property
    def kind(self) -> Any:
        """The Arrow type of what the texts stand for."""

    @property
    def form(self) -> str | None:
        """For strptime, if they are dates in another form than SQL's. It leaves out commas."""


def expression(text: str, reading: Reading) -> str:
    """Blanks become NULL."""
    kind, value = reading.kind, f"NULLIF(trim({text}, {literal(_SPACES)}), '')"
    if reading.form:
        value = f"strptime(replace({value}, ',', ''), {literal(reading.form)})"
    elif pa.types.is_timestamp(kind):
        # Before version 2, DuckDB takes an offset only after seconds.
        value = rf"regexp_replace({value}, '^(.{{16}})([^:])', '\1:00\2')"
        # A cast straight to TIMESTAMP would drop an offset.
        value = f"CAST({value} AS TIMESTAMPTZ)"
    if pa.types.is_decimal(kind):
        return f"CAST({value} AS DECIMAL({kind.precision}, {kind.scale}))"
    names = {
        pa.bool_(): "BOOLEAN",
        pa.int64(): "BIGINT",
        pa.date32(): "DATE",
        pa.timestamp("us"): "TIMESTAMP",
        pa.string(): "VARCHAR",
    }
    return f"CAST({value} AS {names[kind]})"
