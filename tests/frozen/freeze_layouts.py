"""Writes pickles of `he.paillier` and `he.phe` objects beside Paillier's samples.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    folder = Path(__file__).with_name("v1") / "paillier"
    key = he.load_key(folder / "secret.key")
    phe_key = he.Paillier(bits=2048).keygen()
    he.phe.save_key(phe_key, folder / "phe-key.json")
    values = pd.Series([1.5, 2.25, 1000.0])
    overflow = he.paillier.OverflowGroups(values, key, unsafe_as_published=True)
    samples = {
        "deltas": he.paillier.Deltas(values, key),
        "exponents": he.paillier.ExponentGroups(values, key, unsafe_as_published=True),
        "overflow": overflow,
        "overflow-sum": overflow.sum([True, False, True]),
        "phe": he.phe.loads(he.phe.dumps(phe_key.encrypt(-42)), phe_key),
    }
    for name, sample in samples.items():
        with (folder / f"{name}.pickle").open("xb") as file:
            pickle.dump(sample, file, protocol=4)


if __name__ == "__main__":
    main()
