"""`hecache proxy`: a MySQL server in front of encrypted tables."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from hecache._base import extras
from hecache._cli import console

app = typer.Typer()

_PASSWORD = "HECACHE_PROXY_PASSWORD"
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_EXAMPLES = """\b
Examples:
  hecache proxy sqlite:///payroll.db --key owner.key --socket payroll.sock
  mysql --socket payroll.sock --user hecache --password"""


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **more)


def _by_table(columns: list[str], option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for each in columns:
        table, _, column = each.partition(".")
        if not (table and column):
            raise typer.BadParameter("write TABLE.COLUMN", param_hint=option)
        found.setdefault(table, []).append(column)
    return found


def _protections(columns: list[str]) -> dict[str, dict[str, str]]:
    from hecache.sql._storage import trust

    found = {}
    for table, own in _by_table(columns, "--require").items():
        parts = (each.partition("=") for each in own)
        found[table] = {name: how or "encrypted" for name, _, how in parts}
        trust.protections(found[table], "--require")
    return found


@app.command(epilog=_EXAMPLES)
def proxy(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL",
            envvar="HECACHE_PROXY_URL",
            help="sqlite:///file.db, or mysql://user:password@host/database.",
        ),
    ],
    key: Annotated[
        Path | None,
        _option(
            "FILE",
            "The secret key. By default the file that HECACHE_KEY names, or else the default key.",
            readable=False,
        ),
    ] = None,
    socket: Annotated[
        Path | None,
        _option("PATH", "Listen on a unix socket that only you can open.", readable=False),
    ] = None,
    port: Annotated[
        int | None, _option("N", "Listen on a TCP port. 0 takes a free one.", min=0, max=65535)
    ] = None,
    host: Annotated[
        str | None, _option("ADDRESS", "With --port. Any but loopback, the default, needs TLS.")
    ] = None,
    tls_cert: Annotated[
        Path | None, _option("FILE", "A certificate in PEM. Every client must then use TLS.")
    ] = None,
    tls_key: Annotated[
        Path | None, _option("FILE", "Its private key, if that is not in the same file.")
    ] = None,
    max_connections: Annotated[int, _option("N", "The most clients at once.", min=1)] = 100,
    max_packet: Annotated[
        int, _option("BYTES", "The longest packet from a client.", min=1024, max=2**30)
    ] = 2**24,
    require: Annotated[
        list[str] | None,
        _option(
            "TABLE.COLUMN[=HOW]",
            "Refuse the table unless the column is encrypted, =hidden or =tokenized. Repeatable.",
        ),
    ] = None,
    allow_order_index: Annotated[
        list[str] | None,
        _option("TABLE.COLUMN", "Allow an order index on these columns only. Repeatable."),
    ] = None,
) -> None:
    """Let MySQL clients use encrypted tables, in SQLite or MySQL.

    They log in as hecache, with the password in HECACHE_PROXY_PASSWORD. It needs the extra
    hecache[proxy].
    """
    if (socket is None) == (port is None):
        raise typer.BadParameter("give either it or --port", param_hint="--socket")
    if host and socket:
        raise typer.BadParameter("it goes with --port", param_hint="--host")
    if tls_key and not tls_cert:
        raise typer.BadParameter("it needs --tls-cert", param_hint="--tls-key")
    stated = _protections(require or [])
    ordered = _by_table(allow_order_index or [], "--allow-order-index") or None
    if not (password := os.environ.get(_PASSWORD)):
        raise ValueError(f"the proxy needs a password for its clients; set {_PASSWORD}")
    from hecache._cli import key_files

    try:
        from hecache.sql._proxy import server, tables
    except ImportError as missing:
        raise ImportError(f"the proxy needs mysql-mimic; {extras.remedy('proxy')}") from missing

    tls = server.tls_context(tls_cert, tls_key) if tls_cert else None
    secret = key_files.load_secret(key)
    with contextlib.ExitStack() as stack:
        if socket:
            listener, place = stack.enter_context(server.on_socket(socket)), str(socket)
        else:
            listener = stack.enter_context(server.on_port(host or "127.0.0.1", port or 0, tls))
            place = "{} port {}".format(*listener.getsockname())
        source = tables.Source(url, secret, stated, ordered)
        own = server.Proxy(source, password, server.Limits(max_connections, max_packet), tls)
        for number in _SIGNALS:
            # nohup starts a process with SIGHUP ignored, and that must stay so.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: own.stop()))
        logging.basicConfig(format="hecache: %(message)s")
        console.say(f"serving database {source.name} on {place}")
        for name in source.missing:
            console.say(f"there is no table {name!r} yet; check the options that name it")
        has_finished = own.serve(listener)
    if not has_finished:
        console.say("stopped while a statement was running; the database undoes what is unfinished")
        # Python cannot be shut down in order while a thread is inside the core.
        os._exit(0)
