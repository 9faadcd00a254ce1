"""Encryption under OpenFHE's keys, ciphertexts exchanged with it, and schemes that run on it.

Only what takes or calls OpenFHE's live objects needs its wheel, the extra `hecache[openfhe]`.
"""

from hecache._base import exports as _exports
from hecache.openfhe._backend import BGV, CKKS
from hecache.openfhe._exchange import from_ciphertexts, import_key, serialize, to_ciphertexts

__all__ = ["BGV", "CKKS", "from_ciphertexts", "import_key", "serialize", "to_ciphertexts"]
_exports.publish(globals())
