"""Writes tables as CSV and xlsx: numbers exactly, and text never as a formula."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, BinaryIO


def write_csv(batches: Iterable[Any], file: BinaryIO, delimiter: str = ",") -> list[str]:
    """Write Arrow tables or DataFrames, at least one, as UTF-8. Returns warnings."""
    raise NotImplementedError


def write_xlsx(batches: Iterable[Any], file: BinaryIO) -> list[str]:
    """As write_csv."""
    raise NotImplementedError
