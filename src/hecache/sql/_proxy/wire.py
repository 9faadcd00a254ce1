"""Packets on a socket, and the fields inside one. Nothing is read past a limit or an end."""

from __future__ import annotations

import contextlib
import socket
import ssl
import time
from collections.abc import Iterable

from hecache.sql._proxy.refusals import Code, Refusal

# A packet of this length is continued in the next.
_FULL = 2**24 - 1
_CHUNK = 2**16
# The first bytes that say how many more bytes a length has.
_LENGTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        # TLS takes the descriptor over, so another thread could not use that one to end it.
        self._handle = connection.dup()
        self._sequence = 0
        self._deadline: float | None = None

    def allow(self, seconds: float | None) -> None:
        """For all that follows together, however slowly its bytes come."""
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._socket.settimeout(seconds)

    def _keep_deadline(self) -> None:
        if self._deadline is not None:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._socket.settimeout(left)

    def _receive(self, count: int, into: bytearray) -> bytearray:
        end = len(into) + count
        while len(into) < end:
            self._keep_deadline()
            if not (chunk := self._socket.recv(min(end - len(into), _CHUNK))):
                raise ConnectionResetError
            into += chunk
        return into

    def read(self, limit: int, *, starts: bool = False) -> bytes:
        """`starts` says that the packet begins an exchange. After a Refusal, read no more."""
        if starts:
            self._sequence = 0
        data, length = bytearray(), _FULL
        while length == _FULL:
            header = self._receive(4, bytearray())
            length, expected = int.from_bytes(header[:3], "little"), self._sequence
            self._sequence = (header[3] + 1) % 256
            if len(data) + length > limit:
                raise too_large(limit)
            if header[3] != expected:
                raise Refusal(Code.MALFORMED, "a packet came out of order; connect again")
            self._receive(length, data)
        return bytes(data)

    def write(self, packets: Iterable[bytes]) -> None:
        out = bytearray()
        self._keep_deadline()
        for packet in packets:
            for start in range(0, len(packet) + 1, _FULL):
                part = packet[start : start + _FULL]
                out += (len(part) | self._sequence << 24).to_bytes(4, "little")
                out += part
                self._sequence = (self._sequence + 1) % 256
            if len(out) > _CHUNK:
                self._socket.sendall(out)
                out.clear()
        if out:
            self._socket.sendall(out)

    def refuse(self, refusal: Refusal, codec: str = "utf-8") -> None:
        # mysql-mimic's own error packet knows only a few numbers.
        head = b"\xff" + refusal.number.to_bytes(2, "little")
        self.write([head + f"#{refusal.state}{refusal}".encode(codec, "backslashreplace")])

    def start_tls(self, context: ssl.SSLContext) -> None:
        self._keep_deadline()
        self._socket = context.wrap_socket(self._socket, server_side=True)

    def interrupt(self) -> None:
        """Any thread may call this. It makes every read and write fail."""
        with contextlib.suppress(OSError):
            self._handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
        self._handle.close()


def too_large(limit: int) -> Refusal:
    return Refusal(
        Code.PACKET_TOO_LARGE,
        f"a packet is past the limit of {limit:,} bytes; send less at once, or raise the proxy's "
        "--max-packet",
    )


def malformed() -> Refusal:
    return Refusal(Code.MALFORMED, "a packet is malformed; use a client of MySQL 4.1 or later")


class Fields:
    """Reads a packet from left to right."""

    def __init__(self, packet: bytes) -> None:
        self._packet, self._at = packet, 0

    def __len__(self) -> int:
        return len(self._packet) - self._at

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self):
            raise malformed()
        self._at += count
        return self._packet[self._at - count : self._at]

    def rest(self) -> bytes:
        return self.take(len(self))

    def number(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def counted(self) -> bytes:
        first = self.number(1)
        return self.take(self.number(_LENGTHS[first]) if first in _LENGTHS else first)

    def terminated(self) -> bytes:
        text = self.take(self._packet.find(0, self._at) - self._at)
        self._at += 1
        return text
