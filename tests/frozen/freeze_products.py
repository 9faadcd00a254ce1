"""Writes samples of columns with stored products, into v2/products.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    root = Path(__file__).parent
    folder = root / "v2" / "products"
    folder.mkdir(parents=True)
    key = he.load_key(root / "v1" / "secret.key")
    months = [
        pd.DataFrame({"a": [1.5, None, -2.25, 9], "b": [2, 3, 2**40, 4], "c": [5, 6, 7, 8]}),
        pd.DataFrame({"c": [-1, 1], "b": [10, 20], "a": [0.5, 3]}),
    ]
    lots = [each.he.encrypt(key, products=[("a", "b", "c"), ("b", "b")]) for each in months]
    table = pd.concat(lots, ignore_index=True).iloc[[5, 0, 1, 2]]
    table.he.to_parquet(folder / "table.parquet")
    for name in table:
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(table[name].array, protocol=4))


if __name__ == "__main__":
    main()
