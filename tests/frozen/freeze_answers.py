"""Writes a sample of each form of column that format version 2 added, into v2/answers.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import hecache as he
from hecache.sql._storage import blobs as _blobs

ROWS = np.arange(600)


def answers(a, b, small):
    """Works on clear Series too, which gives the values that the samples hold."""
    return {
        "few-dropped": a[1:],
        "many-dropped": b[::50],
        "seeds": b * 3 + small * 2,
        "factored": a.groupby(ROWS % 30).sum(),
        "weighted": (b * (ROWS * 7919 + 2**40)).groupby(ROWS // 20).sum(),
        "nested": b.groupby(ROWS % 30).transform("sum").groupby(ROWS % 17).mean(),
        "shifted": b - b.shift(1),
    }


def plain():
    return pd.Series(ROWS**3 - 2**40), pd.Series(ROWS * 5 - 7), pd.Series(ROWS % 3)


def main():
    root = Path(__file__).parent
    folder = root / "v2" / "answers"
    folder.mkdir(parents=True)
    key = he.load_key(root / "v1" / "secret.key")
    a, b, small = plain()
    samples = answers(a.he.encrypt(key.public), b.he.encrypt(key), small.he.encrypt(key))
    for name, answer in samples.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(answer.array, protocol=4))
    samples["factored"].to_frame("x").he.to_parquet(folder / "factored.parquet")
    some = pickle.loads(pickle.dumps(samples["many-dropped"]))
    (folder / "dropped.blob").write_bytes(_blobs.split(some.array._column).blobs[0])
    # Sums with so much noise that only a bound for each slot fits.
    heavy = (small.he.encrypt(key.public) * (ROWS % 2 + 2**17)).groupby(ROWS // 2).sum()
    packed = heavy.he.compact(key.evaluation_key())
    (folder / "correlated.pickle").write_bytes(pickle.dumps(packed.array, protocol=4))


if __name__ == "__main__":
    main()
