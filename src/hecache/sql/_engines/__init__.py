"""A folder for each engine, with its dialect and types. Nothing else asks which engine runs."""

from __future__ import annotations

from hecache.sql._engines.sqlite.backend import SQLite
from hecache.sql._engines.url import SQLiteURL, parse_url
from hecache.sql._storage.backend import Backend


def open_backend(url: str) -> Backend:
    if isinstance(address := parse_url(url), SQLiteURL):
        return SQLite(address.path)
    # PyMySQL is optional.
    from hecache.sql._engines.mysql.backend import MySQL

    return MySQL(address)
