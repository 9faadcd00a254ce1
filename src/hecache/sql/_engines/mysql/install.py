"""Installs, upgrades and removes the loadable functions of a running MySQL or MariaDB server."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hecache.errors import Error
from hecache.sql._engines.mysql import libraries as _libraries
from hecache.sql._engines.mysql.libraries import ENCRYPTION, EVALUATION, Library
from hecache.sql._engines.url import MySQLURL, parse_url
from hecache.sql._storage.backend import backticked

if TYPE_CHECKING:
    from pymysql.connections import Connection

# The servers' error numbers.
_DENIED = (1044, 1142, 1227)
_NO_SUCH_FUNCTION = (1046, 1305)
_INIT_REFUSED = 1123
_CANNOT_OPEN_LIBRARY = 1126
_NO_SUCH_SYMBOL = 1127

_CLEAR = "he_clear_caches"
_LOCK_SECONDS = 60
_ELSEWHERE = (
    "run this on the server's machine, or name the place where that folder is mounted with "
    "--plugin-dir"
)


class _Function(NamedTuple):
    file: str
    aggregate: bool


class _RefusalError(Error):
    """An error from the server or the driver."""

    def __init__(self, problem: Exception) -> None:
        self.code = problem.args[0] if problem.args else None
        self.text = str(problem.args[-1] if problem.args else problem)
        remedy = (
            "; use an account with SELECT, INSERT and DELETE on mysql.*, and with SUPER if the "
            "server has a binary log"
        )
        super().__init__(self.text + (remedy if self.code in _DENIED else ""))


class _Server:
    def __init__(self, connection: Connection[Any], plugin_dir: Path | None) -> None:
        self._connection = connection
        ((self.own_plugin_dir, self.data_dir, logs),) = self.run(
            "SELECT @@plugin_dir, @@datadir, @@log_bin"
        )
        self.plugin_dir = plugin_dir or Path(self.own_plugin_dir)
        if logs:
            # A replica lacks the file, and would stop replicating at CREATE FUNCTION.
            self.run("SET SESSION sql_log_bin = 0")
        if self.run("SELECT GET_LOCK('hecache.install', %s)", _LOCK_SECONDS) != [(1,)]:
            raise Error("another installation is running on this server; try again when it ends")

    def run(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(statement, parameters or None)
                return list(cursor.fetchall())
        except self._connection.Error as problem:
            raise _RefusalError(problem) from None

    def functions(self) -> dict[str, _Function]:
        """Every loadable function on record, ours or not, loaded or not."""
        rows = self.run("SELECT name, dl, type FROM mysql.func")
        return {name.lower(): _Function(file, kind == "aggregate") for name, file, kind in rows}

    def answers(self, name: str) -> bool:
        """Whether our code runs under this name: it takes no arguments, or asks for some."""
        try:
            self.run(f"SELECT {backticked(name)}() LIMIT 0")
        except _RefusalError as refusal:
            if refusal.code in _NO_SUCH_FUNCTION:
                return False
            if refusal.code != _INIT_REFUSED or "wrong number" not in refusal.text:
                raise
        return True

    def try_loading(self, file: str) -> None:
        """Find out whether a library loads, while the functions of the last one still stand."""
        try:
            self._create("he_no_such_symbol", _Function(file, aggregate=False))
        except _RefusalError as refusal:
            if refusal.code == _CANNOT_OPEN_LIBRARY:
                raise Error(
                    f"the server cannot load the library from {self.own_plugin_dir} "
                    f"({refusal.text}); if it lacks the file, {_ELSEWHERE}; if it lacks a library "
                    "or a version of one, build hecache on the server's system"
                ) from None
            if refusal.code != _NO_SUCH_SYMBOL:
                raise

    def change_to(self, wanted: dict[str, _Function | None]) -> None:
        """One function at a time, so that each is missing only for a moment. None drops one."""
        present = self.functions()
        # The caches are cleared once nothing can fill them.
        for name, function in sorted(wanted.items(), key=lambda item: item[0] == _CLEAR):
            if function == present.get(name) and (function is None or self.answers(name)):
                continue
            if name in present:
                self._drop(name)
            if function is not None:
                self._create(name, function)

    def _create(self, name: str, function: _Function) -> None:
        kind = "AGGREGATE FUNCTION" if function.aggregate else "FUNCTION"
        self.run(f"CREATE {kind} {backticked(name)} RETURNS STRING SONAME %s", function.file)

    def _drop(self, name: str) -> None:
        # A library stays in memory after DROP FUNCTION, and its caches would with it.
        if name == _CLEAR:
            with suppress(_RefusalError):
                self.run(f"DO {_CLEAR}()")
        try:
            self.run(f"DROP FUNCTION {backticked(name)}")
        except _RefusalError as refusal:
            if refusal.code not in _NO_SUCH_FUNCTION:
                raise
            # The server started without the file, and so has only the record.
            self.run("DELETE FROM mysql.func WHERE name = %s", name)


@contextmanager
def _administer(url: str, plugin_dir: Path | None) -> Iterator[_Server]:
    address = parse_url(url)
    if not isinstance(address, MySQLURL):
        raise ValueError("SQLite needs nothing installed; give a mysql:// URL")
    try:
        # With a database selected, DROP FUNCTION could drop a stored function of the same name.
        connection = address.connect(database=None, autocommit=True)
    except (ImportError, ValueError):
        raise
    except Exception as problem:
        raise Error(f"cannot connect: {_RefusalError(problem).text}; check the URL") from None
    with connection:
        yield _Server(connection, plugin_dir)


def _of(library: Library, functions: dict[str, _Function]) -> dict[str, _Function]:
    return {name: function for name, function in functions.items() if library.owns(function.file)}


def install(url: str, *, encryption: bool = False, plugin_dir: Path | None = None) -> list[str]:
    """Bring the server to this build, or leave it as it was. Returns a line for each library.

    Encryption functions that are already there are upgraded too.
    """
    with _administer(url, plugin_dir) as server:
        before = server.functions()
        libraries = [EVALUATION, *([ENCRYPTION] if encryption or _of(ENCRYPTION, before) else [])]
        files: dict[str, bytes] = {}
        wanted: dict[str, _Function | None] = {}
        report = []
        for library in libraries:
            content = library.read()
            file = library.file_name(content, server.data_dir)
            files[file] = content
            old = _of(library, before)
            new = {name: _Function(file, name in library.aggregates) for name in library.functions}
            if taken := sorted(new.keys() & before.keys() - old.keys()):
                raise Error(
                    f"the server has a function {taken[0]} from {before[taken[0]].file}, which is "
                    f"not hecache's; if nothing needs it, run DROP FUNCTION {taken[0]}"
                )
            wanted |= dict.fromkeys(old) | new
            if not any(map(server.answers, old)):
                outcome = "installed"
            else:
                outcome = "up to date" if old == new else "upgraded"
            report.append(f"The {library.title} functions are {outcome} ({file}).")

        old_files = {before[name].file for name in wanted if name in before}
        try:
            _copy(server, files)
            for file in files:
                server.try_loading(file)
            _switch(server, wanted, before)
        except BaseException:
            # If the server cannot say which files it needs, they all stay.
            with suppress(Error, OSError):
                used = {function.file for function in server.functions().values()}
                _libraries.discard(server.plugin_dir, files.keys() - used)
            raise
        return report + _discard(server, old_files - files.keys())


def _copy(server: _Server, files: dict[str, bytes]) -> None:
    folder = server.plugin_dir
    if not folder.is_dir():
        raise Error(
            f"the server's plugin_dir, {folder}, is not a folder here; create it if the server is "
            f"local, or else {_ELSEWHERE}"
        )
    linked = {library.name: library.read_bytes() for library in _libraries.vendored()}
    try:
        for name, content in (linked | files).items():
            _libraries.place(folder / name, content)
    except OSError as problem:
        raise Error(
            f"cannot write to the server's plugin_dir, {folder}: {problem.strerror}; run this as "
            "a user who can, for example with sudo"
        ) from None


def _switch(
    server: _Server, wanted: dict[str, _Function | None], before: dict[str, _Function]
) -> None:
    try:
        server.change_to(wanted)
        for name, function in wanted.items():
            if function is not None and not server.answers(name):
                raise Error(f"{name} was created but does not answer; see the server's error log")
        ((answer,),) = server.run("SELECT CAST(he_version() AS CHAR)")
        if answer != version("hecache"):
            raise Error(f"the library is from hecache {answer}; reinstall the package")
    except BaseException as problem:
        try:
            server.change_to({name: before.get(name) for name in wanted})
        except Error as second:
            raise Error(
                f"{str(problem) or 'interrupted'}; the old functions could not be restored "
                f"({second}), so run the command again"
            ) from None
        raise


def remove(url: str, *, encryption_only: bool = False, plugin_dir: Path | None = None) -> list[str]:
    """Drop the functions and delete their files. Returns what to tell the user."""
    with _administer(url, plugin_dir) as server:
        report = []
        for library in [ENCRYPTION] if encryption_only else [ENCRYPTION, EVALUATION]:
            if old := _of(library, server.functions()):
                server.change_to(dict.fromkeys(old))
                report.append(f"The {library.title} functions are removed.")
                report += _discard(server, {function.file for function in old.values()})
        return report or ["There is nothing to remove."]


def _discard(server: _Server, files: set[str]) -> list[str]:
    """The functions are in order by now, so a file that stays is worth a line but no failure."""
    left = {file for file in files if not (server.plugin_dir / file).exists()}
    try:
        _libraries.discard(server.plugin_dir, files)
    except OSError:
        left = files
    folder = Path(server.own_plugin_dir)
    return [f"{folder / file} is unused; delete it if the server has it." for file in sorted(left)]
