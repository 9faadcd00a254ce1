"""Writes the samples of hidden columns and tokens, in format version 2. They are never made again.

Run it as `python -m tests.frozen.freeze_labels`.
"""

from tests.support.label_columns import hide, to_bytes, tokenize
from tests.support.label_samples import FOLDER, KEYS, VALUES, WRAPPED, load_key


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
