"""A throw-away MySQL or MariaDB server on a unix socket, for tests, benchmarks and notebooks."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from hecache.sql._engines.url import MySQLURL

if TYPE_CHECKING:
    from pymysql.connections import Connection

Kind = Literal["mysql", "mariadb"]

_PROGRAMS = {"mysql": "mysqld", "mariadb": "mariadbd"}
_PATIENCE_SECONDS = 180
# sockaddr_un holds 108 bytes, and MySQL names a lock file after the socket.
_LONGEST_SOCKET_PATH = 100
_NO_FLUSHING = ("--innodb-flush-method=nosync", "--innodb-doublewrite=0")


@dataclass(frozen=True)
class LocalServer:
    """A running server, whose root account has no password. Only this user can reach it."""

    kind: Kind
    folder: Path

    @property
    def socket(self) -> Path:
        return self.folder / "socket"

    @property
    def data_dir(self) -> Path:
        return self.folder / "data"

    @property
    def plugin_dir(self) -> Path:
        return self.folder / "plugins"

    @property
    def error_log(self) -> Path:
        return self.folder / "error.log"

    @property
    def general_log(self) -> Path:
        """Written under `general_log=True`, or after SET GLOBAL general_log = ON."""
        return self.folder / "general.log"

    @property
    def pid(self) -> int:
        return int((self.folder / "pid").read_text())

    def url(self, database: str = "", user: str = "root") -> str:
        path = quote(database, safe="")
        return f"mysql://{user}@localhost/{path}?unix_socket={quote(str(self.socket))}"

    def connect(self, database: str | None = None) -> Connection[Any]:
        """A connection as root that commits each statement."""
        address = MySQLURL(user="root", database=database, unix_socket=str(self.socket))
        return address.connect(autocommit=True)

    def run(
        self, statement: str, parameters: Sequence[object] | None = None
    ) -> list[tuple[Any, ...]]:
        """The rows of one statement, run as root on a connection of its own."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return list(cursor.fetchall())


def find_server(kind: Kind) -> Path | None:
    """The program that HECACHE_MYSQLD or HECACHE_MARIADBD names, or else the one on the PATH."""
    name = _PROGRAMS[kind]
    if chosen := os.environ.get(f"HECACHE_{name.upper()}"):
        found = shutil.which(chosen)
        return Path(found).resolve() if found else None
    for folder in (*os.get_exec_path(), "/usr/sbin"):
        found = shutil.which(name, path=folder)
        # MariaDB installs a link called mysqld.
        if found and (kind == "mariadb" or Path(found).resolve().name != "mariadbd"):
            return Path(found).resolve()
    return None


@contextmanager
def local_server(
    kind: Kind,
    *,
    buffer_pool_mb: int = 64,
    general_log: bool = False,
    durable: bool = True,
    options: Sequence[str] = (),
) -> Iterator[LocalServer]:
    """Start a server on an empty data folder; stop it and delete the folder on leaving.

    With `durable=False` it never waits for the disk. `options` go last on its command line.
    """
    program = find_server(kind)
    if program is None:
        name = _PROGRAMS[kind]
        raise FileNotFoundError(
            f"{name} was not found; put it on the PATH or set HECACHE_{name.upper()} to its path"
        )
    with _private_folder() as folder:
        server = LocalServer(kind, Path(folder))
        server.plugin_dir.mkdir()
        _initialise(server, program)
        command = [
            *_ending_with_this_process(),
            str(program),
            *_common_options(server),
            "--skip-networking",
            "--skip-log-bin",
            "--performance-schema=OFF",
            f"--socket={server.socket}",
            f"--pid-file={server.folder / 'pid'}",
            f"--plugin-dir={server.plugin_dir}",
            f"--innodb-buffer-pool-size={buffer_pool_mb}M",
            f"--general-log={int(general_log)}",
            f"--general-log-file={server.general_log}",
            *(["--mysqlx=OFF"] if kind == "mysql" else []),
            *([] if durable else [*_NO_FLUSHING, "--innodb-flush-log-at-trx-commit=0"]),
            *options,
        ]
        with server.error_log.open("ab") as log:
            # In a session of its own, it outlives a Ctrl-C that only interrupts a notebook's cell.
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        try:
            _wait_until_ready(server, process)
            yield server
        finally:
            # The data is about to be deleted, so an orderly shutdown would only cost time.
            process.kill()
            process.wait()


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    longest = os.path.join(tempfile.gettempdir(), "hecache-12345678", "socket")
    fits = len(os.fsencode(longest)) <= _LONGEST_SOCKET_PATH
    return tempfile.TemporaryDirectory(prefix="hecache-", dir=None if fits else "/tmp")


def _ending_with_this_process() -> list[str]:
    """A prefix that has the kernel end the server if this process is killed."""
    setpriv = shutil.which("setpriv")
    # The signal comes when the starting thread ends, which only for the main one means the process.
    if setpriv and threading.current_thread() is threading.main_thread():
        return [setpriv, "--pdeathsig", "KILL"]
    return []


def _common_options(server: LocalServer) -> list[str]:
    return [
        "--no-defaults",
        f"--datadir={server.data_dir}",
        f"--tmpdir={server.folder}",
        *(["--user=root"] if os.geteuid() == 0 else []),
        # Certificates take a second to generate, and a unix socket has no use for them.
        *(["--auto-generate-certs=OFF"] if server.kind == "mysql" else []),
    ]


def _initialise(server: LocalServer, program: Path) -> None:
    if server.kind == "mysql":
        own = ["--initialize-insecure", "--innodb-redo-log-capacity=8M"]
    else:
        prefix = program.parent.parent
        search = os.pathsep.join(map(str, (prefix / "bin", prefix / "scripts")))
        program = Path(shutil.which("mariadb-install-db", path=search) or "mariadb-install-db")
        own = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]
    with server.error_log.open("ab") as log:
        process = subprocess.run(
            [str(program), *_common_options(server), *own, *_NO_FLUSHING],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=_PATIENCE_SECONDS,
        )
    if process.returncode != 0:
        raise _failure(server, "could not set up its data folder")


def _wait_until_ready(server: LocalServer, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_PATIENCE_SECONDS)
            # The server listens early, and greets once it is ready.
            try:
                probe.connect(str(server.socket))
                if probe.recv(1):
                    return
            except OSError:
                pass
        time.sleep(0.02)
    raise _failure(server, "did not start")


def _failure(server: LocalServer, what: str) -> RuntimeError:
    lines = server.error_log.read_text(errors="replace").splitlines()
    return RuntimeError("\n".join([f"{server.kind} {what}; its log ends:", *lines[-20:]]))
