"""Writes a pickle of every dtype, and a table of each family of types, into a folder like v1/types.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa

import hecache as he

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SIZED = ["bool", *INTEGERS, "float16", "float32", "float64"]
NAMES = [
    *SIZED,
    "longdouble",
    "boolean",
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    "Float32",
    "Float64",
    *(f"{name}[pyarrow]" for name in [*SIZED, "decimal", "decimal128(12, 2)"]),
    *(f"{name}[object]" for name in ("bool", "int", "decimal", "float")),
]


def main():
    root = Path(__file__).with_name("v1")
    key = he.load_key(root / "paillier" / "public.key")
    folder = root / "types"
    folder.mkdir()
    dtypes = [pd.api.types.pandas_dtype(f"encrypted[{name}]") for name in NAMES]
    (folder / "dtypes.pickle").write_bytes(pickle.dumps(dtypes, protocol=4))

    amounts = [Decimal("-19.99"), None]
    table = pd.DataFrame(
        {
            "flag": [True, False],
            "short": pd.Series([0.1, -2.5], dtype="float32"),
            "nullable": pd.Series([None, 255], dtype="UInt8"),
            "arrow": pd.Series(amounts, dtype=pd.ArrowDtype(pa.decimal128(12, 2))),
            "objects": amounts,
            "nulls": pd.Series([None, None], dtype="Float64"),
        }
    ).he.encrypt(key)
    table.attrs = {"unit": "EUR"}
    table.he.to_parquet(folder / "table.parquet")


if __name__ == "__main__":
    main()
