"""The `hecache` command. Each module here holds one command, or one group of them.

It exits with 0 on success, 1 on a failure, 2 on bad usage and 130 on Ctrl-C.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from hecache._cli import mysql
from hecache.errors import Error

# A traceback with local variables could show a password or a plaintext.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(mysql.app, name="mysql")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"hecache {version('hecache')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Homomorphic encryption of data columns."""


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="hecache")
    except (Error, ImportError, OSError, ValueError) as problem:
        typer.echo(f"hecache: {' '.join(str(problem).splitlines())}", err=True)
        sys.exit(1)
