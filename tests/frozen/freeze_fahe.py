"""Writes samples of FAHE's present format into a new folder beside this file, such as v1/fahe.

Samples are never made again: they stand for the files that users hold. Their keys protect nothing.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    folder = Path(__file__).with_name("v1") / "fahe"
    folder.mkdir()
    # One of each gamma, and FAHE1's the smaller.
    schemes = {"fahe1": he.FAHE1(alpha=6, unsafe_as_published=True), "fahe2": he.FAHE2()}
    for name, scheme in schemes.items():
        key = scheme.keygen()
        key.save(folder / f"{name}-secret.key")
        key.public.save(folder / f"{name}-public.key")
        prices = pd.Series([1.15, None, -19.99]).he.encrypt(key)
        prices.he.to_parquet(folder / f"{name}-prices.parquet")
        total = (prices * [3, 1, -2]).sum()
        (folder / f"{name}-total.pickle").write_bytes(pickle.dumps(total, protocol=4))


if __name__ == "__main__":
    main()
