"""`hecache mysql`: the loadable functions of MySQL and MariaDB."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Manage the functions in a MySQL or MariaDB server.")

URL = Annotated[
    str,
    typer.Argument(
        metavar="URL",
        envvar="HECACHE_MYSQL_URL",
        help="mysql://user:password@host:port, or mysql://user@localhost?unix_socket=PATH.",
    ),
]
PluginDir = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        file_okay=False,
        help="Where the server's plugin_dir is mounted here, if not at its own path.",
    ),
]


@app.command()
def install(
    url: URL,
    encryption: Annotated[
        bool,
        typer.Option(
            "--encryption", help="Add the functions that encrypt. The server sees their plaintexts."
        ),
    ] = False,
    plugin_dir: PluginDir = None,
) -> None:
    """Install the functions, or upgrade them. The server keeps running."""
    from hecache.sql._engines.mysql import install as _install

    for line in _install.install(url, encryption=encryption, plugin_dir=plugin_dir):
        typer.echo(line)


@app.command()
def remove(
    url: URL,
    encryption_only: Annotated[
        bool, typer.Option("--encryption-only", help="Keep the functions that evaluate.")
    ] = False,
    plugin_dir: PluginDir = None,
) -> None:
    """Remove the functions and their files. Tables are left as they are."""
    from hecache.sql._engines.mysql import install as _install

    for line in _install.remove(url, encryption_only=encryption_only, plugin_dir=plugin_dir):
        typer.echo(line)
