"""Writes results that the key holder finishes, with every step among them, into v2/formulas.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    root = Path(__file__).parent
    folder = root / "v2" / "formulas"
    folder.mkdir(parents=True)
    key = he.load_key(root / "v1" / "secret.key")
    t = pd.DataFrame({"a": [1, 0, 7, 4], "b": [3, 0, 0, 8]}).he.encrypt(key)
    ratios = t.a / t.b
    rows = pd.concat([(ratios * 2 + 1 - t.a).round(2).fillna(9), ratios, t.a.cumsum()])
    rows.reset_index(drop=True).to_frame("x").he.to_parquet(folder / "rows.parquet")

    evaluation = key.evaluation_key()
    t = pd.DataFrame({"x": [0, 1, 2], "y": [1, 4, 7]}).he.encrypt(key, columns="y", variance=True)
    fit = t.he.regress("y", "x").coef.array
    for name, array in {"fit": fit, "deviation": t[["y"]].std().array}.items():
        packed = pd.Series(array).he.compact(evaluation).array
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(packed, protocol=4))


if __name__ == "__main__":
    main()
