"""Writes the samples of he.dumps, in format version 2. They are never made again."""

import pickle
from pathlib import Path

import hecache as he
from tests.support import values


def main():
    folder = Path(__file__).with_name("v2") / "values"
    folder.mkdir(parents=True)
    key = he.keygen()
    key.save(folder / "secret.key")
    (folder / "mixed").write_bytes(he.dumps(values.sample(key) | {"key": key.public}))
    (folder / "tensor.pickle").write_bytes(pickle.dumps(key.encrypt(values.ARRAY), protocol=4))


if __name__ == "__main__":
    main()
