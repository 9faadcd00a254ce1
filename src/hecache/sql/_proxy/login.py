"""The handshake: TLS if the proxy has it, and then the user's name and password."""

from __future__ import annotations

import ssl
from typing import NamedTuple

from mysql_mimic import packets
from mysql_mimic.auth import NativePasswordAuthPlugin
from mysql_mimic.charset import CharacterSet, Collation
from mysql_mimic.types import Capabilities, ServerStatus
from mysql_mimic.utils import nonce

from hecache.sql._proxy.refusals import Code, Refusal
from hecache.sql._proxy.settings import USER, VERSION
from hecache.sql._proxy.wire import Fields, Wire

# A login is a few hundred bytes, since the proxy asks for no attributes of the connection.
PACKET_LIMIT = 4096
_NEEDED = Capabilities.CLIENT_PROTOCOL_41 | Capabilities.CLIENT_SECURE_CONNECTION
CAPABILITIES = (
    _NEEDED
    | Capabilities.CLIENT_LONG_PASSWORD
    | Capabilities.CLIENT_LONG_FLAG
    | Capabilities.CLIENT_FOUND_ROWS
    | Capabilities.CLIENT_CONNECT_WITH_DB
    | Capabilities.CLIENT_TRANSACTIONS
    | Capabilities.CLIENT_PLUGIN_AUTH
)
_PLUGIN, _UTF8 = NativePasswordAuthPlugin(), CharacterSet.utf8mb4


class Login(NamedTuple):
    # Empty if the client named none.
    database: str
    character_set: str


def log_in(wire: Wire, identity: int, digest: str, tls: ssl.SSLContext | None) -> Login:
    """Returns only if the password is right. `digest` is the plugin's hash of that password."""
    challenge = nonce(20)
    offered = CAPABILITIES | Capabilities.CLIENT_SSL if tls else CAPABILITIES
    status = ServerStatus.SERVER_STATUS_AUTOCOMMIT
    greeting = offered, _UTF8, VERSION, identity, challenge + b"\0", status, _PLUGIN.name
    wire.write([packets.make_handshake_v10(*greeting)])
    packet = wire.read(PACKET_LIMIT)
    if tls:
        if not Fields(packet).number(4) & Capabilities.CLIENT_SSL:
            raise Refusal(Code.NEEDS_TLS, "this proxy takes only TLS; switch it on in the client")
        wire.start_tls(tls)
        packet = wire.read(PACKET_LIMIT)

    fields = Fields(packet)
    shared = Capabilities(fields.number(4) & offered)
    if _NEEDED not in shared:
        raise Refusal(Code.BAD_HANDSHAKE, "the client is too old; use one of MySQL 4.1 or later")
    _, collation, _ = fields.take(4), fields.number(1), fields.take(23)
    user, proof = fields.terminated(), fields.counted()
    database = fields.terminated() if Capabilities.CLIENT_CONNECT_WITH_DB in shared else b""
    if Capabilities.CLIENT_PLUGIN_AUTH in shared and fields.terminated() != _PLUGIN.name.encode():
        wire.write([packets.make_auth_switch_request(_UTF8, _PLUGIN.name, challenge + b"\0")])
        proof = wire.read(PACKET_LIMIT)
    if not _PLUGIN.verify_scramble(digest, proof, challenge) or user != USER.encode():
        raise Refusal(
            Code.ACCESS_DENIED, f"Access denied; log in as {USER}, with the proxy's password"
        )
    names = (each.charset.name for each in Collation if each == collation)
    return Login(database.decode(errors="replace"), next(names, f"of collation {collation}"))
