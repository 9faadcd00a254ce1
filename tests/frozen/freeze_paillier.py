"""Writes Paillier samples beside those of freeze.py. They too are never made again."""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    folder = Path(__file__).with_name("v1") / "paillier"
    folder.mkdir()
    key = he.Paillier(bits=2048, s=2).keygen()
    key.save(folder / "secret.key")
    key.public.save(folder / "public.key")
    values = pd.Series([5, -8, 2**31 - 1, -(2**30)]).he.encrypt(key.public, bound=2**31 - 1)
    pd.DataFrame({"value": values}).he.to_parquet(folder / "table.parquet")
    pickles = {"array": values.array, "total": values.sum(), "weighted": values.dot([3, -2, 0, 1])}
    for name, value in pickles.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    main()
