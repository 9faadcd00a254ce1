"""A throw-away database server with hecache's functions."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hecache._base import extras
from hecache.errors import Error
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import Kind, LocalServer, find_server, local_server

DATABASE = "reproduce"
_KINDS: tuple[Kind, ...] = ("mysql", "mariadb")


@contextmanager
def server(*, encryption: bool = False, **options: Any) -> Iterator[LocalServer | str]:
    """Yield MySQL, or else MariaDB, with the empty database DATABASE, or the reason why not.

    `encryption` adds the functions that encrypt, and `options` go to `local_server`.
    """
    kind = next((kind for kind in _KINDS if find_server(kind)), None)
    if kind is None:
        yield "no MySQL or MariaDB server was found; put one on the PATH or set HECACHE_MYSQLD"
    elif importlib.util.find_spec("pymysql") is None:
        yield f"PyMySQL is not installed; {extras.remedy('mysql')}"
    else:
        with ExitStack() as stack:
            outcome: LocalServer | str
            try:
                outcome = stack.enter_context(local_server(kind, **{"durable": False, **options}))
                install(outcome.url(), encryption=encryption)
                outcome.run(f"CREATE DATABASE {DATABASE}")
            except (Error, RuntimeError) as problem:
                outcome = f"the server could not be set up: {problem}"
            yield outcome
