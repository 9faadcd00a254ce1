"""The `hecache` command. Modules with an `app` declare it, and the others do the work.

It exits with 0 on success, 1 on a failure, 2 on bad usage, and 128 plus the number of a signal.
So that help is quick, nothing that is imported here may import NumPy or pandas.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hecache._cli import commands, console, mysql, proxy, threshold
from hecache.errors import Error

_EXPECTED = (Error, ImportError, KeyError, MemoryError, OSError, TypeError, ValueError)
# Typer does not export this class, and has it from Click or from its own copy of Click.
_UsageError: Any = typer.BadParameter.__base__


class _Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer would report a closed pipe as a failure."""
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(128 + signal.SIGPIPE) from None


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    # A traceback with local variables could show a password or a plaintext.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=commands.OVERVIEW,
)
app.add_typer(commands.app)
app.add_typer(proxy.app)
app.add_typer(mysql.app, name="mysql")
app.add_typer(threshold.app, name="threshold")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"hecache {version('hecache')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Homomorphic encryption of data columns."""


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Without this, `kill` would leave drafts and temporary databases behind."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        sys.exit(128 + number)

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        # DuckDB turns the handler's exit into an interruption, as if by Ctrl-C.
        if received:
            sys.exit(128 + received[0])


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Imports and wide tables make many lasting objects, which Python would search repeatedly."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _run(arguments: Sequence[str] | None) -> int:
    try:
        return app(arguments, prog_name="hecache", standalone_mode=False) or 0
    except _UsageError as problem:
        message, command = problem.format_message(), problem.ctx and problem.ctx.command_path
        if message.startswith("Usage:"):
            typer.echo(message, err=True)
        else:
            console.say(f"{message.rstrip('.')}; see `{command or 'hecache'} --help`")
        return 2
    except typer.Abort:
        return 128 + signal.SIGINT
    except _EXPECTED as problem:
        console.say(console.explain(problem))
        return 1


def main(arguments: Sequence[str] | None = None) -> None:
    with _unwinding_on_signals(), _collecting_seldom(), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: console.warn(console.reworded(message))
        sys.exit(_run(arguments))
