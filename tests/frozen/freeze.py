"""Writes samples of the present format into a new folder beside this file, such as v1.

Samples are never made again: they stand for the files that users hold. Their key protects nothing.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    folder = Path(__file__).with_name("v1")
    folder.mkdir()
    key = he.keygen()
    key.save(folder / "secret.key")
    key.save(folder / "locked.key", passphrase="frozen sample")
    key.public.save(folder / "public.key")

    index = pd.Index([10, 20, 30, 40], name="id")
    prices = pd.Series([1.15, None, -19.99, 0.29], index).he.encrypt(key.public)
    wide = pd.Series([2**70, -1, 0, 7], index).he.encrypt(key)
    counts = pd.Series([1, 2, 4, 9], index).he.encrypt(key, variance=True)
    table = pd.DataFrame({"dept": list("abab"), "price": prices, "wide": wide}, index)
    table["weighted"] = counts * [3, -2, 2**40, 0] + [1, 2, 3, 4]
    table.he.to_parquet(folder / "sealed.parquet")
    table.drop(columns="price").take([3, 0, 2]).to_parquet(folder / "pandas.parquet")

    everyone = counts.groupby(["all"] * 4)
    results = pd.DataFrame({"mean": everyone.mean(), "var": everyone.var()})
    results.he.to_parquet(folder / "results.parquet")

    pickles = {
        "array": (counts.shift(1) - counts / 4).array,
        "number": prices.sum(),
        "public": key.public,
    }
    for name, value in pickles.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    main()
