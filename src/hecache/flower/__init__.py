"""Encrypted federated averaging in Flower: a mod for the clients, and a strategy for the server."""

from hecache._base import exports as _exports
from hecache._base import extras as _extras

try:
    import flwr.serverapp.strategy as _strategies  # noqa: F401
except ImportError as _problem:
    raise ImportError(
        f"hecache.flower needs Flower and Python 3.11 ({_problem}); {_extras.remedy('flower')}"
    ) from _problem

from hecache.flower._client import EncryptionMod
from hecache.flower._records import decrypt
from hecache.flower._server import EncryptedFedAvg

__all__ = ["EncryptedFedAvg", "EncryptionMod", "decrypt"]
_exports.publish(globals())
