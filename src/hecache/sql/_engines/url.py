"""Database URLs, and connections to MySQL and MariaDB.

No message here quotes a URL or a part of one: a password that lacks its percent-encoding can end
up in any part.
"""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from hecache._base import extras
from hecache._pandas import compat

if TYPE_CHECKING:
    from pymysql.connections import Connection

NO_DRIVER = f"MySQL and MariaDB need PyMySQL; {extras.remedy('mysql')}"

_FORMS = "sqlite:///path, sqlite:// or mysql://user:password@host:port/database"
_ENCODING = "percent-encode any @ : / ? # [ ] in the user name and password"
_TLS_FILES = ("ssl_ca", "ssl_cert", "ssl_key")
_OPTIONS = ("unix_socket", "connect_timeout", "ssl_mode", *_TLS_FILES)
_TLS_MODES = ("disabled", "required", "verify_ca", "verify_identity")


@dataclass(frozen=True)
class SQLiteURL:
    path: str | None
    """None for a database in memory."""


@dataclass(frozen=True)
class MySQLURL:
    host: str = "localhost"
    port: int = 3306
    user: str | None = None
    password: str = field(default="", repr=False)
    database: str | None = None
    unix_socket: str | None = None
    connect_timeout: int = 10
    ssl_mode: str | None = None
    ssl_ca: str | None = None
    ssl_cert: str | None = None
    ssl_key: str | None = None

    def connect(self, **options: Any) -> Connection[Any]:
        """Open a PyMySQL connection. `options`, such as autocommit, go to `pymysql.connect`."""
        try:
            import pymysql
        except ImportError as problem:
            raise ImportError(NO_DRIVER) from problem

        # With no mode, TCP uses TLS if the server offers it.
        mode = self.ssl_mode or ("disabled" if self.unix_socket else None)
        # PyMySQL would encode a str as Latin-1, where the servers' own clients send UTF-8.
        settings: dict[str, Any] = {
            "host": self.host,
            "port": self.port,
            "user": self.user,
            "password": self.password.encode(),
            "database": self.database,
            "unix_socket": self.unix_socket,
            "connect_timeout": self.connect_timeout,
            "charset": "utf8mb4",
            "ssl": None if mode in (None, "disabled") else self._tls_context(),
            "ssl_disabled": mode == "disabled",
        }
        # PyMySQL would blame the host, and leave its socket open.
        if self.unix_socket and not os.path.exists(self.unix_socket):
            raise pymysql.OperationalError(2002, "no socket is at the path that unix_socket names")
        connection: Connection[Any] = pymysql.connect(**settings | options)
        return connection

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca)
            if self.ssl_cert:
                context.load_cert_chain(self.ssl_cert, self.ssl_key)
        except OSError as problem:
            raise ValueError(
                f"ssl_ca, ssl_cert and ssl_key must name readable PEM files: {problem}"
            ) from None
        # The certificates that MySQL generates lack extensions that the strict check wants.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = self.ssl_mode == "verify_identity"
        if self.ssl_mode == "required":
            context.verify_mode = ssl.CERT_NONE
        return context


def parse_url(url: str) -> SQLiteURL | MySQLURL:
    if not isinstance(url, str):
        raise TypeError(f"a database URL is a str, not {type(url).__name__}; write {_FORMS}")
    scheme, separator, rest = url.partition("://")
    if separator and scheme.lower() == "sqlite":
        return _parse_sqlite(rest)
    if separator and scheme.lower() in ("mysql", "mariadb", "mysql+pymysql", "mariadb+pymysql"):
        return _parse_mysql(url)
    raise ValueError(f"not a database URL that hecache knows; write {_FORMS}")


def _parse_sqlite(rest: str) -> SQLiteURL:
    if rest in ("", "/", "/:memory:"):
        return SQLiteURL(None)
    if not rest.startswith("/"):
        raise ValueError(
            "an SQLite URL has no host; write sqlite:///relative/path or sqlite:////absolute/path"
        )
    if "?" in rest:
        raise ValueError("an SQLite URL takes no options; write a ? in a file name as %3F")
    return SQLiteURL(unquote(rest[1:], errors="surrogateescape"))


def _parse_mysql(url: str) -> MySQLURL:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        parts = None
    # Raised out here so that it does not carry urllib's error, which quotes the URL.
    if parts is None or port == 0:
        raise ValueError(f"the URL has a bad host or port; {_ENCODING}")
    database = parts.path.removeprefix("/")
    if "#" in url or "/" in database or "@" in database:
        raise ValueError(f"the URL has a stray #, / or @; {_ENCODING}")
    return MySQLURL(
        host=parts.hostname or "localhost",
        port=port or 3306,
        user=unquote(parts.username or "") or None,
        password=unquote(parts.password or ""),
        database=unquote(database) or None,
        **_parse_options(parts.query),
    )


def _parse_options(query: str) -> dict[str, Any]:
    # A + in a path is a plus sign, not a space as in a web form.
    pairs = parse_qsl(query.replace("+", "%2B"), keep_blank_values=True)
    options: dict[str, Any] = dict(pairs)
    if not options.keys() <= set(_OPTIONS):
        raise ValueError(f"the URL has an unknown option; the options are {', '.join(_OPTIONS)}")
    if len(options) < len(pairs) or not all(options.values()):
        raise ValueError("the URL has an option that is repeated or empty; give each one value")

    if timeout := options.get("connect_timeout"):
        if not (timeout.isdecimal() and 1 <= int(timeout) <= 86400):
            raise ValueError("connect_timeout is a whole number of seconds from 1 to 86400")
        options["connect_timeout"] = int(timeout)

    has_files = any(name in options for name in _TLS_FILES)
    if has_files or "ssl_mode" in options:
        mode = options["ssl_mode"] = options.get("ssl_mode", "verify_identity").lower()
        if mode not in _TLS_MODES:
            raise ValueError(f"ssl_mode is one of {', '.join(_TLS_MODES)}")
        if (mode == "disabled" and has_files) or (mode == "required" and "ssl_ca" in options):
            raise ValueError(f"ssl_mode={mode} would ignore a certificate; use verify_identity")
        if "ssl_key" in options and "ssl_cert" not in options:
            raise ValueError("ssl_key needs ssl_cert")
        if mode.startswith("verify") and "ssl_ca" not in options:
            whose = "any host" if mode == "verify_ca" else "this host"
            compat.warn(
                f"ssl_mode={mode} with no ssl_ca accepts a certificate for {whose} from any "
                "authority that the system trusts; name your server's authority with ssl_ca",
                UserWarning,
            )
    return options
