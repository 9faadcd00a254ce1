"""Listening, admitting clients, and shutting down."""

from __future__ import annotations

import contextlib
import ipaddress
import itertools
import logging
import os
import selectors
import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mysql_mimic.auth import NativePasswordAuthPlugin

from hecache.sql._proxy.client import Client
from hecache.sql._proxy.connection import Connection
from hecache.sql._proxy.login import log_in
from hecache.sql._proxy.refusals import Code, Refusal, log, refusal
from hecache.sql._proxy.settings import Settings
from hecache.sql._proxy.tables import Source
from hecache.sql._proxy.wire import Wire

if sys.platform == "darwin":
    _KEEP_IDLE, _LONGEST_PATH = socket.TCP_KEEPALIVE, 103
else:
    _KEEP_IDLE, _LONGEST_PATH = socket.TCP_KEEPIDLE, 107

# A peer that has vanished is noticed after two minutes, and its transaction is then undone.
_TCP_OPTIONS = {
    socket.TCP_NODELAY: 1,
    _KEEP_IDLE: 60,
    socket.TCP_KEEPINTVL: 10,
    socket.TCP_KEEPCNT: 6,
}
# How long running statements may take once the proxy is told to stop.
_GRACE_SECONDS = 10


class Limits(NamedTuple):
    connections: int = 100
    packet: int = 2**24
    login_seconds: float = 10


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as problem:
        raise ValueError(
            f"--tls-cert and --tls-key must name a certificate and its key, in PEM: {problem}"
        ) from None
    return context


@contextlib.contextmanager
def on_socket(path: Path) -> Iterator[socket.socket]:
    """A unix socket that only its owner can open. The file is removed at the end."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(os.fspath(path))
            except ConnectionRefusedError:
                # A process that was killed has left it.
                path.unlink()
    if os.path.lexists(path):
        raise FileExistsError(f"{path} is in use; stop what uses it, or give --socket another path")
    with socket.socket(socket.AF_UNIX) as listener:
        if sys.platform == "linux":
            # The file is created with this mode, so it is never open to others.
            os.fchmod(listener.fileno(), 0o600)
        try:
            listener.bind(os.fspath(path))
        except OSError as problem:
            raise OSError(
                f"cannot listen on {path} ({problem.strerror or problem}); give --socket a path of "
                f"up to {_LONGEST_PATH} bytes, in a folder that you can write to"
            ) from None
        try:
            if sys.platform != "linux":
                # Nobody can connect before the socket listens.
                path.chmod(0o600)
            listener.listen()
            yield listener
        finally:
            path.unlink(missing_ok=True)


def on_port(host: str, port: int, tls: ssl.SSLContext | None) -> socket.socket:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise ValueError(f"--host takes an IP address or localhost, not {host!r}") from None
    if not address.is_loopback and tls is None:
        raise ValueError(
            f"{host} is not loopback, so decrypted rows would cross a network; add --tls-cert and "
            "--tls-key, or use --socket"
        )
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    return socket.create_server((str(address), port), family=family)


class Proxy:
    """One thread calls `serve`. Any thread, or a signal's handler, may call `stop`."""

    def __init__(
        self, source: Source, password: str, limits: Limits, tls: ssl.SSLContext | None = None
    ) -> None:
        if not password:
            raise ValueError("the proxy needs a password; set HECACHE_PROXY_PASSWORD")
        self._source, self._limits, self._tls = source, limits, tls
        self._digest = NativePasswordAuthPlugin.create_auth_string(password)
        self._clients: dict[threading.Thread, Wire] = {}
        self._lock = threading.Lock()
        # Closing the button makes the bell readable, which wakes `serve`.
        self._bell, self._button = socket.socketpair()
        # Both quote statements in their messages.
        for name in ("mysql_mimic", "sqlglot"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    def stop(self) -> None:
        self._button.close()

    def serve(self, listener: socket.socket) -> bool:
        """Until `stop`. False if some client's statement has not ended in its time of grace."""
        listener.setblocking(False)
        identities = itertools.count(1)
        with self._bell, selectors.DefaultSelector() as selector:
            for each in (listener, self._bell):
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                try:
                    self._admit(listener.accept()[0], next(identities) % 2**32)
                except (OSError, RuntimeError) as problem:
                    # The process may be out of files or threads until some client leaves.
                    log.warning("could not take a connection: %s", problem)
                    time.sleep(0.1)
        with self._lock:
            threads = list(self._clients)
            for wire in self._clients.values():
                wire.interrupt()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in threads)

    def _admit(self, connection: socket.socket, identity: int) -> None:
        with contextlib.ExitStack() as unless_served, self._lock:
            unless_served.enter_context(connection)
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for option, value in _TCP_OPTIONS.items():
                    connection.setsockopt(socket.IPPROTO_TCP, option, value)
            wire = Wire(connection)
            unless_served.callback(wire.close)
            wire.allow(self._limits.login_seconds)
            if len(self._clients) >= self._limits.connections:
                message = "Too many connections; close some, or raise --max-connections"
                _turn_away(wire, identity, Refusal(Code.TOO_MANY_CONNECTIONS, message))
                return
            thread = threading.Thread(target=self._attend, args=(wire, identity), daemon=True)
            thread.start()
            self._clients[thread] = wire
            unless_served.pop_all()

    def _attend(self, wire: Wire, identity: int) -> None:
        try:
            login = log_in(wire, identity, self._digest, self._tls)
            wire.allow(None)
            settings = Settings(self._source.name, identity, self._limits.packet)
            settings.start(*login)
            with contextlib.closing(Client(self._source, settings)) as client:
                Connection(wire, client, self._limits.packet).serve()
        except OSError as problem:
            log.info("connection %d was lost: %s", identity, type(problem).__name__)
        except Exception as error:
            _turn_away(wire, identity, refusal(error))
        finally:
            with self._lock:
                del self._clients[threading.current_thread()]
                wire.close()


def _turn_away(wire: Wire, identity: int, reason: Refusal) -> None:
    log.warning("connection %d was closed with error %d", identity, reason.number)
    with contextlib.suppress(OSError):
        wire.refuse(reason)
