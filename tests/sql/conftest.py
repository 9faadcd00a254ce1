"""Real servers: one of each kind for a test process, started when a test first needs it.

| Fixture        | Runs on                | Gives                                             |
|----------------|------------------------|---------------------------------------------------|
| `url`          | SQLite, MySQL, MariaDB | The URL of an empty database                      |
| `server_url`   | MySQL, MariaDB         | The same                                          |
| `server`       | MySQL, MariaDB         | The LocalServer, with the functions installed     |
| `cursor`       | MySQL, MariaDB         | A PyMySQL cursor on the database of `server_url`  |
| `engine`       | SQLite, MySQL, MariaDB | "sqlite", "mysql" or "mariadb", as `url` has it   |
| `new_database` | SQLite, MySQL, MariaDB | Session-wide: `with new_database() as url`        |
| `own_server`   | MariaDB                | `with own_server(options=...) as server`, bare    |

`-m "not server"` leaves out MySQL and MariaDB; `-k mariadb` picks one.
"""

import itertools
import os
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from urllib.parse import quote

import pymysql
import pytest

from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import find_server, local_server
from hecache.sql._engines.url import parse_url
from tests.support import paths

SERVERS = [pytest.param(kind, marks=pytest.mark.server) for kind in ("mysql", "mariadb")]
NAMES = (f"test_{number}" for number in itertools.count())


def require(kind):
    if not find_server(kind) and not os.environ.get("CI"):
        pytest.skip(f"{kind} is not installed; `CI=1 make servers` installs both servers")


@pytest.fixture(scope="session")
def running():
    """A function from a kind to its server."""
    with ExitStack() as stack:
        # Where scripts/mysql.sh installs MySQL, for a pytest that make did not start.
        own = paths.ROOT / ".mysql" / "bin" / "mysqld"
        if own.exists() and "HECACHE_MYSQLD" not in os.environ:
            stack.enter_context(pytest.MonkeyPatch.context()).setenv("HECACHE_MYSQLD", str(own))

        @cache
        def start(kind):
            require(kind)
            server = stack.enter_context(local_server(kind, durable=False))
            install(server.url())
            return server

        yield start


@contextmanager
def database_on(server):
    name = next(NAMES)
    server.run(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    try:
        yield server.url(name)
    finally:
        # A transaction that a failed test left open would block the DROP.
        listing = "SELECT id FROM information_schema.processlist WHERE db = %s"
        for (connection,) in server.run(listing, [name]):
            with suppress(pymysql.OperationalError):
                server.run(f"KILL {connection}")
        server.run(f"DROP DATABASE {name}")


@pytest.fixture(scope="session", params=SERVERS)
def server(request, running):
    return running(request.param)


@pytest.fixture
def server_url(server):
    with database_on(server) as url:
        yield url


@pytest.fixture
def cursor(server_url):
    with parse_url(server_url).connect(autocommit=True) as connection:
        yield connection.cursor()


@pytest.fixture(scope="session", params=["sqlite", *SERVERS])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def new_database(engine, running, tmp_path_factory):
    @contextmanager
    def sqlite_file():
        yield f"sqlite:///{quote(str(tmp_path_factory.mktemp('sqlite') / 'test.db'))}"

    return sqlite_file if engine == "sqlite" else lambda: database_on(running(engine))


@pytest.fixture
def url(new_database):
    with new_database() as url:
        yield url


@pytest.fixture(params=SERVERS[1:])
def own_server(request):
    """Starts a MariaDB, the quicker of the two, for one test: `with own_server(options=...)`."""
    require(request.param)
    return lambda **settings: local_server(request.param, durable=False, **settings)
