"""Stored products on Dask, whose optimizer may read or move each factor on its own."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import hecache as he
import hecache.dask

CLEAR = pd.DataFrame({"a": np.arange(40) / 4, "b": np.arange(40) - 9, "k": np.arange(40) % 3})


def revenue(t):
    return (t.a * (1 - t.b))[t.k > 0].sum()


def test_products(key, tmp_path):
    t = dd.from_pandas(CLEAR, 3).he.encrypt(key.public, columns=["a", "b"], products=True)
    with dask.config.set(scheduler="threads"):
        t.he.to_parquet(tmp_path / "t")
        read = he.dask.read_parquet(tmp_path / "t")
        for each in t, read, read.shuffle("k", shuffle_method="disk", ignore_index=True):
            assert key.decrypt(revenue(each)) == revenue(CLEAR)
        assert key.decrypt((t.b**2).groupby(t.k).sum()).sort_index().tolist() == (
            (CLEAR.b**2).groupby(CLEAR.k).sum().tolist()
        )
        assert key.decrypt(read.a.var()) == pytest.approx(CLEAR.a.var())
        with pytest.raises(TypeError, match="not encrypted in one row"):
            key.decrypt((read.a * read.b.shift(1)).sum())
