"""Encryption under OpenFHE's keys, and ciphertexts exchanged with OpenFHE.

Only what takes or returns OpenFHE's live objects needs its wheel, the extra `hecache[openfhe]`.
"""

from hecache.openfhe._exchange import from_ciphertexts, import_key, serialize, to_ciphertexts

__all__ = ["from_ciphertexts", "import_key", "serialize", "to_ciphertexts"]
