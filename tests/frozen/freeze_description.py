"""Writes a Parquet file with each kind of entry in its description, into v2.

Samples are never made again: they stand for the files that users hold.
"""

from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa

import hecache as he


def plain():
    table = pd.DataFrame(
        {
            "x": [5, -7],
            2024: pd.Series([2**60 + 1, None], dtype=object),
            False: pd.Categorical([1, 3], [3, 2, 1], ordered=True),
            ("a", 1): pd.cut([5, 70], [0, 18, 100]),
            2.5: pd.array([Decimal("1.50"), None], pd.ArrowDtype(pa.decimal128(15, 2))),
            "text": pd.array(["a", None], "string[python]"),
            "time": pd.to_datetime([0, 1], unit="s", utc=True).as_unit("s"),
        }
    )
    months = pd.period_range("2024-01", periods=2, freq="M")
    table.index = pd.MultiIndex.from_arrays([months, [2**60 + 1, None]], names=[7, None])
    return table


def main():
    root = Path(__file__).parent
    target = root / "v2" / "described.parquet"
    assert not target.exists()
    key = he.load_key(root / "v1" / "secret.key")
    plain().he.encrypt(key, columns="x").he.to_parquet(target)


if __name__ == "__main__":
    main()
