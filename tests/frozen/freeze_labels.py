"""Writes the samples of hidden columns and tokens, in format version 2. They are never made again.

Run it as `python -m tests.frozen.freeze_labels`.
"""

import warnings

import hecache as he
from tests.support.label_columns import hide, to_bytes, tokenize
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


def main():
    FOLDER.mkdir()
    for name in KEYS:
        key = load_key(name)
        (FOLDER / f"{name}-hidden").write_bytes(to_bytes(hide(VALUES, key)))
        (FOLDER / f"{name}-tokens").write_bytes(to_bytes(tokenize(VALUES, key)))
        if name in WRAPPED:
            (FOLDER / f"{name}-wrapped").write_bytes(to_bytes(hide(VALUES, key.public)))


if __name__ == "__main__":
    main()
