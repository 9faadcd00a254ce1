"""`hecache demo`: encrypt, sum and decrypt the prices of TPC-H at scale 1, with timings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

import hecache as he
from hecache.reproduce import _tpch as tpch
from hecache.reproduce._files import folder
from hecache.reproduce._machine import processor


@contextmanager
def _timed(statement: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{(time.perf_counter() - start) * 1e3:>9,.1f} ms  {statement}", flush=True)


def run() -> None:
    with _timed("load l_extendedprice (generated on the first run)"):
        try:
            prices = pd.Series(tpch.load_cents() / 100, name="l_extendedprice")
        except RuntimeError as problem:
            raise he.Error(str(problem)) from None
    with _timed("key = he.keygen()"):
        key = he.keygen()
    with _timed("enc = prices.he.encrypt(key.public)"):
        encrypted = prices.he.encrypt(key.public)
    with _timed("total = enc.sum()"):
        encrypted_total = encrypted.sum()
    with _timed("key.decrypt(total, exact=True)"):
        total = key.decrypt(encrypted_total, exact=True)
    with _timed("enc.he.decrypt(key)"):
        decrypted = encrypted.he.decrypt(key)

    if total != tpch.PRICE_TOTAL:
        raise he.Error(
            f"the total is {total}, not {tpch.PRICE_TOTAL}; delete the prices in {folder()}, which "
            "may be damaged, and try again"
        )
    if not decrypted.equals(prices):
        raise he.Error("the decrypted column differs from the input; report this as a bug")
    print(f"\nThe total, {total!r}, is exact, and all {len(prices):,} values came back unchanged.")
    print(f"The encrypted column takes {encrypted.array.nbytes / len(prices):.1f} bytes a value.")
    print(f"{processor()}; {he.build_info()['isa']} kernels.")
