"""What the frozen hidden columns and tokens hold, and under which keys."""

import warnings

import hecache as he
from tests.support.paths import FROZEN

FOLDER = FROZEN / "v2" / "labels"
VALUES = [b"Bops", None, b"B", b"Bops", b"B" + bytes(range(256))]
KEYS = {
    "bgv": "secret.key",
    "ckks": "ckks/secret.key",
    "paillier": "paillier/secret.key",
    "fahe": "fahe/fahe2-secret.key",
    "openfhe": "openfhe/bgv-secret.key",
}
# The others' records are far larger, and made in the same way as Paillier's.
WRAPPED = ("bgv", "paillier")


def load_key(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        return he.load_key(FROZEN / "v1" / KEYS[name])
