"""A folder for each engine, with its dialect and types. Nothing else asks which engine runs."""

from __future__ import annotations

from pathlib import Path

from hecache.sql._engines.sqlite.backend import SQLite
from hecache.sql._engines.url import SQLiteURL, parse_url
from hecache.sql._storage.backend import Backend


def open_backend(url: str) -> Backend:
    if isinstance(address := parse_url(url), SQLiteURL):
        return SQLite(address.path)
    # PyMySQL is optional.
    from hecache.sql._engines.mysql.backend import MySQL

    return MySQL(address)


def open_as_mysql(url: str) -> Backend:
    """One of many at once, which takes MySQL's dialect whichever the database is."""
    if isinstance(address := parse_url(url), SQLiteURL):
        from hecache.sql._engines.sqlite.as_mysql import SQLiteAsMySQL

        return SQLiteAsMySQL.shared(address.path)
    return open_backend(url)


def database_name(url: str) -> str:
    """Of a database that several connections can share."""
    if not isinstance(address := parse_url(url), SQLiteURL):
        return address.database or ""
    if address.path is None:
        raise ValueError("a database in memory cannot be shared; write sqlite:///file.db")
    return Path(address.path).stem
