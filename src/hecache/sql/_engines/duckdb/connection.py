"""A DuckDB that can reach nothing but the files of one query, and its errors as ours."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb
import pyarrow as pa

from hecache._base.job import default_threads
from hecache.errors import CapacityError, _OutOfMemoryError

# An error that arises while rows are streamed arrives as Arrow's, and only its text has its kind.
_KIND = re.compile(r"(?:([A-Za-z][A-Za-z /]*) Error: )?(.*)", re.DOTALL)
# The statement is ours and not the user's, and hints about DuckDB's settings cannot be followed.
_TAIL = re.compile(r"\s*(\n\s*LINE \d+:|Candidate (functions|bindings)|Stack Trace:).*", re.DOTALL)
_INTERNAL_NAME = re.compile(r" when casting from source column \S+")
_TYPE_ERRORS = ("Binder", "Mismatch Type", "Invalid type")
_READER_ERRORS = ("", "IO", "Invalid", "Invalid Input", "INTERNAL")


class MaybeDamageError(ValueError):
    """Of a kind that DuckDB also raises for a damaged page, without naming the file."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Views and settings take no parameters."""
    return "'" + text.replace("'", "''") + "'"


@functools.lru_cache(maxsize=4)
def _database(paths: frozenset[tuple[str, str]], threads: int) -> duckdb.DuckDBPyConnection:
    """Starting one takes 15 ms, so it is kept for further queries of the same files."""
    database = duckdb.connect(
        ":memory:",
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # With no folder DuckDB cannot spill, so nothing that a query holds reaches the disk.
            "temp_directory": "",
            # The cache would grow with the files, which the system caches anyway.
            "enable_external_file_cache": False,
            # From this version on, decimals of up to 18 digits leave DuckDB as it holds them.
            "arrow_output_version": "1.5",
            "threads": threads,
        },
    )
    allowed = ", ".join(literal(path) for path, _ in paths)
    database.execute(f"SET allowed_paths = [{allowed}]; SET enable_external_access = false")
    return database


# A child would inherit a database without its threads.
os.register_at_fork(before=_database.cache_clear)


@contextlib.contextmanager
def connect(paths: Iterable[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """Its temporary views and tables are its own, and end with it."""
    # DuckDB allows what a link leads to at the time.
    database = _database(frozenset((p, os.path.realpath(p)) for p in paths), default_threads())
    with database.cursor() as connection:
        connection.execute(
            "SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET Calendar = 'gregorian'"
        )
        yield connection


def copy_in(
    connection: duckdb.DuckDBPyConnection, name: str, table: Any, values: str = "*"
) -> None:
    """Makes a table of DuckDB's own from an Arrow table."""
    connection.register("_he_incoming", table)
    connection.execute(f"CREATE TEMP TABLE {quoted(name)} AS SELECT {values} FROM _he_incoming")
    connection.unregister("_he_incoming")


@contextlib.contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as problem:
        if getattr(problem, "errno", None):
            raise
        raise _translated(problem) from None
    except RuntimeError as problem:
        if str(problem) != "Query interrupted":
            raise
        # DuckDB puts this in the place of what a signal's handler raised, which version 2 drops.
        raise (problem.__cause__ or KeyboardInterrupt()) from None


def _translated(problem: Exception) -> Exception:
    [(kind, message)] = _KIND.findall(str(problem))[:1]
    message = _INTERNAL_NAME.sub("", _TAIL.sub("", message)).strip()
    if kind == "Out of Memory" or isinstance(problem, MemoryError):
        return _OutOfMemoryError(
            "there is not enough memory for this query, and hecache keeps DuckDB from using the "
            "disk instead; select fewer rows or columns, or query the files in parts"
        )
    if kind == "Out of Range" and "overflow" in message.lower():
        return CapacityError(f"{message.rstrip('!')}; cast the operands to a wider type")
    if kind in _TYPE_ERRORS:
        error: type[Exception] = TypeError
    else:
        error = MaybeDamageError if kind in _READER_ERRORS else ValueError
    return error(f"DuckDB cannot run this query: {message}")
