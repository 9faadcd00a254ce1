"""Writes a Dask data set, under Paillier's frozen key, into a new folder such as v1/dask.

Samples are never made again: they stand for the files that users hold.
"""

from pathlib import Path

import dask.dataframe as dd
import pandas as pd

import hecache as he
import hecache.dask


def main():
    folder = Path(__file__).with_name("v1")
    key = he.load_key(folder / "paillier" / "public.key")
    # The partitions get different scales, and the filter leaves the last one empty.
    rows = {"dept": list("ababcc"), "salary": [5200, 6100, 4800.25, None, 1, 2]}
    table = dd.from_pandas(pd.DataFrame(rows, pd.Index(range(10, 70, 10), name="id")), 3)
    encrypted = table.he.encrypt(key, columns=["salary"], variance=True)
    encrypted[encrypted.dept != "c"].he.to_parquet(folder / "dask")


if __name__ == "__main__":
    main()
